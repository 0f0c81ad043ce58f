"""A table of results, as CSV, as LaTeX and as the cells of a page."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import pandas as pd

from bayesrl.stats.evidence import format_bf
from bayesrl.wording import printable

MAX_ROWS_SHOWN = 2500
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}
    | {c: f"\\text{name}{{}}" for c, name in zip("<>|", ("less", "greater", "bar"), strict=True)}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"Δ": r"$\Delta$", "θ": r"$\theta$", "−": "$-$", "≤": r"$\leq$", "≥": r"$\geq$"}
)


class Column(NamedTuple):
    """How a column is shown: its heading, and a format specification or a function."""

    heading: str
    format: str | Callable[[Any], str] = ""

    def show(self, value: Any) -> str:
        """Write one cell."""
        if pd.isna(value):
            return ""
        if callable(self.format):
            return self.format(value)
        text = printable(format(value, self.format))
        return text.replace("-", "−", 1) if self.format and text.startswith("-") else text


def significant(value: float) -> str:
    """Show an estimate to three decimals, or to fewer if it is large."""
    return format(value, "z.3f" if abs(value) < 10 else "z,.1f").replace("-", "−")


MODEL, SUBJECT, PARAMETER = Column("Model"), Column("Subject"), Column("Parameter")
BF10 = Column("BF10", format_bf)
INTERVAL_COLUMNS = {
    "mean": Column("Mean", significant),
    "lower": Column("2.5%", significant),
    "upper": Column("97.5%", significant),
}


def yes_no(value: object) -> str:
    """Show a truth value."""
    return "yes" if value else "no"


@dataclass(frozen=True, eq=False)
class Table:
    """One table of a report.

    Attributes
    ----------
    name : str
        Its files' name, without a suffix. With none, it is on the page alone.
    title, caption : str
        What it is, and how to read it.
    data : DataFrame
        What the CSV file holds, in full precision. The index is not used.
    columns : dict of str to Column
        The columns that the page and LaTeX show. With none, there is only the CSV file.
    main : bool
        Whether it is written as LaTeX too, and stands open on the page.
    """

    name: str
    title: str
    caption: str
    data: pd.DataFrame
    columns: Mapping[str, Column] = field(default_factory=dict)
    main: bool = False

    @property
    def shown(self) -> dict[str, Column]:
        """The columns to show that the data have, and that are not blank throughout."""
        present = [name for name in self.columns if name in self.data]
        filled = (self.data[present].notna() & self.data[present].ne("")).any()
        return {name: self.columns[name] for name in present if filled[name]}

    def marked_simulated(self) -> Self:
        """Copy with a title and a column that say so, for files that travel alone."""
        title = f"{self.title} (simulated data)"
        return replace(self, title=title, data=self.data.assign(simulated=True))

    def rows(self, most: int | None = MAX_ROWS_SHOWN) -> list[tuple[str, ...]]:
        """Format the shown cells, as unescaped text."""
        cells = [
            map(c.show, self.data[name].iloc[:most].tolist()) for name, c in self.shown.items()
        ]
        return list(zip(*cells, strict=True))

    def to_latex(self) -> str:
        """Write a table environment that needs the booktabs package."""
        columns = self.shown.values()
        heading, *body = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
            for row in [[printable(column.heading) for column in columns], *self.rows(None)]
        )
        lines = [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{printable(f'{self.title}. {self.caption}').translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{{''.join('r' if c.format else 'l' for c in columns)}}}",
            *(r"\toprule", heading, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def to_csv(table: pd.DataFrame) -> str:
    """Write CSV in which no label is a formula: a spreadsheet takes a leading ' to mean text."""
    safe = table.rename(columns=_defuse)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map({label: _defuse(label) for label in safe[name].unique()})
    return safe.to_csv(index=False, lineterminator="\r\n")


def _defuse(label: Any) -> Any:
    if not isinstance(label, str) or not label.lstrip().startswith(("=", "+", "-", "@")):
        return label
    return label if label.removeprefix("-").replace(".", "", 1).isdecimal() else f"'{label}"
