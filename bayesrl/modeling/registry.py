"""Finding a model by name or by the path of its file."""

import importlib
import inspect
import pkgutil
import runpy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from bayesrl.arguments import refuse_unknown
from bayesrl.errors import ModelError
from bayesrl.modeling.choice import ChoiceRule
from bayesrl.modeling.choice_library import CHOICE_RULES
from bayesrl.modeling.mistakes import pointing_into
from bayesrl.modeling.mixture import SHARE_PRIORS, AnyModel, Mixture
from bayesrl.modeling.model import Model
from bayesrl.modeling.rule import Rule
from bayesrl.modeling.storage import SETTINGS, same_model
from bayesrl.wording import suggest

type ModelLike = Model | Mixture | Rule | str | Path

_BY_PARAMETER = ("fixed", "ranges", "priors")
_LIBRARY = "bayesrl.models"


def list_models() -> list[str]:
    """Name the built-in models.

    Returns
    -------
    list of str
    """
    modules = pkgutil.iter_modules(importlib.import_module(_LIBRARY).__path__)
    return sorted(module.name for module in modules if not module.name.startswith("_"))


@overload
def get_model(model: Model | Rule, /, **settings: Any) -> Model: ...
@overload
def get_model(model: Mixture | str | Path, /, **settings: Any) -> AnyModel: ...
def get_model(model: ModelLike, /, **settings: Any) -> AnyModel:
    """Find a model and change its settings.

    Parameters
    ----------
    model : str, Path, Rule, Model or Mixture
        A built-in model's name, the path of a ``.py`` file, or a rule or model itself. Text may
        go on with a choice rule, perseveration, side_bias or a fixed parameter to free, as in
        ``"delta+epsilon_greedy"`` or ``"kalman+bonus"``. ``"delta|random"`` is a `mixture`.
    **settings
        choice_rule : str, Path or ChoiceRule
            A built-in one's name, as `bayesrl models` lists them, or your own or its file.
        side_bias : bool
            Add a pull towards whichever option is in the first position.
        perseveration : bool
            Add a pull towards recently chosen options.
        initial_value : float, "fit" or "offer"
            The starting value, in the data's units of reward. "offer" takes the middle of each
            offered set's rewards.
        reward_scale : float
            What rewards are divided by. The default is the typical gap between them.
        fixed : dict of str to float
            Parameters to hold at a value; None frees one.
        shared : list of str
            Parameters with one fitted value for all subjects.
        ranges : dict of str to (float, float)
            Other ranges.
        priors : dict of str to Prior or str
            Other priors: on a parameter's own scale, as ``{"alpha": "Beta(1.1, 1.1)"}``, or on the
            group level, as ``{"sigma_c": "HalfNormal(0.5)"}``.
        time_unit : {"s", "ms"}
            Of the response times, where it is not evident.
        deadline : float
            The seconds after which the task took no response.
        longest_time : float
            The seconds up to which contaminant responses come. The default is each subject's
            longest.
        name : str
            What results call the model.
        description : str
            Its equations and source. The default is the rule's docstring.

    Returns
    -------
    Model or Mixture
    """
    if isinstance(model, str | Path):
        model = _find(str(model))
    if isinstance(model, Mixture):
        return _changed(model, settings)
    refuse_unknown(settings, SETTINGS, "Unknown model setting", ModelError)
    if isinstance(model, Rule):
        model = Model(model, model.name, model.choice_rule)
    if not isinstance(model, Model):
        raise ModelError(
            f"{model!r} is not a model. Give a model's name, the path of its file, or a function "
            "decorated with @learning_rule(...)."
        )
    if str(settings.get("choice_rule")).lower().endswith(".py"):
        found = _run(Path(settings["choice_rule"]).expanduser())
        own = [x for x in found.values() if isinstance(x, ChoiceRule)]
        if len(own) != 1:
            raise ModelError(
                f"{settings['choice_rule']} has {len(own)} choice rules. It needs one function "
                "decorated with @choice_rule(...)."
            )
        settings["choice_rule"] = own[0]
    for key in settings.keys() & _BY_PARAMETER:
        settings[key] = {**getattr(model, key), **_mapping(key, settings[key])}
    return replace(model, **settings) if settings else model


def _mapping(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ModelError(f"{key} must map names to values, such as {{'c': ...}}.")
    return dict(value)


def mixture(*models: ModelLike, **settings: Any) -> Mixture:
    """Make a model in which each person follows one of several, each with its own group.

    Parameters
    ----------
    *models : str, Path, Rule or Model
        From two to eight. No two may be the same in all but name.
    **settings
        concentration : float
            Of the Dirichlet prior on the shares. The default, 1, makes all shares equally likely.
        name, description : str

        The other settings of `get_model` go to each model that has free parameters. Those that
        name a parameter take ``delta_alpha`` for one model's, or ``alpha`` for that of each.

    Returns
    -------
    Mixture
        It works wherever a model does, except in fits of each person alone.
    """
    parts = tuple(part for model in models for part in get_model(model).components)
    return _changed(Mixture(_distinct(parts), "|".join(part.name for part in parts)), settings)


def _distinct(parts: Sequence[Model]) -> tuple[Model, ...]:
    for i, part in enumerate(parts):
        if any(same_model(part, earlier) for earlier in parts[:i]):
            raise ModelError(
                f"The mixture has {part.name} twice, so nothing could say which of the two a "
                "person follows. Give each a name, and its own range or prior, as in get_model("
                "'delta', name='fast', ranges={'alpha': (0.5, 1)})."
            )
    return tuple(parts)


def _changed(model: Mixture, settings: dict[str, Any]) -> Mixture:
    own = {
        key: settings.pop(key) for key in settings.keys() & {"name", "description", "concentration"}
    }
    refuse_unknown(settings, [*SETTINGS, "concentration"], "Unknown model setting", ModelError)
    shared = settings.pop("shared", ())
    named = {key: _mapping(key, settings.pop(key, {})) for key in _BY_PARAMETER}
    named["shared"] = dict.fromkeys([shared] if isinstance(shared, str) else shared)
    priors = {key: named["priors"].pop(key) for key in named["priors"].keys() & SHARE_PRIORS}
    routed, parts = {key: model.routed(key, given) for key, given in named.items()}, []
    for i, part in enumerate(model.components):
        changes: dict[str, Any] = {key: each[i] for key, each in routed.items()}
        changes["shared"] = [*part.shared, *changes["shared"]]
        parts.append(get_model(part, **(settings if part.free else {}), **changes))
    return replace(
        model, components=_distinct(parts), share_priors={**model.share_priors, **priors}, **own
    )


def _find(text: str) -> AnyModel:
    if "|" in text and not Path(text).expanduser().is_file():
        return mixture(*(part.strip() for part in text.split("|")))
    if text.lower().endswith(".py"):
        path, (base, _, last) = Path(text).expanduser(), text.rpartition("+")
        if path.is_file() or not base or not Path(last).expanduser().is_file():
            return _defined_in(_run(path), str(path))
        model = _find(base)
        return get_model(model, choice_rule=last, name=f"{model.name}+{Path(last).stem}")
    if "+" in text:
        base, _, addition = text.rpartition("+")
        model, addition = _find(base.strip()), addition.strip().lower()
        changes: dict[str, dict[str, Any]] = {
            **{
                p.name.lower(): {"fixed": {p.name: None}}
                for p in model.parameters
                if p.fixed is not None
            },
            **{name: {"choice_rule": name} for name in CHOICE_RULES},
            **{name: {name: True} for name in ("perseveration", "side_bias")},
        }
        if addition not in changes:
            raise ModelError(f"Cannot add {addition!r} to a model. {suggest(addition, changes)}")
        return get_model(model, name=f"{model.name}+{addition}", **changes[addition])
    name, known = text.strip().lower(), list_models()
    if name not in known:
        raise ModelError(
            f"Unknown model {text!r}. {suggest(name, known)} A model of your own is named by "
            "the path of its .py file."
        )
    module = importlib.import_module(f"{_LIBRARY}.{name}")
    return _defined_in(vars(module), inspect.getfile(module))


def _run(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ModelError(f"There is no model file {path}.")
    # Run the text itself: an import could serve byte code from before a quick edit.
    with pointing_into(str(path)):
        return runpy.run_path(str(path))


def _defined_in(namespace: dict[str, Any], filename: str) -> AnyModel:
    if isinstance(namespace.get("model"), Model | Mixture | Rule):
        return get_model(namespace["model"])
    rules = {
        rule
        for rule in namespace.values()
        if isinstance(rule, Rule)
        and getattr(rule.function, "__module__", "") == namespace["__name__"]
    }
    if len(rules) != 1:
        raise ModelError(
            f"{filename} defines {len(rules)} learning rules. It needs one function decorated "
            "with @learning_rule(...), or a variable named model that says which to use."
        )
    return get_model(rules.pop())
