"""What is wrong with a log, in words, with the remedy.

Each fault is looked for in the log as the remedies of the earlier ones would leave it.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from urysohn_nb.core import checks
from urysohn_nb.core.names import Names
from urysohn_nb.core.records import Records
from urysohn_nb.core.times import time_fault, time_index, time_jumps, time_remedy
from urysohn_nb.logs import codes, outliers, repeats
from urysohn_nb.logs.closed_loop import controlled_inputs
from urysohn_nb.logs.drift import clear_drift
from urysohn_nb.logs.excitation import poor_inputs, spare_factor
from urysohn_nb.logs.finding import ACTIONS, Finding
from urysohn_nb.logs.quick_fit import Examined
from urysohn_nb.logs.seams import seam_rows
from urysohn_nb.logs.splitting import as_log


class _Case:
    """A log under examination: each output's records, less what has been found so far."""

    def __init__(self, x: Any, y: Any, lengths: Any, fitted: Any = None) -> None:
        log = as_log(x, y, lengths)
        names = Names.of(x, y, log.x.shape[1])
        self.inputs = names.inputs
        self.logs = dict(zip(names.outputs, Examined.each_output(log), strict=True))
        self.rows = np.arange(len(log))  # the caller's number for each row that is left
        self.lengths_given = lengths is not None
        self.findings: list[Finding] = []
        self.fits: dict[str, np.ndarray] = {}  # a model's free run of each output
        if fitted is not None and self.inputs:
            fits = checks.as_fitted(fitted, len(log), several=True).reshape(len(log), -1).T
            if len(fits) != len(self.logs):
                raise ValueError(f"fitted has {len(fits)} columns. Pass one for each of y's.")
            self.fits = dict(zip(self.logs, fits, strict=True))
        for name, each in self.logs.items():
            if np.isnan(each.y).all():
                label = name if len(self.logs) > 1 else "y"
                raise ValueError(f"{label} is all NaN. Pass an output with some values.")

    @property
    def records(self) -> Records:
        first, *others = self.logs.values()
        y = np.column_stack([log.y for log in self.logs.values()]) if others else first.y
        return Records(first.x, y, first.lengths)

    def arguments(self, *middle: Any) -> str:
        """The caller's x and y, these, and their lengths, as source."""
        x = "x" if self.inputs else "None"
        return ", ".join([x, "y", *map(repr, middle)]) + (", lengths" if self.lengths_given else "")

    def add(self, kind: str, column: Any, message: str, remedy: str, **settings: Any) -> None:
        """``{call}`` in the remedy stands for the call to `clean` that cures one signal."""
        cure = {"kind": kind, **({"column": column} if column else {}), **settings}
        signal = "y" if column in self.logs else "x"
        is_plain = not settings and len(self.logs) == 1
        arguments = self.arguments([kind if is_plain else cure])
        remedy = remedy.replace("{call}", f"{signal} = un.analysis.clean({arguments}).{signal}")
        applies = cure if kind in ACTIONS else None
        self.findings.append(Finding(kind, message, remedy, settings, column, applies))

    def examine(self, *looks: Callable[["_Case", str, Examined], Examined]) -> None:
        for name, look in product(self.logs, looks):
            self.logs[name] = look(self, name, self.logs[name])

    def split(self, rows: np.ndarray) -> None:
        self.logs = {name: log.split(rows) for name, log in self.logs.items()}

    def places(self, marked: np.ndarray) -> str:
        """The first few marked stretches, counting rows from 0."""
        ends = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
        spans = [(self.rows[start], self.rows[stop - 1]) for start, stop in ends[:3]]
        shown = ", ".join(f"{a}" if a == b else f"{a} to {b}" for a, b in spans)
        return f"row{'s' if marked.sum() > 1 else ''} {shown}{' and more' if len(ends) > 3 else ''}"


def _repeated_rows(case: _Case) -> None:
    if (twice := repeats.repeated_rows(list(case.logs.values()))).any():
        message = (
            f"{twice.sum():,} rows only repeat earlier ones ({case.places(twice)}), as if "
            "written twice, so a model would count time that never passed."
        )
        remedy = (
            f"Drop them: log = un.analysis.clean({case.arguments(['repeated_rows'])}), then fit "
            "log.x and log.y with lengths=log.lengths."
        )
        case.add("repeated_rows", None, message, remedy)
        case.rows = case.rows[~twice]
        case.logs = {name: repeats.with_rows(log, ~twice) for name, log in case.logs.items()}


def _error_codes(case: _Case) -> None:
    def found(name: str, signal: np.ndarray, values: list[float]) -> np.ndarray:
        if (rows := np.isin(signal, values)).any():
            message = (
                f"{name!r} reads {' or '.join(f'{one:.10g}' for one in values)} in {rows.sum():,} "
                f"row(s) ({case.places(rows)}), far from its other values, like an error code."
            )
            case.add(
                "error_code", name, message, "Make those readings gaps: {call}.", values=values
            )
        return rows

    whole = case.records  # its x is that of every output, and no fit has seen it yet
    for column, (name, x) in enumerate(zip(case.inputs, whole.x.T, strict=True)):
        x[found(name, x, codes.input_codes(whole, column))] = np.nan
    for name, log in case.logs.items():
        case.logs[name] = log.without(found(name, log.y, codes.output_codes(log)))


def _seams(case: _Case) -> None:
    if len(rows := seam_rows(case.records)):
        message = (
            f"The plant leaps at {case.places(np.isin(case.rows, case.rows[rows]))} and starts "
            "anew, as where runs were laid end to end, rows were cut out, or a tank was dumped."
        )
        remedy = (
            f"Split it there: lengths = un.analysis.clean({case.arguments(['seams'])}).lengths. "
            "A model of the parts does not predict the leaps."
        )
        case.add("seams", None, message, remedy)
        case.split(rows)


# Each of these looks at one output, and returns it as its remedy would leave it.


def _wrapped(case: _Case, name: str, log: Examined) -> Examined:
    if not (period := outliers.wrap_period(log)):
        return log
    if len(seam_rows(log, unwrapped := replace(log, y=outliers.unwrapped(log, period)))):
        return log
    message = (
        f"{name!r} wraps round with a period of {period:.6g}, as an angle does: it leaves one end "
        "of its range and goes on from the other."
    )
    call = f"np.unwrap(y, period={period:.16g})"
    remedy = f"Unwrap it: y = {call}."
    if log.has_gaps or len(log.lengths) > 1 or len(case.logs) > 1:
        remedy = f"Apply {call} to each record's readings: {{call}}."
    case.add("wrapped", name, message, remedy, period=float(period))
    return unwrapped


def _held_output(case: _Case, name: str, log: Examined) -> Examined:
    if (filled := repeats.filled_rows(log)).any():
        message = (
            f"{name!r} is read only once in {1 / np.mean(~filled[~np.isnan(log.y)]):.2g} rows: the "
            "logger seems to fill the others with repeats or straight lines, which a model learns."
        )
        case.add("held_output", name, message, "Make those rows gaps: {call}.")
    return log.without(filled)


def _clipping(case: _Case, name: str, log: Examined) -> Examined:
    sides = zip(("low", "high"), repeats.clipped_limits(log), strict=True)
    if limits := {side: limit for side, limit in sides if limit is not None}:
        seen = " and ".join(f"at {v:.6g} for {np.sum(log.y == v):,}" for v in limits.values())
        message = (
            f"{name!r} sticks {seen} of its {np.sum(~np.isnan(log.y)):,} samples, as a sensor "
            "does at its limit."
        )
        keywords = ", ".join(f"{side}={limit!r}" for side, limit in limits.items())
        call = f"y = un.analysis.unclip(y, {keywords})" if len(case.logs) == 1 else "{call}"
        caution = "Keep them if the plant itself stops there, as a full tank does."
        case.add("clipping", name, message, f"Leave those targets out: {call}. {caution}", **limits)
    return log.without(np.isin(log.y, list(limits.values())))


def _frozen(case: _Case, name: str, log: Examined) -> Examined:
    if (frozen := repeats.frozen_rows(log)).any():
        message = (
            f"{name!r} stands still for {frozen.sum():,} readings ({case.places(frozen)})"
            f"{' while the input should move it' if case.inputs else ''}, like a frozen sensor."
        )
        case.add("frozen", name, message, "Make those readings gaps: {call}.")
    return log.without(frozen)


def _spikes(case: _Case, name: str, log: Examined) -> Examined:
    if (spikes := outliers.spike_rows(log)).any():
        message = (
            f"{name!r} has {spikes.sum():,} spike(s) ({case.places(spikes)}): it leaps away from "
            f"its other readings{' with no cause in the input' if case.inputs else ''}."
        )
        case.add("spikes", name, message, 'Make them gaps: {call}; or fit with loss="robust".')
    return log.without(spikes)


def _level_jumps(case: _Case, name: str, log: Examined) -> Examined:
    if (jumps := outliers.level_jumps(log)).any():
        sizes = jumps[jumps != 0].tolist()
        shown = ", ".join(f"{size:+.3g}" for size in sizes[:3])
        message = (
            f"{name!r} jumps to a new level at {case.places(jumps != 0)} (by {shown}), with no "
            "cause in the input."
        )
        remedy = (
            "If a new run starts there, split the log with lengths=; if you know another cause, "
            "add it as an input. Else un.identify takes it for a sensor that was reset."
        )
        rows = case.rows[jumps != 0].tolist()
        case.add("level_jump", name, message, remedy, rows=rows, sizes=sizes)
    return log.less(np.cumsum(jumps))


def _drift(case: _Case, name: str, log: Examined) -> Examined:
    if (trend := clear_drift(log, case.fits.get(name))) is None:
        return log
    message = (
        f"{name!r} drifts by {np.ptp(trend):.3g} over the log "
        f"({np.ptp(trend) / np.nanstd(log.y):.2g} standard deviations)"
        f"{', apart from what the input explains' if case.inputs else ''}."
    )
    call = f"y = un.analysis.detrend({case.arguments()})" if len(case.logs) == 1 else "{call}"
    case.add("drift", name, message, f"Take it out of y alone: {call}.")
    return log.less(trend)


def _inputs(case: _Case) -> bool:
    """Returns whether a fit can show what they explain."""
    log = case.records
    constant = np.fmin.reduce(log.x) == np.fmax.reduce(log.x)
    for name, is_constant in zip(case.inputs, constant, strict=True):
        if is_constant:
            message = f"{name!r} never changes, so the log says nothing about its effect."
            remedy = "Leave it out, or vary it. If it stepped in row 0, give un.identify x_before=."
            case.add("few_values", name, message, remedy, input=name, levels=1)
    poor, loops = list(poor_inputs(log, case.inputs)), controlled_inputs(log)
    for name, message, remedy in poor:
        case.add("poor_input", name, message, remedy, input=name)
    for column, loop in loops.items():
        name, output = case.inputs[column], list(case.logs)[loop.output]
        message = (
            f"{name!r} seems to react to {output!r}, as under a controller. A plain fit can then "
            "learn the controller, or the wrong sign, and still pass validation."
        )
        remedy = (
            "un.identify allows for that: it fits the plant with its disturbance, and with no "
            "effect within the same row. If the set-point was logged, pass it as setpoint=."
        )
        settings = {"input": name, "output": output, "same_row": loop.same_row}
        case.add("closed_loop", name, message, remedy, **settings)
    return not (poor or loops or (case.inputs and constant.all()))


def _oversampling(case: _Case) -> None:
    factor, band = spare_factor(case.records)
    if factor > 1:
        message = (
            f"Almost nothing in the log moves faster than one cycle in {1 / band:,.0f} samples, "
            "so a model spends its memory on samples that are nearly alike."
        )
        remedy = (
            f"Keep one sample in {factor}: slow = un.analysis.decimate({case.arguments(factor)}), "
            "then fit slow.x and slow.y."
        )
        case.add("oversampling", None, message, remedy, factor=factor)


def diagnose(x: Any, y: Any, fitted: Any = None, lengths: Any = None) -> list[Finding]:
    """Look for the faults of a log. The list is empty for a sound one; `clean` applies it.

    y may have several columns. ``fitted`` is a model's free run on x, which may explain what would
    pass for a drift. For a series pass ``x=None``: a drift is then any trend in y.

    >>> import urysohn_nb as un
    >>> log = un.plants.dirty_log()
    >>> [finding.kind for finding in diagnose(log["valve"], log["temperature"])]
    ['clipping', 'drift']
    """
    case, index = _Case(x, y, lengths, fitted), time_index(x, y)
    _error_codes(case)
    if fault := time_fault(x, y, case.records.lengths):
        case.add(fault[0], None, fault[1], time_remedy(fault[0], case.lengths_given))
        if fault[0] == "unsorted_time":
            return case.findings  # nothing else can be judged on rows out of order
        case.split(time_jumps(index))
    # Under a time index, a row that repeats another still stands for time that passed.
    if index is None and all(repeats.hold_period(log) == 1 for log in case.logs.values()):
        _repeated_rows(case)
    case.examine(_wrapped, _held_output, _clipping, _frozen, _spikes)
    _seams(case)
    if {finding.kind for finding in case.findings} - {"clipping"}:
        case.fits = {}  # a model of the faulty log is no judge
    if _inputs(case):
        case.examine(_level_jumps, _drift)
    _oversampling(case)
    return case.findings
