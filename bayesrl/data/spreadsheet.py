"""CSV in which no label is a formula: a spreadsheet takes a leading ' to mean text."""

import re
from typing import Any

import pandas as pd

# A label that only looks guarded is guarded too, so that reading undoes exactly what writing did.
_FORMULA = r"'*\s*[=+@-]"
_NEGATIVE = re.compile(r"-\d*\.?\d+")


def to_csv(table: pd.DataFrame) -> str:
    """Write a table, without its index, as CSV that is safe to open."""
    safe = table.rename(columns=_guarded)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map({label: _guarded(label) for label in safe[name].unique()})
    return safe.to_csv(index=False, lineterminator="\r\n")


def unguarded(table: pd.DataFrame) -> pd.DataFrame:
    """Take from a file's cells the apostrophes that `to_csv` puts before labels."""
    plain = table.copy(deep=False)
    for name, column in table.select_dtypes(["str", "category"]).items():
        if column.str.match(f"'{_FORMULA}").any():
            labels = column.astype("str").str.replace(f"^'({_FORMULA})", r"\1", regex=True)
            plain[name] = labels.astype(column.dtype.name)
    return plain


def _guarded(label: Any) -> Any:
    risky = isinstance(label, str) and re.match(_FORMULA, label) and not _NEGATIVE.fullmatch(label)
    return f"'{label}" if risky else label
