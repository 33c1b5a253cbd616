"""How a model does on stretches of its records that it was fitted without."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from urysohn_nb.core import checks
from urysohn_nb.core.names import Names
from urysohn_nb.core.progress import checkpoint, progress
from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import ages
from urysohn_nb.core.threads import one_blas_thread

_STRETCHES = 8  # that are held out, two at a time: enough for a standard error of their errors
_LONG_RECORD = 4000  # readings, of which one quarter held out tells as much as all four of fewer


def is_long(records: Records) -> bool:
    return bool(records.readings.any(axis=1).sum() >= _LONG_RECORD)


def folds(records: Records) -> list[list[np.ndarray]]:
    """The stretches that each refit goes without. A record's first rows stay, to start its run."""
    measured = records.readings.any(axis=1)
    count = np.add.reduceat(measured.astype(int), np.flatnonzero(records.opening(1)))
    started = ages(count) >= np.repeat(count // (2 * _STRETCHES) + 1, count)
    stretches = np.array_split(np.flatnonzero(measured)[started], _STRETCHES)
    pairs = [stretches[first :: _STRETCHES // 2] for first in range(_STRETCHES // 2)]
    if not is_long(records):
        return pairs
    return [[part for rows in pairs[-1] for part in np.array_split(rows, _STRETCHES // 2)]]


def mean_squares(
    predict: Callable[[Records], Any], records: Records, fold: list[np.ndarray]
) -> np.ndarray:
    """Of the errors, (stretches, outputs). ``predict`` does not get the stretches' readings."""
    y = records.y.astype(float)
    y[np.concatenate(fold)] = np.nan
    with checks.collected(), one_blas_thread(), progress("", bar=False):
        run = predict(replace(records, y=y))
        checkpoint()  # a refit that was stopped half-way is no measure
    squares = np.ma.masked_invalid((records.y - run).reshape(len(y), -1)) ** 2
    return np.array([squares[rows].mean(axis=0).filled(np.nan) for rows in fold])


def usual_square(model: Any, records: Records, names: Names) -> np.ndarray:
    """Of each output's error, with the model fitted afresh for each fold; 0 if it never can be.

    It is a geometric mean, so that one fit that goes astray does not decide it.
    """

    def predict(seen: Records) -> np.ndarray:
        return model._learn(seen, names).predict(seen.x, seen.y, seen.lengths)

    squares, parts = [np.full(records.outputs.shape[1], np.nan)], folds(records)
    with progress("Refitting for the band") as report:
        for done, fold in enumerate(parts, 1):
            with suppress(ValueError):  # too few rows, or it diverges
                squares.extend(mean_squares(predict, records, fold))
            report(done / len(parts))
    return np.exp(np.ma.log(np.ma.masked_invalid(squares)).mean(axis=0)).filled(0)
