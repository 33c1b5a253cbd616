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
from .correlations import Residuals, residuals
from .diagnosis import Finding, diagnose
from .drift import detrend
from .identify import Identification
from .responses import KernelSlices, StepResponses, kernel_slices, step_responses
from .sampling import Decimated, decimate
from .scores import Comparison, compare, fit_percent, rmse

__all__ = [
    "Comparison",
    "Coverage",
    "Decimated",
    "Finding",
    "Identification",
    "KernelSlices",
    "Residuals",
    "StepResponses",
    "compare",
    "coverage",
    "decimate",
    "detrend",
    "diagnose",
    "fit_percent",
    "kernel_slices",
    "residuals",
    "rmse",
    "step_responses",
    "unclip",
]
