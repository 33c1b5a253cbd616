"""The base of every lab. A lab declares its controls and computes a picture from their state."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets
from IPython.display import display

from urysohn_nb.core import checks
from urysohn_nb.core.progress import Stop, Stopped, watching
from urysohn_nb.plots.style import Spec
from urysohn_nb.widgets import controls
from urysohn_nb.widgets.controls import Groups, Panel, Slider, State, button, set_visible, styled
from urysohn_nb.widgets.script import Script, call  # noqa: F401  (users import it from here)
from urysohn_nb.widgets.view import PlotView, serialise

_ACKNOWLEDGE_SECONDS = 2.0  # a hidden or closed page never answers
_PLAY_SECONDS = 0.08  # the shortest time for which Play shows a frame
_POLL_SECONDS = 0.004
_SLOW_SECONDS = 0.3  # after which a computation shows its progress
_RERUN_NOTE = Path(__file__).with_name("rerun.html").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Picture:
    """What a lab shows for one state.

    ``code`` is source text that defines an equal ``model``. ``figures`` maps names to specs, in
    reading order. ``scores`` are headline figures by label, and ``note`` is a line under them.
    """

    model: Any
    code: str
    figures: Mapping[str, Spec]
    scores: Mapping[str, float | str] = field(default_factory=dict)
    note: str = ""

    @staticmethod
    def of(script: Script, *shown: Any) -> "Picture":
        """The script's text and its ``model``: a copy, as the next script may use it again."""
        return Picture(deepcopy(script["model"]), str(script), *shown)


class Job:
    """Runs ``compute(state)`` and keeps the outcome: a result or an error, and any warnings."""

    def __init__(self, compute: Callable[[State], Any], state: State) -> None:
        self.state = state
        self.result: Any = None
        self.error: BaseException | None = None
        self.warnings: list[str] = []
        self.label, self.share = "Working", 0.0
        self.stop = Stop()
        self.stopped = self.superseded = False
        self._compute = compute
        self._started = time.monotonic()

    @property
    def slow(self) -> bool:
        return time.monotonic() - self._started > _SLOW_SECONDS

    def supersede(self) -> None:
        """Stop, with a result that nobody will show."""
        self.superseded = self.stop.wanted = True

    def run(self) -> None:
        with checks.collected() as self.warnings, watching(self._watch, self.stop):
            try:
                self.result = self._compute(dict(self.state))
            except Exception as error:
                self.error = error
            except Stopped as stopped:  # any warnings are about work that nobody will see
                self.error, self.warnings = stopped, []

    def _watch(self, label: str, share: float) -> None:
        self.label, self.share, self.stopped = label, share, self.stop.wanted


class Lab(ipywidgets.Box):
    """Controls at the side, and a picture that follows them.

    A subclass sets ``groups`` and writes ``compute``. It may also set ``timeline``, a slider that
    Play, Step and Reset move, and ``sizes``, each figure's share of the width and its height in
    pixels (None for its own), by its name or the first word of that. Further widgets go in
    ``toolbar`` or ``main``.
    """

    groups: Groups = {}
    timeline: Slider | None = None
    sizes: Mapping[str, tuple[float, int | None]] = {}

    def __init__(self, *, show: Iterable[str] | None = None, **values: Any) -> None:
        self.picture: Picture | None = None
        self.error: BaseException | None = None
        self._pictured: State | None = None  # what the view answers, if only with an error
        self._script: Script | None = None
        self._job: Job | None = None
        self._task: asyncio.Task[None] | None = None
        self._computing = threading.Lock()
        self._playing = False
        self.panel = Panel(self.groups, self.timeline, show, self.request)
        self.panel.set(values)
        self.view = PlotView(missed_start=partial(_send_again, self))
        self._lay_out()
        super().__init__(self.children)  # last, so that the browser never has it without its view
        self.refresh()

    def compute(self, state: State) -> Picture:
        """The picture for a state. This runs on a worker thread, so it must touch no widget.

        Its warnings and errors appear in the lab, and its progress reports fill the bar.
        """
        raise NotImplementedError

    def new_script(self, state: State, **given: Any) -> Script:
        """For `compute`: a script that repeats none of the last one's work."""
        self._script = Script(state, self._script, **given)
        return self._script

    @property
    def state(self) -> State:
        """Every control's value, as a plain dict: ``type(lab)(**lab.state)`` rebuilds the lab."""
        return self.panel.state

    @property
    def model(self) -> Any:
        """The model on screen; after an error, the last good one, or None."""
        self._catch_up()
        return self.picture.model if self.picture else None

    @property
    def message(self) -> str:
        """The error and the warnings on screen, a line each."""
        self._catch_up()
        return "\n".join(text for kind, text in self.view.frame["messages"] if kind != "note")

    def code(self) -> str:
        """The library calls that reproduce the picture on screen and define ``model``."""
        self._catch_up()
        if self.picture is None:
            raise ValueError(f"The lab has no picture to reproduce. {self.message}")
        return self.picture.code

    def set(self, **values: Any) -> None:
        """Set controls by name, as the constructor does, and redraw before returning."""
        self.panel.set(values)
        self.refresh()

    def refresh(self) -> None:
        """Compute and show the current state before returning."""
        if self._job is not None:
            self._job.supersede()
        job = Job(self._prepare, self.state)
        job.run()
        self._show(job)

    def request(self, **values: Any) -> None:
        """Set any controls given and redraw soon, leaving the kernel free in the meantime."""
        if values:
            self.panel.set(values)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # a script or a test
            self._play_through()
            return
        if self._task is None or self._task.done():
            self._task = loop.create_task(self._follow())

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _ipython_display_(self) -> None:
        display(self._repr_mimebundle_(), {"text/markdown": _RERUN_NOTE}, raw=True)

    def _lay_out(self) -> None:
        for name, control in self.panel.controls.items():
            if isinstance(control, controls.Button):
                self.panel.widgets[name].on_click(lambda _, action=control.action: action(self))
        self.toolbar = styled(ipywidgets.HBox(), "un-toolbar")
        self._play = button("Play", self._toggle_play, icon="play", tooltip="Watch the model learn")
        self._play.button_style = "primary"
        if self.timeline is not None:
            self._timeline = self.panel.widgets[self.timeline.name]
            step = button("Step", self._step, icon="step-forward", tooltip="Learn a little more")
            ipywidgets.dlink((self._timeline, "index"), (step, "disabled"), lambda _: self._at_end)
            reset = button(
                "Reset", lambda: self._go_to(0), icon="undo", tooltip="Go back to the start"
            )
            self.toolbar.children = [self._play, step, reset, self._timeline]
        self._bar = ipywidgets.FloatProgress(max=1.0)
        tooltip = "Stop, and show what there is so far"
        stop = button("Stop", self._stop, icon="stop", tooltip=tooltip)
        self._busy = styled(ipywidgets.HBox([self._bar, stop]), "un-busy")
        set_visible(self._busy, False)
        self.main = styled(ipywidgets.VBox([self.toolbar, self._busy, self.view]), "un-main")
        self.children = [styled(ipywidgets.HBox([self.panel.box, self.main]), "un-columns")]
        self.add_class("un-lab")

    def _catch_up(self) -> None:
        if self._pictured != self.state:
            self.refresh()

    def _prepare(self, state: State) -> tuple[Picture, dict[str, Any]]:
        with self._computing:  # so that compute may keep a cache
            picture = self.compute(state)
        figures = []
        for name, spec in picture.figures.items():
            width, height = self.sizes.get(name) or self.sizes.get(name.split()[0], (1.0, None))
            height = height or spec["layout"].get("height", 300)
            figures.append(
                {"name": name, "width": width, "height": height, "json": serialise(spec)}
            )
        scores = [[label, _in_figures(value)] for label, value in picture.scores.items()]
        return picture, {"figures": figures, "scores": scores, "code": picture.code}

    def _show(self, job: Job) -> None:
        self._pictured, self.error = job.state, job.error
        messages = [["warning", text] for text in job.warnings]
        if job.error is not None:
            self._set_playing(False)
            words = _in_words(job.error)
            if self.picture:
                words += " The picture is from the last settings that worked."
            self.view.show(messages=[["error", words], *messages], outdated=True)
            return
        picture, parts = job.result
        self.picture = picture
        if job.stopped:
            messages.insert(0, ["warning", "Stopped early. Move a control to start again."])
        if picture.note:
            messages.append(["note", picture.note])
        self.view.show(**parts, messages=messages, outdated=False)

    async def _follow(self) -> None:
        """Draw the newest state, one frame in flight at a time, until nothing is left to draw."""
        while self._playing or self._pictured != self.state:
            started = time.monotonic()
            while self.view.in_flight and time.monotonic() - started < _ACKNOWLEDGE_SECONDS:
                await asyncio.sleep(_POLL_SECONDS)
            if self._playing:
                await asyncio.sleep(started + _PLAY_SECONDS - time.monotonic())
            self._advance()
            if self._pictured != self.state:
                await self._compute_aside()

    async def _compute_aside(self) -> None:
        job = self._job = Job(self._prepare, self.state)
        running = asyncio.ensure_future(asyncio.to_thread(job.run))
        while not (await asyncio.wait([running], timeout=0.1))[0]:
            # Quick jobs always finish, or the plots would freeze for as long as a slider moves.
            if job.slow:
                if job.state != self.state:
                    job.supersede()
                self._bar.description, self._bar.value = job.label, job.share
                set_visible(self._busy, True)
        set_visible(self._busy, False)
        self._job, self._bar.value = None, 0.0
        if not job.superseded:
            self._show(job)

    def _play_through(self) -> None:
        self._catch_up()
        while self._playing:
            self._advance()
            self._catch_up()

    def _advance(self) -> None:
        if self._playing and self._pictured == self.state:
            self._go_to(self._timeline.index + 1, playing=True)

    @property
    def _at_end(self) -> bool:
        return self._timeline.index == len(self._timeline.options) - 1

    def _go_to(self, index: int, playing: bool = False) -> None:
        last = len(self._timeline.options) - 1
        self._set_playing(playing and index < last)
        self._timeline.index = min(index, last)

    def _set_playing(self, playing: bool) -> None:
        self._playing = playing
        self._play.description = "Pause" if playing else "Play"
        self._play.icon = self._play.description.lower()

    def _toggle_play(self) -> None:
        starts = not self._playing
        self._go_to(0 if starts and self._at_end else self._timeline.index, starts)
        self.request()

    def _step(self) -> None:
        self._go_to(self._timeline.index + 1)

    def _stop(self) -> None:
        self._set_playing(False)
        if self._job is not None:
            self._job.stop.wanted = True


def _send_again(widget: ipywidgets.DOMWidget) -> None:
    """Bring a widget, and all inside it, up to date in a browser that has missed messages."""
    widget.send_state()
    widget.layout.send_state()
    for child in getattr(widget, "children", ()):
        _send_again(child)


def _in_words(error: BaseException) -> str:
    if isinstance(error, Stopped):
        return "Stopped before there was anything new to show."
    words = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
    return words.rstrip(".") + "."


def _in_figures(score: float | str) -> str:
    if isinstance(score, str):
        return score
    return "–" if math.isnan(score) else f"{float(f'{score:.3g}'):g}"  # 1250, not 1.25e+03
