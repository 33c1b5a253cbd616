"""Upsets: a load changes at one moment, and reaches the output through lags of its own.

A wandering takes many small steps, so a few large ones would be learned as plant. Here each is one
more input of a `ProcessModel`, which steps once.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from urysohn_nb.core.hyperparameters import DECISIVE
from urysohn_nb.core.progress import checkpoint
from urysohn_nb.core.records import Records, record_spans
from urysohn_nb.models.base import Model
from urysohn_nb.models.intervals import errors_of
from urysohn_nb.models.state_space.process_model import Lags, ProcessModel
from urysohn_nb.solvers.empirical_bayes import Fit, Point, fit_hyperparameters
from urysohn_nb.solvers.marginal import Curves, Draw

_MOST_UPSETS = 6  # more are much like a wandering
_LEEWAY = 3  # rows by which a suspect may be out, and a quarter of its time besides


class Suspect(NamedTuple):
    gain: float  # in the logarithm of the likelihood
    row: int
    span: tuple[int, int]  # of its record
    lags: tuple[float, float]  # the hyperparameters of two `Lags`


def suspect(fit: Fit, records: Records) -> Suspect | None:
    """The upset that best matches the innovations, unless one of so many would by chance."""
    from scipy.signal import fftconvolve  # slow to import

    marginal, position = fit.top.on(records), fit.top.position
    samples, (innovations, basis) = marginal.samples, marginal.whitened(position)
    lags = Lags(2 * samples, 2, integrates=marginal.response.integrates)
    shapes = list(product(np.log(np.geomspace(0.3, samples / 6 + 1, 8)), (0.0, 2.0)))
    step, length = np.repeat([[0.0], [1.0]], samples, axis=0), np.array([2 * samples])
    columns = np.hstack([lags.columns(step, length, 0, shape) for shape in shapes])
    white, suspects = marginal.draw(position).disturbance.whiten(columns)[samples:], []
    unknown_past = marginal.known_for <= fit.delays.max() + _LEEWAY  # its input is still arriving
    for start, stop in record_spans(records.lengths):
        rows, backwards = slice(start, stop), white[: stop - start][::-1]
        table = np.c_[innovations[rows], basis[rows]][:, :, None]
        shared = fftconvolve(table, backwards[:, None], axes=0)[stop - start - 1 :] ** 2
        whole = fftconvolve(1.0 * marginal.measured[rows, None], backwards**2, axes=0)
        whole = whole[stop - start - 1 :].clip(1e-9 * whole.max() + 1e-300)
        # What the plant could follow does not count. Near a gap, that is only roughly known.
        gains = shared[:, 0] / np.maximum(whole - shared[:, 1:].sum(axis=1), whole / 100) / 2
        gains[unknown_past[rows]] = gains[-_LEEWAY:] = 0
        row, shape = np.unravel_index(gains.argmax(), gains.shape)
        suspects.append(Suspect(gains.max(), start + int(row), (start, stop), shapes[shape]))
    best = max(suspects)
    return best if best.gain > np.log(len(records)) + 1 else None


def _with_upset(fit: Fit, records: Records, upset: Suspect, switched: bool) -> tuple[Fit, Records]:
    """Its step comes a little early, so that its dead time finds the moment.

    It may have hidden that the input was ``switched`` on as the log began, so that is tried again.
    """
    (start, stop), structure = upset.span, fit.top.structure
    early = min(_LEEWAY + int(np.exp(upset.lags[0]) / 4), upset.row - start - 1)
    step = np.zeros(len(records))
    step[upset.row - early : stop] = 1
    curves, delays = [*structure.curves, Curves(2, step)], np.r_[structure.delays, [[0, 2 * early]]]
    structure = replace(structure, curves=curves, delays=delays, switched=switched)
    usual = structure.response.prior(len(records)).centre[2:]
    position = np.r_[fit.top.position, np.log(2 + early), 0, upset.lags, usual]
    guess = replace(fit, top=Point(structure, position, fit.top.innovation))
    records = replace(records, x=np.c_[records.x, step])
    return fit_hyperparameters(structure, records, guess)[0], records


@dataclass(frozen=True)
class Upsets:
    """A fit to ``records`` that have the plant's inputs, and then a step for each upset."""

    evidence: float
    plant: ProcessModel  # as it was fitted without them
    fit: Fit
    records: Records

    @classmethod
    def beside(cls, plant: ProcessModel, records: Records) -> "Upsets":
        """As many as have the most evidence, which may be none. The plant has two lags."""
        fit = plant._hyperparameters
        found = [cls(fit.evidence(records)[0] + DECISIVE, plant, fit, records)]
        while len(found) <= _MOST_UPSETS and (upset := suspect(fit, records)):
            fit, records = _with_upset(fit, records, upset, plant._structure.switched)
            checkpoint()
            # Its dead time has paid for finding the moment among some rows, but not among all.
            price = len(found) * np.log(len(records)) / 2
            found.append(cls(fit.evidence(records)[0] - price, plant, fit, records))
        return max(found, key=lambda upsets: upsets.evidence)

    @property
    def _logged(self) -> Records:
        return replace(self.records, x=self.records.x[:, : self.plant.n_features_in_])

    @property
    def rows(self) -> np.ndarray:
        """At which they begin."""
        moments = self.records.x.argmax(axis=0) + self.fit.delays.astype(int)
        return np.sort(moments[self.plant.n_features_in_ :])

    @property
    def effect(self) -> np.ndarray:
        """Of them all on the output, about its mean."""
        marginal = self.fit.top.on(self.records)
        draw = marginal.draw(self.fit.top.position)
        own = draw.delays, draw.hyperparameters, draw.coefficients
        parts = list(zip(marginal.shapes, *own, strict=True))[self.plant.n_features_in_ :]
        effect: Any = sum(
            marginal.response.columns(step, self.records.lengths, delay, lags) @ size
            for step, delay, lags, size in parts
        )
        return effect - effect[marginal.measured].mean()

    def halve(self, model: Model) -> bool:
        """Whether their free run leaves under half of the model's, about each record's level."""
        marginal, lengths = self.fit.top.on(self.records), self.records.lengths
        own = marginal.spread * marginal.errors(self.fit.top.position)
        both = pd.DataFrame(np.c_[own, errors_of(model.dynamics_, self._logged)]).dropna()
        record = np.repeat(np.arange(len(lengths)), lengths)[both.index]
        left, other = (both - both.groupby(record).transform("mean")).std()
        return bool(left < other / 2)

    def plausible_models(self, count: int) -> list[ProcessModel]:
        """Of the plant alone. They allow for what is not known of the upsets."""
        inputs, models = slice(self.plant.n_features_in_), []
        for draw in self.fit.draws(self.records, count, np.random.default_rng(0)):
            own = draw.delays[inputs], draw.hyperparameters[inputs], draw.coefficients[inputs]
            alone = Draw(*own, draw.level, draw.drift, draw.disturbance)
            models.append(self.plant._of(alone, self._logged))
        return models
