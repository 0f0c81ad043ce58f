"""Each person's most probable parameters under stated priors, and the evidence for the model."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.read import read_trials
from bayesrl.engine.mixed import AnyLikelihood
from bayesrl.errors import BayesrlWarning, ModelError
from bayesrl.inference.fitting import prepare
from bayesrl.inference.hierarchy import Structure, build_hierarchy
from bayesrl.inference.optimising.inputs import ALONE, Inputs
from bayesrl.inference.optimising.mle import best_inputs
from bayesrl.modeling.mixture import single
from bayesrl.modeling.model import Model
from bayesrl.modeling.registry import ModelLike, get_model

# Keeps a parameter this far inside its range, as a share of its input's, when a prior is read.
_INSIDE = 1e-12
# The step on the link scale of the differences that measure curvature.
_STEP = 1e-3
# A density that grows this much between two quantiles near an end grows without limit.
_ENDS, _UNBOUNDED = np.array([[1e-6, 1e-4], [1 - 1e-6, 1 - 1e-4]]), 0.01


def fit_map(trials: Any, model: ModelLike, *, cores: int | None = None) -> pd.DataFrame:
    """Find each subject's most probable parameters, and Laplace's estimate of their evidence.

    Each person has the prior that is stated for a parameter, as in
    ``get_model("delta", priors={"alpha": "Beta(1.1, 1.1)"})``. Without one, they have that of the
    group's median, which by default is even over a bounded range.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    model : str, Rule or Model
    cores : int, optional
        All by default.

    Returns
    -------
    DataFrame
        A row a subject: the parameters at the mode on their own scale; ``nll``, the negative
        log-likelihood, and ``log_prior`` there; ``log_evidence``, which `group_model_selection`
        takes; and ``n_choices``. The evidence is approximated on the link scale, where a mode is
        never at the end of a range.
    """
    hierarchy = prepare(read_trials(trials), get_model(model), Structure())
    trials, model = hierarchy.trials, _within_priors(single(hierarchy.model, ALONE))
    inputs, free = Inputs(trials, model, {}), model.free
    priors = [p.median_prior for p in free]

    def on_link_scale(z: np.ndarray) -> np.ndarray:
        return sum(
            (x.log_density(z) for x, z in zip(priors, z, strict=True)), np.zeros(z.shape[1:])
        )

    def on_own_scale(z: np.ndarray) -> np.ndarray:
        return on_link_scale(z) - sum(p.log_slope(z) for p, z in zip(free, z, strict=True))

    def linked(values: np.ndarray) -> np.ndarray:
        return inputs.linked(values, _INSIDE)

    values = best_inputs(inputs, lambda values: -on_own_scale(linked(values)), cores)
    table = inputs.estimates(values)[0]
    centre = linked(best_inputs(inputs, lambda values: -on_link_scale(linked(values)), cores))
    table = table.assign(
        nll=-inputs.likelihood().totals(values.T[:, None])[:, 0],
        log_prior=on_own_scale(linked(values)),
        log_evidence=_laplace(build_hierarchy(trials, model).likelihood(), on_link_scale, centre),
        n_choices=trials.n_choices,
    )
    table.attrs["model"] = str(model)
    return table


def _within_priors(model: Model) -> Model:
    """Narrow each range to what its prior allows, and refuse what has no mode for each person."""
    ranges = dict(model.ranges)
    for p in model.free:
        if p.shared:
            raise ModelError(f"fit_map fits each person alone, so {p.name} cannot be shared.")
        z = p.median_prior.quantiles(_ENDS)
        outer, inner = (p.median_prior.log_density(z) - p.log_slope(z)).T
        if (outer - inner > _UNBOUNDED).any():
            raise ModelError(
                f"The prior of {p.name}, {p.prior or p.mu}, grows without limit towards an end of "
                "its range, so there is no most probable value. State a prior on its own scale "
                f'that does not, such as {{"{p.name}": "Normal(1, 1)"}}.'
            )
        if p.prior is not None and math.isfinite((ends := p.prior.cut(p.lower, p.upper).ends)[0]):
            ranges[p.name] = ends
    return replace(model, ranges=ranges)


def _laplace(
    likelihood: AnyLikelihood, log_prior: Callable[[np.ndarray], np.ndarray], centre: np.ndarray
) -> np.ndarray:
    """Integrate the normal curve that fits the posterior at ``centre[parameter, subject]``."""
    n, signs = len(centre), np.array(list(product([1, -1], repeat=2)))
    axes = _STEP * np.eye(n)
    steps = [a * one + b * other for one, other in product(axes, repeat=2) for a, b in signs]
    points = centre.T[:, None] + np.array([np.zeros(n), *steps])
    heights = likelihood.totals(points) + log_prior(np.moveaxis(points, 2, 0))
    finite = np.isfinite(heights).all(axis=1)
    heights[~finite] = 0
    bends = heights[:, 1:].reshape(len(points), n, n, 4) @ signs.prod(axis=1) / (4 * _STEP**2)
    curvatures = np.linalg.eigvalsh(-bends)
    usable = (
        finite & (curvatures > 0).all(axis=1) & (not likelihood.model.components[0].choice.greedy)
    )
    if not usable.all():
        warnings.warn(
            f"{likelihood.model.name}: the posterior of {(~usable).sum()} subjects is not smooth "
            "at its mode, so their log_evidence is blank. Compare hierarchical fits instead.",
            BayesrlWarning,
            stacklevel=3,
        )
    volume = np.log(2 * np.pi / np.where(usable[:, None], curvatures, 1)).sum(axis=1) / 2
    return np.where(usable, heights[:, 0] + volume, np.nan)
