"""Bounded Gauss-Newton for the input of a whole record.

A change dx of the input moves the output by dy, where A·dy = B·dx: B holds the slopes of all but
the last feedback, and A those of that feedback. Both are banded, and so is the damped step
dx = W·Bᵀ·(B·W·Bᵀ + A·Aᵀ)⁻¹·A·error, however long the feedback rings. W is each sample's freedom.
A band is stored by column: ``band[j, t]`` is the effect of sample t on the one j later.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded, lapack
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ...core.operator import Operator
from ...core.progress import progress
from ...core.response import Divergence, drive, respond
from ...solvers.tree import Tree

_ITERATIONS = 60
_EXACT = 1e-6  # of the wanted output's swing
_NUDGE = 1e-6  # of the input's range
_RINGING = 128  # lags followed through a feedback that is not the last stage's


class System:
    """A single-input model, as the search sees it."""

    def __init__(self, parts: Tree | list[Operator], low: float, high: float) -> None:
        self.low, self.high = float(low), float(high)
        self.tree = parts if isinstance(parts, Tree) else None
        self.stages = [] if isinstance(parts, Tree) else parts
        self.feedback = self.stages[-1].feedback if self.stages else None
        self.delay = sum(stage.terms[0].delay for stage in self.stages)
        self.width = self.tree.memory if self.tree else 1
        self.width += sum(stage.terms[0].memory - 1 for stage in self.stages)
        self.width += _RINGING * any(stage.feedback for stage in self.stages[:-1])
        if self.feedback:
            self.width = max(self.width, self.feedback.memory + 1)

    def run(self, x: np.ndarray, free: bool = True) -> np.ndarray:
        """The output, or unless ``free`` that without the last feedback. NaN if it diverges."""
        if self.tree:
            return self.tree.respond(x[:, None])
        try:
            for stage in self.stages[:-1]:
                x = respond(stage, x[:, None])
            return (respond if free else drive)(self.stages[-1], x[:, None])
        except Divergence:
            return np.full(len(x), np.nan)

    @cached_property
    def steady(self) -> tuple[np.ndarray, np.ndarray]:
        """Input levels, and the output after standing at each."""
        levels = np.linspace(self.low, self.high, 65)
        hold = self.delay + (8 * _RINGING if self.feedback else self.width)
        return levels, np.array([self.run(np.full(hold, level))[-1] for level in levels])

    def scale(self, wanted: np.ndarray) -> float:
        """The wanted output's swing, or if that is next to none a share of the model's."""
        steady = np.nan_to_num(self.steady[1], nan=np.nanmean(wanted))
        floor = max(0.01 * np.ptp(steady), 1e-9 * np.nanmax(abs(wanted)), 1e-300)
        return float(max(np.nanmax(wanted) - np.nanmin(wanted), floor))

    def slopes(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """B and A for the outputs after the dead time. Inputs a band apart are nudged together."""
        rows, width = len(x) - self.delay, self.width
        nudges = np.where(x > (self.low + self.high) / 2, -_NUDGE, _NUDGE) * (self.high - self.low)
        base, forward = self.run(x, free=False), np.zeros((width, rows))
        for colour in range(min(width, rows)):
            moved = x.copy()
            moved[colour::width] += nudges[colour::width]
            change = (self.run(moved, free=False) - base)[self.delay + colour :]
            forward[:, colour::width] = (
                np.pad(change, (0, -len(change) % width)).reshape(-1, width).T
            )
        backward = np.ones((1, rows))
        if self.feedback:
            first, weights = self.feedback.grids[0].locate(y[self.delay :], slopes=True)
            table = self.stages[-1].tables[-1]
            fed = sum(table[:, first + lane] * weight for lane, weight in enumerate(weights.T))
            backward = np.vstack([backward, -fed])
        return np.nan_to_num(forward / nudges[:rows]), backward


def _times(band: np.ndarray, values: np.ndarray) -> np.ndarray:
    out = np.zeros(len(values) + len(band))
    for lag, diagonal in enumerate(band):
        out[lag : lag + len(values)] += diagonal * values
    return out[: len(values)]


def _transposed_times(band: np.ndarray, values: np.ndarray) -> np.ndarray:
    later = np.lib.stride_tricks.sliding_window_view(np.pad(values, (0, len(band) - 1)), len(band))
    return np.einsum("jt,tj->t", band, later)


def _add_square(band: np.ndarray, out: np.ndarray) -> None:
    """Add band·bandᵀ to the lower band of a symmetric matrix."""
    width, rows = band.shape
    for lag in range(min(width, rows)):
        out[: width - lag, lag:] += band[lag:, : rows - lag] * band[lag, : rows - lag]


def _step(
    forward: np.ndarray,
    backward: np.ndarray,
    freedom: np.ndarray,
    errors: np.ndarray,
    slack: np.ndarray,
) -> np.ndarray:
    matrix = np.zeros(forward.shape)
    _add_square(forward * np.sqrt(freedom), matrix)
    _add_square(backward * slack, matrix)
    matrix[0] *= 1 + 1e-13
    factor = cholesky_banded(matrix, lower=True, overwrite_ab=True, check_finite=False)
    pull = cho_solve_banded((factor, True), _times(backward, errors), check_finite=False)
    return freedom * _transposed_times(forward, pull)


def _descend(system: System, wanted: np.ndarray, x: np.ndarray, report) -> tuple[float, np.ndarray]:
    delay, scale, span = system.delay, system.scale(wanted), system.high - system.low
    rows, window = len(x) - delay, 2 * system.width + 1
    slack = np.where(np.isnan(wanted[delay:]), 1e4, 1.0)

    def attempt(x):
        y = system.run(x)
        return y, np.where(np.isnan(wanted), 0, wanted - y)[delay:]

    y, errors = attempt(x)
    best, costs = (errors @ errors, x), []
    if np.isnan(best[0]):
        return np.inf, x
    freedom = np.full(rows, 3 * (span / scale) ** 2)
    most = freedom[0] * 1e9
    for iteration in range(_ITERATIONS):
        report(iteration / _ITERATIONS)
        costs.append(best[0])
        if abs(errors).max() < _EXACT * scale or (len(costs) > 8 and costs[-1] > 0.98 * costs[-7]):
            break
        forward, backward = system.slopes(x, y)
        downhill = _transposed_times(forward, lapack.dtbtrs(backward, errors, "L", "T")[0])
        room = np.where(downhill > 0, system.high - x[:rows], x[:rows] - system.low)
        step = _step(
            forward,
            backward,
            freedom * room / (room + freedom * abs(downhill) + 1e-300),
            errors,
            slack,
        )
        trial = (x + np.pad(step, (0, delay))).clip(system.low, system.high)
        tried, left = attempt(trial)
        worse = ~(uniform_filter1d(left**2 - errors**2, window) <= (0.1 * _EXACT * scale) ** 2)
        freedom = np.where(maximum_filter1d(worse, window), freedom / 6, freedom * 4).clip(0, most)
        if worse.any():
            trial[:rows][worse] = x[:rows][worse]
            tried, left = attempt(trial)
        if not np.isnan(left).any():
            x, y, errors = trial, tried, left
            best = min(best, (errors @ errors, x), key=lambda pair: pair[0])
    return best


def solve(system: System, wanted: np.ndarray) -> np.ndarray:
    levels, steady = system.steady
    x = np.full(len(wanted), levels[np.nanargmin(abs(steady - np.nanmean(wanted)))])
    if len(wanted) <= system.delay:
        return x
    with progress("Inverting") as report:
        return _descend(system, wanted, x, report)[1]
