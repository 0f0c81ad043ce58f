"""Reading a raw column in its role, as labels or numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesrl.data.dtypes import as_text
from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import Roles, name_key
from bayesrl.data.reading.layout import Layout
from bayesrl.data.reading.rows import Rows
from bayesrl.wording import listing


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
        return {cells.match_key(code): as_text(label) for code, label in stated.items()}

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

    def numbers(self, name: str, role: str = "", needed: np.ndarray | bool = True) -> np.ndarray:
        """Read one column as numbers. Any other cell is an error where needed, and else NaN."""
        column = pd.Series(self.labels(name, role)) if self.codes(role) else self.rows.frame[name]
        values, bad = cells.numbers(column, self.rows.marks, truth=True)
        if (bad & needed).any():
            fix = (
                f"is not a number. Correct it, translate it in codes.{role}, "
                f"or check columns.{role}."
            )
            if np.isfinite(values[bad]).all():
                fix = 'could be a fraction or thousands. Set decimal = "." or decimal = ",".'
            elif not cells.numbers(cells.without_unused(column[bad]), self.rows.marks)[1].any():
                fix = "has another decimal mark than the rest of its column. Use one throughout."
            self.rows.refuse(bad & needed, name, fix)
        return np.where(bad, np.nan, values) if bad.any() else values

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
