"""Progress of long fits: a bar after one second, or a call to whoever is watching."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

Watcher = Callable[[str, float], None]

_SECONDS_BEFORE_BAR = 1.0
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def bars_wanted() -> bool:
    """False when ``URYSOHN_PROGRESS=0``, as in tests and notebook builds."""
    return os.environ.get("URYSOHN_PROGRESS") != "0"


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send this thread's progress to ``watcher(label, share_done)`` instead of a bar.

    The watcher stops a fit by raising KeyboardInterrupt, just as Ctrl-C would.
    """
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def progress(label: str, bar: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield ``report(share_done)``. Work nested inside repeats the outer share: one bar shows."""
    started = time.monotonic()
    outer = _watcher.get()
    shown: Any = None
    done = 0.0

    def report(share: float) -> None:
        nonlocal shown, done
        done = share
        if outer is not None:
            outer(label, share)
        elif shown is not None:
            shown.update(share - shown.n)
        elif bar and bars_wanted() and time.monotonic() - started > _SECONDS_BEFORE_BAR:
            from tqdm.auto import tqdm  # loads ipywidgets in a notebook, so not at import

            layout = "{l_bar}{bar}| {elapsed}"
            shown = tqdm(desc=label, total=1.0, initial=share, leave=False, bar_format=layout)
            cleanup.callback(shown.close)

    with ExitStack() as cleanup, watching(lambda _label, _share: report(done)):
        yield report
