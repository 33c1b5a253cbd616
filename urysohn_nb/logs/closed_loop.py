"""An input that reacts to an output, as under a controller. No model of the plant is needed.

A loop shows in one of three ways: the output's past foretells the input's moves, the input is a
PID's law of the output in the same row, or it switches when the output reaches a threshold.
"""

from itertools import combinations_with_replacement, pairwise, product
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, betainc, chdtrc

from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import distinct, standardised
from urysohn_nb.logs.quick_fit import lasting, past, resolution, unexplained

_ROWS, _SWITCHES = 3000, 200  # more would not change the answer
_FEWEST_ROWS = 30
_INPUT_LAGS, _OUTPUT_LAGS = 24, 4


class Reaction(NamedTuple):
    output: int  # the column that the controller reads
    same_row: bool  # False only if it surely acts on earlier rows alone


def _unsaturated(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """An extreme that x touches only once is no limit, but often the kick of a set-point's step."""
    limits = [end for end in (np.fmin.reduce(x), np.fmax.reduce(x)) if np.sum(x == end) > 1]
    return ~(np.isin(x, limits) | np.isnan(x + y))


def _is_foretold(surprise: np.ndarray, news: np.ndarray, spent: float) -> bool:
    """Granger's test, in Wooldridge's form, which allows the variances to change with time."""
    foretold = surprise.var() - unexplained(surprise, news).var()
    score = np.sum(1 - unexplained(np.ones(len(news)), news * surprise[:, None]) ** 2)
    chance = chdtrc(news.shape[1], max(score, 0) * (1 - spent))
    return bool(chance < 1e-3 and foretold > 0.01 * surprise.var())


def _shares_jitter(x: np.ndarray, y: np.ndarray, rows: np.ndarray) -> bool:
    """Whether x's fastest wiggles are y's, as a controller passes on its sensor's noise.

    A smooth input with a noisy sensor of its own is foretold by the output too, but fails this.
    """
    x, y = (np.sign(np.nan_to_num(np.diff(s, 6, prepend=np.zeros(6)))) for s in (x, y))
    alike = x[rows] @ past(y, rows + 1, _OUTPUT_LAGS) / len(rows)
    return bool(np.abs(alike).max() > 0.1 + 3 / np.sqrt(len(rows)))


def _follows_law(x: np.ndarray, y: np.ndarray, late: int, most: float = 0.8) -> bool:
    """Whether x is computed from y, ``late`` rows on, but for at ``most`` this share of its moves.

    In changes, the set-point drops out. A plant with direct feedthrough ties x to y too, but it
    adds noise, and passes on x's jumps.
    """
    dx, dy = np.diff(x, prepend=np.nan), np.diff(y, prepend=np.nan)
    rows, turn = np.flatnonzero(lasting(_unsaturated(x, y), 4)), np.diff(dx, prepend=np.nan)
    # Where a coarse reading stands still, any law holds in this row and the last alike.
    rows = rows[dy[rows] != 0]
    if len(rows) < _FEWEST_ROWS or np.mean(dx[rows] != 0) < 0.3:
        return False  # a controller answers most readings
    rows = rows[dx[rows] != 0][:_ROWS]
    target, table = turn[rows], np.column_stack([turn[rows - 1], past(dy, rows + 1 - late, 3)])
    miss = np.abs(target) + np.abs(table[:, 0])
    for share in 0.8, 0.8, 0.7, 0.6, 0.6:  # trimmed: the law breaks where the set-point steps
        kept = miss <= np.quantile(miss, share)
        law = np.linalg.lstsq(table[kept], target[kept])[0]
        miss = np.abs(target - table @ law)
    usual, without_y = miss[kept].mean(), unexplained(target[kept], past(dx, rows[kept], 3))
    moves = np.abs(without_y).mean()
    if moves < 1e-6 * np.abs(dx[rows]).mean():
        return False  # a staircase, such as a rounded ramp, needs no y to explain it
    of_x, of_y = np.convolve([1, -law[0]], [1, -2, 1]), np.convolve(law[1:], [1, -1])
    rounding = np.linalg.norm(np.r_[of_x * resolution(x), of_y * resolution(y)]) / np.sqrt(12)
    sizes = np.abs(dx[rows])
    jumps = (sizes > 3 * np.median(sizes)) & (miss > 15 * usual)  # large moves that break the law
    unshared = np.sum(jumps & (miss > 0.7 * sizes))
    is_exact = usual < 0.8 * rounding + 1e-6 * moves
    return bool(usual < most * moves and (is_exact or unshared > jumps.sum() / 2))


def _reacts(inputs: np.ndarray, x: np.ndarray, y: np.ndarray) -> bool:
    """For an input that moves freely. Where it holds still or saturates, no reaction shows."""
    moving = _unsaturated(x, y) & (x != np.roll(x, 1)) & lasting(~np.isnan(y), _OUTPUT_LAGS)
    complete = ~np.isnan(inputs).any(axis=0)
    for lags in range(_INPUT_LAGS, _OUTPUT_LAGS + 1, -1):  # as many as gaps leave rows enough for
        rows = np.flatnonzero(moving & lasting(complete, lags))
        if len(rows) >= 20 * len(inputs) * lags:
            break
    rows = rows[:_ROWS]
    own = standardised(x)
    last, time = past(own, rows, 3), rows / len(x)
    curves = [a * b for a, b in combinations_with_replacement([*last.T, last[:, 0] ** 2], 2)]
    sweeps = [last[:, 0] * time**power for power in range(1, 5)]
    pasts = [past(standardised(signal), rows, lags) for signal in inputs]
    known = np.column_stack([np.ones(len(rows)), *curves, *sweeps, *pasts])
    if len(rows) < known.shape[1] + _FEWEST_ROWS:
        return False
    left = unexplained(np.c_[own[rows], past(standardised(y), rows, _OUTPUT_LAGS)], known)
    surprise, spent = left[:, 0], known.shape[1] / len(rows)
    # A controller passes on its sensor's noise, however fine, so its quickest moves are news. Those
    # of a sweep or a multisine are not, and any output helps a little with the rest.
    if surprise.var() < 0.02 * np.var(own[rows] - 2 * last[:, 0] + last[:, 1]):
        return False
    is_foretold = _is_foretold(surprise, left[:, 1:], spent)
    if is_foretold and (surprise.var() > 0.1 or _shares_jitter(x, y, rows)):
        return True
    left_over = surprise.var() / own[rows].var()
    # Of few rows, a white input's past explains a good part by chance.
    chance = betainc((len(rows) - known.shape[1]) / 2, known.shape[1] / 2, min(left_over, 1))
    is_white = left_over > 0.95 * (1 - spent) or chance > 1e-4
    return not is_white and any(_follows_law(x, y, late) for late in (0, 1))


def _reacts_at_its_pace(inputs: np.ndarray, x: np.ndarray, y: np.ndarray) -> bool:
    """A controller may be slower than the log, and hold x for some rows after each reading."""
    moves = np.flatnonzero(abs(np.diff(x)) > 0) + 1
    if (hold := np.gcd.reduce(np.diff(moves))) <= 1:
        return _reacts(inputs, x, y)
    rows = np.arange(moves[0], len(x), hold)
    return any(_reacts(inputs[:, rows], x[rows], y[rows - late]) for late in (0, 1))


def _switches_at_threshold(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether holds of unlike length end as y reaches one and the same level."""
    moves, steps = np.abs(np.diff(x)), np.abs(np.diff(y))
    switches = np.flatnonzero(moves > 0)[:_SWITCHES] + 1
    during, at_switch = steps[(moves == 0) & (steps > 0)], steps[switches - 1]
    if len(switches) < 8 or not len(during):
        return False
    # An output that jumps with the switch, by feedthrough, passes any level in that row.
    jumps = np.mean(at_switch > np.quantile(during, 0.99)) > 0.6
    lengths = np.diff(switches)
    if max(np.ptp(lengths[::2]), np.ptp(lengths[1::2])) <= 1:
        return False  # a clock switches it
    unlike = lengths[2:] != lengths[:-2]
    for late, sign in product((1,) if jumps else (0, 1), (1, -1)):
        brackets = []  # of the threshold: the furthest y before the switch, and y at the switch
        for start, stop in pairwise(switches):
            path = sign * np.sign(x[start] - x[stop]) * y[start - late : stop - late + 1]
            just_arrived = np.argmax(path >= path[-1]) >= 0.75 * (stop - start)
            brackets.append((path[:-1].max() if just_arrived else np.inf, path[-1]))
        low, high = np.array(brackets).T
        agree = np.maximum(low[2:], low[:-2]) <= np.minimum(high[2:], high[:-2])
        if bdtrc(agree[unlike].sum() - 1, unlike.sum(), 0.15) < 1e-3:
            return True
    return False


def controlled_inputs(log: Records) -> dict[int, Reaction]:
    """The loop of each input that reacts to an output, by the input's column."""
    found: dict[int, Reaction] = {}
    for output in range(log.outputs.shape[1]):
        signals = log.output(output).excerpt(5 * _ROWS).joined(_INPUT_LAGS)
        inputs, y = signals[:-1], signals[-1]
        for column, x in enumerate(inputs):
            is_switch = len(distinct(x)) <= 3
            if _switches_at_threshold(x, y) if is_switch else _reacts_at_its_pace(inputs, x, y):
                found.setdefault(column, Reaction(output, same_row=not _follows_law(x, y, 1, 0.2)))
    return found
