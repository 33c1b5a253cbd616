"""From the searches of each output to one model, with its plausible models and expected error."""

from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb.core.checks import Divergence
from urysohn_nb.core.disturbance import Disturbance
from urysohn_nb.core.hyperparameters import DECISIVE
from urysohn_nb.core.progress import checkpoint
from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import ages, distinct
from urysohn_nb.models.base import PLAUSIBLE_MODELS
from urysohn_nb.models.intervals import fitted_disturbances
from urysohn_nb.models.per_output import PerOutput
from urysohn_nb.models.state_space.upsets import Upsets
from urysohn_nb.search import cycles, input_noise, space
from urysohn_nb.search.ranking import Task, Trial, by_evidence, fitted
from urysohn_nb.search.refinement import Effort
from urysohn_nb.search.rounds import Search
from urysohn_nb.solvers.known import Known

_STARTING_READINGS = 50  # that a new record's run is taken to start from, as in the benchmarks
_RUN_AWAY = 10  # times the usual error: one such draw would decide the mean, and is left out
_SIMULATED_SAMPLES = 8000  # of each made-up record; only an integrator's error grows beyond them


class Searches:
    """A search for each output and, if there are several, one for a state that they share."""

    def __init__(
        self, whole: Task, effort: Effort, n_jobs: int | None, tick: Callable[[], None]
    ) -> None:
        self.whole, part = whole, whole.records.excerpt(effort.samples)
        self._settings = effort, n_jobs, tick
        self.upsets: dict[int, Upsets] = {}  # that were taken out of each output
        outputs = range(part.outputs.shape[1])
        effort = replace(effort, moves=effort.moves // len(outputs))
        self.each = [
            Search(replace(whole, records=part.output(i)), effort, n_jobs, tick) for i in outputs
        ]
        self.overall = self.each[0]
        if len(outputs) > 1:
            self.overall = Search(replace(whole, records=part), effort, n_jobs, tick)

    def run(self) -> None:
        for search in self.each:  # first, so that an early stop leaves a model of every output
            search.begin()
        for search in self.each:
            search.explore()
            search.check()
        if self.join() and not self.one_step:
            self.overall.onset = np.min([search.onset for search in self.each], axis=0)
            self.overall.try_state_spaces()
            self.overall.check()

    @property
    def one_step(self) -> bool:
        inputs = self.whole.records.x.shape[1]
        return bool(inputs) and any(one.winner and one.winner.one_step for one in self.each)

    def join(self) -> bool:
        """Enter the outputs' winners, side by side, in the search of them all."""
        winners: list[Any] = [search.winner for search in self.each]
        if len(winners) == 1 or None in winners:
            return False
        model = PerOutput.of_fitted([trial.model for trial in winners], self.overall.task.records)
        evidence = sum(trial.evidence for trial in winners)
        trial = Trial(model, evidence, self.overall.task.records.readings.sum())
        if all(each.held_out is not None for each in winners):
            trial.held_out = np.hstack([each.held_out for each in winners])
        self.overall.trials[trial.family] = trial
        return True

    def _again(self, records: Records) -> "Searches":
        again = Searches(replace(self.whole, records=records), *self._settings)
        again.upsets = self.upsets
        return again

    def without_upsets(self) -> "Searches | None":
        """All over again without them, if there are any and the search has seen every row."""
        records = self.whole.records
        if self.one_step or len(self.overall.task.records) < len(records):
            return None
        found = {i: own for i, search in enumerate(self.each) if (own := search.find_upsets())}
        if not found:
            return None
        y = records.outputs.astype(float)
        for output, upsets in found.items():
            y[:, output] -= upsets.effect
        again = self._again(replace(records, y=y.reshape(records.y.shape)))
        again.upsets = found
        again.run()
        return again if again.overall.winner and not again.one_step else None

    def without_input_noise(self) -> "Searches | None":
        """All over again with denoised inputs. None unless that gives a better or a simpler model.

        Not under a controller: denoising reads later inputs, which hold this row's disturbance.
        """
        winner, lags = self.overall.winner, [search.straight for search in self.each]
        if self.whole.controlled or self.one_step or None in (winner, *lags):
            return None
        if (records := input_noise.as_felt(self.whole.records)) is None:
            return None
        again = self._again(records)
        if not sum(map(_gain_of_lags, lags, again.each)) > DECISIVE:  # a cheap look first
            return None
        again.run()
        if again.overall.winner is None or again.one_step:
            return None
        rival = again.overall.winner.counting(winner.readings)
        return again if by_evidence([winner, rival]) is rival else None

    def cycle_periods(self) -> np.ndarray:
        """Of the winner's swings that do not fade."""
        winner = self.overall.winner
        if winner is None or self.whole.one_step or self.one_step:
            return np.empty(0)
        return cycles.cycle_periods(winner.model, self.whole.records)

    def without_cycles(self) -> "Searches | None":
        """All over again without those swings. None if they are still there, as a plant's are."""
        try:
            records = cycles.without_cycles(self.overall.winner.model, self.whole.records)
        except Divergence:  # on rows that the search did not see
            return None
        again = self._again(records)
        again.run()
        return again if again.overall.winner and not len(again.cycle_periods()) else None

    def disagreement(self) -> float:
        """By how much evidence a model that ignores what is known beats the best that obeys it."""
        lead = 0.0
        for search in self.each if self.whole.known.as_dict() else ():
            free = replace(search.task, known=Known())
            best = by_evidence(fitted(model, free) for model in space.curved_lags(free))
            if best and search.leader:
                lead = max(lead, max(best.evidence, search.unbound) - search.leader.evidence)
        return lead

    def model(self, loss: str, refit: bool) -> Any:
        """The winner with its plausible models. With ``refit`` it has seen the whole record."""
        if not isinstance(self.overall.winner.model, PerOutput):
            upsets = self.upsets.get(0) if len(self.each) == 1 else None
            return _finished(self.overall, self.whole, upsets, loss, refit)
        records, models = self.whole.records, []
        for output, search in enumerate(self.each):
            task = replace(self.whole, records=records.output(output))
            models.append(_finished(search, task, self.upsets.get(output), loss, refit))
        return PerOutput.of_fitted(models, records)


def _gain_of_lags(lags: Any, other: Search) -> float:
    """In evidence, when they are fitted to the other's records."""
    refit = fitted(lags.changed(delay=space.delay_setting(other.task)), other.task, lags.model)
    return refit.counting(lags.readings).evidence - lags.evidence


def _finished(search: Search, whole: Task, upsets: Upsets | None, loss: str, refit: bool) -> Any:
    winner, longer = search.winner, len(whole.records) > len(search.task.records)
    model = winner.model
    if refit and (longer or loss != "squared"):
        settings = {"loss": loss} if winner.setting("loss") else {}
        last = fitted(winner.changed(**settings), whole, model, obey=True, weigh=False)
        checkpoint()
        model = model if last.note else last.model
    # Each family that ties with the winner has a share of the plausible models, at most as large.
    # An integrator must be decisive to win, so it starts as far behind here, even if it has won.
    floor = winner.evidence - DECISIVE * winner.integrates
    rivals = [t for t in search.sound if t.evidence > floor - DECISIVE]
    rivals = [t for t in rivals if not (t is winner or longer or winner.loses_to(t))]
    odds = np.exp([0.0, *(min(t.evidence - DECISIVE * t.integrates - floor, 0) for t in rivals)])
    # The search took any upsets as exactly known, so the fit that found them has half.
    free = not whole.known.bounds_rises  # that fit obeys no known curve
    drawn = upsets.plausible_models(PLAUSIBLE_MODELS // 2) if upsets and free else []
    shares = np.r_[0, odds.cumsum()] / odds.sum() * (PLAUSIBLE_MODELS - len(drawn))
    counts, generator = np.diff(np.round(shares)).astype(int), np.random.default_rng(0)
    drawn += [
        each
        for source, count in zip([model, *(t.model for t in rivals)], counts, strict=True)
        if count
        for each in source._plausible(source._kept, count, generator)
    ]
    model._plausible_models = [drawn[index] for index in generator.permutation(len(drawn))]
    return model


def refit_disturbance(model: Any, records: Records, upset: Container[int]) -> None:
    """To the records as they were logged, for a model that was fitted to cleaner ones.

    ``upset`` holds the outputs that upsets or jumps of level were taken out of.
    """
    parts = model.models_ if isinstance(model, PerOutput) else [model]
    for output, part in enumerate(parts):
        part._keep(records.output(output) if len(parts) > 1 else records)
        refits = fitted_disturbances(errors := part.training_errors_, part._kept)
        for index, own in enumerate(errors.T):
            if output + index in upset and not np.isnan(own).all():
                refits[index] = Disturbance.lasting(own, part._kept.lengths)
        for each in part, *part.plausible_models_:
            each._disturbance = list(map(_with_drift, refits, each.disturbance_))


def _with_drift(refit: Disturbance, earlier: Disturbance) -> Disturbance:
    """What was put back can hide how far a drift may go, which the earlier fit showed."""
    if earlier.variance < refit.variance:
        return refit
    quick = refit.times.argmin()
    sizes = np.r_[np.sqrt(earlier.covariance[1, 1]), refit.sizes[quick]]
    return Disturbance(refit.noise, sizes, np.r_[earlier.times.max(), refit.times[quick]])


def expected(
    model: Any, records: Records, held_out: np.ndarray | None, one_step: bool
) -> pd.DataFrame:
    """For each output, the RMSE that a new record of the same kind should show, and its range.

    Each plausible model makes up such a record, with its own disturbance, for the model to run on.
    """
    outputs = pd.Index(model.output_names_, name="output")
    variances = [[each.variance for each in model.disturbance_]]
    squares: Any = variances if held_out is None else held_out
    if records.x.shape[1] and not one_step:
        usual, integrates = np.nanmedian(squares, axis=0), model.get_params().get("integrators")
        part = records if integrates else records.excerpt(_SIMULATED_SAMPLES)
        plants = enumerate(model.plausible_models_)
        squares = np.array([_missed(model, plant, part, seed) for seed, plant in plants])
        if np.isnan(squares).all():  # every run diverges
            return pd.DataFrame(np.inf, outputs, ["rmse", "low", "high"])
        squares[squares > _RUN_AWAY**2 * np.nanmedian(squares, axis=0)] = np.nan
        squares *= np.fmax(usual / np.nanmean(squares, axis=0), 1)
    # The size of the noise is itself known only from so many readings.
    readings = np.count_nonzero(~np.isnan(records.outputs), axis=0)
    shape = len(squares), 20, len(readings)
    spread = (
        np.asarray(squares)[:, None]
        * readings
        / np.random.default_rng(0).chisquare(readings, shape)
    )
    rmse, (low, high) = np.nanmean(squares, axis=0), np.nanquantile(spread, [0.05, 0.95], (0, 1))
    spans = {"rmse": rmse, "low": np.minimum(low, rmse), "high": np.maximum(high, rmse)}
    return pd.DataFrame(spans, index=outputs) ** 0.5


def _between_levels(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A new record steps to other levels, and a curve is least sure between those that it saw."""
    if len(levels := distinct(x)) <= 2:  # a switch has no others
        return x
    edges = np.r_[levels[0], (levels[1:] + levels[:-1]) / 2, levels[-1]]
    return np.interp(x, levels, generator.uniform(edges[:-1], edges[1:]))


def _missed(model: Any, plant: Any, records: Records, seed: int) -> np.ndarray:
    generator, measured = np.random.default_rng(seed), ~np.isnan(records.outputs)
    rows = measured.any(axis=1)
    counts = np.add.reduceat(1 * rows, np.cumsum(records.lengths) - records.lengths)
    given = np.zeros((len(records), 1), bool)
    given[rows, 0] = ages(counts) < np.minimum(counts // 4, _STARTING_READINGS).repeat(counts)
    x = np.column_stack([_between_levels(column, generator) for column in records.x.T])
    try:
        y = plant.predict(x, None, records.lengths).reshape(measured.shape)
        y += np.column_stack([each.sample(len(y), generator) for each in plant.disturbance_])
        run = model.predict(x, np.where(given & measured, y, np.nan), records.lengths)
    except ValueError:  # it diverges
        return np.full(measured.shape[1], np.nan)
    return np.nanmean(np.where(measured & ~given, y - run.reshape(y.shape), np.nan) ** 2, axis=0)
