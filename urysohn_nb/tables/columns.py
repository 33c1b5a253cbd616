"""Columns of text into numbers and time stamps."""

import re

import numpy as np
import pandas as pd
import pyarrow

from urysohn_nb.tables.cells import (
    DAY,
    DURATION,
    DURATION_IN_PARTS,
    QUANTITY,
    STAMP,
    SWITCH,
    WEEKDAY,
    distinct,
    is_gap,
    is_quantity,
    is_reading,
    is_text,
    is_value,
)
from urysohn_nb.tables.reading import ReadError, Reading

_SAMPLE = 200
# After a whole date, a time may do without colons: 0930, 9h30, 09.30.15 or 9 PM.
_BARE_CLOCK = (
    r"^(\d{8}|\w+\.?[-/. ]\w+,?[-/. ]\d+)[T _-]+(\d\d?)(?:[h.-]?(\d\d))?(?:[.-]?(\d\d))?( ?[A-Z]*)$"
)
_STAMP_PARTS = (
    r"^(?P<date>.*?)[T _/,.-]*"
    r"(?:(?P<hour>\d+):(?P<minute>\d?\d?)(?::(?P<second>\d?\d?))?(?:[.,:](?P<fraction>\d+))?"
    r" ?(?i:(?P<half>[ap])\.?m\.?)? ?(?P<zone>[A-Z]*(?:[+-]\d\d(?::?\d\d)?)?)(?P<year> \d{4})?)?$"
)
# The orders of a date's parts, each with the values of ``dayfirst`` that allow it.
_ORDERS: dict[str, tuple[bool | None, ...]] = {
    **dict.fromkeys(["%d %m %Y", "%d %m %y"], (None, True)),
    **dict.fromkeys(["%m %d %Y", "%m %d %y"], (None, False)),
    "%y %m %d": (None,),
    **dict.fromkeys(["%Y %m %d", "%Y%m%d", "%Y %m"], (None, True, False)),
    **dict.fromkeys(["%d %b %Y", "%d %b %y", "%b %d %Y"], (None, True, False)),
}
# A mark that cannot be a thousands separator, or thousands grouped by the other mark.
_PROOF = r"{0}(?!\d{{3}}(?![\deE]))\d|(?<![\d.,])(?:0?|\d{{4,}}){0}\d|{1}\d{{3}}[.,]\d"
_PROVES = {
    ".": re.compile(_PROOF.format(r"\.", ",")),
    ",": re.compile(_PROOF.format(",", r"\.")),
}


def convert(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Give each column its type. The index holds line numbers, for messages."""
    converted, numerals, units = {}, {}, {}
    for name, column in table.items():
        if column.dtype.kind in "iuf" or (column.dtype.kind == "b" and reading.as_log):
            converted[name] = column.astype(float)
            continue
        if column.dtype.kind in "Mm":
            converted[name] = column
            continue
        column = column.astype(object)
        filled = column.dropna()
        sample = [str(cell).strip() for cell in filled.iloc[:: len(filled) // _SAMPLE + 1]]
        values = list(filter(is_reading if reading.as_log else is_value, sample))
        texts = [cell for cell in sample if not (is_gap(cell) or cell in values)]
        # In a log, some tags' states may be a few words while other tags' are numbers.
        few_words = reading.as_log and len({*values}) > 2 * len({*texts})
        # Only its column's name tells a day such as 01/14 from a fraction.
        are_days = re.search("dat[eu]|day", str(name), re.I) and texts and not values
        if are_days and all(re.fullmatch(DAY, cell, re.I) for cell in texts):
            converted[name] = _checked(column, _times(filled, texts[0], reading), reading)
        elif len(values) < len(texts) and not few_words:
            converted[name] = column.infer_objects()
        elif values and STAMP.fullmatch(values[0]):
            converted[name] = _checked(column, _times(filled, values[0], reading), reading)
        elif any(map(DURATION_IN_PARTS.fullmatch, values)):
            converted[name] = _durations(column, reading)
        else:
            numerals[name] = filled[[isinstance(cell, str) for cell in filled.to_numpy()]]
            if reading.as_log and any(map(is_text, sample)):
                numerals[name], units[name] = _bare(numerals[name])
    for name, decimal in _decimal_marks(numerals, reading.decimal).items():
        own = table[name].drop(numerals[name].index)  # a workbook's own numbers
        numbers = pd.to_numeric(own.astype(object), errors="coerce").astype(float)
        parsed = pd.concat([numbers, _numbers(numerals[name], decimal)])
        converted[name] = _checked(table[name], parsed, reading)
    typed = pd.DataFrame({name: converted[name] for name in table})
    typed.attrs["units"] = {name: unit for name, unit in units.items() if unit}
    return typed


def from_frame(frame: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """A DataFrame as if read from a file. An index of times, or with a name, is a column."""
    if frame.empty:
        raise ReadError("The table has no rows or no columns")
    attrs = frame.attrs
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    if frame.index.dtype.kind in "Mmf" or any(frame.index.names):
        names = [name or "time" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    if not frame.columns.is_unique or frame.columns.nlevels > 1:
        labels = [" ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in frame.columns]
        frame = frame.set_axis(distinct(labels), axis=1)
    table = convert(frame.set_axis(range(1, len(frame) + 1)), reading).reset_index(drop=True)
    table.attrs = attrs | {"units": table.attrs["units"] | attrs.get("units", {})}
    return table


def _bare(cells: pd.Series) -> tuple[pd.Series, str]:
    """Switches as 1 and 0, numbers without their unit, and that unit."""
    bare, units = {}, {}
    for cell in cells.unique():
        word = cell.strip()
        bare[cell] = SWITCH.get(word.lower(), word)
        if (parts := QUANTITY.fullmatch(word)) and is_quantity(word):
            bare[cell], units[parts[2]] = parts[1], word
    prefixed = {unit[1:] for unit in units} & set(units) or len({u[1:] for u in units}) < len(units)
    if prefixed:
        raise ValueError(
            f"column {cells.name!r} mixes units, as in {list(units.values())}: write it in one"
        )
    return cells.map(bare), next(iter(units)) if len(units) == 1 else ""


def _joined(cells: pd.Series) -> str:
    """One string for a whole column, so that a million cells take one search."""
    text = "\n".join(cells.tolist())
    if text.count("\n") > max(len(cells) - 1, 0):
        line = next(line for line, cell in cells.items() if "\n" in cell)
        raise ValueError(f"a quotation mark on line {line} is not closed on that line: remove it")
    return text


def _decimal_marks(numerals: dict[str, pd.Series], given: str | None) -> dict[str, str]:
    """Each column's own evidence decides its decimal mark, and failing that its neighbours'."""
    if given:
        return dict.fromkeys(numerals, given)
    texts = {name: _joined(cells) for name, cells in numerals.items()}
    proved = {
        name: [mark for mark in ".," if mark in text and _PROVES[mark].search(text)]
        for name, text in texts.items()
    }
    in_file = sorted({mark for marks in proved.values() for mark in marks})
    chosen = {}
    for name, text in texts.items():
        marks = proved[name] or in_file
        unsure = re.search(r"^[ +\-−\d.]*,\d.*", text, re.M) if len(marks) != 1 else None
        if unsure:
            line = numerals[name].index[text.count("\n", 0, unsure.start())]
            raise ReadError(
                f"{unsure[0].strip()!r} in column {name!r}, line {line}, is ambiguous",
                "decimal",
                'give decimal="," if its comma is the decimal mark, or decimal="." if it is not',
            )
        chosen[name] = marks[0] if len(marks) == 1 else "."
    return chosen


def _numbers(cells: pd.Series, decimal: str) -> pd.Series:
    if cells.empty:
        return cells.astype(float)
    text = _joined(cells)
    grouping = "'’ \xa0\u202f" + ("," if decimal == "." else ".")
    if any(mark in text for mark in grouping):
        between_thousands = rf"[{grouping}](?<=\d.)(?<![^\d.,' ]0.)(?=\d{{3}}(?!\d))"
        text = re.sub(between_thousands, "", f"\n{text}")[1:]
    if " " in text:
        text = re.sub(r"(?<=[+\-−]) +", "", text)
    if decimal == ",":
        text = text.replace(".", "?").replace(",", ".")  # a point left over spoils its cell
    if not text.isascii():  # pandas knows no other digits, such as full-width ones
        text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)
    # Fortran writes 1.5D+03.
    parts = text.replace("−", "-").replace("D", "E").replace("d", "e").split("\n")
    return pd.Series(pd.to_numeric([*map(str.strip, parts)], errors="coerce"), cells.index, float)


def _durations(column: pd.Series, reading: Reading) -> pd.Series:
    """Times such as 1m30s, if they run one way as a clock's do. Otherwise they stay text."""
    # pandas would pass over a decimal comma, and take a bare number for nanoseconds.
    cells = column.dropna().astype(str).str.strip().str.replace(",", ".")
    cells = cells.where(cells.str.fullmatch(f"0|{DURATION}")).str.replace("d", "D")
    times = pd.to_timedelta(cells, errors="coerce")
    moves = np.sign(times.diff().dt.total_seconds())
    is_clock = abs(moves.sum()) > moves.abs().sum() / 2
    return _checked(column, times, reading) if is_clock else column.infer_objects()


def _times(cells: pd.Series, example: str, reading: Reading) -> pd.Series:
    """Dates with their times; or times with no date, as the time since midnight."""
    cells = cells.astype(str).str.strip()
    if re.fullmatch(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-][\d:]+)?", example):  # the quick way
        zoned = bool(re.search("[Z+-]", example[10:]))
        times = pd.to_datetime(cells, format="ISO8601", utc=zoned, errors="coerce")
        if not times.hasnans:
            return times
    if cells.str.fullmatch(r"\d\d?\.(?:00|[45]\d)\.\d\d").any():  # no date, so times with dots
        cells = cells.str.replace(".", ":")
    cells = cells.str.replace(_BARE_CLOCK, r"\1 \2:\3:\4\5", regex=True)
    parts = cells.astype(pd.ArrowDtype(pyarrow.string())).str.extract(_STAMP_PARTS).astype(str)
    clock = _seconds(parts, str(cells.name))
    if parts["date"].str.fullmatch(r"(\d{1,5} ?(d|days?)?)?").mean() > 0.5:
        days = pd.to_numeric("0" + parts["date"].str.rstrip(" days"), errors="coerce")
        return pd.to_timedelta((86400 * days + clock).mask(parts["hour"] == "").round(9), "s")
    dates = _dates((parts["date"] + parts["year"]).rename(cells.name), reading)
    times = dates + pd.to_timedelta(clock.round(6), "s").dt.as_unit("us")
    zoned = parts["zone"].str.contains(r"^(?:Z|UTC|GMT)|\d").any()
    return times.dt.tz_localize("UTC") if zoned else times


def _seconds(parts: pd.DataFrame, name: str) -> pd.Series:
    """Since midnight, in UTC if there is a zone. Spreadsheets leave out the time at midnight."""
    hour, minute, second = (("0" + parts[p]).astype(float) for p in ("hour", "minute", "second"))
    fraction = ("0." + parts["fraction"]).astype(float)
    # 12:30 is hours and minutes, 12:30.5 minutes and seconds.
    is_brief = (parts["fraction"] != "").any() or re.search(r"m(in)?:s", name, re.I)
    if is_brief and (parts["second"] == "").all():
        return 60 * hour + minute + fraction
    hour = hour.where(parts["half"] == "", hour % 12 + 12 * (parts["half"].str.lower() == "p"))
    zone = parts["zone"].str.replace(r"\D", "", regex=True).str.ljust(4, "0").astype(float)
    ahead = (3600 * (zone // 100) + 60 * (zone % 100)) * (1 - 2 * parts["zone"].str.contains("-"))
    return 3600 * hour + 60 * minute + second + fraction - ahead


def _dates(cells: pd.Series, reading: Reading) -> pd.Series:
    """In the order of day, month and year that loses fewest dates, and then spreads them least."""
    places, days = cells.str.replace(f"^{WEEKDAY}", "", regex=True).factorize()
    words = days.str.replace(r"[-/., ]+|(?<=[A-Za-z]{3})[a-z]+\.? ?", " ", regex=True)
    year = 2000 if words.str.fullmatch(r"29 (0?2|Feb)|(0?2|Feb) 29").any() else 2001
    if yearless := days.str.fullmatch(DAY, case=False).mean() >= 0.5:
        words += f" {year}"
    dotted = reading.dayfirst is None and "." in days[len(days) // 2]  # so not month first
    readings = {
        order: pd.to_datetime(words, format=order, errors="coerce")
        for order, allowed in _ORDERS.items()
        if reading.dayfirst in allowed and not (dotted and order.startswith("%m"))
    }
    best = min(readings.values(), key=lambda own: (own.isna().sum(), own.max() - own.min()))
    sound = [own for order, own in readings.items() if order[:5] in ("%d %m", "%m %d")]
    sound = [own for own in sound if own.notna().sum() == best.notna().sum() > 0]
    if len(sound) > 1 and not sound[0].equals(sound[1]):
        reading.remark(
            "ambiguous_dates",
            f"The dates in column {cells.name!r}, such as {days[0]!r}, can be read day first or "
            f"month first. They are taken to run from {best.min():%d %B %Y} to "
            f"{best.max():%d %B %Y}.",
            "Give dayfirst=True or dayfirst=False to settle it.",
            "dayfirst",
        )
    dates = pd.Series(best[places], cells.index)
    if yearless:  # the next year begins where the dates fall back by about one
        length = 366 if year == 2000 else 365
        years = (dates.dropna().diff().dt.days / length).round().fillna(0).cumsum()
        dates -= pd.to_timedelta(length * years, "D")
    return dates


def _checked(cells: pd.Series, parsed: pd.Series, reading: Reading) -> pd.Series:
    """Remark on the cells that held something and became gaps."""
    parsed = parsed.reindex(cells.index)
    lost = cells[parsed.isna()].dropna()
    lost = lost[[not is_gap(str(cell).strip()) for cell in lost]]
    if len(lost):
        reading.remark(
            "unreadable_cells",
            f"Column {cells.name!r} has {len(lost):,} unreadable cell(s), taken as gaps; the first "
            f"is {str(lost.iloc[0])[:40]!r} on line {lost.index[0]}.",
        )
    return parsed
