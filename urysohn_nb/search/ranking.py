"""Fitted candidates, their evidence and held-out errors, and the choice among them."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from urysohn_nb.core import checks
from urysohn_nb.core.disturbance import MOST_MISFIT, Disturbance, OutputErrors
from urysohn_nb.core.hyperparameters import DECISIVE
from urysohn_nb.core.names import Names
from urysohn_nb.core.progress import checkpoint, progress
from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import ages
from urysohn_nb.core.threads import one_blas_thread
from urysohn_nb.models import held_out
from urysohn_nb.models.posterior import Exact
from urysohn_nb.models.state_space.estimator import RUNS_AWAY
from urysohn_nb.solvers.known import Known

MEAN = "the mean of y"
_TRUSTED_READINGS = 1500  # beyond these, a model must lead by 0.2% of the error
_ROUGH_START = 10  # innovations that show how a run was started, which the fit did better
_FAR_BETTER = 1.15  # less is gained by following a wandering, which goes on through held-out rows


@dataclass(frozen=True)
class Task:
    """What every candidate of one search is fitted to, and must obey."""

    records: Records
    known: Known
    least_delay: np.ndarray  # of each input
    controlled: bool

    @property
    def names(self) -> Names:
        return Names.of(self.records.x, self.records.y, self.records.x.shape[1])

    @property
    def one_step(self) -> bool:
        """Whether only models that read the measured past are wanted."""
        return not self.records.x.shape[1] or self.known.stable is False


@dataclass(eq=False)
class Trial:
    """A fitted candidate; with None for a model, the mean. ``note`` says why it is ruled out."""

    model: Any
    evidence: float = -np.inf
    readings: int = 0
    note: str = ""
    held_out: np.ndarray | None = None  # mean squares of the errors, (stretches, outputs)

    @cached_property
    def _squares(self) -> np.ndarray:
        """(n, outputs): of its innovations, or NaN. Each takes half of itself from the evidence."""
        table, lengths = pd.DataFrame(self.model.training_errors_), self.model._kept.lengths
        errors = (table - table.mean()).to_numpy().T
        pairs = ((Disturbance.fitted(own, lengths, smooth=True), own) for own in errors)
        squares = np.column_stack([each.whiten(own, lengths) ** 2 for each, own in pairs])
        starting = self.model._kept.opening(self.model.dynamics_.start_rows + _ROUGH_START)
        return np.where(starting[:, None], np.nan, squares)

    @property
    def relative_errors(self) -> np.ndarray:
        """The share of each output's spread that its free run leaves."""
        outputs = self.model._kept.outputs
        return np.nanstd(self.model.training_errors_, axis=0) / np.nanstd(outputs, axis=0)

    def loses_to(self, other: "Trial") -> bool:
        """Whether the other's lead in evidence is decisive, and over its own standard error.

        A few upsets, which a rich model can match by chance, make that error large.
        """
        lead = float(other.evidence) - float(self.evidence)  # NumPy would warn if both are -inf
        # No model is exact, so on a long record any trifle would be decisive.
        if not lead > DECISIVE * max(self.readings / _TRUSTED_READINGS, 1):
            return False
        if not lead < self.readings / 2:  # more than any such error
            return True
        return bool(lead**2 > np.nansum((self._squares - other._squares) ** 2) / 4)

    def counting(self, readings: int) -> "Trial":
        """With the evidence of so many readings, if they are like its own."""
        evidence = self.evidence * readings / max(self.readings, 1)
        return replace(self, evidence=evidence, readings=readings)

    @property
    def name(self) -> str:
        return MEAN if self.model is None else self.model.source()

    @property
    def kind(self) -> str:
        return "mean" if self.model is None else self.model._kind

    @property
    def size(self) -> int:
        fitted = self.model is not None and self.model.__sklearn_is_fitted__()
        return self.model._size if fitted else int(self.model is None)

    @property
    def complexity(self) -> tuple[bool, int]:
        """The number of straight lags does not count: few real plants have just one."""
        is_straight = self.kind == "linear" and self.setting("lags")
        return self.integrates, int(not self.setting("shared")) if is_straight else self.size

    def setting(self, name: str) -> Any:
        return None if self.model is None else self.model.get_params(deep=False).get(name)

    def changed(self, **settings: Any) -> Any:
        """An unfitted model with some other settings."""
        return clone(self.model).set_params(**settings)

    @property
    def family(self) -> tuple:
        """Candidates of one family differ only in sizes, and only its best is listed."""
        shape = "integrators", "coupling", "lags", "lead", "shared", "play", "curve_last"
        stages = len(self.setting("stages") or ())
        return type(self.model), self.kind, stages, *map(self.setting, shape)

    @property
    def integrates(self) -> bool:
        return bool(self.setting("integrators"))

    def is_slower(self, share: float) -> bool:
        """Whether its time constant is over this share of the longest record."""
        return bool(self.model._time_constant > share * self.model._kept.lengths.max())

    @property
    def one_step(self) -> bool:
        return bool(self.setting("feedback")) and not (
            self.model.iterations and self.model.n_features_in_
        )


def fitted(
    candidate: Any, task: Task, start: Any = None, obey: bool = False, weigh: bool = True
) -> Trial:
    """``start`` is a fitted model to go on from. With ``obey``, known steady curves count."""
    model = clone(candidate)
    model._warm_start, model._least_delay = start, task.least_delay
    model._controlled = task.controlled
    model._known = task.known if obey else Known()
    try:
        with checks.collected() as warnings, one_blas_thread(), progress("", bar=False):
            model._learn(task.records, task.names)
            checkpoint()
            del model._warm_start
            model.set_params(**model._choices)
            if RUNS_AWAY in warnings:
                return Trial(model, note="It runs away on a held input, or from another start.")
            evidence = _evidence(model, task) - _price_of_delays(model, task) if weigh else np.nan
            return Trial(model, evidence, task.records.readings.sum())
    except ValueError as error:  # too few rows for it, too large, or it diverges
        return Trial(clone(candidate), note=str(error))


def _run(model: Any, records: Records, known: np.ndarray | None, ahead: bool) -> np.ndarray:
    """One step ``ahead``, or else free wherever y is not ``known``."""
    x = records.x if records.x.shape[1] else None
    if ahead:
        return model.predict_ahead(x, records.y, 1, records.lengths)
    return model.predict(x, known, records.lengths)


def _evidence(model: Any, task: Task) -> float:
    """Of all the readings. A model that reads its past cannot be fitted on the first ones.

    Those count as its others do on average, less what it misses them by beyond its usual error.
    """
    records, readings = task.records, task.records.readings
    logarithm, scored = model._evidence(records)
    if not (left := int(readings.sum()) - scored) or not np.isfinite(logarithm):
        return logarithm
    ahead = Trial(model).one_step
    run = _run(model, records, None, ahead)
    squares = (records.outputs - run.reshape(readings.shape)) ** 2
    age = ages(records.lengths).repeat(readings.shape[1])[readings.ravel()]
    first = np.argsort(age, kind="stable")[:left]
    usual = -2 * logarithm / scored - np.log(2 * np.pi * np.e)  # the logarithm of an innovation²
    if not ahead:
        usual = np.log([each.variance + 1e-300 for each in model.disturbance_])
    beyond = (squares / np.exp(usual))[readings][first]
    return logarithm * (1 + left / scored) - float(np.log(np.fmax(beyond, 1)).sum()) / 2


def _price_of_delays(model: Any, task: Task) -> float:
    """The exact families pay for the dead times that they find, and the others are handed those."""
    free = isinstance(model, Exact) or Trial(model).one_step or task.known.delay is not None
    return 0.0 if free else DECISIVE * task.records.x.shape[1]


def mean_trial(task: Task) -> Trial:
    """No plant at all: the disturbance alone, unless y is a series."""
    records, total = task.records, 0.0
    for y, known in zip(records.outputs.T, records.readings.T, strict=True):
        errors = OutputErrors.of(np.where(known, y - np.nanmean(y), np.nan), records.lengths, True)
        total += errors.evidence(wandering=records.x.shape[1] > 0) * known.sum() / errors.rows
    return Trial(None, total)


def checked(trial: Trial, task: Task, afresh: bool = False) -> Trial:
    """With its errors on held-out stretches, each a free run from the readings before it.

    Unless it is made ``afresh``, a refit goes on from the fit to all rows: quick, but flattering.
    """
    records, ahead = task.records, not task.records.x.shape[1] or trial.one_step

    def predict(seen: Records) -> np.ndarray:
        if trial.model is None:
            return np.nanmean(seen.y, axis=0)
        model = trial.model
        refit = copy(model)._learn(seen, task.names) if afresh else model._refitted(seen)
        return _run(refit, records, seen.y, ahead)

    try:
        squares = [held_out.mean_squares(predict, records, f) for f in held_out.folds(records)]
    except ValueError as error:
        return replace(trial, note=f"Without a quarter of the record: {error}")
    return replace(trial, held_out=np.concatenate(squares))


def by_evidence(trials: Iterable[Trial]) -> Trial | None:
    """The simplest of those that the best does not beat decisively."""
    sound = [trial for trial in trials if not trial.note and trial.model is not None]
    best: Any = max(sound, key=lambda trial: trial.evidence, default=None)
    equals = [trial for trial in sound if not trial.loses_to(best)]
    if best and best.integrates:  # a lag that outlasts the record is no simpler
        equals = [trial for trial in equals if trial.integrates or not trial.is_slower(1)]
    return min(equals, key=lambda trial: (trial.complexity, -trial.evidence), default=None)


def clearly_better(trial: Trial, than: Trial) -> bool:
    """Whether its held-out errors are far lower, by two standard errors, stretch by stretch.

    Large ones are mostly disturbance, which goes on through those rows, and which slow states can
    follow there. They count only for a model that has no evidence to go by.
    """
    if trial.held_out is None or than.held_out is None:
        return False
    own, other = trial.held_out, than.held_out
    shares = np.nanmean(own, axis=0) / np.nanvar(trial.model._kept.outputs, axis=0)
    if shares.min() > MOST_MISFIT**2 and np.isfinite(trial.evidence):
        return False
    floor = np.nanmedian(other, axis=0) / 10 + 1e-300  # a quiet stretch says little
    gains = np.log((other + floor) / (own + floor)) / 2
    gains = gains[np.isfinite(gains).all(axis=1)].mean(axis=1) - np.log(_FAR_BETTER)
    return len(gains) > 2 and gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains))


def chosen(trials: list[Trial], task: Task) -> Trial | None:
    """By evidence, unless another is clearly better on held-out rows.

    Under a controller a free run favours the wrong model, so the evidence stands. So it does
    against an integrator, which can carry any drift on through those rows.
    """
    leader = by_evidence(trials)
    if leader is None or task.controlled:
        return leader
    like = [t for t in trials if t.one_step <= leader.one_step]
    better = [t for t in like if t.integrates <= leader.integrates and clearly_better(t, leader)]
    unbeaten = [t for t in better if not any(clearly_better(other, t) for other in better)]
    return by_evidence(unbeaten) or leader
