from math import atan, cos, exp, pi, sin

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import det

from urysohn_nb.plants import determinants, formula_a, formula_b


def plain_a(x1, x2, x3, x4, x5):
    return abs(sin(x2) ** x1 - exp(-x3)) / x4 + x5 * cos(x5)


def plain_b(x1, x2, x3, x4, x5):
    g = 20 * exp(x5)
    first = (2 + 2 * x3) / (3 * pi) * (atan(g * (x1 - 0.5 + x2 / 6)) + pi / 2)
    return first + (2 + 2 * x4) / (3 * pi) * (atan(g * (x1 - 0.5 - x2 / 6)) + pi / 2)


@pytest.mark.parametrize(
    "make, plain, low, high",
    [
        (formula_a, plain_a, [0, 0, 1, 0.4, 0], [0.99, 1.55, 1.49, 1.39, 0.495]),
        (formula_b, plain_b, 0, 1),
        (determinants, lambda *row: det(np.reshape(row, (4, 4))), 0, 10),
    ],
)
def test_formula_box_and_seed(make, plain, low, high):
    table = make(rows=10_000, seed=0)
    assert_allclose(table.y[:20], [plain(*row) for row in table.x[:20]])
    assert_allclose(table.x.min(axis=0), low, atol=0.01)
    assert_allclose(table.x.max(axis=0), high, atol=0.01)
    assert_array_equal(make(rows=5, seed=0).x, table.x[:5])
    assert not np.allclose(make(rows=5, seed=1).x, table.x[:5])
    with pytest.raises(ValueError, match="rows must be"):
        make(rows=0)
