import numpy as np
import pandas as pd
import pytest
from scipy.signal import cont2discrete, lfilter

import urysohn_nb as un
from tests.control import systems
from tests.models.exported import VARIANTS, fitted
from urysohn_nb.control import describe

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

FIGURES = ["gain", "time_constant", "dead_time"]


def row(model, **settings):
    return describe(model, **settings).table.iloc[0]


@pytest.mark.parametrize(("lag", "dead_time"), [(0.7, 0), (10, 0), (140, 15), (3, 300), (900, 2)])
def test_a_lag_behind_a_dead_time_is_read_back(lag, dead_time):
    pole = np.exp(-1 / lag)
    model = systems.linear((0,) * (dead_time + 1) + (-2 * (1 - pole),), (1, -pole), sample_time=5)
    np.testing.assert_allclose(row(model)[FIGURES], [-2, 5 * lag, 5 * dead_time], 0.01, 0.1)


def test_the_figures_do_not_depend_on_how_the_model_holds_them():
    y = 3 * systems.lagged(systems.X, 6, 4)
    for model in un.Urysohn(60, 2), un.Urysohn(8, 2, feedback=1), un.StateSpace(1, 0, delay=4):
        np.testing.assert_allclose(row(model.fit(systems.X, y))[FIGURES], [3, 6, 4], rtol=0.02)


def test_the_sentence_has_the_logs_units_and_the_intervals_hold_the_truth():
    facts = describe(systems.oven(), x=50)
    assert str(facts).startswith(
        "At valve = 50 %, the gain from valve to temperature is 0.601 °C per %"
    )
    assert "time constant of 90" in str(facts) and "dead time of 30 s (29 to 31 s)" in str(facts)
    assert "Across" not in str(facts) and "rings" not in str(facts) and not facts.unknown
    assert facts.table.index.tolist() == [("temperature", "valve")]
    np.testing.assert_allclose(facts.table.iloc[0][FIGURES], [0.6, 90, 30], rtol=0.01)


def test_a_unit_in_a_name_is_not_said_twice():
    x, y = pd.Series(systems.X, name="power (%)"), pd.Series(3 * systems.X, name="oven [K]")
    x.attrs = y.attrs = {"units": {"power (%)": "%", "oven [K]": "K"}}
    text = str(describe(un.Urysohn(1, 2).fit(x, y)))
    assert text.startswith("At power = 0 %, the gain from power to oven is 3 K per %")


def test_an_interval_in_samples_does_not_repeat_its_unit():
    models = [systems.linear((0,) * delay + (0.1,), (1, -0.9)) for delay in (1, 1, 2)]
    assert "dead time of 0 samples (0 to 1.5)." in str(
        describe(systems.uncertain(models[0], models))
    )


def test_intervals_are_those_of_the_plausible_models():
    models = [systems.linear((0, gain), (1, -0.5)) for gain in np.arange(1.0, 20)]
    figures = row(systems.uncertain(models[9], models), confidence=0.8)
    np.testing.assert_allclose(figures[["gain_low", "gain", "gain_high"]], [4, 20, 36], rtol=1e-4)
    alone = describe(systems.uncertain(models[0], models[:1]))
    assert np.isnan(alone.table.gain_low.iloc[0]) and "(" not in str(alone)


def test_a_gain_that_may_be_zero_is_unknown_and_a_drift_widens_the_interval():
    models = [systems.linear((0, gain), (1, -0.5)) for gain in (-0.1, 0.2, 0.4)]
    facts = describe(systems.uncertain(models[1], models))
    assert facts.unknown == [("y", "x")] and "unknown: it may be anything from -0.2 to 0.8" in str(
        facts
    )
    figures = row(systems.uncertain(models[1], [*models[1:], systems.recurrence("integrator")]))
    assert figures.gain_high == figures.time_constant_high == np.inf and figures.gain_low > 0


@pytest.mark.parametrize("pole", [1, 1.00002, 0.999998])
def test_an_integrator_has_a_rate(pole):
    a = tuple(np.poly([pole, np.exp(-1 / 6)]))
    facts = describe(systems.linear((0, 0, 0, -0.15 * (1 - np.exp(-1 / 6))), a, sample_time=2))
    figures = facts.table.iloc[0]
    assert figures.gain == -np.inf and "integrates x at a rate of -0.07" in str(facts)
    np.testing.assert_allclose(
        figures[["rate", "time_constant", "dead_time"]], [-0.075, 12, 4], 0.02
    )


@pytest.mark.parametrize(("period", "damping"), [(12, 0.03), (40, 0.2), (25, 0.5)])
def test_a_plant_that_rings_has_a_period_and_damping(period, damping):
    turn = 2 * np.pi / period / np.sqrt(1 - damping**2)
    (b,), a, _ = cont2discrete(([turn**2], [1, 2 * damping * turn, turn**2]), 1)
    facts = describe(systems.linear((0,) * 5 + tuple(b), tuple(a)))
    figures = facts.table.iloc[0]
    np.testing.assert_allclose(figures[["gain", "period", "damping"]], [1, period, damping], 0.01)
    assert figures.dead_time == pytest.approx(5, abs=0.6) and "It rings" in str(facts)


def test_an_overshoot_alone_is_no_ringing_and_an_inverse_response_is_named():
    assert "rings" not in str(describe(systems.linear((0, 0.5, -0.48), (1, -1.5, 0.54))))
    assert "wrong way" in str(describe(systems.linear((0, -0.3, 0.4), (1, -0.9))))
    assert "unstable" in str(describe(systems.recurrence("unstable")))


@pytest.mark.parametrize("swell", [-5, 0, 5])
def test_an_integrator_that_first_moves_the_wrong_way_is_named_too(swell):
    y = np.cumsum(systems.X - systems.X.mean()) / 10 + swell * systems.lagged(systems.X, 6, 0)
    words = str(describe(un.StateSpace(2, 0, integrators=1).fit(systems.X, y)))
    assert "does not settle" in words and ("wrong way" in words) == (swell < 0)


def test_it_says_how_the_tank_changes_across_the_range():
    facts = describe(systems.tank())
    across = facts.across.loc["y", "x"].loc[[30, 70, 90]]
    levels = 2.5 * 10 ** (across.index / 50)
    np.testing.assert_allclose(across.gain, np.log(10) / 50 * levels, rtol=0.1)
    np.testing.assert_allclose(across.time_constant, 3.95 * np.sqrt(levels), rtol=0.25)
    assert "Across the range of x, the gain goes from 0.1" in str(facts)


@pytest.mark.parametrize("model", [un.ProcessModel(play=True), un.StateSpace()], ids=repr)
def test_a_valve_is_described_with_its_play_taken_up_and_the_gap_is_stated(model):
    x = un.processes.RandomSteps(steps=800).make().values
    model.fit(x, un.plants.Backlash(play=0.2, lag=8, noise=0.01).respond(x))
    facts = un.control.describe(model)
    ends = facts.table[["gain_low", "gain_high", "time_constant_low", "time_constant_high"]]
    assert ends.iloc[0].tolist() == pytest.approx([1, 1, 8, 8], rel=0.1)
    gap = float(str(facts).split("crosses a gap of ")[1].split()[0])
    assert gap == pytest.approx(0.4, rel=0.05)


@pytest.mark.parametrize(
    "plant",
    [un.plants.Friction().respond, lambda x: lfilter([0, 0.2], [1, -0.8], x - x.clip(-0.3, 0.3))],
    ids=["friction", "dead zone"],
)
def test_other_corners_are_no_play(plant):
    x = un.processes.RandomSteps(steps=800).make().values
    model = un.StateSpace(1, 1, 4, basis="linear").fit(x, plant(x))
    assert not model.play_.any() and "play" not in str(un.control.describe(model))


def test_a_switch_is_stepped_from_off_to_on():
    x = np.repeat(systems.X[:600] > 0, 2) * 1.0
    model = un.Urysohn(40, 8, basis="constant", smoothing=1e-9).fit(x, 12 * systems.lagged(x, 5))
    np.testing.assert_allclose(row(model)[FIGURES], [12, 5, 0], atol=0.1)
    assert str(describe(model)).startswith("For a step from 0 to 1")


def test_a_gap_between_the_logged_levels_is_stepped_across():
    x = np.repeat([0.0, 150, 10, 150], [20, 150, 150, 150])
    y = systems.lagged(x**2 / 300, 20) + np.random.default_rng(0).normal(0, 0.2, len(x))
    model = un.ProcessModel(levels=6).fit(x, y)
    facts, (low, high) = describe(model), (model.predict([at] * 500)[-1] for at in (10, 150))
    assert str(facts).startswith("For a step from 10 to 150") and "Across" not in str(facts)
    assert facts.table.gain.iloc[0] == pytest.approx((high - low) / 140, rel=1e-4)


def test_rows_go_by_output_and_then_input():
    table = describe(systems.two_outputs()).table
    np.testing.assert_allclose(table.gain, [1, 0.5, -300, 1000], rtol=1e-3)
    np.testing.assert_allclose(table.time_constant, -1 / np.log([0.8, 0.8, 0.9, 0.9]), rtol=1e-3)


def test_an_input_with_no_effect_is_unknown():
    x = pd.DataFrame({"heat": systems.X, "sun": 5.0})
    model = un.UrysohnTree(2, passes=1, random_state=0).fit(x, lfilter([1], [1], systems.X))
    assert describe(model).unknown == [("y", "sun")]


@pytest.mark.parametrize("name", [name for name, (_, inputs) in VARIANTS.items() if inputs])
def test_any_model_is_described(name):
    facts = describe(fitted(name))
    assert len(str(facts).splitlines()) == len(facts.table) and "nan" not in str(facts)
    assert not (facts.table.gain_low > facts.table.gain_high).any()


def test_bad_input_is_refused():
    for settings, message in [({"confidence": 90}, "confidence"), ({"x": [1, 2]}, "x must be")]:
        with pytest.raises(ValueError, match=message):
            describe(systems.oven(), **settings)
    with pytest.warns(UserWarning, match="outside the trained range"):
        describe(systems.oven(), x=200)
