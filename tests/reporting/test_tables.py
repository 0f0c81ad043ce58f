import csv
import io
import re

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from bayesrl.reporting.file_names import fit_files
from bayesrl.reporting.tables import Column, Table, to_csv
from bayesrl.reporting.text import series
from bayesrl.wording import printable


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
    lines = Table("t", "#1", "", data, columns).to_latex().splitlines()
    assert r"\caption{\#1. }" in lines
    assert r"50\% & $\Delta$BIC \\" in lines
    assert r"{[}\$a\_\${]} & $-$1.2 \\" in lines
    assert r"\textbackslash{}input\{x\}\&\textless{} &  \\" in lines


@given(st.lists(st.text() | st.sampled_from(["../x", "x", "X", "x-2", "CON"]), unique=True))
def test_file_names_are_plain_and_distinct(labels):
    files = list(fit_files(labels).values())
    assert len(set(files)) == len(labels)
    assert all(re.fullmatch(r"fits/(?!con\.)[a-z0-9_][a-z0-9_+-]*\.nc", name) for name in files)


def test_wording():
    assert printable("a\x1b[2J\n名") == r"a\x1b[2J\n名"
    assert [series("abc"[:n]) for n in (1, 2, 3)] == ["a", "a and b", "a, b and c"]
    assert series("abcde", 2) == "a, b and 3 more"
