"""What to add to a system next: a table, finer cells, a state, or play.

Each trial is a few signals that the system lacks. One mixture of them is fed to the next state
and the outputs, in the shares that explain most of the error that the present parameters cannot.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.signal import lfilter

from urysohn_nb.core.play import with_play
from urysohn_nb.core.system import LoopTable
from urysohn_nb.solvers.state_space.descent import Coordinates, bends
from urysohn_nb.solvers.state_space.free_run import FreeRun

_RANDOM_DIRECTIONS = 10
_TRIAL_LEVELS = 7
_NARROW = 0.05  # of a rate's range: friction changes within this much of standing still
_POLES = (0.0, 0.6, 0.9, 0.98, 0.997)
_PLAYS = (0.03, 0.1, 0.25, 0.5, 1.0)  # half widths, in standard deviations
_LEAST_BATCH = 96  # columns of derivatives that trials take at one time


@dataclass(frozen=True)
class Addition:
    """``build(mixture, shares)`` makes the larger system, which at first runs as the smaller."""

    signals: Callable[[], np.ndarray]
    build: Callable[[np.ndarray, np.ndarray], FreeRun]
    first_row: int = 0  # of the matrix, that it may feed


def _spanning(run: FreeRun, direction: np.ndarray, zoom: float = 1.0) -> np.ndarray | None:
    """A direction scaled so that the run reaches from -1 to 1; or, zoomed, about its zero."""
    values = run.reads @ direction
    low, high = values.min(), values.max()
    if high - low < 1e-9 * np.abs(direction).max() or high == low:
        return None
    centred = direction.copy()
    if zoom == 1.0:
        centred[-1] -= (low + high) / 2
    return centred / (zoom * (high - low) / 2)


def _table_signals(run: FreeRun, table: LoopTable) -> np.ndarray:
    design = table.design(run.reads @ table.direction, run.system.curved)
    return design @ bends(len(table.cells), False)[1]


def _readable(run: FreeRun, rows: np.ndarray) -> np.ndarray:
    """Rows over the signals as directions, that read neither integrators nor other tables."""
    directions = rows[:, : run.system.reads].copy()
    directions[:, : run.system.integrators] = 0.0
    return directions


def tables(run: FreeRun, blank: LoopTable, generator: np.random.Generator) -> Iterator[Addition]:
    """A table like ``blank`` on each state, input, output, output's rate, and some mixtures."""
    system, order = run.system, run.system.order
    outputs = system.matrix[order:]
    rates = outputs[:, :order] @ (system.matrix[:order] - np.eye(order, outputs.shape[1]))
    mixtures = generator.normal(size=(_RANDOM_DIRECTIONS, system.reads))
    mixtures[::2, order:] = 0.0
    wide = [np.eye(system.reads)[:-1], outputs, rates]
    if system.reads - system.integrators > 2:
        wide.append(mixtures)

    def build(direction: np.ndarray, _: np.ndarray, shares: np.ndarray) -> FreeRun:
        return run.of(system.with_table(replace(blank, direction=direction), shares))

    for rows, zoom in [*((rows, 1.0) for rows in wide), (rates, _NARROW)]:
        for row in _readable(run, rows):
            if (direction := _spanning(run, row, zoom)) is not None:
                coarse = LoopTable(direction, blank.cells[:_TRIAL_LEVELS], blank.order)
                yield Addition(partial(_table_signals, run, coarse), partial(build, direction))
    # A curve of an integrator, such as a tank's shape, may feed only the outputs.
    for row in np.eye(system.integrators, system.reads):
        if (direction := _spanning(run, row)) is not None:
            coarse = LoopTable(direction, blank.cells[:_TRIAL_LEVELS], blank.order)
            yield Addition(partial(_table_signals, run, coarse), partial(build, direction), order)


def finer_tables(run: FreeRun, most_levels: int) -> Iterator[Addition]:
    """Each table with its pieces halved."""

    def build(index: int, finer: LoopTable, *_: np.ndarray) -> FreeRun:
        return run.of(run.system.replacing(index, finer))

    for index, table in enumerate(run.system.tables):
        levels = 2 * len(table.cells) - table.order + 1
        if levels <= most_levels:
            finer = table.with_levels(levels)
            yield Addition(partial(_table_signals, run, finer), partial(build, index, finer))


def states(run: FreeRun) -> Iterator[Addition]:
    """A state that lags behind a mixture of the signals, at each of a few speeds."""
    system = run.system
    sources = np.delete(np.arange(run.signals.shape[1]), system.reads - 1)[system.integrators :]

    def lagged(pole: float) -> np.ndarray:
        return lfilter([0, 1 - pole], [1, -pole], run.signals[:, sources], axis=0)

    def build(pole: float, mixture: np.ndarray, _: np.ndarray) -> FreeRun:
        state, row = lagged(pole) @ mixture, np.zeros(run.signals.shape[1])
        spread = state.std() or 1.0
        row[sources] = (1 - pole) * mixture / spread
        initial = np.c_[run.initial, state[run.data.edges[:-1]] / spread]
        return FreeRun(system.with_state(row, pole), run.data, initial)

    for pole in _POLES:
        if (1 - pole) * len(run.data) > 2:
            yield Addition(partial(lagged, pole), partial(build, pole))


def plays(run: FreeRun) -> Iterator[Addition]:
    """Play of a few widths, behind each input and each output."""
    system = run.system

    def build(source: np.ndarray, width: float, *_: np.ndarray) -> FreeRun:
        initial = np.c_[run.initial, run.reads[run.data.edges[:-1]] @ source]
        return FreeRun(with_play(system, source, width), run.data, initial)

    def slack(source: np.ndarray, width: float) -> np.ndarray:
        dragged = build(source, width).states[:, -1]
        return np.clip(run.reads @ source - dragged, -width, width)[:, None]

    inputs = np.eye(system.reads)[system.order : -1]
    for source in np.r_[inputs, _readable(run, system.matrix[system.order :])]:
        spread = (run.reads @ source).std()
        for width in _PLAYS if spread > 1e-6 else ():
            arguments = source / spread, width
            yield Addition(partial(slack, *arguments), partial(build, *arguments))


def _rank_one(normal: np.ndarray, gradient: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The gain, mixture and shares of the best ``outer(shares, mixture)``, by turns.

    ``gradient`` is (rows, signals) and ``normal`` twice that. Each row is one start.
    """

    def solve(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        ridge = 1e-7 * np.einsum("sii->si", matrices).clip(0) + 1e-30
        matrices = matrices + ridge[:, :, None] * np.eye(vectors.shape[1])
        return np.linalg.solve(matrices, vectors[:, :, None])[:, :, 0]

    def contracted(paired: np.ndarray, vectors: np.ndarray, size: int) -> np.ndarray:
        squares = (vectors[:, :, None] * vectors[:, None]).reshape(len(vectors), -1)
        return (squares @ paired).reshape(-1, size, size)

    rows, signals = gradient.shape
    paired, shares = normal.transpose(0, 2, 1, 3).reshape(rows**2, -1), np.eye(rows)
    for _ in range(5):
        mixtures = solve(contracted(paired, shares, signals), shares @ gradient)
        shares = solve(contracted(paired.T, mixtures, rows), mixtures @ gradient.T)
    gains = np.nan_to_num(np.einsum("sr,rf,sf->s", shares, gradient, mixtures))
    best = gains.argmax()
    # Starts often tie but for their sign, which rounding must not decide.
    largest = max(shares[best], key=abs) or 1.0
    return gains[best], mixtures[best] * np.sign(largest), shares[best] / largest


def _batches(run: FreeRun, trials: list[Addition]) -> Iterator[list[tuple[Addition, np.ndarray]]]:
    """Every batch repeats the present parameters' columns, so it is about as wide as they are."""
    batch, most = [], max(len(run.system.parameters), _LEAST_BATCH) / len(run.system.matrix)
    for trial in trials:
        batch.append((trial, trial.signals()))
        if sum(signals.shape[1] for _, signals in batch) >= most or trial is trials[-1]:
            yield batch
            batch = []


@np.errstate(all="ignore")
def most_promising(run: FreeRun, trials: list[Addition], count: int) -> list[tuple[float, FreeRun]]:
    """The best few larger systems, each with the share of the error that it promises to remove."""
    coordinates, rows = Coordinates(run.system), len(run.system.matrix)
    size, found = len(coordinates.axes), []
    for batch in _batches(run, trials):
        signals = np.hstack([signals for _, signals in batch])
        gram = run.products(signals).gram
        normal = coordinates.equations(gram)[0]
        shared = coordinates.axes.T @ gram[:size, size:]
        try:
            factor = cho_factor(normal + np.diag(1e-8 * coordinates.scales(normal)))
            left = gram[size:, size:] - shared.T @ cho_solve(factor, shared)
            left += np.diag(1e-9 * gram.diagonal()[size:])
            columns, at = np.arange(len(left) - 1).reshape(rows, -1), 0
            for trial, own in batch:
                mine = columns[trial.first_row :, at : at + own.shape[1]]
                at += own.shape[1]
                gain, mixture, shares = _rank_one(
                    left[mine[:, :, None, None], mine], left[-1, mine]
                )
                by_chance = own.shape[1] / run.independent_rows
                solution = mixture, np.r_[np.zeros(trial.first_row), shares]
                found.append((gain / run.mean_square - by_chance, trial, solution))
        except ValueError:  # derivatives that overflow; LinAlgError is one too
            continue
    found.sort(key=lambda entry: -entry[0])
    return [(gain, trial.build(*solution)) for gain, trial, solution in found[:count]]
