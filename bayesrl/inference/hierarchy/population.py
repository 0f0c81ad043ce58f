"""The hierarchy's prior density in compiled code, up to a constant."""

import math
from typing import NamedTuple

import numpy as np

from bayesrl.inference.hierarchy.terms import Hierarchy
from bayesrl.jit import compiled_in_place
from bayesrl.modeling.parameters import MedianPrior
from bayesrl.modeling.priors import (
    BETA,
    GAMMA,
    INVERSE_GAMMA,
    LOG_NORMAL,
    NORMAL,
    PARTIAL_CORRELATION,
    STUDENT,
    Prior,
)


class Population(NamedTuple):
    """A `Hierarchy` as arrays. Subjects with equal rows of the design form one stratum."""

    design: np.ndarray  # [stratum, effect, coefficient]
    stratum: np.ndarray  # [subject]
    sigma: np.ndarray  # [varying effect]: its entry in the group vector
    first_correlation: int
    family: np.ndarray  # [term]
    # [term]: three arguments, then the lowest and highest value; and, for a prior on a parameter's
    # own scale, the lower end and the width of its range
    prior: np.ndarray
    scaled_by: np.ndarray  # [term]: -1 for none
    weights: np.ndarray  # [component]: the effect that holds its log weight; none for one model


class Normal(NamedTuple):
    """The distribution of subjects' effects at one value of the group vector."""

    mean: np.ndarray  # [stratum, effect]
    factor: np.ndarray  # the lower Cholesky factor of Sigma
    whitener: np.ndarray  # its inverse
    precision: np.ndarray  # the inverse of Sigma


def correlation_shapes(hierarchy: Hierarchy) -> list[float]:
    """Give the symmetric Beta priors on partial correlations that make up an LKJ prior.

    The order is row by row below the diagonal (Lewandowski, Kurowicka & Joe 2009).
    """
    n = hierarchy.n_varying
    terms = [term for term in hierarchy.terms if term.kind == "correlation"]
    columns = [column for row in range(n) for column in range(row)]
    return [term.prior.args[0] + (n - 2 - j) / 2 for term, j in zip(terms, columns, strict=False)]


def population_of(hierarchy: Hierarchy) -> Population:
    """Pack a hierarchy for compiled code."""
    terms, shapes = hierarchy.terms, correlation_shapes(hierarchy)
    design, stratum = np.unique(hierarchy.design, axis=0, return_inverse=True)
    table = np.array([_packed(term.prior) for term in terms]).reshape(-1, 8)
    first_correlation = len(terms) - len(shapes)
    table[first_correlation:, 1] = shapes
    return Population(
        design=np.ascontiguousarray(design, dtype=float),
        stratum=stratum.ravel().astype(np.int64),
        sigma=np.array([e.sigma for e in hierarchy.effects[: hierarchy.n_varying]], np.int64),
        first_correlation=first_correlation,
        family=table[:, 0].astype(np.int64),
        prior=table[:, 1:].copy(),
        scaled_by=np.array([-1 if t.scaled_by is None else t.scaled_by for t in terms], np.int64),
        weights=np.array(hierarchy.share_effects, np.int64),
    )


def _packed(prior: Prior | MedianPrior) -> tuple[float, ...]:
    if isinstance(prior, Prior):
        return *prior.coded, *prior.support, -math.inf, math.inf
    p = prior.parameter
    return *prior.stated.coded, *prior.cut.ends, p.lower, p.upper - p.lower


@compiled_in_place
def log_prior(population: Population, group: np.ndarray, gradient: np.ndarray) -> float:
    """Give the log prior density of the group vector, Jacobians included, and its gradient."""
    total, prior = 0.0, population.prior
    for j in range(len(group)):
        family, x, scale = population.family[j], group[j], population.scaled_by[j]
        a, b, c = prior[j, 0], prior[j, 1], prior[j, 2]
        if family == PARTIAL_CORRELATION:
            total -= 2 * a * math.log(math.cosh(x))
            gradient[j] = -2 * a * math.tanh(x)
            continue
        # The slope of the map onto the scale of the prior, and the slope of that one's logarithm.
        stretch, bend, lower, width = 1.0, 0.0, prior[j, 5], prior[j, 6]
        if width < math.inf:
            total, bend = total - 0.5 * x * x, -x
            stretch = width * math.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
            x = lower + width * 0.5 * math.erfc(-x / math.sqrt(2))
        elif lower > -math.inf or j >= population.design.shape[2]:
            total, stretch, bend = total + x, math.exp(x), 1.0
            x = stretch + (lower if lower > -math.inf else 0)
        if not prior[j, 3] < x < prior[j, 4]:
            return -math.inf
        if scale >= 0:
            total -= group[scale]
            b *= math.exp(group[scale])
        slope, z = 0.0, (x - a) / b
        if family == NORMAL:
            total, slope = total - 0.5 * z * z, -z / b
        elif family == STUDENT:
            total -= 0.5 * (c + 1) * math.log1p(z * z / c)
            slope = -(c + 1) * z / (b * (c + z * z))
        elif family == GAMMA:
            total, slope = total + (a - 1) * math.log(x) - b * x, (a - 1) / x - b
        elif family == INVERSE_GAMMA:
            total, slope = total - (a + 1) * math.log(x) - b / x, (b / x - a - 1) / x
        elif family == LOG_NORMAL:
            z = (math.log(x) - a) / b
            total, slope = total - math.log(x) - 0.5 * z * z, -(1 + z / b) / x
        elif family == BETA:
            total += (a - 1) * math.log(x) + (b - 1) * math.log1p(-x)
            slope = (a - 1) / x - (b - 1) / (1 - x)
        gradient[j] = bend + stretch * slope
    for j in range(len(group)):
        if population.scaled_by[j] >= 0:
            gradient[population.scaled_by[j]] -= 1 + gradient[j] * (group[j] - prior[j, 0])
    return total


def empty_normal(population: Population) -> Normal:
    """Allocate a `Normal` for `set_normal` to fill."""
    n = len(population.sigma)
    return Normal(np.zeros(population.design.shape[:2]), *np.zeros((3, n, n)))


@compiled_in_place
def set_normal(population: Population, group: np.ndarray, normal: Normal) -> float:
    """Fill in the subjects' distribution, and return the log determinant of its factor."""
    design, (means, factor, whitener, precision) = population.design, normal
    for stratum in range(design.shape[0]):
        for d in range(design.shape[1]):
            mean = 0.0
            for k in range(design.shape[2]):
                mean += design[stratum, d, k] * group[k]
            means[stratum, d] = mean
    entry, log_determinant = population.first_correlation, 0.0
    for row in range(len(factor)):
        # What is left of the row's standard deviation, as each partial correlation takes a part.
        left = math.exp(group[population.sigma[row]])
        for column in range(row if entry < len(group) else 0):
            factor[row, column] = left * math.tanh(group[entry])
            left /= math.cosh(group[entry])
            entry += 1
        factor[row, row] = left
        log_determinant += math.log(left)
        for column in range(row + 1):
            remainder = 1.0 if column == row else 0.0
            for k in range(column, row):
                remainder -= factor[row, k] * whitener[k, column]
            whitener[row, column] = remainder / left
    for row in range(len(factor)):
        for column in range(row + 1):
            product = 0.0
            for k in range(row, len(factor)):
                product += whitener[k, row] * whitener[k, column]
            precision[row, column] = precision[column, row] = product
    return log_determinant


def normals(population: Population, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the means [draw, stratum, effect] and Cholesky factors for ``draws[draw, term]``."""
    normal = empty_normal(population)
    means, factors = (np.empty((len(draws), *x.shape)) for x in (normal.mean, normal.factor))
    for draw, group in enumerate(np.array(draws, order="C")):
        set_normal(population, group, normal)
        means[draw], factors[draw] = normal.mean, normal.factor
    return means, factors


def log_priors(population: Population, draws: np.ndarray) -> np.ndarray:
    """Give `log_prior` at each of ``draws[draw, term]``."""
    gradient = np.empty(draws.shape[1])
    return np.array(
        [log_prior(population, group, gradient) for group in np.array(draws, order="C")]
    )
