"""Values that stand for "no reading", such as -999, or a 0 that the plant never felt."""

import re

import numpy as np

from urysohn_nb.core.hyperparameters import DECISIVE
from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import ages, bridged
from urysohn_nb.logs.outliers import FEWEST_READINGS, LEAP, RARE, leaps, may_be_response
from urysohn_nb.logs.quick_fit import Examined, evidence_of_lags

_MOST_CODES = 3  # at each end of a signal's range
_MANY_VALUES = 12
# The digits of -99.9, 8888, -999.25 (well logs), and the ends of integers of 8, 16 and 32 bits.
_CODE_DIGITS = re.compile(r"9{2,}|99925|8{4,}|7{4,}|12[78]|255|3276[678]|6553[456]|2147484|4294967")


def _far_values(signal: np.ndarray) -> tuple[list[float], list[float], list[float]]:
    """Those beyond a signal's others: sure codes, likely ones, and those that are merely far."""
    values, counts = np.unique(signal[~np.isnan(signal)], return_counts=True)
    if len(values) < 3:
        return [], [], []
    ends = min(_MOST_CODES, (len(values) - 2) // 2)
    low, high = ends, len(values) - 1 - ends
    if not ends:  # a switch and one more value: the pair that lies closer is the switch
        low = int(np.diff(values).argmin())
        high = low + 1
    while True:  # the rest grows outward over whatever lies close to it
        close = 0.05 * (values[high] - values[low])
        if low > 0 and values[low] - values[low - 1] <= close:
            low -= 1
        elif high < len(values) - 1 and values[high + 1] - values[high] <= close:
            high += 1
        else:
            break
    distances = np.maximum(values[low] - values, values - values[high])
    distances /= values[high] - values[low]
    many = high - low >= _MANY_VALUES
    sure: list[float] = []
    doubtful: list[float] = []
    lone: list[float] = []
    for i in np.flatnonzero(distances > 0):
        value, far = float(values[i]), distances[i] > (1 if many else 20)
        digits = f"{abs(value):.6e}".split("e")[0].replace(".", "").rstrip("0")
        is_usual = abs(value) >= 1e19 or (abs(value) > 9.5 and _CODE_DIGITS.fullmatch(digits))
        wrong_sign = many and value < 0 <= values[low]
        if is_usual and (far or (wrong_sign and value <= -99)):
            (doubtful if abs(value) < 999 and not wrong_sign else sure).append(value)
        elif many and counts[i] > 2 * np.quantile(counts, 0.1) and distances[i] > 0.25:
            doubtful.append(value)
        elif distances[i] > 0.5:
            lone.append(value)
    return sure, doubtful, lone


def _zeros_are_lost_rows(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether x is 0 only in a few rows where y is too, although y otherwise follows it slowly."""
    lost, rest = x == 0, y[(y != 0) & ~np.isnan(y)]
    if not (0 < lost.mean() < RARE and (y[lost] == 0).all() and len(rest) > FEWEST_READINGS):
        return False
    if LEAP * abs(np.diff(rest)).max() > min(np.ptp(rest), abs(rest).min()):
        return False
    x, y = (np.where(signal == 0, np.nan, signal) for signal in (x, y))
    return bool(np.nanvar(y - Examined(x[:, None], y, np.array([len(y)])).fit) < rest.var() / 2)


def _unanswered(log: Records, column: int, sure: list[float], values: list[float]) -> list[float]:
    """Those for which the evidence is against the usual answer, and not for one of another size."""
    x, others = log.x[:, column], list(map(bridged, np.delete(log.x, column, axis=1).T))
    rest, found = bridged(np.where(np.isin(x, sure + values), np.nan, x)), []
    if not (values and np.ptp(rest)):
        return []
    y = np.column_stack([np.where(np.isin(y, _far_values(y)[0]), np.nan, y) for y in log.outputs.T])

    def evidence(*own: np.ndarray) -> float:
        return evidence_of_lags(Records(np.column_stack([*own, *others]), y, log.lengths))

    unfelt = evidence(rest)
    for value in values:
        moves = (x == value) * (value - rest)
        is_missed = evidence(rest + moves) < unfelt - DECISIVE
        if is_missed and evidence(rest, moves) < unfelt + DECISIVE:
            found.append(value)
    return found if found == values else _unanswered(log, column, sure, found)  # among true moves


def input_codes(log: Records, column: int) -> list[float]:
    """An input may well go to a far value, above all to 0, but then some output answers."""
    x = log.x[:, column]
    sure, doubtful, lone = _far_values(x)
    sure += [0.0] * any(_zeros_are_lost_rows(x, y) for y in log.outputs.T)
    # The answer to a record's first value cannot be told from how the plant started.
    changes = np.cumsum(np.diff(x, prepend=np.nan) != 0)
    later, suspects = x[changes > changes[np.arange(len(x)) - ages(log.lengths)]], []
    for value in sorted({*doubtful, *lone} - {*sure}):
        others = x[~np.isin(x, [value, *sure])]
        is_likely = bool(value and value in doubtful)
        if is_likely and value < -np.nanmax(others) < 0 < np.nanmin(others):
            sure.append(value)
        elif abs(value - np.nanmedian(others)) > 3 * np.nanstd(others):
            suspects += [value] * int(is_likely or 0 < np.sum(later == value) < RARE * len(x))
    return sorted({*sure, *_unanswered(log, column, sure, suspects)})


def output_codes(log: Examined) -> list[float]:
    """A far value is a reading if the input says when it comes, as when a pump is off."""
    sure, doubtful, _ = _far_values(log.y)
    for value in doubtful:
        rows = log.y == value
        fitted = log.without(np.isin(log.y, sure)).fit[rows].mean()
        foretold = abs(fitted - value) < abs(fitted - np.nanmedian(log.y[~rows]))
        foretold &= not leaps(log, rows | np.roll(rows, 1)).any()  # a fit can learn a few by heart
        if not (foretold or log.at_first_rest[rows].all() or may_be_response(log.without(rows))):
            sure.append(value)
    return sorted(sure)
