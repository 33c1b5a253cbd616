"""A lab in which controllers are made from a model: a tank's, or the reader's own."""

from collections.abc import Iterable
from typing import Any

from urysohn_nb.plants import Tank
from urysohn_nb.plots import bode, signals
from urysohn_nb.plots.control import tuned_loop
from urysohn_nb.plots.style import need
from urysohn_nb.widgets import data_controls as data
from urysohn_nb.widgets.controls import (
    Choice,
    Groups,
    Slider,
    State,
    Toggle,
    log_steps,
    round_steps,
    steps,
)
from urysohn_nb.widgets.lab import Lab, Picture

_LEVELS = [10, 15, 20, 30, 40, 60, 80, 100, 130, 160]
_TANK_MODEL = """
    import pandas as pd

    valve = pd.Series(np.repeat(np.random.default_rng(0).uniform(0, 100, 100), 40), name="valve")
    level = pd.Series(un.plants.Tank(noise=0.2).respond(valve), name="level")
    model = un.Urysohn(
        1, 6, basis="cubic", delay=4, feedback=1, feedback_levels=16,
        input_range=(0, 100), sample_time=1.0,
    ).fit(valve, level)
"""
_PREDICTIVE = """
    tank = {tank}
    wanted = {level} + np.repeat([0, 5, 0], [20, 70, 70])
    limits = dict(bounds=(0, 100), max_move={max_move}, x_start=tank.valve_for({level}))
    predictive = un.control.Predictive(model, {horizon}, move_penalty={move_penalty}, **limits)
    predictive_loop = un.control.close_loop(predictive, tank.start({level}), wanted)
"""
_PI = """
    tuned, held = (un.control.linearise(model, y=at) for at in ({tuned_at}, {level}))
    pi = un.control.PI.tuned(tuned, **limits)
    pi_loop = un.control.close_loop(pi, tank.start({level}), wanted)
"""
_LINEAR = "linear = un.control.linearise(model, x={at})"
_PID = "pid = un.control.PID.tuned(linear, speed={speed}, input={input}, output={output})"


def _signal(role: str, tooltip: str, names: list[str]) -> Choice:
    several = len(names) > 1
    return Choice(role, role.title(), tooltip, names[0], options=names, shown=lambda _: several)


def _pid_controls(model: Any) -> Groups:
    need(model, "ControlLab takes a fitted model, such as identify(...).model, or none.")
    inputs, outputs = model.input_names_, model.output_names_
    if not inputs:
        raise ValueError("This model has no input, so there is nothing that a PID could move.")
    points = round_steps(*model.input_range_[0])
    return {
        "PID": [
            data.SPEED,
            Toggle(
                "derivative", "Allow derivative", "The tuning uses it only where it helps", True
            ),
        ],
        "Plant": [
            Slider(
                "x",
                "Input stands at",
                "The operating point",
                points[len(points) // 2],
                values=points,
                shown=lambda state: len(inputs) == 1,
            ),
            _signal("input", "What the PID moves; the others stay at mid-range", inputs),
            _signal("output", "What the PID reads", outputs),
        ],
    }


class ControlLab(Lab):
    """A PI controller tuned at one level, against the fitted model's own, at any level.

    Keyword arguments set the controls, and ``show`` lists the controls or groups to offer. The
    lab's ``model`` is the one fitted to the tank's log. Given a fitted ``model``, the lab instead
    tunes a PID for that, at ``x`` and ``speed``, and tries it on the plausible models.

    >>> scores = ControlLab(tuned_at=10, level=160).picture.scores
    >>> bool(scores["PI: RMS error (cm)"] > scores["Predictive: RMS error (cm)"])
    True
    """

    groups: Groups = {
        "Tank": [
            Slider("level", "Level (cm)", "The level that is to be held", 10, values=_LEVELS),
            Slider(
                "supply",
                "Supply",
                "The inflow, as a multiple of what it was when the model's log was recorded",
                1.0,
                values=steps(0.9, 1.3, 0.05),
            ),
            data.noise(0.05, 0.01, 1, ", in cm"),
            Slider(
                "max_move",
                "Valve speed",
                "The most that the valve can move in one second, in percent",
                10,
                values=[1, 2, 3, 5, 10, 20, 50, 100],
            ),
        ],
        "PI": [
            Slider(
                "tuned_at",
                "Tuned at (cm)",
                "The level whose gain, time constant and dead time set the PI controller",
                10,
                values=_LEVELS,
            ),
        ],
        "Predictive": [
            Slider(
                "horizon",
                "Horizon",
                "How many seconds ahead the controller plans",
                20,
                values=steps(5, 40),
            ),
            Slider(
                "move_penalty",
                "Move penalty",
                "What a move of the valve costs, beside an error of the level",
                0.01,
                values=log_steps(0.0001, 1),
            ),
        ],
    }
    sizes = {"loop": (0.6, 450), "bode": (0.4, 450)}

    def __init__(
        self, model: Any = None, *, show: Iterable[str] | None = None, **values: Any
    ) -> None:
        self._given = model
        if model is not None:
            self.groups = _pid_controls(model)
        super().__init__(show=show, **values)

    def compute(self, state: State) -> Picture:
        return self._tank(state) if self._given is None else self._pid(state)

    def _pid(self, state: State) -> Picture:
        script, model = self.new_script(state, model=self._given), self._given
        point = model.input_range_.mean(axis=1).tolist()
        script.run(_LINEAR, at=state["x"] if len(point) == 1 else point)
        script.run(_PID if state["derivative"] else _PID.replace(".PID.", ".PI."))
        pid, plausible = script["pid"], len(model.plausible_models_)
        path = {name: state[name] for name in ("input", "output")}
        figures = {
            "loop": tuned_loop.spec(pid),
            "bode": bode.spec({"model": script["linear"]}, **path, title="The plant"),
        }
        scores = {
            "Phase margin": f"{pid.phase_margin:.0f}°",
            "Gain margin": pid.gain_margin,
            "Stable plausible models": f"{round(pid.stable_share * plausible)} of {plausible}",
        }
        note = f"{repr(pid).rpartition(': ')[0]}. The bands hold 90% of the plausible models."
        return Picture(model, str(script), figures, scores, note)

    def _tank(self, state: State) -> Picture:
        script = self.new_script(state)
        script.run(_TANK_MODEL)
        script.run(_PREDICTIVE, tank=Tank(noise=state["noise"], supply=state["supply"]))
        script.run(_PI)
        level, tuned, here = state["level"], script["tuned"], script["held"]
        loops = {"PI": script["pi_loop"], "Predictive": script["predictive_loop"]}
        figures = {
            "loop": signals.spec(
                {"wanted": script["wanted"]} | {name: loop.y for name, loop in loops.items()},
                {name: loop.x for name, loop in loops.items()},
                y_label=["level (cm)", "valve (%)"],
                sample_time=script["model"].sample_time_,
                title="A step of the set-point, and back",
                roles={"PI": "reference", "Predictive": "fitted"},
            ),
            "bode": bode.spec({"where tuned": tuned, "where held": here}, title="The model's tank"),
        }
        scores = {f"{name}: RMS error (cm)": loop.error for name, loop in loops.items()}
        note = (
            f"At {level:g} cm the model's gain is {here.gain:.2g} cm for each % and its time "
            f"constant {here.time_constant:.0f} s. The PI expects {tuned.gain:.2g} and "
            f"{tuned.time_constant:.0f} s."
        )
        return Picture.of(script, figures, scores, note)
