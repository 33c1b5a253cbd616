"""A lab in which one operator and a cascade of two learn a plant with a hidden signal."""

from dataclasses import replace
from typing import Any

import numpy as np

from urysohn_nb import plants
from urysohn_nb.analysis import compare
from urysohn_nb.models.cascade import Cascade
from urysohn_nb.models.urysohn import Urysohn
from urysohn_nb.plots import hidden_signal, kernel_surface, signals
from urysohn_nb.widgets.controls import Choice, Slider, State, log_steps, steps
from urysohn_nb.widgets.lab import Lab, Picture, call
from urysohn_nb.widgets.process_controls import SEED, source_of

_PLANT_MEMORY = 8
_HELD_OUT_SAMPLES = 1000
_SAMPLES_DRAWN = 80
_SAME = "same"
_STRUCTURES = {
    "wiener": ("filter", "curve"),
    "hammerstein": ("curve", "filter"),
    "general": ("operator", "operator"),
}
_PLANTS: dict[str, tuple[str, str, Any]] = {  # label, structure, plant
    "rectifier": ("Wiener: rectifier", "wiener", plants.Wiener(curve="rectifier")),
    "power": ("Wiener: power", "wiener", plants.Wiener(curve="power")),
    "saturation": ("Wiener: saturation", "wiener", plants.Wiener(curve="saturation")),
    "Hammerstein": ("Hammerstein", "hammerstein", plants.Hammerstein()),
    "TwoOperators": ("Two operators", "general", plants.TwoOperators()),
}


class CascadeLab(Lab):
    """One operator against a cascade: both stages' kernels, the hidden signal and the output.

    Keyword arguments set the controls, and ``show`` lists the controls or groups to offer. The
    lab's ``model`` is the cascade.

    >>> lab = CascadeLab(plant="Hammerstein", levels=10)
    >>> [stage.kernel_.shape for stage in lab.model.stages_]
    [(10, 1), (2, 8)]
    """

    groups = {
        "System": [
            Choice(
                "plant",
                "Plant",
                "The system that turns the input into the output, by way of a hidden signal",
                "rectifier",
                options={name: label for name, (label, *_) in _PLANTS.items()},
            ),
            Slider(
                "noise",
                "Sensor noise",
                "The standard deviation of the measurement noise on the output",
                0.01,
                values=[0.0, *log_steps(0.01, 1)],
            ),
        ],
        "Model": [
            Choice(
                "structure",
                "Stages",
                "A filter has two levels, a curve has one lag, and an operator has many of both",
                _SAME,
                options={
                    _SAME: "As in the plant",
                    "wiener": "Filter, then curve",
                    "hammerstein": "Curve, then filter",
                    "general": "Two operators",
                },
            ),
            Slider(
                "levels",
                "Levels",
                "Coefficients along the input, in all but a filter",
                12,
                values=steps(4, 20),
            ),
            Slider(
                "memory",
                "Memory",
                f"Lags in each stage but a curve; the plant's stages have {_PLANT_MEMORY}",
                _PLANT_MEMORY,
                values=steps(2, 12),
            ),
            Choice(
                "basis",
                "Basis",
                "The shape of a kernel between levels",
                "linear",
                options={"linear": "Linear", "cubic": "Cubic"},
            ),
        ],
        "Input": [
            Slider(
                "samples",
                "Samples",
                "The length of the training record",
                2000,
                values=[int(value) for value in log_steps(100, 10_000)],
            ),
            SEED,
        ],
    }
    sizes = {
        "first": (0.5, 280),
        "second": (0.5, 280),
        "hidden": (0.5, 235),
        "output": (0.5, 235),
    }

    def compute(self, state: State) -> Picture:
        _, structure, plant = _PLANTS[state["plant"]]
        plant = replace(plant, memory=_PLANT_MEMORY, noise=state["noise"], seed=state["seed"])
        # One record, cut in two: another seed would be another TwoOperators plant.
        length = _HELD_OUT_SAMPLES + state["samples"]
        inputs = np.random.default_rng(state["seed"]).uniform(-1, 1, length)
        x_held_out, x = np.split(inputs, [_HELD_OUT_SAMPLES])
        y_held_out, y = np.split(plant.respond(inputs), [_HELD_OUT_SAMPLES])

        kinds = _STRUCTURES[structure if state["structure"] == _SAME else state["structure"]]
        first, second = (_stage(kind, state) for kind in kinds)
        first["input_range"] = (-1, 1)
        reach = first["memory"] + second["memory"] - 1  # as far back as the cascade sees
        alone: dict[str, Any] = _stage("operator", state) | {
            "memory": reach,
            "input_range": (-1, 1),
        }
        single = Urysohn(**alone).fit(x, y)
        model = Cascade([Urysohn(**first), Urysohn(**second)]).fit(x, y)

        scores: dict[str, float | str] = {}
        for label, each in (("Single", single), ("Cascade", model)):
            scores[f"{label}: training RMSE"] = compare(each, x, y).rmse
            scores[f"{label}: held-out RMSE"] = compare(each, x_held_out, y_held_out).rmse
        hidden = model.hidden(x_held_out)[0][reach:], plant.hidden(x_held_out)[reach:]
        note = (
            f"Errors are free-run. Coefficients: {single.kernel_.size} in the single operator, "
            f"{sum(stage.kernel_.size for stage in model.stages_)} in the cascade. "
            f"Hidden signals correlate at {np.corrcoef(hidden)[0, 1]:.3f}."
        )

        drawn = x_held_out[:_SAMPLES_DRAWN]
        outputs = {
            "true": replace(plant, noise=0.0).respond(drawn),
            "single": single.predict(drawn),
            "cascade": model.predict(drawn),
        }
        for values in outputs.values():
            values[: reach - 1] = np.nan  # these rest on a guess at the input before the record
        figures = {
            name: kernel_surface.spec(stage, min_samples=0, title=f"{name.title()} stage: {kind}")
            for name, kind, stage in zip(("first", "second"), kinds, model.stages_, strict=True)
        }
        figures["hidden"] = hidden_signal.spec(model, drawn, plant, title="Held-out hidden signal")
        figures["output"] = signals.spec(
            outputs,
            y_label="y",
            title="Held-out output",
            roles={"single": "reference", "cascade": "fitted"},
        )
        code = [
            "import numpy as np",
            "import urysohn_nb as un\n",
            f"plant = {source_of(plant)}",
            f"inputs = np.random.default_rng({state['seed']}).uniform(-1, 1, {length})",
            f"x_held_out, x = np.split(inputs, [{_HELD_OUT_SAMPLES}])",
            f"y_held_out, y = np.split(plant.respond(inputs), [{_HELD_OUT_SAMPLES}])\n",
            f"single = {call('un.Urysohn', **alone)}.fit(x, y)",
            f"first = {call('un.Urysohn', **first)}",
            f"second = {call('un.Urysohn', **second)}",
            "model = un.Cascade([first, second]).fit(x, y)",
            "fitted = model.predict(x_held_out)",
        ]
        return Picture(model, "\n".join(code), figures, scores, note)


def _stage(kind: str, state: State) -> State:
    """The settings of a "filter", a "curve" or a full "operator"."""
    if kind == "filter":
        return {"memory": state["memory"], "levels": 2}
    memory = 1 if kind == "curve" else state["memory"]
    return {"memory": memory, "levels": state["levels"], "basis": state["basis"]}
