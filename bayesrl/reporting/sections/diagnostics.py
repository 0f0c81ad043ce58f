"""The diagnostics: whether the draws and the scores can be trusted."""

from functools import partial

import pandas as pd

from bayesrl.analysis.findings import Analysis
from bayesrl.comparison.loo import MAX_INTEGRATION_ERROR, MAX_REFITS
from bayesrl.inference.results.convergence import MAX_R_HAT, MIN_ESS
from bayesrl.inference.results.group_modes import describe_modes
from bayesrl.reporting.figures.parameters import plot_convergence
from bayesrl.reporting.figures.style import thinning
from bayesrl.reporting.page import Items, Plot, Section
from bayesrl.reporting.tables import MODEL, Column, Table, yes_no
from bayesrl.wording import count, people, series

# A few unreliable trials among thousands cannot move a total.
_HARMLESS_SHARE = 0.01
# More alerts than this would push the answer off the first screen.
_MOST_ALERTS = 2
_REMEDY = (
    "More draws or rounds of sampling (--draws, --max-rounds) may be enough. If not, fix or share "
    "the parameters named."
)


def diagnostics(analysis: Analysis) -> Section:
    """Report convergence, and the reliability of leaving one out."""
    section = Section("Diagnostics", [_convergence(analysis)], cautions=_cautions(analysis))
    if failures := _failures(analysis):
        section.blocks += [Items(list(failures.values())), _REMEDY]
    else:
        section.findings.append(
            "Every fit converged." if len(analysis.fits) > 1 else "The fit converged."
        )
    for name, fit in analysis.fits.items():
        if fit.converged and len(fit.modes) > 1:
            said = f"{name}: {describe_modes(fit.modes)}"
            section.remarks.append(said)
            section.blocks.append(said)
    if analysis.groups:
        caption = (
            "Each dot is one parameter of the group or of a person. All should lie outside the "
            "shading: the chains then agree, and hold enough independent draws."
        )
        tables = {name: analysis.fits[name].convergence.table for name in analysis.groups}
        caption += thinning(max(map(len, tables.values())))
        data = pd.concat(tables, names=["model", "quantity"]).reset_index()
        section.blocks += [
            Plot("convergence", "Convergence", caption, partial(plot_convergence, analysis)),
            Table("convergence_by_parameter", "Every parameter's diagnostics", "", data),
        ]
    section.blocks.append(_reliability(analysis))
    return section


def convergence_alerts(analysis: Analysis) -> list[str]:
    """Name, for the top of the page, every fit that did not converge."""
    if len(failures := _failures(analysis)) <= _MOST_ALERTS:
        return list(failures.values())
    return [
        f"Do not rely on the fits of {series(list(failures), None)}, which did not converge. The "
        "report's Diagnostics name the parameters."
    ]


def _failures(analysis: Analysis) -> dict[str, str]:
    return {
        name: f"Do not rely on the fit of {name}. {fit.convergence}"
        for name, fit in analysis.fits.items()
        if not fit.converged
    }


def _convergence(analysis: Analysis) -> Table:
    rows = []
    for name in analysis.ranking:
        fit = analysis.fits[name]
        table = fit.convergence.table
        rows.append(
            {
                "model": name,
                "converged": fit.converged,
                "n_parameters": len(table),
                "n_failing": len(fit.convergence.failures),
                "max_r_hat": table["r_hat"].max(),
                "min_ess_bulk": table["ess_bulk"].min(),
                "min_ess_tail": table["ess_tail"].min(),
                "divergences": fit.convergence.divergences
                if fit.settings.sampler == "nuts"
                else None,
            }
        )
    columns = {
        "model": MODEL,
        "converged": Column("Converged", yes_no),
        "n_parameters": Column("Parameters", ","),
        "n_failing": Column("Failing", ","),
        "max_r_hat": Column("Highest R-hat", ".3f"),
        "min_ess_bulk": Column("Lowest bulk ESS", ",.0f"),
        "min_ess_tail": Column("Lowest tail ESS", ",.0f"),
        "divergences": Column("Divergences", ",.0f"),
    }
    caption = (
        f"A fit has converged when every parameter, each person's included, has R-hat ≤ "
        f"{MAX_R_HAT} and effective sample sizes (ESS) ≥ {MIN_ESS}."
    )
    return Table("convergence", "Convergence", caption, pd.DataFrame(rows), columns, main=True)


def _reliability(analysis: Analysis) -> Table:
    data = pd.concat(analysis.comparisons, names=["left_out"]).reset_index()
    columns = {
        "model": MODEL,
        "left_out": Column("Left out"),
        "max_k": Column("Highest Pareto k", ".2f"),
        "n_high_k": Column("Unreliable scores", ",.0f"),
        "integration_error": Column("Integration error", ".2f"),
    }
    caption = (
        "With a Pareto k above about 0.7, a person or trial sways the fit too much to be left out "
        f"by reweighting. Up to {MAX_REFITS} such people are scored by fitting again without them; "
        "any other such score is unreliable. The integration error is in points of elpd."
    )
    return Table("", "Reliability of the scores", caption, data, columns)


def _cautions(analysis: Analysis) -> list[str]:
    unit, unreliable, rough = analysis.units[0], [], []
    for name in analysis.ranking:
        scores = analysis.scores(name, unit)
        high = (~scores["reliable"]).sum()
        if high > (0 if unit == "subject" else _HARMLESS_SHARE * len(scores)):
            which = people(high) if unit == "subject" else count(high, "trial")
            unreliable.append(f"{which} under {name}")
        if n := (scores["integration_error"] > MAX_INTEGRATION_ERROR).sum():
            rough.append(f"{people(n)} under {name}")
    problems = {
        "The score is unreliable (high Pareto k)": unreliable,
        f"The score has an integration error above {MAX_INTEGRATION_ERROR}": rough,
    }
    return [f"{problem} for {series(cases, 4)}." for problem, cases in problems.items() if cases]
