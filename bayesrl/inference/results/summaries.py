"""Tables of a posterior's means, intervals and diagnostics."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.inference.results.convergence import Convergence
from bayesrl.inference.results.members import Members
from bayesrl.inference.results.posterior import flatten, group_values, group_variables
from bayesrl.modeling.mixture import personal
from bayesrl.stats.intervals import interval

_COLUMNS = ["mean", "sd", "lower", "upper", "r_hat", "ess_bulk", "ess_tail"]
# A variable with more entries keeps the sampler's diagnostics, which are the same and far faster.
_FEW = 12


def group_summary(
    hierarchy: Hierarchy, posterior: xr.Dataset, convergence: Convergence, uninformed: list[str]
) -> pd.DataFrame:
    """Give the table of `Fit.summary`."""
    natural, probit, shares = [], [], [p.name for p in hierarchy.model.shares]
    for variable in group_variables(posterior):
        name = variable.attrs.get("parameter")
        is_mean = variable.name in (f"mu_{name}", f"mu_{name}_by_level")
        # A weight means nothing by itself.
        if name in shares and not is_mean:
            continue
        own = group_values(hierarchy, posterior, variable) if is_mean else variable
        judged = own.rename(variable.name) if name in shares else variable
        few = variable[0, 0].size <= _FEW or name in shares
        diagnostics = _by_arviz(judged) if few else convergence.table
        if variable.name != f"mu_{name}_by_level" and name not in shares:
            probit.append(_describe(variable, diagnostics).assign(uninformed=name in uninformed))
        if is_mean:
            values = _describe(own.rename(variable.name), diagnostics)
            natural.append(values.assign(uninformed=name in uninformed).set_axis(flatten(own)[0]))
    table = _stack([*natural, *probit]).reindex(columns=[*_COLUMNS, "uninformed"])
    return table.rename_axis("quantity")


def subject_summary(
    hierarchy: Hierarchy, posterior: xr.Dataset, convergence: Convergence, members: Members
) -> pd.DataFrame:
    """Give the table of `Fit.subject_summary`."""
    names = [p.name for p in personal(hierarchy.model)]
    tables = [_describe(posterior[name], convergence.table) for name in names]
    for name, table in zip(names if hierarchy.model.shares else (), tables, strict=False):
        table[_COLUMNS[:4]] = members.describe(np.concatenate(posterior[name].values), [name])
    table = _stack(tables)
    levels = [names, hierarchy.trials.subjects]
    return table.set_axis(pd.MultiIndex.from_product(levels, names=["parameter", "subject"]))


def _describe(variable: xr.DataArray, diagnostics: pd.DataFrame) -> pd.DataFrame:
    names, draws = flatten(variable)
    draws = np.ascontiguousarray(draws.reshape(-1, len(names)).T)
    columns = (draws.mean(axis=1), draws.std(axis=1, ddof=1), *interval(draws, axis=1))
    return pd.DataFrame(np.column_stack(columns), names, _COLUMNS[:4]).join(diagnostics)


def _by_arviz(variable: xr.DataArray) -> pd.DataFrame:
    from arviz_stats.base import array_stats

    (names, draws), axes = flatten(variable), {"chain_axis": 0, "draw_axis": 1}
    columns = [
        array_stats.rhat(draws, **axes),
        array_stats.ess(draws, method="bulk", **axes),
        array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes),
    ]
    return pd.DataFrame(np.column_stack(columns), names, _COLUMNS[4:])


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables) if tables else pd.DataFrame(columns=_COLUMNS, dtype=float)
