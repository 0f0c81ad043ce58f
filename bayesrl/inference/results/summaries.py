"""Tables of a posterior's means, intervals and diagnostics."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.inference.results.convergence import Convergence
from bayesrl.inference.results.posterior import flatten, group_variables
from bayesrl.stats.intervals import interval

_COLUMNS = ["mean", "sd", "lower", "upper", "r_hat", "ess_bulk", "ess_tail"]
# A variable with more entries keeps the sampler's diagnostics, which are the same and far faster.
_FEW = 12


def group_summary(
    hierarchy: Hierarchy, posterior: xr.Dataset, convergence: Convergence, uninformed: list[str]
) -> pd.DataFrame:
    """Give the table of `Fit.summary`."""
    natural, probit = [], []
    for variable in group_variables(posterior):
        name = variable.attrs.get("parameter")
        diagnostics = _by_arviz(variable) if variable[0, 0].size <= _FEW else convergence.table
        table = _describe(variable, diagnostics).assign(uninformed=name in uninformed)
        if variable.name != f"mu_{name}_by_level":
            probit.append(table)
        if variable.name in (f"mu_{name}", f"mu_{name}_by_level"):
            parameter = hierarchy.design_of(str(name)).parameter
            values = _describe(parameter.from_link(variable), diagnostics)
            labels = table.index.str.replace(str(variable.name), f"group_{name}", n=1)
            natural.append(values.assign(uninformed=table["uninformed"]).set_axis(labels))
    table = _stack([*natural, *probit]).reindex(columns=[*_COLUMNS, "uninformed"])
    return table.rename_axis("quantity")


def subject_summary(
    hierarchy: Hierarchy, posterior: xr.Dataset, convergence: Convergence
) -> pd.DataFrame:
    """Give the table of `Fit.subject_summary`."""
    names = [parameter.name for parameter in hierarchy.model.free]
    table = _stack([_describe(posterior[name], convergence.table) for name in names])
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
