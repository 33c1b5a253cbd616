"""A gain, one or two lags and a dead time for each input: the model that a step test is read as."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from urysohn_nb.compiled.recurrences import dragged
from urysohn_nb.core import checks
from urysohn_nb.core.hyperparameters import Prior
from urysohn_nb.core.names import Names
from urysohn_nb.core.play import behind_play
from urysohn_nb.core.records import Records, record_spans
from urysohn_nb.core.system import LoopTable, System
from urysohn_nb.export.archive import Archive
from urysohn_nb.models.base import Model
from urysohn_nb.models.posterior import Exact
from urysohn_nb.models.state_space import StateSpace, structure
from urysohn_nb.models.state_space.estimator import Standardised
from urysohn_nb.solvers.marginal import Draw, Response, Settling
from urysohn_nb.solvers.online import LearningCurve
from urysohn_nb.solvers.state_space.free_run import FreeRun

_SCALED_SAMPLES = 5000  # over which the states are given a variance of 1
_LONG_LEAD = 4  # times its lags: an integrator's, as of a boiler's swell
_USUAL_PLAY = -2.5  # its logarithm, in half ranges of the input


@dataclass(frozen=True)
class Lags(Response):
    """Its hyperparameters are the logarithms of a time and, with two lags, of their damping.

    The time is the sum of the two time constants and of their geometric mean, which a record
    fixes well whether the plant rings or creeps. A lead follows, as a share of that time.
    Last come the logarithm of any play, and where in it each record starts, from -1 to 1.
    """

    slowest: float  # time constant, also of a swing's fading: anything slower is an integrator
    count: int
    lead: bool = False
    play: bool = False
    curve_last: bool = False
    shared: bool = False
    integrates: bool = False
    few_columns = True

    def prior(self, samples: int) -> Prior:
        time = np.log(samples) / 2 - self.integrates, 2, -3, np.log(self.slowest)
        damping = {"damping": (0, 1, -4.5, 2.5)} if self.count == 2 else {}
        lead = {"lead": (0, 1, -3, 3) if self.integrates else (0, 1, -10, 10)} if self.lead else {}
        play = {"play": (_USUAL_PLAY, 1, -7, -0.3), "start": (0, 0.8, -1, 1)} if self.play else {}
        return Prior.of(time=time, **damping, **lead, **play)

    def trials(self, samples: int) -> list[list[float]]:
        return [own + [_USUAL_PLAY, 0.0] * self.play for own in self._lag_trials(samples)]

    def _lag_trials(self, samples: int) -> list[list[float]]:
        times = np.log(np.geomspace(0.5, samples / 3, 5))
        if self.count == 1:
            return [[time] for time in times]
        # A resonance is found only from near its period.
        ringing = [[time, -1.5] for time in np.arange(0, np.log(samples / 15), 0.5)]
        plain = [[time, 0.0] for time in times] + ringing
        if not self.lead:
            return plain
        shares = (-1.2, -0.6, 0.6, 1.2) if self.integrates else (-0.6, 0.6)
        leads = [[time, 0.5, lead] for time in times[1 - self.integrates :][:4] for lead in shares]
        return [[*own, 0.0] for own in plain] + leads

    def tails(self, own: np.ndarray) -> Iterator[list[float]]:
        quick = self.settling(own).slow
        times = np.geomspace(4 * quick, self.slowest / 2, 4) if self.lead > self.integrates else ()
        for slow in times:
            mean = np.sqrt(quick * slow)
            time, damping = quick + slow + mean, (quick + slow) / (2 * mean)
            for share in 0.25, 0.5:  # of the gain, that takes the slow path
                lead = (slow + share * (quick - slow)) / time
                yield [np.log(time), np.log(damping), lead, *own[3:]]

    def _rates(self, own: Any) -> np.ndarray:
        """The poles in continuous time."""
        if self.count == 1:
            return np.array([-np.exp(-own[0])])
        time, damping = np.exp(own[:2])
        apart = np.sqrt(complex(damping**2 - 1))
        rates = (1 + 2 * damping) / time * np.array([apart - damping, -apart - damping])
        return rates - max(rates[0].real + 1 / self.slowest, 0)

    def denominator(self, own: Any) -> np.ndarray:
        first, *second = np.exp(self._rates(own))
        return np.real([1, -first - second[0], first * second[0]] if second else [1, -first])

    def settling(self, own: np.ndarray) -> Settling:
        slow, *quick = -1 / self._rates(own).real
        # A lead that cancels the slow lag leaves no slow start either, to pass for a drift.
        share = min(abs(1 - self._lead(own) / slow), 1)
        return Settling(slow, slow if self.integrates else sum(quick) + 1e-3, share)

    def _lead(self, own: Any) -> float:
        """An integrator's is an angle, so a fit can pass through a plain lag to either sign."""
        share = own[2] if self.lead else 0.0
        return (_LONG_LEAD * np.tan(share) if self.integrates else share) * np.exp(own[0])

    def slack(self, own: Any) -> tuple[float, float]:
        """Half of the play's gap, and how far from its middle each record starts."""
        return np.exp(own[-2]), np.exp(own[-2]) * own[-1]

    def mixture(self, delay: float, own: Any) -> np.ndarray:
        """Of the lags' newest outputs: what is left of the delay, and the lead."""
        late, lead = delay % 1, self._lead(own)
        return np.convolve([1 - late, late], [1 + lead, -lead])[: self.count + 1]

    def columns(
        self, shapes: np.ndarray, lengths: np.ndarray, delay: float, own: Any
    ) -> np.ndarray:
        from scipy.signal import lfilter  # slow to import

        whole, denominator = int(delay), self.denominator(own)
        numerator = denominator.sum() * self.mixture(delay, own)
        out = np.empty_like(shapes)
        for start, stop in record_spans(lengths):
            part, given = out[start:stop], shapes[start:stop]
            if self.play:
                width, offset = self.slack(own)
                given = dragged(given[:, 0].copy(), width, given[0, 0] + offset)[:, None]
            part[:] = given[0]
            if len(part) > whole:
                moved = given[: len(part) - whole] - given[0]
                part[whole:] += lfilter(numerator, denominator, moved, axis=0)
            if self.integrates:
                np.cumsum(part, axis=0, out=part)
        return out


class ProcessModel(Exact, StateSpace):
    """Each input passes a curve, a dead time and one or two lags, and the results add up.

    It has few numbers, each with a prior, so it suits short and disturbed records. Once fitted it
    is a `StateSpace`. `urysohn_nb.control.describe` reads off its gains and times.

    Parameters
    ----------
    lags : 1 or 2
        Two lags may also ring.
    levels : int, or one for each input
        The cells of the input's curve; with 2 it is straight.
    delay : "auto" or a number, or one for each input
        ``x[i]`` first shows in ``y[i + delay]``, so a plain lag has 1. It need not be whole.
    lead : bool
        With two lags: whether it may overshoot, first move the wrong way, or have a slow tail.
    play : bool
        With straight curves: whether each input acts only once it has crossed a gap, as a worn
        valve does. ``play_`` is then half of that gap.
    curve_last : bool
        Whether each curve comes after the lags, as a sensor's does, and not before, as a valve's.
    shared : bool
        Whether all inputs pass the same lags, as the heat flows into one room do.
    integrators : 0 or 1
        With 1, the output adds up what the lags give.
    disturbance : bool
        Whether the output may also wander by itself. If not, the noise is taken as white.
    loss : "squared" or "robust"
        "robust" gives no weight to readings far from the fit.
    sample_time : float, optional
        Seconds between samples; by default as a time index gives them.

    Examples
    --------
    >>> import numpy as np, urysohn_nb as un
    >>> from scipy.signal import lfilter
    >>> random = np.random.default_rng(0)
    >>> x = random.uniform(0, 1, 15).repeat(40)
    >>> y = lfilter([0] * 7 + [0.3], [1, -0.9], x) + random.normal(0, 0.02, 600).cumsum()
    >>> un.ProcessModel().fit(x, y).delay_.round()
    array([7.])
    """

    _several_outputs = False
    # It takes no start, as it has no states and tables to go on from.
    fit = Model.fit  # type: ignore[assignment]

    def __init__(
        self,
        lags: int = 1,
        levels: Any = 2,
        *,
        delay: Any = "auto",
        lead: bool = False,
        play: bool = False,
        curve_last: bool = False,
        shared: bool = False,
        integrators: int = 0,
        disturbance: bool = True,
        loss: str = "squared",
        sample_time: float | None = None,
    ) -> None:
        self.lags = lags
        self.levels = levels
        self.delay = delay
        self.lead = lead
        self.play = play
        self.curve_last = curve_last
        self.shared = shared
        self.integrators = integrators
        self.disturbance = disturbance
        self.loss = loss
        self.sample_time = sample_time

    @property
    def delay_(self) -> np.ndarray:
        """Each input's delay in samples, which need not be whole."""
        return vars(self).get("_delay", self.dynamics_.delays.astype(float))

    @property
    def _kind(self) -> str:
        return "linear" if np.max(self.levels) == 2 and not self.play else "process"

    @property
    def _size(self) -> int:
        curves = self._structure.curves
        lags = (self.lags + self.lead + self.play) * (1 if self.shared else len(curves))
        return sum(curve.grid.levels for curve in curves) + lags + 1 + self.integrators

    def _pack(self, archive: Archive) -> None:
        super()._pack(archive)
        archive.arrays["fitted_delays"] = self.delay_

    def _unpack(self, archive: Archive, names: Names, curve: LearningCurve) -> None:
        super()._unpack(archive, names, curve)
        if "fitted_delays" in archive.arrays:
            self._delay = archive.array("fitted_delays", (len(names.inputs),))

    def _response(self, samples: int) -> Lags:
        integrators = checks.whole(self.integrators, "integrators", 0, most=1)
        lead, play, curve_last, shared = (
            checks.flag(getattr(self, name), name)
            for name in ("lead", "play", "curve_last", "shared")
        )
        lags = checks.whole(self.lags, "lags", 1 + lead, " with a lead" * lead, 2)
        if (play and np.any(np.not_equal(self.levels, 2))) or (curve_last and integrators):
            raise ValueError(
                "A ProcessModel has play only with levels=2, and curve_last only without an "
                "integrator. Fit a StateSpace, which can have both."
            )
        return Lags(2 * samples, lags, lead, play, curve_last, shared, bool(integrators))

    def _become(self, draw: Draw, records: Records, names: Names) -> None:
        structure.check_data(len(records), len(names.inputs), 1)
        order = (self.lags + self.play) * len(names.inputs) + self.integrators
        checks.whole(order, "lags × inputs", 1, most=structure.MOST_ORDER)
        signals = Standardised.of(records)
        part = signals.stretches(
            records.excerpt(_SCALED_SAMPLES), draw.delays.astype(np.int64), held=True
        )
        response: Any = self._structure.response
        system = self._system(response, draw, signals)
        # Each stretch starts at rest under its first input, and an integrator at its first reading.
        held, starts = system.integrators, part.edges[:-1]
        rest = system.run(
            part.x[starts], np.arange(len(starts) + 1), np.zeros((len(starts), system.order))
        )[0]
        moving = slice(held, system.order)
        driven = rest[:, system.order :] @ system.matrix[moving, system.order :].T
        initial = np.linalg.solve(
            np.eye(system.order - held) - system.matrix[moving, moving], driven.T
        ).T
        initial = np.c_[np.zeros((len(starts), held)), initial]
        for index, own in enumerate(draw.hyperparameters):
            if self.play and draw.coefficients[index].any():
                width = response.slack(own)[0] * np.ptp(signals.input_range[index]) / 2
                system = behind_play(system, index, width / signals.scales[index])
                initial = np.c_[initial, part.x[starts, index]]
        run = FreeRun.started(system, part) if held else FreeRun(system, part, initial)
        self._delay, self._disturbance = draw.delays, [draw.disturbance]
        self._adopt(run.tidied(), signals, draw.delays.astype(np.int64), names, settles=True)

    def _system(self, response: Lags, draw: Draw, signals: Standardised) -> System:
        """Each input that acts has its lags' last outputs for states. The next is ``z``.

        A signal is a row: its shares of [state; inputs; 1; table values].
        """
        curves = self._structure.curves
        held, scale = int(response.integrates), signals.scales[-1]
        acting = [index for index, own in enumerate(draw.coefficients) if own.any()]
        order = held + len(acting) * response.count
        one = order + len(curves)
        unit = np.eye(one + 1 + sum(curves[index].grid.levels > 2 for index in acting))
        matrix, tables = np.zeros((order + 1, len(unit))), []

        def through_curve(index: int, place: np.ndarray) -> np.ndarray:
            cells = curves[index].cells @ draw.coefficients[index] / scale
            if len(cells) == 2:
                return place * np.diff(cells) / 2 + unit[one] * cells.mean()
            tables.append(LoopTable(place[: one + 1], cells, curves[index].grid.order))
            return unit[one + len(tables)]

        for first, index in zip(range(held, order, response.count), acting, strict=True):
            (low, high), own = signals.input_range[index], draw.hyperparameters[index]
            x = signals.scales[index] * unit[order + index] + signals.centres[index] * unit[one]
            signal = (2 * x - (low + high) * unit[one]) / (high - low)  # from -1 to 1
            signal = signal if self.curve_last else through_curve(index, signal)
            denominator, lags = response.denominator(own), unit[first : first + response.count]
            z = denominator.sum() * signal - denominator[1:] @ lags
            matrix[first : first + response.count] = z, *lags[:-1]
            signal = response.mixture(draw.delays[index], own) @ [z, *lags]
            matrix[order] += through_curve(index, signal) if self.curve_last else signal
        if held:
            matrix[order, [0, one]] += 1.0, draw.drift / scale
            matrix[0] = matrix[order]
        matrix[order, one] += (draw.level - signals.centres[-1]) / scale
        return System(matrix, order, tuple(tables), held)
