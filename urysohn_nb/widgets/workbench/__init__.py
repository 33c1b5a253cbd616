"""The Workbench: a lab that takes the reader's own file to a checked, saved model."""

from urysohn_nb.widgets.workbench.bench import Workbench

__all__ = ["Workbench"]
