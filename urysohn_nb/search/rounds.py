"""One search: from the simplest models to richer ones, for as long as the evidence rises."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from urysohn_nb.core.disturbance import MOST_MISFIT
from urysohn_nb.core.hyperparameters import DECISIVE
from urysohn_nb.core.signals import bridged
from urysohn_nb.models.held_out import is_long
from urysohn_nb.models.state_space.upsets import Upsets, suspect
from urysohn_nb.search import space
from urysohn_nb.search.ranking import Task, Trial, by_evidence, checked, chosen, fitted, mean_trial
from urysohn_nb.search.refinement import Effort, refined

_READINGS_A_CELL = 6  # that a plain table needs, as it has no prior to speak of
_SHORT_TABLE = 48  # cells: where a process model leads, only a quick response can beat it
_SLOW = 0.1  # a time constant of over this share of the record may be an integrator's
_WITHIN_REACH = 0.5  # evidence for each reading, or 1.6 times the error: refining may make that up
_UNSTABLE_GROWTH = 3.0  # of a nudge: an integrator keeps it, and an estimate of one not much more


class Search:
    """Call `begin`, `explore` and `check` in turn. ``trials`` holds the best of each family."""

    def __init__(
        self, task: Task, effort: Effort, n_jobs: int | None, tick: Callable[[], None]
    ) -> None:
        self.task, self.effort, self.n_jobs, self.tick = task, effort, n_jobs, tick
        self.mean = mean_trial(task)
        self.trials = {self.mean.family: self.mean}
        self.unbound = -np.inf  # the best evidence of a model that need not obey what is known
        self.straight: Trial | None = None  # the best lags without a bend
        self.delay = self.onset = task.least_delay
        self.memory = np.ones_like(self.delay)

    @property
    def sound(self) -> list[Trial]:
        return [t for t in self.trials.values() if t.model is not None and not t.note]

    @property
    def leader(self) -> Any:
        return by_evidence(self.sound)

    @property
    def winner(self) -> Any:
        return chosen(self.sound, self.task)

    @property
    def hopeless(self) -> bool:
        """Whether no model beats the mean."""
        return bool(self.leader) and -np.inf < self.leader.evidence < self.mean.evidence + DECISIVE

    def begin(self) -> None:
        """The first look: the fading table, and lags with a dead time."""
        task, integrators = self.task, self.task.known.integrators or 0
        if task.one_step:
            self._try(space.one_step_models(task))
            return
        self.table = fitted(space.fading_table(task), task)
        if not self.table.note:
            self.delay, self.memory = space.window(task, self.table.model)
        if not integrators:
            self._enter(self.table)
        if integrators <= 1:
            self.straight = self._try_lags(integrators)

    def explore(self) -> None:
        task, known = self.task, self.task.known
        if task.one_step:
            self._refine()
            if not task.records.x.shape[1] and self.leader and self.leader.kind != "linear":
                self._try(space.tree(task, max(self.leader.model.feedback, 2)))
            return
        self._try_bends(self.straight)
        # A slow start passes for a dead time, so a state space begins at the earliest guess.
        earliest = np.min([self.delay, *(t.model.delay_ for t in self.sound)], 0).astype(int)
        self.onset = np.where(earliest > 1, earliest, 0)  # a plain lag has a delay of 1
        self.try_state_spaces()
        if len(task.least_delay) > 1:
            self._try_shared_lags()
        cells = task.records.readings.sum() / _READINGS_A_CELL
        # A controller hides the slow response, so the window's end would decide the gain.
        if not (known.integrators or task.controlled) and self._within_reach(self.table):
            most = min(cells, _SHORT_TABLE) if self._is_simple else cells
            self._try(space.operators(task, self.delay, self.memory, most))
        if not self._is_simple:
            if self.leader.kind != "linear" and not self.leader.integrates:
                self._try(space.cascades(task, self.delay, self.memory, cells))
                if not (task.controlled or known.as_dict()):
                    self._try(space.tree(task, int((self.delay + self.memory).max())))
            self._refine()
        if not (known.stable or known.integrators or known.bounds_rises):
            self._try_one_step()

    def try_state_spaces(self) -> None:
        task, integrators = self.task, self.task.known.integrators
        if not integrators:
            self._try([space.state_space(task, self.onset)])
        is_open = integrators is None and task.known.gain is None
        slow, hidden = self._hardly_settles, self._could_hide_integrator
        # A controller's moves mirror the disturbance, so their sum would match it too often.
        if is_open and task.records.y.ndim == 1 and (slow or (hidden and not task.controlled)):
            self._try_integrating_lags()
        if integrators or (is_open and (slow or hidden)):
            self._try([space.state_space(task, self.onset, integrators=integrators or 1)])
        grown = self._best_with("order")
        if grown and self._within_reach(grown) and (grown.setting("tables") or grown.integrates):
            self._try([grown.changed(order="auto", tables=0)])  # the linear baseline

    def check(self) -> None:
        """Make the contenders obey what is known, and hold out stretches from each."""
        self.unbound = max((trial.evidence for trial in self.sound), default=-np.inf)
        if self.task.known.bounds_rises:
            sound = self.sound
            refits = self._run(fitted, [(t.model, self.task, t.model, True) for t in sound])
            self.trials |= {old.family: new for old, new in zip(sound, refits, strict=True)}
        notes = self.hold_out([self.mean, *self.sound])
        if not all(notes.get(trial) for trial in self.sound):  # one that fails there is ruled out
            for trial, note in notes.items():
                trial.note = note
        confirmed = [self.leader]
        while (winner := self.winner) not in confirmed:  # it may know the held-out rows by heart
            fresh = checked(winner, self.task, afresh=True)
            winner.held_out, winner.note = fresh.held_out, fresh.note
            confirmed.append(winner)
            self.tick()

    def hold_out(self, trials: list[Trial]) -> dict[Trial, str]:
        """Give each its held-out errors. Returns, for each, why that failed or else nothing."""
        waiting, notes = [trial for trial in trials if trial.held_out is None], {}
        results = self._run(checked, [(trial, self.task) for trial in waiting])
        for trial, result in zip(waiting, results, strict=True):
            trial.held_out, notes[trial] = result.held_out, result.note
        return notes

    def find_upsets(self) -> Upsets | None:
        """None unless lags with them have the most evidence, and explain what lags alone leave.

        A misfit's sharp corners, as when a tank overflows, give them the evidence alone. The
        winner's errors are no measure, as a rich one may have learned the upsets by heart.
        """
        task, lags = self.task, self._best_with("lags")
        if not (lags and self.straight):
            return None
        # In a long record the look is slow, so it is spared where little is left to explain.
        is_calm = is_long(task.records) and self.winner.relative_errors.max() < MOST_MISFIT
        both = lags, self.straight  # as upsets can pass for an integrator, or for play
        if is_calm or not any(suspect(t.model._hyperparameters, task.records) for t in both):
            return None
        plants = (self._like(t, **space.roomier(task, t.model.play)) for t in both)
        trials = (fitted(plant, task) for plant in {p.source(): p for p in plants}.values())
        found = (Upsets.beside(trial.model, task.records) for trial in trials if not trial.note)
        better = [own for own in found if len(own.rows) and own.evidence > self.unbound + DECISIVE]
        best = max(better, key=lambda own: own.evidence, default=None)
        return best if best and best.halve(lags.model) else None

    def _run(self, job: Callable[..., Trial], arguments: list[tuple]) -> Iterable[Trial]:
        parallel = Parallel(self.n_jobs, return_as="generator")
        for trial in parallel(delayed(job)(*each) for each in arguments):
            yield trial
            self.tick()

    def _enter(self, trial: Trial) -> None:
        rival = self.trials.get(trial.family)
        if rival is None or by_evidence([rival, trial]) is trial:
            self.trials[trial.family] = trial

    def _try(self, candidates: Iterable[Any], start: Any = None) -> list[Trial]:
        trials = []
        for trial in self._run(fitted, [(candidate, self.task, start) for candidate in candidates]):
            self._enter(trial)
            trials.append(trial)
        return trials

    def _best_with(self, setting: str) -> Trial | None:
        return by_evidence(trial for trial in self.sound if trial.setting(setting))

    def _within_reach(self, trial: Trial) -> bool:
        best = self.leader
        return not best or trial.evidence > best.evidence - _WITHIN_REACH * trial.readings

    @property
    def _is_simple(self) -> bool:
        """Whether the record shows no more than a process model does, and a table cannot pay."""
        return self.leader is None or self.leader.setting("lags") is not None

    @property
    def _hardly_settles(self) -> bool:
        best = (each for each in (self.leader, self._best_with("lags")) if each)
        return not self.leader or any(each.is_slower(_SLOW) for each in best)

    @property
    def _could_hide_integrator(self) -> bool:
        """Whether the leader leaves a disturbance."""
        return bool(self.leader and self.leader.relative_errors.max() > MOST_MISFIT)

    def _try_lags(self, integrators: int) -> Trial | None:
        """Each goes on from the one before."""
        trials: list[Trial] = []
        for model in space.lags(self.task, integrators):
            start = trials[-1].model if trials and not trials[-1].note else None
            trials += self._try([model], start)
        return by_evidence(trials)

    def _try_integrating_lags(self) -> None:
        """If they lose, a lag beside the integrator may be why. In a loop, that learns the law."""
        best = self._try_lags(1)
        if best and not (self.leader.integrates or self.task.controlled):
            best = by_evidence([best, *self._try([self._like(best, lags=2, lead=True)])])
        if not (best and self.straight and best.loses_to(self.straight)):  # a bend helps both alike
            self._try_bends(best)

    def _try_bends(self, straight: Trial | None) -> None:
        """Those lags with each kind of bend."""
        if straight is None:
            return
        bent = (self._like(straight, **b) for b in space.bends(self.task, straight.integrates))
        best = by_evidence([straight, *self._try(bent, straight.model)]) or straight
        if best is not straight:  # the bend may have hidden the true shape
            self._try([self._like(best, lags=3 - best.model.lags, lead=False)])

    def _try_shared_lags(self) -> None:
        """They fit no better, so they can gain only what the numbers that they save had cost."""
        best = self._best_with("lags")
        if best and best.evidence + DECISIVE * best.size > self.leader.evidence:
            self._try([self._like(best, shared=True)], best.model)

    def _like(self, trial: Trial, **changes: Any) -> Any:
        return trial.changed(delay=space.delay_setting(self.task), **changes)

    def _refine(self) -> None:
        """The leading families that have settings to change."""
        good = filter(self._within_reach, self.sound)
        movable = [t for t in good if any(t.model._neighbours(self.task.least_delay))]
        leading = sorted(movable, key=lambda trial: -trial.evidence)[: self.effort.families]
        results = self._run(refined, [(trial, self.task, self.effort) for trial in leading])
        for old, new in zip(leading, results, strict=True):
            if new.family == old.family and self.trials[old.family] is old:
                del self.trials[old.family]
            self._enter(new)

    def _try_one_step(self) -> None:
        """They take the place of all others if the best is unstable, and decisively better."""
        best = by_evidence(fitted(model, self.task) for model in space.one_step_models(self.task))
        if best is None or by_evidence([best, *self.sound]) is not best:
            return
        if _is_unstable(best.model.dynamics_, self.task):
            self.trials = {self.mean.family: self.mean}
            self._enter(refined(best, self.task, self.effort))


@np.errstate(all="ignore")
def _is_unstable(dynamics: Any, task: Task) -> bool:
    """Whether a slight nudge to the measured output usually grows, along the record's input.

    No controller holds a plant that doubles it at each sample. A model that does has undone the
    controller's law, to get at readings that were taken between the rows of the log.
    """
    records = task.records
    x, y = (np.apply_along_axis(bridged, 0, s.astype(float)) for s in (records.x, records.outputs))
    lead, steps, nudge = dynamics.reach + 1, min(len(y) // 8, 200), 1e-6 * y.std()
    starts = np.linspace(lead, len(y) - steps, 15).astype(int)[:, None]
    before, after, runs = starts + np.arange(-lead, 0), starts + np.arange(steps), []
    for measured in (y[before], y[before] + nudge):
        states = np.array([dynamics.initial(x[rows[0]], y[rows[0]]) for rows in before])
        dynamics.advance(states, x[before], measured)
        runs.append(dynamics.advance(states, x[after])[:, -(steps // 4 + 1) :])
    growth = np.nan_to_num(np.abs(runs[1] - runs[0]) / nudge, nan=np.inf).max(axis=(1, 2))
    return bool(_UNSTABLE_GROWTH < np.median(growth) <= (2.0**steps if task.controlled else np.inf))
