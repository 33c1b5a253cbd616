"""Plants turn an input into an output by a known rule, so a fit can be held against the truth.

>>> Smooth(shape="hills", noise=0.01).respond([0.0, 0.5, -0.5]).shape
(3,)
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from urysohn_nb.compiled import recurrences
from urysohn_nb.core import checks
from urysohn_nb.core.checks import Settings, within
from urysohn_nb.plants.formulas import Table, determinants, formula_a, formula_b
from urysohn_nb.plants.logs import closed_loop_log, dirty_log

__all__ = [
    "Backlash",
    "Changing",
    "Chessboards",
    "Distorting",
    "Friction",
    "Hammerstein",
    "Hysteresis",
    "Linear",
    "Plant",
    "Smooth",
    "SpringMass",
    "Table",
    "Tank",
    "TwoInputs",
    "TwoOperators",
    "Wiener",
    "closed_loop_log",
    "determinants",
    "dirty_log",
    "formula_a",
    "formula_b",
]

MAX_MEMORY = 1000
_CELLS_AT_ONCE = 2**18


def _sum_over_lags(
    kernel: Callable[[np.ndarray], np.ndarray], x: np.ndarray, memory: int
) -> np.ndarray:
    """y[i] = Σ_j kernel(x)[i - j, j], with the input standing at x[0] before the record."""
    padded = np.concatenate([np.repeat(x[:1], memory - 1, axis=0), x])
    y = np.zeros(len(padded) + memory - 1)
    block = _CELLS_AT_ONCE // memory
    for first in range(0, len(padded), block):
        for lag, column in enumerate(kernel(padded[first : first + block]).T):
            y[first + lag : first + lag + len(column)] += column
    return y[memory - 1 : len(padded)]


def _lag_positions(memory: int) -> np.ndarray:
    """The middle of each lag on [0, 1], so that a shape looks the same at any memory."""
    return (np.arange(memory) + 0.5) / memory


@dataclass(frozen=True, kw_only=True)
class Plant(Settings):
    """The base of all plants. They are made for inputs in [-1, 1] and give outputs of that order.

    `noise` is the standard deviation of the Gaussian measurement noise on the output.
    The same `seed` gives the same noise, and the same plant where that is random.

    >>> from urysohn_nb.plants import Linear
    >>> round(float(Linear(noise=0.1).respond(np.zeros(10_000)).std()), 2)
    0.1
    """

    noise: float = within(0.0, 0)
    seed: int = within(1, 0)
    inputs = 1

    def respond(self, x: ArrayLike) -> np.ndarray:
        """The output for `x`, (n,) or (n, inputs), which is taken to have stood at x[0] before.

        >>> from urysohn_nb.plants import Linear
        >>> Linear().respond([0.5, 0.5]).round(9).tolist()
        [0.5, 0.5]
        """
        y = self._evaluate(self._output, x)
        return y + self._random(1).normal(0.0, self.noise, len(y)) if self.noise else y

    def _output(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError("Plant is only a base: choose one such as Smooth.")

    def _random(self, stream: int) -> np.random.Generator:
        # Streams above 0 are independent of a process that has the same seed.
        return np.random.default_rng([self.seed, stream])

    def _evaluate(self, function: Callable[[np.ndarray], np.ndarray], x: ArrayLike) -> np.ndarray:
        columns = checks.finite_columns("x", x)
        name, wanted = type(self).__name__, self.inputs
        if columns.shape[1] != wanted:
            raise ValueError(f"x must have {wanted} column(s) for {name}, not {columns.shape[1]}.")
        with np.errstate(over="ignore", invalid="ignore"):
            result = function(columns)
        if not np.isfinite(result).all():
            raise ValueError(f"x is too large for {name}: scale it towards [-1, 1].")
        return result


@dataclass(frozen=True, kw_only=True)
class OperatorPlant(Plant):
    """A plant that is exactly one Urysohn operator."""

    memory: int = within(16, 1, MAX_MEMORY)

    def kernel_at(self, x: ArrayLike) -> np.ndarray:
        """The true kernel at m input values: (m, memory).

        >>> from urysohn_nb.plants import Smooth
        >>> Smooth(memory=12).kernel_at(np.linspace(-1, 1, 50)).shape
        (50, 12)
        """
        return self._evaluate(self._kernel, x)

    def _kernel(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _output(self, x: np.ndarray) -> np.ndarray:
        return _sum_over_lags(self._kernel, x, self.memory)


# Plants made of one operator, which a model can match exactly

Shape = Literal["wave", "saddle", "hills", "ridge", "twist"]


def _bump(distance: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-((distance / width) ** 2))


_SURFACES = {
    "wave": lambda x, s: np.sin(np.pi * x - 4 * s) * np.exp(-1.5 * s),
    "saddle": lambda x, s: 1.5 * (x**2 - 1 / 3) * np.cos(np.pi * s) + 0.5 * x * (1 - s),
    "hills": lambda x, s: (
        1.5 * _bump(x - 0.4, 0.45) * _bump(s - 0.25, 0.25)
        - 1.2 * _bump(x + 0.4, 0.45) * _bump(s - 0.65, 0.25)
    ),
    "ridge": lambda x, s: 1.5 * _bump(x - 0.6 * np.cos(np.pi * s), 0.45) * (1 - 0.5 * s),
    "twist": lambda x, s: np.tanh(2.5 * x) * np.cos(1.5 * np.pi * s) * np.exp(-s),
}


def _surface(shape: Shape, x: np.ndarray, memory: int) -> np.ndarray:
    return _SURFACES[shape](x, _lag_positions(memory)) * 4 / memory


def _impulse_response(memory: int, ringing: float = 1.5) -> np.ndarray:
    """A damped oscillation of `ringing` half-periods, with a steady gain of 1."""
    s = _lag_positions(memory)
    response = np.sin(ringing * np.pi * s) * np.exp(-3 * s)
    return response / response.sum()


@dataclass(frozen=True, kw_only=True)
class Smooth(OperatorPlant):
    """An operator with a smooth kernel: a "wave", "saddle", "hills", "ridge" or "twist".

    >>> Smooth(shape="twist").respond([0.0, 1.0, 1.0]).round(2).tolist()
    [0.0, 0.24, 0.44]
    """

    shape: Shape = "wave"

    def _kernel(self, x: np.ndarray) -> np.ndarray:
        return _surface(self.shape, x, self.memory)


@dataclass(frozen=True, kw_only=True)
class Linear(OperatorPlant):
    """A linear filter with a steady gain of 1: its kernel is a straight line at each lag.

    >>> round(float(Linear().kernel_at([0.5]).sum()), 9)
    0.5
    """

    def _kernel(self, x: np.ndarray) -> np.ndarray:
        return x * _impulse_response(self.memory)


@dataclass(frozen=True, kw_only=True)
class Hammerstein(OperatorPlant):
    """The curve tanh(3·x), then the filter of `Linear`.

    >>> Hammerstein().hidden([0.0, 1.0]).round(3).tolist()
    [0.0, 0.995]
    """

    def hidden(self, x: ArrayLike) -> np.ndarray:
        """The signal between the curve and the filter."""
        return self._evaluate(self._curve, x)[:, 0]

    def _curve(self, x: np.ndarray) -> np.ndarray:
        return np.tanh(3 * x)

    def _kernel(self, x: np.ndarray) -> np.ndarray:
        return self._curve(x) * _impulse_response(self.memory)


@dataclass(frozen=True, kw_only=True)
class Distorting(OperatorPlant):
    """A lopsided, saturating amplifier with a nonlinear echo, which can be inverted.

    On [-1, 1], lag 0 rises more steeply than all the later lags together.

    >>> Distorting(memory=1).respond([-1.0, 0.0, 1.0]).round(2).tolist()
    [-0.88, 0.0, 1.08]
    """

    memory: int = within(6, 1, MAX_MEMORY)

    def _kernel(self, x: np.ndarray) -> np.ndarray:
        kernel = 0.15 * (x + 0.3 * x**2) * 0.5 ** np.arange(self.memory)
        kernel[:, :1] = 0.5 * x + 0.1 * x**2 + 0.48 * np.tanh(3 * x)
        return kernel


@dataclass(frozen=True, kw_only=True)
class Changing(Plant):
    """`Smooth` of the shape `before`, and after the share `at` of the record, of the shape `after`.

    >>> x = np.linspace(-1, 1, 100)
    >>> np.allclose(Changing(after="hills").respond(x)[50:], Smooth(shape="hills").respond(x)[50:])
    True
    """

    memory: int = within(16, 1, MAX_MEMORY)
    before: Shape = "wave"
    after: Shape = "twist"
    at: float = within(0.5, 0, 1)

    def _output(self, x: np.ndarray) -> np.ndarray:
        early = Smooth(shape=self.before, memory=self.memory).respond(x)
        late = Smooth(shape=self.after, memory=self.memory).respond(x)
        return np.where(np.arange(len(x)) < round(self.at * len(x)), early, late)


@dataclass(frozen=True, kw_only=True)
class TwoInputs(OperatorPlant):
    """A smooth operator of two inputs: a kernel for each ("additive"), or one of both ("joint").

    >>> TwoInputs(coupling="joint").kernel_at([[0.5, -0.5]]).shape
    (1, 8)
    >>> [kernel.shape for kernel in TwoInputs(coupling="additive").kernel_at([[0.5, -0.5]])]
    [(1, 8), (1, 8)]
    """

    memory: int = within(8, 1, MAX_MEMORY)
    coupling: Literal["additive", "joint"] = "additive"
    inputs = 2

    def kernel_at(self, x: ArrayLike) -> Any:
        """The true kernel at (m, 2) input values: (m, memory), or a list of two if additive."""
        if self.coupling == "joint":
            return super().kernel_at(x)
        return list(self._evaluate(self._each_kernel, x))

    def _each_kernel(self, x: np.ndarray) -> np.ndarray:
        first, second = x[:, :1], x[:, 1:]
        return np.stack(
            [_surface("wave", first, self.memory), _surface("saddle", second, self.memory)]
        )

    def _kernel(self, x: np.ndarray) -> np.ndarray:
        if self.coupling == "additive":
            return self._each_kernel(x).sum(axis=0)
        return _surface("wave", x[:, :1], self.memory) * (0.4 + np.sin(2 * x[:, 1:]))


@dataclass(frozen=True, kw_only=True)
class Chessboards(OperatorPlant):
    """Two inputs, and at each lag a board of `cells` × `cells` squares of ±1 over [-1, 1]².

    The colours swap from one lag to the next.

    >>> Chessboards(memory=3).kernel_at([[-1.0, -1.0], [-1.0, 1.0]]).tolist()
    [[1.0, -1.0, 1.0], [-1.0, 1.0, -1.0]]
    """

    memory: int = within(8, 1, MAX_MEMORY)
    cells: int = within(8, 1, 1000)
    inputs = 2

    def _kernel(self, x: np.ndarray) -> np.ndarray:
        square = np.clip(np.floor((x + 1) / 2 * self.cells), 0, self.cells - 1)
        return 1 - 2 * ((square.sum(axis=1, keepdims=True) + np.arange(self.memory)) % 2)


# Plants that need a cascade, feedback or a hidden state

_CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "power": lambda v: np.sign(v) * v**2 + 0.2 * v**3,
    "rectifier": np.abs,
    "saturation": lambda v: np.tanh(3 * v),
}


@dataclass(frozen=True, kw_only=True)
class Wiener(Plant):
    """A linear filter on each of one or two `inputs`, summed to v, and then a `curve`.

    The curves: "power" is sign(v)·v² + 0.2·v³, "rectifier" is ``|v|``, "saturation" is tanh(3·v).

    >>> Wiener(curve="rectifier").respond([-0.5, -0.5]).round(9).tolist()
    [0.5, 0.5]
    """

    memory: int = within(16, 1, MAX_MEMORY)
    curve: Literal["power", "rectifier", "saturation"] = "power"
    inputs: int = within(1, 1, 2)

    def hidden(self, x: ArrayLike) -> np.ndarray:
        """The signal v between the filters and the curve."""
        return self._evaluate(self._filtered, x)

    def _filtered(self, x: np.ndarray) -> np.ndarray:
        filters = np.stack([_impulse_response(self.memory), _impulse_response(self.memory, 0.75)])
        return _sum_over_lags(lambda rows: rows @ filters[: self.inputs], x, self.memory)

    def _output(self, x: np.ndarray) -> np.ndarray:
        return _CURVES[self.curve](self._filtered(x))


@dataclass(frozen=True, kw_only=True)
class TwoOperators(Plant):
    """Two operators in series, with smooth kernels drawn from `seed`.

    Under `WhiteNoise` the hidden signal has a mean of 0 and a standard deviation of 1/3.

    >>> x = np.random.default_rng(0).uniform(-1, 1, 20_000)
    >>> round(float(TwoOperators(seed=3).hidden(x).std()), 1)
    0.3
    """

    memory: int = within(8, 1, MAX_MEMORY)

    def hidden(self, x: ArrayLike) -> np.ndarray:
        """The signal between the two operators."""
        return self._evaluate(lambda columns: self._stage(0, columns), x)

    def _stage(self, stage: int, x: np.ndarray) -> np.ndarray:
        """Each kernel is a random sum of three slow waves in x times three in the lag."""
        random = self._random(2 + stage)
        order = np.arange(1, 4)
        phases = random.uniform(0, 2 * np.pi, 3)
        along_lags = np.cos(np.pi * np.outer(order - 1, _lag_positions(self.memory)))
        weights = (random.normal(size=(3, 3)) / np.outer(order, order)) @ along_lags

        def kernel(rows: np.ndarray) -> np.ndarray:
            return np.sin(np.pi / 2 * order * rows + phases) @ weights

        table = kernel(np.linspace(-1, 1, 201)[:, None])
        mean, deviation = table.mean(axis=0).sum(), math.sqrt(table.var(axis=0).sum())
        return (_sum_over_lags(kernel, x, self.memory) - mean) / (3 * deviation)

    def _output(self, x: np.ndarray) -> np.ndarray:
        return self._stage(1, self._stage(0, x)[:, None])


@dataclass(frozen=True, kw_only=True)
class SpringMass(Plant):
    """A mass on a stiffening spring: y'' + 2·damping·y' + y + stiffening·y³ = x.

    Small free swings take `period` samples. y[i] is the position after x[i] has acted for one.

    >>> SpringMass(stiffening=1).respond([2.0, 2.0]).round(9).tolist()
    [1.0, 1.0]
    """

    period: float = within(12.0, 2)
    damping: float = within(0.3, 0, 10)
    stiffening: float = within(2.0, 0)

    def _output(self, x: np.ndarray) -> np.ndarray:
        force = x[:, 0]
        rest = force[0]
        if self.stiffening:  # the one real root of y + stiffening·y³ = force
            root = math.sqrt(3 * self.stiffening)
            rest = 2 / root * np.sinh(np.arcsinh(1.5 * root * rest) / 3)
        turn = 2 * math.pi / self.period
        substeps = math.ceil(turn / 0.02)
        return recurrences.spring(force, rest, turn, self.damping, self.stiffening, substeps)


@dataclass(frozen=True, kw_only=True)
class Backlash(Plant):
    """A valve that moves only once the command is more than `play` away, and then a lag.

    The flow y follows the valve with a time constant of `lag` samples.

    >>> Backlash(play=0.2).hidden([0.0, 0.1, 0.5, 0.2, 0.0]).round(9).tolist()
    [0.0, 0.0, 0.3, 0.3, 0.2]
    """

    play: float = within(0.2, 0)
    lag: float = within(3.0, 0.1)

    def hidden(self, x: ArrayLike) -> np.ndarray:
        """The valve's position."""
        return self._evaluate(self._valve, x)

    def _valve(self, x: np.ndarray) -> np.ndarray:
        return recurrences.dragged(x[:, 0].copy(), float(self.play), x[0, 0])

    def _output(self, x: np.ndarray) -> np.ndarray:
        valve, kept = self._valve(x), math.exp(-1 / self.lag)
        return valve[0] + lfilter([1 - kept], [1, -kept], valve - valve[0])


@dataclass(frozen=True, kw_only=True)
class Friction(Plant):
    """The speed of a motor that a torque x drives against dry `friction` and a drag of 1.

    The friction turns with the speed, within about 0.05 of standing still. It starts at rest.

    >>> round(float(Friction(friction=0.3).respond(np.ones(200))[-1]), 3)
    0.7
    """

    friction: float = within(0.3, 0, 0.5)

    def _output(self, x: np.ndarray) -> np.ndarray:
        inertia, creep = 10.0, 0.05

        def step(speed: float, torque: float) -> float:
            return speed + (torque - speed - self.friction * math.tanh(speed / creep)) / inertia

        return np.array(list(accumulate(x[:-1, 0].tolist(), step, initial=0.0)))


@dataclass(frozen=True, kw_only=True)
class Hysteresis(Plant):
    """A mass on a mount whose spring slips, after Bouc and Wen: y'' + y'/2 + y/2 + z = x.

    The hidden force z follows z' = 2·y' - 2·abs(y')·z / `slip`, so it never exceeds `slip`. One
    sample is 0.25 units of time. It starts at rest.

    >>> round(float(Hysteresis(slip=0.3).respond(np.linspace(0, 1, 2000))[-1]), 1)
    1.4
    """

    slip: float = within(0.3, 0.05)

    def _output(self, x: np.ndarray) -> np.ndarray:
        substeps, tick = 4, 0.0625
        y, position, speed, force = np.empty(len(x)), 0.0, 0.0, 0.0
        for i, push in enumerate(x[:, 0].tolist()):
            y[i] = position
            for _ in range(substeps):
                speed += tick * (push - speed / 2 - position / 2 - force)
                force = (force + 2 * tick * speed) / (1 + 2 * tick * abs(speed) / self.slip)
                position += tick * speed
        return y


_FULL = 250.0  # cm: the level that the open valve holds
_FILLING = 8.0  # cm a second through the open valve
_SUBSTEPS = 4


@dataclass(frozen=True, kw_only=True)
class Tank(Plant):
    """The level (cm) of a tank that a valve (0 to 100%) fills and a hole drains, once a second.

    Each half of the valve's travel multiplies the flow by √10, and the water takes `delay` samples
    to arrive. The outflow goes with the root of the level. `supply` scales the inflow.

    >>> Tank().respond([50.0, 50.0]).round(6).tolist()
    [25.0, 25.0]
    """

    delay: int = within(4, 0, MAX_MEMORY)
    supply: float = within(1.0, 0.1, 10)

    def valve_for(self, level: float) -> float:
        """The valve position that holds a level, or the nearest that there is.

        >>> round(Tank().valve_for(25), 6)
        50.0
        """
        flow = math.sqrt(checks.number(level, "level", 0) / _FULL) / self.supply
        return 100 * (1 + math.log10(min(max(flow, 0.1), 1.0)))

    def start(self, level: float) -> "RunningTank":
        """The tank at rest at a level. Its ``step(valve)`` returns the next reading.

        >>> tank = Tank(delay=0).start(25)
        >>> round(tank.step(100), 1)
        30.4
        """
        return RunningTank(self, level, self.valve_for(level))

    def _inflow(self, valve: float) -> float:
        return self.supply * 10 ** (min(max(valve, 0), 100) / 100 - 1)

    def _output(self, x: np.ndarray) -> np.ndarray:
        tank = RunningTank(self, _FULL * self._inflow(x[0, 0]) ** 2, x[0, 0])
        return np.array([tank.fill(valve) for valve in x[:, 0].tolist()])


class RunningTank:
    """A tank's level, and the water that is on its way."""

    def __init__(self, tank: Tank, level: float, valve: float) -> None:
        self._tank, self._level, self._random = tank, level, tank._random(1)
        self._pipe = deque([tank._inflow(valve)] * tank.delay)

    def fill(self, valve: float) -> float:
        """The true level one sample on."""
        self._pipe.append(self._tank._inflow(valve))
        inflow = self._pipe.popleft()
        for _ in range(_SUBSTEPS):
            outflow = math.sqrt(self._level / _FULL)
            self._level = max(self._level + _FILLING * (inflow - outflow) / _SUBSTEPS, 0.0)
        return self._level

    def step(self, valve: float) -> float:
        """The sensor's reading one sample on."""
        return self.fill(checks.number(valve, "valve")) + self._random.normal(0, self._tank.noise)
