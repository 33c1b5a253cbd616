"""A few numbers that shape a fit, such as a time constant: their best values and their spread."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple, Protocol

import numpy as np

Likelihood = Callable[[np.ndarray], float]  # its logarithm, at a position

DECISIVE = 3.0  # a lead in the logarithm of the evidence that settles a choice: odds of 20 to 1

_NEGLIGIBLE = 0.1  # a gain in the logarithm of the probability that ends a search
_NUDGE, _FIRST_DAMPING = 1e-4, 0.01
_LEAST_CURVATURE = 10  # that damping assumes, to hold back what the errors hardly show
_MOST_STEPS, _MOST_TRIALS = 50, 6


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

    def holding(self, position: np.ndarray, but: np.ndarray | list[int]) -> "Prior":
        """With all but some places fixed where they are."""
        held = np.setdiff1d(self.free, but)
        return self.fixing(held, position[held])

    def posterior(self, likelihood: Likelihood) -> Likelihood:
        """The logarithm of the likelihood times this prior, which is taken as 1 at its centre."""
        weights = (self.low < self.high) / (2 * self.spread**2)
        return lambda position: likelihood(position) - weights @ (position - self.centre) ** 2


class Whitened(Protocol):
    """A likelihood whose logarithm is ``-rows / 2 * log(errors @ errors) - occam``."""

    rows: int

    def likelihood(self, position: np.ndarray) -> float:
        """That logarithm, but for a constant."""

    def innovations(self, position: np.ndarray) -> tuple[np.ndarray, float]:
        """Those errors, and the occam term: what the coefficients behind them cost."""


def _linearised(
    fit: Whitened, prior: Prior, position: np.ndarray, errors: np.ndarray, occam: float
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior's slope and Gauss-Newton curvature in the free places, given its errors."""
    free = prior.free
    nearby = map(fit.innovations, position + _NUDGE * np.eye(len(position))[free])
    nudged, occams = map(np.array, zip(*nearby, strict=True))
    unit = np.sqrt((errors @ errors + 1e-300) / max(fit.rows, 1))
    slopes, precision = (nudged - errors) / (_NUDGE * unit), prior.spread[free] ** -2
    uphill = (occam - occams) / _NUDGE - slopes @ errors / unit
    uphill -= precision * (position - prior.centre)[free]
    return uphill, slopes @ slopes.T + np.diag(precision)


def most_probable(fit: Whitened, prior: Prior, starts: Iterable[np.ndarray]) -> np.ndarray:
    """The top that damped Gauss-Newton steps reach from the best of the starts."""
    free, plausibility = prior.free, prior.posterior(lambda _: 0.0)
    axes = np.eye(len(prior.centre))[free]

    def scored(position: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, float]:
        errors, occam = fit.innovations(position := position.clip(prior.low, prior.high))
        likelihood = -fit.rows / 2 * np.log(errors @ errors + 1e-300) - occam
        return likelihood + plausibility(position), position, errors, occam

    best, damping = max(map(scored, starts), key=itemgetter(0)), _FIRST_DAMPING
    for _ in range(_MOST_STEPS if len(free) else 0):
        height, position = best[:2]
        uphill, normal = _linearised(fit, prior, *best[1:])
        inside = np.where(uphill > 0, (position < prior.high)[free], (position > prior.low)[free])
        normal, uphill = normal[inside][:, inside], uphill[inside]
        for _ in range(_MOST_TRIALS):
            damped = normal + damping * np.diag(normal.diagonal() + _LEAST_CURVATURE)
            move = np.linalg.solve(damped, uphill)
            if (trial := scored(position + move @ axes[inside]))[0] > height:
                promised = move @ (uphill - normal @ move / 2)
                best, damping = trial, damping * (0.2 if trial[0] - height > promised / 2 else 2)
                break
            damping = max(6 * damping, _FIRST_DAMPING)
        if not best[0] - height > _NEGLIGIBLE:
            break
    return best[1]


def widths(likelihood: Likelihood, prior: Prior, top: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The posterior's standard deviation along each of some places, with the others held."""
    posterior, found = prior.posterior(likelihood), prior.spread[places] / 10
    height = posterior(top)
    for index, place in enumerate(places):
        for _ in range(4):  # until a step of one width falls by a half, as a normal one does
            step = found[index] * (np.arange(len(top)) == place)
            sides = [at for at in (top - step, top + step) if _within(prior, at)]
            fall = abs(np.mean([height - posterior(at) for at in sides])) if sides else 0.5
            factor = np.clip(np.sqrt(0.5 / max(fall, 1e-9)), 0.03, 4)
            found[index] = min(found[index] * factor, prior.spread[place])
            if 0.6 < factor < 1.6:
                break
    return found


def narrowing(fit: Whitened, prior: Prior, top: np.ndarray, places: np.ndarray) -> float:
    """The logarithm of the share of the prior's volume, in some places, that is left."""
    prior = prior.holding(top, but=places)
    shares = widths(fit.likelihood, prior, top, prior.free) / prior.spread[prior.free]
    # Numbers that trade off lie on a ridge, which is far longer than each one's width.
    normal = _linearised(fit, prior, top, *fit.innovations(top))[1]
    ridges = np.log(normal.diagonal()).sum() - np.linalg.slogdet(normal)[1]
    return float(np.log(shares).sum() + ridges / 2)


def _within(prior: Prior, position: np.ndarray) -> bool:
    return bool(((prior.low <= position) & (position <= prior.high)).all())


def draws(
    fit: Whitened, prior: Prior, top: np.ndarray, sweeps: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Positions from the posterior, without end: Metropolis steps of each place in turn.

    A place that trades off against others, as a dead time does against a lag, also moves with them.
    """
    posterior, free = prior.posterior(fit.likelihood), prior.free
    alone, axes = widths(fit.likelihood, prior, top, free), np.eye(len(top))[free]
    normal = _linearised(fit, prior, top, *fit.innovations(top))[1]
    covariance = np.linalg.pinv(normal, hermitian=True)
    ridges = covariance.diagonal() * normal.diagonal() > 2
    together = covariance[ridges] / np.sqrt(covariance.diagonal()[ridges, None])
    steps = np.r_[2.5 * alone[:, None] * axes, 1.5 * together @ axes]
    position, height = top, posterior(top)
    for done in itertools.count():
        for step in [*steps] * sweeps:
            trial = position + step * random.normal()
            if _within(prior, trial) and (own := posterior(trial)) > height - random.exponential():
                position, height = trial, own
        if done >= 2:  # the first are still near the top
            yield position
