"""What the reader takes away, and the buttons that hand it to the browser."""

import asyncio
import csv
import io
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from urysohn_nb.core import checks
from urysohn_nb.plots import report
from urysohn_nb.plots.sections import Section
from urysohn_nb.widgets.view import Scripted
from urysohn_nb.widgets.workbench import pages, sources
from urysohn_nb.widgets.workbench.pipeline import THIS_LOG, Worksheet

# The folders in the path that a line of the code opens. A name holds no slash.
_FOLDERS = re.compile(r"""(un\.(?:read_log|load)\((['"]))(?:(?!\2)[^\\\n]|\\.)*(?:/|\\\\)""")

LABELS = {
    "report.html": "Report",
    "model.npz": "Model",
    "predictions.csv": "Predictions",
    "model.c": "C file",
    "reproduce.py": "Python",
}


def content(name: str, work: Worksheet, warnings: list[str]) -> bytes:
    """One of the files. ``warnings`` are those on the screen."""
    if name in ("report.html", "predictions.csv") and not work.account.logs:
        raise ValueError("it needs a log of the model's signals. Upload one.")
    match name:
        case "report.html":
            return _report(work, warnings).encode()
        case "model.npz":
            return report.saved(work.model)
        case "model.c":
            return work.model.to_c("model").encode()
        case "reproduce.py":
            return pages.script(work).encode()
    return _as_csv(_predictions(work) if name == "predictions.csv" else _experiment(work))


def _report(work: Worksheet, warnings: list[str]) -> str:
    notes = [f"From {sources.log_name(work.state)}."]
    if cured := dict.fromkeys(cure["kind"].replace("_", " ") for cure in work.signals.remedies):
        notes.append(f"Remedies have been applied for: {', '.join(cured)}.")
    code = _FOLDERS.sub(r"\1", pages.script(work))
    data = Section(notes) + pages.preview(work)
    return report.page(work.account, warnings, data, work.findings, code)


def _as_text(name: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _as_csv(table: pd.DataFrame) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(map(_as_text, table))
    table.to_csv(text, header=False, index=False, lineterminator="\n", chunksize=10_000)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _origins(work: Worksheet) -> pd.DataFrame:
    """For each row as it was read: its file, if there are several, and its time stamp."""
    logs, columns = work.source.logs, {}
    if len(logs) > 1:
        paths = [sources.full_path(typed) for typed in work.source.versions]
        names = [path.name for path in paths]
        if len(set(names)) < len(names):
            names = [f"{path.parent.name}/{path.name}" for path in paths]
        columns["file"] = np.repeat([*map(_as_text, names)], work.source.sizes)
    if timed := [log.time for log in logs if log.time is not None]:
        stamps = [pd.Series(log.time, log.table.index) for log in logs]
        columns[str(timed[0].name)] = pd.concat(stamps, ignore_index=True)
    return pd.DataFrame(columns, work.source.table.index)


def _predictions(work: Worksheet) -> pd.DataFrame:
    model, account, whole = work.model, work.account, work.signals.whole
    log = account.logs.get(THIS_LOG, whole)
    with checks.collected():
        if account.steps:
            kind, fitted = "1-step", model.predict_ahead(log.x, log.y, 1, log.lengths)
        else:
            records = checks.as_records(log.x, log.y, log.lengths, several=True)
            opening = records.opening(model.dynamics_.start_rows, measured=True)
            start = np.where(opening[:, None], records.outputs, np.nan)
            kind, fitted = "free-run", model.predict(log.x, start, log.lengths)
    outputs = work.columns.outputs
    names = [f"{kind} prediction{f' of {name}' if len(outputs) > 1 else ''}" for name in outputs]
    added = pd.DataFrame(np.asarray(fitted), whole.y.index, names)
    if THIS_LOG not in account.logs:
        added["held out"] = 1 - added.index.isin(work.signals.train.y.index)
    return pd.concat([_origins(work).loc[added.index], whole.x, whole.y, added], axis=1)


def _experiment(work: Worksheet) -> pd.DataFrame:
    """The inputs of the next experiment, with their times."""
    table = pd.DataFrame(np.asarray(work.design["plan"].x), columns=work.model.input_names_)
    step = work.model.sample_time_
    table.insert(0, "time (s)" if step else "sample", table.index * (step or 1), True)
    return table


class Downloads(Scripted):
    """A button for each file. ``make(name)`` gives its content when it is asked for."""

    script = Path(__file__).with_name("transfer.js").read_text(encoding="utf-8")

    labels = traitlets.Dict().tag(sync=True)

    def __init__(self, labels: Mapping[str, str], make: Callable[[str], bytes]) -> None:
        super().__init__(labels=dict(labels))
        self._make = make
        self.add_class("un-downloads")
        self.on_msg(self._receive)

    def _receive(self, _widget: Any, wish: dict[str, Any], _buffers: Any) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # a script or a test
            self.send(*self._answer(wish))
        else:  # a million predictions take seconds to write
            made = loop.run_in_executor(None, self._answer, wish)
            made.add_done_callback(lambda made: self.send(*made.result()))

    def _answer(self, wish: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
        try:
            return wish, [self._make(wish["name"])]
        except Exception as error:  # the button would otherwise wait for ever
            return wish | {"error": f"{wish['name']} could not be made: {error}"}, []
