"""One computation of a lab, on any thread: its progress, its warnings and its end."""

import time
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from urysohn_nb.core.progress import watching
from urysohn_nb.widgets.controls import State

SLOW_SECONDS = 0.3

# warnings.catch_warnings is global, so it would steal from other labs and from the reader's cells.
_heard: ContextVar[list[str] | None] = ContextVar("heard", default=None)


class _WhileListening(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _heard.get() is not None and issubclass(category, UserWarning | RuntimeWarning)


class _JobWarning(Warning, metaclass=_WhileListening):
    """As a filter's category, matches the warnings that are raised inside a job."""


class _Router:
    """A ``warnings.showwarning`` that keeps a job's warnings and passes on all others."""

    def __init__(self, show: Callable[..., None]) -> None:
        self.show = show

    def __call__(self, message: Any, *details: Any, **named: Any) -> None:
        heard = _heard.get()
        if heard is None:
            self.show(message, *details, **named)
        elif str(message) not in heard:
            heard.append(str(message))


class _Superseded(BaseException):
    """Passes through a fit, which would answer KeyboardInterrupt with its best model so far."""


class Job:
    """Runs ``compute(state)`` and keeps the outcome: a result or an error, and any warnings."""

    def __init__(self, compute: Callable[[State], Any], state: State) -> None:
        self.state = state
        self.result: Any = None
        self.error: BaseException | None = None
        self.warnings: list[str] = []
        self.label, self.share = "Working", 0.0
        self.stop_wanted = self.stopped = self.superseded = False
        self._compute = compute
        self._started = time.monotonic()

    @property
    def slow(self) -> bool:
        return time.monotonic() - self._started > SLOW_SECONDS

    def run(self) -> None:
        warnings.simplefilter("always", _JobWarning)
        if not isinstance(warnings.showwarning, _Router):
            warnings.showwarning = _Router(warnings.showwarning)
        token = _heard.set(self.warnings)
        try:
            with watching(self._watch):
                self.result = self._compute(dict(self.state))
        except (Exception, _Superseded) as error:
            self.error = error
        except KeyboardInterrupt as error:
            if not self.stopped:
                raise
            self.error = error
        finally:
            _heard.reset(token)

    def _watch(self, label: str, share: float) -> None:
        self.label, self.share = label, share
        if self.superseded:
            raise _Superseded
        if self.stop_wanted:
            self.stopped = True
            raise KeyboardInterrupt
