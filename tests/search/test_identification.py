import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import urysohn_nb as un
from tests.plain import rms
from urysohn_nb import analysis
from urysohn_nb.core.progress import watching

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the trained range")

NOISE = 0.05


def uniform(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def noisy(y):
    return y + np.random.default_rng(1).normal(0, NOISE, len(y))


def late(x, samples):
    return np.r_[np.full(samples, x[0]), x[:-samples]]


def bent(x):
    return late(x, 4) ** 2 + 0.5 * np.sin(3 * late(x, 5))


def quick(x, y, **settings):
    return un.identify(x, y, effort="quick", **settings)


def miss(model, plant, *shape):
    """The error against the noise-free plant, on new input."""
    x = uniform(2000, *shape, seed=9)
    return rms((model.predict(x) - plant(x))[100:])


@pytest.fixture(scope="module")
def record():
    x = uniform(600)
    return x, noisy(bent(x))


@pytest.fixture(scope="module")
def result(record):
    return quick(*record)


def test_finds_the_dead_time_and_the_memory(result):
    pulse = result.model.predict(0.8 * np.eye(1, 40, 10)[0])
    assert result.model.delay_ == [4]
    assert np.flatnonzero(abs(pulse - pulse[0]) > NOISE / 2).tolist() == [10 + 4, 10 + 5]
    assert miss(result.model, bent) < NOISE / 2
    assert result.verdict.startswith(f"Chose {result.ranking.model[0]}")
    assert result.findings == []


def test_ranks_by_evidence_beside_the_baselines(result, record):
    table = result.ranking
    assert {"linear", "mean"} <= set(table.kind)
    assert table.evidence[1:].is_monotonic_decreasing and table.evidence.max() == 0
    assert table.rmse[0] == pytest.approx(NOISE, rel=0.25)
    assert table.rmse[table.kind == "mean"].item() == pytest.approx(record[1].std(), rel=0.15)


def test_the_winning_candidate_fitted_by_hand_is_the_model(result, record):
    by_hand = result.candidates[result.ranking.model[0]].fit(*record)
    assert_allclose(by_hand.predict(record[0]), result.model.predict(record[0]), atol=NOISE / 10)


def test_the_plot_marks_the_winner_and_the_baselines(result):
    chosen, _, baselines = result.plot().data
    assert list(chosen.x) == [result.ranking.rmse[0]]
    assert "the mean of y" in baselines.y


def test_is_deterministic_and_reports_progress(result, record):
    shares = []
    with watching(lambda _, share: shares.append(share)):
        assert_frame_equal(quick(*record).ranking, result.ranking, check_exact=True)
    assert shares == sorted(shares)
    assert 0 < shares[-1] <= 1


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_result(result, record):
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with Client(dashboard_address=None, **local) as client, parallel_config(backend="dask"):
        spread = quick(*record, n_jobs=2)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 0
    assert_frame_equal(spread.ranking, result.ranking)


def test_an_interrupt_keeps_the_best_so_far(result, record):
    pressed = []

    def stop_once(_, share):
        if share > 0.1 and not pressed:
            pressed.append(share)
            raise KeyboardInterrupt

    with watching(stop_once):
        stopped = quick(*record)
    assert stopped.interrupted and stopped.verdict.startswith("Stopped early.")
    assert len(stopped.ranking) < len(result.ranking)
    assert np.isfinite(stopped.model.predict(record[0])).all()


def test_says_when_nothing_beats_the_linear_model():
    x = uniform(600)
    found = quick(x, noisy(x - 0.5 * late(x, 1)))
    assert found.verdict.startswith("Nothing beats the linear model")
    assert found.ranking.kind[0] == "linear"


def test_says_when_nothing_beats_the_mean():
    assert quick(uniform(600), uniform(600, seed=1)).verdict.startswith("Nothing beats the mean")


@pytest.mark.parametrize("curve", ["rectifier", "tanh"])
def test_finds_a_curve_after_a_filter(curve):
    def plant(x):
        filtered = np.convolve(x, [1, 0.7, -0.5, 0.3])[: len(x)]
        return np.abs(filtered) if curve == "rectifier" else np.tanh(2 * filtered)

    x = uniform(1000)
    found = quick(x, noisy(plant(x)))
    assert miss(found.model, plant) < NOISE


def test_several_named_inputs_in_several_records_with_gaps():
    def plant(x):
        return late(x[:, 0], 3) ** 2 + late(x[:, 1], 9)

    x = uniform(900, 2)
    y = noisy(np.r_[plant(x[:400]), plant(x[400:])])
    x[100:110, 0], y[600:620] = np.nan, np.nan
    found = quick(pd.DataFrame(x, columns=["fuel", "air"]), y, lengths=[400, 500])
    assert found.model.delay_.tolist() == [3, 9]
    assert list(found.model.feature_names_in_) == ["fuel", "air"]
    assert miss(found.model, plant, 2) < NOISE / 2


def test_a_chaotic_series_is_scored_one_step_ahead():
    y = un.processes.LogisticMap(a=3.9, steps=500).make().values
    found = quick(None, y[:400])
    assert "step ahead" in found.scoring
    assert rms((found.model.predict_ahead(None, y) - y)[400:]) < 0.01 * y.std()


def test_150_samples_show_a_bend_and_under_50_are_refused(record):
    x, y = record
    assert miss(quick(x[:150], y[:150]).model, bent) < 2 * NOISE
    with pytest.raises(ValueError, match="49 samples, and identify needs 50"):
        quick(x[:49], y[:49])


def test_an_unknown_effort_is_refused(record):
    with pytest.raises(ValueError, match="effort.*quick"):
        un.identify(*record, effort="fast")


@pytest.mark.slow
def test_a_dirty_log_is_diagnosed_and_its_remedies_give_the_true_heater():
    log = un.plants.dirty_log()
    x, y = log["valve"], log["temperature"]
    found = {finding.kind: finding for finding in quick(x, y).findings}
    assert list(found) == ["clipping", "drift"]
    mended = quick(x, analysis.detrend(x, analysis.unclip(y, **found["clipping"].settings)))
    assert mended.findings == [] and mended.model.delay == 7
    assert mended.ranking.rmse[0] == pytest.approx(mended.expected.rmse.item(), rel=0.2)
    valve = np.arange(0, 101, 20.0)
    steady = [mended.model.predict(np.full(60, position))[-1] for position in valve]
    assert steady == pytest.approx(20 + 50 * (valve / 100) ** 1.5, abs=0.3)


def test_a_log_brings_its_records_step_and_units(record):
    time = np.r_[np.arange(300), np.arange(300) + 5000] * 2.0
    table = pd.DataFrame({"time (s)": time, "valve (%)": record[0], "heat (°C)": record[1]})
    log = un.read_log(table)
    found = un.identify(log, inputs="valve (%)", outputs="heat (°C)", effort="quick")
    assert list(found.lengths) == [300, 300] and found.model.sample_time_ == 2
    assert found.model.units_ == {"valve (%)": "%", "heat (°C)": "°C"}
    with pytest.raises(ValueError, match=r"inputs must name.*valve"):
        un.identify(log, outputs="heat (°C)")


def test_a_validation_record_is_scored_and_changes_nothing_else(result, record):
    x = uniform(300, seed=5)
    y = noisy(2 * bent(x))  # another plant, which would mislead a choice
    checked = quick(*record, validation=(x, y))
    assert_frame_equal(checked.ranking.drop(columns="validation_rmse"), result.ranking)
    assert_array_equal(checked.model.predict(x), result.model.predict(x))
    assert checked.ranking.validation_rmse[0] == analysis.compare(result.model, x, y).rmse
    assert "validation record" in checked.verdict


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"validation": uniform(9)}, r"must be \(x, y\)"),
        ({"validation": (uniform(9), uniform(8))}, "validation record, x has 9"),
        ({"validation": (uniform(9, 2), uniform(9))}, "same columns"),
        ({"setpoint": uniform(9)}, "setpoint has 9 samples"),
        ({"sample_time": -1}, "sample_time"),
        ({"loss": "huber"}, "loss must be one of"),
        ({"sample_weight": np.ones(3)}, "sample_weight must"),
    ],
)
def test_bad_arguments_are_refused(record, settings, message):
    with pytest.raises(ValueError, match=message):
        un.identify(*record, **settings)


def test_a_new_record_shows_the_expected_error(result):
    x = uniform(2000, seed=7)
    ((rmse, low, high),) = result.expected.to_numpy()
    shown = analysis.compare(result.model, x, noisy(bent(x))).rmse
    assert low < shown < high and shown == pytest.approx(rmse, rel=0.15)


def test_no_error_is_promised_where_every_plausible_run_diverges(monkeypatch, tmp_path):
    monkeypatch.setattr("urysohn_nb.search.outcome._missed", lambda *_: np.array([np.nan]))
    x = uniform(200)
    result = un.identify(x, x + NOISE * uniform(200, seed=1), effort="quick")
    assert np.isinf(result.expected).all(axis=None)
    assert "no error can be promised" in result.verdict
    again = un.analysis.Identification.from_data(result.to_data(), result.model)
    assert again.expected.equals(result.expected)
    result.report(tmp_path / "report.html")
