"""What a comparison is to do, gathered from a study file and the caller, and checked up front."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from bayesrl.analysis.findings import About, Part
from bayesrl.arguments import refuse_unknown
from bayesrl.checks.predictive.splits import splits
from bayesrl.comparison.generalisation import split_trials
from bayesrl.data.trials import Trials
from bayesrl.effects.derived import check_quantities, quantities_of
from bayesrl.engine.evaluation import fittable
from bayesrl.engine.slopes import check_gradient
from bayesrl.errors import BayesrlError, BayesrlWarning
from bayesrl.inference.hierarchy import Structure, build_hierarchy
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.mixture import AnyModel
from bayesrl.simulation.task_library import get_task
from bayesrl.simulation.task_trials import phase_of_rows
from bayesrl.workflow.source import STRUCTURE, Listed, ModelSpec, StudySource, listed_models

_SAMPLING = [field.name for field in fields(Sampling)]


@dataclass(frozen=True)
class Plan:
    """The trials, the fits to make by name, and what the report says of the study.

    All the fits share one seed, so that one number reruns them.
    """

    trials: Trials
    specifications: dict[str, tuple[AnyModel, Structure]]
    sampling: Sampling
    about: About


def make_plan(
    source: StudySource,
    models: Sequence[ModelSpec] | None = None,
    fit: Mapping[str, Any] | None = None,
    model_settings: Mapping[str, Any] | None = None,
    report: Mapping[str, Any] | None = None,
) -> Plan:
    """Lay the caller's choices over the study's, and refuse whatever would fail later."""
    study = source.study
    listed = listed_models(models, source, model_settings or {})
    sampling, common = _fit_settings(study.fit, _given(fit))
    specifications = _specifications(listed, common)
    for specification in specifications.values():
        _check_fit(*specification, study.trials, sampling)
    stated = {"title": study.title, "source": study.source, "task": study.task}
    models_here = [model for model, _ in specifications.values()]
    # A study's quantities may be for models that this run leaves out.
    usable = (quantities_of(study.derived, model) for model in models_here)
    derived = study.derived if not models else {k: v for own in usable for k, v in own.items()}
    about = amended(
        About(), study.trials, stated | {"derived": derived} | _given(report), models_here
    )
    return Plan(study.trials, specifications, sampling, about)


def _fit_settings(stated: dict[str, Any], given: dict[str, Any]) -> tuple[Sampling, Structure]:
    merged = stated | given
    refuse_unknown(merged, STRUCTURE + _SAMPLING, "fit has no setting")
    first, then = (Structure(**_only(settings, STRUCTURE)) for settings in (stated, merged))
    structure = replace(then, formulas={**first.formulas, **then.formulas})
    return Sampling.from_keywords(**_only(merged, _SAMPLING)), structure


def _specifications(
    listed: dict[str, Listed], common: Structure
) -> dict[str, tuple[AnyModel, Structure]]:
    """Give each model the formulas of the parameters that it has, unless it states its own."""
    common.check_owned(model for model, _ in listed.values())
    return {
        name: (model, replace(common.for_model(model), **stated))
        for name, (model, stated) in listed.items()
    }


def _check_fit(model: AnyModel, structure: Structure, trials: Trials, sampling: Sampling) -> None:
    with warnings.catch_warnings(action="ignore", category=BayesrlWarning):  # the fit gives them
        model = fittable(trials, model)
    build_hierarchy(trials, model, structure)
    if sampling.sampler == "nuts":
        check_gradient(model)


def _given(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: value for key, value in (settings or {}).items() if value is not None}


def _only(settings: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key in keys}


def amended(
    about: About, trials: Trials, changes: Mapping[str, Any], models: Iterable[AnyModel]
) -> About:
    """Change a report's settings, and refuse any that does not suit the trials or the models."""
    about = replace(about, **_given(changes))
    if changes.get("derived"):
        check_quantities(about.derived, models)
        if not all(isinstance(text, str) for text in about.derived.values()):
            raise BayesrlError("A report saves its derived quantities, so write them as text.")
    if about.task is not None:
        about = replace(about, task=(task := get_task(about.task)))
        phase_of_rows(task, trials)
    if about.by:
        about = replace(about, by=np.ravel(about.by).tolist())
        splits(trials, about.by)
    if about.train:
        split_trials(trials, about.train, about.test)
        return replace(about, train=_part(about.train), test=about.test and _part(about.test))
    if about.test:
        raise BayesrlError("A part to test on needs a part to train on, such as phase=training.")
    return about


def _part(wanted: Mapping[str, Any]) -> Part:
    return {name: np.ravel(values).astype(str).tolist() for name, values in wanted.items()}
