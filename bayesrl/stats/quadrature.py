"""Integrals and quantiles of one-dimensional densities that are known only as logarithms."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from bayesrl.errors import BayesrlError
from bayesrl.stats.evidence import Alternative

type LogDensity = Callable[[np.ndarray], np.ndarray]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
# Far enough, in widths of the peak, for a tail that falls only exponentially.
_REACH = 128


def panel_edges(peak: float, width: float, finest: float) -> np.ndarray:
    """Cut the line into panels that double in length away from zero and away from a peak.

    A Bayes factor's integrand has its features in these two places, however far apart they are:
    the likelihood's peak of about the given ``width``, and the prior's peak or a one-sided cut at
    zero, which changes little over a distance of ``finest``.
    """
    reach = abs(peak) + _REACH * width

    def ladder(shortest: float) -> np.ndarray:
        n_rungs = math.ceil(math.log2(reach) - math.log2(shortest)) + 1
        rungs = np.ldexp(shortest, np.arange(n_rungs))
        return np.concatenate([-rungs, [0.0], rungs])

    return np.union1d(ladder(min(finest, width)), peak + ladder(width))


def restrict(
    edges: np.ndarray, alternative: Alternative, prior_below: float = 0.5
) -> tuple[np.ndarray, float]:
    """Keep the panel edges on the alternative's side of zero, and give that side's prior mass."""
    match alternative:
        case "two-sided":
            return edges, 1.0
        case "greater":
            return edges[edges >= 0], 1 - prior_below
        case "less":
            return edges[edges <= 0], prior_below
    raise BayesrlError(
        f"`alternative` must be 'two-sided', 'greater' or 'less', not {alternative!r}."
    )


class Quadrature:
    """Gauss-Legendre integration of ``exp(log_density)`` over the panels between ``edges``."""

    def __init__(self, log_density: LogDensity, edges: np.ndarray) -> None:
        self._log_density = log_density
        self._edges = edges
        log_masses = logsumexp(self._log_terms(edges), axis=1)
        self.log_integral = float(logsumexp(log_masses))
        self._cumulative = np.append(0.0, np.cumsum(np.exp(log_masses - self.log_integral)))

    def _log_terms(self, edges: np.ndarray) -> np.ndarray:
        half = np.diff(edges)[:, None] / 2
        points = edges[:-1, None] + half * (1 + _NODES)
        with np.errstate(divide="ignore"):  # a panel of no length has no mass
            return self._log_density(points) + np.log(half * _WEIGHTS)

    def quantile(self, probability: float) -> float:
        """Find the point below which lies this share of the integral."""
        panel = np.searchsorted(self._cumulative, probability) - 1
        low, high = self._edges[panel : panel + 2]

        def surplus(point: float) -> float:
            if point == high:  # keeps the root bracketed whatever the rounding
                return self._cumulative[panel + 1] - probability
            terms = np.exp(self._log_terms(np.array([low, point])) - self.log_integral)
            return self._cumulative[panel] + terms.sum() - probability

        return brentq(surplus, low, high, xtol=1e-12 * (high - low))
