"""The Workbench's controls, and which of them depend on which."""

from dataclasses import replace

from urysohn_nb.widgets.controls import Choice, Control, Slider, State, Toggle, steps
from urysohn_nb.widgets.panel import Groups
from urysohn_nb.widgets.workbench.fields import Picker, Tabs, Text
from urysohn_nb.widgets.workbench.sources import EXAMPLES, READING
from urysohn_nb.widgets.workbench.structures import BY_HAND

# What each step of the pipeline depends on.
SOURCE = ("example", "path", *READING)
COLUMNS = ("time", "inputs", "output")
OF_OUTPUT = ("low", "high", "detrend")
LOG = (*SOURCE, *COLUMNS, *OF_OUTPUT, "resample", "decimate")
SEARCH = (*LOG, "held_out", "position", "effort")
MODEL = (*SEARCH, "identified", "candidate", *BY_HAND)

PAGES = {
    "data": "Data",
    "fit": "Fit",
    "candidates": "Candidates",
    "checks": "Checks",
    "inside": "Inside",
    "download": "Download",
}
_LAGS = [*steps(1, 32), *steps(36, 64, 4), *steps(80, 256, 16)]


def _on_data(state: State) -> bool:
    return state["page"] == "data"


def _data_page(*controls: Control) -> list[Control]:
    return [replace(control, shown=_on_data) for control in controls]


def _model_pages(*controls: Control) -> list[Control]:
    return [replace(control, shown=lambda state: not _on_data(state)) for control in controls]


def _of_file(state: State) -> bool:
    return _on_data(state) and bool(state["path"])


def _reading(control: Control) -> Control:
    """Folded away, unless it is in use."""

    def shown(state: State) -> bool:
        return _of_file(state) and (state["options"] or state[control.name] not in ("", "auto"))

    return replace(control, shown=shown)


_READING = [
    Choice(
        "sep",
        "Separator",
        "The character between cells (sep=)",
        "auto",
        options={"auto": "auto", ",": "comma", ";": "semicolon", "\t": "tab", " ": "blanks"}
        | {"|": "bar"},
    ),
    Choice(
        "decimal",
        "Decimal mark",
        "Whether a half is 0.5 or 0,5 (decimal=)",
        "auto",
        options={"auto": "auto", ".": "point", ",": "comma"},
    ),
    Choice(
        "dayfirst",
        "01/02 means",
        "The order of day and month in dates (dayfirst=)",
        "auto",
        options={"auto": "auto", True: "1 February", False: "2 January"},
    ),
    Text("encoding", "Encoding", "Such as cp1252 or utf-16-le (encoding=)", "auto"),
    Text("sheet", "Sheet", "The name of a workbook's sheet (sheet=)", "auto"),
]

GROUPS: Groups = {
    "Log": [
        *_data_page(
            Picker(
                "example",
                "Example",
                "A log to try the Workbench on",
                fits=lambda name: isinstance(name, str) and name in ["", *EXAMPLES],
                wanted=f"one of {list(EXAMPLES)}",
            ),
            Text("path", "Path", "A CSV, text, xlsx, MAT or WAV file of any size", "log.csv"),
        ),
        Toggle("options", "Reading options", "For a file that is misread", False, shown=_of_file),
        *map(_reading, _READING),
    ],
    "Columns": _data_page(
        Picker("time", "Time", "The time stamps. Plain numbers are taken as seconds"),
        Picker(
            "inputs",
            "Inputs",
            "What drives the system. Ctrl-click to choose several, or none to forecast the output",
            several=True,
            wanted="a list of columns' names",
        ),
        Picker("output", "Output", "What the model should predict"),
    ),
    "Held-out stretch": _data_page(
        Slider(
            "held_out",
            "Length (%)",
            "The share of the log that the model never learns from, kept to test it",
            25,
            values=steps(0, 50, 5),
        ),
        Slider(
            "position",
            "Position (%)",
            "Where the stretch lies: 0 is the start of the log and 100 its end",
            100,
            values=steps(0, 100, 5),
        ),
    ),
    "Remedies": _data_page(
        Text("low", "Sensor's low", "Outputs at or below this are left out", "no limit"),
        Text("high", "Sensor's high", "Outputs at or above this are left out", "no limit"),
        Toggle("detrend", "Remove drift", "Take a slow trend out of the output", False),
        Toggle("resample", "Resample evenly", "Interpolate at even steps of time", False),
        Slider(
            "decimate",
            "Keep one in",
            "Keep one sample in so many, for a log sampled far faster than it moves",
            1,
            values=[*steps(1, 10), 12, 15, 20, 30, 50, 100, 200, 500, 1000],
        ),
    ),
    "Search": [
        Choice(
            "effort",
            "Effort",
            "How many models Identify tries",
            "normal",
            options={"quick": "Quick", "normal": "Normal", "thorough": "Thorough"},
        ),
        Picker(
            "candidate",
            "Candidate",
            "The model to show, by its place in the ranking",
            fits=lambda rank: type(rank) is int and rank > 0,
            wanted="a place in the ranking, from 1",
            shown=lambda state: state["identified"] and not _on_data(state),
        ),
    ],
    "Adjust by hand": _model_pages(
        Slider(
            "memory",
            "Memory",
            "For how many samples an input goes on acting. Auto keeps the candidate's setting",
            "auto",
            values=["auto", *_LAGS],
        ),
        Slider(
            "delay",
            "Dead time",
            "How many samples pass before an input starts to act",
            "auto",
            values=["auto", 0, *_LAGS],
        ),
        Slider(
            "levels",
            "Levels",
            "How freely the response may bend: 2 is a straight line, and more need more data",
            "auto",
            values=["auto", *steps(2, 16), *steps(20, 64, 4)],
        ),
        Choice(
            "basis",
            "Basis",
            "The shape of the response between levels",
            "auto",
            options={"auto": "auto", "constant": "Steps", "linear": "Lines", "cubic": "Smooth"},
        ),
        Slider(
            "feedback",
            "Feedback",
            "How many of its own past outputs the model reads; good for slow or ringing systems",
            "auto",
            values=["auto", *steps(0, 12)],
        ),
        Slider(
            "smoothing",
            "Smoothing",
            "How much the fit dislikes a rough response",
            "auto",
            values=["auto", 0.0, *(float(f"1e{power}") for power in range(-6, 5))],
        ),
    ),
    # These two are in the state like any other, but the toolbar stands for them.
    "Toolbar": [
        Tabs("page", "Page", "What to look at", "data", options=PAGES, shown=lambda _: False),
        Tabs(
            "identified",
            "Identified",
            "Whether Identify has been pressed for this log",
            False,
            options={False: "No", True: "Yes"},
            shown=lambda _: False,
        ),
    ],
}
DEFAULTS = {
    control.name: "" if isinstance(control, Text) else control.default
    for group in GROUPS.values()
    for control in group
}


def outdated(before: State, after: State) -> State:
    """The defaults of the settings that a change has made meaningless."""
    changed = {name for name in after if after[name] != before[name]}
    names: set[str] = set()
    if changed & {"example", "path"}:
        names |= {*LOG, *BY_HAND, "page"}
    if changed & set(READING):
        names |= set(COLUMNS)
    if "output" in changed:
        names |= set(OF_OUTPUT)
    if changed & set(SEARCH):  # a search is slow, so only Identify starts one
        names |= {"identified", "candidate"}
    if "candidate" in changed:
        names |= set(BY_HAND)
    return {name: DEFAULTS[name] for name in names - changed}
