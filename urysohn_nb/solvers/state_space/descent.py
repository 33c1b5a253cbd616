"""The free-run error of a system as a problem for Levenberg-Marquardt."""

import copy
from dataclasses import replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack

from urysohn_nb.core.disturbance import MOST_MISFIT, Disturbance, OutputErrors
from urysohn_nb.core.system import System
from urysohn_nb.solvers.levenberg import NEAR_DAMPING, Descent, Problem, independent_rows
from urysohn_nb.solvers.smoothing import curvature_modes
from urysohn_nb.solvers.state_space.free_run import FreeRun, Products
from urysohn_nb.solvers.state_space.probes import drift_distance, stays_bounded

_SMALL_MOVE = 0.02


@cache
def bends(levels: int, curved: bool) -> tuple[np.ndarray, np.ndarray]:
    """The roughness of each way in which a table can bend, and those ways as columns of cells.

    Straight lines are left to the matrix. A table that goes on as a cubic is smooth if it is one.
    """
    shapes = curvature_modes(levels)[1][:, 2:]
    rough = np.diff(shapes, 4 if curved else 2, axis=0)
    roughness, turn = np.linalg.eigh(rough.T @ rough)
    ways = shapes @ turn
    # Any mixture of equally rough ways would do, and either sign: draws must not depend on which.
    if curved:
        ways[:, :2] = np.linalg.qr(np.vander(np.arange(levels), 4, increasing=True))[0][:, 2:]
    return roughness.clip(0), ways * np.sign(ways[0])


class Coordinates:
    """The parameters that may move: ``change of parameters = axes @ change of position``."""

    def __init__(self, system: System) -> None:
        held = system.integrators
        free: np.ndarray = np.ones(system.matrix.shape, bool)
        free[:, :held] = np.triu(free[:, :held], 1)
        free[system.order :, :held] = True
        reads = np.ones((len(system.tables), system.reads), bool)
        for index, table in enumerate(system.tables):
            column = system.matrix[:, system.reads + index]
            if table.direction[:held].any():  # feeding a state, it would end the integration
                free[: system.order, system.reads + index] = False
            else:
                reads[index, :held] = False
            if column.any():  # its cells set its size
                free[np.abs(column).argmax(), system.reads + index] = False
        plain = np.flatnonzero(np.r_[free.ravel(), reads.ravel()])
        size = len(plain) + sum(len(table.cells) - 2 for table in system.tables)
        self.axes = np.zeros((len(system.parameters), size))
        self.axes[plain, np.arange(len(plain))] = 1.0
        self.roughness, self.spans, at = np.zeros((len(system.tables), size)), [], len(plain)
        for index, (table, cells) in enumerate(zip(system.tables, system.cell_spans, strict=True)):
            span = slice(at, at + len(table.cells) - 2)
            curved = system.curved and table.order > 2
            self.roughness[index, span], self.axes[cells, span] = bends(len(table.cells), curved)
            self.spans.append(span)
            at = span.stop

    def equations(self, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The normal matrix and the gradient, from products of [parameters, ..., error]."""
        size = len(self.axes)
        return self.axes.T @ gram[:size, :size] @ self.axes, gram[-1, :size] @ self.axes

    def scales(self, normal: np.ndarray) -> np.ndarray:
        """How strongly each coordinate moves the output; one figure for all of a table's bends."""
        scales = normal.diagonal().clip(0)
        for span in self.spans:
            scales[span] = scales[span].mean()
        return scales + 1e-14 * scales.max() + 1e-30


class LoopProblem(Problem):
    """The position is scaled so that every coordinate moves the output alike."""

    spread = 1.0

    def __init__(self, run: FreeRun, coordinates: Coordinates) -> None:
        self.run, self.coordinates = run, coordinates
        self.rows, self.roughness = run.data.rows, coordinates.roughness
        self.mean_square, self.size = run.mean_square, coordinates.axes.shape[1]
        self.disturbances = run.data.disturbances

    @property
    def vague(self) -> np.ndarray:  # type: ignore[override]
        """Every signal has a variance of about 1, so a parameter is as large as what it feeds.

        That is a state's change in one sample, which is small in a plant that is sampled often.
        """
        run, system = self.run, self.run.system
        changes = run.signals @ system.matrix[: system.order].T - run.states
        variances = np.ones(len(system.parameters))
        feeds = variances[: system.matrix.size].reshape(system.matrix.shape)
        feeds[: system.order, : system.reads] = np.mean(changes**2, axis=0).clip(1e-8, 1)[:, None]
        return variances**-1 @ self.coordinates.axes**2 / self._linear[2] ** 2

    def residuals(self, smooth: bool = False) -> list[OutputErrors]:
        data = self.run.data
        pairs = zip(self.run.errors.T, data.weights.T, strict=True)
        return [OutputErrors(errors, weights, data.fresh, smooth) for errors, weights in pairs]

    @property
    def misfits(self) -> np.ndarray:
        weights = self.run.data.weights
        return (self.run.errors**2 * weights).sum(axis=0) / weights.sum(axis=0).clip(1e-300)

    def under(self, disturbances: tuple[Disturbance, ...] | None) -> Self:
        return type(self)(self.run.under(disturbances), self.coordinates)

    def reweighing(self, share: float) -> float:
        return 1.0  # the position is scaled anew

    def start_occam(self) -> float:
        return self._linear[3].occam + drift_distance(self.run) / 2

    def is_sound(self) -> bool:
        return stays_bounded(self.run)

    @property
    def independent_rows(self) -> float:
        return self.run.independent_rows

    @property
    def rows_for_smoothing(self) -> float:
        """Whitening hides the waves of a model's own misfit, but a table can still bend to each.

        An integrator is left out, as it turns every error into a long wave.
        """
        run = self.run
        waves = independent_rows(run.errors.T[run.data.weights.T > 0])
        waves *= max(self.misfits.max() / MOST_MISFIT**2, 1)
        return min(run.independent_rows, np.inf if run.system.integrators else waves)

    @cached_property
    def _linear(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, Products]:
        """The scaled normal matrix and gradient, the scales, and all the products."""
        products = self.run.products()
        normal, gradient = self.coordinates.equations(products.gram)
        sizes = np.sqrt(self.coordinates.scales(normal))
        normal /= np.outer(sizes, sizes)
        # Taking out an integrator's start cancels many digits, and may leave less than nothing.
        if np.isfinite(normal).all() and lapack.dpotrf(normal + 1e-11 * np.eye(len(normal)))[1]:
            normal -= 2 * np.linalg.eigvalsh(normal)[0] * np.eye(len(normal))
        return normal, gradient / sizes, sizes, products

    @cached_property
    def position(self) -> np.ndarray:  # type: ignore[override]
        return self.run.system.parameters @ self.coordinates.axes * self._linear[2]

    def normal_equations(self) -> tuple[np.ndarray, np.ndarray]:
        return self._linear[:2]

    def scales(self, normal: np.ndarray) -> np.ndarray:
        return np.ones(len(normal))

    def moved(self, position: np.ndarray) -> Self | None:
        run, (*_, sizes, products) = self.run, self._linear
        change = self.coordinates.axes @ ((position - self.position) / sizes)
        system = run.system.with_parameters(run.system.parameters + change)
        following, own = products.follow[:, :, :-1] @ change, products.follow[:, :, -1]
        trial = FreeRun(system, run.data, run.initial - following + own)
        if trial.mean_square >= run.mean_square and np.abs(own).max(initial=0) > _SMALL_MOVE:
            trial = FreeRun(system, run.data, run.initial - following)  # no damping shortens `own`
        return type(self)(trial, self.coordinates) if trial.mean_square < np.inf else None


class LoopDescent(Descent[LoopProblem]):
    """A descent that leaves each table's smoothing with the table, for the next to start from."""

    def __init__(self, run: FreeRun) -> None:
        weights = np.array([table.smoothing for table in run.system.tables])
        problem = LoopProblem(run, Coordinates(run.system))
        super().__init__(problem, weights, np.ones(len(weights), bool), NEAR_DAMPING)

    @property
    def run(self) -> FreeRun:
        run = copy.copy(self.problem.run)
        pairs = zip(run.system.tables, self.weights, strict=True)
        run.system = replace(run.system, tables=tuple(replace(t, smoothing=w) for t, w in pairs))
        return run
