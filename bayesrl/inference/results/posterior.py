"""The sampler's draws as variables that people can read.

Labels from the data go in coordinates, because netCDF restricts the names of variables.
"""

import itertools
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import xarray as xr

from bayesrl.errors import ModelError
from bayesrl.inference.hierarchy import Design, Draws, Hierarchy
from bayesrl.inference.hierarchy.population import normals, population_of
from bayesrl.modeling.mixture import on_own_scale

_DIMS = ("chain", "draw", "subject")


def name_draws(hierarchy: Hierarchy, draws: Draws) -> xr.Dataset:
    """Name the draws, and put subjects' parameters on their own scale."""
    designs = [hierarchy.design_of(parameter.name) for parameter in hierarchy.model.free]
    covariance = _covariance(hierarchy, draws.group) if hierarchy.correlated else None
    parts = (
        partial(_subject_variables, effects=draws.effects),
        partial(_means, group=draws.group),
        partial(_spreads, group=draws.group, covariance=covariance),
    )
    variables = [
        variable.assign_attrs(parameter=design.parameter.name)
        for part in parts
        for design in designs
        for variable in part(hierarchy, design)
    ]
    if covariance is not None:
        names = [effect.name for effect in hierarchy.effects]
        sigma = np.sqrt(np.einsum("...ii->...i", covariance))
        pairs = {
            f"{names[j]} ~ {names[i]}": covariance[..., i, j] / (sigma[..., i] * sigma[..., j])
            for i, j in zip(*np.tril_indices(hierarchy.n_varying, -1), strict=True)
        }
        variables.append(_labelled("correlation", "correlated_pair", pairs))
    taken = [v.name for v in variables] + list({dim for v in variables for dim in v.dims})
    if twice := [name for name in taken if taken.count(name) > 1]:
        raise ModelError(f"This fit needs the name {twice[0]} for a result. Rename that parameter.")
    chains, length = draws.group.shape[:2]
    coords = {"chain": np.arange(chains), "draw": np.arange(length)}
    subjects = {"subject": hierarchy.trials.subjects.to_numpy()}
    return xr.Dataset({v.name: v for v in variables}, coords | subjects)


def group_variables(posterior: xr.Dataset) -> list[xr.DataArray]:
    """Pick the variables that describe the group."""
    return [v for v in posterior.data_vars.values() if "subject" not in v.dims]


def group_values(hierarchy: Hierarchy, posterior: xr.Dataset, mean: xr.DataArray) -> xr.DataArray:
    """Put a variable of group means, overall or by level, on its parameter's own scale."""
    p = hierarchy.design_of(mean.attrs["parameter"]).parameter
    ending = str(mean.name).removeprefix(f"mu_{p.name}")
    values = on_own_scale(hierarchy.model, p, lambda name: posterior[f"mu_{name}{ending}"].values)
    return mean.copy(data=values).rename(f"group_{p.name}")


def flatten(variable: xr.DataArray) -> tuple[list[str], np.ndarray]:
    """Give a variable's entries' names, and its draws as [chain, draw, entry]."""
    labels = itertools.product(*(variable[dim].values for dim in variable.dims[2:]))
    name = str(variable.name)
    names = [f"{name}[{', '.join(map(str, label))}]" if label else name for label in labels]
    return names, variable.values.reshape(*variable.shape[:2], -1)


def _plain(name: str, values: np.ndarray) -> xr.DataArray:
    return xr.DataArray(values, dims=_DIMS[: values.ndim], name=name)


def _labelled(name: str, dim: str, entries: Mapping[str, np.ndarray]) -> xr.DataArray:
    values = np.stack(list(entries.values()), axis=-1)
    dims = (*_DIMS[: values.ndim - 1], dim)
    return xr.DataArray(values, {dim: np.array(list(entries), object)}, dims, name=name)


def _covariance(hierarchy: Hierarchy, group: np.ndarray) -> np.ndarray:
    population = population_of(hierarchy)
    # Only the factors are wanted, and the means of many strata would be large.
    population = population._replace(design=population.design[:1])
    _, factors = normals(population, group.reshape(-1, group.shape[-1]).copy())
    return (factors @ factors.swapaxes(1, 2)).reshape(*group.shape[:2], *factors.shape[1:])


def _subject_variables(
    hierarchy: Hierarchy, design: Design, effects: np.ndarray
) -> Iterator[xr.DataArray]:
    p = design.parameter
    linked = partial(hierarchy.average_effect, effects=effects)
    yield _plain(p.name, on_own_scale(hierarchy.model, p, linked))
    if not design.within_terms[1:]:
        return
    own = effects[..., hierarchy.effects_of(p.name)]
    if design.conditions:
        values = {
            label: p.from_link(own[..., i] if design.by_level else own @ weights)
            for i, (label, weights) in enumerate(design.conditions.items())
        }
        yield _labelled(f"{p.name}_by_condition", f"{p.name}_condition", values)
    columns = [term for term in design.within_terms for _ in design.labels(term)]
    slopes = {
        name: own[..., columns.index((name,))] / predictor.spread
        for name, predictor in design.predictors.items()
        if predictor.within and not predictor.levels
    }
    if slopes:
        yield _labelled(f"{p.name}_slope", f"{p.name}_covariate", slopes)


def _means(hierarchy: Hierarchy, design: Design, group: np.ndarray) -> Iterator[xr.DataArray]:
    name = design.parameter.name
    coefficients = group[..., hierarchy.terms_of(name, "coefficient")]
    yield _plain(f"mu_{name}", coefficients[..., 0].copy())
    contrasts = list(design.contrasts(every=False))
    if levels := {c.label: coefficients @ c.row for c in contrasts if c.kind == "level"}:
        yield _labelled(f"mu_{name}_by_level", f"{name}_level", levels)
    if effects := {c.label: coefficients @ c.row for c in contrasts if c.kind != "level"}:
        yield _labelled(f"effect_{name}", f"{name}_contrast", effects)


def _spreads(
    hierarchy: Hierarchy, design: Design, group: np.ndarray, covariance: np.ndarray | None
) -> Iterator[xr.DataArray]:
    name = design.parameter.name
    scales = (np.exp(group[..., j]) for j in hierarchy.terms_of(name, "scale"))
    if design.by_level:
        assert covariance is not None
        own = hierarchy.effects_of(name)
        yield _plain(f"sigma_{name}", np.sqrt(covariance[..., own, :][..., own].mean((-1, -2))))
        levels = {label: next(scales) for label in design.conditions}
        yield _labelled(f"sigma_{name}_by_condition", f"{name}_condition", levels)
    elif not design.parameter.shared:
        yield _plain(f"sigma_{name}", next(scales))
        spreads = {}
        for term in design.within_terms[1:]:
            unit = np.prod([design.predictors[column].spread for column in term])
            spreads[":".join(term)] = next(scales) / unit
        if spreads:
            yield _labelled(f"sigma_effect_{name}", f"{name}_term", spreads)
    for values in scales:
        yield _plain(f"sigma_experiment_{name}", values)
