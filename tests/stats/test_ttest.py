import math

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from bayesrl.errors import BayesrlError
from bayesrl.stats.bayes_factors import ttest_bf, ttest_bf_from_t


def mixture_log_bf(t, n, df, scale, side=0):
    """Rouder's integral over the prior variance g, a different route from the package's."""

    def integrand(log_g):
        g = mp.exp(log_g)
        spread = 1 + n * g
        ratio = ((df + t**2 / spread) / (df + t**2)) ** (-mp.mpf(df + 1) / 2) / mp.sqrt(spread)
        prior = scale / mp.sqrt(2 * mp.pi * g) * mp.exp(-(scale**2) / (2 * g))
        if not side:
            return ratio * prior
        # Given g, the posterior probability of each sign is a tail of Student's t.
        x = (df + t**2 / spread) / (df + t**2)
        tail = mp.betainc((df + 1) / 2, 0.5, 0, x, regularized=True)
        return ratio * prior * (tail if side * t < 0 else 2 - tail)

    t = mp.mpf(t)
    grid = np.arange(2 * math.log(scale) - 6, 2 * math.log(1 + abs(t) + scale) + 30, 0.25)
    return float(mp.log(mp.fsum(integrand(mp.mpf(point)) for point in grid) / 4))


@pytest.mark.parametrize("scale", [0.01, math.sqrt(2) / 2, 10])
@pytest.mark.parametrize(
    ("t", "n"),
    [(0, 2), (1, 2), (1e6, 2), (-30, 3), (2.5, 20), (200, 5000), (1e6, 5000), (0.1, 10**6)],
)
def test_two_sided_matches_mpmath(t, n, scale):
    expected = mixture_log_bf(t, n, n - 1, scale)
    result = ttest_bf_from_t(t, n, scale=scale)
    assert result.log_bf10 == pytest.approx(expected, rel=1e-12, abs=1e-8)


@pytest.mark.parametrize(("alternative", "side"), [("greater", 1), ("less", -1)])
@pytest.mark.parametrize(("t", "n"), [(1, 2), (1e6, 2), (-2.5, 20), (40, 100), (200, 5000)])
def test_one_sided_matches_mpmath(t, n, alternative, side):
    result = ttest_bf_from_t(t, n, alternative=alternative, scale=1)
    assert result.log_bf10 == pytest.approx(mixture_log_bf(t, n, n - 1, 1, side), abs=1e-8)


@pytest.mark.parametrize(("alternative", "low", "high"), [("two-sided", -4, 5), ("less", -4, 0)])
def test_effect_size_quantiles_match_the_noncentral_t(alternative, low, high):
    def mass(up_to):
        effect = np.linspace(low, up_to, 2001)
        density = stats.nct.pdf(2.2, 11, effect * 12**0.5) * stats.cauchy.pdf(effect, 0, 0.5**0.5)
        return integrate.simpson(density, x=effect)

    result = ttest_bf_from_t(2.2, 12, alternative=alternative)
    quantiles = result.effect_size_low, result.effect_size, result.effect_size_high
    shares = [mass(quantile) / mass(high) for quantile in quantiles]
    assert shares == pytest.approx([0.025, 0.5, 0.975], abs=1e-7)


def test_a_huge_effect_is_as_uncertain_as_the_standard_deviation():
    result = ttest_bf_from_t(1e6, 5000)
    expected = 1e6 / math.sqrt(5000 * 4999) * stats.chi.ppf([0.025, 0.975], 4998)
    assert [result.effect_size_low, result.effect_size_high] == pytest.approx(expected, rel=1e-7)


@given(st.floats(-1e300, 1e300) | st.floats(-10, 10), st.integers(2, 10**9))
def test_the_two_sides_average_to_the_two_sided_test(t, n):
    both, greater, less = (
        ttest_bf_from_t(t, n, alternative=side) for side in ("two-sided", "greater", "less")
    )
    assert np.isfinite([both.log_bf10, greater.log_bf10, less.log_bf10]).all()
    assert both.log_bf10 == pytest.approx(np.logaddexp(greater.log_bf10, less.log_bf10) - np.log(2))
    assert less.effect_size_high < 0 < greater.effect_size_low


def test_designs_match_scipy():
    x, y = np.random.default_rng(0).normal([[1], [0]], size=(2, 18))
    for result, expected, n, effective_n, mean in [
        (ttest_bf(x, mu=0.3), stats.ttest_1samp(x, 0.3), 18, 18, x.mean()),
        (ttest_bf(x, y, paired=True), stats.ttest_rel(x, y), 18, 18, (x - y).mean()),
        (
            ttest_bf(x, y[:12], mu=0.2),
            stats.ttest_ind(x - 0.2, y[:12]),
            30,
            18 * 12 / 30,
            x.mean() - y[:12].mean(),
        ),
    ]:
        assert (result.n, result.df) == (n, expected.df)
        assert (result.t, result.mean) == pytest.approx((expected.statistic, mean))
        log_bf = mixture_log_bf(result.t, effective_n, result.df, 0.5**0.5)
        assert result.log_bf10 == pytest.approx(log_bf, abs=1e-8)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_does_not_matter(unit):
    values = np.array([1.0, 3, 2, 7])
    assert ttest_bf(values * unit).log_bf10 == pytest.approx(ttest_bf(values).log_bf10)


def test_matches_the_bayesfactor_package_on_the_real_data(shared):
    files = sorted((shared / "data" / "worthy2018").glob("*.csv"))
    trials = pd.concat(pd.read_csv(path).assign(file=path.name) for path in files)
    shares = {}
    for code, pair in enumerate(["AB", "CD", "CA", "CB", "AD", "BD"], start=1):
        offered = trials[trials.optSeen == code]
        first = offered.response == "ABCD".index(pair[0]) + 1
        shares[pair] = first.groupby([offered.file, offered.subnum]).mean()
    reference = pd.read_csv(shared / "reference" / "worthy2018_ttests.csv")
    assert len(reference) == 8
    for row in reference.itertuples():
        samples = [shares[pair] for pair in row.test.split("-")]
        result = ttest_bf(*samples, mu=row.against, paired=len(samples) == 2)
        assert (result.mean, result.t) == pytest.approx((row.mean, row.t), abs=5e-5)
        assert result.bf10 == pytest.approx(row.bf10, rel=1e-4)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([[1, np.nan, 2]], {}, "1 missing"),
        ([[1]], {}, "at least 2"),
        ([["a", "b"]], {}, "only numbers"),
        ([[[1, 2], [3, 4]]], {}, "one list"),
        ([[0.1] * 7], {}, "no variance"),
        ([[0, 0]], {}, "no variance"),
        ([[1, 1], [2, 2]], {}, "no variance in either group"),
        ([[100.1, 7.1, 3.1], [100, 7, 3]], {"paired": True}, "no variance in the differences"),
        ([[1, 2], [1, 2, 4]], {"paired": True}, "same order"),
        ([[1, 2]], {"paired": True}, "second measure"),
        ([[1, 2]], {"alternative": "bigger"}, "'greater'"),
        ([[1, 2]], {"scale": 0}, "positive"),
        ([[1, 2]], {"mu": np.nan}, "finite"),
    ],
)
def test_unusable_input_is_refused(samples, options, message):
    with pytest.raises(BayesrlError, match=message):
        ttest_bf(*samples, **options)
