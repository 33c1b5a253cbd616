"""Where the Workbench's log comes from: an example, files or an upload."""

import itertools
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from urysohn_nb.core.files import atomic_write
from urysohn_nb.export.archive import FORMAT
from urysohn_nb.logs.reading import Log
from urysohn_nb.tables import MAX_UPLOAD_BYTES
from urysohn_nb.widgets.controls import State
from urysohn_nb.widgets.script import Listing, call
from urysohn_nb.widgets.view import Scripted

READING = ("sep", "decimal", "dayfirst", "encoding", "sheet", "time_unit", "resample")
NO_TIME = ""
UPLOADS = Path("uploads")
_HERE = Path(__file__).parent
_SAME_STEP = 0.01  # how far, as a share, two steps may differ


@dataclass(frozen=True, eq=False)
class Source:
    """One or more logs end to end. ``code`` has made their ``table`` and ``lengths``.

    ``versions`` holds each file's `version` when it was read. ``inputs`` are an example's own.
    """

    logs: list[Log]
    code: Listing
    versions: dict[str, Any] = field(default_factory=dict)
    inputs: list[str] | None = None
    credit: str = ""

    @property
    def table(self) -> pd.DataFrame:
        return self.code["table"]

    @property
    def sizes(self) -> list[int]:
        return [len(log.table) for log in self.logs]

    @property
    def changed(self) -> list[str]:
        return [Path(name).name for name, then in self.versions.items() if version(name) != then]


def _measured(name: str, *signals: str) -> list[str]:
    columns = ", ".join(f"{signal!r}: data.train.{signal}" for signal in signals)
    return [
        f"data = un.datasets.load({name!r})",
        f"frame = pd.DataFrame({{{columns}}})",
        "frame.attrs['sample_time'] = data.sample_time",
    ]


_AMPLIFIER = [
    "x = un.processes.WhiteNoise(steps=2000, seed=1).make().values",
    "frame = pd.DataFrame({'x': x, 'y': un.plants.Distorting(noise=0.01).respond(x)})",
]
# Each example's label, its inputs and the lines that make it. Those with no download come first.
EXAMPLES: dict[str, tuple[str, list[str], list[str]]] = {
    "heater": ("Heater, a dirty log", ["valve"], ["frame = un.plants.dirty_log()"]),
    "closed_loop": ("Tank under control", ["pump"], ["frame = un.plants.closed_loop_log()"]),
    "amplifier": ("Distorting amplifier", ["x"], _AMPLIFIER),
    "sunspots": ("Sunspots (no input)", [], _measured("sunspots", "y")),
    "cascaded_tanks": ("Two tanks (download)", ["x"], _measured("cascaded_tanks", "x", "y")),
    "silverbox": ("Silverbox (download)", ["x"], _measured("silverbox", "x", "y")),
}


def full_path(typed: str) -> Path:
    # Windows puts quotation marks round a copied path.
    return Path(typed.strip().strip('"')).expanduser().absolute()


def files(state: State) -> list[str]:
    return list(dict.fromkeys([state["path"], *(state["more"] or [])])) if state["path"] else []


def log_name(state: State) -> str:
    """The files' own names, or the example's."""
    return ", ".join(Path(name).name for name in files(state)) or state["example"] or "heater"


def same_step(one: float | None, other: float | None) -> bool:
    """A step that is unknown agrees with any."""
    return not one or not other or abs(one - other) <= _SAME_STEP * one


def version(typed: str) -> Any:
    """A value that changes when the file does, and None if there is no such file."""
    with suppress(OSError, ValueError, RuntimeError):
        if (path := full_path(typed)).is_file():
            return path.stat().st_mtime_ns, path.stat().st_size
    return None


def is_model(typed: str) -> bool:
    """Tells the file of a model from an .npz file of signals."""
    with suppress(Exception), full_path(typed).open("rb") as file:  # NumPy raises a dozen kinds
        return Path(file.name).suffix.lower() != ".npy" and FORMAT in str(np.load(file)["header"])
    return False


def _read_example(name: str, options: State) -> Source:
    _, inputs, lines = EXAMPLES[name]
    keywords = "".join(f", {name}={value!r}" for name, value in options.items())
    try:
        code = Listing().then(*lines, f"log = un.read_log(frame{keywords})")
    except OSError as error:
        raise ValueError(f"The example could not be fetched: {error}") from error
    data = code.names.get("data")
    credit = f"{data.description} Credit: {data.credit}." if data else ""
    code = code.then("table, lengths = log.table, log.lengths")
    return Source([code["log"]], code, inputs=inputs, credit=credit)


def read(state: State) -> Source:
    """The files if there are any, and otherwise the example."""
    options = {name: state[name] for name in READING if state[name] not in ("", "auto")}
    if state["time"] is not None:
        options["time"] = state["time"] or False
    if not state["path"]:
        return _read_example(state["example"] or "heater", options)
    versions = {typed: version(typed) for typed in files(state)}
    if absent := [typed for typed in versions if versions[typed] is None]:
        raise ValueError(
            f"There is no file {absent[0]!r}. Give a full path, or one from the notebook's folder, "
            "on the machine that runs the notebook; or upload the file"
        )
    calls = [call("un.read_log", str(full_path(typed)), **options) for typed in versions]
    try:
        if len(calls) == 1:
            code = Listing().then(f"log = {calls[0]}", "table, lengths = log.table, log.lengths")
            return Source([code["log"]], code, versions)
        code = Listing().then("logs = [", *(f"    {each}," for each in calls), "]")
    except OSError as error:
        raise ValueError(f"Cannot open {log_name(state)}: {error.strerror}") from error
    steps = [log.sample_time for log in code["logs"]]
    if not all(same_step(step, other) for step in steps for other in steps):
        raise ValueError(
            f"The samples of {log_name(state)} are {steps} s apart, and a model needs one step. "
            "Take a file out of 'Together with'"
        )
    code = code.then(
        "table = pd.concat([log.table for log in logs], join='inner', ignore_index=True)",
        "table.attrs = logs[0].table.attrs",
        "lengths = [length for log in logs for length in log.lengths]",
    )
    return Source(code["logs"], code, versions)


def store(name: str, content: bytes) -> Path:
    """Keep an upload as a file, so that the state and the code can name it. None is replaced."""
    plain = Path(re.sub(r"[^\w.()+-]+", "_", name)[-60:].strip(".") or "upload")
    try:
        UPLOADS.mkdir(exist_ok=True)
        return _write(UPLOADS / plain, content)
    except OSError:  # a folder that is not the reader's to write in
        return _write(Path(tempfile.mkdtemp(prefix="urysohn-"), plain), content)


def _write(wanted: Path, content: bytes) -> Path:
    path, numbers = wanted, itertools.count(2)
    while path.exists() and path.read_bytes() != content:
        path = wanted.with_stem(f"{wanted.stem}_{next(numbers)}")
    if not path.exists():
        with atomic_write(path) as file:
            file.write(content)
    return path


class Upload(Scripted):
    """A button that sends a file in pieces: JupyterLab drops a message of over 10 MiB."""

    script = (_HERE / "transfer.js").read_text(encoding="utf-8")
    css = (_HERE / "workbench.css").read_text(encoding="utf-8")

    limit = traitlets.Int(MAX_UPLOAD_BYTES).tag(sync=True)

    def __init__(self, arrived: Callable[[Path], None]) -> None:
        super().__init__()
        self._arrived, self._content = arrived, bytearray()
        self.on_msg(self._receive)

    def _receive(self, _widget: Any, piece: dict[str, Any], buffers: Any) -> None:
        try:
            if piece["start"] == 0:
                self._content = bytearray()
            if piece["start"] != len(self._content):
                raise ValueError("a piece of it was lost. Try again")
            self._content += buffers[0] if buffers else b""
            if len(self._content) > self.limit:
                raise ValueError(f"it has over {self.limit:,} bytes. Give its path instead")
            if piece["last"]:
                content, self._content = bytes(self._content), bytearray()
                self._arrived(store(piece["name"], content))
        except (ValueError, OSError) as error:
            self.send({"id": piece["id"], "error": f"The upload failed: {error}."})
        else:
            self.send({"id": piece["id"]})
