"""How much, how fast, how late and how sure: what a person reads off a small step."""

import math
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import leastsq

from urysohn_nb.control.arguments import amount, bare, gain_unit, in_words, rounded, time_in_words
from urysohn_nb.control.holding import FAR, GROWING, UNDAMPED
from urysohn_nb.control.linear import Linearisation, stepped
from urysohn_nb.core import checks
from urysohn_nb.core.records import Records

_QUANTITIES = ["gain", "time_constant", "dead_time", "rate", "period", "damping"]
_VISIBLE = 0.05  # of a step's size: a smaller overshoot, dip or remainder goes unnoticed
_NOTABLE = 1.25  # a ratio between two operating points that is worth a sentence
_SHARES = 0.1, 0.3, 0.5, 0.7, 0.9  # of an input's range, at which it is compared
_LONGEST = 100_000  # samples of a step response

Pair = tuple[str, str]  # an output and an input
_SETTLED = 5  # time constants, after which a lag is within 1% of its end


class StepFigures(NamedTuple):
    """What one step response shows. Times are in samples, and NaN is what does not apply."""

    gain: float
    time_constant: float = np.nan
    dead_time: float = np.nan
    rate: float = np.nan
    period: float = np.nan
    damping: float = np.nan
    onset: float = np.nan  # the dead time of the swing
    inverse: bool = False


def read_steps(linear: Linearisation) -> dict[Pair, StepFigures]:
    """For each output and input, the lag and dead time that best match the step response."""
    gains, sizes = linear.gains(1 - UNDAMPED), abs(linear.lags)
    pairs = list(product(linear.output_names, linear.input_names))
    if ((sizes >= GROWING) | ((sizes >= UNDAMPED) & (abs(linear.lags - 1) > GROWING - 1))).any():
        return dict.fromkeys(pairs, StepFigures(np.nan))
    if len(sizes) and sizes[0] > 1 / GROWING:  # a steady state this far away is never seen
        reach = abs(gains) * linear.probe.x_scale / linear.probe.y_scale[:, None]
        gains = np.where((reach > FAR) | (sizes[0] >= UNDAMPED), linear.gains(GROWING - 1), gains)

    def pulses(below: float) -> np.ndarray:
        """A row for each pair, until all poles below this size have died away."""
        slowest = sizes[sizes < below].max(initial=0)
        return linear.pulse(min(math.ceil(7 / (1 - slowest)), _LONGEST)).reshape(-1, len(pairs)).T

    figures = map(_figures, gains.ravel(), pulses(UNDAMPED).cumsum(axis=1), pulses(1 / GROWING))
    return dict(zip(pairs, figures, strict=True))


def _figures(gain: float, step: np.ndarray, slope: np.ndarray) -> StepFigures:
    if np.isinf(gain):  # its slope answers as a plant that settles would
        inverse = bool((step / slope[-1]).min() < -1)  # by more than a sample's rise
        return StepFigures(gain, *_matched(slope / slope[-1], 1), slope[-1], inverse=inverse)
    if not abs(gain) > 0:
        return StepFigures(gain)
    step = step / gain
    inverse = bool(step[: (step > 0.5).argmax()].min(initial=0) < -_VISIBLE)
    return StepFigures(gain, *_matched(step, 0), np.nan, *_swing(step), inverse)


def _matched(step: np.ndarray, integrators: int) -> tuple[float, float]:
    """The time constant and dead time nearest, by least squares, to a step that ends at 1."""
    early, late = (int(np.append(step > share, True).argmax()) for share in (_VISIBLE, 0.632))
    if early == late < len(step) and step[late] > 1 - _VISIBLE:
        return 0.0, max(late - integrators, 0)
    settled = np.flatnonzero(abs(step - 1) > _VISIBLE).max(initial=late)
    lag = late - early + 1
    times = np.linspace(max(early - lag - 2, 0), min(settled + 2 * lag, len(step) - 1), 200).round()
    values = step[times.astype(int)]

    def errors(guess: np.ndarray) -> np.ndarray:
        # A reading shows the input of the sample before: that wait is no dead time.
        waited = np.minimum(early + guess[1] * lag - times, 0)
        return values + np.expm1(waited / (lag * np.exp(guess[0])))

    (scale, shift), *_ = leastsq(errors, [0.01, -0.1], full_output=True, ftol=1e-6, factor=10)
    return lag * np.exp(scale), max(early + shift * lag, 0)


def _swing(step: np.ndarray) -> tuple[float, float, float]:
    """Period, damping and dead time of a step that rings, by Prony's method."""
    peak, risen = int(step.argmax()), int((step > 0.5).argmax())
    if step[peak] > 1 + _VISIBLE:
        apart = max(round(0.7 * (peak - risen)), 1)  # about a quarter of a period
        left = step[risen : risen + 16 * apart] - 1
        earlier = np.c_[left[apart:-apart], left[: -2 * apart]]
        first, second = np.linalg.lstsq(earlier, left[2 * apart :])[0]
        if first**2 + 4 * second < 0:
            pole = np.log((first + np.sqrt(complex(first**2 + 4 * second))) / 2) / apart
            half = np.pi / pole.imag
            # With little damping, a later crest may fall nearer to a sample than the first.
            crest = risen + step[risen : risen + math.ceil(1.5 * half)].argmax()
            if 0 < (damping := -pole.real / abs(pole)) < 0.75:
                return 2 * half, damping, max(crest - half, 0)
    return np.nan, np.nan, np.nan


def interval(values: np.ndarray, confidence: float) -> np.ndarray:
    """(2, columns): what holds this share of further rows. It may end at infinity."""
    enough = (~np.isnan(values)).sum(axis=0) > 1
    shares, ends = [(1 - confidence) / 2, (1 + confidence) / 2], np.full((2, len(enough)), np.nan)
    finite = values[:, enough].clip(-1e300, 1e300)
    ends[:, enough] = np.nanquantile(finite, shares, axis=0, method="weibull")
    return np.where(abs(ends) > 1e200, np.copysign(np.inf, ends), ends)


def _comparable(steps: list[StepFigures], confidence: float) -> np.ndarray:
    """(steps, quantities): each one's figures as a plant of the first one's kind."""
    gain, lag, wait, rate, period, damping, onset, _ = np.array(steps, float).T
    with np.errstate(all="ignore"):
        gain = np.where(np.isnan(gain), np.inf * gain[0], gain)  # that one is unstable
        if np.isinf(gain[0]):  # a slow lag passes for an integrator
            rate = np.where(np.isinf(gain), rate, gain / lag.clip(1))
            lag = np.where(np.isinf(gain), lag, np.nan)
        else:
            lag, rate = np.where(np.isinf(gain), np.inf, lag), np.nan * rate
        if period[0] > 0 and np.mean(period > 0) >= confidence:
            lag, wait = period * np.sqrt(1 - damping**2) / (2 * np.pi * damping), onset
        else:
            period = damping = np.nan * period
    return np.c_[gain, lag, wait, rate, period, damping]


class Description:
    """What `describe` returns. It prints as sentences.

    ``table`` has a row for each output and input: ``gain``, ``time_constant``, ``dead_time``, the
    ``rate`` of an integrator, and the ``period`` and ``damping`` of a plant that rings, each with
    ``_low`` and ``_high``. Times are in seconds if the model's step is known, or else in samples.
    """

    def __init__(self, linear: Linearisation, confidence: float) -> None:
        self.linear, self.model, self.confidence = linear, linear.model, confidence
        steps = [read_steps(each) for each in (linear, *linear.plausible)]
        # For each pair, in samples: the model's figures, and then each plausible one's.
        self._steps = {pair: [each[pair] for each in steps] for pair in steps[0]}
        self.draws = {pair: _comparable(own, confidence) for pair, own in self._steps.items()}
        self._figures = {}  # (quantities, [value, low, high])
        for pair, draws in self.draws.items():
            low, high = interval(draws[1:], confidence)
            # Most models delay by whole samples.
            low[2], high[2] = max(low[2] - 0.5, 0), high[2] + 0.5
            self._figures[pair] = np.c_[
                draws[0], np.minimum(draws[0], low), np.maximum(draws[0], high)
            ]
        self._scales = (linear.sample_time or 1.0) ** np.array([0, 1, 1, -1, 1, 0.0])
        self.table = pd.DataFrame(
            [(figures * self._scales[:, None]).ravel() for figures in self._figures.values()],
            pd.MultiIndex.from_tuples(self._figures, names=["output", "input"]),
            [name + end for name in _QUANTITIES for end in ("", "_low", "_high")],
        )

    def limits(self, records: Records) -> list[str]:
        """What the training records cannot show of the plant."""
        # An interval that reaches to infinity says as little as one that reaches to zero.
        loose = self.table.query("gain_high - gain_low > 2 * abs(gain)").index
        sentences, unfixed = [], dict.fromkeys([*self.unknown, *loose])
        if pairs := [f"{name!r} to {output!r}" for output, name in unfixed]:
            sentences.append(
                f"The record cannot fix the gain from {', or from '.join(pairs)}: record larger "
                "or longer moves of the input."
            )
        rows = np.split(~np.isnan(records.outputs).all(axis=1), np.cumsum(records.lengths)[:-1])
        longest = max(np.ptp(np.flatnonzero(own)) + 1 for own in rows if own.any())
        settling = self.table[np.isfinite(self.table.gain)].drop(self.unknown, errors="ignore")
        slowest = settling.time_constant.max() / (self.linear.sample_time or 1.0)
        if longest < _SETTLED * slowest:
            sentences.append(
                f"The record is only {longest / slowest:#.2g} time constants long, so the gain is "
                "an extrapolation: let the plant settle."
            )
        if np.isinf(self.table.gain).any():
            sentences.append(
                "The plant does not settle within the record, so errors add up: a longer run, or "
                "another kind of input, will show more."
            )
        return sentences

    @property
    def unknown(self) -> list[Pair]:
        """The (output, input) pairs whose gain may be zero, or have either sign."""
        return self.table.query("gain == 0 or gain_low <= 0 <= gain_high").index.tolist()

    def _moved(self, model: Any, name: str, level: float) -> dict[Pair, StepFigures]:
        x = np.where(np.array(self.linear.input_names) == name, level, self.linear.x)
        return read_steps(self.linear.at(model, x, stepped=True))

    @cached_property
    def _across(self) -> dict[Pair, dict[float, StepFigures]]:
        found: dict[Pair, dict[float, StepFigures]] = {pair: {} for pair in self._steps}
        for column, name in enumerate(self.linear.input_names):
            low, high = self.model.input_range_[column]
            for share in () if self.model.two_valued_[column] or low == high else _SHARES:
                steps = self._moved(self.model, name, level := low + share * (high - low))
                for output in self.linear.output_names:
                    found[output, name][level] = steps[output, name]
        return found

    @property
    def across(self) -> pd.DataFrame:
        """Gain, time constant, dead time and rate with each input held at several levels ``x``."""
        rows = {(*pair, x): own[x][:4] for pair, own in self._across.items() for x in own}
        index = pd.MultiIndex.from_tuples(rows, names=["output", "input", "x"])
        table = pd.DataFrame(list(rows.values()), index, _QUANTITIES[:4])
        return table.sort_index() * self._scales[:4]

    @cached_property
    def in_words(self) -> pd.DataFrame:
        """The table as text, with units and intervals, and only the columns that apply."""
        rows, unknown = [], self.unknown
        for pair, figures in self._figures.items():
            named = zip(_QUANTITIES, figures, strict=True)
            row = {
                name: self._words(pair, name, *own) for name, own in named if not np.isnan(own[0])
            }
            rows.append({"gain": "unknown"} if pair in unknown else row)
        return pd.DataFrame(rows, self.table.index).fillna("")

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        lines = [self._sentence(*row) + self._change(row[0]) for row in self.in_words.iterrows()]
        if any("(" in line for line in lines) and self.table.gain_low.notna().any():
            lines[-1] += f" Brackets hold {100 * self.confidence:g}% intervals."
        return "\n".join(lines)

    def _words(self, pair: Pair, quantity: str, value: float, *ends: Any) -> str:
        """A figure that is in samples, with its unit and any interval."""
        step, unit, words = self.linear.sample_time, gain_unit(self.model, *pair), rounded
        if quantity == "rate":
            value, ends = value / (step or 1), tuple(np.divide(ends, step or 1))
            unit += " each second" if step else " each sample"
        if quantity == "gap":
            text = amount(self.model, pair[1], value, 3)
        elif quantity in ("gain", "rate", "damping"):
            text = rounded(value) + unit * (quantity != "damping")
        else:
            text, ends = time_in_words(round(value, 1), step), tuple(np.round(ends, 1))
            words = partial(time_in_words, sample_time=step) if step else rounded
        if len(set(map(words, ends))) < 2 or np.isnan(ends).any():
            return text
        low, high = map(words, ends)
        return f"{text} ({low.removesuffix(' ' + high.partition(' ')[2])} to {high})"

    def _sentence(self, pair: Pair, told: pd.Series) -> str:
        output, name = (bare(self.model, each) for each in pair)
        gain, low, high = self._figures[pair][0]
        column = self.linear.input_names.index(pair[1])
        at = f"At {in_words(self.model, pair[1:], self.linear.point[pair[1]])}"
        off, on = self.linear.ends[:, column]
        if on - off > self.linear.probe.x_scale[column] / 3:
            at = f"For a step from {rounded(off, 4)} to {amount(self.model, pair[1], on)}"
        text = f"{at}, the gain from {name} to {output} is {told.get('gain')}"
        if np.isnan(gain):
            return f"{at}, the model is unstable: {output} runs away unless a controller holds it."
        if told.get("gain") == "unknown":
            why = f"it may be anything from {rounded(low)} to {self._words(pair, 'gain', high)}"
            return f"{text}: {why if low < high else 'the model shows no effect'}."
        if np.isinf(gain):
            text = f"{at}, {output} does not settle: it integrates {name} at a rate of {told.rate}"
        text += f", with a time constant of {told.time_constant}"
        text += f" after a dead time of {told.dead_time}."
        if told.get("period"):
            text += f" It rings, with a period of {told.period} and a damping of {told.damping}."
        if np.mean([each.inverse for each in self._steps[pair]]) >= self.confidence:
            text += " It first moves the wrong way."
        return text + self._play(pair)

    def _play(self, pair: Pair) -> str:
        """A sentence on any play, if the plausible models agree that there is some."""
        column = self.linear.input_names.index(pair[1])
        models = self.model, *self.model.plausible_models_
        gaps = (2 * each.parts_.get(pair[0], each).play_[column] for each in models)
        if not (gap := next(gaps)):
            return ""
        low, high = interval(np.c_[list(gaps)], self.confidence).ravel()
        if low == 0:
            return ""
        return (
            f" That is with its play taken up: when {bare(self.model, pair[1])} turns, it first "
            f"crosses a gap of {self._words(pair, 'gap', gap, low, high)}."
        )

    def _change(self, pair: Pair) -> str:
        """A sentence on what differs across the input's range, if the plausible models agree."""
        name, gain, across, parts = pair[1], self._steps[pair][0].gain, self._across[pair], []
        if not across or np.isnan(gain):
            return ""
        levels = list(across)
        witnesses = self.model.plausible_models_[: math.ceil(1 / (1 - self.confidence))]
        for quantity in ["rate" if np.isinf(gain) else "gain", "time_constant"]:
            values = np.array([getattr(each, quantity) for each in across.values()])
            least, most = ends = abs(values).argmin(), abs(values).argmax()
            slack = quantity == "time_constant"  # a sample more or less is no news
            if not _NOTABLE * abs(values[least]) + slack < abs(values[most]) < np.inf:
                continue
            seen = (
                [self._moved(model, name, levels[i])[pair] for i in ends] for model in witnesses
            )
            if all(abs(getattr(a, quantity)) < abs(getattr(b, quantity)) for a, b in seen):
                first, last = (
                    f"{self._words(pair, quantity, values[i])} at "
                    + amount(self.model, name, levels[i], 3)
                    for i in sorted(ends)
                )
                parts.append(f"the {quantity.replace('_', ' ')} goes from {first} to {last}")
        text = f" Across the range of {bare(self.model, name)}, {', and '.join(parts)}."
        return text if parts else ""


def describe(model: Any, x: Any = None, confidence: float = 0.9) -> Description:
    """The gain, time constant and dead time from each input to each output, with intervals.

    They are those of the lag that best matches the response to a small step about the held input
    ``x``, by default mid-range. Where the log has no values near there, as for a switch, the step
    spans the gap. Each interval holds the share ``confidence`` of the ``plausible_models_``.

    >>> import numpy as np, urysohn_nb as un
    >>> from scipy.signal import lfilter
    >>> x = np.random.default_rng(0).uniform(0, 2, 500)
    >>> y = lfilter([0, 0, 0, 1], [1, -0.8], x)
    >>> facts = describe(un.Urysohn(1, 2, delay=3, feedback=1, sample_time=10).fit(x, y))
    >>> facts.table[["gain", "time_constant", "dead_time"]].round(1).to_numpy()
    array([[ 5. , 44.8, 20. ]])
    """
    return Description(stepped(model, x), checks.confidence(confidence))
