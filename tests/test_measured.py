"""Held-out free-run error on measured records, from 50 given outputs and scored after them."""

import pytest

import urysohn_nb as un
from tests.plain import rms

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the trained range")


def millivolts(model, name):
    data = un.datasets.load(name)
    run = model.fit(data.train.x, data.train.y).predict(data.test.x, y_initial=data.test.y[:50])
    return 1000 * rms((run - data.test.y)[50:])


def test_one_operator_on_wiener_hammerstein(measured_data):
    assert millivolts(un.Urysohn(80, 12), "wiener_hammerstein") <= 24


def test_feedback_on_the_silverbox_multisine(measured_data):
    assert millivolts(un.Urysohn(6, 24, feedback=6), "silverbox") <= 0.26
