import numpy as np
from numpy.testing import assert_allclose

from urysohn_nb.compiled.neighbours import average


def test_average_equals_its_plain_twin():
    random = np.random.default_rng(0)
    distances, outcomes = np.sort(random.random((30, 4))), random.normal(size=(6, 2))
    rows = np.array([random.permutation(6)[:4] for _ in distances])
    own = random.integers(-1, 6, 30)
    wanted = []
    for distance, row, skipped in zip(distances, rows, own, strict=True):
        distance, row = distance[row != skipped][:3], row[row != skipped][:3]
        wanted.append(np.average(outcomes[row], axis=0, weights=np.exp(-distance / distance[0])))
    assert_allclose(average(distances, rows, own, 3, outcomes), wanted)


def test_exact_matches_share_all_the_weight():
    distances, outcomes = np.array([[0.0, 0.0, 1e-9]]), np.array([[1.0], [3.0], [100.0]])
    assert average(distances, np.array([[0, 1, 2]]), np.array([-1]), 3, outcomes) == 2
