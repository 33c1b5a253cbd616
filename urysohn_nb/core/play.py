"""Play in a `System`: a state v that a signal drags along, ``v += f(signal - v)``, f flat at 0."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from urysohn_nb.core.system import LoopTable, System

_DEAD_ZONE = np.array([-2.0, 0.0, 0.0, 2.0])  # flat over the middle third of the table
_STILL = 0.1  # a state that moves by less than this share of its usual pace stands still


class Play(NamedTuple):
    table: int
    slack: float  # half of its width, along the table
    taken_up: LoopTable  # the straight line that the table is without it


def with_play(system: System, source: np.ndarray, width: float) -> System:
    """With a last state that stays within ``width`` of ``source @ [state; inputs; 1]``."""
    larger = system.with_state(np.zeros(system.matrix.shape[1]), 1.0)
    direction = np.insert(source, system.order, -1.0) / (3 * width)
    column = width * np.eye(len(larger.matrix))[system.order]
    return larger.with_table(LoopTable(direction, _DEAD_ZONE, 2, smoothing=1e-8), column)


def began_as_play(table: LoopTable) -> bool:
    """Whether it has the form that `with_play` gave it, whatever a fit has made of it since."""
    return table.order == 2 and len(table.cells) == len(_DEAD_ZONE)


def behind_play(system: System, index: int, width: float) -> System:
    """The same linear system, with play in front of one input."""
    larger = with_play(system, np.eye(system.reads)[system.order + index], width)
    matrix, column = larger.matrix.copy(), larger.order + index
    matrix[:, column] = 0.0
    return replace(larger, matrix=matrix + np.outer(larger.matrix[:, column], matrix[system.order]))


def plays(system: System) -> Iterator[Play]:
    """The tables of straight pieces on whose inner ones a state stands still.

    A fit mixes the states and tilts the tables, so it is the poles that tell.
    """
    moving, tables = slice(system.integrators, system.order), system.tables
    slopes = [np.diff(table.cells) / np.diff(table.nodes) for table in tables]
    outer = np.array([each[[0, -1]].mean() for each in slopes])
    feeds, reads = system.matrix[moving, system.reads :], system.directions[:, moving]
    pace = np.eye(len(feeds)) - system.matrix[moving, moving] - feeds * outer @ reads
    for index in (index for index, table in enumerate(tables) if table.order == 2):
        loop_gain = reads[index] @ np.linalg.pinv(pace) @ feeds[:, index]
        still = abs(1 - (slopes[index] - outer[index]) * loop_gain) < _STILL
        if still.any() and not still[[0, -1]].any():
            table = tables[index]
            line = table.cells[[0, -1]].mean() + outer[index] * table.nodes
            yield Play(index, still.mean(), replace(table, cells=line))


def without_play(system: System) -> System:
    for play in list(plays(system)):
        system = system.replacing(play.table, play.taken_up)
    return system


def input_plays(system: System) -> np.ndarray:
    """How far each input may move from the middle of its play before it acts."""
    widths = np.zeros(system.inputs)
    for play in plays(system):
        direction = abs(system.directions[play.table])
        # The state cancels the input there; play behind an output is not an input's.
        if (direct := direction[system.order : -1]).max() > direction[: system.order].max() / 2:
            widths[direct.argmax()] = play.slack / direct.max()
    return widths
