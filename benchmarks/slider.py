"""The kernel's side of one slider move in FilterLab: fit, predict, build and serialise."""

import statistics
import time

import urysohn_nb as un


def slider_move_seconds(moves: int = 60) -> float:
    """The median time of a move of the learning rate, each to a new value, at the default size."""
    lab = un.widgets.FilterLab()
    seconds = []
    for move in range(moves):
        started = time.perf_counter()
        lab.set(learning_rate=0.2 + 0.7 * move / moves)
        seconds.append(time.perf_counter() - started)
        if lab.message:
            raise RuntimeError(f"The lab drew no clean picture: {lab.message}")
    return statistics.median(seconds)
