"""What one cell of a table looks like: a gap, a number, a time stamp or a unit."""

import re

_GAP = re.compile(r"|-+|[–—?.]|[+-]?nan|n/?a|n\.a\.|null|none|nat|#(n/a|div/0!|[a-z]+[!?])", re.I)
_NUMBER = re.compile(
    r"[+\-−]?(\d+([.,'’ \xa0\u202f]\d+)*[.,]?|[.,]\d+)([ed][+\-−]?\d+)?|[+-]?inf", re.I
)
CLOCK = re.compile(r"\d+:\d\d(:\d\d)?([.,]\d+)?( ?[ap]m)?", re.I)
DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9}\.? \d\d?, \d{4})(,?[T ]+\d.*)?|\d{4}-\d\d",
    re.I,
)
_ONE_UNIT = (
    r"([pnuµμmcdhkMG]?(s|m|g|l|L|V|A|W|Wh|J|N|Nm|K|Pa|Hz|bar|rad|mol|Ω|[oO]hm)"
    r"|(?i:h|min|sec|seconds?|volts?|amps?|deg ?[CF]?|rpm|ppm|psi|dBm?|counts?)|[°º] ?[CF]?|[CF%1])"
    r"(\^?-?[123]|[²³])?"
)
_UNIT = re.compile(rf"-|\[.*\]|\(.*\)|{_ONE_UNIT}([/*·. ]{_ONE_UNIT})*")


def is_gap(cell: str) -> bool:
    return bool(_GAP.fullmatch(cell))


def is_value(cell: str) -> bool:
    """True for a number or a time stamp, however it is spelled."""
    return any(kind.fullmatch(cell) for kind in (_NUMBER, DATE, CLOCK))


def is_text(cell: str) -> bool:
    return not (is_gap(cell) or is_value(cell))


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell))
