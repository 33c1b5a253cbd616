"""What `identify` is given, checked, and turned into a task for the search."""

from dataclasses import replace
from typing import Any

import numpy as np

from urysohn_nb.core import checks
from urysohn_nb.core.names import Names
from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import ages
from urysohn_nb.logs.cleaning import clean
from urysohn_nb.logs.finding import Finding
from urysohn_nb.logs.reading import Log
from urysohn_nb.logs.splitting import as_log
from urysohn_nb.models.operators.fading import FadingUrysohn
from urysohn_nb.models.operators.urysohn import Urysohn
from urysohn_nb.search.ranking import Task
from urysohn_nb.solvers.known import Known
from urysohn_nb.solvers.robust import fit_robustly

FEWEST_SAMPLES = 50


def columns_of(log: Any, names: Any, argument: str) -> Any:
    """One named column of a `Log` or a DataFrame, or a list of them."""
    table = log.table if isinstance(log, Log) else log
    columns = list(getattr(table, "columns", []))
    wanted = list(names) if isinstance(names, list | tuple) else [names]
    if not wanted or any(np.ndim(name) or name not in columns for name in wanted):
        raise ValueError(
            f"{argument} must name one or more of the log's columns {columns}; got {names!r:.60}. "
            "Call identify(log, inputs=..., outputs=...), or identify(x, y)."
        )
    return table[wanted if len(wanted) > 1 else wanted[0]]


def check_validation(validation: Any, names: Names) -> None:
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise ValueError(
            f"validation must be (x, y) or (x, y, lengths) of another record; got "
            f"{validation!r:.60}."
        )
    x, y, lengths = (*validation, None)[:3]
    try:
        records = checks.as_records(x, y, lengths, several=True)
    except ValueError as error:
        raise ValueError(f"In the validation record, {error}") from None
    own = Names.of(x, y, records.x.shape[1])
    shapes = [(len(n.inputs), len(n.outputs)) for n in (own, names)]
    if shapes[0] != shapes[1] or (own.given and names.given and own.inputs != names.inputs):
        raise ValueError(
            f"The validation record has the inputs {list(own.inputs)} and the outputs "
            f"{list(own.outputs)}, but x and y have {list(names.inputs)} and "
            f"{list(names.outputs)}. Pass the same columns, in the same order."
        )
    if np.isnan(records.outputs).all(axis=0).any():
        raise ValueError("An output of the validation record is all NaN. Pass a fuller record.")


def check_records(records: Records, setpoint: Any) -> None:
    if len(records) < FEWEST_SAMPLES:
        raise ValueError(
            f"x and y have {len(records)} samples, and identify needs {FEWEST_SAMPLES} to hold "
            "some out. Record more, or fit a ProcessModel or a small Urysohn by hand."
        )
    if not records.readings.any():
        raise ValueError(
            "The gaps in x and y leave 0 complete rows. If they were logged at different times, "
            "fill x's gaps first."
        )
    if not records.x.shape[1] and (records.y.ndim > 1 or setpoint is not None):
        raise ValueError(
            "With x=None, y must be one series, with no setpoint. Identify each column alone."
        )
    if np.ndim(setpoint) and len(checks.as_numbers(setpoint, "setpoint")) != len(records):
        raise ValueError(
            f"setpoint has {len(setpoint)} samples and y has {len(records)}. Pass one for each, or "
            "one number if it never moved."
        )


def with_past(records: Records, x_before: Any, names: Names) -> Records:
    """Led by the input before each record, if that is given. Every signal must then vary."""
    if x_before is not None:
        before = checks.as_x_before(x_before, len(records.lengths), len(names.inputs))
        records = records.preceded(before)
    sides = (records.x, "x", names.inputs), (records.outputs, "y", names.outputs)
    for values, side, labels in sides:
        try:
            checks.varying_range(values, side)
        except checks.NoVariation as error:
            error.labels = labels
            raise
    later = records.x[ages(records.lengths) > 0]
    for name, (low, high) in zip(names.inputs, checks.value_range(later, "x"), strict=True):
        if low == high:
            raise ValueError(
                f"{name!r} differs only in the first row, which cannot be told from how the plant "
                "started. Say where it had stood before, such as x_before=0."
            )
    return records


def mended(given: Records, x: Any, y: Any, findings: list[Finding]) -> tuple[Records, np.ndarray]:
    """With gaps for what is surely no reading, and angles unwrapped; and the rows of any seams."""
    if not findings:
        return given, np.empty(0, int)
    log = clean(x, y, findings, given.lengths)
    sound = as_log(log.x, log.y, given.lengths)
    records = replace(given, x=sound.x, y=np.where(np.isnan(given.y), np.nan, sound.y))
    return records, np.setdiff1d(np.cumsum(log.lengths), np.cumsum(given.lengths))


def given_rows(records: Records, given: Records) -> np.ndarray:
    """The caller's number for each row. Those of a record's added past have its first row's."""
    first, added = np.cumsum(given.lengths) - given.lengths, records.lengths - given.lengths
    own = ages(records.lengths) - added.repeat(records.lengths)
    return first.repeat(records.lengths) + own.clip(0)


def without_jumps(records: Records, numbers: np.ndarray, jumps: dict[int, Finding]) -> Records:
    """Each is taken out of its output. Its size is only roughly known, so a record ends there."""
    for output, finding in jumps.items():
        y, rows = records.outputs.astype(float), np.searchsorted(numbers, finding.settings["rows"])
        effect = np.bincount(rows, finding.settings["sizes"], len(y)).cumsum()
        y[:, output] -= effect - effect[~np.isnan(y[:, output])].mean()
        records = replace(records.split(rows), y=y.reshape(records.y.shape))
    return records


def without_spoilt_readings(records: Records) -> Records:
    """Gaps in place of the readings that a robust first look passes over."""
    x, y = records.x, records.outputs.astype(float)
    model = FadingUrysohn() if x.shape[1] else Urysohn(1, 4, feedback=2)

    def fit(weighted: Records) -> np.ndarray:
        model._learn(weighted, Names.of(weighted.x, weighted.y, records.x.shape[1]))
        if records.x.shape[1]:
            return model.predict(weighted.x, None, weighted.lengths)
        return model.predict_ahead(None, weighted.y, 1, weighted.lengths)

    for output, column in enumerate(y.T):
        weighted = fit_robustly(fit, records.output(output))
        x, column[:] = weighted.x, weighted.y
    return replace(records, x=x, y=y.reshape(records.y.shape))


def task_of(
    records: Records, known: Known, findings: list[Finding], names: Names, stated: bool
) -> Task:
    """A controller computes x[i] from y[i], so a model that read x[i] would learn its law."""
    loops = {
        f.settings["input"]: f.settings["same_row"] for f in findings if f.kind == "closed_loop"
    }
    unseen = (stated or known.stable is False) and not loops
    # After a step in row 0 alone, an effect within that row could not be told from the level.
    low, high = checks.value_range(records.x[~np.isnan(records.outputs).all(axis=1)], "x").T
    least = np.array([loops.get(name, unseen) for name in names.inputs], int) | (low == high)
    return Task(records, known, least, stated or bool(loops))
