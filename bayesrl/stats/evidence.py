"""The records that Bayes factor tests return."""

import math
import sys
from dataclasses import dataclass
from typing import Literal

type Alternative = Literal["two-sided", "greater", "less"]


def format_bf(log_bf: float) -> str:
    """Write a Bayes factor to three digits from its natural log, however large or small it is."""
    log10 = log_bf / math.log(10)
    if -3 <= log10 < 6 or not math.isfinite(log10):
        value = 10**log10
        return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")
    exponent = math.floor(log10)
    digits, carry = f"{10 ** (log10 - exponent):.2e}".split("e")
    return f"{digits}e{exponent + int(carry)}"


@dataclass(frozen=True)
class BayesFactor:
    """Evidence for an alternative hypothesis over a null hypothesis.

    Attributes
    ----------
    log_bf10 : float
        Natural log of the Bayes factor; positive values favour the alternative.
    """

    log_bf10: float

    @property
    def bf10(self) -> float:
        """The Bayes factor itself. Beyond 1e308 it is infinite, while ``log_bf10`` stays exact."""
        too_large = self.log_bf10 > math.log(sys.float_info.max)
        return math.inf if too_large else math.exp(self.log_bf10)

    def __str__(self) -> str:
        return f"BF10 = {format_bf(self.log_bf10)}"


@dataclass(frozen=True)
class _DirectedBayesFactor(BayesFactor):
    alternative: Alternative

    def __str__(self) -> str:
        return f"{super().__str__()} ({self.alternative})"


@dataclass(frozen=True)
class TTestBayesFactor(_DirectedBayesFactor):
    """The result of a Bayesian t-test.

    Attributes
    ----------
    t, df : float, int
        The t statistic and its degrees of freedom.
    n : int
        The number of values, of pairs, or of values in both groups together.
    mean : float
        The sample mean or mean difference, before ``mu`` is subtracted. NaN if only t was given.
    effect_size, effect_size_low, effect_size_high : float
        Posterior median and central 95% interval of the standardised effect (Cohen's delta),
        under the alternative.
    """

    t: float
    n: int
    df: int
    mean: float
    effect_size: float
    effect_size_low: float
    effect_size_high: float

    def __str__(self) -> str:
        return (
            f"{super().__str__()}, t({self.df}) = {self.t:.2f}, effect size {self.effect_size:.3g},"
            f" 95% interval [{self.effect_size_low:.3g}, {self.effect_size_high:.3g}]"
        )


@dataclass(frozen=True)
class BinomialBayesFactor(_DirectedBayesFactor):
    """The result of testing ``successes`` out of ``n`` against the rate ``p``."""

    successes: int
    n: int
    p: float

    def __str__(self) -> str:
        return f"{super().__str__()}, {self.successes} of {self.n} against a rate of {self.p:.4g}"


@dataclass(frozen=True)
class CorrelationBayesFactor(_DirectedBayesFactor):
    """The result of testing Pearson's ``r`` of ``n`` pairs against no correlation."""

    r: float
    n: int

    def __str__(self) -> str:
        return f"{super().__str__()}, r = {self.r:.3f}, n = {self.n}"
