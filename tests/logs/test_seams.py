import numpy as np
import pytest
from scipy.signal import lfilter

import urysohn_nb as un
from benchmarks.disturbed_plants import lag
from benchmarks.made_up_logs import pasted_step_tests
from urysohn_nb.analysis import clean, diagnose

X = np.repeat(np.random.default_rng(0).uniform(0, 1, 20), 40)
NOISE = np.random.default_rng(1).normal(0, 0.003, 800)


def kinds(x, y, lengths=None):
    return {finding.kind for finding in diagnose(x, y, None, lengths)}


@pytest.mark.parametrize("seed", range(4))
def test_pasted_step_tests_are_split_where_they_were_joined(seed):
    x, y, lengths = pasted_step_tests(seed)
    assert clean(x, y, diagnose(x, y)).lengths.tolist() == lengths.tolist()
    assert "seams" not in kinds(x, y, lengths)


def test_step_tests_of_one_size_are_no_wrapped_angle():
    x = 1.0 * (np.arange(200) >= 30)
    found = kinds(np.tile(x, 4), np.tile(0.8 * lag(x, 40), 4) + NOISE)
    assert "seams" in found and "wrapped" not in found


def test_rows_that_were_cut_out_leave_a_seam_in_every_output():
    y = np.c_[lag(X, 30), lag(X, 12)] + NOISE[:, None]
    cut = np.arange(300, 300 + abs(y[300:600, 0] - y[299, 0]).argmax())
    assert clean(np.delete(X, cut), np.delete(y, cut, 0), ["seams"]).lengths[0] == 300


def test_a_reset_sensor_and_a_quick_answer_are_no_seams():
    y = lag(X, 30) + NOISE
    assert kinds(X, y + (np.arange(800) >= 415)) == {"level_jump"}
    x = 1.0 * (np.arange(800) % 400 >= 150)
    for delay in 0, 5:
        assert not kinds(x, lfilter([0] * delay + [1], 1, x) + lag(x, 30) + NOISE)


@pytest.mark.parametrize("x_before", [None, 0])
def test_identify_needs_no_lengths_for_pasted_step_tests(x_before, tmp_path):
    x, y, lengths = pasted_step_tests(0)
    result = un.identify(x, y, effort="quick", x_before=x_before)
    assert np.mean((result.model.predict(x, lengths=lengths) - y) ** 2) < 0.025**2
    assert result.model.predict(np.full(2000, 0.6))[-1] == pytest.approx(0.6, rel=0.05)
    assert "split" in result.verdict
    result.report(tmp_path / "report.html")
    assert "starts anew" in (tmp_path / "report.html").read_text()
