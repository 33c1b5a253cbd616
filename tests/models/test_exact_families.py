"""`ProcessModel` and `FadingUrysohn`, and the disturbance of the families that descend."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

import urysohn_nb as un
from benchmarks import disturbed_plants, loops
from tests.plain import rms
from tests.search.plants import heater, lag, noise, steps
from urysohn_nb.core import checks
from urysohn_nb.core.hyperparameters import Prior, draws, narrowing
from urysohn_nb.solvers.marginal import Marginal

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the trained range")
X, NEW = steps(800, 12), steps(800, 12, seed=3)
ROOM = np.cumsum(noise(800, 0.04, 5)) + noise(800, 0.02)


def error(model, plant):
    return np.std((model.predict(NEW) - plant(NEW))[60:]) / plant(NEW).std()


@pytest.mark.parametrize(
    "model",
    [
        un.Urysohn(20, 6, delay=3),
        un.Urysohn(1, 6, delay=3, feedback=1, feedback_levels=2),
        un.Cascade([un.Urysohn(1, 6, delay=3), un.Urysohn(20, 2)]),
        un.StateSpace(1, 1, delay=3),
        un.ProcessModel(levels=8),
        un.FadingUrysohn(),
    ],
    ids=lambda model: model.source(),
)
def test_a_fitted_disturbance_halves_the_error_under_a_wandering_room(model):
    white, disturbed = (
        error(model.set_params(disturbance=each).fit(X, heater(X) + ROOM), heater)
        for each in (False, True)
    )
    assert disturbed < min(0.12, white / 2)


@pytest.mark.parametrize(
    ("settings", "plant"),
    [
        ({}, lambda x: 0.7 * lag(x, 0.9, 6) + 0.3 * lag(x, 0.9, 7)),
        ({"lags": 2}, lambda x: lfilter([0, 0, 0.1], [1, -1.7, 0.8], x)),
        ({"lags": 2, "lead": True}, lambda x: 2 * lag(x, 0.9, 3) - lag(x, 0.5, 3)),
        ({"integrators": 1}, lambda x: np.cumsum(lag(x, 0.7, 2) - 0.1)),
        ({"lags": 2, "lead": True, "integrators": 1}, lambda x: np.cumsum(x) / 20 - lag(x, 0.5, 0)),
        ({"play": True}, un.plants.Backlash(play=0.1).respond),
        ({"play": True, "integrators": 1}, lambda x: np.cumsum(un.plants.Backlash().respond(x))),
        ({"levels": 8, "curve_last": True}, lambda x: np.tanh(2 * lag(x, 0.7, 2) + 0.5)),
    ],
    ids=[
        "part of a sample",
        "ringing",
        "inverse response",
        "integrator",
        "integrator beside a lag",
        "play",
        "level behind play",
        "sensor",
    ],
)
def test_a_process_model_finds_its_own_kind(settings, plant):
    assert error(un.ProcessModel(**settings).fit(X, plant(X) + noise(800, 0.003)), plant) < 0.01


def test_each_input_has_play_of_its_own_in_its_own_units_which_is_saved(tmp_path):
    y = un.plants.Backlash(play=0.2).respond(X) - un.plants.Backlash(play=0.05).respond(NEW)
    model = un.ProcessModel(play=True).fit(np.c_[50 + 10 * X, NEW], y + noise(800, 0.01))
    model.save(tmp_path / "valves.npz")
    assert_allclose(un.load(tmp_path / "valves.npz").play_, [2, 0.05], rtol=0.1)


def test_of_several_outputs_each_input_has_its_widest_play():
    y = np.c_[un.plants.Backlash(play=0.2).respond(X), lag(X)] + noise((800, 2), 0.01)
    model = un.PerOutput([un.ProcessModel(play=True), un.ProcessModel()]).fit(X, y)
    assert_allclose(model.play_, [0.2], rtol=0.1)


@pytest.mark.parametrize(
    "settings", [{"play": True, "levels": 8}, {"curve_last": True, "integrators": 1}]
)
def test_what_a_process_model_cannot_combine_is_refused(settings):
    with pytest.raises(ValueError, match="Fit a StateSpace"):
        un.ProcessModel(**settings).fit(X, lag(X))


def test_records_with_gaps_that_start_in_motion_share_their_lags():
    x = np.c_[X, NEW]
    y = lag(X, 0.9, 2) - 2 * lag(NEW, 0.9, 5) + noise(800, 0.01)
    x[500:503, 0] = y[::7] = np.nan
    kept = np.arange(800) // 100 % 3 > 0
    with pytest.warns(UserWarning, match="gaps"):
        model = un.ProcessModel(shared=True).fit(x[kept], y[kept], [200, 200, 100])
    assert model.delay_.tolist() == [2, 5]
    assert_allclose(un.control.describe(model).table.gain, [1, -2], rtol=0.02)


def test_a_log_that_begins_amid_quick_switching_is_no_likelier_from_an_integrator():
    leads = []
    for seed in range(101, 113, 2):  # these begin well after their loop did
        records = checks.as_records(*loops.regulated_log("thermostat", seed))
        fits = (un.ProcessModel(2, integrators=n).fit(records.x, records.y) for n in (0, 1))
        leads.append(np.diff([fit._evidence(records)[0] for fit in fits]))
    assert np.median(leads) < 0


def test_many_short_records_cut_from_a_running_plant_give_its_gain():
    gains = []
    for seed in range(6):
        x, kept = steps(2160, 30, seed=seed), np.arange(2160) % 120 < 40
        y = disturbed_plants.lag(x, 20, 5, dead_time=4) + np.cumsum(noise(2160, 0.003, seed))
        model = un.ProcessModel(2).fit(x[kept], (y + noise(2160, 0.01))[kept], [40] * 18)
        gains.append(un.control.describe(model).table.gain.item())
    assert gains == pytest.approx([1] * 6, abs=0.1)


def test_a_dead_time_between_samples_is_found_and_saved(tmp_path):
    y = 0.6 * lag(X, 0.9, 3) + 0.4 * lag(X, 0.9, 4) + noise(800, 0.003)
    un.ProcessModel().fit(X, y).save(tmp_path / "model.npz")
    assert_allclose(un.load(tmp_path / "model.npz").delay_, [3.4], atol=0.05)


@pytest.mark.parametrize("seed", range(4, 8))
def test_no_draw_is_far_more_probable_than_the_fit_where_whole_dead_times_are_hills(seed):
    model = un.ProcessModel(2).fit(*loops.regulated_log("thermostat, slow log", seed))
    top = model._hyperparameters.top
    marginal = top.on(model._kept)
    posterior = marginal.prior.posterior(marginal.likelihood)
    chain = draws(marginal, marginal.prior, top.position, 2, np.random.default_rng(0))
    assert max(map(posterior, islice(chain, 30))) < posterior(top.position) + 2


def test_the_evidence_counts_the_whole_ridge_of_numbers_that_trade_off():
    slopes = np.random.default_rng(0).normal(size=(2000, 3)) @ [[1, 1, 0], [0, 0.1, 0], [0, 0, 1]]
    errors = noise(2000, 1)
    errors -= slopes @ np.linalg.lstsq(slopes, errors)[0]

    class Regression:
        rows = 2000

        def innovations(self, position):
            return errors - slopes @ position, 0.0

        def likelihood(self, position):
            return -self.rows * np.log(rms(self.innovations(position)[0]))

    prior = Prior.of(**dict.fromkeys("abc", (0, 2, -9, 9)))
    exact = -np.linalg.slogdet(np.eye(3) + 2**2 * slopes.T @ slopes / rms(errors) ** 2)[1] / 2
    found = narrowing(Regression(), prior, np.zeros(3), np.arange(3))
    assert found == pytest.approx(exact, abs=0.05)


def test_no_dead_time_is_invented():
    for seed in range(4):
        y = lag(X, 0.95) + np.cumsum(noise(800, 0.02, seed)) + noise(800, 0.1, seed + 9)
        assert un.ProcessModel().fit(X, y).delay_ == 1


def test_a_linear_plant_gives_a_fading_table_that_is_straight_with_bands_that_hold():
    model = un.FadingUrysohn().fit(X, lag(X, 0.8, 4) + ROOM)
    points, lags = np.linspace(-0.9, 0.9, 7), np.arange(len(model.kernel_.T)) + model.delay_ - 4
    steady = model.kernel_at(points).sum(axis=1)
    assert rms(steady - np.polyval(np.polyfit(points, steady, 1), points)) < 0.02
    slices = un.analysis.kernel_slices(model, range(model.delay_[0], model.delay_[0] + 8))
    true = np.outer(slices.at - slices.at.mean(), np.where(lags < 0, 0, 0.2 * 0.8**lags)[:8])
    assert np.mean((slices.lower <= true) & (true <= slices.upper)) > 0.8


def test_the_likelihood_is_that_of_the_dense_normal_distribution():
    records = checks.as_records(X[:150], lag(X[:150]) + noise(150, 0.1))
    model = un.ProcessModel(disturbance=False).fit(records.x, records.y)
    marginal, top = (
        Marginal(model._structure, records, 0.3),
        model._hyperparameters.top.position.copy(),
    )
    top[4] = -30  # it starts at rest
    for _ in range(3):
        marginal.rescale(top)
    *columns, y = marginal._design(top).T
    prior = np.array([1 / np.sqrt(columns[0].var() + 1e-4), 3]) * np.transpose(columns)
    dense = multivariate_normal(cov=prior @ prior.T + marginal.innovation**2 * np.eye(150))
    assert marginal.likelihood(top) == pytest.approx(
        dense.logpdf(y) - 150 * np.log(marginal.spread)
    )


def test_automatic_smoothing_does_not_learn_the_noise_with_more_cells_than_samples():
    def plant(x):
        return lfilter(0.7 ** np.arange(16), [1], np.tanh(2 * x))

    for seed in range(3):
        x = steps(200, 1, seed)
        y = plant(x) + noise(200, 0.3, seed)
        automatic, fixed = (un.Urysohn(16, 16, smoothing=each).fit(x, y) for each in ("auto", 1))
        assert error(automatic, plant) < 1.3 * error(fixed, plant)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (un.ProcessModel(3), "lags must"),
        (un.ProcessModel(lead=True), "with a lead"),
        (un.ProcessModel(delay="soon"), "delay"),
        (un.FadingUrysohn(levels=1), "levels must"),
        (un.Urysohn(solver="online", disturbance=True), "solver='batch'"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, lag(X))


def test_a_models_own_misfit_does_not_pass_for_a_smooth_disturbance():
    x = np.repeat([0.0, 1, 0.1, 0.8], [20, 200, 200, 180])
    y = lag(lag(x, 0.99), 0.93) + noise(600, 0.001)
    model = un.ProcessModel().fit(x, y)
    # Skogestad's half rule gives the quicker lag's 14 samples half to the dead time; a fit, more.
    assert 7 < model.delay_[0] < 16 and np.std(model.predict(x) - y) < 0.1 * y.std()


def test_white_noise_after_an_unknown_past_gets_no_wandering():
    x = X[:300]
    for seed in range(5):
        model = un.ProcessModel(delay=10).fit(x, lag(x, 0.8, 10) + noise(300, 0.1, seed))
        assert model.disturbance_[0].variance == pytest.approx(0.01, rel=0.25)


def test_a_band_allows_for_a_steady_drift_that_goes_the_other_way():
    drift = np.linspace(-1, 1, len(X))
    y = lag(X) + noise(len(X), 0.02)
    band = un.ProcessModel().fit(X, y + drift).predict_interval(X, (y - drift)[:50])
    assert np.mean(np.abs(y - drift - band.prediction) <= band.upper - band.prediction) > 0.8
    assert (band.upper - band.prediction).max() < 6


def test_a_loop_that_nobody_has_stated_is_not_judged_by_its_free_run():
    logs = [un.plants.closed_loop_log(samples=1800, seed=seed) for seed in range(5)]
    models = [un.ProcessModel(delay=1).fit(log["pump"], log["level"]) for log in logs]
    gains = np.array([un.control.describe(model).table.gain.item() for model in models])
    assert np.median(np.abs(gains - 2)) < 0.4 and (np.abs(np.log2(gains / 2)) < 1).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_plant_that_was_switched_on_as_the_log_began_has_its_true_gain(seed):
    x = 50 + 30 * np.sin(np.arange(500) / (20 + 10 * seed))
    y = 20 + 0.6 * lag(lag(x, np.exp(-1 / 100), 5), np.exp(-1 / 20))  # from rest under x = 0
    y += noise(500, 0.1, seed) + np.cumsum(noise(500, 0.01, seed + 9))
    ends = un.ProcessModel(lags=2).fit(x, y).predict(np.r_[40.0, np.full(2000, 60.0)])[[0, -1]]
    assert np.diff(ends) / 20 == pytest.approx(0.6, rel=0.1)


@pytest.mark.parametrize("lead", [False, True])
def test_a_plant_that_rings_is_not_fitted_half_a_period_late(lead):
    x = noise(800, 0.5, 3)
    y = lfilter([0, 0.5], [1, -1.45, 0.95], x) + noise(800, 0.05)
    model = un.ProcessModel(2, lead=lead).fit(x, y)
    of_the_noise = -800 * np.log(0.05 * np.sqrt(2 * np.pi * np.e))
    assert model.delay_ < 2 and model._evidence(model._kept)[0] > of_the_noise - 100


@pytest.mark.parametrize(
    "model", [un.ProcessModel(), un.ProcessModel(2, 8), un.FadingUrysohn()], ids=repr
)
def test_unrelated_inputs_get_no_effect_but_their_gains_stay_uncertain(model):
    x = np.c_[steps(800, 70, 7), X, steps(800, 40, 8), steps(800, 25, 9)]
    table = un.control.describe(model.fit(x, lag(X, 0.9, 3) + ROOM / 2)).table
    assert abs(table.gain.iloc[[0, 2, 3]]).max(skipna=False) < 1e-9
    assert table.gain.iloc[1] == pytest.approx(1, abs=0.15)
    assert (table.gain_high - table.gain_low).min() > 0.01


@pytest.mark.parametrize("seed", range(4))
def test_inputs_whose_effects_cancel_keep_their_gains(seed):
    outdoors = steps(600, 45, seed)
    heating = 0.05 * steps(600, 35, seed + 10) - outdoors
    y = lag(heating + outdoors, 0.9) + np.cumsum(noise(600, 0.004, seed)) + noise(600, 0.01, 7)
    model = un.ProcessModel(shared=True).fit(np.c_[heating, outdoors], y)
    assert un.control.describe(model).table.gain.tolist() == pytest.approx([1, 1], abs=0.3)


def test_of_two_inputs_that_could_stand_in_for_each_other_neither_is_dropped():
    x = np.c_[X, X + 0.02 * NEW]
    model = un.ProcessModel().fit(x, lag(x.mean(axis=1), 0.9) + ROOM)
    gains = un.control.describe(model).table.gain
    assert gains.all() and gains.sum() == pytest.approx(1, abs=0.2)
    case = disturbed_plants.draw(7791)  # by chance, the evidence is against its first input
    found = un.control.describe(un.ProcessModel().fit(case.x, case.y)).table.iloc[0]
    truth = np.ptp(case.plant(np.r_[[[50, 50]], [[51, 50]] * 3000]))
    assert found.gain != 0 and found.gain_low < truth < found.gain_high
    assert found.dead_time_high < 100  # and none that only matches a turn of the disturbance


@pytest.mark.parametrize("model", [un.FadingUrysohn(), un.ProcessModel(2, 8)], ids=repr)
def test_a_slight_wandering_on_a_smooth_plant_is_not_learned_by_heart(model):
    def plant(x):
        return lag(lag(lag(x, 0.88), 0.88), 0.88)

    for seed in range(4):
        x, room = steps(700, 55, seed), np.cumsum(noise(700, 0.005, seed))
        fitted = model.fit(x, plant(x) + room + noise(700, 0.004, 9))
        new = steps(1500, 55, 20).clip(x.min(), x.max())
        assert np.std((fitted.predict(new) - plant(new))[100:]) < 0.07 * plant(new).std()


@pytest.mark.filterwarnings("ignore:.*has gaps")
def test_a_rare_output_is_not_given_a_larger_disturbance_than_a_frequent_one():
    x = steps(900, 40)
    for seed in range(4):
        y = lag(x, 0.95) + np.cumsum(noise(900, 0.02, seed)) + noise(900, 0.02, 9)
        rare = np.where(np.arange(900) % 15, np.nan, y)
        models = (un.ProcessModel().fit(x, each).plausible_models_ for each in (y, rare))
        often, seldom = (np.median([m.disturbance_[0].variance for m in own]) for own in models)
        assert seldom < 1.5**2 * often


def test_readings_of_an_input_from_before_the_record_do_not_set_a_drift_going():
    x = steps(400, 1)
    y = np.roll(x + x**2, 2) + noise(400, 0.01) + np.linspace(0, 1, 400) ** 2 / 10
    model = un.ProcessModel(levels=8).fit(x, y)
    for first in range(20, 300, 40):
        part = slice(first, first + 100)
        assert un.analysis.compare(model, x[part], y[part]).rmse < 0.05
