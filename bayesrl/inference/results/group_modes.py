"""The modes of a fit's group posterior, as a table and in words."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.inference.results.posterior import flatten, group_values, group_variables
from bayesrl.stats.modes import split_modes

# A sentence names the quantities that differ most between modes, up to this many.
_MOST_NAMED = 4


def mode_table(hierarchy: Hierarchy, posterior: xr.Dataset, group: np.ndarray) -> pd.DataFrame:
    """Give the table of `Fit.modes`, with the quantities that differ most first."""
    columns: dict[str, np.ndarray] = {}
    for variable in group_variables(posterior):
        name = variable.attrs.get("parameter")
        is_mean = variable.name == f"mu_{name}"
        names, draws = flatten(
            group_values(hierarchy, posterior, variable) if is_mean else variable
        )
        columns |= dict(zip(names, np.concatenate(draws).T, strict=True))
    table, modes = pd.DataFrame(columns), split_modes(hierarchy.unlogged(group))
    means = pd.DataFrame([table.reindex(rows).mean() for rows in modes], range(1, len(modes) + 1))
    apart = (means.max() - means.min()) / table.std()
    means = means[apart.sort_values(ascending=False, kind="stable").index]
    means.insert(0, "share", [len(rows) / len(group) for rows in modes])
    return means.rename_axis("mode")


def describe_modes(modes: pd.DataFrame) -> str:
    """Say what a table of several modes means for the estimates."""
    named = sorted(modes.columns[1 : 1 + _MOST_NAMED])
    accounts = [
        f"{row['share']:.0%} has {', '.join(f'{name} {row[name]:.2f}' for name in named)}"
        for _, row in modes.iterrows()
    ]
    return (
        f"The group's posterior has {len(modes)} separate modes: {'; '.join(accounts)}. The data "
        "allow each of these accounts, and means and intervals span them all. People unlike the "
        "rest, such as guessers, are a common cause."
    )
