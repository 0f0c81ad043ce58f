"""The hierarchy as a PyMC model, whose variables are those of a fit's posterior."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval
from pymc.logprob.transforms import Transform

from bayesrl.data.read import TrialSource, read_trials
from bayesrl.engine.scan import operate
from bayesrl.inference.fitting import prepare
from bayesrl.inference.hierarchy import Hierarchy, Structure
from bayesrl.inference.hierarchy.formulas import Experiments
from bayesrl.inference.hierarchy.population import correlation_shapes
from bayesrl.inference.pymc.choices import observe
from bayesrl.inference.results.coded import EFFECTS, EFFECTS_DIMS, coded_coordinates, term_sets
from bayesrl.modeling.expression import evaluate, leaf
from bayesrl.modeling.parameters import MedianPrior, Parameter
from bayesrl.modeling.registry import ModelLike, get_model


def pymc_model(
    trials: TrialSource,
    model: ModelLike,
    *,
    formulas: Mapping[str, str] | None = None,
    experiments: Experiments = "pooled",
    correlated: bool = False,
    scan: bool = True,
) -> pm.Model:
    """Build the PyMC model whose posterior `fit` samples, without fitting.

    Parameters
    ----------
    trials, model, formulas, experiments, correlated
        As in `fit`.
    scan : bool
        Whether the likelihood is a PyTensor scan, which JAX can run. Otherwise it is the
        faster compiled code.

    Returns
    -------
    pymc.Model
        Its observed variable is ``choices``; see `pymc_choices`.
    """
    structure = Structure({} if formulas is None else formulas, experiments, correlated)
    return build_pymc_model(prepare(read_trials(trials), get_model(model), structure), scan)


def build_pymc_model(hierarchy: Hierarchy, scan: bool = True) -> pm.Model:
    """Build the model of `pymc_model`."""
    n, coords = hierarchy.n_varying, coded_coordinates(hierarchy)
    with pm.Model(coords=coords | {"subject": hierarchy.trials.subjects}) as model:
        inputs = []
        if hierarchy.effects:
            group = pt.stack(_group_vector(hierarchy))
            values = (hierarchy.design * group[: hierarchy.design.shape[2]]).sum(axis=2)
            if n:
                values = values[:, :n].set(_effects(hierarchy, values[:, :n], group))
            for p in hierarchy.model.free:
                own = _from_link(p, hierarchy.average_effect(p.name, values))
                if p in hierarchy.model.shares:
                    own /= pt.exp(values[:, hierarchy.share_effects]).sum(axis=1)
                pm.Deterministic(p.name, own, dims="subject")
            inputs = [values[:, i] for i in range(len(hierarchy.effects))]
        observe("choices", hierarchy.likelihood(), inputs, scan)
    return model


def _from_link(parameter: Parameter, z: Any) -> Any:
    steps = [parameter.from_link(leaf("input", 0))]
    return evaluate(
        steps, lambda x: z if x.op == "input" else np.float64(x.key), partial(operate, (0, 0))
    )[0]


def _group_vector(hierarchy: Hierarchy) -> list[Any]:
    terms, entries = hierarchy.terms, {}
    for name, (dim, own) in term_sets(hierarchy).items():
        prior = terms[own[0]].prior
        if terms[own[0]].kind == "correlation":
            shapes = correlation_shapes(hierarchy)
            variable = pt.arctanh(2 * pm.Beta(name, shapes, shapes, dims=dim) - 1)
        elif isinstance(prior, MedianPrior):
            variable = _median(name, prior)
        else:
            arguments = {
                key: [terms[j].prior.arguments[key] for j in own] for key in prior.arguments
            }
            arguments = arguments if dim else prior.arguments
            variable = getattr(pm, prior.family)(name, **arguments, dims=dim)
        for i, j in enumerate(own):
            value = variable[i] if dim else variable
            entries[j] = pt.log(value) if terms[j].kind == "scale" else value
    return [
        entries[j] if term.scaled_by is None else entries[j] * pt.exp(entries[term.scaled_by])
        for j, term in enumerate(terms)
    ]


def _median(name: str, prior: MedianPrior) -> Any:
    """Register a group mean whose prior is stated on the parameter's own scale."""
    stated, p, centre = prior.stated, prior.parameter, float(prior.quantiles(0.5))
    whole = getattr(pm, stated.family).dist(**stated.arguments)
    log_mass = np.log(prior.cut.mass / stated.cut().mass)
    ends = [float(end) if np.isfinite(end) else None for end in prior.support]
    return pm.CustomDist(
        name,
        logp=lambda z: pm.logp(whole, _from_link(p, z)) + p.log_slope(z) - log_mass,
        random=lambda rng, size: prior.quantiles(rng.random(size)),
        support_point=lambda variable, size: pt.full_like(variable, centre),
        default_transform=None if ends == [None, None] else Interval(*ends),
    )


def _effects(hierarchy: Hierarchy, mean: Any, group: Any) -> Any:
    """Register the subjects' effects, which a sampler moves as standard normal offsets."""
    n = hierarchy.n_varying
    sigma = pt.exp(group[np.array([effect.sigma for effect in hierarchy.effects[:n]])])
    if not hierarchy.correlated:
        return pm.Normal(EFFECTS, mean, sigma, dims=EFFECTS_DIMS, default_transform=_Offsets())
    entries = (j for j, term in enumerate(hierarchy.terms) if term.kind == "correlation")
    rows = []
    for row in range(n):
        parts, left = [], sigma[row]
        for angle in [group[next(entries)] for _ in range(row)]:
            parts.append(left * pt.tanh(angle))
            left = left / pt.cosh(angle)
        rows.append(pt.stack([*parts, left, *[0.0] * (n - 1 - row)]))
    factor, offsets = pt.stack(rows), _CorrelatedOffsets()
    return pm.MvNormal(EFFECTS, mean, chol=factor, dims=EFFECTS_DIMS, default_transform=offsets)


class _Offsets(Transform):
    """Leaves a normal variable non-centred. The last inputs of its node are its two parameters."""

    name, ndim_supp = "offsets", 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value - inputs[-2]) / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return inputs[-2] + value * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(inputs[-1]) + pt.zeros_like(value)


class _CorrelatedOffsets(Transform):
    """Does the same for a multivariate normal, whose last input is its covariance."""

    name, ndim_supp = "offsets", 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.linalg.solve_triangular(_factor(inputs), (value - inputs[-2]).T, lower=True).T

    def backward(self, value: Any, *inputs: Any) -> Any:
        return inputs[-2] + value @ _factor(inputs).T

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(pt.diag(_factor(inputs))).sum() + pt.zeros_like(value[:, 0])


def _factor(inputs: Any) -> Any:
    return pt.linalg.cholesky(inputs[-1].reshape(inputs[-1].shape[-2:], ndim=2))
