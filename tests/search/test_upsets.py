"""A load that changes now and then, and reaches the output through a lag."""

import warnings

import numpy as np
import pytest

import urysohn_nb as un
from tests.plain import rms
from tests.search.plants import facts, lag, noise, quick, regulated, steps
from urysohn_nb.core.disturbance import Disturbance

X = steps(600, 37)
PLANT = 2 * lag(X, 0.92, 4)


def load(samples, changes, pole=0.95):
    return lag(sum(size * (np.arange(samples) >= row) for row, size in changes.items()), pole)


def upsets(result):
    return {f.column: f.settings["rows"] for f in result.findings if f.kind == "upset"}


@pytest.mark.filterwarnings("error")
def test_upsets_are_named_and_not_learned_as_plant(tmp_path):
    y = PLANT + load(600, {130: 3, 390: -2}) + noise(600, 0.03)
    result = quick(X, y)
    assert upsets(result) == {"y": pytest.approx([130, 390], abs=3)}
    result.model.save(tmp_path / "model.npz")
    model = un.load(tmp_path / "model.npz")
    assert np.std((model.predict(X) - PLANT)[60:]) < 0.02
    found = un.control.describe(model).table.iloc[0]
    assert 1.9 < found.gain_low < 2 < found.gain_high < 2.2
    assert rms((model.predict_ahead(X, y) - y)[60:]) < 0.05  # and y is in its trained range

    later = PLANT + load(600, {200: 2, 330: -2.5}) + noise(600, 0.03, 2)
    band = model.predict_interval(X, later[:50])
    assert np.mean((band.lower < later) & (later < band.upper)) > 0.75
    ((rmse, low, high),), shown = result.expected.to_numpy(), rms(band.prediction - later)
    assert low < shown < high and 0.3 < shown / rmse < 2


@pytest.mark.slow
def test_they_are_found_though_a_rich_model_has_learned_them_by_heart():
    x = steps(600, 37, 5)
    result = quick(x, 2 * lag(x, 0.92, 4) + load(600, {130: 3, 390: -2}) + noise(600, 0.03, 8))
    assert facts(result).gain == pytest.approx(2, rel=0.02)


def test_a_changed_load_is_taken_to_last_but_a_burst_that_dies_away_is_not():
    rows, lengths = np.arange(600), np.array([600])
    burst = np.sin(rows / 4) * np.exp(-rows / 30)
    errors = np.roll(burst, 300) + noise(600, 0.01)
    assert Disturbance.lasting(errors, lengths).variance < 4 * errors.var()
    errors = load(600, {130: 3, 390: -2}) + noise(600, 0.03)
    assert Disturbance.lasting(errors, lengths).times.max() > 600


def test_a_slow_upset_is_not_taken_for_an_integrator():
    result = quick(X, PLANT + load(600, {210: 12}, 0.99) + noise(600, 0.03))
    assert facts(result).gain == pytest.approx(2, rel=0.02)


@pytest.mark.slow
def test_a_log_of_many_rows_is_no_safer_from_them():
    x = X.repeat(8)
    result = quick(x, 2 * lag(x, 0.99, 30) + load(4800, {1040: 3}, 0.993) + noise(4800, 0.03))
    assert upsets(result) == {"y": pytest.approx([1040], abs=10)}
    assert facts(result).gain == pytest.approx(2, rel=0.01)


def test_a_change_of_a_tanks_outflow_leaves_the_integrator():
    level = np.cumsum(lag(X, 0.7, 3) + load(600, {300: 0.5}, 0.7)) / 20
    result = quick(X, level + noise(600, 0.01))
    assert upsets(result) == {"y": pytest.approx([300], abs=3)}
    assert result.model.integrators == 1


def test_the_plant_is_found_where_a_controller_answers_the_upsets():
    wanted, other = 0.5 * steps(900, 110, 3), load(900, {280: 1, 600: -0.8}, 0.9)

    def law(x, y, i):
        now, before = (wanted[j] - y[j] - other[j] for j in (i, max(i - 1, 0)))
        return x[i - 1] + 1.06 * now - before

    x, y = regulated(law, 900, 0)
    result = quick(x, y + other)
    assert upsets(result) == {"y": pytest.approx([280, 600], abs=4)}
    assert facts(result).gain == pytest.approx(1, abs=0.15)


@pytest.mark.slow
def test_the_rows_are_the_callers_among_records_outputs_gaps_and_a_known_past():
    x = np.tile(X[:300], 2)
    y = np.tile(np.c_[lag(X[:300], 0.7), PLANT[:300]], (2, 1)) + noise((600, 2), 0.02)
    y[300:, 1] += load(300, {140: 3})
    y[200:215, 1] = np.nan
    result = quick(x, y, lengths=[300, 300], x_before=0, known={"sign": 1})
    assert upsets(result) == {result.model.output_names_[1]: pytest.approx([440], abs=3)}
    assert un.control.describe(result.model).table.gain.tolist() == pytest.approx([1, 2], rel=0.02)
    with warnings.catch_warnings(action="error"):
        result.model.predict_ahead(x, y, lengths=[300, 300])


NO_UPSETS = {
    "white noise": PLANT,
    "a wandering": PLANT + np.cumsum(noise(600, 0.05, 3)),
    "a smooth wandering": PLANT + lag(np.cumsum(noise(600, 0.1, 4)), 0.95),
    "a jump in the midst of a response": PLANT + 2.0 * (np.arange(600) >= 299),
    "a start far from rest": PLANT + 3 * 0.92 ** np.arange(600),
}


@pytest.mark.parametrize("name", NO_UPSETS)
def test_no_upset_is_seen_in(name):
    assert not upsets(quick(X, NO_UPSETS[name] + noise(600, 0.01)))


@pytest.mark.slow
def test_a_tank_that_overflows_is_not_upset(measured_data):
    train = un.datasets.load("cascaded_tanks").train
    assert not upsets(quick(train.x[:300], train.y[:300]))


@pytest.mark.parametrize("size", [1, 100])
def test_a_jump_of_any_size_leaves_the_gain_and_widens_the_band_of_its_own_output(size):
    y = np.c_[PLANT + size * (np.arange(600) >= 75), lag(X, 0.5) + noise(600, 0.02, 5)]
    result = quick(X, y, x_before=X[0])
    jump = {"rows": [75], "sizes": [pytest.approx(size, abs=0.1)]}
    assert [(f.column, f.settings) for f in result.findings] == [("y1", jump)]
    assert un.control.describe(result.model).table.gain.tolist() == pytest.approx([2, 1], rel=0.03)
    assert result.expected.rmse["y1"] > size / 5 and result.expected.rmse["y2"] < 0.03
