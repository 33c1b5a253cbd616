import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

import urysohn_nb as un
from urysohn_nb.core.progress import watching
from urysohn_nb.plants import formulas

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the trained range")

X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
Y = X[:, 0] * np.roll(X[:, 1], 1)


def tree(**changes):
    return un.UrysohnTree(**{"memory": 2, "passes": 20, "random_state": 0, **changes})


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def logistic(n):
    y = np.full(n, 0.3)
    for i in range(1, n):
        y[i] = 3.9 * y[i - 1] * (1 - y[i - 1])
    return y


def test_scikit_learn_accepts_it():
    one_d = dict.fromkeys(["check_fit1d", "check_fit2d_predict1d"], "One input may be 1-D.")
    results = check_estimator(un.UrysohnTree(passes=10), expected_failed_checks=one_d, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("branches", [32, (8, 4), (4, 2, 2)])
def test_it_learns_a_formula(branches):
    train, test = formulas.formula_b(3000), formulas.formula_b(2000, seed=2)
    model = tree(branches=branches, memory=1, passes=100).fit(train.x, train.y)
    assert rmse(model.predict(test.x) - test.y) < 0.01 * np.ptp(test.y)


def test_it_learns_a_long_sorted_table():
    x = np.linspace(-1, 1, 100_000)
    assert rmse(tree(memory=1, passes=2).fit(x, np.sin(3 * x)).predict(x) - np.sin(3 * x)) < 0.02


def test_memory_gives_it_the_past():
    now, lagged = (tree(memory=m).fit(X[:300], Y[:300]).predict(X) - Y for m in (1, 2))
    assert rmse(lagged[300:]) < 0.2 * rmse(now[300:])


@pytest.mark.parametrize("slopes", [[0, 0, 0, 0, 0], [1, 2, 0, 0, -1]], ids=["noise", "linear"])
def test_defaults_do_not_overfit_a_small_noisy_table(slopes):
    random = np.random.default_rng(1)
    x = random.normal(size=(2150, 5))
    y = x @ slopes + random.normal(size=2150)
    model = un.UrysohnTree(random_state=0).fit(x[:150], y[:150])
    assert rmse(model.predict(x[150:]) - y[150:]) < 1.2


def test_auto_gives_exact_data_more_passes_than_noisy_data():
    noise = np.random.default_rng(1).normal(size=400)
    exact = tree(passes="auto", memory=1).fit(X[:, 0], np.sin(6 * X[:, 0]))
    noisy = tree(passes="auto", memory=4).fit(X, X[:, 0] + noise)
    assert exact.passes_ > noisy.passes_


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.booleans(), st.integers(1, 4))
def test_chunks_equal_one_pass(size, series, memory):
    options = {"input_range": (-1, 1), "output_range": (-1, 1), "passes": 1, "memory": memory}
    x, y = None if series else X[:120], Y[:120]
    whole, stream = tree(**options).fit(x, y), tree(**options)
    for start in range(0, 120, size):
        stream.partial_fit(None if series else x[start : start + size], y[start : start + size])
    assert_array_equal(stream.predict_ahead(x, y), whole.predict_ahead(x, y))
    assert_allclose(stream.learning_curve_, whole.learning_curve_)


def test_a_stream_takes_its_ranges_from_the_first_chunk_and_follows_a_fit():
    stream = tree().partial_fit(X[:50], Y[:50]).partial_fit(3 * X, 9 * Y)
    assert_array_equal(stream.input_range_.T, [X[:50].min(axis=0), X[:50].max(axis=0)])
    assert np.isfinite(stream.predict(X)).all()
    model = tree(passes=2).fit(X[:100], Y[:100]).partial_fit(X[100:101], Y[100:101])
    assert model.learning_curve_samples_[-1] == 2 * 99 + 1


def test_a_wild_sample_does_not_wreck_a_stream():
    model = tree(learning_rate=1.0).fit(X, Y).partial_fit([[1e90, 0.0]], [-1e90])
    for _ in range(20):
        model.partial_fit(X, Y)
    assert model.score(X, Y) > 0.5


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(-40, 40), st.integers(-40, 40), st.floats(-100, 100))
def test_units_change_only_the_units(x_power, y_power, shift):
    x, scale = (X + shift) * [10.0**x_power, 7], 10.0**y_power
    predicted = tree().fit(x, (Y + shift) * scale).predict(x)
    assert_allclose(predicted / scale - shift, tree().fit(X, Y).predict(X), atol=1e-5)


@pytest.mark.parametrize("column", [np.full(400, 3.0), np.tile([0.3, 0.1 + 0.2], 200)])
def test_a_constant_column_is_ignored(column):
    model = tree().fit(np.c_[column, X], Y)
    assert_array_equal(model.predict(np.c_[column + 1, X]), tree().fit(X, Y).predict(X))
    assert not model.inner_functions(0).values.any()


def test_a_constant_output_is_predicted():
    assert_array_equal(tree().fit(X, np.full(400, 5)).predict(X), 5)


def test_gaps_cost_only_the_rows_that_need_them():
    x, y = X.copy(), Y.copy()
    x[100, 0] = y[200] = np.nan
    with pytest.warns(UserWarning, match="396 of 399") as caught:
        model = tree().fit(x, y)
    assert len(caught) == 1
    assert np.flatnonzero(np.isnan(model.predict(x))).tolist() == [100, 101]


def test_records_never_read_each_other():
    model = tree(memory=3, passes=1).fit(X, Y, lengths=[150, 1, 249])
    assert model.learning_curve_samples_[-1] == 148 + 247
    apart = np.r_[model.predict(X[:150]), model.predict(X[150:])]
    assert_array_equal(model.predict(X, lengths=[150, 250]), apart)
    assert model.predict(X)[0] == model.predict(X[[0, 0, 0]])[2]


def test_a_long_prediction_has_no_seams():
    model, x = tree(memory=3).fit(X, Y), np.tile(X, (400, 1))
    assert_array_equal(model.predict(x).reshape(400, 400)[:, 2:], [model.predict(X)[2:]] * 400)


def test_memory_does_not_grow_with_samples_times_parameters():
    x, y = np.tile(X, (500, 1)), np.tile(Y, 500)
    tree().fit(X, Y).predict(X)
    tracemalloc.start()
    tree(memory=20, passes=2).fit(x, y).predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80 * len(y)


def test_a_series_is_forecast_as_it_is_predicted_ahead():
    y = logistic(500)
    model = tree(passes=200).fit(None, y[:400])
    assert_allclose(model.forecast(y[:400], 3), y[400:403], atol=0.02)
    ahead = model.predict_ahead(None, y, steps=3)
    assert_allclose(ahead[450], model.forecast(y[:448], 3)[-1])
    assert_allclose(ahead[:3], model.forecast(y[[0, 0]], 3))
    assert_allclose(model.predict_ahead(None, y[:2], steps=10**9), ahead[:2])


def test_intervals_cover_a_noisy_series():
    random, y = np.random.default_rng(0), np.zeros(1300)
    for i in range(1, 1300):
        y[i] = 2 * np.sin(y[i - 1]) + random.normal(0, 0.7)
    model = tree(passes="auto").fit(None, y[:1000])
    intervals = [model.forecast_interval(y[:i], 2, paths=200) for i in range(1000, 1298)]
    inside = [band.lower[1] < y[i] < band.upper[1] for i, band in enumerate(intervals, 1001)]
    assert 0.84 < np.mean(inside) < 0.96


def test_the_functions_rebuild_the_prediction():
    table = pd.DataFrame(X, columns=["a", "b"])
    model = tree(branches=(3, 2)).fit(table, Y)

    def at(functions, sums):
        columns = zip(sums, functions.nodes.T, functions.values.T, strict=True)
        return np.array([np.interp(*column) for column in columns])

    terms = [(name, lag) for name in "ab" for lag in (0, 1)]
    leaves = [at(model.inner_functions(c, lag), [table[c][9 - lag]] * 6) for c, lag in terms]
    sums = at(model.outer_functions(1), np.mean(leaves, axis=0)).reshape(3, 2).mean(axis=1)
    assert_allclose(at(model.outer_functions(0), sums).mean(), model.predict(table)[9])
    with pytest.raises(ValueError, match="input must be one of"):
        model.inner_functions("c")
    with pytest.raises(ValueError, match="lag must be a whole number from 0 to 1"):
        model.inner_functions(0, 2)
    with pytest.raises(ValueError, match="layer must be a whole number from 0 to 1"):
        model.outer_functions(2)


@pytest.mark.parametrize("passes", [30, "auto"])
@pytest.mark.parametrize("share", [0.1, 0.9])
def test_an_interrupt_keeps_the_model_so_far(passes, share):
    def stop(label, done):
        if done > share:
            raise KeyboardInterrupt

    with watching(stop), pytest.warns(UserWarning, match="interrupted"):
        model = tree(passes=passes).fit(X, Y)
    assert model.interrupted_
    assert model.score(X, Y) > 0.7


@pytest.mark.parametrize(
    ("changes", "x", "message"),
    [
        ({"branches": 0}, X, "branches"),
        ({"branches": ()}, X, "branches"),
        ({"branches": (4, 1.5)}, X, "branches"),
        ({"branches": (1000,) * 9}, X, "past the limit"),
        ({"outer_levels": 1001}, X, "past the limit"),
        ({"memory": 10**12}, X, "past the limit"),
        ({"memory": 400}, X, "Too few samples"),
        ({"levels": 1}, X, "levels"),
        ({"passes": "many"}, X, "passes"),
        ({"learning_rate": 2}, X, "learning_rate"),
        ({"random_state": "seed"}, X, "random_state"),
        ({"input_range": (1, 0)}, X, "input_range"),
        ({"sample_time": -1}, X, "sample_time"),
        ({}, 0 * X, "x is constant"),
        ({}, X * [1, np.nan], "Column 1 of x is all NaN"),
        ({}, X * [1, np.inf], r"x\[0, 1\]"),
    ],
)
def test_bad_input_leaves_a_fitted_tree_as_it_was(changes, x, message):
    model = tree(passes=2).fit(X, Y).set_params(**changes)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit(x, Y)
    assert pickle.dumps(model) == before


def test_one_sample_cannot_start_a_stream_without_ranges():
    with pytest.raises(ValueError, match="input_range"):
        tree().partial_fit([1.0], [2.0])
    with pytest.raises(ValueError, match="output_range"):
        tree(input_range=(0, 2)).partial_fit([1.0], [2.0])
