import numpy as np
import pytest
from scipy import stats

from bayesrl.stats.bridge import bridge


@pytest.mark.parametrize("y", [0.0, 3.0, 6.0])
def test_a_normal_means_predictive_density_and_its_error(y):
    rng, exact = np.random.default_rng(0), stats.norm(0, np.sqrt(2)).logpdf(y)
    found = [
        bridge(*(stats.norm.logpdf(y - mean) for mean in draws))
        for draws in zip(
            rng.normal(y / 2, np.sqrt(0.5), (200, 1000)), rng.normal(size=(200, 400)), strict=True
        )
    ]
    estimates, errors = np.transpose(found)
    assert abs(estimates.mean() - exact) < 4 * estimates.std() / np.sqrt(200)
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.2)


def test_draws_that_rule_the_factor_out_count_as_zeros():
    estimate, _ = bridge(np.zeros(50), np.repeat([0, -np.inf], [30, 70]))
    assert estimate == pytest.approx(np.log(0.3))
