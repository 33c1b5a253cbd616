import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import urysohn_nb as un
from tests import plain

X = np.random.default_rng(0).uniform(-1, 1, (2500, 2))
NEW_X = np.random.default_rng(1).uniform(-0.9, 0.9, (500, 2))
TAPS = [0.3, -0.8, 0.1, 0.6, -0.4, 0.2]  # nothing like a low-pass filter


def filtered(x):
    middle = lfilter(TAPS, 1, x[:, 0])
    return middle + lfilter([-0.5, 0.2, 0.7], 1, x[:, 1]) if x.shape[1] > 1 else middle


# The plant, how many inputs it has, and the stages.
PLANTS = {
    "rectifier": (lambda x: abs(filtered(x)), 1, [un.Urysohn(6, 2), un.Urysohn(1, 31)]),
    "rectifier of two": (lambda x: abs(filtered(x)), 2, [un.Urysohn(6, 2), un.Urysohn(1, 31)]),
    "Hammerstein": (
        lambda x: filtered(x**2),
        1,
        [un.Urysohn(1, 5, basis="cubic"), un.Urysohn(6, 2)],
    ),
    "Wiener-Hammerstein": (
        lambda x: lfilter([1, 0.6, -0.3], 1, np.tanh(filtered(x) + 0.3)),
        1,
        [un.Urysohn(6, 2), un.Urysohn(1, 12, basis="cubic"), un.Urysohn(3, 2)],
    ),
    "hidden feedback": (
        lambda x: np.tanh(lfilter([0.5], [1, -0.8], x[:, 0])),
        1,
        [un.Urysohn(1, 2, feedback=1), un.Urysohn(1, 12, basis="cubic")],
    ),
    "output feedback": (
        lambda x: lfilter([0.5], [1, -0.8], x[:, 0] ** 3),
        1,
        [un.Urysohn(1, 5, basis="cubic"), un.Urysohn(1, 2, feedback=1)],
    ),
}


@pytest.mark.parametrize("name", PLANTS)
def test_a_plant_is_recovered_from_a_blind_start(name):
    plant, inputs, stages = PLANTS[name]
    x, new_x = X[:, :inputs], NEW_X[:, :inputs]
    model = un.Cascade(stages).fit(x, plant(x))
    assert plain.rms((model.predict(new_x) - plant(new_x))[50:]) < 0.003 * np.ptp(plant(x))
    assert not any(hasattr(stage, "kernel_") for stage in stages)
    if "feedback" in name:
        assert_array_equal(model.predict(new_x, y_initial=[0.1, 0.2])[:2], [0.1, 0.2])


@pytest.mark.filterwarnings("ignore:.*outside the trained range")
def test_the_hidden_signal_is_the_true_one_standardised_and_the_stages_rebuild_the_run():
    middle = filtered(X)
    model = un.Cascade([un.Urysohn(6, 2), un.Urysohn(1, 12)]).fit(X, np.tanh(middle))
    (hidden,) = model.hidden(X)
    assert abs(np.corrcoef(hidden[5:], middle[5:])[0, 1]) > 0.9999
    assert_allclose([hidden[5:].mean(), hidden[5:].std()], [0, 1], atol=1e-9)
    first, second = model.stages_
    assert_allclose(first.predict(NEW_X), model.hidden(NEW_X)[0])
    assert_allclose(second.predict(first.predict(X)[5:]), model.predict(X)[5:])
    before = model.predict(X)
    first.partial_fit(X, middle)
    assert_array_equal(model.predict(X), before)


def stream():
    return un.Cascade([un.Urysohn(3, 2, input_range=(-1, 1)), un.Urysohn(1, 10)])


def wiener(x):
    return np.tanh(lfilter([1.0, 0.6, -0.3], 1, x))


def test_a_stream_learns_from_nothing():
    x = X.ravel()
    model = stream().partial_fit(x, wiener(x))
    assert model.score(NEW_X[:, 0], wiener(NEW_X[:, 0])) > 0.99
    assert model.learning_curve_[-1] < 0.2 * model.learning_curve_[0]


@pytest.mark.filterwarnings("ignore:x or y has gaps")
@pytest.mark.parametrize("size", [1, 5, 32, 33])
def test_chunks_equal_one_pass(size):
    x, y = X[:100, 0].copy(), wiener(X[:100, 0])
    x[40] = y[70] = np.nan
    whole, model = stream().partial_fit(x, y), stream()
    for start in range(0, 100, size):
        model.partial_fit(x[start : start + size], y[start : start + size])
    assert_allclose(model.predict(NEW_X[:, 0]), whole.predict(NEW_X[:, 0]), atol=1e-10)
    assert_allclose(model.learning_curve_, whole.learning_curve_)


@pytest.mark.parametrize(
    ("model", "method", "x", "message"),
    [
        (un.Cascade([]), "fit", X, "stages must be a list"),
        (un.Cascade(un.Urysohn()), "fit", X, "stages must be a list"),
        (un.Cascade([un.UrysohnTree()]), "fit", X, "stages must be a list"),
        (un.Cascade([un.Urysohn(), un.Urysohn(1, 1)]), "fit", X, "levels"),
        (un.Cascade([un.Urysohn()], random_state="seed"), "fit", X, "random_state"),
        (un.Cascade([un.Urysohn()]), "fit", None, "needs an input"),
        (un.Cascade([un.Urysohn()]), "partial_fit", X, "input_range"),
        (un.Cascade([un.Urysohn(feedback=1)]), "partial_fit", X, "no online rule"),
    ],
)
def test_what_cannot_work_is_refused(model, method, x, message):
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(x, X[:, 0])
