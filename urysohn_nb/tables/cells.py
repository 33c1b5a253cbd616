"""What a piece of text spells: a gap, a number, a time stamp, a unit or a sampling step."""

import re
from collections.abc import Iterable

_GAP = re.compile(r"|-+|[–—?.]|[+-]?nan|n/?a|n\.a\.|null|none|nat|#(n/a|div/0!|[a-z]+[!?])", re.I)
_NUMBER = re.compile(
    r"([+\-−] {0,3})?(\d+([.,'’ \xa0\u202f]\d+)*[.,]?|[.,]\d+)([ed][+\-−]?\d+)?|[+-]?inf", re.I
)
_CLOCK = r"(\d+(\.| ?d(ays?)?,? ))?\d+:\d\d?(:\d\d?(:\d{3})?)?([.,]\d+)?( ?[ap]m)?"
DAY = r"(\d\d?[-/.]\d\d?|[a-z]{3} +\d\d?|\d\d?[- ][a-z]{3})\.?"  # of no year
WEEKDAY = r"(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9}\.? \d\d?, \d{4}"
)
STAMP = re.compile(
    rf"({WEEKDAY})?(({_DATE})(,?[T _/-]+\d.*)?|{DAY} +\d\d?:\d\d.*)|{_CLOCK}"
    r"|\d{4}-\d\d|\d{8}([T_-]\d{6}Z?|[T ]\d\d:[\d:.]+)",
    re.I,
)
# The parts of a duration such as 1h2m3.5s. Alone, 2m may as well be metres.
_PART = r"\d+(?:[.,]\d+)? ?(?:d|h|min|m|s|ms|[uµ]s) ?"
DURATION, DURATION_IN_PARTS = f"(?:{_PART})+", re.compile(f"(?:{_PART}){{2,}}")
_ONE_UNIT = (
    r"([pnuµμmcdhkMG]?(s|m|g|l|L|V|A|W|Wh|J|N|Nm|K|Pa|Hz|bar|rad|mol|Ω|[oO]hm)"
    r"|(?i:h|hrs?|hours?|days?|min|minutes|m?sec|(milli)?seconds?|volts?|amps?|meters?|metres?)"
    r"|(?i:deg ?[CF]?|rpm|ppm|psi|dBm?|counts?|%RH|percent|[lg]pm)|[°º] ?[CF]?|[CF%1])"
    r"(\^?-?[123]|[²³])?"
)
_UNIT = re.compile(rf"-|\[.*\]|\(.*\)|{_ONE_UNIT}([/*·. ]{_ONE_UNIT})*")
QUANTITY = re.compile(r"([+\-−]?[\d.,]*\d(?:[eE][+-]?\d+)?)\s?([^\d\s.,:+\-].{0,9})")
_ON = "on true yes open opened high running run active enabled ein an wahr ja vrai oui marche"
_OFF = "off false no closed close low stopped stop inactive disabled aus falsch nein faux non arrêt"
SWITCH = dict.fromkeys(_ON.split(), "1") | dict.fromkeys(_OFF.split(), "0")
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_SPELLINGS = {
    "ns": r"ns(ecs?)?|nanos(ec(ond)?s?)?",
    "us": r"[uµμ]s(ecs?)?|micros(ec(ond)?s?)?",
    "ms": r"ms(ecs?)?|millis(ec(ond)?s?)?|millitm",
    "s": r"s|secs?|sek|seg|sec[ou]nd[eio]?s?|sekunden?|segundos?|с|сек|秒",
    "min": r"mins?|minut[eio]?[sn]?|мин|分",
    "h": r"h|hrs?|hours?|std|stunden?|heures?|horas?|ч",
    "d": r"d|days?|tage?|jours?|d[ií]as?",
}
_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "sps": 1.0, "ksps": 1e3}
_HERTZ |= {
    f"{prefix}{samples}/s": factor
    for prefix, factor in {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}.items()
    for samples in ("s", "sa", "samples")
}
_STEP = (
    r"(sampl(e|ing)|scan|log(ging)?|time|[tx])[ _]?(interval|period|step|inc(r|rement)?)"
    r"|sampl(e|ing)[ _]?time|interval|increment|delta[ _]?[xt]|dt|t_?s|abtastzeit"
)
_RATE = r"(sampl(e|ing)|scan|log(ging)?)[ _]?(rate|freq(uency)?)|f_?s|abtastrate"
_SETTING = re.compile(
    rf"(?:^|(?<=[#%/,;|.\t\"])|(?<=  )) *(?:(?P<step>{_STEP})|(?P<rate>{_RATE})|rate)"
    r"(?:[ _]*[(\[]?(?P<unit_before>[a-zµμ/]+)[)\]]?)??_?"
    r"(?P<between>[ \t:=,;|\"]+)(?:ch\d:)?"
    r"(?:(?P<clock>\d+:\d\d:\d\d(?:\.\d+)?)|(?P<number>\d*[.,]?\d+(?:e[+-]?\d+)?))"
    r"(?:(?P<gap>[ \t,;|\"]*)[(\[]?(?P<unit_after>[a-zµμ/]+)(?![\w:=]))?",
    re.I,
)


def is_gap(cell: str) -> bool:
    return bool(_GAP.fullmatch(cell))


def is_value(cell: str) -> bool:
    """True for a number or a time stamp, however it is spelled."""
    return bool(_NUMBER.fullmatch(cell) or STAMP.fullmatch(cell))


def is_text(cell: str) -> bool:
    return not (is_gap(cell) or is_value(cell))


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell))


def unit_in(name: str) -> str:
    """The unit that a name holds in brackets, as "oven (°C)" does, or ""."""
    return next(
        filter(is_unit, re.findall(r"[(\[] *([^()\[\]]*[^()\[\]\d -]\d?) *[)\]]", name)), ""
    )


def is_quantity(cell: str) -> bool:
    """True for a number with its unit, such as 63,7% or 21.5 °C."""
    parts = QUANTITY.fullmatch(cell)
    return bool(parts and (is_unit(parts[2]) or (" " in cell and parts[2].isalpha())))


def is_reading(cell: str) -> bool:
    """True for a value, a number with its unit, a duration, or the state of a switch."""
    is_duration = bool(DURATION_IN_PARTS.fullmatch(cell))
    return is_value(cell) or cell.lower() in SWITCH or is_quantity(cell) or is_duration


def distinct(names: list[str]) -> list[str]:
    """The names, with _2, _3 and so on after those that repeat."""
    taken: dict[str, None] = {}
    for name in names:
        candidate, copies = name, 1
        while candidate in taken:
            copies += 1
            candidate = f"{name}_{copies}"
        taken[candidate] = None
    return list(taken)


def time_unit(word: str) -> str | None:
    """The key of `SECONDS` that `word` spells, if any."""
    return next(
        (u for u, spelt in _SPELLINGS.items() if re.fullmatch(rf"({spelt})\.?", word, re.I)), None
    )


def stated_step(settings: Iterable[str]) -> float | None:
    """The step in seconds from the first line such as "Ts 0.1" or "Sample rate: 2 kHz"."""
    found = (match for line in settings for match in _SETTING.finditer(line))
    return next(filter(None, map(_step, found)), None)


def _step(setting: re.Match[str]) -> float | None:
    if setting["clock"]:
        is_interval = setting["step"] and not setting["step"].lower().endswith(("time", "ts"))
        hours, minutes, seconds = map(float, setting["clock"].split(":"))
        return 3600 * hours + 60 * minutes + seconds if is_interval else None
    number = setting["number"]
    if "," in setting["between"] and '"' not in setting["between"]:
        number = number.partition(",")[0] or "0"  # that comma separates cells
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):  # a thousand, or one?
        return None
    value = float(number.replace(",", "."))
    unit = (setting["unit_before"] or setting["unit_after"] or "").lower()
    if not setting["unit_before"] and (setting["gap"] or "").strip(" "):
        unit = unit if unit in _HERTZ or time_unit(unit) else ""  # the next cell may be anything
    if setting["step"]:
        spelt = time_unit(unit or "s")
        return float(f"{value * SECONDS[spelt]:.12g}") if spelt else None
    if value and (unit in _HERTZ or (setting["rate"] and not unit)):
        return 1 / (value * _HERTZ[unit or "hz"])
    return None
