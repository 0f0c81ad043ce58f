"""The hierarchy as a PyMC model, with a scan over trials for its likelihood."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesrl.engine.scan import scan_log_likelihood
from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.inference.hierarchy.population import correlation_shapes


def build_pymc_model(hierarchy: Hierarchy) -> pm.Model:
    """Build the non-centred model.

    Its deterministics ``group`` and ``effects`` are the vectors that `Hierarchy` describes.
    """
    n, effects = hierarchy.n_varying, hierarchy.effects
    coords = {
        "subject": hierarchy.trials.subjects,
        "effect": [effect.name for effect in effects],
        "varying_effect": [effect.name for effect in effects[:n]],
    }
    with pm.Model(coords=coords) as model:
        inputs = []
        if effects:
            group = pm.Deterministic("group", pt.stack(_group_vector(hierarchy)))
            values = (hierarchy.design * group[: hierarchy.design.shape[2]]).sum(axis=2)
            if n:
                offsets = pm.Normal("offsets", dims=("subject", "varying_effect"))
                values = values[:, :n].inc(_deviations(hierarchy, group, offsets))
            values = pm.Deterministic("effects", values, dims=("subject", "effect"))
            inputs = [values[:, i] for i in range(len(effects))]
        pm.Potential("choices", scan_log_likelihood(hierarchy.likelihood(), inputs).sum(axis=0))
    return model


def _group_vector(hierarchy: Hierarchy) -> list[Any]:
    terms, shapes = hierarchy.terms, iter(correlation_shapes(hierarchy))
    entries: dict[int, Any] = {}
    for j in sorted(range(len(terms)), key=lambda j: terms[j].scaled_by is not None):
        term = terms[j]
        # PyMC refuses a slash in a name, and a level of a factor may have one.
        name = term.name.replace("/", "∕")
        if term.kind == "correlation":
            shape = next(shapes)
            entries[j] = pt.arctanh(2 * pm.Beta(name, shape, shape) - 1)
            continue
        value = getattr(pm, term.prior.family)(name, **term.prior.arguments)
        if term.scaled_by is not None:
            value = value * pt.exp(entries[term.scaled_by])
        entries[j] = pt.log(value) if term.kind == "scale" else value
    return [entries[j] for j in range(len(terms))]


def _deviations(hierarchy: Hierarchy, group: Any, offsets: Any) -> Any:
    """Multiply standard normal offsets by the Cholesky factor of Sigma."""
    varying = hierarchy.effects[: hierarchy.n_varying]
    sigma = pt.exp(group[np.array([effect.sigma for effect in varying])])
    if not hierarchy.correlated:
        return offsets * sigma
    entries = (j for j, term in enumerate(hierarchy.terms) if term.kind == "correlation")
    columns = []
    for row in range(len(varying)):
        total, left = 0.0, 1.0
        for column in range(row):
            angle = group[next(entries)]
            total = total + left * pt.tanh(angle) * offsets[:, column]
            left = left / pt.cosh(angle)
        columns.append(total + left * offsets[:, row])
    return pt.stack(columns, axis=1) * sigma
