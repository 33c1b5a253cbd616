"""The Python that a lab runs and shows. It is one text, so the two cannot differ."""

import ast
import inspect
import string
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from urysohn_nb.analysis import compare
from urysohn_nb.core import checks
from urysohn_nb.core.checks import Settings
from urysohn_nb.core.progress import checkpoint, stoppable


def literal(value: Any) -> str:
    """Source text for a plain value, a process or a plant. Text stays text; all else is refused."""
    if not isinstance(value, Settings):
        return repr(ast.literal_eval(repr(value)))
    kind = type(value)
    defaults = vars(kind())
    changed = {name: each for name, each in vars(value).items() if each != defaults[name]}
    return call(f"un.{kind.__module__.split('.')[1]}.{kind.__name__}", **changed)


def call(function: str, *args: Any, **settings: Any) -> str:
    """Source text for a call with plain values."""
    named = (f"{name}={literal(value)}" for name, value in settings.items())
    return f"{function}({', '.join([*map(literal, args), *named])})"


class _Literals(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return call("", **value)[1:-1] if format_spec == "**" else literal(value)


@dataclass(frozen=True, eq=False)
class Listing:
    """Lines of Python, and the names that running them made."""

    lines: tuple[str, ...] = ()
    names: dict[str, Any] = field(default_factory=dict)

    def then(self, *lines: str) -> "Listing":
        """With these lines run too. The listing itself stays as it is, to branch from again."""
        names = dict(self.names)
        exec("\n".join(["import pandas as pd, urysohn_nb as un", *lines]), names)
        return Listing((*self.lines, *lines), names)

    def __getitem__(self, name: str) -> Any:
        return self.names[name]


class Script:
    """Runs steps of Python, each with the names that those before it made: ``script["model"]``.

    The first steps are not run again while they read as in the ``last`` script. So put first what
    changes least, and let no step alter what an earlier one made. ``given`` are its first names.
    """

    def __init__(
        self, state: Mapping[str, Any], last: "Script | None" = None, **given: Any
    ) -> None:
        self._state, self._reusable = state, last._finished if last else {}
        self._finished: dict[tuple[str, ...], tuple[Listing, list[str]]] = {}  # with their warnings
        self._listing = Listing(names=given)
        opening = f"# Needs the {', '.join(given)} that the lab was given.\n" if given else ""
        self.run(opening + "import numpy as np\nimport urysohn_nb as un")

    def run(self, template: str, /, **values: Any) -> None:
        """Run a step. ``{name}`` stands for a value or a control; ``{name:**}`` spreads a dict."""
        text = _Literals().vformat(inspect.cleandoc(template), (), {**self._state, **values})
        lines = *self._listing.lines, text
        if lines in self._reusable:
            self._listing, warnings = self._finished[lines] = self._reusable[lines]
        else:
            self._reusable = {}  # later steps must see what this one makes now
            with checks.collected() as warnings:
                self._listing = self._listing.then(text)
            with stoppable():
                checkpoint()  # a step that was cut short is not to be used again
                self._finished[lines] = self._listing, warnings
        for warning in warnings:
            checks.warn(warning)

    def errors(self, model: str) -> dict[str, float]:
        """A model's free-run RMSE on ``x, y`` and on ``x_held_out, y_held_out``."""
        return {
            kind: compare(self[model], self[f"x{part}"], self[f"y{part}"]).rmse
            for kind, part in (("training", ""), ("held-out", "_held_out"))
        }

    def __getitem__(self, name: str) -> Any:
        return self._listing[name]

    def __str__(self) -> str:
        return "\n\n".join(self._listing.lines)
