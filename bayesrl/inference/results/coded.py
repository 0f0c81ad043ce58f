"""The sampler's draws as the free variables of the PyMC model, and back.

Most are among the named draws already. The others join them, so that PyMC finds all it needs.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr

from bayesrl.inference.hierarchy import Draws, Hierarchy

EFFECTS, EFFECTS_DIMS = "subject_effects", ("subject", "varying_effect")
_CODED = "coded_"


class TermSet(NamedTuple):
    """The entries of the group vector that make up one variable, and its dimension if any."""

    dim: str | None
    terms: list[int]


def term_sets(hierarchy: Hierarchy) -> dict[str, TermSet]:
    """Sort the group vector into variables."""
    sets: dict[str, TermSet] = {}
    for j, term in enumerate(hierarchy.terms):
        stem, labelled, _ = term.name.partition("[")
        name = _CODED + stem if labelled else stem
        sets.setdefault(name, TermSet(f"{name}_term" if labelled else None, [])).terms.append(j)
    return sets


def coded_coordinates(hierarchy: Hierarchy) -> dict[str, np.ndarray]:
    """Label the dimensions that these variables add."""
    labels = {
        dim: [hierarchy.terms[j].name.partition("[")[2][:-1] for j in own]
        for dim, own in term_sets(hierarchy).values()
        if dim
    }
    if varying := hierarchy.effects[: hierarchy.n_varying]:
        labels[EFFECTS_DIMS[1]] = [effect.name for effect in varying]
    return {dim: np.array(names, object) for dim, names in labels.items()}


def with_coded(posterior: xr.Dataset, hierarchy: Hierarchy, draws: Draws) -> xr.Dataset:
    """Add the variables that the named draws lack."""
    values = hierarchy.unlogged(draws.group)
    for j, term in enumerate(hierarchy.terms):
        if term.kind == "correlation":
            values[..., j] = (np.tanh(values[..., j]) + 1) / 2
        elif term.scaled_by is not None:
            values[..., j] /= values[..., term.scaled_by]
    added: dict[str, tuple[tuple[str, ...], np.ndarray]] = {
        name: (("chain", "draw", dim), values[..., own])
        for name, (dim, own) in term_sets(hierarchy).items()
        if dim
    }
    if n := hierarchy.n_varying:
        added[EFFECTS] = (("chain", "draw", *EFFECTS_DIMS), draws.effects[..., :n])
    if not hierarchy.terms:  # ArviZ cannot score a posterior that has no variable
        added["no_parameters"] = (("chain", "draw", "nothing"), np.zeros((*values.shape[:2], 1)))
    marked = {name: (*parts, {"coded": 1}) for name, parts in added.items()}
    return without_coded(posterior).assign(marked).assign_coords(coded_coordinates(hierarchy))


def without_coded(posterior: xr.Dataset) -> xr.Dataset:
    """Keep the named draws alone."""
    added = [variable for variable in posterior.data_vars.values() if "coded" in variable.attrs]
    return posterior.drop_dims([variable.dims[-1] for variable in added])


def decoded(hierarchy: Hierarchy, posterior: xr.Dataset) -> Draws:
    """Give the draws that the PyMC model's free variables stand for."""
    terms, shape = hierarchy.terms, (posterior.sizes["chain"], posterior.sizes["draw"])
    group = np.empty((*shape, len(terms)))
    for name, (_, own) in term_sets(hierarchy).items():
        group[..., own] = posterior[name].values.reshape(*shape, -1)
    # A coefficient comes before the standard deviation that scales it.
    for j, term in enumerate(terms):
        if term.kind == "coefficient":
            group[..., j] *= 1 if term.scaled_by is None else group[..., term.scaled_by]
        else:
            x = group[..., j]
            group[..., j] = np.log(x) if term.kind == "scale" else np.arctanh(2 * x - 1)
    design = hierarchy.design
    effects = np.einsum("sek,cdk->cdse", design, group[..., : design.shape[2]])
    if n := hierarchy.n_varying:
        effects[..., :n] = posterior[EFFECTS].values
    return Draws(group, effects)
