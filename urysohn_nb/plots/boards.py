"""A kernel of two inputs seen from above: a board of both inputs at each lag."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from urysohn_nb.plots.lines import compact
from urysohn_nb.plots.style import COLORS, FITTED_SCALE, Spec, axis, layout, plot

_POINTS = 32  # along each side, for a kernel that is continuous
_MOST_BOARDS = 8
_GAP = 0.05  # on each side of a board, as a share of its slot
_COLOR_BAR = {"thickness": 10, "outlinewidth": 0, "xpad": 4, "ypad": 0, "nticks": 5}


def _need_two_inputs(model: Any) -> None:
    if not hasattr(model, "input_range_") or not hasattr(model, "kernel_at"):
        raise ValueError("Give a fitted Urysohn operator: call fit, or take a cascade's stages_.")
    if len(model.input_range_) != 2:
        raise ValueError(
            f"A board has two inputs, and this model has {len(model.input_range_)}. "
            "Use kernel_surface."
        )


def _boards(source: Any, ranges: np.ndarray, cells: Iterable[int]) -> tuple[list[Any], np.ndarray]:
    """The centres of equal cells, and the kernel there as (lags, second, first), at equal means."""
    kernel_at = getattr(source, "kernel_at", source)
    if not callable(kernel_at):
        raise ValueError(f"truth must be a function or have kernel_at(); got {source!r}.")
    sides = [
        np.linspace(low, high, 2 * n + 1)[1::2]
        for (low, high), n in zip(ranges, cells, strict=True)
    ]
    first, second = np.meshgrid(*sides)
    values = kernel_at(np.column_stack([first.ravel(), second.ravel()]))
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
    across.update(anchor=f"y{number}", tickangle=0)
    up.update(anchor=f"x{number}", scaleanchor=f"x{number}", scaleratio=width / height)
    return across, up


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
    fine = [_POINTS, _POINTS]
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

    data: list[Spec] = []
    axes, labels = {}, []
    for row, (name, ((first, second), boards)) in enumerate(rows.items()):
        for column, lag in enumerate(map(int, chosen)):
            number = str(len(data) + 1) if data else ""
            corner = column == 0 and row == len(rows) - 1
            across, up = _square(model, number, model.input_names_ if corner else ["", ""])
            across["domain"] = [(column + edge) / len(chosen) for edge in (_GAP, 1 - _GAP)]
            up["domain"] = [1 - (row + edge) / len(rows) for edge in (1 - _GAP, _GAP)]
            up["constraintoward"] = "top" if row else "bottom"
            for side, settings in (("x", across), ("y", up)):
                axes[f"{side}axis{number}"] = settings | {"visible": corner, "fixedrange": True}
            caption = f"delay + {lag}" if np.any(model.delay) else f"lag {lag}"
            if row == 0:
                labels.append(_label(caption, number, x=0.5, y=1, yanchor="bottom"))
            if column == len(chosen) - 1:
                labels.append(_label(name, number, x=1, y=0.5, xanchor="left", textangle=90))
            data.append(
                {
                    "type": "heatmap",
                    "name": f"{name}, {caption}",
                    **{"x": compact(first), "y": compact(second), "z": compact(boards[lag])},
                    **{"xaxis": f"x{number}", "yaxis": f"y{number}", "coloraxis": "coloraxis"},
                    "hovertemplate": "at %{x:.3g}, %{y:.3g}<br>kernel %{z:.3g}",
                }
            )
    shown = rows.get("true", rows["fitted"])[1]
    colors = {"colorscale": FITTED_SCALE, "cmin": shown.min(), "cmax": shown.max()}
    colors["colorbar"] = _COLOR_BAR | {"xpad": 14}
    frame = layout(title, height=90 + 90 * len(rows), coloraxis=colors, annotations=labels, **axes)
    return {"data": data, "layout": frame}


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
    data: list[Spec] = [
        {
            "type": "heatmap",
            "name": "samples",
            **{"x": compact(first), "y": compact(second), "z": compact(counts)},
            **{"zmin": 0, "zmax": max(counts.max(), min_samples)},
            "colorscale": [[0, "#F2F2F2"], [1, COLORS["training"]]],
            "colorbar": _COLOR_BAR,
            "hovertemplate": "at %{x:.3g}, %{y:.3g}<br>%{z:,.0f} samples<extra></extra>",
        }
    ]
    row, column = np.nonzero(counts < min_samples)
    if len(row):
        data.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": "poorly covered",
                "x": compact(np.clip(first[column], *model.input_range_[0])),
                "y": compact(np.clip(second[row], *model.input_range_[1])),
                "marker": {"color": COLORS["error"], "size": 5},
                **{"showlegend": True, "cliponaxis": False, "hoverinfo": "skip"},
            }
        )
    across, up = _square(model, "", model.input_names_)
    return {"data": data, "layout": layout(title, xaxis=across, yaxis=up)}
