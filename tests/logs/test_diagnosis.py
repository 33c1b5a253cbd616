import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import urysohn_nb as un
from benchmarks.made_up_logs import sound_log, step_test
from urysohn_nb import plants
from urysohn_nb.analysis import diagnose, kernel_slices, rmse

pytestmark = pytest.mark.filterwarnings("ignore:.*gaps", "error::RuntimeWarning")


def kinds(*arguments, **settings):
    return [finding.kind for finding in diagnose(*arguments, **settings)]


def heater(valve):
    """The truth that `dirty_log` documents."""
    response = np.r_[np.zeros(7), np.exp(-np.arange(24) / 4)]
    return 20 + lfilter(50 * response / response.sum(), 1, (valve / 100) ** 1.5)


@pytest.mark.parametrize("seed", range(3))
def test_each_fault_of_the_dirty_log_is_found_and_each_remedy_helps_as_written(seed):
    log = plants.dirty_log(seed)
    names = {"un": un, "x": log["valve"], "y": log["temperature"]}
    clipping, drift = diagnose(names["x"], names["y"])
    assert (clipping.settings, drift.kind) == ({"high": 65}, "drift")
    valve = np.repeat(20.0 * np.random.default_rng(0).integers(0, 6, 100), 20)

    def fit():
        return un.Urysohn(32, 6).fit(names["x"], names["y"])

    def error():
        """Of the changes: no log can tell where its drift passes through 0."""
        return (fit().predict(valve) - heater(valve))[40:].std()

    errors = [error()]
    for finding in (clipping, drift):
        exec(re.search(r"y = un\.[\w.]+\(.*?\)", finding.remedy)[0], names)
        errors.append(error())
    assert errors[2] < min(errors[:2]) / 3 and errors[2] < 0.1
    assert rmse(names["y"], fit().predict(names["x"])) < 0.33  # the noise is 0.3
    assert kernel_slices(fit()).lags[0] == 7
    assert kinds(names["x"], names["y"]) == []


def test_sound_logs_of_many_kinds_seldom_raise_an_alarm():
    """`benchmarks.diagnosis` has the rates over more of them."""
    walks = np.random.default_rng(0).normal(size=(10, 1000)).cumsum(axis=1)
    slow = ["slow", "integrator", "lagged integrator"]
    logs = [sound_log(5000 + seed) for seed in range(20)] + [(None, walk) for walk in walks]
    logs += [sound_log(6000 + seed, slow) for seed in range(10)]
    alarms = [kind for x, y, *_ in logs for kind in kinds(x, y)]
    assert len(alarms) <= 2, alarms


def test_a_step_test_has_no_fault():
    found = {kind for seed in range(20) for kind in kinds(*step_test(seed))}
    assert found <= {"oversampling"}


def test_a_servo_at_rest_is_not_frozen():
    random = np.random.default_rng(0)
    drive = np.repeat(random.uniform(-1, 1, 150), 10)
    drive[400:600] = drive[1000:1150] = 0
    assert kinds(drive, np.cumsum(lfilter([0, 0.3], [1, -0.7], drive)).round(2)) == []


def test_a_frozen_sensor_on_a_slow_plant_is_no_jump_of_level():
    x, y, _ = sound_log(0, ["lagged integrator"], ["steps"], ["fine"])
    y[len(y) // 2 : 2 * len(y) // 3] = y[len(y) // 2]
    assert kinds(x, y) == ["frozen"]


def test_the_answer_after_a_long_dead_time_is_no_jump_of_level():
    x = np.repeat([0.0, 60.0], [210, 90])
    assert (
        kinds(x, 22 + np.r_[np.zeros(40), x[:-40]] / 2 + np.resize([0, 0.3, -0.3, 0, 0], 300)) == []
    )


def test_a_short_series_of_steps_has_no_repeated_rows():
    assert kinds(None, np.repeat(np.random.default_rng(0).normal(size=16), 6).round(2)) == []


def test_a_clean_log_with_several_inputs_records_and_gaps_raises_none():
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    y = plants.TwoInputs(noise=0.05).respond(x)
    x[100:110, 0] = y[2000:2100] = np.nan
    assert kinds(x, y, lengths=[1000, 1990, 10]) == kinds(None, y) == []


@pytest.mark.parametrize("name", ["silverbox", "wiener_hammerstein", "cascaded_tanks"])
def test_measured_open_loop_records_show_no_loop_or_drift(measured_data, name):
    train = un.datasets.load(name).train
    assert not {"closed_loop", "drift"} & set(kinds(train.x, train.y))


def test_only_an_input_that_never_changes_has_too_few_values():
    a, b = np.random.default_rng(0).uniform(size=(2, 3000))
    late = np.where(np.arange(3000) < 1500, 0, b)
    x = pd.DataFrame({"many": a, "switch": b.round(), "stuck": 1.0, "late": late})
    found = [finding for finding in diagnose(x, a + b) if finding.kind == "few_values"]
    assert [finding.column for finding in found] == ["stuck"]


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_units_do_not_matter(gain, offset):
    dirty, loop = gain * plants.dirty_log() + offset, gain * plants.closed_loop_log() + offset
    assert kinds(dirty["valve"], dirty["temperature"]) == ["clipping", "drift"]
    assert kinds(loop["pump"], loop["level"]) == ["closed_loop"]


@given(st.integers(1, 400), st.integers(0, 3), st.integers(0, 3), st.floats(0, 1), st.booleans())
def test_any_odd_log_gets_an_answer(samples, inputs, digits, gaps, split):
    random = np.random.default_rng(samples)
    table = random.uniform(0, 0.6, (samples, inputs + 1)).round(digits)
    table[1:][random.random(table[1:].shape) < gaps] = np.nan
    lengths = [1, samples - 1] if split and samples > 1 else None
    found = kinds(table[:, 1:] if inputs else None, table[:, 0], lengths=lengths)
    assert set(found) <= {"few_values"}


def test_bad_input_is_refused():
    for arguments, message in [
        (([1, 2], [np.nan, np.nan]), "all NaN"),
        (([1, np.inf], [1, 2]), "infinity"),
        (([1, 2], [1, 2], [1]), "fitted has 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            diagnose(*arguments)


@pytest.mark.parametrize("digits", [4, 15])
def test_straight_lines_that_the_plant_draws_are_no_interpolation(digits):
    x = np.random.default_rng(0).uniform(-1, 1, 60).repeat(20)
    ramps = lfilter(np.ones(20) / 20, 1, x)
    for u, y in (x, np.cumsum(np.tanh(np.roll(x, 3)))), (x, ramps), (ramps, 3 * ramps):
        assert "held_output" not in kinds(u, y.round(digits))
