"""The search space: the candidates that each round starts from, given what is known by then."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from urysohn_nb.core.signals import distinct, one_or_each, shows_bend
from urysohn_nb.models.operators.cascade import Cascade
from urysohn_nb.models.operators.fading import FadingUrysohn
from urysohn_nb.models.operators.urysohn import Urysohn
from urysohn_nb.models.state_space import StateSpace
from urysohn_nb.models.state_space.process_model import ProcessModel
from urysohn_nb.models.tree import UrysohnTree
from urysohn_nb.search.ranking import Task

_LEVELS = 8  # of a first curve: five cubic pieces follow a valve, and cost little if it is straight
_UNSEEN = 1e-3  # the share of a response's energy that a window of lags may leave at either end
_TREE_MEMORY, _TREE_ROWS = 16, 300_000  # a tree's time grows with both: its lags, and rows learned


def delay_setting(task: Task, found: Any = "auto") -> Any:
    if task.known.delay is not None:
        return one_or_each(task.known.delay)
    return found if isinstance(found, str) else one_or_each(np.maximum(found, task.least_delay))


def _levels(task: Task, wanted: int = _LEVELS) -> np.ndarray:
    """Never more than an input has values, and straight where no bend could show."""
    inputs = task.records.x.astype(float).T
    return np.array([min(len(distinct(x)), wanted) if shows_bend(x) else 2 for x in inputs])


def _may_bend(task: Task) -> bool:
    return bool(_levels(task).max() > 2)


def lags(task: Task, integrators: int) -> Iterator[Any]:
    """Straight process models, of which each has all that the one before has."""
    for count, lead in [(1, False), (2, False), (2, True)][: 3 - integrators]:
        yield ProcessModel(count, delay=delay_setting(task), lead=lead, integrators=integrators)


def curved_lags(task: Task) -> Iterator[Any]:
    """Two that follow most plants, with an integrator and without."""
    return (ProcessModel(2, _LEVELS if _may_bend(task) else 2, integrators=n) for n in (0, 1))


def roomier(task: Task, play: bool) -> dict[str, Any]:
    """Settings of a process model: two lags for each input, and a curve unless it has play."""
    return {"lags": 2, "levels": _LEVELS if _may_bend(task) and not play else 2, "shared": False}


def bends(task: Task, integrates: bool) -> Iterator[dict[str, Any]]:
    """Settings that make a process model nonlinear: a valve's curve, its play, a sensor's curve."""
    if _may_bend(task):
        yield from ({"levels": _LEVELS}, {"play": True})
        if len(task.least_delay) == 1 and not integrates:
            yield {"levels": _LEVELS, "curve_last": True}


def fading_table(task: Task) -> Any:
    return FadingUrysohn(levels=6 if _may_bend(task) else 2, delay=delay_setting(task))


def window(task: Task, table: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each input's dead time and memory, as a fitted fading table shows them."""
    ends = []
    for kernel in table._operator.tables:
        energy = np.cumsum(kernel.var(axis=1))
        ends.append(np.searchsorted(energy, energy[-1] * np.array([_UNSEEN, 1 - _UNSEEN])))
    first, last = table.delay_ + np.transpose(ends)
    first = np.broadcast_to(delay_setting(task, first), len(ends))
    return first, (last - first + 1).clip(1)


def state_space(task: Task, delay: np.ndarray, **settings: Any) -> Any:
    return StateSpace(delay=delay_setting(task, delay), disturbance=True, **settings)


def operators(task: Task, delay: np.ndarray, memory: np.ndarray, most: float) -> Iterator[Any]:
    """Plain tables over the window: a straight one, a curved one, and one where inputs interact.

    Only those of at ``most`` so many coefficients.
    """
    rest = {"delay": delay_setting(task, delay), "disturbance": True}
    for levels in dict.fromkeys(map(tuple, (_levels(task, 2), _levels(task)))):
        if memory @ levels <= most:
            yield Urysohn(one_or_each(memory), one_or_each(levels), **rest)
    if len(delay) > 1 and memory.max() * 2 ** len(delay) <= most:
        yield Urysohn(int(memory.max()), 2, coupling="joint", **rest)


def cascades(task: Task, delay: np.ndarray, memory: np.ndarray, most: float) -> Iterator[Any]:
    """A filter and a curve; a curve between two filters; two tables."""
    if 3 * memory.sum() >= most:
        return
    delays = delay_setting(task, delay)

    def first(sizes: np.ndarray, levels: int) -> Any:
        return Urysohn(one_or_each(sizes), one_or_each(_levels(task, levels)), delay=delays)

    curve, half = Urysohn(1, 2 * _LEVELS), memory // 2 + 2
    yield Cascade([first(memory + 2, 2), curve], disturbance=True)
    if memory.max() > 2:
        yield Cascade([first(half, 2), curve, Urysohn(int(memory.max()), 2)], disturbance=True)
    if 1 < memory.max() <= _TREE_MEMORY:
        yield Cascade([first(half, _LEVELS), Urysohn(int(half.max()), _LEVELS)], disturbance=True)


def tree(task: Task, memory: int) -> Iterator[Any]:
    if memory * max(task.records.x.shape[1], 1) > 1 and memory <= _TREE_MEMORY:
        passes = int(np.clip(_TREE_ROWS // len(task.records), 10, 50))
        yield UrysohnTree(passes=passes, memory=memory, random_state=0)


def one_step_models(task: Task) -> Iterator[Any]:
    """Operators that read the measured past: for a series, or a plant that no free run follows."""
    few = len(distinct(task.records.y.astype(float)))
    for order in (1, 2, 4):
        for levels in dict.fromkeys((2, min(_LEVELS, few))):
            rest: Any = {"feedback": order, "basis": "cubic" if levels >= 4 else "linear"}
            if task.records.x.shape[1]:
                yield Urysohn(order + 1, levels, delay=delay_setting(task, 0), iterations=0, **rest)
            else:
                yield Urysohn(1, levels, **rest)
