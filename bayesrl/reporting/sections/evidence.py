"""The evidence: out-of-sample scores, BIC, and how people divide between the models."""

from functools import partial

import pandas as pd

from bayesrl.analysis.findings import Analysis
from bayesrl.comparison.by_person import TIE, Split, alike_text, wins
from bayesrl.comparison.leads import MIN_DIFFERENCE
from bayesrl.comparison.loo import Unit
from bayesrl.reporting.figures.evidence import plot_comparison, plot_subject_evidence
from bayesrl.reporting.page import Heading, Plot, Section
from bayesrl.reporting.sections import verdict
from bayesrl.reporting.tables import MODEL, SUBJECT, Column, Table
from bayesrl.stats.bayes_factors import bic_bf, binomial_bf, format_bf
from bayesrl.wording import count, people

_SCORES = {
    "model": MODEL,
    "elpd": Column("LOO elpd", ",.1f"),
    "se": Column("SE", ",.1f"),
    "elpd_diff": Column("Difference", "z,.1f"),
    "dse": Column("SE of difference", ",.1f"),
    "p": Column("Effective parameters", "z,.1f"),
    "elpd_waic": Column("WAIC elpd", ",.1f"),
    "waic_diff": Column("WAIC difference", "z,.1f"),
}
_NO_BIC = "BIC is left out. It cannot score a mixture, or compare models with and without times."
TIES = f"A person whose two BICs are within {TIE:g} is tied, and counts for neither model."


def evidence(analysis: Analysis) -> Section:
    """Rank the models."""
    several = len(analysis.fits) > 1
    section = Section("Evidence", [], verdict.findings(analysis), verdict.cautions(analysis))
    section.blocks.append(
        "Each model is scored on data that it was not fitted to, so extra parameters earn nothing "
        "by themselves. The score, elpd, is the log probability that it gives to those data; "
        "higher is better. A lead counts as clear when its 95% interval excludes 0 and it exceeds "
        f"{MIN_DIFFERENCE:g} points."
    )
    if several:
        section.blocks.append(verdict.accuracy(analysis))
        caption = (
            "Points are differences from the best model, and lines are their 95% intervals. A "
            "model whose line reaches 0 may be as good as the best."
        )
        draw = partial(plot_comparison, analysis)
        section.blocks.append(Plot("comparison", "How well the models predict", caption, draw))
    section.blocks += [_scores(analysis, unit) for unit in analysis.units]
    section.blocks.append(Heading("Person by person"))
    if several and analysis.trials.n_subjects > 1:
        best, rival = analysis.ranking[:2]
        section.blocks += [verdict.split_by_bic(analysis)] if analysis.has_bic else []
        caption = (
            f"Each bar is one person, in order of size. Above 0, {best} does better; below 0, "
            f"{rival} does. A few tall bars can decide a total, so look at the count as well."
        )
        draw = partial(plot_subject_evidence, analysis)
        section.blocks.append(
            Plot("subject_evidence", "The evidence in each person", caption, draw)
        )
    if "frequency" in analysis.comparison:
        _add_selection(section, analysis)
    section.blocks += [_bic(analysis) if analysis.has_bic else _NO_BIC, _subjects(analysis)]
    people_out = "leaving out one participant, whose parameters were integrated out, or "
    section.methods[:0] = [
        f"Predictive accuracy was estimated by {people_out * ('subject' in analysis.units)}leaving "
        "out one trial, with Pareto-smoothed importance sampling (Vehtari et al., 2017), and by "
        "WAIC (Watanabe, 2010).",
        *verdict.what_is_scored(analysis),
        *_refits(analysis),
    ]
    if analysis.has_bic:
        factor = ", with exp(ΔBIC / 2) as an approximate Bayes factor (Wagenmakers, 2007)"
        section.methods.append(
            "Each participant was also fitted by maximum likelihood and scored by BIC "
            f"(Schwarz, 1978){factor if several else ''}."
        )
    return section


def _refits(analysis: Analysis) -> list[str]:
    names = analysis.fits if "subject" in analysis.units else ()
    if not (n := sum(analysis.scores(name)["refitted"].sum() for name in names)):
        return []
    return [
        f"For {count(n, 'score')}, the participant was too influential for that, so the model was "
        "fitted again without them and the score found by bridge sampling (Meng & Wong, 1996)."
    ]


def _scores(analysis: Analysis, unit: Unit) -> Table:
    caption = {
        "subject": "Each person is left out in turn, and predicted from the group alone.",
        "trial": "Each choice is left out in turn, and predicted from the person's other choices. "
        "Its standard errors treat trials as independent, so they do not extend to other people.",
    }[unit]
    if unit == analysis.units[0]:
        caption += (
            " LOO (leave-one-out) and WAIC are two estimates of the same score, and should agree. "
            "SE is a standard error."
        )
    name = "comparison" if unit == analysis.units[0] else "comparison_by_trial"
    data = analysis.comparisons[unit].reset_index()
    return Table(
        name, f"Predicting {verdict.target(analysis, unit)}", caption, data, _SCORES, main=True
    )


def _add_selection(section: Section, analysis: Analysis) -> None:
    shares = analysis.comparison[["frequency", "protected_exceedance"]]
    data = shares.assign(n_best=wins(analysis.subject_elpd)).reset_index()
    columns = {
        "model": MODEL,
        "n_best": Column("People predicted best", ","),
        "frequency": Column("Expected share of people", ".3f"),
        "protected_exceedance": Column("Probability of being commonest", ".3f"),
    }
    caption = (
        "Random-effects selection lets people differ in the model that they follow. The last "
        "column is the protected exceedance probability. Near-identical models split their people, "
        "and the lead of one over the other is overstated here."
    )
    if tied := analysis.trials.n_subjects - data["n_best"].sum():
        caption += f" The counts leave out {people(tied)} for whom the best models tie."
    title = "How common each model is"
    section.blocks.append(Table("model_selection", title, caption, data, columns, main=True))
    top = shares["frequency"].idxmax()
    share, sure = shares.loc[top]
    (
        section.findings if top in verdict.contenders(analysis.comparison) else section.cautions
    ).append(
        f"If people differ in their model, the commonest is estimated to be {top}, at {share:.0%} "
        f"(protected exceedance probability {sure:.2f})."
    )
    section.methods.append(
        "The leave-one-participant-out scores also entered random-effects model selection "
        "(Stephan et al., 2009; Rigoux et al., 2014)."
    )


def _bic(analysis: Analysis) -> Table:
    bic, best = analysis.bic, analysis.ranking[0]
    lowest, rows = wins(-bic.drop(columns=analysis.alike_by_bic)), []
    for name in analysis.ranking:
        mle = analysis.mle[name]
        row = {"model": name, "mean_bic": bic[name].mean(), "mean_aic": mle["aic"].mean()}
        row |= {"n_lowest": lowest.get(name), "n_on_bound": mle["on_bound"].sum()}
        if name not in (best, *analysis.alike_by_bic):
            row["mean_delta_bic"] = (bic[name] - bic[best]).mean()
            row["log_bf_mean"] = bic_bf(bic[name].mean(), bic[best].mean()).log_bf10
            ahead, behind, tied = Split.of(-bic, best, name)
            row |= {"n_best_wins": ahead, "n_best_loses": behind, "n_tied": tied}
            if ahead + behind > 1:
                row["log_bf_count"] = binomial_bf(ahead, ahead + behind).log_bf10
        rows.append(row)
    columns = {
        "model": MODEL,
        "mean_bic": Column("Mean BIC", ",.2f"),
        "n_on_bound": Column("People at a bound", ",.0f"),
        "mean_delta_bic": Column("Mean ΔBIC", "z,.2f"),
        "log_bf_mean": Column("BF from mean", format_bf),
        "n_best_wins": Column(f"People for {best}", ",.0f"),
        "n_best_loses": Column("People for this model", ",.0f"),
        "n_tied": Column("People tied", ",.0f"),
        "log_bf_count": Column("BF from count", format_bf),
    }
    data = pd.DataFrame(rows)
    caption = "Lower BIC is better. At a bound, an estimate is at an end of its range."
    if len(rows) > 1:
        caption += (
            f" Each later row sets its model against {best}: ΔBIC is its BIC less that of {best}, "
            f"and the Bayes factor (BF) from the mean is the evidence for {best} in the average "
            f"person. {TIES}"
        )
    if analysis.alike_by_bic:
        caption += f" {alike_text(best, analysis.alike_by_bic)}"
    if "log_bf_count" in data:
        caption += " The BF from the count is the evidence that the others do not divide evenly."
    return Table("bic", "Each person fitted alone", caption, data, columns, main=True)


def _subjects(analysis: Analysis) -> Table:
    scores = {"bic": analysis.bic} if analysis.has_bic else {}
    if "subject" in analysis.units:
        scores = {"elpd": analysis.subject_elpd} | scores
    counts = pd.Series(analysis.trials.n_choices, analysis.trials.subjects, name="n_choices")
    data = pd.concat([counts, *(x.add_prefix(f"{kind}_") for kind, x in scores.items())], axis=1)
    columns = {"subject": SUBJECT, "n_choices": Column("Choices", ",")} | {
        f"{kind}_{name}": Column(f"{kind.replace('bic', 'BIC')}, {name}", ",.1f")
        for kind in scores
        for name in analysis.ranking
    }
    caption = "Higher elpd and lower BIC are better. Click a heading to sort."
    return Table("subject_scores", "Each person's scores", caption, data.reset_index(), columns)
