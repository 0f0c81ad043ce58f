"""The parameters, for the group and for each person."""

from functools import partial

import pandas as pd

from bayesrl.analysis.findings import Analysis
from bayesrl.effects.latents import latents
from bayesrl.engine.evaluation import lacking_text, without_their_rewards
from bayesrl.modeling.mixture import personal
from bayesrl.reporting.figures.parameters import plot_parameters, plot_subjects
from bayesrl.reporting.figures.style import thinning
from bayesrl.reporting.file_names import file_stems
from bayesrl.reporting.page import Plot, Section
from bayesrl.reporting.tables import (
    INTERVAL_COLUMNS,
    MODEL,
    PARAMETER,
    SUBJECT,
    Column,
    Table,
    significant,
)
from bayesrl.wording import series

_MOST_AT_ENDS = 3


def parameters(analysis: Analysis) -> Section | None:
    """Give the estimates of every model that has any."""
    if not any(map(personal, analysis.models.values())):
        return None
    n = analysis.trials.n_subjects
    caption = "Markers are the person's posterior means, and lines are 95% intervals."
    if n > 1:
        caption = (
            "The black marker is the value of the median person in the population, with its 95% "
            "interval. The small dots are the people in the study, at their posterior means."
        )
    caption += f"{thinning(n)} A parameter can have one name in two models and a different scale."
    overview = Plot(
        "parameters", "Parameter estimates", caption, partial(plot_parameters, analysis)
    )
    section = Section("Parameters", [overview, _typical(analysis)])
    best = analysis.best_with_parameters
    pressed = [f"{name}: {x}" for name in analysis.ranking for x in analysis.fits[name].range_ends]
    section.blocks += pressed
    section.remarks += pressed[:_MOST_AT_ENDS]
    if len(pressed) > _MOST_AT_ENDS:
        section.remarks.append(
            f"So do {len(pressed) - _MOST_AT_ENDS} more estimates; see Parameters."
        )
    for name in analysis.groups:
        for parameter in without_their_rewards(analysis.models[name], analysis.trials):
            section.blocks.append(f"{name}: {lacking_text(parameter)}")
        if uninformed := analysis.fits[name].uninformed:
            said = f"The data did not inform {series(uninformed)} in {name}: do not interpret "
            said += "its estimates." if len(uninformed) == 1 else "their estimates."
            section.blocks.append(said)
            if name == best:
                section.remarks.append(said)
    if n > 1:
        caption = (
            "People are in order of their posterior mean (dots), with 95% intervals (lines). Where "
            "the lines are long, the task says little about the person, and the estimate is drawn "
            "towards the group."
        )
        draw = partial(plot_subjects, analysis, best)
        section.blocks.append(Plot("subjects", f"Each person under {best}", caption, draw))
    section.blocks += [*_correlations(analysis), _group(analysis)]
    section.blocks += [
        _people(analysis, name) for name in analysis.ranking if name in analysis.groups
    ]
    subjects = pd.concat(analysis.subjects, names=["model"]).reset_index()
    section.blocks.append(
        Table("subject_estimates", "Every person's posterior summary", "", subjects)
    )
    if analysis.mle:
        mle = pd.concat(analysis.mle, names=["model"]).reset_index()
        section.blocks.append(Table("mle", "Every person's maximum-likelihood fit", "", mle))
    if analysis.about.latents:
        section.blocks += [
            Table(
                f"latents_{stem}",
                f"Values, probabilities and prediction errors on each trial under {name}",
                "Rows are in the input's order.",
                latents(analysis.fits[name]).reset_index(names="row"),
            )
            for name, stem in file_stems(analysis.fits).items()
        ]
    return section


def _typical(analysis: Analysis) -> Table:
    rows = [
        {"model": name, "parameter": p.name, "meaning": p.description, "range": p.range_text}
        | ({"range": "[0, 1]"} if p in analysis.models[name].shares else {})
        | dict(analysis.typical(name, p.name))
        | {"uninformed": p.name in analysis.fits[name].uninformed}
        for name in analysis.ranking
        for p in analysis.fits[name].model.free
    ]
    columns = {
        "model": MODEL,
        "parameter": PARAMETER,
        "meaning": Column("Meaning"),
        "range": Column("Range"),
    }
    caption = "Posterior means and 95% intervals, on each parameter's own scale."
    data = pd.DataFrame(rows)
    data["note"] = data["uninformed"].map({True: "not informed", False: ""})
    columns |= INTERVAL_COLUMNS | {"note": Column("Note")}
    title = "The median person" if analysis.trials.n_subjects > 1 else "The person's parameters"
    return Table("parameters", title, caption, data, columns, main=True)


def _correlations(analysis: Analysis) -> list[Table]:
    data = pd.concat(analysis.groups, names=["model"]).reset_index()
    data["pair"] = data["quantity"].str.extract(r"^correlation\[(.*)\]$")
    if (data := data.dropna(subset="pair")).empty:
        return []
    columns = {"model": MODEL, "pair": Column("Pair"), **INTERVAL_COLUMNS}
    caption = "Correlations across people on the link scale, free of the noise of estimation."
    return [Table("correlations", "Correlated parameters", caption, data, columns, main=True)]


def _group(analysis: Analysis) -> Table:
    data = pd.concat(analysis.groups, names=["model"]).reset_index()
    columns = {"model": MODEL, "quantity": Column("Quantity"), **INTERVAL_COLUMNS}
    columns |= {"r_hat": Column("R-hat", ".3f"), "ess_bulk": Column("Bulk ESS", ",.0f")}
    caption = (
        "Rows named group are on the parameter's own scale. The mean (mu) and the standard "
        "deviation between people (sigma) are on the link scale."
    )
    return Table("group_estimates", "The group level in full", caption, data, columns)


def _people(analysis: Analysis, name: str) -> Table:
    summary, mle = analysis.subjects[name], analysis.mle.get(name)
    data, columns = {}, {"subject": SUBJECT}
    for p in personal(analysis.models[name]):
        for kind, heading in {"mean": p.name, "lower": "2.5%", "upper": "97.5%"}.items():
            data[f"{p.name}_{kind}"] = summary.loc[p.name][kind]
            columns[f"{p.name}_{kind}"] = Column(heading, significant)
        if mle is not None:
            data[f"{p.name}_mle"], columns[f"{p.name}_mle"] = (
                mle[p.name],
                Column("MLE", significant),
            )
    caption = (
        "Posterior means with 95% intervals, and the maximum-likelihood estimate (MLE) from that "
        "person alone. Click a heading to sort."
    )
    if mle is None:
        caption = (
            "Posterior means with 95% intervals, should the person follow that model. They are "
            "blank where that is under 5% likely. Click a heading to sort."
        )
    table = pd.DataFrame(data, analysis.trials.subjects).reset_index()
    return Table("", f"Each person's parameters under {name}", caption, table, columns)
