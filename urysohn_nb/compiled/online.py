"""The sample-by-sample rule. The arguments are described in `core.operator.Located`."""

import numpy as np
from numba import uint64

from .basis import Lanes
from .jit import jit


@jit
def learn(
    cells: np.ndarray,
    weights: np.ndarray,
    layout: np.ndarray,
    lanes: Lanes,
    runs: np.ndarray,
    y: np.ndarray,
    rate: float,
    table: np.ndarray,
) -> np.ndarray:
    """Project the table towards each row in turn (Kaczmarz); return the errors before learning."""
    order = uint64(len(lanes))
    errors = np.empty((runs[:, 1] - runs[:, 0]).sum())
    n = cells.shape[1]
    first, weight = cells.reshape(-1), weights.reshape(-1)
    done = 0
    for start, stop in runs:
        for i in range(start, stop):
            total = norm = 0.0
            for channel in range(len(layout)):
                offset, width = uint64(layout[channel, 0]), uint64(layout[channel, 1])
                memory, newest = (
                    uint64(layout[channel, 2]),
                    uint64(channel * n + i - layout[channel, 3]),
                )
                for lag in range(memory):
                    at = offset + lag * width + first[newest - lag]
                    for lane in range(order):
                        w = 1.0 if order == 1 else weight[(newest - lag) * order + lane]
                        total += w * table[at + lane]
                        norm += w * w
            errors[done] = y[i] - total
            step = rate * errors[done] / norm
            done += 1
            for channel in range(len(layout)):
                offset, width = uint64(layout[channel, 0]), uint64(layout[channel, 1])
                memory, newest = (
                    uint64(layout[channel, 2]),
                    uint64(channel * n + i - layout[channel, 3]),
                )
                for lag in range(memory):
                    at = offset + lag * width + first[newest - lag]
                    for lane in range(order):
                        w = 1.0 if order == 1 else weight[(newest - lag) * order + lane]
                        table[at + lane] += step * w
    return errors


@jit
def project(jacobian: np.ndarray, errors: np.ndarray, rate: float) -> np.ndarray:
    """The same rule on a linearised model. Returns the move; corrects ``errors`` as it goes."""
    move = np.zeros(jacobian.shape[1])
    for i in range(len(errors)):
        row = jacobian[i]
        errors[i] -= (row * move).sum()
        move += rate * errors[i] / (row * row).sum() * row
    return move
