"""Readings that say nothing new: at a sensor's limit, frozen, filled in, or written twice."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import ages, bridged, distinct, standardised
from urysohn_nb.logs.quick_fit import Examined, resolution, unexplained

_SHORTEST_STRETCH = 8  # readings
_FEWEST_READINGS = 30
_FEWEST_VALUES = 12  # an output with fewer is a set of states, not a reading


def _runs(changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the length of each run of equal values."""
    starts = np.flatnonzero(changes)
    return starts, np.diff(starts, append=len(changes))


def _changes(signals: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Marks the rows that differ from the one before, or open a record."""
    differs = np.diff(signals, axis=0, prepend=np.nan) != 0
    return differs.reshape(len(signals), -1).any(axis=1) | (ages(lengths) == 0)


def _stands_out(count: Any, usual: Any) -> Any:
    return count >= 2.5 * usual + 3 * np.sqrt(usual)


def piles(y: np.ndarray) -> list[float | None]:
    """The lowest and the highest value, each if far more samples are on it than just inside."""
    y = y[~np.isnan(y)]
    starts, sizes = _runs(np.diff(y, prepend=np.nan) != 0)
    inside = (y[starts] > y.min(initial=np.inf)) & (y[starts] < y.max(initial=-np.inf))
    frozen = np.flatnonzero(inside & (sizes >= _SHORTEST_STRETCH))
    sizes[frozen[np.argsort(sizes[frozen])[-3:]]] = 1  # a few long runs may be a frozen sensor's
    values, counts = np.unique(np.repeat(y[starts], sizes), return_counts=True)
    if len(values) < _FEWEST_VALUES:
        return [None, None]
    # An output that also rests on values in mid-range has no noise, and its piles prove nothing.
    rests = counts[1:-1][_stands_out(counts[1:-1], np.maximum(counts[:-2], counts[2:]))]
    fewest = max(4 * rests.max(initial=0), 0.003 * counts.sum())
    found: list[float | None] = []
    for ends, tally in ((values, counts), (values[::-1], counts[::-1])):
        near = np.abs(ends[1:] - ends[0]) <= 1e-4 * np.ptp(values)
        usual = max(tally[1:][near].sum(), tally[1:6].max())
        slows = (np.diff(tally[1:6]) <= 0).all() and tally[1] > 2 * tally[5]
        settles = slows or _stands_out(tally[1:3].sum(), tally[6:8].sum())  # towards the end
        is_pile = tally[0] >= fewest and _stands_out(tally[0], usual) and not settles
        found.append(float(ends[0]) if is_pile else None)
    return found


def _state_stops(log: Examined, limit: float, on_limits: np.ndarray) -> bool:
    """Whether the output leaves the limit just as if nothing lay beyond, as a full tank does.

    Behind a clipped sensor the true value is further out, which spoils a one-step prediction.
    """
    signals = [standardised(bridged(log.y)), *log.inputs]
    free = ~on_limits & ~np.isnan(log.y) & (ages(log.lengths) > 1)
    leaving = np.flatnonzero(free & np.roll(log.y == limit, 1))
    inside = np.flatnonzero(free & np.roll(free, 1))
    if not len(leaving) or len(inside) < 50:
        return False

    def terms(rows: np.ndarray) -> np.ndarray:
        values = [signals[0][rows - 1], *(x[rows - lag] for x in signals[1:] for lag in (0, 1))]
        return np.column_stack([value**power for value in values for power in range(4)])

    y, inside = signals[0], inside[:: len(inside) // 20_000 + 1]
    law = np.linalg.lstsq(terms(inside), y[inside], rcond=1e-9)[0]
    missed, usual = (np.abs(y[rows] - terms(rows) @ law).mean() for rows in (leaving, inside))
    step = np.abs(y[leaving] - y[leaving - 1]).mean()
    return bool(law[1] > 0.5 and usual < 0.02 and missed < max(0.1 * step, min(10 * usual, 0.005)))


def _would_go_on(log: Examined, others: Examined, limit: float, is_pile: bool) -> bool:
    """Whether a fit to the `others`, which are not on a limit, takes y past this one.

    A clear pile is a limit unless the fit stops there too. A coarse sensor piles samples on every
    value, so there the fit must go well beyond.
    """
    span, outward = np.ptp(distinct(log.y)), np.sign(limit - np.nanmean(log.y))
    beyond = outward * (others.fit[(log.y == limit) & ~others.unsure] - limit) / span
    if not len(beyond):
        return is_pile
    if not is_pile:
        return beyond.mean() > max(np.nanstd(others.y - others.fit), resolution(log.y)) / span
    close = min(np.nanstd(log.y - others.sure_fit) / span, beyond.std()) < 0.02
    return not (close and np.quantile(beyond, 0.75) < 0.02 and beyond.mean() < 0.01)


def clipped_limits(log: Examined) -> list[float | None]:
    """The ends of y's range at which it sticks for no reason of the plant's, such as a rest."""
    log = log.without(frozen_rows(log))  # which would spoil the fit, and pass for a rest
    y = np.where(log.at_first_rest, np.nan, log.y)
    piled, values = piles(y), distinct(y)
    if not log.x.size or len(values) < _FEWEST_VALUES:
        return piled

    def is_limit(end: float) -> bool:
        on_limits = np.isin(log.y, [end, *(pile for pile in piled if pile is not None)])
        return (
            (end in piled or np.sum(y == end) >= max(_SHORTEST_STRETCH, 0.02 * len(y)))
            and _would_go_on(log, log.without(on_limits), end, end in piled)
            and not _state_stops(log, end, on_limits)
        )

    return [end if is_limit(end) else None for end in values[[0, -1]].tolist()]


def frozen_rows(log: Examined) -> np.ndarray:
    """Marks long runs of one reading, during which the input should have moved the output."""
    frozen, rows = np.zeros(len(log), bool), np.flatnonzero(~np.isnan(log.y))
    if len(rows) < _FEWEST_READINGS:
        return frozen
    y = log.y[rows]
    starts, sizes = _runs(np.diff(y, prepend=np.nan) != 0)
    usual = np.quantile(sizes, 0.95, method="lower")
    # A run on the lowest or highest value is a limit, of the sensor or of the plant, unless y is
    # there only once, and leaves with a far greater leap than it came.
    long, leaps = np.ones(len(starts), bool), abs(np.diff(y[starts], prepend=np.nan, append=np.nan))
    for on_end in y[starts] == y.min(), y[starts] == y.max():
        long[on_end] = (on_end.sum() == 1) & (leaps[1:] > 3 * leaps[:-1])[on_end]
    long &= sizes >= max(_SHORTEST_STRETCH, 4 * usual)
    # A value that the output keeps coming back to rest on is a dead zone's.
    rests, visits = np.unique(y[starts[sizes > usual]], return_counts=True)
    long &= ~np.isin(y[starts], rests[visits > 3])
    long &= ages(log.lengths)[rows[starts]] > 0  # a plant may start at rest, behind a dead time
    suspect = np.repeat(long, sizes)
    if not 0 < suspect.mean() < 0.7:
        return frozen
    frozen[rows[suspect]], step = True, resolution(y)
    fitted, inputs = log.without(frozen).fit[rows], np.reshape(log.inputs, (-1, len(log))).T
    # A noisy sensor never repeats itself for long; a quiet one does whenever the plant is still.
    noisy = usual <= 2 and np.mean(np.diff(np.sign(np.diff(y[~suspect], 4))) != 0) > 0.6
    least = max((y - fitted)[~suspect].std() * (0.5 if noisy else 3), 1.5 * step, 0.01 * y.std())
    for start, size in zip(starts[long], sizes[long], strict=True):
        during, end = slice(start, start + size), slice(start + size - 1, start + size + 4)
        after, due = np.abs(np.diff(y[end])), np.abs(np.diff(fitted[end]))
        # Any two of these will do, as each may deceive: the fit does for a servo at rest.
        driven = (inputs[rows[during][: -size // 4]].std(axis=0) > 0.3).any()
        should_move = fitted[during].std() > least
        leaps_back = len(after) > 1 and after[0] > 3 * max(np.median(after[1:]), due[0], step)
        falls_silent = noisy and size > 20 and len(after) > 0
        signs = np.sum([driven, should_move, leaps_back])
        frozen[rows[during]] = signs > 1 or (falls_silent and (driven or not log.x.size))
        frozen[rows[start]] = False  # the first reading was a true one
    return frozen


def _is_static(log: Examined) -> bool:
    """Whether the present input all but fixes the output, which then rests whenever it does."""
    known = np.flatnonzero(~np.isnan(log.y))[:5000]
    powers = [x[known] ** power for x in log.inputs for power in range(1, 8)]
    table = np.column_stack([np.ones(len(known)), *powers])
    return bool(unexplained(standardised(log.y[known]), table).std() < 0.03)


def _rhythm(sizes: np.ndarray) -> float:
    """The rows between two changes, if those come at a steady pace; else 1."""
    if len(sizes) < _FEWEST_READINGS or np.mean(sizes == 1) > 0.1:
        return 1.0
    shortest = int(np.quantile(sizes, 0.2, method="lower"))
    # A coarse sensor may give the same reading twice, so a run may last several periods.
    for period in range(shortest, 1, -1):
        if np.mean(sizes % period == 0) > 0.95:
            return float(period)
    # The sensor's clock need not be the logger's.
    steady = np.abs(sizes - np.median(sizes)) <= max(1, 0.1 * np.median(sizes))
    return float(sizes[steady].mean()) if steady.mean() > 0.85 else 1.0


def hold_period(log: Records) -> float:
    """For how many rows each reading of the output is repeated: 1 if it is not."""
    changes = _changes(log.y, log.lengths)
    starts, sizes = _runs(changes)
    period = _rhythm(sizes[~np.isnan(log.y[starts])][1:-1])
    if period > 1 and log.x.size:
        # An output without noise may just follow an input that steps at this pace.
        moves = _changes(np.nan_to_num(log.x), log.lengths)
        holds = _runs(moves)[1][1:-1]
        if _rhythm(holds) > 0.9 * period and changes.sum() < 1.1 * moves.sum():
            return 1.0
        # An input that moves at odd times, but only ever with the output: whole rows repeat.
        if len(set(holds)) > 3 and changes[moves].all():
            return 1.0
    return period


def _interpolated_rows(log: Examined) -> np.ndarray:
    """Marks the rows on sloping straight lines, if y is many such, with sharp corners between."""
    rows, none = np.arange(len(log)), np.zeros(len(log), bool)
    slopes = np.where(ages(log.lengths) > 0, np.diff(log.y, prepend=np.nan), np.nan)
    turns = abs(np.diff(slopes, append=np.nan))
    rounding = 4e-7 * np.nanmax(abs(log.y), initial=0)  # of a turn, in single precision
    last_digit = turns[turns > rounding].min(initial=np.inf)
    if np.mean(abs(turns - last_digit) < rounding) > 0.05:  # it was written with fewer digits
        rounding += 2 * last_digit
    ends = ~(turns <= rounding) & ~np.isnan(log.y)
    on_line = abs(log.y - np.interp(rows, rows[ends], log.y[ends])) <= rounding
    between = on_line & ~ends & (abs(slopes) > rounding)
    if np.sum(between[1:] & ends[:-1]) < max(_FEWEST_VALUES, ends.sum() / 3):
        return none
    if np.nanmedian(turns[ends]) < 5 * rounding:
        return none
    # An integrator without noise draws such lines too, at a slope that its input fixes.
    missed = slopes - Examined(log.x, slopes, log.lengths).sure_fit
    return between if np.nanmedian(abs(missed)) > 0.01 * np.nanstd(slopes) else none


def filled_rows(log: Examined) -> np.ndarray:
    """Marks the rows between two readings, where a logger has repeated one or interpolated."""
    if (period := hold_period(log)) == 1:
        return _interpolated_rows(log)
    since = ages(_runs(_changes(log.y, log.lengths))[1])
    return since % round(period) > 0 if float(period).is_integer() else since > 0


def _doubled_rows(log: Examined) -> np.ndarray:
    """Rows equal to the one before, if there are more than a resting plant or chance explains."""
    x_rests = ~_changes(np.nan_to_num(log.x), log.lengths) if log.x.size else ages(log.lengths) > 0
    y_rests = ~_changes(log.y, log.lengths)
    doubled, none = x_rests & y_rests, np.zeros(len(log), bool)
    if not log.x.size and doubled.mean() > 0.25:
        return none  # a series of steps
    # Only repeats amid brisk motion count: a slow or coarse reading repeats by itself.
    step, moves = resolution(log.y), np.abs(np.diff(log.y, prepend=np.nan, append=np.nan))
    brisk = max(3.5 * step, 1e-4 * np.nanstd(log.y))
    amid = np.minimum(moves[:-1][np.arange(len(log)) - 1], moves[1:]) > brisk
    starts, sizes = _runs(~y_rests)
    opened = (sizes > 1) & (sizes < _SHORTEST_STRETCH)
    opened &= np.minimum(moves[starts], moves[starts + sizes]) > brisk
    opened &= (log.y[starts] > np.nanmin(log.y)) & (log.y[starts] < np.nanmax(log.y))
    seconds = starts[opened] + 1
    count = np.count_nonzero(x_rests[seconds])
    # As many rows as would be equal by chance are one step up, and as many one step down.
    by_chance = np.count_nonzero(amid & x_rests & (moves[:-1] > 0) & (moves[:-1] < 1.5 * step)) / 2
    if count < 5 + 2 * by_chance + 5 * np.sqrt(by_chance) or count < 0.8 * len(seconds):
        return none
    # A logger repeats a row at any time, but a median filter only where the signal hardly moves.
    motion = abs(np.convolve(log.y[starts], [1, 0, 0, 0, -1], "same"))
    quickest = sizes[motion > np.nanquantile(motion, 0.8)] > 1
    if bdtr(quickest.sum(), len(quickest), np.mean(sizes > 1)) < 0.01:
        return none
    # A plant without noise comes to rest a fixed time after its input does.
    holds = _runs(~x_rests)[1]
    still = ages(holds)
    settled = still[doubled].min()
    if log.x.size and y_rests[still >= settled].mean() > 0.9:
        brief = settled == 1 and np.quantile(holds, 0.9) <= 3
        if not brief or _is_static(log):
            return none
    return doubled & np.repeat(sizes < _SHORTEST_STRETCH, sizes)


def _doubled_stretches(log: Records) -> np.ndarray:
    """Stretches that come twice running, as where two exports overlap."""
    doubled = np.zeros(len(log), bool)
    keys = np.sum([(2 * i + 1) * pd.util.hash_array(s) for i, s in enumerate((log.y, *log.x.T))], 0)
    order = np.argsort(keys, kind="stable")
    since = np.diff(order)[np.diff(keys[order]) == 0]
    if len(since) > 0.4 * len(log):
        return doubled  # a periodic or coarse record repeats itself anyway
    lags, counts = np.unique(since, return_counts=True)
    fresh = _changes(log.y, log.lengths) & ~np.isnan(log.y)
    for lag in lags[(lags >= _SHORTEST_STRETCH) & (2 * counts >= lags)]:
        same = np.r_[np.zeros(lag, bool), keys[lag:] == keys[:-lag]]
        for start, size in zip(*_runs(np.diff(same, prepend=True)), strict=True):
            if same[start] and lag <= size < lag + 3 and fresh[start : start + lag].mean() > 0.7:
                doubled[start : start + lag] = True
    return doubled


def repeated_rows(logs: list[Examined]) -> np.ndarray:
    """Marks the rows that were written twice. ``logs`` has one for each output."""
    if len(logs[0]) < _FEWEST_READINGS:
        return np.zeros(len(logs[0]), bool)
    equal = ~np.any([_changes(np.nan_to_num(log.y), log.lengths) for log in logs], axis=0)
    doubled = np.any([_doubled_rows(log) for log in logs], axis=0) & equal
    return doubled | np.all([_doubled_stretches(log) for log in logs], axis=0)


def with_rows(log: Records, kept: np.ndarray) -> Any:
    """The marked rows, in the same records."""
    lengths = np.add.reduceat(kept, np.cumsum(log.lengths) - log.lengths, dtype=int)
    return type(log)(log.x[kept], log.y[kept], lengths[lengths > 0])
