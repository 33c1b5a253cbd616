import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, toeplitz
from scipy.signal import lfilter

from urysohn_nb.core.disturbance import Disturbance, Transient, Whitener
from urysohn_nb.core.hyperparameters import Prior, draws, most_probable

ROOM = Disturbance(0.5, np.array([3.0, 1.0]), np.array([200.0, 4.0]))


def covariance(samples):
    """From the response to each wandering's steps."""
    (slow, quick), pulse = ROOM.poles, np.eye(1, 8000)[0]
    passed = lfilter([0, 1 - quick], np.poly([slow, quick]), pulse)
    responses = ROOM.steps[:, None] * [passed, lfilter([1], [1, -quick], pulse)]
    return toeplitz([np.vdot(responses[:, k:], responses[:, : 8000 - k]) for k in range(samples)])


def test_whitening_is_by_the_dense_covariance_with_gaps_weights_records_and_a_start():
    random = np.random.default_rng(0)
    weights, values = random.uniform(-0.5, 2, 70).clip(0), random.normal(size=(70, 3))
    fresh, known = np.isin(np.arange(70), [0, 40]), weights > 0
    starts = [np.outer(*2 * [0.8 ** np.arange(n)]) for n in (40, 30)]
    dense = block_diag(covariance(40), covariance(30)) + 9 * ROOM.noise**2 * block_diag(*starts)
    root = np.linalg.cholesky(dense[known][:, known] + np.diag(ROOM.noise**2 / weights[known]))
    whitener = Whitener([ROOM], weights[:, None], fresh, Transient(0.8, 9.0, np.zeros(70)))
    assert whitener.unit == pytest.approx(np.exp(np.log(root.diagonal()).mean()))
    states = whitener.states(3)
    blocks = np.r_[whitener(values[:25], 0, states), whitener(values[25:], 25, states)]
    assert_allclose(blocks[known] / whitener.unit, np.linalg.solve(root, values[known]), atol=1e-10)
    assert not blocks[~known].any()


def test_a_disturbance_is_found_from_its_own_sample_through_gaps():
    random = np.random.default_rng(1)
    errors = 7 + ROOM.sample(20_000, random)
    errors[random.random(20_000) < 0.2] = np.nan
    found = Disturbance.fitted(errors)
    order = np.argsort(-found.times)
    assert found.noise == pytest.approx(0.5, rel=0.05)
    assert_allclose(found.sizes[order], ROOM.sizes, rtol=0.25)
    assert_allclose(found.times[order], ROOM.times, rtol=0.5)
    assert np.nanstd(found.whiten(errors - 7)) == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("scale", [1e-60, 1.0, 1e60])
def test_white_noise_has_next_to_no_wandering(scale):
    found = Disturbance.fitted(scale * np.random.default_rng(2).normal(size=2000))
    assert found.noise == pytest.approx(scale, rel=0.05) and found.sizes.max() < 0.25 * scale


@pytest.mark.parametrize("errors", [np.zeros(50), np.ones(1), np.full(5, np.nan)])
def test_errors_that_say_nothing_give_a_finite_disturbance(errors):
    assert 0 < Disturbance.fitted(errors).variance < 1e-6


class Normal:
    """A likelihood whose errors are ``mixing @ (position - 1)``, with noise of a known size."""

    rows = 10**6

    def __init__(self, mixing):
        self.mixing = np.array(mixing)

    def likelihood(self, at):
        return -np.sum((self.mixing @ (at - 1)) ** 2) / 2

    def innovations(self, at):
        return np.r_[self.mixing @ (at - 1), self.rows**0.5], 0.0


@pytest.mark.parametrize(
    ("mixing", "top", "spreads"),
    [
        (np.diag([1, 10, 1]), [0.5, 0.99, 2], [0.71, 0.1, 0]),
        ([[100, -100, 0]], [0, 0, 2], [0.71, 0.71, 0]),
    ],
    ids=["apart", "a ridge"],
)
def test_the_top_and_the_draws_of_a_normal_posterior(mixing, top, spreads):
    prior = Prior(np.zeros(3), np.ones(3), np.array([-9.0, -9, 2]), np.array([9.0, 9, 2]))
    found = most_probable(Normal(mixing), prior, [np.zeros(3)])
    assert_allclose(found, top, atol=0.02)
    chain = draws(Normal(mixing), prior, found, 2, np.random.default_rng(0))
    assert_allclose(np.std([next(chain) for _ in range(500)], axis=0), spreads, rtol=0.15)
