"""Data or a model in, a plain Plotly figure out."""

from urysohn_nb.plots.kernel import kernel_surface
from urysohn_nb.plots.lines import learning_curve, line_chart, signals

__all__ = [
    "kernel_surface",
    "learning_curve",
    "line_chart",
    "signals",
]
