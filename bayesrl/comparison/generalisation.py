"""Fitting on one part of a study and scoring on another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesrl.comparison.loo import total_se
from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.trials import Trials
from bayesrl.errors import BayesrlError
from bayesrl.inference.fitting import prepare, sample, vetted, with_structures
from bayesrl.inference.hierarchy import Hierarchy, Structure, build_hierarchy
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.mixture import AnyModel
from bayesrl.modeling.registry import ModelLike
from bayesrl.progress import is_watched
from bayesrl.simulation.populations import draw_effects
from bayesrl.stats.intervals import margin
from bayesrl.wording import listing

_DRAWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Generalisation:
    """Scores on choices that the fits never saw. Print it for the verdict.

    Attributes
    ----------
    table : DataFrame
        A row a model, the best first: its ``log_score``, summed over the test choices; ``diff``
        from the best and ``gain`` over random choice, each with a standard error across subjects
        (``diff_se``, ``gain_se``); and the geometric ``mean_probability`` of a test choice.
    subjects : DataFrame
        Each subject's log score, by model.
    fits : dict of str to Fit
        To the training part.
    """

    table: pd.DataFrame
    subjects: pd.DataFrame
    fits: dict[str, Fit]

    @property
    def verdict(self) -> str:
        """The result in a sentence or two."""
        table, critical = self.table, margin(1, len(self.subjects))
        best = table.iloc[0]
        side = "better" if best["gain"] > 0 else "worse"
        clear = abs(best["gain"]) > critical * best["gain_se"]
        chance = f"{side} than" if clear else "not clearly different from"
        text = f"On the test choices {best.name} is {chance} random choice ({best['gain']:+.1f})."
        if len(table) == 1:
            return text
        rival = table.iloc[1]
        clear = -rival["diff"] > critical * rival["diff_se"]
        return (
            f"{text} It leads {rival.name} by {abs(rival['diff']):.1f} in log score, which is "
            f"{'' if clear else 'not '}a clear difference."
        )

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.table.round(3)}"


def generalisation(
    trials: TrialSource,
    models: Sequence[ModelLike | Fit] | Mapping[str, ModelLike | Fit],
    train: Mapping[str, Any],
    test: Mapping[str, Any] | None = None,
    *,
    formulas: Mapping[str, str] | None = None,
    **sampling: Any,
) -> Generalisation:
    """Fit models to one phase or experiment, and score them on another (Busemeyer & Wang 2000).

    Each test choice is predicted from the person's real history, so values go on being learned,
    but no parameter is informed by a test choice. A person who is not in the training part is
    predicted from the group. Response times inform a model that has them, and are not scored.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    models : list or dict of str, Rule, Model or Fit
        A fit brings its model and its formulas, and is fitted again.
    train : dict
        Columns and their values, such as ``{"phase": "training"}`` or ``{"experiment": [1, 2]}``.
    test : dict, optional
        The same; by default all the other trials.
    formulas : dict of str to str, optional
        As in `fit`, for every other model that has the parameter. An effect that the training part
        cannot show keeps its prior.
    **sampling
        As in `fit`, such as ``seed``.

    Returns
    -------
    Generalisation
    """
    trials, named = read_trials(trials), with_structures(models, formulas)
    if "experiments" in sampling:
        raise BayesrlError("generalisation takes no experiments. Put experiment in a formula.")
    correlated, show = sampling.pop("correlated", False), sampling.pop("progressbar", None)
    settings, (fitted, scored) = (
        Sampling.from_keywords(**sampling),
        split_trials(trials, train, test),
    )
    fits, by_choice = {}, {}
    for name, (model, structure) in named.items():
        structure = replace(structure, correlated=structure.correlated or correlated)
        part, whole = _hierarchies(trials, fitted, model, structure)
        fits[name] = vetted(sample(part, settings, is_watched() if show is None else show))
        by_choice[name] = _log_scores(fits[name], whole)[scored]
    subject, scores = trials.subjects[trials.subject_index[scored]], pd.DataFrame(by_choice)
    scores = scores.groupby(subject, sort=False).sum()
    chance = pd.Series(-np.log(trials.n_offered[scored])).groupby(subject, sort=False).sum()
    table = pd.DataFrame({"log_score": scores.sum()})
    for name, baseline in (("diff", scores[scores.sum().idxmax()]), ("gain", chance)):
        gaps = scores.sub(baseline, axis=0)
        table[name], table[f"{name}_se"] = gaps.sum(), gaps.apply(total_se)
    table["mean_probability"] = np.exp(table["log_score"] / scored.sum())
    table = table.sort_values("log_score", ascending=False, kind="stable")
    return Generalisation(table.rename_axis("model"), scores, fits)


def split_trials(
    trials: Trials, train: Mapping[str, Any], test: Mapping[str, Any] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the rows to fit and the choices to score, and refuse an unsound division."""
    fitted = _matching(trials, train)
    scored = (~fitted if test is None else _matching(trials, test)) & trials.scored
    if (fitted & scored).any() or not scored.any():
        raise BayesrlError(
            "The test part must have choices, and none that is in the training part."
        )
    if (fitted & ~np.roll(fitted, 1) & ~trials.new_episode).any():
        raise BayesrlError(
            "The training trials must come first in each episode, because what a person has "
            "learned by then depends on every trial before. Train on the earlier phase."
        )
    return fitted, scored


def _matching(trials: Trials, wanted: Mapping[str, Any]) -> np.ndarray:
    if not isinstance(wanted, Mapping):
        raise BayesrlError("Name a part by its column and value, such as {'phase': 'training'}.")
    rows = np.ones(len(trials), bool)
    for name, values in wanted.items():
        if name not in trials.table:
            raise BayesrlError(f"No column {name!r}. There are {listing(list(trials.table), 30)}.")
        column, listed = trials.table[name].astype("str"), np.ravel(values).astype(str).tolist()
        if absent := sorted(set(listed) - set(column.unique())):
            known = listing(list(column.dropna().unique()))
            raise BayesrlError(f"No trial has {name} = {absent[0]}. The values are {known}.")
        rows &= column.isin(listed).to_numpy()
    return rows


def _hierarchies(
    trials: Trials, rows: np.ndarray, model: AnyModel, structure: Structure
) -> tuple[Hierarchy, Hierarchy]:
    """Give the hierarchy that scores the marked rows, and the same over all the trials."""
    part = prepare(trials.select(rows), model, Structure(correlated=structure.correlated))
    whole = build_hierarchy(trials, part.model, structure)
    if any(design.predictors for design in whole.designs):
        # A formula's columns must be coded as in all the trials, so the rest stay, unscored.
        part = replace(whole, trials=trials.scoring_only(rows))
    return part, whole


def _log_scores(fitted: Fit, hierarchy: Hierarchy) -> np.ndarray:
    """Give each choice's log probability, averaged over the posterior."""
    trials = hierarchy.trials
    group, own = fitted.sampled(_DRAWS)[0], fitted.assigned(_DRAWS)
    effects = draw_effects(hierarchy, group, np.random.default_rng(fitted.settings.seed))
    effects[:, trials.subjects.get_indexer(fitted.trials.subjects)] = own
    likelihood = hierarchy.choices_alone().likelihood()
    totals = [
        logsumexp(likelihood.pointwise(s, effects[:, s]), 1) for s in range(trials.n_subjects)
    ]
    return np.concatenate(totals) - np.log(len(group))
