"""The hierarchy: which quantities subjects and the group have, and how they are tied together.

Subject ``s`` has a vector of effects on the link scale, ``u[s] ~ Normal(design[s] @ b, Sigma)``.
A parameter's value on a trial is its range times Phi of the sum of its effects, each weighted by a
trial covariate. In the plain hierarchy each parameter has one effect, of weight 1.

The group vector holds the coefficients ``b``, then the logs of standard deviations, then the
inverse hyperbolic tangents of the partial correlations that make up Sigma.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import xarray as xr

from bayesrl.data.response_times import without_times
from bayesrl.data.trials import Trials
from bayesrl.engine.mixed import AnyLikelihood, likelihood_of
from bayesrl.inference.hierarchy.design import Design
from bayesrl.inference.hierarchy.formulas import Structure
from bayesrl.modeling.expression import Expr, Value, leaf
from bayesrl.modeling.maths import maximum, minimum
from bayesrl.modeling.mixture import AnyModel, on_own_scale
from bayesrl.modeling.parameters import Parameter

# A greedy choice turns on the smallest difference in values, so rounding would decide it once a
# parameter is within about 1e-12 of an end of its range. Probits stop here, 1e-9 from the ends.
_GREEDY_PROBIT = 6.0


@dataclass(frozen=True)
class GroupTerm:
    """One entry of the group vector.

    Attributes
    ----------
    name : str
    parameter : str
        The model parameter that it belongs to.
    kind : {"coefficient", "scale", "correlation"}
    prior : Prior or MedianPrior
        On the coefficient or standard deviation itself; for a correlation, the matrix's LKJ.
    scaled_by : int or None
        The entry of the standard deviation that multiplies the width of a Normal prior.
    """

    name: str
    parameter: str
    kind: Literal["coefficient", "scale", "correlation"]
    prior: Any
    scaled_by: int | None = None


@dataclass(frozen=True)
class Effect:
    """One entry of a subject's vector.

    Attributes
    ----------
    name, parameter : str
    sigma : int or None
        The group entry of its standard deviation; None if subjects do not vary.
    covariate : int or None
        The trial covariate that weights it.
    """

    name: str
    parameter: str
    sigma: int | None
    covariate: int | None = None


@dataclass(frozen=True, eq=False)
class Draws:
    """A run of all chains.

    Attributes
    ----------
    group, effects : ndarray
        [chain, draw, term] and [chain, draw, subject, effect].
    stats : Dataset, optional
        What the sampler recorded about each draw.
    """

    group: np.ndarray
    effects: np.ndarray
    stats: xr.Dataset | None = None

    def after(self, count: int) -> "Draws":
        """Drop this many draws from the start of each chain."""
        return Draws(self.group[:, count:], self.effects[:, count:])

    def picked(self, rows: np.ndarray) -> "Draws":
        """Give some draws, numbered through the chains in turn, as one chain."""
        index = np.divmod(rows[None], self.group.shape[1])
        return Draws(self.group[index], self.effects[index])

    def thinned(self, count: int) -> "Draws":
        """Give this many evenly spaced draws as one chain, with repeats if need be."""
        return self.picked(np.arange(count) * math.prod(self.group.shape[:2]) // count)

    @classmethod
    def joined(cls, parts: "Sequence[Draws]") -> "Draws":
        """Put runs of the same chains end to end."""
        return cls(np.hstack([p.group for p in parts]), np.hstack([p.effects for p in parts]))


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A resolved model, trials, and the layout of everything that is sampled.

    Attributes
    ----------
    trials : Trials
    model : Model or Mixture
    terms : tuple of GroupTerm
    effects : tuple of Effect
        Those that vary between subjects come first.
    design : ndarray
        [subject, effect, coefficient].
    covariates : ndarray
        [trial, covariate].
    structure : Structure
        What was asked for.
    designs : tuple of Design
        What each free parameter's coefficients and effects stand for.
    """

    trials: Trials
    model: AnyModel
    terms: tuple[GroupTerm, ...]
    effects: tuple[Effect, ...]
    design: np.ndarray
    covariates: np.ndarray
    structure: Structure
    designs: tuple[Design, ...]

    @property
    def n_varying(self) -> int:
        """The number of effects that vary between subjects."""
        return sum(effect.sigma is not None for effect in self.effects)

    @property
    def correlated(self) -> bool:
        """Whether Sigma has correlations."""
        return any(term.kind == "correlation" for term in self.terms)

    @property
    def is_log(self) -> np.ndarray:
        """Which entries of the group vector are logs of standard deviations."""
        return np.array([term.kind == "scale" for term in self.terms], bool)

    def unlogged(self, group: np.ndarray) -> np.ndarray:
        """Give ``group[..., term]`` with the standard deviations themselves."""
        return np.exp(group, where=self.is_log, out=group.copy())

    def design_of(self, parameter: str) -> Design:
        """Give a free parameter's design."""
        return next(design for design in self.designs if design.parameter.name == parameter)

    def effects_of(self, parameter: str) -> list[int]:
        """Give a parameter's entries in a subject's vector."""
        return [i for i, effect in enumerate(self.effects) if effect.parameter == parameter]

    def terms_of(self, parameter: str, kind: str) -> list[int]:
        """Give a parameter's entries of one kind in the group vector."""
        return [j for j, t in enumerate(self.terms) if (t.parameter, t.kind) == (parameter, kind)]

    def average_effect(self, parameter: str, effects: np.ndarray) -> np.ndarray:
        """Give a parameter's probit at the average condition, from ``effects[..., effect]``."""
        own = self.effects_of(parameter)
        by_level = self.design_of(parameter).by_level
        return effects[..., own].mean(axis=-1) if by_level else effects[..., own[0]]

    @property
    def share_effects(self) -> list[int]:
        """The entries of a subject's vector that hold a mixture's log weights."""
        return [self.effects_of(p.name)[0] for p in self.model.shares]

    def in_cells(self, parameter: Parameter, group: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Give the median subject's [..., cell], in cells that the parameter's design has coded."""
        return on_own_scale(
            self.model,
            parameter,
            lambda name: group[..., self.terms_of(name, "coefficient")] @ cells.T,
        )

    def choices_alone(self) -> "Hierarchy":
        """Copy so that the likelihood is that of the choices, whatever their times."""
        return replace(self, trials=without_times(self.trials)) if self.model.timed else self

    def likelihood(self) -> AnyLikelihood:
        """Make the likelihood whose inputs are a subject's effects."""
        links: dict[str, Expr] = {}
        for parameter in self.model.free:
            z = sum(
                leaf("input", i) * (1 if e.covariate is None else leaf("covariate", e.covariate))
                for i, e in enumerate(self.effects)
                if e.parameter == parameter.name
            )
            links[parameter.name] = recorded_link(self.model, parameter, z)
        return likelihood_of(self.trials, self.model, links, self.covariates)


def recorded_link(model: AnyModel, parameter: Parameter, probit: Value) -> Expr:
    """Give a parameter on its own scale, as a likelihood works it out from its probit."""
    if any(part.choice.greedy for part in model.components) and parameter.link == "probit":
        probit = minimum(maximum(probit, -_GREEDY_PROBIT), _GREEDY_PROBIT)
    return parameter.from_link(probit)
