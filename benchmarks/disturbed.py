"""`identify` on short, disturbed records of made-up plants: how right it is, and how honest."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import urysohn_nb as un
from benchmarks.disturbed_plants import KINDS, Case, draw
from benchmarks.measuring import SETTLING

COLUMNS = (
    "plant",
    "error over the plant's spread",
    "wrong sign",
    "false integrator",
    "90% interval holds the gain",
    "90% band holds",
    "over twice the stated error",
    "over 1.15 times a simple model's error",
    "CPU s",
)
SEEDS = range(8400, 8640)


def _error(model: Any, x: np.ndarray, truth: np.ndarray) -> float:
    """Against the undisturbed plant. A record cannot tell its level from the disturbance's."""
    try:
        return float(np.std(model.predict(x) - truth) / truth.std())
    except ValueError:  # it diverges
        return np.inf


def measure(case: Case) -> dict[str, Any]:
    started = time.process_time()
    result = un.identify(case.x, case.y)
    seconds, model = time.process_time() - started, result.model
    x, truth, y = case.again()
    found, middle = un.control.describe(model).table.iloc[0], model.input_range_.mean(axis=1)
    nudged = np.tile(middle, (20 * len(x), 1))
    nudged[1:, 0] += 0.01
    gain = np.diff(case.plant(nudged)[[0, -1]]).item() / 0.01
    band, rest = model.predict_interval(x, y[:SETTLING]), slice(SETTLING, None)
    shown = np.sqrt(np.mean((y - band.prediction)[rest] ** 2))
    simple = un.StateSpace(1, 0), un.StateSpace(2, 0), un.Urysohn(2, 2, feedback=1)
    least = min(_error(each.fit(case.x, case.y), x, truth) for each in simple)
    return {
        "kind": case.kind,
        "chosen": result.chosen,
        "error": _error(model, x, truth),
        "wrong_sign": not found.gain * gain > 0,
        "integrator": bool(model.get_params().get("integrators")),
        "gain_held": found.gain_low <= gain <= found.gain_high,
        "held": np.mean(((band.lower <= y) & (y <= band.upper))[rest]),
        "over_stated": shown / result.expected.rmse.item(),
        "over_simple": _error(model, x, truth) / least,
        "seconds": seconds,
    }


def summary(name: str, part: pd.DataFrame) -> tuple:
    return (
        name,
        f"{np.exp(np.log(part.error).mean()):.3f}",
        f"{part.wrong_sign.sum()} of {len(part)}",
        part.integrator.sum(),
        part.gain_held.sum(),
        f"{part.held.mean():.0%}",
        (part.over_stated > 2).sum(),
        (part.over_simple > 1.15).sum(),
        f"{part.seconds.mean():.1f}",
    )


def rows() -> Iterator[tuple]:
    table = pd.DataFrame([measure(draw(seed)) for seed in SEEDS])
    yield from (summary(kind, table[table.kind == kind]) for kind in KINDS)
    yield summary("all", table)
    upset = pd.DataFrame([measure(draw(seed, upsets=True)) for seed in SEEDS[-96:]])
    yield summary("96 of them again, with upsets", upset)
    paths = pd.DataFrame([measure(draw(seed, kind="two paths")) for seed in SEEDS[:40]])
    yield summary("40 with a quick and a slow path", paths)
