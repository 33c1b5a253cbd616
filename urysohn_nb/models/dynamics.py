"""The contract: what a fitted model must be able to do, and all that follows from it.

Arrays go in and out, with no checks and no warnings. NaN marks a gap.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from urysohn_nb.core.checks import DIVERGED, Divergence

UNMEASURED = np.empty((0, 0, 0))  # what a compiled loop takes for measured=None

_ESTIMATION_ROWS = 200  # the latest measurements that decide a hidden state, beyond the reach
_SHORTEST_PAUSE = 16  # a shorter gap in the measurements calls for no new estimate
_BLOCK_VALUES = 2_000_000
SETTLING = 1000  # samples for which an input is held, to bring feedback to rest
_RECURSIVE_LAGS = 64  # after the pulse that shows a kernel

_NUDGE = 1e-6
_USUAL_STATE = 3.0
# Of the errors, in each round: at first most of them are the state's fault, not the noise's.
_NOISE_SHARES = (0.1, 1.0, 1.0, 1.0, 1.0)
_EVALUATIONS = 15
_LARGEST_ERROR = 1e6  # in noise levels: stands for a run that overflows


class Kernel(NamedTuple):
    """What a value of one input adds to an output at each lag, less its mean over the values."""

    first_lag: int
    values: np.ndarray  # (points, lags)
    errors: np.ndarray  # standard errors; NaN where there are none


class Unknowns(NamedTuple):
    """What a `Filtered` must know of a plant's state."""

    places: np.ndarray  # those to estimate
    spreads: np.ndarray  # their standard deviations before any measurement
    start: int  # samples for which the plant reads inputs from before the record
    fed: int = -1  # for a series, the place of its last value


class Dynamics(ABC):
    """A fitted model as a machine with a state. A new kind writes `initial` and `advance`."""

    inputs: int
    outputs: int = 1
    reach: int  # how many samples back it reads; with a hidden state, how many show that
    # (outputs, 2) as trained, if the output depends on the model's own past; or else None.
    output_range: np.ndarray | None = None
    # Places in the state that no measurement sets. Their values must be of the order of 1.
    hidden: np.ndarray = np.empty(0, int)
    can_filter = False  # whether a `Filtered` can estimate them; if not, least squares does

    @abstractmethod
    def initial(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The flat state before a record whose first samples are x and y. y may be NaN."""

    @abstractmethod
    def advance(
        self, states: np.ndarray, x: np.ndarray, measured: np.ndarray | None = None
    ) -> np.ndarray:
        """Move (paths, size) states on, in place, through x of shape (paths, samples, inputs).

        Returns (paths, samples, outputs). Each prediction is made before the ``measured`` output
        of that sample, unless it is NaN, is taken into the state.
        """

    @property
    def recursive(self) -> bool:
        """Whether it has feedback or a hidden state, so that measured outputs help to start it."""
        return self.output_range is not None

    @property
    def reads_output(self) -> bool:
        """Whether `advance` has any use for measurements."""
        return self.recursive

    @property
    def takes_measurements(self) -> bool:
        """Whether measured outputs change a run at all."""
        return self.recursive or self.reads_output

    @property
    def tracks_disturbance(self) -> list[bool]:
        """For each output, whether a run estimates its disturbance."""
        return [False] * self.outputs

    @property
    def start_rows(self) -> int:
        """How many samples start a run. A hidden state shows only once the past input is known."""
        return 2 * self.reach if len(self.hidden) else self.reach

    def smoothed(self) -> "Dynamics":
        """A copy whose slopes are of use, for a model with steps in its tables."""
        return self

    def without_play(self) -> "Dynamics":
        """A copy with any play taken up, as a small move within it would show no plant at all."""
        return self

    def resting(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """`initial`, where the input is known to have stood at x for long."""
        return self.initial(x, y)

    def free(self, states: np.ndarray, x: np.ndarray) -> np.ndarray:
        """What `advance` would give with no measurements, but the states stay as they are."""
        return self.advance(states.copy(), x)

    def simulate(self, x: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """The free run of one record, (samples, outputs), kept on the outputs that are known."""
        out = self.follow(x, known)[0]
        self.refuse_divergence(out, known)
        return out

    def pauses(self, y: np.ndarray) -> np.ndarray:
        """The samples before which a hidden state is estimated: where measurements pause or end."""
        rows = np.flatnonzero(~np.isnan(y).all(axis=1)) if len(self.hidden) else np.empty(0, int)
        return rows[np.diff(rows, append=np.inf) > _SHORTEST_PAUSE] + 1

    def follow(
        self, x: np.ndarray, known: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The predictions along one record, and the state at its end.

        Wherever the measurements pause or end, the hidden state is estimated from the latest.
        """
        x = np.array(x, float, order="C")[None]
        y = np.full((1, x.shape[1], self.outputs), np.nan)
        if known is not None:
            y[0] = known
        state = self.initial(x[0, 0], y[0, 0])[None]
        parts, done = [], 0
        for end in self.pauses(y[0]):
            begin = max(done, end - self.reach - _ESTIMATION_ROWS)
            if end >= self.start_rows:
                begin = max(begin, self.reach)
            parts.append(self.advance(state, x[:, done:begin], y[:, done:begin]))
            window = x[:, begin:end], y[:, begin:end]
            parts.append(self.advance(state.copy(), *window))  # the estimate would look ahead
            state = _estimated_state(self, state, *window)
            self.advance(state, *window)
            done = end
        parts.append(self.advance(state, x[:, done:], y[:, done:]))
        return np.concatenate(parts, axis=1)[0], state[0]

    def states_before(self, state: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The state before each sample of a measured record. ``state`` moves on to its end."""
        # √n stretches go side by side, so that there are few calls.
        length = math.isqrt(len(x))
        starts = np.arange(0, len(x), length)
        lanes, states = np.empty((len(starts), len(state))), np.empty((len(x), len(state)))
        for lane, start in enumerate(starts):
            lanes[lane], span = state, slice(start, start + length)
            self.advance(state[None], x[None, span], y[None, span])
        for offset in range(length):
            rows = starts[starts + offset < len(x)] + offset
            states[rows] = lanes[: len(rows)]
            self.advance(lanes[: len(rows)], x[rows, None], y[rows, None])
        return states

    def ahead(
        self, x: np.ndarray, y: np.ndarray, steps: int, state: np.ndarray | None = None
    ) -> np.ndarray:
        """Each output of one record from the measured ones that are at least ``steps`` older."""
        if state is None and not self.reads_output and not len(self.hidden):
            return self.simulate(x)
        x, y = np.array(x, float, order="C"), np.array(y, float, order="C")
        started = self.start_rows if len(self.hidden) and state is None else 0
        state, out = self.initial(x[0], y[0]) if state is None else state, np.empty_like(y)
        out[:steps] = self.free(state[None], x[None, :steps])[0]
        origins = max(len(x) - steps + 1, 0)
        block = max(_BLOCK_VALUES // (len(state) + steps * (self.inputs + self.outputs)), 1)
        starts = [*range(0, min(started, origins), block), *range(started, origins, block)]
        for start, stop in zip(starts, [*starts[1:], origins], strict=False):
            if start == started > 0:
                state = self.follow(x[:start], y[:start])[1]
            if steps == 1:
                runs = self.advance(state[None], x[None, start:stop], y[None, start:stop])[0]
            else:
                states = self.states_before(state, x[start:stop], y[start:stop])
                windows = x[np.arange(start, stop)[:, None] + np.arange(steps)]
                runs = self.free(states, windows)[:, -1]
            out[start + steps - 1 : stop + steps - 1] = runs
        self.refuse_divergence(out, y)
        return out

    def bounds(self, measured: np.ndarray | None = None) -> np.ndarray:
        """(2, outputs): the lowest and highest outputs of a run that has not diverged."""
        if self.output_range is None:
            return np.repeat([[-np.inf], [np.inf]], self.outputs, axis=1)
        seen = self.output_range.T if measured is None else np.r_[self.output_range.T, measured]
        low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
        return np.array([low - DIVERGED * (high - low), high + DIVERGED * (high - low)])

    def refuse_divergence(self, out: np.ndarray, measured: np.ndarray | None = None) -> None:
        low, high = self.bounds(measured)
        if (lost := ((out < low) | (out > high)).any(axis=1)).any():
            raise Divergence(int(lost.argmax()))

    def kernel(self, points: np.ndarray, rest: np.ndarray, column: int, output: int) -> Kernel:
        """The response to one sample of (points, inputs), with the input at ``rest`` around it."""
        lags = max(self.reach + 1, _RECURSIVE_LAGS if self.recursive else 0)
        state = self.follow(np.tile(rest, (SETTLING if self.recursive else 1, 1)))[1]
        x = np.tile(rest, (len(points), lags, 1))
        x[:, 0] = points
        values = self.advance(np.tile(state, (len(points), 1)), x)[:, :, output]
        return Kernel(0, values - values.mean(axis=0), np.full_like(values, np.nan))

    def cell_counts(self) -> np.ndarray:
        """How many training samples each cell of its input tables has seen, if it counts them."""
        return np.empty(0)

    def input_counts(self) -> list[np.ndarray]:
        """If it counts them, for each input its nodes and the training samples at each."""
        return []


@np.errstate(all="ignore")
def _estimated_state(
    plant: Dynamics, state: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """The (1, size) state, with its hidden places moved so that it best predicts y from x.

    A move of 1 costs as much as an error of the noise's size, so what the measurements hardly show
    stays as it was. A guess far beyond the usual states is given up more easily. The noise is
    unknown: each round takes it from the errors of the last.
    """
    hidden, advance = plant.hidden, plant.advance
    uncertainty = max(np.abs(state[:, hidden]).max() / _USUAL_STATE, 1.0)

    def errors(moves: np.ndarray) -> np.ndarray:
        states = state.repeat(len(moves), axis=0)
        states[:, hidden] += moves
        return advance(states, x.repeat(len(moves), axis=0), y.repeat(len(moves), axis=0)) - y

    def costs(moves: np.ndarray) -> np.ndarray:
        scaled = np.nan_to_num((errors(moves) / noise)[:, usable], nan=_LARGEST_ERROR)
        return np.hstack([scaled.clip(-_LARGEST_ERROR, _LARGEST_ERROR), moves / uncertainty])

    def slopes(move: np.ndarray) -> np.ndarray:
        nudged = costs(move + _NUDGE * np.eye(len(move) + 1, len(move)))
        return (nudged[:-1] - nudged[-1]).T / _NUDGE

    move, noise = np.zeros(len(hidden)), np.full(y.shape[2], np.inf)
    usable = np.isfinite(errors(move[None])[0])
    for share in _NOISE_SHARES:
        squares = np.where(usable, errors(move[None])[0], 0.0) ** 2
        left = np.sqrt(squares.sum(axis=0) / usable.sum(axis=0).clip(1))
        if not left.any() or np.allclose(left, noise, rtol=0.3, atol=0):
            break
        noise = np.where(left > 0, share * left, np.inf)
        move = least_squares(
            lambda move: costs(move[None])[0], move, slopes, ftol=1e-4, max_nfev=_EVALUATIONS
        ).x
    estimated = state.copy()
    estimated[:, hidden] += move
    return estimated
