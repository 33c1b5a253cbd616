"""Short records in which the input is not all that moves the output."""

import numpy as np
import pytest
from scipy.signal import lfilter

import urysohn_nb as un
from benchmarks import disturbed, disturbed_plants, made_up
from tests.search.plants import facts, lag, miss, noise, quick, regulated, steps

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the trained range")


def kinds(result):
    return [finding.kind for finding in result.findings]


@pytest.mark.slow
def test_one_plant_of_each_kind_comes_out_near_the_truth_with_an_honest_band():
    rows = [disturbed.measure(disturbed_plants.draw(s)) for s in range(len(disturbed_plants.KINDS))]
    assert not any(row["wrong_sign"] or row["integrator"] for row in rows)
    assert np.exp(np.mean([np.log(row["error"]) for row in rows])) < 0.1
    assert np.mean([row["held"] for row in rows]) > 0.75


@pytest.mark.parametrize(
    "disturbance",
    [
        np.linspace(0, 4, 600),
        np.cumsum(noise(600, 0.05, 7)),
        np.repeat([0.0, 2, 3], [203, 210, 187]),
    ],
    ids=["drift", "wandering", "jumps"],
)
def test_what_moves_the_output_by_itself_is_not_learned_as_plant(disturbance):
    x = steps(600, 25)
    found = facts(quick(x, 2 * lag(x, np.exp(-1 / 6), 5) + disturbance + noise(600, 0.03)))
    assert found[["gain", "time_constant", "dead_time"]].tolist() == pytest.approx(
        [2, 6, 4], rel=0.1
    )


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "kind"), [(7288, ""), (123, "drift")], ids=["lag", "integrator"])
def test_a_slow_state_that_follows_a_drift_through_the_held_out_rows_does_not_win(seed, kind):
    case = disturbed_plants.draw(seed, kind=kind)
    assert case.kind == "drift" and disturbed.measure(case)["error"] < 0.02


@pytest.mark.slow
def test_nor_does_one_that_follows_a_wandering():
    random = np.random.default_rng([45, 77])  # it does so in about one record of a hundred
    samples, slow = random.integers(150, 700), 2 * 10 ** random.uniform()
    dead_time, quick_lag = slow * random.uniform([0, 0.05], [0.8, 0.5])
    x = disturbed_plants.steps(random, samples, slow * random.uniform(0.5, 3))
    fine = disturbed_plants.lag(
        x.repeat(10), 10 * slow, 10 * quick_lag, dead_time=int(10 * dead_time)
    )
    size = 0.001 * 30 ** random.uniform()
    load = random.uniform(0.05, 0.5) * disturbed_plants.wander(random, samples, samples / 4, slow)
    result = un.identify(x, fine[::10] + load + size * random.normal(size=samples))
    assert facts(result).time_constant == pytest.approx(slow, rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_slow_path_beside_a_quick_one_does_not_make_it_sure_of_an_integrator(seed):
    x = steps(700, 40, seed)
    y = (lag(x, np.exp(-1 / 4), 2) + lag(x, np.exp(-1 / 80), 2)) / 2
    y += np.cumsum(noise(700, 0.008, seed + 10)) + noise(700, 0.02, seed + 20)
    assert facts(quick(x, y)).gain_low == pytest.approx(1, abs=0.3)


@pytest.mark.slow
def test_a_slow_path_is_mostly_taken_although_one_lag_is_simpler():
    cases = (disturbed_plants.draw(seed, kind="two paths") for seed in range(12))
    errors = []
    for case in cases:
        x, truth, _ = case.again()
        errors.append(np.std(quick(case.x, case.y).model.predict(x) - truth) / truth.std())
    assert np.median(errors) < 0.1


@pytest.mark.parametrize("stated", [False, True])
def test_the_plant_is_fitted_and_not_the_controller(stated):
    log = un.plants.closed_loop_log(samples=2000 + stated)
    result = quick(log["pump"], log["level"], setpoint=log["set_point"] if stated else None)
    found = facts(result)
    assert "closed_loop" in kinds(result) and "closed loop" in result.verdict
    assert 0 < found.gain_low < 2 < found.gain_high < 4


def thermostat(x, y, i):
    return -np.sign(y[i]) if abs(y[i]) > 0.08 else x[i - 1] or 1


@pytest.mark.parametrize("sign", [-1, 1], ids=["a boiler's swell", "a battery's resistance"])
def test_an_integrator_beside_a_larger_lag_is_not_left_to_the_disturbance(sign):
    def plant(x):
        return np.cumsum(x) / 80 + sign * lag(x, 0.8, 2)

    for seed in range(2):
        x, new = (steps(800, 30, seed=each) for each in (seed, 7))
        x -= x.mean()  # or the sum would be most of the output
        y = plant(x) + np.cumsum(noise(800, 0.003, seed)) + noise(800, 0.02, 9)
        assert miss(quick(x, y).model, new, plant(new)) < 0.2 * plant(new).std()


@pytest.mark.parametrize("stride", [1, 2], ids=["every row", "switching between the rows"])
def test_the_gain_under_a_thermostat_is_not_bent_by_the_load_that_it_answers(stride):
    held = []
    for seed in range(3):
        x, y = (signal[::stride] for signal in regulated(thermostat, 900 * stride, seed))
        result = quick(x, y)
        assert facts(result).gain == pytest.approx(1, abs=0.15)
        band = result.model.predict_interval(x, y, steps=1)
        held.append((band.lower < y) & (y < band.upper))
    assert 0.85 < np.mean(held) < 0.95


def test_a_log_at_a_fixed_set_point_is_sent_back_for_steps_of_it():
    result = quick(*regulated(lambda x, y, i: x[i - 1] - 1.06 * y[i] + y[i - 1], 900, 0))
    assert result.verdict.startswith("Nothing beats the mean")
    assert "step the set-point" in result.verdict


def test_a_gain_whose_interval_has_no_upper_end_is_not_fixed():
    x = steps(400, 20)
    y = 2 * lag(x, np.exp(-1 / 400)) + np.cumsum(noise(400, 0.004)) + noise(400, 0.01, 2)
    result = quick(x, y)
    assert 0 < facts(result).gain_low < facts(result).gain < facts(result).gain_high == np.inf
    assert result.verdict.startswith("The record cannot fix the gain")


def test_a_step_in_row_0_needs_the_input_before_it_and_a_short_record_is_called_short():
    x, y = np.full(200, 50.0), 20 + 8 * lag(np.ones(200), np.exp(-1 / 80)) + noise(200, 0.02)
    with pytest.raises(ValueError, match="x_before"):
        quick(x, y)
    result = quick(x, y, x_before=0, sample_time=2)
    assert facts(result)[["gain", "time_constant"]].tolist() == pytest.approx([0.16, 160], rel=0.03)
    assert result.verdict.startswith("The record is only 2.5 time constants long")
    assert repr(result).startswith(str(un.control.describe(result.model)))
    assert "few_values" not in kinds(result)


def test_a_pulse_in_row_0_needs_the_input_before_it():
    x = np.eye(1, 200)[0]
    y = 3 * lag(x, 0.9) + noise(200, 0.002)
    with pytest.raises(ValueError, match="only in the first row.*x_before=0"):
        quick(x, y)
    assert facts(quick(x, y, x_before=0)).gain == pytest.approx(3, rel=0.03)


def test_a_gain_that_the_record_cannot_fix_is_said_first_and_a_good_one_is_not():
    x = np.c_[steps(400, 20), steps(400, 30, seed=5)]
    y = lag(x[:, 0]) + np.cumsum(noise(400, 0.02)) + noise(400, 0.02, 2)
    assert quick(x, y).verdict.startswith("The record cannot fix the gain from 'x2' to 'y'")
    assert "The record" not in quick(x[:, 0], y).verdict


def test_error_codes_and_spikes_are_left_out_and_an_angle_is_unwrapped():
    x = steps(500, 10)
    y = 300 * lag(x) + noise(500, 1.0)
    spoilt = y.copy()
    spoilt[[100, 300]], spoilt[405] = -9999, y[405] + 100
    for log, words in (spoilt, "3 value(s)"), ((y + 180) % 360 - 180, "unwrapped"):
        result = quick(x, log)
        assert words in result.verdict and facts(result).gain == pytest.approx(300, rel=0.01)


def compressed(y, tolerance):
    """As a historian keeps it: straight lines that stay near the readings, in single precision."""
    kept = [0]
    for i in range(2, len(y)):
        if (
            abs(y[kept[-1] : i + 1] - np.linspace(y[kept[-1]], y[i], i + 1 - kept[-1])).max()
            > tolerance
        ):
            kept.append(i - 1)
    return np.interp(np.arange(len(y)), [*kept, len(y) - 1], y[[*kept, -1]]).astype(np.float32)


FILLED = {
    "frozen": lambda y: np.r_[y[:250], np.full(150, y[250]), y[400:]],
    "held": lambda y: y[::8].repeat(8),
    "interpolated": lambda y: np.interp(np.arange(len(y)), np.arange(0, len(y), 8), y[::8]),
    "compressed": lambda y: compressed(y, 0.05),
}


@pytest.mark.parametrize("fault", FILLED)
def test_rows_that_a_logger_has_filled_in_are_left_out(fault):
    x, new = steps(800, 53), np.r_[0, steps(800, 20, seed=3)]
    y = lag(x, 0.93, 6) + np.cumsum(noise(800, 0.003)) + noise(800, 0.01, 2)
    result = quick(x, FILLED[fault](y))
    assert "surely no readings" in result.verdict and "spoil" not in result.verdict
    assert np.std(result.model.predict(new) - lag(new, 0.93, 6)) < 0.015


def test_a_held_series_is_still_forecast_and_the_verdict_warns():
    result = quick(None, lag(noise(200, 1)).repeat(3))
    assert "Faults of the log spoil" in result.verdict and "left out" not in result.verdict


@pytest.mark.slow
def test_records_at_levels_of_their_own_need_no_integrator():
    for seed in range(3):
        x = steps(600, 20, seed)
        y = lag(x) + np.repeat([0.0, 2, -1], 200) + noise(600, 0.005, seed)
        found = facts(quick(x, y, lengths=[200] * 3))
        assert found.gain == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(("samples", "early", "time"), [(50, 5, 5), (200, 5, 25), (600, 15, 80)])
def test_one_early_step_is_not_taken_for_a_switch_before_the_record(samples, early, time):
    x = np.repeat([0.0, 1.0], [early, samples - early])
    for seed in range(4):
        y = 2 * lag(x, np.exp(-1 / time), 3) + noise(samples, 0.05, seed)
        found = un.control.describe(un.ProcessModel().fit(x, y)).table.iloc[0]
        assert found.gain == pytest.approx(2, rel=0.2)


def test_fifty_samples_of_a_step_test_give_its_gain():
    x = np.repeat([0.0, 1.0], [5, 45])
    found = facts(quick(x, lag(x) + noise(50, 0.02)))
    assert 0.8 < found.gain_low < 1 < found.gain_high < 1.25


@pytest.mark.slow
def test_sudden_upsets_are_not_learned_as_bends():
    for seed in range(4):
        x, random = steps(800, 30, seed), np.random.default_rng(seed)
        upsets = lag((random.random(800) < 0.01) * random.exponential(10, 800), 0.95)
        result = quick(x, lag(x, 0.93, 4) + upsets + noise(800, 0.01, seed))
        assert result.ranking.kind[0] == "linear"


@pytest.mark.parametrize("period", [8.6, 144], ids=["hum", "day and night"])
def test_a_steady_cycle_is_not_learned_as_a_plant_that_rings_for_ever(period, tmp_path):
    x, cycle = steps(1400, 30), 0.3 * np.sin(2 * np.pi * np.arange(1400) / period + 1)
    y = 2 * lag(x, 0.93, 4) + cycle + noise(1400, 0.02)
    result = quick(x[:700], y[:700])
    (finding,) = result.findings
    assert finding.settings == {"periods": [pytest.approx(period, rel=0.01)]}
    result.model.save(tmp_path / "model.npz")
    model = un.load(tmp_path / "model.npz")
    low, high = un.control.describe(model).table[["gain_low", "gain_high"]].iloc[0]
    assert 1.95 < low < high < 2.05
    band = model.predict_interval(x[650:], y[650:700])
    assert np.mean((band.lower < y[650:]) & (y[650:] < band.upper)) > 0.75
    assert result.expected.rmse.item() == pytest.approx(cycle.std(), rel=0.35)


@pytest.mark.slow
def test_a_cycle_in_one_of_two_outputs_is_taken_out():
    x, cycle = steps(600, 20), 0.3 * np.sin(np.arange(600) / 9)
    y = np.c_[lag(x, 0.9) + cycle + noise(600, 0.02), lag(x, 0.6) + noise(600, 0.02, 2)]
    result = quick(x, y)
    assert un.control.describe(result.model).table.gain.tolist() == pytest.approx([1, 1], abs=0.03)
    assert result.expected.rmse.tolist() == pytest.approx([cycle.std(), 0.02], rel=0.35)


def test_a_cycle_on_top_of_a_drift_has_a_band_that_allows_for_both():
    x, rows = steps(1400, 30), np.arange(1400)
    y = 2 * lag(x, 0.93, 4) + 0.3 * np.sin(rows / 1.4) + rows / 500 + noise(1400, 0.02)
    result = quick(x[:700], y[:700])
    assert "cycle" in kinds(result)
    band = result.model.predict_interval(x[650:], y[650:700])
    assert np.mean((band.lower < y[650:]) & (y[650:] < band.upper)) > 0.75


@pytest.mark.parametrize("fading", [0.9995, 0.999, 0.99])
def test_a_plant_that_hardly_stops_ringing_has_no_cycle_of_its_own(fading):
    x = steps(900, 13)
    y = lfilter([0, 0.09], [1, -2 * fading * np.cos(0.3), fading**2], x)[400:]
    result = quick(x[400:], y + noise(500, 0.02))
    assert "cycle" not in kinds(result)
    assert miss(result.model, x[400:], y) < 0.05 * y.std()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [5, 8])
def test_a_double_integrator_is_not_a_swing_that_is_longer_than_the_record(seed):
    x, y = made_up.ball(np.random.default_rng(seed))
    assert quick(x[:700], y[:700]).model.integrators == 1


@pytest.mark.slow
def test_a_rich_model_does_not_take_a_slight_wandering_for_its_own_misfit():
    def plant(x):
        return lag(lag(lag(x, 0.85), 0.85), 0.85)

    for seed in range(6):
        x, room = steps(600, 80, seed), np.cumsum(noise(600, 0.0015, seed))
        model = un.StateSpace(disturbance=True).fit(x, plant(x) + room + noise(600, 0.003, 9))
        new = steps(1500, 45, 20).clip(x.min(), x.max())
        assert np.std((model.predict(new) - plant(new))[100:]) < 0.02 * plant(new).std()


@pytest.mark.parametrize(
    ("plant", "setting"),
    [
        (un.plants.Backlash(play=0.15, lag=6).respond, "play=True"),
        (lambda x: np.tanh(2 * lag(x, 0.85, 3) + 0.5), "curve_last=True"),
    ],
    ids=["worn valve", "sensor"],
)
def test_a_bend_that_takes_few_numbers_is_found_under_a_wandering(plant, setting):
    x, new = steps(400, 20), steps(400, 20, seed=5)
    result = quick(x, plant(x) + np.cumsum(noise(400, 0.01, 7)) + noise(400, 0.02))
    assert setting in result.chosen
    assert np.std((result.model.predict(new) - plant(new))[60:]) < 0.06 * plant(new).std()


def test_the_expected_error_allows_for_levels_between_the_few_that_were_logged():
    def plant(x):
        return lag(x - x.clip(-0.3, 0.3))

    x, new = np.repeat([0, 1, -0.6, 0.5, -1, 0.5, 0, -0.6, 1], 50), steps(450, 50)
    results = [quick(x, plant(x) + noise(450, 0.002, seed)) for seed in (1, 2, 3)]
    missed = np.mean([miss(result.model, new, plant(new)) for result in results])
    assert missed < 3 * np.mean([result.expected.rmse.item() for result in results])
