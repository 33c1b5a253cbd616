"""FilterLab's records: an input from a process, and a plant's response to it."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from urysohn_nb import plants
from urysohn_nb.processes import Process
from urysohn_nb.widgets.process_controls import source_of

HELD_OUT_SAMPLES = 500

PLANTS: dict[str, tuple[str, plants.Plant]] = {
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


@dataclass(frozen=True)
class Experiment:
    """The held-out input is the end of ``process``, or comes from ``other`` if there is one.

    ``late_plant`` answers it: the plant as it stands when learning stops, with fresh noise.
    """

    process: Process
    other: Process | None
    plant: plants.Plant
    late_plant: plants.Plant

    def code(self) -> list[str]:
        """The lines that do what `record` does."""
        lines = [
            "def scaled(process):",
            "    values = process.make().values",
            "    return np.interp(values, (values.min(), values.max()), (-1, 1))\n",
            f"x, x_held_out = np.split(scaled({source_of(self.process)}), [-{HELD_OUT_SAMPLES}])",
        ]
        if self.other is not None:
            lines.append(f"x_held_out = scaled({source_of(self.other)})")
        return [
            *lines,
            f"y = {source_of(self.plant)}.respond(x)",
            f"y_held_out = {source_of(self.late_plant)}.respond(x_held_out)\n",
        ]


@dataclass(frozen=True)
class Record:
    x: np.ndarray
    y: np.ndarray
    x_held_out: np.ndarray
    y_held_out: np.ndarray
    y_true: np.ndarray  # y_held_out without its noise


def plant_after(plant: plants.Plant, learned: int, samples: int) -> plants.Plant:
    """The plant as it stands after ``learned`` of the record's samples, with another seed."""
    if isinstance(plant, plants.Changing):
        shape = plant.before if learned <= round(plant.at * samples) else plant.after
        return plants.Smooth(shape=shape, noise=plant.noise, seed=plant.seed + 1)
    return replace(plant, seed=plant.seed + 1)


def _scaled(process: Process) -> np.ndarray:
    values = process.make().values
    if values.min() == values.max():
        raise ValueError("The input is constant: change its parameters or add system noise.")
    return np.interp(values, (values.min(), values.max()), (-1, 1))


@lru_cache(maxsize=4)
def record(experiment: Experiment) -> Record:
    """Run the experiment, with inputs stretched to the plants' range of [-1, 1]."""
    x, x_held_out = np.split(_scaled(experiment.process), [-HELD_OUT_SAMPLES])
    if experiment.other is not None:
        x_held_out = _scaled(experiment.other)
    late = experiment.late_plant
    y_true = replace(late, noise=0.0).respond(x_held_out)
    return Record(x, experiment.plant.respond(x), x_held_out, late.respond(x_held_out), y_true)
