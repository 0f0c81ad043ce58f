"""Finding the parameters about which the data said next to nothing."""

import numpy as np
from scipy.special import softmax

from bayesrl.engine.evaluation import without_their_rewards
from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.modeling.mixture import personal
from bayesrl.modeling.priors import Prior

# A posterior that keeps more than this share of its prior's width has learned little.
_GROUP_SHARE, _SUBJECT_SHARE = 0.7, 0.6
_PRIOR_DRAWS = 4000
_LIKELIHOOD_DRAWS = 32


def find_uninformed(
    hierarchy: Hierarchy, group: np.ndarray, effects: np.ndarray, followers: np.ndarray
) -> list[str]:
    """Name the parameters whose estimates only repeat the prior, from [draw, ...] arrays.

    Choices at chance are explained both by a choice rule that ignores values and by values that
    never move. The posterior then leaves the prior, though it says nothing about learning.
    ``followers`` is the expected number of subjects who follow each component.
    """
    model, rng = hierarchy.model, np.random.default_rng(0)
    at_chance = bool(model.free) and _at_chance(hierarchy, effects)
    found, lacking = [], without_their_rewards(model, hierarchy.trials)
    for p in personal(model):
        part, declared = model.origins[p.name]
        choosing = declared.name in [q.name for q in part.choice.parameters]
        unused = followers[model.components.index(part)] < 1
        mu = p.median_prior.draw(rng, _PRIOR_DRAWS)
        spread = 0 if p.shared else Prior.parse(p.sigma).draw(rng, _PRIOR_DRAWS)
        own = hierarchy.average_effect(p.name, effects)
        posterior = group[:, hierarchy.terms_of(p.name, "coefficient")[0]]
        lowest, highest = np.quantile(mu, [0.1, 0.9])
        like_prior = (
            lowest < np.median(posterior) < highest
            and _width(posterior) > _GROUP_SHARE * _width(mu)
            and np.median(_width(own)) > _SUBJECT_SHARE * _width(rng.normal(mu, spread))
        )
        if like_prior or unused or p in lacking or (at_chance and not choosing):
            found.append(p.name)
    if model.shares:
        weights = [np.array([p.median_prior.draw(rng, _PRIOR_DRAWS) for p in model.shares]).T]
        weights.append(
            group[:, [hierarchy.terms_of(p.name, "coefficient")[0] for p in model.shares]]
        )
        before, after = (_width(softmax(x, axis=1)) for x in weights)
        found += [
            p.name for p, x in zip(model.shares, after / before, strict=True) if x > _GROUP_SHARE
        ]
    return found


def _width(draws: np.ndarray) -> np.ndarray:
    return np.diff(np.quantile(draws, [0.1, 0.9], axis=0), axis=0)[0]


def _at_chance(hierarchy: Hierarchy, effects: np.ndarray) -> bool:
    """Tell whether the fit beats even odds by no more than fitting noise does."""
    trials, likelihood = hierarchy.trials, hierarchy.choices_alone().likelihood()
    points = effects[:: max(1, len(effects) // _LIKELIHOOD_DRAWS)]
    fitted = likelihood.totals(points.swapaxes(0, 1)).mean(axis=1).sum()
    offered = trials.n_offered[trials.scored]
    return bool(fitted + np.log(offered).sum() < 2 + np.sqrt(trials.n_subjects))
