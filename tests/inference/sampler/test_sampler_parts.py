"""The sampler's pieces, each against plain arithmetic or an exact answer."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, ndtr

import bayesrl
from bayesrl.inference.fitting import prepare
from bayesrl.inference.hierarchy import Draws, Structure
from bayesrl.inference.hierarchy.population import empty_normal, log_prior, log_priors, normals
from bayesrl.inference.sampler.hamiltonian import log_density
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.mixtures import fit_mixtures
from bayesrl.inference.sampler.modes import pieces_of
from bayesrl.inference.sampler.pools import HALF_TURN, MIRROR, THIRD_TURN, rotate
from bayesrl.inference.sampler.proposals import surrogates_for
from bayesrl.inference.sampler.state import Chain
from bayesrl.inference.sampler.surrogates import flat_surrogates
from bayesrl.jit import compiled_in_place
from tests.oracles import loop_log_probabilities, simulated_delta_learners

TABLE = simulated_delta_learners(np.random.default_rng(0), [0.2, 0.5, 0.7] * 2, [1, 2, 1.5] * 2, 40)
TABLE = TABLE.assign(
    experiment=TABLE["subject"] % 3, age=TABLE["subject"] ** 2, half=["a", "b"] * 120
)


def target_of(model="delta", **structure):
    trials = bayesrl.read_trials(TABLE)
    return Target(prepare(trials, bayesrl.get_model(model), Structure(**structure)), 1)


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("model", ["delta", bayesrl.get_model("delta", fixed={"alpha": 0.4})])
def test_pools_estimate_the_marginal_likelihood(model, fitted):
    target, rng = target_of(model), np.random.default_rng(1)
    n = target.n_varying
    group = np.tile(np.repeat([-0.3, np.log(0.6)], n), (400, 1))
    surrogates = flat_surrogates(6, n)
    if fitted:
        surrogates = surrogates_for(target, Draws(group[None], np.empty((1, 0, 6, n))), rng)
    found = target.integrate(surrogates, np.full(6, 4), group, rng).log_marginal
    share = ndtr(stats.norm.ppf((np.arange(200) + 0.5) / 200, -0.3, 0.6))
    alpha = share[:, None] if n == 2 else 0.4
    for (_, rows), estimates in zip(TABLE.groupby("subject"), found.T, strict=True):
        grid = loop_log_probabilities(rows, "delta", alpha, 5 * share, 0.5, 1, "AB").sum(axis=0)
        ratio = np.exp(estimates - logsumexp(grid) + np.log(grid.size))
        assert abs(ratio.mean() - 1) < 4 * stats.sem(ratio)
        assert ratio.std() < 0.2 or not fitted


def test_the_hamiltonian_gradient_is_that_of_the_pools_density():
    priors = {"mu_c": "StudentT(4, 0.2, 1)", "sigma_c": "Gamma(2, rate=3)"}
    priors |= {"sigma_alpha": "LogNormal(0.1, 0.7)", "sigma_effect_c": "InverseGamma(3, 2)"}
    model, rng = bayesrl.get_model("delta", priors=priors), np.random.default_rng(2)
    compiled = compiled_in_place(log_density)
    for correlated in (False, True):
        formulas = {"c": "half", "alpha": "age"}
        target = target_of(model, formulas=formulas, experiments="partial", correlated=correlated)
        population, pools = target.population, target.pools(np.arange(1, 7))
        group, n = rng.normal(0, 0.4, len(target.hierarchy.terms)), target.n_varying
        target.integrate_in(pools, flat_surrogates(6, n), group[None], rng)

        def plain(group, population=population, pools=pools):
            (means,), (factor,) = normals(population, group[None])
            total = log_priors(population, group[None])[0]
            for s, stratum in enumerate(population.stratum):
                own = slice(*pools.first[s : s + 2])
                normal = stats.multivariate_normal(means[stratum], factor @ factor.T)
                densities = normal.logpdf(pools.points[own].swapaxes(1, 2))
                total += logsumexp(pools.log_weight[own] + densities)
            return total

        scratch = (np.zeros((4, len(group))), empty_normal(population), np.zeros((6, n)))
        chain, gradient = (
            Chain(*[np.zeros(1)] * 7, pools, *scratch, None, None),
            np.zeros(len(group)),
        )
        found = compiled(population, chain, group, gradient)
        assert found == pytest.approx(plain(group) + 6 * n * np.log(2 * np.pi) / 2)
        steps = 1e-5 * np.eye(len(group))
        expected = [(plain(group + step) - plain(group - step)) / 2e-5 for step in steps]
        np.testing.assert_allclose(gradient, expected, atol=1e-5)
        assert np.isfinite(log_prior(population, group, gradient))


@pytest.mark.parametrize("turn", [HALF_TURN, THIRD_TURN, MIRROR])
def test_a_rotation_keeps_its_distribution_and_seldom_stays(turn):
    chance, uniforms = np.random.default_rng(3).dirichlet(np.ones(16)), np.arange(0.5, 400) / 400
    blocks, compiled = np.append(np.ones(8), chance).reshape(3, 8), compiled_in_place(rotate)
    moves = [
        np.bincount([compiled(blocks, 1, 3, place, turn, u) - 8 for u in uniforms], minlength=16)
        for place in range(8, 24)
    ]
    np.testing.assert_allclose(chance @ moves / 400, chance, atol=1e-3)
    assert np.count_nonzero(np.diag(moves)) == (turn == MIRROR)


def test_a_mixture_gives_a_small_narrow_mode_a_component_of_its_own():
    rng = np.random.default_rng(4)
    points = np.hstack([rng.normal(0, 1, (2, 900)), rng.normal(6, 0.05, (2, 100))])
    weights = np.repeat([0.99 / 900, 0.01 / 100], [900, 100])
    weight, mean, covariance = (x[0] for x in fit_mixtures(points[None], weights[None], 6, 8))
    spike = mean[:, 0].argmax()
    assert weight[spike] == pytest.approx(0.01, rel=0.01)
    assert np.sqrt(covariance[spike].diagonal()) == pytest.approx([0.05, 0.05], abs=0.015)
    np.testing.assert_allclose(mean[-1], points @ weights, atol=1e-8)


def test_a_bent_ridge_is_cut_into_pieces_that_hug_it():
    rng = np.random.default_rng(0)
    along = rng.normal(size=(4, 1000))
    group = np.stack([along, along**2 + rng.normal(0, 0.2, along.shape)], axis=-1)
    pieces = pieces_of(Draws(group, np.empty((4, 1000, 1, 0))))
    assert sum(piece.share for piece in pieces) > 0.98
    # One normal fitted to the whole ridge would stray from it by a median of 1.2.
    for piece in sorted(pieces, key=lambda piece: -piece.share)[:3]:
        x, y = piece.draw(1000, rng).T
        assert np.median(abs(y - x**2)) < 0.3
