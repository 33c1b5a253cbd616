"""How sure a fit is, for the families that descend and for those with an exact posterior."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from urysohn_nb.core import checks
from urysohn_nb.core.checks import Divergence
from urysohn_nb.core.hyperparameters import DECISIVE
from urysohn_nb.core.names import Names
from urysohn_nb.core.records import LEAST_LEAD, Records
from urysohn_nb.core.signals import shows_bend
from urysohn_nb.core.threads import one_blas_thread
from urysohn_nb.solvers import laplace, marginal
from urysohn_nb.solvers.empirical_bayes import Fit, fit_hyperparameters
from urysohn_nb.solvers.known import STEADY_POINTS, Known, each_input

SAMPLES = 20_000  # from which a posterior is worked out; with more, it would only be narrower
_REFIT_STEPS = 4
_MOST_LEVELS = 64
_LONGEST_HOLD = 3000


def bare_copy(model: Any) -> Any:
    """To be given other coefficients: it has none of what the records said of these."""
    twin = copy.copy(model)
    twin._kept = twin._plausible_models = twin._quantiles = twin._disturbance = None
    return twin


class Descending:
    """For a family that descends. It writes `_descent`, from its fit, and `_of_problem`."""

    disturbance: Any
    _known = Known()
    _warm_start: Any = None  # a fitted model of the same family, to go on from
    _controlled = False

    def _descent(self, records: Records) -> Any:
        raise NotImplementedError

    def _of_problem(self, problem: Any, disturbances: Any) -> Any:
        raise NotImplementedError

    def _log_unit(self, problem: Any) -> float:
        """The summed logarithms of the unit that each reading is fitted in."""
        return 0.0

    def _resumed(self, records: Records) -> Any:
        """The descent of its fit, with the errors weighed as they were there."""
        descent = self._descent(records)
        descent.controlled = self._controlled
        descent.reweigh(self.disturbance)
        return descent

    def _go_on(self, descent: Any, steps: int = _REFIT_STEPS) -> Any:
        """A few free steps, unless they could undo what is known."""
        for _ in range(0 if self._known.bounds_rises else steps):
            if not descent.idle:
                descent.step(tidy=False)
        return descent

    @one_blas_thread()
    def _evidence(self, records: Records) -> tuple[float, int]:
        descent = self._resumed(records)
        descent.automatic[:] = True  # so that the smoothing keeps its prior
        for _ in range(2 * self.disturbance):  # as smooth as any other family's may be
            descent.fit_disturbances(smooth=True)
            self._go_on(descent, _REFIT_STEPS // 2)
        posterior = laplace.Laplace(descent)
        problem = posterior.problem
        # Each smoothing weight was tuned to these readings, and must earn that like any choice.
        tuned = np.count_nonzero(problem.roughness.any(axis=1))
        return posterior.evidence - DECISIVE * tuned - self._log_unit(problem), problem.rows

    @one_blas_thread()
    def _plausible(self, records: Records, count: int, generator: np.random.Generator) -> list[Any]:
        records = records.excerpt(SAMPLES)
        try:
            descent = self._resumed(records)
            descent.fit_disturbances()  # a fit may have taken the noise as white, but not its band
            self._go_on(descent).fit_disturbances()
            drawn = laplace.Laplace(descent).draws(count, generator, self._bounds(records))
        except (Divergence, np.linalg.LinAlgError):  # it is on the edge of stability
            return [bare_copy(self)]
        return [self._of_problem(*each) for each in drawn]

    @one_blas_thread()
    def _refitted(self, records: Records) -> Any:
        """The same structure, a few steps on towards the fit to other readings."""
        descent = self._go_on(self._resumed(records))
        return self._of_problem(descent.problem, descent.problem.fitted_disturbances())

    def _bounds(self, records: Records) -> laplace.Bounds | None:
        if not self._known.bounds_rises:
            return None
        ranges, spreads = checks.value_range(records.x, "x"), np.nanstd(records.outputs, axis=0)
        hold = min(2 * int(records.lengths.max()), _LONGEST_HOLD)

        def bounds(problem: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rises = (
                _steady_rises(self._of_problem(problem, None), ranges, hold)
                / spreads[:, None, None]
            )
            return rises.ravel(), *self._known.bounds(
                rises, np.ptp(ranges, axis=1) / spreads[:, None]
            )

        return bounds

    @one_blas_thread()
    def _allow_for_loop(self, records: Records) -> None:
        """Move the fit on, now that what it leaves can be told from a poor start's misfit."""
        if not (self._controlled and self.disturbance):
            return
        if (descent := self._resumed(records.excerpt(SAMPLES))).is_tied:
            for _ in range(_REFIT_STEPS):
                self._go_on(descent).fit_disturbances(smooth=True)
            if (problem := descent.problem).is_sound():
                vars(self).update(vars(self._of_problem(problem, problem.disturbances)))

    @one_blas_thread()
    def _obey(self, records: Records) -> None:
        """Move the fit to the best one that keeps to what is known."""
        if bounds := self._bounds(records):
            descent, own = self._resumed(records.excerpt(SAMPLES)), vars(self)["_disturbance"]
            laplace.obey(descent, bounds)
            vars(self).update(vars(self._of_problem(descent.problem, None)), _disturbance=own)


def _steady_rises(model: Any, ranges: np.ndarray, hold: int) -> np.ndarray:
    """(outputs, inputs, points - 1), the other inputs at mid-range; of an integrator's rate."""
    dynamics, middle = model.dynamics_, ranges.mean(axis=1)
    x = np.tile(middle, (len(ranges), STEADY_POINTS, 1))
    for index, (low, high) in enumerate(ranges):
        x[index, :, index] = np.linspace(low, high, STEADY_POINTS)
    x = x.reshape(-1, 1, len(ranges)).repeat(dynamics.reach + 2 + hold * dynamics.recursive, axis=1)
    states = np.tile(dynamics.initial(middle, np.full(dynamics.outputs, np.nan)), (len(x), 1))
    y = dynamics.advance(states, x)
    steady = y[:, -1] - y[:, -2] * bool(model.get_params().get("integrators"))
    return np.diff(steady.T.reshape(-1, len(ranges), STEADY_POINTS))


class Exact:
    """For a family of `marginal`. It writes `_response`, and `_become` the model of a draw."""

    levels: Any
    delay: Any
    delay_: Any
    disturbance: Any
    input_range_: np.ndarray
    _known = Known()
    _warm_start: Any = None
    _least_delay: Any = 0  # 1 under a controller, whose move is computed from that row's reading
    _controlled = False
    _structure: marginal.Structure
    _hyperparameters: Fit

    def _response(self, samples: int) -> marginal.Response:
        raise NotImplementedError

    def _become(self, draw: marginal.Draw, records: Records, names: Names) -> None:
        raise NotImplementedError

    def _delays(self, inputs: int, samples: int) -> np.ndarray:
        """The least and the greatest of each input."""
        if self._warm_start is not None:
            return self._warm_start._structure.delays
        least = np.broadcast_to(self._least_delay, inputs)
        return np.array(
            [
                (low, max(samples / 3, low))
                if isinstance(delay, str) and delay == "auto"
                else 2 * (checks.number(delay, 'delay, unless "auto",', 0, 100_000),)
                for low, delay in zip(least, each_input(self.delay, "delay", inputs), strict=True)
            ],
            float,
        )

    def _fit(self, records: Records, names: Names) -> bool:
        if not (inputs := len(names.inputs)):
            raise ValueError(
                f"A {type(self).__name__} needs an input x. For a series, use Urysohn."
            )
        ranges, samples = checks.varying_range(records.x, "x"), int(records.lengths.max())
        checks.varying_range(records.outputs, "y")
        checks.check_rows(int(records.readings.sum()), 3 * inputs + 2, records, 0)
        curves = []
        inputs_levels = each_input(self.levels, "levels", inputs)
        for levels, x in zip(inputs_levels, records.x.astype(float).T, strict=True):
            levels = checks.whole(levels, "levels", 2, most=_MOST_LEVELS)
            curves.append(marginal.Curves(levels if shows_bend(x) else 2, x))
        delays = self._delays(inputs, samples)
        response = self._response(samples)
        unknown_past = records.readings[:LEAST_LEAD].any()
        switched = bool(response.few_columns and self.disturbance and unknown_past)
        self._structure = marginal.Structure(
            response, curves, delays, self.disturbance, self._known, self._controlled, switched
        )
        like = self._warm_start and self._warm_start._hyperparameters
        self._hyperparameters, stopped = fit_hyperparameters(self._structure, records, like)
        self.input_range_ = ranges
        self._become(self._hyperparameters.mean(records), records, names)
        return stopped

    @property
    def _choices(self) -> dict[str, Any]:
        fit = self._hyperparameters
        delays = [round(float(delay), 2) if delay % 1 else int(delay) for delay in fit.delays]
        return {"delay": delays[0] if len(set(delays)) == 1 else delays}

    def _neighbours(self, least_delay: np.ndarray) -> Iterator[tuple[dict[str, Any], bool]]:
        return iter(())  # its own evidence has chosen its sizes

    def _of(self, draw: marginal.Draw, records: Records) -> Any:
        twin = bare_copy(self)
        twin._become(draw, records, twin._names)
        return twin

    def _evidence(self, records: Records) -> tuple[float, int]:
        return self._hyperparameters.evidence(records)

    def _plausible(self, records: Records, count: int, generator: np.random.Generator) -> list[Any]:
        own = bare_copy(self)
        if "_hyperparameters" not in vars(own) or not self.disturbance:  # loaded, or taken as white
            own.disturbance = True
            with checks.collected():
                own._fit(records, own._names)
        drawn = own._hyperparameters.draws(records, count, generator)
        return [own._of(draw, records) for draw in drawn]

    def _refitted(self, records: Records) -> Any:
        """The same hyperparameters, with the coefficients that other readings give."""
        return self._of(self._hyperparameters.mean(records), records)
