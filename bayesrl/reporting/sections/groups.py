"""Groups, conditions, covariates and experiments."""

import math
from functools import partial

import pandas as pd

from bayesrl.analysis.findings import Analysis
from bayesrl.effects.contrasts import contrasts, effect_tests, experiments_differ
from bayesrl.effects.group_behaviour import group_tests
from bayesrl.errors import BayesrlError
from bayesrl.inference.results.fit import Fit
from bayesrl.reporting.figures.effects import MAX_ROWS, draw_contrasts
from bayesrl.reporting.figures.style import looks
from bayesrl.reporting.page import Heading, Items, Plot, Section
from bayesrl.reporting.sections.behaviour import BF_GUIDE, TEST_COLUMNS
from bayesrl.reporting.tables import (
    BF10,
    INTERVAL_COLUMNS,
    MODEL,
    PARAMETER,
    Column,
    Table,
    significant,
)
from bayesrl.stats.bayes_factors import format_bf
from bayesrl.wording import series

# More groups than this make too many pairs to read.
_MOST_GROUPS = 6
_FOREST = (
    "Each row of panels is one parameter, on its own scale. Points are posterior means for the "
    "median person, and lines are 95% intervals. An effect whose line crosses the dashed 0 could "
    "go either way."
)
_WHOLE = "BF10 is for the model with the term on the link scale, over the same model without it."
_SAVAGE_DICKEY = "Savage-Dickey density ratios on the link scale (Wagenmakers et al., 2010)"


def groups(analysis: Analysis) -> Section | None:
    """Report the formulas' effects, whether experiments differ, and the groups' behaviour."""
    section = Section("Groups and effects")
    _add_effects(section, analysis)
    _add_experiments(section, analysis)
    _add_behaviour(section, analysis)
    if any(isinstance(block, Plot) for block in section.blocks):
        section.methods.append(f"Bayes factors for effects on parameters are {_SAVAGE_DICKEY}.")
    return section if section.blocks else None


def _columns_of(fit: Fit) -> set[str]:
    return {name for design in fit.hierarchy.designs for name in design.predictors}


def _add_effects(section: Section, analysis: Analysis) -> None:
    fits = {name: analysis.fits[name] for name in analysis.ranking}
    if not (fits := {name: fit for name, fit in fits.items() if _columns_of(fit)}):
        return
    best = next(iter(fits))
    # Large Bayes factors cost runs of the sampler, so only the best model is given them.
    tables = {name: contrasts(fit, bayes_factors=name == best) for name, fit in fits.items()}
    terms = effect_tests(fits[best])
    predictors = [p for design in fits[best].hierarchy.designs for p in design.predictors.values()]
    section.cautions += dict.fromkeys(p.caution for p in predictors if p.caution)
    caption = _FOREST
    if tables[best].groupby(["parameter", tables[best]["kind"] == "level"]).size().max() > MAX_ROWS:
        caption += f" Each panel shows its first {MAX_ROWS} rows."
    draw = partial(draw_contrasts, tables[best], looks(analysis.fits)[best])
    columns = {"parameter": PARAMETER, "contrast": Column("Level or effect"), **INTERVAL_COLUMNS}
    columns |= {
        "mean": Column("Mean, own scale", significant),
        "p_direction": Column("P(direction)", ".3f"),
        "probit_mean": Column("Mean, link scale", significant),
        "probit_lower": Column("2.5%", significant),
        "probit_upper": Column("97.5%", significant),
        "log_bf10": BF10._replace(heading="BF10, link scale"),
    }
    guide = (
        "The first interval and P(direction), the probability of the likelier sign, are on the "
        "parameter's own scale. The second interval and BF10 are on the link scale, where "
        "effects add. The two can disagree near an end of the range, and for interactions. "
        f"{BF_GUIDE}"
    )
    whole = {"parameter": PARAMETER, "term": Column("Term"), "log_bf10": BF10}
    section.blocks += [
        Heading("Effects on the parameters"),
        Items(fits[best].notes),
        Plot("contrasts", f"Effects under {best}", caption, draw),
        Table("contrasts", f"Effects under {best}", guide, tables[best], columns, main=True),
        Table("effect_tests", "Each term as a whole", _WHOLE, terms, whole, main=True),
    ]
    if len(tables) > 1:
        data = pd.concat(tables, names=["model", None]).reset_index("model")
        title, columns = "Effects under every model", {"model": MODEL} | columns
        section.blocks.append(Table("contrasts_by_model", title, "", data, columns))
    asked = terms[terms["term"] != "experiment"]
    if len(asked) and fits[best].converged:
        said = [
            f"{t} on {p} (BF10 = {format_bf(bf)})"
            for p, t, bf in asked.to_numpy()
            if bf > math.log(3)
        ]
        section.findings.append(
            f"Under {best}, there is evidence for an effect of {series(said)}."
            if said
            else f"Under {best}, no term of a formula has a Bayes factor above 3."
        )


def _add_experiments(section: Section, analysis: Analysis) -> None:
    table = analysis.trials.table
    if not analysis.groups or "experiment" not in table or table["experiment"].nunique() < 2:
        return
    best = analysis.best_with_parameters
    fit = analysis.fits[best]
    if (pooled := "experiment" not in _columns_of(fit)) and analysis.about.quick:
        return
    section.blocks.append(Heading("Do the experiments differ?"))
    if pooled:
        try:
            fit = analysis.by_experiment(best)
        except BayesrlError as error:
            section.blocks.append(f"This could not be tested. {error}")
            return
    if not fit.converged:
        section.blocks.append(f"This could not be tested. {fit.convergence}")
        return
    found = experiments_differ(fit)
    if pooled:
        rows = contrasts(fit, bayes_factors=False).query("term == 'experiment'")
        draw = partial(draw_contrasts, rows, looks(analysis.fits)[best])
        refit = f"{best} was fitted again with a mean for each experiment."
        section.blocks += [
            f"The comparison pools the experiments. To check that, {refit}",
            Plot("experiments", f"The experiments under {best}", _FOREST, draw),
        ]
        section.methods.append(f"To check the pooling of experiments, {refit}")
    columns = {"parameter": PARAMETER, "spread": Column("Spread", significant), **INTERVAL_COLUMNS}
    columns |= {"log_bf10": BF10, "verdict": Column("Verdict")}
    caption = (
        "The spread is the standard deviation of the experiments' values. BF10 is for different "
        "means over one mean; the verdict is undecided between 1/3 and 3."
    )
    title = "Whether the experiments differ"
    section.blocks.append(Table("experiments", title, caption, found.reset_index(), columns, True))
    if len(differ := found.index[found["verdict"] == "differ"]):
        where = (
            series([name for name in differ if name != "all parameters"])
            or "its parameters together"
        )
        said = f"Under {best}, the experiments differ in {where}"
        if pooled:
            section.remarks.append(f"{said}, though the comparison pools them.")
        else:
            section.findings.append(f"{said}.")


def _add_behaviour(section: Section, analysis: Analysis) -> None:
    trials, tables = analysis.trials, {}
    factors = [
        name
        for fit in analysis.fits.values()
        for design in fit.hierarchy.designs
        for name, predictor in design.predictors.items()
        if predictor.levels
    ]
    absent = []
    for name in dict.fromkeys([*factors, "group", "experiment"]):
        if name not in trials.table or (n := trials.table[name].nunique()) < 2:
            continue
        if n > _MOST_GROUPS:
            absent.append(f"{name} has {n:,} levels, too many to test pair by pair here.")
            continue
        try:
            tables[name] = group_tests(trials, name)
        except BayesrlError as error:
            absent.append(f"No test by {name}: {error}")
    if tables or absent:
        section.blocks += [Heading("Behaviour between groups"), *absent]
    if not tables:
        return
    columns = {
        "by": Column("By"),
        "measure": Column("Measure"),
        "group": Column("Group"),
        "other": Column("Against"),
        "mean": Column("Mean", significant),
        "mean_other": Column("Other's mean", significant),
    }
    data = pd.concat(tables, names=["by", None]).reset_index("by")
    caption = (
        f"Two-sample Bayesian t-tests, with no model and no allowance for their number. {BF_GUIDE}"
    )
    strong = (data["log_bf10"] > math.log(10)).sum()
    title, main = "Tests of behaviour between groups", list(tables) != ["experiment"]
    section.blocks += [
        f"Compared by {series(list(tables))}, behaviour shows strong evidence of a difference "
        f"(BF10 above 10) in {strong:,} of {len(data):,} tests.",
        Table("group_tests", title, caption, data, columns | TEST_COLUMNS, main),
    ]
    section.methods.append(
        "Behaviour was compared between groups with two-sample Bayesian t-tests "
        "(Rouder et al., 2009)."
    )
