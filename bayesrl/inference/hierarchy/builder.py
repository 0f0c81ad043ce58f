"""Laying out a model's designs as the effects and group vector of a `Hierarchy`."""

from dataclasses import replace

import numpy as np

from bayesrl.data.trials import Trials
from bayesrl.errors import ModelError
from bayesrl.inference.hierarchy.design import Design
from bayesrl.inference.hierarchy.design_builder import build_design
from bayesrl.inference.hierarchy.formulas import Structure
from bayesrl.inference.hierarchy.terms import Effect, GroupTerm, Hierarchy
from bayesrl.modeling.mixture import SHARE, AnyModel
from bayesrl.modeling.parameters import Parameter
from bayesrl.modeling.priors import Prior

MAX_VARYING, MAX_CORRELATED = 24, 12
DEFAULT_PRIORS = {
    "effect": Prior("Normal", 0, 1),
    "sigma_effect": Prior("HalfNormal", 1),
    "sigma_experiment": Prior("HalfNormal", 0.5),
    "correlation": Prior("LKJ", 1),
}


def build_hierarchy(
    trials: Trials, model: AnyModel, structure: Structure | None = None
) -> Hierarchy:
    """Give each free parameter its coefficients and, unless it is shared, its subjects' effects."""
    structure = structure or Structure()
    free = sorted(model.free, key=lambda parameter: parameter.shared)
    structure.check_owned([model], f"{model.name} has none")
    structure = structure.for_model(model)
    designs = tuple(build_design(trials, parameter, structure) for parameter in free)
    if model.shares:
        _check_mixture(
            [design for design in designs if design.parameter in model.shares], structure
        )
    _check_size(designs, structure)
    builder = _Builder(trials, model, sum(len(design.coefficient_terms) for design in designs))
    for design in designs:
        builder.add(design)
    varying = [effect.name for effect in builder.effects if effect.sigma is not None]
    correlations = [
        GroupTerm(
            f"partial_correlation[{b} ~ {a}]", "", "correlation", builder.prior("correlation")
        )
        for row, a in enumerate(varying * structure.correlated)
        for b in varying[:row]
    ]
    return Hierarchy(
        trials,
        model,
        terms=(*builder.coefficients, *builder.scales, *correlations),
        effects=tuple(builder.effects),
        design=np.concatenate(builder.means, axis=1),
        covariates=np.hstack(builder.covariates),
        structure=structure,
        designs=designs,
    )


def describe_hierarchy(hierarchy: Hierarchy) -> list[str]:
    """State each formula with the priors that it adds, and how each column was read."""
    lines, readings = [], list[str]()
    for design in hierarchy.designs:
        name, terms = design.parameter.name, design.terms[1:]
        own = {
            term.name.partition("[")[0]: term.prior
            for term in hierarchy.terms
            if term.parameter == name and term.scaled_by is None
        }
        added = [f"{k} ~ {own[k]}" for kind in DEFAULT_PRIORS if (k := f"{kind}_{name}") in own]
        if terms:
            formula = " + ".join(":".join(term) for term in terms)
            lines.append(f"{name} depends on {formula}{('; ' if added else '')}{', '.join(added)}.")
            if added and design.parameter not in hierarchy.model.shares:
                lines.append(_implied_effects(design.parameter, own))
        readings += map(str, design.predictors.values())
    if hierarchy.correlated:
        lines.append(
            f"Subjects' effects are correlated; correlation ~ {hierarchy.terms[-1].prior}."
        )
    return [*lines, *dict.fromkeys(readings)]


def _implied_effects(parameter: Parameter, priors: dict[str, Prior]) -> str:
    """Say how far apart the priors of effects put two values, around the prior's own centre."""
    centre, name = parameter.median_prior.quantiles(0.5), parameter.name
    # For an SD, this is the gap of one SD; both priors are folded at 0.
    shares = {"effect": 0.975, "sigma_effect": 0.95, "sigma_experiment": 0.95}
    sides = np.array([-0.5, 0.5])
    spans = [
        f"{parameter.span_text(centre + priors[key].quantiles(share) * sides)} for {key}"
        for kind, share in shares.items()
        if (key := f"{kind}_{name}") in priors
    ]
    return (
        f"On its own scale, these priors let {name} differ by as much as (95%): {', '.join(spans)}."
    )


def _check_mixture(shares: list[Design], structure: Structure) -> None:
    if structure.correlated:
        raise ModelError(
            "No one has the parameters of two components, so a mixture cannot have correlated=True."
        )
    if len({design.terms for design in shares}) > 1:
        raise ModelError(f"The shares have one formula, as in formulas={{'{SHARE}': 'group'}}.")
    if within := shares[0].within_terms[1:]:
        raise ModelError(
            f"A person follows one component throughout, so the shares cannot depend on "
            f"{within[0][0]}, which varies within people."
        )


def _check_size(designs: tuple[Design, ...], structure: Structure) -> None:
    varying = [design for design in designs if not design.parameter.shared]
    n = sum(len(design.labels(term)) for design in varying for term in design.within_terms)
    most = MAX_CORRELATED if structure.correlated else max(MAX_VARYING, len(varying))
    if n > most:
        raise ModelError(
            f"Each subject would have {n} parameters and condition effects; the limit is {most}"
            f"{' with correlated=True' if structure.correlated else ''}. Merge conditions, "
            "drop their interactions, or give a column such as the block as a number."
        )


class _Builder:
    """Collects the parts of a hierarchy, one parameter after another."""

    def __init__(self, trials: Trials, model: AnyModel, n_coefficients: int) -> None:
        self.trials, self.model, self.n_coefficients = trials, model, n_coefficients
        self.coefficients: list[GroupTerm] = []
        self.scales: list[GroupTerm] = []
        self.effects: list[Effect] = []
        self.means = [np.empty((trials.n_subjects, 0, n_coefficients))]
        self.covariates = [np.empty((len(trials), 0))]

    def prior(self, kind: str, parameter: str = "") -> Prior:
        return self.model.priors.get(
            f"{kind}_{parameter}" if parameter else kind, DEFAULT_PRIORS[kind]
        )

    def add(self, design: Design) -> None:
        first = len(self.coefficients)
        own = design.subject_means(self.trials)
        if design.by_level:
            own = np.array(list(design.conditions.values())) @ own
            self._add_levels(design)
        else:
            self._add_contrasts(design)
        self._add_coefficients(design)
        after = self.n_coefficients - len(self.coefficients)
        self.means.append(np.pad(own, [(0, 0), (0, 0), (first, after)]))

    def _add_coefficients(self, design: Design) -> None:
        name = design.parameter.name
        mu = GroupTerm(f"mu_{name}", name, "coefficient", design.parameter.median_prior)
        self.coefficients.append(mu)
        for term in design.terms[1:]:
            prior, scale = self.prior("effect", name), None
            if design.is_partial(term):
                spread = self.prior("sigma_experiment", name)
                prior = Prior("Normal", 0, 1)
                scale = self._scale(f"sigma_experiment_{name}", design, spread)
            elif prior.family != "Normal" or prior.args[0] != 0:
                raise ModelError(
                    f"effect_{name} cannot have the prior {prior}. Use Normal(0, sigma): with any "
                    "other, results would depend on the order of a factor's levels."
                )
            self.coefficients += [
                replace(mu, name=f"effect_{name}[{label}]", prior=prior, scaled_by=scale)
                for label in design.labels(term)
            ]

    def _add_contrasts(self, design: Design) -> None:
        """Give subjects an average, and an effect for each within-subject column."""
        p = design.parameter
        sigma = None if p.shared else self._scale(f"sigma_{p.name}", design, Prior.parse(p.sigma))
        self.effects.append(Effect(p.name, p.name, sigma))
        for term in design.within_terms[1:]:
            name, prior = (
                f"sigma_effect_{p.name}[{':'.join(term)}]",
                self.prior("sigma_effect", p.name),
            )
            sigma = None if p.shared else self._scale(name, design, prior)
            codes = design.on_trials([term], np.arange(len(self.trials)))
            for label, weights in zip(design.labels(term), codes.T, strict=True):
                self._add_weighted(Effect(f"{p.name}[{label}]", p.name, sigma), weights)

    def _add_levels(self, design: Design) -> None:
        """Give subjects a value at each level, so that those values are what is correlated."""
        p, (column,) = design.parameter, design.within_terms[1]
        for level, label in enumerate(design.conditions):
            sigma = self._scale(f"sigma_{p.name}[{label}]", design, Prior.parse(p.sigma))
            weights = design.predictors[column].values == level
            self._add_weighted(Effect(f"{p.name}[{label}]", p.name, sigma), weights)

    def _add_weighted(self, effect: Effect, weights: np.ndarray) -> None:
        self.effects.append(replace(effect, covariate=len(self.covariates) - 1))
        self.covariates.append(weights[:, None])

    def _scale(self, name: str, design: Design, prior: Prior) -> int:
        self.scales.append(GroupTerm(name, design.parameter.name, "scale", prior))
        return self.n_coefficients + len(self.scales) - 1
