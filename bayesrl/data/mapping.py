"""Reading raw columns in their roles: codes, filters, labels and numbers."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from bayesrl.data import cells
from bayesrl.data.columns import Roles, find_column, find_roles, name_key, rival_error
from bayesrl.data.layout import Layout, Range, Tests
from bayesrl.data.rows import Rows
from bayesrl.data.trials import listing
from bayesrl.errors import DataError


@dataclass
class Reader:
    """Raw rows with the settings and the columns' roles by which they are read."""

    rows: Rows
    layout: Layout
    roles: Roles

    @property
    def in_use(self) -> set[str]:
        """The columns that have a role."""
        return {name for names in self.roles.values() for name in names}

    def guessed(self, role: str, key: str) -> str | None:
        """Return the role's column if only its name, which has this key, gave it the role."""
        names = [] if role in self.layout.columns else self.roles.get(role, [])
        return next((name for name in names if name_key(name) == key), None)

    def note(self, sentence: str) -> None:
        """Record something that the user should know about how the data were read."""
        self.rows.notes.append(sentence)

    def codes(self, role: str) -> dict[str, str]:
        """Return a role's codes, to be looked up by `match_key`."""
        stated = self.layout.codes.get(role, {})
        return {cells.match_key(code): cells.as_text(label) for code, label in stated.items()}

    def labels(self, name: str, role: str = "") -> pd.Categorical:
        """Read one column as labels, decoded as its role's codes say."""
        labels, codes = cells.labels(self.rows.frame[name]), self.codes(role)
        if not codes:
            return labels
        if role in ("choice", "offered", "phase"):  # elsewhere codes mend a few values
            known = {*codes, *cells.MISSING_OR_LEVEL, *map(cells.match_key, self.layout.missed)}
            self.rows.refuse(
                cells.where(lambda label: cells.match_key(label) not in known, labels),
                name,
                f"is not among the codes for {role} ({listing(list(self.layout.codes[role]))}). "
                f"Add it to codes.{role}, or leave such rows out with drop.",
            )
        return cells.renamed(
            labels, {x: codes.get(cells.match_key(x), x) for x in ["", *labels.categories]}
        )

    def numbers(self, name: str, role: str, needed: np.ndarray | bool = True) -> np.ndarray:
        """Read one column as numbers. A cell that is no number is an error where it is needed."""
        column = pd.Series(self.labels(name, role)) if self.codes(role) else self.rows.frame[name]
        values, bad = cells.numbers(column, self.rows.marks, truth=True)
        if not bad.any():
            return values
        fix = f"is not a number. Correct it, translate it in codes.{role}, or check columns.{role}."
        if np.isfinite(values[bad]).all():
            fix = 'could be a fraction or thousands. Set decimal = "." or decimal = ",".'
        self.rows.refuse(bad & needed, name, fix)
        return np.where(bad, np.nan, values)

    def one_case(self, labels: pd.Categorical, name: str) -> pd.Categorical:
        """Merge the labels that differ only in case, unless the settings forbid it."""
        merged = cells.stray_cases(labels)
        if self.layout.match_case or not merged:
            return labels
        self.note_merged(merged, name)
        return cells.renamed(labels, merged)

    def note_merged(self, merged: dict[str, str], name: str) -> None:
        """Note which spellings were taken for others."""
        pairs = listing([f"{old!r} as {new!r}" for old, new in merged.items()], 5)
        self.note(f"In {name}, read {pairs}. Set match_case = true if they differ.")

    def matching(self, tests: Tests) -> np.ndarray:
        """Mark the rows that pass every test. A test names a column or a role."""
        passed = np.ones(len(self.rows.frame), bool)
        for wanted, test in tests.items():
            names = list(self.rows.frame)
            by_role = wanted not in names and len(self.roles.get(wanted, [])) == 1
            name = self.roles[wanted][0] if by_role else find_column(names, wanted, str(self.rows))
            if isinstance(test, Range):
                values = self.numbers(name, wanted, needed=False)
                passed &= (test.min <= values) & (values <= test.max)
            else:
                passed &= self._among(name, self.codes(wanted), test)
        return passed

    def _among(self, name: str, codes: dict[str, str], values: list[str]) -> np.ndarray:
        def spellings(label: str) -> set[str]:
            key = cells.match_key(label)
            return {key, cells.match_key(codes.get(key, key)), "" if key in blank else key}

        blank = frozenset() if name in self.roles["subject"] else cells.MISSING
        labels, keys = cells.labels(self.rows.frame[name]), set(map(cells.match_key, values))
        present = {"", *(key for label in labels.categories for key in spellings(label))}
        if absent := [value for value in values if cells.match_key(value) not in present]:
            self.note(f"A setting names {name} {listing(absent)}, which no row has.")
        return cells.where(lambda label: bool(keys & spellings(label)), labels)


def open_reader(rows: Rows, layout: Layout) -> Reader:
    """Give the columns their roles, and leave out the rows that are not trials."""
    reader = Reader(rows, layout, find_roles(list(rows.frame), layout, str(rows)))
    roles = reader.roles
    if "subject" not in roles and len(rows.sources) > 1:
        rows.frame["subject"], roles["subject"] = rows.file_labels(), ["subject"]
        reader.note("Each file is one subject, who is named after it.")
    else:
        _require(reader, "subject")
    _require(reader, "choice")
    _require(
        reader, next((r for r in ("reward", "gain", "loss", "outcomes") if r in roles), "reward")
    )
    for role in ("offered", "episode"):
        if role in roles and role in layout.columns:
            _require(reader, role)
    _filter(reader)
    if "reward" not in layout.columns and len(roles.get("reward", [])) > 1:
        _choose_reward(reader)
    return reader


def note_guesses(reader: Reader) -> None:
    """Note the columns that got a role under another name than the role's own."""
    guessed = [
        f"{names[0]!r} as the {role}"
        for role, names in reader.roles.items()
        if role not in ("block", *reader.layout.columns) and name_key(names[0]) != role
    ]
    if guessed:
        reader.note(f"Read column {listing(guessed)}.")


def describe_tests(tests: Tests) -> str:
    """Put tests into words."""
    return " and ".join(
        f"{name} is from {test.min:g} to {test.max:g}"
        if isinstance(test, Range)
        else f"{name} is {' or '.join(value or 'blank' for value in test)}"
        for name, test in tests.items()
    )


def _require(reader: Reader, role: str) -> None:
    for source in reader.rows.sources:
        if role in reader.roles and set(reader.roles[role]) <= set(source.columns):
            continue
        by_name = ', or take it from the file name as in "{subject}.csv"' if source.path else ""
        fix = f'Name it, as in columns.{role} = "..."{by_name if role == "subject" else ""}.'
        if source.columns[:1] == ["column_1"] and "column_2" in source.columns:
            fix = 'Name the columns in order, as in header = ["subject", "choice", "reward"].'
        raise DataError(
            f"{source} has no {role} column. Its columns are "
            f"{listing([repr(name[:40]) for name in source.columns], 30)}. {fix}"
        )


def _filter(reader: Reader) -> None:
    rows, layout = reader.rows, reader.layout

    @cache
    def labels(role: str) -> pd.Categorical:
        return cells.labels(rows.frame[reader.roles[role][0]])

    def cell_is(role: str, text: str) -> np.ndarray:
        column = labels(role)
        return cells.among(column.categories.str.lower() == text.lower(), column, blank=not text)

    # All the tests see every row, so that one which matches nothing can be told from the rest.
    unwanted = [
        (~reader.matching({name: test}), f"that fail the test that {describe_tests({name: test})}")
        for name, test in layout.keep.items()
    ]
    for tests in [*({name: test} for name, test in layout.drop.items()), *layout.drop_where]:
        unwanted.append((reader.matching(tests), f"where {describe_tests(tests)}"))
    subject, choice = reader.roles["subject"][0], reader.roles["choice"][0]
    if (again := cell_is("subject", subject)).any():
        unwanted.append((again & cell_is("choice", choice), "that repeat the header"))
    if (blank := cell_is("subject", "")).any():
        unwanted.append((blank & cell_is("choice", ""), "with neither a subject nor a choice"))
    if (total := cell_is("subject", "total")).any():
        unwanted.append((total, "of totals"))
    positions = rows.frame.index
    for mask, reason in unwanted:
        rows.leave_out(pd.Series(mask, positions)[rows.frame.index].to_numpy(), reason)


def _choose_reward(reader: Reader) -> None:
    """Of several columns with a reward's name, take the one that holds numbers."""
    rows, found = reader.rows, reader.roles["reward"]
    values = {name: cells.numbers(rows.frame[name], rows.marks, truth=True)[0] for name in found}
    numeric = [name for name in found if not np.isnan(values[name]).all()]
    same = all(np.array_equal(values[name], values[numeric[0]], equal_nan=True) for name in numeric)
    if not numeric or not same or (name_key(numeric[0]) != "reward" and numeric != found):
        raise rival_error(str(rows), "reward", found)
    reader.roles["reward"] = numeric[:1]


def probabilistic_selection(reader: Reader) -> None:
    """Recognise hBayesDM's layout: type 12 offers 1 and 2, and choice 1 is the first of them."""
    layout, names = reader.layout, [name for name in reader.rows.frame if name_key(name) == "type"]
    if len(names) != 1 or "offered" in {*reader.roles, *layout.columns} or layout.options:
        return
    pairs = set(reader.labels(names[0]).categories)
    choices = set(map(cells.match_key, reader.labels(reader.roles["choice"][0]).categories))
    choices -= {*cells.MISSING_OR_LEVEL, *map(cells.match_key, layout.missed)}
    coded = pairs and all(re.fullmatch(r"([1-6])(?!\1)[1-6]", pair) for pair in pairs)
    if coded and choices <= {"0", "1"} and "choice" not in layout.codes:
        reader.roles["offered"] = names
        codes = layout.codes | {"offered": {pair: "|".join(pair) for pair in pairs}}
        reader.layout = layout.model_copy(update={"codes": codes, "positions": ["1", "0"]})
        reader.note(
            "Read as hBayesDM's probabilistic selection layout: type 12 offers options 1 and 2, "
            "and choice 1 is the first of them and 0 the second."
        )
