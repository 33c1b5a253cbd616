"""Turning what users pass into arrays, or into an error that says what to do."""

import inspect
import math
import numbers
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from decimal import Decimal
from typing import Any, Literal, get_args, get_origin

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from urysohn_nb.core.records import Records, chunk_spans, record_spans

# Squares and sums of squares of such values still fit in a float.
LARGEST_VALUE = 1e100
SMALLEST_RANGE = 1e-100
# Shares of a trained range by which rounding and noise may pass it. A model's output strays more.
_MARGINS = {"x": 0.02, "y": 0.25}
DIVERGED = 1e3  # an output this many trained ranges away has run off for good

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_REAL = (numbers.Real, Decimal, np.bool_)
_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)
MAX_SAMPLES = 10**8


def warn(message: str) -> None:
    """Warn from the caller's own line: Python shows a message only once for each line."""
    if (messages := _collected.get()) is not None:
        if message not in messages:
            messages.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


@contextmanager
def collected() -> Iterator[list[str]]:
    """Keep this thread's warnings of ours. `warnings.catch_warnings` would take every thread's."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def _place(name: str, index: Any) -> str:
    return f"{name}[{', '.join(str(i) for i in index)}]"


def as_numbers(values: Any, name: str) -> np.ndarray:
    """A real array with NaN for gaps. An array that is already one is not copied."""
    if issparse(values):
        raise ValueError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(
            f"The rows of {name} differ in length. Lay several records end to end and give "
            "lengths=, or give several inputs as the columns of one array."
        ) from None
    if array.dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported: {name} is complex. Pass its real and imaginary parts "
            "as two real signals."
        )
    if array.ndim == 0:
        raise ValueError(
            f"{name} is a single {type(values).__name__}. Pass a sequence of numbers, such as a "
            "list or an array."
        )
    if array.dtype.kind not in "fiub":
        dated = array.dtype.kind in "mM"  # as objects, nanoseconds would pass for integers
        array = _from_objects(array if dated else np.asarray(values, dtype=object), name)
    return array


def _from_objects(array: np.ndarray, name: str) -> np.ndarray:
    result = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        if value is None or value is pd.NA:
            result[index] = np.nan
        elif isinstance(value, int) and abs(value) > LARGEST_VALUE:
            result[index] = np.inf  # too large for a float, perhaps; refused with its place later
        elif isinstance(value, _REAL) and not isinstance(value, np.timedelta64):
            result[index] = value
        else:
            raise NotANumber(
                f"{_place(name, index)} is {value!r:.40}. The argument must be free of any string, "
                "date or complex number: convert it with pandas.to_numeric, and mark a missing "
                "value with NaN."
            )
    return result


class NotANumber(ValueError, TypeError):
    """Bad input is a ValueError here, and scikit-learn expects this one as a TypeError."""


def value_range(values: np.ndarray, name: str) -> np.ndarray:
    """The (columns, 2) lowest and highest of a table; NaN for a column that is all gaps."""
    bounds = np.empty((values.shape[1], 2))
    for column in range(values.shape[1]):
        bounds[column] = np.fmin.reduce(values[:, column]), np.fmax.reduce(values[:, column])
    if (np.abs(bounds) > LARGEST_VALUE).any():
        limit = np.float64(LARGEST_VALUE)  # a plain float would be cast to float32, and overflow
        row, column = np.argwhere((values > limit) | (values < -limit))[0]
        raise ValueError(
            f"{_place(name, [row, column][: 1 + (values.shape[1] > 1)])} is {values[row, column]}: "
            f"infinity and values beyond {limit:g} cannot be used. Mark a missing value with NaN."
        )
    return bounds


def as_inputs(x: Any) -> np.ndarray:
    """x as (n, inputs)."""
    array = as_numbers(x, "x")
    if array.ndim > 2:
        raise ValueError(f"x has shape {array.shape}. Pass (samples,) or (samples, inputs).")
    if len(array) == 0:
        raise ValueError("x has 0 samples. Pass at least one.")
    if array.size == 0:
        raise ValueError(
            f"x has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required. "
            "For a series with no input, pass x=None."
        )
    return array.reshape(len(array), -1)


def as_output(y: Any, name: str = "y", several: bool = False) -> np.ndarray:
    """One signal as (n,), or if there may be ``several``, those as (n, outputs). No infinities."""
    if y is None:
        raise ValueError("The model requires y to be passed, but the target y is None.")
    array = as_numbers(y, name)
    single = array.size == len(array)
    if not single and not (several and array.ndim == 2 and array.size):
        raise ValueError(
            f"{name} has shape {array.shape}, but here it must be one signal. For several outputs "
            "use identify or StateSpace, or wrap the model in "
            "sklearn.multioutput.MultiOutputRegressor."
        )
    if len(array):
        value_range(array.reshape(len(array), -1), name)
    return array.reshape(-1) if single else array


def finite_columns(name: str, values: Any) -> np.ndarray:
    """One series or several as a new (n, series) array of floats, with no gaps."""
    array = as_numbers(values, name)
    if array.ndim > 2 or array.size == 0:
        raise ValueError(f"{name} must be shaped (n,) or (n, columns); it has shape {array.shape}.")
    columns = array.reshape(len(array), -1).astype(float, order="C")
    finite = np.isfinite(columns).all(axis=1)
    if not finite.all():
        raise ValueError(f"{name} is NaN or infinite at sample {finite.argmin()}: fill or cut it.")
    return columns


def as_weights(sample_weight: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A weight for each value of a y of this shape. Those above 0 have a mean of 1."""
    weights = as_numbers(sample_weight, "sample_weight").astype(float)
    fits = weights.shape in (shape, shape[:1])
    if not (fits and ((weights >= 0) & (weights <= LARGEST_VALUE)).all() and weights.any()):
        raise ValueError(
            f"sample_weight must hold a finite number, 0 or more and not all 0, for each of the "
            f"{shape[0]} samples; it has shape {weights.shape}. Give a sample 0 to leave it out."
        )
    return np.broadcast_to(weights.T / weights[weights > 0].mean(), shape[::-1]).T.copy()


def as_lengths(lengths: Any, samples: int) -> np.ndarray:
    if lengths is None:
        return np.array([samples])
    array = as_numbers(lengths, "lengths").astype(float)
    if array.ndim != 1 or (array != np.floor(array).clip(1)).any() or array.sum() != samples:
        raise ValueError(
            f"lengths must be whole numbers from 1 up that add up to the {samples} samples given, "
            f"one for each record; these add up to {array.sum():.15g}."
        )
    return array.astype(np.int64)


def as_x_before(x_before: Any, records: int, inputs: int) -> np.ndarray:
    """Where each input had stood before each record, (records, inputs). NaN is unknown."""
    if x_before is None:
        return np.full((records, inputs), np.nan)
    values = as_numbers(x_before if np.ndim(x_before) else [x_before], "x_before").astype(float)
    if values.shape == (records,) and inputs == 1:
        values = values[:, None]
    if not inputs or values.shape not in ((1,), (inputs,), (records, inputs)):
        raise ValueError(
            f"x_before must be a number, one for each of the {inputs} input(s), or a row of those "
            f"for each of the {records} record(s); it has shape {values.shape}."
        )
    value_range(np.atleast_2d(values), "x_before")
    return np.broadcast_to(values, (records, inputs)).copy()


def _same_index(x: Any, y: Any) -> None:
    """Rows are matched by position, so their labels must not say otherwise."""
    if not all(isinstance(signal, pd.Series | pd.DataFrame) for signal in (x, y)):
        return
    unlabelled = any(signal.index.equals(pd.RangeIndex(len(x))) for signal in (x, y))
    if not (x.index.equals(y.index) or (unlabelled and x.index.dtype != y.index.dtype)):
        raise ValueError(
            "x and y have different indexes, so their rows may not belong together. Align them "
            "with x, y = x.align(y, axis=0), or match them by position with y.to_numpy()."
        )


def as_records(
    x: Any, y: Any, lengths: Any = None, sample_weight: Any = None, several: bool = False
) -> Records:
    """Matching x and y. With ``x=None`` the records have no input columns."""
    inputs = None if x is None else as_inputs(x)
    output = as_output(y, several=several)
    if inputs is None:
        inputs = np.empty((len(output), 0))
    if len(inputs) != len(output):
        raise ValueError(
            f"x has {len(inputs)} samples and y has {len(output)}. Cut them to the same length; "
            "several inputs go in columns, (samples, inputs)."
        )
    if len(output) == 0:
        raise ValueError("y has 0 samples. Pass at least one.")
    _same_index(x, y)
    records = Records(inputs, output, as_lengths(lengths, len(output)))
    if sample_weight is None:
        return records
    return records.weighted(as_weights(sample_weight, output.shape))


def as_samples(x: Any, y: Any) -> tuple[Any, Any]:
    """A stream may send one sample as it stands: a number for y, and a number or a row for x."""
    if not isinstance(y, numbers.Real):
        return x, y
    if isinstance(x, pd.Series):  # a table's row, whose labels name the inputs
        return x.to_frame().T, [y]
    return (x if x is None or np.ndim(x) > 1 else np.reshape(x, (1, -1))), [y]


def _limits(least: float, most: float) -> str:
    if most < math.inf:
        return f" from {least:,} to {most:,}"
    return f", {least:,} or more" if least > -math.inf else ""


def whole(value: Any, name: str, least: float, why: str = "", most: float = math.inf) -> int:
    """A setting that must be an integer."""
    integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (integer and least <= value <= most):
        raise ValueError(
            f"{name} must be a whole number{_limits(least, most)}{why}; got {value!r}."
        )
    return int(value)


def number(value: Any, name: str, least: float = -math.inf, most: float = math.inf) -> float:
    """A setting that must be a finite number."""
    value = value.item() if isinstance(value, np.generic) else value  # a float32 would overflow
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and least <= value <= most and abs(value) <= LARGEST_VALUE):
        raise ValueError(f"{name} must be a finite number{_limits(least, most)}; got {value!r}.")
    return float(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def one_of(value: Any, name: str, choices: Any) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return str(value)


def column(value: Any, name: str, names: list[str]) -> int:
    """A signal's number, from that or from its name."""
    if value not in [*names, *range(len(names))]:
        raise ValueError(f"{name} must be one of {names} or its number; got {value!r}.")
    return names.index(value) if value in names else int(value)


def rate(value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) <= 1:
        raise ValueError(f"learning_rate must be in (0, 1], such as 0.5; got {value!r}.")
    return float(value)


def confidence(value: Any) -> float:
    if not isinstance(value, float | np.floating) or not 0 < value < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.9; got {value!r}.")
    return float(value)


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    if random_state is not None and not isinstance(random_state, np.random.Generator):
        whole(random_state, "random_state", 0, ", or None")
    return np.random.default_rng(random_state)


def with_margin(trained: np.ndarray, name: str = "x") -> np.ndarray:
    """The (columns, 2) limits past which a value counts as outside a trained range."""
    return trained + _MARGINS[name] * np.diff(trained) * [-1, 1]


def warn_outside(x: np.ndarray, trained: np.ndarray, name: str = "x", allowed: int = 0) -> bool:
    """Refuse infinities, and warn if over ``allowed`` samples are outside the trained range."""
    bounds, (low, high) = value_range(x, name), with_margin(trained, name).T
    if not ((bounds[:, 0] < low).any() or (bounds[:, 1] > high).any()):
        return False
    count = sum(
        int(((x[start:stop] < low) | (x[start:stop] > high)).any(axis=1).sum())
        for start, stop in chunk_spans(0, len(x))
    )
    if count <= allowed:
        return False
    span = f" [{trained[0, 0]:.4g}, {trained[0, 1]:.4g}]" if len(trained) == 1 else ""
    warn(
        f"{count} of {len(x)} samples of {name} lie outside the trained range{span}, where the "
        "model can only continue from its edge."
    )
    return True


def warn_gaps(used: int, possible: int) -> None:
    if used < possible:
        share = np.floor(1000 * used / possible) / 10
        warn(f"x or y has gaps (NaN): the fit used {used} of {possible} rows ({share:g}%).")


def check_rows(rows: int, needed: int, records: Records, reach: int) -> None:
    """Refuse a fit on too few complete rows, and warn if gaps took some."""
    if rows < needed:
        raise ValueError(
            f"Too few samples: x and y have {len(records)} sample(s), which leave {rows} complete "
            f"rows after gaps and the first {reach} of each record, and this model needs "
            f"{needed}. Record more, or lower memory, delay or feedback."
        )
    lost = rows < (records.lengths - reach).clip(0).sum()
    if lost and (records.weights is None or records.weights.all()):  # else they were asked for
        # Nor is it a gap where y begins later than x, as it does with x_before.
        spans = record_spans(records.lengths)
        waits = [np.isnan(records.outputs[slice(*span)]).all(axis=1).argmin() for span in spans]
        warn_gaps(rows, int((records.lengths - waits - reach).clip(0).sum()))


def as_fitted(fitted: Any, samples: int, several: bool = False) -> np.ndarray:
    values = as_output(fitted, "fitted", several).astype(float)
    if len(values) != samples:
        raise ValueError(
            f"fitted has {len(values)} samples and y has {samples}. Pass one for each."
        )
    return values


def as_ranges(value: Any, name: str, signals: int) -> np.ndarray:
    """A given (low, high), or one for each signal, as (signals, 2)."""
    ranges = as_numbers(value, name).astype(float)
    finite = ranges.shape in ((2,), (signals, 2)) and (abs(ranges) <= LARGEST_VALUE).all()
    if not (finite and (np.diff(ranges) >= SMALLEST_RANGE).all()):
        raise ValueError(
            f"{name} must be a finite (low, high) with low < high, or one such pair for each "
            f"signal; got {value!r}."
        )
    return np.broadcast_to(ranges, (signals, 2)).copy()


class NoVariation(ValueError):
    """A column of x or y that does not vary."""

    labels: tuple[str, ...] = ()

    def __str__(self) -> str:
        signal, column, columns, fault = self.args
        place = f"Column {column} of {signal}" if columns > 1 else signal
        if self.labels and self.labels[column] not in (signal, f"{signal}{column + 1}"):
            place = f"The column {self.labels[column]!r} of {signal}"
        step = " If it stepped just before the record, give its earlier value as x_before=."
        remedy = step if signal == "x" and "constant" in fault else ""
        return f"{place} {fault}. Use a record in which it varies, or leave it out.{remedy}"


@contextmanager
def naming(names: Any) -> Iterator[None]:
    """Tell a `NoVariation` the names of the inputs and outputs."""
    try:
        yield
    except NoVariation as error:
        error.labels = error.labels or (names.inputs if error.args[0] == "x" else names.outputs)
        raise


class Divergence(ValueError):
    """A free run that left all bounds."""

    def __init__(self, sample: int) -> None:
        super().__init__(sample)
        self.sample = sample

    def __str__(self) -> str:
        return (
            f"The free run diverges at sample {self.sample}: the model's feedback is unstable "
            "there. Keep x within the trained range, or refit with fewer feedback lags, levels or "
            "tables (and an operator with the batch solver)."
        )


def varying_range(values: np.ndarray, name: str) -> np.ndarray:
    """Each column's lowest and highest value, which must differ."""
    seen = value_range(values, name)
    for column in np.flatnonzero(~(np.diff(seen) >= SMALLEST_RANGE)):
        state = "all NaN" if np.isnan(seen[column, 0]) else f"constant at {seen[column, 0]:g}"
        if seen[column, 0] < seen[column, 1]:
            state += f" to within {SMALLEST_RANGE:g}"
        fault = f"is {state} over its {len(values)} sample(s), so nothing can be learned from it"
        raise NoVariation(name, int(column), len(seen), fault)
    return seen


def sample_time(value: Any) -> None:
    if value is not None and not (isinstance(value, numbers.Real) and 0 < float(value) < np.inf):
        raise ValueError(
            f"sample_time must be a number of seconds above 0, or None; got {value!r}."
        )


def within(default: Any, low: float, high: float = math.inf) -> Any:
    """A dataclass field that must lie in [low, high]."""
    return field(default=default, metadata={"least": low, "most": high})


def _checked(
    value: Any, name: str, kind: Any, least: float = -math.inf, most: float = math.inf
) -> Any:
    if get_origin(kind) is Literal:
        return one_of(value, name, get_args(kind))
    if kind is bool:
        return flag(value, name)
    if kind is float:
        return number(value, name, least, most)
    optional = value is None and type(None) in get_args(kind)
    return None if optional else whole(value, name, least, most=most)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checks each field against its type and limits. Plain values keep the repr evaluable."""

    def __post_init__(self) -> None:
        for each in fields(self):
            value = _checked(getattr(self, each.name), each.name, each.type, **each.metadata)
            object.__setattr__(self, each.name, value)
        self._check()

    def _check(self) -> None:
        """Refuse settings that are wrong only in combination."""
