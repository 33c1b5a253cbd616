"""PI and PID controllers, tuned on a model's frequency response, and checked."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from urysohn_nb.control.arguments import Limits, amount, gain_unit, one_each, time_in_words
from urysohn_nb.control.description import interval, read_steps
from urysohn_nb.control.linear import Linearisation, python_control, stepped
from urysohn_nb.core import checks

_FILTER = 10  # the derivative time, over the time constant of its filter
_FREQUENCIES = 600
_CROSSOVER = 0.57  # radians in one dead time, at speed 1
_TRIAL = 0.05  # of a trained range
_SAFE = 0.95  # of the plausible models
# The most that the sensor's noise may move the input, as a share of its range, at speed 1.
_RESTLESS, _RESTLESS_BY_DERIVATIVE = 0.25, 0.05


class PID:
    """``x = gain · (error + ∫ error / integral_time - derivative_time · dy/dt)``, within limits.

    The derivative is of the reading alone, through a lag of a tenth of ``derivative_time``. A
    limit does not wind the integral up. Times are in seconds if ``sample_time`` is given, or else
    in samples. ``x_start`` is where the input stands at the start.

    After `tuned`, ``phase_margin`` (degrees) and ``gain_margin`` (a factor) are those on the
    model, and ``stable_share`` is the share of its plausible models that give a stable loop.

    >>> controller = PID(2.0, 10, 1, x_start=50)
    >>> controller.step(y_measured=19, y_wanted=20), round(controller.step(19.5, 20), 2)
    (52.0, 50.29)
    """

    # Derivative times to try, in radians of the loop's crossover frequency.
    _leads: tuple[float, ...] = 0, 0.1, 0.2, 0.3, 0.45, 0.7, 1, 1.5, 2.5
    model: Any = None
    phase_margin = gain_margin = stable_share = np.nan
    names = "x", "y"
    _path: "_Path"

    def __init__(
        self,
        gain: float,
        integral_time: float,
        derivative_time: float = 0.0,
        *,
        x_start: float,
        bounds: Any = None,
        max_move: float | None = None,
        sample_time: float | None = None,
    ) -> None:
        checks.sample_time(sample_time)
        self.sample_time = None if sample_time is None else float(sample_time)
        self.gain = checks.number(gain, "gain")
        self.integral_time = checks.number(integral_time, "integral_time", self._tick)
        self.derivative_time = checks.number(derivative_time, "derivative_time", 0)
        unbounded = np.array([-1, 1]) * checks.LARGEST_VALUE
        self._limits = Limits.checked(unbounded, ["x"], bounds, max_move)
        self._x = self._reset = self._limits.start(checks.number(x_start, "x_start"), ["x"])
        self._filtered = np.nan

    @property
    def _tick(self) -> float:
        """One sample, in the unit of the settings."""
        return self.sample_time or 1

    @property
    def _settings(self) -> tuple[float, float, float]:
        return self.gain, self.integral_time / self._tick, self.derivative_time / self._tick

    @classmethod
    def tuned(
        cls,
        model: Any,
        x: Any = None,
        *,
        y: Any = None,
        speed: float = 1.0,
        bounds: Any = None,
        max_move: Any = None,
        x_start: Any = None,
        input: int | str | None = None,
        output: int | str | None = None,
    ) -> Self:
        """The controller that removes a load soonest, and is safe on the plausible models.

        Pass a model and its operating point, ``x`` or ``y``, or a result of `linearise`. ``speed``
        runs from 0.2, gentle and robust, to 2, brisk. ``bounds`` are by default the trained range,
        and the input starts at the operating point. If no loop is safe, the ValueError says what
        to measure.

        >>> import numpy as np, urysohn_nb as un
        >>> from scipy.signal import lfilter
        >>> x = np.random.default_rng(0).uniform(0, 2, 500)
        >>> y = lfilter([0] * 8 + [0.1], [1, -0.95], x)
        >>> pid = PID.tuned(un.Urysohn(1, 2, delay=8, feedback=1).fit(x, y))
        >>> round(pid.gain, 1), pid.phase_margin > 45, pid.gain_margin > 2
        (0.8, True, True)
        """
        speed = checks.number(speed, "speed", 0.2, 2)
        if isinstance(model, Linearisation):
            if x is not None or y is not None:
                raise ValueError("A result of linearise has its operating point: pass no x or y.")
            linear = model.at(model.model, stepped=True)
        else:
            linear = stepped(model, x, y)
        path = _Path(linear, output, input)
        settings = path.best(cls._leads, speed)
        trained = linear.model.input_range_[path.column]
        bounds = Limits.checked(trained, [path.input], bounds, max_move).bounds.ravel()
        x_start = np.clip(linear.point[path.input], *bounds) if x_start is None else x_start
        made = cls(settings[0], 1, x_start=x_start, bounds=bounds, max_move=max_move)
        made.model, made.sample_time, made._path = linear.model, linear.sample_time, path
        made.names = path.input, path.output
        made.integral_time, made.derivative_time = (settings[1:] * made._tick).tolist()
        made.phase_margin, made.gain_margin = path.margins(settings)
        made.stable_share = float(path.robust(settings[:, None], slice(1, None)).mean())
        return made

    def __repr__(self) -> str:
        integral, derivative = (time_in_words(t, self.sample_time) for t in self._settings[1:])
        unit = gain_unit(self.model, *self.names) if self.model else ""
        text = f"{type(self).__name__} with gain {self.gain:.3g}{unit}"
        if len(self._leads) == 1:
            text += f" and integral time {integral}"
        else:
            text += f", integral time {integral} and derivative time {derivative}"
        if self.model is None:
            return text
        text += f": phase margin {self.phase_margin:.0f}°, gain margin {self.gain_margin:.2g}"
        if (count := len(self.model.plausible_models_)) > 1:
            text += f", stable on {round(self.stable_share * count)} of {count} plausible models"
        return text

    def step(self, y_measured: float, y_wanted: float) -> float:
        """The next input. If either value is NaN, it stays where it is."""
        measured = one_each(y_measured, "y_measured", ["y"])[0]
        error = one_each(y_wanted, "y_wanted", ["y"]) - measured
        if not np.isnan(error[0]):
            gain, integral, derivative = self._settings
            before = measured if np.isnan(self._filtered) else self._filtered
            slope = (measured - before) / (1 + derivative / _FILTER)
            self._filtered, braking = before + slope, gain * derivative * slope
            asked = self._reset + gain * error - braking
            self._x = self._limits.obeyed(asked[None, None], self._x)[0, 0]
            # The integral follows what the input really did, so a limit cannot wind it up.
            reached = (self._x + braking - self._reset).clip(*sorted([0, gain * error[0]]))
            self._reset = (self._reset + reached / integral).clip(*self._limits.bounds)
        return float(self._x[0])

    def trial(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A small step of the set-point and then a load, with no limits: the set-point, x and y.

        x and y have a row for the model, and then one for each plausible model.
        """
        if self.model is None:
            raise ValueError("Only a tuned controller has a model to be tried on. Use close_loop.")
        return self._path.trial(*self._settings)

    def plot(self) -> Any:
        """The `trial`, with a band for the plausible models."""
        from urysohn_nb.plots.control import tuned_loop

        return tuned_loop(self)

    def to_control(self) -> Any:
        """Its answer to the reading, which is a sample old, for python-control."""
        control = python_control()
        return _controller(control.tf([1, 0], [1], self.sample_time or True), *self._settings)


class PI(PID):
    """``x = gain · (error + Σ error / integral_time)``, within limits and with no wind-up.

    ``integral_time`` is always in samples. ``x_start`` is where the input stands at the start.

    >>> controller = PI(2.0, 10, x_start=50, max_move=5)
    >>> controller.step(y_measured=19, y_wanted=20), controller.step(19, 20)
    (52.0, 52.2)
    """

    _leads, _tick = (0,), 1

    def __init__(self, gain: float, integral_time: float, **limits: Any) -> None:
        super().__init__(gain, integral_time, 0.0, **limits)


def _chosen(value: int | str | None, role: str, names: list[str]) -> int:
    if value is None and len(names) > 1:
        raise ValueError(f"A PID has one input and one output. Pass {role}=, one of {names}.")
    return checks.column(0 if value is None else value, role, names)


def _controller(z: Any, gain: Any, integral: Any, derivative: Any) -> Any:
    """The transfer function of `PID.step`, with times in samples, on a reading a sample old."""
    braking = derivative * (z - 1) / (z + derivative / _FILTER * (z - 1))
    return gain * (1 + 1 / (integral * (z - 1)) + braking) / z


class _Path:
    """Frequency responses from one input to one output: the model's, then each plausible one's."""

    def __init__(self, linear: Linearisation, output: Any, input: Any) -> None:
        self.linear, self.row = linear, _chosen(output, "output", linear.output_names)
        self.column = _chosen(input, "input", linear.input_names)
        self.output, self.input = linear.output_names[self.row], linear.input_names[self.column]
        self.step = read_steps(linear)[self.output, self.input]
        systems = [linear, *linear.plausible]
        slowest = min(linear.time_constant, 1e4) + linear.probe.dynamics.reach + 1
        resonances = np.angle(np.concatenate([each.lags for each in systems]))
        grid = np.geomspace(1e-3 / slowest, np.pi, _FREQUENCIES)
        self.angles = np.union1d(grid, resonances[resonances > grid[0]])
        self.z = np.exp(1j * self.angles)
        self.plants = np.array([self.response(each, self.angles) for each in systems])
        self.denominators = np.array([(1 - s.lags[:, None] / self.z).prod(axis=0) for s in systems])

    def response(self, linear: Linearisation, angles: np.ndarray) -> np.ndarray:
        return linear.transfer(np.exp(1j * angles))[:, self.row, self.column]

    def robust(self, settings: np.ndarray, models: slice, most: float = np.inf) -> np.ndarray:
        """Whether each loop has a peak sensitivity within ``most``, and is stable (Nyquist)."""
        distance = 1 + self.plants[models] * _controller(self.z, *settings[..., None])
        passed = 1 / abs(distance).min(axis=1) <= most
        characteristic = (distance * self.denominators[models])[passed] * (1 - 1 / self.z)
        turns = np.unwrap(np.angle(characteristic))
        passed[passed.copy()] = (abs(turns[:, [0, -1]]) < np.pi / 2).all(axis=1)
        return passed

    def best(self, leads: tuple[float, ...], speed: float) -> np.ndarray:
        """Gain, integral and derivative time with the most integral action within the limits."""
        linear, most = self.linear, 1 + 0.7 * speed  # at speed 1, as robust as Skogestad's SIMC
        steady = (self.plants * self.denominators)[:, :1].real  # has the sign of the gain
        sign = np.sign(steady[0, 0])
        if not sign or (sign * interval(steady[1:], 2 * _SAFE - 1) <= 0).any():
            raise self.refusal("The gain is unknown, even in its sign")
        lag = self.step.time_constant if np.isfinite(self.step.gain) else np.inf
        # As in SIMC, the integral cancels the lag, unless a load would then linger.
        at = np.flatnonzero(self.angles < 1)[::2].repeat(len(leads))
        integral = np.fmin(lag, 4 / self.angles[at]).clip(1)
        derivative = np.resize(leads, len(at)) / self.angles[at]
        times = integral + derivative, integral * derivative / (integral + derivative)
        gain = sign / abs(self.plants[0, at] * _controller(self.z[at], 1, *times))
        noise = linear.model.disturbance_[self.row].noise / linear.probe.x_scale[self.column]
        restless = noise * abs(gain * _controller(-1, 1, *times))
        calm = restless <= speed * np.where(derivative, _RESTLESS_BY_DERIVATIVE, _RESTLESS)
        # A log can seldom tell a second lag from a dead time, so only a derivative may count on it.
        hasty = self.angles[at] * (self.step.dead_time + 0.5) > _CROSSOVER * speed**0.5
        candidates = np.array([gain, *times])[:, calm & ~(hasty & (derivative == 0))]
        candidates = candidates[:, np.argsort(-abs(candidates[0]) / candidates[1])]
        for batch in np.array_split(candidates, candidates.shape[1] // 50 + 1, axis=1):
            for settings in batch.T[self.robust(batch, slice(1), most)]:
                if self.robust(settings[:, None], slice(1, None), 2 * most).mean() >= _SAFE:
                    return settings
        raise self.refusal(f"No loop at this speed is robust on {_SAFE:.0%} of plausible models")

    def refusal(self, cause: str) -> ValueError:
        name, output = self.input, self.output
        at = amount(self.linear.model, name, self.linear.point[name])
        return ValueError(
            f"{cause}, from {name} to {output} at {at}, so no tuning is safe. Measure larger "
            f"steps of {name} up and down from there, each held until {output} has clearly moved, "
            "and fit again. un.control.next_experiment(model, samples) plans such a test."
        )

    def trial(self, gain: float, integral: float, derivative: float) -> tuple[Any, Any, Any]:
        from scipy.signal import lfilter  # slow to import

        linear, row, column = self.linear, self.row, self.column
        lag, wait = np.nan_to_num(self.step[1:3])
        time = np.arange(2 * int(min(15 * (wait + 2) + 3 * lag, 1500)))
        wanted = _TRIAL * linear.probe.y_scale[row] * (time >= len(time) // 40)
        load = np.sign(gain) * _TRIAL * linear.probe.x_scale[column] * (time >= len(time) // 2)
        # Each part as its pulse response, so that a product is a convolution.
        acting, smoothing = gain * np.where(time, 1 / integral, 1), derivative / _FILTER
        braking = gain * derivative * lfilter([1, -1], [1 + smoothing, -smoothing], time == 0)
        answer, x, y = np.r_[0, acting + braking], [], []
        for each in (linear, *linear.plausible):
            plant = each.pulse(len(time))[: len(time), row, column]
            loop = lfilter(answer, 1, plant) + (time == 0)
            moved = lfilter([1], loop, lfilter(acting, 1, wanted) + load)
            x.append(moved - load)
            y.append(lfilter(plant, 1, moved))
        x_rest, y_rest = linear.point[self.input], linear.point[self.output]
        return y_rest + wanted, x_rest + np.array(x), y_rest + np.array(y)

    def margins(self, settings: np.ndarray) -> tuple[float, float]:
        """The phase and gain margins that lie nearest to instability."""

        def loop(angles: np.ndarray) -> np.ndarray:
            return self.response(self.linear, angles) * _controller(np.exp(1j * angles), *settings)

        def where(function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
            """The loop's response wherever this function of it changes sign."""
            angles = self.angles
            for parts in (30, 30, 1):
                i = np.flatnonzero(np.diff(function(loop(angles)) > 0))
                angles = np.linspace(angles[i], angles[i + 1], parts).T.ravel()
            return loop(angles)

        phases = np.degrees(np.angle(-where(lambda response: abs(response) - 1)))
        real = np.append(where(np.imag), loop(self.angles[-1:])).real
        gain = min(-1 / real[real < 0], key=lambda gain: abs(np.log(gain)), default=np.inf)
        return float(min(phases, key=abs, default=np.inf)), float(gain)
