"""The answer, in plain sentences."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesrl.analysis.findings import Analysis
from bayesrl.comparison.benchmark import guessing_score
from bayesrl.comparison.by_person import Split, alike_text
from bayesrl.comparison.leads import MIN_DIFFERENCE, Lead
from bayesrl.comparison.loo import Unit, elpd
from bayesrl.wording import people, series

# Standard errors of elpd differences are too small in small samples (Sivula et al. 2025).
FEW_PEOPLE = 20


def target(analysis: Analysis, unit: Unit) -> str:
    """Say what is predicted."""
    if unit == "subject":
        return f"a new person's choices{' and times' if analysis.scores_times else ''}"
    return f"one more choice{' and its time' if analysis.scores_times else ''} by a known person"


def what_is_scored(analysis: Analysis) -> list[str]:
    """Say so where response times are modelled and not scored."""
    timed = [name for name, model in analysis.models.items() if model.timed]
    if analysis.scores_times or not timed:
        return []
    return [
        f"The models are compared on their predictions of the choices alone. Response times inform "
        f"the fit of {series(timed)}, and are not scored, since not every model has the same ones."
    ]


def contenders(table: pd.DataFrame) -> list[str]:
    """Name the best model, and those that it does not clearly beat."""
    return list(table.index[~table["clear"]])


def headline(analysis: Analysis, twists: Sequence[str] = ()) -> str:
    """Say which model predicts best, or that none clearly does."""
    leaders = contenders(analysis.comparison)
    whose = "simulated choices" if analysis.simulated else "choices"
    whose += " and response times" if analysis.scores_times else ""
    if len(analysis.fits) == 1:
        return f"Only {leaders[0]} was fitted, so there is no comparison."
    if not all(fit.converged for fit in analysis.fits.values()):
        return f"No verdict yet: {leaders[0]} leads, but not every fit converged."
    if len(leaders) > 1:
        return f"There is no clear winner: the {whose} do not separate {series(leaders, 4)}."
    if twists:
        answer = f"Of the models asked for, {leaders[0]} predicts the {whose} best"
        return f"{answer}, but {series(twists)}."
    return f"The {leaders[0]} model predicts the {whose} best."


def points(lead: Lead) -> str:
    """Write a lead's size with its 95% margin."""
    return f"{abs(lead.points):,.0f} ± {lead.margin:,.0f} points"


def findings(analysis: Analysis) -> list[str]:
    """Say by how much, how surely, and for how many people."""
    table, trials = analysis.comparison, analysis.trials
    if len(table) == 1:
        return [accuracy(analysis)]
    best, rival, row = table.index[0], table.index[1], table.iloc[1]
    lead, margin = -row["elpd_diff"], row["margin"]
    low, high = (f"{end:z,.1f}".replace("-", "−") for end in (lead - margin, lead + margin))
    sure = "a clear lead" if table["converged"].all() else "a provisional lead"
    doubtful = "too little to matter" if lead <= MIN_DIFFERENCE else "which could be chance"
    said = [
        f"In predicting {target(analysis, analysis.units[0])}, {best} is ahead of "
        f"{rival if len(table) == 2 else f'the next best, {rival},'} by {lead:z,.1f} points of log "
        f"probability (standard error {row['dse']:,.1f}; 95% interval {low} to {high}), "
        f"{sure if row['clear'] else doubtful}.",
        *what_is_scored(analysis),
    ]
    if trials.n_subjects > 1:
        by_loo = Split.of(analysis.subject_elpd, best, rival)
        said.append(
            f"Of the {people(trials.n_subjects)}, {best} better predicts {by_loo.ahead:,} and "
            f"{rival} {by_loo.behind:,}{_ties(by_loo)}."
        )
    return said


def accuracy(analysis: Analysis) -> str:
    """Say how well the best model predicts a choice."""
    typical, guessing = _probabilities(analysis)
    return (
        f"Under {analysis.ranking[0]}, the option that was chosen has a typical probability of "
        f"{typical:.3f}, where guessing gives {guessing:.3f}."
    )


def split_by_bic(analysis: Analysis) -> str:
    """Say how people divide between the two best models when each is fitted alone."""
    best, rival = analysis.ranking[:2]
    if rival in analysis.alike_by_bic:
        return alike_text(best, [rival])
    split = Split.of(-analysis.bic, best, rival)
    return (
        f"When each is fitted alone, {best} has the better BIC for {split.ahead:,} and "
        f"{rival} for {split.behind:,}{_ties(split)}."
    )


def _ties(split: Split) -> str:
    return f", with {split.tied:,} tied" if split.tied else ""


def _probabilities(analysis: Analysis) -> tuple[float, float]:
    """Give the geometric mean probability of a choice, under the best model and by guessing."""
    best = elpd(analysis.fits[analysis.ranking[0]], analysis.units[0], times=False)
    n = analysis.trials.n_choices.sum()
    return np.exp(best["loo"].sum() / n), np.exp(guessing_score(analysis.trials) / n)


def cautions(analysis: Analysis) -> list[str]:
    """Say where another way of scoring disagrees, or the sample is too small to be sure."""
    best, n, said = analysis.ranking[0], analysis.trials.n_subjects, []
    typical, guessing = _probabilities(analysis)
    if round(typical, 3) <= round(guessing, 3):
        said.append("No model predicts better than guessing.")
    if len(analysis.fits) == 1:
        return said
    by_trial = analysis.comparisons["trial"]
    if by_trial.loc[best, "clear"]:
        said.append(
            f"In predicting {target(analysis, 'trial')}, {by_trial.index[0]} is clearly ahead of "
            f"{best}, by {-by_trial.loc[best, 'elpd_diff']:,.1f} points."
        )
    if analysis.has_bic and (total := analysis.bic.sum())[best] - total.min() > 2:
        said.append(
            f"BIC favours {total.idxmin()} over {best}, by {(total[best] - total.min()) / n:.2f} "
            "a person."
        )
    if n == 1:
        said.append("With one person, the result says nothing about anyone else.")
    elif n < FEW_PEOPLE:
        said.append(f"With only {people(n)}, the standard errors are themselves rough.")
    return said
