"""Where the Workbench's table comes from: an example or a file, with the code that gets it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from urysohn_nb import datasets, plants, processes
from urysohn_nb.tables import read_table
from urysohn_nb.widgets.controls import State
from urysohn_nb.widgets.job import Job
from urysohn_nb.widgets.lab import call

READING = ("sep", "decimal", "dayfirst", "encoding", "sheet")


@dataclass(frozen=True, eq=False)
class Source:
    """A table, the lines of code that define it as ``table``, and the warnings of reading it."""

    table: pd.DataFrame
    code: list[str]
    credit: str = ""
    warnings: tuple[str, ...] = ()


def _made_up(function: str) -> Source:
    return Source(getattr(plants, function)(), [f"table = un.plants.{function}()"])


def _amplifier() -> Source:
    x = processes.WhiteNoise(steps=2000, seed=1).make().values
    table = pd.DataFrame({"x": x, "y": plants.Distorting(noise=0.01).respond(x)})
    code = [
        "x = un.processes.WhiteNoise(steps=2000, seed=1).make().values",
        "table = pd.DataFrame({'x': x, 'y': un.plants.Distorting(noise=0.01).respond(x)})",
    ]
    return Source(table, code)


def _measured(name: str) -> Source:
    data = datasets.load(name)
    signals = ["y"] if data.train.x is None else ["x", "y"]
    table = pd.DataFrame({signal: getattr(data.train, signal) for signal in signals})
    table.attrs["sample_time"] = data.sample_time
    columns = ", ".join(f"{signal!r}: record.{signal}" for signal in signals)
    code = [f"record = un.datasets.load({name!r}).train", f"table = pd.DataFrame({{{columns}}})"]
    return Source(table, code, f"{data.description} Credit: {data.credit}.")


# Those that need no network come first.
EXAMPLES: dict[str, tuple[str, Callable[[], Source]]] = {
    "heater": ("Heater, a dirty log", partial(_made_up, "dirty_log")),
    "closed_loop": ("Tank under control", partial(_made_up, "closed_loop_log")),
    "amplifier": ("Distorting amplifier", _amplifier),
    "sunspots": ("Sunspots (no input)", partial(_measured, "sunspots")),
    "cascaded_tanks": ("Two tanks (download)", partial(_measured, "cascaded_tanks")),
    "silverbox": ("Silverbox (download)", partial(_measured, "silverbox")),
}


def _path(state: State) -> Path:
    # Windows puts quotation marks round a copied path.
    return Path(state["path"].strip().strip('"')).expanduser().absolute()


def version(state: State) -> Any:
    """A value that changes when the file does."""
    try:
        details = _path(state).stat()
    except (OSError, ValueError, RuntimeError):
        return None
    return (details.st_mtime_ns, details.st_size) if state["path"] else None


def read(state: State) -> Source:
    """The file at ``path`` if there is one, and otherwise the example."""
    if not state["path"]:
        try:
            return EXAMPLES[state["example"] or "heater"][1]()
        except OSError as error:
            raise ValueError(f"The example could not be fetched: {error}") from error
    if version(state) is None or not _path(state).is_file():
        raise ValueError(
            f"There is no file {state['path']!r}. Give a full path, or one from the notebook's "
            "folder, on the machine that runs the notebook; or upload the file"
        )
    path = _path(state)
    options = {name: state[name] for name in READING if state[name] not in ("", "auto")}
    reading = Job(lambda options: read_table(path, **options), options)  # it keeps the warnings
    reading.run()
    if isinstance(reading.error, OSError):
        raise ValueError(f"Cannot open {path.name}: {reading.error.strerror}") from reading.error
    if reading.error is not None:
        raise reading.error
    code = [f"table = {call('un.read_table', str(path), **options)}"]
    return Source(reading.result, code, warnings=tuple(reading.warnings))
