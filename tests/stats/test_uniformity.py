import itertools

import numpy as np
import pytest
from scipy.stats import binom

from bayesrl.stats.uniformity import uniformity_band, uniformity_p


def test_p_is_the_share_of_all_outcomes_that_are_as_extreme():
    n, size = 5, 4
    outcomes = np.array(list(itertools.product(range(size), repeat=n)))
    counts = (outcomes[..., None] <= np.arange(size)).sum(axis=1)
    law = binom(n, np.arange(1, size + 1) / size)
    least = np.minimum(law.cdf(counts), law.sf(counts - 1)).min(axis=1)
    for i in range(0, len(outcomes), 17):
        expected = np.mean(least <= least[i] * (1 + 1e-9))
        assert uniformity_p(outcomes[i], size) == pytest.approx(expected)


def test_the_band_holds_uniform_ranks_at_its_level():
    low, high = uniformity_band(500, 100, 0.05)
    counts = np.random.default_rng(0).multinomial(500, [0.01] * 100, 20_000).cumsum(axis=1)
    assert ((counts < low) | (counts > high)).any(axis=1).mean() == pytest.approx(0.05, abs=0.006)


@pytest.mark.parametrize("shape", [(1.4, 1), (2, 2), (0.6, 0.6)])
def test_shifted_narrow_and_wide_ranks_fail(shape):
    ranks = (100 * np.random.default_rng(0).beta(*shape, 500)).astype(int)
    assert uniformity_p(ranks, 100) < 1e-4
