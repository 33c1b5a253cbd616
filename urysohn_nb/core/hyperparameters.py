"""A few numbers that shape a fit, such as a time constant: their best values and their spread."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

Likelihood = Callable[[np.ndarray], float]  # its logarithm, at a position

DECISIVE = 3.0  # a lead in the logarithm of the evidence that settles a choice: odds of 20 to 1

_NEGLIGIBLE = 0.25  # a gain in the logarithm of the probability that ends a search
_MOST_STEPS = 50


class Prior(NamedTuple):
    """Independent normal distributions, cut off at bounds. Equal bounds fix a number."""

    centre: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, **numbers: tuple[float, float, float, float]) -> "Prior":
        """From each number's centre, spread and bounds. Its name is for the reader."""
        return cls(*np.array(list(numbers.values()), float).T)

    @classmethod
    def joined(cls, priors: Iterable["Prior"]) -> "Prior":
        return cls(*map(np.concatenate, zip(*priors, strict=True)))

    @property
    def free(self) -> np.ndarray:
        return np.flatnonzero(self.low < self.high)

    def fixing(self, places: np.ndarray | list[int], values: np.ndarray | float) -> "Prior":
        low, high = self.low.copy(), self.high.copy()
        low[places] = high[places] = values
        return self._replace(low=low, high=high)

    def posterior(self, likelihood: Likelihood) -> Likelihood:
        """The logarithm of the likelihood times this prior, which is taken as 1 at its centre."""
        weights = (self.low < self.high) / (2 * self.spread**2)
        return lambda position: likelihood(position) - weights @ (position - self.centre) ** 2


def most_probable(likelihood: Likelihood, prior: Prior, starts: Iterable[np.ndarray]) -> np.ndarray:
    """The top that is reached from the best of the starts.

    Each number is first measured in its own width, as those may differ widely.
    """
    posterior, free = prior.posterior(likelihood), prior.free
    scored = [(posterior(at), at) for at in (start.clip(prior.low, prior.high) for start in starts)]
    height, position = max(scored, key=lambda pair: pair[0])
    heights = [height]
    units = widths(likelihood, prior, position, free, 2)

    def depth(values: np.ndarray) -> float:
        position[free] = values * units
        return height - posterior(position)

    def watch(intermediate_result: dict) -> None:
        heights.append(height - intermediate_result["fun"])
        if len(heights) > 3 and heights[-1] - heights[-3] < _NEGLIGIBLE:
            raise StopIteration

    if len(free):
        bounds = np.c_[prior.low, prior.high][free] / units[:, None]
        options = {"maxiter": _MOST_STEPS, "eps": 1e-3}
        found = minimize(
            depth,
            position[free] / units,
            (),
            "L-BFGS-B",
            bounds=bounds,
            callback=watch,
            options=options,
        )
        position[free] = found.x * units
    return position.clip(prior.low, prior.high)


def widths(
    likelihood: Likelihood, prior: Prior, top: np.ndarray, places: np.ndarray, rounds: int = 4
) -> np.ndarray:
    """The posterior's standard deviation along each of some places, with the others held."""
    posterior, found = prior.posterior(likelihood), prior.spread[places] / 10
    height = posterior(top)
    for index, place in enumerate(places):
        # Until a step of one width falls by about a half, as a normal one does.
        for _ in range(rounds):
            step = found[index] * (np.arange(len(top)) == place)
            sides = [at for at in (top - step, top + step) if _within(prior, at)]
            fall = abs(np.mean([height - posterior(at) for at in sides])) if sides else 0.5
            factor = np.clip(np.sqrt(0.5 / max(fall, 1e-9)), 0.03, 4)
            found[index] = min(found[index] * factor, prior.spread[place])
            if 0.6 < factor < 1.6:
                break
    return found


def _within(prior: Prior, position: np.ndarray) -> bool:
    return bool(((prior.low <= position) & (position <= prior.high)).all())


def draws(
    likelihood: Likelihood, prior: Prior, top: np.ndarray, sweeps: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Positions from the posterior, without end: Metropolis steps along each place in turn."""
    posterior, free = prior.posterior(likelihood), prior.free
    steps, position, height = 2.5 * widths(likelihood, prior, top, free), top, posterior(top)
    for done in itertools.count():
        for place, step in [*zip(free, steps, strict=True)] * sweeps:
            trial = position.copy()
            trial[place] += step * random.normal()
            if _within(prior, trial) and (own := posterior(trial)) > height - random.exponential():
                position, height = trial, own
        if done >= 2:  # the first are still near the top
            yield position
