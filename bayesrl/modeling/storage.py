"""A model as JSON data, complete enough to run without its file."""

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

from bayesrl.modeling.choice import ChoiceRule, Timing
from bayesrl.modeling.expression import decode, encode
from bayesrl.modeling.mixture import AnyModel, Mixture
from bayesrl.modeling.model import Model
from bayesrl.modeling.parameters import Parameter, is_number
from bayesrl.modeling.rule import Rule

SETTINGS = tuple(field.name for field in fields(Model) if field.init and field.name != "rule")
_PLAIN = ("name", "description", "initial_value", "max_trials", "needs")


def model_to_dict(model: AnyModel) -> dict[str, Any]:
    """Describe a model, its arithmetic included, in values that JSON can hold."""
    if isinstance(model, Mixture):
        return {key: getattr(model, key) for key in ("name", "description", "concentration")} | {
            "components": list(map(model_to_dict, model.components)),
            "share_priors": {name: str(prior) for name, prior in model.share_priors.items()},
        }
    rule = model.rule
    start = model.initial_value
    return {
        "rule": {key: getattr(rule, key) for key in _PLAIN}
        | {"choice_rule": _choice_to_data(rule.choice_rule)},
        "parameters": _parameters_to_data(rule.parameters),
        "traces": list(rule.start),
        "arithmetic": encode(rule.expressions),
        "settings": {key: getattr(model, key) for key in SETTINGS}
        | {
            "choice_rule": _choice_to_data(model.choice_rule),
            "initial_value": start if start is None or isinstance(start, str) else float(start),
            "reward_scale": model.reward_scale and float(model.reward_scale),
            "fixed": {p.name: p.fixed for p in model.parameters if p.name in model.fixed},
            "ranges": {name: list(map(_end, ends)) for name, ends in model.ranges.items()},
            "priors": {name: str(prior) for name, prior in model.priors.items()},
        },
    }


def same_model(first: AnyModel, second: AnyModel) -> bool:
    """Tell whether two models differ in nothing but what they are called."""
    records = (
        [model_to_dict(replace(part, name="", description="-")) for part in model.components]
        for model in (first, second)
    )
    return next(records) == next(records)


def model_from_dict(data: dict[str, Any]) -> AnyModel:
    """Rebuild the model that `model_to_dict` described."""
    if "components" in data:
        own = dict(data)
        return Mixture(tuple(map(_single_from_dict, own.pop("components"))), **own)
    return _single_from_dict(data)


def _single_from_dict(data: dict[str, Any]) -> Model:
    *states, value, bias, error = decode(data["arithmetic"])
    variables = data["traces"]
    own, settings = (
        part | {"choice_rule": _choice_from_data(part["choice_rule"])}
        for part in (data["rule"], data["settings"])
    )
    rule = Rule(
        parameters=tuple(Parameter(**parameter) for parameter in data["parameters"]),
        start=dict(zip(variables, states[: len(variables)], strict=True)),
        update=dict(zip(variables, states[len(variables) :], strict=True)),
        value=value,
        bias=bias,
        error=error,
        **own,
    )
    return Model(rule, **settings)


def _end(end: Any) -> float | None:
    return float(end) if is_number(end) else None


def _parameters_to_data(parameters: Iterable[Parameter]) -> list[dict[str, Any]]:
    return [
        {field.name: getattr(p, field.name) for field in fields(p)}
        | {"lower": _end(p.lower), "upper": _end(p.upper), "mu": str(p.mu), "sigma": str(p.sigma)}
        | {"prior": p.prior and str(p.prior)}
        for p in parameters
    ]


def _choice_to_data(rule: str | ChoiceRule) -> Any:
    if isinstance(rule, str):
        return rule
    parameters, arithmetic = _parameters_to_data(rule.parameters), encode(rule.expressions)
    return [rule.name, rule.description, parameters, arithmetic, rule.greedy, rule.needs]


def _choice_from_data(data: Any) -> str | ChoiceRule:
    if isinstance(data, str):
        return data
    name, description, parameters, arithmetic, greedy, *needs = data
    logit, lapse, *timed = decode(arithmetic)
    declared = tuple(Parameter(**parameter) for parameter in parameters)
    timing = Timing(*timed) if timed else None
    return ChoiceRule(name, description, declared, logit, lapse, greedy, timing, *needs)
