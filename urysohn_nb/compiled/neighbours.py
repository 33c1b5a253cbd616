"""The weighted average of Simplex."""

import math

import numpy as np

from urysohn_nb.compiled.jit import jit


@jit
def average(
    distances: np.ndarray, rows: np.ndarray, own: np.ndarray, count: int, outcomes: np.ndarray
) -> np.ndarray:
    """Each query's first `count` rows other than its own, weighted by exp(-d / d_nearest)."""
    result = np.zeros((len(rows), outcomes.shape[1]))
    for query in range(len(rows)):
        used, total, nearest = 0, 0.0, 0.0
        for k in range(rows.shape[1]):
            row, distance = rows[query, k], distances[query, k]
            if row == own[query] or used == count:
                continue
            if used == 0:
                nearest = distance
            # Beside an exact match, only other exact matches count.
            weight = 1.0 if distance == nearest else math.exp(1.0 - distance / nearest)
            used, total = used + 1, total + weight
            for series in range(outcomes.shape[1]):
                result[query, series] += weight * outcomes[row, series]
        for series in range(outcomes.shape[1]):
            result[query, series] /= total
    return result
