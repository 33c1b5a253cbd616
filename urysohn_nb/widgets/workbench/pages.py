"""What each of the Workbench's pages shows: figures, a few sentences, and a table or the code."""

import html
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb import analysis, plots
from urysohn_nb.plots.style import COLORS, Spec
from urysohn_nb.widgets.workbench import exports, structures
from urysohn_nb.widgets.workbench.pipeline import Work

_MOST_SIGNALS, _MOST_COLUMNS, _MOST_CUTS, _ROWS, _LEADERS = 4, 20, 40, 5, 3


@dataclass
class Page:
    figures: dict[str, Spec] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    html: str = ""

    def add(self, name: str, plot: Any, check: Callable[[], Any]) -> Any:
        """Draw a check, or say why this model or log does not allow it."""
        try:
            result = check()
        except ValueError as error:
            self.notes.append(f"No {name} plot: {error}")
            return None
        figure = self.figures[name] = plot.spec(result)
        figure["layout"]["margin"]["t"] = 72  # at half the width, a legend takes two rows
        return result


def _table(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def _head(table: pd.DataFrame) -> str:
    def cell(value: Any) -> str:
        return "" if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else value

    head, units = table.iloc[:_ROWS, :_MOST_COLUMNS], table.attrs.get("units", {})
    header = [f"{name} ({units[name]})" if units.get(name) else name for name in head]
    size = f"<p>The first rows of {len(table):,}, in {len(table.columns):,} column(s):</p>"
    return size + _table(header, (map(cell, row) for row in head.itertuples(index=False)))


def _positions(work: Work) -> tuple[np.ndarray, str]:
    """The time stamps, if they run forward throughout; otherwise the samples' numbers."""
    stamps = work.log.stamps
    if stamps is None or not stamps.is_monotonic_increasing:
        return np.arange(len(work.log.y)), "time (samples)"
    if stamps.dtype.kind == "m":
        return stamps.dt.total_seconds().to_numpy(), "time (s)"
    dated = stamps.dtype.kind == "M"
    return (stamps.dt.tz_localize(None) if dated else stamps).to_numpy(), str(stamps.name)


def _preview(work: Work) -> Spec:
    log, parts, (at, label) = work.log, work.parts, _positions(work)
    inputs = work.columns.inputs[:_MOST_SIGNALS]
    rows = [{name: log.x[name]} for name in inputs] + [{log.y.name: log.y}]
    roles = dict.fromkeys(inputs, "input") | {log.y.name: "true"}
    figure = plots.signals.spec(*rows, t=at, x_label=label, roles=roles)
    for line in figure["data"]:
        line["line"] = {**line["line"], "width": 1, "dash": "solid"}

    def across(first: int, last: int, **look: Any) -> Spec:
        ends = [str(end) if at.dtype.kind == "M" else float(end) for end in at[[first, last]]]
        return {"x0": ends[0], "x1": ends[1], "yref": "paper", "y0": 0, "y1": 1, **look}

    dotted = {"color": COLORS["reference"], "width": 1, "dash": "dot"}
    cuts = np.cumsum(log.lengths)[:-1][:_MOST_CUTS]
    shapes = [across(cut, cut, type="line", line=dotted) for cut in cuts]
    notes = []
    if parts.held_out:
        shade = {"fillcolor": COLORS["held-out"], "opacity": 0.15, "line": {"width": 0}}
        shapes.append(across(parts.start, parts.stop - 1, type="rect", **shade))
        place = {"x": shapes[-1]["x0"], "xanchor": "left", "y": 1, "yanchor": "bottom"}
        notes.append({"text": "held out", "yref": "paper", "showarrow": False, **place})
    height = 70 + 95 * len(rows)
    figure["layout"].update(shapes=shapes, annotations=notes, showlegend=False, height=height)
    return figure


def _data(work: Work) -> Page:
    page, log = Page(html=_head(work.source.table)), work.log
    if work.parts is not None:
        page.figures["preview"] = _preview(work)
        words = f"{len(log.y):,} samples"
        words += f", {log.sample_time:.4g} s apart" if log.sample_time else ""
        words += f", in {len(log.lengths):,} records" * (len(log.lengths) > 1)
        gaps = int(pd.concat([log.x, log.y], axis=1).isna().any(axis=1).sum())
        page.notes.append(words + f"; {gaps:,} have a gap, which the fit skips" * (gaps > 0) + ".")
    page.notes.append(work.source.credit)
    return page


def _fit(work: Work) -> Page:
    scored = next(iter(work.scores.values()))
    page = Page({"fit": plots.comparison.spec(scored)})
    if work.parts.held_out:
        page.figures["fit"]["layout"]["xaxis"]["title"]["text"] += ", within the held-out stretch"
    page.notes.append("A fit of 100% is exact, and 0% is no better than the mean.")
    if work.result is not None and work.result.ranking.kind[0] in ("mean", "linear"):
        page.notes.append(work.result.verdict)
    return page


def _candidates(work: Work) -> Page:
    if work.result is None:
        return Page(notes=["Identify lists its candidates here."])
    result, series = work.result, work.log.x is None
    table = result.ranking[np.isfinite(result.ranking.rmse)]
    labels = [f"{row + 1}. {structures.KINDS[kind]}" for row, kind in table.kind.items()]
    numbered = replace(result, ranking=table.assign(model=labels))
    figure = plots.ranking.spec(numbered, leaders=_LEADERS)
    figure["layout"]["title"]["text"] = "Leading candidates, and the best of each kind"
    figure["layout"]["showlegend"] = False
    figure["layout"]["xaxis"].update(type="linear", rangemode="tozero")
    rows = [
        (
            row.Index + 1,
            structures.in_words(result.candidates.get(row.model), series),
            f"{row.rmse:.3g}",
            f"{row.fit_percent:.1f}%",
            f"{row.coefficients:,}",
        )
        for row in table[(table.index < _LEADERS) | ~table.kind.duplicated()].itertuples()
    ]
    header = ["", "Candidate", f"RMSE ({result.scoring})", "Fit", "Coefficients"]
    notes = [
        result.verdict,
        "Each was tested on stretches of the training part that it had not seen, and of two "
        "near-equals the simpler wins. Pick another under Candidate.",
    ]
    return Page({"ranking": figure}, notes, _table(header, rows))


def _checks(work: Work) -> Page:
    page, part, held_out = Page(), work.tested_on, bool(work.parts.held_out)
    found = page.add(
        "residuals",
        plots.residual_correlations,
        lambda: analysis.residuals(work.model, part.x, part.y, part.lengths, held_out=held_out),
    )
    if found is not None:
        page.notes.append(f"The residuals are what the model misses. {found.verdict}")
    if part.x is not None:
        page.add("coverage", plots.input_coverage, lambda: analysis.coverage(work.model, part.x))
    if "coverage" in page.figures:  # its own title is too long for half the width
        title = page.figures["coverage"]["layout"]["title"]
        page.notes.append(f"{html.unescape(title['text'])}.")
        title["text"] = "Where the model has seen data"
    return page


def _inside(work: Work) -> Page:
    page, model = Page(), work.model
    if not work.columns.inputs:
        page.add("kernel", plots.kernel_surface, lambda: model)
        return page
    for number in range(min(len(work.columns.inputs), _MOST_SIGNALS)):
        for name, plot, check in (
            ("steps", plots.step_curves, analysis.step_responses),
            ("slices", plots.kernel_bands, analysis.kernel_slices),
        ):
            page.add(f"{name} {number + 1}", plot, partial(check, model, input=number))
    page.notes.append(
        "Steps: how the output answers a sudden change of the input; does it go the way you "
        "expect? Slices: what an input of each size adds to the output, so many samples later."
    )
    return page


def _download(work: Work) -> Page:
    return Page(html=f"<pre>{html.escape(exports.script(work))}</pre>")


def _about_the_model(work: Work) -> list[str]:
    words = [f"{structures.in_words(work.model, work.log.x is None)}."]
    if work.result is None:
        words = ["First look.", *words, "Press Identify to search for the best model."]
    if work.state["identified"] and work.result is None:
        words.pop()
    if work.log.done:
        words.append(f"Remedies: {', '.join(work.log.done)}.")
    return words


def page(work: Work) -> Page:
    """The page that the state asks for. Without a tested model, every page shows the data."""
    if not work.scores:
        return _data(work)
    makers = {"fit": _fit, "candidates": _candidates, "checks": _checks, "inside": _inside}
    made = (makers | {"data": _data, "download": _download})[work.state["page"]](work)
    made.notes.insert(0, " ".join(_about_the_model(work)))
    return made


def scores(work: Work) -> dict[str, float | str]:
    headline: dict[str, float | str] = {}
    for name, scored in work.scores.items():
        how = scored.kind.split(",")[0].replace("free-run", "free run")
        if not headline:
            fit = "–" if np.isnan(scored.fit_percent) else f"{scored.fit_percent:.1f}%"
            headline[f"{name.capitalize()} fit, {how}"] = fit
        headline[f"{name.capitalize()} RMSE, {how}"] = scored.rmse
    return headline
