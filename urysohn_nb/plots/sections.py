"""The parts of an account of a model, each as figures and words. The report and the Workbench
show the same ones."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb import analysis, control, plots
from urysohn_nb.control.arguments import amount
from urysohn_nb.core import checks
from urysohn_nb.core.times import duration
from urysohn_nb.logs.splitting import Part
from urysohn_nb.plots import checks as charts
from urysohn_nb.plots.style import COLORS, Spec, in_time, text, with_unit

TRAINING = "training"
STOPPED = "Stopped early: this is the best model so far, and it may have seen only part of the log."
# The first words of the figures that take half of a row.
HALF_WIDTH = ("residuals", "coverage", "steps", "steady", "kernel", "feedback")
_MOST_SIGNALS, _MOST_CUTS, _MOST_PAIRS, _LEADERS = 12, 40, 16, 5
_TWO_LEGEND_ROWS = 72  # pixels above a figure of half the width
_FAR_WORSE = 2  # an error over the promised one
_EXACT = 99.9  # the fit, in percent, beyond which errors are not worth comparing


@dataclass
class Section:
    """All is plain text, which whoever shows it must escape."""

    notes: list[str] = field(default_factory=list)
    tables: list[pd.DataFrame] = field(default_factory=list)
    figures: dict[str, Spec] = field(default_factory=dict)

    def __add__(self, other: "Section") -> "Section":
        return Section(
            self.notes + other.notes, self.tables + other.tables, self.figures | other.figures
        )

    def draw(self, name: str, spec: Spec, prefix: str = "") -> None:
        spec["layout"]["title"]["text"] = text(prefix) + spec["layout"]["title"]["text"]
        if "scene" not in spec["layout"]:
            spec["layout"]["margin"]["t"] = max(spec["layout"]["margin"]["t"], _TWO_LEGEND_ROWS)
        number = sum(other.split()[0] == name for other in self.figures) + 1
        self.figures[f"{name} {number}"] = spec

    def attempt(self, what: str, check: Callable[[], Any]) -> Any:
        """The result of a check; or None, and a note of why the model or the log allows none."""
        try:
            with checks.collected():
                return check()
        except ValueError as error:
            self.notes.append(f"No {what}: {error}")
            return None


@dataclass(frozen=True, eq=False)
class Account:
    """A model, the ``logs`` that it is judged on and its ``scores`` there, by label.

    The first log is the best test. ``result`` is the search that the model came from, if any, and
    ``steps`` is how far ahead it predicts, if not in free run.
    """

    model: Any
    logs: dict[str, Part]
    scores: dict[str, analysis.Comparison]
    result: Any = None
    steps: int | None = None

    @property
    def is_winner(self) -> bool:
        return self.result is not None and self.model is self.result.model

    @property
    def stopped(self) -> bool:
        return self.model.interrupted_ or (self.is_winner and self.result.interrupted)

    @property
    def test(self) -> str | None:
        """The label of the scored log that is not the training data."""
        return next((label for label in self.scores if label != TRAINING), None)

    @cached_property
    def plant(self) -> Section:
        """How much, how fast and how late the outputs answer the inputs."""
        section = Section()
        if not self.model.input_names_:
            section.notes.append("It has no input, and forecasts the series from its own past.")
        elif facts := section.attempt("description", lambda: self._facts):
            table = facts.in_words.reset_index()
            table.columns = table.columns.str.replace("_", " ").str.capitalize()
            section = Section(str(facts).splitlines(), [table] if len(table) > 1 else [])
        return section

    @property
    def limits(self) -> list[str]:
        """What the training log cannot show of the plant."""
        if not self.model.input_names_ or self.steps or not (log := self.logs.get(TRAINING)):
            return []
        records = checks.as_records(log.x, log.y, log.lengths, several=True)
        return Section().attempt("description", lambda: self._facts.limits(records)) or []

    @cached_property
    def _facts(self) -> Any:
        return control.describe(self.model)


def trust(account: Account) -> Section:
    """One figure for each output: a test's, or else the search's, or else the training error."""
    model, result, notes = account.model, account.result, []
    if account.is_winner and not account.test:
        for name, rmse in result.expected.rmse.items():
            error = amount(model, name, rmse, 3)
            spread = amount(model, name, pd.DataFrame(account.logs[TRAINING].y)[name].std(), 3)
            notes.append(
                f"On new data, expect it to miss {name!r} by about {error} (RMSE). In the log, "
                f"a constant guess would have missed by {spread}."
            )
    elif account.scores:
        label, score = next(iter(account.scores.items()))
        place = label if label.endswith("log") else f"the {label} data"
        for each in score.by_output:
            error = amount(model, each.output_name, each.rmse, 3)
            notes.append(
                f"On {place} it misses {each.output_name!r} by {error} (RMSE, "
                f"{'one step ahead' if account.steps else 'from the input alone'}): a fit of "
                f"{each.fit_percent:.0f}%, where 100% is exact and 0% no better than the mean."
            )
    if result is not None and not account.is_winner:
        notes.append("It was chosen or changed by hand, and is not the winner of the search.")
    return Section(notes)


def cautions(account: Account) -> Iterator[str]:
    """Why the model may be worse than it seems, other than for faults of the log."""
    result, scores = account.result, account.scores
    promised, source = [], "its training error suggests"
    if account.is_winner:
        promised = list(np.maximum(result.expected.rmse, result.expected.high / _FAR_WORSE))
        if not result.one_step:  # a test starts from too few readings to place the disturbance
            sizes = [each.variance**0.5 for each in result.model.disturbance_]
            promised = list(np.maximum(promised, sizes))
        source = "the search promised"
        if result.ranking.kind[0] == "mean":
            yield "Nothing beats the mean of the output: the search found no model to explain it."
    elif TRAINING in scores:
        promised = [each.rmse for each in scores[TRAINING].by_output]
    if not account.test:
        if scores and not account.is_winner:
            yield "The model has been tested on nothing but its training data, which flatters it."
    else:
        for each, rmse in zip(scores[account.test].by_output, promised, strict=False):
            if each.rmse > _FAR_WORSE * rmse and not each.fit_percent > _EXACT:
                yield (
                    f"The test disagrees with what {source}: the error in {each.output_name!r} is "
                    f"at least {int(each.rmse / max(rmse, 1e-6 * each.rmse))} times as large. The "
                    "plant, its disturbances or its input may differ there, or the log may have a "
                    "fault. Until you know which, go by the test."
                )
    if result is not None and result.one_step:
        yield "The plant is unstable or chaotic, so the model can predict only one step ahead."


def _time_axis(
    stamps: pd.Series | None, rows: int, sample_time: float | None
) -> tuple[np.ndarray, str]:
    """The time stamps, if they run forward throughout; otherwise the samples are counted."""
    if stamps is None or not stamps.is_monotonic_increasing:
        return in_time(np.arange(rows), sample_time)
    if stamps.dtype.kind == "m":
        return in_time(stamps.dt.total_seconds().to_numpy(), 1.0)
    dated = stamps.dtype.kind == "M"
    return (stamps.dt.tz_localize(None) if dated else stamps).to_numpy(), str(stamps.name)


def data(
    log: Part,
    sample_time: float | None,
    units: dict[str, str],
    stamps: pd.Series | None = None,
    held_out: Iterable[tuple[int, int]] = (),
) -> Section:
    """The signals of a log in pandas form, with its records and its held-out stretches marked."""
    signals, outputs = pd.concat([log.x, log.y], axis=1), pd.DataFrame(log.y).shape[1]
    at, label = _time_axis(stamps, len(signals), sample_time)
    drawn = signals.iloc[:, -_MOST_SIGNALS:]
    roles = dict.fromkeys(drawn, "input") | dict.fromkeys(signals.columns[-outputs:], "true")
    rows = [{name: values} for name, values in drawn.items()]
    names = [with_unit(name, units) for name in drawn]
    figure = plots.signals.spec(*rows, t=at, x_label=label, y_label=names, roles=roles)
    for line in figure["data"]:
        line["line"] = {**line["line"], "width": 1, "dash": "solid"}

    def across(first: int, last: int, **look: Any) -> Spec:
        ends = [str(end) if at.dtype.kind == "M" else float(end) for end in at[[first, last]]]
        return {"x0": ends[0], "x1": ends[1], "yref": "paper", "y0": 0, "y1": 1, **look}

    dotted = {"color": COLORS["reference"], "width": 1, "dash": "dot"}
    shade = {"fillcolor": COLORS["held-out"], "opacity": 0.15, "line": {"width": 0}}
    cuts = np.cumsum(log.lengths)[:-1][:_MOST_CUTS]
    shapes, labels = [across(cut, cut, type="line", line=dotted) for cut in cuts], []
    for start, stop in held_out:
        shapes.append(across(start, stop - 1, type="rect", **shade))
        place = {"x": shapes[-1]["x0"], "xanchor": "left", "y": 1, "yanchor": "bottom"}
        labels.append({"text": "held out", "yref": "paper", "showarrow": False, **place})
    height = 70 + 95 * len(rows)
    figure["layout"].update(shapes=shapes, annotations=labels, showlegend=False, height=height)
    words = f"{len(signals):,} samples"
    if sample_time:
        words += f", {duration(sample_time)} apart"
    if len(log.lengths) > 1:
        words += f", in {len(log.lengths):,} records"
    if gaps := int(signals.isna().any(axis=1).sum()):
        words += f"; {gaps:,} {'has' if gaps == 1 else 'have'} a gap, which the fit skips"
    if len(rows) < signals.shape[1]:
        words += f". The last {len(rows)} of {signals.shape[1]} signals are drawn"
    return Section([f"{words}."], figures={"preview": figure})


def _relabelled(result: Any, label: str) -> Any:
    """A check knows only training and held-out data, and a log may be neither."""
    return replace(result, kind=f"{result.kind.split(',')[0]}, {label}")


def fit(account: Account) -> Section:
    """The model's output against the measured one, on each of the logs."""
    section, rows = Section(), list[tuple[str, ...]]()
    for label, score in account.scores.items():
        figure = charts.comparison.spec(_relabelled(score, label))
        section.figures[f"fit {label}" if rows else "fit"] = figure
        for each in score.by_output:
            error = amount(account.model, each.output_name, each.rmse, 3)
            rows.append((label, each.output_name, error, f"{each.fit_percent:.1f}%"))
    section.tables.append(pd.DataFrame(rows, columns=["Data", "Output", "RMSE", "Fit"]))
    return section


def candidates(account: Account) -> Section:
    """The leaders of a search, and the best of each other kind, by their place in the ranking."""
    if (result := account.result) is None:
        return Section(["This model was not chosen by a search."])
    shown = charts.leading(result.ranking, _LEADERS)
    labels = [f"{row + 1}. {kind}" for row, kind in shown.kind.items()]
    # "Held-out" is kept for the one test that took no part in the choice.
    scoring = result.scoring.replace("held-out", "within the search")
    named = replace(result, ranking=shown.assign(model=labels), scoring=scoring)
    figure = charts.ranking.spec(named, leaders=_LEADERS)
    figure["layout"]["title"]["text"] = "Leading candidates, and the best of each kind"
    figure["layout"]["showlegend"] = False
    figure["layout"]["xaxis"].update(type="linear", rangemode="tozero", dtick=None)
    table = pd.DataFrame({"": shown.index + 1, "Candidate": shown.model})
    for name, heading, form in (
        ("evidence", "Log evidence", "{:.1f}"),
        ("rmse", "RMSE in the search", "{:.3g}"),
        ("coefficients", "Coefficients", "{:,}"),
        ("validation_rmse", "Validation RMSE", "{:.3g}"),
    ):
        if name in shown:
            table[heading] = shown[name].map(form.format, na_action="ignore").fillna("–")
    notes = [
        result.verdict.replace(result.scoring, scoring),
        "These figures come from the training data alone, parts of which the search set aside.",
    ]
    return Section(notes, [table], {"ranking": figure})


def residuals(account: Account) -> Section:
    section, (label, log) = Section(), next(iter(account.logs.items()))
    check = partial(analysis.residuals, account.model, log.x, log.y, log.lengths, account.steps)
    if found := section.attempt("residuals", partial(check, held_out=label != TRAINING)):
        section.draw("residuals", charts.residual_correlations.spec(_relabelled(found, label)))
        section.notes.append(f"The residuals are what the model misses. {found.verdict}")
    return section


def valid_range(account: Account) -> Section:
    """Where the model has seen data, and whether the test's input stays there."""
    model, x = account.model, next(iter(account.logs.values())).x
    if x is None:
        names, ranges = model.output_names_, model.dynamics_.output_range
    else:
        names, ranges = model.input_names_, model.input_range_
    rows = [
        (with_unit(name, model.units_), f"{low:.6g}", f"{high:.6g}")
        for name, (low, high) in zip(names, () if ranges is None else ranges, strict=False)
    ]
    section = Section(tables=[pd.DataFrame(rows, columns=["The model has seen", "from", "to"])])
    if x is not None and (found := section.attempt("range", lambda: analysis.coverage(model, x))):
        section.draw("coverage", charts.input_coverage.spec(found))
        section.figures["coverage 1"]["layout"]["title"]["text"] = "Where the model has seen data"
        section.notes.append(f"{found}. Beyond that range the model is guessing.")
    return section


def _pairs(model: Any, section: Section) -> list[tuple[int, int]]:
    pairs = list(itertools.product(range(model.n_features_in_), range(len(model.output_names_))))
    if len(pairs) > _MOST_PAIRS:
        section.notes.append(f"{_MOST_PAIRS} of {len(pairs)} pairs of input and output are drawn.")
    return pairs[:_MOST_PAIRS]


def responses(account: Account) -> Section:
    """For each input and output, the answer to steps and the steady curve."""
    model = account.model
    if not model.input_names_:
        return Section(["A model with no input has no step response and no steady curve."])
    section, curves = Section(), {}
    for column, output in _pairs(model, section):
        steps = partial(analysis.step_responses, model, input=column, output=output)
        ends = model.input_range_[column] if model.two_valued_[column] else None
        if ends is not None:  # a switch goes from off to on
            steps = partial(steps, [ends[1] - ends[0]], start=ends[0])
        if found := section.attempt("step response", steps):
            section.draw("steps", charts.step_curves.spec(found))
        if column not in curves:
            steady = partial(control.static_curve, model, ends, input=column)
            curves[column] = section.attempt("steady curve", steady)
            if curves[column] and not curves[column].stable.all():
                section.notes.append(str(curves[column]))
        if curves[column]:
            section.draw("steady", plots.steady_curve.spec(curves[column], output=output))
    section.notes.append(
        "Steps: how the output answers a sudden change of the input; does it go the way you "
        "expect? The steady curve: where it comes to rest, with any other input at mid-range."
    )
    return section


def _parts(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The model or, if it is built from other models, each of those, with words for a title."""
    if not model.parts_:
        yield prefix, model
    for name, part in model.parts_.items():
        yield from _parts(part, f"{prefix}{name}: ")


def tables(account: Account) -> Section:
    """Every table that the model says it can show."""
    section = Section()
    drawings: dict[str, Callable[[Any], Spec]] = {
        "tables": plots.tables.spec,
        "functions": plots.tree_functions.spec,
        "feedback": partial(plots.kernel_surface.spec, name="feedback"),
    }
    for prefix, part in _parts(account.model):
        for column, output in _pairs(part, section):
            slices = partial(analysis.kernel_slices, part, input=column, output=output)
            if found := section.attempt("kernel slices", slices):
                section.draw("kernel", charts.kernel_bands.spec(found), prefix)
        for name in filter(drawings.__contains__, part.shows_):
            section.draw(name, drawings[name](part), prefix)
    if account.model.input_names_:
        note = "Slices: what an input of each size adds to the output, so many samples later."
        section.notes.append(note)
    return section
