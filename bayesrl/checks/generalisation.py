"""Fitting on one part of a study and scoring on another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, stdtrit

from bayesrl.arguments import by_name
from bayesrl.checks.comparison import total_se
from bayesrl.checks.simulation.populations import draw_effects
from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.trials import Trials
from bayesrl.errors import BayesrlError
from bayesrl.inference.fitting import fit
from bayesrl.inference.layout import build_hierarchy
from bayesrl.inference.results import Fit
from bayesrl.modeling.registry import ModelLike, get_model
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
        table, critical = self.table, stdtrit(len(self.subjects) - 1, 0.975)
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
    models: Sequence[ModelLike] | Mapping[str, ModelLike],
    train: Mapping[str, Any],
    test: Mapping[str, Any] | None = None,
    **sampling: Any,
) -> Generalisation:
    """Fit models to one phase or experiment, and score them on another (Busemeyer & Wang 2000).

    Each test choice is predicted from the person's real history, so values go on being learned,
    but no parameter is informed by a test choice. A person who is not in the training part is
    predicted from the group.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    models : list or dict of str, Rule or Model
    train : dict
        Columns and their values, such as ``{"phase": "training"}`` or ``{"experiment": [1, 2]}``.
    test : dict, optional
        The same; by default all the other trials.
    **sampling
        As in `fit`, such as ``seed``.

    Returns
    -------
    Generalisation
    """
    trials, named = read_trials(trials), by_name(models, get_model, lambda model: model.name)
    if structured := sampling.keys() & {"formulas", "experiments"}:
        raise BayesrlError(f"generalisation takes no {structured.pop()}: it fits one population.")
    fitted, scored = split_trials(trials, train, test)
    training = trials.select(fitted)
    fits = {name: fit(training, model, **sampling) for name, model in named.items()}
    subject = trials.subjects[trials.subject_index[scored]]
    scores = pd.DataFrame({name: _log_scores(f, trials)[scored] for name, f in fits.items()})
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
    scored = (~fitted if test is None else _matching(trials, test)) & (trials.choice >= 0)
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
        for value in set(listed) - set(column.unique()):
            known = listing(list(column.dropna().unique()))
            raise BayesrlError(f"No trial has {name} = {value}. The values are {known}.")
        rows &= column.isin(listed).to_numpy()
    return rows


def _log_scores(fitted: Fit, trials: Trials) -> np.ndarray:
    """Give each choice's log probability, averaged over the posterior."""
    hierarchy = build_hierarchy(trials, fitted.model, fitted.hierarchy.structure)
    group, own = fitted.sampled(_DRAWS)
    effects = draw_effects(hierarchy, group, np.random.default_rng(fitted.settings.seed))
    effects[:, trials.subjects.get_indexer(fitted.trials.subjects)] = own
    kernel = hierarchy.kernel()
    totals = [logsumexp(kernel.pointwise(s, effects[:, s]), 1) for s in range(trials.n_subjects)]
    return np.concatenate(totals) - np.log(len(group))
