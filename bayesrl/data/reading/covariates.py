"""The columns that are kept beside the trial table's own."""

from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key, usual_role
from bayesrl.data.reading.table import Table
from bayesrl.data.trials import OPTIONAL_ROLES

_MOST_LEVELS = 1000  # a column of text with more is free text, and is kept as it is


def read_covariates(table: Table, filled: set[str], losses: list[str]) -> dict[str, Any]:
    """Return the columns that the trial table's own do not replace."""
    replaced = set()
    for role, names in table.roles.items():
        copied = role in ("subject", "trial", "reward", "offered") or role.startswith("reward_")
        copied |= role == "choice" and not table.layout.positions
        if (
            role in filled
            and not names[1:]
            and (copied or role in (names[0], usual_role(names[0])))
        ):
            replaced.add(names[0])
    columns = {}
    for name in [name for name in table.frame if name not in replaced]:
        misread = name in losses or _would_take_a_role(table, name, filled)
        columns[f"original_{name}" if misread else name] = covariate(table, name)
    return columns


def _would_take_a_role(table: Table, name: str, filled: set[str]) -> bool:
    """Tell whether a covariate would be misread if the trial table were read again."""
    role = usual_role(name)
    if role in (None, "gain", "loss"):
        is_role = name in OPTIONAL_ROLES or name.startswith("reward_")
        return is_role and name in {*filled, *table.layout.columns}
    return role == "reward" or role not in filled or name_key(name) == role


def covariate(table: Table, name: str) -> Any:
    """Tidy a column of text, or turn it into numbers if the file did not keep its type."""
    column, from_files = table.frame[name], table.sources[0].path
    if column.dtype == object or (from_files and column.dtype in ("str", "category")):
        values, bad = cells.numbers(column, table.marks)
        if not bad.any() and not np.isnan(values).all():
            return cells.whole(values)
    elif column.dtype != "str":
        return column.array
    if cells.hashable(column).nunique() > _MOST_LEVELS:
        return cells.hashable(column).astype("str").array
    labels = table.one_case(cells.relabel(cells.blank_if_missing, table.labels(name)), name)
    return pd.Series(cells.unblanked(labels)).astype("str").array
