"""From a linear system to one with tables, by one addition at a time."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from urysohn_nb.core.hyperparameters import DECISIVE
from urysohn_nb.core.play import began_as_play
from urysohn_nb.core.progress import progress, stoppable
from urysohn_nb.core.system import LoopTable, System
from urysohn_nb.core.threads import one_blas_thread
from urysohn_nb.solvers.laplace import Laplace
from urysohn_nb.solvers.state_space import additions
from urysohn_nb.solvers.state_space.descent import LoopDescent
from urysohn_nb.solvers.state_space.free_run import FreeRun
from urysohn_nb.solvers.state_space.probes import stays_bounded
from urysohn_nb.solvers.state_space.stretches import Stretches
from urysohn_nb.solvers.state_space.subspace import Subspace, lags

MOST_AUTOMATIC_ORDER, MOST_AUTOMATIC_TABLES, MOST_AUTOMATIC_LEVELS = 10, 8, 48
MOST_AUTOMATIC_PARAMETERS, _ROWS_PER_PARAMETER = 220, 4
_FIRST_PIECES = 6
_EXCERPT, _EXCERPT_GROWTH = 8192, 8  # samples on which the structure is chosen
_HEAT_SAMPLES, _HEAT_TIME_CONSTANTS = 2048, 30  # on which starts race
_HEAT = 4  # steps between cuts of the field
_STATE_PRICE = 0.15
_SHORT_ROWS = 2000
_STIFF = 1e4
_PATIENCE = 2  # additions in a row that may fail to earn their place
_LEAST_PROMISE = (0.01, 0.04)  # shares of the error that are worth a race; and after a failure
# In the evidence for each reading, where 0.01 is 1% of the error: what an addition must gain,
# and by how much the system that tables grow from may fall short of the best linear one.
_LEAST_GAIN, _LEAST_INTEGRATED_GAIN, _NEARLY = 0.005, 1.0, 0.07
_CHANCE_GAIN = 200.0  # in the whole evidence
_HALFWAY_STEPS = 200  # of the progress bar: their number is not known in advance


@dataclass(frozen=True)
class Plan:
    """What to fit. None leaves a number to be chosen."""

    order: int | None
    tables: int | None
    levels: int | None
    table_order: int
    integrators: int
    curved: bool
    iterations: int
    wandering: bool  # whether a disturbance is fitted too


class Growth:
    """``best`` is a whole system from the first moment, so the work may be stopped at any time."""

    def __init__(
        self,
        data: Stretches,
        plan: Plan,
        generator: np.random.Generator,
        tick: Callable[[], None],
        start: System | None,
    ) -> None:
        self.whole, self.plan, self.generator, self.tick = data, plan, generator, tick
        data = data.excerpt(_EXCERPT, plan.integrators > 0)
        first = None if start is None else FreeRun.started(start, data)
        self.resumed = first is not None and first.mean_square < np.inf
        moving = (plan.order or plan.integrators + 1) - plan.integrators
        # Unwhitened, an integrator's errors are too ill-conditioned to grow by, however small.
        self.always_whitened = plan.integrators > 0
        self._evidence = cache(_evidence)
        self.best = first if first and self.resumed else lags(data, moving, plan.integrators)

    def fit(self) -> None:
        self.best = self._reweighed(self.best)
        if self.resumed:
            self.best = self._polished(self.best, self.plan.iterations // 3)
        runs, root = ([self.best], 0) if self.resumed else self._linear(self.best.data)
        if self.plan.order and root:
            self._grow(runs[root], runs[root - 1])
        else:
            linear = self.best
            self._grow(runs[root], None)
            # On a short record, a state may show its worth only together with a table, and a
            # second lag hides well in the disturbance.
            short = linear.data.rows < _SHORT_ROWS and self.plan.tables is None
            if short and (self.best is linear or root == 1) and root + 1 < len(runs):
                self._grow(runs[root + 1], None)
        self.always_whitened = False
        self._finish()

    def _reweighed(self, run: FreeRun) -> FreeRun:
        if run.mean_square == np.inf:
            return run
        return self._reweigh(LoopDescent(run)).run

    def _reweigh(self, descent: LoopDescent) -> LoopDescent:
        if self.always_whitened:
            descent.fit_disturbances()
        else:
            descent.reweigh(self.plan.wandering)
        return descent

    def _lead(self, run: FreeRun, other: FreeRun) -> float:
        """In the evidence for each reading. Both have a disturbance unless ``other`` is clean."""
        wandering = self.always_whitened or not LoopDescent(other).problem.is_clean
        return self._evidence(run, wandering) - self._evidence(other, wandering)

    def _beats(self, run: FreeRun, other: FreeRun) -> bool:
        # An integrator adds up what a table gets wrong on a new input, so a second costs more.
        costly = self.plan.integrators and self.best.system.tables
        least = _LEAST_INTEGRATED_GAIN if costly else _LEAST_GAIN
        return self._lead(run, other) > max(DECISIVE / run.data.rows, least)

    def _descend(self, descent: LoopDescent, steps: int) -> None:
        for _ in range(steps):
            if descent.settled:
                break
            self.tick()
            descent.step(tidy=False)

    def _polished(self, run: FreeRun, steps: int) -> FreeRun:
        """The last system on the way down that stays bounded; if there is none, the last of all."""
        if run.mean_square == np.inf:
            return run
        descent = LoopDescent(run.tidied())
        path = [descent.run]
        for done in range(0, max(steps, 1), _HEAT):
            self._descend(descent, min(_HEAT, max(steps, 1) - done))
            if self.plan.wandering and (descent.settled or done % (2 * _HEAT) == 0):
                self._reweigh(descent)
            path.append(descent.run)
            if descent.settled:
                break
        best = next(filter(stays_bounded, reversed(path)), path[-1]).tidied()
        return best if self.plan.wandering else self._reweighed(best)

    def _race(self, runs: list[FreeRun]) -> FreeRun | None:
        """The worse half drops out every few steps."""
        field = [LoopDescent(run) for run in runs if run.mean_square < np.inf]
        while len(field) > 1:
            for descent in field:
                self._descend(descent, _HEAT)
            field.sort(key=partial(_standing, field[0].problem.independent_rows))
            if len(field) == 2 and not stays_bounded(field[0].run):
                field.sort(key=lambda descent: not stays_bounded(descent.run))
            field = field[: (len(field) + 1) // 2]
        return field[0].run if field else None

    def _linear(self, data: Stretches) -> tuple[list[FreeRun], int]:
        """The best linear system of each order, and which of them tables are to grow from."""
        plan, subspace = self.plan, Subspace(data, self.plan.integrators)
        runs = [self._reweighed(lags(data, 0, plan.integrators))]
        chosen = 0
        if plan.integrators and plan.order in (None, plan.integrators):
            self.best = runs[0]
        for order in range(plan.integrators + 1, (plan.order or MOST_AUTOMATIC_ORDER) + 1):
            grown = additions.most_promising(runs[-1], list(additions.states(runs[-1])), 1)
            starts = subspace.starts(order, runs[-1].data)
            starts = [run.tidied() for run in starts if run.mean_square < np.inf]
            run = self._race([*starts, *(run for _, run in grown)])
            run = run and self._polished(run, plan.iterations // 3)
            if run is None or not stays_bounded(run):
                run = lags(data, order - plan.integrators, plan.integrators)
                run = self._polished(run, plan.iterations // 3)
            runs.append(run)
            if plan.order or order == 1 or self._beats(run, runs[chosen]):
                self.best, chosen = run, len(runs) - 1
            elif len(runs) - 1 - chosen >= _PATIENCE:
                break
            if plan.integrators and not plan.order and plan.tables != 0:
                break  # further states would mimic the missing tables
        if plan.order is None and plan.tables != 0:
            # States that only mimic the missing tables would slow the growth, and never leave.
            # On a short record, one that rings can match a good part of their waves by chance.
            nearly = max(_NEARLY, _CHANCE_GAIN / data.rows)
            smaller = range(int(not plan.integrators), chosen)
            chosen = next(
                (i for i in smaller if self._lead(runs[chosen], runs[i]) <= nearly), chosen
            )
        return [run.of(replace(run.system, curved=plan.curved)) for run in runs], chosen

    def _starts(self, run: FreeRun, smaller: FreeRun | None, least: float) -> list[FreeRun]:
        """Systems with one addition each. ``smaller`` has a state to spare for play."""
        plan, system = self.plan, run.system
        levels = plan.levels or _FIRST_PIECES + plan.table_order - 1
        blank = LoopTable(np.empty(0), np.zeros(levels), plan.table_order)
        may_add_table = len(system.tables) < (
            MOST_AUTOMATIC_TABLES if plan.tables is None else plan.tables
        )
        # Beside an integrator, a further state would only follow what has added up.
        may_add_state = not (plan.order or plan.integrators) and system.order < MOST_AUTOMATIC_ORDER
        kinds = []
        if may_add_table:
            kinds.append((additions.tables(run, blank, self.generator), 3))
            if may_add_state:
                kinds.append((additions.plays(run), 1))
        if plan.tables is None or not may_add_table:
            if may_add_state and plan.tables != 0:
                kinds.append((additions.states(run), 1))
            if plan.levels is None:
                kinds.append((additions.finer_tables(run, MOST_AUTOMATIC_LEVELS), 1))
        found = [e for trials, n in kinds for e in additions.most_promising(run, list(trials), n)]
        most = max((gain for gain, _ in found), default=0.0)
        runs = [run for gain, run in found if gain >= max(least, min(most, most / 4))]
        if smaller is not None and may_add_table and not system.tables:
            trials = list(additions.plays(smaller))
            runs += [r for gain, r in additions.most_promising(smaller, trials, 1) if gain > least]
        return runs

    def _larger(self, run: FreeRun, smaller: FreeRun | None, least: float) -> FreeRun | None:
        """The best system with one addition, if any promises to remove ``least`` of the error."""
        steps = self.plan.iterations // 4
        samples = min(_HEAT_TIME_CONSTANTS * run.time_constant, _EXCERPT / run.system.outputs)
        if (
            worst := run.data.liveliest(max(int(samples), _HEAT_SAMPLES), run.innovations)
        ) is not None:
            part, spare = run.select(worst), smaller and smaller.select(worst)
            if (winner := self._race(self._starts(part, spare, least))) is None:
                return None
            winner = FreeRun.started(self._polished(winner, 2 * steps).system, run.data)
            if (winner := self._polished(winner, steps)).mean_square < run.mean_square:
                return winner
        winner = self._race(self._starts(run, smaller, least))
        return winner and self._polished(winner, 2 * steps)

    def _tamed(self, run: FreeRun) -> FreeRun:
        """A table that was asked for and runs away is fitted again, from a much stiffer one."""
        if stays_bounded(run):
            return run
        tables = tuple(replace(table, smoothing=_STIFF) for table in run.system.tables)
        stiff = run.of(replace(run.system, tables=tables))
        again = self._polished(stiff, self.plan.iterations // 2)
        return again if stays_bounded(again) else run

    def _grow(self, run: FreeRun, smaller: FreeRun | None) -> None:
        while len(run.system.tables) < (self.plan.tables or 0):
            if (larger := self._larger(run, smaller, -np.inf)) is None:
                return
            run = self.best = self._tamed(larger)
        last, failures, unkept = run, 0, 0
        while failures < _PATIENCE and unkept < 2 * _PATIENCE and _has_room(run):
            if (larger := self._larger(run, smaller, _LEAST_PROMISE[failures])) is None:
                return
            run, failures, unkept = larger, failures + 1, unkept + 1
            if self._beats(run, last):
                last, failures = run, 0
            if self._beats(run, self.best) and stays_bounded(run):
                self.best, unkept = run, 0

    def _finish(self) -> None:
        """Descend on ever more of the samples."""
        run, steps, samples = self._reweighed(self.best), self.plan.iterations, _EXCERPT
        while True:
            run = self._polished(run, steps)
            if run.mean_square < np.inf and (stays_bounded(run) or not stays_bounded(self.best)):
                self.best = run
            if len(run.data) == len(self.whole):
                return
            samples, steps = samples * _EXCERPT_GROWTH, max(steps // 3, 2)
            part = self.whole.excerpt(samples, self.plan.integrators > 0)
            data = replace(part, disturbances=self.best.data.disturbances)
            run = FreeRun.started(self.best.system, data)


def _evidence(run: FreeRun, wandering: bool) -> float:
    """For each reading."""
    if run.mean_square == np.inf:
        return -np.inf
    descent = LoopDescent(run)
    try:
        if wandering:
            descent.fit_disturbances()
        else:
            descent.reweigh(False)
        return Laplace(descent).evidence / run.data.rows
    except np.linalg.LinAlgError:
        return -np.inf


def _standing(independent_rows: float, descent: LoopDescent) -> float:
    """The logarithm of the error, with a price on each parameter and a further one on each state.

    A new state gains sooner than a new table, but often less in the end. That of play is a table's.
    """
    problem, system = descent.problem, descent.problem.run.system
    states = system.order - sum(map(began_as_play, system.tables))
    price = 2 * problem.size / independent_rows + _STATE_PRICE * states
    return float(np.log(problem.mean_square + 1e-30)) + price


def _has_room(run: FreeRun) -> bool:
    """Whether there is any error left to explain, and rows enough to explain it by."""
    most = min(run.data.rows / _ROWS_PER_PARAMETER, MOST_AUTOMATIC_PARAMETERS)
    return run.mean_square > 1e-14 and len(run.system.parameters) < most


@one_blas_thread()
@np.errstate(all="ignore")  # a trial that overflows is dropped
def fit_system(
    data: Stretches, plan: Plan, generator: np.random.Generator, start: System | None
) -> tuple[FreeRun, bool]:
    """The fitted system's run, and whether the work was stopped early."""
    with progress("Fitting the free run") as report:
        steps = itertools.count()

        def tick() -> None:
            report(1 - 0.5 ** (next(steps) / _HALFWAY_STEPS))

        growth = Growth(data, plan, generator, tick, start)
        with stoppable() as work:
            growth.fit()
    return growth.best, work.stopped
