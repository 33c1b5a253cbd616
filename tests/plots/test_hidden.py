import numpy as np
import pytest

import urysohn_nb as un
from urysohn_nb.plots import hidden_signal

X = np.random.default_rng(0).uniform(-1, 1, 600)
PLANT = un.plants.Wiener(memory=3)


@pytest.fixture(scope="module")
def model():
    stages = [un.Urysohn(3, 2), un.Urysohn(1, 12)]
    return un.Cascade(stages, sample_time=0.5).fit(X, PLANT.respond(X))


def test_alone_it_is_the_models_own_signal_after_the_warm_up(model):
    (line,) = hidden_signal(model, X).data
    assert np.isnan(line.y[:2]).all()
    np.testing.assert_allclose(line.y[2:], model.hidden(X)[0][2:], atol=1e-5)
    assert line.x[2] == 1.0


@pytest.mark.parametrize(
    ("scale", "offset", "name"), [(-3, 7, "fitted × -3 + 7"), (0.5, -0.25, "fitted × 0.5 - 0.25")]
)
def test_scale_sign_and_offset_are_matched_and_named_despite_a_gap(model, scale, offset, name):
    truth = scale * model.hidden(X)[0] + offset
    truth[50] = np.nan
    true, fitted = hidden_signal(model, X, truth).data
    assert fitted.name == name
    np.testing.assert_allclose(fitted.y[51:], true.y[51:], atol=1e-5)


def test_only_the_right_truth_is_matched(model):
    def error(truth):
        true, fitted = hidden_signal(model, X, truth).data
        return np.nanstd(true.y - fitted.y) / np.nanstd(true.y)

    assert error(PLANT) < 0.01
    assert error(np.roll(X, 10)) > 0.9


def test_bad_input_is_refused(model):
    for other in (un.Cascade([un.Urysohn()]), model.stages_[0]):
        with pytest.raises(ValueError, match="fitted Cascade"):
            hidden_signal(other, X)
    with pytest.raises(ValueError, match="this cascade has 1"):
        hidden_signal(model, X, stage=1)
    for truth in (X[:5], un.plants.Smooth()):
        with pytest.raises(ValueError, match="each of 600 samples"):
            hidden_signal(model, X, truth)
    with pytest.raises(ValueError, match="longer x"):
        hidden_signal(model, X[:3], PLANT)
