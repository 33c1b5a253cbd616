"""A Kalman filter for a plant's hidden state and the disturbances of its outputs.

Slopes are central differences over the estimate's own spread, and what they miss counts as noise
(Nørgaard, Poulsen and Ravn, 2000). So it takes corners, such as play, and a poor start. The
covariance is kept as a triangular root, which floats can hold too. `models.filtering` has it in C.

A state is [the plant's, each output's two wanderings, the root, samples left of the start].
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from urysohn_nb.compiled.jit import inline, jit, short_loops
from urysohn_nb.compiled.operators import advance_operators
from urysohn_nb.compiled.state_space import advance as advance_system

WAITING = -1.0  # in place of the samples left: nothing has been measured yet
SPAN, BEND = 3**0.5, 2**0.5 / 6  # of the differences, which suit a normal distribution
SURPRISE = 9.0  # a squared error, over its variance, beyond which the estimate was too sure


class Tuning(NamedTuple):
    """``prior`` and ``process`` are standard deviations of the hidden places, then wanderings."""

    places: np.ndarray  # in the plant's state
    prior: np.ndarray
    process: np.ndarray  # what each sample adds
    poles: np.ndarray
    noise: np.ndarray
    start: int  # samples for which the plant reads an input that nobody knows
    fed: int  # for a series, the place of its last value; else -1


@inline
def _product(rows: np.ndarray, a: int, b: int) -> float:
    short_loops()
    total = 0.0
    for c in range(rows.shape[1]):
        total += rows[uint64(a), c] * rows[uint64(b), c]
    return total


@inline
def _take_out(rows: np.ndarray, row: int, shares: np.ndarray) -> float:
    """A step of Gram and Schmidt: the row's length, and the ``shares`` of it in the later ones."""
    short_loops()
    square = _product(rows, row, row)
    for k in range(row + 1, len(rows)):
        share = _product(rows, k, row) / square if square > 0 else 0.0
        for c in range(rows.shape[1]):
            rows[uint64(k), c] -= share * rows[uint64(row), c]
        shares[k] = share * np.sqrt(square)
    return np.sqrt(square)


@inline
def _correct(
    tuning: Tuning, state: np.ndarray, points: np.ndarray, out: np.ndarray, work: tuple
) -> None:
    """Move the root on by one sample, and the estimate as the errors call for.

    Each of ``rows`` is an output or a next estimate, and each column an independent cause.
    """
    short_loops()
    places, prior, process, poles, noise, start, _ = tuning
    errors, rows, shares, moves = work
    hidden, outputs, size, plant = len(places), len(noise), len(prior), points.shape[1]
    root, gap, surprise = state[plant + 2 * outputs :], np.isnan(out[0, 0, 0]), SURPRISE
    for row in range(len(rows)):
        for c in range(rows.shape[1]):
            rows[row, c] = 0.0
    for row in range(outputs + hidden):
        values = out[:, 0, row] if row < outputs else points[:, places[row - outputs]]
        for c in range(hidden):
            up, down = values[1 + 2 * c] - values[0], values[2 + 2 * c] - values[0]
            if not np.isnan(up + down):
                rows[row, c], rows[row, size + c] = (up - down) / (2 * SPAN), (up + down) * BEND
    for j in range(outputs):
        at, slow, quick = hidden + 2 * j, poles[2 * j], poles[2 * j + 1]
        for c in range(size):
            drive, seen = root[at * size + c], root[(at + 1) * size + c]
            rows[j, c] += seen
            rows[outputs + at, c] = slow * drive
            rows[outputs + at + 1, c] = drive + quick * (seen - drive)
            moves[c] = 0.0
    for j in range(outputs):
        rows[j, size + hidden + j] = noise[j]
        # At the start a surprise is the unknown input's doing, and would set a drift going.
        misled = state[-1] > 0 and errors[j] ** 2 > SURPRISE * _product(rows, j, j)
        length = 0.0 if misled or np.isnan(errors[j]) else _take_out(rows, j, shares)
        if length > 0:
            error = errors[j] / length
            surprise = max(surprise, error * error)
            for k in range(j + 1, outputs):
                errors[k] -= shares[k] * error
            for k in range(size):
                moves[k] += shares[outputs + k] * error
    for k in range(size):
        added = prior[k] if k < hidden and (gap or state[-1] > 0) else process[k]
        own = k if k < hidden else hidden + ((k - hidden) | 1)  # a surprise may be of either
        added = np.sqrt(added * added + (1 - SURPRISE / surprise) * moves[own] * moves[own])
        rows[outputs + k, size + hidden + outputs + k] = added
        # Never less sure than before any measurement, but of a wandering that lies far out.
        most = max(prior[k], abs(state[plant + own - hidden]) / 3 if k >= hidden else 0.0)
        length = np.sqrt(_product(rows, outputs + k, outputs + k))
        for c in range(rows.shape[1] if length > most else 0):
            rows[outputs + k, c] *= most / length
    for c in range(size):
        shares[outputs + c] = _take_out(rows, outputs + c, shares)
        for k in range(c, size):
            root[k * size + c] = shares[outputs + k]
        state[places[c] if c < hidden else plant + c - hidden] += moves[c]
    state[-1] = start if gap else max(state[-1] - 1, 0.0)


@jit
def advance_filtered(
    system: tuple | None,
    operators: tuple | None,
    tuning: Tuning,
    states: np.ndarray,
    x: np.ndarray,
    measured: np.ndarray,
    before: np.ndarray,
) -> np.ndarray:
    """`Dynamics.advance`, for the plant whose loop's arguments are not None.

    Unless it is empty, ``before`` takes the one path's state before each sample.
    """
    short_loops()
    places, prior, _, poles, noise, start, fed = tuning
    paths, samples, inputs = x.shape
    hidden, outputs, size = len(places), len(noise), len(prior)
    at_root = states.shape[1] - size * size - 1
    plant = at_root - 2 * outputs
    y, errors, nothing = np.empty((paths, samples, outputs)), np.empty(outputs), np.empty((0, 0, 0))
    points, held = np.empty((1 + 2 * hidden, plant)), np.empty((1 + 2 * hidden, 1, inputs))
    rows = np.empty((outputs + size, 2 * size + hidden + outputs))
    work = errors, rows, np.empty(len(rows)), np.empty(size)
    for path in range(paths):
        state = states[path]
        for i in range(samples):
            for k in range(before.shape[1]):
                before[i, k] = state[k]
            for j in range(outputs):
                errors[j] = measured[path, i, j] if len(measured) else np.nan
                if state[-1] == WAITING and not np.isnan(errors[j]):
                    state[-1] = start
            count = 1 if state[-1] == WAITING else len(points)
            for point in range(count):
                for k in range(plant):
                    points[point, k] = state[k]
                for j in range(inputs):
                    held[point, 0, j] = x[path, i, j]
                for k in range(hidden if point else 0):
                    step = SPAN if point % 2 else -SPAN
                    points[point, places[k]] += step * state[at_root + k * size + (point - 1) // 2]
            if system is not None:
                out = advance_system(*system, points[:count], held[:count], nothing)
            if operators is not None:
                out = advance_operators(points[:count], held[:count], nothing, operators)
            for k in range(plant):
                state[k] = points[0, k]
            for j in range(outputs):
                drive, seen = state[plant + 2 * j], state[plant + 2 * j + 1]
                y[path, i, j] = predicted = out[0, 0, j] + seen
                if fed >= 0:
                    state[fed] = predicted if np.isnan(errors[j]) else errors[j]
                errors[j] -= np.nan if fed >= 0 and state[-1] > 0 else predicted
                state[plant + 2 * j] = poles[2 * j] * drive
                state[plant + 2 * j + 1] = drive + poles[2 * j + 1] * (seen - drive)
            if state[-1] != WAITING:
                _correct(tuning, state, points, out, work)
    return y
