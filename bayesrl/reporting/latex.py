"""A table as LaTeX that fits the page and compiles whatever its labels hold."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable

from bayesrl.reporting.tables import Column, Table
from bayesrl.wording import printable

# A float cannot break across pages, so a longer table is continued in another.
_MOST_ROWS = 36
_HEADING_WIDTH = 12
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_COMMANDS = (
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*`"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"−": "$-$", "≤": r"$\leq$", "≥": r"$\geq$"}
    | {
        letter: f"$\\{name}$"
        for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)
    }
)
# What pdfLaTeX can set with no package: most accented Latin letters, and common punctuation.
_SETTABLE = re.compile("(?![«»ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų])[ -~¡-žȘ-ț–—‘’“”…€]")


def to_latex(table: Table) -> str:
    """Write table environments that need booktabs, and that shrink to fit given graphicx."""
    rows, columns = table.rows(None), list(table.shown.values())
    caption = _escaped(printable(f"{table.title}. {table.caption}"))
    lines = []
    for first in range(0, len(rows), _MOST_ROWS):
        lines += [
            r"\begin{table}",
            r"\centering\small\providecommand{\resizebox}[3]{#3}",
            r"\addtocounter{table}{-1}\caption{Continued.}" if first else rf"\caption{{{caption}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *_tabular(columns, rows[first : first + _MOST_ROWS]),
            "}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _tabular(columns: list[Column], rows: list[tuple[str, ...]]) -> list[str]:
    return [
        rf"\begin{{tabular}}{{{''.join(map(_alignment, columns))}}}",
        r"\toprule",
        _row(map(_heading, columns)),
        r"\midrule",
        *(_row(map(_escaped, row)) for row in rows),
        r"\bottomrule",
        r"\end{tabular}%",
    ]


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _alignment(column: Column) -> str:
    return "r" if column.format else "l"


def _heading(column: Column) -> str:
    lines = textwrap.wrap(printable(column.heading), _HEADING_WIDTH, break_long_words=False)
    text = r"\\".join(map(_escaped, lines))
    if len(lines) > 1:
        return rf"\begin{{tabular}}[b]{{@{{}}{_alignment(column)}@{{}}}}{text}\end{{tabular}}"
    return text


def _escaped(text: str) -> str:
    spelt = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-'])(?=\1)", r"\1{}", spelt)  # a doubled - or ' is a ligature


def _character(character: str) -> str:
    if character in _COMMANDS or _SETTABLE.match(character):
        return _COMMANDS.get(character, character)
    # XeLaTeX and LuaLaTeX take any character. pdfLaTeX would stop, so it prints the code.
    return rf"{{\ifdefined\Umathcode {character}\else[U+{ord(character):04X}]\fi}}"
