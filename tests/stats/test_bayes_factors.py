import math

import mpmath as mp
import numpy as np
import pytest

from bayesrl.errors import BayesrlError
from bayesrl.stats.bayes_factors import (
    bic_bf,
    binomial_bf,
    correlation_bf,
    format_bf,
    ttest_bf_from_t,
)


def test_binomial_matches_the_published_figure():
    assert round(binomial_bf(97, 133).bf10) == 195_511


@pytest.mark.parametrize("p", [0.5, 0.9, 1e-9])
@pytest.mark.parametrize(("k", "n"), [(0, 1), (3, 10), (10, 10), (0, 2000), (1900, 2000)])
def test_binomial_matches_exact_sums(k, n, p):
    # A beta distribution's tails are those of a binomial with one more case.
    rate = mp.mpf(p)
    terms = [(1 - rate) ** (n + 1)]
    for j in range(n + 1):
        terms.append(terms[-1] * (n + 1 - j) / (j + 1) * rate / (1 - rate))
    both = mp.beta(k + 1, n - k + 1) / (rate**k * (1 - rate) ** (n - k))
    expected = {
        "two-sided": both,
        "greater": both * mp.fsum(terms[: k + 1]) / (1 - rate),
        "less": both * mp.fsum(terms[k + 1 :]) / rate,
    }
    for alternative, bf in expected.items():
        result = binomial_bf(k, n, p, alternative)
        assert result.log_bf10 == pytest.approx(float(mp.log(bf)), abs=1e-9)


def correlated(r, n):
    noise = np.random.default_rng(n).normal(size=(n, 2))
    x, rest = np.linalg.qr(noise - noise.mean(axis=0))[0].T
    return 5 + 3 * x, r * x + math.sqrt(1 - r * r) * rest


@pytest.mark.parametrize("n", [3, 4, 20, 21, 133, 5000])
@pytest.mark.parametrize("r", [0, -0.35, 0.9, 0.999999])
def test_correlation_matches_the_closed_form(r, n):
    # Jeffreys's exact result, after Euler's transformation so that the series converges.
    n_, square = mp.mpf(n), mp.mpf(r) ** 2
    series = mp.hyp2f1(1.5, 1.5, (n_ + 2) / 2, square)
    log_bf = mp.log(mp.beta(0.5, (n_ + 1) / 2) / 2 * series) + (4 - n_) / 2 * mp.log(1 - square)
    result = correlation_bf(*correlated(r, n))
    assert (result.r, result.n) == pytest.approx((r, n))
    assert result.log_bf10 == pytest.approx(float(log_bf), rel=1e-10, abs=1e-9)


@pytest.mark.parametrize(("r", "n"), [(0.5, 3), (-0.35, 133), (0.99, 30), (0.9, 5000)])
def test_one_sided_correlation_against_the_effect_matches_mpmath(r, n):
    def density(rho):
        series = mp.hyp2f1(0.5, 0.5, n - 0.5, (1 - rho * abs(r)) / 2)
        return (1 - rho**2) ** ((n - 1) / 2) * (1 + rho * abs(r)) ** (1.5 - n) * series

    expected = mp.log(mp.quad(density, [0, 1 / n, min(30 / n, 0.9), 1]) / density(0))
    result = correlation_bf(*correlated(r, n), alternative="less" if r > 0 else "greater")
    assert result.log_bf10 == pytest.approx(float(expected), abs=1e-9)


def test_bic():
    assert bic_bf(122.51, 100).bf10 == pytest.approx(77_000, rel=0.01)
    assert bic_bf(5000, 0).log_bf10 == 2500
    assert (bic_bf(5000, 0).bf10, bic_bf(0, 5000).bf10) == (math.inf, 0)


@pytest.mark.parametrize(
    ("bf", "text"),
    [
        (1, "1.00"),
        (0.09652, "0.0965"),
        (99.97, "100"),
        (195_511.2, "195,511"),
        (9.999e13, "1.00e14"),
        (2.5e-7, "2.50e-7"),
    ],
)
def test_format(bf, text):
    assert format_bf(math.log(bf)) == text


def test_records_read_well():
    assert str(bic_bf(5000, 0)) == "BF10 = 5.45e1085"
    assert str(binomial_bf(97, 133)).startswith("BF10 = 195,511 (two-sided), 97 of 133")
    assert str(ttest_bf_from_t(-2.844863, 133)).startswith(
        "BF10 = 4.53 (two-sided), t(132) = -2.84"
    )
    assert str(correlation_bf(*correlated(0.5, 9), "less")).endswith("(less), r = 0.500, n = 9")


@pytest.mark.parametrize(
    ("test", "arguments", "message"),
    [
        (binomial_bf, (5, 4), "more than"),
        (binomial_bf, (0.7, 10), "whole number"),
        (binomial_bf, (np.nan, 10), "whole number"),
        (binomial_bf, (0, 0), "1 or more"),
        (binomial_bf, (1, 2, 1.0), "between 0 and 1"),
        (correlation_bf, ([1, 2], [2, 1]), "at least 3"),
        (correlation_bf, ([1, 2, 3], [1, 2, np.nan]), "`y` has 1 missing"),
        (correlation_bf, ([1, 2, 3], [4, 4, 4]), "no variance in `y`"),
        (correlation_bf, ([1, 2, 4], [-0.1, -0.2, -0.4]), "straight line"),
        (bic_bf, (np.nan, 1), "finite"),
        (ttest_bf_from_t, (np.inf, 10), "finite"),
        (ttest_bf_from_t, (2, 1), "2 or more"),
    ],
)
def test_unusable_input_is_refused(test, arguments, message):
    with pytest.raises(BayesrlError, match=message):
        test(*arguments)
