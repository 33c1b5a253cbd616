"""A tree of Urysohn operators, for tables, records and series: its estimator, file and C."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from urysohn_nb.compiled.tree import advance_tree
from urysohn_nb.core import checks
from urysohn_nb.core.names import Names
from urysohn_nb.core.progress import progress, stoppable
from urysohn_nb.core.records import Records, record_spans
from urysohn_nb.export.archive import Archive, field, need
from urysohn_nb.export.c_source import Program, centre, render
from urysohn_nb.models.base import Model
from urysohn_nb.models.dynamics import UNMEASURED, Dynamics
from urysohn_nb.models.operators.structure import MOST_COEFFICIENTS, MOST_LAGS
from urysohn_nb.models.signals import takes_capital_x
from urysohn_nb.solvers.online import LearningCurve
from urysohn_nb.solvers.tree import Training, Tree, spread_nodes

MOST_LEVELS = 1000

_C = """\
% set columns, memory, levels, leaves = tree.inner.shape
% set outer_levels = tree.outer.shape[1]
{{ table("[column][level], less any offset", "$_inner_nodes", nodes) }}

{{ table("[leaf][column][lag][level]", "$_inner_values", tree.inner.transpose(3, 0, 1, 2)) }}

{{ table("[branch][low, high], from the leaves up", "$_outer_ranges", tree.domains.T) }}

{{ table("[branch][level]", "$_outer_values", tree.outer) }}

/* Add a value to the past of one of the columns that the tree reads. */
static void $_keep($_state *s, long column, int fill, double value)
{
    const double *nodes = $_inner_nodes[column];
    long below = 0;
    while (below < {{ levels }} - 2 && value >= nodes[below + 1]) below++;
    double position = below + (value - nodes[below]) / (nodes[below + 1] - nodes[below]);
    $_point point = $_linear(position, {{ levels }});
    $_push(s->x[column].past, {{ memory }}, &s->x[column].newest, fill, point);
}

/* The mean of a leaf's inner functions. */
static double $_layer0(const $_state *s, long leaf)
{
    double sum = 0.0;
    for (long column = 0; column < {{ columns }}; column++)
        for (long lag = 0; lag < {{ memory }}; lag++) {
            const $_point *p = &s->x[column].past[(s->x[column].newest + lag) % {{ memory }}];
            const float *values = $_inner_values[leaf][column][lag] + p->first;
            sum += p->weight[0] * values[0] + p->weight[1] * values[1];
        }
    return sum / {{ columns * memory }};
}

/* A branch's outer function. */
static double $_outer(long branch, double sum)
{
    double low = $_outer_ranges[branch][0], high = $_outer_ranges[branch][1];
    $_point p = $_linear((sum - low) / (high - low) * {{ outer_levels - 1 }}, {{ outer_levels }});
    const float *values = $_outer_values[branch] + p.first;
    return p.weight[0] * values[0] + p.weight[1] * values[1];
}

% for fan in tree.widths[:-1] // tree.widths[1:]
/* The mean of one parent's branches. */
static double $_layer{{ loop.index }}(const $_state *s, long parent)
{
    double sum = 0.0;
    for (long k = parent * {{ fan }}; k < (parent + 1) * {{ fan }}; k++)
        sum += $_outer({{ tree.widths[: loop.index0].sum() }} + k, $_layer{{ loop.index0 }}(s, k));
    return sum / {{ fan }};
}

% endfor
static void $_start($_state *s, const double *x, const double *measured)
{
    (void)x, (void)measured;
% for column in tree.columns if inputs
    $_keep(s, {{ loop.index0 }}, 1, {{ plus("x[%d]" % column, -centres[loop.index0]) }});
% else
    $_keep(s, 0, 1, *measured == *measured ? *measured : {{ (low + high) / 2 }});
% endfor
}

static void $_advance($_state *s, const double *x, const double *measured, double *y)
{
    (void)x, (void)measured;
% for column in tree.columns if inputs
    $_keep(s, {{ loop.index0 }}, 0, {{ plus("x[%d]" % column, -centres[loop.index0]) }});
% endfor
    *y = {{ low }} + {{ high - low }} * $_layer{{ tree.widths | length - 1 }}(s, 0);
% if not inputs
    $_keep(s, 0, 0, *measured == *measured ? *measured : *y);
% endif
}"""


@dataclass(frozen=True, eq=False)
class TreeFunctions:
    """Piecewise linear functions, one a column: ``values[:, k]`` at ``nodes[:, k]`` for branch k.

    >>> tree = UrysohnTree(branches=3, levels=4, passes=1).fit([0, 1, 2, 3], [0, 1, 0, 1])
    >>> tree.inner_functions().nodes[:, 0], tree.inner_functions().values.shape
    (array([0., 1., 2., 3.]), (4, 3))
    """

    nodes: np.ndarray
    values: np.ndarray


class UrysohnTree(Model):
    """``y = mean_k Φ_k(mean_j f_kj(x_j))``, with every function learned.

    Parameters
    ----------
    branches : int or tuple
        How many Φ. ``(8, 4)`` is deeper: 8 branches, each the mean of 4 of its own.
    levels, outer_levels : int
        The nodes of each inner function f and of each outer function Φ.
    learning_rate : float in (0, 1]
        `fit` lowers it towards the end.
    passes : int or "auto"
        Over the shuffled rows; fewer give smoother functions, and "auto" chooses on held-out
        training rows. One pass takes the rows in order at the full rate, as `partial_fit` does.
    memory : int
        Samples of each input that a row reads; with no input, lags of y.
    random_state : int, optional
        Seeds the start and the shuffling.
    input_range, output_range : (low, high), optional
        By default those of the data. ``input_range`` may hold a pair for each input.
    sample_time : float, optional
        Seconds between samples; by default as a time index gives them.

    Attributes
    ----------
    passes_ : int
        The number of whole passes that the tree has made.

    Examples
    --------
    >>> x = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    >>> tree = UrysohnTree(random_state=0).fit(x, x[:, 0] * x[:, 1])
    >>> tree.predict([[0.5, -0.6]]).round(1)
    array([-0.3])
    """

    _tree: Tree
    _history: np.ndarray  # (inputs + 1, reach): the stream's last samples of x and y

    _kind = "tree"

    def __init__(
        self,
        branches: int | tuple[int, ...] = 32,
        levels: int = 6,
        outer_levels: int = 14,
        learning_rate: float = 0.1,
        passes: int | str = "auto",
        memory: int = 1,
        random_state: Any = None,
        *,
        input_range: Any = None,
        output_range: Any = None,
        sample_time: float | None = None,
    ) -> None:
        self.branches = branches
        self.levels = levels
        self.outer_levels = outer_levels
        self.learning_rate = learning_rate
        self.passes = passes
        self.memory = memory
        self.random_state = random_state
        self.input_range = input_range
        self.output_range = output_range
        self.sample_time = sample_time

    @takes_capital_x
    def fit(self, x: Any, y: Any, lengths: Any = None, *, x_before: Any = None) -> Self:  # type: ignore[override]
        """Learn afresh from x, (samples,) or (samples, inputs), or from y alone if x is None.

        >>> y = np.tile([0.0, 1.0, 3.0], 50)
        >>> UrysohnTree(random_state=0).fit(None, y).forecast(y, 3).round(1) + 0
        array([0., 1., 3.])
        """
        super().fit(x, y, lengths, x_before=x_before)
        if np.asarray(y).ndim > 1:  # scikit-learn asks for these words from its regressors
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(f"{message}. It is read as one.", DataConversionWarning, stacklevel=3)
        return self

    def _fit(self, records: Records, names: Names) -> bool:
        if records.weights is not None:
            raise ValueError("A tree takes no sample_weight. Mark a bad reading with NaN.")
        rate = checks.rate(self.learning_rate)
        auto = isinstance(self.passes, str) and self.passes == "auto"
        passes = None if auto else checks.whole(self.passes, "passes", 1, ', or "auto"')
        random = checks.generator(self.random_state)
        tree, input_range = self._start(records, random)
        rows = tree.rows(records)
        checks.check_rows(len(rows.index), 2, records, tree.memory - bool(names.inputs))
        training = Training(tree, rows, rate, random)
        with stoppable() as work, progress("Fitting the tree") as report:
            training.run(passes, report)
        self._adopt(training.best, input_range, names)
        self._history = records.tail(self._history.shape[1])
        return work.stopped

    @takes_capital_x
    def partial_fit(self, x: Any, y: Any) -> Self:
        """Learn the next samples of a stream, once each and in order.

        An unfitted tree takes the ranges that were not given from this first chunk.

        >>> tree = UrysohnTree(input_range=(0, 1), output_range=(0, 1), random_state=0)
        >>> for x in np.random.default_rng(0).random(1000):
        ...     tree = tree.partial_fit([x], [x * x])
        >>> tree.predict([0.9]).round(1)
        array([0.8])
        """
        rate = checks.rate(self.learning_rate)
        records = self._streamed(x, y, self._start_stream)
        rows = self._tree.rows(records, self._history)
        if len(rows.index) < len(records) and records.has_gaps:
            checks.warn_gaps(len(rows.index), len(records))
        self._tree.learn(rows, rows.index, rate)
        self._moved()
        newest = min(self._history.shape[1], len(records))
        self._history = np.hstack([self._history[:, newest:], records.tail(newest)])
        return self

    def _start_stream(self, records: Records, names: Names) -> None:
        self._adopt(*self._start(records, checks.generator(self.random_state), stream=True), names)

    def inner_functions(self, input: int | str = 0, lag: int | None = None) -> TreeFunctions:
        """The functions of one input (a column's number or name) at one lag, one for each leaf.

        Lags count from 0, or from 1 for a series, which is its own input; the default is the first.

        >>> tree = UrysohnTree(branches=(3, 2), passes=1).fit(range(9), range(9))
        >>> tree.inner_functions("x").values.shape
        (6, 6)
        """
        names, tree = self.input_names_ or self.output_names_, self._tree
        column, first = checks.column(input, "input", names), int(not self.n_features_in_)
        lag = first if lag is None else lag
        age = checks.whole(lag, "lag", first, most=first + tree.memory - 1) - first
        if column not in tree.columns:
            values = np.zeros(tree.inner.shape[2:])
            return TreeFunctions(values + self.input_range_[column, 0], values)
        place = tree.columns.tolist().index(column)
        values = tree.inner[place, age].astype(float)
        return TreeFunctions(tree.nodes[place, :, None].repeat(values.shape[1], axis=1), values)

    def outer_functions(self, layer: int = 0) -> TreeFunctions:
        """The functions of one layer. Layer 0 is at the root, and its values are in y's units.

        >>> tree = UrysohnTree(branches=(3, 2), passes=1).fit(range(9), range(9))
        >>> tree.outer_functions().values.shape, tree.outer_functions(1).values.shape
        ((14, 3), (14, 6))
        """
        self._need_fit()
        tree = self._tree
        spans = record_spans(tree.widths[:-1])[::-1]
        branches = slice(*spans[checks.whole(layer, "layer", 0, most=len(spans) - 1)])
        low, high = tree.domains[:, branches].astype(float)
        values = tree.outer[branches].T.astype(float)
        if layer == 0:
            values = tree.output_range[0] + np.ptp(tree.output_range) * values
        return TreeFunctions(np.linspace(low, high, len(values)), values)

    @property
    def shows_(self) -> tuple[str, ...]:
        self._need_fit()
        return ("functions",)

    @property
    def dynamics_(self) -> "TreeDynamics":
        self._need_fit()
        return TreeDynamics(self._tree, self.n_features_in_)

    @property
    def _size(self) -> int:
        return self._tree.inner.size + self._tree.outer.size

    def _pack(self, archive: Archive) -> None:
        tree = self._tree
        archive.header["tree"] = {
            "branches": (tree.widths[:-1] // tree.widths[1:])[::-1].tolist(),
            "columns": tree.columns.tolist(),
            "memory": tree.memory,
            "levels": tree.nodes.shape[1],
            "outer_levels": tree.outer.shape[1],
            "passes": int(self.passes_),
        }
        archive.arrays.update(
            input_range=self.input_range_,
            output_range=tree.output_range,
            inner_nodes=tree.nodes,
            inner_values=tree.inner,
            outer_ranges=tree.domains.T,
            outer_values=tree.outer,
            recent=self._history,
        )

    def _unpack(self, archive: Archive, names: Names, curve: LearningCurve) -> None:
        shape, inputs = field(archive.header, "tree", dict), len(names.inputs)
        memory, levels, outer_levels, passes = (
            checks.whole(field(shape, key, int), key, least)
            for key, least in (("memory", 1), ("levels", 2), ("outer_levels", 2), ("passes", 0))
        )
        widths = [1]
        for count in field(shape, "branches", list):
            widths.insert(0, widths[0] * checks.whole(count, "branches", 1))
            need(widths[0] <= MOST_COEFFICIENTS, "the tree has too many branches")
        columns = [checks.whole(column, "columns", 0) for column in field(shape, "columns", list)]
        need(len(widths) > 1, "the tree has no branches")
        need(columns and max(columns) < max(inputs, 1), "the tree reads a column that it lacks")
        nodes = archive.array("inner_nodes", (len(columns), levels))
        inner = archive.array("inner_values", (len(columns), memory, levels, widths[0]), "<f4")
        outer = archive.array("outer_values", (sum(widths) - 1, outer_levels), "<f4")
        domains = archive.array("outer_ranges", (len(outer), 2), "<f4")
        input_range = archive.array("input_range", (inputs, 2))
        output_range = archive.array("output_range", (2,))
        rising = all((ends[:, 1:] > ends[:, :-1]).all() for ends in (nodes, domains))
        ordered = all((ends[..., 1] >= ends[..., 0]).all() for ends in (input_range, output_range))
        need(rising and ordered, "the tree's nodes or ranges are out of order")
        arrays = np.array(columns), nodes, inner, outer, domains.T.copy(), np.array(widths)
        self._adopt(Tree(*arrays, output_range, passes, curve), input_range, names)
        self._history = archive.array("recent", self._history.shape, gaps=True)

    def _c_program(self) -> Program:
        tree, inputs = self._tree, self.n_features_in_
        centres = np.array([centre(nodes) for nodes in tree.nodes])
        offset = centre(tree.output_range) if inputs else float(centres[0])
        (low, high), nodes = tree.output_range - offset, tree.nodes - centres[:, None]
        code = render(
            _C, tree=tree, inputs=inputs, centres=centres, nodes=nodes, low=low, high=high
        )
        rings = f"struct {{ long newest; $_point past[{tree.memory}]; }} x[{len(tree.columns)}];"
        return Program("a tree of operators", {"linear"}, [rings], code, [offset], not inputs)

    def _start(
        self, records: Records, random: np.random.Generator, stream: bool = False
    ) -> tuple[Tree, np.ndarray]:
        """An untrained tree for these records, and the range of each input."""
        layers: Any = self.branches if isinstance(self.branches, tuple | list) else [self.branches]
        branches = tuple(checks.whole(count, "branches", 1) for count in layers or [layers])
        levels = checks.whole(self.levels, "levels", 2)
        outer_levels = checks.whole(self.outer_levels, "outer_levels", 2)
        memory, inputs = checks.whole(self.memory, "memory", 1), records.x.shape[1]
        size = math.prod(branches) * max(inputs, 1) * memory * levels
        size += outer_levels * sum(math.prod(branches[: i + 1]) for i in range(len(branches)))
        for count, limit, what, remedy in (
            (size, MOST_COEFFICIENTS, "nodes", "branches, memory or levels"),
            (max(levels, outer_levels), MOST_LEVELS, "levels", "levels or outer_levels"),
            (memory, MOST_LAGS, "lags", "memory"),
        ):
            if count > limit:
                raise ValueError(
                    f"A tree of {count:,} {what} is past the limit of {limit:,}. Lower {remedy}."
                )
        checks.sample_time(self.sample_time)
        input_range = _ranges(self.input_range, records.x, "x", "input_range")
        output_range = _ranges(self.output_range, records.outputs, "y", "output_range")
        if inputs:
            signals, ranges, given = records.x, input_range, self.input_range
        else:
            signals, ranges, given = records.outputs, output_range, self.output_range
        rounding = 100 * levels * np.spacing(abs(ranges).max(axis=1))  # no room for distinct nodes
        columns = np.flatnonzero(np.ptp(ranges, axis=1) > rounding)
        constant = f"is constant over its {len(records)} sample(s), and has no"
        if inputs and not len(columns):
            raise checks.NoVariation("x", 0, inputs, f"{constant} input_range")
        if not len(columns) or (stream and not np.ptp(output_range)):
            raise checks.NoVariation("y", 0, 1, f"{constant} output_range")
        if given is None:
            nodes = np.array([spread_nodes(signals[:, c], ranges[c], levels) for c in columns])
        else:
            nodes = np.array([np.linspace(low, high, levels) for low, high in ranges[columns]])
        tree = Tree.start(columns, nodes, memory, branches, outer_levels, output_range[0], random)
        return tree, input_range

    def _adopt(self, tree: Tree, input_range: np.ndarray, names: Names) -> None:
        self._tree, self._curve, self.passes_, self._names = tree, tree.curve, tree.passes, names
        self.input_range_, self.output_range_ = input_range, tree.output_range
        self._history = np.full((len(input_range) + 1, self.dynamics_.reach), np.nan)


def _ranges(given: Any, values: np.ndarray, name: str, setting: str) -> np.ndarray:
    """The (columns, 2) range of a table: as given, or else as measured."""
    measured = checks.value_range(values, name)
    if given is None or not len(measured):
        for column in np.flatnonzero(np.isnan(measured[:, 0])):
            raise checks.NoVariation(name, int(column), len(measured), "is all NaN")
        return measured
    ranges = checks.as_ranges(given, setting, len(measured))
    if name == "x":
        checks.warn_outside(values, ranges)
    return ranges


class TreeDynamics(Dynamics):
    """The state holds the past values of each input that it reads, or of a series, newest first."""

    def __init__(self, tree: Tree, inputs: int) -> None:
        self._tree, self.inputs = tree, inputs
        self.reach = tree.memory - 1 if inputs else tree.memory
        self.output_range = None if inputs else tree.output_range[None]
        self._arrays = (tree.columns, tree.nodes, tree.output_range), tree.arrays

    def initial(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        if self.inputs:
            return np.repeat(x[self._tree.columns], self.reach)
        return np.full(self.reach, self._tree.output_range.mean() if np.isnan(y[0]) else y[0])

    def advance(
        self, states: np.ndarray, x: np.ndarray, measured: np.ndarray | None = None
    ) -> np.ndarray:
        return advance_tree(states, x, UNMEASURED if measured is None else measured, *self._arrays)

    def simulate(self, x: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        return self._tree.respond(x)[:, None] if self.inputs else super().simulate(x, known)
