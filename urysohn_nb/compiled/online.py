"""The sample-by-sample rule. The arguments are described in `core.operator.Located`."""

from typing import Any

import numpy as np
from numba import uint64

from .basis import Lanes
from .jit import exact, inline, jit
from .lanes import add_lanes, load, multiply_add, spread, store

# Lags are taken this many at a time, which the compiler does not do by itself, and then the rest.
_UNROLLED = uint64(4)


@inline
def _window(layout: np.ndarray, channel: int, n: int, row: int) -> tuple:
    """A channel's place in the table and its newest sample; then its memory."""
    offset, width, memory = layout[channel, 0], layout[channel, 1], layout[channel, 2]
    newest = channel * n + row - layout[channel, 3]
    return (uint64(offset), uint64(width), uint64(newest)), uint64(memory)


@inline
def _touched(first: np.ndarray, weights: np.ndarray, lanes: Lanes, window: tuple, lag: int) -> Any:
    offset, width, newest = window
    order, sample = uint64(len(lanes)), newest - lag
    weight = spread(1.0, lanes) if order == 1 else load(weights, sample * order, lanes)
    return offset + lag * width + first[sample], weight


@inline
def _read(table: np.ndarray, lanes: Lanes, touched: Any, sums: tuple) -> tuple:
    """Two sums of the prediction and two of the norm take turns, so that no addition waits."""
    cell, weight = touched
    total = multiply_add(weight, load(table, cell, lanes), sums[0])
    return sums[1], total, sums[3], multiply_add(weight, weight, sums[2])


@inline
def _move(table: np.ndarray, lanes: Lanes, touched: Any, step: Any) -> None:
    cell, weight = touched
    store(table, cell, multiply_add(weight, step, load(table, cell, lanes)))


@exact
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
    errors = np.empty((runs[:, 1] - runs[:, 0]).sum())
    n, lags, zero, done = cells.shape[1], layout[:, 2].sum(), spread(0.0, lanes), 0
    first, weight = cells.reshape(-1), weights.reshape(-1)
    for start, stop in runs:
        for i in range(start, stop):
            sums = zero, zero, zero, zero
            for channel in range(len(layout)):
                window, memory = _window(layout, channel, n, i)
                for group in range(memory // _UNROLLED):
                    for lag in range(_UNROLLED):
                        touched = _touched(first, weight, lanes, window, group * _UNROLLED + lag)
                        sums = _read(table, lanes, touched, sums)
                for lag in range(memory - memory % _UNROLLED, memory):
                    sums = _read(table, lanes, _touched(first, weight, lanes, window, lag), sums)
            norm = lags if len(lanes) == 1 else add_lanes(sums[2]) + add_lanes(sums[3])
            errors[done] = y[i] - (add_lanes(sums[0]) + add_lanes(sums[1]))
            step = spread(errors[done] * (rate / norm), lanes)
            done += 1
            for channel in range(len(layout)):
                window, memory = _window(layout, channel, n, i)
                for group in range(memory // _UNROLLED):
                    for lag in range(_UNROLLED):
                        touched = _touched(first, weight, lanes, window, group * _UNROLLED + lag)
                        _move(table, lanes, touched, step)
                for lag in range(memory - memory % _UNROLLED, memory):
                    _move(table, lanes, _touched(first, weight, lanes, window, lag), step)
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
