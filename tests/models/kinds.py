"""One small model of each kind, and a record for it."""

from functools import cache
from pickle import dumps, loads

import numpy as np

import urysohn_nb as un

MEMORY = 3

# These read MEMORY samples of each input, and have an online rule.
KINDS = {
    "batch": lambda: un.Urysohn(MEMORY, 6, basis="cubic"),
    "online": lambda: un.Urysohn(MEMORY, 6, basis="constant", solver="online"),
    "feedback": lambda: un.Urysohn(MEMORY, 5, feedback=2, iterations=4),
    "online feedback": lambda: un.Urysohn(MEMORY, 5, feedback=2, solver="online"),
    "additive": lambda: un.Urysohn(MEMORY, [5, 4]),
    "joint": lambda: un.Urysohn(MEMORY, [5, 4], coupling="joint"),
    "cascade": lambda: un.Cascade([un.Urysohn(MEMORY, 2), un.Urysohn(1, 5)], iterations=2),
    "tree": lambda: un.UrysohnTree(8, 4, 6, passes=20, memory=MEMORY, random_state=0),
}
EVERY_KIND = KINDS | {
    "state space": lambda: un.StateSpace(2, 1, 5, iterations=4),
    "fading": lambda: un.FadingUrysohn(8, delay=0),
    "process": lambda: un.ProcessModel(2, levels=6, delay=0),
    "process with play": lambda: un.ProcessModel(play=True, delay=0),
    "per output": lambda: un.PerOutput([un.Urysohn(MEMORY, 6)]),
}


def record(kind, samples=300):
    """Inputs over exactly [-4, 4], and an output, that float32 holds without rounding."""
    random = np.random.default_rng(0)
    x = random.integers(-256, 257, (samples, 2)) / 64
    x[5], x[6] = -4, 4
    several = kind in ("additive", "joint")
    mixed = np.convolve(x[:, 0] + 0.5 * several * x[:, 1], [0.5, 0.3, -0.2])[:samples]
    y = np.round(256 * (5 * np.tanh(mixed / 2) + random.normal(0, 0.1, samples))) / 256
    return (x if several else x[:, 0].copy()), y


@cache
def _pickled(kind):
    return dumps(EVERY_KIND[kind]().fit(*record(kind)))


def fitted(kind):
    return loads(_pickled(kind))
