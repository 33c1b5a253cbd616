"""Figures of the results that check models, and rank them. Each result's ``plot()`` calls one."""

from typing import Any

import numpy as np

from urysohn_nb.control import Linearisation, linearise
from urysohn_nb.plots import style
from urysohn_nb.plots.control import bode
from urysohn_nb.plots.lines import band, line_chart, points, shade, signals, trace
from urysohn_nb.plots.style import Spec, axis, in_time, layout, line_styles, plot, with_unit


def _panels(title: str, rows: list[tuple[str, str, list[Spec]]]) -> Spec:
    """Rows of (x label, y label, traces), each on its own axes."""
    placed = zip(rows, style.row_domains(len(rows), 0.3), strict=True)
    panels = [(axis(x), axis(y, domain=domain), traces) for (x, y, traces), domain in placed]
    return style.subplots(title, panels, height=130 + 170 * len(rows))


@plot
def comparison(result: Any) -> Spec:
    """The result of `compare`: each measured and fitted output, with its residual below.

    >>> import urysohn_nb as un
    >>> x = np.arange(100.0) % 7
    >>> figure = comparison(un.analysis.compare(un.Urysohn(1, 2).fit(x, x**2), x, x**2))
    >>> [line.name for line in figure.data]
    ['measured', 'fitted', 'residual']
    """
    title = repr(result)
    if len(result.by_output) > 1:
        title = f"Fit {', '.join(f'{fit:.1f}%' for fit in result.fit_percent)} ({result.kind})"
    return _against_measured({"fitted": result}, ["residual"], title)


def _against_measured(scores: dict[str, Any], residuals: list[str], title: str) -> Spec:
    """For each output, a row with the named fitted lines, and one with their residuals."""
    rows, labels = [], []
    for scored in zip(*(each.by_output for each in scores.values()), strict=True):
        first, fitted = scored[0], np.array([each.fitted for each in scored])
        rows.append({"measured": first.measured} | dict(zip(scores, fitted, strict=True)))
        rows.append(dict(zip(residuals, first.measured - fitted, strict=True)))
        labels += [with_unit(first.output_name, first.units), "residual"]
    return signals.spec(*rows, sample_time=first.sample_time, y_label=labels, title=title)


@plot
def residual_correlations(result: Any) -> Spec:
    """The result of `residuals`: for each output the autocorrelation, then a row for each input.

    The squared input's curve is scaled so that it shares the input's band.

    >>> import urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
    >>> result = un.analysis.residuals(un.Urysohn(1, 2).fit(x, x**2), x, x**2)
    >>> residual_correlations(result).layout.title.text
    'Residual correlations (free-run, training)'
    """
    styles = line_styles(["residual", "input", "squared input"])

    def row(lags: np.ndarray, edge: float, curves: dict[str, np.ndarray]) -> list[Spec]:
        area = shade(f"{100 * result.confidence:g}% band", lags[[0, -1]], [-edge] * 2, [edge] * 2)
        return [area, *(trace(name, lags, c, styles[name]) for name, c in curves.items())]

    (lags, label), panels = in_time(result.lags, result.sample_time, "lag"), []
    for one in result.by_output:
        of = f"{one.output_names[0]} " if len(result.by_output) > 1 else ""
        own = row(lags[lags > 0], one.autocorrelation_band, {"residual": one.autocorrelation})
        panels.append((label, f"{of}with itself", own))
        for index, name in enumerate(one.input_names):
            edge, other = one.cross_correlation_band[index], one.square_correlation_band[index]
            curves = {"input": one.cross_correlation[:, index]}
            if other:
                curves["squared input"] = one.square_correlation[:, index] * edge / other
            across = f"{label}; below 0 the input comes later"
            panels.append((across, f"{of}with {name}", row(lags, edge, curves)))
    return _panels(f"Residual correlations ({result.kind})", panels)


@plot
def input_coverage(result: Any) -> Spec:
    """The result of `coverage`: for each input, the density of training and of new samples.

    >>> import urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
    >>> figure = input_coverage(un.analysis.coverage(un.Urysohn(2, 8).fit(x, x), 2 * x))
    >>> [line.name for line in figure.data]
    ['trained range', 'training', 'new input']
    """
    styles, panels = line_styles(["training", "new input"]), []
    for index, label in enumerate(result.input_names):
        curves = []
        for name, found in zip(styles, (result.trained, result.new), strict=True):
            if found:
                at, share = found[index]
                dots = {"mode": "lines+markers", "marker": {"size": 4}}
                curves.append(trace(name, at, share / (at[1] - at[0]), styles[name], **dots))
        top = np.full(2, 1.05 * max(curve["y"].max() for curve in curves))
        area = shade("trained range", result.input_range[index], np.zeros(2), top)
        panels.append((label, "density", [area, *curves]))
    return _panels(repr(result), panels)


@plot
def kernel_bands(result: Any) -> Spec:
    """The result of `kernel_slices`: a curve for each lag, with its error band.

    >>> import urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
    >>> kernel_bands(un.analysis.kernel_slices(un.Urysohn(2, 4).fit(x, x**2))).data[-1].name
    'lag 1'
    """
    slices = {f"lag {lag}": curve for lag, curve in zip(result.lags, result.values.T, strict=True)}
    known = not np.isnan(result.lower).all()
    title = f"Kernel slices with {100 * result.confidence:g}% bands" if known else "Kernel slices"
    words = {"x_label": result.input_name, "y_label": f"part of {result.output_name}"}
    chart, bands = line_chart.spec(result.at, slices, title=title, **words), []
    for line, low, high in zip(chart["data"], result.lower.T, result.upper.T, strict=True):
        line["legendgroup"] = line["name"]  # so that a click in the legend hides its band too
        if not np.isnan(low).all():
            bands.append(band(line, result.at, low, high) | {"legendgroup": line["name"]})
    return chart | {"data": bands + chart["data"]}


@plot
def step_curves(result: Any) -> Spec:
    """The result of `step_responses`: a curve for each amplitude.

    >>> import urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
    >>> figure = step_curves(un.analysis.step_responses(un.Urysohn(2, 2).fit(x, x), [-0.5, 0.5]))
    >>> [line.name for line in figure.data]
    ['-0.5', '+0.5']
    """
    values = np.pad(result.values, ((1, 0), (0, 0)))  # the rest before the step
    time, label = in_time(np.arange(-1, len(result.values)), result.sample_time)
    return line_chart.spec(
        time,
        {f"{step:+.3g}": curve for step, curve in zip(result.amplitudes, values.T, strict=True)},
        x_label=label,
        y_label=f"change in {with_unit(result.output_name, result.units)}",
        title=f"Responses to steps in {result.input_name} from {result.start:.3g}",
    )


@plot
def measured_response(result: Any, model: Any = None) -> Spec:
    """The result of `frequency_response`, beside a model's Bode plot if one is given."""
    if model is None:
        title = f"Response of {result.output_name} to {result.input_name}"
        return bode.spec([], measured=result, title=title)
    linear = model if isinstance(model, Linearisation) else linearise(model)
    return bode.spec(
        {"model": linear},
        input=result.input_name if len(linear.input_names) > 1 else 0,
        output=result.output_name if len(linear.output_names) > 1 else 0,
        measured=result,
    )


@plot
def model_comparison(result: Any) -> Spec:
    """The result of `compare_models`: each measured output and the models', with residuals below.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.arange(100.0) % 7
    >>> models = {"line": un.Urysohn(1, 2).fit(x, x**2), "curve": un.Urysohn(1, 7).fit(x, x**2)}
    >>> [line.name for line in model_comparison(un.analysis.compare_models(models, x, x**2)).data]
    ['measured', '1. line', '2. curve', '1. line', '2. curve']
    """
    # The numbers keep a model that is called "measured" apart from the measurement.
    scores = {f"{k}. {name}": each for k, (name, each) in enumerate(result.comparisons.items(), 1)}
    title = f"The best is {result.best} ({result.comparisons[result.best].kind})"
    return _against_measured(scores, list(scores), title)


def leading(table: Any, leaders: int) -> Any:
    """A ranking's first rows, and the best of every other kind, less those that failed."""
    table = table[np.isfinite(table.rmse)]
    return table[(np.arange(len(table)) < leaders) | ~table.kind.duplicated()]


@plot
def ranking(result: Any, *, leaders: int = 6) -> Spec:
    """The error of `identify`'s leading candidates, and of the best of every other kind.

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(-1, 1, 300)
    >>> figure = ranking(un.identify(x, x**2, effort="quick"))
    >>> [dots.name for dots in figure.data]
    ['chosen', 'other candidates', 'baselines']
    """
    table = leading(result.ranking, leaders)
    labels = np.array([style.text(name.replace("Urysohn(", "U(")) for name in table.model])
    chosen = np.arange(len(table)) == 0
    baseline = table.kind.isin(["linear", "mean"]).to_numpy() & ~chosen
    groups = {
        "chosen": (chosen, "fitted"),
        "other candidates": (~chosen & ~baseline, "held-out"),
        "baselines": (baseline, "reference"),
    }
    data = []
    for name, (rows, role) in groups.items():
        marker = {"color": style.COLORS[role], "size": 13 if name == "chosen" else 9}
        data.append(points(name, marker, x=table.rmse.to_numpy()[rows], y=labels[rows].tolist()))
    order = {"categoryorder": "array", "categoryarray": labels[::-1].tolist()}
    errors = axis(f"RMSE ({result.scoring})", log=True, **style.log_ticks(data, "x"))
    axes: Spec = {"xaxis": errors, "yaxis": axis(**order)}
    title = "Candidates (U stands for Urysohn)"
    return {"data": data, "layout": layout(title, height=130 + 24 * len(table), **axes)}
