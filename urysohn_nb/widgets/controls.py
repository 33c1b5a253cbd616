"""A lab's controls: each checks a value and builds its widget, and a panel holds them all."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import ipywidgets
import numpy as np

State = dict[str, Any]


def steps(low: float, high: float, step: float = 1) -> list[Any]:
    """Even steps from ``low`` to ``high``, free of rounding noise; integers if all three are."""
    return [round(low + i * step, 10) for i in range(round((high - low) / step) + 1)]


def log_steps(low: float, high: float) -> list[float]:
    """Round numbers from ``low`` to ``high``, at roughly even steps of their logarithm."""
    digits = (1, 1.5, 2, 3, 4, 5, 7)
    values = (float(f"{digit}e{power}") for power in range(-12, 13) for digit in digits)
    return [value for value in values if low <= value <= high]


def whole_log_steps(low: int, high: int) -> list[int]:
    return [int(value) for value in log_steps(low, high)]


def round_steps(low: float, high: float) -> list[float]:
    """Twenty to fifty round numbers, at even steps within any range."""
    power = 10 ** np.floor(np.log10((high - low) / 20))
    step = max(
        digit * power for digit in (1, 2, 5) if digit == 1 or 20 * digit * power <= high - low
    )
    counts = np.arange(np.ceil(round(low / step, 6)), np.floor(round(high / step, 6)) + 1)
    return [float(f"{count * step + 0:.12g}") for count in counts]


@dataclass(frozen=True)
class Control:
    """``name`` is the constructor argument and the key in the lab's state.

    ``shown`` and ``enabled`` say, given the state, whether the control applies.
    """

    name: str
    label: str
    tooltip: str
    default: Any = None
    _: KW_ONLY
    shown: Callable[[State], bool] = lambda state: True
    enabled: Callable[[State], bool] = lambda state: True

    def check(self, value: Any) -> Any:
        """Return the value as the state holds it, or raise a ValueError that says what fits."""
        raise NotImplementedError

    def build(self) -> ipywidgets.DOMWidget:
        """A widget that holds the default."""
        raise NotImplementedError

    def put(self, widget: ipywidgets.DOMWidget, state: State) -> None:
        """Give the widget its value in a checked state."""
        widget.value = state[self.name]

    def refuse(self, value: Any, wanted: str) -> ValueError:
        return ValueError(f"{self.name}={value!r} does not fit this lab: give {wanted}.")


@dataclass(frozen=True, kw_only=True)
class Slider(Control):
    """A slider over ``values``: ascending numbers, perhaps after words such as "auto".

    A number between two of them gets a stop of its own, so no value is ever rounded or clamped.
    Only ``highest``, which gives the last stop from the other controls, pulls a value back.
    """

    values: Sequence[Any]
    highest: Callable[[State], float] | None = None

    def check(self, value: Any) -> Any:
        words = [stop for stop in self.values if isinstance(stop, str)]
        numbers = self.values[len(words) :]
        whole = all(isinstance(stop, int) for stop in numbers)
        if isinstance(value, str) and value in words:
            return value
        if isinstance(value, Real) and not isinstance(value, bool):
            number: Any = value
            if numbers[0] <= number <= numbers[-1] and (number % 1 == 0 or not whole):
                return int(number) if whole else float(number)
        wanted = f"a {'whole ' * whole}number from {numbers[0]:g} to {numbers[-1]:g}"
        raise self.refuse(value, " or ".join([*map(repr, words), wanted]))

    def build(self) -> ipywidgets.DOMWidget:
        default = self.check(self.default)
        return ipywidgets.SelectionSlider(options=self._stops(default), value=default)

    def put(self, widget: ipywidgets.DOMWidget, state: State) -> None:
        value, offered = state[self.name], [stop for _, stop in widget.options]
        last = self.highest(state) if self.highest else self.values[-1]
        value = min(value, last, key=_place)
        with widget.hold_sync():
            if value not in offered or offered[-1] != last:
                widget.options = self._stops(value, last)
            widget.value = value

    def _stops(self, extra: Any, last: float = np.inf) -> list[tuple[str, Any]]:
        stops = dict.fromkeys(stop for stop in [*self.values, extra] if _place(stop) <= last)
        return [(s if isinstance(s, str) else f"{s:g}", s) for s in sorted(stops, key=_place)]


def _place(stop: Any) -> float:
    return -np.inf if isinstance(stop, str) else stop


@dataclass(frozen=True, kw_only=True)
class Choice(Control):
    """A drop-down list. ``options`` holds the values, or maps each value to its label."""

    options: Sequence[Any] | Mapping[Any, str]

    def check(self, value: Any) -> Any:
        for option in self.options:
            if np.ndim(value) == 0 and value == option:
                return option
        raise self.refuse(value, f"one of {list(self.options)}")

    def build(self) -> ipywidgets.DOMWidget:
        labels = self.options if isinstance(self.options, Mapping) else {}
        options = [(labels.get(value, str(value)), value) for value in self.options]
        return ipywidgets.Dropdown(options=options, value=self.default)


class Toggle(Control):
    """A check box."""

    def check(self, value: Any) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise self.refuse(value, "True or False")
        return bool(value)

    def build(self) -> ipywidgets.DOMWidget:
        return ipywidgets.Checkbox(self.default, indent=False)


@dataclass(frozen=True, kw_only=True)
class Button(Control):
    """A button that calls ``action(lab)``. It is no part of the state."""

    action: Callable[[Any], None]

    def build(self) -> ipywidgets.DOMWidget:
        return ipywidgets.Button()


Groups = Mapping[str, Sequence[Control]]


def styled(widget: Any, css_class: str) -> Any:
    """The widget, with a class that view.css knows."""
    widget.add_class(css_class)
    return widget


def set_visible(widget: ipywidgets.DOMWidget, visible: bool) -> None:
    widget.layout.display = None if visible else "none"


def set_class(widget: ipywidgets.DOMWidget, css_class: str, wanted: bool) -> None:
    (widget.add_class if wanted else widget.remove_class)(css_class)


def button(label: str, action: Callable[[], None], **look: Any) -> ipywidgets.Button:
    widget = ipywidgets.Button(description=label, **look)
    widget.on_click(lambda _: action())
    return widget


def checked(controls: Mapping[str, Control], values: Mapping[str, Any]) -> State:
    """The values as the state holds them; a ValueError for any that no control takes."""
    _refuse_unknown(values, list(controls))
    return {name: controls[name].check(value) for name, value in values.items()}


def _refuse_unknown(names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {list(known)}."
            raise ValueError(f"This lab has no control {name!r}. {hint}")


class Panel:
    """``box`` is the side panel. The ``timeline`` control is built but left for the toolbar."""

    def __init__(
        self,
        groups: Groups,
        timeline: Control | None,
        show: Iterable[str] | None,
        changed: Callable[[], None],
    ) -> None:
        self.controls = {control.name: control for group in groups.values() for control in group}
        members = {name: [name] for name in self.controls}
        for title, group in groups.items():
            members.setdefault(title.lower().replace(" ", "_"), [c.name for c in group])
        if timeline is not None:
            self.controls[timeline.name] = timeline
            members[timeline.name] = []
        names = list(members) if show is None else [show] if isinstance(show, str) else list(show)
        _refuse_unknown(names, list(members))
        self._wanted = {member for name in names for member in members[name]}
        self._valued = {n: c for n, c in self.controls.items() if not isinstance(c, Button)}
        self._changed = changed
        self._setting = False
        self.widgets = {name: self._build(control) for name, control in self.controls.items()}
        self._groups = []
        for title, group in groups.items():
            heading = styled(ipywidgets.Label(title), "un-heading")
            rows = [self.widgets[control.name] for control in group]
            self._groups.append((styled(ipywidgets.VBox([heading, *rows]), "un-group"), group))
        self.box = styled(ipywidgets.VBox([box for box, _ in self._groups]), "un-panel")
        set_visible(self.box, bool(self._wanted))

    @property
    def state(self) -> State:
        return {name: self.widgets[name].value for name in self._valued}

    def set(self, values: Mapping[str, Any]) -> None:
        """Set all the values or, if one is refused, none. This does not count as a change."""
        state = self.state | checked(self._valued, values)
        self._setting = True
        try:
            for name, control in self._valued.items():
                control.put(self.widgets[name], state)
        finally:
            self._setting = False
        self._show_what_applies()

    def _build(self, control: Control) -> ipywidgets.DOMWidget:
        widget = styled(control.build(), "un-control")
        widget.description, widget.tooltip = control.label, control.tooltip
        if control.name in self._valued:
            widget.observe(self._moved, "value")
        return widget

    def _moved(self, _change: Any) -> None:
        if not self._setting:
            self.set({})
            self._changed()

    def _show_what_applies(self) -> None:
        state = self.state
        for box, group in self._groups:
            shown = [control.name in self._wanted and control.shown(state) for control in group]
            set_visible(box, any(shown))
            for control, visible in zip(group, shown, strict=True):
                widget = self.widgets[control.name]
                set_visible(widget, visible)
                widget.disabled = not control.enabled(state)
                set_class(widget, "un-disabled", widget.disabled)
