"""What a model has between input and output: a signal, a loop's tables, a tree's functions."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from urysohn_nb.plots.lines import broken_line, signals, trace
from urysohn_nb.plots.style import COLORS, Spec, axis, need, plot, row_domains, subplots

_TABLE_COLUMNS, _TREE_COLUMNS, _MOST_PANELS = 3, 6, 48
_FAINT = {"color": "rgba(138,138,138,0.55)", "width": 1}
_PANEL_WIDTH = 0.8  # of a column: the rest keeps neighbours' ticks apart
_OUTER_GAP = 0.115  # of the width: room for the scale of an outer function


@plot
def hidden_signal(
    model: Any, x: ArrayLike, truth: Any = None, *, stage: int = 0, title: str = "Hidden signal"
) -> Spec:
    """The output of a cascade's ``stage`` for the input ``x``, against time.

    ``truth`` is the true signal, or a plant with ``hidden``. Input and output cannot tell the
    signal's scale, sign or offset, so the fitted one is then drawn with those that match the truth
    best, and the legend gives them. The first samples, which rest on a guess at the input before
    the record, are left out.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
    >>> plant = un.plants.Wiener(memory=3)
    >>> model = un.Cascade([un.Urysohn(3, 2), un.Urysohn(1, 12)]).fit(x, plant.respond(x))
    >>> true, fitted = un.plots.hidden_signal(model, x, plant).data
    >>> bool(np.nanmax(abs(true.y - fitted.y)) < 0.01)
    True
    """
    need(model, "Give a fitted Cascade: no other model has a hidden signal.", "hidden")
    hidden = model.hidden(x)
    if stage not in range(len(hidden)):
        raise ValueError(
            f"stage={stage!r} has no hidden output: this cascade has {len(hidden)}, counted from 0."
        )
    fitted = np.array(hidden[int(stage)], dtype=float)
    fitted[: sum(each.dynamics_.reach for each in model.stages_[: int(stage) + 1])] = np.nan
    lines = {"fitted": fitted}
    if truth is not None:
        true = np.asarray(truth.hidden(x) if hasattr(truth, "hidden") else truth)
        if true.shape != fitted.shape or true.dtype.kind not in "fiu":
            raise ValueError(
                f"truth must have hidden(), or hold a number for each of {len(fitted)} samples."
            )
        known = np.isfinite(fitted + true)
        if known.sum() < 2:
            raise ValueError("Too few samples are known to match the two signals. Give a longer x.")
        columns = np.column_stack([fitted[known], np.ones(known.sum())])
        scale, offset = np.linalg.lstsq(columns, true[known])[0]
        shown = round(offset, 1 - int(np.floor(np.log10(abs(scale) or 1)))) + 0.0  # never -0
        name = f"fitted × {scale:.2g} {'-' if shown < 0 else '+'} {abs(shown):g}"
        lines = {"true": np.where(known, true, np.nan), name: scale * fitted + offset}
    return signals.spec(lines, sample_time=model.sample_time_, y_label="hidden", title=title)


@plot
def tables(model: Any, *, title: str = "Tables") -> Spec:
    """Each table of a fitted `StateSpace`, against the signal that it reads or most resembles.

    The data fix a table only up to its scale and an added straight line, so read its bends: a
    step is dry friction, a flat middle is play, and flat ends are saturation.

    >>> import numpy as np, urysohn_nb as un
    >>> x = un.processes.RandomSteps(steps=800).make().values
    >>> model = un.StateSpace(1, 1).fit(x, un.plants.Friction().respond(x))
    >>> un.plots.tables(model).layout.xaxis.title.text
    'y'
    """
    need(model, "This model has no tables in a loop. Give a fitted StateSpace with some.", "tables")
    curves = model.tables_
    columns = min(len(curves), _TABLE_COLUMNS)
    rows = -(-len(curves) // columns)
    line, panels = {"color": COLORS["fitted"], "width": 2}, []
    for number, curve in enumerate(curves, start=1):
        drawn = trace(f"table {number}", curve.z, curve.values, line)
        panels.append((axis(curve.reads), axis(drawn["name"], showticklabels=False), [drawn]))
    grid = {"rows": rows, "columns": columns, "pattern": "independent", "ygap": 0.4}
    return subplots(title, panels, height=90 + 190 * rows, grid=grid, showlegend=False)


def _lags(tree: Any) -> range:
    return range(tree.memory) if tree.n_features_in_ else range(1, tree.memory + 1)


def _inner(tree: Any, inputs: Iterable[str | int] | str | int | None) -> list[tuple[str, Any]]:
    names = list(tree.input_names_ or tree.output_names_)
    if inputs is None:
        inputs = range(len(names))
    chosen = list(inputs) if np.iterable(inputs) and not isinstance(inputs, str) else [inputs]
    lags = _lags(tree)
    if len(chosen) * len(lags) > _MOST_PANELS:
        raise ValueError(
            f"{len(chosen)} input(s) with {len(lags)} lag(s) each are past the limit of "
            f"{_MOST_PANELS} panels. Choose fewer with inputs=, or draw tree.inner_functions()."
        )
    panels = []
    for key in chosen:
        for lag in lags:
            functions = tree.inner_functions(key, lag)
            name = key if isinstance(key, str) else names[key]
            panels.append((name if lags == range(1) else f"{name}, lag {lag}", functions))
    return panels


def _outer(tree: Any) -> list[Any]:
    """Each layer's functions from the leaves up, cut to the means that can reach them.

    The nodes span all that ever arrived, the untrained start included, and the ends stay unlearned.
    """
    columns = range(max(tree.n_features_in_, 1))
    inner = [tree.inner_functions(column, lag) for column in columns for lag in _lags(tree)]
    terms = np.array([each.values for each in inner if np.ptp(each.nodes)])  # constants are ignored
    ends = np.array([terms.min(axis=1), terms.max(axis=1)]).mean(axis=1)
    layers = []
    for layer in reversed(range(np.size(tree.branches))):
        whole = tree.outer_functions(layer)
        low, high = ends.reshape(2, whole.nodes.shape[1], -1).mean(axis=2)
        nodes = np.clip(np.clip(whole.nodes, low, high), whole.nodes[0], whole.nodes[-1])
        values = np.transpose(list(map(np.interp, nodes.T, whole.nodes.T, whole.values.T)))
        layers.append(replace(whole, nodes=nodes, values=values))
        ends = np.array([values.min(axis=0), values.max(axis=0)])
    return layers


def _curves(functions: Any, roots: int, branch: int | None) -> list[Spec]:
    """A trace for the functions of the ``branch`` and one for all others, each broken by NaN."""
    leaves = functions.values.shape[1]
    picked = np.arange(leaves) * roots // leaves == branch
    if branch is None:
        lines = [("branches", ~picked, {"color": COLORS["fitted"], "width": 1.2})]
    else:
        bold = {"color": COLORS["fitted"], "width": 2.6}
        lines = [("other branches", ~picked, _FAINT), (f"branch {branch}", picked, bold)]
    x, y = functions.nodes.T, functions.values.T
    return [broken_line(name, line, x=[x[on]], y=[y[on]]) for name, on, line in lines if on.any()]


@plot
def tree_functions(
    tree: Any,
    inputs: Iterable[str | int] | str | int | None = None,
    *,
    branch: int | None = None,
    title: str = "Inner functions f and outer functions Φ",
) -> Spec:
    """A fitted tree: a panel of inner functions for each input and lag, then the outer functions.

    Each branch is one curve in every panel, and ``branch`` (from 0) picks one out. The inner
    panels share a scale, so an input that the tree ignores looks flat. ``inputs`` picks columns,
    by name or position; at most 48 inner panels are drawn. A deeper tree has an outer panel for
    each layer, with the root's last. An outer function is drawn only where inputs in the trained
    range can take it.

    >>> import numpy as np, pandas as pd, urysohn_nb as un
    >>> x = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["volts", "amps"])
    >>> tree = un.UrysohnTree(4, passes=5, random_state=0).fit(x, x.volts * x.amps)
    >>> [side.title.text for side in un.plots.tree_functions(tree, branch=0).select_xaxes()]
    ['volts', 'amps', 'mean of f']
    """
    need(
        tree, "tree must be a fitted UrysohnTree. For an operator, use kernel_surface.", "functions"
    )
    layers = _outer(tree)
    roots = layers[-1].values.shape[1]
    if branch is not None and not (isinstance(branch, Integral) and 0 <= branch < roots):
        raise ValueError(f"branch must be a whole number from 0 to {roots - 1}; got {branch!r}.")
    inner = _inner(tree, inputs)
    panels = inner + [("mean of Φ" if i else "mean of f", each) for i, each in enumerate(layers)]

    rows = -(-len(panels) // _TREE_COLUMNS)
    columns = -(-len(panels) // rows)
    places = np.arange(rows * columns).reshape(rows, columns)
    # An outer panel has a scale of its own, at its left unless it starts a row.
    gaps = _OUTER_GAP * ((places >= len(inner)) & (places < len(panels)) & (places % columns > 0))
    lefts = np.arange(columns) + columns * gaps.cumsum(axis=1)
    width, heights = lefts.max() + _PANEL_WIDTH, row_domains(rows, 0.32)

    placed = []
    for index, (label, functions) in enumerate(panels):
        row, column = divmod(index, columns)
        left = lefts[row, column]
        across = axis(label, domain=[left / width, (left + _PANEL_WIDTH) / width], nticks=4)
        if index < len(inner):
            up = axis("" if column else "inner f", showticklabels=not column)
            up |= {"matches": "y"} if index else {}
        else:
            up = axis("outer Φ")
        up.update(domain=heights[row], nticks=5)
        placed.append((across, up, _curves(functions, roots, branch)))
    return subplots(title, placed, height=70 + 180 * rows, showlegend=branch is not None)
