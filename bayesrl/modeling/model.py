"""A model: a learning rule, a choice rule, and the settings that a fit uses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np

from bayesrl.arguments import refuse_unknown
from bayesrl.data.response_times import PER_SECOND, TimeUnit
from bayesrl.errors import ModelError
from bayesrl.modeling.choice import BIAS, PERSEVERATION, SIDE_BIAS, ChoiceRule
from bayesrl.modeling.choice_library import CHOICE_RULES
from bayesrl.modeling.expression import Expr, leaf, leaves
from bayesrl.modeling.parameters import Parameter, check_prior, is_number
from bayesrl.modeling.priors import Prior
from bayesrl.modeling.rule import BY_OFFER, INITIAL_VALUE, Rule
from bayesrl.modeling.trial import POSITION
from bayesrl.stats.rewards import middle_reward, ordinary, typical_gap

# A longer deadline was stated in milliseconds.
_MOST_SECONDS = 120
_GROUP_LEVEL = ("mu_", "sigma_", "effect_", "correlation")
PRIOR_KINDS = ("mu", "sigma", "effect", "sigma_effect", "sigma_experiment")


class Origin(NamedTuple):
    """The model that a parameter belongs to, and the parameter as that model has it."""

    model: Model
    parameter: Parameter


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A learning rule with a choice rule and settings. Make one with `get_model`.

    ``print(model)`` shows its parameters, ranges, priors and settings.
    """

    rule: Rule
    name: str
    choice_rule: str | ChoiceRule
    perseveration: bool = False
    initial_value: float | Literal["fit", "offer"] | None = None
    reward_scale: float | None = None
    fixed: Mapping[str, float | None] = field(default_factory=dict)
    shared: Iterable[str] = ()
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    priors: Mapping[str, Prior] = field(default_factory=dict)
    description: str = ""
    side_bias: bool = False
    time_unit: TimeUnit | None = None
    deadline: float | None = None
    longest_time: float | None = None
    parameters: tuple[Parameter, ...] = field(init=False)

    def __post_init__(self) -> None:
        self._check_settings()
        # A prior on a parameter's own scale is checked with its range.
        priors = {
            name: check_prior(name, x) if name.startswith(_GROUP_LEVEL) else Prior.parse(x)
            for name, x in self.priors.items()
        }
        shared = (self.shared,) if isinstance(self.shared, str) else tuple(self.shared)
        object.__setattr__(self, "priors", priors)
        object.__setattr__(self, "shared", shared)
        object.__setattr__(self, "description", self.description or self.rule.description)
        declared = [
            *self.rule.parameters,
            *(
                [Parameter(INITIAL_VALUE, 0, 1, "starting value")]
                if self.initial_value == "fit"
                else []
            ),
            *(PERSEVERATION if self.perseveration else ()),
            *([SIDE_BIAS] if self.side_bias else []),
            *self.choice.parameters,
        ]
        self._check_names([parameter.name for parameter in declared])
        object.__setattr__(self, "parameters", tuple(map(self._configure, declared)))

    def _check_settings(self) -> None:
        if not isinstance(self.choice_rule, ChoiceRule):
            refuse_unknown([str(self.choice_rule)], CHOICE_RULES, "Unknown choice rule", ModelError)
        if not isinstance(self.shared, Iterable):
            raise ModelError("shared must name parameters, such as ['c'].")
        for name in ("perseveration", "side_bias"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise ModelError(f"{name} must be True or False.")
            object.__setattr__(self, name, bool(getattr(self, name)))
        start = self.initial_value
        if not (start is None or is_number(start) or str(start) in ("fit", BY_OFFER)):
            raise ModelError(
                "initial_value must be a number, in units of reward, 'fit' or 'offer'."
            )
        if self.initial_value == "fit" and not self.uses_initial_value:
            raise ModelError(f"{self.name} has no starting value to fit.")
        scale = self.reward_scale
        if scale is not None and not (is_number(scale) and scale > 0):
            raise ModelError("reward_scale, which divides the rewards, must be a number above 0.")
        self._check_times()
        for name, ends in self.ranges.items():
            if np.shape(ends) != (2,) or not all(x is None or isinstance(x, Real) for x in ends):
                raise ModelError(f"The range of {name} must be two numbers, such as (0, 1).")

    def _check_times(self) -> None:
        if self.time_unit is not None:
            refuse_unknown([str(self.time_unit)], PER_SECOND, "time_unit cannot be", ModelError)
        for name in ("deadline", "longest_time"):
            if (seconds := getattr(self, name)) is not None:
                if not (is_number(seconds) and 0 < seconds <= _MOST_SECONDS):
                    raise ModelError(
                        f"{name} must be in seconds, above 0 and up to {_MOST_SECONDS}."
                    )
                object.__setattr__(self, name, float(seconds))
        biased = self.perseveration or not self.bias.is_leaf("number", 0)
        if self.timed and biased and (BIAS.op, BIAS.key) not in leaves(self.choice.expressions):
            raise ModelError(
                f"{self.name} has a bias or perseveration, which {self.choice.name} would ignore. "
                "Let it read trial.bias."
            )

    def _check_names(self, names: list[str]) -> None:
        if twice := [name for name in names if names.count(name) > 1]:
            raise ModelError(
                f"{self.rule.name} has a parameter {twice[0]!r}, and so has its choice rule or "
                "a setting. Leave that out, or rename the learning rule's."
            )
        named = (*self.fixed, *self.shared, *self.ranges)
        refuse_unknown(named, names, f"{self.name} has no parameter", ModelError)
        known = [*(f"{kind}_{name}" for kind in PRIOR_KINDS for name in names), "correlation"]
        refuse_unknown(self.priors, [*names, *known], f"{self.name} has no prior named", ModelError)
        if twice := [name for name in names if self.priors.keys() >= {name, f"mu_{name}"}]:
            raise ModelError(
                f"{twice[0]} and mu_{twice[0]} are the same prior on two scales. Give one of them."
            )

    def _configure(self, parameter: Parameter) -> Parameter:
        name = parameter.name
        lower, upper = self.ranges.get(name, (parameter.lower, parameter.upper))
        return replace(
            parameter,
            lower=lower,
            upper=upper,
            mu=self.priors.get(f"mu_{name}", parameter.mu),
            sigma=self.priors.get(f"sigma_{name}", parameter.sigma),
            prior=None if f"mu_{name}" in self.priors else self.priors.get(name, parameter.prior),
            fixed=self.fixed.get(name, parameter.fixed),
            shared=parameter.shared or name in self.shared,
        )

    @cached_property
    def choice(self) -> ChoiceRule:
        """The choice rule."""
        rule = self.choice_rule
        rule = rule if isinstance(rule, ChoiceRule) else CHOICE_RULES[rule]
        # Words such as drift have another meaning in some learning rules.
        taken = {p.name for p in self.rule.parameters} & {p.name for p in rule.parameters}
        return rule.renamed({x: f"{rule.name}_{x}" for x in taken}) if rule.timing else rule

    @property
    def timed(self) -> bool:
        """Whether it models response times too."""
        return self.choice.timing is not None

    @property
    def bias(self) -> Expr:
        """An option's pull apart from its value, in log odds, before any perseveration."""
        side = leaf("parameter", SIDE_BIAS.name) * (POSITION == 0) if self.side_bias else 0
        return self.rule.bias + side

    @property
    def expressions(self) -> list[Expr]:
        """All that the model has recorded."""
        return [*self.rule.expressions, *self.choice.expressions, self.bias]

    @property
    def free(self) -> tuple[Parameter, ...]:
        """The parameters that are fitted."""
        return tuple(parameter for parameter in self.parameters if parameter.fixed is None)

    @property
    def components(self) -> tuple[Model, ...]:
        """The models that people follow: this one alone, where a `Mixture` has several."""
        return (self,)

    @property
    def shares(self) -> tuple[Parameter, ...]:
        """The weights of the components, of which one alone needs none."""
        return ()

    @property
    def origins(self) -> dict[str, Origin]:
        """Each parameter with its component."""
        return {p.name: Origin(self, p) for p in self.parameters}

    def meant_by(self, name: str) -> list[str]:
        """Give the parameters that a name stands for."""
        return [name] if name in self.origins else []

    def mapped(self, change: Callable[[Model], Model]) -> Model:
        """Change each component."""
        return change(self)

    @property
    def uses_initial_value(self) -> bool:
        """Whether the starting value has any part in the rule."""
        return ("parameter", INITIAL_VALUE) in leaves(self.rule.expressions)

    def from_links(self, probits: np.ndarray) -> np.ndarray:
        """Map ``probits[..., free parameter]`` onto the parameters' ranges."""
        values = [p.from_link(probits[..., i]) for i, p in enumerate(self.free)]
        return np.stack(values, axis=-1) if values else probits

    @property
    def is_resolved(self) -> bool:
        """Whether no setting is left for the data to decide."""
        open_range = self.initial_value == "fit" and INITIAL_VALUE not in self.ranges
        unstated = self.reward_scale is None or self.initial_value is None
        return not (unstated or open_range or (self.timed and self.time_unit is None))

    def resolve(self, rewards: np.ndarray) -> Model:
        """Fill in the settings that depend on the data.

        Parameters
        ----------
        rewards : ndarray
            The shown rewards that a choice follows; NaN is ignored.

        Returns
        -------
        Model
            The same model, with the reward scale and starting value stated.
        """
        start = self.rule.initial_value if self.initial_value is None else self.initial_value
        gap, middle = typical_gap(rewards), middle_reward(rewards)
        # A rule that states its start, as a cumulative one does, measures rewards from 0.
        from_zero = is_number(self.rule.initial_value)
        scale = self.reward_scale or (max(gap, abs(middle)) if from_zero else gap)
        start = middle if start is None else start
        low, high = ordinary(rewards)[[0, -1]].tolist()
        ranges = dict(self.ranges)
        if start == "fit":
            ranges.setdefault(INITIAL_VALUE, (low, high) if low < high else (-scale, scale))
        return replace(self, initial_value=start, reward_scale=scale, ranges=ranges)

    def __repr__(self) -> str:
        summary = self.description.partition("\n")[0]
        lines = [f"{self.name}: {summary}".rstrip(": ")]
        lines.append(f"  choice rule: {self.choice.name} ({self.choice.description})")
        lines.append(f"  starting value: {self.initial_value_text}")
        scale = f"{self.reward_scale:g}" if self.reward_scale else "their typical gap"
        lines.append(f"  rewards divided by: {scale}")
        if self.timed:
            lines.append(f"  response times: {self.times_text}")
        for p in self.parameters:
            unresolved = p.name == INITIAL_VALUE and p.name not in self.ranges
            span = "the range of the rewards" if unresolved else p.range_text
            lines.append(f"  {p.name} in {span}: {p.description}".rstrip(": "))
            if p.fixed is not None:
                lines.append(f"    fixed at {p.fixed:g}")
            else:
                spread = "shared by all subjects" if p.shared else f"sigma_{p.name} ~ {p.sigma}"
                lines.append(f"    mu_{p.name} ~ {p.median_prior}, {spread}")
                if not unresolved:
                    lines.append(f"    so before any data, {p.implied_text}")
        return "\n".join(lines)

    @property
    def times_text(self) -> str:
        """How response times are read, as it is printed."""
        unit = {"s": "seconds", "ms": "milliseconds", None: "the evident unit"}[self.time_unit]
        limit = self.deadline or self.longest_time
        longest = f"{limit:g} s" if limit else "each person's longest"
        cut = ", and conditional on that deadline" if self.deadline else ""
        return f"read in {unit}, with contaminants uniform from 0 to {longest}{cut}"

    @property
    def initial_value_text(self) -> str:
        """The starting value, as it is printed."""
        start = self.rule.initial_value if self.initial_value is None else self.initial_value
        if not self.uses_initial_value:
            return "not used"
        if start is None:
            return "the middle of the rewards"
        if start == BY_OFFER:
            return "the middle of each offered set's rewards"
        return "fitted" if start == "fit" else f"{start:g}"
