import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.disturbed_plants import lag as slow
from benchmarks.disturbed_plants import steps, wander
from benchmarks.made_up_logs import sound_log
from urysohn_nb.analysis import clean, diagnose
from urysohn_nb.logs.finding import mendable

X, NOISE = np.random.default_rng(0).uniform(0, 1, (2, 600))
SOME = np.arange(600) % 150 == 70


def lag(x):
    return lfilter([0, 0.2], [1, -0.8], x)


def mended(x, y):
    findings = mendable(diagnose(x, y), one_step=x is None)
    return clean(x, y, findings), findings


def codes(x, y):
    found = [finding for finding in diagnose(x, y) if finding.kind == "error_code"]
    return {finding.column: finding.settings["values"] for finding in found}


@pytest.mark.parametrize("code", [-999, -99.9, -999.25, 9999, 3276.7, 65535, -127, 9.9e37, -200])
def test_a_code_is_found_in_either_signal(code):
    x, y = np.where(SOME, code, 20 + X), np.where(np.roll(SOME, 9), code, 20 + X + NOISE)
    assert codes(x, y) == {"x": [code], "y": [code]}


def test_two_codes_a_near_one_and_one_in_a_switch_are_found():
    assert codes(X, np.r_[-999, 9999, X[2:]]) == {"y": [-999, 9999]}
    assert codes(X, np.where(SOME, -999, 5000 * X)) == {"y": [-999]}
    assert codes(np.where(SOME, -999, X.round()), X.round() + NOISE) == {"x": [-999]}


def test_a_pump_that_is_off_and_a_limit_of_nines_are_no_codes():
    speed = np.where(np.arange(600) % 100 < 20, 0, 60 + 5 * X)
    assert codes(speed, speed * (2 + 0.01 * NOISE)) == {}
    assert codes(X, np.minimum(1100 * X + NOISE, 999)) == {}
    assert codes(np.array([0, 50, 99])[(3 * X).astype(int)], NOISE) == {}


def test_an_input_that_reaches_nines_has_no_code():
    levels = np.r_[np.random.default_rng(0).uniform(0, 9, 29).round(1), 9.9]
    for scale in 1, 10, 100:
        x = scale * np.repeat(np.roll(levels, 9), 20)
        assert codes(x, lag(x) + NOISE) == {}


def test_codes_and_spikes_become_gaps_and_the_callers_data_stay():
    x, y = X.copy(), np.c_[lag(X), -lag(X)] + 0.01 * NOISE[:, None]
    x[50], y[200, 0], y[400, 1] = -999, 9999, 1
    log, findings = mended(x, y)
    assert np.argwhere(np.isnan(np.c_[log.x, log.y])).tolist() == [[50, 0], [200, 1], [400, 2]]
    assert [finding.column for finding in findings] == ["x", "y1", "y2"]
    assert x[50] == -999


@pytest.mark.parametrize("noise", [0, 0.001, 0.02])
@pytest.mark.parametrize("delay", [0, 3, 90])
def test_the_response_to_pulses_or_to_rain_has_no_outliers(delay, noise):
    random = np.random.default_rng(delay)
    rain = random.exponential(size=600) * (random.random(600) < 0.2)
    for x in np.eye(600)[0], 255 * np.eye(600)[100], 1.0 * SOME, rain:
        for pole in 0, 0.5:
            y = lfilter([0] * delay + [1], [1, -pole], (x / x.max()) ** 2)
            assert mended(x, y + random.normal(0, noise, 600))[1] == []
    assert mended(None, rain)[1] == []


@pytest.mark.parametrize(("period", "low"), [(360, -180), (2 * np.pi, 0), (4096, 0), (2000, 0)])
def test_a_wrapped_angle_is_found_and_unwrapped(period, low):
    x = np.repeat(X[:30] - 0.3, 20)
    angle = period * (0.1 + np.cumsum(lag(x)) / 40 + NOISE / 500)
    y = (angle - low) % period + low
    (finding,) = diagnose(x, y)
    assert finding.settings == {"period": period} and "np.unwrap(y, period=" in finding.remedy
    y[300] = angle[300] = np.nan
    np.testing.assert_allclose(clean(x, y, [finding]).y, angle)


@pytest.mark.parametrize("row", [50, 130, 300])
def test_a_spike_is_found_anywhere_in_a_step_test(row):
    x = np.repeat([0.0, 1.0], [100, 500])
    y = lag(x) + 0.02 * NOISE + 3 * (np.arange(600) == row)
    assert np.flatnonzero(np.isnan(mended(x, y)[0].y)).tolist() == [row]


def plant_log(seed, samples=400):
    """A slow plant that wanders, far from zero in both signals."""
    random = np.random.default_rng(seed)
    x = 2 + steps(random, samples, 30)
    return x, 18 + slow(x, 15) + 0.1 * wander(random, samples, 100) + random.normal(
        0, 0.02, samples
    )


@pytest.mark.parametrize("in_x_too", [False, True])
@pytest.mark.parametrize(
    "rows", [[0], [*range(8)], [399], [0, 1, 398, 399], [*range(190, 205)], [60, 170, 310]], ids=str
)
def test_a_loggers_zeros_are_left_out(rows, in_x_too):
    for seed in range(5):
        x, y = plant_log(seed)
        y[rows] = 0
        x[rows] *= not in_x_too
        assert np.flatnonzero(np.isnan(mended(x, y)[0].y)).tolist() == rows


@pytest.mark.parametrize("rows", [[0], [0, 1, 399], [60, 170, 310]], ids=str)
def test_an_inputs_zeros_are_codes_where_a_slow_output_reads_zero_too(rows):
    x, y = plant_log(0)
    lost = np.isin(np.arange(400), rows)
    read = np.where(lost, 0, x + 50)
    log = mended(read, y * ~lost)[0]
    assert np.array_equal(np.isnan(log.x), lost) and np.array_equal(np.isnan(log.y), lost)
    assert codes(read, y + slow(read - x, 15)) == {}
    assert codes(read, read * (2 + 0.001 * NOISE[:400])) == {}


@pytest.mark.parametrize("rows", [[200], [60, 170, 310], [*range(190, 205)]], ids=str)
@pytest.mark.parametrize("value", [0, 7.3])
def test_a_far_input_is_a_code_unless_the_output_answers_it(rows, value):
    for seed in range(2):
        x, y = plant_log(seed)
        held = np.r_[x[:189], np.full(17, x[189]), x[206:]]  # a burst must not hide a real step
        x, y = held, y + slow(held - x, 15)
        read = np.where(np.isin(np.arange(400), rows), value, x)
        other = steps(np.random.default_rng(9), 400, 20)
        assert codes(np.c_[other, read], y + slow(other, 5)) == {"x2": [value]}
        for answer in 1, -3:
            assert codes(read, y + answer * slow(read - x, 15)) == {}


def test_no_level_of_a_few_steps_is_a_code_and_nor_is_a_tanks_heaviest_rain():
    for seed in range(40):
        x, y = plant_log(seed, 150 + 20 * seed)
        assert codes(x, y) == {}
    assert codes(*sound_log(93)[:2]) == {}


def test_each_record_may_begin_with_its_input_off():
    x, y = plant_log(0)
    x[:6] = x[200:206] = 0
    assert diagnose(x, y, lengths=[200, 200]) == []


@pytest.mark.parametrize("jitter", [0, 0.1])
@pytest.mark.parametrize("time", [20, 400, 4000])
def test_the_zeros_before_a_step_are_no_codes_however_slow_the_plant(time, jitter):
    x = np.where(np.arange(600) < 10, 0, 50 + jitter * X)
    assert codes(x, 20 + slow(x, time) + 0.01 * NOISE) == {}


def test_each_record_has_its_own_first_readings():
    x, y = plant_log(0)
    y[[0, 200]] = 0, 85
    (finding,) = diagnose(x, y, lengths=[200, 200])
    assert finding.kind == "spikes" and "rows 0, 200" in finding.message


def test_a_filter_that_starts_from_zero_is_left_out_and_a_plant_that_does_is_not():
    for seed in range(5):
        x, y = plant_log(seed)
        assert np.nanmin(mended(x, y * -np.expm1(-np.arange(400) / 2))[0].y) > y.min() - 1.5
        found = diagnose(x, y * slow(np.r_[0, np.ones(399)], 15))
        assert {finding.kind for finding in found} <= {"drift"}


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("row", [30, 50, 200, 370])
def test_a_jump_is_found_however_large_and_early(row, size):
    for seed in range(5):
        x, y = plant_log(seed)
        found = {f.kind: f.settings for f in diagnose(x, y + size * (np.arange(400) >= row))}
        assert found["level_jump"] == {"rows": [row], "sizes": [pytest.approx(size, abs=0.15)]}


@pytest.mark.parametrize("wait", [3, 60, 340])
def test_the_late_answer_to_one_step_is_no_fault(wait):
    x = np.repeat([0.0, 1.0], [50, 350])
    y = np.repeat([0.0, 1.0], [50 + wait, 350 - wait]) + 0.002 * NOISE[:400]
    assert not {finding.kind for finding in diagnose(x, y)} & {"spikes", "level_jump", "error_code"}


def test_a_fall_across_a_gap_is_no_wrap():
    x = np.r_[np.linspace(0, 1, 300), np.zeros(20), np.linspace(0, 1, 280)]
    y = 20 + 45 * x + 0.3 * NOISE
    y[300:320] = np.nan
    assert "wrapped" not in [finding.kind for finding in diagnose(x, y)]


def test_a_heading_that_flickers_about_north_has_no_spikes():
    x = np.repeat(X[:30], 20)
    y = (10 * lag(x) + 3 * NOISE - 3) % 360
    assert [finding.kind for finding in diagnose(x, y)] == ["wrapped"]


def test_jumps_of_level_are_found_at_their_rows():
    x, rows = np.repeat(X[:60], 10), np.arange(600)
    y = lag(x) + 0.02 * NOISE + 0.5 * (rows >= 213) - 0.3 * (rows >= 455)
    (finding,) = diagnose(x, y)
    jumps = {"rows": [213, 455], "sizes": pytest.approx([0.5, -0.3], abs=0.05)}
    assert (finding.kind, finding.settings) == ("level_jump", jumps)
    y[211:213] = np.nan
    assert diagnose(x, y)[0].settings == jumps
    assert diagnose(np.c_[x, 0.5 * (rows >= 213) - 0.3 * (rows >= 455)], y) == []


@pytest.mark.parametrize("plant", ["dead zone", "tank", "slow", "integrator", "resonance"])
def test_jumps_are_found_where_the_quick_fit_is_poor(plant):
    x, y, _ = sound_log(1, [plant], ["white", "steps"], ["fine", "coloured"])
    rows = [len(y) // 3, 3 * len(y) // 4]
    y = y + 2.0 * (np.arange(len(y)) >= rows[0]) - 1.2 * (np.arange(len(y)) >= rows[1])
    assert [f.settings["rows"] for f in diagnose(x, y) if f.kind == "level_jump"] == [rows]
