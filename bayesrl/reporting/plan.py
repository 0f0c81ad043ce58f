"""What a comparison is to do, gathered from a study file and the caller, and checked up front."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from bayesrl.checks.generalisation import split_trials
from bayesrl.data.task_design import phase_of_rows
from bayesrl.data.task_library import get_task
from bayesrl.data.trials import Trials
from bayesrl.engine.kernel import Kernel
from bayesrl.engine.likelihood import check_fittable
from bayesrl.errors import BayesrlError, BayesrlWarning
from bayesrl.inference.formulas import Structure
from bayesrl.inference.layout import build_hierarchy
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.model import Model
from bayesrl.reporting.analysis import About, Part
from bayesrl.reporting.source import STRUCTURE, Listed, ModelSpec, Source, listed_models
from bayesrl.wording import suggest

_SAMPLING = [field.name for field in fields(Sampling)]


class Job(NamedTuple):
    """One fit to make."""

    model: Model
    structure: Structure


@dataclass(frozen=True)
class Plan:
    """The trials, the fits to make by name, and what the report says of the study.

    All the fits share one seed, so that one number reruns them.
    """

    trials: Trials
    jobs: dict[str, Job]
    sampling: Sampling
    about: About


def make_plan(
    source: Source,
    models: Sequence[ModelSpec] | None = None,
    fit: Mapping[str, Any] | None = None,
    model_settings: Mapping[str, Any] | None = None,
    report: Mapping[str, Any] | None = None,
) -> Plan:
    """Lay the caller's choices over the study's, and refuse whatever would fail later."""
    study = source.study
    listed = listed_models(models, source, model_settings or {})
    sampling, common = _fit_settings(study.fit, _given(fit))
    jobs = _jobs(listed, common)
    for job in jobs.values():
        _check_job(job, study.trials, sampling)
    stated = {"title": study.title, "source": study.source, "task": study.task}
    return Plan(
        study.trials, jobs, sampling, amended(About(), study.trials, stated | _given(report))
    )


def _fit_settings(stated: dict[str, Any], given: dict[str, Any]) -> tuple[Sampling, Structure]:
    merged = stated | given
    for key in merged.keys() - {*STRUCTURE, *_SAMPLING}:
        raise BayesrlError(f"fit has no setting {key!r}. {suggest(key, STRUCTURE + _SAMPLING)}")
    first, then = (Structure(**_only(settings, STRUCTURE)) for settings in (stated, merged))
    structure = replace(then, formulas={**first.formulas, **then.formulas})
    return Sampling.from_keywords(**_only(merged, _SAMPLING)), structure


def _jobs(listed: dict[str, Listed], common: Structure) -> dict[str, Job]:
    """Give each model the formulas of the parameters that it has, unless it states its own."""
    common.check_owned(model for model, _ in listed.values())
    return {
        name: Job(model, replace(common.for_model(model), **stated))
        for name, (model, stated) in listed.items()
    }


def _check_job(job: Job, trials: Trials, sampling: Sampling) -> None:
    kernel = Kernel(trials, job.model)
    with warnings.catch_warnings(action="ignore", category=BayesrlWarning):  # the fit gives them
        check_fittable(kernel)
    build_hierarchy(trials, kernel.model, job.structure)
    if sampling.sampler == "nuts":
        from bayesrl.inference.nuts import check_gradient

        check_gradient(job.model)


def _given(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: value for key, value in (settings or {}).items() if value is not None}


def _only(settings: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key in keys}


def amended(about: About, trials: Trials, changes: Mapping[str, Any]) -> About:
    """Change a report's settings, and refuse a task or a division that does not suit the trials."""
    about = replace(about, **_given(changes))
    if about.task is not None:
        about = replace(about, task=(task := get_task(about.task)))
        phase_of_rows(task, trials)
    if about.train:
        split_trials(trials, about.train, about.test)
        return replace(about, train=_part(about.train), test=about.test and _part(about.test))
    if about.test:
        raise BayesrlError("A part to test on needs a part to train on, such as phase=training.")
    return about


def _part(wanted: Mapping[str, Any]) -> Part:
    return {name: np.ravel(values).astype(str).tolist() for name, values in wanted.items()}
