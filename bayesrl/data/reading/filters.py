"""Tests on rows, and leaving out the rows that are not trials."""

from functools import cache

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import find_column
from bayesrl.data.reading.layout import Range, Tests
from bayesrl.data.reading.reader import Reader
from bayesrl.wording import listing


def filter_rows(reader: Reader) -> None:
    """Leave out the rows that the settings exclude, and those that are evidently no trials."""
    rows, layout = reader.rows, reader.layout

    @cache
    def labels(role: str) -> pd.Categorical:
        return cells.labels(rows.frame[reader.roles[role][0]])

    def cell_is(role: str, text: str) -> np.ndarray:
        column = labels(role)
        return cells.among(column.categories.str.lower() == text.lower(), column, blank=not text)

    # All the tests see every row, so that one which matches nothing can be told from the rest.
    unwanted = [
        (~matching(reader, {name: test}), f"that fail the test that {describe_tests({name: test})}")
        for name, test in layout.keep.items()
    ]
    for tests in [*({name: test} for name, test in layout.drop.items()), *layout.drop_where]:
        unwanted.append((matching(reader, tests), f"where {describe_tests(tests)}"))
    subject, choice = reader.roles["subject"][0], reader.roles["choice"][0]
    if (again := cell_is("subject", subject)).any():
        unwanted.append((again & cell_is("choice", choice), "with the header again"))
    if (blank := cell_is("subject", "")).any():
        unwanted.append((blank & cell_is("choice", ""), "with neither a subject nor a choice"))
    if (total := cell_is("subject", "total")).any():
        unwanted.append((total, "of totals"))
    positions = rows.frame.index
    for mask, reason in unwanted:
        rows.leave_out(pd.Series(mask, positions)[rows.frame.index].to_numpy(), reason)


def matching(reader: Reader, tests: Tests) -> np.ndarray:
    """Mark the rows that pass every test. A test names a column or a role."""
    passed = np.ones(len(reader.rows.frame), bool)
    for wanted, test in tests.items():
        names = list(reader.rows.frame)
        by_role = wanted not in names and len(reader.roles.get(wanted, [])) == 1
        name = reader.roles[wanted][0] if by_role else find_column(names, wanted, str(reader.rows))
        if isinstance(test, Range):
            values = reader.numbers(name, wanted, needed=False)
            passed &= (test.min <= values) & (values <= test.max)
        else:
            passed &= _among(reader, name, reader.codes(wanted), test)
    return passed


def _among(reader: Reader, name: str, codes: dict[str, str], values: list[str]) -> np.ndarray:
    def spellings(label: str) -> set[str]:
        key = cells.match_key(label)
        return {key, cells.match_key(codes.get(key, key)), "" if key in blank else key}

    blank = frozenset() if name in reader.roles["subject"] else cells.MISSING
    labels, keys = cells.labels(reader.rows.frame[name]), set(map(cells.match_key, values))
    present = {"", *(key for label in labels.categories for key in spellings(label))}
    if absent := [value for value in values if cells.match_key(value) not in present]:
        reader.note(f"A setting names {name} {listing(absent)}, which no row has.")
    return cells.where(lambda label: bool(keys & spellings(label)), labels)


def describe_tests(tests: Tests) -> str:
    """Put tests into words."""
    return " and ".join(
        f"{name} is from {test.min:g} to {test.max:g}"
        if isinstance(test, Range)
        else f"{name} is {' or '.join(value or 'blank' for value in test)}"
        for name, test in tests.items()
    )
