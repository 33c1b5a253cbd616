"""The next test of a plant: the input on which the plausible models disagree most usefully."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import legendre

from urysohn_nb.control.arguments import Limits, as_given, errors_in_words, ranges, time_in_words
from urysohn_nb.control.description import Description, read_steps
from urysohn_nb.control.holding import Probe
from urysohn_nb.control.linear import Linearisation, stepped
from urysohn_nb.core import checks
from urysohn_nb.core.progress import progress

MOST_SAMPLES = 100_000
_HOLDS, _ROUNDS, _TRIALS = 8, 8, 8
_BEND = 0.03  # of the bounds' width: a curve that the log may not have shown

Scored = tuple[float, float, np.ndarray]  # how far past y_bounds, the error left, and the input


@dataclass(frozen=True, eq=False, repr=False)
class Experiment:
    """What `next_experiment` returns: the input ``x``, and the output ``y`` that the model expects.

    ``error_now`` and ``error_after`` are the RMS errors that the plausible models' spread implies
    on new inputs, before and after it. ``table`` has, for each output and input, the share of the
    intervals of `describe` that should be left.
    """

    x: np.ndarray
    y: np.ndarray
    runs: np.ndarray  # (models, samples, outputs): the model's, and then each plausible one's
    error_now: Any
    error_after: Any
    table: pd.DataFrame
    model: Any

    def __repr__(self) -> str:
        now, after = (errors_in_words(self.model, e) for e in (self.error_now, self.error_after))
        length = time_in_words(len(self.x), self.model.sample_time_)
        left = self.table.mean().dropna().clip(0.01)
        parts = ", ".join(f"{name} {share:.0%}".replace("_", " ") for name, share in left.items())
        return (
            f"An experiment of {length} on {' and '.join(self.model.input_names_)}. It should "
            f"bring the model's error on new inputs from about {now} to {after}"
            + (f", and leave of each interval: {parts}." if parts else ".")
        )

    def plot(self) -> Any:
        """The input, and the outputs that the plausible models expect."""
        from urysohn_nb.plots.control import experiment

        return experiment(self)


class _Ensemble:
    """The plausible models as a Gaussian: their departures from the mean span what is unknown."""

    def __init__(
        self, linear: Linearisation, limits: Limits, uses: np.ndarray, bent: np.ndarray
    ) -> None:
        self.linear, self.limits, self.count = linear, limits, len(linear.plausible)
        # Where the log could show no curve they may all be straight, so two bends join them.
        self.bends = [
            np.eye(4)[degree][:, None] * one for one in np.eye(len(bent))[bent] for degree in (2, 3)
        ]
        apart = self.departures(uses)[1]
        apart = (apart - apart.mean(axis=2, keepdims=True)).reshape(len(apart), -1, apart.shape[-1])
        self.errors = np.einsum("aiy,biy->yab", apart, apart) / apart.shape[1]

    def departures(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The runs of the model and the plausible ones, and the departures that they stand for."""
        width = self.limits.high - self.limits.low
        places = 2 * (x - self.limits.low) / np.where(width, width, 1) - 1
        runs = np.array([_run(each, x) for each in (self.linear, *self.linear.plausible)])
        bent = [
            x + _BEND * width * legendre.legval(places, bend, tensor=False) for bend in self.bends
        ]
        apart = (runs[1:] - runs[1:].mean(axis=0)) / np.sqrt(self.count - 1)
        return runs, np.array([*apart, *(_run(self.linear, each) - runs[0] for each in bent)])

    def covariance(self, apart: np.ndarray) -> np.ndarray:
        """Of the departures' weights, which start at the identity, once one run is measured."""
        information = np.zeros((len(apart), len(apart)))
        for values, disturbance in zip(apart.T, self.linear.model.disturbance_, strict=True):
            white = disturbance.whiten(np.c_[np.ones(len(values)), values])
            level, white = white[:, 0], white[:, 1:]  # the output's level teaches nothing
            white = white - np.outer(level, level @ white / (level @ level))
            information += white.T @ white
        sizes, axes = np.linalg.eigh(information)
        return axes / (1 + sizes.clip(0)) @ axes.T


def _run(linear: Linearisation, x: np.ndarray) -> np.ndarray:
    dynamics = linear.probe.dynamics
    y = dynamics.advance(np.tile(linear.state, (len(x), 1)), np.ascontiguousarray(x), None)
    return np.nan_to_num(y).clip(*dynamics.bounds())


def _steps(random: np.random.Generator, samples: int, hold: float, levels: int) -> np.ndarray:
    """From 0 to 1: so many levels, or any if 0, each held for about ``hold`` samples."""
    ends = np.cumsum(hold * random.uniform(0.5, 1.5, 2 * int(samples / hold) + 2))
    heights = random.random(len(ends))
    if levels:  # never the same level twice
        visits = np.cumsum(random.integers(1, levels, len(ends))) + random.integers(2)
        heights = visits % levels / (levels - 1)
    return heights[np.searchsorted(ends, np.arange(samples))]


def next_experiment(
    model: Any,
    samples: int,
    bounds: Any = None,
    *,
    max_move: Any = None,
    y_bounds: Any = None,
    x_start: Any = None,
    levels: int | None = None,
) -> Experiment:
    """The input of ``samples`` rows that should most reduce the model's error within ``bounds``.

    ``bounds`` and ``max_move`` are those of `invert`. The plant starts at rest at ``x_start``, by
    default amid the bounds. The expected output is kept within ``y_bounds``, which for a plant that
    does not settle are by default its trained range. ``levels=2`` uses the two bounds alone, as is
    done anyway for an ON/OFF input.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.repeat(np.random.default_rng(0).uniform(-1, 1, 20), 10)
    >>> model = un.Urysohn(16, 2).fit(x, un.plants.Linear(noise=0.1).respond(x))
    >>> plan = next_experiment(model, samples=300, bounds=(-0.5, 0.5))
    >>> plan.x.shape, float(plan.x.max()), plan.error_after < plan.error_now
    ((300,), 0.5, True)
    """
    samples = checks.whole(samples, "samples", 10, most=MOST_SAMPLES)
    probe, names = Probe(model), model.input_names_
    limits = Limits.checked(probe.input_range, names, bounds, max_move)
    free, start = limits.high > limits.low, limits.start(x_start, names)
    if not free.any() or len(model.plausible_models_) < 2:
        raise ValueError(
            "This needs bounds between which an input can move, and a model that knows its "
            "uncertainty. If the model comes from an old file, fit it again."
        )
    switched = model.two_valued_ & ((bounds is None) | (probe.input_range == [0, 1]).all(axis=1))
    counts = np.where(switched, 2, 0 if levels is None else checks.whole(levels, "levels", 2))
    usual = np.where(counts == 2, limits.low, limits.bounds.mean(axis=0))
    start = np.where(np.isnan(start), usual, start)
    with checks.collected():  # to go outside the trained range may be the very purpose
        facts = Description(stepped(model, start), 0.9)
    first = np.array(list(read_steps(facts.linear).values()), float)  # gain, lag, dead time, ...
    drifts = y_bounds is None and not np.isfinite(first[:, 0]).all()
    allowed = probe.output_range.T if drifts else ranges(y_bounds, "y_bounds", model.output_names_)
    random = np.random.default_rng(0)

    def drawn(length: int, hold: float, kind: int) -> np.ndarray:
        shares = np.transpose([_steps(random, length, hold, count or kind) for count in counts])
        return limits.low + shares * (limits.high - limits.low)

    time = np.clip(np.nan_to_num(first[:, 1:3]).sum(axis=1).max(), 2, samples)
    uses = np.array([drawn(int(20 * time), hold * time, 0) for hold in (0.3, 1, 3)])
    low, high = probe.input_range.T
    unseen = model.two_valued_ | (limits.high - limits.low > 1.5 * (high - low))
    ensemble = _Ensemble(facts.linear, limits, uses, free & unseen & (counts != 2))
    weights = np.tensordot(probe.y_scale**-2.0, ensemble.errors, 1)

    def scored(trials: Any) -> list[Scored]:
        x = limits.obeyed(np.array(trials), start)
        runs, apart = ensemble.departures(x)
        excess = (abs(runs[0] - runs[0].clip(*allowed)) / probe.y_scale).max(axis=(1, 2))
        left = [np.sum(weights * ensemble.covariance(apart[:, k])) for k in range(len(x))]
        return list(zip(excess, left, x, strict=True))

    excess, _, x = _searched(drawn, scored, samples, np.flatnonzero(free), random)
    if excess > 0.01:
        checks.warn("No input was found that keeps the output within y_bounds. Narrow the bounds.")
    return _result(facts, ensemble, x)


def _searched(drawn: Any, scored: Any, samples: int, free: np.ndarray, random: Any) -> Scored:
    """Steps of every pace and spread of levels, and then the best with pieces of the others."""
    kinds = [(hold, kind) for hold in np.geomspace(1, samples / 2, _HOLDS) for kind in (2, 4, 0)]
    with progress("Planning the experiment") as report:
        best = min((scored([drawn(samples, *kind)])[0] for kind in kinds), key=itemgetter(0, 1))
        for done in range(1, _ROUNDS + 1):
            report(done / (_ROUNDS + 1))
            trials = np.tile(best[2], (_TRIALS, 1, 1))
            for trial in trials:
                column, first = random.choice(free), random.integers(samples)
                piece = trial[first : first + samples // random.integers(2, 6), column]
                piece[:] = drawn(len(piece), *kinds[random.integers(len(kinds))])[:, column]
            best = min(best, *scored(trials), key=itemgetter(0, 1))
    return best


def _result(facts: Description, ensemble: _Ensemble, x: np.ndarray) -> Experiment:
    (runs, apart), count = ensemble.departures(x[None]), ensemble.count
    after, errors = ensemble.covariance(apart[:count, 0]), ensemble.errors[:, :count, :count]
    draws = np.ma.masked_invalid([each[1:, :4] for each in facts.draws.values()])
    draws = (draws - draws.mean(axis=1, keepdims=True)).filled(0)
    with np.errstate(invalid="ignore"):
        shares = np.sqrt((after @ draws * draws).sum(axis=1) / (draws**2).sum(axis=1))
    table = pd.DataFrame(shares, facts.table.index, ["gain", "time_constant", "dead_time", "rate"])
    now, left = (
        as_given(np.sqrt((errors * c).sum(axis=(1, 2)).clip(0))) for c in (np.eye(count), after)
    )
    return Experiment(as_given(x), as_given(runs[0, 0]), runs[:, 0], now, left, table, facts.model)
