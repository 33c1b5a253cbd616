"""What every plot shares: the palette, the layout, safe labels and the step from spec to figure.

A plot is written as a function that returns a spec, a plain ``{"data": [...], "layout": {...}}``
with NumPy arrays inside, and is decorated with ``@plot``. Calling it then gives a Plotly figure.
Labs call its ``.spec`` instead, because building a figure takes longer than fitting a model.
"""

import functools
import html
import inspect
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from urysohn_nb.core.times import SECONDS, time_unit_for
from urysohn_nb.models.base import Model

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Spec = dict[str, Any]
P = ParamSpec("P")

# Okabe and Ito's colour-blind-safe colours. Each has one meaning, in every plot.
COLORS = {
    "input": "#009E73",
    "true": "#0072B2",
    "fitted": "#E69F00",
    "training": "#56B4E9",
    "held-out": "#D55E00",
    "error": "#CC79A7",
    "reference": "#8A8A8A",
}
# For lines that mean none of those things: Paul Tol's muted colours, and ColorBrewer's brown.
SERIES = ("#AA4499", "#44AA99", "#A6611A", "#88CCEE", "#999933")
FITTED_SCALE = [[0.0, "#9C5700"], [0.5, COLORS["fitted"]], [1.0, "#FFEDB8"]]
GRID = "rgba(138,138,138,0.25)"  # translucent, so that it suits light and dark pages
INK = "#787878"  # as far from a white page as from a black one
CLEAR = "rgba(0,0,0,0)"

_DASHES = ("solid", "dash", "dot", "dashdot")
_ROLE_OF_WORD = {
    **{role: role for role in COLORS},
    **dict.fromkeys(("measured", "output", "wanted"), "true"),
    **dict.fromkeys(("model", "predicted", "simulated", "forecast"), "fitted"),
    "residual": "error",
    "baseline": "reference",
}


class Plot(Protocol[P]):
    """A function that returns a figure, and whose ``spec`` returns the same as a plain dict."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> "Figure": ...

    def spec(self, *args: P.args, **kwargs: P.kwargs) -> Spec: ...


def plot(make_spec: Callable[P, Spec]) -> Plot[P]:
    """Turn a function that returns a spec into one that returns a figure."""

    @functools.wraps(make_spec)
    def make_figure(*args: P.args, **kwargs: P.kwargs) -> "Figure":
        from plotly.graph_objects import Figure  # labs never need it

        spec = make_spec(*args, **kwargs)
        return Figure(spec["data"], {"template": "none", **spec["layout"]})

    signature = inspect.signature(make_spec).replace(return_annotation="Figure")
    vars(make_figure).update(spec=make_spec, __signature__=signature)
    return cast(Plot[P], make_figure)


def text(words: object) -> str:
    """Escape a label, which Plotly would otherwise read as HTML, LaTeX or a template."""
    return html.escape(str(words), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def scene_text(words: object) -> str:
    """Escape the title of a 3D axis, where Plotly reads tags but no entities."""
    return str(words).replace("<", "‹").replace(">", "›")


def need(model: Any, advice: str, *shows: str) -> None:
    """Refuse all but a fitted model, which must have one of these to show if any is named."""
    fitted = isinstance(model, Model) and model.__sklearn_is_fitted__()
    if not fitted or (shows and not set(shows) & set(model.shows_)):
        raise ValueError(advice)


def with_unit(name: str, units: Mapping[str, str]) -> str:
    """A signal's name for an axis, given a model's ``units_``."""
    unit = units.get(name)
    return f"{name} ({unit})" if unit and not name.endswith((f"({unit})", f"[{unit}]")) else name


def in_time(
    samples: ArrayLike, sample_time: float | None, name: str = "time"
) -> tuple[np.ndarray, str]:
    """Counts of samples in the unit of time that suits them, and the label of their axis."""
    if not sample_time:
        return np.asarray(samples), f"{name} (samples)"
    seconds = np.multiply(samples, sample_time)
    unit = time_unit_for(np.abs(seconds).max(initial=0))
    return seconds / SECONDS[unit], f"{name} ({unit})"


def axis(title: object = "", *, log: bool = False, **settings: Any) -> Spec:
    """A 2D axis with an escaped title."""
    scale = {"type": "log", "exponentformat": "power", "minorloglabels": "complete"} if log else {}
    return {
        "title": {"text": text(title), "standoff": 6, "font": {"size": 12}},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "ticklabelstandoff": 4,  # or the two ticks at a corner would touch
        **scale,
        **settings,
    }


def axis_number(index: int) -> str:
    """Plotly names its axes x, x2, x3 and so on."""
    return str(index + 1) if index else ""


def log_ticks(data: list[Spec], side: str) -> Spec:
    """Ticks at 1, 2 and 5 over a few decades, where Plotly would crowd in all nine digits."""
    values = np.concatenate([[], *(line[side] for line in data)])
    exponents = np.log10(values[np.isfinite(values) & (values > 0)])
    decades = np.ptp(exponents) if len(exponents) else 0
    if decades > 3:
        return {"dtick": int(decades // 7) + 1}
    return {"tickformat": ",~g", **({"dtick": "D2"} if decades > 0.6 else {})}


def layout(title: object = "", *, height: int = 340, **settings: Any) -> Spec:
    """The common layout: the escaped title at the top left, with the legend in a row below it."""
    return {
        "title": {
            "text": text(title),
            "font": {"size": 13, "weight": 600},
            **{"x": 0, "xanchor": "left", "y": 1, "yanchor": "top", "pad": {"l": 8, "t": 8}},
        },
        "height": height,
        "font": {"family": "system-ui, sans-serif", "size": 11, "color": INK},
        # A figure cannot know the page's theme, so it lets the page show through.
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "modebar": {"bgcolor": CLEAR, "color": INK, "activecolor": COLORS["true"]},
        "margin": {"l": 52, "r": 12, "t": 48 if title else 28, "b": 38},
        "legend": {
            "orientation": "h",
            "traceorder": "normal",  # a shaded band would reverse it
            "bgcolor": CLEAR,
            **{"x": 0, "y": 1, "yanchor": "bottom"},
        },
        "hoverlabel": {"namelength": -1},
        **settings,
    }


def row_domains(rows: int, gap: float) -> list[list[float]]:
    """Each row's bottom and top, from the highest down. ``gap`` is a share of a row's room."""
    height = rows - gap
    return [[(rows - 1 - row) / height, (height - row) / height] for row in range(rows)]


def subplots(title: str, panels: Iterable[tuple[Spec, Spec, list[Spec]]], **settings: Any) -> Spec:
    """A figure of panels, each (x axis, y axis, traces). A name is in the legend once."""
    data, named = [], set()
    for index, (across, up, traces) in enumerate(panels):
        number = axis_number(index)
        settings[f"xaxis{number}"] = across | {"anchor": f"y{number}"}
        settings[f"yaxis{number}"] = up | {"anchor": f"x{number}"}
        for item in traces:
            entry = {"legendgroup": item["name"], "showlegend": item["name"] not in named}
            data.append(item | entry | {"xaxis": f"x{number}", "yaxis": f"y{number}"})
            named.add(item["name"])
    return {"data": data, "layout": layout(title, **settings)}


def line_styles(names: Iterable[str], roles: Mapping[str, str] | None = None) -> dict[str, Spec]:
    """A colour and dash for each name: by its entry in ``roles``, else by a word in the name."""
    roles = roles or {}
    if unknown := set(roles.values()) - set(COLORS):
        raise ValueError(f"roles has {sorted(unknown)}; choose from {list(COLORS)}.")
    spare = itertools.cycle(SERIES)
    uses: Counter[str] = Counter()
    styles = {}
    for name in names:
        words = re.findall(r"[\w-]+", str(name).lower())
        role = roles.get(name) or next((_ROLE_OF_WORD[w] for w in words if w in _ROLE_OF_WORD), "")
        color = COLORS[role] if role else next(spare)
        width = 2.4 if role == "true" else 1.6  # so that it still shows under a good fit
        styles[name] = {"color": color, "dash": _DASHES[uses[color] % len(_DASHES)], "width": width}
        uses[color] += 1
    return styles
