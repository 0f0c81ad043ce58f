"""Drawing groups from the prior, and new subjects from a group."""

import numpy as np

from bayesrl.engine.mixed import draw_components
from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.inference.hierarchy.population import correlation_shapes, normals, population_of

# A heavy-tailed prior can give an SD whose subjects all sit at the ends of the range anyway.
_LOG_SIGMA_LIMIT = 50


def draw_groups(hierarchy: Hierarchy, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the group vector from its prior: [draw, term]."""
    terms, shapes = hierarchy.terms, iter(correlation_shapes(hierarchy))
    group = np.empty((count, len(terms)))
    for column, term in zip(group.T, terms, strict=True):
        if term.kind == "correlation":
            shape = next(shapes)
            column[:] = np.arctanh((2 * rng.beta(shape, shape, count) - 1) * (1 - 1e-12))
        elif term.kind == "scale":
            limits = np.exp([-_LOG_SIGMA_LIMIT, _LOG_SIGMA_LIMIT])
            column[:] = np.log(term.prior.draw(rng, count).clip(*limits))
        else:
            column[:] = term.prior.draw(rng, count)
    for column, term in zip(group.T, terms, strict=True):
        if term.scaled_by is not None:
            centre = term.prior.args[0]
            column[:] = centre + (column - centre) * np.exp(group[:, term.scaled_by])
    return group


def draw_effects(hierarchy: Hierarchy, group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw new subjects, with the hierarchy's covariates, assigned: [draw, subject, effect]."""
    population, n = population_of(hierarchy), hierarchy.n_varying
    means, factors = normals(population, np.ascontiguousarray(group))
    effects = means[:, population.stratum]
    effects[..., :n] += rng.standard_normal((*effects.shape[:2], n)) @ factors.swapaxes(1, 2)
    if weights := hierarchy.share_effects:
        effects[..., weights] = draw_components(effects[..., weights], rng)
    return effects
