"""A model's linear behaviour near one operating point."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from urysohn_nb.analysis.scores import need_model
from urysohn_nb.control.arguments import as_given, gain_unit, in_words, one_each, time_in_words
from urysohn_nb.control.holding import NUDGE, UNDAMPED, Probe
from urysohn_nb.core import checks

_SMALL_STEP = 0.05  # of an input's trained range, each way
_FELT = 0.05  # an early response below this share of the largest is taken for noise
_LONGEST_STEP = 1000  # samples of a step that are simulated; the poles give the rest


class Linearisation:
    """What `linearise` returns: ``s[i+1] = A s[i] + B dx[i]`` and ``dy[i] = C s[i] + D dx[i]``.

    ``dx`` and ``dy`` are departures from the operating point, ``x`` and ``y``. ``gain`` and
    ``delay`` are numbers for one input and one output, and otherwise (outputs, inputs) arrays.

    >>> import numpy as np, urysohn_nb as un
    >>> from scipy.signal import lfilter
    >>> x = np.random.default_rng(0).uniform(0, 2, 500)
    >>> model = un.Urysohn(1, 2, delay=3, feedback=1).fit(x, lfilter([0, 0, 0, 1], [1, -0.8], x))
    >>> linearise(model, x=1.0)
    At x = 1, y = 5: gain 5, delay 3 samples, slowest time constant 4.48 samples
    """

    def __init__(
        self, model: Any, probe: Probe, x: np.ndarray, state: np.ndarray, ends: Any = None
    ) -> None:
        """Slopes are taken between the (2, inputs) ``ends`` of a step, by default a tiny one."""
        self.model, self.probe, self.sample_time = model, probe, model.sample_time_
        self.input_names, self.output_names = model.input_names_, model.output_names_
        self._x, self.state, self.ends = x, state, ends
        self._y = probe.hold(state[None], x, 1)[1][0, 0]
        self.x, self.y = as_given(x), as_given(self._y)
        self.point = dict(zip(self.input_names + self.output_names, [*x, *self._y], strict=True))
        # The pulse response is kept as it is until the delay lines are empty. From there on it is
        # that of the few entries that are fed back, so a long delay needs no large matrix.
        self._a, self._c = probe.feedback(state, x)
        poles = np.linalg.eigvals(self._a)
        self.lags = poles[np.argsort(-abs(poles), kind="stable")]  # all poles but the delay lines'
        samples = probe.dynamics.reach + 1
        if ends is None:
            ends = x + np.outer([-1, 1], NUDGE * probe.x_scale)
        elif self.stable and len(self._a):
            samples += _LONGEST_STEP
        steps = np.where(np.eye(len(x), dtype=bool), ends[:, None], x).reshape(-1, len(x))
        before, early = probe.hold(state[None].repeat(len(steps), axis=0), steps, samples)
        after, last = probe.hold(before, steps, 1)

        def slope(values: np.ndarray) -> np.ndarray:
            down, up = np.moveaxis(values.reshape(2, len(x), *values.shape[1:]), 1, -1)
            return (up - down) / (ends[1] - ends[0])

        self._head = np.diff(slope(np.concatenate([early, last], axis=1)), axis=0, prepend=0)
        entries = probe.fed_back
        scale = probe.state_scale[entries] if len(entries) else 1
        self._b = slope((after - before)[:, entries] / scale)

    def at(self, model: Any, x: Any = None, stepped: bool = False) -> "Linearisation":
        """Another model near this operating point, or at the input x.

        If ``stepped``, slopes are those of a step that the log can tell of.
        """
        switches = stepped and self.model.two_valued_.any()  # a switch's staircase is no slope
        same = model is self.model and not switches
        probe = self.probe if same else Probe(model, smoothed=not switches, play=False)
        x, state = self._x if x is None else x, self.state
        if probe is not self.probe or x is not self._x:
            found = probe.rests(x, self._y)
            state = found[0].state if found else probe.passing(x, self._y)
        ends = [_step(self.model, *each) for each in enumerate(x)] if stepped else None
        return Linearisation(model, probe, x, state, ends and np.transpose(ends))

    @cached_property
    def plausible(self) -> list["Linearisation"]:
        """The same for each of the model's ``plausible_models_``."""
        stepped = self.ends is not None
        return [self.at(model, stepped=stepped) for model in self.model.plausible_models_]

    @cached_property
    def _matrices(self) -> list[np.ndarray]:
        probe, ones = self.probe, np.ones(len(self.probe.moving))
        matrix = probe.slopes(self.state[None], self._x, probe.moving)[0]
        matrix = np.r_[ones, probe.y_scale][:, None] * matrix / np.r_[ones, probe.x_scale]
        states, outputs = np.vsplit(matrix, [len(ones)])
        return [*np.hsplit(states, [len(ones)]), *np.hsplit(outputs, [len(ones)])]

    A, B, C, D = (property(lambda self, k=k: self._matrices[k]) for k in range(4))  # type: ignore

    @property
    def poles(self) -> np.ndarray:
        """The poles in z, the slowest first. Those at 0 only delay."""
        return np.r_[self.lags, np.zeros(len(self.probe.moving) - len(self.lags))]

    @property
    def stable(self) -> bool:
        """Whether every small disturbance dies away."""
        return bool((abs(self.lags) < UNDAMPED).all())

    @property
    def time_constant(self) -> float:
        """That of the slowest pole, in samples: 0 with no feedback, infinite if not stable."""
        size = abs(self.lags).max(initial=0)
        return np.inf if size >= UNDAMPED else float(-1 / np.log(size)) if size else 0.0

    @property
    def gain(self) -> Any:
        """The steady change of the output for each unit of input; infinite for an integrator."""
        return _plain(self.gains(1 - UNDAMPED))

    def gains(self, leak: float) -> np.ndarray:
        """(outputs, inputs), with a pole within ``leak`` of 1 taken for an integrator."""
        summing = self.lags[abs(self.lags - 1) < leak].real
        if not len(summing):
            return self.transfer(np.ones(1))[0].real
        # Only the paths through an integrator keep growing as z comes down to its pole.
        near, nearer = self.transfer(summing.max() + np.array([1e-5, 1e-6])).real
        nearer[abs(nearer) > 2 * abs(near)] *= np.inf
        return nearer

    @property
    def delay(self) -> Any:
        """The samples from a change of the input to the first reading that shows it."""
        sizes = abs(self.pulse(len(self._a)))
        # A slow rise is no delay, so each sample is held against the largest leap alone.
        leaps = abs(np.diff(sizes, axis=0, prepend=0))
        return _plain((sizes > _FELT * leaps.max(axis=0)).argmax(axis=0))

    def pulse(self, tail: int) -> np.ndarray:
        """The pulse response (samples, outputs, inputs), to ``tail`` samples past the delays."""
        states, power = self._b[None], self._a
        while len(states) < tail:
            states, power = np.concatenate([states, power @ states]), power @ power
        return np.concatenate([self._head, self._c @ states[:tail]])

    def response(self, frequencies: Any) -> np.ndarray:
        """The complex gain (frequencies, outputs, inputs), in Hz or else in cycles a sample."""
        cycles = checks.as_numbers(np.atleast_1d(frequencies), "frequencies").ravel()
        return self.transfer(np.exp(2j * np.pi * cycles * (self.sample_time or 1)))

    def transfer(self, points: np.ndarray) -> np.ndarray:
        """The transfer function (points, outputs, inputs) at these values of z."""
        z, samples = points[:, None, None], len(self._head)
        tail = self._c @ np.linalg.solve(z * np.eye(len(self._a)) - self._a, self._b[None])
        # In blocks of √n lags, so that few powers of z are needed.
        total, size = tail * z ** (1 - samples), math.isqrt(samples)
        powers = points[:, None] ** -np.arange(size)
        for start in range(0, samples, size):
            block = self._head[start : start + size]
            total += np.tensordot(powers[:, : len(block)], block, 1) * z**-start
        return total

    def plot(self, *others: "Linearisation", **settings: Any) -> Any:
        """The Bode plot. ``input``, ``output`` and ``measured`` are those of `un.plots.bode`."""
        from urysohn_nb.plots import bode

        return bode([self, *others], **settings)

    def to_control(self) -> Any:
        """The same system as a discrete-time ``StateSpace`` of python-control."""
        return python_control().ss(*self._matrices, **labels(self.model))

    def __repr__(self) -> str:
        gain, step = _listed(self.gain, "{:.3g}".format), self.sample_time
        if np.ndim(self.gain) == 0:
            gain += gain_unit(self.model, self.output_names[0], self.input_names[0])
        parts = [f"gain {gain}", f"delay {_listed(self.delay, lambda n: time_in_words(n, step))}"]
        if not self.stable:
            parts.append(f"does not settle (a pole of size {abs(self.lags[0]):.6g})")
        elif self.time_constant:
            parts.append(f"slowest time constant {time_in_words(self.time_constant, step)}")
        point = in_words(self.model, self.point, list(self.point.values()))
        return f"At {point}: {', '.join(parts)}"


def _round(value: float, low: float, high: float) -> float:
    """To two digits of this range."""
    return round(value, 1 - math.floor(math.log10(high - low))) + 0.0 if low < high else value


def _step(model: Any, column: int, x: float) -> tuple[float, float]:
    """The ends of a small step about x, or of a wide gap there between the values in the log."""
    (low, high), counts = model.input_range_[column], model.input_histograms_[column]
    if model.two_valued_[column]:
        return low, high
    half = _SMALL_STEP * (high - low or 1)
    if not (low <= x <= high and low < high):
        return x - half, x + half
    seen = np.linspace(low, high, len(counts))[counts > 0]
    below, above = seen[seen <= x].max(initial=low), seen[seen >= x].min(initial=high)
    if len(seen) > 1 and above - below > (high - low) / 2:
        return _round(below, low, high), _round(above, low, high)
    return max(x - half, low), min(x + half, high)


def _plain(values: Any) -> Any:
    return values.item() if values.size == 1 else values


def _listed(values: Any, words: Any) -> str:
    return f"[{', '.join(_listed(v, words) for v in values)}]" if np.ndim(values) else words(values)


def linearise(model: Any, x: Any = None, y: Any = None) -> Linearisation:
    """The linear system that the model is for small changes about a steady state.

    Give the held input ``x`` (by default mid-range), or the output ``y`` that is to be held.
    Several inputs go in a list, or by name. With both, ``y`` picks among several steady states.
    Where there is none, it warns and linearises where the output drifts past ``y``.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.linspace(0, 2, 50)
    >>> model = un.Urysohn(1, 6, basis="cubic").fit(x, x**2)
    >>> round(linearise(model, x=1.5).gain, 3), round(linearise(model, y=0.25).x, 3)
    (3.0, 0.5)
    """
    probe = Probe(model, play=False)
    near = one_each(y, "y", model.output_names_, probe.output_range.mean(axis=1))
    outputs = partial(in_words, model, model.output_names_)
    if x is None and y is not None:
        state, held, reached = probe.trim(near, probe.input_range)
        if not reached:
            raise ValueError(
                f"No input in the trained range holds {outputs(near)}. "
                "un.control.static_curve(model) shows the outputs that can be held."
            )
        return Linearisation(model, probe, held, state)
    held = one_each(x, "x", model.input_names_, probe.middle)
    checks.warn_outside(held[None], probe.input_range)
    found, at = probe.rests(held), in_words(model, model.input_names_, held)
    if not found:
        checks.warn(
            f"There is no steady state at {at}: the output drifts on, as an integrator's does. "
            f"This is the model as it passes {outputs(near)}. Pass y alone to find an input that "
            "holds it."
        )
        return Linearisation(model, probe, held, probe.passing(held, near))
    stable = [rest for rest in found if rest.stable and y is None]
    rest = min(stable or found, key=lambda rest: abs((rest.y - near) / probe.y_scale).max())
    if len(found) > 1 and y is None:
        checks.warn(
            f"There are several steady states at {at}: {'; '.join(outputs(r.y) for r in found)}. "
            f"This is the model at {outputs(rest.y)}. Pass y to choose."
        )
    return Linearisation(model, probe, held, rest.state)


def stepped(model: Any, x: Any = None, y: Any = None) -> Linearisation:
    """As `linearise`, but by a small step. An ON/OFF input stands at OFF, unless x says not."""
    need_model(model, with_input=True)
    if x is not None or y is None:
        usual = [
            low if switch else _round((low + high) / 2, low, high)
            for (low, high), switch in zip(model.input_range_, model.two_valued_, strict=True)
        ]
        x = one_each(x, "x", model.input_names_, usual)
        checks.warn_outside(x[None], model.input_range_)
    with checks.collected():  # a plant that drifts is no surprise here
        return linearise(model, x, y).at(model, stepped=True)


def python_control() -> Any:
    try:
        import control
    except ImportError:
        raise ImportError("to_control needs python-control: pip install control") from None
    return control


def labels(model: Any) -> dict[str, Any]:
    """A model's names and time step. python-control keeps the dot for "system.signal"."""
    return {
        "inputs": [name.replace(".", "_") for name in model.input_names_],
        "outputs": [name.replace(".", "_") for name in model.output_names_],
        "dt": float(model.sample_time_ or 0) or True,
    }
