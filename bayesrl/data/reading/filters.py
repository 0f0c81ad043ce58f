"""The settings' tests on rows, and leaving out the rows that are not trials."""

from collections.abc import Collection

import numpy as np

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import find_column
from bayesrl.data.reading.exports import Export
from bayesrl.data.reading.layout import Range, Tests
from bayesrl.data.reading.screens import other_screens
from bayesrl.data.reading.table import RawTable
from bayesrl.wording import count, listing


def select_rows(table: RawTable, export: Export) -> None:
    """Leave out the rows that the settings exclude, and those that are evidently no trials."""
    layout, (subject, choice) = table.layout, (table.roles[x][0] for x in ("subject", "choice"))

    def holds(ids: Collection[str], choices: Collection[str] = ()) -> np.ndarray:
        rows = cells.where(lambda x: x.casefold() in ids, table.labels(subject))
        if choices and rows.any():
            rows &= cells.where(lambda x: x.casefold() in choices, table.labels(choice))
        return rows

    # All the tests see every row, so that one which matches nothing can be told from the rest.
    unwanted = {
        f"that fail the test that {_describe({name: test})}": ~_matching(table, {name: test})
        for name, test in layout.keep.items()
    }
    for tests in [*({name: test} for name, test in layout.drop.items()), *layout.drop_where]:
        unwanted[f"where {_describe(tests)}"] = _matching(table, tests)
    unwanted["with the header again"] = holds([subject.casefold()], [choice.casefold()])
    unwanted["with neither a subject nor a choice"] = holds(cells.MISSING - {"na"}, cells.MISSING)
    unwanted["of totals"] = holds(["total"])
    if export.screens:
        kept = ~np.any([*unwanted.values()], axis=0)
        stated = {_column(table, name): test for name, test in layout.keep.items()}
        unwanted["of screens that are not trials"] = other_screens(table, export, kept, stated)
    for reason, mask in unwanted.items():
        table.leave_out(mask[table.rows], reason)


def rows_where(table: RawTable, entries: list[Tests], meaning: str) -> np.ndarray:
    """Mark the rows that pass all the tests of any entry, and note what that means for them."""
    marked = np.zeros(len(table.rows), bool)
    for tests in entries:
        marked |= (rows := _matching(table, tests))
        table.notes.append(f"{meaning} on {count(rows.sum(), 'trial')} where {_describe(tests)}.")
    return marked


def _column(table: RawTable, wanted: str) -> str:
    """Return the column that a test names, or that has the role which it names."""
    if wanted not in table.frame and len(table.roles.get(wanted, [])) == 1:
        return table.roles[wanted][0]
    return find_column(list(table.frame), wanted, str(table))


def _matching(table: RawTable, tests: Tests) -> np.ndarray:
    passed = np.ones(len(table.rows), bool)
    for wanted, test in tests.items():
        if isinstance(test, Range):
            values = table.numbers(_column(table, wanted), wanted)
            passed &= (test.min <= values) & (values <= test.max)
        else:
            passed &= _among(table, _column(table, wanted), table.codes(wanted), test)
    return passed


def _among(table: RawTable, name: str, codes: dict[str, str], values: list[str]) -> np.ndarray:
    def spellings(label: str) -> set[str]:
        key = cells.match_key(label)
        return {key, cells.match_key(codes.get(key, key)), "" if key in blank else key}

    blank = frozenset() if name in table.roles["subject"] else cells.MISSING
    labels, keys = table.labels(name), set(map(cells.match_key, values))
    present = {"", *(key for label in labels.categories for key in spellings(label))}
    if absent := [value for value in values if cells.match_key(value) not in present]:
        table.notes.append(f"A setting names {name} {listing(absent)}, which no row has.")
    return cells.where(lambda label: keys & spellings(label), labels)


def _describe(tests: Tests) -> str:
    return " and ".join(
        f"{name} is from {test.min:g} to {test.max:g}"
        if isinstance(test, Range)
        else f"{name} is {' or '.join(value or 'blank' for value in test)}"
        for name, test in tests.items()
    )
