"""The sections of a report on recovery, planning or calibration."""

from functools import partial

import pandas as pd

from bayesrl.reporting.figures import studies as figures
from bayesrl.reporting.figures.studies import NAMES
from bayesrl.reporting.file_names import file_stems
from bayesrl.reporting.page import Block, Plot, Section
from bayesrl.reporting.tables import MODEL, Column, Table, significant, yes_no
from bayesrl.studies.calibration import LEVEL, RANKED_DRAWS, Calibration
from bayesrl.studies.model_recovery import CRITERIA, Level, ModelRecovery
from bayesrl.studies.planning import DesignPlan
from bayesrl.studies.recovery import METHODS, ParameterRecovery
from bayesrl.wording import count, series

_QUANTITY, _CRITERION = Column("Quantity"), Column("Criterion")
_LEVELS: dict[Level, str] = {"study": "whole studies", "subject": "single subjects"}


def parameter_recovery(study: ParameterRecovery) -> Section:
    """Say how well each parameter is recovered."""
    summary, pairs = study.summary().reset_index(), study.trade_offs()
    section = Section("Parameter recovery")
    columns = {"model": MODEL, "level": Column("Level"), "quantity": _QUANTITY}
    columns |= {"method": Column("Method"), "correlation": Column("r", "z.2f")}
    columns |= {"bias": Column("Bias", significant), "rmse": Column("RMSE", significant)}
    columns |= {"coverage": Column("Coverage", ".0%")}
    caption = (
        "Subjects' parameters are on their own scale, and r is the median of the studies' own "
        "correlations between true and estimated values. The group is on the link scale, and r "
        "is across studies. Coverage is the share of 95% intervals that hold the truth."
    )
    section.blocks.append(Table("recovery", "Recovery", caption, summary, columns, main=True))
    for model, stem in file_stems(study.table["model"].unique()).items():
        own = summary[summary["model"].eq(model) & summary["level"].eq("subject")]
        if own.empty:
            continue
        scores = [
            f"{row.correlation:.2f} for {row.quantity}"
            for row in own[own["method"] == "hierarchical"].itertuples()
        ]
        section.findings.append(
            f"Under {model}, subjects' estimates correlate with the truth at {series(scores)}."
        )
        caption = "A dot is a subject of one of the studies. On the line, the estimate is exact."
        draw = partial(figures.plot_recovery, study, model)
        section.blocks.append(Plot(f"recovery_{stem}", f"Estimates under {model}", caption, draw))
        if pairs["model"].eq(model).any():
            caption = "A slanted cloud means that one parameter can stand in for the other."
            draw = partial(figures.plot_trade_offs, study, model)
            title = f"Trade-offs under {model}"
            section.blocks.append(Plot(f"trade_offs_{stem}", title, caption, draw))
    if len(pairs):
        columns = {"model": MODEL, "first": Column("Parameter"), "second": Column("With")}
        columns |= {method: Column(NAMES[method], "z.2f") for method in METHODS}
        caption = "The correlation between subjects' errors in two parameters."
        section.blocks.append(Table("trade_offs", "Trade-offs", caption, pairs, columns))
    section.blocks.append(Table("estimates", "Every estimate", "", study.table))
    return section


def model_recovery(study: ModelRecovery) -> Section:
    """Say how often the true model wins."""
    section = Section("Model recovery")
    for criterion in CRITERIA:
        found = study.confusion(criterion)
        rates = [f"{found.loc[name, name]:.0%} of {name}'s studies" for name in found]
        section.findings.append(f"By {NAMES[criterion]}, the true model won {series(rates)}.")
    for level, what in _LEVELS.items():
        caption = (
            "Left: how often each model wins when the row's is true. Right: how likely each is to "
            "be true when the column's wins, if all were equally likely beforehand."
        )
        draw = partial(figures.plot_confusion, study, level)
        section.blocks.append(Plot(f"confusion_{level}", f"Classifying {what}", caption, draw))
    matrices = {
        (level, name): pd.DataFrame(
            {
                "confusion": study.confusion(name, level).stack(),
                "inversion": study.inversion(name, level).stack(),
            }
        )
        for level in _LEVELS
        for name in CRITERIA
    }
    data = pd.concat(matrices, names=["level", "criterion"]).reset_index()
    columns = {"level": Column("Level"), "criterion": _CRITERION}
    columns |= {"true": Column("True"), "best": Column("Best")}
    columns |= {"confusion": Column("P(best | true)", ".2f")}
    columns |= {"inversion": Column("P(true | best)", ".2f")}
    caption = "LOO leaves out one subject at a time. BIC is summed over subjects' own best fits."
    section.blocks.append(Table("confusion", "Confusion and inversion", caption, data, columns))
    section.blocks.append(Table("scores", "Every score", "", study.table))
    if doubtful := (~study.table["reliable"]).sum():
        section.blocks.append(
            f"{doubtful:,} of {len(study.table):,} LOO scores have a high Pareto k. They are used "
            "as they are, as in a comparison of real data."
        )
    return section


def design_plan(study: DesignPlan) -> Section:
    """Say how the chance of success grows with the study."""
    table, effect = study.summary().reset_index(), study.effect
    aim, caption = "picking the true model by LOO", "Success is the true model's scoring best."
    if effect:
        aim = f"detecting a difference in {effect.parameter} of {effect[1]:g} against {effect[2]:g}"
        caption = "Success is a 95% interval of the groups' difference on the true side of zero."
    deciding = table[table["criterion"] != "bic"].groupby(["subjects", "trials"])["chance"].min()
    sizes = [
        f"{chance:.0%} with {subjects} subjects and {trials} trials"
        for (subjects, trials), chance in deciding.iloc[sorted({0, len(deciding) - 1})].items()
    ]
    worst = ", for the model with the lowest," if len(study.scenarios) > 1 else ""
    columns = {"criterion": _CRITERION, "model": Column("True model")}
    columns |= {name: Column(name.title(), ",") for name in ("subjects", "trials")}
    columns |= {"chance": Column("Chance", ".0%"), "lower": Column("2.5%", ".0%")}
    columns |= {"upper": Column("97.5%", ".0%")}
    columns |= {name: Column(name.title(), ",") for name in ("replicates", "unconverged", "failed")}
    caption += " Intervals show the error from the number of replicates."
    blocks: list[Block] = [
        Plot("plan", "The chance of success", caption, partial(figures.plot_plan, study)),
        Table("plan", "The chance of success", caption, table, columns, main=True),
    ]
    return Section("Design planning", blocks, [f"The chance of {aim}{worst} is {series(sizes)}."])


def calibration(study: Calibration) -> Section:
    """Say whether the ranks are uniform."""
    table = study.summary().reset_index()
    wrong = [f"{row.quantity} ({row.model})" for row in table[~table["uniform"]].itertuples()]
    finding = f"The ranks of all {count(len(table), 'quantity', 'quantities')} pass as uniform."
    if wrong:
        finding = f"Calibration failed: ranks are not uniform for {series(wrong)}."
    section = Section("Calibration", findings=[finding])
    caption = (
        f"Each true value is ranked among {RANKED_DRAWS} posterior draws. A correct sampler keeps "
        f"all of a model's lines inside their bands in at least {1 - LEVEL:.0%} of runs."
    )
    for model, stem in file_stems(study.table["model"].unique()).items():
        draw = partial(figures.plot_ranks, study, model)
        section.blocks.append(Plot(f"ranks_{stem}", f"Ranks under {model}", caption, draw))
    columns = {"model": MODEL, "quantity": _QUANTITY, "p": Column("p", ".3f")}
    columns |= {"p_adjusted": Column("Adjusted p", ".3f"), "uniform": Column("Passes", yes_no)}
    caption = "The adjusted p allows for the number of a model's quantities (Bonferroni)."
    section.blocks.append(Table("calibration", "Uniformity", caption, table, columns, main=True))
    section.blocks.append(Table("ranks", "Every rank", "", study.table))
    return section
