"""Running a fitted model, over whole records or sample by sample, written once on a `Dynamics`."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from urysohn_nb.core import checks
from urysohn_nb.core.checks import Divergence
from urysohn_nb.core.names import labels_of
from urysohn_nb.core.records import Records, record_spans
from urysohn_nb.models import signals
from urysohn_nb.models.dynamics import Dynamics

MOST_SIMULATED_VALUES = 50_000_000
FEW_STRAYS = 3  # so many outputs past the trained range are an overshoot, and need no warning


@dataclass(frozen=True)
class Scenario:
    """What to run on: so many ``steps`` ahead of y, or else free, giving y where it is known."""

    x: np.ndarray
    y: Any  # (n, outputs), or None
    lengths: np.ndarray
    steps: int | None = None
    x_before: Any = None

    def on(self, machine: Dynamics) -> np.ndarray:
        """(n, outputs)"""
        before, parts = checks.as_x_before(self.x_before, len(self.lengths), machine.inputs), []
        for stood, (start, stop) in zip(before, record_spans(self.lengths), strict=True):
            try:
                parts.append(self._record(machine, slice(start, stop), stood))
            except Divergence as error:
                raise Divergence(start + error.sample) from None
        out = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return out if self.steps or self.y is None else np.where(np.isnan(self.y), out, self.y)

    def _record(self, machine: Dynamics, rows: slice, stood: np.ndarray) -> np.ndarray:
        x = self.x[rows]
        y: Any = None if self.y is None else self.y[rows]
        if np.isnan(stood).all():
            return machine.ahead(x, y, self.steps) if self.steps else machine.simulate(x, y)
        y = np.full((len(x), machine.outputs), np.nan) if y is None else y
        state = machine.resting(np.where(np.isnan(stood), x[0], stood), y[0].astype(float))
        return machine.ahead(x, y, self.steps or 1, state)

    def machine(self, model: Any) -> Dynamics:
        return model.dynamics_ if self.y is None else model.predictor_

    def watched(self, model: Any, running: Callable[..., np.ndarray] | None = None) -> np.ndarray:
        """The model's run, with one warning if the input or what is fed back leaves its range."""
        warned, machine = checks.warn_outside(self.x, model.input_range_), self.machine(model)
        out = (running or self.on)(machine)
        if not warned and (trained := _usual_outputs(model, machine)) is not None:
            checks.warn_outside(out, trained, "y", FEW_STRAYS)
        return out


def scenario(model: Any, x: Any, y: Any, lengths: Any, steps: Any, x_before: Any) -> Scenario:
    """From a user's arguments. Without ``steps``, y is ``y_initial``."""
    if steps is not None:
        steps, records = checks.whole(steps, "steps", 1), signals.new_records(model, x, y, lengths)
        return Scenario(records.x, records.outputs, records.lengths, steps, x_before)
    inputs = signals.new_inputs(model, x, lengths)
    known = signals.known_outputs(model, y, len(inputs), x)
    return Scenario(inputs, known, checks.as_lengths(lengths, len(inputs)), None, x_before)


def _usual_outputs(model: Any, machine: Dynamics) -> np.ndarray | None:
    """The trained range of what is fed back, and three deviations of a wandering on top of it."""
    if not (machine.recursive and any(machine.tracks_disturbance)):
        return machine.output_range
    deviations = np.sqrt([each.covariance[1, 1] for each in model.disturbance_])
    return machine.output_range + np.outer(deviations, [-3, 3])


def started(machine: Dynamics, records: Records) -> np.ndarray:
    """The output to hold against y, (n, outputs): NaN where y itself starts the model."""
    if not machine.inputs:
        return Scenario(records.x, records.outputs, records.lengths, 1).on(machine)
    opening = records.opening(machine.start_rows * machine.recursive, measured=True)[:, None]
    known = np.where(opening, records.outputs, np.nan)
    return np.where(opening, np.nan, Scenario(records.x, known, records.lengths).on(machine))


def score(measured: np.ndarray, fitted: np.ndarray, weights: np.ndarray | None) -> float:
    """R², as the mean over the columns, with gaps left out."""
    from sklearn.metrics import r2_score  # slow to import, and seldom needed

    weights = np.ones(measured.shape) if weights is None else weights.reshape(measured.shape)
    scores = []
    for y, own, weight in zip(measured.T, fitted.T, weights.T, strict=True):
        kept = ~np.isnan(y + own)
        if not kept.any():
            raise ValueError(
                "Gaps (NaN) in x or y, and the samples that start the model, leave nothing to "
                "score. Pass a longer or fuller record."
            )
        scores.append(r2_score(y[kept], own[kept], sample_weight=weight[kept]))
    return float(np.mean(scores))


def series_past(model: Any, y: Any, steps: int, paths: int) -> np.ndarray:
    """As much of y, (n, outputs), as a forecast starts from."""
    if model.n_features_in_:
        raise ValueError(
            "This model has an input, so its future depends on x. Call "
            "predict(x, y_initial=y), or fit a series alone with fit(None, y)."
        )
    lags, steps = model.dynamics_.start_rows, checks.whole(steps, "steps", 1)
    if paths * (lags + steps) > MOST_SIMULATED_VALUES:
        raise ValueError(
            f"{paths} paths of {steps} steps are past the limit of "
            f"{MOST_SIMULATED_VALUES:,} values. Lower steps or paths."
        )
    past = signals.new_outputs(model, y).astype(float)
    if len(past) < lags or np.isnan(past[-lags:]).any():
        raise ValueError(
            f"A forecast starts from the last {lags} values of y, and some are missing. "
            "Pass a longer y, or one that ends before the gap."
        )
    signals.check_times(model, None, y, len(past))
    return past if any(model.predictor_.tracks_disturbance) else past[-lags:]


def forecast(machine: Dynamics, past: np.ndarray, steps: int) -> np.ndarray:
    state = machine.follow(past[:, :0], past)[1]
    future = machine.free(state[None], np.empty((1, steps, 0)))[0]
    machine.refuse_divergence(future)
    return future


def futures(
    model: Any, past: np.ndarray, steps: int, paths: int, generator: np.random.Generator
) -> np.ndarray:
    """(steps, paths): continuations of a series, driven by errors like those of its training."""
    machine, errors = model.predictor_, model._noise_quantiles[:, 0]
    if len(errors) == 0:
        raise ValueError("The model has no residuals to resample. Fit it with fit(None, y).")
    # Noise can throw a path out of the region where the model is stable: keep it near.
    trained = past if machine.output_range is None else machine.output_range
    low, high = np.nanquantile(np.append(trained, past), [0, 1]) + np.ptp(trained) * np.r_[-1, 1]
    states = np.tile(machine.follow(past[:, :0], past)[1], (paths, 1))
    out, no_input = np.empty((steps, paths, 1, 1)), np.empty((paths, 1, 0))
    for future in out:
        noise = generator.choice(errors, future.shape)
        future[:] = (machine.free(states, no_input) + noise).clip(low, high)
        machine.advance(states, no_input, future)
    return out[:, :, 0, 0]


class Run:
    """What ``model.start`` returns. It keeps the model as it was then.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(0, 2, 200)
    >>> run = un.Urysohn(2, 2).fit(x, np.convolve(x, [1, 10])[:200]).start([0.5])
    >>> round(run.copy().step(2.0), 2), round(run.step(1.0), 2), run.state
    (7.0, 6.0, array([1.]))
    """

    def __init__(self, model: Any, x_past: Any, y_past: Any) -> None:
        dynamics, input_range = copy.deepcopy(model.predictor_), model.input_range_
        x = signals.new_inputs(model, x_past) if _given(x_past) else None
        y = signals.past_outputs(model, y_past, "y_past", x_past) if _given(y_past) else None
        if x is not None:
            checks.warn_outside(x, input_range)
            if y is not None and len(x) != len(y):
                raise ValueError(
                    f"x_past has {len(x)} samples and y_past has {len(y)}. Give both for the same "
                    "samples, with NaN where y was not measured."
                )
        elif y is not None:
            signals.check_times(model, None, y_past, len(y))
        self._dynamics, self._names, self._input_range = dynamics, model.input_names_, input_range
        self._y_past, self._steps, self._bounds = y, 0, dynamics.bounds(y)
        # With no past input, the start waits for the first sample: the input stood there before.
        self._states = None if x is None else dynamics.follow(x, y)[1][None]
        self._x, self._y = np.empty((1, 1, dynamics.inputs)), np.empty((1, 1, dynamics.outputs))
        # Values within these limits need no closer look, which keeps a step quick.
        self._x_limits = checks.with_margin(input_range).tolist()
        self._y_limits = [[-checks.LARGEST_VALUE, checks.LARGEST_VALUE]] * dynamics.outputs
        self._y_range = _usual_outputs(model, dynamics)
        if self._y_range is not None:
            self._y_limits = checks.with_margin(self._y_range, "y").tolist()
        self._warned, self._strays = False, np.empty((0, dynamics.outputs))

    def __repr__(self) -> str:
        return f"A run after {self._steps:,} steps, with a state of {len(self.state):,} numbers"

    @property
    def state(self) -> np.ndarray:
        """All that the run remembers, as a flat array. Before any input, that of mid-range."""
        if self._states is None:
            return self._first_state(self._input_range.mean(axis=1), None)
        return self._states[0].copy()

    def copy(self) -> "Run":
        """A branch to try something on, which leaves this run where it is."""
        branch = copy.copy(self)
        branch._states = copy.copy(self._states)
        branch._x, branch._y = self._x.copy(), self._y.copy()
        return branch

    def step(self, x: Any = None, measured: Any = None) -> Any:
        """Move one sample on and return the prediction; then take in the ``measured`` output.

        x is a number, a row with several inputs, or None for a series. NaN marks a gap.
        """
        x = self._put(x, self._x, self._x_limits, "x")
        y = None if measured is None else self._put(measured, self._y, self._y_limits, "measured")
        if self._states is None:
            self._states = self._first_state(x[0, 0], None if y is None else y[0, 0])[None]
        out = self._dynamics.advance(self._states, x, y)
        self._steps += 1
        if out.size == 1 and self._y_limits[0][0] <= (value := out.item()) <= self._y_limits[0][1]:
            return value
        if not _within(out.ravel().tolist(), self._y_limits):
            self._check_output(out[0])
        return out.item() if out.size == 1 else out[0, 0]

    def _first_state(self, x: np.ndarray, y: np.ndarray | None) -> np.ndarray:
        dynamics = self._dynamics
        if self._y_past is not None:
            return dynamics.follow(np.tile(x, (len(self._y_past), 1)), self._y_past)[1]
        return dynamics.initial(x, np.full(dynamics.outputs, np.nan) if y is None else y)

    def _put(self, sample: Any, into: np.ndarray, limits: list[Any], name: str) -> np.ndarray:
        """Plain numbers within their limits go straight in; all else is checked first."""
        single = isinstance(sample, (float, int)) and len(limits) == 1
        if single and limits[0][0] <= sample <= limits[0][1]:
            into[0, 0, 0] = sample
            return into
        values = sample.tolist() if type(sample) is np.ndarray else [] if sample is None else sample
        plain = isinstance(values, (list, tuple)) and _within(values, limits)
        into[0, 0] = values if plain else self._checked(sample, into.size, name)
        return into

    def _checked(self, sample: Any, size: int, name: str) -> np.ndarray:
        values = checks.as_numbers([] if sample is None else np.ravel(sample), name).astype(float)
        if len(values) != size:
            wanted = {0: "None", 1: "one number"}.get(size, f"a row of {size} numbers")
            raise ValueError(f"step takes one sample: {name} must be {wanted}; got {sample!r:.60}.")
        checks.value_range(values[None], name)
        if name == "x":
            labels = labels_of(sample.to_frame().T) if hasattr(sample, "to_frame") else []
            if sorted(labels) == sorted(self._names) and labels != self._names:
                raise ValueError(f"x has the labels {labels}. Pass {self._names}, in that order.")
            self._warned = self._warned or checks.warn_outside(values[None], self._input_range)
        return values

    def _check_output(self, out: np.ndarray) -> None:
        if ((out < self._bounds[0]) | (out > self._bounds[1])).any():
            raise Divergence(self._steps - 1)
        if self._y_range is not None and not self._warned and not np.isnan(out).all():
            self._strays = np.r_[self._strays, out]
            self._warned = checks.warn_outside(self._strays, self._y_range, "y", FEW_STRAYS)


def _given(past: Any) -> bool:
    return past is not None and np.size(past) > 0


def _within(values: Any, limits: list[Any]) -> bool:
    if len(values) != len(limits):
        return False
    for value, (low, high) in zip(values, limits, strict=True):
        if not (isinstance(value, (float, int)) and low <= value <= high):
            return False
    return True
