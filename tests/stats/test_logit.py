import numpy as np
from scipy.special import expit, log_expit, logsumexp

from bayesrl.stats.logit import Choices, held_out_scores


def test_held_out_scores_are_near_those_under_the_true_group():
    rng, mean, sd = np.random.default_rng(1), np.array([0.8, -0.3]), np.array([0.5, 0.2])
    people, expected, others = [], [], rng.normal(mean, sd, (5000, 2)).T
    for own in rng.normal(mean, sd, (150, 2)):
        x = rng.normal(size=(80, 2))
        x *= np.where(rng.random(80) < expit(x @ own), 1, -1)[:, None]
        closed = np.array([[0.0], [0], [-np.inf]]).repeat(80, axis=1)
        people.append(Choices(np.stack([0 * x, -x, 5 * x]), closed))
        expected.append(logsumexp(log_expit(x @ others).sum(axis=0)) - np.log(5000))
    gaps = held_out_scores(people, rng) - expected
    # Estimating five numbers costs about half a point each.
    assert -6 < gaps.sum() < 2 and abs(gaps).max() < 1
