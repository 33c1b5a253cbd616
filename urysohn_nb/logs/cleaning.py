"""The remedies of `diagnose`, one by one and together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb.core import checks
from urysohn_nb.core.names import Names
from urysohn_nb.core.records import Records, record_spans
from urysohn_nb.core.signals import ages, bridged
from urysohn_nb.core.times import time_fault, time_index
from urysohn_nb.logs import codes, drift, outliers, repeats
from urysohn_nb.logs.clock import elapsed, evenly_spaced
from urysohn_nb.logs.excitation import spare_factor
from urysohn_nb.logs.finding import ACTIONS, Finding
from urysohn_nb.logs.quick_fit import Examined
from urysohn_nb.logs.seams import seam_rows
from urysohn_nb.logs.splitting import Part, as_log, as_spans, like
from urysohn_nb.tables.reading import Reading

_SETTINGS = {
    "error_code": {"values"},
    "wrapped": {"period"},
    "clipping": {"low", "high"},
    "oversampling": {"factor"},
}


@dataclass(frozen=True, eq=False, repr=False)
class Cleaned(Part):
    """What `clean` and `decimate` return: `x`, `y` and `lengths`, ready for ``fit``.

    One of its steps is `factor` of the log's. `held_out` is the stretch that was given, counted in
    the new rows.

    >>> clean(None, np.zeros(100), [{"kind": "oversampling", "factor": 4}])
    Cleaned log of 25 samples in 1 record(s)
    """

    factor: int
    held_out: tuple[Any, Any] | None = None

    def __repr__(self) -> str:
        return f"Cleaned log of {len(self.y):,} samples in {len(self.lengths):,} record(s)"


def unclip(y: Any, low: float | None = None, high: float | None = None) -> Any:
    """y with NaN at or beyond the sensor's limits, so that a fit leaves those targets out.

    With neither limit given, they are the ends of y's range at which samples pile up.

    >>> unclip([0.2, 1.0, 1.0, 0.7], high=1.0)
    array([0.2, nan, nan, 0.7])
    """
    values = checks.as_output(y).astype(float)
    if low is None and high is None:
        low, high = repeats.piles(values)
    limits = -np.inf if low is None else low, np.inf if high is None else high
    low, high = checks.as_numbers(limits, "(low, high)")
    if not low < high:
        raise ValueError(f"low must be a number below high, or None; got {low} and {high}.")
    return like(y, np.where((values <= low) | (values >= high), np.nan, values))


def detrend(
    x: Any,
    y: Any,
    lengths: Any = None,
    *,
    fitted: Any = None,
    degree: int = drift.DEGREE,
    held_out: tuple[Any, Any] | None = None,
) -> Any:
    """y less its drift: a polynomial of this ``degree`` in time, one for each record.

    The drift is estimated from the residuals, ``y - fitted``, so the real effect of a slow input
    stays. Without ``fitted`` a quick fit of x is used. The mean of y, its gaps and its pandas
    labels stay too. Call `unclip` first: a limit is level only before the drift is taken out.
    Rows ``held_out=(start, stop)`` lose the drift too, but take no part in estimating it.

    >>> x = np.sin(np.arange(2000) / 50)
    >>> y = detrend(x, 3 * x + np.linspace(-1, 1, 2000))
    >>> bool(abs(y - 3 * x).max() < 0.1)
    True
    """
    log, degree = as_log(x, y, lengths, several=False), checks.whole(degree, "degree", 0)
    if degree > 10:
        raise ValueError(f"degree must be 10 or less, as a drift is slow; got {degree}.")
    train = Examined(log.x, log.y.copy(), log.lengths)
    for start, stop in [] if held_out is None else as_spans(held_out, len(log)):
        train.y[start:stop] = np.nan
    if np.count_nonzero(~np.isnan(train.y)) < drift.FEWEST_ROWS:
        raise ValueError(f"y has too few samples for a drift. Pass {drift.FEWEST_ROWS} or more.")
    if fitted is None or x is None:
        fitted = drift.steady_fit(train, degree)
    trend = drift.find_trend(train, checks.as_fitted(fitted, len(log)), degree)
    return like(y, log.y - trend.values)


def _thinned(signal: np.ndarray, factor: int) -> np.ndarray:
    from scipy.signal import resample_poly  # slow to import

    filled = bridged(signal)
    if len(filled) > 1:  # an odd reflection continues the slope, so the ends stay where they were
        filled = resample_poly(filled, 1, factor, padtype="antireflect")
    gaps = np.pad(np.isnan(signal), (factor // 2, factor), mode="edge")
    share = gaps[: len(filled) * factor].reshape(-1, factor).mean(axis=1)
    return np.where(share >= 0.5, np.nan, filled)


def decimate(x: Any, y: Any, factor: int, lengths: Any = None) -> Cleaned:
    """Every ``factor``-th sample of each record, after the same low-pass filter on x and y.

    The filter keeps fast parts from folding into slow ones, and delays nothing. A new sample is a
    gap if half of those around it were. pandas labels are kept, and tell a model the new step. If
    you give a ``sample_time`` yourself, multiply it by ``factor``.

    >>> x = np.sin(np.arange(1000) / 50)
    >>> slow = decimate(x, 2 * x, 10)
    >>> len(slow.x), bool(abs(slow.y - 2 * x[::10]).max() < 0.01)
    (100, True)
    """
    return clean(x, y, {"kind": "oversampling", "factor": factor}, lengths)


def _cures(remedies: Any, names: Names) -> list[dict[str, Any]]:
    """Checked dicts, in the order in which they must be applied."""
    if isinstance(remedies, str | Mapping) or not isinstance(remedies, Iterable):
        remedies = [remedies]
    plain = (each.cure if isinstance(each, Finding) else each for each in remedies)
    cures = [dict(each) if isinstance(each, Mapping) else {"kind": each} for each in plain if each]
    for cure in cures:
        kind = checks.one_of(cure.get("kind"), "A remedy's kind", ACTIONS)
        if unknown := set(cure) - {"kind", "column", *_SETTINGS.get(kind, ())}:
            raise ValueError(f"The remedy {kind!r} has no setting {unknown.pop()!r}. Leave it out.")
        if cure.get("column") is not None:
            allowed = [*(names.inputs if kind == "error_code" else ()), *names.outputs]
            checks.one_of(cure["column"], f"The column of the remedy {kind!r}", allowed)
        if "values" in cure:
            cure["values"] = checks.as_numbers(cure["values"], "values")
        if "period" in cure:
            cure["period"] = checks.number(cure["period"], "period", 1e-12)
    return sorted(cures, key=lambda cure: list(ACTIONS).index(cure["kind"]))


def _renumbered(held_out: Any, rows: np.ndarray) -> tuple[Any, Any] | None:
    """The same stretches, counted in the rows that are kept."""
    if held_out is None:
        return None
    inside = (np.flatnonzero((a <= rows) & (rows < b)) for a, b in np.column_stack(held_out))
    spans = [(own[0], own[-1] + 1) for own in inside if len(own)]
    starts, stops = np.transpose(spans or [(0, 0)]).tolist()
    return (starts, stops) if np.ndim(held_out[0]) else (starts[0], stops[0])


def _in_time(log: Records, index: pd.Index) -> tuple[Records, np.ndarray, pd.Index]:
    """At even steps of time; the row that each new one stands for; and the new times."""
    stamps, runs = index.to_series(), np.repeat(np.arange(len(log.lengths)), log.lengths)
    table = pd.DataFrame(np.c_[log.x, log.y], elapsed(stamps))
    even = evenly_spaced(table, stamps, runs, Reading(resample=True))
    x, y = np.hsplit(even.table.to_numpy(copy=True), [log.x.shape[1]])
    return Records(x, y, even.lengths), even.rows, pd.Index(even.time)


def _decimated(log: Records, factor: int) -> tuple[Records, np.ndarray]:
    """The slower log, and the row that each of its own stands for."""
    spans = record_spans(log.lengths)
    slow = [np.hstack([_thinned(s[a:b], factor) for a, b in spans]) for s in np.c_[log.x, log.y].T]
    x, y = np.hsplit(np.column_stack(slow), [log.x.shape[1]])
    rows = np.flatnonzero(ages(log.lengths) % factor == 0)
    return Records(x, y, -(-log.lengths // factor)), rows


def _cured_output(log: Examined, cure: dict[str, Any], held_out: Any) -> np.ndarray:
    match cure["kind"]:
        case "wrapped":
            period = cure.get("period") or outliers.wrap_period(log)
            return outliers.unwrapped(log, period) if period else log.y
        case "clipping":
            return unclip(log.y, cure.get("low"), cure.get("high"))
        case "drift":
            return detrend(log.x if log.x.size else None, log.y, log.lengths, held_out=held_out)
        case "error_code":
            values = cure["values"] if "values" in cure else codes.output_codes(log)
            left_out = np.isin(log.y, values)
        case "held_output":
            left_out = repeats.filled_rows(log)
        case "frozen":
            left_out = repeats.frozen_rows(log)
        case _:
            left_out = outliers.spike_rows(log)
    return log.without(left_out).y


def _cure_signals(log: Records, names: Names, cure: dict[str, Any], held_out: Any) -> None:
    """Apply, in place, a remedy that keeps every row."""
    for column, (name, x) in enumerate(zip(names.inputs, log.x.T, strict=True)):
        if cure["kind"] == "error_code" and cure.get("column") in (None, name):
            values = cure["values"] if "values" in cure else codes.input_codes(log, column)
            x[np.isin(x, values)] = np.nan
    for name, each in zip(names.outputs, Examined.each_output(log), strict=True):
        if cure.get("column") in (None, name):
            each.y[:] = _cured_output(each, cure, held_out)


def clean(
    x: Any, y: Any, remedies: Any, lengths: Any = None, *, held_out: tuple[Any, Any] | None = None
) -> Cleaned:
    """Apply remedies to a copy of a log, in the order that they need. pandas labels are kept.

    Each of ``remedies`` is a `Finding`, its ``cure``, or the name of a kind. A finding with no
    cure is passed over. Cures hold values and rules but no row numbers, so they also serve for
    another log of the same plant. Rows ``held_out=(start, stop)`` are cleaned with the others,
    but the drift is estimated without them. As for `hold_out`, each may be a list.

    >>> import urysohn_nb as un
    >>> x = np.random.default_rng(0).normal(size=500)
    >>> y = np.r_[-999, 2 * x[1:]]
    >>> clean(x, y, un.analysis.diagnose(x, y)).y[:2].round(2)
    array([  nan, -0.26])
    """
    log = as_log(x, y, lengths)
    if held_out is not None:
        as_spans(held_out, len(log))
    names, index = Names.of(x, y, log.x.shape[1]), time_index(x, y)
    rows, times, factor = np.arange(len(log)), None, 1  # the caller's row for each of the log's
    for cure in _cures(remedies, names):
        kept: Any = slice(None)
        if cure["kind"] in ("unsorted_time", "uneven_time"):
            if times is None and index is not None and time_fault(x, y, log.lengths):
                log, rows, times = _in_time(log, index)
        elif cure["kind"] == "repeated_rows":
            kept = ~repeats.repeated_rows(Examined.each_output(log))
            log = repeats.with_rows(log, kept)
        elif cure["kind"] == "seams":
            log = log.split(seam_rows(log))
        elif cure["kind"] == "oversampling":
            spare = cure["factor"] if "factor" in cure else spare_factor(log)[0]
            spare = checks.whole(spare, "factor", 1, ", the longest record", most=log.lengths.max())
            (log, kept), factor = _decimated(log, spare), factor * spare
        else:
            _cure_signals(log, names, cure, _renumbered(held_out, rows))
        rows, times = rows[kept], None if times is None else times[kept]
    x, y = like(x, log.x, rows, times), like(y, log.y, rows, times)
    return Cleaned(x, y, log.lengths, factor, _renumbered(held_out, rows))
