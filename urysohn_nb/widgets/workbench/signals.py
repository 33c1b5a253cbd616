"""From a log to the signals that a model learns from: its columns, remedies and parts."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb.logs.splitting import Part
from urysohn_nb.widgets.controls import State
from urysohn_nb.widgets.script import Listing
from urysohn_nb.widgets.workbench.sources import Source

_INPUT = re.compile(r"(?i:input|in|[ux])(?![a-z])(.*)")
_OUTPUT = re.compile(r"(?i:output|out|y)(?![a-z])(.*)")
_MOST_GUESSED = 4
_SWITCH_VALUES = 3  # a signal with no more values than this is taken to be set, not measured


@dataclass(frozen=True)
class Columns:
    """``unsure`` marks a guess that the reader should confirm."""

    inputs: list[str]
    outputs: list[str]
    unsure: bool = False

    @classmethod
    def of(cls, model: Any) -> "Columns":
        return cls(model.input_names_, model.output_names_)

    @property
    def used(self) -> list[str]:
        return [*self.inputs, *self.outputs]

    @property
    def settings(self) -> dict[str, list[str]]:
        return {"inputs": self.inputs, "output": self.outputs}

    def __str__(self) -> str:
        inputs, outputs = (", ".join(map(repr, names)) for names in (self.inputs, self.outputs))
        return f"{outputs} from {inputs or 'its own past'}"

    def are_in(self, table: pd.DataFrame) -> bool:
        return set(self.used) <= set(table)

    def check(self, table: pd.DataFrame) -> None:
        if not self.outputs:
            raise ValueError("Choose what the model should predict, under Outputs")
        for name in self.used:
            if name not in table:
                raise ValueError(f"There is no signal {name!r}; choose from {list(table)}")
            if self.used.count(name) > 1:
                raise ValueError(
                    f"{name!r} is chosen twice. A signal is an input, an output or the set-point"
                )


def _by_name(pattern: re.Pattern[str], names: list[str]) -> dict[str, str]:
    """Names such as u1, yEst or "Output (V)", each with the letters that follow the first word."""
    matches = {name: pattern.match(name) for name in names}
    return {name: re.sub(r"\(.*|\[.*|[\W\d_]", "", m[1]) for name, m in matches.items() if m}


def choose(table: pd.DataFrame, inputs: list[str] | None, outputs: list[str] | None) -> Columns:
    """Fill in what is None. Names such as u and y decide; failing that, the output is the last
    signal that is no switch, and the others drive it."""
    if inputs is not None and outputs is not None:
        return Columns(inputs, outputs)
    free = [name for name in table if name not in [*(inputs or []), *(outputs or [])]]
    free = [name for name in free if table[name].min() < table[name].max()] or free
    causes, effects = _by_name(_INPUT, free), _by_name(_OUTPUT, free)
    unsure = False
    if outputs is None:
        # y1 and y2 are two outputs, but yEst and yVal are two experiments.
        outputs = [name for name, tag in effects.items() if tag == next(iter(effects.values()))]
        unsure = len(outputs) < len(effects)
        if not outputs:
            others = [name for name in free if name not in causes] or free
            measured = [name for name in others if table[name].nunique() > _SWITCH_VALUES]
            outputs, unsure = (measured or others)[-1:], len(measured or others) > 1
    if inputs is None:
        free = [name for name in free if name not in outputs]
        tags = set(_by_name(_OUTPUT, outputs).values())
        named = [name for name in causes if name in free]
        named = [name for name in named if causes[name] in tags] or named
        inputs = named or [name for name in free if name not in effects][-_MOST_GUESSED:]
        unsure |= not inputs or len(inputs) < len(free) or (not named and len(inputs) > 1)
    return Columns(inputs, outputs, unsure)


@dataclass(frozen=True, eq=False)
class Prepared:
    """The ``raw`` log, and the ``whole`` of it after its ``remedies``.

    ``spans`` are its held-out rows. ``code`` has made ``x``, ``y`` and ``lengths``, the tuples
    ``train`` and ``held_out``, and ``setpoint`` and ``x_before`` if they are set.
    """

    raw: Part
    whole: Part
    spans: list[tuple[int, int]]
    sample_time: float | None
    remedies: list[dict[str, Any]]
    code: Listing

    @property
    def train(self) -> Part:
        return Part(*self.code["train"])

    def keywords(self, *names: str) -> str:
        """Source text that passes on those of these names that are set."""
        return "".join(f", {name}={name}" for name in names if name in self.code.names)

    @cached_property
    def fingerprint(self) -> str:
        """The same only where the training data, its names and its step are."""
        train, names = self.train, self.code.names
        table = pd.concat([train.x, train.y, names.get("setpoint")], axis=1)
        outputs, lengths = pd.DataFrame(train.y).shape[1], train.lengths.tolist()
        about = [list(table), outputs, lengths, self.sample_time]
        about += [names["x_before"]] if "x_before" in names else []
        values = np.nan_to_num(table.to_numpy(float), nan=np.inf)  # NaN has many bit patterns
        return hashlib.sha256(json.dumps(about).encode() + values.tobytes()).hexdigest()


def _number(typed: str, what: str) -> float:
    try:
        if np.isfinite(number := float(typed)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{what}, {typed!r}, is not a number like 2.5")


def applies(cure: dict[str, Any], columns: Columns) -> bool:
    """A remedy for another signal rests until that is chosen again."""
    signals = columns.used if cure["kind"] == "error_code" else columns.outputs
    return cure.get("column") in (None, *signals)


def _remedies(state: State, columns: Columns) -> list[dict[str, Any]]:
    cures = [cure for cure in state["remedies"] or [] if applies(cure, columns)]
    sides = [side for side in ("low", "high") if state[side].strip()]
    if limits := {side: _number(state[side], f"The sensor's {side} limit") for side in sides}:
        cures.append({"kind": "clipping", **limits})
    if state["detrend"]:
        cures.append({"kind": "drift"})
    if state["decimate"] > 1:
        cures.append({"kind": "oversampling", "factor": state["decimate"]})
    return cures


def _held_out(sizes: list[int], state: State) -> Any:
    """The starts and the stops of a stretch in each of the logs, as `hold_out` takes them."""
    starts, stops, first = [], [], 0
    for size in sizes if state["each_file"] else [sum(sizes)]:
        if held := size * state["held_out"] // 100:
            starts.append(first + (size - held) * state["position"] // 100)
            stops.append(starts[-1] + held)
        first += size
    return (starts, stops) if len(starts) > 1 else (*starts, *stops) or None


def _x_before(typed: str, inputs: list[str], source: Source, code: Listing) -> list[Any]:
    """A row for each training record. One that does not begin a file has an unknown past."""
    values = [_number(each, "The input before the log") for each in typed.split(";")]
    if len(values) not in (1, len(inputs)):
        raise ValueError(f"Give 'Input before' one number, or one for each of {inputs}, as 0; 50")
    _, y, lengths = code["train"]
    known = np.isin(y.index[np.cumsum(lengths) - lengths], np.cumsum([0, *source.sizes]))
    return [((values if each else [None]) * len(inputs))[: len(inputs)] for each in known]


def prepare(source: Source, columns: Columns, state: State) -> Prepared:
    columns.check(table := source.table)
    outputs = columns.outputs if len(columns.outputs) > 1 else columns.outputs[0]
    code = source.code.then(
        f"x = table[{columns.inputs!r}]" if columns.inputs else "x = None",
        f"y = table[{outputs!r}]",
    )
    raw = Part(code["x"], code["y"], np.asarray(code["lengths"]))
    held_out = _held_out(source.sizes, state)
    sample_time = source.logs[0].sample_time
    if cures := _remedies(state, columns):
        code = code.then(
            *("remedies = [", *(f"    {cure!r}," for cure in cures), "]"),
            f"cleaned = un.analysis.clean(x, y, remedies, lengths, held_out={held_out})",
            "x, y, lengths = cleaned.x, cleaned.y, cleaned.lengths",
        )
        held_out = code["cleaned"].held_out
        sample_time = sample_time and sample_time * code["cleaned"].factor
    spans = list(zip(*map(np.atleast_1d, held_out), strict=True)) if held_out else []
    if held_out:
        code = code.then(
            f"parts = un.analysis.hold_out(x, y, {held_out[0]}, {held_out[1]}, lengths)",
            "train = parts.train.x, parts.train.y, parts.train.lengths",
            "held_out = parts.held_out.x, parts.held_out.y, parts.held_out.lengths",
        )
    else:
        code = code.then("train = x, y, lengths")
    if columns.inputs and state["setpoint"]:
        Columns(columns.used, [state["setpoint"]]).check(table)
        code = code.then(f"setpoint = table[{state['setpoint']!r}].loc[train[1].index]")
    if columns.inputs and state["x_before"].strip():
        code = code.then(f"x_before = {_x_before(state['x_before'], columns.inputs, source, code)}")
    whole = Part(code["x"], code["y"], np.asarray(code["lengths"]))
    return Prepared(raw, whole, spans, sample_time, cures, code)


def refuse_constants(part: Part) -> None:
    """By their names, which a model's own message does not know."""
    for name, signal in pd.concat([part.y, part.x], axis=1).items():
        if not signal.min() < signal.max():
            fault = "has no readings" if signal.isna().all() else "never changes"
            raise ValueError(
                f"{name!r} {fault} in the training part, so there is nothing to learn. Choose "
                "other columns, undo a remedy, or hold out another stretch"
            )
