"""What users pass and read: a model, a value for each of its signals, limits, and units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb.compiled.recurrences import limit_moves
from urysohn_nb.core import checks
from urysohn_nb.core.times import duration


def one_each(value: Any, name: str, signals: Sequence[str], default: Any = np.nan) -> np.ndarray:
    """A number for all, one for each signal, or some by name. NaN and None mean ``default``."""
    if isinstance(value, Mapping | pd.Series):
        named = {checks.column(key, name, list(signals)): each for key, each in value.items()}
        value = [named.get(index) for index in range(len(signals))]
    values = checks.as_numbers([value] if np.ndim(value) == 0 else value, name).astype(float)
    if values.shape not in ((1,), (len(signals),)) or np.isinf(values).any():
        raise ValueError(
            f"{name} must be a finite number, or one for each of {list(signals)}; "
            f"got {value!r:.80}."
        )
    return np.where(np.isnan(values), default, np.broadcast_to(values, len(signals)))


def ranges(value: Any, name: str, signals: Sequence[str], finite: bool = False) -> np.ndarray:
    """(2, signals), from a (low, high) or one for each signal. None and NaN mean no limit."""
    pairs = checks.as_numbers((None, None) if value is None else value, name)
    fits = pairs.shape in ((2,), (len(signals), 2)) and not (pairs[..., 0] > pairs[..., 1]).any()
    if not fits or (finite and not (abs(pairs) <= checks.LARGEST_VALUE).all()):
        raise ValueError(
            f"{name} must be a (low, high), or one such pair for each of {list(signals)}, with "
            f"{'finite ends' if finite else 'None for no limit'}; got {value!r:.80}."
        )
    return np.where(np.isnan(pairs), np.tile([-np.inf, np.inf], (len(signals), 1)), pairs).T


def in_columns(values: Any, name: str, signals: Sequence[str]) -> np.ndarray:
    """A record as (samples, signals). A table that has the signals' names is read by name."""
    if isinstance(values, pd.DataFrame) and set(signals) <= set(values.columns):
        values = values[list(signals)]
    array = checks.as_numbers(values, name).astype(float)
    if array.ndim == 1:
        array = array[:, None]
    if array.shape[1:] != (len(signals),):
        raise ValueError(
            f"{name} has shape {np.shape(values)}. Pass one row a sample, with a column for each "
            f"of {list(signals)}."
        )
    if len(array):
        checks.value_range(array, name)
    return array


def as_given(values: np.ndarray) -> Any:
    """Without the last axis if there is only one signal, as users pass it."""
    if values.shape[-1] > 1:
        return values
    return float(values[0]) if values.ndim == 1 else values[..., 0]


def rounded(value: float, digits: int = 3) -> str:
    """1,250, where a format alone would give 1.25e+03."""
    return f"{float(f'{value:.{digits}g}'):,.10g}".replace("inf", "∞")


def amount(model: Any, name: str, value: float, digits: int = 4) -> str:
    """A value of one of a model's signals, with its unit."""
    return f"{rounded(value, digits)} {model.units_.get(name, '')}".rstrip()


def bare(model: Any, name: str) -> str:
    """A signal's name for a sentence: "power (%)" without its unit."""
    unit = model.units_.get(name)
    return name.removesuffix(f"({unit})").removesuffix(f"[{unit}]").strip() or name


def in_words(model: Any, names: Any, values: Any) -> str:
    pairs = zip(names, np.atleast_1d(values), strict=True)
    return ", ".join(f"{bare(model, name)} = {amount(model, name, value)}" for name, value in pairs)


def errors_in_words(model: Any, errors: Any) -> str:
    """One for each output, with its unit if there is a model that has them all."""
    if not model or len(model.output_names_) != np.size(errors):
        return ", ".join(map(rounded, np.ravel(errors)))
    pairs = zip(model.output_names_, np.ravel(errors), strict=True)
    return ", ".join(amount(model, *pair, 3) for pair in pairs)


def gain_unit(model: Any, output: str, input: str) -> str:
    """Such as " °C per %", to follow a number."""
    above, below = model.units_.get(output, ""), model.units_.get(input)
    return f" {above}".rstrip() + f" per {below or 'unit'}" if above or below else ""


def time_in_words(samples: float, sample_time: float | None) -> str:
    if np.isinf(samples):
        return "∞"
    if sample_time:
        return duration(samples * sample_time)
    return "1 sample" if rounded(samples) == "1" else f"{rounded(samples)} samples"


@dataclass(frozen=True)
class Limits:
    """What each input may do, and what its moves cost."""

    low: np.ndarray
    high: np.ndarray
    max_move: np.ndarray
    move_penalty: np.ndarray

    @classmethod
    def checked(
        cls, trained: Any, names: list[str], bounds: Any, max_move: Any, move_penalty: Any = 0.0
    ) -> "Limits":
        low, high = ranges(trained if bounds is None else bounds, "bounds", names, finite=True)
        moves = one_each(max_move, "max_move", names, np.inf)
        if (moves <= 0).any():
            raise ValueError(f"max_move must be above 0, or None for no limit; got {max_move!r}.")
        penalty = one_each(move_penalty, "move_penalty", names, 0.0)
        if (penalty < 0).any():
            raise ValueError(f"move_penalty must be 0 or more; got {move_penalty!r}.")
        return cls(low, high, moves, penalty)

    def start(self, x_start: Any, names: Sequence[str]) -> np.ndarray:
        """Where the inputs stand at first; NaN if that is not known."""
        values = one_each(x_start, "x_start", names)
        if ((values < self.low) | (values > self.high)).any():
            raise ValueError(f"x_start must lie within the bounds; got {x_start!r}.")
        return values

    def fixing(self, values: np.ndarray) -> "Limits":
        """The limits with each input that has a number in ``values`` held at it."""
        free = np.isnan(values)
        low, high = (np.where(free, ends, values) for ends in (self.low, self.high))
        return replace(self, low=low, high=high)

    def obeyed(self, plans: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Plans (paths, samples, inputs) as a valve with these limits would follow them."""
        plans = np.ascontiguousarray(plans.clip(self.low, self.high))
        limit_moves(plans, before.clip(self.low, self.high), self.max_move)
        return plans

    @property
    def bounds(self) -> np.ndarray:
        return np.array([self.low, self.high])

    def bind(self, x: np.ndarray) -> np.ndarray:
        """Marks the samples at which an input is all but at a bound, or at its quickest."""
        at_bound = np.minimum(x - self.low, self.high - x) < 1e-3 * (self.high - self.low)
        moves = abs(np.diff(x, axis=0, prepend=x[:1]))
        return (at_bound | (moves > 0.99 * self.max_move)).any(axis=1)
