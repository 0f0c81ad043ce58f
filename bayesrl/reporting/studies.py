"""The report of recovery, planning and calibration studies."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from bayesrl.errors import BayesrlError
from bayesrl.reporting.page import Code, Page, Section
from bayesrl.reporting.sections import studies as sections
from bayesrl.reporting.tables import MODEL, Column, Table
from bayesrl.studies.calibration import Calibration
from bayesrl.studies.model_recovery import ModelRecovery
from bayesrl.studies.planning import DesignPlan
from bayesrl.studies.recovery import ParameterRecovery
from bayesrl.studies.replication import Replicated
from bayesrl.wording import series

_SECTIONS: dict[type, Callable[[Any], Section]] = {
    ParameterRecovery: sections.parameter_recovery,
    ModelRecovery: sections.model_recovery,
    DesignPlan: sections.design_plan,
    Calibration: sections.calibration,
}


def study_page(listed: Any, command: str) -> Page:
    """Make one page of a list of studies' results."""
    if not listed or any(type(study) not in _SECTIONS for study in listed):
        raise BayesrlError(
            "Give results of recover_parameters, recover_models, plan_design or calibrate."
        )
    parts = [_SECTIONS[type(study)](study) for study in listed]
    titled = [(part.title, study) for part, study in zip(parts, listed, strict=True)]
    names = list(dict.fromkeys(name for study in listed for name in study.scenarios))
    return Page(
        title=series([part.title for part in parts]).capitalize(),
        subtitle="All data here are simulated. No person made these choices.",
        headline=f"What simulated studies say about {series(names)}",
        sections=[*parts, _methods(titled, command)],
        alerts=[f"{title}: {s.tally}" for title, s in titled if s.runs["problem"].ne("").any()],
        simulated=True,
    )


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
