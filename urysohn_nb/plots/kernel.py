"""An operator's kernel beside the true one: as a surface or, for two inputs, as boards."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from urysohn_nb.models.operators.urysohn import Urysohn
from urysohn_nb.plots import style
from urysohn_nb.plots.lines import broken_line, compact, line_chart, points
from urysohn_nb.plots.style import COLORS, FITTED_SCALE, GRID, Spec, axis, layout, plot, with_unit

_POINTS = 41  # along the value axis, for a kernel that is continuous
_POOR = "poorly covered"
_BOARD_POINTS, _MOST_BOARDS = 32, 8
_GAP = 0.05  # on each side of a board, as a share of its slot
_COLOR_BAR = {"thickness": 10, "outlinewidth": 0, "xpad": 4, "ypad": 0, "nticks": 5}
_NO_OPERATOR = "Give a fitted Urysohn operator: call fit, or take a cascade's stages_."


def _kernel_of(source: Any, method: str = "kernel_at") -> Callable[[np.ndarray], Any]:
    """The truth may be a model, a plant or a plain function."""
    kernel_at = getattr(source, method, source)
    if not callable(kernel_at):
        raise ValueError(f"truth must be a function or have {method}(); got {source!r}.")
    return kernel_at


class _ChosenKernel:
    """One of a model's kernels, by name or position: an input's, or after those the feedback's."""

    def __init__(self, model: Any, name: str | int | None) -> None:
        style.need(model, _NO_OPERATOR, "kernel", "feedback")
        names = list(model.input_names_)
        if "feedback" in model.shows_ and "feedback" not in names:
            names.append("feedback")
        places = {key: i for i, each in enumerate(names) for key in (i, each)} | {None: 0}
        if name not in places:
            raise ValueError(f"The model has no kernel {name!r}; choose from {names}.")
        self.model, self.index = model, places[name]
        self.feedback = self.index == len(model.input_names_)
        self.signal = [*model.input_names_, *model.output_names_][self.index]
        low, high = model.output_range_ if self.feedback else model.input_range_[self.index]
        self.span = low, high
        cells = model.feedback_kernel_ if self.feedback else self._own(model.kernel_)
        self.joint = cells.ndim > 2
        self.levels = cells.shape[self.index if self.joint else 0]

    def _own(self, value: Any) -> Any:
        """This input's part of an attribute that may hold a part for each input."""
        return value[self.index] if isinstance(value, list | tuple) else value

    def first_lag(self, source: Any) -> int:
        delays = np.ravel(source.delay_ if isinstance(source, Urysohn) else 0)
        return 1 if self.feedback else int(delays[self.index % len(delays)])

    def values(self, source: Any, at: np.ndarray) -> np.ndarray:
        """The (len(at), lags) kernel of ``source``: the model, a plant or a function."""
        kernel_at = _kernel_of(source, "feedback_kernel_at" if self.feedback else "kernel_at")
        if self.feedback or len(self.model.input_range_) == 1:
            return np.asarray(kernel_at(at))
        inputs = np.tile(self.model.input_range_.mean(axis=1), (len(at), 1))
        inputs[:, self.index] = at
        return np.asarray(self._own(kernel_at(inputs)))

    def poor_cells(self, min_samples: float) -> tuple[np.ndarray, np.ndarray]:
        """The input value and the lag index of each cell that has seen too few samples."""
        if self.feedback or self.joint:
            return np.empty(0), np.empty(0, dtype=int)
        level, lag = np.nonzero(self._own(self.model.coverage_) < min_samples)
        return np.clip(self._own(self.model.nodes_)[level], *self.span), lag


def _wire_frame(lags: np.ndarray, at: np.ndarray, values: np.ndarray) -> Spec:
    """Lines along every lag and across every fifth value."""
    x, y, z = ([grid.T, grid[::5]] for grid in (*np.meshgrid(lags, at), values))
    return broken_line("true", {"color": COLORS["true"], "width": 3}, x=x, y=y, z=z)


def surface(x: Any, y: Any, z: Any, labels: Iterable[str], title: str, **look: Any) -> Spec:
    """A 3D figure whose first trace is a surface, with a label for each of its three axes."""

    def side(label: str) -> Spec:
        return {
            "title": {"text": style.scene_text(label), "font": {"size": 12}},
            "tickfont": {"size": 10},
            "nticks": 5,
            "gridcolor": "#9A9A9A",  # WebGL ignores the transparency of grid lines
            "backgroundcolor": GRID,
            "zeroline": False,
            "showspikes": False,
        }

    scene = {
        **{f"{name}axis": side(label) for name, label in zip("xyz", labels, strict=True)},
        "aspectmode": "manual",
        "aspectratio": {"x": 1, "y": 1, "z": 0.75},
        "camera": {"eye": {"x": 1.45, "y": -1.3, "z": 0.65}, "center": {"z": -0.17}},
    }
    sheet = {
        "type": "surface",
        **{"x": compact(x), "y": compact(y), "z": compact(z)},
        "colorscale": FITTED_SCALE,
        "showscale": False,
        "lighting": {"ambient": 0.8, "diffuse": 0.45, "specular": 0.05},
        "contours": {side: {"highlight": False} for side in "xyz"},
    }
    frame = layout(title, height=460, scene=scene, margin={"l": 0, "r": 0, "t": 26, "b": 0})
    frame["legend"]["yanchor"] = "top"  # over the scene's empty corner
    return {"data": [sheet | look], "layout": frame}


@plot
def kernel_surface(
    model: Any,
    truth: Any = None,
    *,
    name: str | int | None = None,
    min_samples: float = 5,
    title: str | None = None,
) -> Spec:
    """The kernel of a fitted operator as a surface, or as a curve if its memory is 1.

    ``truth`` is a plant, a model or a function like ``kernel_at``, drawn as a wire frame. A
    constant can move between lags without changing the output, so both kernels are drawn with
    equal lag means. ``name`` picks an input, by name or position, or ``"feedback"``; a joint
    kernel is cut along that input with the others at mid-range. Cells of a one-input or additive
    kernel that have seen fewer than ``min_samples`` samples are marked.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(size=500)
    >>> model = un.Urysohn(4, 6).fit(x, x**2)
    >>> un.plots.kernel_surface(model).data[0].type
    'surface'
    """
    table = _ChosenKernel(model, name)
    smooth = np.linspace(*table.span, num=_POINTS)
    at = read_at = smooth
    if model.basis == "constant":
        # Steps with upright risers. Plotly would refine a merely steep one into a far finer mesh.
        edges = np.linspace(*table.span, num=table.levels + 1)
        at, read_at = np.repeat(edges, 2)[1:-1], np.repeat((edges[:-1] + edges[1:]) / 2, 2)
    fitted = table.values(model, read_at)
    memory, first = fitted.shape[1], table.first_lag(model)
    means = fitted.mean(axis=0) if at is not smooth else _mean(fitted)
    fitted = fitted - means + means.mean()

    true = None
    if truth is not None:
        true, start = table.values(truth, smooth), table.first_lag(truth)
        # Between several kernels the constant is free as well, so the truth takes the model's.
        alone = len(model.input_range_) + bool(model.feedback) == 1
        offset = _mean(true).sum() / memory if alone else means.mean()
        after = max(0, first + memory - start - true.shape[1])
        true = np.pad(true - _mean(true), ((0, 0), (max(0, start - first), after))) + offset
        true_lags = min(first, start) + np.arange(true.shape[1])

    poor_at, poor_lag = table.poor_cells(min_samples)
    poor = fitted[np.abs(read_at[:, None] - poor_at).argmin(axis=0), poor_lag]
    signal, output = (with_unit(n, model.units_) for n in (table.signal, *model.output_names_))
    value_label = f"{'past output' if table.feedback else 'input'} {signal}"
    output_label = f"part of {output}"
    if title is None:
        title = "Feedback kernel" if table.feedback else "Kernel"
        title += ", other inputs at mid-range" if table.joint else ""

    if memory == 1:
        x, lines = {"fitted": at, _POOR: poor_at}, {"fitted": fitted[:, 0], _POOR: poor}
        if true is not None:
            x["true"], lines["true"] = smooth, true[:, first - true_lags[0]]
        return line_chart.spec(
            x,
            {key: line for key, line in lines.items() if len(line)},
            x_label=value_label,
            y_label=output_label,
            title=title,
            dots=[_POOR],
            roles={_POOR: "error"},
        )

    last = first + memory - 1 if true is None else true_lags[-1]
    times, lag_label = style.in_time(np.arange(last + 1), model.sample_time_, "lag")
    lags = times[first : first + memory]
    figure = surface(lags, at, fitted, (lag_label, value_label, output_label), title, name="fitted")
    data = figure["data"]
    if true is not None:
        data.append(_wire_frame(times[true_lags], smooth, true))
    if len(poor):
        place = {"x": compact(lags[poor_lag]), "y": compact(poor_at), "z": compact(poor)}
        data.append(points(_POOR, {"color": COLORS["error"], "size": 3}, **place))
    for item in data:
        item.update(showlegend=True, hovertemplate="lag %{x:.4g}<br>at %{y:.3g}<br>kernel %{z:.3g}")
    return figure


def _mean(values: np.ndarray) -> np.ndarray:
    """Each lag's mean over the range, from values at even steps that include both ends."""
    return np.trapezoid(values, axis=0) / (len(values) - 1)


def _need_two_inputs(model: Any) -> None:
    style.need(model, _NO_OPERATOR, "kernel")
    if len(model.input_range_) != 2:
        raise ValueError(
            f"A board has two inputs, and this model has {len(model.input_range_)}. "
            "Use kernel_surface."
        )


def _boards(source: Any, ranges: np.ndarray, cells: Iterable[int]) -> tuple[list[Any], np.ndarray]:
    """The centres of equal cells, and the kernel there as (lags, second, first), at equal means."""
    sides = [
        np.linspace(low, high, 2 * n + 1)[1::2]
        for (low, high), n in zip(ranges, cells, strict=True)
    ]
    first, second = np.meshgrid(*sides)
    values = _kernel_of(source)(np.column_stack([first.ravel(), second.ravel()]))
    parts = values if isinstance(values, list) else [np.asarray(values)]
    total = np.zeros((max(part.shape[1] for part in parts), first.size))
    for part in parts:
        total[: part.shape[1]] += part.T
    total += total.mean() - total.mean(axis=1, keepdims=True)
    return sides, total.reshape(-1, *first.shape)


def _square(model: Any, number: str, labels: Iterable[str]) -> tuple[Spec, Spec]:
    """The two axes of a square board over the model's input ranges."""
    across, up = (
        axis(label, range=list(ends), showgrid=False, constrain="domain", nticks=4)
        for label, ends in zip(labels, model.input_range_, strict=True)
    )
    width, height = np.ptp(model.input_range_, axis=1)
    up.update(scaleanchor=f"x{number}", scaleratio=width / height)
    return across | {"tickangle": 0}, up


def _board(name: str, x: np.ndarray, y: np.ndarray, z: np.ndarray, hover: str) -> Spec:
    cells = {"x": compact(x), "y": compact(y), "z": compact(z)}
    hover = "at %{x:.3g}, %{y:.3g}<br>" + hover
    return {"type": "heatmap", "name": name, **cells, "hovertemplate": hover}


def _label(words: str, number: str, **place: Any) -> Spec:
    on_board = {"xref": f"x{number} domain", "yref": f"y{number} domain"}
    return {"text": words, "showarrow": False, **on_board, **place}


@plot
def kernel_boards(
    model: Any, truth: Any = None, *, lags: Iterable[int] | None = None, title: str = "Kernel"
) -> Spec:
    """The kernel of a two-input operator as a coloured board at each lag.

    For an additive model a board is the sum of its two kernels. ``truth`` is a plant, a model or a
    function like ``kernel_at``; it gets a second row and sets the range of the colours. Both are
    drawn with equal lag means. ``lags`` picks up to eight lags, counted after any delay; by
    default they are the first.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    >>> plant = un.plants.Chessboards(memory=3, cells=2)
    >>> model = un.Urysohn(3, 2, basis="constant", coupling="joint", input_range=(-1, 1))
    >>> un.plots.kernel_boards(model.fit(x, plant.respond(x))).data[0].z.round(2).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    _need_two_inputs(model)
    fine = [_BOARD_POINTS, _BOARD_POINTS]
    cells = [len(nodes) for nodes in model.nodes_] if model.basis == "constant" else fine
    rows = {"fitted": _boards(model, model.input_range_, cells)}
    if truth is not None:
        rows["true"] = _boards(truth, model.input_range_, fine)
    memory = max(len(boards) for _, boards in rows.values())
    chosen = list(range(min(memory, _MOST_BOARDS)) if lags is None else lags)
    if not 0 < len(chosen) <= _MOST_BOARDS or not all(lag in range(memory) for lag in chosen):
        raise ValueError(
            f"lags must hold 1 to {_MOST_BOARDS} whole numbers from 0 to {memory - 1}; "
            f"got {chosen!r:.60}."
        )
    for name, (sides, boards) in rows.items():  # a shorter memory has flat boards at its end
        padded = np.pad(boards - boards.mean(), ((0, memory - len(boards)), (0, 0), (0, 0)))
        rows[name] = sides, padded + boards.mean() * len(boards) / memory

    panels, labels = [], []
    for row, (name, ((first, second), boards)) in enumerate(rows.items()):
        for column, lag in enumerate(map(int, chosen)):
            number = style.axis_number(row * len(chosen) + column)
            corner = column == 0 and row == len(rows) - 1
            across, up = _square(model, number, model.input_names_ if corner else ["", ""])
            across["domain"] = [(column + edge) / len(chosen) for edge in (_GAP, 1 - _GAP)]
            up["domain"] = [1 - (row + edge) / len(rows) for edge in (1 - _GAP, _GAP)]
            up["constraintoward"] = "top" if row else "bottom"
            caption = f"delay + {lag}" if np.any(model.delay_) else f"lag {lag}"
            if row == 0:
                labels.append(_label(caption, number, x=0.5, y=1, yanchor="bottom"))
            if column == len(chosen) - 1:
                labels.append(_label(name, number, x=1, y=0.5, xanchor="left", textangle=90))
            board = _board(f"{name}, {caption}", first, second, boards[lag], "kernel %{z:.3g}")
            fixed = {"visible": corner, "fixedrange": True}
            panels.append((across | fixed, up | fixed, [board | {"coloraxis": "coloraxis"}]))
    shown = rows.get("true", rows["fitted"])[1]
    colors = {"colorscale": FITTED_SCALE, "cmin": shown.min(), "cmax": shown.max()}
    colors["colorbar"] = _COLOR_BAR | {"xpad": 14}
    look = {"coloraxis": colors, "annotations": labels, "showlegend": False}
    return style.subplots(title, panels, height=90 + 90 * len(rows), **look)


@plot
def coverage_board(
    model: Any, *, min_samples: float = 5, title: str = "Samples in each cell"
) -> Spec:
    """How many training samples each cell of a joint two-input kernel has seen, at lag 0.

    The other lags see the same samples. Cells with fewer than ``min_samples`` are marked.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.tile([[0.0, 0.0], [1.0, 1.0]], (10, 1))
    >>> model = un.Urysohn(1, 2, coupling="joint", solver="online").fit(x, x[:, 0])
    >>> un.plots.coverage_board(model).data[0].z.tolist()
    [[10.0, 0.0], [0.0, 10.0]]
    """
    _need_two_inputs(model)
    if model.coupling != "joint":
        raise ValueError(
            "An additive model has no cell for a pair of inputs. Use un.analysis.coverage."
        )
    counts, (first, second) = model.coverage_[..., 0].T, model.nodes_
    board = _board("samples", first, second, counts, "%{z:,.0f} samples<extra></extra>")
    board.update(zmin=0, zmax=max(counts.max(), min_samples), colorbar=_COLOR_BAR)
    data = [board | {"colorscale": [[0, "#F2F2F2"], [1, COLORS["training"]]]}]
    row, column = np.nonzero(counts < min_samples)
    if len(row):
        x, y = map(np.clip, (first[column], second[row]), *model.input_range_.T)
        poor = points(_POOR, {"color": COLORS["error"], "size": 5}, x=compact(x), y=compact(y))
        data.append(poor | {"showlegend": True, "cliponaxis": False, "hoverinfo": "skip"})
    across, up = _square(model, "", model.input_names_)
    return {"data": data, "layout": layout(title, xaxis=across, yaxis=up)}
