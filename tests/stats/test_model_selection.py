import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesrl.errors import BayesrlError
from bayesrl.stats.model_selection import group_model_selection


def certain(counts):
    """Evidence that leaves no caution about any subject, for which the method is exact."""
    return np.repeat(np.where(np.eye(len(counts)), -150.0, -np.inf), counts, axis=0)


@pytest.mark.parametrize("counts", [(1, 0), (7, 3), (2550, 2450), (0, 5000), (50_200, 50_000)])
def test_two_certain_models_match_the_beta_binomial(counts):
    a, b = np.add(counts, 1)
    risk = special.expit(-sum(counts) * np.log(2) - special.betaln(a, b))
    exceedance = np.array([stats.beta.sf(0.5, a, b), stats.beta.cdf(0.5, a, b)])
    result = group_model_selection(certain(counts))
    assert_allclose(result.frequency, [a / (a + b), b / (a + b)])
    assert_allclose(result.exceedance, exceedance, atol=1e-9)
    assert result.omnibus_risk == pytest.approx(risk)
    assert_allclose(result.protected_exceedance, (1 - risk) * exceedance + risk / 2, atol=1e-9)


@pytest.mark.parametrize("counts", [[3, 1, 0], [1] + [0] * 29, list(range(150, 180))])
def test_many_certain_models_match_the_dirichlet(counts):
    result = group_model_selection(certain(counts))
    shares = np.random.default_rng(0).dirichlet(np.add(counts, 1), 100_000)
    wins = np.bincount(shares.argmax(axis=1), minlength=len(counts)) / len(shares)
    assert_allclose(result.exceedance, wins, atol=4 * np.sqrt(0.25 / len(shares)))
    n, k = sum(counts), len(counts)
    if_equal = stats.multinomial.logpmf(counts, n, np.full(k, 1 / k))
    if_free = stats.dirichlet_multinomial.logpmf(counts, np.ones(k), n)
    assert result.omnibus_risk == pytest.approx(special.expit(if_equal - if_free))


@pytest.mark.parametrize("spread", [0.2, 1, 5])
def test_uncertain_evidence_matches_the_published_iteration(spread):
    evidence = np.random.default_rng(0).normal([0.3, 0, 0, -0.2], spread, size=(25, 4))
    alpha = np.ones(4)
    for _ in range(2000):
        log_share = special.digamma(alpha) - special.digamma(alpha.sum())
        attribution = special.softmax(evidence + log_share, axis=1)
        alpha = 1 + attribution.sum(axis=0)
    expected_log_joint = (attribution * (evidence + log_share)).sum() + special.gammaln(4)
    entropy = special.entr(attribution).sum() + stats.dirichlet.entropy(alpha)
    if_equal = special.logsumexp(evidence, b=1 / 4, axis=1).sum()
    result = group_model_selection(evidence)
    assert_allclose(result.concentration, alpha, rtol=1e-9)
    assert_allclose(result.attribution, attribution, rtol=1e-8)
    assert result.omnibus_risk == pytest.approx(
        special.expit(if_equal - expected_log_joint - entropy)
    )


@given(st.integers(1, 5000), st.integers(2, 30), st.floats(-4, 3), st.integers(0, 99))
def test_solves_its_equation_whatever_the_order_and_offsets(n_subjects, n_models, power, seed):
    rng = np.random.default_rng(seed)
    evidence = 10**power * rng.normal(rng.normal(size=n_models), size=(n_subjects, n_models))
    evidence[:, 1] = evidence[:, 0]
    result = group_model_selection(evidence)
    assert_allclose(result.concentration, 1 + result.attribution.sum(axis=0), rtol=1e-10)
    assert result.frequency[0] == pytest.approx(result.frequency[1])
    moved = group_model_selection(evidence[::-1, ::-1] - 1000 * rng.random((n_subjects, 1)))
    assert_allclose(moved.protected_exceedance[::-1], result.protected_exceedance, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("spread", [0.003, 0.03, 0.3])
def test_converges_for_thousands_of_subjects_and_models_that_are_alike(spread, seed):
    rng = np.random.default_rng(seed)
    result = group_model_selection(spread * rng.normal(rng.normal(size=26), size=(6000, 26)))
    assert_allclose(result.concentration, 1 + result.attribution.sum(axis=0), rtol=1e-10)


def test_recovers_the_frequencies_of_a_simulated_population():
    rng = np.random.default_rng(0)
    means, shares = np.array([-2, 0, 2]), [0.5, 0.3, 0.2]
    data = rng.normal(rng.choice(means, 5000, p=shares))
    result = group_model_selection(stats.norm.logpdf(data[:, None], means))
    assert_allclose(result.frequency, shares, atol=0.04)
    assert_allclose(result.protected_exceedance, [1, 0, 0], atol=1e-9)


@pytest.mark.parametrize(
    "bad", [[1, 2], [[1], [2]], np.empty((0, 2)), [[0, np.nan]], [[0, np.inf]], [[-np.inf] * 2]]
)
def test_unusable_evidence_is_refused(bad):
    with pytest.raises(BayesrlError):
        group_model_selection(bad)
