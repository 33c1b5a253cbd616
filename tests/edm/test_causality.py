import numpy as np
import pytest
from numpy.testing import assert_array_equal

from urysohn_nb.edm import ccm


def coupled_logistic_maps(x_on_y, y_on_x):
    states = [(0.4, 0.2)]
    for _ in range(700):
        x, y = states[-1]
        states.append((x * (3.8 - 3.8 * x - y_on_x * y), y * (3.7 - 3.7 * y - x_on_y * x)))
    return np.transpose(states[100:])


@pytest.mark.parametrize("forward", [True, False])
def test_the_direction_of_coupled_logistic_maps(forward):
    result = ccm(*coupled_logistic_maps(0.2 * forward, 0.2 * (not forward)))
    skills = result.x_drives_y, result.y_drives_x
    true, false = skills if forward else skills[::-1]
    assert true[-1] > 0.8 and true[-1] > true[0] + 0.4 and false[-1] < 0.3


def test_a_state_is_never_its_own_neighbour():
    result = ccm(*np.random.default_rng(0).random((2, 1000)), library_sizes=[500, 999])
    assert np.abs([result.x_drives_y, result.y_drives_x]).max() < 0.15


def test_the_seed_repeats():
    x, y = coupled_logistic_maps(0.2, 0)
    first, again, other = (ccm(x, y, library_sizes=[4, 50], seed=s).x_drives_y for s in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    "y, settings, words",
    [
        (range(19), {}, "one length"),
        ([1] * 20, {}, "y is constant"),
        (range(20), {"library_sizes": [20]}, "library_sizes must be a whole number from 4 to 19"),
        (range(20), {"dimension": 10}, "give more samples"),
    ],
)
def test_bad_input(y, settings, words):
    with pytest.raises(ValueError, match=words):
        ccm(range(20), y, **settings)
