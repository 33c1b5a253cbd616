"""A controller that plans ahead on a fitted model."""

import math
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from urysohn_nb.control.arguments import (
    Limits,
    as_given,
    in_columns,
    in_words,
    one_each,
    ranges,
    time_in_words,
)
from urysohn_nb.control.description import read_steps
from urysohn_nb.control.holding import Probe
from urysohn_nb.control.linear import stepped
from urysohn_nb.control.planning import Planner
from urysohn_nb.core import checks

MOST_UNKNOWNS = 5000  # samples times inputs that are planned at once
_HORIZON = 20  # samples, unless the dead time asks for more
_TRIAL_STEP = 0.01  # of an input's trained range
_MISSED = 0.01  # of an output's trained range
# What a log cannot tell, in trained ranges: how far a new load moves in a sample, how wrong the
# model may be in one step, and how wrong it is at the least.
_LOAD, _MISFIT, _LEAST_NOISE = 0.0004, 0.1, 0.002
_START = 0.03  # of a trained range: how large the offsets may be at first
_OFFSET_TIME = 5  # samples in which an offset of the output is learned, at the slowest
_ABSURD = 3  # trained ranges outside: no plant starts there
_LASTING = 3  # readings in a row that make a jump real


class Predictive:
    """Model-predictive control: at each sample, plan ``horizon`` inputs and return the first.

    ``horizon`` is by default 20 samples, or twice the dead time if that is more.
    ``bounds``, ``max_move`` and ``move_penalty`` are those of `invert`. ``y_bounds`` are limits on
    the outputs, which are kept where that can be done. A Kalman filter follows the model's fitted
    disturbance and any new load, so that no steady error is left; for a poor model, ``offset_time``
    slows it to about so many samples. ``x_start`` is where the input stands at the start; by
    default, where it would hold the first measured output.

    After a step, ``plan`` holds the planned inputs and ``expected`` their outputs.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.linspace(0, 2, 50)
    >>> controller = Predictive(un.Urysohn(1, 6, basis="cubic").fit(x, x**2), max_move=0.1)
    >>> y = 0.0
    >>> for _ in range(100):
    ...     y = 0.8 * controller.step(y, 2.0) ** 2  # a plant 20% weaker than the model
    >>> round(y, 3)
    2.0
    """

    def __init__(
        self,
        model: Any,
        horizon: int | None = None,
        *,
        bounds: Any = None,
        y_bounds: Any = None,
        max_move: Any = None,
        move_penalty: Any = 0.01,
        offset_time: int | None = None,
        x_start: Any = None,
    ) -> None:
        self.model, self._probe = model, Probe(model)
        self._inputs, self._outputs = model.input_names_, model.output_names_
        limits = Limits.checked(model.input_range_, self._inputs, bounds, max_move, move_penalty)
        self._limits, self._y_bounds = limits, ranges(y_bounds, "y_bounds", self._outputs)
        delay = max(np.compress(limits.high > limits.low, self._probe.delays), default=0)
        if horizon is None:
            waits = [step.dead_time for step in read_steps(stepped(model)).values()]
            horizon = max(_HORIZON, 2 * math.ceil(np.nanmax([delay, *waits])))
        why = f", to see past the model's dead time of {delay} samples" if delay else ""
        self.horizon = checks.whole(horizon, "horizon", delay + 1, why)
        if horizon * len(self._inputs) > MOST_UNKNOWNS:
            raise ValueError(
                f"horizon times the number of inputs is past the limit of {MOST_UNKNOWNS:,}. "
                "Shorten it, or fit the model with a longer sample time."
            )
        if offset_time is not None:
            checks.whole(offset_time, "offset_time", 1)
        self._offset_time, self._x_start = offset_time, limits.start(x_start, self._inputs)
        self._observer: _Observer | None = None
        self._steps, self._warned = 0, set[str]()
        self.plan: Any = None
        self.expected: Any = None

    def __repr__(self) -> str:
        ahead = time_in_words(self.horizon, self.model.sample_time_)
        return f"Predictive control of {self._outputs} by {self._inputs}, {ahead} ahead"

    def step(self, y_measured: Any, y_wanted: Any, *, fixed: Any = None) -> Any:
        """The next input, given the output that was measured with the last one in place.

        ``y_wanted`` is the set-point, or its next values, a row for each sample. NaN there means
        that any output will do, and in ``y_measured`` that the reading was lost. A reading that the
        model cannot explain counts as lost too, until it lasts. ``fixed`` gives the inputs that are
        not the controller's to set just now, such as ``{"inflow": 3.2}``.
        """
        measured = one_each(y_measured, "y_measured", self._outputs)
        wanted, given = self._wanted(y_wanted), one_each(fixed, "fixed", self._inputs)
        if self._observer is None:
            self._observer = self._start(measured, wanted[0], given)
        observer, last, limits = self._observer, self._plan[0], self._limits.fixing(given)
        if (doubted := observer.take(last, measured)).any():
            checks.warn(
                f"The reading {self._told(measured, doubted)} is not plausible, and counts as "
                "lost. If the change lasts, it will be followed. Check the sensor."
            )
        planner = Planner(self._probe, limits, observer.run, wanted, last, self._y_bounds)
        plan = planner.improved(np.vstack([self._plan[1:], self._plan[-1]]))
        self._plan: np.ndarray = plan.x
        self.plan, self.expected = as_given(plan.x.copy()), as_given(plan.y)
        self._check_range(plan.x[0], wanted[0])
        missed = (abs(plan.y - wanted)[-1] > _MISSED * self._probe.y_scale).any()
        if missed and self._steps % self.horizon == 0:
            self._check_reach(observer, limits, wanted[-1])
        self._steps += 1
        return as_given(plan.x[0].copy())

    def _told(self, y: np.ndarray, which: Any = slice(None)) -> str:
        return in_words(self.model, np.array(self._outputs)[which], y[which])

    def _check_range(self, x: np.ndarray, wanted: np.ndarray) -> None:
        for role, values, names, trained in [
            ("x", x, self._inputs, self._probe.input_range),
            ("y", wanted, self._outputs, self._probe.dynamics.output_range),
        ]:
            if trained is None or role in self._warned:
                continue
            low, high = checks.with_margin(trained, role).T
            for k in np.flatnonzero((values < low) | (values > high)):
                self._warned.add(role)
                planned = in_words(self.model, [names[k]], values[k])
                checks.warn(
                    f"The controller plans for {planned}, outside the trained range "
                    f"[{trained[k, 0]:.4g}, {trained[k, 1]:.4g}], where the model can only "
                    "continue from its edge. Keep within it, or log a wider range."
                )

    def _check_reach(self, observer: "_Observer", limits: Limits, wanted: np.ndarray) -> None:
        if np.isnan(wanted).any() or (told := self._told(wanted)) in self._warned:
            return
        probe, inner = self._probe, wanted - observer.y_offset
        _, x, reached = probe.trim(inner, (limits.bounds + observer.x_offset).T)
        for rest in [] if reached else probe.rests(x, inner):
            if (abs(rest.y - inner) > _MISSED * probe.y_scale).any():
                self._warned.add(told)
                checks.warn(
                    f"The set-point {told} cannot be reached within the bounds: the output will "
                    f"stop near {self._told(rest.y + observer.y_offset)}. Widen them, or change it."
                )

    def _wanted(self, y_wanted: Any) -> np.ndarray:
        if y_wanted is None:
            raise ValueError("y_wanted is None. Pass the set-point.")
        if np.ndim(y_wanted) < (1 if len(self._outputs) == 1 else 2):
            rows = one_each(y_wanted, "y_wanted", self._outputs)[None]
        else:
            rows = in_columns(y_wanted, "y_wanted", self._outputs)
        if not len(rows):
            raise ValueError("y_wanted is empty. Pass the set-point.")
        return rows[np.arange(self.horizon).clip(max=len(rows) - 1)]

    def _start(self, measured: np.ndarray, wanted: np.ndarray, given: np.ndarray) -> "_Observer":
        if np.isnan(measured).any():
            raise ValueError("The first y_measured must be a number for every output.")
        probe, limits = self._probe, self._limits.fixing(self._x_start).fixing(given)
        if probe.outside(measured) > _ABSURD:  # the set-point is the better guess, until it lasts
            measured = np.where(np.isnan(wanted), probe.output_range.mean(axis=1), wanted)
        state, x, reached = probe.trim(measured, limits.bounds.T)
        for rest in [] if reached else probe.rests(x, measured):
            if rest.stable and probe.outside(rest.y) < 1:  # the plant is taken to be at rest
                state = rest.state
        self._plan = np.tile(x, (self.horizon, 1))
        steps = x + np.vstack([0 * x, np.diag(_TRIAL_STEP * probe.x_scale)])
        starts = np.tile(state, (len(steps), 1))
        y = Probe(self.model, play=False).hold(starts, steps, 5 * self.horizon)[1]
        effects = (y[1:] - y[0]) / probe.y_scale / _TRIAL_STEP
        early, late = effects[:, : self.horizon], effects[:, -1]
        settable = (self._limits.high > self._limits.low) & np.isnan(given)
        for column in np.flatnonzero(((early.sum(axis=1) * late).sum(axis=1) < 0) & settable):
            checks.warn(
                f"Within the horizon of {self.horizon} samples, {self._inputs[column]} moves the "
                "output the other way than it does later, so the controller may run to a limit. "
                "Raise horizon."
            )
        observer = _Observer(probe, self.model.disturbance_, state, x, measured)
        if self._offset_time:
            observer.slow_to(self._offset_time, abs(early).max(axis=(1, 2)).clip(_TRIAL_STEP))
        return observer


class _Observer:
    """A Kalman filter for the model's state, its disturbance, and offsets of inputs and outputs.

    Its own state is those in turn, each in its trained range; ``added`` is all but the model's.
    """

    def __init__(
        self, probe: Probe, disturbances: list[Any], state: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> None:
        """The plant is in this state, with the input x, and y is read."""
        offset = y - probe.hold(state[None], x, 1)[1][0, 0]
        self.probe, self.state, self.inputs = probe, state[None].copy(), probe.dynamics.inputs
        self.noise = np.maximum([each.noise for each in disturbances] / probe.y_scale, _LEAST_NOISE)
        self.disturbances, offsets = disturbances, self.inputs + len(y)
        self.transition = block_diag(np.eye(offsets), *(each.transition for each in disturbances))
        steps = np.array([each.steps for each in disturbances]) / probe.y_scale[:, None]
        self.steps = np.r_[np.full(self.inputs, _LOAD), self.noise / _OFFSET_TIME, steps.ravel()]
        self.added = np.r_[np.zeros(self.inputs), offset / probe.y_scale, 0 * steps.ravel()]
        # The plant may not have been at rest at the start, so at first the offsets are uncertain.
        spread = np.r_[np.zeros(len(probe.moving)), np.full(offsets, _START), 0 * steps.ravel()]
        self.covariance = np.diag(spread**2)
        self.believed, self.reading = y.copy(), y.copy()
        self.surprise, self.lasted = np.zeros(len(y)), np.zeros(len(y), int)

    def slow_to(self, samples: int, strength: np.ndarray) -> None:
        """Offsets alone, which are learned over so many samples. ``strength`` is each input's."""
        steps = np.r_[self.noise.min() / strength, self.noise] / samples
        self.steps = np.pad(steps, (0, len(self.steps) - len(steps)))

    @property
    def x_offset(self) -> np.ndarray:
        return self.added[: self.inputs] * self.probe.x_scale

    @property
    def y_offset(self) -> np.ndarray:
        return self.added[self.inputs :][: len(self.noise)] * self.probe.y_scale

    def run(self, plans: np.ndarray) -> np.ndarray:
        fading = np.array([each.fading(np.arange(plans.shape[1])) for each in self.disturbances])
        added = np.einsum("jik,jk->ij", fading, self.added[-2 * len(fading) :].reshape(-1, 2))
        states = self.state.repeat(len(plans), axis=0)
        y = self.probe.dynamics.advance(states, plans + self.x_offset, None)
        return y + self.y_offset + added * self.probe.y_scale

    def take(self, x: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """Move one sample on, and learn from the output that went with the input x.

        Returns which readings it has just begun to doubt.
        """
        probe, entries, eye = self.probe, self.probe.moving, np.eye(len(measured))
        size, expected = len(entries), self.run(x[None, None])[0, 0]
        slopes = probe.slopes(self.state, x + self.x_offset, entries)[0]
        self.state = probe.hold(self.state, x + self.x_offset, 1)[0]
        onward = block_diag(np.eye(size), self.transition)
        onward[:size, : size + self.inputs] = slopes[:size]
        shown = np.hstack([slopes[size:], eye, np.kron(eye, [0, 1])])
        spread = np.sqrt((shown @ self.covariance * shown).sum(axis=1) + self.noise**2)
        error = (measured - expected) / probe.y_scale
        seen, doubted = self._screen(measured, expected, error, spread)
        jumps = size + self.inputs + np.arange(len(eye))
        self.covariance[jumps, jumps] += np.where(seen & (self.lasted > 0), error, 0) ** 2
        shared = self.covariance @ shown[seen].T
        gain = np.linalg.solve(shown[seen] @ shared + np.diag(self.noise[seen] ** 2), shared.T).T
        change = onward @ gain @ error[seen]
        covariance = onward @ (self.covariance - gain @ shared.T) @ onward.T
        steps = np.r_[np.zeros(size), self.steps]
        self.covariance = (covariance + covariance.T) / 2 + np.diag(steps**2)
        self.state[0, entries] += change[:size] * probe.state_scale[entries]
        self.added = self.transition @ self.added + change[size:]
        return doubted

    def _screen(
        self, measured: np.ndarray, expected: np.ndarray, error: np.ndarray, spread: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which readings to believe, and which are the first of a jump."""
        scale, (low, high) = self.probe.y_scale, checks.with_margin(self.probe.output_range, "y").T
        # A model may be wrong by as much as the change that it expects.
        plausible = 6 * spread + _MISFIT + abs(expected - self.believed) / scale
        jumped, lost = abs(error) > plausible, np.isnan(measured)
        same = abs(error - self.surprise) <= np.maximum(plausible, abs(error) / 2)
        self.lasted = np.where(lost, self.lasted, jumped * (same * self.lasted + 1))
        code = (measured == self.reading) & ((measured < low) | (measured > high))
        seen = ~lost & (~jumped | ((self.lasted >= _LASTING) & ~code))
        self.surprise = np.where(lost, self.surprise, error)
        self.reading = np.where(lost, self.reading, measured)
        self.believed = np.where(seen, measured, expected)
        return seen, jumped & (self.lasted == 1)
