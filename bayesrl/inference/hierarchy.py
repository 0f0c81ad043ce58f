"""The hierarchy: which quantities subjects and the group have, and how they are tied together.

Subject ``s`` has a vector of effects on the probit scale, ``u[s] ~ Normal(design[s] @ b, Sigma)``.
A parameter's value on a trial is its range times Phi of the sum of its effects, each weighted by a
trial covariate. In the plain hierarchy each parameter has one effect, of weight 1.

The group vector holds the coefficients ``b``, then the logs of standard deviations, then the
inverse hyperbolic tangents of the partial correlations that make up Sigma.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import xarray as xr
from scipy.special import ndtr

from bayesrl.data.trials import Trials
from bayesrl.engine.kernel import Kernel
from bayesrl.modeling.expression import Expr, apply, leaf
from bayesrl.modeling.model import Model
from bayesrl.modeling.priors import Prior


@dataclass(frozen=True)
class GroupTerm:
    """One entry of the group vector.

    Attributes
    ----------
    name : str
    parameter : str
        The model parameter that it belongs to.
    kind : {"coefficient", "scale", "correlation"}
    prior : Prior
        On the coefficient or standard deviation itself; for a correlation, the matrix's LKJ.
    scaled_by : int or None
        The entry of the standard deviation that multiplies the width of a Normal prior.
    """

    name: str
    parameter: str
    kind: Literal["coefficient", "scale", "correlation"]
    prior: Prior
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


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A resolved model, trials, and the layout of everything that is sampled.

    Attributes
    ----------
    trials : Trials
    model : Model
    terms : tuple of GroupTerm
    effects : tuple of Effect
        Those that vary between subjects come first.
    design : ndarray
        [subject, effect, coefficient].
    covariates : ndarray
        [trial, covariate].
    """

    trials: Trials
    model: Model
    terms: tuple[GroupTerm, ...]
    effects: tuple[Effect, ...]
    design: np.ndarray
    covariates: np.ndarray

    @property
    def n_varying(self) -> int:
        """The number of effects that vary between subjects."""
        return sum(effect.sigma is not None for effect in self.effects)

    @property
    def correlated(self) -> bool:
        """Whether Sigma has correlations."""
        return any(term.kind == "correlation" for term in self.terms)

    def kernel(self) -> Kernel:
        """Make the kernel whose inputs are a subject's effects."""
        links: dict[str, Expr] = {}
        for parameter in self.model.free:
            z = sum(
                leaf("input", i) * (1 if e.covariate is None else leaf("covariate", e.covariate))
                for i, e in enumerate(self.effects)
                if e.parameter == parameter.name
            )
            links[parameter.name] = parameter.from_unit(apply("ndtr", z))
        return Kernel(self.trials, self.model, links, self.covariates)

    def posterior(self, draws: Draws) -> xr.Dataset:
        """Name the draws, and put subjects' parameters on their own scale."""
        group, effects = draws.group, draws.effects
        variables: dict[str, Any] = {}
        for parameter in self.model.free:
            i = next(i for i, e in enumerate(self.effects) if e.parameter == parameter.name)
            values = parameter.from_unit(ndtr(effects[..., i]))
            variables[parameter.name] = (("chain", "draw", "subject"), values)
        for term, values in zip(self.terms, np.moveaxis(group, -1, 0), strict=True):
            values = np.exp(values) if term.kind == "scale" else values.copy()
            variables[term.name] = (("chain", "draw"), values)
        coords = {"chain": np.arange(group.shape[0]), "draw": np.arange(group.shape[1])}
        return xr.Dataset(variables, coords | {"subject": self.trials.subjects.to_numpy()})


def build_hierarchy(trials: Trials, model: Model) -> Hierarchy:
    """Give each free parameter a group mean and, unless it is shared, a standard deviation."""
    free = sorted(model.free, key=lambda parameter: parameter.shared)
    terms = [GroupTerm(f"mu_{p.name}", p.name, "coefficient", Prior.parse(p.mu)) for p in free]
    effects = []
    for p in free:
        effects.append(Effect(p.name, p.name, None if p.shared else len(terms)))
        if not p.shared:
            terms.append(GroupTerm(f"sigma_{p.name}", p.name, "scale", Prior.parse(p.sigma)))
    design = np.tile(np.eye(len(free)), (trials.n_subjects, 1, 1))
    return Hierarchy(
        trials, model, tuple(terms), tuple(effects), design, np.empty((len(trials), 0))
    )
