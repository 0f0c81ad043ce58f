"""Whether the answer survives other starting values, phases and priors, and new conditions."""

from dataclasses import replace

import pandas as pd

from bayesrl.analysis.findings import Analysis, Part
from bayesrl.checks.bic_sensitivity import (
    AS_FITTED,
    BicSensitivity,
    start_is_varied,
)
from bayesrl.checks.prior_sensitivity import prior_sensitivity
from bayesrl.comparison.by_person import Split
from bayesrl.modeling.model import Model
from bayesrl.reporting.page import Heading, Section
from bayesrl.reporting.sections.evidence import TIES
from bayesrl.reporting.tables import MODEL, Column, Table, yes_no
from bayesrl.wording import series


def sensitivity(analysis: Analysis) -> Section | None:
    """Vary the choices that the analysis made."""
    section = Section("Sensitivity")
    if len(analysis.fits) > 1 and analysis.has_bic and not analysis.about.quick:
        _add_specifications(section, analysis)
    if analysis.groups:
        _add_priors(section, analysis)
    if analysis.about.train:
        _add_generalisation(section, analysis, analysis.about.train)
    return section if section.blocks else None


def _add_specifications(section: Section, analysis: Analysis) -> None:
    found = analysis.specifications
    section.blocks += [Heading("Starting values and phases"), found.verdict]
    if len(found.margins) <= 1:
        return
    if not found.robust:
        section.cautions.append(found.verdict)
    section.blocks += _specifications(
        found, {n: x.components[0] for n, x in analysis.models.items()}
    )
    section.methods.append("The BIC comparison was repeated with other starting values or phases.")


def _specifications(found: BicSensitivity, models: dict[str, Model]) -> list[Table]:
    varied = [name for name, model in models.items() if start_is_varied(model)]
    starts = " or ".join(dict.fromkeys(models[name].initial_value_text for name in varied))
    renamed = {"start": {AS_FITTED: f"{starts} (main analysis)".strip()}}
    columns = {
        "phases": Column("Phases fitted"),
        "start": Column("Starting value"),
        "model": Column("Closest rival"),
        "bic_diff": Column(f"Lead of {found.best}", "z,.2f"),
        "n_leader": Column(f"People for {found.best}", ","),
        "n_rival": Column("People for the rival", ","),
        "n_tied": Column("People tied", ","),
    }
    caption = (
        "Each person is fitted alone again. The lead is in mean BIC; below 0, the rival is ahead. "
        f"{TIES}"
    )
    if varied:
        caption += f" The starting value is that of {series(varied)}; other models keep their own."
    else:
        del columns["start"]
    title = "The BIC verdict under other specifications"
    closest, every = (table.replace(renamed) for table in (_closest_rivals(found), found.table))
    return [
        Table("sensitivity", title, caption, closest, columns, main=True),
        Table("sensitivity_by_model", "Every model under every specification", "", every),
    ]


def _closest_rivals(found: BicSensitivity) -> pd.DataFrame:
    """Give a row a specification, with how people divide between the leader and that rival."""
    rivals = found.rivals.sort_values("bic_diff", kind="stable")
    closest = rivals.drop_duplicates(["phases", "start"]).sort_index().drop(columns="n_best")
    bic = dict(iter(found.subjects.groupby(["phases", "start"])))
    splits = [Split.of(-bic[r.phases, r.start], found.best, r.model) for r in closest.itertuples()]
    return closest.join(pd.DataFrame(splits, closest.index, ["n_leader", "n_rival", "n_tied"]))


def _add_priors(section: Section, analysis: Analysis) -> None:
    names = [name for name in analysis.ranking if name in analysis.groups]
    found = {name: replace(prior_sensitivity(analysis.fits[name]), model=name) for name in names}
    best = found[names[0]]
    section.blocks += [Heading("Priors"), best.verdict]
    if others := [name for name in names[1:] if not found[name].robust]:
        section.blocks.append(f"The prior may matter to {series(others)}; see the table.")
    if not best.robust:
        section.remarks.append(best.verdict)
    data = pd.concat({name: each.table for name, each in found.items()}, names=["model", None])
    columns = {
        "model": MODEL,
        "quantity": Column("Quantity"),
        "power": Column("Weight of prior", "g"),
        "shift": Column("Shift, in SDs", "z.2f"),
        "sd_ratio": Column("Ratio of SDs", ".2f"),
        "sensitive": Column("Sensitive", yes_no),
        "reliable": Column("Reliable", yes_no),
    }
    caption = "The prior is raised to a power. A shift near 0 and a ratio near 1 mean no change."
    title = "The group level under a weaker and a stronger prior"
    section.blocks.append(
        Table("prior_sensitivity", title, caption, data.reset_index("model"), columns)
    )
    section.methods.append(
        "Dependence on priors was checked by power-scaling (Kallioinen et al., 2024)."
    )


def _add_generalisation(section: Section, analysis: Analysis, train: Part) -> None:
    test, found = analysis.about.test, analysis.generalised(train)
    how = (
        f"Each model was fitted again to the trials where {_words(train)}, and "
        f"scored on {f'those where {_words(test)}' if test else 'the rest'}"
    )
    columns = {
        "model": MODEL,
        "log_score": Column("Log score", ",.1f"),
        "diff": Column("Difference", "z,.1f"),
        "diff_se": Column("SE", ",.1f"),
        "gain": Column("Gain over guessing", "z,.1f"),
        "gain_se": Column("SE", ",.1f"),
        "mean_probability": Column("Typical probability", ".3f"),
    }
    caption = "Higher is better. No scored choice informed any parameter."
    table = Table(
        "generalisation", "Generalisation", caption, found.table.reset_index(), columns, True
    )
    section.blocks += [Heading("Generalisation"), f"{how}. {found.verdict}", table]
    section.methods.append(f"{how} (Busemeyer & Wang, 2000).")
    said = f"Fitted only where {_words(train)}: {found.verdict[0].lower()}{found.verdict[1:]}"
    agrees = found.table.index[0] == analysis.ranking[0] and found.table["gain"].iloc[0] > 0
    (section.findings if agrees else section.cautions).append(said)
    section.cautions += [
        f"For generalisation, do not rely on the fit of {name}. {fit.convergence}"
        for name, fit in found.fits.items()
        if not fit.converged
    ]


def _words(part: Part) -> str:
    return " and ".join(f"{name} is {' or '.join(values)}" for name, values in part.items())
