"""Kinds of plant and record that have led a search astray."""

import numpy as np
import pandas as pd
import pytest

import urysohn_nb as un
from benchmarks import made_up
from tests.plain import rms
from tests.search.plants import heater, lag, miss, noise, quick, regulated, steps

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the trained range")
slow = pytest.mark.slow


def test_an_unstable_plant_under_a_controller_gets_a_one_step_model():
    wanted, jolts, sensor = steps(400, hold=20), noise(400, 0.02), noise(400, 0.002, seed=2)
    x, y = np.zeros((2, 400))
    for i in range(399):
        x[i] = 2 * (wanted[i] - y[i] - sensor[i])
        y[i + 1] = 1.1 * y[i] + 0.2 * x[i] + jolts[i]
    result = quick(x, y + sensor)
    assert result.one_step and result.verdict.startswith("The plant is unstable")
    assert result.scoring == "held-out, one step ahead"
    assert rms((result.model.predict_ahead(x, y) - y)[20:]) == pytest.approx(0.02, rel=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_a_log_that_is_slower_than_its_controller_shows_no_unstable_plant(seed):
    x, y = regulated(lambda x, y, i: x[i - 1] - 1.06 * y[i] + y[i - 1], 3000, seed)
    result = quick(x[::3], y[::3], setpoint=0)
    assert not result.one_step and "unstable" not in str(result)


@slow
def test_driven_chaos_gets_a_one_step_model():
    x, y = np.random.default_rng(0).uniform(3.8, 4, 800), np.full(800, 0.3)
    for i in range(799):
        y[i + 1] = x[i] * y[i] * (1 - y[i])
    result = quick(x[:600], y[:600])
    assert result.one_step and "chaotic" in result.verdict
    assert rms((result.model.predict_ahead(x, y) - y)[600:]) < 0.03 * y.std()


@slow
@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_disturbance_is_not_taken_for_instability(seed):
    x = steps(400, seed=seed)
    assert not quick(x, lag(x) + lag(noise(400, 5, seed), 0.98)).one_step


@slow
def test_a_step_in_the_first_rows_gives_the_gain():
    x, test = np.r_[0.0, 0.0, np.ones(398)], np.r_[np.zeros(100), np.ones(300)]
    result = quick(x, 20 + 7 * lag(x, 0.98) + noise(400, 0.05))
    assert miss(result.model, test, 20 + 7 * lag(test, 0.98)) < 0.1


@slow
def test_a_setting_that_scales_the_input_is_interpolated():
    u, setting = steps(1000, hold=5).reshape(5, 200), np.array([[1], [1.5], [2.5], [3], [2]])
    x, y = np.stack([u, setting + 0 * u], axis=-1), lag(setting * u)
    result = quick(x[:4].reshape(-1, 2), y[:4].ravel() + noise(800, 0.01), lengths=[200] * 4)
    assert miss(result.model, x[4], y[4]) < 0.01
    assert not result.ranking.note.str.contains("one memory").any()


@slow
def test_an_output_measured_at_every_tenth_row():
    x, test = steps(3000, hold=7), steps(500, seed=4)  # steps at every phase of the readings
    y = np.where(np.arange(3000) % 10, np.nan, heater(x) + noise(3000, 0.01))
    assert miss(quick(x, y).model, test, heater(test)) < 0.01


@slow
def test_play_in_a_valve():
    def plant(x):
        valve = np.zeros(len(x))
        for i in range(1, len(x)):
            valve[i] = np.clip(valve[i - 1], x[i] - 0.4, x[i] + 0.4)
        return lag(valve, 0.7)

    x, test = (lag(noise(2000, 6, seed), 0.95) for seed in (2, 3))
    assert miss(quick(x, plant(x) + noise(2000, 0.01)).model, test, plant(test)) < 0.02


@slow
def test_an_integrator_is_found_and_its_stated_error_holds():
    x, test = steps(1000), steps(1000, seed=2)
    result = quick(x, 0.05 * np.cumsum(x) + noise(1000, 0.05))
    assert result.model.integrators == 1
    shown = miss(result.model, test, 0.05 * np.cumsum(test) + noise(1000, 0.05, seed=3))
    assert shown == pytest.approx(result.expected.rmse.item(), rel=0.25)


@slow
@pytest.mark.parametrize("remedy", ["loss", "sample_weight"])
def test_spoilt_readings_do_little_harm(remedy):
    x, test, spoilt = steps(600), steps(600, seed=4), np.arange(17, 600, 50)
    y = heater(x) + noise(600, 0.03)
    clean = miss(quick(x, y).model, test, heater(test))
    y[spoilt] += np.resize([-999, 1, -0.6], len(spoilt))
    settings = {"loss": "robust", "sample_weight": ~np.isin(np.arange(600), spoilt)}
    result = quick(x, y, **{remedy: settings[remedy]})
    assert miss(result.model, test, heater(test)) < 2 * clean
    assert result.expected.rmse.item() < 0.05


@slow
def test_a_backward_time_index_is_reported():
    x, time = steps(200), pd.date_range("2025-03-01", periods=200, freq="10s")
    with pytest.warns(UserWarning, match="time"):
        result = un.identify(pd.Series(x, time)[::-1], pd.Series(lag(x), time)[::-1], None, "quick")
    assert "unsorted_time" in [finding.kind for finding in result.findings]


def servo(wanted, step, gains, kicks=0.0):
    """The input and the position of a machine that follows ``wanted`` under a controller."""
    (x, y), position, speed = np.zeros((2, len(wanted))), 0.0, 0.0
    for i, kick in enumerate(np.broadcast_to(kicks, len(wanted))):
        x[i], y[i] = gains[0] * (wanted[i] - position) - gains[1] * speed + kick, position
        speed = step(speed, x[i])
        position += speed
    return x, y


@slow
def test_a_curve_ahead_of_an_integrator_is_not_ruled_out_for_running_off():
    def tank(seed):
        wanted, kicks = steps(1200, 60, seed), 0.15 * steps(1200, 8, seed + 1)
        return servo(wanted, lambda v, u: 0.7 * v + 0.012 * (u + 0.25 * u**2), (0.7, 0), kicks)

    (x, y), test = tank(0), tank(2)
    assert miss(quick(x, y + noise(1200, 0.005)).model, *test) < 0.1 * y.std()


@slow
def test_friction_is_not_learned_from_the_input_of_a_repeated_motion():
    def rubbing(speed, force):
        return speed + (force - 0.05 - speed - 0.6 * np.tanh(speed / 0.02)) / 50

    half = np.repeat([0.3, 0.9, 0, 0.6], [150, 200, 20, 130])
    wanted = np.cumsum(lag(np.tile(np.r_[half, -half], 4), 0.9))
    x, y = servo(wanted, rubbing, (0.3, 6))
    result = quick(x, y + noise(4000, 0.002))
    assert result.model.integrators == 1 and "does not settle" in result.verdict
    kicked = servo(wanted, rubbing, (0.3, 6), steps(4000, 40))
    assert miss(result.model, *kicked) < 0.1 * y.std()


@slow
def test_a_double_integrator_is_not_ruled_out_for_running_off():
    def ball(seed):
        wanted = lag(lag(steps(700, 40, seed), 0.97), 0.97)
        return servo(wanted, lambda v, u: v + 0.002 * u, (1, 25))

    (x, y), test = ball(0), ball(1)
    assert miss(quick(x, y + noise(700, 1e-4)).model, *test) < 0.1 * y.std()


@slow
def test_the_stated_error_of_an_integrator_allows_for_a_disturbance_that_adds_up():
    def silo(seed):
        x = steps(1500, seed=seed) - lag(steps(1500, seed=seed), 0.99)  # keeps it from filling
        return x, np.cumsum(lag(x) + noise(1500, 0.03, seed + 50))

    result = quick(*silo(0))
    shown = np.median([miss(result.model, *silo(seed)) for seed in range(1, 10)])
    assert result.expected.rmse.item() / 3 < shown < result.expected.high.item()


@slow
def test_a_cubic_spring_is_followed_beyond_the_record():
    def spring(force):
        y = np.zeros(len(force) + 2)
        for i, u in enumerate(force):
            y[i + 2] = 1.6 * y[i + 1] - 0.85 * y[i] - 0.05 * y[i + 1] ** 3 + u
        return y[2:]

    x, test = noise(3000, 0.1, 2), noise(1500, 0.18, 3)
    assert np.abs(spring(test)).max() > 1.2 * np.abs(spring(x)).max()
    model = quick(x, spring(x) + noise(3000, 0.003)).model
    assert model.beyond == "curve" and miss(model, test, spring(test)) < 0.005


@slow
@pytest.mark.parametrize("seed", range(3))
def test_an_integrator_is_found_where_no_model_follows_one_long_run(seed):
    x, y = made_up.ball(np.random.default_rng(seed))
    result = quick(x[:700], y[:700])
    assert result.model.integrators == 1 and miss(result.model, x[650:], y[650:]) < 0.1 * y.std()


@slow
def test_slow_tanks_get_no_integrator():
    records = [made_up.tanks(np.random.default_rng(seed)) for seed in range(5)]
    models = [quick(x[:1050], y[:1050]).model for x, y in records]
    assert not any(model.get_params().get("integrators") for model in models)
    # The rest of a record may go far beyond the trained range, where any model guesses.
    shares = [
        miss(m, x[1000:], y[1000:]) / y.std() for m, (x, y) in zip(models, records, strict=True)
    ]
    assert np.median(shares) < 0.15


@slow
def test_a_table_reads_an_integrator_into_the_output():
    def tank(seed):  # wider at the top
        x = steps(1500, 10, seed) + 0.3
        return x, np.sqrt(1 + np.cumsum(x) / 50)

    (x, y), (new, level) = tank(0), tank(3)
    model, inside = quick(x, y + noise(1500, 0.003)).model, (y.min() < level) & (level < y.max())
    assert model.integrators == 1 and rms((model.predict(new, level[:50]) - level)[inside]) < 0.01


@slow
@pytest.mark.parametrize("seed", range(3))
def test_a_plant_that_no_linear_model_follows_is_not_taken_for_an_integrator(seed):
    x = steps(600, seed=seed)
    y = lag(x**2) + lag(noise(600, 0.5, seed), 0.98)
    assert "does not settle" not in quick(x, y).verdict


@slow
@pytest.mark.parametrize("seed", range(2))
def test_a_curve_of_the_summed_input_is_not_left_to_the_disturbance(seed):
    current = 2 * steps(3000, hold=10, seed=seed) - 1
    charge = 1 + np.cumsum(current) / 4200
    voltage = 3 + 0.8 * charge - 0.3 * np.exp(-5 * charge) + 0.03 * (current + lag(current, 0.93))
    model = quick(current, voltage + noise(3000, 0.002, seed)).model
    assert model.integrators == 1 and miss(model, current, voltage) < 0.005


@slow
@pytest.mark.parametrize("seed", [11, 12])
def test_the_bend_of_a_valve_before_an_integrator_is_kept(seed):
    x, y = made_up.level(np.random.default_rng(seed))
    result = quick(x[:1260], y[:1260])
    assert result.model.integrators == 1 and result.ranking.kind[0] != "linear"
