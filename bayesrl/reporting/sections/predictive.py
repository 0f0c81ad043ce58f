"""Predictive checks: whether the models can produce the behaviour."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bayesrl.analysis.findings import REPLICATES, Analysis
from bayesrl.checks.predictive.check import PredictiveCheck, describe_statistic
from bayesrl.checks.predictive.splits import ALL, condition_column
from bayesrl.checks.predictive.statistics import ACCURACY, SHARE, STAYS
from bayesrl.reporting.figures import predictive as figures
from bayesrl.reporting.figures import tasks
from bayesrl.reporting.figures.style import thinning
from bayesrl.reporting.figures.times import plot_times
from bayesrl.reporting.page import Block, Heading, Plot, Section
from bayesrl.reporting.tables import MODEL, Column, Table, significant

_BARS = (
    "The black bar is the observed mean. Coloured points and lines are what each model produces, "
    "with 95% predictive intervals, which the bar should cross."
)


def predictive(analysis: Analysis) -> Section:
    """Set each model's simulated behaviour beside people's."""
    checks = {name: analysis.predictive[name] for name in analysis.ranking}
    check = next(iter(checks.values()))
    kind = "free simulation" if check.method == "free" else "one step ahead"
    opening = (
        "A model can predict better than its rivals and still fail to produce the behaviour, so "
        f"each one replayed the study with people's fitted parameters. {check.description}"
    )
    if len(checks) > len(analysis.leading):
        opening += f" The figures show the {len(analysis.leading)} models that predict best."
    everything = pd.concat({n: c.table for n, c in checks.items()}, names=["model", None])
    blocks: list[Block] = [
        opening,
        _summary(checks, kind),
        *_of_the_task(analysis, check, kind),
        _shares(analysis, check, kind),
        _side_by_side(checks, analysis.leading),
        _curves(analysis, kind),
        *_times(analysis, kind),
        *_by_level(analysis, check),
        Table("predictive", "Every summary, by group and person", "", everything.reset_index(0)),
        *_calibration(analysis),
    ]
    section = Section("Predictive checks", blocks)
    (section.findings if check.passed else section.cautions).append(check.verdict)
    section.methods.append(
        f"Posterior predictive checks (Palminteri et al., 2017) used {REPLICATES} replicates of "
        f"the study under each model in turn. {check.description}"
    )
    return section


def _of_the_task(analysis: Analysis, check: PredictiveCheck, kind: str) -> Iterator[Plot]:
    bars = "Grey bars are observed. Points are what each model produces, with 95% intervals."
    if check.overall["statistic"].isin(STAYS).any():
        caption = (
            f"{bars} A habit stays after a win, whichever the transition. A plan stays after a win "
            "that came by the common transition, and after a failure that came by the rare one."
        )
        draw = partial(tasks.plot_staying, analysis)
        yield Plot("staying", f"Staying by reward and transition, {kind}", caption, draw)
    if check.overall["statistic"].eq(ACCURACY).any():
        by = condition_column(analysis.trials) or ALL
        caption = (
            f"{bars} The curves follow the choice of the option that pays most, over a state's "
            "presentations; the models' have 95% bands."
        )
        title = "Accuracy" if by == ALL else f"Accuracy by {by}"
        yield Plot(
            "accuracy", f"{title}, {kind}", caption, partial(tasks.plot_accuracy, analysis, by)
        )


def _shares(analysis: Analysis, check: PredictiveCheck, kind: str) -> Plot:
    caption = f"{_BARS} Win-stay and lose-shift refer to the last choice among the same options."
    if len(_rates(check)) > figures.MAX_ROWS:
        caption += f" The first {figures.MAX_ROWS} rows are drawn."
    draw = partial(figures.plot_predictive, analysis)
    return Plot("predictive", f"Observed and predicted choices, {kind}", caption, draw)


def _by_level(analysis: Analysis, check: PredictiveCheck) -> Iterator[Plot]:
    for level, rows in check.table.groupby("level", sort=False):
        if level not in (ALL, "subject", condition_column(analysis.trials)):
            caption = f"{_BARS} A miss in only one {level} points to something that sets it apart."
            if rows["unit"].nunique() > figures.MAX_GROUPS:
                caption += f" The first {figures.MAX_GROUPS} are drawn."
            draw = partial(figures.plot_predictive, analysis, level)
            yield Plot(f"predictive_by_{level}", f"Choices in each {level}", caption, draw)
    if analysis.trials.n_subjects > 1:
        n = (check.table["level"].eq("subject") & check.table["statistic"].eq(SHARE)).sum()
        caption = (
            "Each dot is one person's share of choices on one offered set. Dots near the diagonal "
            f"mean that the model captures how people differ.{thinning(n, figures.MAX_POINTS)}"
        )
        draw = partial(figures.plot_subject_predictions, analysis)
        yield Plot("subject_predictions", "Person by person", caption, draw)


def _curves(analysis: Analysis, kind: str) -> Plot:
    caption = (
        "Each panel follows a share of choices, or the reward, through blocks of trials. The black "
        "line is observed; a model that learns as people do keeps it inside its 95% band."
    )
    if len(analysis.leading) > figures.MAX_BANDS:
        caption += f" Only the band of {analysis.leading[0]} is drawn."
    draw = partial(figures.plot_learning_curves, analysis)
    return Plot("learning_curves", f"Learning curves, {kind}", caption, draw)


def _times(analysis: Analysis, kind: str) -> Iterator[Plot]:
    if any(model.timed for model in analysis.models.values()):
        caption = (
            f"{_BARS} Quantiles are each person's own, averaged over people. A better choice is of "
            "the offered option that pays most on average. The last panel follows learning."
        )
        yield Plot("times", f"Response times, {kind}", caption, partial(plot_times, analysis))


def _calibration(analysis: Analysis) -> list[Block]:
    caption = (
        "Options are grouped by the probability that the model gave them, after the person's real "
        "history. On the diagonal, an option given 0.8 is chosen 80% of the time. Grey bars show "
        "how far chance alone would move a point. This is an easier test than free simulation."
    )
    tables = {name: check.calibration for name, check in analysis.one_step.items()}
    data = pd.concat(tables, names=["model", None]).reset_index("model")
    return [
        Heading("One step ahead"),
        Plot("calibration", "Calibration", caption, partial(figures.plot_calibration, analysis)),
        Table("calibration", "Calibration in numbers", "", data),
    ]


def _rates(check: PredictiveCheck) -> pd.DataFrame:
    return check.overall[check.overall["statistic"].isin(figures.RATES)]


def _summary(checks: dict[str, PredictiveCheck], kind: str) -> Table:
    rows = []
    for name, check in checks.items():
        overall = check.judged
        row = {"model": name, "n_summaries": len(overall), "n_missed": overall["misfit"].sum()}
        if not check.passed:
            worst = overall.loc[overall["z"][overall["misfit"]].abs().idxmax()]
            row |= {"clearest_miss": describe_statistic(worst), **worst[["observed", "predicted"]]}
        rows.append(row)
    columns = {
        "model": MODEL,
        "n_summaries": Column("Summaries", ","),
        "n_missed": Column("Missed", ","),
        "clearest_miss": Column("Clearest miss"),
        "observed": Column("Observed", significant),
        "predicted": Column("Predicted", significant),
    }
    caption = (
        "A miss is a gap beyond chance, allowing for the number of summaries. A large study shows "
        "up even small gaps, so judge their size in the figures."
    )
    return Table(
        "predictive_summary", f"Misses, {kind}", caption, pd.DataFrame(rows), columns, True
    )


def _side_by_side(checks: dict[str, PredictiveCheck], shown: list[str]) -> Table:
    rates = {name: _rates(check).set_index(figures.KEYS) for name, check in checks.items()}
    data = next(iter(rates.values()))[["observed"]].assign(
        **{f"predicted_{name}": table["predicted"] for name, table in rates.items()}
    )
    data.insert(0, "summary", [figures.rate_name(*key) for key in data.index])
    columns = {"summary": Column("Summary"), "observed": Column("Observed", significant)}
    columns |= {f"predicted_{name}": Column(name, significant) for name in shown}
    caption = "Means over people, observed and as each model produces them."
    return Table("predictive_shares", "Observed and predicted shares", caption, data, columns, True)
