"""What a model's errors are like, and the bands that follow from that.

A band joins, as the root of their squares, the noise, what is not known of the disturbance, and
the distance to the runs of the plausible models.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from urysohn_nb.core import checks
from urysohn_nb.core.checks import Divergence
from urysohn_nb.core.disturbance import Disturbance
from urysohn_nb.core.progress import progress
from urysohn_nb.core.records import Records, record_spans
from urysohn_nb.core.signals import ages
from urysohn_nb.models import run
from urysohn_nb.models.dynamics import Dynamics
from urysohn_nb.models.rehearsal import rehearsed

_REFITS, _REFIT_SAMPLES = 4, 10_000
_QUANTILES = 500
_SURE_TAIL = 0.99  # beyond this share, the errors are too few to show their distribution
_REHEARSED_SAMPLES = 10_000
_SETTLED = 300  # measurements after which the filter of a disturbance learns no more


@dataclass(frozen=True, eq=False, repr=False)
class PredictionInterval:
    """A prediction, and bounds on new measurements. Each is shaped as `predict` gives it."""

    prediction: Any
    lower: Any
    upper: Any
    confidence: float

    def __repr__(self) -> str:
        half = np.atleast_1d(np.nanmedian(np.asarray(self.upper - self.prediction), axis=0))
        widths = ", ".join(f"±{each:.2g}" for each in half)
        band = f"a {100 * self.confidence:g}% band of about {widths}"
        return f"{len(self.prediction):,} predictions with {band}"


@dataclass(frozen=True)
class ForecastInterval:
    """A forecast, and bounds that hold the stated share of the simulated futures."""

    forecast: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    confidence: float


def errors_of(machine: Dynamics, records: Records, steps: int | None = None) -> np.ndarray:
    """(n, outputs): y less the free run, or the run ``steps`` ahead; NaN where not scored."""
    with suppress(Divergence):
        if steps is None:
            fitted, opening = run.started(machine, records), machine.reach
        else:
            fitted = run.Scenario(records.x, records.outputs, records.lengths, steps).on(machine)
            opening = machine.start_rows + steps - 1
        return np.where(records.opening(opening)[:, None], np.nan, records.outputs - fitted)
    return np.full(records.outputs.shape, np.nan)


def fitted_disturbances(errors: np.ndarray, records: Records) -> list[Disturbance]:
    """Where no error could be measured, as when the run diverges, all of y is unexplained."""
    unexplained = records.outputs - np.nanmean(records.outputs, axis=0)
    errors = np.where(np.isnan(errors).all(axis=0), unexplained, errors)
    return [Disturbance.fitted(column, records.lengths) for column in errors.T]


def noise_quantiles(model: Any, records: Records) -> np.ndarray:
    """(count, outputs): the distribution of what nothing before a sample foretells of it."""
    if model.n_features_in_:
        each = zip(model.disturbance_, model.training_errors_.T, strict=True)
        errors = np.column_stack([one.whiten(column, records.lengths) for one, column in each])
    else:
        errors = errors_of(model.predictor_, records, 1)
        lags = np.ones(model.dynamics_.reach + 1)
        errors[np.convolve(np.isnan(records.y), lags)[: len(errors)] > 0] = np.nan
    if np.isnan(errors).all(axis=0).any():
        return errors[:0]
    return np.nanquantile(errors, (np.arange(_QUANTILES) + 0.5) / _QUANTILES, axis=0)


def refits(model: Any, kept: Records) -> list[Any]:
    """Plausible models for a kind with no posterior: each is fitted without a part of y.

    Their disturbance is fitted to the parts that they have not seen.
    """
    records, models = kept.excerpt(_REFIT_SAMPLES), []
    rows = np.flatnonzero(~np.isnan(records.outputs).all(axis=1))
    errors = np.full(records.outputs.shape, np.nan)
    with progress("Refitting for the band") as report:
        for done, unseen in enumerate(np.array_split(rows, _REFITS), 1):
            y = records.y.copy()
            y[unseen] = np.nan
            with checks.collected(), suppress(ValueError):  # too few rows, or none that vary
                models.append(model._unfitted()._learn(replace(records, y=y), model._names))
                errors[unseen] = errors_of(models[-1].dynamics_, records)[unseen]
            report(done / _REFITS)  # a refit that was stopped half-way is no measure
    disturbances = fitted_disturbances(errors, records)
    for each in models:
        each._disturbance, each._kept = disturbances, None
    return models


def _ages(measured: np.ndarray, lengths: np.ndarray, steps: int) -> np.ndarray:
    """How many samples back the newest measurement lies that is at least ``steps`` old."""
    newest = np.full(len(measured), -np.inf)
    for start, stop in record_spans(lengths):
        places = np.where(measured[start:stop], np.arange(stop - start), -np.inf)
        newest[start + steps : stop] = np.maximum.accumulate(places)[:-steps]
    return ages(lengths) - newest


def _wandering(disturbances: list[Disturbance], age: np.ndarray) -> np.ndarray:
    """The usual variance of the wanderings, given measurements up to ``age`` samples before."""
    prior = np.array([each.covariance for each in disturbances])
    transition = np.array([each.transition for each in disturbances])
    noise, explained = np.array([each.noise**2 for each in disturbances]), np.zeros_like(prior)
    for _ in range(_SETTLED):
        explained = transition @ explained @ transition.transpose(0, 2, 1)
        seen = (prior - explained)[:, 1]
        total = (seen[:, 1] + noise)[:, None, None]
        explained += seen[:, :, None] * seen[:, None] / np.where(total, total, 1.0)
    fadings = (each.fading(age) for each in disturbances)
    known = [(f @ own * f).sum(axis=1) for f, own in zip(fadings, explained, strict=True)]
    # Sizes are averaged, as a mean of variances would let a few wild ones widen the band.
    return np.sqrt((prior[:, 1, 1:] - known).clip(0)).mean(axis=0) ** 2


def _noise_multiples(quantiles: np.ndarray, confidence: float) -> Any:
    """How many standard deviations hold that share of the noise, as it is distributed."""
    normal, level = ndtri((1 + confidence) / 2), min(confidence, _SURE_TAIL)
    if not quantiles.any(axis=0).all():
        return normal
    sizes = np.quantile(abs(quantiles), level, axis=0) / np.sqrt(np.mean(quantiles**2, axis=0))
    return sizes * normal / ndtri((1 + level) / 2)


def half_widths(
    model: Any, scenario: run.Scenario, fitted: np.ndarray, confidence: float
) -> np.ndarray:
    """(n, outputs), about the model's own run, ``fitted``."""
    if model._training_inputs is None:
        raise ValueError(
            "This model kept no records to measure its errors on: it learned from a stream, or "
            "comes from an old file without them. Pass calibration=(x, y), a record that it was "
            "not fitted on, or call fit again."
        )
    models, distances = model.plausible_models_, []
    for each in models:
        with suppress(Divergence):
            distances.append(np.nan_to_num(abs(scenario.on(scenario.machine(each)) - fitted)))
    disagreement = np.quantile(distances or [0.0], confidence, axis=0)
    noise = np.mean([[one.noise**2 for one in each.disturbance_] for each in models], axis=0)
    noise = noise * _noise_multiples(model._noise_quantiles, confidence) ** 2
    squares, y, steps = np.tile(noise, (len(fitted), 1)), scenario.y, scenario.steps
    for j, tracked in enumerate(model.predictor_.tracks_disturbance):
        measured = ~np.isnan(y[:, j]) if tracked and y is not None else np.full(len(fitted), False)
        age, rows = np.unique(_ages(measured, scenario.lengths, steps or 1), return_inverse=True)
        variance = _wandering([each.disturbance_[j] for each in models], age)
        squares[:, j] += variance[rows] * ndtri((1 + confidence) / 2) ** 2
        if steps and not tracked and model.predictor_.reads_output:  # it feeds back the noise
            errors = errors_of(model.predictor_, rehearsed(model, _REHEARSED_SAMPLES), steps)
            squares[:, j] = np.nanquantile(errors[:, j] ** 2, confidence)
    return np.sqrt(squares + disagreement**2)


def calibrated(errors: np.ndarray, confidence: float) -> float:
    """The size that a new error stays under with this chance."""
    sizes = np.sort(abs(errors[~np.isnan(errors)]))
    place = math.ceil(confidence * (len(sizes) + 1) - 1e-9)
    if place > len(sizes):
        raise ValueError(
            f"{len(sizes):,} errors are too few to show a band of {100 * confidence:g}%. Lower "
            "confidence, or calibrate on a longer record, on which the model does not diverge."
        )
    return float(sizes[max(place, 1) - 1])
