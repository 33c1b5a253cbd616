"""The steps from a file to a checked model. Each is redone only when what it depends on changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from urysohn_nb import analysis
from urysohn_nb.core import checks
from urysohn_nb.core.progress import Stop, progress, watching
from urysohn_nb.logs.splitting import Part
from urysohn_nb.models.operators.urysohn import Urysohn
from urysohn_nb.models.per_output import PerOutput
from urysohn_nb.plots.sections import TRAINING, Account
from urysohn_nb.search.arguments import FEWEST_SAMPLES
from urysohn_nb.search.result import Identification
from urysohn_nb.tables import ReadError
from urysohn_nb.widgets.controls import State
from urysohn_nb.widgets.script import Listing, call
from urysohn_nb.widgets.workbench import settings, signals, sources
from urysohn_nb.widgets.workbench.kept import Kept, KeptSearch
from urysohn_nb.widgets.workbench.signals import Columns, Prepared

T = TypeVar("T")
THIS_LOG = "this log"
_MOST_CELLS = 2500  # a slider starts a fit at once, so it must not start one of minutes
_FEWEST_CUBIC_LEVELS = 4
_BLURRING = ("drift", "oversampling")  # their remedies hide other faults, such as a sensor's limit


@dataclass(eq=False)
class Worksheet:
    """How far the steps got for one state. What lies past a step that failed stays None.

    ``state`` is the one asked for, with what the steps have settled. ``base`` is the model before
    any change by hand. ``code`` has made the model and its scores, and ``design`` whatever the page
    adds: a controller or an experiment.
    """

    state: State
    source: sources.Source
    columns: Columns
    signals: Any = None
    findings: list[analysis.Finding] = field(default_factory=list)
    search: KeptSearch | None = None
    base: Any = None
    code: Listing = field(default_factory=Listing)
    account: Any = None
    design: Any = None

    @property
    def model(self) -> Any:
        return self.account and self.account.model

    @property
    def result(self) -> Identification | None:
        return self.search.result if self.search else None


@contextmanager
def _failure_as_warning() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        checks.warn(f"{str(error).rstrip('.')}.")


def _pick(state: State, *names: str) -> State:
    return {name: state[name] for name in names}


class Pipeline:
    """``run(state)`` gives the `Worksheet`. It keeps the newest outcome of each step.

    ``inherits`` names the controls that a file which has just arrived may take from earlier ones.
    """

    def __init__(self, kept: Kept) -> None:
        self.kept = kept
        self.inherits: set[str] = set()
        self._outcomes: dict[str, tuple[Any, Any]] = {}
        self._searched: dict[str, Prepared] = {}  # the searches' data, by fingerprint
        self._replaced: sources.Source | None = None

    def run(self, state: State) -> Worksheet:
        """Only an unreadable file raises. Any later failure is a warning, beside the preview."""
        state = state | self._inherited(state)
        source, saved = self._read(state), None
        with _failure_as_warning():
            saved = self._open(state["saved"]) if state["saved"] else None
        work = Worksheet(state | {"search": None}, source, self._columns(source, state, saved))
        with _failure_as_warning():
            self._prepare(work)
            if saved is None and state["identified"]:
                self._find_search(work, state["search"])
            made, learned = self._model(work, saved)
            with watching(None, Stop()):  # so that Stop never costs the model
                self._test(work, made, learned)
                work.design = self._design(work)
        return work

    def read_again(self) -> None:
        """Let go of files that have changed. Until then they stay as they were read."""
        if "Reading" in self._outcomes and self._outcomes["Reading"][1].changed:
            self._replaced = self._outcomes.pop("Reading")[1]

    def _keep(self, label: str, key: Any, make: Callable[[], T]) -> T:
        """The models' warnings of gaps are left out: the pages count those."""
        if label not in self._outcomes or self._outcomes[label][0] != key:
            with checks.collected():
                self._outcomes[label] = key, make()
        return self._outcomes[label][1]

    def _step(self, label: str, key: Any, make: Callable[[], T]) -> T:
        """For work that reports no progress of its own."""
        with progress(label, bar=False) as report:
            report(0.0)
            return self._keep(label, key, make)

    def _inherited(self, state: State) -> State:
        """The settings that were last used with the columns of a file that has just arrived."""
        given = _pick(state, *{"inputs", "output"} - self.inherits)
        visits = [
            (visit, step)
            for visit, step in self.kept.visits
            if self.inherits and visit["path"] and visit | given == visit
        ]
        names = self.inherits & {"time", *sources.READING}
        # Earlier reading options come last, as they could make a sound file read wrongly.
        readings = [_pick(each, *names) for each in (state, *(visit for visit, _ in visits))]
        for place, reading in enumerate(readings if visits else []):
            if reading in readings[:place]:
                continue
            with suppress(ValueError):
                source = self._read(state | reading)
                if found := _last_visit(visits, source):
                    others = set(settings.OF_MODEL if found["saved"] != state["saved"] else [])
                    return _pick(found, *self.inherits - others) | reading
        return {}

    def _read(self, state: State) -> sources.Source:
        try:
            key = _pick(state, *settings.SOURCE)
            source = self._step("Reading", key, lambda: sources.read(state))
        except ReadError as error:
            raise ValueError(f"{error.cause}. {settings.pointer(error.option)}".strip()) from error
        chosen = [name for names in settings.chosen(state) for name in names or []]
        if state["time"] is None and set(chosen) & set(source.logs[0].time_columns):
            return self._read(state | {"time": sources.NO_TIME})
        replaced, self._replaced = self._replaced, None
        if replaced is not None and list(replaced.versions) == list(source.versions):
            now, before = (len(each.table) for each in (source, replaced))
            checks.warn(
                f"{sources.log_name(state)} had changed, and has been read again: {now:,} samples, "
                f"where there were {before:,}."
            )
        return source

    def _open(self, typed: str) -> Listing:
        """A failure is a warning, which goes into reports, and so names no folder."""
        path = sources.full_path(typed)
        if (version := sources.version(typed)) is None:
            raise ValueError(f"There is no file {path.name!r}. Clear Saved model, or upload it")
        line = f"model = {call('un.load', str(path))}"
        try:
            return self._keep("Opening", (line, version), lambda: Listing().then(line))
        except ValueError as error:
            raise ValueError(str(error).replace(str(path), path.name)) from error

    def _columns(self, source: sources.Source, state: State, saved: Listing | None) -> Columns:
        table, (inputs, outputs) = source.table, settings.chosen(state)
        if inputs is None and outputs is None:
            searches = reversed(self.kept.searches.values()) if state["identified"] else []
            for model in [saved["model"]] if saved else [each.result.model for each in searches]:
                if Columns.of(model).are_in(table):
                    return Columns.of(model)
            if source.inputs is not None:
                inputs, outputs = source.inputs, list(table)[-1:]
        free = table.drop(columns=[state["setpoint"]], errors="ignore")
        return signals.choose(free, inputs, outputs)

    def _prepare(self, work: Worksheet) -> None:
        state, source, columns = work.state, work.source, work.columns
        work.findings = [finding for log in source.logs for finding in log.findings]
        key: Any = source, columns.settings, _pick(state, *settings.DATA)
        work.signals = self._step("Preparing", key, lambda: signals.prepare(source, columns, state))
        # The log is examined without the remedies that blur, and then for what they leave.
        cures, raw = work.signals.remedies, work.signals.raw
        blurring = [cure["kind"] for cure in cures if cure["kind"] in _BLURRING]
        sharp = [cure for cure in cures if cure["kind"] not in blurring]
        key = source, columns.settings, sharp
        found = self._step("Looking for faults", key, lambda: _diagnosed(raw, sharp))
        _add_findings(work, [finding for finding in found if finding.kind not in blurring])
        if blurring:
            cured = work.signals
            left = self._step("Looking again", cured, lambda: _diagnosed(cured.whole))
            _add_findings(work, [finding for finding in left if finding.kind in _BLURRING])

    def _find_search(self, work: Worksheet, wanted: Any) -> None:
        """Of the searches with these columns: the one wanted, the last seen, or the newest."""
        if wanted == settings.NEW_SEARCH:
            with _failure_as_warning():  # a log too short to search can be fitted by hand
                wanted = self._search(work)
        searches, seen = self.kept.searches, [visit["search"] for visit, _ in self.kept.visits]
        suited = [n for n in searches if searches[n].columns.settings == work.columns.settings]
        if not suited:
            return
        number = next(n for n in (wanted, *seen, suited[-1]) if n in suited)
        search = searches[number]
        if search.fingerprint == work.signals.fingerprint:
            self._searched[search.fingerprint] = work.signals
            if search.result.y is None:  # opened from disk, where its records are not kept
                setpoint = work.signals.code.names.get("setpoint")
                result = replace(search.result, **vars(work.signals.train), setpoint=setpoint)
                search = searches[number] = replace(search, result=result)
            _add_findings(work, search.result.findings)  # its model may show what a quick fit hides
        work.search, work.state["search"] = search, number

    def _search(self, work: Worksheet) -> int:
        state, prepared, train = work.state, work.signals, work.signals.train
        signals.refuse_constants(train)
        if len(train.y) < FEWEST_SAMPLES:
            raise ValueError(
                f"The log has {len(prepared.whole.y):,} samples, of which {len(train.y):,} are for "
                f"training, and Identify needs {FEWEST_SAMPLES} for training. Record more, hold "
                "out less, or set Memory and Levels by hand"
            )
        state |= settings.checked(work.columns.settings)  # pressing Identify accepts the guess
        work.columns = Columns(work.columns.inputs, work.columns.outputs)
        own = _pick(state, *settings.DATA, "effort")
        for number, search in self.kept.searches.items():
            same = search.fingerprint == prepared.fingerprint and search.state == own
            if same and not search.result.interrupted:
                return number
        keywords = f"effort={state['effort']!r}, sample_time={prepared.sample_time!r}"
        keywords += prepared.keywords("x_before", "setpoint")
        lines = [f"result = un.identify(*train, {keywords})", "model = result.model"]
        with checks.collected():
            result = prepared.code.then(*lines)["result"]
        if result.interrupted:
            lines = ["# The search was stopped early; this is a full fit of the model that led."]
            lines += _fitting(result.model, prepared)
        data_code = list(prepared.code.lines)
        return self.kept.add(KeptSearch(own, prepared.fingerprint, data_code, lines, result))

    def _data_of(self, search: KeptSearch) -> Prepared | None:
        """What a search learned from, unless its files have changed or gone."""
        if search.fingerprint not in self._searched:
            with suppress(ValueError), checks.collected():
                found = signals.prepare(sources.read(search.state), search.columns, search.state)
                self._searched[found.fingerprint] = found
        return self._searched.get(search.fingerprint)

    def _model(self, work: Worksheet, saved: Listing | None) -> tuple[Listing, bool]:
        """The code that made the model, and whether it learned from this log's training part."""
        state, search, data = work.state, work.search, work.signals
        changes = {name: state[name] for name in settings.BY_HAND if state[name] != "auto"}
        if saved is not None:
            work.base = saved["model"]
            if not changes:
                return saved, False
        elif search is None:
            work.base = _first_look(data, work.columns)
        else:
            work.base = _candidate(search.result, state["candidate"])
            if work.base is search.result.model and not changes:
                # Kept lines are only shown: they ran when Identify was pressed.
                here = search.fingerprint == data.fingerprint
                lines = *(data.code.lines if here else search.data_code), *search.model_code
                return Listing(lines, data.code.names | {"model": work.base}), here
            if (data := self._data_of(search)) is None:
                data = work.signals
                checks.warn("The search's log has changed or gone, so the model learns from this.")
        signals.refuse_constants(data.train)
        fit = _fitting(_adjusted(work.base, changes, work.columns), data)
        key = data.code.lines, data.fingerprint, fit
        made = self._keep("Fitting", key, lambda: data.code.then(*fit))
        return made, data.fingerprint == work.signals.fingerprint

    def _test(self, work: Worksheet, made: Listing, learned_here: bool) -> None:
        model, code, columns = made["model"], work.signals.code, work.columns
        steps = 1 if not model.input_names_ or (work.result and work.result.one_step) else None
        own = Columns.of(model)
        # The reader's own file need only have as many columns as a saved model.
        alike = (len(own.inputs), len(own.outputs)) == (len(columns.inputs), len(columns.outputs))
        made, logs = Listing(made.lines, code.names | {"model": model}), {}
        if learned_here:
            logs = {"held-out": "held_out"} if work.signals.spans else {}
            logs[TRAINING] = "train"
        elif own.settings == columns.settings or (alike and work.state["path"]):
            both = *made.lines, "", "# The log that it is scored on:", *code.lines
            x = "x.to_numpy()" if own.inputs else None
            made = Listing(both, made.names).then(f"test = {x}, y.to_numpy(), lengths")
            logs = {THIS_LOG: "test"}
        parts = {label: Part(*made[name]) for label, name in logs.items()}
        ahead = ", steps=1" if steps else ""
        others = dict.fromkeys(logs, ", held_out=True")
        others[TRAINING] = work.signals.keywords("x_before")
        lines = [
            f"    {label!r}: un.analysis.compare(model, *{name}{ahead}{others[label]}),"
            for label, name in logs.items()
        ]

        def scored() -> tuple[Listing, Account]:
            done = made.then("scores = {", *lines, "}")
            return done, Account(model, parts, done["scores"], work.result, steps)

        work.code, work.account = made, Account(model, parts, {}, work.result, steps)
        with _failure_as_warning():
            key = model, work.signals, work.result, made.lines
            work.code, work.account = self._keep("Testing", key, scored)

    def _design(self, work: Worksheet) -> Listing | None:
        state, model = work.state, work.model
        if state["page"] not in ("tuning", "experiment") or not model.input_names_:
            return None
        line = f"plan = un.control.next_experiment(model, samples={state['samples']})"
        if state["page"] == "tuning":
            moved, controlled = loop(work)
            chosen = f"speed={state['speed']!r}, input={moved!r}, output={controlled!r}"
            line = f"pid = un.control.PID.tuned(model, {chosen})"
        start = Listing(names={"model": model})
        return self._step("Designing", (model, line), lambda: start.then(line))


def loop(work: Worksheet) -> tuple[str, str]:
    """The input and the output of the loop to tune: as chosen, or else the first."""
    inputs, outputs = work.model.input_names_, work.model.output_names_
    moved = work.state["moved"] if work.state["moved"] in inputs else inputs[0]
    return moved, work.state["controlled"] if work.state["controlled"] in outputs else outputs[0]


def _last_visit(visits: list[tuple[State, Any]], source: sources.Source) -> State | None:
    """The settings last used with its columns. Keeping fewer samples suits one step only."""
    table, step = source.table, source.logs[0].sample_time
    suited = [each for each in visits if Columns(*settings.chosen(each[0])).are_in(table)]
    if not suited:
        return None
    last = suited[0][0]
    alike = (v for v, at in suited if v["search"] == last["search"] and sources.same_step(at, step))
    others = [cure for cure in last["remedies"] or [] if cure["kind"] != "oversampling"]
    found = next(alike, last | {"remedies": others or None, "decimate": 1})
    return found if found["setpoint"] in table else found | {"setpoint": None}


def _diagnosed(log: Part, cures: Any = ()) -> list[analysis.Finding]:
    log = analysis.clean(log.x, log.y, cures, log.lengths)
    return analysis.diagnose(log.x, log.y, None, log.lengths)


def _add_findings(work: Worksheet, more: list[analysis.Finding]) -> None:
    """Those that are news. To a reader who has named the set-point, a closed loop is none."""
    seen = [(finding.kind, finding.column) for finding in work.findings]
    seen += [("closed_loop", name) for name in work.columns.inputs if work.state["setpoint"]]
    work.findings += [finding for finding in more if (finding.kind, finding.column) not in seen]


def _fitting(model: Any, data: Prepared) -> list[str]:
    source = clone(model).set_params(sample_time=data.sample_time).source("un.")
    return [f"model = {source}", f"model.fit(*train{data.keywords('x_before')})"]


def _first_look(data: Prepared, columns: Columns) -> Any:
    """A linear model that is quick to fit on any log."""
    lags = int(np.clip(np.median(data.train.lengths) // 10, 1, 32))
    # Under a controller, a sample's own input would only tell how the controller answers it.
    late: State = {"delay": 1, "disturbance": True} if data.keywords("setpoint") else {}
    models = [
        Urysohn(lags, 2, **late) if columns.inputs else Urysohn(1, 2, feedback=min(lags, 4))
        for _ in columns.outputs
    ]
    return PerOutput(models) if len(models) > 1 else models[0]


def ranks(result: Identification) -> dict[int, str]:
    """The candidates that ran, by their place in the ranking, from 1."""
    ran = result.ranking.model[result.ranking.rmse < np.inf]
    return {row + 1: name for row, name in ran.items() if name in result.candidates}


def _candidate(result: Identification, rank: int | None) -> Any:
    """The fitted winner, or else an unfitted model."""
    if rank is not None and rank not in ranks(result):
        raise ValueError(f"There is no candidate {rank}. Choose one from the list")
    name = result.chosen if rank is None else ranks(result)[rank]
    return result.model if name == result.chosen else result.candidates[name]


def owners(model: Any, setting: str, outputs: int) -> list[Any]:
    """The model, if it has the setting; or else the first of its parts for each output."""
    own = model.get_params(deep=False)
    if setting in own:
        return [model]
    listed = [part for value in own.values() if isinstance(value, list | tuple) for part in value]
    parts = [part for part in listed if hasattr(part, "get_params")]
    return [owner for part in parts[:outputs] for owner in owners(part, setting, 1)]


def _cells(model: Any, columns: Columns) -> float:
    """Roughly how many numbers the largest table holds."""
    sizes = [0.0]
    for owner in owners(model, "memory", len(columns.outputs)):
        own = owner.get_params(deep=False)
        memory, levels = (
            0 if type(own[n]) is str else np.max(own[n]) for n in ("memory", "levels")
        )
        sizes.append((memory * len(columns.inputs) + own.get("feedback", 0)) * levels)
    return max(sizes)


def _adjusted(base: Any, changes: State, columns: Columns) -> Any:
    """An unfitted copy, with other settings."""
    model, outputs = clone(base), len(columns.outputs)
    for name, value in changes.items():
        if not (found := owners(model, name, outputs)):
            checks.warn(f"This kind of model has no such {name}, so it is ignored.")
        for owner in found:
            owner.set_params(**{name: value})
    for owner in owners(model, "basis", outputs) if changes else []:
        own = owner.get_params(deep=False)
        for name in ("levels", "feedback_levels"):
            if own["basis"] == "cubic" and not isinstance(own.get(name), str | None):
                owner.set_params(**{name: np.maximum(own[name], _FEWEST_CUBIC_LEVELS).tolist()})
    if changes and (cells := _cells(model, columns)) > max(_MOST_CELLS, 2 * _cells(base, columns)):
        raise ValueError(
            f"This model would have a table of {cells:,.0f} cells, and {_MOST_CELLS:,} is the most "
            "to fit by hand here. Lower Memory, Levels or Feedback"
        )
    return model
