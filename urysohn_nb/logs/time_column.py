"""Which columns of a log tell the time, and in what unit."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb.logs.clock import elapsed, usual_step
from urysohn_nb.tables.cells import SECONDS, is_unit, time_unit
from urysohn_nb.tables.reading import ReadError, Reading

_TIME_WORD = re.compile(
    r"(date)?time(stamp)?|stamp|date|datum|elapsed|epoch|unix(time)?|uptime|runtime|clock|tout|utc"
    r"|zeit(stempel)?|temps|tiempo|tempo|tijd|tid|czas|время|時間|时间|millis|micros|times(ec)?|time[mun]s(ec)?"
)
_COUNTER = re.compile(
    r"(rec(ord)?|samples?|scan|row|index|idx|seq(uence)?|count(er)?|frame|point|line|no|nr|[nki])?"
    r"|.*(no|nr|nbr|num|number|id|index)|unnamed( 0)?"
)
_UNNAMED = re.compile(r"(column|.*)_1|column_\d+|\d+")
_CALENDAR = {
    "year": "year|yr|yy|yyyy",
    "month": "month|mon?",
    "day": "day|dd|dy|doy|day of year",
    "h": "hour|hr|hh",
    "min": "minute|min|mn",
    "s": "second|sec",
}
_COMPACT = ("%Y%m", "%y%m%d", "%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_FEW_ROWS = 20  # which may rise by chance
_MOSTLY = 0.8  # of the steps
_UNIX_TIMES = (9e8, 4.2e9)  # seconds from 1970, between 1998 and 2103
_DAY_NUMBERS = ((3e4, 6e4), (7.2e5, 7.5e5))  # dates as Excel and MATLAB count them


@dataclass(frozen=True)
class TimeColumn:
    """`stamps` are dates, durations, or numbers of `unit`, which is None if nothing tells it.

    `written` is whether the file or the caller gave that unit.
    """

    names: list[Any]
    stamps: pd.Series
    unit: str | None = "s"
    written: bool = True


def words(name: Any) -> list[str]:
    """The words of a name, after the struct that holds it: "log.timeMs" gives time and ms."""
    own = re.sub(r"^[\w.]*\.(?=[^\W\d])", "", str(name))
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", own).lower())


def is_named(name: Any, pattern: str) -> bool:
    return bool(words(name) and re.fullmatch(pattern, " ".join(words(name))))


def _written_unit(table: pd.DataFrame, name: Any) -> str:
    """The unit under the name, in brackets or after a stroke; else the word that spells one."""
    if unit := table.attrs.get("units", {}).get(name, "").strip("-"):
        return unit
    if bracketed := re.search(r"[(\[] *([^()\[\]]+?) *[)\]]$|/ *([^\s/]+)$", str(name)):
        return bracketed[1] or bracketed[2] or ""
    return next(filter(time_unit, [word.removeprefix("time") for word in words(name)[::-1]]), "")


def _steps(column: pd.Series) -> np.ndarray:
    values = column.to_numpy(float, na_value=np.nan)
    return np.diff(values[np.isfinite(values)])


def _ticks(column: pd.Series) -> int:
    """How often it moves its usual way. A coarse clock, or one that restarts, does so less."""
    moves = np.sign(np.diff(column.dropna().rank()))
    return int(max(np.sum(moves > 0), np.sum(moves < 0)))


def _advances(column: pd.Series) -> bool:
    """Whether it runs one way, but for restarts."""
    return bool(_ticks(column) > _MOSTLY * np.count_nonzero(_steps(column)))


def is_even(column: pd.Series) -> bool:
    """Whether most steps are about the same, and not zero."""
    steps = _steps(column)
    usual = np.median(steps) if len(steps) > 1 else 0.0
    return bool(usual and np.mean(np.abs(steps / usual - 1) < 0.25) > _MOSTLY)


def is_counter(table: pd.DataFrame, name: Any) -> bool:
    """Whether it is named as a count of the rows, and goes in ones."""
    named = _COUNTER.fullmatch(" ".join(words(name)))
    is_index = name == "column_1" and "column_2" not in table  # the one column without a name
    counted = _COUNTER.fullmatch(_written_unit(table, name).lower() or "?")
    if table[name].dtype.kind != "f" or not (named or is_index or counted):
        return False
    return is_even(table[name]) and abs(np.median(_steps(table[name]))) == 1


def _unix_unit(column: pd.Series) -> str | None:
    """The unit in which all its numbers count from 1970 to our time, if there is one."""
    (first, last), low, high = _UNIX_TIMES, column.min(), column.max()
    fitting = (u for u, s in SECONDS.items() if s <= 1 and first < low * s <= high * s < last)
    return next(fitting, None)


def _spelt(column: pd.Series, layout: str) -> pd.Series | None:
    """Whole numbers as the moments that their digits spell in `layout`, if they all do."""
    digits = len(layout) + 2 * ("%Y" in layout)
    least = 18 * 10 ** (digits - 2) if "%Y" in layout else 0
    most = least * 7 / 6 or 10**digits
    if not least <= column.min() < column.max() < most or (column % 1).any():
        return None
    text = column.map(f"{{:0{digits}.0f}}".format)
    moments = pd.to_datetime(text, format=layout, errors="coerce")
    return moments if moments.count() == column.count() else None


def with_compact_dates(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers such as 20240331 as dates, and 2355 beside a date as a time of day."""
    table = table.copy(deep=False)
    for name, column in table.select_dtypes("float").items():
        # Six digits spell a date too easily, unless the name says that they do.
        said = {"%y%m%d": "date|datum|yymmdd", "%Y%m": "date|month|yyyymm"}
        for layout in _COMPACT:
            if is_named(name, said[layout]) if layout in said else column.min() > 1e7:
                is_date = _advances(column) or is_named(name, r".*(date|time|yy).*")
                if is_date and (dates := _spelt(column, layout)) is not None:
                    table[name] = dates
    if any(_is_days(column) for _, column in table.items()):
        for name, column in table.select_dtypes("float").items():
            if is_named(name, "hhmm(ss)?|hrmn") or (is_named(name, "time") and column.max() >= 100):
                is_short = column.max() <= 2400 and not is_named(name, "hhmmss")
                day = 2400 if is_short else 240000  # which ends the day before
                times = _spelt(column % day, "%H%M" if is_short else "%H%M%S")
                if times is not None and column.max() <= day:
                    table[name] = times - times.dt.normalize() + pd.to_timedelta(column // day, "D")
    return table


def _is_days(column: pd.Series) -> bool:
    return column.dtype.kind == "M" and column.dropna().eq(column.dropna().dt.normalize()).all()


def is_time(table: pd.DataFrame, name: Any) -> bool:
    """Whether both its name and its values are those of a clock."""
    column, said = table[name], words(name)
    if column.dtype.kind != "f":
        return column.dtype.kind in "Mm"
    unit = _written_unit(table, name)
    if is_unit(unit) and not time_unit(unit) and unit != "1":
        return False
    if _unix_unit(column) and is_even(column):
        return True
    bare = [word for word in said if word not in words(unit)]
    if any(map(_TIME_WORD.fullmatch, said)) or said == ["x", "value"]:
        shuffled = len(bare) == 1 and is_even(column.drop_duplicates().sort_values())
        return _advances(column) or shuffled
    if time_unit(unit):  # "t (ms)", "seconds"; but "d", "h" and "Delay (s)" may be signals
        if bare in (["t"], ["x"]) or (not bare and len(unit) > 2):
            return _advances(column)
        if not bare and len(unit) == 2:  # "ms" ticks on most rows; a step's number "Ns" does not
            return _advances(column) and _ticks(column) > len(column) / 4
        return name == table.columns[0] and is_even(column) and len(str(name)) > 1
    if said == ["t"] and not unit:  # T is as often a temperature
        rises = bool((_steps(column) >= 0).all()) and _advances(column)
        return is_even(column) or (rises and str(name).endswith("t"))
    return False


def unit_of(table: pd.DataFrame, name: Any) -> tuple[str | None, bool]:
    """The unit of a time column, and whether it is written."""
    if table[name].dtype.kind in "Mm":
        return "s", True
    written = _written_unit(table, name)
    if unit := time_unit(written):
        return unit, True
    first, step = table[name].min(), usual_step(_steps(table[name]))
    if unit := _unix_unit(table[name]):
        return unit, False
    if not is_time(table, name):
        return None, False
    if any(low < first < high for low, high in _DAY_NUMBERS):
        fraction_of_day = step < 1 and not np.isclose(step, float(f"{step:.3g}"), rtol=1e-5, atol=0)
        if fraction_of_day or {"date", "datum"} & set(words(name)):
            return "d", False
    return (None if written else "s"), False


def _calendar(table: pd.DataFrame, names: list[Any]) -> dict[str, Any]:
    """Those of the columns that are a year, a month and so on, by part."""
    found, part = {}, None
    for name in table[names].select_dtypes("float"):
        after = {"year": "month", "h": "min"}.get(part or "") if is_named(name, "mm") else None
        part = next((p for p, spelt in _CALENDAR.items() if is_named(name, f"({spelt})s?")), after)
        found[part] = name
    return {part: found[part] for part in _CALENDAR if part in found}


def _fraction(table: pd.DataFrame, names: list[Any]) -> list[Any]:
    """The column with the parts of a second, beside stamps of whole seconds."""
    parts = [n for n in table if n not in names and table[n].dtype.kind == "f"]
    for name in parts:
        unit, part = time_unit(_written_unit(table, name)), table[name]
        most = part.max() * SECONDS[unit] if unit in ("ns", "us", "ms") else np.nan
        if not (part.min() >= 0 and (most == 0 or 1e-3 <= most < 1)):
            continue
        whole = pd.Series(elapsed(_joined(table, names)))
        own = "".join(word for word in words(name) if word not in words(names[-1]))
        # A signal in milliseconds, such as a latency, does not make the clock run evenly.
        finer = whole + part * SECONDS[str(unit)]
        if not (whole % 1).any() and (time_unit(own) or is_even(finer) > is_even(whole)):
            return [name]
    return []


def _guess(table: pd.DataFrame) -> list[Any]:
    def best(names: list[Any]) -> list[Any]:
        return sorted(names, key=lambda name: -_ticks(table[name]))[:1]

    dates, clocks = ([name for name in table if table[name].dtype.kind == k] for k in "Mm")
    numbers = list(table.select_dtypes("float"))
    if not dates and any(is_time(table, name) and _advances(table[name]) for name in numbers):
        clocks = [name for name in clocks if _advances(table[name].dt.total_seconds())]
    names, calendar = dates[:1] or best(clocks), _calendar(table, list(table))
    if len(dates) > 1 and table[dates[0]].nunique() < len(table) / 2:  # the start of the query
        names = best(dates)
    if names and _is_days(table[names[0]]):
        beside = [*table.loc[:, names[0] :], *table]
        hours = [calendar[p] for p in calendar if p in SECONDS] if "h" in calendar else []
        names += [name for name in beside if name in clocks][:1] or hours
    if not names and ({"year", "day"} <= {*calendar} or {"h", "min"} <= {*calendar}):
        names = list(calendar.values())
    timed = [n for n in numbers if n not in names and is_time(table, n)]
    in_seconds = [[n] for n in numbers if unit_of(table, n)[0] == "s" and _advances(table[n])]
    for whole in [names] if names else in_seconds:
        if fraction := _fraction(table, whole):
            return whole + fraction
    if names and not table[names].duplicated().any():
        return names
    return best([name for name in timed if not names or table[name].is_unique]) or names  # finer


def _joined(table: pd.DataFrame, names: list[Any]) -> pd.Series:
    """The sum of a date, a time of day and numbers of hours, minutes and so on."""
    parts, calendar = [], _calendar(table, names)
    units = {name: "d" if part == "day" else part for part, name in calendar.items()}
    if {"year", "day"} <= set(calendar):  # with no month, the days are those of the year
        year, month = table[calendar["year"]], table.get(calendar.get("month"), 1)
        first = pd.DataFrame(
            {"year": year.where(year >= 100, year + 2000), "month": month, "day": 1}
        )
        parts.append(pd.to_datetime(first, errors="coerce") - pd.Timedelta(days=1))
        names = [name for name in names if units.get(name) not in ("year", "month")]
    for name in names:
        if table[name].dtype.kind in "Mm":
            is_date = table[name].dtype.kind == "M"  # which may stand only where it changes
            parts.append(table[name].ffill() if is_date else table[name])
        elif (unit := units.get(name) or unit_of(table, name)[0]) in SECONDS:
            parts.append(pd.to_timedelta(table[name] * SECONDS[unit], "s"))
        else:
            raise ReadError(f"{name!r} is no date, time of day or number of a unit of time", "time")
    if sum(part.dtype.kind == "M" for part in parts) > 1:
        raise ReadError(f"{names} hold two dates, which cannot be joined", "time")
    return sum(parts[1:], parts[0]).rename(" ".join(map(str, names)) or "date")


def _chosen(table: pd.DataFrame, time: Any) -> list[Any]:
    names = list(time) if isinstance(time, list | tuple) else [time]
    for name in names:
        if name not in table.columns:
            raise ReadError(f"There is no column {name!r}, only {list(table)}", "time")
        if table[name].dtype.kind not in "fMm":
            raise ReadError(f"The column {name!r} holds text, not numbers, dates or times", "time")
    return names


def find_time(
    table: pd.DataFrame, time: Any, unit: str | None, reading: Reading
) -> TimeColumn | None:
    """The columns that `time` names; if it is None, those that look like the time."""
    if time is False:
        return None
    names = _chosen(table, time) if time is not None else _guess(table) or _unnamed(table, reading)
    if not names:
        return None
    if len(names) > 1:
        return TimeColumn(names, _joined(table, names))
    stamps = table[names[0]]
    if unit and stamps.dtype.kind == "f":
        return TimeColumn(names, stamps, unit)
    unit, written = unit_of(table, names[0])
    if time is not None and not is_counter(table, names[0]):
        unit = unit or "s"
    return TimeColumn(names, stamps, unit, written)


def _unnamed(table: pd.DataFrame, reading: Reading) -> list[Any]:
    """A count of the rows, or a first column that rises evenly and has no name to say why."""
    if counters := [name for name in table if is_counter(table, name)]:
        return counters[:1]
    numbers = list(table.select_dtypes("float"))
    if len(numbers) < 2:
        return []
    first = numbers[0]
    rising = len(numbers) > 2 and len(table) > _FEW_ROWS and bool((_steps(table[first]) > 0).all())
    if _UNNAMED.fullmatch(str(first)) and (rising or is_even(table[first])):
        if str(first).startswith("column_") and "sample_time" in table.attrs:
            return [first]
        name, taken = first, [first]
    elif len(table) > _FEW_ROWS and (even := [name for name in numbers if is_even(table[name])]):
        name, taken = even[0], []
    else:
        return []
    reading.remark(
        "unsure_time",
        f"{name!r} runs like a clock, but nothing says that it is the time. It is "
        + ("taken as the time." if taken else "kept as a signal."),
        f"Settle it with time={name!r} or time=False.",
        "time",
    )
    return taken
