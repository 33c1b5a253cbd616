"""Models in which each input passes a curve and then a response with a few hyperparameters.

Given those and the disturbance, the output is linear in the coefficients, so their posterior and
the evidence are exact. `empirical_bayes` climbs that evidence.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag, lapack

from urysohn_nb.core.disturbance import Disturbance, OutputErrors, Transient, Whitener
from urysohn_nb.core.hyperparameters import Prior, draws, narrowing
from urysohn_nb.core.operator import Grid
from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import ages, standardised
from urysohn_nb.solvers.known import STEADY_POINTS, Known, least_move
from urysohn_nb.solvers.smoothing import curvature_modes

SCANNED = 80_000  # values of a design matrix that are quick to go through many times
# After the disturbance's four hyperparameters: the sizes of the start and of a move's mistiming.
START, _MISTIMING, SHARED = 4, 5, 6
_LEAST_OWN_SHARE = 0.005  # of an input that copies another: their gains' prior must be finite
_MOST_SWITCHES = 24  # each takes a column, so further records share them
_LEVEL_SPREAD = 3.0  # prior of the output's level, in its spreads


class Settling(NamedTuple):
    """How a response forgets its start: in samples, its slowest time and a quicker one."""

    slow: float
    quick: float
    share: float = 1.0  # of a step, that is left to the slowest


class Response(ABC):
    """How an input reaches the output. Each of its ``shapes`` has some columns, of about unit gain.

    The first shape is a straight line, and the others are its bends.
    """

    integrates = False
    curve_last = False  # whether the input passes the response first, and then its curve
    few_columns = False  # whether a shape has just one, so that a step in it is quick to follow
    shared = False  # whether all inputs have the same hyperparameters, but for their delays

    @abstractmethod
    def prior(self, samples: int) -> Prior:
        """Of its hyperparameters, for a record of that length."""

    @abstractmethod
    def trials(self, samples: int) -> list[list[float]]:
        """Hyperparameters to start from."""

    @abstractmethod
    def columns(
        self, shapes: np.ndarray, lengths: np.ndarray, delay: float, own: Any
    ) -> np.ndarray:
        """(n, columns), the line's first. Before a record each shape stood at its first value."""

    @abstractmethod
    def settling(self, own: Any) -> Settling: ...

    def tails(self, own: np.ndarray) -> Iterable[list[float]]:
        """Hyperparameters that keep this response, and set a much slower path beside it."""
        return ()

    def terms(self, shapes: int, delay: float, own: Any) -> tuple[np.ndarray, ...]:
        """For each column: its shape, its steady gain, and its share of that shape's prior."""
        return np.arange(shapes), np.ones(shapes), np.ones(shapes)


class Curves:
    """The line and the bends that an input's curve is made of, as cells. Each has mean 0."""

    def __init__(self, levels: int, x: np.ndarray) -> None:
        low, high = float(np.nanmin(x)), float(np.nanmax(x))
        self.grid = Grid("cubic" if levels >= 4 else "linear", levels, low, high)
        roughness, modes = curvature_modes(levels)
        bends = modes[:, 2:] * np.sqrt(levels * roughness[2:3] / roughness[2:])
        self.cells = np.c_[(2 * self.grid.nodes - low - high) / (high - low), bends]
        self.cells -= np.nanmean(self.at(x[:: len(x) // SCANNED + 1]), axis=0)
        self.rises = np.diff(self.at(np.linspace(low, high, STEADY_POINTS)), axis=0)

    def at(self, values: np.ndarray) -> np.ndarray:
        return self.grid.design(values) @ self.cells

    def as_cubic(self) -> tuple[Grid, np.ndarray]:
        grid = Grid("cubic", max(self.grid.levels, 4), self.grid.low, self.grid.high)
        points = np.linspace(grid.low, grid.high, 4 * grid.levels)
        return grid, np.linalg.lstsq(grid.design(points), self.at(points))[0]


@dataclass(frozen=True)
class Draw:
    """One model: each input's delay, hyperparameters and coefficients, in the output's units."""

    delays: np.ndarray
    hyperparameters: list[np.ndarray]
    coefficients: list[np.ndarray]
    level: float
    drift: float  # of the output at each sample, where the response integrates
    disturbance: Disturbance


@dataclass(frozen=True)
class Structure:
    """What is to be fitted. ``delays`` holds each input's least and greatest."""

    response: Response
    curves: list[Curves]
    delays: np.ndarray
    wandering: bool
    known: Known
    controlled: bool
    switched: bool  # whether the inputs may have been stepped as each record began, or just before
    idle: tuple[int, ...] = ()  # inputs that have no effect


def delay_at(place: Any) -> Any:
    """Delays are searched as log(2 + delay): a long one is seldom known to a sample."""
    return (np.exp(place) - 2).round(9)


def _own_shares(x: np.ndarray) -> np.ndarray:
    """Of each input's variance: what it does not have in common with the others."""
    lines = np.array([standardised(column) for column in x.T])
    correlations = lines @ lines.T / len(x) + _LEAST_OWN_SHARE * np.eye(len(lines))
    return 1 / np.linalg.inv(correlations / (1 + _LEAST_OWN_SHARE)).diagonal()


def _innovation_variance(position: np.ndarray) -> float:
    """Roughly, over that of the white noise."""
    slow, quick, _, time = np.exp(position[:START]).tolist()
    return 1 + (slow * math.expm1(-1 / time)) ** 2 + quick**2


def _mistimed_variance(position: np.ndarray) -> float:
    """What mistimed moves add at each sample on average, over the variance of the white noise."""
    return _innovation_variance(position) * math.exp(2 * position[_MISTIMING])


class Marginal:
    """The evidence of some records as a function of the hyperparameters, and all that follows.

    After the shared ones, each input has its delay, the size of its bends, and its response's own.
    """

    def __init__(self, structure: Structure, records: Records, innovation: float) -> None:
        self.structure, self.response, self.lengths = structure, structure.response, records.lengths
        unknown = np.isnan(records.x).any(axis=1)
        self.x = pd.DataFrame(records.x, dtype=float).ffill().bfill().to_numpy()
        self.shapes = [curve.at(x) for curve, x in zip(structure.curves, self.x.T, strict=True)]
        self.own_shares = _own_shares(self.x)
        self.weights = ~(unknown | np.isnan(records.y)) * (
            1.0 if records.weights is None else records.weights
        )
        self.measured, self.ages = self.weights > 0, ages(records.lengths)
        self.fresh = self.ages == 0
        self.rows, rows = int(self.measured.sum()), np.arange(len(records))
        self.known_for = rows - np.maximum.accumulate(
            np.where(unknown | (self.ages == 0), rows + unknown, 0)
        )
        y = records.y[self.measured].astype(float)
        self.centre, self.spread = y.mean(), y.std() or 1.0
        self.y = np.where(self.measured, (records.y - self.centre) / self.spread, 0.0)
        # The prior is written relative to the noise, so that its size has a closed form.
        self.innovation = innovation
        self.samples = int(records.lengths.max())
        self.prior = self._prior()
        self.places = np.arange(SHARED, len(self.prior.centre)).reshape(len(self.shapes), -1)
        if self.response.shared:
            self.prior = self.prior.fixing(self.places[1:, 2:].ravel(), 0.0)
            self.places[1:, 2:] = self.places[0, 2:]
        self.acting = np.array([i not in structure.idle for i in range(len(self.shapes))])
        unused = np.setdiff1d(self.places, self.places[self.acting])
        self.prior = self.prior.fixing(unused, self.prior.centre[unused])
        self._input = lru_cache(3 * len(self.shapes))(self._own_input)
        self._plant = lru_cache(2)(self._own_plant)

    def _prior(self) -> Prior:
        noise = OutputErrors(self.y, self.weights, self.fresh, smooth=True).prior
        if not self.structure.wandering:
            noise = noise.fixing([0, 1, 2, 3], noise.low)
        mistiming = (-2, 2, -6, 3) if self.structure.controlled else (0, 1, 0, 0)
        priors = [noise, Prior.of(start_over_spread=(-2.5, 2.5, -10, 1.5), mistiming=mistiming)]
        for shapes, ends in zip(self.shapes, np.log(2 + self.structure.delays), strict=True):
            bends = (-1.5, 1.2, -7, 1.5) if shapes.shape[1] > 1 else (0, 1, 0, 0)
            priors += [Prior.of(delay=(ends[0], 2, ends[0], ends[1]), bends_over_spread=bends)]
            priors += [self.response.prior(self.samples)]
        return Prior.joined(priors)

    def taken_over(self, other: np.ndarray) -> np.ndarray:
        """The position of a model that may lack each response's last hyperparameters."""
        position, inputs = self.prior.centre.copy(), other[SHARED:].reshape(len(self.shapes), -1)
        position[:SHARED] = other[:SHARED]
        position[SHARED:].reshape(len(inputs), -1)[:, : inputs.shape[1]] = inputs
        return position

    def _own_input(self, index: int, place: float, own: tuple) -> "_Input":
        response, curve, delay = self.response, self.structure.curves[index], delay_at(place)
        acts = self.acting[index]
        if response.curve_last:
            lagged = response.columns(self.x[:, [index]], self.lengths, delay, own)
            columns = acts * curve.at(lagged[:, 0])
        else:
            columns = response.columns(acts * self.shapes[index], self.lengths, delay, own)
        means = self.measured @ columns / self.rows
        columns -= means
        shape, gains, shares = response.terms(curve.cells.shape[1], delay, own)
        # The line may explain all of the output's spread, however little the input moves it.
        # What it has in common with other inputs does not count, as their effects may cancel.
        variances = self.measured @ columns[:, shape == 0] ** 2 / self.rows * self.own_shares[index]
        size = shares / np.sqrt(variances @ shares[shape == 0] ** 2 + 1e-4)
        switch = np.empty((len(columns), 0))
        if self.structure.switched:
            step = np.eye(self.samples + 1, 1)  # it had stood at 1, and is 0 from the first row on
            left = response.columns(step, np.array([len(step)]), delay, own)[1:]
            # That moves the output as any step does, which may be far beyond the record's spread.
            left *= acts * max(size[0] / 2, 1 / max(abs(left).max(), 1))
            records = (np.cumsum(self.fresh) - 1) % _MOST_SWITCHES
            switch = left[self.ages] * (records[:, None] == np.arange(records.max() + 1))
        rises = curve.rises[:, shape] * gains
        return _Input(columns, means, size, shape > 0, rises, switch, response.settling(own))

    def _inputs(self, position: np.ndarray) -> list["_Input"]:
        return [
            self._input(index, delay, tuple(own))
            for index, (delay, _, *own) in enumerate(position[self.places].tolist())
        ]

    def _design(self, position: np.ndarray) -> np.ndarray:
        return self._plant(tuple(position[SHARED:].tolist())).design

    def _own_plant(self, at: tuple) -> "_Design":
        """All that the inputs' hyperparameters decide, whatever the disturbance."""
        position = np.array((0.0,) * SHARED + at)
        inputs, bends = self._inputs(position), position[self.places[:, 1]]
        level = [np.ones(len(self.y))] + [self.ages / self.samples] * self.response.integrates
        own, switches = [each.columns for each in inputs], [each.switch for each in inputs]
        design = np.column_stack([*own, *level, *switches, self.y])
        pairs = zip(inputs, bends, strict=True)
        size = np.concatenate([each.size * np.exp(bend * each.bent) for each, bend in pairs])
        # An integrator drifts as its inputs are off balance, so one with no rate has no drift.
        drift = min(self.samples * sum(each.size[0] for each in inputs), _LEVEL_SPREAD)
        size = np.r_[size, [_LEVEL_SPREAD, drift][: len(level)]]
        size = np.r_[size, [_LEVEL_SPREAD] * (design.shape[1] - 1 - len(size))]
        slow, quick, share = np.array([each.settling for each in inputs])[self.acting].max(axis=0)
        if not self.structure.wandering:  # or the start would stand in for a wandering
            quick = 1e-3
        # Input from before the record arrives during the delay, and then fades through the lags.
        delay = float(delay_at(position[self.places[self.acting, 0]].max()))
        waited = np.arange(min(delay + 20 * quick + 2, self.samples + 1)) + 1 - delay
        inflow = np.where(waited < 0, 1.0, np.exp(-2 * waited.clip(0) / quick) * -np.expm1(-quick))
        inflow *= 2 * share**2 / (2 + (quick if self.response.integrates else slow))
        start = Transient(np.exp(-1 / slow), share**2, inflow.take(self.known_for, mode="clip"))
        moves = self._arriving_moves(position, quick) if self.structure.controlled else 0.0
        unrest = share**2 * sum(each.size[0] ** 2 for each in inputs if each.switch.any())
        rises = [each.rises for each in inputs]
        return _Design(design, size, rises, start, unrest, delay + 4 * slow, moves)

    def _arriving_moves(self, position: np.ndarray, quick: float) -> np.ndarray:
        """The squares of the inputs' moves, as they reach the output, over their mean.

        A controller may act between the rows, so each can have come a little early or late. That
        depends on the output: taken as plain noise, it would be learned as plant.
        """
        from scipy.signal import lfilter  # slow to import

        squares, delays = np.zeros(len(self.y)), delay_at(position[self.places[:, 0]]).astype(int)
        for shapes, delay in zip(self.shapes, delays, strict=True):
            moves = np.diff(shapes[:, 0], prepend=0) * ~self.fresh
            squares[delay:] += moves[: max(len(moves) - delay, 0)] ** 2
        arriving = lfilter([1], [1, -np.exp(-1 / quick)], squares)
        return arriving / (arriving.mean() or 1.0)

    def _solved(self, position: np.ndarray) -> "_Solved":
        plant = self._plant(tuple(position[SHARED:].tolist()))
        disturbance = Disturbance.at(position, smooth=True)
        # The filter counts in units of the white noise, which may be far below an innovation.
        unit = _innovation_variance(position) / self.innovation**2
        scale, (pole, variance, inflow) = unit * np.exp(2 * position[START]), plant.start
        inflow = scale * inflow + _mistimed_variance(position) * plant.moves
        start = Transient(pole, scale * variance + unit * plant.unrest, inflow)
        if self.response.integrates:  # its level is never forgotten
            start = Transient(1.0, unit * _LEVEL_SPREAD**2, inflow)
        whitener = Whitener([disturbance], self.weights[:, None], self.fresh, start)
        white, size, rises, unit = whitener(plant.design), plant.size, plant.rises, whitener.unit
        matrix = white.T @ white
        diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
        diagonal += 1e-13 * diagonal + 1e-300
        diagonal[:-1] += (self.innovation / size) ** 2
        upper, failed = lapack.dpotrf(matrix)
        if failed:
            raise np.linalg.LinAlgError("The record does not fix the coefficients.")
        occam = np.log(upper.diagonal()[:-1] * size / self.innovation).sum()
        factored = upper[:-1, :-1], upper[:-1, -1], upper[-1, -1] ** 2
        solved = _Solved(*factored, occam, unit, rises, white, self.innovation / size)
        if self.structure.known.bounds_rises:
            move = self._obeying(solved, solved.turned)
            solved = solved._replace(
                turned=solved.turned + move, squares=solved.squares + move @ move
            )
        return solved

    def _obeying(self, solved: "_Solved", turned: np.ndarray) -> np.ndarray:
        """The least move, in standard errors, that brings the steady curves to what is known."""
        slopes = block_diag(*solved.rises)
        slopes = slopes @ lapack.dtrtri(solved.upper)[0][: slopes.shape[1]]
        spans = np.array([c.grid.high - c.grid.low for c in self.structure.curves]) / self.spread
        rows, least = self.structure.known.bounds(
            (slopes @ turned).reshape(1, len(spans), -1), spans[None]
        )
        return least_move(rows @ slopes, least - rows @ slopes @ turned)

    def likelihood(self, position: np.ndarray) -> float:
        solved = self._solved(position)
        variance = solved.squares / self.rows * self.spread**2
        return -self.rows * (np.log(2 * np.pi * variance) + 1) / 2 - solved.occam

    def innovations(self, position: np.ndarray) -> tuple[np.ndarray, float]:
        """With the coefficients' distances from their prior after them; and the occam term."""
        solved = self._solved(position)
        values = solved.coefficients()
        errors = solved.white @ np.append(-values, 1.0)
        return np.concatenate([errors, values * solved.shrinking]), solved.occam

    def whitened(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The innovations, of variance 1, and the ways in which the coefficients move them."""
        solved = self._solved(position)
        errors = solved.white @ np.append(-solved.coefficients(), 1.0)
        basis = lapack.dtrtrs(solved.upper, solved.white[:, :-1].T, trans=1)[0].T
        return errors / np.sqrt(solved.squares / self.rows), basis

    def errors(self, position: np.ndarray) -> np.ndarray:
        """Of the free run, in spreads of the output."""
        return self._design(position) @ np.r_[-self._solved(position).coefficients(), 1.0]

    def misfit(self, position: np.ndarray) -> float:
        """What the free run leaves, about a steady drift."""
        lines = np.c_[np.ones(self.rows), self.ages[self.measured]]
        errors = self.errors(position)[self.measured]
        return float(np.std(errors - lines @ np.linalg.lstsq(lines, errors)[0]))

    def rescale(self, position: np.ndarray) -> None:
        """Take the size of an innovation from the fit at this position."""
        self.innovation = max(np.sqrt(self._solved(position).squares / self.rows), 1e-6)

    def evidence(self, top: np.ndarray) -> float:
        """Its logarithm, with the inputs' hyperparameters integrated out by Laplace's method."""
        own = self.prior.fixing([0, 1, 2, 3], top[:4])  # every family has the disturbance alike
        return own.posterior(self.likelihood)(top) + narrowing(self, self.prior, top, self.places)

    def draw(self, position: np.ndarray, random: np.random.Generator | None = None) -> Draw:
        """The posterior's mean at this position or, given a generator, a draw from it."""
        solved = self._solved(position)
        deviation, turned = np.sqrt(solved.squares / self.rows), solved.turned
        if random is not None:
            turned = turned + deviation * random.normal(size=len(turned))
            if self.structure.known.bounds_rises:
                turned += self._obeying(solved, turned)
        means = [each.means for each in self._inputs(position)]
        values = self.spread * solved._replace(turned=turned).coefficients()
        *own, (level, *rest) = np.split(values, np.cumsum([len(mean) for mean in means]))
        return Draw(
            delay_at(position[self.places[:, 0]]),
            list(position[self.places[:, 2:]]),
            [values * acts for values, acts in zip(own, self.acting, strict=True)],
            self.centre + level - sum(a @ b for a, b in zip(means, own, strict=True)),
            rest[0] / self.samples if self.response.integrates else 0.0,
            self._disturbance(position).scaled(self.spread * deviation / solved.unit),
        )

    def _disturbance(self, position: np.ndarray) -> Disturbance:
        """With the mistiming of moves spread over all samples, as steps of the quick wandering."""
        quick = np.exp(2 * position[1]) + self.structure.controlled * _mistimed_variance(position)
        return Disturbance.at(np.r_[position[0], np.log(quick) / 2, position[2:]], smooth=True)

    def draws(self, top: np.ndarray, count: int, random: np.random.Generator) -> list[Draw]:
        sweeps = 2 if self._design(top).size < SCANNED / 4 else 1  # as many as are quick
        chain = draws(self, self.prior, top, sweeps, random)
        drawn = [self.draw(position, random) for position in islice(chain, count)]
        settled = self.known_for > self._plant(tuple(top[SHARED:])).settled
        errors, samples = self.spread * self.errors(top)[settled & self.measured], settled.sum() + 1
        more = self.draw(top).disturbance.unexplained(errors, samples)
        return [replace(d, disturbance=d.disturbance.widened(more, samples)) for d in drawn]


class _Input(NamedTuple):
    columns: np.ndarray  # less their means
    means: np.ndarray
    size: np.ndarray  # of each coefficient beforehand, if bends were as large as the line
    bent: np.ndarray  # marks the bends' coefficients
    rises: np.ndarray
    switch: np.ndarray  # for each record, a column for a step just as it began, if there may be one
    settling: Settling


class _Design(NamedTuple):
    design: np.ndarray  # the inputs' columns, the level, an integrator's drift, the switches, and y
    size: np.ndarray  # of each coefficient, beforehand
    rises: list[np.ndarray]  # of each input's steady curve, by its coefficients
    start: Transient  # of a start that is one spread of the output off
    unrest: float  # further variance of each start, if the inputs may have just been switched
    settled: float  # samples after which that has gone
    moves: np.ndarray | float  # squared, of the inputs that may be mistimed


class _Solved(NamedTuple):
    upper: np.ndarray  # the Cholesky factor of the penalised normal matrix
    turned: np.ndarray  # that factor times the coefficients
    squares: float
    occam: float  # the logarithm of how far the record has narrowed the prior
    unit: float
    rises: list[np.ndarray]
    white: np.ndarray  # the design, whitened
    shrinking: np.ndarray  # the root of each coefficient's penalty

    def coefficients(self) -> np.ndarray:
        return lapack.dtrtrs(self.upper, self.turned)[0]
