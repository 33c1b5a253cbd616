"""Making the best of one candidate, by changing one of its settings at a time."""

from dataclasses import dataclass

from urysohn_nb.core.disturbance import is_clean
from urysohn_nb.search.ranking import Task, Trial, by_evidence, fitted

_LUCK_OF_GROWTH = 0.02  # evidence for each reading, by which two seeds' models often differ
_FRESH_FIT = 4  # times the work of going on from a like model


@dataclass(frozen=True)
class Effort:
    samples: int  # the most that the search sees
    families: int  # that are refined
    moves: int  # the most changes of settings that each tries
    work: float  # and their most readings × coefficients², as a clock would differ between runs


EFFORTS = {
    "quick": Effort(12_000, 1, 8, 1e10),
    "normal": Effort(20_000, 2, 20, 6e10),
    "thorough": Effort(60_000, 3, 60, 6e11),
}


def refined(trial: Trial, task: Task, effort: Effort) -> Trial:
    """A clean fit takes the noise as white, so its changes are judged so too: by the free run."""
    whitened = trial.setting("iterations") and trial.setting("disturbance")
    # An integrator is never clean, as it adds up the least error.
    if not whitened or trial.integrates or not is_clean(trial.relative_errors, trial.readings):
        return _climbed(trial, task, effort)
    best = fitted(trial.changed(disturbance=False), task, trial.model)
    if not best.note:
        best = _extrapolating(_climbed(best, task, effort), task)
        best = fitted(best.changed(disturbance=True), task, best.model)
    return trial if best.note else best


def _climbed(best: Trial, task: Task, effort: Effort) -> Trial:
    """Move to a neighbour, for as long as the evidence prefers one."""
    seen, moves, work = {best.name}, 0, 0.0
    waiting = list(best.model._neighbours(task.least_delay))
    while waiting and moves < effort.moves and work < effort.work:
        changes, warm = waiting.pop(0)
        candidate = best.changed(**changes)
        key = candidate.source() if warm else repr(changes)
        if key in seen or ("delay" in changes and task.known.delay is not None):
            continue
        seen.add(key)
        trial = fitted(candidate, task, best.model if warm else None)
        cost = 1 if warm else _FRESH_FIT
        moves, work = moves + cost, work + cost * len(task.records) * (trial.size + 100) ** 2
        if by_evidence([best, trial]) is trial:
            best, waiting = trial, list(trial.model._neighbours(task.least_delay))
            waiting.sort(key=lambda move: move[0].keys() != changes.keys())  # the like ones first
    return best


def _extrapolating(best: Trial, task: Task) -> Trial:
    """A table goes on as a curve beyond its ends if it is one within them.

    A curve can run away, so it takes a clean fit. It is grown anew, under its own smoothness.
    """
    if not best.setting("tables"):
        return best
    rival = fitted(best.changed(beyond="curve", random_state=0, **best.model._anew), task)
    return rival if rival.evidence > best.evidence - _LUCK_OF_GROWTH * best.readings else best
