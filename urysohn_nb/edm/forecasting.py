"""Forecasts from similar pasts: Simplex, S-Map and multiview embedding.

A rule predicts from a library of states and their outcomes. Its query i may not use row ``own[i]``.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from urysohn_nb.core import checks
from urysohn_nb.core.checks import Divergence
from urysohn_nb.models.dynamics import Dynamics

MAX_VALUES = 10**8
_TINY = np.finfo(float).tiny
_VALUES_AT_ONCE = 2**18
MAX_VIEWS = 5000
MAX_STEPS = 10**6

Rule = Callable[..., np.ndarray]


def embed(series: ArrayLike, dimension: int = 2, lag: int = 1) -> np.ndarray:
    """One state a row: `dimension` values of each series, `lag` samples apart, newest first.

    `series` is (n,) or (n, several). Row 0 is the state at sample (dimension - 1)·lag.

    >>> embed([1, 2, 3, 4], dimension=3).tolist()
    [[3.0, 2.0, 1.0], [4.0, 3.0, 2.0]]
    """
    columns = checks.finite_columns("series", series)
    span = (checks.whole(dimension, "dimension", 1) - 1) * checks.whole(lag, "lag", 1) + 1
    if span > len(columns):
        raise ValueError(
            f"One state spans {span} samples and the series has {len(columns)}: "
            "lower dimension or lag."
        )
    states = sliding_window_view(columns, span, axis=0)[:, :, ::-lag]
    if states.size > MAX_VALUES:
        raise ValueError(
            f"The embedding would hold {states.size:,} values, past the limit of {MAX_VALUES:,}: "
            "lower dimension or shorten the series."
        )
    return states.copy().reshape(len(states), -1)


def require_states(states: np.ndarray, neighbours: int) -> None:
    """Refuse a library in which a state has too few others to be compared with."""
    if len(states) <= neighbours:
        raise ValueError(
            f"The library has {len(states)} states and needs {neighbours + 1}: "
            "give more samples, or lower dimension, lag or steps."
        )


@np.errstate(all="ignore")
def simplex_weights(distances: np.ndarray) -> np.ndarray:
    """For (neighbours, queries), the nearest first. Beside an exact match only others count."""
    weights = np.exp(np.fmin(1 - distances / distances[0], 0))
    return weights / weights.sum(axis=0)


def simplex_rule(states: np.ndarray, outcomes: np.ndarray) -> Rule:
    require_states(states, count := states.shape[1] + 1)
    tree = KDTree(states)

    def rule(queries: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        distances, rows = tree.query(queries, count + (own is not None))
        if own is not None:
            others = np.argsort(rows == own[:, None], axis=1, kind="stable")[:, :count]
            distances, rows = (np.take_along_axis(each, others, 1) for each in (distances, rows))
        return np.einsum("kq,qks->qs", simplex_weights(distances.T), outcomes[rows])

    return rule


class LocalLine:
    """S-Map: least squares over the whole library, each row times exp(-θ·d / mean d).

    Each call adds its (queries, 1 + coordinates, series) coefficients to `fitted`.
    """

    def __init__(self, states: np.ndarray, outcomes: np.ndarray, theta: float) -> None:
        require_states(states, states.shape[1] + 1)
        self._states, self._theta = states, theta
        self.fitted: list[np.ndarray] = []
        # On orthonormal columns the normal equations keep their accuracy, in any units.
        self._centre = states.mean(axis=0)
        left, size, right = np.linalg.svd(states - self._centre, full_matrices=False)
        kept = size > 1e-13 * np.abs(states).max() * np.sqrt(len(left))
        self._to_slopes = right[kept].T / size[kept] * np.sqrt(len(left))
        self._design = np.column_stack([np.ones(len(left)), left[:, kept] * np.sqrt(len(left))])
        self._both = np.column_stack([self._design, outcomes])

    def __call__(self, queries: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        block = max(1, _VALUES_AT_ONCE // len(self._design))
        blocks = (slice(first, first + block) for first in range(0, len(queries), block))
        weights = (self._weights(queries[at], None if own is None else own[at]) for at in blocks)
        solution = np.concatenate([self._solve(each) for each in weights])
        slopes = self._to_slopes @ solution[:, 1:]
        constant = solution[:, 0] - self._centre @ slopes
        self.fitted.append(np.concatenate([constant[:, None], slopes], axis=1))
        return solution[:, 0] + np.einsum("qc,qcs->qs", queries - self._centre, slopes)

    def _weights(self, queries: np.ndarray, own: np.ndarray | None) -> np.ndarray:
        """Squared, and relative to the nearest state so that they cannot all underflow."""
        distance = cdist(queries, self._states)
        mean = distance.sum(axis=1, keepdims=True) / (distance.shape[1] - (own is not None))
        if own is not None:
            distance[np.arange(len(own)), own] = distance.max(axis=1)
        distance -= distance.min(axis=1, keepdims=True)
        distance /= np.maximum(mean, _TINY)
        distance *= -2 * self._theta
        weights = np.exp(distance, out=distance)
        if own is not None:
            weights[np.arange(len(own)), own] = 0.0
        return weights

    def _solve(self, weights: np.ndarray) -> np.ndarray:
        design, size = self._design, self._design.shape[1]
        sums = np.stack([(weights * column) @ self._both for column in design.T], axis=1)
        normal, right_side = sums[:, :, :size], sums[:, :, size:]
        spectrum = np.linalg.eigvalsh(normal)
        sound = spectrum[:, 0] > 1e-7 * spectrum[:, -1]
        solution = np.empty_like(right_side)
        solution[sound] = np.linalg.solve(normal[sound], right_side[sound])
        for query in np.flatnonzero(~sound):  # a few states carry nearly all the weight
            rows = np.sqrt(weights[query, :, None]) * self._both
            solution[query] = np.linalg.lstsq(rows[:, :size], rows[:, size:])[0]
        return solution


class Neighbours(Dynamics):
    """``rule`` turns rows of `embed` into the next value of each series of ``train``.

    The state is the last ``span`` rows of the series, the oldest first.
    """

    inputs = 0

    def __init__(self, rule: Rule, train: np.ndarray, span: int, lag: int = 1):
        self._rule, self._lag, self.reach, self.outputs = rule, lag, span, train.shape[1]
        self.output_range = np.abs(train).max() * np.tile([-1.0, 1.0], (self.outputs, 1))

    def initial(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.tile(y, self.reach)

    def advance(
        self, states: np.ndarray, x: np.ndarray, measured: np.ndarray | None = None
    ) -> np.ndarray:
        past, (low, high) = states.reshape(len(states), self.reach, -1), self.bounds()
        out = np.full((*x.shape[:2], self.outputs), np.inf)
        for i in range(x.shape[1]):
            near = ((low <= past) & (past <= high)).all(axis=(1, 2))  # no rule is asked beyond
            if not near.any():
                break
            queries = past[near, :: -self._lag].transpose(0, 2, 1).reshape(near.sum(), -1)
            out[near, i] = self._rule(np.ascontiguousarray(queries))
            newest = out[:, i]
            if measured is not None:
                newest = np.where(np.isnan(measured[:, i]), newest, measured[:, i])
            past[:] = np.concatenate([past[:, 1:], newest[:, None]], axis=1)
        return out


@dataclass(frozen=True, eq=False)
class Prediction:
    """`predicted` beside `observed`, sample for sample; NaN where there is none.

    `rmse` and `correlation` compare them, and `kind` says what sort of score that is.
    `smap` adds its `coefficients`, and `multiview` its `views`.

    >>> from urysohn_nb.edm import simplex
    >>> y = np.sin(np.arange(300))
    >>> result = simplex(y[:200], y[200:], steps=3)
    >>> result.kind, result.predicted.shape, round(result.correlation, 2)
    ('3-step, held-out', (100,), 1.0)
    """

    kind: str
    rmse: float = field(init=False)
    correlation: float = field(init=False)
    predicted: np.ndarray = field(repr=False)
    observed: np.ndarray = field(repr=False)
    coefficients: np.ndarray | None = field(repr=False, default=None)
    views: list[tuple[tuple[int, int], ...]] | None = field(repr=False, default=None)

    def __post_init__(self) -> None:
        both = np.isfinite(self.predicted) & np.isfinite(self.observed)
        predicted, observed = self.predicted[both], self.observed[both]
        rmse = r = np.nan
        if both.any():
            rmse = float(np.sqrt(np.mean((predicted - observed) ** 2)))
        if both.any() and np.ptp(predicted) and np.ptp(observed):  # tiny values would underflow
            r = float(np.corrcoef(predicted / np.ptp(predicted), observed / np.ptp(observed))[0, 1])
        object.__setattr__(self, "rmse", rmse)
        object.__setattr__(self, "correlation", r)

    def plot(self) -> Any:
        """The measured and the predicted series, with the score in the title.

        >>> from urysohn_nb.edm import simplex
        >>> simplex([1, 2, 3] * 10, [1, 2, 3]).plot().layout.title.text
        'RMSE 0 (1-step, held-out)'
        """
        from urysohn_nb import plots

        if np.isnan(self.rmse):
            return plots.signals({"forecast": self.predicted}, y_label="y", title="Free run")
        lines = {"measured": self.observed, "predicted": self.predicted}
        return plots.signals(lines, y_label="y", title=f"RMSE {self.rmse:.3g} ({self.kind})")


@dataclass
class _Embedded:
    """What to predict from what: the part that all three methods share."""

    train: Any
    test: Any
    dimension: int
    lag: int
    steps: int
    target: int
    free_run: bool

    def __post_init__(self) -> None:
        self.train = checks.finite_columns("train", self.train)
        self.test = None if self.test is None else checks.finite_columns("test", self.test)
        series = self.train.shape[1]
        if self.test is not None and self.test.shape[1] != series:
            raise ValueError(f"test must have {series} column(s), as train has.")
        given = self.train if self.test is None else np.r_[self.train, self.test]
        if abs(given).max() > checks.LARGEST_VALUE:
            raise ValueError("The distances between states would overflow: scale the series down.")
        checks.whole(self.steps, "steps", 1, most=MAX_STEPS)
        checks.whole(self.target, "target", 0, most=series - 1)
        checks.flag(self.free_run, "free_run")
        if self.free_run and self.test is not None and self.steps != 1:
            raise ValueError("A free run lasts as long as test: leave out either steps or test.")
        ahead = 1 if self.free_run else self.steps
        states = embed(self.train, self.dimension, self.lag)
        self.span = len(self.train) - len(states) + 1
        self.states, self.outcomes = states[:-ahead], self.train[self.span - 1 + ahead :]

    def predict(self, rule: Rule) -> Prediction:
        if self.free_run:
            predicted = self._run(rule, self.steps if self.test is None else len(self.test))
            kind = "free-run, held-out"
            observed = np.full_like(predicted, np.nan) if self.test is None else self.test
        elif self.test is None:
            kind, observed = f"{self.steps}-step, training (leave-one-out)", self.train
            known = rule(self.states, np.arange(len(self.states)))
            predicted = _pad(known, len(observed))
        else:
            kind, observed = f"{self.steps}-step, held-out", self.test
            past = np.concatenate([self.train[1 - self.span - self.steps :], self.test])
            predicted = rule(embed(past[: -self.steps], self.dimension, self.lag))
        return Prediction(kind, predicted[:, self.target], observed[:, self.target])

    def _run(self, rule: Rule, length: int) -> np.ndarray:
        dynamics = Neighbours(rule, self.train, self.span, self.lag)
        state = self.train[-self.span :].reshape(1, -1).copy()
        run = dynamics.advance(state, np.empty((1, length, 0)))[0]
        try:
            dynamics.refuse_divergence(run)
        except Divergence as error:
            raise ValueError(
                f"The free run diverges at sample {error.sample}: change theta or dimension, "
                "or forecast fewer samples."
            ) from None
        return run


def _pad(rows: np.ndarray, length: int) -> np.ndarray:
    return np.concatenate([np.full((length - len(rows), rows.shape[1]), np.nan), rows])


def simplex(
    train: ArrayLike,
    test: ArrayLike | None = None,
    *,
    dimension: int = 2,
    lag: int = 1,
    steps: int = 1,
    target: int = 0,
    free_run: bool = False,
) -> Prediction:
    """Average what followed the E + 1 nearest states of `train`, weighted by exp(-d / d_nearest).

    `train` is one series or (n, several), of which column `target` is predicted; a state holds
    `dimension` values of each, `lag` apart. `test` continues `train`, and each of its samples is
    predicted from the measured state `steps` earlier. Without `test`, each training sample is
    predicted from all the others. With `free_run`, one-step predictions are fed back from the end
    of `train`: for as long as `test`, which is then only scored, or else for `steps` samples.

    >>> simplex([1, 2, 3] * 10, steps=4, free_run=True).predicted.round(9).tolist()
    [1.0, 2.0, 3.0, 1.0]
    """
    task = _Embedded(train, test, dimension, lag, steps, target, free_run)
    return task.predict(simplex_rule(task.states, task.outcomes))


def smap(
    train: ArrayLike,
    test: ArrayLike | None = None,
    *,
    theta: float = 2.0,
    dimension: int = 2,
    lag: int = 1,
    steps: int = 1,
    target: int = 0,
    free_run: bool = False,
) -> Prediction:
    """A linear fit for each prediction, with the states of `train` weighted by exp(-θ·d / mean d).

    `theta` = 0 is one linear model for all. The other arguments are those of `simplex`.
    Each row of `.coefficients` is the constant, then a slope for each column of `embed`.

    >>> y = np.sin(np.arange(100) * np.pi / 3)  # y[t] = y[t-1] - y[t-2]
    >>> smap(y[:90], y[90:]).coefficients[0, 1:].round(6).tolist()
    [1.0, -1.0]
    """
    task = _Embedded(train, test, dimension, lag, steps, target, free_run)
    rule = LocalLine(task.states, task.outcomes, checks.number(theta, "theta", 0, 1000))
    result = task.predict(rule)
    coefficients = np.concatenate(rule.fitted)[:, :, target]
    return replace(result, coefficients=_pad(coefficients, len(result.predicted)))


def multiview(
    train: ArrayLike,
    test: ArrayLike | None = None,
    *,
    coordinates: int = 2,
    views: int | None = None,
    dimension: int = 3,
    lag: int = 1,
    steps: int = 1,
    target: int = 0,
) -> Prediction:
    """Average the Simplex predictions of the best `views` of the embedding.

    A view is a choice of `coordinates` columns of `embed`, each series scaled to unit variance,
    with at least one column undelayed. Views are ranked by leave-one-out error on `train`; by
    default the square root of their number is kept. `.views` lists them, best first, as
    (series, delay) pairs. The other arguments are those of `simplex`.

    >>> x = np.random.default_rng(0).random(300)
    >>> y_and_x = np.column_stack([np.roll(x, 1) ** 2, x])
    >>> multiview(y_and_x, coordinates=1, views=1).views
    [((1, 0),)]
    """
    task = _Embedded(train, test, dimension, lag, steps, target, free_run=False)
    states, outcomes = task.states, task.outcomes
    columns = states.shape[1]
    checks.whole(coordinates, "coordinates", 1, most=columns)
    count = math.comb(columns, coordinates) - math.comb(columns - outcomes.shape[1], coordinates)
    if count > MAX_VIEWS:
        raise ValueError(
            f"There are {count:,} views, past the limit of {MAX_VIEWS:,}: "
            "lower coordinates or dimension, or give fewer series."
        )
    kept = math.isqrt(count) if views is None else checks.whole(views, "views", 1, most=count)
    spread = task.train.std(axis=0)
    scale = np.repeat(np.where(spread > 0, spread, 1.0), dimension)

    def through(view: list[int]) -> Rule:
        rule = simplex_rule(states[:, view] / scale[view], outcomes)
        return lambda queries, own=None: rule(queries[:, view] / scale[view], own)

    def error(view: list[int]) -> float:
        return np.mean((through(view)(states, np.arange(len(states))) - outcomes)[:, target] ** 2)

    # With the undelayed columns first, the views that hold one are the first combinations.
    order = sorted(range(columns), key=lambda column: column % dimension)
    candidates = map(sorted, islice(combinations(order, coordinates), count))
    best = sorted(candidates, key=error)[:kept]
    result = task.predict(lambda *query: np.mean([through(view)(*query) for view in best], 0))
    named = [tuple((at // dimension, at % dimension * lag) for at in view) for view in best]
    return replace(result, views=named)
