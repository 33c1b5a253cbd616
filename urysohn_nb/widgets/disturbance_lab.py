"""A lab in which a wandering room misleads least squares, with and without a controller."""

from dataclasses import replace

import numpy as np

from urysohn_nb.plots import line_chart, signals
from urysohn_nb.plots.lines import band
from urysohn_nb.widgets import data_controls as data
from urysohn_nb.widgets.controls import Slider, State, Toggle, log_steps, steps, whole_log_steps
from urysohn_nb.widgets.lab import Lab, Picture

_ROOM = """
    from scipy.signal import lfilter

    random, pole = np.random.default_rng([{seed}, 1]), np.exp(-1 / {wander})
    room = {room} * np.sqrt(1 - pole**2) * lfilter([1], [1, -pole], random.normal(size={samples}))
    unexplained = room + random.normal(0, {noise}, {samples})
    steps = un.processes.RandomSteps(steps={samples}, hold=40, seed={seed}).make().values
    true = lfilter([0.4], [1, -0.8], np.ones(30))  # the heater's step response
"""
_BY_HAND = """
    x = steps
    y = lfilter([0, 0.4], [1, -0.8], x) + unexplained
"""
_CONTROLLED = """
    x, y, heat, summed = np.zeros(len(steps)), np.zeros(len(steps)), 0.0, 0.0
    for i, wanted in enumerate(steps):  # a PI controller
        y[i] = heat + unexplained[i]
        summed += wanted - y[i]
        x[i] = 0.5 * (wanted - y[i]) + 0.1 * summed
        heat = 0.8 * heat + 0.4 * x[i]
"""
_FIT = """
    def step_response(model):
        return np.diff(model.kernel_at([0.0, 1.0]), axis=0).cumsum()

    model = un.Urysohn(30, 2, delay=1, smoothing=0, disturbance={disturbance}).fit(x, y)
    fitted, errors = step_response(model), (y - model.predict(x))[30:]
"""
_WHITE_BAND = """
    # The textbook's 90% band, which takes the errors for white noise.
    past = np.column_stack([x[30 - lag : -lag] for lag in range(1, 31)])
    covariance = errors.var(ddof=31) * np.linalg.inv(np.cov(past.T) * (len(past) - 1))
    spread = 1.645 * np.sqrt(covariance.cumsum(axis=0).cumsum(axis=1).diagonal())
    low, high = fitted - spread, fitted + spread
"""
_PLAUSIBLE_BAND = """
    responses = [step_response(each) for each in model.plausible_models_]
    spread = 1.645 * np.std(responses, axis=0, ddof=1)
    low, high = fitted - spread, fitted + spread
    errors = (y - model.predict_ahead(x, y))[30:]  # what even the disturbance does not foresee
"""
_LAGS_DRAWN = 30


class DisturbanceLab(Lab):
    """A heater's step response and its band, fitted from a log in which the room wanders.

    Keyword arguments set the controls, and ``show`` lists the controls or groups to offer.

    >>> lab = DisturbanceLab(room=2, disturbance=True)
    >>> lab.picture.scores["Holds the truth"]
    'yes'
    """

    groups = {
        "The room": [
            Slider(
                "room",
                "Room wanders",
                "The standard deviation of the room's temperature, which nobody logs",
                0.0,
                values=steps(0, 2, 0.25),
            ),
            Slider(
                "wander",
                "Room's time",
                "For how many samples the room stays warm or cold",
                200,
                values=whole_log_steps(2, 1000),
            ),
            replace(data.noise(0.05, 0.01, 1), values=log_steps(0.01, 1)),
        ],
        "The log": [
            Toggle("controller", "Under a controller", "A PI moves the input, not a person", False),
            data.samples(1000, 200, 5000),
            replace(data.SEED, default=4),
        ],
        "The fit": [
            Toggle("disturbance", "Model the disturbance", "Or else, plain least squares", False)
        ],
    }
    sizes = {"answer": (0.55, 290), "errors": (0.45, 290), "log": (1.0, 240)}

    def compute(self, state: State) -> Picture:
        script = self.new_script(state)
        script.run(_ROOM)
        script.run(_CONTROLLED if state["controller"] else _BY_HAND)
        script.run(_FIT)
        script.run(_PLAUSIBLE_BAND if state["disturbance"] else _WHITE_BAND)

        true, fitted, low, high = (np.r_[0, script[n]] for n in ("true", "fitted", "low", "high"))
        answer = line_chart.spec(
            np.arange(len(true)),
            {"true": true, "fitted": fitted},
            x_label="time (samples)",
            y_label="rise of y",
            title="Step response, with a 90% band",
        )
        answer["data"].append(band(answer["data"][1], np.arange(len(true)), low, high))
        errors = script["errors"] - script["errors"].mean()
        alike = np.correlate(np.pad(errors, (0, _LAGS_DRAWN)), errors) / (errors @ errors)
        whiteness = line_chart.spec(
            np.arange(1, _LAGS_DRAWN + 1),
            {"error": alike[1:]},
            x_label="lag (samples)",
            y_label="autocorrelation",
            title="White errors stay near 0",
            markers=True,
        )
        whiteness["layout"]["yaxis"]["range"] = [-0.4, 1.05]
        log = signals.spec(
            {"input": script["x"]},
            {"measured": script["y"], "room (not logged)": script["room"]},
            y_label=["x", "y"],
            title="The log",
            roles={"room (not logged)": "error"},
        )
        scores = {
            "True gain": true[-1],
            "Fitted gain": fitted[-1],
            "90% interval": f"{low[-1]:.2f} to {high[-1]:.2f}",
            "Holds the truth": "yes" if low[-1] <= true[-1] <= high[-1] else "no",
        }
        return Picture.of(script, {"answer": answer, "errors": whiteness, "log": log}, scores)
