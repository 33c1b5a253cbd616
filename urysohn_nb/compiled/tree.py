"""A tree's loops. The arrays are described in `solvers.tree.Tree`.

A branch's sum sits in ``sums`` at the branch's row of ``outer``; the root's comes last.
"""

import numpy as np
from numba import float32, uint64

from .basis import place
from .jit import exact, inline, jit


@exact
def to_positions(values: np.ndarray, nodes: np.ndarray, out: np.ndarray) -> None:
    """Count each value in steps along uneven nodes, going on past both ends."""
    for i in range(len(values)):
        first = 0
        for node in range(1, len(nodes) - 1):
            first += values[i] >= nodes[node]
        out[i] = first + (values[i] - nodes[first]) / (nodes[first + 1] - nodes[first])


@inline
def _inner_sums(positions: np.ndarray, row: int, inner: np.ndarray, sums: np.ndarray) -> None:
    inputs, memory, levels, leaves = inner.shape
    table, real = inner.reshape(-1), sums.dtype.type
    share = 1 / (inputs * memory)
    for k in range(len(sums)):
        sums[k] = 0
    for column in range(inputs):
        for lag in range(memory):
            first, weight = place(positions[uint64(row - lag), column], levels, 2)
            below = uint64(((column * memory + lag) * levels + first) * leaves)
            above = below + uint64(leaves)
            left, right = real(weight[0] * share), real(weight[1] * share)
            for k in range(uint64(leaves)):
                sums[k] += left * table[below + k] + right * table[above + k]


@jit
def respond(
    positions: np.ndarray,
    rows: np.ndarray,
    inner: np.ndarray,
    outer: np.ndarray,
    domains: np.ndarray,
    widths: np.ndarray,
) -> np.ndarray:
    """The root's value at each of ``rows``, in double precision."""
    levels = outer.shape[1]
    scales = (levels - 1) / (domains[1].astype(np.float64) - domains[0])
    sums, out = np.empty(len(outer) + 1), np.empty(len(rows))
    for i in range(len(rows)):
        _inner_sums(positions, rows[i], inner, sums)
        k, parent = uint64(0), widths[0]
        for layer in range(len(widths) - 1):
            fan = widths[layer] // widths[layer + 1]
            for _ in range(widths[layer + 1]):
                total = 0.0
                for _ in range(fan):
                    first, weight = place((sums[k] - domains[0, k]) * scales[k], levels, 2)
                    total += weight[0] * outer[k, uint64(first)]
                    total += weight[1] * outer[k, uint64(first + 1)]
                    k += uint64(1)
                sums[parent] = total / fan
                parent += 1
        out[i] = sums[-1]
    return out


@jit
def learn(
    positions: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    rate: float,
    inner: np.ndarray,
    outer: np.ndarray,
    domains: np.ndarray,
    widths: np.ndarray,
) -> np.ndarray:
    """Learn each of ``rows`` in turn; return the errors before learning."""
    inputs, memory, levels, leaves = inner.shape
    branches, outer_levels = outer.shape
    table, nodes, low, high = inner.reshape(-1), outer.reshape(-1), domains[0], domains[1]
    sums, gains = np.empty(branches + 1, np.float32), np.ones(branches + 1, np.float32)
    slopes, offsets = np.empty(branches, np.float32), np.empty(branches, np.float32)
    cells, errors = np.empty(branches, np.uint32), np.empty(len(rows))
    for i in range(len(rows)):
        row = rows[i]
        _inner_sums(positions, row, inner, sums)
        start = 0
        for layer in range(len(widths) - 1):
            stop, fan = start + widths[layer], widths[layer] // widths[layer + 1]
            for k in range(uint64(start), uint64(stop)):
                low[k], high[k] = min(low[k], sums[k]), max(high[k], sums[k])
                slopes[k] = float32(outer_levels - 1) / (high[k] - low[k])
                first, weight = place((sums[k] - low[k]) * slopes[k], outer_levels, 2)
                cells[k], offsets[k] = k * uint64(outer_levels) + uint64(first), weight[1]
            for parent in range(widths[layer + 1]):
                total = float32(0)
                for k in range(uint64(start + parent * fan), uint64(start + (parent + 1) * fan)):
                    rise = nodes[cells[k] + uint64(1)] - nodes[cells[k]]
                    total += nodes[cells[k]] + offsets[k] * rise
                    slopes[k] *= rise
                sums[stop + parent] = total / float32(fan)
            start = stop
        errors[i] = targets[row] - sums[branches]

        # gains: how strongly the root follows each branch's value. steepness: their effect in all.
        steepness = 0.0
        for layer in range(len(widths) - 2, -1, -1):
            stop, start = start, start - widths[layer]
            fan, squares = widths[layer] // widths[layer + 1], float32(0)
            for parent in range(widths[layer + 1]):
                gain = slopes[stop + parent] if stop < branches else float32(1)
                for k in range(uint64(start + parent * fan), uint64(start + (parent + 1) * fan)):
                    gains[k] = gain
                    slopes[k] *= gain
                    squares += slopes[k] * slopes[k]
            steepness += squares / widths[layer]
        # Neither a steep tree nor a wild target may throw the nodes far.
        step = float32(min(rate, 1 / (1 + steepness)) * min(max(errors[i], -1.0), 1.0))

        for k in range(uint64(branches)):
            move = step * gains[k]
            nodes[cells[k]] += move - move * offsets[k]
            nodes[cells[k] + uint64(1)] += move * offsets[k]
        for column in range(inputs):
            for lag in range(memory):
                first, weight = place(positions[uint64(row - lag), column], levels, 2)
                below = uint64(((column * memory + lag) * levels + first) * leaves)
                above = below + uint64(leaves)
                damped = step / max(weight[0] ** 2 + weight[1] ** 2, 1.0)  # past the range
                left, right = float32(damped * weight[0]), float32(damped * weight[1])
                for k in range(uint64(leaves)):
                    table[below + k] += left * slopes[k]
                for k in range(uint64(leaves)):
                    table[above + k] += right * slopes[k]
    return errors
