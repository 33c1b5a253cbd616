"""Choosing a model's structure from a record."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from urysohn_nb.core import checks
from urysohn_nb.core.hyperparameters import DECISIVE
from urysohn_nb.core.names import Names
from urysohn_nb.core.progress import Stop, checkpoint, progress, stoppable, watching
from urysohn_nb.core.threads import one_blas_thread
from urysohn_nb.core.times import warn_time_index
from urysohn_nb.logs.diagnosis import diagnose
from urysohn_nb.logs.finding import Finding, mendable
from urysohn_nb.logs.reading import Log
from urysohn_nb.search import arguments, cycles, input_noise, verdict
from urysohn_nb.search.outcome import Searches, expected, refit_disturbance
from urysohn_nb.search.refinement import EFFORTS
from urysohn_nb.search.result import Identification
from urysohn_nb.solvers.known import Known

_HALFWAY_TRIALS = 10  # of the progress bar, for each output: their number is not known in advance


def identify(
    x: Any,
    y: Any = None,
    lengths: Any = None,
    effort: str = "normal",
    n_jobs: int | None = None,
    *,
    inputs: Any = None,
    outputs: Any = None,
    sample_time: float | None = None,
    x_before: Any = None,
    setpoint: Any = None,
    validation: Any = None,
    known: Any = None,
    loss: str = "squared",
    sample_weight: Any = None,
) -> Identification:
    """Choose a model's kind and settings from a record, and fit the winner.

    Each candidate is fitted together with a disturbance and ranked by its evidence, with held-out
    stretches as a check; of two near-equals the simpler wins. The result is the same on every run,
    and an interrupt returns the best model so far.

    Parameters
    ----------
    x : (samples,), (samples, inputs), a Log or None
        A `Log` brings its lengths, step and units. With None, y is a series to forecast.
    y : (samples,) or (samples, outputs)
        NaN marks a gap, in x too.
    lengths : list of int, optional
        Splits x and y into records laid end to end.
    effort : "quick", "normal" or "thorough"
    n_jobs : int, optional
        Goes to joblib, whose ``parallel_config`` can name a Dask cluster.
    inputs, outputs : a column's name, or a list of them
        In place of x and y, if x is a `Log` or a DataFrame.
    sample_time : float, optional
        Seconds between samples; by default as the `Log` or a time index gives them.
    x_before : a number, one for each input, or a row for each record, optional
        Where the input had stood before each record, so that a move in row 0 counts.
    setpoint : (samples,), a number or a column's name, optional
        States that x comes from a controller that follows it.
    validation : (x, y) or (x, y, lengths), optional
        A record that every candidate is scored on. It enters no fit, and not the choice.
    known : dict, optional
        Facts that the model must obey: ``"delay"`` in samples, the number of ``"integrators"``,
        a ``"monotone"`` steady curve, the steady ``"gain"`` or its ``"sign"`` (1 or -1), and
        whether the plant is ``"stable"``. A finding says if the data disagree.
    loss : "squared" or "robust"
        "robust" ignores a few spoilt readings, in the fits and in the scores.
    sample_weight : (samples,), optional
        How much each output sample counts; 0 leaves it out.

    Examples
    --------
    >>> import numpy as np, urysohn_nb as un
    >>> x, noise = np.random.default_rng(0).uniform(-1, 1, (2, 600))
    >>> y = np.roll(x, 5) ** 2 + 0.05 * noise
    >>> result = un.identify(x, y, effort="quick")
    >>> result.model.delay, result.ranking.kind[0]
    (5, 'operator')
    """
    plan = EFFORTS[checks.one_of(effort, "effort", EFFORTS)]
    checks.one_of(loss, "loss", ("squared", "robust"))
    checks.sample_time(sample_time)
    units, log = {}, x
    if isinstance(log, Log):
        lengths = log.lengths if lengths is None else lengths
        sample_time, units = sample_time or log.sample_time, log.units
    if isinstance(log, Log) or inputs is not None or outputs is not None:
        x = arguments.columns_of(log, inputs, "inputs")
        y = arguments.columns_of(log, outputs, "outputs")
    if isinstance(setpoint, str):
        setpoint = arguments.columns_of(log, setpoint, "setpoint")
    given = checks.as_records(x, y, lengths, sample_weight, several=True)
    names = Names.of(x, y, given.x.shape[1])
    names = replace(names, units=units | names.units, sample_time=sample_time or names.sample_time)
    facts = Known.checked(known, len(names.inputs))
    arguments.check_records(given, setpoint)
    arguments.with_past(given, x_before, names)
    if validation is not None:
        arguments.check_validation(validation, names)
    warn_time_index(x, y, given.lengths)
    with checks.collected(), one_blas_thread(), progress("Identifying") as report:
        findings = diagnose(x, y, None, lengths)
        if x_before is not None:  # diagnose takes the input to have stood at its first value
            findings = [each for each in findings if each.kind not in ("few_values", "drift")]
        cured = mendable(findings, x is None or facts.stable is False)
        records, seams = arguments.mended(given, x, y, cured)
        left_out = (
            np.isnan(np.c_[records.x, records.y]).sum() - np.isnan(np.c_[given.x, given.y]).sum()
        )
        records = arguments.with_past(records, x_before, names)
        numbers = arguments.given_rows(records, given)
        records = records.split(np.searchsorted(numbers, seams))
        if loss == "robust":
            records = arguments.without_spoilt_readings(records)
        jumps = {names.outputs.index(str(f.column)): f for f in findings if f.kind == "level_jump"}
        level = arguments.without_jumps(records, numbers, jumps)
        task = arguments.task_of(level, facts, findings, names, setpoint is not None)
        trials, halfway = itertools.count(1), _HALFWAY_TRIALS * len(names.outputs)
        searches = Searches(task, plan, n_jobs, lambda: report(1 - 0.5 ** (next(trials) / halfway)))
        model = None
        with stoppable() as work:
            searches.run()
            searches = searches.without_upsets() or searches
            for output, upsets in searches.upsets.items():
                findings.append(_upsets(names.outputs[output], numbers[upsets.rows].tolist()))
            if again := searches.without_input_noise():
                searches = again
                findings += input_noise.findings(task.records, again.whole.records, names.inputs)
            if len(periods := searches.cycle_periods()) and (again := searches.without_cycles()):
                searches, findings = again, [*findings, cycles.finding(periods, names.sample_time)]
            if (lead := searches.disagreement()) > 2 * DECISIVE:
                findings.append(_disagreement(facts, lead))
            model = searches.overall.winner and searches.model(loss, refit=True)
        if searches.overall.winner is None and not searches.join():
            checkpoint()
            notes = (trial.note for one in searches.each for trial in one.trials.values())
            raise ValueError(f"No model could be fitted. {next(filter(None, notes), '')}")
    # The stop that ended the search must not end this too; a second one may.
    with checks.collected(), one_blas_thread(), watching(None, Stop() if work.stopped else None):
        overall, one_step = searches.overall, searches.one_step
        overall.tick = checkpoint
        winner = overall.winner
        model = model or searches.model(loss, refit=False)
        overall.hold_out([overall.mean, winner])
        winner.model = model
        if searches.whole.records is not records:
            refit_disturbance(model, records, {*jumps, *searches.upsets})
        model.rename(names)
        table = verdict.ranking(overall, winner, validation)
        errors = expected(model, records, winner.held_out, one_step)
        scoring = f"held-out, {'one step ahead' if one_step or x is None else 'free run'}"
        words = verdict.verdict(
            searches, model, records, table, errors, scoring, findings, left_out
        )
    before = None if x_before is None else np.asarray(x_before, float).tolist()
    settings: dict[str, Any] = {"effort": effort, "known": facts.as_dict() or None, "loss": loss}
    settings |= {"sample_time": sample_time, "x_before": before}
    return Identification(
        model=model,
        ranking=table,
        candidates={t.name: clone(t.model) for t in overall.trials.values() if t.model is not None},
        scoring=scoring,
        verdict="Stopped early. " * work.stopped + words,
        findings=findings,
        interrupted=work.stopped,
        chosen=model.source(),
        expected=errors,
        one_step=one_step,
        arguments={name: value for name, value in settings.items() if value is not None},
        x=x,
        y=y,
        lengths=lengths,
        sample_weight=sample_weight,
        setpoint=setpoint,
        validation=None if validation is None else tuple(validation),
    )


def _upsets(output: str, rows: list[int]) -> Finding:
    return Finding(
        "upset",
        f"{output!r} sets off for a new level near row{'s' * (len(rows) > 1)} "
        f"{', '.join(map(str, rows))}, with no cause in the input, as when a load changes. The "
        "fits and the ranking are without that, and the bands allow for it.",
        "If you know the cause, add it as an input.",
        {"rows": rows},
        output,
    )


def _disagreement(known: Known, lead: float) -> Finding:
    return Finding(
        "known",
        f"The data disagree with known={known.as_dict()}. The model obeys it, but one that need "
        f"not leads by {lead:.0f} in log evidence, where {DECISIVE:g} is decisive.",
        "Check those facts, and whether a controller was on; or leave them out.",
        known.as_dict(),
    )
