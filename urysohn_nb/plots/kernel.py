"""A fitted kernel as a surface over input value and lag, with the true one as a wire frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from urysohn_nb.plots.lines import compact, line_chart
from urysohn_nb.plots.style import COLORS, FITTED_SCALE, GRID, Spec, layout, plot, scene_text

_POINTS = 41  # along the value axis, for a kernel that is continuous
_POOR = "poorly covered"


@dataclass(frozen=True)
class _Table:
    """One of a model's kernels: its name, and what the model knows about it."""

    model: Any
    name: str
    index: int | None  # of the input; None for the feedback kernel

    def own(self, value: Any) -> Any:
        """This input's part of an attribute that may hold a part for each input."""
        return value[self.index or 0] if isinstance(value, list | tuple) else value

    @property
    def joint(self) -> bool:
        return self.index is not None and np.ndim(self.own(self.model.kernel_)) > 2

    @property
    def span(self) -> tuple[float, float]:
        model = self.model
        low, high = model.output_range_ if self.index is None else model.input_range_[self.index]
        return low, high

    @property
    def levels(self) -> int:
        if self.index is None:
            return len(self.model.feedback_kernel_)
        return self.own(self.model.kernel_).shape[self.index if self.joint else 0]

    def first_lag(self, source: Any) -> int:
        if self.index is None:
            return 1
        delays = np.ravel(getattr(source, "delay", 0))
        return int(delays[self.index % len(delays)])

    def values(self, source: Any, at: np.ndarray) -> np.ndarray:
        """The (len(at), lags) kernel of ``source``: the model, a plant or a function."""
        method = "feedback_kernel_at" if self.index is None else "kernel_at"
        kernel_at = getattr(source, method, source)
        if not callable(kernel_at):
            raise ValueError(f"truth must be a function or have {method}(); got {source!r}.")
        if self.index is None or len(self.model.input_range_) == 1:
            return np.asarray(kernel_at(at))
        points = np.tile(self.model.input_range_.mean(axis=1), (len(at), 1))
        points[:, self.index] = at
        return np.asarray(self.own(kernel_at(points)))

    def poor_cells(self, min_samples: float) -> tuple[np.ndarray, np.ndarray]:
        """The input value and the lag index of each cell that has seen too few samples."""
        if self.index is None or self.joint:
            return np.empty(0), np.empty(0, dtype=int)
        level, lag = np.nonzero(self.own(self.model.coverage_) < min_samples)
        return np.clip(self.own(self.model.nodes_)[level], *self.span), lag


def _choose(model: Any, name: str | int | None) -> _Table:
    if not hasattr(model, "input_range_") or not hasattr(model, "kernel_at"):
        raise ValueError("Give a fitted Urysohn operator: call fit, or take a cascade's stages_.")
    tables = {n: _Table(model, n, i) for i, n in enumerate(model.input_names_)}
    if model.feedback:
        tables.setdefault("feedback", _Table(model, model.output_name_, None))
    by_key = {None: next(iter(tables.values())), **dict(enumerate(tables.values())), **tables}
    if name not in by_key:
        raise ValueError(f"The model has no kernel {name!r}; choose from {list(tables)}.")
    return by_key[name]


def _wire_frame(lags: np.ndarray, at: np.ndarray, values: np.ndarray) -> Spec:
    """Lines along every lag and across every fifth value, as one trace broken by NaN."""
    grid = np.stack([*np.meshgrid(lags, at), values])
    parts = [grid.transpose(0, 2, 1), grid[:, ::5]]
    broken = [np.pad(part, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan) for part in parts]
    x, y, z = (compact(row) for row in np.hstack([part.reshape(3, -1) for part in broken]))
    line = {"color": COLORS["true"], "width": 3}
    return {"type": "scatter3d", "mode": "lines", "x": x, "y": y, "z": z, "line": line}


def _scene(lag_label: str, value_label: str, output_label: str) -> Spec:
    def side(label: str) -> Spec:
        return {
            "title": {"text": scene_text(label), "font": {"size": 12}},
            "tickfont": {"size": 10},
            "nticks": 5,
            "gridcolor": "#9A9A9A",  # WebGL ignores the transparency of grid lines
            "backgroundcolor": GRID,
            "zeroline": False,
            "showspikes": False,
        }

    return {
        "xaxis": side(lag_label),
        "yaxis": side(value_label),
        "zaxis": side(output_label),
        "aspectmode": "manual",
        "aspectratio": {"x": 1, "y": 1, "z": 0.75},
        "camera": {"eye": {"x": 1.45, "y": -1.3, "z": 0.65}, "center": {"z": -0.17}},
    }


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
    table = _choose(model, name)
    smooth = np.linspace(*table.span, _POINTS)
    at = read_at = smooth
    if model.basis == "constant":
        # Steps with upright risers. Plotly would refine a merely steep one into a far finer mesh.
        edges = np.linspace(*table.span, table.levels + 1)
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
    value_label = f"{'past output' if table.index is None else 'input'} {table.name}"
    output_label = f"part of {model.output_name_}"
    if title is None:
        title = "Feedback kernel" if table.index is None else "Kernel"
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

    step = model.sample_time or 1
    lags = (first + np.arange(memory)) * step
    hover = "lag %{x:.4g}<br>at %{y:.3g}<br>kernel %{z:.3g}"
    data: list[Spec] = [
        {
            "type": "surface",
            "name": "fitted",
            **{"x": compact(lags), "y": compact(at), "z": compact(fitted)},
            "colorscale": FITTED_SCALE,
            "showscale": False,
            "lighting": {"ambient": 0.8, "diffuse": 0.45, "specular": 0.05},
            "contours": {side: {"highlight": False} for side in "xyz"},
        }
    ]
    if true is not None:
        data.append({"name": "true", **_wire_frame(true_lags * step, smooth, true)})
    if len(poor):
        points = {"x": compact(lags[poor_lag]), "y": compact(poor_at), "z": compact(poor)}
        marker = {"color": COLORS["error"], "size": 3}
        data.append(
            {"type": "scatter3d", "mode": "markers", "name": _POOR, **points, "marker": marker}
        )
    scene = _scene("lag (s)" if model.sample_time else "lag (samples)", value_label, output_label)
    frame = layout(title, height=460, scene=scene, margin={"l": 0, "r": 0, "t": 26, "b": 0})
    frame["legend"]["yanchor"] = "top"  # over the scene's empty corner
    return {
        "data": [{**item, "showlegend": True, "hovertemplate": hover} for item in data],
        "layout": frame,
    }


def _mean(values: np.ndarray) -> np.ndarray:
    """Each lag's mean over the range, from values at even steps that include both ends."""
    return np.trapezoid(values, axis=0) / (len(values) - 1)
