"""Hierarchical Bayesian fits."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayesrl.arguments import by_name
from bayesrl.data.read import read_trials
from bayesrl.data.trials import Trials
from bayesrl.engine.evaluation import fittable
from bayesrl.errors import BayesrlWarning, ConvergenceWarning
from bayesrl.inference.hierarchy import Draws, Hierarchy, build_hierarchy
from bayesrl.inference.hierarchy.formulas import Experiments, Structure
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.sampler.rounds import rounds
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.mixture import AnyModel
from bayesrl.modeling.registry import ModelLike, get_model
from bayesrl.progress import OnProgress, is_watched, progress


def fit(
    trials: Any,
    model: ModelLike,
    *,
    formulas: Mapping[str, str] | None = None,
    experiments: Experiments = "pooled",
    correlated: bool = False,
    progressbar: bool | None = None,
    **sampling: Any,
) -> Fit:
    """Sample the posterior of a model's subject and group parameters.

    Sampling goes on in rounds until every parameter, subjects' included, has R-hat ≤ 1.01 and bulk
    and tail ESS ≥ 400. Longer chains are thinned to the number of draws asked for.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    model : str, Rule, Model or Mixture
        Priors and other settings come with the model; see `get_model`.
    formulas : dict of str to str, optional
        The columns that each parameter depends on, as in ``{"c": "group * visit + age"}``. A column
        that varies within subjects gives each of them their own effect. See `contrasts`. A
        mixture's shares take one as ``{"share": "group"}``.
    experiments : {"pooled", "separate", "partial"}
        One mean for all experiments, a mean for each, or means drawn from a common distribution.
    correlated : bool
        Estimate the correlations among subjects' parameters and condition effects.
    progressbar : bool, optional
        By default there is one in a terminal or notebook.
    **sampling
        seed : int
            Fixes the draws, on any number of cores. By default one is drawn, and recorded.
        sampler : {"default", "nuts"}
            ``"nuts"`` runs nutpie on the PyMC model. It is far slower and can miss a mode.
        draws : int
            A chain; 1,000 by default.
        chains : int
            4 by default.
        cores : int
            All by default.
        max_rounds : int
            The cap: 6 by default, and 3 for NUTS.

    Returns
    -------
    Fit

    Warns
    -----
    ConvergenceWarning
        If the cap is reached first. It names the parameters.
    """
    settings = Sampling.from_keywords(**sampling)
    structure = Structure({} if formulas is None else formulas, experiments, correlated)
    hierarchy = prepare(read_trials(trials), get_model(model), structure)
    return vetted(sample(hierarchy, settings, is_watched() if progressbar is None else progressbar))


def prepare(trials: Trials, model: AnyModel, structure: Structure) -> Hierarchy:
    """Lay out a fit, with every refusal and warning that can come before sampling."""
    hierarchy = build_hierarchy(trials, fittable(trials, model), structure)
    cautions = (p.caution for design in hierarchy.designs for p in design.predictors.values())
    for caution in dict.fromkeys(filter(None, cautions)):
        warnings.warn(caution, BayesrlWarning, stacklevel=3)
    return hierarchy


def with_structures(
    models: Any, formulas: Mapping[str, str] | None
) -> dict[str, tuple[AnyModel, Structure]]:
    """Name some models or fits, each with a fit's own structure or its part of ``formulas``."""
    common = Structure({} if formulas is None else formulas)

    def paired(origin: ModelLike | Fit) -> tuple[AnyModel, Structure]:
        if isinstance(origin, Fit):
            return origin.model, origin.structure
        return (model := get_model(origin)), common.for_model(model)

    named = by_name(models, paired, lambda pair: pair[0].name)
    common.check_owned(model for model, _ in named.values())
    return named


def sample(hierarchy: Hierarchy, settings: Sampling, show: bool = False) -> Fit:
    """Sample in rounds until the fit converges or the cap is reached, without a warning."""
    with progress(hierarchy.model.name, show and settings.sampler != "nuts") as report:
        for count, draws in enumerate(_rounds(hierarchy, settings, show, report), start=1):
            result = Fit.from_draws(hierarchy, settings, draws, count)
            if result.converged:
                break
    return result


def vetted(result: Fit) -> Fit:
    """Pass a fit on, with a warning if it did not converge."""
    if not result.converged:
        warnings.warn(
            f"{result.model.name}: {result.convergence} Do not rely on this fit. Raise max_rounds, "
            "or fix or constrain parameters that the data cannot tell apart.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return result


def _rounds(
    hierarchy: Hierarchy, settings: Sampling, show: bool, report: OnProgress
) -> Iterator[Draws]:
    if not hierarchy.terms:
        shape = (settings.chains, settings.draws)
        return iter([Draws(np.empty((*shape, 0)), np.empty((*shape, *hierarchy.design.shape[:2])))])
    if settings.sampler == "nuts":
        # Importing PyMC takes longer than a default fit does.
        from bayesrl.inference.pymc.nuts import nuts_rounds

        return nuts_rounds(hierarchy, settings, show)
    return rounds(hierarchy, settings, report)
