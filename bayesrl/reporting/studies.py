"""The report of recovery, planning and calibration studies."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bayesrl.checks.studies.calibration import Calibration
from bayesrl.checks.studies.model_recovery import ModelRecovery
from bayesrl.checks.studies.planning import DesignPlan
from bayesrl.checks.studies.recovery import ParameterRecovery
from bayesrl.checks.studies.replication import Replicated
from bayesrl.errors import BayesrlError
from bayesrl.reporting.folder import ResultsFolder
from bayesrl.reporting.page import REPORT, Code, Page, Section
from bayesrl.reporting.sections import studies as sections
from bayesrl.reporting.tables import MODEL, Column, Table
from bayesrl.reporting.text import series

_SECTIONS: dict[type, Callable[[Any], Section]] = {
    ParameterRecovery: sections.parameter_recovery,
    ModelRecovery: sections.model_recovery,
    DesignPlan: sections.design_plan,
    Calibration: sections.calibration,
}


def write_study(
    studies: Replicated | Sequence[Replicated], out: str | Path, *, command: str = ""
) -> Page:
    """Write ``report.html``, with its tables and figures, for simulated studies.

    Parameters
    ----------
    studies : result, or list of results
        Of `recover_parameters`, `recover_models`, `plan_design` or `calibrate`.
    out : str or Path
        A folder. An earlier such report there is replaced, and one that holds fits is refused.
    command : str, optional
        What reruns the studies, for the report to show.

    Returns
    -------
    Page
    """
    listed: Any = studies if isinstance(studies, list | tuple) else [studies]
    if not listed or any(type(study) not in _SECTIONS for study in listed):
        raise BayesrlError(
            "Give results of recover_parameters, recover_models, plan_design or calibrate."
        )
    folder = ResultsFolder(Path(out).expanduser())
    parts = [_SECTIONS[type(study)](study) for study in listed]
    titled = [(part.title, study) for part, study in zip(parts, listed, strict=True)]
    names = list(dict.fromkeys(name for study in listed for name in study.scenarios))
    page = Page(
        title=series([part.title for part in parts]).capitalize(),
        subtitle="All data here are simulated. No person made these choices.",
        headline=f"What simulated studies say about {series(names)}",
        sections=[*parts, _methods(titled, command)],
        alerts=[f"{title}: {s.tally}" for title, s in titled if s.runs["problem"].ne("").any()],
        simulated=True,
    )
    with folder.claimed(), study_folder(out).rewriting() as draft:
        page.write(draft)
    return page


def study_folder(out: str | Path) -> ResultsFolder:
    """Refuse a folder where the report would displace a comparison or a user's file."""
    folder = ResultsFolder(Path(out).expanduser())
    folder.check([REPORT])
    if any(name.endswith(".nc") for name in folder.own()):
        raise BayesrlError(
            f"{folder.path} holds a comparison and its fits, which would be lost. Write this "
            "report to another folder."
        )
    return folder


def _methods(studies: list[tuple[str, Replicated]], command: str) -> Section:
    section = Section("What was run")
    for title, study in studies:
        first, sampling = next(iter(study.scenarios.values())), study.sampling
        size = f" Each has {first.n_subjects:,} subjects and up to {first.n_trials:,} trials each."
        section.blocks.append(
            f"{title}. {study.tally}{size * (not isinstance(study, DesignPlan))} "
            f"{' '.join(s.description for s in study.scenarios.values())} The seed is "
            f"{sampling.seed}; fits have {sampling.chains} chains of {sampling.draws:,}+ draws."
        )
    runs = pd.concat({title: s.runs for title, s in studies}, names=["study"]).reset_index("study")
    if len(troubled := runs[runs["problem"] != ""]):
        columns = {"study": Column("Study"), "model": MODEL, "replicate": Column("Replicate", "d")}
        columns |= {"status": Column("Status"), "problem": Column("Problem")}
        section.blocks.append(Table("", "Replicates with a problem", "", troubled, columns, True))
    section.blocks.append(Table("runs", "Every replicate's status", "", runs))
    models = (str(s.model) for _, study in studies for s in study.scenarios.values())
    section.blocks += map(Code, dict.fromkeys(filter(None, [*models, command])))
    return section
