"""A model as JSON data, complete enough to run without its file."""

from dataclasses import fields
from typing import Any

from bayesrl.modeling.expression import decode, encode
from bayesrl.modeling.model import Model
from bayesrl.modeling.parameters import Parameter
from bayesrl.modeling.registry import SETTINGS
from bayesrl.modeling.rule import Rule

_PLAIN = ("name", "description", "initial_value", "choice_rule", "max_trials")


def model_to_dict(model: Model) -> dict[str, Any]:
    """Describe a model, its arithmetic included, in values that JSON can hold."""
    rule = model.rule
    start = model.initial_value
    return {
        "rule": {key: getattr(rule, key) for key in _PLAIN},
        "parameters": [
            {field.name: getattr(p, field.name) for field in fields(p)}
            | {"mu": str(p.mu), "sigma": str(p.sigma)}
            for p in rule.parameters
        ],
        "traces": list(rule.start),
        "arithmetic": encode(rule.expressions),
        "settings": {key: getattr(model, key) for key in SETTINGS}
        | {
            "initial_value": start if start is None or isinstance(start, str) else float(start),
            "reward_scale": model.reward_scale and float(model.reward_scale),
            "fixed": {p.name: p.fixed for p in model.parameters if p.name in model.fixed},
            "ranges": {name: [float(end) for end in ends] for name, ends in model.ranges.items()},
            "priors": {name: str(prior) for name, prior in model.priors.items()},
        },
    }


def model_from_dict(data: dict[str, Any]) -> Model:
    """Rebuild the model that `model_to_dict` described."""
    *states, value, bias, error = decode(data["arithmetic"])
    variables = data["traces"]
    rule = Rule(
        parameters=tuple(Parameter(**parameter) for parameter in data["parameters"]),
        start=dict(zip(variables, states[: len(variables)], strict=True)),
        update=dict(zip(variables, states[len(variables) :], strict=True)),
        value=value,
        bias=bias,
        error=error,
        **data["rule"],
    )
    return Model(rule, **data["settings"])
