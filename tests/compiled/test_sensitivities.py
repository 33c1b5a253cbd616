import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import plain
from urysohn_nb.compiled import sensitivities


@pytest.mark.parametrize("basis", plain.BASES)
@pytest.mark.parametrize("shape", ["memory 1", "additive", "joint with delays", "feedback"])
def test_own_derivatives_are_the_design_matrix(shape, basis):
    operator = plain.random_operator(shape, basis)
    records = plain.random_records(operator, [80], gaps=False)
    design, _ = plain.complete_rows(operator, records)
    kept = np.arange(design.shape[1]) % 3 > 0
    live = np.arange(len(design)) % 7 != 2
    cells, weights, layout, _ = operator.locate(np.vstack([records.x.T, records.y]))
    columns = np.where(kept, kept.cumsum() - 1, -1)
    out = np.zeros((len(design), kept.sum() + 1))
    sensitivities.add_own(cells, weights, layout, columns, live, operator.reach, out)
    assert_allclose(out, np.c_[design[:, kept], np.ones(len(design))] * live[:, None], atol=1e-12)


@pytest.mark.parametrize("order", [2, 4])
@pytest.mark.parametrize("memory", [1, 2, 3, 4, 5, 33])
@pytest.mark.parametrize(("delay", "recursive"), [(0, False), (2, False), (1, True)])
def test_inherited_derivatives_follow_the_chain_rule(order, memory, delay, recursive):
    random, lead = np.random.default_rng(0), memory + delay - 1
    first = random.integers(0, 7 - order, lead + 20).astype(np.uint32)
    slopes, table = random.normal(size=(lead + 20, order)), random.normal(0, 0.1, (memory, 6))
    live = np.arange(20) % 7 != 2
    source, out = random.normal(size=(2, lead + 20, 5))
    expected = out.copy()
    for i in lead + np.flatnonzero(live):
        for lag in range(memory):
            k = i - delay - lag
            gain = slopes[k] @ table[lag, first[k] : first[k] + order]
            expected[i] += gain * (expected if recursive else source)[k]
    sensitivities.add_inherited(
        first, slopes, table, delay, live, out if recursive else source, out
    )
    assert_allclose(out, expected, atol=1e-12)
