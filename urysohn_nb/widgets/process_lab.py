"""A lab for looking at the processes."""

import numpy as np

from urysohn_nb.plots import line_chart, signals
from urysohn_nb.plots.lines import MAX_POINTS
from urysohn_nb.widgets import process_controls as source
from urysohn_nb.widgets.controls import Slider, State, log_steps, steps
from urysohn_nb.widgets.lab import Lab, Picture


class ProcessLab(Lab):
    """A process against time, against its own last value, and by the values that it visits.

    Keyword arguments set the controls, and ``show`` lists the controls or groups to offer.
    ``model`` is the process.

    >>> lab = ProcessLab(process="LogisticMap", logistic_map_a=3.5, show=["parameters"])
    >>> lab.model.a
    3.5
    """

    groups = {
        "Signal": [
            source.process_choice("Lorenz", source.SEVEN | source.TEST_INPUTS),
            Slider(
                "steps",
                "Steps",
                "How many steps the process takes between start and end",
                500,
                values=[int(value) for value in log_steps(20, 20_000)],
            ),
            Slider(
                "start", "Start", "The time of the first step", 0.0, values=steps(-100, 100, 5.0)
            ),
            Slider(
                "end",
                "End",
                "The time of the last step",
                source.PRESET,
                values=[source.PRESET, *log_steps(1, 1000)],
            ),
            Slider("scale", "Scale", "Multiplies the signal", 1.0, values=log_steps(0.1, 10)),
        ],
        "Noise": [
            source.SYSTEM_NOISE,
            Slider(
                "noise",
                "Sensor noise",
                "The standard deviation of the measurement noise, which the process never feels",
                0.0,
                values=[0.0, *log_steps(0.001, 10)],
            ),
            source.SEED,
        ],
        "Parameters": source.parameter_controls(),
    }
    sizes = {"signal": (1.0, 250), "pairs": (0.5, 270), "values": (0.5, 270)}

    def compute(self, state: State) -> Picture:
        common = {name: state[name] for name in ("steps", "start", "end", "scale")}
        process = source.chosen_process(state, **common)
        signal = process.make()
        code = [
            "import numpy as np",
            "import urysohn_nb as un\n",
            f"model = {source.source_of(process)}",
            "signal = model.make()",
        ]
        measured, lines = signal.values, {"process": signal.values}
        if state["noise"]:
            # A stream of its own, or the two kinds of noise would be the same numbers.
            stream, noise = [state["seed"], 1], state["noise"]
            measured = measured + np.random.default_rng(stream).normal(0, noise, len(measured))
            lines = {"measured": measured, **lines}
            code.append(f"random = np.random.default_rng({stream})")
            code.append(f"measured = signal.values + random.normal(0, {noise}, model.steps)")
        roles = {"process": "input", "measured": "reference"}
        counts, edges = np.histogram(measured.astype(np.float32).astype(float), bins=40)
        figures = {
            "signal": signals.spec(lines, t=signal.t, y_label="value", title="Signal", roles=roles),
            "pairs": line_chart.spec(
                {name: line[:-1][:MAX_POINTS] for name, line in lines.items()},
                {name: line[1:][:MAX_POINTS] for name, line in lines.items()},
                x_label="value at one step",
                y_label="value at the next step",
                title="What follows what",
                dots=list(lines),
                roles=roles,
            ),
            "values": line_chart.spec(
                np.repeat(edges, 2),
                {next(iter(lines)): np.pad(np.repeat(100 * counts / len(measured), 2), 1)},
                x_label="value",
                y_label="share of steps (%)",
                title="Values visited",
                roles=roles,
            ),
        }
        figures["values"]["data"][0]["fill"] = "tozeroy"
        scores = {"Mean": measured.mean(), "Standard deviation": measured.std()}
        return Picture(process, "\n".join(code), figures, scores)
