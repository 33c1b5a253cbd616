"""Levenberg-Marquardt, for every model that is not linear in what it learns."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Generic, Self, TypeVar

import numpy as np

from urysohn_nb.core.disturbance import MOST_MISFIT, Disturbance, OutputErrors, is_clean
from urysohn_nb.core.records import Records
from urysohn_nb.solvers.smoothing import Penalised

FIRST_DAMPING, NEAR_DAMPING = 1e-2, 1e-4  # for a start that is far from a minimum, or near one
_LEAST_DAMPING, _MOST_DAMPING = 1e-11, 1e4
_SMALL_GAIN = 1e-3
_IDLE_STEPS = 3  # that gain little, in a row, end a descent
_LEAST_INDEPENDENT_SHARE = 0.05


class Problem(ABC):
    """One model on some records, at one position. It never changes: a move makes another.

    The cost is the mean square of the errors, plus ``weights @ roughness @ position²``.
    """

    position: np.ndarray
    errors: np.ndarray  # flat, in time order, weighted and whitened; 0 where not scored
    disturbances: tuple[Disturbance, ...] | None  # of each output; None takes the noise as white
    rows: int  # how many errors are scored
    roughness: np.ndarray  # (penalties, size)
    vague: np.ndarray | float  # the precision of a coordinate's prior where no penalty reaches it
    spread: float  # of the output, in the errors' units

    @abstractmethod
    def normal_equations(self) -> tuple[np.ndarray, np.ndarray]:
        """JᵀJ and Jᵀe over `rows`, where J holds the derivatives of the (weighted) output."""

    @abstractmethod
    def moved(self, position: np.ndarray) -> Self | None:
        """The problem at another position; None if the model diverges there."""

    @abstractmethod
    def residuals(self, smooth: bool = False) -> list[OutputErrors]:
        """Of each output."""

    @property
    @abstractmethod
    def misfits(self) -> np.ndarray:
        """Each output's mean square error, not whitened, over its variance."""

    @abstractmethod
    def under(self, disturbances: tuple[Disturbance, ...] | None) -> Self:
        """The same model, with its errors whitened for other disturbances."""

    def start_occam(self) -> float:
        """What the evidence loses for initial states that are fitted with the model."""
        return 0.0

    def is_sound(self) -> bool:
        """False if the model would run away on other inputs from the same range."""
        return True

    def on(self, records: Records) -> Self | None:
        """The same model on other records; None if it diverges. A `race` needs this."""
        raise NotImplementedError

    def tidied(self) -> Self:
        """Nearly the same model in better coordinates, such as grids that span their signals."""
        return self

    def reweighing(self, share: float) -> float:
        """The factor on the penalties that keeps their prior, if the mean square gets this one."""
        return share

    def scales(self, normal: np.ndarray) -> np.ndarray:
        """How strongly each coordinate is damped."""
        return normal.diagonal()

    @cached_property
    def mean_square(self) -> float:
        return float(np.einsum("i,i", self.errors, self.errors)) / max(self.rows, 1)

    @property
    def is_clean(self) -> bool:
        return is_clean(np.sqrt(self.misfits), self.rows)

    def fitted_disturbances(self, smooth: bool = False) -> tuple[Disturbance, ...]:
        own = self.residuals(smooth)
        return tuple(map(OutputErrors.disturbance, own, self.disturbances or [None] * len(own)))

    @cached_property
    def independent_rows(self) -> float:
        return independent_rows(self.errors) * self.rows / len(self.errors)

    @property
    def rows_for_smoothing(self) -> float:
        """How many independent errors speak for a bend."""
        return self.independent_rows


def independent_rows(errors: np.ndarray) -> float:
    """Where errors still come in waves, a wave tells no more than a sample of white noise."""
    alike = errors[1:] @ errors[:-1] / max(errors @ errors, 1e-300)
    return len(errors) * float(
        np.clip((1 - alike) / (1 + alike + 1e-300), _LEAST_INDEPENDENT_SHARE, 1.0)
    )


P = TypeVar("P", bound=Problem)


class Descent(Generic[P]):
    """One start on its way down. ``problem`` always holds a whole model that simulates.

    ``weights`` has one for each penalty; the ``automatic`` ones are chosen from the data.
    """

    controlled = False  # whether a controller computes the input from the output

    def __init__(
        self, problem: P, weights: np.ndarray, automatic: np.ndarray, damping: float = FIRST_DAMPING
    ) -> None:
        self.problem, self.weights, self.automatic = problem, weights, automatic
        self.damping, self.idle = damping, 0

    @property
    def settled(self) -> bool:
        exact = self.problem.mean_square <= 1e-18 * self.problem.spread**2
        return exact or self.idle >= _IDLE_STEPS

    @property
    def is_tied(self) -> bool:
        """Whether a controller ties the input to a disturbance that is too large to be misfit."""
        return self.controlled and self.problem.misfits.max() > MOST_MISFIT**2

    def fit_disturbances(self, smooth: bool = False) -> None:
        """A tied one may always be smooth, as one that is taken as too rough bends the gain."""
        self._whiten(self.problem.fitted_disturbances(smooth or self.is_tied))

    def reweigh(self, wandering: bool) -> None:
        """Whiten for what the errors show. Taken as white, they only balance the outputs."""
        misfits = self.problem.misfits
        if wandering and not self.problem.is_clean:
            self.fit_disturbances()
        elif len(misfits) > 1:
            sizes = np.sqrt(misfits + 0.01 * misfits.mean() + 1e-12)
            self._whiten(tuple(map(Disturbance.white, sizes)))
        elif self.problem.disturbances:
            self._whiten(None)

    def _whiten(self, disturbances: tuple[Disturbance, ...] | None) -> None:
        before, self.problem = self.problem, self.problem.under(disturbances)
        share = (self.problem.mean_square + 1e-300) / (before.mean_square + 1e-300)
        self.weights = self.weights * np.where(self.automatic, before.reweighing(share), 1.0)
        self.idle = self.idle if abs(share - 1) < _SMALL_GAIN else 0

    def move_to(self, records: Records) -> bool:
        """Go on with other records. False, with nothing changed, if the model diverges on them."""
        problem = self.problem.on(records)
        if problem is None:
            return False
        lighter = self.weights * self.problem.rows / problem.rows
        self.problem, self.idle = problem, 1
        self.weights = np.where(self.automatic, lighter, self.weights)
        return True

    @np.errstate(all="ignore")
    def linearised(self) -> tuple[np.ndarray, np.ndarray, Penalised, float]:
        """Normal matrix, gradient, the undamped system, and its noise per row.

        Raises LinAlgError where the derivatives overflow: the model is on the edge of stability.
        """
        problem = self.problem
        normal, gradient = problem.normal_equations()
        if not np.isfinite(normal.trace()):
            raise np.linalg.LinAlgError("The derivatives overflow.")
        system = Penalised(normal, self.weights @ problem.roughness)
        uncertainty = system.uncertainty(problem.mean_square, problem.rows)
        return normal, gradient, system, uncertainty * problem.rows / problem.independent_rows

    @np.errstate(all="ignore")  # a trial that overflows gains nothing, and is dropped
    def step(self, tidy: bool = True) -> None:
        problem = self.problem = self.problem.tidied() if tidy else self.problem
        position = problem.position
        try:
            normal, gradient, system, uncertainty = self.linearised()
        except np.linalg.LinAlgError:
            self.idle = _IDLE_STEPS
            return
        if self.automatic.any():
            uncertainty *= problem.independent_rows / problem.rows_for_smoothing
            better = system.reweighed(self.weights, problem.roughness, position, uncertainty)
            better = better.clip(self.weights / 10, self.weights * 3)
            self.weights = np.where(self.automatic, better, self.weights)
        penalty = self.weights @ problem.roughness
        cost = problem.mean_square + penalty @ position**2
        downhill, scales = gradient - penalty * position, problem.scales(normal)
        while self.damping < _MOST_DAMPING:
            move = Penalised(normal, penalty + self.damping * scales).solve(downhill)
            trial = problem.moved(position + move)
            gain = cost - trial.mean_square - penalty @ (position + move) ** 2 if trial else -np.inf
            if trial and gain > 0:
                trust = gain / (move @ (downhill + self.damping * scales * move))
                factor = 0.1 if trust > 0.75 else 0.5 if trust > 0.25 else 2.0
                self.damping = max(self.damping * factor, _LEAST_DAMPING)
                self.idle = self.idle + 1 if gain < _SMALL_GAIN * cost else 0
                self.problem = trial
                return
            self.damping *= 6
        self.damping = FIRST_DAMPING
        self.idle += 2
