"""The controls that several labs share: a process, a plant, the record and the table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from urysohn_nb import plants, processes
from urysohn_nb.widgets.controls import (
    Button,
    Choice,
    Control,
    Slider,
    State,
    Toggle,
    log_steps,
    steps,
    whole_log_steps,
)

TEST_INPUTS = {
    "WhiteNoise": "White noise",
    "RandomSteps": "Random steps",
    "Multisine": "Multisine",
    "Chirp": "Chirp",
}
SEVEN = {
    "AutoRegression": "Auto-regression",
    "SineWave": "Sine wave",
    "LogisticMap": "Logistic map",
    "Lorenz": "Lorenz",
    "Pendulum": "Pendulum",
    "StepFunction": "Step function",
    "ThomMap": "Thom map",
}
ALL = TEST_INPUTS | SEVEN
PRESET = "preset"
Plants = Mapping[str, tuple[str, plants.Plant]]  # for each name, the label and the plant

SEED = Slider("seed", "Seed", "Another seed draws other random numbers", 1, values=steps(1, 100))
SYSTEM_NOISE = Slider(
    "system_noise",
    "System noise",
    "The variance of the noise that enters the process itself at each step",
    PRESET,
    values=[PRESET, 0.0, 1e-6, 1e-5, *log_steps(1e-4, 1)],
)
BASIS = Choice(
    "basis",
    "Basis",
    "The shape of a kernel between levels",
    "constant",
    options={"constant": "Constant (steps)", "linear": "Linear", "cubic": "Cubic"},
)
SPEED = Slider("speed", "Speed", "Lower is safer, higher quicker", 1.0, values=steps(0.2, 2, 0.1))
SMOOTHINGS = [0.0, *(float(f"1e{power}") for power in range(-6, 5))]

_UNIT, _CYCLES = steps(-1, 1, 0.05), steps(0, 0.5, 0.01)
_BAND: dict[str, tuple[str, str, Any]] = {
    "lowest": ("Low frequency", "The lowest frequency, in cycles a step", _CYCLES),
    "highest": ("High frequency", "The highest frequency, in cycles a step", _CYCLES),
}
_FIVE = range(1, 6)
_GROWTHS = [*steps(0, 2.5, 0.5), *steps(2.6, 4, 0.05)]  # few enough for a drag to meet each
# For each process and parameter: the label, the tooltip and the slider's stops (None: a check box).
_PARAMETERS: dict[str, dict[str, tuple[str, str, Any]]] = {
    "WhiteNoise": {},
    "RandomSteps": {"hold": ("Hold", "For how many steps each value stays", steps(1, 50))},
    "Multisine": _BAND,
    "Chirp": _BAND,
    "AutoRegression": {
        "a0": ("Constant a0", "Added at every step", _UNIT),
        **{f"a{i}": (f"Weight a{i}", f"The weight of y[t-{i}]", steps(-2, 2, 0.05)) for i in _FIVE},
    },
    "SineWave": {
        **{
            f"f{i}": (f"Frequency f{i}", "In radians for each unit of time", steps(0, 3, 0.05))
            for i in _FIVE
        },
        **{f"o{i}": (f"Offset o{i}", "The phase, in radians", steps(0, 6.3, 0.1)) for i in _FIVE},
    },
    "LogisticMap": {
        "a": ("Growth a", "Settles below 3; mostly chaotic above 3.57", _GROWTHS),
        "initial": ("First value", "In chaos a small change grows quickly", steps(0, 1, 0.01)),
    },
    "Lorenz": {
        "a": ("Coupling a", "How fast x follows y", steps(1, 20, 0.5)),
        "b": ("Drive b", "Chaos sets in near 24.7 with the usual a and c", steps(0, 60, 1.0)),
        "c": ("Damping c", "How fast z decays", steps(0.5, 6, 0.1)),
        "time_step": ("Time step", "The time between two samples", log_steps(0.005, 0.2)),
        "initial_z": ("First z", "In chaos a small change grows quickly", steps(0, 40, 0.5)),
    },
    "Pendulum": {
        "c": ("Damping c", "The weight of the last value", _UNIT),
        "f": ("Force f", "The size of the periodic push", steps(0, 3, 0.05)),
        "o": ("Frequency o", "Of the push, in radians a step", steps(0, 3, 0.05)),
    },
    "StepFunction": {
        "switches": ("Switches", "How often the value changes", steps(0, 100)),
        "low": ("Low value", "The value at the start", steps(-20, 20, 0.5)),
        "high": ("High value", "The other value", steps(-20, 20, 0.5)),
    },
    "ThomMap": {
        **{
            name: (f"Weight {name}", f"The weight of {source} in the next {to}", steps(-3, 3, 0.1))
            for name, source, to in zip("abcd", "yzyz", "yyzz", strict=True)
        },
        "wrap": ("Wrap modulo 1", "Fold y and z back into [0, 1) at each step", None),
    },
}
_EXAMPLES = [
    ("manual", "The manual's example", "The Statistical Data Viewer's settings"),
    ("lively", "A lively preset", "Settings on which this process keeps moving"),
]


def _key(process: str, parameter: str) -> str:
    return f"{ALL[process].lower().replace(' ', '_').replace('-', '_')}_{parameter}"


def _when(*chosen: str) -> Callable[[State], bool]:
    return lambda state: state["process"] in chosen


def _load(lab: Any, *, lively: bool, resets: State) -> None:
    """Set the chosen process to its lively preset or to the manual's example, noise included."""
    name = lab.state["process"]
    kind = getattr(processes, name)
    wanted = kind.lively() if lively else kind()
    values = {_key(name, parameter): getattr(wanted, parameter) for parameter in _PARAMETERS[name]}
    lab.request(**values, **resets, system_noise=PRESET, **{_key(name, "lively"): lively})


def plant_choice(options: Plants) -> Choice:
    """The first plant is the default."""
    labels = {name: label for name, (label, _) in options.items()}
    tooltip = "The system that turns the input into the output"
    return Choice("plant", "Plant", tooltip, next(iter(options)), options=labels)


def chosen_plant(options: Plants, state: State) -> plants.Plant:
    return replace(options[state["plant"]][1], noise=state["noise"], seed=state["seed"])


def noise(default: float, low: float, high: float, unit: str = "") -> Slider:
    tooltip = f"The standard deviation of the measurement noise{unit}"
    return Slider("noise", "Sensor noise", tooltip, default, values=[0.0, *log_steps(low, high)])


def samples(default: int, low: int, high: int) -> Slider:
    tooltip = "The length of the training record"
    return Slider("samples", "Samples", tooltip, default, values=whole_log_steps(low, high))


def levels(default: int | str, stops: Sequence[Any], along: str) -> Slider:
    return Slider("levels", "Levels", f"Coefficients along {along}", default, values=stops)


def process_choice(default: str, options: dict[str, str] = ALL) -> Choice:
    return Choice("process", "Process", "What makes the signal", default, options=options)


def parameter_controls(options: dict[str, str] = ALL, **resets: Any) -> list[Control]:
    """Controls such as ``lorenz_b``, each shown only while its process is chosen.

    ``resets`` are values that the lab's other controls take when an example is loaded.
    """
    controls: list[Control] = []
    for process in options:
        preset = getattr(processes, process).lively()
        for parameter, (label, tooltip, values) in _PARAMETERS[process].items():
            kind: Any = Toggle if values is None else partial(Slider, values=values)
            name, default = _key(process, parameter), getattr(preset, parameter)
            controls.append(kind(name, label, tooltip, default, shown=_when(process)))
        if process in SEVEN:  # the buttons set this, so that no process changes another's noise
            tooltip = f'Whether "{PRESET}" stands for the lively preset or the manual\'s example'
            name = _key(process, "lively")
            controls.append(Toggle(name, "Lively", tooltip, True, shown=lambda state: False))
    for name, label, tooltip in _EXAMPLES:
        load = partial(_load, lively=name == "lively", resets=resets)
        controls.append(Button(name, label, tooltip, action=load, shown=_when(*SEVEN)))
    return controls


def chosen_process(state: State, **settings: Any) -> processes.Process:
    """The process that the state describes, with further settings such as ``steps``."""
    name = state["process"]
    parameters = {parameter: state[_key(name, parameter)] for parameter in _PARAMETERS[name]}
    settings = {"system_noise": state["system_noise"], "seed": state["seed"], **settings}
    given = {key: value for key, value in settings.items() if value != PRESET}
    kind = getattr(processes, name)
    make = kind.lively if state.get(_key(name, "lively"), True) else kind
    return make(**parameters, **given)


def lasting(process: processes.Process, length: int) -> processes.Process:
    """Another length at the same speed: only a sine wave depends on ``end``."""
    if isinstance(process, processes.SineWave):
        process = replace(process, end=process.end * length / process.steps)
    return replace(process, steps=length)
