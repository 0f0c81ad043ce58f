"""The table that every step of reading works on: raw cells, and what has been made of them."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesrl.data.dtypes import as_text
from bayesrl.data.limits import MAX_OPTIONS
from bayesrl.data.reading import cells
from bayesrl.data.reading.cells import Labels, match_key
from bayesrl.data.reading.columns import Roles
from bayesrl.data.reading.layout import Layout
from bayesrl.data.trials import changes
from bayesrl.errors import DataError
from bayesrl.wording import count, listing

FILE = ""  # the name under which `RawTable.labels` has each row's file; no column has it
_SAMPLE_ROWS = 10_000  # enough to show what a column is


class SourceFile(NamedTuple):
    """One file, or a DataFrame if `path` is None."""

    name: str
    path: Path | None
    row_names: pd.Index
    columns: list[str]


@dataclass
class RawTable:
    """Raw cells, indexed by position in the input, with the settings by which they are read."""

    frame: pd.DataFrame
    sources: list[SourceFile]
    layout: Layout
    marks: str  # the decimal marks that numbers may have, the usual one first
    rows: np.ndarray  # the places in `frame` of the rows that count, in their order so far
    labelled: dict[str, Labels]  # the raw columns that have been read as labels
    roles: Roles = field(default_factory=dict)
    mapped: dict[str, Any] = field(default_factory=dict)  # the trial table's columns so far
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return listing([source.name for source in self.sources], 3)

    @property
    def unread(self) -> list[str]:
        """The columns that have no role."""
        taken = self.columns(*self.roles)
        return [name for name in self.frame if name not in taken]

    @property
    def person(self) -> np.ndarray:
        """A number for each row's person, once the subjects are mapped."""
        return cells.joint(*(self.mapped[x] for x in ("experiment", "subject") if x in self.mapped))

    @property
    def sitting(self) -> np.ndarray:
        """A number for each row's file and id, before the subjects are mapped."""
        return cells.joint(self.labels(FILE), *self.labels_of("subject"))

    @property
    def new_episode(self) -> np.ndarray:
        """True where learning starts afresh, once the rows are sorted."""
        return changes(self.person, self.mapped.get("episode", self.mapped["subject"]))

    def columns(self, *roles: str) -> list[str]:
        """List the columns that have any of these roles."""
        return [name for role in roles for name in self.roles.get(role, [])]

    def codes(self, role: str) -> dict[str, str]:
        """Return a role's codes, to be looked up by `match_key`."""
        return {match_key(x): as_text(y) for x, y in self.layout.codes.get(role, {}).items()}

    def raw(self, name: str) -> pd.Series:
        """Return one column's cells."""
        return self.frame[name].take(self.rows)

    def labels(self, name: str, role: str = "") -> Labels:
        """Read one column as labels, decoded as its role's codes say."""
        if name not in self.labelled:
            self.labelled[name] = cells.labels(self.raw(name))
        labels, codes = self.labelled[name], self.codes(role)
        new = {x: codes.get(match_key(x), x) for x in labels.categories} if codes else {}
        return cells.renamed(labels, new)

    def labels_of(self, *roles: str) -> list[Labels]:
        """Read as labels each column that has one of these roles."""
        return [self.labels(name, role) for role in roles for name in self.columns(role)]

    def filled(self, names: list[str], role: str = "") -> np.ndarray:
        """Mark the rows that have a value in any of some columns."""
        return ~np.all([cells.where(cells.is_missing, self.labels(x, role)) for x in names], axis=0)

    def check_codes(self, role: str, needed: np.ndarray | bool = True) -> None:
        """Refuse a value that the role's codes, if it has any, do not cover."""
        codes = list(self.layout.codes.get(role, {}))
        known = {*cells.MISSING_OR_LEVEL, *map(match_key, [*codes, *self.layout.missed])}
        problem = f"is not among the codes ({listing(codes)}). Add it to codes.{role}, or drop it."
        for name in self.columns(role) if codes else []:
            stray = cells.where(lambda label: match_key(label) not in known, self.labels(name))
            self.refuse(stray & needed, name, problem)

    def numbers(self, name: str, role: str = "", needed: np.ndarray | bool = False) -> np.ndarray:
        """Read one column as numbers. Any other cell is an error where needed, and else NaN."""
        column = pd.Series(self.labels(name, role)) if self.codes(role) else self.raw(name)
        values, bad = cells.numbers(column, self.marks, truth=True)
        if (bad & needed).any():
            fix = f"is not a number. Translate it in codes.{role}, or check columns.{role}."
            if np.isfinite(values[bad]).all():
                fix = 'could be a fraction or thousands. Set decimal = "." or decimal = ",".'
            elif not cells.numbers(column[bad], self.marks)[1].any():
                fix = "has another decimal mark than the rest of its column. Use one throughout."
            self.refuse(bad & needed, name, fix)
        return np.where(bad, np.nan, values)

    @cached_property
    def factors(self) -> tuple[np.ndarray, dict[str, Labels]]:
        """The first choices' rows, once sorted, and there the columns that may carry a design."""
        rows, found = np.flatnonzero(self.mapped["choice"] != "")[:_SAMPLE_ROWS], {}
        for name in [*self.unread, *self.columns("block", "phase", "episode")]:
            column = self.frame[name].take(self.rows[rows])
            if 1 < column.nunique(dropna=False) <= MAX_OPTIONS and not name.startswith("original_"):
                labels = cells.relabel(cells.blank_if_missing, cells.labels(column))
                if not labels.categories.str.fullmatch(r"-?\d*[.,]\d+").any():
                    found[name] = labels
        return rows, found

    def one_case(self, labels: Labels, name: str) -> Labels:
        """Merge the labels that differ only in case, unless the settings forbid it."""
        return cells.renamed(labels, self.stray_cases(cells.tally(labels), name))

    def stray_cases(self, counts: dict[str, float], name: str) -> dict[str, str]:
        """Map each label to the most used of those that differ from it only in case."""
        ranked = [] if self.layout.match_case else sorted(counts, key=lambda x: -counts[x])
        best = {label.casefold(): label for label in reversed(ranked)}
        merged = {x: best[x.casefold()] for x in ranked if best[x.casefold()] != x}
        if pairs := listing([f"{old!r} as {new!r}" for old, new in merged.items()], 5):
            self.notes.append(f"In {name}, read {pairs}. Set match_case = true if they differ.")
        return merged

    def add(self, name: str, values: Any) -> None:
        """Give every source a raw column, or replace one, before any row is left out."""
        self.frame[name] = values
        self.labelled.pop(name, None)
        for source in self.sources:
            source.columns.append(name)

    def take(self, rows: np.ndarray) -> None:
        """Keep the rows at these positions, in this order."""
        fewer, self.rows = len(rows) < len(self.rows), self.rows[rows]
        for columns in (self.labelled, self.mapped):
            for name, column in columns.items():
                pruned = fewer and isinstance(column, pd.Categorical)
                columns[name] = column[rows].remove_unused_categories() if pruned else column[rows]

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

    def doubt(self, role: str, name: str, sign: str, meaning: str) -> DataError:
        """Make an error that asks whether a column has a role."""
        fix = f'set columns.{role} = "{name}". If not, set columns.{role} = "".'
        return self.error(f"{sign}. If {meaning}, {fix}")

    def refuse(self, mask: np.ndarray, column: str, problem: str) -> None:
        """Raise an error about the first marked row, if any. The message starts with its cell."""
        if not mask.any():
            return
        first = self.frame[column].iloc[[self.rows[mask].min()]]
        row, value = first.index[0], cells.labels(first)[0]
        cell = repr(value[:60]) if value else "a blank"
        more = f" (and {count(mask.sum() - 1, 'more row')})" if mask.sum() > 1 else ""
        for source in self.sources:
            if row < len(source.row_names):
                place = f"{source.name}, column {column!r}, row {source.row_names[row]}{more}"
                raise DataError(f"{place}: {cell} {problem}")
            row -= len(source.row_names)
