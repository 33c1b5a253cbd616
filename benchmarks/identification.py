"""`identify` with no settings: its choice, how that does on test data, and the time taken."""

from collections.abc import Iterator

import numpy as np

import urysohn_nb as un
from benchmarks.measuring import at_most, free_run_rmse, timed
from urysohn_nb.datasets import Record

COLUMNS = ("record", "chosen", "test RMSE", "target", "time", "target")


def _made(plant: un.plants.SpringMass, samples: int, seed: int) -> Record:
    x = un.processes.RandomSteps(steps=samples, seed=seed).make().values
    return Record(x, plant.respond(x))


def rows() -> Iterator[tuple]:
    for name, factor, unit, target, seconds_allowed in [
        ("silverbox", 1000, " mV", 0.30, 120),
        ("wiener_hammerstein", 1000, " mV", 0.5, 120),
        ("cascaded_tanks", 1, " V", 0.50, 10),
    ]:
        data = un.datasets.load(name)
        result, seconds = timed(lambda data=data: un.identify(data.train.x, data.train.y))
        yield (
            f"{name.replace('_', ' ')}, {len(data.train.y):,} samples",
            f"`{result.ranking.model[0]}`",
            *at_most(factor * free_run_rmse(result.model, data.test), target, unit),
            *at_most(seconds, seconds_allowed, " s"),
        )
    test = _made(un.plants.SpringMass(), 5000, 2)
    for samples, effort, seconds_allowed in (1000, "normal", 10), (2_000_000, "quick", 120):
        train = _made(un.plants.SpringMass(noise=0.02), samples, 1)
        result, seconds = timed(lambda t=train, e=effort: un.identify(t.x, t.y, effort=e))
        error = 100 * free_run_rmse(result.model, test) / np.ptp(test.y)
        yield (
            f"noisy spring and mass, {samples:,} samples, {effort}",
            f"`{result.ranking.model[0]}`",
            f"{error:.2g}% of range",
            "",
            *at_most(seconds, seconds_allowed, " s"),
        )
