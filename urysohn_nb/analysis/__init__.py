"""Can a model be trusted, and is its log fit to learn from?

>>> import numpy as np, urysohn_nb as un
>>> x = np.random.default_rng(0).uniform(-1, 1, 1000).round(1)
>>> y = un.plants.Linear(noise=0.02).respond(x)
>>> diagnose(x, y)
[]
>>> compare(un.Urysohn(16, 2).fit(x[:700], y[:700]), x[700:], y[700:], held_out=True).kind
'free-run, held-out'
"""

from .cells import Coverage, coverage
from .clipping import unclip
from .clock import Timed, split_by_time
from .correlations import Residuals, residuals
from .diagnosis import Finding, diagnose
from .drift import detrend
from .identify import Identification
from .invert import Inverse
from .responses import KernelSlices, StepResponses, kernel_slices, step_responses
from .sampling import Decimated, decimate
from .scores import Comparison, compare, fit_percent, rmse
from .stretches import Split, hold_out

__all__ = [
    "Comparison",
    "Coverage",
    "Decimated",
    "Finding",
    "Identification",
    "Inverse",
    "KernelSlices",
    "Residuals",
    "Split",
    "StepResponses",
    "Timed",
    "compare",
    "coverage",
    "decimate",
    "detrend",
    "diagnose",
    "fit_percent",
    "hold_out",
    "kernel_slices",
    "residuals",
    "rmse",
    "split_by_time",
    "step_responses",
    "unclip",
]
