"""Small made-up records for the tests of the search."""

import numpy as np
from scipy.signal import lfilter

import urysohn_nb as un
from tests.plain import rms


def quick(x, y, **settings):
    return un.identify(x, y, effort="quick", **settings)


def facts(result):
    return un.control.describe(result.model).table.iloc[0]


def steps(samples, hold=8, seed=0):
    return np.repeat(np.random.default_rng(seed).uniform(-1, 1, samples // hold + 1), hold)[
        :samples
    ]


def noise(samples, size, seed=1):
    return np.random.default_rng(seed).normal(0, size, samples)


def lag(x, pole=0.8, delay=1):
    return lfilter([0] * delay + [1 - pole], [1, -pole], x)


def heater(x, delay=3):
    return lag(np.tanh(2 * x), delay=delay)


def regulated(law, samples, seed, step=1e-9):
    """Lags of 16 and 3 samples and gain 1, under a slow load. ``law(x, y, i)`` gives x[i].

    The plant starts at 0, and is read in whole steps.
    """
    load = lag(np.cumsum(noise(samples, 0.01, seed)), np.exp(-1 / 16))
    (x, y), first, second = np.zeros((2, samples)), 0.0, 0.0
    for i, other in enumerate(load + noise(samples, 0.01, seed + 50)):
        y[i] = step * round((second + other) / step)
        x[i] = law(x, y, i)
        first += (x[i - 2] - first) * -np.expm1(-1 / 16)
        second += (first - second) * -np.expm1(-1 / 3)
    return x, y


def miss(model, x, y, start=50):
    """The error of a free run after the first samples."""
    return rms((model.predict(x, y_initial=y[:start]) - y)[start:])
