"""A sensor that sticks at its limits."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.records import Records
from ..models import checks
from .logs import like, quick_fit

_FEWEST_VALUES = 12  # an output with fewer is a set of states, not a reading


def piles(y: np.ndarray) -> list[float | None]:
    """The lowest and the highest value, each if far more samples are on it than just inside."""
    values, counts = np.unique(y[~np.isnan(y)], return_counts=True)
    if len(values) < _FEWEST_VALUES:
        return [None, None]
    found: list[float | None] = []
    for order in (1, -1):
        ends, (pile, *_) = values[::order], counts[::order][:1]
        inside = counts[::order][1:-1]
        near = np.abs(ends[1:-1] - ends[0]) <= 0.01 * np.ptp(values)
        usual = max(inside[near].sum(), inside[:5].max())
        piled = pile >= max(2.5 * usual + 3 * usual**0.5, 0.003 * counts.sum())
        found.append(float(ends[0]) if piled else None)
    return found


def clipped_limits(log: Records) -> list[float | None]:
    """The piles that the input does not explain.

    Without noise, an output also piles up where its input rests, or where the plant levels off
    before its dynamics. A fit to the other samples then arrives at the limit and stays there.
    """
    limits = piles(log.y)
    if limits == [None, None] or not log.x.size:
        return limits
    fitted = quick_fit(replace(log, y=np.where(np.isin(log.y, limits), np.nan, log.y)))
    span = np.nanmax(log.y) - np.nanmin(log.y)
    for side, limit in enumerate(limits):
        there = fitted[(log.y == limit) & ~np.isnan(fitted)]
        if limit is not None and len(there):
            beyond = (there - limit) * (1 if side else -1) / span
            poor = np.nanstd(log.y - fitted) > 0.02 * span and np.std(beyond) > 0.02
            if np.quantile(beyond, 0.75) < 0.02 and not poor:
                limits[side] = None
    return limits


def unclip(y: Any, low: float | None = None, high: float | None = None) -> Any:
    """y with NaN at or beyond the sensor's limits, so that a fit leaves those targets out.

    With neither limit given, they are the ends of y's range at which samples pile up.

    >>> unclip([0.2, 1.0, 1.0, 0.7], high=1.0)
    array([0.2, nan, nan, 0.7])
    """
    values = checks.as_output(y).astype(float)
    for name, limit in (("low", low), ("high", high)):
        if limit is not None and not (
            isinstance(limit, int | float | np.number) and limit == limit
        ):
            raise ValueError(f"{name} must be a number or None; got {limit!r}.")
    if low is None and high is None:
        low, high = piles(values)
    low, high = -np.inf if low is None else low, np.inf if high is None else high
    if low >= high:
        raise ValueError(f"low must be below high; got {low} and {high}.")
    return like(y, np.where((values <= low) | (values >= high), np.nan, values))
