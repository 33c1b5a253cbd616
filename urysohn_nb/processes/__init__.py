"""Processes make signals: seven classic series, and four inputs for testing plants.

>>> Lorenz(steps=2000, system_noise=0.0, scale=1.0, seed=1).make().values.shape
(2000,)
"""

from urysohn_nb.processes.base import Process, Signal
from urysohn_nb.processes.inputs import Chirp, Multisine, RandomSteps, WhiteNoise
from urysohn_nb.processes.seven import (
    AutoRegression,
    LogisticMap,
    Lorenz,
    Pendulum,
    SineWave,
    StepFunction,
    ThomMap,
)

__all__ = [
    "AutoRegression",
    "Chirp",
    "LogisticMap",
    "Lorenz",
    "Multisine",
    "Pendulum",
    "Process",
    "RandomSteps",
    "Signal",
    "SineWave",
    "StepFunction",
    "ThomMap",
    "WhiteNoise",
]
