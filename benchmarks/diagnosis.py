"""How often `diagnose` finds each fault of a made-up log, and how often it alarms on sound ones."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from benchmarks.made_up_logs import (
    CONTROLLERS,
    FAULTS,
    loop_log,
    pasted_step_tests,
    servo_log,
    sound_log,
    step_test,
)
from urysohn_nb.analysis import diagnose

COLUMNS = ("logs", "count", "findings, each with the share of logs that have it")
_SEEDS = range(50_000, 50_100)


def _row(name: str, logs: Iterable[Any]) -> tuple[str, int, str]:
    found = [{finding.kind for finding in diagnose(x, y)} for x, y, *_ in logs]
    counts = Counter(kind for kinds in found for kind in kinds or ["none"]).most_common()
    return name, len(found), ", ".join(f"{kind} {n / len(found):.0%}" for kind, n in counts)


def rows() -> Iterator[tuple]:
    random = np.random.default_rng(0)
    yield _row("sound", map(sound_log, range(50_000, 50_400)))
    slow = ["slow", "integrator", "lagged integrator"]
    yield _row("sound, slow plants", (sound_log(seed, slow) for seed in _SEEDS))
    yield _row("sound step tests", map(step_test, _SEEDS))
    yield _row("step tests laid end to end", map(pasted_step_tests, _SEEDS))
    yield _row("random walks", ((None, random.normal(size=1000).cumsum()) for _ in _SEEDS))
    for controller in CONTROLLERS:
        loops = [loop_log(seed, [controller]) for seed in _SEEDS]
        for signal in "none", "added":
            name = f"under {controller} control; test signal: {signal}"
            yield _row(name, (log for log in loops if log[2]["test signal"] == signal))
    yield _row("servos", map(servo_log, _SEEDS))
    for kind, spoil in FAULTS.items():
        yield _row(f"with {kind}", (spoil(random, *sound_log(seed)[:2]) for seed in _SEEDS))
