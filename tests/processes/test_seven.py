import numpy as np
import pytest
from numpy.testing import assert_allclose

from urysohn_nb import processes as p


def test_auto_regression_has_its_coefficients_and_noise_variance():
    a = {"a0": 1.0, "a1": 0.3, "a2": -0.2, "a3": 0.1, "a4": 0.15, "a5": -0.25}
    y = p.AutoRegression(**a, steps=100_000, system_noise=0.25).make().values
    past = np.column_stack([np.ones(len(y) - 5), *(y[5 - i : -i] for i in range(1, 6))])
    found, squares, *_ = np.linalg.lstsq(past, y[5:])
    assert_allclose(found, list(a.values()), atol=0.02)
    assert squares[0] / len(y) == pytest.approx(0.25, rel=0.02)


def test_unit_roots_are_allowed():
    assert p.AutoRegression().make().values[-1] == pytest.approx(2 / 3)
    assert p.AutoRegression(a1=2, a2=-1, steps=4).make().values.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "kind, settings",
    [(p.AutoRegression, {"a2": 0.51}), (p.Pendulum, {"c": -1.1}), (p.ThomMap, {"d": 2})],
)
def test_explosive_settings_are_refused(kind, settings):
    with pytest.raises(ValueError, match="explosive"):
        kind(**settings)


def test_an_overflow_names_its_step():
    with pytest.raises(ValueError, match=r"Lorenz overflows at step \d"):
        p.Lorenz(a=1e4).make()


def test_sine_wave():
    signal = p.SineWave(f5=2, o2=1, start=-5).make()
    waves = [(1.05, 0), (0.8, 1), (0.55, 0), (0.15, 0), (2, 0)]
    assert_allclose(signal.values, sum(np.sin(f * signal.t + o) for f, o in waves))


@pytest.mark.parametrize("kind", [p.LogisticMap, p.ThomMap])
def test_the_decaying_examples(kind):
    assert abs(kind().make().values[-1]) < 1e-100


@pytest.mark.parametrize("variance", [1e-4, 100])
def test_noise_never_throws_the_logistic_map_out(variance):
    y = p.LogisticMap.lively(steps=100_000, system_noise=variance).make().values
    assert 0 < y.min() < 0.05 and 0.95 < y.max() < 1


def test_the_logistic_map_survives_reaching_one():
    assert p.LogisticMap(a=4, initial=0.5).make().values[1000:].std() > 0.3


def test_lorenz_visits_both_wings():
    x = p.Lorenz(steps=20_000).make().values
    assert -21 < x.min() < -15 and 15 < x.max() < 21


@pytest.mark.parametrize("matrix", [(1, 1, 1, 2), (2, 0, 0, 2), (1, 1, 1, 3), (2, 2, 1, 3)])
def test_a_wrapped_thom_map_fills_its_interval_for_ever(matrix):
    settings = dict(zip("abcd", matrix, strict=True))
    tail = p.ThomMap(**settings, wrap=True, steps=10**6).make().values[-50_000:]
    assert len(np.unique(tail)) == len(tail)
    assert_allclose(np.histogram(tail, 10, (0, 1))[0], 5000, rtol=0.1)


def test_a_resampled_step_function_stays_square():
    values = p.StepFunction(switches=9, low=1, high=4, steps=10).make(samples=500).values
    assert set(values) == {1, 4} and np.count_nonzero(np.diff(values)) == 9
    with pytest.raises(ValueError, match="lower switches"):
        p.StepFunction(switches=10, steps=10)
