"""Reducing a column of any dtype to the few that are compared and saved without surprises."""

from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data import cells


def simplified(column: pd.Series) -> pd.Series:
    """Return numbers, plain times, text or categories of those, and anything else as objects."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column if _is_simple(column.dtype) else column.astype(object)
    if _is_simple(column.dtype.categories.dtype):
        return column
    # The levels keep their order, which formulas use. Two may be spelt alike, as 1 and "1" are.
    new, levels = pd.factorize(pd.Index(map(cells.as_text, column.dtype.categories), dtype="str"))
    codes = np.append(new, -1)[column.array.codes]
    values = pd.Categorical.from_codes(codes, levels, column.dtype.ordered)
    return pd.Series(values, column.index, name=column.name)


def storable(column: pd.Series) -> pd.Series:
    """Return a column that Arrow writes and reads back, as text if nothing else will do."""
    column = simplified(column)
    return column.map(str, na_action="ignore").astype("str") if column.dtype == object else column


def _is_simple(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind in "biufmM" and dtype.itemsize <= 8 and dtype.isnative
    return dtype.kind in "biuf" or isinstance(dtype, pd.StringDtype)
