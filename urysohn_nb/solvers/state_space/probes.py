"""Runs of a fitted system on inputs that the record did not have."""

import numpy as np

from urysohn_nb.core.signals import ages
from urysohn_nb.solvers.state_space.free_run import FreeRun

_REPLAYED = 2000
_HOLD = 1000  # samples for which each input is held
_LOST = 200.0  # standard deviations
_GROWING = 1.2  # from the first half of a hold to the second
_FAR = 5.0  # times the largest output of the training run
_NUDGE, _NUDGE_GROWTH = 1e-6, 3.0  # two slow lags in a row double it, from one half to the other
_START_SLACK = 2.0  # a record may start from an input somewhat beyond those that it shows


@np.errstate(all="ignore")
def drift_distance(run: FreeRun) -> float:
    """How far a system is from what its input could have brought about: a sum of squares.

    Far from that, it follows a drift of the record in disguise.
    """
    return _start_distance(run) + _balance_distance(run)


def _balance_distance(run: FreeRun) -> float:
    """From mid-range to the input that holds each integrator still, in half ranges."""
    system, slopes, x = run.system, run.mean_slopes, run.data.x
    held, moving = system.integrators, slice(system.integrators, system.order)
    settling = np.linalg.lstsq(
        np.eye(system.order - held) - slopes[moving, moving], slopes[moving, system.order :]
    )[0]
    rates = (slopes[:held, system.order :] + slopes[:held, moving] @ settling)[
        -1:
    ]  # of the first in a chain
    middle, half = (x.max(axis=0) + x.min(axis=0)) / 2, np.ptp(x, axis=0) / 2
    return float(np.sum((rates @ np.r_[middle, 1] / (np.abs(rates[:, :-1]) @ half + 1e-100)) ** 2))


def _start_distance(run: FreeRun) -> float:
    """How far the initial states lie from any that the input could have left."""
    system, x, held = run.system.without_integration(), run.data.x, run.system.integrators
    if system.order == held:
        return 0.0
    lead = int(5 * run.time_constant)  # for it to come to rest
    probe = np.r_[np.tile(x[0], (lead + 1, 1)), x]
    states = system.run(probe, np.array([0, len(probe)]), run.initial[:1])[0][
        lead:, held : system.order
    ]
    if not np.abs(states).max() < _FAR * _LOST:
        return np.inf
    away = run.initial[:, held:] - states.mean(axis=0)
    spread = np.cov(states.T, bias=True) + np.outer(*2 * [states[0] - states.mean(axis=0)])
    spread = _START_SLACK**2 * spread + 1e-3 * np.eye(away.shape[1])
    return float(np.vdot(away.T, np.linalg.solve(spread, away.T)))


def _hangs_on_its_start(run: FreeRun) -> bool:
    """Whether a nudge to the initial state keeps growing, so that only the fitted one will do."""
    system, data, held = run.system, run.data, run.system.integrators
    nudged = run.initial + _NUDGE * (np.arange(system.order) >= held)
    moved = system.run(data.x, data.edges, nudged)[0][:, : system.order] - run.states
    sizes = np.linalg.norm(moved[:, held:], axis=1)
    late = 2 * ages(data.lengths) > data.lengths.repeat(data.lengths)
    return not sizes[late].max(initial=0) <= _NUDGE_GROWTH * sizes[~late].max()


def stays_bounded(run: FreeRun) -> bool:
    """Whether the output stays near its trained range on other inputs from within theirs.

    These are the training input backwards, and steps that are held. A plant with a high gain may
    go far on a held input, so an output that has stopped growing passes there. So does a steady
    ramp, if the run itself shows a state that is too slow to settle in that time.
    """
    if _hangs_on_its_start(run):
        return False
    x, system = run.data.x, run.system.without_integration()
    # Inputs that did occur together: the lowest, the highest, and between, of each in turn.
    ranks = np.linspace(0, len(x) - 1, 7).astype(int)[[3, 5, 1, 6, 3, 0, 6, 0]]
    levels = x[np.argsort(x, axis=0)[ranks].T.ravel()]
    held = np.repeat(levels, _HOLD, axis=0)
    probe = np.r_[held, x[:_REPLAYED][::-1]]
    edges = np.array([0, len(held), len(probe)])
    y = system.run(probe, edges, np.zeros((2, system.order)))[1]
    holds = y[: len(held)].reshape(len(levels), _HOLD, -1)
    early, late = np.abs(holds).reshape(len(levels), 2, -1).max(axis=2).T
    sound = (late < _FAR * np.abs(run.data.y).max()) | (late < _GROWING * early)
    if run.time_constant < _HOLD / 4:
        return bool(sound.all() and np.abs(y).max() < _LOST)
    first, second = np.abs(np.diff(holds[:, [0, _HOLD // 2, -1]], axis=1)).max(axis=2).T
    return bool((sound | (second < _GROWING * first)).all() and np.isfinite(y).all())
