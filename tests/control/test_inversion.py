import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from scipy.signal import lfilter
from sklearn.exceptions import NotFittedError

import urysohn_nb as un
from tests.control import systems
from tests.models.exported import any_model
from tests.models.foreign import Lag
from urysohn_nb import Cascade, Urysohn, UrysohnTree

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

X = np.random.default_rng(0).uniform(-1, 1, 3000)
BENT = np.tanh(1.5 * X) + 0.2 * X**2
DISTORTED = un.plants.Distorting().respond(X)
TIME = np.arange(600)
SMOOTH = 0.6 * np.sin(0.05 * TIME) + 0.3 * np.sin(0.013 * TIME)
ROUGH = np.random.default_rng(1).uniform(-0.9, 0.9, 600)

CASES = {
    "linear": (Urysohn(6, 16), DISTORTED),
    "cubic": (Urysohn(6, 16, basis="cubic"), DISTORTED),
    "constant": (Urysohn(6, 32, basis="constant"), DISTORTED),
    "weak lag 0": (Urysohn(4, 12), lfilter([0.02, 1, 0.4, 0.1], 1, BENT)),
    "non-minimum phase": (Urysohn(3, 12), lfilter([1, -2.5, 1], 1, BENT)),
    "slow inverse response": (Urysohn(2, 12), lfilter([1, -1.03], 1, BENT)),
    "long delay": (Urysohn(2, 12, delay=200), lfilter([0] * 200 + [1, 0.5], 1, BENT)),
    "foreign": (Lag(), lfilter([0.3], [1, -0.7], X)),
    "delay": (Urysohn(2, 12, delay=7), lfilter([0] * 7 + [1, 0.5], 1, BENT)),
    "delay inside the kernel": (Urysohn(9, 12), lfilter([0] * 7 + [1, 0.5], 1, BENT)),
    "low-pass": (Urysohn(12, 12), lfilter(np.hanning(14)[1:-1], 1, BENT)),
    "high-pass": (Urysohn(2, 12), lfilter([1, -1], 1, BENT)),
    "resonance": (Urysohn(1, 8, delay=1, feedback=2), lfilter([0, 0.1], [1, -1.8, 0.95], BENT)),
    "even": (Urysohn(2, 12), lfilter([1, 0.5], 1, X**2)),
    "folded": (Urysohn(2, 24), lfilter([1, 0.5], 1, np.sin(5 * X) * (1 + 0.5 * X))),
    "dead zone": (Urysohn(2, 21), lfilter([1, 0.5], 1, X - X.clip(-0.4, 0.4))),
    "cascade": (
        Cascade([Urysohn(3, 2), Urysohn(1, 12), Urysohn(2, 2, delay=1)], iterations=10),
        lfilter([0, 1, 0.6], 1, np.tanh(lfilter([0.3, 1, 0.5], 1, X))),
    ),
    "feedback in a first stage": (
        Cascade([Urysohn(1, 2, feedback=1), Urysohn(1, 12)], iterations=10),
        np.tanh(lfilter([0.4], [1, -0.8], X)),
    ),
    "tree": (UrysohnTree(8, memory=4, passes=10, random_state=0), DISTORTED),
}


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def quietly(*arguments, **settings):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return un.invert(*arguments, **settings)


@pytest.fixture(scope="module")
def model():
    return Urysohn(6, 16, basis="cubic", sample_time=0.5).fit(X, DISTORTED)


@pytest.mark.parametrize("name", CASES)
def test_an_output_that_the_model_can_give_is_reached(name):
    model = CASES[name][0].fit(X, CASES[name][1])
    for x in (SMOOTH, ROUGH):
        wanted = model.predict(x)
        result = un.invert(model, wanted)
        assert (model.predict(result) == result.y).all()  # which warns outside the trained range
        assert result.error == pytest.approx(rms(wanted - result.y))
        assert result.error < 1e-3 * np.ptp(wanted)


def test_it_straightens_the_true_plant_twentyfold():
    plant, wanted = un.plants.Distorting(), 0.8 * np.sin(np.arange(20_000) / 20)
    model = Urysohn(6, 16, basis="cubic").fit(X, un.plants.Distorting(noise=0.01).respond(X))
    plain = plant.respond(wanted)
    # Gain and offset are not distortion, so the plain run is forgiven both.
    distortion = rms(np.polyval(np.polyfit(plain, wanted, 1), plain) - wanted)
    assert rms(plant.respond(un.invert(model, wanted)) - wanted) < distortion / 20


def test_out_of_reach_it_warns_and_matches_bounded_least_squares():
    model = Urysohn(3, 2, input_range=(-1, 1)).fit(X, lfilter([0.3, 1, -0.5], 1, X))
    wanted = 3 * ROUGH[:100]
    with pytest.warns(UserWarning, match=r"not reached at \d+ of 100 samples.*\[-1, 1\]"):
        result = un.invert(model, wanted)
    matrix = np.transpose([model.predict(pulse) for pulse in np.eye(100)])
    assert result.error == pytest.approx(rms(lsq_linear(matrix, wanted, (-1, 1)).fun), rel=0.01)


def test_one_sample_out_of_reach_is_pointed_out(model):
    wanted = 0.5 * np.sin(np.arange(20_000) / 20)
    wanted[1234] = 2
    with pytest.warns(UserWarning, match="at sample 1234"):
        result = un.invert(model, wanted)
    assert abs(result.y - wanted)[1260:].max() < 1e-3


@pytest.mark.parametrize("feedback", [0, 1])
def test_nan_means_any_output(feedback):
    model = Urysohn(3, 8, feedback=feedback).fit(X, DISTORTED)
    wanted = np.where(TIME % 50 < 20, np.nan, 0.5 * SMOOTH)
    result = un.invert(model, wanted)
    assert np.isfinite(result.y).all() and result.error < 1e-4


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e5)])
def test_units_do_not_matter(gain, offset):
    model = Urysohn(6, 16).fit(gain * X + offset, DISTORTED / gain - offset)
    x = un.invert(model, model.predict(gain * ROUGH + offset)).x
    np.testing.assert_allclose((x - offset) / gain, ROUGH, atol=1e-3)


@pytest.mark.parametrize("samples", [1, 2, 3, 4, 40])
def test_a_short_or_steady_output_is_reached(samples):
    model = Urysohn(2, 12, delay=2).fit(X, lfilter([0, 0, 1, 0.5], 1, BENT))
    assert un.invert(model, [0.37] * samples).error < 1e-4


@given(
    any_model().filter(lambda model: model.n_features_in_ == 1),
    st.lists(st.floats(-5, 5), min_size=1, max_size=30),
)
def test_any_model_gives_an_input_in_range_and_warns_of_a_large_miss(model, wanted):
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        result = un.invert(model, wanted)
    low, high = model.input_range_[0]
    assert ((low <= result.x) & (result.x <= high)).all()
    assert result.error == pytest.approx(rms(model.predict(result.x) - wanted))
    assert len(caught) == 1 or result.error <= 0.1


def test_a_series_keeps_its_index_and_the_result_plots(model):
    wanted = pd.Series(0.5 * SMOOTH, index=TIME + 100)
    result = un.invert(model, wanted)
    assert result.x.index.equals(wanted.index) and (result.x.name, result.y.name) == ("x", "y")
    assert len(result) == 600 and result[0] == result.x.iloc[0]
    assert np.asarray(result, np.float32).dtype == np.float32
    line = result.plot().data[0]
    assert line.x[-1] == 599 * 0.5
    np.testing.assert_allclose(line.y, result.x, atol=1e-6)


def test_bad_input_is_refused(model):
    for arguments, message in [
        ((model, []), "no number"),
        ((model, [np.nan]), "no number"),
        ((model, [0, np.inf]), r"y_wanted\[1\]"),
        ((model, np.zeros((5, 2))), "y_wanted has shape"),
        ((model, None), "no number"),
        ((model, np.zeros(4_000_000)), "past the limit"),
        ((SMOOTH, model), "model must be"),
        ((Urysohn(levels=2, feedback=1).fit(None, X), SMOOTH), "with an input"),
    ]:
        with pytest.raises(ValueError, match=message):
            un.invert(*arguments)
    with pytest.raises(NotFittedError):
        un.invert(Urysohn(), SMOOTH)


def test_the_result_prints_in_one_line(model):
    assert repr(un.invert(model, 0.5 * SMOOTH)).startswith("Inverse of 600 samples: the model's")


@pytest.mark.parametrize("name", ["resonance", "non-minimum phase", "tree"])
def test_no_limit_is_ever_broken(name):
    model = CASES[name][0].fit(X, CASES[name][1])
    x = quietly(
        model, model.predict(np.repeat(ROUGH[:12], 25)), bounds=(-0.5, 0.7), max_move=0.05
    ).x
    assert x.min() >= -0.5 and x.max() <= 0.7 and 0.049 < abs(np.diff(x)).max() <= 0.05


def test_an_input_within_the_limits_is_found(model):
    assert un.invert(model, model.predict(SMOOTH), max_move=0.035).error < 1e-4


def test_with_a_limit_on_moves_it_matches_bounded_least_squares_of_the_moves():
    model, wanted = systems.linear((0, 0.2), (1, -0.8)), np.repeat([0, 0.5, -0.3, 0.2], 80)
    rest = model.predict(np.zeros(320))
    steps = np.transpose([model.predict(0.1 * step) - rest for step in np.tri(320).T]) / 0.1
    most = np.r_[1, np.full(319, 0.04)]
    best = rms(lsq_linear(steps, wanted - rest, (-most, most), method="bvls").fun)
    assert quietly(model, wanted, max_move=0.04).error == pytest.approx(best, rel=0.01)


def test_a_penalty_trades_error_for_calm():
    model = systems.linear((0.1, 0.09), (1, -0.8))
    wanted = np.repeat([0, 0.1, -0.1], 40)
    results = [quietly(model, wanted, move_penalty=penalty) for penalty in (0, 0.01, 1)]
    travel = [abs(np.diff(result.x)).sum() for result in results]
    assert travel[0] > 3 * travel[1] > 3 * travel[2]
    assert results[0].error < results[1].error < results[2].error < 0.05


def test_several_inputs_share_the_work_or_stand_where_they_are_put():
    model = systems.two_inputs()
    wanted = pd.Series(model.predict(0.5 + 0.2 * np.c_[SMOOTH, -SMOOTH])[:200])
    result = un.invert(model, wanted, max_move={"fan": 0.05})
    assert list(result.x) == ["heat", "fan"] and result.x.fan.diff().abs().max() <= 0.05
    assert rms(model.predict(result.x) - wanted) < 1e-4 and len(result.plot().data) == 5
    held = un.invert(model, [np.nan] * 30 + [0.1] * 30, bounds=[(0.01, 0.99), (0.3, 0.3)]).x
    assert (held[:, 1] == 0.3).all() and held[-1, 0] == pytest.approx(0.5**0.5, abs=1e-3)


def test_several_outputs_are_reached_each_in_its_own_units():
    model = systems.two_outputs()
    wanted = pd.DataFrame(model.predict(0.5 * ROUGH.reshape(-1, 2)), columns=model.output_names_)
    result = un.invert(model, wanted.iloc[:, ::-1])
    assert (result.error < 1e-6 * wanted.std()).all() and list(result.y) == list(wanted)


def test_bad_limits_are_refused(model):
    for settings in [
        {"bounds": (1, -1)},
        {"bounds": (0, np.inf)},
        {"bounds": 3},
        {"max_move": -1},
        {"max_move": [1, 2]},
        {"move_penalty": -1},
    ]:
        with pytest.raises(ValueError, match=next(iter(settings))):
            un.invert(model, SMOOTH, **settings)


@pytest.mark.parametrize("b", [(0, 0.1), (0, 0, 0, -0.05, 0.15)])
def test_an_integrator_out_of_reach_matches_bounded_least_squares(b):
    model, wanted = systems.linear(b, (1, -1)), np.repeat([0, 2.0, -2, 1], 30)
    rest = model.predict(np.zeros(120))
    pulses = np.transpose([model.predict(0.1 * pulse) - rest for pulse in np.eye(120)]) / 0.1
    best = rms(lsq_linear(pulses, wanted - rest, (-0.5, 0.5), method="bvls").fun)
    assert quietly(model, wanted, bounds=(-0.5, 0.5)).error == pytest.approx(best, rel=0.01)


def test_a_hidden_state_that_moves_before_the_output_is_followed():
    stages = [Urysohn(1, 2, feedback=1), Urysohn(1, 8, delay=9)]
    y = np.roll(np.tanh(lfilter([0.4], [1, -0.8], X)), 9)
    model = Cascade(stages, iterations=5).fit(X[:600], y[:600])
    wanted = model.predict(SMOOTH[:200])
    assert un.invert(model, wanted, move_penalty=1e-6).error < 1e-3


def test_a_dead_zone_traps_none_of_several_inputs():
    x = X.reshape(-1, 2)
    model = Urysohn(1, 11, input_range=(-1, 1)).fit(x, (x - x.clip(-0.4, 0.4)) @ [1, 0.5])
    assert un.invert(model, 0.9 * SMOOTH).error < 1e-4


def test_one_sample_of_a_static_model_stops_at_its_bound():
    model = Urysohn(1, 2).fit(X, 3 * X)
    assert quietly(model, [9.0], bounds=(0, 0.5)).x == pytest.approx([0.5], abs=1e-3)


def test_the_input_crosses_a_valves_play():
    x = un.processes.RandomSteps(steps=800).make().values
    model = un.ProcessModel(play=True).fit(x, un.plants.Backlash(play=0.2, noise=0.01).respond(x))
    with warnings.catch_warnings(action="ignore"):  # a few of its turns come late
        assert un.invert(model, model.predict(x[:200])).error < 0.2 / 10
