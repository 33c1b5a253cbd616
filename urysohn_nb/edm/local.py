"""The two local rules. In both, ``own[i]`` is a library row that query i may not use."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from urysohn_nb.compiled import neighbours
from urysohn_nb.edm.embedding import Library

_TINY = np.finfo(float).tiny
_VALUES_AT_ONCE = 2**18


def _refuse_overflow(distances: np.ndarray) -> None:
    if np.isinf(distances).any():
        raise ValueError("The distances between states overflow: scale the series down.")


class NeighbourAverage:
    """Simplex: the E + 1 nearest states, weighted by exp(-d / d_nearest)."""

    def __init__(self, library: Library) -> None:
        self._count = library.states.shape[1] + 1
        library.require(self._count)
        self._tree = KDTree(library.states)
        self._outcomes = np.ascontiguousarray(library.outcomes)

    def __call__(self, queries: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        distances, rows = self._tree.query(queries, self._count + (own is not None))
        _refuse_overflow(distances)  # the tree then gives a row past the end
        own = np.full(len(queries), -1) if own is None else own
        return neighbours.average(distances, rows, own, self._count, self._outcomes)


class LocalLine:
    """S-Map: least squares over the whole library, each row times exp(-θ·d / mean d).

    Each call adds its (queries, 1 + coordinates, series) coefficients to `fitted`.
    """

    def __init__(self, library: Library, theta: float) -> None:
        library.require(library.states.shape[1] + 1)
        self._library, self._theta = library, theta
        self.fitted: list[np.ndarray] = []
        # On orthonormal columns the normal equations keep their accuracy, in any units.
        self._centre = library.states.mean(axis=0)
        left, size, right = np.linalg.svd(library.states - self._centre, full_matrices=False)
        kept = size > 1e-13 * np.abs(library.states).max() * np.sqrt(len(left))
        self._to_slopes = right[kept].T / size[kept] * np.sqrt(len(left))
        self._design = np.column_stack([np.ones(len(left)), left[:, kept] * np.sqrt(len(left))])
        self._both = np.column_stack([self._design, library.outcomes])

    def __call__(self, queries: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        block = max(1, _VALUES_AT_ONCE // len(self._design))
        blocks = (slice(first, first + block) for first in range(0, len(queries), block))
        weights = (self._weights(queries[at], None if own is None else own[at]) for at in blocks)
        solution = np.concatenate([self._solve(each) for each in weights])
        slopes = self._to_slopes @ solution[:, 1:]
        constant = solution[:, 0] - self._centre @ slopes
        self.fitted.append(np.concatenate([constant[:, None], slopes], axis=1))
        return solution[:, 0] + np.einsum("qc,qcs->qs", queries - self._centre, slopes)

    def _weights(self, queries: np.ndarray, own: np.ndarray | None) -> np.ndarray:
        """Squared, and relative to the nearest state so that they cannot all underflow."""
        distance = cdist(queries, self._library.states)
        mean = distance.sum(axis=1, keepdims=True) / (distance.shape[1] - (own is not None))
        _refuse_overflow(mean)
        if own is not None:
            distance[np.arange(len(own)), own] = distance.max(axis=1)
        distance -= distance.min(axis=1, keepdims=True)
        distance /= np.maximum(mean, _TINY)
        distance *= -2 * self._theta
        weights = np.exp(distance, out=distance)
        if own is not None:
            weights[np.arange(len(own)), own] = 0.0
        return weights

    def _solve(self, weights: np.ndarray) -> np.ndarray:
        design, size = self._design, self._design.shape[1]
        sums = np.stack([(weights * column) @ self._both for column in design.T], axis=1)
        normal, right_side = sums[:, :, :size], sums[:, :, size:]
        spectrum = np.linalg.eigvalsh(normal)
        sound = spectrum[:, 0] > 1e-7 * spectrum[:, -1]
        solution = np.empty_like(right_side)
        solution[sound] = np.linalg.solve(normal[sound], right_side[sound])
        for query in np.flatnonzero(~sound):  # a few states carry nearly all the weight
            rows = np.sqrt(weights[query, :, None]) * self._both
            solution[query] = np.linalg.lstsq(rows[:, :size], rows[:, size:])[0]
        return solution
