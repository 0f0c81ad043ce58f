"""A study and its list of models, as a study file or the caller gives them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from bayesrl.analysis.findings import About
from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.study import Study, read_study
from bayesrl.errors import ModelError
from bayesrl.inference.hierarchy import Structure
from bayesrl.modeling.choice import ChoiceRule
from bayesrl.modeling.mixture import AnyModel
from bayesrl.modeling.model import Model
from bayesrl.modeling.registry import ModelLike, get_model, mixture

type ModelSpec = ModelLike | Mapping[str, Any]

DEFAULT_MODELS = ("delta", "decay")
# Their forms that carry a reward back to an earlier stage.
STAGED_MODELS = ("td_lambda", "decay_trace")
# Ranges come first, because a fixed value must lie in its range.
_BY_PARAMETER = ("ranges", "fixed", "shared", "priors")
STRUCTURE = [field.name for field in fields(Structure)]
_KINDS: dict[str, Any] = {
    "name": str,
    "choice_rule": str | ChoiceRule,
    "side_bias": bool,
    "perseveration": bool,
    "shared": str | list | tuple,
}


@dataclass(frozen=True)
class StudySource:
    """A study, and the folder that the paths of its models start from."""

    study: Study
    folder: Path = Path()


def open_source(data: TrialSource | Study, **reading: Any) -> StudySource:
    """Read a study file, or any other data as a study that states nothing more."""
    if isinstance(data, Study):
        return StudySource(data)
    only = data[0] if isinstance(data, list | tuple) and len(data) == 1 else data
    if isinstance(only, str | os.PathLike) and (path := Path(only)).suffix.lower() == ".toml":
        return StudySource(read_study(path, **reading), path.parent)
    return StudySource(Study(read_trials(data, **reading), About.title, "", None, [], {}))


class Listed(NamedTuple):
    """A model, and what its entry in the list says of its own hierarchy."""

    model: AnyModel
    structure: dict[str, Any]


def listed_models(
    models: Sequence[ModelSpec] | None, source: StudySource | None, settings: Mapping[str, Any]
) -> dict[str, Listed]:
    """Find the caller's models, or else the study's, and apply the settings that they share."""
    if models is not None and not models:
        raise ModelError("The list of models is empty. Name some, as in delta,decay.")
    folder = Path()
    if source and not models:
        models, folder = source.study.models, source.folder
    staged = source is not None and source.study.trials.stage.max() > 1
    specs = [_spec(spec) for spec in models or (STAGED_MODELS if staged else DEFAULT_MODELS)]
    configured = _configured([_model(spec, folder) for spec in specs], settings)
    listed = {}
    for model, spec in zip(configured, specs, strict=True):
        if model.name in listed:
            raise ModelError(
                f"Two models are named {model.name!r}. List each once, or give one another name, "
                'as in { model = "delta", initial_value = 0, name = "delta_from_0" }.'
            )
        listed[model.name] = Listed(model, {key: spec[key] for key in STRUCTURE if key in spec})
    return listed


def _spec(spec: ModelSpec) -> dict[str, Any]:
    if isinstance(spec, Mapping) and ("model" in spec) == ("mixture" in spec):
        raise ModelError(
            f"The model {spec} does not say which it is. Write it like "
            '{ model = "delta", initial_value = 0 }.'
        )
    return dict(spec) if isinstance(spec, Mapping) else {"model": spec}


def _model(spec: Mapping[str, Any], folder: Path) -> AnyModel:
    settings = {key: value for key, value in spec.items() if key not in STRUCTURE}
    if "mixture" in settings:
        if not isinstance(parts := settings.pop("mixture"), list | tuple):
            raise ModelError('A mixture lists its models, as in { mixture = ["delta", "random"] }.')
        if stated := [key for part in parts for key in STRUCTURE if key in _spec(part)]:
            raise ModelError(f"Give {stated[0]} to the whole mixture, not to one of its models.")
        settings["model"] = mixture(*(_model(_spec(part), folder) for part in parts))
    model = settings.pop("model")
    for key, kind in _KINDS.items():
        if key in settings and not isinstance(settings[key], kind):
            raise ModelError(f"The model {model} cannot have {key} = {settings[key]!r}.")
    if isinstance(model, str):
        # A file's own name may have a plus in it.
        whole = ".py" in model.lower() and (folder / model).is_file()
        parts = [model] if whole else re.split(r"\s*([+|])\s*", model)
        model = "".join(_in_folder(part, folder) for part in parts)
    if isinstance(settings.get("choice_rule"), str):
        settings["choice_rule"] = _in_folder(settings["choice_rule"], folder)
    return get_model(model, **settings)


def _in_folder(name: str, folder: Path) -> str:
    return str(folder / Path(name).expanduser()) if name.lower().endswith(".py") else name


def _configured(models: list[AnyModel], settings: Mapping[str, Any]) -> list[AnyModel]:
    """Apply settings to every model; one that names a parameter, to the models that have it."""
    common = {key: value for key, value in settings.items() if key not in _BY_PARAMETER}
    models = [get_model(model, **common) for model in models]
    for key in _BY_PARAMETER:
        for name in settings.get(key, ()):
            owners = [model for model in models if _has(model, name, key)] or models
            models = [_set(m, key, name, settings[key]) if m in owners else m for m in models]
    return models


def _has(model: AnyModel, name: str, key: str) -> bool:
    priors = ("", "mu_", "sigma_", "effect_", "sigma_effect_", "sigma_experiment_")
    prefixes = priors if key == "priors" else ("",)
    return any(model.meant_by(name.removeprefix(prefix)) for prefix in prefixes)


def _set(model: AnyModel, key: str, name: str, values: Any) -> AnyModel:
    # A mixture's components each keep what they already share.
    kept = model.shared if isinstance(model, Model) else ()
    change = [*kept, name] if key == "shared" else {name: values[name]}
    return get_model(model, **{key: change})
