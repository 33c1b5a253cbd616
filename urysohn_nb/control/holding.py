"""Holding a model's input to see where it goes: its steady states, and its slopes there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from urysohn_nb.analysis.scores import need_model
from urysohn_nb.control.arguments import amount, as_given, bare, one_each, rounded
from urysohn_nb.core import checks
from urysohn_nb.core.progress import progress

UNDAMPED = 1 - 1e-7  # a pole this large never dies away
GROWING = 1.001  # a fitted integrator's pole may fall just past 1, but not this far
FAR = 100  # trained ranges: a level this far off is drift, not rest
NUDGE = 1e-4  # of a value's usual spread
_PATHS, _STIRRING = 9, 64  # of random input, and their samples beyond the model's reach
_SHARES = np.linspace(0, 1, _PATHS)[:, None]  # of a range, from which to start
_SETTLING = 500  # samples
_ITERATIONS = 25
_AT_REST = 1e-9  # a change in one sample, as a share of the usual spread
_SAME = 1e-3  # outputs this close, in trained ranges, are one steady state
_MARGIN = 0.1  # of the trained range: further out, tables are only continued
_POINTS = 61


class Rest(NamedTuple):
    state: np.ndarray
    y: np.ndarray
    stable: bool


class Probe:
    """A model's dynamics, with the usual size of each input, output and entry of the state."""

    def __init__(self, model: Any, smoothed: bool = True, play: bool = True) -> None:
        dynamics = need_model(model, with_input=True)
        dynamics = dynamics if play else dynamics.without_play()
        self.dynamics = dynamics.smoothed() if smoothed else dynamics
        self.input_range = np.array(model.input_range_, float)
        self.x_scale = _above_zero(np.ptp(self.input_range, axis=1))
        self.middle = self.input_range.mean(axis=1)

    @cached_property
    def _stirred(self) -> tuple[np.ndarray, np.ndarray]:
        """The states after random inputs and readings, and the outputs on the way."""
        dynamics, random = self.dynamics, np.random.default_rng(0)
        shape = _PATHS, dynamics.reach + _STIRRING
        x = _across(self.input_range, random.random((*shape, dynamics.inputs)))
        x[1] = x[0]  # these two differ in their readings alone
        x[2:7] = _across(self.input_range, _SHARES[::2, None])  # held, to show a slow plant's range
        states, readings = self.starts(self.middle[None]).repeat(_PATHS, axis=0), None
        if dynamics.recursive:
            readings = _across(self.output_range, random.random((*shape, dynamics.outputs)))
        return states, dynamics.advance(states, x, readings)

    @cached_property
    def output_range(self) -> np.ndarray:
        if self.dynamics.recursive:
            return np.array(self.dynamics.output_range, float)
        y = self._stirred[1]
        return np.c_[np.nanmin(y, axis=(0, 1)), np.nanmax(y, axis=(0, 1))]

    @cached_property
    def y_scale(self) -> np.ndarray:
        return _above_zero(np.ptp(self.output_range, axis=1))

    @cached_property
    def state_scale(self) -> np.ndarray:
        return _above_zero(np.ptp(self._stirred[0], axis=0))

    @cached_property
    def moving(self) -> np.ndarray:
        """The entries of the state that ever change."""
        return np.flatnonzero(np.ptp(self._stirred[0], axis=0) > 0)

    @cached_property
    def fed_back(self) -> np.ndarray:
        """The entries that depend on the model's own past. The others only delay the input."""
        if not self.dynamics.recursive:
            return np.empty(0, int)
        first, second = self._stirred[0][:2]
        hidden = np.intersect1d(self.dynamics.hidden, self.moving)
        return np.union1d(np.flatnonzero(first != second), hidden).astype(int)

    @cached_property
    def delays(self) -> list[int]:
        """For each input, the samples before it can move any output at all."""
        return [
            int(np.ptp(self.pulses(column, np.linspace(low, high, 9)), axis=0).any(axis=1).argmax())
            for column, (low, high) in enumerate(self.input_range)
        ]

    def outside(self, y: np.ndarray) -> np.ndarray:
        """How far each row of outputs lies outside the trained range, in widths of that range."""
        low, high = self.output_range.T
        return (np.maximum(low - y, y - high) / self.y_scale).max(axis=-1).clip(0)

    def starts(self, x: np.ndarray) -> np.ndarray:
        """The states from which `predict` would start records whose first inputs are these rows."""
        unknown = np.full(self.dynamics.outputs, np.nan)
        rows, places = np.unique(x, axis=0, return_inverse=True) if len(x) > 1 else (x, [0])
        return np.array([self.dynamics.initial(row, unknown) for row in rows])[np.ravel(places)]

    def hold(
        self, states: np.ndarray, x: np.ndarray, samples: int, y: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """New states, and the outputs (paths, samples, outputs), with x and any reading y held."""

        def held(values: np.ndarray) -> np.ndarray:
            return np.full((len(states), samples, values.shape[-1]), values[..., None, :], float)

        states = states.copy()
        return states, self.dynamics.advance(states, held(x), None if y is None else held(y))

    def pulses(self, column: int, levels: np.ndarray, lags: int = 0) -> np.ndarray:
        """The outputs (levels, lags, outputs) after one sample at each level, amid mid-range."""
        lags = lags or self.dynamics.reach + (_STIRRING if self.dynamics.recursive else 1)
        x = np.tile(self.middle, (len(levels), lags, 1))
        x[:, 0, column] = levels
        y = self.dynamics.advance(self.starts(self.middle[None]).repeat(len(x), axis=0), x, None)
        return finite(y / self.y_scale)

    def slopes(self, states: np.ndarray, x: np.ndarray, entries: np.ndarray) -> np.ndarray:
        """[[A, B], [C, D]] for these entries of each state, with every signal in its own scale."""
        size = states.shape[1]
        columns = np.concatenate([entries, size + np.arange(self.dynamics.inputs)])
        nudges = np.zeros((len(columns), size + self.dynamics.inputs))
        scales = np.concatenate([self.state_scale, self.x_scale])[columns]
        nudges[np.arange(len(columns)), columns] = NUDGE * scales
        points = np.hstack([states, np.full((len(states), self.dynamics.inputs), x)])
        nudged = (points[:, None] + np.array([nudges, -nudges])[:, None]).reshape(-1, len(points.T))
        after, y = self.hold(nudged[:, :size], nudged[:, size:], 1)
        results = np.hstack([after[:, entries] / self.state_scale[entries], y[:, 0] / self.y_scale])
        up, down = results.reshape(2, len(states), len(columns), -1)
        return finite((up - down).mT / (2 * NUDGE))

    def feedback(self, state: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A and C of the `fed_back` entries, each in its own scale, with y in the user's units."""
        if not (size := len(self.fed_back)):
            return np.empty((0, 0)), np.empty((self.dynamics.outputs, 0))
        matrix = self.slopes(state[None], x, self.fed_back)[0, :, :size]
        return matrix[:size], matrix[size:] * self.y_scale[:, None]

    def passing(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The state that best fits a short stand at this input and output."""
        rows = self.dynamics.start_rows + 1
        return self.dynamics.follow(np.tile(x, (rows, 1)), np.tile(y, (rows, 1)))[1]

    @np.errstate(all="ignore")  # a start may run away
    def rests(self, x: np.ndarray, near: np.ndarray | None = None) -> list[Rest]:
        """The steady states for a held input, by rising output; or the one reached from ``near``.

        Outside the trained range of the output only the nearest counts, and only if none is inside.
        """
        reach = self.dynamics.reach + 1
        if not len(self.fed_back):
            states, y = self.hold(self.starts(x[None]), x, reach)
            return [Rest(states[0], y[0, -1], True)]
        states, levels = self._stirred[0], _across(self.output_range, _SHARES)
        if near is not None:
            states, levels = self.dynamics.initial(x, near)[None], near[None]
        states, _ = self.hold(states, x, reach, levels)
        settled, _ = self.hold(states, x, _SETTLING)
        if near is None and len(self.dynamics.hidden):  # no reading shows where those come to rest
            states[:1] = self.hold(self.starts(x[None]), x, _SETTLING**2 // 10)[0]
        between = (settled[1:] + settled[:-1]) / 2  # two stable states have an unstable one between
        states = np.vstack([settled, between, states]) if near is None else settled
        left = self._newton(states, np.tile(x, (len(states), 1)))
        y = self.hold(states, x, 1)[1][:, 0]
        outside = self.outside(y)
        found = np.flatnonzero((left < _AT_REST) & (outside < FAR))
        inside = found[outside[found] < _MARGIN]
        kept: list[Rest] = []
        for index in inside if len(inside) else found[np.argsort(outside[found])]:
            if all((abs(y[index] - rest.y) > _SAME * self.y_scale).any() for rest in kept):
                pole = abs(np.linalg.eigvals(self.feedback(states[index], x)[0])).max()
                if len(inside) or not UNDAMPED <= pole < GROWING:  # an integrator's false balance
                    kept.append(Rest(states[index], y[index], pole < UNDAMPED))
        if not len(inside):
            kept = ([rest for rest in kept if rest.stable] or kept)[:1]
        return sorted(kept, key=lambda rest: rest.y[0])

    @np.errstate(all="ignore")
    def trim(self, y: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        """A state and an input within bounds that rest at the output y, and whether they do."""
        x = _across(bounds, _SHARES[[4, 3, 5, 2, 6, 1, 7, 0, 8]])  # the most central is preferred
        states, _ = self.hold(self.starts(x), x, self.dynamics.reach + 1, y)
        left = self._newton(states, x, y, bounds)
        best = int(left.clip(_AT_REST).argmin())
        if left[best] < _AT_REST:
            return states[best], x[best], True
        return self.passing(x[best], y), x[best], False

    def _newton(
        self, states: np.ndarray, x: np.ndarray, wanted: Any = None, bounds: Any = None
    ) -> np.ndarray:
        """Move the states to rest, in place, and with a ``wanted`` output the inputs too.

        Returns how far each is from it.
        """
        entries, size, scale = self.fed_back, len(self.fed_back), self.state_scale[self.fed_back]
        rounding = (4 * np.spacing(abs(self._stirred[0][0, entries]) + scale) / scale).sum()

        def filled(states: np.ndarray, x: np.ndarray) -> np.ndarray:
            """The states with this input all along their delay lines."""
            after = self.hold(states, x, self.dynamics.reach + 1)[0]
            after[:, entries] = states[:, entries]
            return after

        def errors(states: np.ndarray, x: np.ndarray) -> np.ndarray:
            after, y = self.hold(states, x, 1)
            moves = (after - states)[:, entries] / scale
            return moves if wanted is None else np.c_[moves, (y[:, 0] - wanted) / self.y_scale]

        for iteration in range(_ITERATIONS + 1):
            missed = errors(states, x)
            left = np.nan_to_num(abs(missed).max(axis=1) - rounding, nan=np.inf)
            busy = np.flatnonzero((left > _AT_REST / 1000) & (left < FAR**2))
            if iteration == _ITERATIONS or not len(busy):
                break
            matrix = self.slopes(states[busy], x[busy], entries)[:, : missed.shape[1], :size]
            matrix[:, :size] -= np.eye(size)
            if wanted is not None:
                nudged = x[busy] + np.diag(NUDGE * self.x_scale)[:, None]
                changes = [errors(filled(states[busy], at), at) - missed[busy] for at in nudged]
                matrix = np.dstack([matrix, *np.nan_to_num(changes) / NUDGE])
            steps = -(np.linalg.pinv(matrix) @ missed[busy, :, None])[..., 0].clip(-FAR, FAR)
            states[np.ix_(busy, entries)] += steps[:, :size] * scale
            if wanted is not None:
                x[busy] = (x[busy] + steps[:, size:] * self.x_scale).clip(*bounds.T)
                states[busy] = filled(states[busy], x[busy])
        return left


def finite(values: np.ndarray) -> np.ndarray:
    """With 0 wherever a run has overflowed."""
    return np.where(np.isfinite(values), values, 0)


def _across(ranges: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return ranges[:, 0] * (1 - shares) + ranges[:, 1] * shares


def _above_zero(sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes > 0, sizes, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class StaticCurve:
    """What `static_curve` returns: a row of ``x``, ``y`` and ``stable`` for each steady state.

    An input with several steady states has several rows. One with none has a row whose ``y`` is
    NaN. ``stable`` says whether the model comes back after a small push, and ``beyond`` whether
    ``y`` lies past the outputs that its feedback was trained on. ``doubts`` lists, in words, where
    there is not exactly one stable steady state.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.linspace(1, 2, 50)
    >>> static_curve(un.Urysohn(1, 2).fit(x, 3 * x))
    With x held from 1 to 2, y settles between 3 and 6.
    """

    x: np.ndarray
    y: np.ndarray
    stable: np.ndarray
    beyond: np.ndarray
    doubts: list[str]
    input_name: str
    model: Any

    def __repr__(self) -> str:
        if not self.stable.any():
            return " ".join(self.doubts)
        model, x, y = self.model, self.x[self.stable], self.y.reshape(len(self.x), -1)

        def span(name: str, values: np.ndarray, word: str) -> str:
            return f"{rounded(values.min(), 4)} {word} {amount(model, name, values.max())}"

        outputs = zip(model.output_names_, y[self.stable].T, strict=True)
        ends = (
            f"{bare(model, name)} settles between {span(name, y, 'and')}" for name, y in outputs
        )
        held = f"With {bare(model, self.input_name)} held from {span(self.input_name, x, 'to')}, "
        held += f"{' and '.join(ends)}."
        if self.beyond.any():
            held += f" {self.beyond.mean():.0%} of the curve lies beyond the outputs in the log."
        return " ".join([held, *self.doubts])

    def plot(self, output: int | str = 0) -> Any:
        """One output against the held input, with unstable steady states as dots."""
        from urysohn_nb.plots import steady_curve

        return steady_curve(self, output=output)


def static_curve(
    model: Any, x: Any = None, *, input: int | str = 0, others: Any = None
) -> StaticCurve:
    """The steady output for each value ``x`` at which the input is held.

    By default ``x`` spans the trained range. Of several inputs, ``input`` is the one that varies;
    the rest stand at ``others``, such as ``{"speed": 900}``, or else at mid-range. Warns where
    there is no steady state, an unstable one, or several.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.linspace(0, 2, 50)
    >>> static_curve(un.Urysohn(1, 6, basis="cubic").fit(x, x**2), [0.5, 1.5]).y.round(3)
    array([0.25, 2.25])
    """
    probe = Probe(model, smoothed=False)
    column = checks.column(input, "input", model.input_names_)
    name = model.input_names_[column]
    low, high = probe.input_range[column]
    x = np.linspace(low, high, _POINTS) if x is None else x
    levels = checks.as_numbers(np.atleast_1d(x), "x").astype(float)
    if levels.ndim > 1 or not len(levels) or not np.isfinite(levels).all():
        raise ValueError(f"x must be finite values of {name!r}, in a flat list; got {x!r:.80}.")
    points = np.tile(one_each(others, "others", model.input_names_, probe.middle), (len(levels), 1))
    points[:, column] = levels
    checks.warn_outside(points, probe.input_range)
    found: list[list[Rest]] = []
    with progress("Finding steady states") as report:
        for point in points:
            report(len(found) / len(points))
            found.append(probe.rests(point))

    counts = np.array([len(each) for each in found])
    settles = np.array([any(rest.stable for rest in each) for each in found])
    doubts = [
        words.format(f"{name} from {levels[where].min():.4g} to {levels[where].max():.4g}")
        for where, words in [
            (counts == 0, "No steady state for {}: the output drifts on, as an integrator's does."),
            (counts > 1, "Several steady states for {}: the past decides which one is reached."),
            ((counts > 0) & ~settles, "No stable steady state for {}: only a controller holds it."),
        ]
        if where.any()
    ]
    if doubts:
        checks.warn(" ".join(doubts))
    nothing = [(None, np.full(probe.dynamics.outputs, np.nan), False)]
    _, y, stable = zip(*(rest for each in found for rest in each or nothing), strict=True)
    held = np.repeat(levels, counts.clip(1))
    beyond = (probe.outside(np.array(y)) > 0) & probe.dynamics.recursive
    return StaticCurve(held, as_given(np.array(y)), np.array(stable), beyond, doubts, name, model)
