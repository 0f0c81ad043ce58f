import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesrl.data.spreadsheet import to_csv
from bayesrl.reporting.file_names import fit_files
from bayesrl.reporting.latex import to_latex
from bayesrl.reporting.tables import Column, Table
from bayesrl.wording import printable, series


def test_csv_defuses_formulas_and_keeps_numbers():
    labels = ["=1+1", "+x", "-x", "@x", "\t=x", "-1", "007", 'a,"b\r=c']
    table = pd.DataFrame({"=name": labels, "kind": pd.Categorical(labels), "x": -1 / 3})
    header, *rows = csv.reader(io.StringIO(to_csv(table), newline=""))
    assert header == ["'=name", "kind", "x"]
    expected = [f"'{label}" for label in labels[:5]] + labels[5:]
    assert rows == [[label, label, repr(-1 / 3)] for label in expected]


def test_latex_escapes_labels_and_leaves_out_blank_columns():
    data = pd.DataFrame({"a": ["[$a_$]", r"\input{x}&<"], "b": [-1.25, np.nan], "c": np.nan})
    columns = {"a": Column("50%"), "b": Column("ΔBIC", ".1f"), "c": Column("Blank", ".1f")}
    lines = to_latex(Table("t", "#1", "", data, columns)).splitlines()
    assert r"\caption{\#1. }" in lines
    assert r"50\% & $\Delta$BIC \\" in lines
    assert r"{[}\$a\_\${]} & $-$1.2 \\" in lines
    assert r"\textbackslash{}input\{x\}\&\textless{} &  \\" in lines


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles_whatever_the_labels_and_fits_the_page(tmp_path, packages):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on the PATH")
    labels = ["<b>x</b>", "=1+1", "$a_$", "../x", "%&#~^\\", "[x]", "*", "名 Ж 😀", "e\u0301 α€…ș"]
    labels += ["".join(map(chr, range(first, first + 8))) for first in range(0, 0x400, 8)]
    columns = {"a": Column(" ".join(labels[:9]))} | {n: Column(n * 12, ".1f") for n in "bcdefghi"}
    data = pd.DataFrame({"a": labels} | dict.fromkeys("bcdefghi", -1.0))
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
        + to_latex(Table("t", "Labels", " ".join(labels[:9]), data, columns))
        + r"\end{document}",
        encoding="utf-8",
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Float too large" not in done.stdout
    assert ("Overfull" in done.stdout) == ("graphicx" not in packages)


@given(st.lists(st.text() | st.sampled_from(["../x", "x", "X", "x-2", "CON"]), unique=True))
def test_file_names_are_plain_and_distinct(labels):
    files = list(fit_files(labels).values())
    assert len(set(files)) == len(labels)
    assert all(re.fullmatch(r"fits/(?!con\.)[a-z0-9_][a-z0-9_+-]*\.nc", name) for name in files)


def test_wording():
    assert printable("a\x1b[2J\n名") == r"a\x1b[2J\n名"
    assert [series("abc"[:n]) for n in (1, 2, 3)] == ["a", "a and b", "a, b and c"]
    assert series("abcde", 2) == "a, b and 3 more"
