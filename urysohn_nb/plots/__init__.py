"""Data or a model in, a plain Plotly figure out."""

from urysohn_nb.plots.checks import (
    comparison,
    input_coverage,
    kernel_bands,
    residual_correlations,
    step_curves,
)
from urysohn_nb.plots.kernel import kernel_surface
from urysohn_nb.plots.lines import learning_curve, line_chart, signals
from urysohn_nb.plots.ranking import ranking

__all__ = [
    "comparison",
    "input_coverage",
    "kernel_bands",
    "kernel_surface",
    "learning_curve",
    "line_chart",
    "residual_correlations",
    "ranking",
    "signals",
    "step_curves",
]
