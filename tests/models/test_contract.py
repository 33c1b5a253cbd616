"""Every model starts, steps and looks ahead in one way."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

import urysohn_nb as un
from tests.models import kinds
from tests.models.foreign import Lag

pytestmark = pytest.mark.filterwarnings("error")

MORE = {
    "foreign": Lag,
    "delays": lambda: un.Urysohn(2, 4, basis="cubic", delay=[1, 3], coupling="joint", feedback=1),
    "inner feedback": lambda: un.Cascade(
        [un.Urysohn(2, 3, feedback=1), un.Urysohn(2, 4, basis="cubic")], iterations=3
    ),
    "two loops": lambda: un.Cascade([un.Urysohn(2, 3, feedback=1)] * 2, iterations=3),
}
SERIES = {
    "foreign series": Lag,
    "operator series": lambda: un.Urysohn(levels=5, feedback=3),
    "tree series": lambda: un.UrysohnTree(4, passes=5, memory=2, random_state=0),
}


@cache
def _case(kind):
    x, y = kinds.record("joint" if kind == "delays" else kind)
    x = None if kind in SERIES else x
    own = (MORE | SERIES).get(kind)
    return own().fit(x, y) if own else kinds.fitted(kind), x, y


@pytest.fixture(params=[*kinds.EVERY_KIND, *MORE, *SERIES])
def case(request):
    return _case(request.param)


def part(x, rows):
    return None if x is None else x[rows]


def stepped(run, x, samples, y=None):
    return [run.step(part(x, i), part(y, i)) for i in samples]


@pytest.mark.parametrize("k", [3, 40, 280])
def test_stepping_equals_the_free_run(case, k):
    model, x, y = case
    steps = stepped(model.start(part(x, slice(k)), y[:k]), x, range(k, 300))
    expected = model.forecast(y[:k], 300 - k) if x is None else model.predict(x, y[:k])[k:]
    assert_allclose(steps, expected, atol=1e-9)


def test_either_past_may_be_left_out(case):
    model, x, y = case
    if x is None:
        assert np.isfinite(model.start().step())
        return
    assert_allclose(stepped(model.start(), x, range(300)), model.predict(x), atol=1e-9)
    assert_allclose(stepped(model.start(x[:9]), x, range(9, 300)), model.predict(x)[9:], atol=1e-9)
    held = np.concatenate([x[[9] * 9], x[9:]])
    steps = stepped(model.start(y_past=y[:9]), x, range(9, 300))
    assert_allclose(steps, model.predict(held, y[:9])[9:], atol=1e-9)


def test_stepping_passes_gaps_as_the_free_run_does(case):
    model, x, y = case
    if x is not None:
        x = x.copy()
        x[50] = np.nan
        assert_allclose(stepped(model.start(), x, range(300)), model.predict(x), atol=1e-9)


@pytest.mark.parametrize("steps", [1, 4])
def test_looking_ahead_equals_stepping_a_copy(case, steps):
    model, x, y = case
    y, k = y.copy(), model.dynamics_.start_rows
    y[[60, 61, 90]] = np.nan
    run, expected = model.start(part(x, slice(k)), y[:k]), []
    for i in range(k, 301 - steps):
        expected.append(stepped(run.copy(), x, range(i, i + steps))[-1])
        run.step(part(x, i), y[i])
    assert_allclose(model.predict_ahead(x, y, steps)[k + steps - 1 :], expected, atol=1e-9)


def test_the_state_is_a_flat_array_that_a_branch_leaves_alone(case):
    model, x, y = case
    run = model.start(part(x, slice(20)), y[:20])
    before, branch = run.state, run.copy()
    stepped(branch, x, range(20, 25))
    assert before.dtype == np.float64 and before.shape == model.start().state.shape == (
        before.size,
    )
    assert_array_equal(run.state, before)
    assert not np.array_equal(branch.state, before)


def test_a_bad_sample_is_named_and_leaves_the_run_as_it_was(case):
    model, x, y = case
    run = model.start(part(x, slice(20)), y[:20])
    before, good = run.state, part(x, 20)
    for sample, measured, message in (
        ([1.0, 2.0, 3.0], None, "one sample: x must be"),
        ("high", None, "to_numeric"),
        (good, np.inf, "measured.*NaN"),
        (good, [1.0, 2.0], "measured must be one number"),
    ):
        with pytest.raises(ValueError, match=message):
            run.step(sample, measured)
    assert_array_equal(run.state, before)


def test_a_run_warns_once_of_its_input_and_keeps_its_model():
    model, (x, y) = kinds.fitted("batch"), kinds.record("batch")
    run, expected = model.start(), model.predict(x)[0]
    model.partial_fit(x, -y)
    assert run.step(x[0]) == pytest.approx(expected)
    with pytest.warns(UserWarning, match="outside the trained range") as heard:
        stepped(run, [9.0, 9.0], range(2))
    assert len(heard) == 1
    with pytest.raises(ValueError, match="x_past has 3 samples and y_past has 2"):
        model.start(x[:3], y[:2])


def test_a_labelled_row_must_be_in_order():
    x, y = kinds.record("additive")
    table = pd.DataFrame(x, columns=["a", "b"])
    model = un.Urysohn(2, 3).fit(table, y)
    assert model.start().step(table.iloc[0]) == pytest.approx(model.predict(x)[0])
    with pytest.raises(ValueError, match="in that order"):
        model.start().step(table.iloc[0, ::-1])


def test_a_foreign_model_gets_scores_forecasts_and_responses():
    x = np.random.default_rng(0).uniform(-1, 1, 400).repeat(5)
    y = lfilter([0.4], [1, -0.8], x)
    model = Lag().fit(x, y)
    assert model.score(x[100:], y[100:]) == pytest.approx(1)
    assert un.analysis.compare(model, x[100:], y[100:], steps=3).rmse < 1e-12
    assert_allclose(un.analysis.step_responses(model, [0.5]).gains, 2)
    slices = un.analysis.kernel_slices(model, [0, 1])
    assert_allclose(slices.values, np.outer(slices.at - slices.at.mean(), [0.4, 0.32]), atol=1e-9)
    decay = 0.5 ** np.arange(20)
    interval = Lag().fit(None, decay).forecast_interval([1.0], 3)
    assert_allclose([interval.lower, interval.forecast, interval.upper], [decay[1:4]] * 3)


def test_a_slow_lag_is_scored_from_its_measured_start():
    x = np.random.default_rng(0).uniform(-1, 1, 30).repeat(200)
    y = lfilter([0.002], [1, -0.998], x)
    assert un.Urysohn(1, 2, feedback=1).fit(x, y).score(x[5000:], y[5000:]) > 0.9999
    search = GridSearchCV(un.Urysohn(1, 2), {"feedback": [0, 1]}, cv=TimeSeriesSplit(3))
    with warnings.catch_warnings(action="ignore"):
        assert search.fit(x, y).best_score_ > 0.9999


@pytest.mark.parametrize(("memory", "noise", "given"), [(1, 0, 50), (3, 0, 50), (1, 0.01, 100)])
def test_feedback_between_stages_is_started_from_the_measured_output(memory, noise, given):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 100).repeat(30)
    y = np.tanh(2 * lfilter(np.full(memory, 0.03 / memory), [1, -0.97], x))
    stages = [un.Urysohn(memory, 2, feedback=1), un.Urysohn(1, 12, basis="cubic")]
    model = un.Cascade(stages).fit(x, y + random.normal(0, noise, len(y)))
    settled = un.analysis.rmse(y[500:], model.predict(x)[500:])
    for start in (700, 1510, 2222):
        rest, measured = slice(start, start + given + 100), y[start : start + given]
        run = model.predict(x[rest], measured + random.normal(0, noise, given))
        assert un.analysis.rmse(y[rest][given:], run[given:]) < 3 * settled + noise / 10
        assert model.score(x[rest], y[rest]) > 0.999


@pytest.mark.parametrize(
    "model",
    [
        un.Urysohn(30, 2, smoothing=1e-9),
        un.Urysohn(1, 2, feedback=1, delay=2),
        un.StateSpace(1, 0, delay=2),
        un.PerOutput([un.Urysohn(1, 2, feedback=1, delay=2)]),
    ],
    ids=lambda model: model.source(),
)
def test_a_step_in_the_first_row_is_fitted_and_predicted_from_where_the_input_stood(model):
    x, y = np.full(100, 5.0), 20 + lfilter([0, 0, 0.6], [1, -0.7], np.full(100, 4.0))
    with pytest.raises(ValueError, match="x is constant.*x_before="):
        model.fit(x, y)
    model.fit(x, y, x_before=1)
    assert model.two_valued_.tolist() == [True]
    for run in (
        model.predict(x, x_before=1),
        model.predict(x, y[:1], x_before=[1]),
        model.predict_ahead(x, y, 3, x_before=1),
        model.predict_interval(x, x_before=1).prediction,
    ):
        assert_allclose(run, y, atol=0.02)
    both = model.predict(np.r_[x, x], lengths=[100, 100], x_before=[np.nan, 1])
    assert_allclose(both, np.r_[model.predict(x), y], atol=0.02)
    with pytest.raises(ValueError, match="x_before must be a number"):
        model.predict(x, x_before=[1, 2])


def test_no_prediction_reads_a_later_measurement():
    model, x, y = _case("two loops")
    known = np.where(np.arange(300) // 20 % 2, np.nan, y)
    assert_array_equal(model.predict(x, known)[:100], model.predict(x, known[:100])[:100])


def test_looking_ahead_refuses_a_run_that_diverges():
    model = un.Urysohn(levels=2, feedback=1).fit(None, 2.0 ** np.arange(11))
    with pytest.raises(ValueError, match="diverges"):
        model.predict_ahead(None, np.full(2000, -5.0), 1500)
    run = model.start(y_past=[1.0])
    with pytest.raises(ValueError, match="diverges"), pytest.warns(UserWarning, match="of y lie"):
        stepped(run, None, range(100))


def test_feedback_that_leaves_its_trained_range_gives_a_warning():
    x = np.random.default_rng(0).uniform(-1, 1, 2000)
    model = un.Urysohn(1, 4, feedback=1).fit(x, lfilter([0.05], [1, -0.95], x))
    model.predict(x[::-1])
    with pytest.warns(UserWarning, match=r"\d+ of 200 samples of y lie outside the trained range"):
        model.predict(np.full(200, 0.9))


def test_a_wandering_that_the_model_expects_is_within_the_trained_range():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 30).repeat(20)
    y = lfilter([0, 0.2], [1, -0.8], x) + random.normal(0, 0.1, 600).cumsum()
    model = un.ProcessModel().fit(x, y)
    model.predict_ahead(x, y + np.ptp(y) / 2)
    stepped(model.start(), x, range(600), y + np.ptp(y) / 2)
    with pytest.warns(UserWarning, match="of y lie outside the trained range"):
        model.predict_ahead(x, y + 10 * np.ptp(y))


def test_rounding_and_noise_are_within_the_trained_range():
    x = np.random.default_rng(0).uniform(8.00002, 12, 500)
    model = un.Urysohn(2, 4).fit(x, x**2)
    model.predict([8.0, 12.02])
    assert un.analysis.coverage(model, [8.0, 12.02, 10.0, 12.3]).outside_share == 0.25


@pytest.mark.parametrize("kind", kinds.EVERY_KIND)
def test_scikit_learns_spelling_is_accepted(kind):
    x, y = kinds.record(kind)
    model = kinds.EVERY_KIND[kind]().fit(X=x, y=y)
    assert_array_equal(model.predict(X=x), kinds.fitted(kind).predict(x=x))
    assert model.score(X=x, y=y) > 0.8


def test_a_cascade_checks_its_stages_before_it_makes_them(monkeypatch):
    x, y = kinds.record("cascade")
    with pytest.raises(ValueError, match="solver must be one of"):
        un.Cascade([un.Urysohn(2, 2, solver="nonsense")]).fit(x, y)
    monkeypatch.delattr("urysohn_nb.core.operator.Operator.zeros")
    with pytest.raises(ValueError, match="limit is 5,000"):
        un.Cascade([un.Urysohn(3000, 3000)] * 1000).fit(x, y)
