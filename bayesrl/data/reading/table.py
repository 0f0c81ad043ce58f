"""The table that every step of reading works on: raw cells, and what has been made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesrl.data.dtypes import as_text
from bayesrl.data.limits import MAX_OPTIONS
from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import Roles, name_key
from bayesrl.data.reading.layout import Layout
from bayesrl.data.trials import changes
from bayesrl.errors import DataError
from bayesrl.wording import count, listing

FILE = ""  # the name under which `Table.labels` has each row's file; no column has it
_SAMPLE_ROWS = 10_000
_FRACTION = r"-?\d*[.,]\d+"


class SourceFile(NamedTuple):
    """One file, or a DataFrame if `path` is None."""

    path: Path | None
    row_names: pd.Index
    columns: list[str]

    def __str__(self) -> str:
        return str(self.path or "The table")


@dataclass
class Table:
    """Raw cells, indexed by position in the input, with the settings by which they are read."""

    frame: pd.DataFrame
    sources: list[SourceFile]
    layout: Layout
    marks: str  # the decimal marks that numbers may have, the usual one first
    labelled: dict[str, cells.Labels]  # the raw columns that have been read as labels
    roles: Roles = field(default_factory=dict)
    mapped: dict[str, Any] = field(default_factory=dict)  # the trial table's columns so far
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return listing(self.sources, 3)

    @property
    def unread(self) -> list[str]:
        """The columns that have no role."""
        taken = {name for names in self.roles.values() for name in names}
        return [name for name in self.frame if name not in taken]

    @property
    def person(self) -> np.ndarray:
        """A number for each row's person, once the subjects are mapped."""
        return cells.joint(*(self.mapped[x] for x in ("experiment", "subject") if x in self.mapped))

    @property
    def new_episode(self) -> np.ndarray:
        """True where learning starts afresh, once the rows are sorted."""
        return changes(self.person, self.mapped.get("episode", self.mapped["subject"]))

    def guessed(self, role: str, key: str) -> str | None:
        """Return the role's column if only its name, which has this key, gave it the role."""
        names = [] if role in self.layout.columns else self.roles.get(role, [])
        return next((name for name in names if name_key(name) == key), None)

    def codes(self, role: str) -> dict[str, str]:
        """Return a role's codes, to be looked up by `match_key`."""
        stated = self.layout.codes.get(role, {})
        return {cells.match_key(code): as_text(label) for code, label in stated.items()}

    def labels(self, name: str, role: str = "") -> cells.Labels:
        """Read one column as labels, decoded as its role's codes say."""
        if name not in self.labelled:
            self.labelled[name] = cells.labels(self.frame[name])
        labels, codes = self.labelled[name], self.codes(role)
        return (
            cells.relabel(lambda x: codes.get(cells.match_key(x), x), labels) if codes else labels
        )

    def labels_of(self, *roles: str) -> list[cells.Labels]:
        """Read as labels each column that has one of these roles."""
        return [self.labels(name, role) for role in roles for name in self.roles.get(role, [])]

    def check_codes(self, role: str, needed: np.ndarray | bool = True) -> None:
        """Refuse a value that the role's codes, if it has any, do not cover."""
        known = {
            *self.codes(role),
            *cells.MISSING_OR_LEVEL,
            *map(cells.match_key, self.layout.missed),
        }
        for name in self.roles.get(role, []) if self.codes(role) else []:
            self.refuse(
                needed & cells.where(lambda x: cells.match_key(x) not in known, self.labels(name)),
                name,
                f"is not among the codes for {role} ({listing(list(self.layout.codes[role]))}). "
                f"Add it to codes.{role}, or leave such rows out with drop.",
            )

    def numbers(self, name: str, role: str = "", needed: np.ndarray | bool = False) -> np.ndarray:
        """Read one column as numbers. Any other cell is an error where needed, and else NaN."""
        column = pd.Series(self.labels(name, role)) if self.codes(role) else self.frame[name]
        values, bad = cells.numbers(column, self.marks, truth=True)
        if (bad & needed).any():
            fix = f"is not a number. Correct it, translate it in codes.{role}, or check "
            fix += f"columns.{role}."
            if np.isfinite(values[bad]).all():
                fix = 'could be a fraction or thousands. Set decimal = "." or decimal = ",".'
            elif not cells.numbers(column[bad], self.marks)[1].any():
                fix = "has another decimal mark than the rest of its column. Use one throughout."
            self.refuse(bad & needed, name, fix)
        return np.where(bad, np.nan, values)

    def one_case(self, labels: cells.Labels, name: str) -> cells.Labels:
        """Merge the labels that differ only in case, unless the settings forbid it."""
        merged = {} if self.layout.match_case else cells.stray_cases(cells.tally(labels).to_dict())
        self.note_merged(merged, name)
        return cells.renamed(labels, merged)

    def note_merged(self, merged: dict[str, str], name: str) -> None:
        """Note which spellings, if any, were taken for others."""
        if pairs := listing([f"{old!r} as {new!r}" for old, new in merged.items()], 5):
            self.notes.append(f"In {name}, read {pairs}. Set match_case = true if they differ.")

    def sample(self) -> np.ndarray:
        """Return the positions of the first choices, which are enough to show what a column is."""
        return np.flatnonzero(self.mapped["choice"] != "")[:_SAMPLE_ROWS]

    def factors(self, rows: np.ndarray, also: Sequence[str] = ()) -> dict[str, cells.Labels]:
        """Read as labels, on some rows, the unread columns that have a few values and no fractions."""
        found = {}
        for name in [x for x in [*self.unread, *also] if not x.startswith("original_")]:
            column = cells.hashable(self.frame[name].iloc[rows])
            if 1 < column.nunique(dropna=False) <= MAX_OPTIONS:
                found[name] = cells.relabel(cells.blank_if_missing, cells.labels(column))
        return {k: x for k, x in found.items() if not x.categories.str.fullmatch(_FRACTION).any()}

    def add(self, name: str, values: Any) -> None:
        """Give every source a raw column, or replace one."""
        self.frame[name] = values
        self.labelled.pop(name, None)
        for source in self.sources:
            source.columns.append(name)

    def take(self, rows: np.ndarray) -> None:
        """Keep the rows at these positions, in this order."""
        fewer, self.frame = len(rows) < len(self.frame), self.frame.take(rows)
        for columns in (self.labelled, self.mapped):
            for name, column in columns.items():
                columns[name] = column[rows]
                if fewer and isinstance(column, pd.Categorical):
                    columns[name] = columns[name].remove_unused_categories()

    def leave_out(self, mask: np.ndarray, reason: str) -> None:
        """Remove some rows, and note why."""
        if mask.all():
            raise self.error(f"no row is left after leaving out those {reason}.")
        if mask.any():
            self.notes.append(f"Left out {count(mask.sum(), 'row')} {reason}.")
            self.take(np.flatnonzero(~mask))

    def error(self, problem: str) -> DataError:
        """Make an error about the table as a whole."""
        return DataError(f"{self}: {problem}")

    def refuse(self, mask: np.ndarray, column: str, problem: str) -> None:
        """Raise an error about the first marked row, if any. The message starts with its cell."""
        if not mask.any():
            return
        row = self.frame.index[mask].min()
        value = cells.labels(self.frame[column].loc[[row]])[0]
        cell = repr(value[:60]) if value else "a blank"
        more = f" (and {count(mask.sum() - 1, 'more row')})" if mask.sum() > 1 else ""
        for source in self.sources:
            if row < len(source.row_names):
                place = f"{source}, column {column!r}, row {source.row_names[row]}{more}"
                raise DataError(f"{place}: {cell} {problem}")
            row -= len(source.row_names)
