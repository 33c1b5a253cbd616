"""Noise on an input's reading, which the plant never felt.

A fit takes the plant's indifference to it for a slower lag, a lower gain, or play in the valve.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from urysohn_nb.core import checks
from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import bridged
from urysohn_nb.logs.finding import Finding

_STRETCH = 2000  # samples to a tree, so that the time stays linear
_LEAST_STEP = 25  # squared median moves that it must explain; noise alone seldom gives 15


def _as_steps(x: np.ndarray) -> np.ndarray:
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    rows = np.arange(len(x))[:, None]
    tree = DecisionTreeRegressor(min_impurity_decrease=_LEAST_STEP / len(x), random_state=0)
    return tree.fit(rows, x).predict(rows)


def _denoised(x: np.ndarray, measured: np.ndarray) -> np.ndarray:
    moves = np.diff(x[measured])
    if np.sum(moves[1:] * moves[:-1] < 0) <= len(moves) / 2:  # noise mostly turns back
        return x
    level, move = np.nanmean(x), np.median(abs(moves))
    stretches = np.array_split((bridged(x) - level) / move, len(x) // _STRETCH + 1)
    steps = level + move * np.concatenate([_as_steps(each) for each in stretches])
    is_excitation = np.nanvar(x - steps) > np.var(steps)
    return x if is_excitation else np.where(np.isnan(x), np.nan, steps)


def as_felt(records: Records) -> Records | None:
    """With the steps behind each input that jitters; None if none does."""
    measured: Any = records.readings.any(axis=1)
    x = np.column_stack([_denoised(read, measured) for read in records.x.astype(float).T])
    if np.array_equal(x, records.x, equal_nan=True):
        return None
    # The last two rows are given up, to keep every reading inside the model's trained range.
    y = records.y.astype(float)
    x[-2:], y[-2:] = checks.value_range(records.x, "x").T, np.nan
    return replace(records, x=x, y=y)


def findings(read: Records, felt: Records, names: tuple[str, ...]) -> Iterator[Finding]:
    sizes = np.nanstd((read.x - felt.x)[felt.readings.any(axis=1)], axis=0)
    for name, noise in zip(names, sizes.tolist(), strict=True):
        if noise:
            yield Finding(
                "noisy_input",
                f"{name!r} is read with a noise of about {noise:.2g}, which the output does not "
                "follow. The fits and the ranking are without it, and the bands allow for it.",
                "If the command to the plant was logged too, use that as the input.",
                {"input": name, "noise": noise},
                name,
            )
