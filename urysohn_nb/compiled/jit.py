"""The one place where compiler options are set."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered and fused, but NaN keeps its meaning: it marks gaps.
_OPTIONS = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
}


def jit(function: Callable[..., Any]) -> Any:
    """Compile a loop, cached on disk and free of the GIL."""
    return numba.njit(**_OPTIONS)(function)


def exact(function: Callable[..., Any]) -> Any:
    """Like `jit`, with every operation rounded as written."""
    return numba.njit(**{**_OPTIONS, "fastmath": False})(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small step into the loops that call it."""
    return numba.njit(**_OPTIONS, inline="always")(function)
