"""A model's steady curve, its Bode plots, a planned experiment, and how a set-point is followed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb.control import PID, Experiment, Linearisation, StaticCurve
from urysohn_nb.control.arguments import gain_unit, in_words
from urysohn_nb.control.description import interval
from urysohn_nb.core import checks
from urysohn_nb.plots.lines import band, line_chart, points, signals
from urysohn_nb.plots.style import COLORS, Spec, axis, log_ticks, plot, with_unit

_FREQUENCIES, _CONFIDENCE = 300, 0.9


@plot
def steady_curve(curve: StaticCurve, *, output: int | str = 0, title: str = "") -> Spec:
    """The result of `un.control.static_curve`: one steady output against the held input.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.linspace(0, 2, 50)
    >>> figure = un.plots.steady_curve(un.control.static_curve(un.Urysohn(1, 2).fit(x, 3 * x)))
    >>> figure.layout.yaxis.title.text
    'steady y'
    """
    column = checks.column(output, "output", curve.model.output_names_)
    y = curve.y.reshape(len(curve.x), -1)[:, column]
    seen = curve.stable & ~curve.beyond
    joined = ~seen | np.r_[~seen[1:], False] | np.r_[False, ~seen[:-1]]
    parts = {
        "stable": seen,
        "beyond the log": curve.stable & joined & curve.beyond.any(),
        "not stable": ~curve.stable & ~np.isnan(y),
    }
    lines = {name: np.where(part, y, np.nan) for name, part in parts.items() if part.any()}
    several = len(np.unique(curve.x)) < len(curve.x)  # a line would zigzag between the branches
    return line_chart.spec(
        curve.x,
        lines or {"stable": y},
        x_label=f"held {with_unit(curve.input_name, curve.model.units_)}",
        y_label=f"steady {with_unit(curve.model.output_names_[column], curve.model.units_)}",
        title=title or ("No steady state" if np.isnan(y).all() else "Steady curve"),
        dots=list(lines) if several or len(y) == 1 else ["not stable"],
        roles={"stable": "fitted", "beyond the log": "fitted", "not stable": "error"},
    )


@plot
def bode(
    systems: Sequence[Linearisation] | Mapping[str, Linearisation],
    *,
    input: int | str = 0,
    output: int | str = 0,
    title: str = "",
    measured: Any = None,
) -> Spec:
    """Gain and phase against frequency for results of `un.control.linearise`, listed or named.

    A band holds 90% of each model's plausible ones. ``measured`` is a result of
    `un.analysis.frequency_response`, which is drawn as points, with its coherence below.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.linspace(0, 2, 50)
    >>> model = un.Urysohn(1, 6, basis="cubic").fit(x, x**2)
    >>> un.plots.bode([un.control.linearise(model, x) for x in (0.5, 1.5)]).data[1].name
    'x = 1.5'
    """
    named = _named(systems, needed=measured is None)
    if len(steps := {system.sample_time for system in named.values()}) > 1:
        raise ValueError("The systems differ in sample_time. Plot each by itself.")
    step = next(iter(steps), None) or (measured and measured.sample_time)
    label, cycles, curves = "gain", np.empty(0), {}
    if named:
        first = next(iter(named.values()))
        row = checks.column(output, "output", first.output_names)
        column = checks.column(input, "input", first.input_names)
        path = first.output_names[row], first.input_names[column]
        label = with_unit("gain", {"gain": gain_unit(first.model, *path).strip()})
        title = title or "Bode plot of {} from {}".format(*path)
        slowest = max(min(s.time_constant, 1e4) + s.probe.dynamics.reach for s in named.values())
        cycles = np.geomspace(0.01 / (slowest + 1), 0.499, _FREQUENCIES)
        curves = {name: _gain_and_phase(each, cycles, row, column) for name, each in named.items()}
    rows = [{name: both[k][0] for name, both in curves.items()} for k in (0, 1)]
    rows += [{}] * (measured is not None)
    frequencies, labels = cycles / (step or 1), [label, "phase (°)", "coherence"][: len(rows)]
    spec = signals.spec(*rows, t=frequencies, y_label=labels, title=title or "Bode plot")
    _shade(spec, spec["data"], [both[k] for k in (0, 1) for both in curves.values()], frequencies)
    data, layout = spec["data"], spec["layout"]
    if measured is not None:
        data += _points(measured, step, frequencies, next(iter(rows[1].values()), None))
        layout["yaxis3"]["range"] = [0, 1.05]
    unit = "Hz" if step else "cycles a sample"
    layout["xaxis"] = axis(f"frequency ({unit})", log=True, anchor=f"y{len(rows)}", dtick=1)
    ticks = log_ticks([line for line in data if line["yaxis"] == "y"], "y")
    layout["yaxis"] = axis(label, log=True, domain=layout["yaxis"]["domain"], **ticks)
    # Ticks at quarter turns or their multiples, so that -180° can be found.
    quarters = np.ptp(np.concatenate([line["y"] for line in data if line["yaxis"] == "y2"])) / 90
    layout["yaxis2"]["dtick"] = 90 * 2 ** int(np.log2(max(quarters / 2.5, 1)))
    return spec


def _named(systems: Any, needed: bool) -> Mapping[str, Linearisation]:
    listed = list(systems.values()) if isinstance(systems, Mapping) else systems
    drawn = isinstance(listed, Sequence) and (listed or not needed)
    if not (drawn and all(isinstance(system, Linearisation) for system in listed)):
        raise ValueError("systems must be a list or dict of results of un.control.linearise.")
    names = [in_words(system.model, system.input_names, system.x) for system in listed]
    if len(set(names)) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
    return systems if isinstance(systems, Mapping) else dict(zip(names, listed, strict=True))


def _gain_and_phase(system: Linearisation, cycles: np.ndarray, row: int, column: int) -> Any:
    """Each has a row for the model, and then one for each plausible model."""
    z = np.exp(2j * np.pi * cycles)
    responses = np.array([each.transfer(z)[:, row, column] for each in (system, *system.plausible)])
    # A dead time turns the phase too quickly to be unwrapped, so it is set aside meanwhile.
    late = 2 * np.pi * cycles * np.atleast_2d(system.delay)[row, column]
    phase = np.unwrap(np.angle(responses[0] * np.exp(1j * late))) - late
    turns = np.unwrap(np.angle(responses * responses[0].conj()))
    return np.where(abs(responses) > 0, abs(responses), np.nan), np.degrees(phase + turns)


def _shade(spec: Spec, lines: list[Spec], runs: Any, at: np.ndarray | None = None) -> None:
    """Add to each line a band for its plausible runs, which are the rows after the first."""
    for line, own in zip(list(lines), runs, strict=True):
        if np.isfinite(ends := interval(own[1:], _CONFIDENCE)).all():
            x = np.linspace(0, line["x"][-1], own.shape[1]) if at is None else at
            spec["data"].append(band(line, x, *ends))


def _points(measured: Any, step: Any, frequencies: np.ndarray, phase: Any) -> list[Spec]:
    """A measured response with its error bars, on the turn of the phase nearest to a model's."""
    at, angle = measured.frequencies * (measured.sample_time or 1) / (step or 1), measured.phase
    if phase is not None:
        angle += 360 * np.round((np.interp(at, frequencies, phase) - angle) / 360)
    share = (measured.radius / measured.gain).clip(max=1)
    rows = {
        "y": (measured.gain, measured.gain * share.clip(max=0.9)),
        "y2": (angle, np.degrees(np.where(share < 1, np.arcsin(share), np.pi))),
        "y3": (measured.coherence, None),
    }
    marker = {"color": COLORS["true"], "size": 4}
    bars = {"color": "rgba(0,114,178,0.3)", "thickness": 1, "width": 0}
    return [
        points("measured", marker, x=at, y=y, yaxis=on, showlegend=on == "y")
        | {"error_y": bars | {"array": bar}}
        for on, (y, bar) in rows.items()
    ]


@plot
def experiment(plan: Experiment) -> Spec:
    """A row for each planned input, and for each output that the plausible models expect."""
    model, x, y = plan.model, plan.x.reshape(len(plan.x), -1).T, plan.runs.transpose(2, 0, 1)
    names = model.input_names_ + model.output_names_
    spec = signals.spec(
        *({"input": values} for values in x),
        *({"model": runs[0]} for runs in y),
        y_label=[with_unit(name, model.units_) for name in names],
        sample_time=model.sample_time_,
        title="The next experiment, and what the plausible models expect",
    )
    _shade(spec, spec["data"][len(x) :], y)
    return spec


@plot
def tuned_loop(pid: PID) -> Spec:
    """A tuned controller's `PID.trial`, with a band for the plausible models."""
    wanted, x, y = pid.trial()
    spec = signals.spec(
        {"wanted": wanted, "model": y[0]},
        {"input": x[0]},
        y_label=[with_unit(name, pid.model.units_) for name in pid.names[::-1]],
        sample_time=pid.sample_time,
        title="A step of the set-point, and then a load",
    )
    _shade(spec, spec["data"][1:], (y, x))
    return spec


@plot
def tracking(result: Any, source: str) -> Spec:
    """A result's ``x``, its ``y_wanted`` beside the ``y`` of the source, and their difference."""

    def lines(role: str, values: Any) -> dict[str, Any]:
        if np.ndim(values) == 1:
            return {role: values}
        return {f"{role} {name}": line for name, line in pd.DataFrame(values).items()}

    outputs, model, labels = lines(source, result.y), result.model, ["input", "output", "error"]
    if model and len(names := model.input_names_ + model.output_names_) == 2 and model.units_:
        labels = [with_unit(name, model.units_) for name in names]
        labels.append(with_unit("error", {"error": model.units_.get(names[1])}))
    return signals.spec(
        lines("input", result.x),
        lines("wanted", result.y_wanted) | outputs,
        lines("error", result.y_wanted - result.y),
        y_label=labels,
        sample_time=model and model.sample_time_,
        title=repr(result),
        roles=dict.fromkeys(outputs, "fitted"),
    )
