"""The obvious objections to a winner: a habit, guessers, and what is left unexplained."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesrl.analysis.findings import Analysis
from bayesrl.comparison.benchmark import benchmark_scores, guessing_score
from bayesrl.comparison.leads import Lead
from bayesrl.comparison.loo import elpd
from bayesrl.engine.evaluation import idle_parameters
from bayesrl.engine.likelihood import Likelihood
from bayesrl.errors import BayesrlError, ModelError
from bayesrl.inference.fitting import prepare, sample
from bayesrl.inference.hierarchy import Hierarchy, Structure
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.results.members import LEAST_MEMBERSHIP
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.mixture import AnyModel, personal
from bayesrl.modeling.model import Model
from bayesrl.modeling.registry import get_model, mixture
from bayesrl.modeling.storage import same_model
from bayesrl.progress import substep

GUESSING = "random"
# A winner that clearly falls short of this share of the benchmark's gain leaves much unexplained.
ENOUGH = 0.8
# Only the score of a model with a habit is wanted, and that settles long before its parameters do:
# where no one has a habit, its rate is hardly identified. So it gets a short run, and a full one
# only if the chains leave more than this error in the score.
_SHORT, _MOST_ERROR = {"draws": 250, "max_rounds": 1}, 1.0
# Likewise the mixture with guessing is sampled only until its shares and group means agree.
_ROUNDS, _MOST_R_HAT = (1, 3), 1.05


class WithHabit(NamedTuple):
    """A model as it was asked for, and with perseveration: the same if it has or takes none."""

    name: str
    plain: pd.DataFrame
    habit: pd.DataFrame
    added: bool


@dataclass(frozen=True, eq=False)
class Habit:
    """The winner and any runner-up, each with perseveration."""

    best: WithHabit
    rival: WithHabit | None

    @property
    def challenge(self) -> Lead:
        """The lead over the winner of its rival with perseveration, or else of itself with it."""
        return Lead.of((self.rival or self.best).habit, self.best.plain)

    @property
    def rematch(self) -> Lead:
        """The winner's lead when both have perseveration."""
        return Lead.of(self.best.habit, (self.rival or self.best).habit)


@dataclass(frozen=True, eq=False)
class Guessers:
    """The winner in a mixture with guessing.

    Attributes
    ----------
    probability : Series
        That each subject only guesses.
    lead : Lead or None
        The winner's over the runner-up, when both are fitted to those who can be told from
        guessing.
    estimates : DataFrame
        By parameter: the group's value in the plain fit and the mixture, and whether it ``moved``.
    emptied : list of str
        The components of a winning mixture whose followers are mostly guessers.
    """

    probability: pd.Series
    lead: Lead | None
    estimates: pd.DataFrame
    emptied: list[str]

    @property
    def n_doubtful(self) -> int:
        """The number of subjects who cannot be told from guessing."""
        return int((self.probability >= LEAST_MEMBERSHIP).sum())


class Unexplained(NamedTuple):
    """The gains over guessing of the winner and the benchmark, and the benchmark's lead."""

    winner: float
    benchmark: float
    lead: Lead

    @property
    def is_much(self) -> bool:
        """Whether the winner clearly falls well short."""
        return self.lead.ahead and self.winner < ENOUGH * self.benchmark


def try_habit(analysis: Analysis) -> Habit:
    """Add perseveration to the two leading models."""
    best, *rival = (_with_habit(analysis, name) for name in analysis.ranking[:2])
    return Habit(best, rival[0] if rival else None)


def _with_habit(analysis: Analysis, name: str) -> WithHabit:
    plain = analysis.fits[name]
    try:
        model = get_model(plain.model, perseveration=True, name=f"{name}+perseveration")
    except ModelError:  # it has a stickiness of its own, or a choice rule that takes no bias
        model = plain.model
    own = _own_fit(analysis, plain, model, plain.structure)
    if own:
        scores = elpd(own, times=analysis.scores_times)
    else:
        scores = _scores(analysis, prepare(plain.trials, model, plain.structure))
    return WithHabit(name, analysis.scores(name), scores, added=own is not plain)


def _scores(analysis: Analysis, hierarchy: Hierarchy) -> pd.DataFrame:
    """Sample until the chains agree on the score."""
    for effort in (_SHORT, {}):
        fit = _fitted(analysis, hierarchy, **effort)
        if (error := _error_between_chains(fit)) <= _MOST_ERROR or fit.converged:
            scores = elpd(fit, times=analysis.scores_times)
            each = np.hypot(scores["integration_error"], error / len(scores) ** 0.5)
            return scores.assign(integration_error=each)
    raise BayesrlError(f"The fit of {hierarchy.model.name} did not converge.")


def _error_between_chains(fit: Fit) -> float:
    """Give the standard error of the summed score, from each chain's own."""
    chains = fit.settings.chains
    by_chain = fit.new_subjects.log_likelihood.reshape(fit.trials.n_subjects, chains, -1)
    return float(logsumexp(by_chain, axis=2).sum(axis=0).std(ddof=1) / chains**0.5)


def try_guessers(analysis: Analysis) -> Guessers | None:
    """Set guessers apart from the winner's followers; there is no point if guessing won."""
    best, *rivals = analysis.ranking
    plain, parts = analysis.fits[best], analysis.models[best].components
    if all(map(_guesses, parts)):
        return None
    model = plain.model if any(map(_guesses, parts)) else mixture(*parts, _guesser(plain))
    structure = replace(plain.structure, correlated=False)
    # The winner's parameters come first in the mixture, in the same order.
    names = dict(zip(personal(plain.model), (p.name for p in model.free), strict=False))
    fit = _own_fit(analysis, plain, model, structure) or _mixed(
        analysis, prepare(plain.trials, model, structure), [*names.values()]
    )
    members = fit.membership
    probability = members.loc[:, [_guesses(x) for x in model.components]].sum(axis=1)
    clear = (probability < LEAST_MEMBERSHIP).to_numpy()
    lead = None
    if rivals and 1 < clear.sum() < len(clear):
        # Guessers pull each model's group their way, so both are fitted again without them.
        rest = plain.trials.select(clear[plain.trials.subject_index])
        pair = (analysis.fits[name] for name in (best, rivals[0]))
        lead = Lead.of(*(_scores(analysis, prepare(rest, x.model, x.structure)) for x in pair))
    before, after = (
        x.summary().loc[[f"group_{name}" for name in own], ["mean", "lower", "upper"]]
        for x, own in ((plain, [p.name for p in names]), (fit, names.values()))
    )
    estimates = before.join(after.add_suffix("_apart").set_axis(before.index))
    estimates["moved"] = ~estimates["mean_apart"].between(estimates["lower"], estimates["upper"])
    estimates.index = pd.Index([p.name for p in names], name="parameter")
    followers = plain.membership.sum()
    lost = followers - members.sum()[followers.index]
    emptied = followers.index[(lost > np.maximum(followers / 2, 1)) & (len(parts) > 1)]
    return Guessers(probability, lead, estimates, list(emptied))


def _mixed(analysis: Analysis, hierarchy: Hierarchy, parameters: list[str]) -> Fit:
    """Sample until the chains agree on the shares and on the group's values of these parameters."""
    wanted = [f"group_{name}" for name in [*parameters, *(p.name for p in hierarchy.model.shares)]]
    for rounds in _ROUNDS:
        fit = _fitted(analysis, hierarchy, max_rounds=rounds)
        if (fit.summary().loc[wanted, "r_hat"] <= _MOST_R_HAT).all():
            return fit
    raise BayesrlError("The mixture with guessing did not converge.")


def _guesses(model: Model) -> bool:
    return model.rule.name == GUESSING and not (model.perseveration or model.side_bias)


def _guesser(fit: Fit) -> AnyModel:
    """Guess with the response times of a fit's model, where it has any."""
    like = fit.model.components[0]
    names = ("choice_rule", "time_unit", "deadline", "longest_time") if like.timed else ()
    (model,) = get_model(GUESSING, **{name: getattr(like, name) for name in names}).components
    idle = idle_parameters(Likelihood(fit.trials, model))
    return get_model(model, fixed={p.name: p.from_unit(0.5) for p in idle})


def try_benchmark(analysis: Analysis) -> Unexplained:
    """Score the regression, on the choices alone."""
    trials = analysis.trials
    winner = elpd(analysis.fits[analysis.ranking[0]], times=False)
    benchmark, chance = benchmark_scores(trials, analysis.sampling.seed), guessing_score(trials)
    own, flexible = (scores["loo"].sum() - chance for scores in (winner, benchmark))
    return Unexplained(own, flexible, Lead.of(benchmark, winner))


def _own_fit(analysis: Analysis, plain: Fit, model: AnyModel, structure: Structure) -> Fit | None:
    """Find the user's own fit of a model."""
    fits = (plain, *analysis.fits.values())
    return next((x for x in fits if same_model(x.model, model) and x.structure == structure), None)


def _fitted(analysis: Analysis, hierarchy: Hierarchy, **settings: Any) -> Fit:
    settings |= {"seed": analysis.sampling.seed, "cores": analysis.sampling.cores}
    with substep(f"fitting {hierarchy.model.name}"):
        return sample(hierarchy, Sampling.from_keywords(**settings))
