from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from urysohn_nb import processes

NAMES = sorted(set(processes.__all__) - {"Process", "Signal"})


@pytest.fixture(params=NAMES)
def kind(request):
    return getattr(processes, request.param)


def test_range_steps_and_scale(kind):
    settings = {"start": -3, "end": 7, "steps": 101, "system_noise": 0.01}
    signal = kind(**settings).make()
    assert_allclose(signal.t, np.linspace(-3, 7, 101))
    assert_allclose(kind(**settings, scale=-2.5).make().values, -2.5 * signal.values)


def test_resampling_keeps_the_curve(kind):
    process = kind.lively(steps=101, system_noise=0.01)
    values = process.make().values
    assert_allclose(process.make(samples=701).values[::7], values, atol=1e-9)
    assert_allclose(process.make(samples=21).values, values[::5], atol=1e-9)


def test_seeds(kind):
    def make(seed):
        return kind(steps=50, system_noise=0.01, seed=seed).make().values

    assert_array_equal(make(5), make(5))
    for first, second in (5, 6), (0, 0), (None, None):
        assert not np.array_equal(make(first), make(second))


def test_the_lively_preset_still_moves_after_a_million_steps(kind):
    values = kind.lively(steps=10**6).make().values
    assert values[500_000:].std() > 0.5 * values[:500_000].std() > 0.05


def test_the_repr_rebuilds_it_even_from_numpy_scalars(kind):
    process = kind.lively(steps=np.int64(50), scale=np.float32(2))
    assert eval(repr(process), vars(processes)) == process


@pytest.mark.parametrize("bad", [np.nan, np.inf, "1", 1j, [1.0]])
def test_every_field_is_checked(kind, bad):
    for field in fields(kind):
        with pytest.raises(ValueError, match=f"^{field.name} must be"):
            kind(**{field.name: bad})


@pytest.mark.parametrize(
    "name, value",
    [
        ("steps", 1),
        ("steps", 2.5),
        ("steps", 10**12),
        ("seed", -1),
        ("system_noise", -1),
        ("end", 0),
    ],
)
def test_limits(name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        processes.Lorenz(**{name: value})


def test_too_few_samples():
    with pytest.raises(ValueError, match="samples must be"):
        processes.Lorenz().make(samples=0)
