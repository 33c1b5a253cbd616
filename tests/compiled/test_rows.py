import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from urysohn_nb.compiled.rows import add_to_curve, complete_runs

windows = st.tuples(st.sampled_from([0, 1, -1]), st.integers(0, 5), st.integers(1, 9))


@settings(max_examples=100)
@given(
    st.lists(windows, min_size=1, max_size=3),
    st.integers(1, 60),
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 59)), max_size=6),
)
def test_runs_hold_exactly_the_rows_that_read_no_gap(windows, samples, gaps):
    signals = np.ones((3, samples))
    for signal, sample in gaps:
        signals[signal, sample % samples] = np.nan
    reach = max(delay + memory - 1 for _, delay, memory in windows)
    expected = [
        i
        for i in range(reach, samples)
        if not any(np.isnan(signals[s, i - d - lag]) for s, d, m in windows for lag in range(m))
    ]
    runs = complete_runs(signals, np.array(windows), reach)
    assert [i for start, stop in runs for i in range(start, stop)] == expected
    assert (np.diff(runs.ravel()) > 0).all()


@given(st.lists(st.integers(0, 150), min_size=1, max_size=8))
def test_blocks_hold_their_squared_errors_however_they_arrive(sizes):
    errors = np.random.default_rng(0).normal(size=sum(sizes))
    squares, seen, block = np.zeros(8), 0, 3
    for part in np.split(errors, np.cumsum(sizes)[:-1]):
        seen, block = add_to_curve(part, squares, seen, block)
    assert seen == len(errors)
    assert block == min(3 * 2**k for k in range(9) if 8 * 3 * 2**k >= seen)
    assert_allclose(squares, [(errors[k * block :][:block] ** 2).sum() for k in range(8)])
