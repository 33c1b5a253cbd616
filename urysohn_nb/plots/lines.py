"""Line charts: any curves, signals against time, and a model's learning curve."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from urysohn_nb.plots import style
from urysohn_nb.plots.style import Spec, axis, layout, line_styles, log_ticks, need, plot, text

MAX_POINTS = 2000


def thin(values: np.ndarray) -> np.ndarray:
    """Indices of about MAX_POINTS samples that keep the ends, every peak and every gap."""
    if len(values) <= MAX_POINTS:
        return np.arange(len(values))
    size = -(-2 * len(values) // MAX_POINTS)
    blocks = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(blocks)) * size
    gaps = np.isnan(blocks)
    lowest = starts + np.where(gaps, np.inf, blocks).argmin(axis=1)
    highest = starts + np.where(gaps, -np.inf, blocks).argmax(axis=1)
    first_gaps = (starts + gaps.argmax(axis=1))[gaps.any(axis=1)]
    return np.unique(np.concatenate([[0, len(values) - 1], lowest, highest, first_gaps]))


def compact(values: np.ndarray) -> np.ndarray:
    """The values as float32, unless that would show: clock times, or ripples on a large offset."""
    if values.dtype.kind not in "fiu":
        return values
    finite = values[np.isfinite(values)].astype(float)
    if finite.size and not 1e-30 < np.abs(finite).max() < min(1e30, 100 * np.ptp(finite)):
        return values.astype(float)
    return values.astype(np.float32)


def trace(name: str, x: ArrayLike | None, y: ArrayLike, line: Spec, **settings: Any) -> Spec:
    """One thinned line with an escaped name. Without ``x`` it is drawn against 0, 1, 2, ..."""
    try:
        values = np.asarray(y, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name!r} must hold numbers only: {error}.") from None
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name!r} has shape {values.shape}; give one 1-D array for each name.")
    if x is not None and np.shape(x) != values.shape:
        raise ValueError(
            f"{name!r} has {len(values)} values for positions of shape {np.shape(x)}; "
            "give one position for each value."
        )
    kept = thin(values)
    return {
        "type": "scatter",
        "mode": "lines",
        "name": text(name),
        "x": compact(kept if x is None else np.asarray(x)[kept]),
        "y": compact(values[kept]),
        "line": line,
        **settings,
    }


def points(name: str, marker: Spec, **settings: Any) -> Spec:
    """A trace of markers, in 3D if it is given a ``z``."""
    kind = "scatter3d" if "z" in settings else "scatter"
    return {"type": kind, "mode": "markers", "name": name, "marker": marker, **settings}


def broken_line(name: str, line: Spec, **sides: list[np.ndarray]) -> Spec:
    """Many curves as one trace, broken by NaN. Each side has blocks, with a curve in each row."""
    spec: Spec = {"type": "scatter3d" if "z" in sides else "scatter", "mode": "lines", "name": name}
    for side, blocks in sides.items():
        padded = [np.c_[block, np.full(len(block), np.nan)] for block in blocks]
        spec[side] = compact(np.concatenate(padded, axis=None))
    return spec | {"line": line}


def shade(name: str, x: Any, low: Any, high: Any, **settings: Any) -> Spec:
    """The area from ``low`` to ``high``, in grey unless it is given a ``fillcolor``."""
    look = {"fill": "toself", "fillcolor": style.GRID, "hoverinfo": "skip"} | settings
    return trace(name, np.r_[x, x[::-1]], np.r_[low, high[::-1]], {"width": 0}, **look)


def band(line: Spec, x: Any, low: Any, high: Any) -> Spec:
    """A line's uncertainty: an area in its colour, and on its axes."""
    color = "rgba({},{},{},0.2)".format(*bytes.fromhex(line["line"]["color"][1:]))
    on = line.get("yaxis", "y")
    return shade("band", x, low, high, fillcolor=color, yaxis=on, showlegend=False)


@plot
def line_chart(
    x: ArrayLike | Mapping[str, ArrayLike],
    lines: Mapping[str, ArrayLike],
    *,
    x_label: str = "",
    y_label: str = "",
    title: str = "",
    log_x: bool = False,
    log_y: bool = False,
    markers: bool | Collection[str] = False,
    dots: Collection[str] = (),
    roles: Mapping[str, str] | None = None,
) -> Spec:
    """Named curves over ``x``, which is one array or a dict with an array for each name.

    ``markers`` marks the points of all curves, or of the named ones; those named in ``dots`` have
    points and no line. A word in a name picks its colour: input, true (measured, output, wanted),
    fitted (model, predicted, simulated, forecast), training, held-out, error (residual) or
    reference (baseline). ``roles`` maps any other name to one of these seven.

    >>> import urysohn_nb as un
    >>> errors = {"constant": [0.4, 0.2, 0.1], "linear": [0.16, 0.04, 0.01]}
    >>> figure = un.plots.line_chart([4, 8, 16], errors, x_label="levels", log_y=True)
    >>> [line.name for line in figure.data]
    ['constant', 'linear']
    """
    marked = lines if markers is True else markers or ()
    data = []
    for name, line in line_styles(lines, roles).items():
        mode = "markers" if name in dots else "lines+markers" if name in marked else "lines"
        marker = {"color": line["color"], "size": 3 if name in dots else 5}
        at = x[name] if isinstance(x, Mapping) else x
        data.append(trace(name, at, lines[name], line, mode=mode, marker=marker))
    axes: Spec = {
        f"{side}axis": axis(label, log=log, **log_ticks(data, side) if log else {})
        for side, label, log in (("x", x_label, log_x), ("y", y_label, log_y))
    }
    return {"data": data, "layout": layout(title, **axes)}


@plot
def signals(
    *rows: Mapping[str, ArrayLike],
    t: ArrayLike | None = None,
    sample_time: float | None = None,
    x_label: str | None = None,
    y_label: str | list[str] | None = None,
    title: str = "",
    roles: Mapping[str, str] | None = None,
) -> Spec:
    """Named signals against time. Each dict or DataFrame is one row; rows share the time axis.

    Time is ``t``; or, given the seconds between samples, in a unit that suits its span; or else the
    sample number. ``y_label`` has an entry for each row. Long signals are thinned so that peaks
    stay, and NaN leaves a gap. Colours are chosen as in `line_chart`.

    >>> import urysohn_nb as un
    >>> figure = un.plots.signals({"input": [0, 1, 1]}, {"true": [0, 2, 3], "fitted": [0, 2, 2]})
    >>> [line.yaxis for line in figure.data]
    ['y', 'y2', 'y2']
    """
    if not rows or not all(hasattr(row, "keys") for row in rows):
        raise ValueError('Give each row as a dict of named signals: signals({"input": x}).')
    if y_label is None:
        y_label = [next(iter(row)) if len(row.keys()) == 1 else "value" for row in rows]
    labels = [y_label] * len(rows) if isinstance(y_label, str) else y_label
    if len(labels) != len(rows):
        raise ValueError(f"y_label has {len(labels)} entries; give one for each of {len(rows)}.")
    styles = line_styles(dict.fromkeys(name for row in rows for name in row), roles)
    data, axes, named = [], {}, set()
    domains = style.row_domains(len(rows), 0.2)  # the gap keeps the ticks of two rows apart
    longest = max((np.size(row[name]) for row in rows for name in row), default=0)
    times, time_label = style.in_time(np.arange(longest), sample_time)
    for index, (row, label, domain) in enumerate(zip(rows, labels, domains, strict=True)):
        number = style.axis_number(index)
        axes[f"yaxis{number}"] = axis(label, domain=domain, nticks=5)
        for name in row:
            at = times[: np.size(row[name])] if t is None else t
            line = trace(name, at, row[name], styles[name], yaxis=f"y{number}")
            data.append(line | {"showlegend": False} if name in named else line)
            named.add(name)
    if x_label is None:
        x_label = time_label if t is None else "time (s)" if sample_time else "time"
    axes["xaxis"] = axis(x_label, anchor=f"y{number}")
    return {"data": data, "layout": layout(title, height=170 + 120 * len(rows), **axes)}


def error_chart(
    curves: Mapping[str, tuple[Any, Any]], span: Any, levels: Mapping[str, float], **look: Any
) -> Spec:
    """Errors, each as (x, y), on a log scale, and flat ``levels`` to judge them by.

    The x axis covers ``span`` however short the curves are, so that it stays still as they grow.
    """
    lines = {**curves, **{name: (span, [level] * 2) for name, level in levels.items()}}
    at, errors = ({name: line[side] for name, line in lines.items()} for side in (0, 1))
    chart = line_chart.spec(at, errors, log_y=True, **look)
    # Levels are named on their lines, as more entries would wrap the legend.
    for place, line in enumerate(sorted(chart["data"][len(curves) :], key=lambda t: -t["y"][0])):
        label = {
            "text": [line["name"], ""],
            "textposition": f"{'bottom' if place else 'top'} right",
        }
        line.update(label, mode="lines+text", showlegend=False, cliponaxis=False)
    ends = np.log10(span) if look.get("log_x") else np.asarray(span)
    chart["layout"]["xaxis"]["range"] = (ends + np.ptp(ends) * np.array([-0.03, 0.03])).tolist()
    return chart


def training_curve(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Samples learned and RMSE, less a last block so short that it would show as a spike."""
    samples, errors = model.learning_curve_samples_, model.learning_curve_
    sizes = np.diff(samples, prepend=0)
    stub = len(sizes) > 1 and 2 * sizes[-1] < sizes[-2]
    return (samples[:-1], errors[:-1]) if stub else (samples, errors)


@plot
def learning_curve(models: Any, *, title: str = "Learning curve", log_x: bool = False) -> Spec:
    """The training error of one model, or of a dict of named ones, as it learned online.

    Each point is the RMS error of a block of samples, each scored before it was learned.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(size=500)
    >>> model = un.Urysohn(2, 4, solver="online").fit(x, x**2)
    >>> un.plots.learning_curve(model).layout.yaxis.type
    'log'
    """
    named = models if isinstance(models, Mapping) else {"training": models}
    advice = 'The model has no learning curve: fit it with solver="online" first.'
    for model in named.values():
        need(model, advice)
        if not len(model.learning_curve_):
            raise ValueError(advice)
    curves = {name: training_curve(model) for name, model in named.items()}
    return line_chart.spec(
        {name: samples for name, (samples, _) in curves.items()},
        {name: errors for name, (_, errors) in curves.items()},
        x_label="samples learned",
        y_label="training RMSE, one step ahead",
        title=title,
        log_x=log_x,
        log_y=True,
    )
