"""What moves an output besides the input: ``y = plant(x) + two wanderings + white noise``."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from urysohn_nb.compiled.disturbance import kalman_gains, whiten
from urysohn_nb.core.hyperparameters import DECISIVE, Prior, draws, most_probable
from urysohn_nb.core.signals import ages

# Of an output's spread. A disturbance this small cannot bend the plant, and is mostly misfit, whose
# quickest part a whitened fit would spend its coefficients on.
CLEAN = 0.03
MOST_MISFIT = 0.2  # of that spread: whatever more a free run leaves is taken as disturbance
_FEWEST_CLEAN = 1800  # readings: of fewer, a rich model can learn a true wandering by heart
LEAST_STEP = -12  # the logarithm of a wandering's step over the noise, where there is none
_FITTED_SAMPLES = 20_000  # with a measurement; more would hardly sharpen four numbers


@dataclass(frozen=True, eq=False)
class Disturbance:
    """White noise of standard deviation ``noise``, and a slow and a quick first-order wandering.

    The wanderings have standard deviations ``sizes`` and time constants ``times``, in samples. The
    slow one arrives through the quick one's lag, as a load arrives through the plant.
    """

    noise: float
    sizes: np.ndarray
    times: np.ndarray

    def __repr__(self) -> str:
        pairs = zip(self.sizes, self.times, strict=True)
        wanderings = " and ".join(f"{size:.2g} over {time:.3g} samples" for size, time in pairs)
        return f"White noise of {self.noise:.2g}, and wanderings of {wanderings}"

    @classmethod
    def white(cls, noise: float) -> "Disturbance":
        return cls(noise, np.zeros(2), np.ones(2))

    @classmethod
    def at(cls, position: np.ndarray, smooth: bool = False) -> "Disturbance":
        """With noise of size 1. ``position`` is as `disturbance_prior` describes it.

        Unless it may be ``smooth``, the quick wandering's steps include the slow one's, so that it
        is as rough as a random walk. A smooth one describes a drift or a load, but also takes up a
        model's own misfit, and then leaves only the corners of the response to be fitted.
        """
        steps, times = np.exp(position[:2]), np.exp(position[2:4])
        steps[1] = steps[1] if smooth else np.hypot(*steps)
        return cls(1.0, steps / np.sqrt(-np.expm1(-2 / times)), times)

    @classmethod
    def fitted(cls, errors: np.ndarray, lengths: Any = None, smooth: bool = False) -> "Disturbance":
        """The most probable disturbance behind one output's errors. NaN marks a gap."""
        return OutputErrors.of(errors, lengths, smooth).disturbance()

    @classmethod
    def lasting(cls, errors: np.ndarray, lengths: np.ndarray) -> "Disturbance":
        """The same, with a slow wandering that does not fade, unless the errors show it to."""
        own, samples = OutputErrors.of(errors, lengths, smooth=True), int(lengths.max())
        fading = own.disturbance()
        own.prior = own.prior.fixing([2], np.log(2 * samples))
        found = own.disturbance()
        lead = own.likelihood(fading.position(True)) - own.likelihood(found.position(True))
        found = fading if lead > 2 * DECISIVE else found
        return found.widened(found.unexplained(errors[~np.isnan(errors)], samples), samples)

    @cached_property
    def poles(self) -> np.ndarray:
        return np.exp(-1 / self.times)

    @cached_property
    def steps(self) -> np.ndarray:
        """The standard deviation of what each wandering takes in at each sample."""
        return self.sizes * np.sqrt(-np.expm1(-2 / self.times))

    @property
    def transition(self) -> np.ndarray:
        """Of the two states: the slow wandering, and the quick one, which alone is seen."""
        slow, quick = self.poles
        return np.array([[slow, 0.0], [1 - quick, quick]])

    @property
    def covariance(self) -> np.ndarray:
        """Of the two states, where no measurement tells where they stand."""
        (a, b), (slow, quick) = self.poles.tolist(), (self.sizes**2).tolist()
        both = slow * a * (1 - b) / (1 - a * b)
        passed = slow * (1 - b) * (1 + a * b) / ((1 + b) * (1 - a * b))
        return np.array([[slow, both], [both, passed + quick]])

    @property
    def root(self) -> np.ndarray:
        """The lower triangular root of `covariance`, which may be singular."""
        (slow, both), (_, seen) = self.covariance
        shared = both / np.sqrt(slow) if slow else 0.0
        return np.array([[np.sqrt(slow), 0.0], [shared, np.sqrt(max(seen - shared**2, 0.0))]])

    @property
    def variance(self) -> float:
        """Of all that is seen, the noise included."""
        return float(self.noise**2 + self.covariance[1, 1])

    def position(self, smooth: bool) -> np.ndarray:
        """What `at` takes."""
        slow, quick = (self.steps / self.noise) ** 2
        squares = np.array([slow, quick if smooth else max(quick - slow, 1e-4 * quick)])
        return np.log(np.r_[np.sqrt(squares).clip(1e-300), self.times])

    def fading(self, ages: np.ndarray) -> np.ndarray:
        """(ages, 2): how much of each state is seen so many samples later."""
        slow, quick = self.poles
        slow = slow if abs(slow - quick) > 1e-7 else quick - 1e-7
        return np.c_[(1 - quick) * (slow**ages - quick**ages) / (slow - quick), quick**ages]

    def _seen_shares(self, samples: int) -> np.ndarray:
        """Of each wandering's variance, that a record shows about its own mean."""
        lags = np.arange(samples)
        pairs = np.where(lags, 2, 1) * (samples - lags) / samples**2  # of samples, so far apart
        alone = (replace(self, sizes=size).covariance[:, 1] for size in np.eye(2))
        return np.array([seen[1] - pairs @ self.fading(lags) @ seen for seen in alone]) + 1e-12

    def unexplained(self, errors: np.ndarray, samples: int) -> float:
        """By how much the variance of the errors in so many samples exceeds what it would give.

        A steady drift takes small steps all one way, and so goes much further than a wandering.
        """
        usual = self.noise**2 + self.sizes**2 @ self._seen_shares(samples)
        return max(float(np.var(errors)) - usual, 0.0) if len(errors) else 0.0

    def widened(self, variance: float, samples: int) -> "Disturbance":
        """With a slower wandering that shows so much more variance in so many samples."""
        more = variance * (np.arange(2) == self.times.argmax()) / self._seen_shares(samples)
        return replace(self, sizes=np.sqrt(self.sizes**2 + more))

    def scaled(self, factor: float) -> "Disturbance":
        return replace(self, noise=self.noise * factor, sizes=self.sizes * factor)

    def whiten(self, values: np.ndarray, lengths: Any = None) -> np.ndarray:
        """Innovations of (n,) or (n, columns): errors of this kind come out white, of variance 1.

        Rows with NaN are gaps, and come out as NaN.
        """
        columns = np.reshape(values, (len(values), -1))
        known = ~np.isnan(columns).any(axis=1, keepdims=True)
        fresh = ages(np.array([len(values)] if lengths is None else lengths)) == 0
        whitener = Whitener([self], np.where(known, 1.0, 0.0), fresh)
        innovations = whitener(np.nan_to_num(columns)) / whitener.unit
        return np.where(known, innovations, np.nan).reshape(np.shape(values))

    def sample(self, samples: int, generator: np.random.Generator) -> np.ndarray:
        from scipy.signal import lfilter  # slow to import

        slow, quick = self.poles
        first = self.root @ generator.normal(size=2)
        steps = self.steps[:, None] * generator.normal(size=(2, samples - 1))
        drive = lfilter([1], [1, -slow], np.r_[first[0], steps[0]])
        seen = lfilter([1], [1, -quick], np.r_[first[1], (1 - quick) * drive[:-1] + steps[1]])
        return seen + self.noise * generator.normal(size=samples)


def is_clean(misfits: np.ndarray, readings: int) -> bool:
    """Whether a free run that leaves these shares of the outputs' spreads shows no disturbance."""
    return bool(misfits.max() < CLEAN and readings >= _FEWEST_CLEAN)


def disturbance_prior(samples: int, steady_levels: bool) -> Prior:
    """For the logarithms of each wandering's step over the noise, and then of its time constant.

    A record of so many samples cannot tell a time beyond its own length from a random walk. But
    several records may each stand at one of some ``steady_levels``.
    """
    slowest = np.log(2.0 * samples)
    return Prior.of(
        slow_step=(-2, 3, LEAST_STEP, 11),
        quick_step=(-2, 3, LEAST_STEP, 7),
        slow_time=(np.log(samples / 2 + 1), 1.5, 0, slowest + 8 * steady_levels),
        quick_time=(np.log(4), 1.5, -1, slowest),
    )


class Transient(NamedTuple):
    """What unknown input, such as its past, leaves in the output, over the noise's variance."""

    pole: float
    variance: float  # at the start of a record
    inflow: np.ndarray  # of further variance at each sample, while unknown input still arrives


class Whitener:
    """The filters of some outputs' disturbances, on given samples; with none, plain weights.

    Innovations are scaled so that their variances have the geometric mean ``unit``². Their mean
    square then stands for the likelihood, and may be compared between different disturbances.
    """

    def __init__(
        self,
        disturbances: Sequence[Disturbance] | None,
        weights: np.ndarray,
        fresh: np.ndarray,
        transient: Transient | None = None,
    ) -> None:
        samples, outputs = weights.shape
        self.fresh, self.unit = fresh, 1.0
        self.poles, self.gains = np.zeros((outputs, 3)), np.zeros((outputs, samples, 4))
        if disturbances is None:
            self.gains[:, :, 0] = np.sqrt(weights.T)
            return
        pole, variance, inflow = transient or (0.0, 0.0, np.zeros(samples))
        logarithms, readings = 0.0, []
        for one, poles, gains, own in zip(
            disturbances, self.poles, self.gains, weights.T, strict=True
        ):
            poles[:2], poles[2] = one.poles, pole
            (slow, both), (_, quick) = (one.covariance / one.noise**2).tolist()
            variances = np.array(
                [*((one.steps / one.noise) ** 2).tolist(), slow, quick, variance, both]
            )
            logarithms += kalman_gains(poles, variances, own.copy(), fresh, inflow, gains) / 2
            readings.append(np.count_nonzero(own > 0))
            logarithms += readings[-1] * math.log(one.noise)
        self.unit = math.exp(logarithms / max(sum(readings), 1))
        for one, gains in zip(disturbances, self.gains, strict=True):
            gains[:, 0] *= self.unit / one.noise

    def states(self, columns: int) -> np.ndarray:
        """What is carried from one block of rows to the next."""
        return np.zeros((len(self.poles), 3, columns))

    def __call__(
        self, values: np.ndarray, first: int = 0, states: np.ndarray | None = None
    ) -> np.ndarray:
        """The innovations of each output's values, or of columns of them, from sample ``first``."""
        rows = np.array(values, float, order="C").reshape(len(values) * len(self.poles), -1)
        states = self.states(rows.shape[1]) if states is None else states
        whiten(self.poles, self.gains, self.fresh, first, states, rows)
        return rows.reshape(values.shape)


class OutputErrors:
    """One output's errors, as evidence on its disturbance. Their mean is taken as unknown."""

    def __init__(
        self, errors: np.ndarray, weights: np.ndarray, fresh: np.ndarray, smooth: bool = False
    ) -> None:
        self.smooth = smooth
        kept = slice(np.searchsorted(np.cumsum(weights > 0), _FITTED_SAMPLES) + 1)
        self.weights, self.fresh = weights[kept, None], fresh[kept]
        self.rows = int(np.count_nonzero(self.weights))
        self.size = float(np.abs(errors[kept]).max(initial=0, where=weights[kept] > 0)) or 1e-100
        self.columns = np.c_[errors[kept] / self.size, np.ones(len(self.fresh))]

    @classmethod
    def of(cls, errors: np.ndarray, lengths: Any, smooth: bool) -> "OutputErrors":
        """NaN marks a gap."""
        fresh = ages(np.array([len(errors)] if lengths is None else lengths)) == 0
        return cls(np.nan_to_num(errors), 1.0 * ~np.isnan(errors), fresh, smooth)

    @cached_property
    def prior(self) -> Prior:
        lengths = np.diff(np.flatnonzero(np.r_[True, self.fresh[1:], True]))
        samples = int(max(lengths.max(), np.sqrt(len(self.fresh))))
        return disturbance_prior(samples, self.smooth and len(lengths) > 1)

    def _whitened(self, position: np.ndarray) -> tuple[np.ndarray, float, float]:
        whitener = Whitener([Disturbance.at(position, self.smooth)], self.weights, self.fresh)
        errors, level = whitener(self.columns).T
        own = level @ level + 1e-300
        return errors - level * (errors @ level / own), math.log(own) / 2, whitener.unit

    def innovations(self, position: np.ndarray) -> tuple[np.ndarray, float]:
        """And what their unknown mean costs."""
        return self._whitened(position)[:2]

    def _fit(self, position: np.ndarray) -> tuple[float, float]:
        """The logarithm of the likelihood, and the size of the noise."""
        errors, occam, unit = self._whitened(position)
        rows = max(self.rows - 1, 1)
        variance = max(errors @ errors, 1e-300) / rows
        return -rows * np.log(variance) / 2 - occam, np.sqrt(variance) / unit

    def likelihood(self, position: np.ndarray) -> float:
        return self._fit(position)[0]

    def evidence(self, wandering: bool) -> float:
        """The logarithm of their probability, with nothing but a disturbance to explain them."""
        position = self.disturbance().position(self.smooth) if wandering else self.prior.low
        fit = self.likelihood(position) - self.rows * np.log(self.size)
        return float(fit - self.rows * np.log(2 * np.pi * np.e) / 2)

    def draws(self, top: Disturbance, random: np.random.Generator) -> Iterator[Disturbance]:
        """From the posterior, without end."""
        start, samples = (
            top.position(self.smooth).clip(self.prior.low, self.prior.high),
            len(self.fresh),
        )
        errors = self.size * self.columns[self.weights[:, 0] > 0, 0]
        more = self.disturbance_at(start).unexplained(errors, samples)
        for position in draws(self, self.prior, start, 1, random):
            yield self.disturbance_at(position).widened(more, samples)

    def disturbance_at(self, position: np.ndarray) -> Disturbance:
        noise = max(self._fit(position)[1] * self.size, 1e-120)
        return Disturbance.at(position, self.smooth).scaled(noise)

    def disturbance(self, near: Disturbance | None = None) -> Disturbance:
        """The most probable one. ``near`` is a guess."""
        centre = self.prior.centre
        moves = itertools.product((-2, 1, 4, 7), (0, 3), (0, -3), (0,))
        starts = [centre + move for move in moves]
        starts += [] if near is None else [near.position(self.smooth)]
        return self.disturbance_at(most_probable(self, self.prior, starts))
