"""Made-up process plants whose truth is known, logged for a short while under a disturbance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

Response = Callable[[np.ndarray], np.ndarray]

KINDS = ("lag", "valve", "inverse", "pair", "drift", "loop", "ringing", "sensor", "step", "load")
KINDS += ("jumps", "white")


def lag(x: np.ndarray, *time_constants: float, dead_time: int = 0) -> np.ndarray:
    """Lags of unit gain behind a dead time, at rest under ``x[0]``."""
    moved = np.r_[np.zeros(dead_time + 1), x - x[0]][: len(x)]
    for pole in np.exp(-1 / np.array(time_constants)):
        moved = lfilter([1 - pole], [1, -pole], moved)
    return x[0] + moved


def wander(random: Generator, samples: int, *time_constants: float) -> np.ndarray:
    """Of variance about 1, and already on its way when the record starts."""
    signal = lag(np.r_[0, random.normal(size=6 * samples)], *time_constants)
    return signal[-samples:] / signal[samples:].std()


def steps(random: Generator, samples: int, hold: float) -> np.ndarray:
    holds = np.ceil(hold * random.uniform(0.4, 1.6, samples)).astype(int)
    count = np.searchsorted(np.cumsum(holds), samples) + 1
    return np.repeat(random.uniform(-1, 1, count), holds[:count])[:samples]


def _response(kind: str, random: Generator, slowest: float, dead_time: int) -> Response:
    second, bend = slowest * random.uniform(0.15, 0.6), random.uniform(0.6, 1.5)
    other, share = slowest * random.uniform(0.3, 1.5), random.uniform(-1, 1)
    pole = np.exp((1j - random.uniform(0.15, 0.5)) * 1.5 / slowest)

    def respond(x: np.ndarray) -> np.ndarray:
        u = x[:, 0]
        plain = lag(u, slowest, dead_time=dead_time)
        match kind:
            case "valve":
                return lag(np.exp(bend * u), slowest, second, dead_time=dead_time)
            case "inverse":
                return (1 + bend) * plain - bend * lag(u, second / 2, dead_time=dead_time)
            case "pair":
                return plain + share * lag(x[:, 1], other)
            case "ringing":
                late = lag(u, 1e-3, dead_time=dead_time) - u[0]
                return u[0] + lfilter([abs(1 - pole) ** 2], np.poly([pole, pole.conj()]).real, late)
            case "two paths":
                return 0.6 * lag(u, second, dead_time=dead_time) + 0.4 * lag(u, 5 * bend * slowest)
            case "sensor":
                return np.tanh(1.5 * bend * plain)
            case "step" | "load" | "white" if share > 0:
                return lag(plain, second)
        return plain

    return respond


@dataclass(frozen=True)
class Case:
    """A log and its undisturbed plant. ``again()`` gives a new x, the plant's y and a log's."""

    kind: str
    x: np.ndarray
    y: np.ndarray
    plant: Response
    again: Callable[[], tuple[np.ndarray, np.ndarray, np.ndarray]]


def _load_changes(random: Generator, samples: int, slowest: float) -> np.ndarray:
    """One to four, each through two lags of its own."""
    total = np.zeros(samples)
    for row in random.integers(samples // 10, samples, random.integers(1, 5)):
        size = random.choice([-1, 1]) * random.uniform(1, 4)
        times = slowest * np.exp(random.uniform([-1.5, -4], [0.7, -1]))
        total += size * lag(1.0 * (np.arange(samples) >= row), *times)
    return total


def draw(seed: int, upsets: bool = False, kind: str = "") -> Case:
    """The kinds take turns, unless one is named. Lengths, sizes, times and units follow the seed.

    With ``upsets``, a few changes of load take the place of most of the disturbance.
    """
    kind, random = kind or KINDS[seed % len(KINDS)], np.random.default_rng([seed, 7])
    samples = int(np.exp(random.uniform(np.log(350), np.log(2000))))
    slowest = max(samples / np.exp(random.uniform(np.log(15), np.log(120))), 4.0)
    dead_time = int(slowest * random.uniform(0, 0.7)) * (random.random() < 0.75)
    respond = _response(kind, random, slowest, dead_time)
    gain, level = random.choice([-1, 1]) * np.exp(random.normal()), random.uniform(-50, 200)
    hold, smooth = slowest * random.uniform(0.7, 3), random.random() < 0.2
    size, slow = random.uniform(0.3, 1.0), samples * np.exp(random.uniform(-2.5, 0))
    quick, noise = random.uniform(0, 0.15), np.exp(random.uniform(np.log(0.01), np.log(0.12)))

    def inputs() -> np.ndarray:
        u = wander(random, samples, hold, 2) / 2.5 if smooth else steps(random, samples, hold)
        if kind == "pair":
            return np.c_[u, 0.7 * u + 0.5 * steps(random, samples, hold)]
        return u[:, None]

    def disturbance() -> np.ndarray:
        wandering = size * wander(random, samples, slow) + quick * wander(random, samples, 4)
        match kind:
            case "drift":
                wandering = size * random.choice([-1, 1]) * np.linspace(-1.7, 1.7, samples)
            case "load":
                wandering = size * wander(random, samples, slow / 4, slowest)
            case "jumps":
                wandering = size * 1.7 * steps(random, samples, samples / 3)
            case "step" | "two paths":
                wandering /= 4
            case "white":
                wandering *= 0
        if upsets:
            wandering = wandering / 8 + size * _load_changes(random, samples, slowest)
        return spread * (wandering + noise * random.normal(size=samples))

    x = inputs()
    spread = respond(x).std()
    if kind == "step":
        x = np.where(np.arange(samples) < samples * random.uniform(0.02, 0.2), -1.0, 1.0)[:, None]
    y = respond(x) + disturbance()
    if kind == "loop":
        x, y = _controlled(x[:, 0], disturbance(), slowest, dead_time, random.integers(2))
    low, high = x.min(axis=0), x.max(axis=0)

    def plant(given: np.ndarray) -> np.ndarray:
        return level + gain * respond((np.reshape(given, (len(given), -1)) - 50) / 20)

    def again() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        new = 50 + 20 * inputs().clip(low, high)
        return new, plant(new), plant(new) + gain * disturbance()

    return Case(kind, 50 + 20 * x, level + gain * y, plant, again)


def _controlled(
    wanted: np.ndarray, disturbance: np.ndarray, slowest: float, dead_time: int, late: int
) -> tuple[np.ndarray, np.ndarray]:
    """A lag under a PI controller, which acts in the row of its reading or ``late`` by one."""
    pole, gain = np.exp(-1 / slowest), slowest / (2 * (dead_time + 2) + slowest / 2)
    (x, y), state, integral = np.zeros((2, len(wanted))), 0.0, 0.0
    for i in range(len(wanted)):
        y[i] = state + disturbance[i]
        error = wanted[i] - y[max(i - late, 0)]
        integral += gain * error / slowest
        x[i] = gain * error + integral
        state = pole * state + (1 - pole) * (x[i - dead_time] if i >= dead_time else 0.0)
    return x[:, None], y
