"""Tables in a loop round a linear system with a hidden state."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from urysohn_nb.core import checks
from urysohn_nb.core.checks import Divergence
from urysohn_nb.core.disturbance import Disturbance
from urysohn_nb.core.names import Names
from urysohn_nb.core.operator import ORDERS
from urysohn_nb.core.play import input_plays
from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import ages, one_or_each
from urysohn_nb.core.system import System
from urysohn_nb.export.archive import Archive
from urysohn_nb.export.c_source import Program
from urysohn_nb.models import held_out
from urysohn_nb.models.base import Model
from urysohn_nb.models.posterior import Descending, bare_copy
from urysohn_nb.models.signals import known_outputs, takes_capital_x
from urysohn_nb.models.state_space import curves, structure
from urysohn_nb.models.state_space.dynamics import LoopDynamics, c_program
from urysohn_nb.solvers.online import LearningCurve
from urysohn_nb.solvers.state_space.descent import LoopDescent
from urysohn_nb.solvers.state_space.free_run import FreeRun
from urysohn_nb.solvers.state_space.growth import MOST_AUTOMATIC_ORDER, Plan, fit_system
from urysohn_nb.solvers.state_space.probes import stays_bounded
from urysohn_nb.solvers.state_space.stretches import Stretches

RUNS_AWAY = (
    "The fitted model runs away when its input is held inside the trained range, or its start is "
    "nudged. If the plant does so too, pass integrators=1; if not, fit fewer tables or states."
)
_SETTLING_TIMES, _LEAST_SETTLING = 20, 200


@dataclass(frozen=True)
class Standardised:
    """The centres and scales of [inputs, outputs], and the ranges of each side."""

    centres: np.ndarray
    scales: np.ndarray
    input_range: np.ndarray
    output_range: np.ndarray

    @classmethod
    def of(cls, records: Records) -> "Standardised":
        ranges = checks.varying_range(records.x, "x"), checks.varying_range(records.outputs, "y")
        signals = np.c_[records.x, records.outputs].astype(float)
        means, scales = np.nanmean(signals, axis=0), np.nanstd(signals, axis=0)
        # A C float holds the centres exactly if it can, as an integrator would sum the rounding.
        with np.errstate(over="ignore"):
            rounded = means.astype(np.float32)
        return cls(np.where(np.abs(rounded - means) < scales, rounded, means), scales, *ranges)

    def stretches(self, records: Records, delays: np.ndarray, held: bool = False) -> Stretches:
        """What came before a record is unknown, unless its first input is ``held`` there."""
        signals = (np.c_[records.x, records.outputs] - self.centres) / self.scales
        age, y = ages(records.lengths), signals[:, len(delays) :]
        rows = np.arange(len(y))[:, None] - np.minimum(age[:, None], delays)
        x = np.take_along_axis(signals[:, : len(delays)], rows, axis=0)
        x[age < delays.max() * (not held)] = np.nan
        weights = np.ones(y.shape) if records.weights is None else records.weights.reshape(y.shape)
        return Stretches.of(x, y, weights, records.lengths)


class StateSpace(Descending, Model):
    """A linear state-space model with tables in its loop, for any number of inputs and outputs.

    It follows what the recent input and output do not show: hysteresis, friction, play in a
    valve, a level that nobody measures. With the state s, each table ``f_k`` is read at its own
    mixture ``z_k`` of s and x, and ``[s_next; y] = M [s; x; 1; f(z)]``.

    Parameters
    ----------
    order : int or "auto"
        The number of states, integrators included.
    tables : int or "auto"
        With 0 the model is linear. "auto" keeps a table only if it raises the evidence.
    levels : int or "auto"
        The cells of each table. A table that stands for play starts with 4, joined by lines.
    basis : "cubic" or "linear"
    delay : int, or one for each input
        The dead time, in samples.
    beyond : "line" or "curve"
        Past its ends a table goes on along its tangent, or along its last cubic piece.
    integrators : int
        How many states sum their input without loss, as a position sums a speed.
    iterations : int
        The most Levenberg-Marquardt steps of one descent.
    disturbance : bool
        Whether the output may also wander by itself. The wandering is then fitted too,
        and is not learned as plant. If not, the noise is taken as white.
    loss : "squared" or "robust"
        "robust" gives no weight to readings far from the fit.
    random_state : int or None
        Seeds the mixtures at which tables are tried.
    sample_time : float, optional
        Seconds between samples; by default as a time index gives them.

    Attributes
    ----------
    input_range_ : (inputs, 2) array
    interrupted_ : bool
        Whether the last fit was stopped early.

    Examples
    --------
    >>> import numpy as np, urysohn_nb as un
    >>> from scipy.signal import lfilter
    >>> x = np.random.default_rng(0).uniform(-1, 1, 600)
    >>> y = lfilter([0, 0.1], [1, -0.9], np.tanh(3 * x))
    >>> model = un.StateSpace(order=1, tables=1).fit(x, y)
    >>> round(model.score(x, y), 3), model.tables_[0].reads
    (1.0, 'x')
    """

    _several_outputs = True
    _grown: frozenset[str] = frozenset()  # the sizes that it chose itself, or that its start did

    def __init__(
        self,
        order: int | str = "auto",
        tables: int | str = "auto",
        levels: int | str = "auto",
        *,
        basis: str = "cubic",
        delay: Any = 0,
        beyond: str = "line",
        integrators: int = 0,
        iterations: int = 60,
        disturbance: bool = False,
        loss: str = "squared",
        random_state: Any = 0,
        sample_time: float | None = None,
    ) -> None:
        self.order = order
        self.tables = tables
        self.levels = levels
        self.basis = basis
        self.delay = delay
        self.beyond = beyond
        self.integrators = integrators
        self.iterations = iterations
        self.disturbance = disturbance
        self.loss = loss
        self.random_state = random_state
        self.sample_time = sample_time

    @takes_capital_x
    def fit(
        self,
        x: Any,
        y: Any,
        lengths: Any = None,
        sample_weight: Any = None,
        x_before: Any = None,
        *,
        start: Any = None,
    ) -> Self:
        """Learn from x and y, each (n,) or (n, columns), by minimising the free-run error.

        NaN marks a gap, and ``lengths`` splits the samples into records laid end to end. ``start``
        is a fitted `StateSpace` to go on from: its states and tables are kept and refined, and
        only what is missing is added.
        """
        if start is not None and not isinstance(start, StateSpace):
            raise ValueError(f"start must be a fitted StateSpace; got {start!r:.60}.")
        self._warm_start = start
        try:
            return super().fit(x, y, lengths, sample_weight, x_before)
        finally:
            del self._warm_start

    def _plan(self) -> Plan:
        table_order = ORDERS[checks.one_of(self.basis, "basis", ("cubic", "linear"))]
        order = structure.size(self.order, "order", 1, structure.MOST_ORDER)
        most_integrators = order or structure.MOST_ORDER
        return Plan(
            order,
            structure.size(self.tables, "tables", 0, structure.MOST_TABLES),
            structure.size(self.levels, "levels", max(table_order, 3), structure.MOST_LEVELS),
            table_order,
            checks.whole(self.integrators, "integrators", 0, " (the order)", most_integrators),
            checks.one_of(self.beyond, "beyond", ("line", "curve")) == "curve",
            checks.whole(self.iterations, "iterations", 1),
            self.disturbance or self.integrators > 0,  # an integrator adds up any error
        )

    def _first_system(self, plan: Plan, inputs: int, outputs: int) -> System | None:
        if self._warm_start is None:
            return None
        system = self._warm_start.dynamics_.system
        if (
            (system.inputs, system.outputs, system.integrators)
            != (inputs, outputs, plan.integrators)
            or plan.order not in (None, system.order)
            or (plan.tables is not None and plan.tables < len(system.tables))
        ):
            raise ValueError(
                f"start has {system.inputs} input(s), {system.outputs} output(s), order "
                f"{system.order}, {system.integrators} integrator(s) and {len(system.tables)} "
                "table(s). This fit must have the same, but for more tables."
            )
        tables = tuple(
            table.with_levels(plan.levels)
            if plan.levels not in (None, len(table.cells)) and table.order == plan.table_order
            else table
            for table in system.tables
        )
        return replace(system, tables=tables, curved=plan.curved)

    def _fit(self, records: Records, names: Names) -> bool:
        plan, inputs, outputs = self._plan(), len(names.inputs), len(names.outputs)
        structure.check_data(len(records), inputs, outputs)
        delays = structure.delays(self.delay, inputs)
        generator = checks.generator(self.random_state)
        start = self._first_system(plan, inputs, outputs)
        signals = Standardised.of(records)
        self._grown = frozenset(n for n in ("order", "tables") if getattr(self, n) == "auto")
        if self._warm_start is not None:
            self._grown |= self._warm_start._grown
            earlier = self._warm_start.dynamics_
            signals = replace(signals, centres=earlier.centres, scales=earlier.scales)
        data = signals.stretches(records, delays)
        _check_rows(data, records, plan, int(delays.max()))
        run, stopped = fit_system(data, plan, generator, start)
        bounded = stays_bounded(run)
        self._adopt(run, signals, delays, names)
        own = LoopDescent(run).problem.fitted_disturbances()
        self._disturbance = list(map(Disturbance.scaled, own, signals.scales[inputs:]))
        if not bounded:
            self._dynamics.settling = 0
            if not stopped:
                checks.warn(RUNS_AWAY)
        self._allow_for_loop(records)
        self._obey(records)
        return stopped

    def _adopt(
        self,
        run: FreeRun,
        signals: Standardised,
        delays: np.ndarray,
        names: Names,
        settles: bool = False,
    ) -> None:
        """Unless its form ``settles``, a record does not say where a slower state would end."""
        times, longest = run.time_constants, np.inf if settles else len(run.data)
        samples = min(_SETTLING_TIMES * times[times < longest].max(initial=0), longest)
        settling = int(np.clip(samples, _LEAST_SETTLING, structure.MOST_SETTLING))
        first = run.predicted[(run.data.weights > 0).argmax(axis=0), np.arange(run.system.outputs)]
        units = signals.centres, signals.scales
        system = curves.upright(run.system)
        self._dynamics = LoopDynamics(
            system, None, delays, *units, settling, first, signals.output_range
        )
        self._table_axes, self._time_constant = curves.axes(run, *units), run.time_constant
        self._names, self.input_range_ = names, signals.input_range

    @property
    def _signals(self) -> Standardised:
        own: Any = self.dynamics_
        return Standardised(own.centres, own.scales, self.input_range_, own.output_range)

    def _descent(self, records: Records) -> LoopDescent:
        own = self.dynamics_
        run = FreeRun.started(own.system, self._signals.stretches(records, own.delays))
        if run.mean_square == np.inf:
            raise Divergence(0)
        return LoopDescent(run.tidied())

    def _of_problem(self, problem: Any, disturbances: Any) -> Self:
        twin, own = bare_copy(self), self.dynamics_
        twin._adopt(problem.run, self._signals, own.delays, self._names)
        twin._dynamics.settling = own.settling
        scaled = map(Disturbance.scaled, disturbances or (), own.scales[own.inputs :])
        twin._disturbance = list(scaled) or self._disturbance
        return twin

    def _plausible(self, records: Records, count: int, generator: np.random.Generator) -> list[Any]:
        """Growth picks among many shapes, and on a short record some fit by chance.

        The posterior of one shape cannot show that. So the model is grown anew without parts of
        the record, and the disturbances are made as large as its usual error there.
        """
        drawn = super()._plausible(records, count, generator)
        if not self.dynamics_.system.tables or held_out.is_long(records):
            return drawn
        anew = self._unfitted().set_params(**dict.fromkeys(self._grown, "auto"))
        disturbances = [each._disturbance or self.disturbance_ for each in drawn]
        own = np.mean([[one.variance for one in each] for each in disturbances], axis=0)
        factors = np.sqrt(np.fmax(held_out.usual_square(anew, records, self._names) / own, 1))
        for model, each in zip(drawn, disturbances, strict=True):
            model._disturbance = list(map(Disturbance.scaled, each, factors))
        return drawn

    @property
    def _kind(self) -> str:
        return "linear" if self.tables == 0 else "state space"

    @property
    def _size(self) -> int:
        return len(self.dynamics_.system.parameters)

    @property
    def _choices(self) -> dict[str, Any]:
        return {"order": self.order_, "tables": len(self.dynamics_.system.tables)}

    @property
    def _anew(self) -> dict[str, Any]:
        """The settings that grow it again from nothing."""
        return {"order": "auto", "tables": "auto" if self.tables else 0, "levels": "auto"}

    def _neighbours(self, least_delay: np.ndarray) -> Iterator[tuple[dict[str, Any], bool]]:
        anew = self._anew
        if self.tables and not self.integrators:  # one cubic piece is surer between few values
            yield {"levels": 4}, True
        sooner = np.maximum(self.dynamics_.delays // 2, least_delay)
        if (sooner < self.dynamics_.delays).any():
            yield anew | {"delay": one_or_each(sooner)}, False
        if self.integrators:
            if not self.tables:  # a wandering mimics a curve of the sum, so growth passes it over
                yield anew | {"tables": 1}, False
            # Dry friction: a finer table could do anything between a few speeds.
            yield anew | {"tables": 1, "levels": 4, "basis": "linear"}, False
        elif self.tables:  # it grew from a linear system, whose order the missing tables had bent
            orders = {self.order_ // 2 + 1, min(self.order_ + 1, MOST_AUTOMATIC_ORDER)}
            yield from ((anew | {"order": n}, False) for n in sorted(orders - {self.order_}))
            yield anew | {"random_state": 1}, False  # and it took its path by chance

    def _log_unit(self, problem: Any) -> float:
        readings = np.count_nonzero(problem.run.data.weights, axis=0)
        return float(readings @ np.log(self.dynamics_.scales[self.n_features_in_ :]))

    def _pack(self, archive: Archive) -> None:
        structure.pack(self._dynamics, self.input_range_, self._table_axes, archive)

    def _unpack(self, archive: Archive, names: Names, curve: LearningCurve) -> None:
        self._dynamics, self.input_range_, self._table_axes = structure.unpack(archive, names)
        self._names = names

    def _c_program(self) -> Program:
        return c_program(self._dynamics)

    @property
    def dynamics_(self) -> LoopDynamics:
        """The fitted model as a machine with a state, on which all the tools are built."""
        self._need_fit()
        return self._dynamics

    @property
    def shows_(self) -> tuple[str, ...]:
        return ("tables",) * bool(self.dynamics_.system.tables)

    @property
    def order_(self) -> int:
        """The number of states."""
        return self.dynamics_.system.order

    @property
    def play_(self) -> np.ndarray:
        own = self.dynamics_
        return input_plays(own.system) * own.scales[: own.inputs]

    @property
    def tables_(self) -> list[curves.TableCurve]:
        """Each table as a curve: what it ``reads``, the points ``z``, ``values`` and ``levels``."""
        return curves.curves(self.dynamics_.system, self._table_axes, self._names)

    def states(self, x: Any, y_initial: Any = None) -> np.ndarray:
        """The state before each sample of the free run, (n, order). Integrators come first.

        The data fix the states only up to a mixing. Over the training run each has a variance of
        about 1. The values of ``y_initial`` correct the state as they come, as in `predict`.
        """
        self.predict(x, y_initial)  # for its checks and warnings
        inputs, dynamics = np.array(self._new_inputs(x), float, order="C"), self.predictor_
        known = known_outputs(
            self, [[np.nan] * dynamics.outputs] if y_initial is None else y_initial, len(inputs)
        )
        ends = dynamics.pauses(known)
        parts, state = [], dynamics.initial(inputs[0], known[0])
        for start, stop in zip([0, *ends], [*ends, len(inputs)], strict=True):
            if start:
                state = dynamics.follow(inputs[:start], known[:start])[1]
            if stop > start:
                parts.append(dynamics.states_before(state, inputs[start:stop], known[start:stop]))
        return np.concatenate(parts)[:, : self.order_]


def _check_rows(data: Stretches, records: Records, plan: Plan, delay: int) -> None:
    rows = int(np.count_nonzero(data.weights, axis=0).min())
    needed = 2 * (plan.order or plan.integrators + 1) + data.x.shape[1] + 2
    if rows < needed:
        raise ValueError(
            f"Too few samples: x and y have {len(records)} sample(s), which leave {rows} complete "
            f"rows after gaps and the delay, and this model needs {needed}. Record more, or lower "
            "the order."
        )
    checks.check_rows(rows, needed, records, delay)
