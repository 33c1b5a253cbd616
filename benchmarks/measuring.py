"""How times and errors are taken and judged."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import urysohn_nb as un

SETTLING = 50  # test outputs that a model is given, and that are not scored


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def best_times(*works: Callable[[], Any], repeats: int = 7) -> list[float]:
    """Each one's least time. They take turns, so that a busy moment favours none."""
    return np.min([[timed(work)[1] for work in works] for _ in range(repeats)], axis=0).tolist()


def free_run_rmse(model: Any, record: Any) -> float:
    fitted = model.predict(record.x, y_initial=record.y[:SETTLING])
    return un.analysis.rmse(record.y[SETTLING:], fitted[SETTLING:])


def at_most(value: float, target: float, unit: str = "") -> tuple[str, str]:
    """The measured figure and its target, with the verdict."""
    return f"{value:.3g}{unit}", f"≤ {target:g}{unit}: {'met' if value <= target else '**missed**'}"


def at_least(value: float, target: float, unit: str = "", digits: int = 3) -> tuple[str, str]:
    verdict = "met" if value >= target else "**missed**"
    return f"{value:.{digits}g}{unit}", f"≥ {target:g}{unit}: {verdict}"
