"""Cells as labels or numbers. The work is done once for each distinct value, not for each row."""

import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from bayesrl.data.dtypes import as_text

MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", ".", "#null!"})
# These can be levels of a factor (drug: none), but hardly a choice or a number.
MISSING_OR_LEVEL = MISSING | {"none", "missing", "undefined", "-", "--", "?", "[]"}

_DECIMAL = re.compile(r"[+-]?\d+([.,]\d*(e[+-]?\d+)?|e[+-]\d+)", re.IGNORECASE)
_TIDY = r"[A-Za-z0-9_|]+"
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def plain_number(text: str) -> str:
    """Spell 1.0 or 1.00E+00 as 1. Anything else, such as 007 or 1E3, is left alone."""
    if _DECIMAL.fullmatch(text):
        value = float(text.replace(",", "."))
        if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
    return text


def match_key(text: str) -> str:
    """Return what all spellings of a value have in common."""
    key = plain_number(unicodedata.normalize("NFKC", text).strip().casefold())
    return {"true": "1", "false": "0"}.get(key, key)


def blank_if_missing(label: str) -> str:
    """Turn the usual spellings of a missing value into a blank."""
    return "" if label.casefold() in MISSING else label


def distinct(column: pd.Series) -> pd.Categorical:
    """Split a column into its distinct values and a code for each row."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    if column.dtype == object:  # may hold lists, or 1 beside True
        column = column.map(as_text, na_action="ignore")
    return pd.Categorical.from_codes(*pd.factorize(column), validate=False)


def counts(column: pd.Categorical) -> np.ndarray:
    """Count the rows of each category."""
    return np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.categories) + 1)[1:]


def labels(column: pd.Series) -> pd.Categorical:
    """Read a column as tidy text, in which only an empty cell is blank."""
    values = distinct(column)
    if values.categories.dtype == "str" and values.categories.str.fullmatch(_TIDY).all():
        return values
    texts = [as_text(value) for value in values.categories.tolist()]
    plain = [plain_number(text) for text in texts]
    fractional = any(map(_DECIMAL.fullmatch, plain))  # then 1.0 is a label like 1.1 and 1.10
    return _recode(values.codes, [*(texts if fractional else plain), ""])


def without_unused(column: pd.Series) -> pd.Series:
    """Drop the categories that no row has, as the functions here assume."""
    if column.dtype != "category" or (used := counts(column.array) > 0).all():
        return column
    return column.cat.set_categories(column.cat.categories[used])


def relabel(function: Callable[..., str], *columns: pd.Categorical) -> pd.Categorical:
    """Apply a function to each distinct row of some columns of labels. Blank is "" both ways."""
    if len(columns) == 1:
        codes, rows = columns[0].codes, columns[0].categories.tolist()
        blank = function("") if codes.min(initial=0) < 0 else ""
        return _recode(codes, [*map(function, rows), blank])
    codes, found = pd.factorize(joint(*(column.codes for column in columns)))
    example = np.empty(len(found), np.intp)
    example[codes] = np.arange(len(codes))
    cells = [
        np.array([*column.categories, ""], object)[column.codes[example]] for column in columns
    ]
    return _recode(codes, [*map(function, *cells), ""])


def where(test: Callable[[str], bool], column: pd.Categorical) -> np.ndarray:
    """Mark the rows whose label passes a test. Blank is ""."""
    return among(list(map(test, column.categories.tolist())), column, blank=test(""))


def among(marked: ArrayLike, column: pd.Categorical, blank: bool = False) -> np.ndarray:
    """Mark the rows of the marked categories, and the blank rows if `blank`."""
    if np.any(marked):
        return np.append(marked, blank)[column.codes]
    return column.codes < 0 if blank else np.zeros(len(column), bool)


def joined(*parts: str) -> str:
    """Make one label from several."""
    return "/".join(parts) if any(parts) else ""


def commonest_spellings(tallies: Iterable[tuple[str, float]]) -> dict[str, str]:
    """Map each label to the most used of those that differ from it only in case."""
    ranked = [label for label, _ in sorted(tallies, key=lambda tally: -tally[1])]
    best = {label.casefold(): label for label in reversed(ranked)}
    return {label: best[label.casefold()] for label in ranked if best[label.casefold()] != label}


def stray_cases(column: pd.Categorical) -> dict[str, str]:
    """Map each label of a column that is another in a different case to the more used one."""
    if column.categories.str.lower().is_unique:
        return {}
    return commonest_spellings(zip(column.categories, counts(column), strict=True))


def renamed(column: pd.Categorical, new: dict[str, str]) -> pd.Categorical:
    """Replace some labels, which may merge them."""

    def rename(label: str) -> str:
        return new.get(label, label)

    return relabel(rename, column) if new else column


def joint(*columns: np.ndarray) -> np.ndarray:
    """Return a number for each row's combination of some integer columns, in their sort order.

    The numbers stay small enough to index an array, which is far faster than hashing.
    """
    result, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        low, span = int(column.min()), int(column.max()) - int(column.min()) + 1
        result *= span
        result += column
        result -= low
        if (size := size * span) > 8 * len(result):
            result, found = pd.factorize(result, sort=True)
            size = len(found)
    return result


def n_distinct(*columns: np.ndarray) -> int:
    """Count the combinations that occur in some integer columns."""
    codes = joint(*columns)
    seen = np.zeros(codes.max() + 1, bool)
    seen[codes] = True
    return int(np.count_nonzero(seen))


def numbers(column: pd.Series, marks: str, truth: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Read a column as numbers.

    `marks` lists the decimal marks that the file may use, its usual one first. With `truth`, words
    such as true and no count as 1 and 0. Returns the values, NaN where missing, and a mask of the
    cells that are no finite number or could be either of two.
    """
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
        return values, np.isinf(values)
    if column.dtype == "str" and marks[0] == "." and (plain := _cast(column)) is not None:
        return plain, np.isinf(plain)
    found = distinct(column)
    text = pd.Series(found.categories.astype("str"))
    if marks[0] == "." and (plain := _cast(text)) is not None:
        values, bad = plain, np.isinf(plain)
    else:
        values, bad = _spelt_numbers(text, marks, truth)
    return np.append(values, np.nan).take(found.codes), among(bad, found)


def whole(values: np.ndarray) -> np.ndarray:
    """Return numbers as integers if they all are."""
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.int64)
    return integers if (integers == values).all() else values


def _cast(text: pd.Series) -> np.ndarray | None:
    """Read numbers that are spelt as programs spell them, or return None."""
    array = pa.array(text)
    array = pc.if_else(pc.is_in(array, pa.array(["", "NA", "n/a"])), None, array)
    try:
        pc.cast(array[:100], "f8")  # Arrow is slow to give up on a whole column of words
        return pc.cast(array, "f8").to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _spelt_numbers(text: pd.Series, marks: str, truth: bool) -> tuple[np.ndarray, np.ndarray]:
    text = text.str.normalize("NFKC").str.strip().str.lower().str.replace("−", "-")
    text = text.replace(_TRUTH) if truth else text
    missing = text.isin(MISSING_OR_LEVEL).to_numpy()
    readings = [_parse(text, mark) for mark in marks]
    failures = [np.count_nonzero(~np.isfinite(reading) & ~missing) for reading in readings]
    values = readings[int(np.argmin(failures))]
    bad = ~np.isfinite(values) & ~missing
    if failures == [0, 0]:  # 1,250 is taken for a fraction only where that is the usual mark
        bad = ~missing & text.str.contains(marks[1], regex=False).to_numpy()
    return values, bad


def _parse(text: pd.Series, mark: str) -> np.ndarray:
    """Read numbers that have the given decimal mark and may have their thousands set off."""
    group = f"[{'.' if mark == ',' else ','} ']"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    valid = text.str.fullmatch(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?")
    digits = text.where(valid).str.replace(group, "", regex=True).str.replace(mark, ".")
    return pc.cast(pa.array(digits), "f8").to_numpy(zero_copy_only=False)


def _recode(codes: np.ndarray, new: list[str]) -> pd.Categorical:
    """Give each code its new label. The last of `new` is for code -1, and "" is blank."""
    names = {name: i for i, name in enumerate(dict.fromkeys(filter(None, new)))}
    lookup = np.array([names.get(name, -1) for name in new], np.min_scalar_type(-len(new)))
    if not np.array_equal(lookup, [*range(len(new) - 1), -1]):
        codes = lookup.take(codes)
    return pd.Categorical.from_codes(codes, pd.Index(list(names), dtype="str"), validate=False)
