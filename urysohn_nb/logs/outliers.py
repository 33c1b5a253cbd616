"""Abrupt changes that nothing explains: spikes, wrapped angles and jumps of level."""

from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from urysohn_nb.core.records import Records, record_spans
from urysohn_nb.core.signals import ages, standardised
from urysohn_nb.logs.quick_fit import Examined, lasting, past, resolution, weights

RARE = 0.05  # of the rows: so few are no loss to a fit
_WAKE = 64  # rows after a move of the input, in which the output should answer
_WINDOW = 7  # a median over so many readings passes steps, and ignores bursts of up to 3
FEWEST_READINGS = 50
_HARMLESS = 0.05  # of the output's spread
_ORDER, _FITTED_ROWS = 4, 5000  # of a one-step prediction
_LASTING = 12  # readings after a jump of level
_MOST_JUMPS = 10
LEAP = 3  # times the largest of the other steps
_PERIODS = np.sort([np.pi, 2 * np.pi, 24, 180, 360, *2.0 ** np.arange(8, 33, 2)])


def _fence(sizes: np.ndarray) -> float:
    """The size past which one of these is an outlier: 8 standard deviations of normal noise.

    It goes by how fast the bulk thins out, so it lies further off for a heavy tail, as rain has.
    """
    bulk, tail = np.quantile(sizes, [0.75, 0.93])
    return float(tail + 9.5 * (tail - bulk))


def _steps(log: Records) -> np.ndarray:
    """By how much each reading differs from the one before; 0 after a gap."""
    known, steps = ~np.isnan(log.y), np.zeros(len(log))
    steps[known] = np.diff(log.y[known], prepend=0) * _follows(log)
    return steps


@np.errstate(all="ignore")
def leaps(log: Records, suspects: np.ndarray) -> np.ndarray:
    """Marks the suspect rows that y reaches by a far larger step than any other row."""
    steps, changes = abs(_steps(log)), np.diff(log.x, axis=0, prepend=np.nan)
    moves = np.fmax(np.c_[changes, -changes], 0)  # a plant may answer rises and falls unlike
    moves[ages(log.lengths) == 0] = 0
    if moves.size and not moves.any():  # a constant input may have stepped in row 0
        return np.zeros(len(log), bool)
    sizes = steps / (LEAP * steps[~suspects].max(initial=0) or np.inf)
    # An input's move that is as far out of the ordinary, shortly before, may be the cause.
    reach = min(len(log) // 10, _WAKE) + 1
    before = np.convolve(sizes > 1, np.ones(reach))[reach - 1 :] > 0
    own, usual = (moves[rows].max(axis=0, initial=0) for rows in (before & (sizes <= 1), ~before))
    # An answer within the row would show at the input's other moves too, be they up or down.
    moves = np.maximum(*np.hsplit(moves, 2))
    at_once, others = (moves[rows].max(axis=0, initial=0) for rows in (sizes > 1, sizes <= 1))
    return sizes > np.nanmax([1, *own / usual, *at_once / others])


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


def may_be_response(rest: Examined) -> bool:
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
    if np.count_nonzero(y > y.min(initial=np.inf)) < FEWEST_READINGS:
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
    ends = (np.minimum(age, length - age) <= RARE * length + 2) & (length >= FEWEST_READINGS)
    loose, rows = np.zeros(len(log), bool), np.flatnonzero(leaps(log, ends))
    if not len(rows):
        return loose
    # A plant may start anywhere, but then it closes in at its own pace.
    inner, steps = log.y[~ends & ~np.isnan(log.y)], _steps(log)[rows]
    pace = min(LEAP * abs(np.diff(inner)).max(initial=0) / (np.ptp(inner) or 1), 2 / 3)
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
    return spikes & (spikes.any() and not may_be_response(log.without(spikes)))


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
    if len(rows) < FEWEST_READINGS:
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


def lone_leaps(log: Records) -> np.ndarray:
    """y's few steps that are far larger than all others; 0 in the other rows."""
    sizes = abs(steps := _steps(log))
    largest = -np.sort(-sizes)[: _MOST_JUMPS + 1]
    least = largest[:-1][largest[:-1] > LEAP * largest[1:]].min(initial=np.inf)
    return steps * leaps(log, sizes >= least)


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
    if 0 < np.count_nonzero(lone := lone_leaps(log)) < moves[-1] / 2:
        steady = log.less(np.cumsum(lone))
        if not may_be_response(steady):
            return lone + level_jumps(steady, passes - 1)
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
    if may_be_response(steady):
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
    if len(y) < FEWEST_READINGS or not (span := np.ptp(y)):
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
