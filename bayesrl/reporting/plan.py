"""What a comparison is to do, gathered from a study file and the caller, and checked up front."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayesrl.checks.generalisation import split_trials
from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.study import Study, read_study
from bayesrl.data.task_design import phase_of_rows
from bayesrl.data.task_library import get_task
from bayesrl.data.trials import Trials
from bayesrl.engine.kernel import Kernel
from bayesrl.engine.likelihood import check_fittable
from bayesrl.errors import BayesrlError, BayesrlWarning, ModelError
from bayesrl.inference.formulas import Structure
from bayesrl.inference.layout import build_hierarchy
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.model import Model
from bayesrl.modeling.registry import ModelLike, get_model
from bayesrl.reporting.analysis import About, Part
from bayesrl.wording import suggest

type ModelSpec = ModelLike | Mapping[str, Any]

DEFAULT_MODELS = ("delta", "decay")
# Ranges come first, because a fixed value must lie in its range.
_BY_PARAMETER = ("ranges", "fixed", "shared", "priors")
_STRUCTURE = [field.name for field in fields(Structure)]
_SAMPLING = [field.name for field in fields(Sampling)]
_KINDS: dict[str, Any] = {
    "name": str,
    "choice_rule": str,
    "perseveration": bool,
    "shared": str | list | tuple,
}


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


@dataclass(frozen=True)
class Source:
    """A study, and the folder that the paths of its models start from."""

    study: Study
    folder: Path = Path()


def open_source(data: TrialSource | Study, **reading: Any) -> Source:
    """Read a study file, or any other data as a study that states nothing more."""
    if isinstance(data, Study):
        return Source(data)
    only = data[0] if isinstance(data, list | tuple) and len(data) == 1 else data
    if isinstance(only, str | os.PathLike) and (path := Path(only)).suffix.lower() == ".toml":
        return Source(read_study(path, **reading), path.parent)
    return Source(Study(read_trials(data, **reading), About.title, "", None, [], {}))


def make_plan(
    source: Source,
    models: Sequence[ModelSpec] | None = None,
    fit: Mapping[str, Any] | None = None,
    model_settings: Mapping[str, Any] | None = None,
    report: Mapping[str, Any] | None = None,
) -> Plan:
    """Lay the caller's choices over the study's, and refuse whatever would fail later."""
    study = source.study
    if models is not None and not models:
        raise ModelError("The list of models is empty. Name some, as in delta,decay.")
    folder = Path() if models else source.folder
    specs = [_spec(spec) for spec in models or study.models or DEFAULT_MODELS]
    listed = _configured([_model(spec, folder) for spec in specs], model_settings or {})
    sampling, common = _fit_settings(study.fit, _given(fit))
    jobs = _jobs(listed, specs, common)
    for job in jobs.values():
        _check_job(job, study.trials, sampling)
    stated = {"title": study.title, "source": study.source, "task": study.task}
    return Plan(
        study.trials, jobs, sampling, amended(About(), study.trials, stated | _given(report))
    )


def named_models(
    models: Sequence[ModelSpec], folder: Path, settings: Mapping[str, Any]
) -> dict[str, Model]:
    """Give the models that `make_plan` would, where none states a hierarchy of its own."""
    specs = [_spec(spec) for spec in models]
    if any(_only(spec, _STRUCTURE) for spec in specs):
        raise ModelError(
            "A model of this study has a hierarchy of its own. Run `bayesrl compare` first and "
            "give its folder of results, or list plain models with --models."
        )
    listed = _configured([_model(spec, folder) for spec in specs], settings)
    return {name: job.model for name, job in _jobs(listed, specs, Structure()).items()}


def _fit_settings(stated: dict[str, Any], given: dict[str, Any]) -> tuple[Sampling, Structure]:
    merged = stated | given
    for key in merged.keys() - {*_STRUCTURE, *_SAMPLING}:
        raise BayesrlError(f"fit has no setting {key!r}. {suggest(key, _STRUCTURE + _SAMPLING)}")
    first, then = (Structure(**_only(settings, _STRUCTURE)) for settings in (stated, merged))
    structure = replace(then, formulas={**first.formulas, **then.formulas})
    return Sampling.from_keywords(**_only(merged, _SAMPLING)), structure


def _jobs(models: list[Model], specs: list[dict[str, Any]], common: Structure) -> dict[str, Job]:
    """Give each model the formulas of the parameters that it has, unless it states its own."""
    free = dict.fromkeys(p.name for model in models for p in model.free)
    for name in common.formulas.keys() - free:
        raise ModelError(
            f"There is a formula for {name!r}, but no model has such a free parameter. "
            f"{suggest(name, free)}"
        )
    jobs = {}
    for model, spec in zip(models, specs, strict=True):
        if model.name in jobs:
            raise ModelError(
                f"Two models are named {model.name!r}. List each once, or give one another name, "
                'as in { model = "delta", initial_value = 0, name = "delta_from_0" }.'
            )
        own = replace(common, formulas=_only(common.formulas, [p.name for p in model.free]))
        jobs[model.name] = Job(model, replace(own, **_only(spec, _STRUCTURE)))
    return jobs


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


def _spec(spec: ModelSpec) -> dict[str, Any]:
    if isinstance(spec, Mapping) and "model" not in spec:
        raise ModelError(
            f"The model {spec} does not say which it is. Write it like "
            '{ model = "delta", initial_value = 0 }.'
        )
    return dict(spec) if isinstance(spec, Mapping) else {"model": spec}


def _model(spec: Mapping[str, Any], folder: Path) -> Model:
    settings = {key: value for key, value in spec.items() if key not in _STRUCTURE}
    model = settings.pop("model")
    for key, kind in _KINDS.items():
        if key in settings and not isinstance(settings[key], kind):
            raise ModelError(f"The model {model} cannot have {key} = {settings[key]!r}.")
    if isinstance(model, str) and ".py" in model.lower():
        model = str(folder / Path(model).expanduser())
    return get_model(model, **settings)


def _configured(models: list[Model], settings: Mapping[str, Any]) -> list[Model]:
    """Apply settings to every model; one that names a parameter, to the models that have it."""
    common = {key: value for key, value in settings.items() if key not in _BY_PARAMETER}
    models = [get_model(model, **common) for model in models]
    for key in _BY_PARAMETER:
        for name in settings.get(key, ()):
            owners = [model for model in models if _has(model, name, key)] or models
            models = [_set(m, key, name, settings[key]) if m in owners else m for m in models]
    return models


def _has(model: Model, name: str, key: str) -> bool:
    priors = ("mu_", "sigma_", "effect_", "sigma_effect_", "sigma_experiment_")
    prefixes = priors if key == "priors" else ("",)
    return any(name == prefix + p.name for prefix in prefixes for p in model.parameters)


def _set(model: Model, key: str, name: str, values: Any) -> Model:
    change = [*model.shared, name] if key == "shared" else {name: values[name]}
    return get_model(model, **{key: change})
