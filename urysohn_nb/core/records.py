"""Records laid end to end, read in chunks so that a long one is never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

CHUNK = 32_768
LEAST_LEAD, _LONGEST_LEAD = 200, 5000  # before a record, for a slow plant to come to rest
_JUDGED_SAMPLES = 1000  # of a stretch, to tell how lively it is


def chunk_spans(start: int, stop: int) -> Iterator[tuple[int, int]]:
    return ((begin, min(begin + CHUNK, stop)) for begin in range(start, stop, CHUNK))


def record_spans(lengths: np.ndarray) -> list[tuple[int, int]]:
    stops = np.cumsum(lengths).tolist()
    return list(zip([0, *stops], stops, strict=False))


@dataclass(frozen=True)
class Records:
    """Inputs (n, inputs) and an output (n,), or several (n, outputs), of any real type.

    NaN is a gap. ``weights``, if any, say how much each sample's error counts.
    """

    x: np.ndarray
    y: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray | None = None  # shaped like y

    def __len__(self) -> int:
        return len(self.y)

    @property
    def outputs(self) -> np.ndarray:
        """y as (n, outputs)."""
        return self.y.reshape(len(self), -1)

    @property
    def readings(self) -> np.ndarray:
        """(n, outputs): marks the measured outputs that have their input."""
        return ~np.isnan(self.outputs + self.x.sum(axis=1, keepdims=True))

    def output(self, index: int) -> "Records":
        """With one of the outputs alone."""
        weights = None if self.weights is None else self.weights.reshape(len(self), -1)[:, index]
        return Records(self.x, self.outputs[:, index], self.lengths, weights)

    def weighted(self, weights: np.ndarray) -> "Records":
        """With these weights on top of its own. A reading that counts for nothing is a gap."""
        weights = weights if self.weights is None else weights * self.weights
        return Records(self.x, np.where(weights > 0, self.y, np.nan), self.lengths, weights)

    def opening(self, samples: int, measured: bool = False) -> np.ndarray:
        """Marks the first ``samples`` of each record and after each gap in x.

        With ``measured``, only samples that have an output count.
        """
        counted = ~np.isnan(self.outputs).all(axis=1) if measured else np.ones(len(self), bool)
        before = np.cumsum(counted) - counted
        starts = np.r_[True, np.isnan(self.x[:-1]).any(axis=1)]
        starts[np.cumsum(self.lengths[:-1])] = True
        return before - np.maximum.accumulate(np.where(starts, before, 0)) < samples

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.y.min()) or np.isnan(self.x.min(initial=0)))

    def tail(self, samples: int) -> np.ndarray:
        """The last record's last signals; missing where it is shorter."""
        start = len(self) - min(samples, int(self.lengths[-1]))
        known = np.vstack([self.x[start:].T, self.y[start:]], dtype=float)
        return np.pad(known, ((0, 0), (samples - known.shape[1], 0)), constant_values=np.nan)

    def chunks(self, lead: int, before: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Signals in pieces, each led by the ``lead`` samples before it.

        What precedes a record is missing, unless ``before`` gives it.
        """
        for start, stop in record_spans(self.lengths):
            for begin, end in chunk_spans(start, stop):
                signals = np.empty((self.x.shape[1] + 1, lead + end - begin))
                absent = max(lead - (begin - start), 0)
                signals[:, :absent] = np.nan if before is None else before[:, lead - absent :]
                signals[:-1, absent:] = self.x[begin - lead + absent : end].T
                signals[-1, absent:] = self.y[begin - lead + absent : end]
                yield signals

    def joined(self, lead: int) -> np.ndarray:
        """All the signals in one array, with a gap of ``lead`` samples before each record."""
        signals = np.full((self.x.shape[1] + 1, len(self) + lead * len(self.lengths)), np.nan)
        for count, (start, stop) in enumerate(record_spans(self.lengths), 1):
            signals[:-1, start + count * lead : stop + count * lead] = self.x[start:stop].T
            signals[-1, start + count * lead : stop + count * lead] = self.y[start:stop]
        return signals

    def joined_weights(self, lead: int) -> np.ndarray | None:
        """The weights, laid out as by `joined`."""
        if self.weights is None:
            return None
        return np.nan_to_num(Records(self.x[:, :0], self.weights, self.lengths).joined(lead)[0])

    def select(self, spans: list[tuple[int, int]]) -> "Records":
        """The given stretches as records of their own, cut where they cross into another."""
        ends = np.cumsum(self.lengths)
        cuts = [[start, *ends[(start < ends) & (ends < stop)], stop] for start, stop in spans]
        return Records(
            np.concatenate([self.x[start:stop] for start, stop in spans]),
            np.concatenate([self.y[start:stop] for start, stop in spans]),
            np.concatenate([np.diff(cut) for cut in cuts]),
            None if self.weights is None else np.concatenate([self.weights[a:b] for a, b in spans]),
        )

    def split(self, rows: np.ndarray) -> Self:
        """With a new record from each of these rows on."""
        return replace(self, lengths=np.diff(np.union1d(np.cumsum(self.lengths), rows), prepend=0))

    def followed_by(self, other: "Records") -> "Records":
        both = self, other
        weights = [np.ones(r.y.shape) if r.weights is None else r.weights for r in both]
        return Records(
            np.r_[self.x, other.x],
            np.r_[self.y, other.y],
            np.r_[self.lengths, other.lengths],
            None if self.weights is None and other.weights is None else np.concatenate(weights),
        )

    def preceded(self, x_before: np.ndarray) -> "Records":
        """With a stretch before each record in which the input stood still and y was not measured.

        ``x_before`` is a number, a value for each input, or a row of those for each record.
        """
        held = np.broadcast_to(x_before, (len(self.lengths), self.x.shape[1]))
        leads = (2 * self.lengths).clip(LEAST_LEAD, _LONGEST_LEAD)
        at = np.repeat(np.cumsum(self.lengths) - self.lengths, leads)
        return Records(
            np.insert(self.x.astype(float), at, np.repeat(held, leads, axis=0), axis=0),
            np.insert(self.y.astype(float), at, np.nan, axis=0),
            self.lengths + leads,
            None if self.weights is None else np.insert(self.weights, at, 0.0, axis=0),
        )

    def excerpt(self, samples: int) -> "Records":
        """About ``samples`` samples: a lively stretch from each quarter of the whole.

        It grows until every signal varies in it, and is the whole when that would save little.
        """
        if len(self) < 1.5 * samples:
            return self
        length, quarter = samples // 4, len(self) // 4
        offsets = np.linspace(0, quarter - length, min(quarter // length, 8)).astype(int)
        spans = [
            max(((start, start + length) for start in index * quarter + offsets), key=self._life)
            for index in range(4)
        ]
        part = self.select(spans)
        varies = all(np.fmin.reduce(c) < np.fmax.reduce(c) for c in (*part.x.T, *part.outputs.T))
        return part if varies else self.excerpt(2 * samples)

    def _life(self, span: tuple[int, int]) -> float:
        """How much the first output moves in a stretch, gaps apart."""
        rows = slice(*span, (span[1] - span[0]) // _JUDGED_SAMPLES + 1)
        x, y = self.x[rows], self.outputs[rows, 0]
        y = y[~(np.isnan(y) | np.isnan(x).any(axis=1))].astype(float)
        return float(y.var() * len(y)) if len(y) else 0.0
