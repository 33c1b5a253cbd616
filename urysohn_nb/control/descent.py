"""Gauss-Newton steps on the input of a whole record, in a time that is linear in its length.

This is multiple shooting. The record is cut into blocks, none shorter than the model's memory, and
a block's unknowns are its inputs and the fed-back state at its end. Its outputs depend on those and
the last block's alone, so the normal equations are banded however long the feedback rings.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpbsv
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from urysohn_nb.control.arguments import Limits
from urysohn_nb.control.holding import Probe, finite
from urysohn_nb.core.progress import checkpoint

# Misses, as shares of the wanted output's swing: one that is worth little more work, and no more.
_CLOSE, EXACT = 1e-3, 1e-6
_BINDING = 1e4  # the weight of the state's own law, beside an error
_GAP = 2e-3  # of an interior point's first gap: near enough, since a new quadratic follows
_ITERATIONS = 50


class Attempt(NamedTuple):
    """An input, its errors in trained ranges, and the miss and cost that each sample leads to."""

    x: np.ndarray
    errors: np.ndarray
    misses: np.ndarray
    costs: np.ndarray

    @property
    def cost(self) -> float:
        return np.fmin(self.costs.sum(), np.inf)  # NaN, where a run diverges


@dataclass(frozen=True)
class InputDescent:
    """Towards ``wanted``, which is a dead time ``wait`` and then whole blocks, NaN where free.

    The input passes through ``curve`` first. Slopes are taken over ``nudge`` of its range.
    """

    probe: Probe
    limits: Limits
    wanted: np.ndarray
    swing: np.ndarray
    wait: int
    block: int
    curve: Callable[[np.ndarray], np.ndarray] = np.asarray
    nudge: float = 1e-6

    @cached_property
    def _weights(self) -> np.ndarray:
        return ~np.isnan(self.wanted) / self.probe.y_scale

    @property
    def _lags(self) -> int:
        return self.probe.dynamics.reach + 1 - self.wait

    def attempt(self, x: np.ndarray) -> Attempt:
        x, dynamics = self.limits.obeyed(x[None], x[0] * np.nan), self.probe.dynamics
        y = dynamics.advance(self.probe.starts(self.curve(x[:, 0])), self.curve(x))[0]
        errors = np.where(self._weights, (self.wanted - y) * self._weights, 0)
        caused = np.roll(errors, -self.wait, axis=0)
        costs = (caused**2).sum(axis=1)
        costs[1:] += (np.diff(x[0], axis=0) / self.probe.x_scale) ** 2 @ self.limits.move_penalty
        return Attempt(x[0], errors, abs(caused * self.probe.y_scale / self.swing).max(1), costs)

    def near(self, marked: np.ndarray) -> np.ndarray:
        """The samples within the model's memory of a marked one."""
        return maximum_filter1d(marked, 2 * self._lags + 1)

    def _worse(self, new: Attempt, old: Attempt) -> np.ndarray:
        """The samples around which the new attempt lost ground."""
        return ~(uniform_filter1d(new.costs - old.costs, 2 * self._lags + 1) < EXACT**2 / 100)

    def best(self, new: Attempt, old: Attempt) -> Attempt:
        """One of the two or, as far parts of a record hardly meet, the better parts of each."""
        mixed = self.attempt(np.where(self._worse(new, old)[:, None], old.x, new.x))
        return min(old, new, mixed, key=lambda attempt: attempt.cost)

    def descend(self, at: Attempt, gain: float) -> Attempt:
        """Until a step changes the cost by less than the share ``gain``.

        Each sample has its own damping, so that one hard place does not hold back the rest.
        """
        damping, quadratic = np.full(len(at.x), 1e-4), None
        for _ in range(_ITERATIONS):
            checkpoint()
            if at.cost == np.inf or (at.misses.max() < EXACT and at.cost < _CLOSE**2):
                break
            quadratic = quadratic or self._quadratic(at)
            trial = self.attempt(self._stepped(at.x, quadratic, damping))
            before, at = at, self.best(trial, at)
            close = at.misses.max() < _CLOSE and not self.limits.move_penalty.any()
            if max(before.cost, trial.cost) < at.cost * (1 + max(gain, close)):
                break
            if at is before:
                damping *= 30
            else:
                doubtful, quadratic = self.near(self._worse(trial, before)), None
                damping *= np.where(doubtful, 1 if at is trial else 30, 1 / 8)
        return at

    def _runs(self, plans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weighted outputs in the dead time, and (plans, blocks, a block's outputs and end state).

        Every block starts from the first plan's state. For the next plans, one entry is nudged.
        """
        probe, fed, wait = self.probe, self.probe.fed_back, self.wait
        blocks = plans[:, wait:].reshape(len(plans), -1, self.block, plans.shape[2])
        ends = np.empty((*blocks.shape[:2], len(fed)))
        if probe.dynamics.recursive:
            states, scale = probe.starts(plans[:, 0]), probe.state_scale[fed]
            nudges = self.nudge * scale * np.eye(len(plans), len(fed), -1)
            parts = [probe.dynamics.advance(states, plans[:, :wait].copy())]
            for index, x in enumerate(blocks.swapaxes(0, 1).copy()):
                parts.append(probe.dynamics.advance(states, x))
                ends[:, index] = states[:, fed]
                states[:, fed] = ends[0, index] + nudges
            y, ends = np.concatenate(parts, axis=1), ends * _BINDING / scale
        else:  # end to end, each after a stand at its first input, they make one quick run
            stand = probe.dynamics.reach
            x = np.concatenate(np.hstack([plans[:, :1].repeat(stand, axis=1), plans]))
            y = probe.dynamics.simulate(x).reshape(len(plans), -1, len(self.swing))[:, stand:]
        early, late = np.split(y * self._weights, [wait], axis=1)
        return early, np.concatenate([late.reshape(*ends.shape[:2], -1), ends], axis=2)

    def _slopes(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the dead time, by the first inputs; and of each block, by its unknowns and the last's.

        The second is (blocks, unknowns, results). Samples that never meet are nudged together.
        """
        probe, block, fed, inputs = self.probe, self.block, len(self.probe.fed_back), x.shape[1]
        period = 2 * block if probe.dynamics.recursive else block
        nudges = np.where(x > probe.middle, -self.nudge, self.nudge)
        plans = np.tile(self.curve(x), (1 + fed + period * inputs, 1, 1))
        (time, column), nudged = np.indices(x.shape), self.curve(x + nudges * probe.x_scale)
        plans[1 + fed + time % period * inputs + column, time, column] = nudged
        early, late = (finite(y[1:] - y[0]) for y in self._runs(plans))
        (blocks, rows), offsets = late.shape[1:], np.arange(-block, block)
        times = block * (index := np.arange(blocks)[:, None]) + offsets
        by_input = late[fed:].reshape(period, inputs, blocks, rows)[times % period, :, index]
        lags = (np.arange(rows) // len(self.swing)).clip(max=block - 1) - offsets[:, None]
        by_input *= ((lags >= 0) & (lags < period))[:, None] / nudges[times][..., None]
        last, own = by_input.reshape(blocks, 2, -1, rows).swapaxes(0, 1)
        by_start = late[:fed].swapaxes(0, 1) / self.nudge
        by_end = np.tile(-_BINDING * np.eye(fed, rows, rows - fed), (blocks, 1, 1))
        first = early[fed : fed + inputs].reshape(inputs, -1) / nudges[0, :, None]
        return first, np.hstack([last, by_start, own, by_end])

    def _quadratic(self, at: Attempt) -> "_Quadratic":
        (first, slopes), fed = self._slopes(at.x), len(self.probe.fed_back)
        last, own = np.split(slopes, 2, axis=1)
        (blocks, size, rows), inputs = own.shape, len(first)
        errors = np.hstack([at.errors[self.wait :].reshape(blocks, -1), np.zeros((blocks, fed))])
        matrix, downhill = np.zeros((blocks, size, 3 * size)), np.matvec(own, errors)
        matrix[..., :size] = own @ own.mT
        matrix[:-1, :, : 2 * size] += last[1:] @ slopes[1:].mT
        matrix[0, :inputs, :inputs] += first @ first.T
        downhill[:-1] += np.matvec(last[1:], errors[1:])
        downhill[0, :inputs] += first @ at.errors[: self.wait].ravel()
        diagonal, width = np.arange(size)[:, None], 2 * size if fed else size + inputs
        band = matrix[:, diagonal, diagonal + np.arange(width)].reshape(-1, width).T
        places = np.arange(blocks * size).reshape(blocks, size)[:, : size - fed].reshape(-1, inputs)
        strength = (own[:, : size - fed, : rows - fed] ** 2).sum(axis=2).max()
        return _Quadratic(band, downhill.ravel(), places, strength or 1.0)

    def _stepped(self, x: np.ndarray, cost: "_Quadratic", damping: np.ndarray) -> np.ndarray:
        """The input at the lowest point of the damped quadratic within the limits."""
        limits, scale, samples = self.limits, self.probe.x_scale, len(x) - self.wait
        now = _with_moves(x[:samples] / scale)
        most = limits.max_move.clip(max=2 * (limits.high - limits.low))
        room = np.array([[limits.low, -most], [limits.high, most]])[:, :, None] / scale - now
        damped = cost.strength * (damping[:samples, None] + 1e-12)
        springs = np.array(np.broadcast_arrays(damped, limits.move_penalty))
        kinds = 1 + (np.isfinite(limits.max_move) | (limits.move_penalty > 0)).any()
        rests = np.array([0 * now[0], -now[1]])  # no step, and no move
        step = cost.lowest(springs[:kinds], rests[:kinds], room[:, :kinds])
        return np.vstack([x[:samples] + step * scale, x[samples:]])


def _with_moves(x: np.ndarray) -> np.ndarray:
    return np.array([x, np.diff(x, axis=0, prepend=x[:1])])


class _Quadratic(NamedTuple):
    """The lower ``band`` of a curvature, and a slope. The inputs are the unknowns at ``places``."""

    band: np.ndarray
    downhill: np.ndarray
    places: np.ndarray
    strength: float  # the curvature that an input's own effect gives

    def _solved(self, weights: np.ndarray, forces: np.ndarray) -> np.ndarray:
        """The lowest point with a weight and a force on each input, and perhaps on each move."""
        matrix, right, places = self.band.copy(order="F"), self.downhill.copy(), self.places
        matrix[0, places] += weights[0]
        right[places] += forces[0]
        if len(weights) > 1:
            for where, sign in (places[1:], 1), (places[:-1], -1):
                matrix[0, where] += weights[1, 1:]
                right[where] += sign * forces[1, 1:]
            matrix[np.diff(places, axis=0), places[:-1]] -= weights[1, 1:]
        matrix[0] *= 1 + 1e-14  # against rounding; a step that it spoils is tried, and dropped
        step = dpbsv(matrix, right, lower=True, overwrite_ab=True)[1][places]
        return _with_moves(step) if len(weights) > 1 else step[None]

    def lowest(self, springs: np.ndarray, rests: np.ndarray, room: np.ndarray) -> np.ndarray:
        """The step within (low, high) ``room``, by a primal-dual interior-point method.

        Each input, and each move, is also drawn by a spring towards where that rests.
        """
        point, sides = self._solved(springs, springs * rests), np.reshape([1, -1], (2, 1, 1, 1))
        if (sides * (point - room)).min() > -EXACT:
            return point[0]
        slack = (-sides * room).clip(0) + 0.05 * (room[1] - room[0]) + 1e-9
        first = 0.01 * abs(self.downhill).max() + 1e-11
        point, force = 0 * point, first / slack
        for _ in range(_ITERATIONS):
            if (gap := np.vdot(slack, force) / slack.size) < _GAP * first:
                break
            weights, push = force / slack, 0.05 * gap / slack
            pulls = (sides * (push + force) + weights * room).sum(axis=0)
            aim = self._solved(springs + weights.sum(axis=0), springs * rests + pulls)
            inside = sides * (aim - room)
            more_slack, more_force = inside - slack, push - weights * inside
            share = 0.99 / max(-(more_slack / slack).min(), 0.99)  # both must stay above 0
            force += 0.99 / max(-(more_force / force).min(), 0.99) * more_force
            point, slack = point + share * (aim - point), slack + share * more_slack
        return point[0]
