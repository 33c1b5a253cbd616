"""A steady cycle in the output, such as day and night or the hum of the mains.

A model can follow one only with a pair of poles that ring for ever, and then reads as unstable.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from urysohn_nb.control.arguments import time_in_words
from urysohn_nb.control.linear import stepped
from urysohn_nb.core.records import Records, record_spans
from urysohn_nb.core.signals import ages
from urysohn_nb.logs.finding import Finding


def _poles(model: Any, records: Records) -> tuple[np.ndarray, np.ndarray]:
    """One of each pair; and which swing within the longest record, but do not fade in it."""
    poles, samples = stepped(model).lags.astype(complex), records.lengths.max()
    poles = poles[poles.imag >= 0]
    swings = np.angle(poles) * samples > 2 * np.pi
    return poles, swings & (abs(abs(poles) - 1) * samples < 1)


def cycle_periods(model: Any, records: Records) -> np.ndarray:
    """In samples."""
    poles, lasting = _poles(model, records)
    return 2 * np.pi / np.angle(poles[lasting])


def without_cycles(model: Any, records: Records) -> Records:
    """What a run from rest leaves is a mixture of the model's modes. The lasting ones go."""
    (poles, lasting), y = _poles(model, records), records.outputs.astype(float)
    errors = y - model.predict(records.x, None, records.lengths).reshape(y.shape)
    modes = np.append(poles / abs(poles).clip(1), 1.0) ** ages(records.lengths)[:, None]
    modes, cyclic = np.c_[modes.real, modes.imag], np.tile(np.append(lasting, False), 2)
    for column, left, disturbance in zip(y.T, errors.T, model.disturbance_, strict=True):
        white = np.nan_to_num(disturbance.whiten(np.c_[modes, left], records.lengths))
        for rows in (slice(*span) for span in record_spans(records.lengths)):
            sizes = np.linalg.lstsq(white[rows, :-1], white[rows, -1])[0]
            column[rows] -= modes[rows] @ (sizes * cyclic)
    return replace(records, y=y.reshape(records.y.shape))


def finding(periods: np.ndarray, sample_time: float | None) -> Finding:
    listed = " and every ".join(time_in_words(period, sample_time) for period in periods)
    return Finding(
        "cycle",
        f"The output has a steady swing, every {listed}, that no model explains by the input. The "
        "fits and the ranking are without it, and the bands allow for it.",
        "To predict it too, give its cause, or its sine and cosine, as further inputs. If the "
        "input repeats in step with it, it may be a harmonic: record random steps instead.",
        {"periods": periods.tolist()},
    )
