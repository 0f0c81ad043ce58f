"""The heavier groups that ArviZ's plots and checks need."""

from dataclasses import replace

import numpy as np
import xarray as xr

from bayesrl.arguments import checked_count, checked_seed
from bayesrl.checks.prior_sensitivity import stated_log_priors
from bayesrl.engine.mixed import AnyLikelihood
from bayesrl.errors import BayesrlError
from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.results.coded import term_sets, with_coded
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.results.posterior import name_draws
from bayesrl.simulation.populations import draw_effects, draw_groups
from bayesrl.stats.psis import untied

# Draws times choices. Each takes 12 bytes.
MAX_CELLS = 300_000_000
_NAME, _DIMS = "choices", ("chain", "draw", "choices_row")


def to_arviz(fit: Fit, draws: int = 1000, seed: int | None = None) -> xr.DataTree:
    """Give a fit's draws with every group that ArviZ works on.

    Parameters
    ----------
    fit : Fit
    draws : int
        How many to keep, evenly spaced and over all chains.
    seed : int, optional
        By default the fit's.

    Returns
    -------
    DataTree
        ``posterior``, ``prior``, ``log_prior`` (of the group level), and the variable ``choices``
        of `pymc_choices` in ``observed_data``, ``log_likelihood``, ``posterior_predictive`` and
        ``prior_predictive``. Here ``arviz.loo`` leaves out a trial. The fit itself is unchanged.
    """
    hierarchy, trials, whole = fit.hierarchy, fit.trials, fit.draws
    chains, length = whole.group.shape[:2]
    count = min(checked_count("draws", draws, 25 * chains) // chains, length)
    rows, picks = np.flatnonzero(trials.scored), np.arange(count) * length // count
    if chains * count * len(rows) > MAX_CELLS:
        raise BayesrlError(
            f"{chains * count:,} draws of {len(rows):,} choices would not fit in memory. "
            f"Ask for draws={MAX_CELLS // len(rows)} or fewer."
        )
    rng = np.random.default_rng([checked_seed(fit.settings.seed if seed is None else seed), 2])
    group = draw_groups(hierarchy, chains * count, rng)
    assigned = fit.assigned().reshape(whole.effects.shape)[:, picks]
    stages = {
        "posterior": Draws(whole.group[:, picks], whole.effects[:, picks]),
        "prior": Draws(group[None], draw_effects(hierarchy, group, rng)[None]),
    }
    played = stages | {"posterior": replace(stages["posterior"], effects=assigned)}
    likelihood, groups = hierarchy.likelihood(), {}
    for name, own in stages.items():
        groups[name] = with_coded(name_draws(hierarchy, own), hierarchy, own)
        groups[f"{name}_predictive"] = _by_choice(likelihood, played[name], rng)
    groups["log_likelihood"] = _by_choice(likelihood, played["posterior"], None)
    groups["observed_data"] = xr.Dataset({_NAME: (_DIMS[2], trials.choice[rows])}, {_DIMS[2]: rows})
    densities, posterior = (
        stated_log_priors(hierarchy, stages["posterior"].group),
        groups["posterior"],
    )
    groups["log_prior"] = xr.Dataset(
        {
            name: posterior[name].copy(data=densities[..., own if dim else own[0]])
            for name, (dim, own) in term_sets(hierarchy).items()
        }
    )
    return xr.DataTree.from_dict(groups)


def _by_choice(
    likelihood: AnyLikelihood, draws: Draws, rng: np.random.Generator | None
) -> xr.Dataset:
    """Draw each free choice or, without a generator, score it."""
    trials, shape = likelihood.trials, draws.effects.shape[:2]
    rows, ends = np.flatnonzero(trials.scored), trials.n_choices.cumsum()
    values = np.empty((shape[0] * shape[1], len(rows)), np.int16 if rng else float)
    for s, end in enumerate(ends):
        points = np.concatenate(draws.effects[:, :, s])
        own = (
            likelihood.drawn_choices(s, points, rng)[0]
            if rng
            else untied(likelihood.pointwise(s, points))
        )
        values[:, end - trials.n_choices[s] : end] = own[trials.scored[trials.rows(s)]].T
    coords = dict(zip(_DIMS, [*map(np.arange, shape), rows], strict=True))
    return xr.Dataset({_NAME: (_DIMS, values.reshape(*shape, -1))}, coords)
