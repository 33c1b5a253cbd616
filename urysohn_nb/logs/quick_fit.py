"""The small models, fitted quickly, by which the checks on a log judge it."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import median_filter

from urysohn_nb.core import checks
from urysohn_nb.core.names import Names
from urysohn_nb.core.operator import drive
from urysohn_nb.core.progress import checkpoint, progress
from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import ages, bridged, distinct, standardised
from urysohn_nb.models.operators import structure
from urysohn_nb.models.operators.urysohn import Urysohn
from urysohn_nb.models.state_space.process_model import ProcessModel
from urysohn_nb.solvers import batch

_QUICK_SAMPLES = 20_000


def resolution(values: np.ndarray) -> float:
    """The least change between readings: a coarse sensor's last digit. A limit may be off it."""
    values = values[~np.isnan(values)]
    inside = (values > values.min(initial=np.inf)) & (values < values.max(initial=-np.inf))
    steps, within = abs(np.diff(values)), inside[1:] & inside[:-1]
    steps = steps[within] if steps[within].any() else steps
    steps = steps[steps > 1e-12 * steps.max(initial=0)]
    return float(steps.min()) if len(steps) else 0.0


def past(signal: np.ndarray, rows: np.ndarray, lags: int) -> np.ndarray:
    """For each of these rows, the values before it, the latest first."""
    return signal[rows[:, None] - np.arange(1, lags + 1)]


def lasting(marked: np.ndarray, lags: int) -> np.ndarray:
    """Marks the rows that are marked, as are so many before them."""
    return np.convolve(marked, np.ones(lags + 1))[: len(marked)] > lags


def weights(table: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Least squares on the table's columns, which may repeat each other."""
    gram = table.T @ table
    ridge = (1e-13 * gram.trace() + 1e-300) * np.eye(len(gram))
    return np.linalg.solve(gram + ridge, table.T @ targets)


def unexplained(targets: np.ndarray, table: np.ndarray) -> np.ndarray:
    return targets - table @ weights(table, targets)


def evidence_of_lags(log: Records) -> float:
    """Of two lags behind each input that varies, or of a lag and an integrator."""
    x, total = np.column_stack([own for own in map(bridged, log.x.T) if np.ptp(own)]), 0.0
    for y in log.outputs.T:
        own = Records(x, y, log.lengths)
        with suppress(ValueError), checks.collected(), np.errstate(all="ignore"):  # no way to tell
            plants, names = (ProcessModel(2), ProcessModel(integrators=1)), Names.of(x, y, len(x.T))
            total += max(plant._learn(own, names)._evidence(own)[0] for plant in plants)
        checkpoint()
    return total


class Examined(Records):
    """The records of one output. The checks share one fit, for as long as the records stay."""

    @classmethod
    def each_output(cls, log: Records) -> list[Self]:
        return [cls(log.x, y, log.lengths) for y in log.outputs.T]

    @cached_property
    def _parts(self) -> dict[bytes, Self]:
        return {}

    def without(self, left_out: np.ndarray) -> Self:
        """With gaps at these rows. The same rows give the same records again, with their fit."""
        if not left_out.any():
            return self
        part = replace(self, y=np.where(left_out, np.nan, self.y))
        return self._parts.setdefault(np.packbits(left_out).tobytes(), part)

    def less(self, disturbance: np.ndarray) -> Self:
        return replace(self, y=self.y - disturbance) if disturbance.any() else self

    @property
    def inputs(self) -> list[np.ndarray]:
        """Each input with its gaps bridged, at mean 0 and variance 1."""
        return [standardised(bridged(x)) for x in self.x.T]

    @cached_property
    def at_first_rest(self) -> np.ndarray:
        """Marks each record's rows until y first moves."""
        y, first = median_filter(bridged(self.y), 7), np.arange(len(self)) - ages(self.lengths)
        moved = np.cumsum(np.abs(y - y[first]) > 0.05 * np.ptp(y))
        return moved == moved[first]

    @property
    def _memory(self) -> int:
        """Fewer coefficients than half the rows: a fit that matches any y proves nothing."""
        room = min(int(np.sum(~np.isnan(self.y))) // 10, 256) // max(self.x.shape[1], 1)
        return int(min(room, self.lengths.max() // 4, 64))

    @cached_property
    def _after_gaps(self) -> np.ndarray:
        """The rows that need a missing input; none if they are most, as bridging is then best."""
        rows, gaps = np.arange(len(self)), np.isnan(self.x).any(axis=1)
        unsure = rows - np.maximum.accumulate(np.where(gaps, rows, -self._memory)) < self._memory
        return unsure & (np.sum(unsure & ~np.isnan(self.y)) < 0.4 * np.sum(~np.isnan(self.y)))

    @property
    def unsure(self) -> np.ndarray:
        """Marks the rows at which the fit lacks some of its past input."""
        return self._after_gaps | (ages(self.lengths) < self._memory - 1) & bool(self.x.size)

    @cached_property
    def fit(self) -> np.ndarray:
        """The operator's free run, or the mean where there is nothing to fit."""
        known = self.y[~np.isnan(self.y)]
        mean = np.full(len(self), known.mean() if len(known) else np.nan)
        columns = [column for column in map(bridged, self.x.T) if np.ptp(column) > 0]
        if not columns or self._memory < 1:
            return mean
        x = np.column_stack(columns)
        part = Records(x, self.without(self._after_gaps).y, self.lengths).excerpt(_QUICK_SAMPLES)
        if len(distinct(part.y)) < 2:
            return mean
        # The solver is called directly, as gaps need no warning here.
        settings = Urysohn(self._memory, max(2, min(6, 600 // (self._memory * len(columns)))))
        operator = structure.empty_operator(settings, checks.value_range(x, "x"), None)
        sums = batch.accumulate(operator, part)
        if sums.rows <= operator.lags + 1:
            return mean
        with progress("Checking the record") as report:
            solution = batch.solve(operator, sums, np.full(2 * len(columns), np.nan))
            report(1.0)  # a fit that was stopped is no ground for findings
        records = np.split(x, np.cumsum(self.lengths[:-1]))
        return np.concatenate([drive(solution.stages[0], record) for record in records])

    @property
    def sure_fit(self) -> np.ndarray:
        return np.where(self.unsure, np.nan, self.fit)
