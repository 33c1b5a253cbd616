"""The labs in which an operator learns as Play runs: from one input, and from two."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone

from urysohn_nb import plants, processes
from urysohn_nb.analysis import compare
from urysohn_nb.core.progress import progress, stoppable
from urysohn_nb.models.operators.urysohn import Urysohn
from urysohn_nb.plots import coverage_board, kernel_boards, kernel_surface, signals
from urysohn_nb.plots.lines import error_chart, training_curve
from urysohn_nb.plots.style import Spec
from urysohn_nb.widgets import data_controls as data
from urysohn_nb.widgets.controls import Choice, Slider, State, log_steps, steps
from urysohn_nb.widgets.lab import Lab, Picture
from urysohn_nb.widgets.script import Script

_ONLINE_CHECKS = 16  # how often in a record the held-out error is taken
_BATCH_SHARES = (1 / 16, 1 / 4, 1 / 2)  # each is a fit of its own, so there are fewer
_SAME = "same"
_HELD_OUT_SAMPLES, _SAMPLES_DRAWN = 500, 200
PLANTS: data.Plants = {
    "wave": ("Smooth: wave", plants.Smooth(shape="wave")),
    "saddle": ("Smooth: saddle", plants.Smooth(shape="saddle")),
    "hills": ("Smooth: hills", plants.Smooth(shape="hills")),
    "ridge": ("Smooth: ridge", plants.Smooth(shape="ridge")),
    "twist": ("Smooth: twist", plants.Smooth(shape="twist")),
    "Linear": ("Linear filter", plants.Linear()),
    "Hammerstein": ("Hammerstein", plants.Hammerstein()),
    "Wiener": ("Wiener", plants.Wiener()),
    "Changing": ("Changes midway", plants.Changing()),
    "SpringMass": ("Spring and mass", plants.SpringMass()),
}
_INPUT = """
    def scaled(process):
        values = process.make().values
        return np.interp(values, (values.min(), values.max()), (-1, 1))

    x, x_held_out = np.split(scaled({made}), [-{held_out}])
"""
_OUTPUT = """
    y = {plant}.respond(x)
    y_held_out = {late}.respond(x_held_out)
"""
_MEMORY = 8
_BOARDS = {"early": range(4), "late": range(4, 8)}  # two figures, which a narrow page can stack
_COUPLINGS = {"additive": "Additive", "joint": "Joint"}
_TWO_INPUT_PLANTS: data.Plants = {
    "chessboards": ("Chessboards", plants.Chessboards(memory=_MEMORY)),
    "additive": ("Smooth, additive", plants.TwoInputs(memory=_MEMORY, coupling="additive")),
    "joint": ("Smooth, joint", plants.TwoInputs(memory=_MEMORY, coupling="joint")),
}
_TWO_INPUTS = """
    inputs = np.random.default_rng({seed}).uniform(-1, 1, (1000 + {samples}, 2))
    x_held_out, x = np.split(inputs, [1000])
    x[:, 1] += {likeness} * (x[:, 0] - x[:, 1])
    y = {plant}.respond(x)
    y_held_out = {again}.respond(x_held_out)
"""


def _online(state: State) -> bool:
    return state["solver"] == "online"


_RATE = Slider(
    "learning_rate",
    "Learning rate",
    "The share of each sample's error that is corrected at once",
    0.5,
    values=[*log_steps(0.005, 0.1), *steps(0.15, 1, 0.05)],
    enabled=_online,
)
_SOLVER = Choice(
    "solver",
    "Solver",
    "Online learns sample by sample; batch solves the least-squares problem exactly",
    "online",
    options={"online": "Online", "batch": "Batch (exact)"},
)
_LEARNED = Slider(
    "learned",
    "Record learned (%)",
    "How much of the training record has been seen",
    100.0,
    values=[*steps(0, 9.5, 0.5), *steps(10, 29, 1.0), *steps(30, 100, 2.5)],
)


def _seen(state: State) -> int:
    """How many samples the timeline has reached."""
    return max(1, round(state["samples"] * state["learned"] / 100))


def _solvable(x: np.ndarray, memory: int) -> bool:
    """Whether the input has moved, in enough complete rows for the batch solver."""
    return len(x) >= 2 * memory + 2 and bool(np.ptp(x[memory:], axis=0).all())


def _lesson(state: State, x: np.ndarray, memory: int) -> tuple[int, str]:
    """How many samples to learn, and the call that does. An empty table waits for a batch fit."""
    count = _seen(state) if _online(state) or _solvable(x[: _seen(state)], memory) else 1
    method = "partial_fit" if _online(state) or count == 1 else "fit"
    return count, f".{method}(x[:{count}], y[:{count}])"


def _error(model: Urysohn, x: np.ndarray, y: np.ndarray) -> float:
    return compare(model, x, y).rmse if len(y) >= model.memory else np.nan


def _curve(model: Urysohn, script: Script, count: int) -> np.ndarray:
    """Three rows, on the way to the model: samples learned, training error, held-out error."""
    x, y, held_out = script["x"], script["y"], (script["x_held_out"], script["y_held_out"])

    def point(each: Urysohn, stop: int) -> tuple[float, float, float]:
        return stop, _error(each, x[:stop], y[:stop]), _error(each, *held_out)

    points, earlier = [point(model, count)], clone(model)
    if model.solver == "online":
        for start, stop in pairwise([0, *range(1, count, -(-len(y) // _ONLINE_CHECKS))]):
            earlier.partial_fit(x[start:stop], y[start:stop])
            points.append((stop, np.nan, _error(earlier, *held_out)))
    else:
        with stoppable(), progress("Learning curve") as report:  # Stop keeps the model
            for share in _BATCH_SHARES:
                if (stop := round(share * len(y))) < count and _solvable(x[:stop], model.memory):
                    report(share)
                    points.append(point(earlier.fit(x[:stop], y[:stop]), stop))
    return np.transpose(sorted(points))


def _learning_chart(curves: dict[str, Any], state: State, noise: float = 0, **look: Any) -> Spec:
    look |= {"x_label": "samples learned", "title": "Learning curve"}
    floor = {"noise": noise} if noise else {}
    chart = error_chart(curves, (0, state["samples"]), floor, roles={"noise": "reference"}, **look)
    # A table that has memorised its record has an error of rounding size: let that run off the
    # chart, or it would squash the rest.
    errors = np.concatenate([errors for _, errors in curves.values()])
    if np.nanmin(errors) < noise / 30:
        span = np.log10([noise / 30, 1.5 * max(np.nanmax(errors), noise)]).tolist()
        chart["layout"]["yaxis"].update(range=span, dtick="D2", tickformat=",~g")
    return chart


class FilterLab(Lab):
    """One operator learns a plant: its kernel, its learning curve and its held-out output.

    Keyword arguments set the controls, and ``show`` lists the controls or groups to offer.

    >>> lab = FilterLab(levels=8, noise=0.1, show=["learning_rate", "levels"])
    >>> lab.model.kernel_.shape
    (8, 16)
    """

    groups = {
        "Learning": [
            _RATE,
            _SOLVER,
            Slider(
                "smoothing",
                "Smoothing",
                "How much the batch solver dislikes a rough kernel; auto chooses from the data",
                "auto",
                values=["auto", *data.SMOOTHINGS],
                enabled=lambda state: not _online(state),
            ),
        ],
        "Model": [
            data.levels(16, steps(2, 48), "the input"),
            Slider("memory", "Memory", "How many lags the model has", 16, values=steps(1, 32)),
            data.BASIS,
        ],
        "System": [data.plant_choice(PLANTS), data.noise(0.0, 0.01, 1)],
        "Input": [
            data.process_choice("WhiteNoise"),
            Choice(
                "held_out",
                "Held-out input",
                "The input of the test, which the model never learns from",
                _SAME,
                options={_SAME: "Same process"} | data.ALL,
            ),
            data.samples(4000, 100, 100_000),
            data.SYSTEM_NOISE,
            data.SEED,
        ],
        "Parameters": data.parameter_controls(),
    }
    timeline = _LEARNED
    sizes = {"kernel": (0.58, 320), "curve": (0.42, 320), "signals": (1.0, 205)}

    def compute(self, state: State) -> Picture:
        script = self.new_script(state)
        plant = _record(script, state)
        x_held_out = script["x_held_out"]
        names = ["memory", "levels", "basis", "solver"]
        names.append("learning_rate" if _online(state) else "smoothing")
        settings = {name: state[name] for name in names} | {"input_range": (-1, 1)}
        count, learn = _lesson(state, script["x"], state["memory"])
        script.run("model = un.Urysohn({settings:**})" + learn, settings=settings)
        script.run("fitted = model.predict(x_held_out)")

        model = script["model"]
        stops, training, held_out = _curve(model, script, count)
        curves = {
            "training": training_curve(model) if _online(state) else (stops, training),
            "held-out": (stops, held_out),
        }
        look = {"y_label": "RMSE, free run", "markers": ["held-out"] if _online(state) else True}
        outputs = {"measured": script["y_held_out"]} if state["noise"] else {}
        outputs["true output"] = replace(plant, noise=0.0).respond(x_held_out)
        outputs["fitted output"] = script["fitted"]
        has_kernel = not isinstance(plant, plants.Wiener | plants.SpringMass)
        figures = {
            "kernel": kernel_surface.spec(
                model,
                plant if has_kernel else None,
                title="Kernel" if has_kernel else "Kernel (this plant has no true one)",
            ),
            "curve": _learning_chart(curves, state, state["noise"], **look),
            "signals": signals.spec(
                {"input": x_held_out[-_SAMPLES_DRAWN:]},
                {name: values[-_SAMPLES_DRAWN:] for name, values in outputs.items()},
                y_label=["x", "y"],
                title="Held-out record",
                roles={"measured": "reference"},
            ),
        }
        figures["signals"]["layout"]["yaxis"].update(range=[-1.15, 1.15], tickvals=[-1, 0, 1])
        scores = {"Training RMSE, free run": training[-1], "Held-out RMSE, free run": held_out[-1]}
        return Picture.of(script, figures, scores)


def _record(script: Script, state: State) -> plants.Plant:
    """Make both records. The held-out one is from the plant as it stands when learning stops."""
    process = data.lasting(data.chosen_process(state), state["samples"] + _HELD_OUT_SAMPLES)
    script.run(_INPUT, made=process, held_out=_HELD_OUT_SAMPLES)
    if not np.ptp(np.r_[script["x"], script["x_held_out"]]):
        raise ValueError("The input is constant: change its parameters or add system noise.")
    if state["held_out"] != _SAME:
        other = getattr(processes, state["held_out"]).lively(seed=state["seed"] + 1)
        script.run("x_held_out = scaled({other})", other=data.lasting(other, _HELD_OUT_SAMPLES))
    plant = late = data.chosen_plant(PLANTS, state)
    if isinstance(plant, plants.Changing):
        changed = _seen(state) > round(plant.at * state["samples"])
        late = plants.Smooth(shape=plant.after if changed else plant.before, noise=plant.noise)
    script.run(_OUTPUT, plant=plant, late=replace(late, seed=plant.seed + 1))
    return late


class MultiInputLab(Lab):
    """An additive and a joint operator learn a plant of two inputs, side by side.

    Keyword arguments set the controls, and ``show`` lists the controls or groups to offer.
    ``coupling`` says which of the two is drawn, and is the lab's ``model``.

    >>> lab = MultiInputLab(plant="joint", levels=6, basis="linear")
    >>> lab.model.kernel_.shape
    (6, 6, 8)
    """

    groups = {
        "Model": [
            Choice(
                "coupling",
                "Model drawn",
                "Additive has a kernel for each input; joint has one kernel of both",
                "joint",
                options=_COUPLINGS,
            ),
            data.levels(8, steps(2, 16), "each input"),
            data.BASIS,
        ],
        "Learning": [replace(_RATE, default=1.0), _SOLVER],
        "System": [data.plant_choice(_TWO_INPUT_PLANTS), data.noise(0.0, 0.01, 3)],
        "Input": [
            Slider(
                "likeness",
                "Inputs alike",
                "The share of x2 that is a copy of x1 in training; held-out inputs are independent",
                0.0,
                values=steps(0, 1, 0.05),
            ),
            data.samples(10_000, 100, 50_000),
            data.SEED,
        ],
    }
    timeline = _LEARNED
    sizes = {**dict.fromkeys(_BOARDS, (0.5, 245)), "curve": (0.58, 245), "coverage": (0.42, 245)}

    def compute(self, state: State) -> Picture:
        script, plant = self.new_script(state), data.chosen_plant(_TWO_INPUT_PLANTS, state)
        script.run(_TWO_INPUTS, plant=plant, again=replace(plant, seed=plant.seed + 1))
        names = ["levels", "basis", "solver", *["learning_rate"] * _online(state)]
        settings = {"memory": _MEMORY, **{name: state[name] for name in names}}
        script.run("settings = dict({settings:**}, input_range=(-1, 1))", settings=settings)
        count, learn = _lesson(state, script["x"], _MEMORY)
        script.run("additive = un.Urysohn(**settings, coupling='additive')" + learn)
        script.run("joint = un.Urysohn(**settings, coupling='joint')" + learn)
        drawn = "model = joint" if state["coupling"] == "joint" else "model = additive"
        script.run(drawn + "\nfitted = model.predict(x_held_out)")

        curves = {name: _curve(script[name], script, count) for name in _COUPLINGS}
        scores = {
            f"{label}: {kind} RMSE": error
            for name, label in _COUPLINGS.items()
            for kind, error in zip(("training", "held-out"), curves[name][1:, -1], strict=True)
        }
        title = f"{_COUPLINGS[state['coupling']]} kernel"
        figures = {
            name: kernel_boards.spec(
                script["model"], plant, lags=lags, title=f"{title}, {name} lags"
            )
            for name, lags in _BOARDS.items()
        }
        held_out = {name: (stops, errors) for name, (stops, _, errors) in curves.items()}
        figures["curve"] = _learning_chart(
            held_out, state, y_label="held-out RMSE, free run", markers=True
        )
        figures["coverage"] = coverage_board.spec(
            script["joint"], title="Samples in each joint cell"
        )
        additive, joint = (np.size(script[name].kernel_) for name in _COUPLINGS)
        note = f"Errors are free-run. Coefficients: {additive:,} additive, {joint:,} joint."
        return Picture.of(script, figures, scores, note)
