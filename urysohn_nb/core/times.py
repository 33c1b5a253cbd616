"""Times: their units, and a pandas index of them, which must go forward in even steps."""

import re
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb.core import checks

SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_UNEVEN = 0.1  # of a step
# By the last word in the name of an index of numbers. Any other word leaves the unit unknown.
_UNITS = SECONDS | dict.fromkeys(["none", "t", "time", "sec", "seconds"], 1.0)
_UNITS |= {"minutes": 60.0, "hours": 3600.0, "days": 86400.0}


def time_unit_for(seconds: float) -> str:
    """The key of `SECONDS` in which a time reads best. Up to five minutes, that is seconds."""
    starts = {"d": 172_800, "h": 7200, "min": 300, "s": 0.1, "ms": 1e-4, "µs": 1e-7, "ns": 1e-12}
    return next((unit for unit, start in starts.items() if abs(seconds) >= start), "s")


def duration(seconds: float) -> str:
    """A time to three digits.

    >>> duration(7560), duration(130), duration(0.002), duration(4e8)
    ('2.1 h', '130 s', '2 ms', '4,630 d')
    """
    unit = time_unit_for(seconds)
    return f"{float(f'{seconds / SECONDS[unit]:.3g}'):,.10g} {unit}"


def time_index(x: Any, y: Any) -> pd.Index | None:
    """The times that label y or x, if any. Whole numbers are row numbers unless named as time."""
    for signal in (y, x):
        if isinstance(signal, pd.Series | pd.DataFrame):
            index, name = signal.index, str(signal.index.name).lower()
            if isinstance(index, pd.PeriodIndex):
                return index.to_timestamp()
            named = index.dtype.kind in "iu" and (name == "t" or "time" in name)
            if named or index.dtype.kind in "Mmf":
                return index
    return None


def _steps(index: pd.Index) -> np.ndarray:
    if index.dtype.kind in "iuf":
        return np.diff(index.astype(float))
    return np.diff((index - index.min()).total_seconds())


def time_step(x: Any, y: Any) -> float | None:
    """The usual seconds between rows, from a time index or else as `read_log` noted them."""
    index = time_index(x, y)
    if index is None:
        labelled = [signal for signal in (y, x) if isinstance(signal, pd.Series | pd.DataFrame)]
        noted = next((signal for signal in labelled if signal.attrs.get("sample_time")), None)
        # The note outlives a slice such as [::5], but so do the rows' numbers.
        if noted is None or noted.index.dtype.kind not in "iu":
            return None
        index, unit = noted.index, noted.attrs["sample_time"]
    elif index.dtype.kind in "Mm":
        unit = 1.0
    else:
        unit = _UNITS.get(re.findall(r"[^\W_]+", f"none {index.name}".lower())[-1])
    steps = _steps(index)
    forward = steps[steps > 0]
    return float(f"{unit * np.median(forward):.9g}") if unit and len(forward) else None


def time_jumps(index: pd.Index) -> np.ndarray:
    """The rows before which samples are missing."""
    steps = _steps(index)
    return np.flatnonzero(steps > 1.5 * np.quantile(steps, 0.75)) + 1


def time_fault(x: Any, y: Any, lengths: np.ndarray) -> tuple[str, str] | None:
    """The kind of fault in the time index within the records, and a sentence on it."""
    index = time_index(x, y)
    if index is None or getattr(getattr(index, "freq", None), "n", 0) > 0:
        return None  # months and working days are even, in their way
    steps = np.delete(_steps(index), np.cumsum(lengths)[:-1] - 1)
    if back := np.count_nonzero(steps < 0):
        sentence = f"The time index goes backwards at {back:,} of {len(steps):,} steps."
        return "unsorted_time", sentence
    forward = steps[steps > 0]
    usual = np.median(forward) if len(forward) else np.nan
    if uneven := np.count_nonzero(~(np.abs(steps - usual) <= _UNEVEN * usual)):
        return "uneven_time", (
            f"The time index is uneven: {uneven:,} of {len(steps):,} steps are over "
            f"{_UNEVEN:.0%} off the usual one."
        )
    return None


def time_remedy(kind: str, several_records: bool) -> str:
    arguments = f"x, y, [{kind!r}]{', lengths' if several_records else ''}"
    return (
        f"A model takes its rows as even steps forward: log = un.analysis.clean({arguments}), "
        "then fit log.x and log.y with lengths=log.lengths."
    )


def check_step(x: Any, y: Any, lengths: np.ndarray, sample_time: float | None) -> None:
    """Refuse times that go backwards within a record, or in other steps than the model's.

    Missing rows and jitter get a warning, as in a fit.
    """
    fault = time_fault(x, y, lengths)
    if fault and fault[0] == "unsorted_time":
        raise ValueError(
            f"{fault[1]} Sort the rows with sort_index(), or give lengths= for several records."
        )
    step = time_step(x, y)
    if step and sample_time and abs(step - sample_time) > _UNEVEN * max(step, sample_time):
        raise ValueError(
            f"The rows are {duration(step)} apart, but the model takes steps of "
            f"{duration(sample_time)}. Resample them to its step. If the index is wrong, pass "
            "the values alone, with to_numpy()."
        )
    if fault:
        warn_time_index(x, y, lengths)


def warn_time_index(x: Any, y: Any, lengths: np.ndarray) -> None:
    """Warn of a time index that is uneven or goes backwards. ``lengths`` are the checked ones."""
    if fault := time_fault(x, y, lengths):
        checks.warn(f"{fault[1]} {time_remedy(fault[0], len(lengths) > 1)}")
