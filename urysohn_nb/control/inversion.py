"""An input that makes a model give a wanted output."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft

from urysohn_nb.control.arguments import Limits, as_given, in_columns
from urysohn_nb.control.descent import EXACT, Attempt, InputDescent
from urysohn_nb.control.holding import Probe
from urysohn_nb.control.loop import Loop
from urysohn_nb.core import checks
from urysohn_nb.core.progress import progress

MOST_VALUES = 20_000_000  # samples times the lags that the model reads
_REACHED = 0.01  # a miss that is small enough, as a share of the wanted output's swing
_BLOCK = 12  # samples, at the least, between the states of a model with feedback
_RINGING = 300  # samples, beyond its reach, for which a pulse is followed through feedback
_RESTARTS = 6


class Inverse(Loop):
    """The input ``x``, the model's free-run output ``y`` for it, and the RMS ``error`` that is left
    against ``y_wanted``, one for each output. Used as an array, it is ``x``.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.linspace(0, 2, 50)
    >>> model = un.Urysohn(1, 2).fit(x, 3 * x)
    >>> model.predict(un.invert(model, [1.5, 3.0])).round(3)
    array([1.5, 3. ])
    """

    _source = "model"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.x, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self.x)[index]


def invert(
    model: Any, y_wanted: Any, *, bounds: Any = None, max_move: Any = None, move_penalty: Any = 0.0
) -> Inverse:
    """The input whose free run comes closest to ``y_wanted``. Warns if that is not reached.

    The input may act ahead of time. NaN in ``y_wanted`` means that any output will do. The input
    stays within ``bounds``, by default the trained range, and changes by at most ``max_move`` a
    sample. ``move_penalty`` weighs squared moves against squared errors, both as shares of their
    trained ranges: 0.01 calms a chattering input. Give each once, or once for each input.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(0, 2, 500)
    >>> model = un.Urysohn(1, 6, basis="cubic").fit(x, x**2)
    >>> un.invert(model, [0.25, 1.0, 2.25]).x.round(3)
    array([0.5, 1. , 1.5])
    """
    probe = Probe(model)
    limits = Limits.checked(probe.input_range, model.input_names_, bounds, max_move, move_penalty)
    wanted = in_columns([] if y_wanted is None else y_wanted, "y_wanted", model.output_names_)
    if np.isnan(wanted).all():
        raise ValueError("y_wanted holds no number. Pass the wanted output, one value a sample.")
    swing = np.fmax(np.fmax.reduce(wanted) - np.fmin.reduce(wanted), 0.01 * probe.y_scale)
    wait = _wait(probe, len(wanted))
    lags = probe.dynamics.reach + 1 - wait
    if len(wanted) * lags > MOST_VALUES:
        raise ValueError(
            f"{len(wanted):,} samples times {lags:,} lags are past the limit of "
            f"{MOST_VALUES:,}. Invert overlapping pieces of y_wanted."
        )
    block = max(lags, _BLOCK * probe.dynamics.recursive)
    padded = np.pad(wanted, ((0, (wait - len(wanted)) % block), (0, 0)), constant_values=np.nan)
    x = _search(InputDescent(probe, limits, padded, swing, wait, block))[: len(wanted)]
    x[len(x) - wait :] = x[-wait - 1]  # too late to act
    y = np.reshape(model.predict(x), wanted.shape)

    def labelled(values: np.ndarray, names: list[str]) -> Any:
        if not isinstance(y_wanted, pd.Series | pd.DataFrame):
            return as_given(values)
        return pd.DataFrame(values, y_wanted.index, names).squeeze("columns")

    outputs = labelled(y, model.output_names_), labelled(wanted, model.output_names_)
    result = Inverse(labelled(x, model.input_names_), *outputs, model)
    misses, error = np.nan_to_num(abs(wanted - y)), np.ravel(result.error)
    if (missed := (misses > _REACHED * swing).any(axis=1)).any():
        sample, output = np.unravel_index((misses / swing).argmax(), misses.shape)
        within = " and ".join(f"[{low:.4g}, {high:.4g}]" for low, high in limits.bounds.T)
        checks.warn(
            f"The wanted output was not reached at {missed.sum()} of {len(y)} samples: the best "
            f"input found within {within} leaves an RMS error of {error[output]:.3g} in "
            f"{model.output_names_[output]}, and {misses[sample, output]:.3g} at sample {sample}. "
            "Ask for a smaller or slower output that starts at rest, allow larger moves, or train "
            "on a wider range. A constant basis reaches only its steps."
        )
    return result


def _wait(probe: Probe, samples: int) -> int:
    """The dead time before any input moves an output or, which may be sooner, a hidden state."""
    (low, high), wait = probe.input_range.T, min(*probe.delays, samples - 1)
    x = np.linspace(low, high, 9)

    def moved(wait: int) -> bool:
        states = probe.hold(probe.starts(probe.middle[None]).repeat(len(x), 0), x, wait + 1)[0]
        return np.ptp(states[:, probe.dynamics.hidden], axis=0).any()

    return bisect_left(range(wait), True, key=moved) if len(probe.dynamics.hidden) else wait


@np.errstate(all="ignore")  # a run may diverge
def _search(descent: InputDescent) -> np.ndarray:
    """Descend through the curves, then directly, then from random inputs where a miss is left."""
    probe, limits, random = descent.probe, descent.limits, np.random.default_rng(0)
    curves = [_inverse_curve(probe, limits, column) for column in range(len(limits.low))]
    straight = replace(
        descent,
        limits=replace(limits, max_move=np.inf * limits.max_move, move_penalty=0 * limits.low),
        curve=lambda x: np.stack([np.interp(x[..., k], *c) for k, c in enumerate(curves)], -1),
        nudge=0.01,  # wider than a curve's own steps
    )
    with progress("Inverting") as report:
        x = straight.curve(straight.descend(_deconvolved(straight), gain=0.1).x)
        found = descent.descend(descent.attempt(x), gain=0.005)
        for restart in range(1, _RESTARTS + 1):
            report(restart / (_RESTARTS + 1))
            stuck = descent.near(found.misses > _REACHED / 2) & ~descent.near(limits.bind(found.x))
            if not stuck.any():
                break
            x = np.where(stuck[:, None], random.uniform(limits.low, limits.high, x.shape), found.x)
            before, found = found, descent.best(descent.descend(descent.attempt(x), 0.2), found)
            if found.cost > 0.9 * before.cost:
                break
    return found.x


def _inverse_curve(probe: Probe, limits: Limits, column: int) -> tuple[np.ndarray, np.ndarray]:
    """An input's effect, scaled to its bounds, and the level that has it.

    Seen through this, a model has no fold or flat stretch to trap a descent.
    """
    levels = np.linspace(low := limits.low[column], high := limits.high[column], 257)
    pulses = probe.pulses(column, levels).reshape(len(levels), -1)
    curve = np.linalg.svd(pulses - pulses.mean(axis=0), full_matrices=False)[0][:, 0]
    # Each value is taken where the curve first reaches it, on the way from lowest to highest.
    first, last = curve.argmin(), curve.argmax()
    way = np.r_[first : last : 1 if last > first else -1, last]
    levels, curve = levels[way], np.interp(curve[way], curve[[first, last]], [low, high])
    records = np.maximum.accumulate(curve)
    rises = np.flatnonzero(np.diff(records) > 0)
    share = (records[rises] - curve[rises]) / np.diff(curve)[rises]
    entries = levels[rises] + share * np.diff(levels)[rises]
    effects = np.r_[low, np.c_[records[rises], records[rises + 1]].ravel()]
    return effects, np.r_[levels[0], np.c_[entries, levels[rises + 1]].ravel()]


def _deconvolved(straight: InputDescent) -> Attempt:
    """Undo the model's linear part again and again, while that helps. It is often exact."""
    probe, samples, (low, high) = straight.probe, len(straight.wanted), straight.limits.bounds
    lags = probe.dynamics.reach + 1 + _RINGING * probe.dynamics.recursive
    ends = straight.curve(straight.limits.bounds).T
    pulses = np.array([np.diff(probe.pulses(*each, lags), axis=0)[0] for each in enumerate(ends)])
    size = next_fast_len(samples + 2 * lags, real=True)
    adjoint = rfft(pulses, size, axis=1).conj().swapaxes(0, 1)  # (frequencies, inputs, outputs)
    power = adjoint @ adjoint.conj().mT
    undo = np.linalg.solve(power + EXACT * (abs(power).max() or 1) * np.eye(len(low)), adjoint)
    shares = np.full((samples, len(low)), 0.5)
    attempts, steps, aims = list[Attempt](), list[np.ndarray](), list[np.ndarray]()
    while len(attempts) < 4 or attempts[-1].cost < attempts[-4].cost / 4:
        attempts.append(at := straight.attempt(low + shares * (high - low)))
        if at.cost == np.inf or at.misses.max() < EXACT:
            break
        round_trip = np.r_[at.errors, np.linspace(at.errors[-1], at.errors[0], size - samples)]
        step = irfft(np.einsum("fxy,fy->fx", undo, rfft(round_trip, axis=0)), size, 0)[:samples]
        steps, aims = [*steps[-8:], step.ravel()], [*aims[-8:], (shares + step).ravel()]
        # Anderson's acceleration: the mixture of the latest passes that has the shortest step.
        changes = np.diff(steps, axis=0)
        weights = np.linalg.lstsq(changes @ changes.T, changes @ steps[-1])[0]
        shares = (aims[-1] - weights @ np.diff(aims, axis=0)).clip(0, 1).reshape(shares.shape)
    return min(attempts, key=lambda attempt: attempt.cost)
