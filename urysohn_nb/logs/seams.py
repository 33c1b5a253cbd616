"""Where runs were laid end to end, or rows were cut out, and nothing in the log says so."""

from dataclasses import replace

import numpy as np

from urysohn_nb.core.hyperparameters import DECISIVE
from urysohn_nb.core.records import Records
from urysohn_nb.logs.outliers import lone_leaps
from urysohn_nb.logs.quick_fit import Examined, evidence_of_lags


def seam_rows(log: Records, *rivals: Records) -> np.ndarray:
    """Those at which an output leaps, if the evidence is for a new start of the plant there.

    That competes with the log as it stands, with a moved level, and with any other ``rivals``.
    """
    leaps = np.column_stack([lone_leaps(each) for each in Examined.each_output(log)])
    rows = np.flatnonzero(leaps.any(axis=1))
    if not (len(rows) and (np.fmin.reduce(log.x) < np.fmax.reduce(log.x)).any()):
        return rows[:0]
    runs = log.split(rows)
    rivals += log, replace(runs, y=log.outputs - leaps.cumsum(axis=0))
    lead = evidence_of_lags(runs) - max(map(evidence_of_lags, rivals))
    return rows if lead > DECISIVE else rows[:0]
