"""A mixture of models: each person follows one of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesrl.arguments import refuse_unknown
from bayesrl.errors import ModelError
from bayesrl.modeling.model import PRIOR_KINDS, Model, Origin
from bayesrl.modeling.parameters import Parameter, check_prior, is_number
from bayesrl.modeling.priors import Prior

type AnyModel = Model | Mixture

# Stands for all the components' shares, in a formula or in the prior of its effects.
SHARE = "share"
MAX_COMPONENTS = 8
SHARE_PRIORS = (f"effect_{SHARE}", f"sigma_experiment_{SHARE}")


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """Models of which each person follows one. Make it with `mixture`.

    A component's parameter is named after both, as in ``delta_alpha``. Its share, as in
    ``share_delta``, is a weight over the sum of all the weights. Those have Gamma priors, which
    makes the shares' prior a Dirichlet.

    Attributes
    ----------
    components : tuple of Model
    name : str
    concentration : float
        Of the Dirichlet prior.
    share_priors : dict of str to Prior
        On the effects in a formula for the shares.
    description : str
    """

    components: tuple[Model, ...]
    name: str
    concentration: float = 1.0
    share_priors: Mapping[str, Prior] = field(default_factory=dict)
    description: str = "Each person follows one of several models."

    def __post_init__(self) -> None:
        if not 2 <= len(self.components) <= MAX_COMPONENTS:
            raise ModelError(f"A mixture takes from 2 to {MAX_COMPONENTS} models.")
        if not (is_number(self.concentration) and self.concentration > 0):
            raise ModelError("concentration must be a number above 0.")
        if len({model.timed for model in self.components}) > 1:
            raise ModelError(
                f"In {self.name}, some models have response times and some do not, so they are not "
                "models of the same data. Give each a timed choice rule, as in random+ddm."
            )
        names = [parameter.name for parameter in self.parameters]
        if len(set(names)) < len(names):
            raise ModelError(f"The models of {self.name} need names that differ more. Rename one.")
        checked = {name: check_prior(name, prior) for name, prior in self.share_priors.items()}
        object.__setattr__(self, "share_priors", checked)
        object.__setattr__(self, "concentration", float(self.concentration))

    @cached_property
    def stems(self) -> list[str]:
        """The components' names, as they stand in those of parameters."""
        words = (re.sub(r"\W+", "_", model.name).strip("_") for model in self.components)
        return [word if word.isidentifier() else f"model_{word}" for word in words]

    @cached_property
    def origins(self) -> dict[str, Origin]:
        """Each parameter but the shares, with its component and as that has it."""
        return {
            f"{stem}_{p.name}": Origin(model, p)
            for stem, model in zip(self.stems, self.components, strict=True)
            for p in model.parameters
        }

    @cached_property
    def shares(self) -> tuple[Parameter, ...]:
        """Each component's weight."""
        prior = Prior("Gamma", self.concentration, rate=1)
        return tuple(
            Parameter(
                f"{SHARE}_{stem}", 0, None, f"share who follow {x.name}", prior=prior, shared=True
            )
            for stem, x in zip(self.stems, self.components, strict=True)
        )

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The components' parameters, and then the shares."""
        own = zip(self.stems, self.components, strict=True)
        renamed = (replace(p, name=f"{stem}_{p.name}") for stem, x in own for p in x.parameters)
        return (*renamed, *self.shares)

    @property
    def free(self) -> tuple[Parameter, ...]:
        """The parameters that are fitted."""
        return tuple(parameter for parameter in self.parameters if parameter.fixed is None)

    @property
    def priors(self) -> dict[str, Prior]:
        """The stated priors, under the mixture's names."""
        found = {
            f"{kind}_{name}": model.priors[key]
            for name, (model, p) in self.origins.items()
            for kind in PRIOR_KINDS
            if (key := f"{kind}_{p.name}") in model.priors
        }
        return found | {
            key.removesuffix(SHARE) + p.name: prior
            for key, prior in self.share_priors.items()
            for p in self.shares
        }

    @property
    def timed(self) -> bool:
        """Whether it models response times too."""
        return self.components[0].timed

    def meant_by(self, name: str) -> list[str]:
        """Give the parameters that a name stands for: itself, each component's, or the shares."""
        shares = [p.name for p in self.shares if name in (SHARE, p.name)]
        return shares + [full for full, (_, p) in self.origins.items() if name in (full, p.name)]

    def mapped(self, change: Callable[[Model], Model]) -> Mixture:
        """Copy with each component changed."""
        return replace(self, components=tuple(map(change, self.components)))

    def routed(self, setting: str, given: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Deal out a setting that goes by parameter to the components, under their own names."""
        kinds = ["", *(f"{kind}_" for kind in PRIOR_KINDS if setting == "priors")]
        owners: dict[str, list[tuple[Model, str]]] = {}
        for full, (model, p) in self.origins.items():
            for kind in kinds:
                for name in (full, p.name):
                    owners.setdefault(kind + name, []).append((model, kind + p.name))
        refuse_unknown(given, owners, f"In {setting}, {self.name} cannot take", ModelError)
        # What is stated for one component outranks what is stated for all.
        ordered = sorted(given.items(), key=lambda item: item[0] != owners[item[0]][0][1])
        return [
            {key: x for name, x in ordered for owner, key in owners[name] if owner is model}
            for model in self.components
        ]

    def __repr__(self) -> str:
        prior = ", ".join([f"{self.concentration:g}"] * len(self.components))
        heading = f"{self.name}: {self.description} Their shares are Dirichlet({prior})."
        return "\n".join([heading, *map(str, self.components)])


def on_own_scale(
    model: AnyModel, parameter: Parameter, linked: Callable[[str], np.ndarray]
) -> np.ndarray:
    """Give a parameter's values, from a function that gives any parameter's on its link's scale."""
    if parameter not in model.shares:
        return parameter.from_link(linked(parameter.name))
    whole = np.logaddexp.reduce([linked(p.name) for p in model.shares], axis=0)
    return np.exp(linked(parameter.name) - whole)


def personal(model: AnyModel) -> list[Parameter]:
    """Give the free parameters that say how a person chooses, which a mixture's shares do not."""
    return [p for p in model.free if p not in model.shares]


def single(model: AnyModel, purpose: str) -> Model:
    """Refuse a mixture for a purpose that has no group to share people out."""
    if isinstance(model, Mixture):
        raise ModelError(
            f"{model.name} is a mixture, which says how a group divides, so it has no {purpose}. "
            "Give its models one by one."
        )
    return model
