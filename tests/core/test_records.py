import numpy as np
from numpy.testing import assert_array_equal

from urysohn_nb.core.records import CHUNK, Records

GAP = np.nan


def counting(*lengths):
    y = np.arange(sum(lengths))
    return Records(-y[:, None], y, np.array(lengths))


def test_each_chunk_is_led_by_its_own_records_past():
    first, second, third = counting(CHUNK + 1, 2).chunks(2)
    assert_array_equal(first[:, :3], [[GAP, GAP, 0], [GAP, GAP, 0]])
    assert_array_equal(second[1], [CHUNK - 2, CHUNK - 1, CHUNK])
    assert_array_equal(third[0], [GAP, GAP, -CHUNK - 1, -CHUNK - 2])


def test_a_stream_supplies_the_past():
    (chunk,) = counting(1).chunks(2, before=np.array([[5.0, 6.0], [7.0, 8.0]]))
    assert_array_equal(chunk, [[5, 6, 0], [7, 8, 0]])


def test_the_tail_never_reaches_into_an_earlier_record():
    assert_array_equal(counting(5, 2).tail(3), [[GAP, -5, -6], [GAP, 5, 6]])
    assert counting(5).tail(0).shape == (2, 0)


def test_joined_records_are_parted_by_gaps():
    assert_array_equal(counting(2, 1).joined(2)[1], [GAP, GAP, 0, 1, GAP, GAP, 2])


def test_a_selection_is_cut_where_records_meet():
    part = counting(5, 5).select([(0, 2), (3, 7)])
    assert part.y.tolist() == [0, 1, 3, 4, 5, 6] and part.lengths.tolist() == [2, 2, 2]


def test_an_excerpt_finds_the_only_stretch_that_moves():
    y = np.zeros(10_000)
    y[7003:7050] = np.arange(47)
    part = Records(y[:, None], y, np.array([len(y)])).excerpt(400)
    assert np.ptp(part.y) > 0 and len(part) < len(y)
