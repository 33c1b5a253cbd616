"""The Workbench's controls, and which of them depend on which."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import ipywidgets
import traitlets

from urysohn_nb.logs.finding import ACTIONS
from urysohn_nb.tables.cells import SECONDS
from urysohn_nb.widgets import controls
from urysohn_nb.widgets.controls import Choice, Control, Slider, State, Toggle, set_class, steps
from urysohn_nb.widgets.data_controls import SMOOTHINGS, SPEED
from urysohn_nb.widgets.workbench.sources import EXAMPLES, READING

NEW_SEARCH = "new"  # the value of ``search`` from the press of Identify until it has a result

SOURCE = ("example", "path", "more", "time", *READING)
OF_OUTPUT = ("low", "high", "detrend")
# What a second log of the same plant has in common with the first.
OF_PLANT = ("inputs", "output", "setpoint", "x_before", "remedies", *OF_OUTPUT, "decimate")
DATA = (*SOURCE, *OF_PLANT, "held_out", "position", "each_file")
BY_HAND = ("memory", "delay", "levels", "basis", "feedback", "smoothing")
OF_MODEL = ("search", "identified", "candidate", *BY_HAND)

_FOLDED = (*READING, "saved", *OF_OUTPUT, "decimate")  # under More options, unless they are in use

PAGES = ("data", "fit", "candidates", "checks", "inside", "tuning", "experiment", "download")
_LAGS = [*steps(1, 32), *steps(36, 64, 4), *steps(80, 256, 16)]


class Text(Control):
    """A line of text. A path or a number is taken as its text, and None as an empty line."""

    def check(self, value: Any) -> str:
        if value is None or isinstance(value, str | os.PathLike | Real):
            return "" if value is None else str(value)
        raise self.refuse(value, "text")

    def build(self) -> ipywidgets.DOMWidget:
        return ipywidgets.Text(continuous_update=False, placeholder=self.default or "")


class PickerWidget(ipywidgets.Box):
    """A list whose ``value`` outlives its options. None stands for the guess, which it shows."""

    value = traitlets.Any(None, allow_none=True)
    description = traitlets.Unicode().tag(sync=True)  # a box with a tooltip fails without one
    disabled = traitlets.Bool()

    def __init__(self, box: ipywidgets.Dropdown | ipywidgets.SelectMultiple) -> None:
        self.list, self._offering = box, False
        super().__init__([self.list])
        for name in ("description", "disabled", "tooltip"):
            traitlets.dlink((self, name), (self.list, name))
        self.list.observe(self._picked, "value")

    def offer(self, options: Mapping[Any, str], guess: Any) -> None:
        chosen = guess if self.value is None else self.value
        listed = tuple((label, value) for value, label in options.items())
        self._offering, several = True, isinstance(self.list, ipywidgets.SelectMultiple)
        if self.list.options != listed:
            if several:  # the page fails on a selection past the end of a new list
                self.list.value, self.list.rows = (), min(max(len(options), 2), 5)
            self.list.options = listed
        if several:
            chosen = [chosen] if isinstance(chosen, str) else chosen
            self.list.value = tuple(name for name in chosen or () if name in options)
        else:
            self.list.value = chosen if chosen in options else None
        self._offering = False
        set_class(self, "un-absent", not options)

    def _picked(self, change: Any) -> None:
        if not self._offering:
            self.value = list(change.new) if isinstance(change.new, tuple) else change.new


@dataclass(frozen=True)
class Picker(Control):
    """One of a list that is filled later, such as a log's columns. None leaves it to a guess."""

    wanted: str = "columns' names"
    fits: Callable[[Any], bool] = lambda value: isinstance(value, str)

    def check(self, value: Any) -> Any:
        if value is not None and not self.fits(value):
            raise self.refuse(value, f"one of the {self.wanted}")
        return value

    def build(self) -> ipywidgets.DOMWidget:
        return PickerWidget(ipywidgets.Dropdown())


class Several(Picker):
    """Any number from such a list."""

    def check(self, value: Any) -> Any:
        values = list(value) if isinstance(value, list | tuple) else [value]
        if value is not None and not all(map(self.fits, values)):
            raise self.refuse(value, f"a list of {self.wanted}")
        return None if value is None else values

    def build(self) -> ipywidgets.DOMWidget:
        return PickerWidget(ipywidgets.SelectMultiple())


class Outputs(Several):
    def check(self, value: Any) -> Any:
        names = super().check(value)
        return names[0] if names and len(names) == 1 else names


def _auto(name: str, label: str, tooltip: str, values: Any) -> Control:
    """A slider over a list or a choice from a dict, with "auto" first."""
    if isinstance(values, dict):
        return Choice(name, label, tooltip, "auto", options={"auto": "auto"} | values)
    return Slider(name, label, tooltip, "auto", values=["auto", *values])


def searching(state: State) -> bool:
    return state["search"] == NEW_SEARCH


def _is_cure(cure: Any) -> bool:
    return isinstance(cure, dict) and cure.get("kind") in list(ACTIONS)


_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", " ": "blanks", "|": "bar"}
_DATES = {True: "1 February", False: "2 January"}
_BASES = {"constant": "Steps", "linear": "Lines", "cubic": "Smooth"}
_EFFORTS = {"quick": "Quick", "normal": "Normal", "thorough": "Thorough"}
_SHARES, _PLACES = steps(0, 50, 5), steps(0, 100, 5)
_FACTORS = [*steps(1, 10), 12, 15, 20, 30, 50, 100, 200, 500, 1000]
_LEVELS = [*steps(2, 16), *steps(20, 64, 4)]

_LOG = [
    Picker(
        "example",
        "Example",
        "A log to try the Workbench on",
        wanted=f"examples {list(EXAMPLES)}",
        fits=["", *EXAMPLES].__contains__,
    ),
    Text("path", "Path", "A log of any size, or a saved model", "log.csv"),
    Several("more", "Together with", "Other logs of the plant; Ctrl-click", wanted="paths as text"),
    Toggle("options", "More options", "For a file that is misread, and remedies", False),
    _auto("sep", "Separator", "The character between cells", _SEPARATORS),
    _auto("decimal", "Decimal mark", "Whether a half is 0.5 or 0,5", {".": "point", ",": "comma"}),
    _auto("dayfirst", "01/02 means", "The order of day and month in dates", _DATES),
    Text("encoding", "Encoding", "Such as cp1252 or utf-16-le", "auto"),
    Text("sheet", "Sheet", "The name of a workbook's sheet", "auto"),
    _auto("time_unit", "Unit of time", "What a time column counts", {u: u for u in SECONDS}),
    _auto("resample", "Resample", "Interpolate at even steps of time", {True: "yes", False: "no"}),
    Text("saved", "Saved model", "A model's file to open", "model.npz"),
]
_COLUMNS = [
    Picker("time", "Time", "The column of time stamps"),
    Several("inputs", "Inputs", "What drives the plant. Ctrl-click for several; none to forecast"),
    Outputs("output", "Outputs", "What the model should predict. Ctrl-click to choose several"),
    Picker("setpoint", "Set-point", "If a controller moved the input: what it followed"),
    Text("x_before", "Input before", "Where it stood before the log; for two, 0; 50", "unknown"),
]
_HELD_OUT = [
    Slider("held_out", "Length (%)", "The share kept back to test the model", 25, values=_SHARES),
    Slider("position", "Position (%)", "0 is the log's start and 100 its end", 100, values=_PLACES),
    Toggle(
        "each_file",
        "In each file",
        "Otherwise there is one stretch, in the files laid end to end",
        True,
        shown=lambda state: bool(state["more"]),
    ),
]
_REMEDIES = [
    Text("low", "Sensor's low", "Outputs at or below this are left out", "no limit"),
    Text("high", "Sensor's high", "Outputs at or above this are left out", "no limit"),
    Toggle("detrend", "Remove drift", "Take a slow trend out of the output", False),
    Slider("decimate", "Keep one in", "For a log sampled far too fast", 1, values=_FACTORS),
]
_SEARCH = [
    Choice("effort", "Effort", "How many models Identify tries", "normal", options=_EFFORTS),
    Picker(
        "search",
        "Search",
        "Every search is kept. Choose one to go back to it",
        wanted="searches' numbers",
        fits=lambda number: number == NEW_SEARCH or (type(number) is int and number >= 0),
    ),
    Picker(
        "candidate",
        "Candidate",
        "The model to show, by its place in the ranking",
        wanted="places in the ranking, from 1",
        fits=lambda rank: type(rank) is int and rank > 0,
        shown=lambda state: state["identified"] and state["page"] != "data",
    ),
]
_BY_HAND = [
    _auto("memory", "Memory", "For how many samples an input goes on acting", _LAGS),
    _auto("delay", "Dead time", "How many samples pass before an input acts", [0, *_LAGS]),
    _auto("levels", "Levels", "How freely the response may bend: 2 is a straight line", _LEVELS),
    _auto("basis", "Basis", "The shape of the response between levels", _BASES),
    _auto("feedback", "Feedback", "How many of its past outputs the model reads", steps(0, 12)),
    _auto("smoothing", "Smoothing", "How much the fit dislikes a rough response", SMOOTHINGS),
]
_LOOP = [
    Picker("moved", "Moves", "The input that the controller moves"),
    Picker("controlled", "Controls", "The output that it holds at the set-point"),
    SPEED,
]
_PLAN = [Slider("samples", "Samples", "How long it may last", 600, values=steps(100, 3000, 100))]
# These are in the state like any other, but buttons stand for them.
_TOOLBAR = [
    Several("remedies", "Remedies", "The cures in use", wanted="findings' cures", fits=_is_cure),
    Choice("page", "Page", "What to look at", "data", options={p: p.title() for p in PAGES}),
    Toggle("identified", "Identified", "Identify was pressed", False),
]


def _on(pages: Any, group: Iterable[Control]) -> list[Control]:
    """The controls, shown on these pages alone. They wait while a search runs."""

    def shown(control: Control, state: State) -> bool:
        folded = control.name in _FOLDED and state[control.name] == DEFAULTS[control.name]
        return state["page"] in pages and (state["options"] or not folded) and control.shown(state)

    return [
        replace(control, shown=partial(shown, control), enabled=lambda state: not searching(state))
        for control in group
    ]


GROUPS = {
    "Log": _on(["data"], _LOG),
    "Columns": _on(["data"], _COLUMNS),
    "Held-out stretch": _on(["data"], _HELD_OUT),
    "Remedies": _on(["data"], _REMEDIES),
    "Search": _on(PAGES, _SEARCH),
    "Adjust by hand": _on(["fit", "candidates", "checks", "inside", "download"], _BY_HAND),
    "Loop": _on(["tuning"], _LOOP),
    "Next experiment": _on(["experiment"], _PLAN),
    "Toolbar": _on([], _TOOLBAR),
}
_CONTROLS = {control.name: control for group in GROUPS.values() for control in group}
DEFAULTS = {name: "" if isinstance(c, Text) else c.default for name, c in _CONTROLS.items()}
checked = partial(controls.checked, _CONTROLS)


def chosen(state: State) -> tuple[Any, Any]:
    """The inputs and the outputs, each as a list, or None where they are left to a guess."""
    output = state["output"]
    return state["inputs"], [output] if isinstance(output, str) else output


def pointer(argument: str | None) -> str:
    """Where on the screen to find an argument of `read_log`."""
    if argument not in _CONTROLS:
        return ""
    place = "on the Data page" if argument == "time" else "under More options"
    return f"Set '{_CONTROLS[argument].label}' {place}."


def implied(before: State, given: State) -> State:
    """What a change means for the other controls."""
    changed = {name for name in given if given[name] != before[name]}
    cleared: set[str] = set()
    values: State = {}
    if changed & {"example", "path"}:
        cleared |= {*SOURCE, *OF_PLANT, "each_file", "candidate", *BY_HAND, "page"}
    if changed & {"sep", "decimal", "encoding", "sheet"}:
        cleared |= {"time", "inputs", "output", "setpoint"}
    if "output" in changed:
        cleared |= {*OF_OUTPUT, "setpoint"}
    if "inputs" in changed:
        cleared.add("x_before")
    if changed & {"inputs", "output", "search", "saved"}:
        cleared.add("candidate")
    if changed & {"candidate", "search", "saved"}:
        cleared |= set(BY_HAND)
    inputs, outputs = chosen(before | given)
    taken = {*(outputs or []), (before | given)["setpoint"]}
    if changed & {"output", "setpoint"} and taken & set(inputs or []):
        values["inputs"] = [name for name in inputs if name not in taken] or None
    if "inputs" in changed and before["setpoint"] in (inputs or []):
        cleared.add("setpoint")
    if "search" in changed and given["search"] is not None:
        values |= {"identified": given["search"] != 0, "saved": ""}
        if given["search"] == NEW_SEARCH and before["page"] == "data":
            values["page"] = "fit"
    return {name: DEFAULTS[name] for name in cleared} | values
