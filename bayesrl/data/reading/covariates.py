"""The columns that are kept beside the trial table's own."""

from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key, usual_role
from bayesrl.data.reading.reader import Reader
from bayesrl.data.trials import OPTIONAL_ROLES

_MOST_LEVELS = 1000  # a column of text with more is free text, and is kept as it is


def read_covariates(reader: Reader, filled: set[str], losses: list[str]) -> dict[str, Any]:
    """Return the columns that the trial table's own do not replace."""
    replaced = set()
    for role, names in reader.roles.items():
        copied = role in ("subject", "trial", "reward", "offered") or role.startswith("reward_")
        copied |= role == "choice" and not reader.layout.positions
        if (
            role in filled
            and len(names) == 1
            and (copied or role in (names[0], usual_role(names[0])))
        ):
            replaced.add(names[0])
    columns = {}
    for name in reader.rows.frame:
        if name not in replaced:
            misread = name in losses or _would_take_a_role(reader, name, filled)
            prefix = "original_" if misread else ""
            columns[prefix + name] = _covariate(reader, name)
    return columns


def _would_take_a_role(reader: Reader, name: str, filled: set[str]) -> bool:
    """Tell whether a covariate would be misread if the trial table were read again."""
    role = usual_role(name)
    if role in (None, "gain", "loss"):
        is_role = name in OPTIONAL_ROLES or name.startswith("reward_")
        return is_role and name in {*filled, *reader.layout.columns}
    return role == "reward" or role not in filled or name_key(name) == role


def _covariate(reader: Reader, name: str) -> Any:
    """Tidy a column of text, or turn it into numbers if the file did not keep its type."""
    column, from_files = reader.rows.frame[name], reader.rows.from_files
    untyped = column.dtype == object or (from_files and column.dtype in ("str", "category"))
    if untyped:
        values, bad = cells.numbers(column, reader.rows.marks)
        if not bad.any() and not np.isnan(values).all():
            return cells.whole(values)
    elif column.dtype != "str":
        return column
    found = cells.distinct(column)
    if len(found.categories) <= _MOST_LEVELS:
        found = cells.relabel(cells.blank_if_missing, cells.labels(pd.Series(found)))
        found = reader.one_case(found, name)
    return found.categories.astype("str").array.take(found.codes, allow_fill=True)
