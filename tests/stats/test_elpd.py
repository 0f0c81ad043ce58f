import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_expit, logsumexp
from scipy.stats import norm

from bayesrl.errors import BayesrlError
from bayesrl.stats.elpd import good_k, pointwise_elpd


def varied_log_lik(n_draws):
    rng = np.random.default_rng(n_draws)
    spread = np.geomspace(0.01, 30, 20)[:, None]
    noise = rng.normal(size=(20, n_draws))
    repeated = np.repeat(noise[:3, : n_draws // 2], 2, axis=1)[:, :n_draws]
    rows = [log_expit(1 + spread * noise), spread * noise - 900]
    return np.vstack([*rows, repeated] if n_draws > 100 else rows)


@pytest.mark.parametrize("n_draws", [40, 224, 226, 4000])
def test_equals_arviz_and_the_waic_formula(n_draws):
    log_lik = varied_log_lik(n_draws)
    before = log_lik.copy()
    log_weights, k = array_stats.psislw(log_lik, r_eff=1, axis=-1)
    lppd = logsumexp(log_lik, axis=1) - np.log(n_draws)
    result = pointwise_elpd(log_lik)
    assert_allclose(result.loo, logsumexp(log_weights + log_lik, axis=1), rtol=0, atol=1e-8)
    assert_allclose(result.pareto_k, k, rtol=0, atol=1e-8)
    assert_allclose(result.lppd, lppd, rtol=0, atol=1e-10)
    assert_allclose(result.waic, lppd - log_lik.var(axis=1, ddof=1), rtol=0, atol=1e-9)
    assert_array_equal(log_lik, before)


def test_matches_exact_leave_one_out_for_a_normal_mean():
    rng = np.random.default_rng(0)
    y = rng.normal(size=30)
    means = rng.normal(y.mean(), 30**-0.5, size=20_000)
    exact = norm.logpdf(y, (y.sum() - y) / 29, np.sqrt(1 + 1 / 29))
    assert_allclose(pointwise_elpd(norm.logpdf(y[:, None], means)).loo, exact, atol=0.02)


@pytest.mark.parametrize("n_draws", [2, 20, 4000])
def test_constant_observations_are_exact(n_draws):
    constants = np.array([0, np.log(0.5), -1234.5])
    result = pointwise_elpd(np.repeat(constants[:, None], n_draws, axis=1))
    assert_array_equal(result, [constants, constants, constants, np.zeros(3)])


@pytest.mark.parametrize("size", [1e-300, 1e-17, 1e-15, 1e-12])
def test_variation_at_the_level_of_rounding_raises_no_alarm(size):
    log_lik = -size * np.random.default_rng(0).lognormal(size=(5, 4000))
    result = pointwise_elpd(log_lik)
    assert_allclose(result.loo, log_lik.mean(axis=1), rtol=0, atol=1e-14)
    assert_array_equal(result.pareto_k, 0)


@pytest.mark.parametrize(
    ("n_low", "low", "k"), [(1000, -3, 0), (3, -1.1, 0), (3, -20, np.inf), (10, -2000, np.inf)]
)
def test_tied_tails_are_left_unsmoothed_and_flagged_if_few_draws_dominate(n_low, low, k):
    log_lik = np.where(np.arange(4000) < n_low, low, -1.0)
    result = pointwise_elpd(log_lik[None])
    assert result.loo[0] == pytest.approx(np.log(4000) - logsumexp(-log_lik))
    assert result.lppd[0] == pytest.approx(logsumexp(log_lik) - np.log(4000))
    assert result.pareto_k[0] == k


def test_impossible_observations():
    log_lik = np.full((2, 100), -np.inf)
    log_lik[0, :50] = 0
    result = pointwise_elpd(log_lik)
    assert_array_equal([result.loo, result.waic, -result.pareto_k], -np.inf)
    assert_allclose(result.lppd, [np.log(0.5), -np.inf])


@pytest.mark.parametrize("bad", [[[0, np.nan]], [[0, np.inf]], [[0.0]]])
def test_unusable_input_is_refused(bad):
    with pytest.raises(BayesrlError):
        pointwise_elpd(bad)


def test_good_k():
    assert [good_k(100), good_k(1000), good_k(4000)] == pytest.approx([0.5, 2 / 3, 0.7])
