from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter

import urysohn_nb as un
from benchmarks.made_up_logs import CONTROLLERS, loop_log, servo_log, sound_log
from tests.search.plants import lag, noise, regulated, steps
from urysohn_nb.analysis import compare, diagnose, step_responses
from urysohn_nb.core.records import Records
from urysohn_nb.logs.closed_loop import controlled_inputs


def reacting(*arguments, **settings):
    findings = diagnose(*arguments, **settings)
    return [finding.settings["input"] for finding in findings if finding.kind == "closed_loop"]


@pytest.mark.parametrize("seed", range(2))
def test_the_wrong_sign_passes_validation_and_the_set_point_gives_the_right_one(seed):
    log = un.plants.closed_loop_log(seed)
    pump, set_point, level = log["pump"], log["set_point"], log["level"]
    naive = un.Urysohn(16, 2, input_range=(25, 55)).fit(pump[:3000], level[:3000])
    assert compare(naive, pump[3000:], level[3000:]).fit_percent > 15
    assert step_responses(naive).gains[0] < 0  # the truth is 2
    assert reacting(pump, level) == reacting(pump, level, naive.predict(pump)) == ["pump"]
    assert diagnose(set_point, level) == []
    whole_loop = un.Urysohn(16, 2).fit(set_point, level)
    assert step_responses(whole_loop).gains[0] == pytest.approx(0.4 / (0.1 + 0.4), abs=0.25)


def test_only_the_controlled_input_is_named_across_gaps_and_records():
    log = un.plants.closed_loop_log().assign(wind=np.random.default_rng(9).normal(size=4000))
    log.loc[500:520, "level"] = log.loc[900:903, "pump"] = np.nan
    assert reacting(log[["wind", "pump"]], log["level"], lengths=[1500, 2500]) == ["pump"]


def test_a_thermostat_is_found():
    heater, room = np.zeros(3000), np.zeros(3000)
    for i, draught in enumerate(np.random.default_rng(0).normal(0, 0.03, 3000)):
        room[i] = 0.95 * room[i - 1] + 0.1 * (heater[i - 2] - 0.5) + draught
        heater[i] = heater[i - 1] if abs(room[i]) < 0.2 else room[i] < 0
    assert reacting(heater, room) == ["x"]


def loops(x, y):
    return controlled_inputs(Records(x[:, None], y, np.array([len(y)])))


@pytest.mark.parametrize("controller", CONTROLLERS)
def test_loops_are_found_in_whichever_row_the_controller_acts(controller):
    logs = [loop_log(seed, [controller]) for seed in range(30)]
    found = [(loops(x, y), traits) for x, y, traits in logs if traits["test signal"] == "none"]
    assert np.mean([bool(loop) for loop, _ in found]) >= 0.85
    assert all(loop[0].same_row for loop, t in found if loop and t["acts in"] == "the same row")


def pi(late=0, pace=1):
    wanted = steps(1000, 150)

    def law(x, y, i):
        now, before = (wanted[k] - y[k - late] for k in (i, i - pace))
        return x[i - 1] + (i > pace and i % pace == 0) * (now - before + now * pace / 16)

    return law


@pytest.mark.parametrize("late", [0, 1])
def test_a_coarse_reading_does_not_hide_the_row_in_which_the_controller_acts(late):
    logs = [regulated(pi(late), 1000, seed, step) for seed in range(5) for step in (0.05, 0.1)]
    assert {loops(x, y)[0].same_row for x, y in logs} == {not late}


@pytest.mark.parametrize("pace", [2, 5])
def test_a_controller_that_is_slower_than_the_log_is_found_and_held_steps_are_not(pace):
    assert all(loops(*regulated(pi(seed % 2, pace), 1000, seed)) for seed in range(6))
    held = [steps(80 * pace, pace, seed) for seed in range(40)]
    for delay, size in product((0, 1), (0, 0.01)):
        assert not any(loops(x, lag(x, delay=delay) + noise(len(x), size)) for x in held)


def test_one_step_of_the_set_point_shows_a_loop_whose_log_is_slow():
    def law(x, y, i):
        now, before = ((k >= 900) - y[k] for k in (i, i - 1))
        return x[i - 1] + (i > 0) * (now - before + now / 16)

    logs = [regulated(law, 2400, seed) for seed in range(6)]
    assert all(loops(x[::3], y[::3])[0].same_row for x, y in logs)


@pytest.mark.parametrize(
    "logged",
    [
        lambda x, y: (x.reshape(-1, 3).mean(axis=1), y.reshape(-1, 3).mean(axis=1)),
        lambda x, y: (x + noise(900, 0.005, 9), y),
        lambda x, y: (np.where(np.arange(900) % 15, x, np.nan), y),
    ],
    ids=["averaged", "noisy input", "gaps in the input"],
)
def test_a_loop_is_found_as_a_historian_keeps_it(logged):
    def law(x, y, i):
        now, before = ((k >= 300) - y[k] for k in (i, i - 1))
        return x[i - 1] + (i > 0) * (2 * (now - before) + now / 8)

    assert all(loops(*logged(*regulated(law, 900, seed))) for seed in range(6))


def test_direct_feedthrough_is_no_loop():
    plants = ["feedthrough", "no delay", "high-pass", "static", "moving average"]
    assert sum(bool(loops(*sound_log(seed, plants)[:2])) for seed in range(60)) <= 3


@pytest.mark.parametrize("process", ["Chirp", "Lorenz", "LogisticMap", "Multisine", "Pendulum"])
def test_a_signal_that_follows_a_rule_of_its_own_is_no_loop(process):
    x = getattr(un.processes, process).lively().make().values
    x = x / np.abs(x).max()
    for plant in un.plants.Hammerstein(), un.plants.SpringMass(noise=0.02), un.plants.Backlash():
        assert not loops(x, plant.respond(x))


@pytest.mark.parametrize("period", [40, 150, 400, 2000])
def test_a_slow_wave_in_whole_numbers_is_no_loop(period):
    x = np.round(50 + 50 * np.sin(2 * np.pi * np.arange(900) / period))
    y = lfilter([0, 0.01], [1, -0.98], x) + np.random.default_rng(period).normal(0, 0.1, 900)
    assert not loops(x, y) and not loops(x, 0.32 * np.round(y / 0.32))


def test_a_measured_loop_is_found_whatever_fit_is_given(measured_data):
    log = un.datasets.load("motor_loop").train
    assert len(reacting(log.x, log.y)) == len(reacting(log.x, log.y, fitted=log.y)) == 1


def test_a_servo_is_found_however_fine_its_encoder():
    found = [loops(*servo_log(seed)) for seed in range(12)]
    assert sum(map(bool, found)) >= 11


def test_a_measured_servo_is_found(measured_data):
    log = un.datasets.load("emps").train
    assert len(reacting(log.x, log.y)) == 1
