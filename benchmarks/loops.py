"""`identify` on logs of a plant under a controller, which it is not told of."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import urysohn_nb as un
from benchmarks.disturbed_plants import lag, steps, wander

COLUMNS = (
    "loop",
    "found",
    "gain within 20%",
    "90% interval holds the gain",
    "verdict disowns the gain",
    "integrator or unstable",
)
KINDS = ("PI", "PI at its limits", "PI, slower than the log", "PI, coarse sensor", "thermostat")
KINDS += ("PI, fixed set-point", "PI, slow log", "PI, fixed set-point, slow log")
KINDS += ("thermostat, slow log",)
SEEDS = range(520, 540)
_DISOWNING = ("The record cannot fix the gain", "Nothing beats the mean")


def regulated_log(kind: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Two lags of gain 1 behind a dead time, under a load. Half the logs begin as the loop does."""
    random = np.random.default_rng([seed, KINDS.index(kind)])
    stride = 4 if "slow log" in kind else 1
    samples, slow = stride * int(random.integers(700, 1500)), stride**0.5 * random.uniform(8, 40)
    quick, dead_time = slow * random.uniform(0.05, 0.3), int(random.integers(slow / 3))
    wanted = 0.6 * steps(random, samples, 6 * slow) * ("fixed" not in kind and "PI" in kind)
    load = random.uniform(0.05, 0.25) * wander(random, samples, samples / 5)
    disturbance = lag(load, slow) + random.normal(0, random.uniform(0.003, 0.03), samples)
    gain, late = slow / (2 * (dead_time + 1 + quick) + slow / 3), random.integers(2)
    pace, limit = 5 if "slower" in kind else 1, 0.6 if "limits" in kind else np.inf
    (x, y), first, second, integral = np.zeros((2, samples)), 0.0, 0.0, 0.0
    for i in range(samples):
        y[i] = second + disturbance[i]
        y[i] = round(20 * y[i]) / 20 if "coarse" in kind else y[i]
        x[i], error = x[i - 1], wanted[i] - y[i - late]
        if "thermostat" in kind:
            x[i] = np.sign(error) if abs(error) > 0.08 else x[i] or 1
        elif i % pace == 0:
            integral = np.clip(integral + pace * gain * error / slow, -limit, limit)
            x[i] = np.clip(gain * error + integral, -limit, limit)
        first -= (x[i - dead_time] - first) * np.expm1(-1 / slow)
        second -= (first - second) * np.expm1(-1 / quick)
    logged = slice(200 * stride * (seed % 2), None, stride)
    return x[logged], y[logged]


def measure(kind: str, seed: int) -> dict[str, Any]:
    result = un.identify(*regulated_log(kind, seed))
    facts = un.control.describe(result.model).table.iloc[0]
    return {
        "found": any(finding.kind == "closed_loop" for finding in result.findings),
        "near": abs(facts.gain - 1) < 0.2,
        "held": facts.gain_low <= 1 <= facts.gain_high,
        "disowned": result.verdict.startswith(_DISOWNING),
        "unsettled": not np.isfinite(facts.gain),
    }


def rows() -> Iterator[tuple]:
    for kind in KINDS:
        yield kind, *pd.DataFrame([measure(kind, seed) for seed in SEEDS]).sum()
