"""Cells as labels or numbers. The work is done once for each distinct value, not for each row."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", ".", "#null!"})
# These can be levels of a factor (drug: none), but hardly a choice or a number.
MISSING_OR_LEVEL = MISSING | {"none", "missing", "undefined", "-", "--", "?", "[]"}

_DECIMAL = re.compile(r"[+-]?\d+([.,]\d*(e[+-]?\d+)?|e[+-]\d+)", re.IGNORECASE)
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def as_text(value: object) -> str:
    """Spell a cell without stray spaces. A list, as JSON has for offers, is joined by bars."""
    if isinstance(value, list | tuple | np.ndarray):
        return "|".join(map(as_text, value))
    return unicodedata.normalize("NFC", str(value)).strip()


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
    used = counts(values) > 0
    texts = [as_text(v) if ok else "" for v, ok in zip(values.categories, used, strict=True)]
    plain = [plain_number(text) for text in texts]
    fractional = any(map(_DECIMAL.fullmatch, plain))  # then 1.0 is a label like 1.1 and 1.10
    return _recode(values.codes, [*(texts if fractional else plain), ""])


def relabel(function: Callable[..., str], *columns: pd.Categorical) -> pd.Categorical:
    """Apply a function to each distinct row of some columns of labels. Blank is "" both ways."""
    if len(columns) == 1:
        codes, rows = columns[0].codes, [(label,) for label in columns[0].categories]
        blank = function("") if codes.min(initial=0) < 0 else ""
        return _recode(codes, [*(function(*row) for row in rows), blank])
    codes, found = pd.factorize(joint(*(column.codes for column in columns)))
    example = np.empty(len(found), np.intp)
    example[codes] = np.arange(len(codes))
    cells = [
        np.array([*column.categories, ""], object)[column.codes[example]] for column in columns
    ]
    return _recode(codes, [*map(function, *cells), ""])


def where(test: Callable[[str], bool], column: pd.Categorical) -> np.ndarray:
    """Mark the rows whose label passes a test. Blank is ""."""
    passed = np.array([test(label) for label in [*column.categories, ""]])
    return passed[column.codes] if passed.any() else np.zeros(len(column), bool)


def joined(*parts: str) -> str:
    """Make one label from several."""
    return "/".join(parts) if any(parts) else ""


def commonest_spellings(tallies: Iterable[tuple[str, float]]) -> dict[str, str]:
    """Map each label to the most used of those that differ from it only in case."""
    ranked = [label for label, _ in sorted(tallies, key=lambda tally: -tally[1])]
    best = {label.casefold(): label for label in reversed(ranked)}
    return {label: best[label.casefold()] for label in ranked if best[label.casefold()] != label}


def joint(*columns: np.ndarray) -> np.ndarray:
    """Number the combinations of some integer columns, keeping their sort order.

    The numbers stay small enough to count with `np.bincount`, which is far faster than hashing.
    """
    result = np.zeros(1, np.int64)
    for column in columns:
        low, high = int(column.min()), int(column.max())
        result = result * (high - low + 1) - low + column
        if result.max() > 8 * len(result):
            result = pd.factorize(result, sort=True)[0]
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
    if column.dtype == "str" and marks[0] == ".":
        with suppress(pa.ArrowInvalid):  # the quick way for a column with many distinct values
            cells = pa.array(column)
            cells = pc.if_else(pc.is_in(cells, pa.array(["", "NA", "n/a"])), None, cells)
            pc.cast(cells[:100], "f8")  # Arrow is slow to give up on a whole column of words
            column = pc.cast(cells, "f8").to_pandas()
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
        return values, np.isinf(values)
    found = distinct(column)
    text = found.categories.astype("str").str.normalize("NFKC").str.strip().str.lower()
    text = pd.Series(text.str.replace("−", "-")).replace(_TRUTH if truth else {})
    missing = text.isin(MISSING_OR_LEVEL).to_numpy() | (counts(found) == 0)
    readings = [_parse(text, mark) for mark in marks]
    failures = [np.count_nonzero(~np.isfinite(reading) & ~missing) for reading in readings]
    values = readings[int(np.argmin(failures))]
    bad = ~np.isfinite(values) & ~missing
    if failures == [0, 0]:  # 1,250 is taken for a fraction only where that is the usual mark
        bad = ~missing & text.str.contains(marks[1], regex=False).to_numpy()
    return np.append(values, np.nan)[found.codes], np.append(bad, False)[found.codes]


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
        codes = lookup[codes]
    return pd.Categorical.from_codes(codes, pd.Index(list(names), dtype="str"), validate=False)
