"""An input that is measured, with noise that the plant does not feel."""

import warnings

import numpy as np
import pytest

import urysohn_nb as un
from tests.plain import rms
from tests.search.plants import lag, noise, quick, steps
from urysohn_nb.core.checks import as_records
from urysohn_nb.search.input_noise import as_felt

X = steps(1200, 40)
READ = X + noise(1200, 0.1, 2)
OTHER = np.cumsum(noise(1200, 0.02, 3)) + noise(1200, 0.01)


def noises(result):
    return {f.column: f.settings["noise"] for f in result.findings if f.kind == "noisy_input"}


def test_the_noise_is_taken_neither_for_play_nor_for_a_lower_gain():
    y = 2 * lag(X, 0.9, 3) + OTHER
    result = quick(READ[:600], y[:600])
    assert noises(result) == {"x": pytest.approx(0.1, rel=0.15)}
    assert result.ranking.kind[0] == "linear"
    assert un.control.describe(result.model).table.gain.item() == pytest.approx(2, rel=0.05)
    with warnings.catch_warnings(action="error"):  # its own readings are in the trained range
        result.model.predict(READ[:600])


def test_the_band_allows_for_the_noise_of_new_readings():
    y = 2 * lag(X, 0.7, 3) + noise(1200, 0.01)
    result, x = quick(READ[:600], y[:600]), READ[600:].clip(READ[:600].min(), READ[:600].max())
    band, new = result.model.predict_interval(x, y[600:650]), slice(50, None)
    assert noises(result) and result.ranking.kind[0] == "linear"
    assert 0.8 < np.mean(((band.lower < y[600:]) & (y[600:] < band.upper))[new]) < 0.98
    assert result.expected.rmse.item() == pytest.approx(rms((band.prediction - y[600:])[new]), 0.3)


@pytest.mark.slow
def test_only_the_noisy_input_is_named_among_gaps_records_and_outputs():
    x = np.c_[steps(600, 33, 5), READ[:600]]
    y = np.c_[lag(X[:600], 0.8) + lag(x[:, 0], 0.9), lag(X[:600], 0.6)] + noise((600, 2), 0.01)
    x[100:105, 1] = y[400:420, 0] = np.nan
    result = quick(x, y, lengths=[300, 300])
    assert list(noises(result)) == [result.model.input_names_[1]]
    gains = un.control.describe(result.model).table.gain
    assert sorted(gains) == pytest.approx([0, 1, 1, 1], abs=0.05)


@pytest.mark.parametrize("play", [0, 0.15])
def test_a_dither_that_drives_the_plant_is_no_noise(play):
    valve = [READ[0]]
    for wanted in READ[1:600]:
        valve.append(np.clip(valve[-1], wanted - play, wanted + play))
    result = quick(READ[:600], 2 * lag(valve, 0.9, 3) + OTHER[:600])
    assert not noises(result) and ("play" in result.chosen) == bool(play)


def test_denoising_keeps_steps_sharp_and_gaps_open():
    read = np.where(np.arange(1200) == 500, np.nan, READ)
    errors = (as_felt(as_records(read, OTHER)).x[:, 0] - X)[:-2]
    assert np.flatnonzero(np.isnan(errors)).tolist() == [500]
    assert np.nanstd(errors) < 0.04


@pytest.mark.parametrize(
    "x",
    [X, noise(1200, 1), np.sign(noise(1200, 1)), lag(lag(noise(1200, 1))), np.sin(np.arange(1200))],
    ids=["steps", "white", "binary", "smooth", "sine"],
)
def test_a_test_signal_is_left_as_it_is(x):
    assert as_felt(as_records(x, OTHER)) is None
