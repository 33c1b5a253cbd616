"""The best inputs for a controller's horizon, within limits: a few quadratic programs in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import daqp
import numpy as np
from scipy.linalg import block_diag

from urysohn_nb.control.arguments import Limits
from urysohn_nb.control.holding import Probe, finite

_TRESPASS = 1e3  # the weight of an output past its limit, beside its error
_LEVELS = 17  # at which inputs are tried, held
_ITERATIONS = 4  # each sample starts from the last one's plan, so a few are enough


class Schedule(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    cost: float


@dataclass(frozen=True)
class Planner:
    """``run`` turns plans (paths, samples, inputs) into outputs, which should be as ``wanted``.

    ``before`` is the input just before them. ``y_bounds`` are soft limits, (2, outputs).
    """

    probe: Probe
    limits: Limits
    run: Callable[[np.ndarray], np.ndarray]
    wanted: np.ndarray
    before: np.ndarray
    y_bounds: np.ndarray

    @np.errstate(all="ignore")  # a plan may run away
    def improved(self, x: np.ndarray) -> Schedule:
        """From this plan, or from an input held, so that no flat part of a table traps it."""
        levels = np.linspace(self.limits.low, self.limits.high, _LEVELS)[:, None, None]
        levels = levels[np.argsort(abs(np.arange(_LEVELS) - _LEVELS // 2))]  # ties go to the middle
        held = np.where(np.eye(x.shape[1])[:, None], levels, x).reshape(-1, *x.shape)
        plan = self._best(np.r_[x[None], held])
        for _ in range(_ITERATIONS):
            shares = np.array([0, 1, 0.5, 0.2, 0.05])[:, None, None]
            before, plan = plan, self._best(plan.x + shares * self._step(plan.x))
            if not plan.cost < 0.999 * before.cost:
                break
        return plan

    def _outcomes(self, plans: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each plan's outputs, its moves, and what is squared in its cost, in trained ranges."""
        before = np.tile(self.before.clip(*self.limits.bounds), (len(plans), 1, 1))
        y, moves = self.run(plans), np.diff(plans, axis=1, prepend=before) / self.probe.x_scale
        errors = np.where(np.isnan(self.wanted), 0, y - self.wanted) / self.probe.y_scale
        return y, moves, np.dstack([errors, moves * self.limits.move_penalty**0.5])

    def _best(self, plans: np.ndarray) -> Schedule:
        plans = self.limits.obeyed(plans, self.before)
        y, _, terms = self._outcomes(plans)
        trespass = (y - y.clip(*self.y_bounds)) / self.probe.y_scale
        costs = (terms**2).sum(axis=(1, 2)) + _TRESPASS * (trespass**2).sum(axis=(1, 2))
        index = np.fmin(costs, np.inf).argmin()
        return Schedule(plans[index], y[index], costs[index])

    def _step(self, x: np.ndarray) -> np.ndarray:
        """Gauss-Newton's step, to the lowest point of the quadratic within the limits."""
        probe, limits = self.probe, self.limits
        nudges = np.where(x > probe.middle, -1e-6, 1e-6).reshape(-1, 1)
        nudged = x + np.diagflat(nudges).reshape(-1, *x.shape) * probe.x_scale
        y, moves, terms = self._outcomes(np.r_[x[None], nudged])
        of_y, of_moves, slopes = (
            finite(each[1:] - each[0]).reshape(x.size, -1) / nudges
            for each in (y / probe.y_scale, moves, terms)
        )
        # A limited output gets an unknown of its own: how far it trespasses.
        y_room = ((self.y_bounds[:, None] - y[0]) / probe.y_scale).reshape(2, -1)
        slack = np.eye(len(limited := np.flatnonzero(np.isfinite(y_room).any(axis=0))))
        curvature = slopes @ slopes.T
        unit = curvature.diagonal().max() or 1.0
        curvature = block_diag(curvature / unit + 1e-9 * np.eye(x.size), _TRESPASS / unit * slack)
        slope = np.pad(slopes @ terms[0].ravel() / unit, (0, len(slack)))
        rows = np.block([[of_moves.T, np.zeros((x.size, len(slack)))], [of_y.T[limited], -slack]])
        sides = np.array([[-1], [1]])
        room = np.c_[
            ((limits.bounds[:, None] - x) / probe.x_scale).reshape(2, -1),
            sides * np.full(len(slack), np.inf),
            (sides[:, None] * limits.max_move / probe.x_scale - moves[0]).reshape(2, -1),
            y_room[:, limited],
        ]
        low, high = room.clip(-1e30, 1e30).copy()
        step = daqp.solve(curvature, slope, rows, high, low, primal_tol=1e-9)[0]
        return np.nan_to_num(step[: x.size]).reshape(x.shape) * probe.x_scale
