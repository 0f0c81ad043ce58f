"""Reducing a column of any dtype to the few that are compared and saved without surprises."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd


def as_text(value: object) -> str:
    """Spell a cell without stray spaces. A list, as JSON has for offers, is joined by bars."""
    if isinstance(value, list | tuple | np.ndarray):
        return "|".join(map(as_text, value))
    return unicodedata.normalize("NFC", str(value)).strip()


def simplified(column: pd.Series) -> pd.Series:
    """Return numbers, plain times, text or categories of those, and anything else as objects."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column if _is_simple(column.dtype) else column.astype(object)
    if _is_simple(column.dtype.categories.dtype):
        return column
    # The levels keep their order, which formulas use. Two may be spelt alike, as 1 and "1" are.
    new, levels = pd.factorize(pd.Index(map(as_text, column.dtype.categories), dtype="str"))
    codes = np.append(new, -1)[column.array.codes]
    values = pd.Categorical.from_codes(codes, levels, column.dtype.ordered)
    return pd.Series(values, column.index, name=column.name)


def table_column(column: pd.Series) -> pd.Series:
    """Give a column of the trial table a dtype that compares simply and can be saved."""
    if column.name in ("choice", "offered"):
        column = column.astype("category")
        return column.cat.rename_categories(column.cat.categories.astype("str"))
    is_label = column.name in ("subject", "experiment", "episode", "phase")
    if is_label and column.dtype == object:
        column = column.infer_objects()
    column = _storable(column)
    if not is_label or not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    levels, codes = column.cat.categories, column.array.codes
    if levels.dtype.kind == "i" and codes.min(initial=0) >= 0:
        return pd.Series(levels.to_numpy().take(codes), column.index, copy=False)
    return pd.Series(levels.astype("str").array.take(codes, allow_fill=True), column.index)


def _storable(column: pd.Series) -> pd.Series:
    """Return a column that Arrow writes and reads back, as text if nothing else will do."""
    column = simplified(column)
    return column.map(str, na_action="ignore").astype("str") if column.dtype == object else column


def _is_simple(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind in "biufmM" and dtype.itemsize <= 8 and dtype.isnative
    return dtype.kind in "biuf" or isinstance(dtype, pd.StringDtype)
