"""The Workbench, from the reader's own file to a checked model: its layout and its buttons."""

import html
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets
from IPython import get_ipython

from urysohn_nb.analysis import Finding
from urysohn_nb.core import checks
from urysohn_nb.core.progress import Stop, watching
from urysohn_nb.plots.sections import HALF_WIDTH, STOPPED
from urysohn_nb.search.result import Identification
from urysohn_nb.widgets.controls import State, button, set_class, set_visible, styled
from urysohn_nb.widgets.lab import Job, Lab, Picture
from urysohn_nb.widgets.workbench import exports, pages, pipeline, settings, sources
from urysohn_nb.widgets.workbench.advice import READ_AGAIN, START_AFRESH, Advice, advise
from urysohn_nb.widgets.workbench.kept import FOLDER, Kept
from urysohn_nb.widgets.workbench.pipeline import Pipeline, Worksheet
from urysohn_nb.widgets.workbench.settings import DEFAULTS, NEW_SEARCH

__all__ = ["Workbench"]


@dataclass(frozen=True, kw_only=True)
class _BenchPicture(Picture):
    work: Worksheet
    details: str


def _folder(keep: Any) -> Path | None:
    if keep is None:
        keep = hasattr(get_ipython(), "kernel")
    if not isinstance(keep, bool | str | os.PathLike):
        raise ValueError(f"keep={keep!r} does not fit this lab: give a folder, True or False.")
    return Path(FOLDER if keep is True else keep).expanduser().absolute() if keep else None


class Workbench(Lab):
    """From a file to a checked, saved model, with no code.

    ``path`` names a log or a saved model; without one the Workbench opens on an example. Keyword
    arguments set the controls, and ``identified=True`` presses Identify. Until then ``model`` is a
    first look, a plain linear model. ``keep`` is the folder in which the work outlives the kernel,
    or False. By default a notebook has one and a script has none.

    >>> bench = Workbench(example="closed_loop", inputs=["pump"], output="level")
    >>> "closed_loop" in [finding.kind for finding in bench.findings]
    True
    """

    groups = settings.GROUPS
    sizes = dict.fromkeys(HALF_WIDTH, (0.5, None))

    def __init__(
        self,
        path: Any = None,
        *,
        show: Iterable[str] | None = None,
        keep: Any = None,
        **values: Any,
    ) -> None:
        self._arguments = settings.checked({"path": path, **values})
        self._kept = Kept(_folder(keep), self._arguments)
        self._pipeline = Pipeline(self._kept)
        self._work: Worksheet | None = None  # of the picture, unless that is outdated
        self._warnings: list[str] = []  # all that are on screen
        self._settled = DEFAULTS
        self._resumed = bool(self._kept.state)
        # What a notebook's cells set they will set again, so by default that alone is not kept.
        self._remembering = keep is not None
        super().__init__(show=show)

    @property
    def findings(self) -> list[Finding]:
        """The faults of the log, with the remedies that are set."""
        self._catch_up()
        return list(self._work.findings) if self._work else []

    @property
    def result(self) -> Identification | None:
        """What Identify found in the search on screen, or None."""
        self._catch_up()
        return self._work.result if self._work else None

    def identify(self) -> None:
        """Press Identify, and return when the search has ended.

        >>> bench = Workbench(example="sunspots", effort="quick")
        >>> bench.identify()
        >>> bench.model is bench.result.model
        True
        """
        self.set(search=NEW_SEARCH)

    def set(self, **values: Any) -> None:
        self._pipeline.read_again()
        self._change(values)
        self.refresh()

    def request(self, **values: Any) -> None:
        self._remembering, self._resumed = True, False
        self._change(values)
        self._enable()
        super().request()

    def compute(self, state: State) -> Picture:
        work = self._pipeline.run(state)
        if work.account and work.account.stopped:
            checks.warn(f"{STOPPED} The Python fits it in full.")
        with watching(None, Stop()):  # so that Stop never costs the model
            page = pages.page(work)
        shown = page.figures, pages.scores(work), "\n".join(filter(None, page.notes))
        details = pages.details(work, page)
        return _BenchPicture(work.model, pages.script(work), *shown, work=work, details=details)

    def _lay_out(self) -> None:
        super()._lay_out()
        # The panel hides its own tabs, so the toolbar has a twin.
        page = self.panel.widgets["page"]
        self._tabs = styled(ipywidgets.ToggleButtons(options=page.options), "un-tabs")
        ipywidgets.link((page, "value"), (self._tabs, "value"))
        self._upload = sources.Upload(lambda path: self.request(path=path))
        self._identify = button(
            "Identify",
            lambda: self.request(search=NEW_SEARCH),
            icon="search",
            button_style="primary",
            tooltip="Try many kinds of model on the training part, and keep the best",
        )
        self.toolbar.children = [self._upload, self._identify, self._tabs]
        offered = {"download": exports.LABELS, "experiment": {"experiment.csv": "CSV"}}
        self._downloads = {page: exports.Downloads(offered[page], self._file) for page in offered}
        self._advice, self._advised = ipywidgets.VBox(), list[Advice]()
        self._details = styled(ipywidgets.HTML(), "un-details")
        rows = [self._advice, self.view, *self._downloads.values(), self._details]
        self.main.children = [self.toolbar, self._busy, *rows]
        self.add_class("un-workbench")
        if self._resumed:
            self._settle(self._kept.state)
        else:
            self._change(self._arguments)

    def _settle(self, values: State) -> None:
        """Set controls, with no effect on any other."""
        self.panel.set(values)
        self._settled = self.state

    def _change(self, values: State) -> None:
        """Set controls, and bring the others into line with them and with any that has moved."""
        before, values = self._settled, settings.checked(values)
        given = {name: v for name, v in self.state.items() if v != before[name]} | values
        if given.get("path") and sources.is_model(given["path"]):
            given |= {"path": before["path"], "saved": given["path"]}
        searches = self._kept.searches
        if values.get("identified") and values.get("search") not in searches:
            given["search"] = NEW_SEARCH
        if given.get("search") in searches and given["search"] != before["search"]:
            given = searches[given["search"]].state | given
        after = before | settings.implied(before, given) | given
        inherits = self._pipeline.inherits
        if after["path"] != before["path"]:
            of_model = () if "search" in given else settings.OF_MODEL
            inherits = {"time", *sources.READING, *settings.OF_PLANT, *of_model}
        is_fresh = after["path"] and given.get("search") not in searches
        self._pipeline.inherits = inherits - set(given) if is_fresh else set()
        self._settle(after)

    def _show(self, job: Job) -> None:
        job.stopped = False  # compute says so itself, for as long as the stopped model is shown
        super()._show(job)
        picture = None if job.error is not None else job.result[0]
        work = self._work = picture and picture.work
        if self.state == job.state:
            self._settle(work.state if work else {"search": None})
            # A search that was stopped before it had a model gives way to what was there before.
            if work or isinstance(job.error, Exception):
                self._pictured = self.state
            if work:
                self._pipeline.inherits = set()
        if work:
            self._note_visit(work)
        if self._remembering and self.state["search"] != NEW_SEARCH:
            self._kept.remember(self.state)
        self._details.value = picture.details if picture else ""
        self._offer(work)
        self._enable()
        self._advise(work, job)

    def _advise(self, work: Worksheet | None, job: Job) -> None:
        advice = list(advise(work, self._kept)) if work else []
        advice += [Advice(words) for words in self._kept.troubles]
        self._warnings = [*job.warnings, *(each.words for each in advice if not each.settled)]
        # What needs doing follows the reader to every page.
        advice = [each for each in advice if not each.settled or job.state["page"] == "data"]
        if self._resumed:
            afresh = {START_AFRESH: DEFAULTS | self._arguments}
            advice.insert(0, Advice("This is your work as you left it.", afresh, settled=True))
        if advice != self._advised:
            old, self._advised = self._advice.children, advice
            self._advice.children = [self._advice_row(each) for each in advice]
            for widget in (widget for row in old for widget in (*row.children, row)):
                widget.close()

    def _note_visit(self, work: Worksheet) -> None:
        """A guess at the columns counts once the reader has worked with it."""
        self._kept.files = list(dict.fromkeys([*self._kept.files, *sources.files(work.state)]))
        worked = any(work.state[n] != DEFAULTS[n] for n in (*settings.OF_PLANT, *settings.BY_HAND))
        if work.signals is not None and (worked or not work.columns.unsure):
            state = work.state | settings.checked(work.columns.settings)
            self._kept.visit(state, work.source.logs[0].sample_time)

    def _offer(self, work: Worksheet | None) -> None:
        """Fill the lists, and hide the sliders that mean nothing to the model."""
        offers = pages.lists(self.state, work, self._kept)
        for name, widget in self.panel.widgets.items():
            if isinstance(widget, settings.PickerWidget) and name != "remedies":
                widget.offer(*offers.get(name, ({}, None)))
            elif name in settings.BY_HAND and work and work.base is not None:
                owners = pipeline.owners(work.base, name, len(work.columns.outputs))
                set_class(widget, "un-absent", not owners)

    def _enable(self) -> None:
        """A change would end a search, and a download must hold the model on screen."""
        searching = settings.searching(self.state)
        self._tabs.disabled = self._identify.disabled = searching
        set_class(self.main, "un-searching", searching)
        work = self._work
        ready = work is not None and work.state == self.state and work.model is not None
        page, planned = self.state["page"], work is not None and work.design is not None
        set_visible(self._downloads["download"], ready and page == "download")
        set_visible(self._downloads["experiment"], ready and planned and page == "experiment")

    def _file(self, name: str) -> bytes:
        if self._work is None or self._work.model is None:
            raise ValueError("there is no model.")
        return exports.content(name, self._work, self._warnings)

    def _advice_row(self, advice: Advice) -> ipywidgets.HBox:
        buttons = [button(label, partial(self._answer, advice, label)) for label in advice.buttons]
        words = ipywidgets.HTML(html.escape(advice.words))
        row = styled(ipywidgets.HBox([words, *buttons]), "un-advice")
        return row if advice.settled else styled(row, "un-warning")

    def _answer(self, advice: Advice, label: str) -> None:
        if label == READ_AGAIN:
            self._pipeline.read_again()
            self._pictured = None
        if label == START_AFRESH:
            self._kept.visits = []
        self.request(**advice.buttons[label])
