"""What a comparison is to do, gathered from a study file and the caller, and checked up front."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.study import Study, read_study
from bayesrl.data.task import Task
from bayesrl.data.task_design import phase_of_rows
from bayesrl.data.task_library import TaskLike, get_task
from bayesrl.data.trials import Trials
from bayesrl.engine.kernel import Kernel
from bayesrl.engine.likelihood import check_fittable
from bayesrl.errors import BayesrlError, ModelError
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.model import Model
from bayesrl.modeling.registry import ModelLike, get_model
from bayesrl.reporting.analysis import About

type ModelSpec = ModelLike | Mapping[str, Any]

DEFAULT_MODELS = ("delta", "decay")
# Ranges come first, because a fixed value must lie in its range.
_BY_PARAMETER = ("ranges", "fixed", "shared", "priors")


@dataclass(frozen=True)
class Plan:
    """The trials, the models by name, `fit`'s keywords, and what the report says of the study."""

    trials: Trials
    models: dict[str, Model]
    fit: dict[str, Any]
    about: About


@dataclass(frozen=True)
class Source:
    """A study, and the folder that the paths of its models start from."""

    study: Study
    folder: Path = Path()

    def stating(self, **given: Any) -> "Source":
        """Override the study's title or task with those that are not None."""
        stated = {key: value for key, value in given.items() if value is not None}
        return replace(self, study=replace(self.study, **stated))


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
) -> Plan:
    """Lay the caller's choices over the study's, and refuse whatever would fail later."""
    study = source.study
    if models is not None and not models:
        raise ModelError("The list of models is empty. Name some, as in delta,decay.")
    folder = Path() if models else source.folder
    listed = [_model(spec, folder) for spec in models or study.models or DEFAULT_MODELS]
    named = {model.name: model for model in _configured(listed, model_settings or {})}
    if len(named) < len(listed):
        names = [model.name for model in listed]
        raise ModelError(
            f"Two models are named {max(names, key=names.count)!r}. List each once, or give one "
            'another name, as in { model = "delta", initial_value = 0, name = "delta_from_0" }.'
        )
    given = study.fit | {key: value for key, value in (fit or {}).items() if value is not None}
    task = checked_task(study.task, study.trials)
    for model in named.values():
        check_fittable(Kernel(study.trials, model))
    # One seed is drawn for all the fits, so that one number reruns them.
    settings = asdict(Sampling.from_keywords(**given))
    return Plan(study.trials, named, settings, About(study.title, study.source, task=task))


def checked_task(task: TaskLike | None, trials: Trials) -> Task | None:
    """Find a task, and refuse one that does not describe these trials."""
    if task is None:
        return None
    found = get_task(task)
    phase_of_rows(found, trials)
    return found


def _model(spec: ModelSpec, folder: Path) -> Model:
    settings = dict(spec) if isinstance(spec, Mapping) else {"model": spec}
    model = settings.pop("model", None)
    if model is None:
        raise BayesrlError(
            f"The model {spec} does not say which it is. Write it like "
            '{ model = "delta", initial_value = 0 }.'
        )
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
