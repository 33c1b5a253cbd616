"""Abrupt changes that nothing explains: error codes, spikes, wrapped angles and jumps of level."""

import re
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from urysohn_nb.core.records import Records, record_spans
from urysohn_nb.core.signals import ages, standardised
from urysohn_nb.logs.quick_fit import Examined, lasting, past, resolution, weights

_MOST_CODES = 3  # at each end of a signal's range
_MANY_VALUES = 12
_RARE = 0.05  # of the rows: so few are no loss to a fit
_WAKE = 64  # rows after a move of the input, in which the output should answer
# The digits of -99.9, 8888, -999.25 (well logs), and the ends of integers of 8, 16 and 32 bits.
_CODE_DIGITS = re.compile(r"9{2,}|99925|8{4,}|7{4,}|12[78]|255|3276[678]|6553[456]|2147484|4294967")
_WINDOW = 7  # a median over so many readings passes steps, and ignores bursts of up to 3
_FEWEST_READINGS = 50
_HARMLESS = 0.05  # of the output's spread
_ORDER, _FITTED_ROWS = 4, 5000  # of a one-step prediction
_LASTING = 12  # readings after a jump of level
_MOST_JUMPS = 10
_LEAP = 3  # times the largest of the other steps
_PERIODS = np.sort([np.pi, 2 * np.pi, 24, 180, 360, *2.0 ** np.arange(8, 33, 2)])


def _fence(sizes: np.ndarray) -> float:
    """The size past which one of these is an outlier: 8 standard deviations of normal noise.

    It goes by how fast the bulk thins out, so it lies further off for a heavy tail, as rain has.
    """
    bulk, tail = np.quantile(sizes, [0.75, 0.93])
    return float(tail + 9.5 * (tail - bulk))


def _far_values(signal: np.ndarray) -> tuple[list[float], list[float]]:
    """Lone values beyond a signal's others: the sure codes, and those that may have a cause."""
    values, counts = np.unique(signal[~np.isnan(signal)], return_counts=True)
    if len(values) < 3:
        return [], []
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
    for i in np.flatnonzero(distances > 0):
        value, far = float(values[i]), distances[i] > (1 if many else 20)
        digits = f"{abs(value):.6e}".split("e")[0].replace(".", "").rstrip("0")
        is_usual = abs(value) >= 1e19 or (abs(value) > 9.5 and _CODE_DIGITS.fullmatch(digits))
        wrong_sign = many and value < 0 <= values[low]
        if is_usual and (far or (wrong_sign and value <= -99)):
            (doubtful if abs(value) < 999 and not wrong_sign else sure).append(value)
        elif many and counts[i] > 2 * np.quantile(counts, 0.1) and distances[i] > 0.25:
            doubtful.append(value)
    return sure, doubtful


def _zeros_are_lost_rows(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether x is 0 only in a few rows where y is too, although y otherwise follows it slowly."""
    lost, rest = x == 0, y[(y != 0) & ~np.isnan(y)]
    if not (0 < lost.mean() < _RARE and (y[lost] == 0).all() and len(rest) > _FEWEST_READINGS):
        return False
    if _LEAP * abs(np.diff(rest)).max() > min(np.ptp(rest), abs(rest).min()):
        return False
    x, y = (np.where(signal == 0, np.nan, signal) for signal in (x, y))
    return bool(np.nanvar(y - Examined(x[:, None], y, np.array([len(y)])).fit) < rest.var() / 2)


def input_codes(x: np.ndarray, outputs: np.ndarray) -> list[float]:
    """An input may well jump to a far value, above all to 0, but then some output answers."""
    sure, doubtful = _far_values(x)
    for value in doubtful:
        others, wake = x[x != value], np.convolve(x == value, np.ones(_WAKE))[: len(x)] > 0
        middle = np.nanmedian(others)
        if value == 0 or wake.all() or abs(value - middle) < 10 * np.nanstd(others):
            continue
        swings = [np.abs(y - np.nanmedian(y)) for y in outputs.T]
        answered = any(np.fmax.reduce(s[wake]) > 1.5 * np.fmax.reduce(s[~wake]) for s in swings)
        if not answered or value < 0 < np.nanmin(others):
            sure.append(value)
    return sorted(sure + [0.0] * any(_zeros_are_lost_rows(x, y) for y in outputs.T))


def _steps(log: Records) -> np.ndarray:
    """By how much each reading differs from the one before; 0 after a gap."""
    known, steps = ~np.isnan(log.y), np.zeros(len(log))
    steps[known] = np.diff(log.y[known], prepend=0) * _follows(log)
    return steps


@np.errstate(all="ignore")
def _leaps(log: Records, suspects: np.ndarray) -> np.ndarray:
    """Marks the suspect rows that y reaches by a far larger step than any other row."""
    steps, changes = abs(_steps(log)), np.diff(log.x, axis=0, prepend=np.nan)
    moves = np.fmax(np.c_[changes, -changes], 0)  # a plant may answer rises and falls unlike
    moves[ages(log.lengths) == 0] = 0
    if moves.size and not moves.any():  # a constant input may have stepped in row 0
        return np.zeros(len(log), bool)
    sizes = steps / (_LEAP * steps[~suspects].max(initial=0) or np.inf)
    # An input's move that is as far out of the ordinary, shortly before, may be the cause.
    reach = min(len(log) // 10, _WAKE) + 1
    before = np.convolve(sizes > 1, np.ones(reach))[reach - 1 :] > 0
    own, usual = (moves[rows].max(axis=0, initial=0) for rows in (before, ~before))
    return sizes > np.nanmax([1, *own / usual])


def output_codes(log: Examined) -> list[float]:
    """A far value is a reading if the input says when it comes, as when a pump is off."""
    sure, doubtful = _far_values(log.y)
    for value in doubtful:
        rows = log.y == value
        fitted = log.without(np.isin(log.y, sure)).fit[rows].mean()
        foretold = abs(fitted - value) < abs(fitted - np.nanmedian(log.y[~rows]))
        foretold &= not _leaps(log, rows | np.roll(rows, 1)).any()  # a fit can learn a few by heart
        if not (foretold or log.at_first_rest[rows].all() or _may_be_response(log.without(rows))):
            sure.append(value)
    return sorted(sure)


def _stand_out(sizes: np.ndarray, fitted: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each size in fences. A small fit is furthest off where the plant moves most."""
    least = max(_HARMLESS * np.ptp(np.quantile(y, [0.05, 0.95])) / 3, 3.5 * resolution(y))
    motion = maximum_filter1d(np.abs(np.diff(fitted, prepend=fitted[0])), _WINDOW)
    brisk = motion > np.quantile(motion, 0.97)
    misfit = np.quantile(sizes[brisk] / motion[brisk], 0.8) if brisk.any() else 0.0
    scores = sizes / np.maximum(max(_fence(sizes[y > y.min()]), least), 4.5 * misfit * motion)
    # A sensor's faults come at any time. Jumps that all come amid motion are likely the plant's.
    if (motion[scores > 1] > np.quantile(motion, 0.7)).all():
        scores[sizes < min(3, 30 * misfit) * motion] = 0
    return scores


def _may_be_response(rest: Examined) -> bool:
    """Whether the rest of y has nothing to show for pulses, as after a long dead time."""
    moves = np.mean(np.abs(np.diff(rest.x, axis=0)) > 0.1 * np.nanstd(rest.x, axis=0), axis=0)
    y, error = rest.y[~np.isnan(rest.y)], rest.y - rest.fit
    is_idle = min(np.diff(y).var(), np.nanvar(error)) >= 0.5 * y.var() - 1e-24 * np.mean(y**2)
    return bool(is_idle and ((moves > 0) & (moves < 0.5)).any())


def _off_median(signal: np.ndarray) -> np.ndarray:
    return np.abs(signal - median_filter(signal, _WINDOW, mode="mirror"))


def _is_abrupt(error: np.ndarray, row: int, size: float) -> bool:
    """Whether it takes one step to get there and one to get back, unlike the steps around."""
    steps = np.abs(np.diff(error[max(row - 8, 0) : row + 9]))
    before, after = np.split(steps, [min(row, 8)])
    edge = min(side.max(initial=0) for side in (before[-3:], after[:3]) if len(side))
    return bool(edge > 0.7 * size and size > 5 * np.median(steps))


def _excursions(log: Examined) -> np.ndarray:
    """Marks the rows at which y leaves the fit and comes back. They spoil it, so it is remade."""
    spikes, rows = np.zeros(len(log), bool), np.flatnonzero(~np.isnan(log.y))
    y = log.y[rows]
    if np.count_nonzero(y > y.min(initial=np.inf)) < _FEWEST_READINGS:
        return spikes  # an output that is nearly always at rest lives by its spikes
    own, spread = _off_median(y), np.ptp(np.quantile(y, [0.05, 0.95])) / 3
    # At a record's start the plant may be anywhere, and fall steeply from there.
    judged = (ages(log.lengths)[rows] > 3) & (~log.unsure[rows] | (own > _fence(own) / 2))
    # The fit would take a spike soon after a lone step for its effect, so the worst start out.
    if (worst := own > 3 * spread).any() and not any(_off_median(x).any() for x in log.x.T):
        spikes[rows] = worst
    for _ in range(3):
        fitted = log.without(spikes).fit[rows]
        error = y - fitted
        sizes = _off_median(error)
        found = judged & (_stand_out(sizes, fitted, y) > 1) & (own > 0.3 * sizes)
        for at in np.flatnonzero(found).tolist():  # a small one must show without the fit, too
            shows = sizes[at] > spread / 2 or _is_abrupt(y, at, sizes[at])
            found[at] = shows and _is_abrupt(error, at, sizes[at])
        if np.array_equal(found, spikes[rows]):
            break
        spikes[rows] = found
    return spikes


def _loose_ends(log: Records) -> np.ndarray:
    """Marks a record's few first or last readings, where no fit can judge, if they lie past a leap.

    A logger often writes zeros before it has a reading, and after; or its filter starts from 0.
    """
    age, length = ages(log.lengths), log.lengths.repeat(log.lengths)
    ends = (np.minimum(age, length - age) <= _RARE * length + 2) & (length >= _FEWEST_READINGS)
    loose, rows = np.zeros(len(log), bool), np.flatnonzero(_leaps(log, ends))
    if not len(rows):
        return loose
    # A plant may start anywhere, but then it closes in at its own pace.
    inner, steps = log.y[~ends & ~np.isnan(log.y)], _steps(log)[rows]
    pace = min(_LEAP * abs(np.diff(inner)).max(initial=0) / (np.ptp(inner) or 1), 2 / 3)
    too_quick = abs(steps) > pace * abs(np.median(inner) - log.y[rows] + steps)
    for row, start, is_quick in zip(rows, rows - age[rows], too_quick, strict=True):
        if age[row] > length[row] / 2:
            loose[row : start + length[row]] = True
        elif is_quick:
            loose[start:row] = True
    return loose & ~np.isnan(log.y)


def spike_rows(log: Examined) -> np.ndarray:
    spikes = _excursions(log)
    spikes |= _loose_ends(log.without(spikes))
    return spikes & (spikes.any() and not _may_be_response(log.without(spikes)))


def _follows(log: Records) -> np.ndarray:
    """Marks the readings that come soon after another in their record, and not after a gap."""
    known = np.flatnonzero(~np.isnan(log.y))
    apart = np.diff(known, prepend=-len(log))
    return (apart <= 4 * np.median(apart)) & (apart <= ages(log.lengths)[known])


def _shifts(log: Examined) -> np.ndarray:
    """The lasting shift of y at each row that would best explain the next few readings.

    This is Tsay's statistic for a level shift: a matched filter on the errors of a one-step
    prediction. y's own past makes up for a fit that misses slow effects, and the fit for noise.
    """
    from scipy.signal import lfilter  # slow to import

    known, fit = np.flatnonzero(~np.isnan(log.y)), standardised(log.fit)
    signals = [standardised(s)[known] for s in (log.y, fit, fit**2, fit**2 * fit, *log.inputs)]
    whole = lasting(_follows(log), _ORDER - 1) & ~log.unsure[known]
    rows, shifts = np.flatnonzero(whole), np.zeros(len(log))
    if len(rows) < _FEWEST_READINGS:
        return shifts
    some = rows[:: len(rows) // _FITTED_ROWS + 1]
    table = np.hstack([past(signal, some + 1, _ORDER + 1) for signal in signals])
    table -= table.mean(axis=0)
    filters = np.r_[1, -weights(table[:, 1:], table[:, 0])].reshape(len(signals), -1)
    errors: Any = sum(lfilter(taps, 1, s) for taps, s in zip(filters, signals, strict=True))
    errors = (errors - errors[rows].mean()) * whole * np.nanstd(log.y)
    trace = lfilter(filters[0], 1, np.ones(_LASTING))  # that a shift of 1 leaves in the errors
    matched = np.correlate(errors, trace, "valid") / (trace @ trace)
    shifts[known[: len(matched)]] = matched * whole[: len(matched)]
    return shifts


def _lone_leaps(log: Records) -> np.ndarray:
    """The rows of a few steps that are far larger than all others."""
    steps = abs(_steps(log))
    largest = -np.sort(-steps)[: _MOST_JUMPS + 1]
    least = largest[:-1][largest[:-1] > _LEAP * largest[1:]].min(initial=np.inf)
    return np.flatnonzero(_leaps(log, steps >= least))


def level_jumps(log: Examined, passes: int = 3) -> np.ndarray:
    """By how much y's level jumps at each row, with no cause in the input."""
    from scipy.signal import find_peaks  # slow to import

    def without(rows: np.ndarray, sizes: np.ndarray) -> Examined:
        return log.less(np.cumsum(np.bincount(rows, sizes, len(log))))

    jumps = np.zeros(len(log))
    if not log.x.size or not passes:
        return jumps
    moves = np.cumsum((np.abs(np.diff(log.x, axis=0, prepend=log.x[:1])) > 0).any(axis=1))
    # These go first, as they would spoil every fit; unless each move may have had one for answer.
    if 0 < len(rows := _lone_leaps(log)) < moves[-1] / 2:
        steady = without(rows, sizes := _steps(log)[rows])
        if not _may_be_response(steady):
            return np.bincount(rows, sizes, len(log)) + level_jumps(steady, passes - 1)
    if not (shifts := _shifts(log)).any():
        return jumps
    least = max(0.6 * _fence(np.abs(shifts[shifts != 0])), 0.4 * np.abs(shifts).max())
    rows, digit = find_peaks(np.abs(shifts), least, distance=_LASTING)[0], resolution(log.y)
    # y's first move, after the input's first, is its answer, however long the dead time.
    rows = rows[~(log.at_first_rest[rows - 1] & (moves[rows] > 0) & (moves[rows] < 3))]
    if not 0 < len(rows) <= _MOST_JUMPS:
        return jumps
    sizes = shifts[rows] + _shifts(without(rows, shifts[rows]))[rows]  # they spoilt the first fit
    steady = without(rows, digit * np.round(sizes / digit))
    if _may_be_response(steady):
        return jumps
    # A misfit jumps too, but it does so often, and soon comes back.
    others = np.abs(_shifts(steady))
    jumps[rows] = sizes * (np.abs(sizes) > max(4 * others.max(), 0.3 * np.nanstd(steady.y)))
    if np.nanvar(steady.y - steady.fit) < 0.7 * np.nanvar(log.y - log.fit):
        moves = np.diff([np.nanmedian(part) for part in np.split(log.y - steady.fit, rows)])
        lasts = (moves / sizes > 0.5) & (np.abs(sizes) > _fence(others))
        jumps[rows[lasts]] = moves[lasts]
        if lasts.any():  # they may have hidden smaller ones
            jumps += level_jumps(log.less(np.cumsum(jumps)), passes - 1)
    return jumps


def wrap_period(log: Records) -> float | None:
    """The period, if y leaves one end of its range only to go straight on from the other."""
    y = log.y[~np.isnan(log.y)]
    if len(y) < _FEWEST_READINGS or not (span := np.ptp(y)):
        return None
    wraps = (np.abs(np.diff(y)) > span / 2) & _follows(log)[1:]
    if not wraps[1:].any():
        return None
    periods = _PERIODS[(0.9999 * span <= _PERIODS) & (1.25 * span > _PERIODS)].tolist()[:1]
    if np.histogram(y, 8)[0].min() > len(y) / 30:  # all the way round, so any round period will do
        unit = 10 ** np.floor(np.log10(span) - 1)
        periods.append(float(f"{np.ceil(span / unit) * unit:.2g}"))
    for period in periods:
        bends = np.abs(np.diff(np.unwrap(y, period=period), 2))
        usual = np.quantile(bends, 0.9)
        if np.median(bends[wraps[1:]]) < 2 * usual + 1e-9 * period < period / 5:
            return period
    return None


def unwrapped(log: Records, period: float) -> np.ndarray:
    """`np.unwrap` for each record, across gaps."""
    y = log.y.copy()
    for start, stop in record_spans(log.lengths):
        known = start + np.flatnonzero(~np.isnan(y[start:stop]))
        y[known] = np.unwrap(y[known], period=period)
    return y
