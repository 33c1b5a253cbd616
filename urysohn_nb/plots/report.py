"""A model and its evidence as one HTML file that needs no network."""

import base64
import io
import os
import tempfile
from collections.abc import Iterable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from urysohn_nb import analysis
from urysohn_nb.core import checks
from urysohn_nb.core.files import atomic_write
from urysohn_nb.logs.finding import mendable
from urysohn_nb.logs.splitting import Part
from urysohn_nb.plots import sections
from urysohn_nb.plots.sections import TRAINING, Account, Section

MOST_ATTACHED_BYTES = 20_000_000
_TEMPLATE = Path(__file__).with_name("report.html")


def saved(model: Any) -> bytes:
    """The content of the model's file, which holds no samples."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.npz"), keep_records=False)
        return Path(folder, "model.npz").read_bytes()


def page(
    account: Account,
    warnings: Iterable[str],
    data: Section,
    findings: list[analysis.Finding],
    code: str,
    records: bytes | None = None,
) -> str:
    """The report's text. ``records`` is the content of a file of data to put inside it."""
    import jinja2  # these are slow to import
    from plotly.io.json import to_json_plotly  # it escapes "<", so no name can end a script
    from plotly.offline import get_plotlyjs

    faults = pd.DataFrame([{"What was seen": f.message, "Remedy": f.remedy} for f in findings])
    files = {"model.npz": saved(account.model), "data.npz": records}
    template = jinja2.Template(
        _TEMPLATE.read_text(encoding="utf-8"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return template.render(
        model=account.model,
        plant=account.plant,
        trust=sections.trust(account),
        warnings=list(dict.fromkeys(warnings)),
        sections={
            "Data": data,
            "Faults": Section(tables=[faults]) if findings else Section(["None is known."]),
            "Ranking": sections.candidates(account),
            "Fit": sections.fit(account),
            "Residuals": sections.residuals(account),
            "Tables": sections.tables(account),
            "Steady curve": sections.responses(account),
            "Valid range": sections.valid_range(account),
        },
        code=code,
        files={name: base64.b64encode(held).decode() for name, held in files.items() if held},
        half_width=sections.HALF_WIDTH,
        as_json=to_json_plotly,
        version=version("urysohn-nb"),
        plotly=get_plotlyjs(),
    )


def _labelled(model: Any, x: Any, y: Any, lengths: Any = None) -> Part:
    """A record under the model's names, whatever form it was given in."""
    records = checks.as_records(x, y, lengths, several=True)
    inputs = None if x is None else pd.DataFrame(records.x, columns=model.input_names_)
    outputs = pd.DataFrame(records.outputs, columns=model.output_names_)
    return Part(inputs, outputs.squeeze(axis=1), records.lengths)


def _reproduction(result: Any, logs: Mapping[str, Part]) -> tuple[str, dict[str, Any]]:
    """Code that searches again, and the arrays that it reads from data.npz."""
    model, arrays, lines = result.model, dict[str, Any](), list[str]()
    settings = (f"{name}={value!r}" for name, value in result.arguments.items())
    arguments = ["x", "y", "lengths", *(each.replace("nan", "np.nan") for each in settings)]
    for label, log in reversed(list(logs.items())):
        x, y, lengths = ("x", "y", "lengths") if label == TRAINING else ("x2", "y2", "lengths2")
        arrays |= {y: log.y.to_numpy(), lengths: log.lengths}
        if log.x is None:
            lines.append(f"{x} = None")
        else:
            arrays[x] = log.x.to_numpy()
            lines.append(f'{x} = pd.DataFrame(data["{x}"], columns={model.input_names_!r})')
        lines.append(f'{y} = pd.DataFrame(data["{y}"], columns={model.output_names_!r})')
        lines.append(f'{lengths} = data["{lengths}"]')
    if "validation" in logs:
        arguments.append("validation=(x2, y2, lengths2)")
    for name in ("sample_weight", "setpoint"):
        if (values := getattr(result, name)) is not None:
            arrays[name] = np.asarray(values, float)
            arguments.append(f'{name}=data["{name}"]')
    if result.interrupted:
        lines.append("# The search was stopped early. This one runs to its end, so it may differ.")
    head = ["import numpy as np", "import pandas as pd", "", "import urysohn_nb as un", ""]
    head.append(f'data = np.load("data.npz")  # as np.savez writes it, with {", ".join(arrays)}')
    tail = [f"result = un.identify({', '.join(arguments)})", "model = result.model"]
    return "\n".join([*head, *lines, *tail]), arrays


def _packed(arrays: dict[str, Any]) -> bytes:
    if (size := sum(values.nbytes for values in arrays.values())) > MOST_ATTACHED_BYTES:
        raise ValueError(
            f"The records have {size:,} bytes, and a report can carry {MOST_ATTACHED_BYTES:,}. "
            "Leave out keep_records, and send them beside it."
        )
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    return packed.getvalue()


def write_report(result: Any, path: str | os.PathLike[str], *, keep_records: bool = False) -> None:
    """The report of what `identify` returned. ``keep_records`` puts its records in, as a file."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"report takes a path, such as 'report.html'; got {path!r:.40}.")
    if result.y is None:
        raise ValueError("This result holds no data to report on. Call identify again.")
    model, logs, steps = result.model, {}, 1 if result.one_step or result.x is None else None
    if result.validation is not None:
        logs["validation"] = _labelled(model, *result.validation)
    logs[TRAINING] = _labelled(model, result.x, result.y, result.lengths)
    code, arrays = _reproduction(result, logs)
    records = _packed(arrays) if checks.flag(keep_records, "keep_records") else None
    raw, mended = logs[TRAINING], mendable(result.findings, bool(steps))
    learned = analysis.clean(raw.x, raw.y, mended, raw.lengths)
    logs[TRAINING] = Part(learned.x, learned.y, learned.lengths)
    data = sections.data(logs[TRAINING], model.sample_time_, model.units_)
    scores, failures = {}, Section()
    for label, log in logs.items():
        check = partial(analysis.compare, model, log.x, log.y, log.lengths, steps)
        if label == TRAINING and len(log.lengths) == len(raw.lengths):  # a seam has no known past
            check = partial(check, x_before=result.arguments.get("x_before"))
        if score := failures.attempt(f"score on the {label} data", check):
            scores[label] = score
    account = Account(model, logs, scores, result, steps)
    faults = [
        each.message
        + " The search has allowed for that." * (each in mended or each.kind == "closed_loop")
        for each in result.findings
    ]
    stopped = [sections.STOPPED] if account.stopped else []
    warnings = [*stopped, *failures.notes, *account.limits, *sections.cautions(account), *faults]
    text = page(account, warnings, data, result.findings, code, records)
    with atomic_write(path) as file:
        file.write(text.encode())
