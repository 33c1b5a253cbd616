from itertools import accumulate

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import urysohn_nb as un
from benchmarks.disturbed_plants import lag, steps
from urysohn_nb.analysis import clean, compare, decimate, detrend, diagnose, unclip

X = np.random.default_rng(0).normal(size=1000)


def test_oversampling_is_found_and_decimating_helps():
    y = un.plants.Linear(memory=8).respond(X)
    x, y = (signal.resample_poly(values, 40, 1) for values in (X, y))
    y += np.random.default_rng(1).normal(0, 0.02, len(y))
    (finding,) = diagnose(x, y)
    assert finding.kind == "oversampling" and 15 <= finding.settings["factor"] <= 40
    slow = decimate(x, y, finding.settings["factor"])
    before, after = (compare(un.Urysohn(16, 2).fit(*xy), *xy) for xy in ((x, y), (slow.x, slow.y)))
    assert after.rmse < before.rmse / 10
    assert diagnose(slow.x, slow.y) == []


def test_a_fast_input_to_a_slow_plant_is_not_oversampled():
    x = np.tile(X, 10)
    y = signal.sosfilt(signal.butter(4, 0.01, output="sos"), x)
    assert "oversampling" not in [finding.kind for finding in diagnose(x, y)]


def test_slow_waves_pass_undelayed_and_fast_ones_do_not_fold():
    time = np.arange(2000)
    slow, fast = np.sin(time / 40), np.sin(2 * np.pi * 0.098 * time)
    result = decimate(np.c_[slow, fast], 100 + slow + fast, 10)
    np.testing.assert_allclose(result.x[:, 0], slow[::10], atol=0.01)
    np.testing.assert_allclose(result.y[10:-10], 100 + slow[100:-100:10], atol=0.01)


def test_records_gaps_and_labels_are_kept_apart():
    y = pd.Series(np.repeat([1.0, 5.0, 9.0], [101, 50, 1]), name="level")
    y[38:47], y[70] = np.nan, np.nan
    result = decimate(y.to_frame("valve"), y, 4, [101, 50, 1])
    assert result.lengths.tolist() == [26, 13, 1]
    pd.testing.assert_series_equal(result.y, y[np.r_[0:101:4, 101:151:4, 151]])
    assert list(result.x) == ["valve"] and result.y.isna().sum() == 2


@pytest.mark.parametrize("factor", [0, 2.5, 1001])
def test_a_bad_factor_is_refused(factor):
    with pytest.raises(ValueError, match="factor"):
        decimate(X, X, factor)


def test_a_model_of_a_cleaned_log_knows_its_units_and_its_step():
    log = un.read_log(pd.DataFrame({"t": 2.0 * np.arange(1000), "u (V)": X, "y (K)": 3 * X}))
    x, y = log.table["u (V)"], log.table["y (K)"]
    cleaned, slow = clean(x, y, ["spikes"]), decimate(x, y, 4)
    pairs = (x, unclip(y)), (x, detrend(x, y)), (cleaned.x, cleaned.y), (slow.x, slow.y)
    models = [un.Urysohn(1, 2).fit(*pair) for pair in pairs]
    assert [model.sample_time_ for model in models] == [2, 2, 2, 8]
    assert all(model.units_ == {"u (V)": "V", "y (K)": "K"} for model in models)


def past_a_dead_band(y):
    """As a historian keeps it: each reading is held until the signal has moved far enough."""
    return np.array([*accumulate(y, lambda kept, new: new if abs(new - kept) > 0.08 else kept)])


@pytest.mark.parametrize(
    ("logged", "repeats"),
    [
        (lambda x, y: (x, signal.medfilt(y, 5)), False),
        (lambda x, y: (x, past_a_dead_band(y)), False),
        (lambda x, y: np.repeat([x, y], 1 + (X[:500] > 1.5), axis=1), True),
    ],
    ids=["median filter", "dead band", "written twice"],
)
def test_readings_that_repeat_where_the_plant_is_calm_are_no_repeated_rows(logged, repeats):
    for seed in range(5):
        random = np.random.default_rng(seed)
        x = steps(random, 500, 30)
        found = diagnose(*logged(x, lag(x, 15) + random.normal(0, 0.02, 500)))
        assert ("repeated_rows" in {finding.kind for finding in found}) == repeats
