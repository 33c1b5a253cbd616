"""A tree's arrays, and how they are started and trained."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..compiled import tree as loops
from ..compiled.rows import complete_runs
from ..core.curve import Curve
from ..core.records import CHUNK, Records, chunk_spans
from ..core.threads import map_chunks

_STRETCH = 256
_UPDATES = 2_000_000


@dataclass(frozen=True)
class Rows:
    """Samples as a tree reads them, and the ``index`` of those that can be learned."""

    positions: np.ndarray
    targets: np.ndarray
    index: np.ndarray


@dataclass
class Tree:
    """Everything that a prediction needs. All functions are piecewise linear and keep their edge
    slopes. A branch's sum is the mean of what reaches it, and its value is its outer function of
    that sum. The root's sum, from 0 to 1, spans ``output_range``.
    """

    columns: np.ndarray  # the inputs that vary; [0] for a series, which is its own input
    nodes: np.ndarray  # (columns, levels), rising, in the inputs' units
    inner: np.ndarray  # (columns, memory, levels, leaves) float32, the newest sample first
    outer: np.ndarray  # (branches, outer levels) float32, layer after layer from the leaves up
    domains: np.ndarray  # (2, branches) float32: the ends of each outer function's even nodes
    widths: np.ndarray  # branches in each layer from the leaves up, then 1; siblings are adjacent
    output_range: np.ndarray

    @classmethod
    def start(
        cls,
        columns: np.ndarray,
        nodes: np.ndarray,
        memory: int,
        branches: tuple[int, ...],
        outer_levels: int,
        output_range: np.ndarray,
        random: np.random.Generator,
    ) -> "Tree":
        widths = np.cumprod([1, *branches])[::-1].copy()
        inner = random.random((len(nodes), memory, nodes.shape[1], widths[0]), np.float32)
        outer = random.random((widths[:-1].sum(), outer_levels), np.float32)
        domains = np.float32([[0.3], [0.7]]).repeat(len(outer), axis=1)
        return cls(columns, nodes, inner, outer, domains, widths, output_range)

    @property
    def memory(self) -> int:
        return self.inner.shape[1]

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.inner, self.outer, self.domains, self.widths

    def _positions(self, x: np.ndarray) -> np.ndarray:
        positions = np.empty((len(self.columns), len(x)))
        for column, nodes, out in zip(self.columns, self.nodes, positions, strict=True):
            loops.to_positions(np.array(x[:, column], np.float64), nodes, out)
        return np.ascontiguousarray(positions.T)

    def at(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The output at rows of (n, inputs) that have ``memory - 1`` samples before them."""
        low, high = self.output_range
        return low + (high - low) * loops.respond(self._positions(x), rows, *self._arrays)

    def respond(self, x: np.ndarray) -> np.ndarray:
        """The output for one record, whose input stood at ``x[0]`` before."""
        lead = self.memory - 1

        def piece(span: tuple[int, int]) -> np.ndarray:
            led = x[np.arange(span[0] - lead, span[1]).clip(0)]
            return self.at(led, np.arange(lead, len(led)))

        return np.concatenate(list(map_chunks(piece, chunk_spans(0, len(x)), len(x))))

    def rows(self, records: Records, before: np.ndarray | None = None) -> Rows:
        """Records made ready to learn. With no input, a row's target is the sample after it."""
        series = records.x.shape[1] == 0
        lead, (low, high) = self.memory - 1 + series, self.output_range
        windows = np.array([(c, series, self.memory) for c in self.columns] + [(-1, 0, 1)])
        size = len(records) + lead * int((-(-records.lengths // CHUNK)).sum())
        positions = np.empty((size, len(self.columns)), np.float32)
        targets, usable = np.zeros(size, np.float32), np.zeros(size, bool)
        done = 0
        for signals in records.chunks(lead, before):
            stop = done + signals.shape[1]
            levels = self.nodes.shape[1]
            positions[done:stop] = self._positions(signals.T).clip(-levels, 2 * levels)
            scaled = (signals[-1, series:] - low) / (high - low or 1.0)
            targets[done : stop - series] = scaled.clip(-1e30, 1e30)
            for first, last in complete_runs(signals, windows, lead) + (done - series):
                usable[first:last] = True
            done = stop
        return Rows(positions, targets, np.flatnonzero(usable))

    def learn(self, rows: Rows, index: np.ndarray, rate: float, curve: Curve) -> None:
        errors = loops.learn(rows.positions, index, rows.targets, rate, *self._arrays)
        curve.add(errors * (self.output_range[1] - self.output_range[0]))

    def errors(self, rows: Rows, index: np.ndarray) -> np.ndarray:
        return rows.targets[index] - loops.respond(rows.positions, index, *self._arrays)


def spread_nodes(values: np.ndarray, bounds: np.ndarray, levels: int) -> np.ndarray:
    even = np.linspace(*bounds, levels)
    quantiles = np.nanquantile(values.astype(float), np.linspace(0, 1, levels))
    even[1:-1] += 0.9 * (quantiles - even)[1:-1]
    return even


def _shuffled(index: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """One pass in chunks. A long one draws stretches, so that a chunk's rows stay in the cache."""
    if len(index) <= CHUNK:
        yield random.permutation(index)
        return
    starts = random.permutation(np.arange(0, len(index), _STRETCH))
    for drawn in np.array_split(starts, -(-len(index) // CHUNK)):
        places = (drawn[:, None] + np.arange(_STRETCH)).ravel()
        yield random.permutation(index[places[places < len(index)]])


def train(
    tree: Tree,
    rows: Rows,
    rate: float,
    passes: int | None,
    curve: Curve,
    random: np.random.Generator,
    report: Callable[[float], None],
) -> None:
    passes = passes or int(np.clip(_UPDATES // len(rows.index), 2, 500))
    done = 0
    for _ in range(passes):
        for index in _shuffled(rows.index, random):
            left = 1 - done / (passes * len(rows.index))
            tree.learn(rows, index, rate * min(1, left / 0.3), curve)
            done += len(index)
            report(done / (passes * len(rows.index)))
