"""A finished search as a table and in words."""

from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb.analysis.scores import compare
from urysohn_nb.control.description import describe
from urysohn_nb.core.records import Records
from urysohn_nb.logs.finding import Finding, mendable
from urysohn_nb.search.outcome import Searches
from urysohn_nb.search.ranking import Trial
from urysohn_nb.search.rounds import Search

# Faults that identify cannot see past, unless it has mended them.
_SPOILING = ("held_output", "repeated_rows", "unsorted_time")


def _validation_rmse(model: Any, mean: np.ndarray, validation: tuple, one_step: bool) -> Any:
    x, y, *lengths = validation
    if model is None:
        return np.sqrt(np.nanmean((np.reshape(y, (-1, mean.size)) - mean) ** 2, axis=0))
    try:
        steps, spans = 1 if one_step else None, lengths[0] if lengths else None
        return compare(model, x, y, steps=steps, lengths=spans).rmse
    except ValueError:  # it diverges, or was never fitted
        return np.full(mean.size, np.inf)


def ranking(search: Search, winner: Trial, validation: tuple | None) -> pd.DataFrame:
    """A row for each family: the winner, unless the mean beats it, and the rest by evidence."""
    mean = search.mean
    first = mean if search.hopeless else winner
    trials = sorted(search.trials.values(), key=lambda trial: (trial is not first, -trial.evidence))
    y = search.task.records.outputs

    def held_out(trial: Trial) -> Any:
        if trial.held_out is None:
            return np.full(y.shape[1], np.inf if trial.note else np.nan)
        return np.sqrt(np.nanmean(trial.held_out, axis=0))

    def one_number(rmse: Any) -> float:
        """Several outputs' errors are each taken as a share of the output's spread."""
        shares = np.atleast_1d(rmse) / (np.nanstd(y, axis=0) if y.shape[1] > 1 else 1.0)
        return float(np.sqrt(np.mean(shares**2)))

    rmse = np.array([one_number(held_out(trial)) for trial in trials])
    table = pd.DataFrame(
        {
            "model": [trial.name for trial in trials],
            "kind": [trial.kind for trial in trials],
            "rmse": rmse,
            "fit_percent": 100 * (1 - rmse / max(rmse[trials.index(mean)], 1e-300)),
            "evidence": np.array([t.evidence for t in trials]) - max(t.evidence for t in trials),
            "coefficients": [trial.size for trial in trials],
            "note": [trial.note for trial in trials],
        }
    )
    if validation is not None:
        how = np.nanmean(y, axis=0), validation, winner.one_step
        table["validation_rmse"] = [one_number(_validation_rmse(t.model, *how)) for t in trials]
    return table.drop_duplicates("model", ignore_index=True)


def _choice(table: pd.DataFrame, name: str, scoring: str, advice: str) -> str:
    best = table[table.note == ""].groupby("kind").rmse.min()
    if table.kind[0] == "mean":
        return (
            f"Nothing beats the mean of y (RMSE {best['mean']:.3g}, {scoring}): the output "
            f"could have moved so by itself. The model is {name}, which is not borne out; {advice}."
        )
    chosen = f"{name}, with RMSE {table.rmse[0]:.3g} ({scoring})"
    if table.kind[0] == "linear":
        return f"Nothing beats the linear model: {chosen}. The mean of y gives {best['mean']:.3g}."
    linear = (
        f"best linear model gives {best['linear']:.3g}, and the "
        if best.get("linear", 0) > 0
        else ""
    )
    return f"Chose {chosen}. The {linear}mean of y gives {best['mean']:.3g}."


def _expectation(errors: pd.DataFrame) -> str:
    if np.isinf(errors.rmse).all():
        return "Models that fit the record as well run away, so no error can be promised."
    phrases = []
    for name, (rmse, low, high) in errors.iterrows():
        phrase = f"{rmse:.3g}" if len(errors) == 1 else f"{rmse:.3g} for {name!r}"
        phrases.append(f"{phrase} ({low:.2g} to {high:.2g})" if high > 1.5 * low else phrase)
    return f"On a new record of the same kind, expect an RMSE of about {', '.join(phrases)}."


def verdict(
    searches: Searches,
    model: Any,
    records: Records,
    table: pd.DataFrame,
    errors: pd.DataFrame,
    scoring: str,
    findings: list[Finding],
    left_out: int,
) -> str:
    sentences, hopeless = [], table.kind[0] == "mean"
    if searches.one_step:
        sentences.append(
            "The plant is unstable or chaotic: a small error grows, so no free run can follow it. "
            "This is a one-step model: use predict_ahead(x, y), or step it with measurements."
        )
    elif records.x.shape[1] and not hopeless:
        sentences += describe(model).limits(records)
    cured = mendable(findings, searches.whole.one_step)
    spoilt = any(each.kind in _SPOILING and each not in cured for each in findings)
    scoring += ", as a share of each output's spread" * (len(errors) > 1)
    advice = "check the columns, or record more moves of the input, both up and down"
    if spoilt:
        advice = "mend the faults of the log that are listed in the findings"
    elif searches.whole.controlled:
        advice = "step the set-point up and down, or the input with the controller off"
    sentences.append(_choice(table, model.source(), scoring, advice))
    if not hopeless:
        sentences.append(_expectation(errors))
        if spoilt:
            sentences.append(
                "Faults of the log spoil these figures and the model: see the findings."
            )
    if left_out:
        sentences.append(f"{left_out:,} value(s) that are surely no readings were left out.")
    if any(finding.kind == "wrapped" for finding in findings):
        sentences.append("The model is of the unwrapped angle.")
    if any(finding.kind == "seams" for finding in findings):
        sentences.append("The log was split where the output leaps: the model does not leap.")
    if searches.whole.controlled:
        sentences.append(
            "The log is of a closed loop, and the model is of the plant inside it. If the "
            "set-point never moved, the true gain may lie well outside its interval."
        )
    if len(errors) > 1:
        lost = [name for name, one in zip(errors.index, searches.each, strict=True) if one.hopeless]
        sentences += [f"Nothing beats the mean of {name!r}." for name in lost]
    if "validation_rmse" in table:
        rmse = table.validation_rmse[table.model == model.source()].item()
        sentences.append(f"On the validation record it gives {rmse:.3g}.")
    return " ".join(sentences)
