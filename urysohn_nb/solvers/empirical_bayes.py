"""Finding the hyperparameters of a `Marginal`: scans of a coarse grid, and climbs from there."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from urysohn_nb.core.disturbance import CLEAN, LEAST_STEP, OutputErrors
from urysohn_nb.core.hyperparameters import DECISIVE, most_probable
from urysohn_nb.core.progress import progress, stoppable
from urysohn_nb.core.records import Records
from urysohn_nb.core.threads import one_blas_thread
from urysohn_nb.solvers.marginal import SCANNED, SHARED, START, Draw, Marginal, Structure, delay_at

_FITTED, _SOLVED = 300_000, 20_000_000  # values of the design, for hyperparameters and coefficients
_FILTER_COLUMNS = 15  # that take as long as the filters of the disturbance and the response
_MOST_ROUNDS = 6
_PROMPT = 5  # samples: a turn that follows each step so closely is no coincidence
_WORTH_A_CLIMB = 30  # a greater loss in the logarithm of the likelihood is not made up
_NEAR = 0.1  # of the output's spread: a model that leaves more has not shown it all to be misfit


@dataclass(frozen=True)
class Point:
    """Hyperparameters, and what they are of."""

    structure: Structure
    position: np.ndarray
    innovation: float

    def on(self, records: Records, values: int = _SOLVED) -> Marginal:
        return _marginal(self.structure, records, values, self.innovation)


@dataclass(frozen=True)
class Fit:
    """It serves other records too, if they are like those that it was made on."""

    top: Point  # the most probable
    kept: Point  # for the estimate: as simple as the record allows
    delays: np.ndarray

    @one_blas_thread()
    def mean(self, records: Records) -> Draw:
        draw = self.kept.on(records).draw(self.kept.position)
        if self.kept.structure.wandering == self.top.structure.wandering:
            return draw
        disturbance = self.top.on(records).draw(self.top.position).disturbance
        return replace(draw, disturbance=disturbance)

    @one_blas_thread()
    def evidence(self, records: Records) -> tuple[float, int]:
        """Its logarithm, and the number of readings that it is of."""
        part, whole, top = self.top.on(records, _FITTED), self.top.on(records), self.top.position
        return part.evidence(top) + whole.likelihood(top) - part.likelihood(top), whole.rows

    @one_blas_thread()
    def draws(self, records: Records, count: int, random: np.random.Generator) -> list[Draw]:
        return self.top.on(records, _FITTED).draws(self.top.position, count, random)


@one_blas_thread()
def fit_hyperparameters(
    structure: Structure, records: Records, like: Fit | None = None
) -> tuple[Fit, bool]:
    """And whether the work was stopped early. It may begin at the fit of a ``like`` model."""
    marginal = _marginal(replace(structure, switched=False), records, SCANNED, 0.3)
    position = marginal.taken_over(like.top.position) if like else _first_guess(marginal)
    top = kept = _point(marginal, position)
    responses = structure.response.trials(marginal.samples)
    if like:  # it has been through the first ones
        responses = responses[len(like.top.structure.response.trials(marginal.samples)) :]
    with stoppable() as work, progress("Weighing the evidence") as report:
        for done in range(_MOST_ROUNDS):  # another scan may show a better hill
            report(done / _MOST_ROUNDS)
            top = kept = _point(marginal, _climbed(marginal, position))
            position, responses = _scanned(marginal, top.position, responses), []
            marginal.rescale(position)
            if (position == top.position).all() and marginal.innovation > 0.8 * top.innovation:
                break
        position = _with_tails(marginal, _without_coincidence(marginal, position, records))
        if structure.switched:
            marginal, position = _switched_on(marginal, position, records)
            top = _point(marginal, position)
        if (wider := top.on(records, _FITTED)).rows > marginal.rows:
            marginal, position = wider, _climbed(wider, position)
        top = _point(marginal, _between_samples(marginal, _walked(marginal, position)))
        marginal, position = _without_idle_inputs(marginal, top.position, records)
        kept = _point(marginal, _simplified(marginal, position))
        if not structure.controlled:  # where the free run favours the wrong model
            kept = _without_misfit(kept, records)
    return Fit(top, kept, delay_at(kept.position[marginal.places[:, 0]])), work.stopped


def _marginal(structure: Structure, records: Records, values: int, innovation: float) -> Marginal:
    """On as much of the records as makes a design matrix of about so many values."""
    own, terms = structure.response.prior(len(records)).centre, structure.response.terms
    columns = sum(len(terms(curve.cells.shape[1], 0, own)[0]) for curve in structure.curves)
    samples = max(values // max(columns + 2, _FILTER_COLUMNS), 2000)
    return Marginal(structure, records.excerpt(samples), innovation)


def _point(marginal: Marginal, position: np.ndarray) -> Point:
    return Point(marginal.structure, position, marginal.innovation)


def _without_coincidence(marginal: Marginal, position: np.ndarray, records: Records) -> np.ndarray:
    """A dead time longer than its response may only match a step with a turn of the disturbance.

    Its evidence must beat that of what is reached from no dead time.
    """
    structure, (delays, _, times) = marginal.structure, position[marginal.places[:, :3].T]
    late = delay_at(delays) > np.exp(times) + _PROMPT
    if not (late & (np.ptp(structure.delays, axis=1) > 0)).any():
        return position
    prompt = replace(structure, delays=structure.delays[:, [0, 0]])
    prompt_marginal = _marginal(prompt, records, SCANNED, marginal.innovation)
    other = _walked(marginal, _climbed(prompt_marginal, _first_guess(prompt_marginal)))
    best = max(position, other, key=marginal.evidence)
    marginal.rescale(best)
    return best


def _with_tails(marginal: Marginal, top: np.ndarray) -> np.ndarray:
    """A room's walls follow far behind its air. Once the disturbance is fitted, it hides them."""
    for places in marginal.places[: 1 if marginal.response.shared else None]:
        if tails := list(marginal.response.tails(top[places[2:]])):
            top = _or_from(marginal, top, places[2:], tails, free=places[1:])
    return top


def _switched_on(
    plain: Marginal, position: np.ndarray, records: Records
) -> tuple[Marginal, np.ndarray]:
    """A log often begins as the input is switched on, or amid moves quicker than the plant.

    That comes last and must be decisive, as with a longer dead time it mimics any early step.
    """
    switched = _marginal(
        replace(plain.structure, switched=True), records, SCANNED, plain.innovation
    )
    other = _climbed(switched, position)
    switched.innovation = plain.innovation
    lead = switched.prior.posterior(switched.likelihood)(other)
    lead -= plain.prior.posterior(plain.likelihood)(position)
    return (switched, _climbed(switched, other)) if lead > DECISIVE else (plain, position)


def _without_idle_inputs(
    marginal: Marginal, top: np.ndarray, records: Records
) -> tuple[Marginal, np.ndarray]:
    """An unrelated input would follow some of the disturbance, and add that to every later run.

    Those that the evidence is against go together. One that mostly moves with the others stays,
    as they could stand in for it whatever its effect.
    """
    inputs = range(len(marginal.places))
    if len(inputs) == 1 or marginal.structure.known.bounds_rises:
        return marginal, top

    @cache
    def without(*idle: int) -> tuple[float, Marginal, np.ndarray]:
        other = _marginal(replace(marginal.structure, idle=idle), records, _FITTED, innovation)
        if other.likelihood(top) < likelihood - _WORTH_A_CLIMB:
            return -np.inf, marginal, top
        position, other.innovation = _climbed(other, top), innovation
        return other.evidence(position) - evidence, other, position

    likelihood, evidence = marginal.likelihood(top), marginal.evidence(top)
    innovation = marginal.innovation
    idle = [
        index for index in inputs if marginal.own_shares[index] > 1 / 2 and without(index)[0] > 0
    ]
    if 0 < len(idle) < len(inputs) and (fewer := without(*idle))[0] > DECISIVE:
        return fewer[1:]
    return marginal, top


def _without_misfit(kept: Point, records: Records) -> Point:
    """The noise is taken as white where the free run shows the disturbance to be misfit.

    Any fit under white noise runs somewhat closer, as it follows a true disturbance too. With bends
    or a table it can follow all of it, so this is for straight lags alone.
    """
    structure = kept.structure
    straight = structure.response.few_columns and all(c.grid.levels == 2 for c in structure.curves)
    if not (straight and kept.position[:2].max() > LEAST_STEP and kept.innovation < CLEAN):
        return kept
    white = replace(kept, structure=replace(structure, wandering=False)).on(records, _FITTED)
    position = _walked(white, _climbed(white, kept.position))
    before = kept.on(records, _FITTED).misfit(kept.position)
    closer = white.misfit(position) < min(np.clip(CLEAN, before / 2, before), _NEAR)
    return _point(white, position) if closer else kept


def _delays_to_try(marginal: Marginal, position: np.ndarray, index: int) -> Iterator[float]:
    """Ever longer ones, and those at which the input's moves best match the output's."""
    from scipy.signal import correlate  # slow to import

    low, high = marginal.structure.delays[index]
    moves = np.diff(
        np.interp(
            np.arange(len(marginal.y)),
            np.flatnonzero(marginal.measured),
            marginal.y[marginal.measured],
        )
    )
    shapes = np.diff(marginal.shapes[index][:, :2], axis=0).T
    alike: Any = sum(
        correlate(moves, shape, method="fft")[len(moves) - 1 :] ** 2 for shape in shapes
    )
    peaks = np.argsort(-alike[: int(high) + 1])[:2]
    yield from np.unique(np.r_[np.geomspace(1, high + 1, 7).round() - 1, peaks].clip(low, high))


def _scanned(marginal: Marginal, position: np.ndarray, responses: list[list[float]]) -> np.ndarray:
    """The best position on a coarse grid of each input's delay and of some responses, in turn."""
    posterior = marginal.prior.posterior(marginal.likelihood)
    for index, places in enumerate(marginal.places):
        now, far = delay_at(position[places[0]]), list(_delays_to_try(marginal, position, index))
        # A plant that rings fits nearly as well half a period late, so shorter ones are tried too.
        near = np.r_[now + np.array([-2, -1, 1, 2]), np.geomspace(1, now + 1, 8).round() - 1, far]
        pairs: list[Any] = [(delay, position[places[2:]]) for delay in np.unique(near.clip(0))]
        pairs += product(far, responses)
        trials = np.tile(position, (len(pairs) + 1, 1))
        trials[1:, places] = [(np.log(2 + d), position[places[1]], *own) for d, own in pairs]
        position = max(trials.clip(marginal.prior.low, marginal.prior.high), key=posterior)
    return position


def _with_disturbance(marginal: Marginal, position: np.ndarray) -> np.ndarray:
    """With the disturbance that its errors show."""
    errors = OutputErrors(marginal.errors(position), marginal.weights, marginal.fresh, smooth=True)
    found = np.r_[errors.disturbance().position(smooth=True), position[START:]]
    return found.clip(marginal.prior.low, marginal.prior.high)


def _first_guess(marginal: Marginal) -> np.ndarray:
    """The better of two scans, under white noise and under a random walk."""
    low, high, guesses = marginal.prior.low, marginal.prior.high, []
    for step in dict.fromkeys([low[0], min(2.0, high[0])]):
        position = np.r_[step, low[1], high[2], low[3], marginal.prior.centre[START:]].clip(
            low, high
        )
        position = _scanned(marginal, position, marginal.response.trials(marginal.samples))
        guesses.append(_with_disturbance(marginal, position))
    return max(guesses, key=marginal.prior.posterior(marginal.likelihood))


def _climbed(marginal: Marginal, start: np.ndarray) -> np.ndarray:
    """With the delays held, as the evidence has a corner at each whole one."""
    marginal.rescale(start := start.clip(marginal.prior.low, marginal.prior.high))
    delays = marginal.places[:, 0]
    return most_probable(marginal, marginal.prior.fixing(delays, start[delays]), [start])


def _held(marginal: Marginal, position: np.ndarray, places: Any, values: Any, free: Any) -> Any:
    """The top with some places set to values, and only the ``free`` ones left to follow."""
    prior = marginal.prior.holding(position, but=free).fixing(places, values)
    return most_probable(marginal, prior, [position])


def _or_from(marginal: Marginal, top: np.ndarray, places: Any, values: Any, free: Any) -> Any:
    """This top, or a higher one from the best ``values`` of some places among the ``free``."""
    starts = np.tile(top, (len(values), 1))
    starts[:, places] = values
    other = most_probable(marginal, marginal.prior.holding(top, but=np.r_[:SHARED, free]), starts)
    return max(top, other, key=marginal.prior.posterior(marginal.likelihood))


def _walked(marginal: Marginal, position: np.ndarray) -> np.ndarray:
    """Along the valley in which a longer dead time goes with a shorter lag, which scans miss."""
    posterior, start = marginal.prior.posterior(marginal.likelihood), position
    for places, (low, high) in zip(marginal.places, marginal.structure.delays, strict=True):
        steps, seen = [1, -1], {delay_at(position[places[0]])}
        while steps:
            step = steps.pop(0)
            if low <= (delay := delay_at(position[places[0]]) + step) <= high and delay not in seen:
                seen.add(delay)
                trial = _held(
                    marginal, position, places[:1], np.log(2 + delay), [START, *places[2:]]
                )
                if posterior(trial) > posterior(position):
                    position, steps = trial, list(dict.fromkeys([2 * step, 1, -1]))
    return position if position is start else _climbed(marginal, position)


def _between_samples(marginal: Marginal, top: np.ndarray) -> np.ndarray:
    """With part of a sample in each delay, if that is better. A whole one is a hill of its own."""
    for places in marginal.places[np.isin(marginal.places[:, 0], marginal.prior.free)]:
        halves = np.log(2 + delay_at(top[places[0]]) + np.array([-0.5, 0.5]))
        top = _or_from(marginal, top, places[0], halves, free=places)
    return top


def _simplified(marginal: Marginal, top: np.ndarray) -> np.ndarray:
    """With no dead time, or else whole delays, and no wandering, unless the record objects."""
    least, position = marginal.likelihood(top) - DECISIVE, top
    for places, (low, high) in zip(marginal.places, marginal.structure.delays, strict=True):
        delay = delay_at(position[places[0]])
        for wanted in dict.fromkeys(np.clip([1, round(delay)], low, high)):
            if wanted == delay:
                break
            trial = _held(marginal, position, places[:1], np.log(2 + wanted), places[2:])
            if marginal.likelihood(trial) > least:
                position = trial
                break
    white = _held(marginal, position, [0, 1], LEAST_STEP, [START])
    return white if marginal.likelihood(white) > least else position
