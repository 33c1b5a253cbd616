import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import urysohn_nb as un
from benchmarks.made_up_logs import sound_log
from urysohn_nb.analysis import diagnose, rmse, unclip

X = np.random.default_rng(0).uniform(-1, 1, 3000)
Y = un.plants.Linear(noise=0.02).respond(X)


def limits(x, y):
    return [finding.settings for finding in diagnose(x, y) if finding.kind == "clipping"]


@pytest.mark.filterwarnings("ignore:.*gaps")
def test_both_limits_are_found_and_leaving_them_out_helps():
    clipped = Y.clip(-0.5, 0.4)
    assert limits(X, clipped) == limits(None, clipped) == [{"low": -0.5, "high": 0.4}]
    np.testing.assert_array_equal(unclip(clipped), np.where((Y > -0.5) & (Y < 0.4), Y, np.nan))
    before, after = (
        rmse(un.plants.Linear().respond(X), un.Urysohn(16, 2).fit(X, y).predict(X))
        for y in (clipped, unclip(clipped))
    )
    assert after < before / 4


@pytest.mark.parametrize("digits", [2, 8])
def test_clipping_is_found_beside_a_frozen_stretch(digits):
    y = np.minimum(Y.round(digits), 0.4)
    y[1000:1400] = np.median(y)
    assert [finding.kind for finding in diagnose(X, y)] == ["clipping", "frozen"]


@pytest.mark.parametrize("plant", ["lag", "square", "resonance", "high-pass"])
def test_a_frozen_stretch_hides_no_limit_of_a_coarse_sensor(plant):
    x, y, _ = sound_log(2, [plant], ["steps"], ["coarse"])
    y = np.minimum(y, limit := np.quantile(y, 0.9).round(1))
    y[len(y) // 2 : 3 * len(y) // 4] = np.median(y).round(1)
    assert limits(x, y) == [{"high": limit}]


@pytest.mark.parametrize("sign", [1, -1])
def test_one_stay_on_the_extreme_is_frozen_if_it_ends_in_a_leap_and_else_a_limit(sign):
    x = np.repeat(np.r_[X[:20] / 2, 1, 1, 1, X[20:50] / 2], 20)
    y = lfilter([0, 0.1], [1, -0.9], x) + np.random.default_rng(1).normal(0, 0.005, len(x))
    frozen = np.r_[y[: y.argmax()], np.full(150, y.max()), y[y.argmax() + 150 :]]
    assert [finding.kind for finding in diagnose(x, sign * frozen)] == ["frozen"]
    assert [finding.kind for finding in diagnose(x, sign * np.minimum(y, 0.7))] == ["clipping"]


def test_a_plant_that_stops_at_a_limit_is_not_a_clipped_sensor():
    inflow, level = np.repeat(X[:150], 20), np.zeros(3000)
    for i in range(1, 3000):
        level[i] = min(0.95 * level[i - 1] + 0.1 * inflow[i], 0.6)
    assert np.mean(level == 0.6) > 0.05
    assert limits(inflow, level) == []


@pytest.mark.parametrize("y", [Y, Y.round(1), np.sign(Y), np.sin(np.arange(3000) / 7).round(2)])
def test_an_unclipped_output_is_left_alone(y):
    np.testing.assert_array_equal(unclip(y), y)


def test_labels_stay_and_the_original_is_unchanged():
    y = pd.Series([0.0, 2.0, 3.0], index=[7, 8, 9], name="level")
    pd.testing.assert_series_equal(unclip(y, high=2), y.where(y < 2))
    assert y.tolist() == [0, 2, 3]


@pytest.mark.parametrize("bounds", [(1, 0), ("0", 1), (0, np.nan)])
def test_bad_limits_are_refused(bounds):
    with pytest.raises(ValueError, match="must be"):
        unclip(Y, *bounds)


def test_a_coarse_sensor_is_found_to_clip_by_where_the_input_would_take_it():
    x = np.repeat(np.sign(X[:100]), 12)
    y = lfilter([0, 0.3], [1, -0.7], x).round(1)
    assert limits(x, y) == [] and limits(x, np.minimum(y, 0.6)) == [{"high": 0.6}]


def test_a_limit_that_is_off_the_last_digit_makes_no_rows_look_repeated():
    x = np.repeat(X[:150], 20)
    y = (lfilter([0, 0.3], [1, -0.7], x) + np.random.default_rng(1).normal(0, 0.02, 3000)).round(2)
    assert [finding.kind for finding in diagnose(x, np.minimum(y, 0.7002))] == ["clipping"]
