"""Labs: controls at the side, and plots that follow them."""

from urysohn_nb.widgets.filter_lab import FilterLab
from urysohn_nb.widgets.process_lab import ProcessLab

__all__ = [
    "FilterLab",
    "ProcessLab",
]
