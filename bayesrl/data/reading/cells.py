"""Cells as labels or numbers. Labels are categorical, so that work is done once for each value."""

import ast
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesrl.data.dtypes import as_text

type Labels = pd.Categorical  # of text, in which a blank is ""
type Codes = Labels | np.ndarray

MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", ".", "#null!"})
# These can be levels of a factor (drug: none), but hardly a choice or a number.
MISSING_OR_LEVEL = MISSING | {"none", "missing", "undefined", "-", "--", "?", "[]"}
INTEGER = r"0|-?[1-9][0-9]{0,17}"

_DECIMAL = re.compile(r"[+-]?\d+([.,]\d*(e[+-]?\d+)?|e[+-]\d+)", re.IGNORECASE)
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def plain_number(text: str) -> str:
    """Spell 1.0 or 1.00E+00 as 1. Anything else, such as 007 or 1E3, is left alone."""
    if _DECIMAL.fullmatch(text):
        value = float(text.replace(",", "."))
        if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
    return unicodedata.normalize("NFKC", text) if text.isdecimal() else text  # full-width digits


def match_key(text: str) -> str:
    """Return what all spellings of a value have in common."""
    key = plain_number(unicodedata.normalize("NFKC", unlisted(text)).strip().casefold())
    return {"true": "1", "false": "0"}.get(key, key)


def is_missing(label: str) -> bool:
    """Tell whether a label stands for no value, where a choice or a number is expected."""
    return match_key(label) in MISSING_OR_LEVEL


def blank_if_missing(label: str) -> str:
    """Turn the usual spellings of a missing value into a blank."""
    return "" if label.casefold() in MISSING else label


def joined(*parts: str) -> str:
    """Make one label from several."""
    return "/".join(parts) if any(parts) else ""


def unlisted(label: str) -> str:
    """Join by bars the items of a list in a cell, as Python and JavaScript write one."""
    if label.startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return as_text(ast.literal_eval(label))
    return label


def labels(column: pd.Series) -> Labels:
    """Read a column as tidy text, in which only an empty cell is blank."""
    codes, found = pd.factorize(column, use_na_sentinel=False)
    texts = ["" if pd.isna(value) else as_text(value) for value in found.tolist()]
    plain = [plain_number(text) for text in texts]
    fractional = any(map(_DECIMAL.fullmatch, plain))  # then 1.0 is a label like 1.1 and 1.10
    return _named(codes, texts if fractional else plain)


def relabel(function: Callable[..., str], *columns: Any) -> Labels:
    """Apply a function to each distinct row of some labels, and of any flags beside them."""
    if len(columns) == 1:
        new = list(map(function, old := columns[0].categories.tolist()))
        return columns[0] if new == old else _named(columns[0].codes, new)
    codes, found = pd.factorize(joint(*columns))
    example = np.empty(len(found), np.intp)
    example[codes] = np.arange(len(codes))
    return _named(codes, list(map(function, *(column[example] for column in columns))))


def renamed(column: Labels, new: dict[str, str]) -> Labels:
    """Replace some labels, which may merge them."""
    return relabel(lambda label: str(new.get(label, label)), column) if new else column


def unblanked(column: Labels) -> pd.Categorical:
    """Turn blank labels into missing values, as the trial table has them."""
    return column.set_categories(list(tally(column))) if "" in column.categories else column


def where(test: Callable[..., object], *columns: Labels) -> np.ndarray:
    """Mark the rows whose labels pass a test."""
    if len(columns) == 1:
        passed = [bool(test(label)) for label in columns[0].categories.tolist()]
        return np.array(passed).take(columns[0].codes)
    return relabel(lambda *row: "passed" if test(*row) else "", *columns) == "passed"


def tally(column: Labels) -> dict[str, float]:
    """Count the rows of each label that is not blank."""
    counts = np.bincount(column.codes, minlength=len(column.categories)).tolist()
    return {label: n for label, n in zip(column.categories.tolist(), counts, strict=True) if label}


def joint(*columns: Codes) -> np.ndarray:
    """Give each row's combination a number, in their sort order and small enough to index by."""
    result, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        codes = getattr(column, "codes", column)
        low, span = int(codes.min()), int(codes.max()) - int(codes.min()) + 1
        result *= span
        result += codes
        result -= low
        if (size := size * span) > 8 * len(result):
            result, found = pd.factorize(result, sort=True)
            size = len(found)
    return result


def n_distinct(*columns: Codes) -> int:
    """Count the combinations that occur in some columns."""
    return int(np.count_nonzero(np.bincount(joint(*columns))))


def varies(column: Codes, *groups: Codes) -> bool:
    """Tell whether a column has several values within any group of rows."""
    return n_distinct(column, *groups) > n_distinct(*groups)


def numbers(column: pd.Series, marks: str, truth: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Read a column as numbers.

    `marks` lists the decimal marks that the file may use, its usual one first. With `truth`, words
    such as true and no count as 1 and 0. Returns the values, NaN where missing, and a mask of the
    cells that are no finite number or could be either of two.
    """
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
        return values, np.isinf(values)
    text = column.astype("str")
    if marks[0] == ".":
        with suppress(pa.ArrowInvalid):  # nearly always, a program has spelt them
            values = _floats(text.mask(text.isin(["", "NA", "n/a"])))
            return values, np.isinf(values)
    codes, found = pd.factorize(text.fillna(""))
    text = pd.Series(found).str.normalize("NFKC").str.strip().str.lower().str.replace("−", "-")
    text = text.replace(_TRUTH) if truth else text
    present = ~text.isin(MISSING_OR_LEVEL).to_numpy()
    readings = [_parse(text, mark) for mark in marks]
    failures = [np.count_nonzero(~np.isfinite(reading) & present) for reading in readings]
    values = readings[int(np.argmin(failures))]
    bad = ~np.isfinite(values) & present
    if failures == [0, 0]:  # 1,250 is taken for a fraction only where that is the usual mark
        bad = present & text.str.contains(marks[1], regex=False).to_numpy()
    return values[codes], bad[codes]


def whole(values: np.ndarray) -> np.ndarray:
    """Return numbers as integers if they all are."""
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.int64)
    return integers if (integers == values).all() else values


def _parse(text: pd.Series, mark: str) -> np.ndarray:
    """Read numbers that have the given decimal mark and may have their thousands set off."""
    group = f"[{'.' if mark == ',' else ','} ']"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    valid = text.str.fullmatch(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?")
    return _floats(text.where(valid).str.replace(group, "", regex=True).str.replace(mark, "."))


def _floats(text: pd.Series) -> np.ndarray:
    return pc.cast(pa.array(text), "f8").to_numpy(zero_copy_only=False)


def _named(codes: np.ndarray, names: list[str]) -> Labels:
    """Give each code its label. Codes that get the same label are merged."""
    place = {name: i for i, name in enumerate(dict.fromkeys(names))}
    lookup = np.array([place[name] for name in names], np.min_scalar_type(-len(names)))
    return pd.Categorical.from_codes(lookup.take(codes), pd.Index([*place], "str"), validate=False)
