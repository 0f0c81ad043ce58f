"""Saving a table in another form leaves its trials unchanged, and damage gives a clear error."""

import contextlib
import csv
import gzip
import json
import pickle
import re
import sys

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from bayesrl.data import limits
from bayesrl.data.read import read_trials
from bayesrl.data.reading import formats
from bayesrl.data.reading.text import decode
from bayesrl.errors import DataError

IDS = ["007", "7", "NA", "12345678901234567890", "12345678901234567891", "Zoë", "1E3"]
OFFERS = ["A|B", "C|A", "B|C|A"]


def random_table(seed):
    rng, rows = np.random.default_rng(seed), []
    for subject in rng.permutation(IDS)[: rng.integers(2, len(IDS) + 1)]:
        for trial in range(1, rng.integers(3, 14)):
            offered = str(rng.choice(OFFERS))
            missed, unshown = (rng.random(2) < 0.15) & (trial > 1)
            choice = None if missed else str(rng.choice(offered.split("|")))
            reward = np.nan if missed or unshown else rng.choice([0, 1, -1, 0.25, 1250])
            rows.append((str(subject), trial, offered, choice, reward, rng.integers(200) / 100))
    return pd.DataFrame(rows, columns=["subject", "trial", "offered", "choice", "reward", "rt"])


def played(trials):
    """What each subject saw and did, whatever the order of the subjects."""
    found = {}
    for row, subject in enumerate(trials.subjects[trials.subject_index]):
        offer = {trials.options[i] for i in trials.offered_sets[trials.offered_set[row]]}
        choice = [*trials.options, None][trials.choice[row]]
        rt = trials.table["rt"].iloc[row]
        found.setdefault(subject, []).append((offer, choice, str(trials.reward[row]), rt))
    return found


def expected(table):
    found = {}
    for row in table.itertuples():
        choice = None if pd.isna(row.choice) else row.choice
        entry = (set(row.offered.split("|")), choice, str(row.reward), row.rt)
        found.setdefault(row.subject, []).append(entry)
    return found


def as_csv(change=lambda text: text, encoding="utf-8", **options):
    def write(table, path):
        path.write_bytes(change(table.to_csv(index=False, **options)).encode(encoding))

    return write


def by_pandas(method, **options):
    return lambda table, path: getattr(table, method)(path, **options)


def after(change):
    return lambda table, path: change(table).to_csv(path, index=False)


def zstd(table, path):
    with pa.output_stream(path, compression="zstd") as stream:
        stream.write(table.to_csv(index=False).encode())


def workbook(table, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["x"]}).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)


def jspsych(table, path):
    records = table.assign(offered=table["offered"].str.split("|")).to_json(orient="records")
    path.write_text(json.dumps({"trials": json.loads(records)}, indent=1))


def structs(table):
    """An element a person, and a vector a field. MATLAB's text is a cell array."""
    people = np.empty((1, table["subject"].nunique()), [(name, object) for name in table])
    for i, (subject, rows) in enumerate(table.fillna({"choice": ""}).groupby("subject")):
        people[0, i] = (subject, *(rows[name].to_numpy()[:, None] for name in list(table)[1:]))
    return {"data": people}


def r_data(table, path):
    text = {name: table[name].to_numpy(object, na_value=None) for name in ("subject", "choice")}
    text = {name: pd.Series(values, dtype=object) for name, values in text.items()}
    rdata.write_rds(path, table.assign(**text).astype({"offered": "category"}))


def mixed_ends(text):
    return "".join(x + ("\r\n", "\n", "\r")[i % 3] for i, x in enumerate(text.splitlines()))


def other_case(table):
    stray = table.index == table.index[table["choice"].notna()][-1]
    return table.assign(choice=table["choice"].mask(stray, table["choice"].str.lower()))


FORMS = {
    "plain.csv": as_csv(),
    "tabs.tsv": as_csv(sep="\t"),
    "decimal_commas.csv": as_csv(sep=";", decimal=","),
    "tabs_decimal_commas.txt": as_csv(sep="\t", decimal=","),
    "exponents.csv": as_csv(float_format="%.2E"),
    "exponents_with_commas.csv": as_csv(sep=";", decimal=",", float_format="%.2E"),
    "quoted.CSV": as_csv(quoting=csv.QUOTE_ALL),
    "bom.csv": as_csv(encoding="utf-8-sig"),
    "utf16.txt": as_csv(encoding="utf-16", sep="\t"),
    "windows.csv": as_csv(encoding="cp1252", lineterminator="\r\n"),
    "line_ends.csv": as_csv(mixed_ends),
    "title.csv": as_csv(lambda text: "Bandit study, spring\n\n# exported\n" + text),
    "empty_rows.csv": as_csv(lambda text: text.replace("\n", "\n\n,,,,,\n  \n", 3) + "\n\n"),
    "spaces.csv": as_csv(lambda text: re.sub("([,|])", r" \1 ", text)),
    "trailing_commas.csv": as_csv(lambda text: text.replace("\n", ",\n")),
    "header_again.csv": as_csv(lambda text: text + text.splitlines()[0]),
    **{f"missing_{i}.csv": as_csv(na_rep=na) for i, na in enumerate(["NA", "NaN", ".", "None"])},
    "aligned.txt": lambda table, path: path.write_bytes(table.to_string(index=False).encode()),
    "r_table.txt": by_pandas("to_csv", sep=" ", na_rep="NA", index_label=False),
    "names.csv": after(
        lambda t: t.set_axis(["Subj_ID", "TRIAL", "Offered ", "Response", "outcome", "rt"], axis=1)
    ),
    "case.csv": after(other_case),
    "shuffled.csv": after(lambda table: table.sample(frac=1, random_state=0)),
    "interleaved.csv": after(lambda t: t.sort_values("trial", kind="stable").drop(columns="trial")),
    **{f"packed.csv.{end}": by_pandas("to_csv") for end in ("gz", "bz2", "xz", "zip")},
    "packed.csv.zst": zstd,
    "book.xlsx": workbook,
    "table.parquet": by_pandas("to_parquet"),
    "table.feather": by_pandas("to_feather"),
    "stata.dta": by_pandas("to_stata", version=118),
    "table.rds": r_data,
    "structs.mat": lambda table, path: savemat(path, structs(table)),
    **{f"{o}.json": by_pandas("to_json", orient=o) for o in ("records", "columns", "split")},
    "lines.jsonl": by_pandas("to_json", orient="records", lines=True),
    "jspsych.json": jspsych,
    "spss.sav": lambda table, path: pyreadstat.write_sav(table.fillna({"choice": ""}), path),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("forms")


@pytest.mark.parametrize("name", FORMS)
@settings(max_examples=5)
@given(seed=st.integers(0, 2**32))
def test_every_form_gives_the_same_trials(folder, name, seed):
    table = random_table(seed)
    FORMS[name](table, folder / name)
    assert played(read_trials(folder / name)) == expected(table)


@given(seed=st.integers(0, 2**32))
def test_to_frame_reads_back(seed):
    table = random_table(seed).assign(
        episode=lambda t: t["trial"] // 4, trial=lambda t: t["trial"] % 4
    )
    trials = read_trials(table)
    assert played(trials) == expected(table)
    assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint


@pytest.mark.parametrize(
    "name",
    [
        "plain.csv",
        "quoted.CSV",
        "utf16.txt",
        "aligned.txt",
        "packed.csv.gz",
        "book.xlsx",
        "table.parquet",
        "jspsych.json",
    ],
)
@settings(max_examples=40)
@given(
    at=st.floats(0, 1),
    cut=st.sampled_from([0, 1, 9, 10**6]),
    junk=st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b",", b"|"]),
)
def test_damage_gives_trials_or_a_clear_error(folder, name, at, cut, junk):
    whole, path = folder / f"whole_{name}", folder / f"damaged_{name}"
    if not whole.exists():
        FORMS[name](random_table(1), whole)
    data = whole.read_bytes()
    start = int(at * len(data))
    path.write_bytes(data[:start] + junk + data[start + cut :])
    with contextlib.suppress(DataError):
        assert not np.isinf(read_trials(path).validated().reward).any()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("", "is empty"),
        ("subject,choice,reward", "no rows of data"),
        ("subject,choice,reward / 1,A,1 / 1,B,0 / 1,A", "row 4 has 2 cells"),
        ('subject,choice,reward,x / 1,A,1,a / 1,B,0,"b / 1,A,1,c', "row 3 opens a quotation"),
        ("1,1,0 / 1,2,1", "row 1 looks like data"),
        (
            "title /  / subject,choice,reward / 1,A,1 /   / 1,B,lots",
            r"data.csv, column 'reward', row 6: 'lots'",
        ),
        ("subject,choice,reward / 1,A,inf / 1,B,0", "row 2: 'inf' is not a number"),
        ('subject,choice,reward / 1,A,"1,250" / 1,B,50', "fraction or thousands"),
        ("subject;choice;reward / 1;A;1.250 / 1;B;50", "fraction or thousands"),
        ("subject,choice,reward / 1,A,50 / 1,B,-1.250", "row 3: '-1.250' could be a fraction"),
        ("subject;choice;reward / 1;A;0,5 / 1;B;1,5 / 1;B;2.5", "row 4.*another decimal mark"),
    ],
)
def test_errors_name_the_place(read, lines, message):
    with pytest.raises(DataError, match=message):
        read(lines)


@pytest.mark.parametrize(
    ("cells", "settings", "rewards"),
    [
        (["1,250", "50"], {}, [1.25, 50]),
        (["1,250", "50"], {"decimal": "."}, [1250, 50]),
        (["1.250", "0,5"], {}, [1250, 0.5]),
        (["−1 250,5", "+2"], {}, [-1250.5, 2]),
        (["TRUE", "false"], {}, [1, 0]),
    ],
)
def test_spellings_of_numbers(read, cells, settings, rewards):
    trials = read("subject;choice;reward / 1;A;{} / 1;B;{}".format(*cells), **settings)
    assert trials.reward.tolist() == rewards


@pytest.mark.parametrize("cells", [("1.250", "50.000"), ("1.125", "50"), ("0.250", "1")])
def test_points_that_programs_write_are_decimal(read, cells):
    trials = read("subject,choice,reward / 1,A,{} / 1,B,{}".format(*cells))
    assert trials.reward.tolist() == list(map(float, cells))


def test_ids_are_integers_only_if_all_are_plain(read):
    lines = "subject,choice,reward / {},A,1 / {},B,0"
    assert read(lines.format("1.00E+00", "12.0")).subjects.tolist() == [1, 12]
    assert read(lines.format("01", "1")).subjects.tolist() == ["01", "1"]
    assert read(lines.format("1.0", "1.10")).subjects.tolist() == ["1.0", "1.10"]


def test_a_late_word_among_measurements_is_found(read):
    lines = " / ".join(f"1,{i % 2},{i}.5,{i}.25" for i in range(600))
    trials = read(f"subject,choice,reward,rt / {lines} / 1,0,2,slow")
    assert (trials.reward[-2:].tolist(), trials.table["rt"].iloc[-1]) == ([599.5, 2], "slow")
    with pytest.raises(DataError, match="row 602: 'x'"):
        read(f"subject,choice,reward,rt / {lines} / 1,0,x,1")


def test_tables_without_a_header(read, tmp_path):
    matrix = np.array([[5, 1, 0.5], [5, np.nan, np.nan], [6, 2, 1]])
    savemat(tmp_path / "m.mat", {"data": matrix, "n": 3, "label": "x"})
    by_position = {"columns": {"subject": 1, "choice": 2, "reward": 3}}
    by_name = {"header": ["subject", "choice", "reward"]}
    for trials in [
        read_trials(tmp_path / "m.mat", **by_position),
        read_trials(tmp_path / "m.mat", **by_name),
        read("5,1,0.5 / 5,, / 6,2,1", header=False, **by_position),
        read("5  1  0.5 / 5 NA  NA / 6  2  1", **by_name),
    ]:
        assert (trials.subjects.tolist(), trials.choice.tolist()) == ([5, 6], [0, -1, 1])
    savemat(tmp_path / "m.mat", {"one": matrix, "two": matrix[::-1]})
    with pytest.raises(DataError, match=r"set variable.*one, two"):
        read_trials(tmp_path / "m.mat", **by_name)
    assert read_trials(tmp_path / "m.mat", variable="two", **by_name).subjects.tolist() == [6, 5]


def test_matlab_7_3(tmp_path):
    """This version is HDF5 behind a header. A struct array's field points to each element's."""
    fields = {"id": [[7], [9]], "choice": [[1, 2, 2], [2, 1]], "reward": [[0, 1, 2], [3, 4]]}
    with h5py.File(path := tmp_path / "s.mat", "w", userblock_size=512) as file:
        for name, people in fields.items():
            cells = [
                file.create_dataset(f"#refs#/{name}{i}", data=[x], dtype=float)
                for i, x in enumerate(people)
            ]
            file.create_dataset(f"data/{name}", data=[[x.ref] for x in cells], dtype=h5py.ref_dtype)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    trials = read_trials(path)
    assert (trials.subjects.tolist(), trials.choice.tolist()) == ([7, 9], [0, 1, 1, 1, 0])
    assert trials.reward.tolist() == [*range(5)]


def test_matlab_structs_without_ids(tmp_path):
    person = {"c": [1, 2, 1], "r": [0, 1, 1], "age": 30, "p": np.ones((3, 2)), "items": [1, 2]}
    columns, path = {"choice": "c", "reward": "r"}, tmp_path / "m.mat"
    savemat(path, {"data": [person, person | {"age": 40}], "options": {"n": 3}})
    trials = read_trials(path, columns=columns)
    assert (trials.subjects.tolist(), trials.choice.tolist()) == ([1, 2], [0, 1, 0] * 2)
    assert trials.table[["age", "p_2"]].sum().tolist() == [210, 6]
    savemat(path, {"data": [person, person | {"r": [0, 1]}]})
    with pytest.raises(DataError, match="element 2, these fields differ in length"):
        read_trials(path, columns=columns)


def test_a_matrix_with_a_column_a_trial(tmp_path):
    savemat(tmp_path / "m.mat", {"m": [[7] * 6, [1, 2] * 3, range(6)], "options": {"n": 3}})
    trials = read_trials(tmp_path / "m.mat", header=["subject", "choice", "reward"])
    assert trials.reward.tolist() == [*range(6)]
    with pytest.raises(DataError, match="may be transposed"):
        read_trials(tmp_path / "m.mat", columns={"subject": 1, "choice": 2, "reward": 3})


@pytest.mark.parametrize("data", [pickle.dumps(random_table(0)), bytes(range(128)) * 9])
def test_another_binary_file_is_named_as_such(tmp_path, data):
    (tmp_path / "x.bin").write_bytes(data)
    with pytest.raises(DataError, match=r"x.bin: it is a binary file"):
        read_trials(tmp_path / "x.bin")


@settings(max_examples=100)
@given(text=st.text(st.characters(min_codepoint=32, exclude_categories=["Cs"])), late=st.booleans())
def test_unicode_is_never_taken_for_another_encoding(text, late):
    text = "a,b\n" * (2000 if late else 1) + text
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert decode(text.encode(encoding)) == text


def test_windows_text_keeps_its_own_signs():
    assert decode("id,5 €,Zoë’s".encode("cp1252")) == "id,5 €,Zoë’s"


def test_a_stated_encoding_is_obeyed_or_the_file_is_refused(tmp_path):
    (path := tmp_path / "x.csv").write_bytes("id,choice,reward\n1,é,1\n1,B,0".encode())
    assert read_trials(path, encoding="latin-1").options == ("B", "Ã©")
    path.write_bytes("id,choice,reward\n1,左,1\n1,右,0".encode("shift_jis"))
    assert set(read_trials(path, encoding="shift_jis").options) == {"左", "右"}
    for encoding in ("utf-8", "ascii", "no such"):
        with pytest.raises(DataError, match=f"x.csv: it is not {encoding} text"):
            read_trials(path, encoding=encoding)


def test_long_quoted_rows_do_not_hide_the_separator(tmp_path):
    table = random_table(0).assign(**{f"note {i}": "a b c d\ne f" * 9 for i in range(40)})
    table[table.columns[::-1]].to_csv(tmp_path / "x.csv", index=False, quoting=csv.QUOTE_ALL)
    assert played(read_trials(tmp_path / "x.csv")) == expected(table)


def test_a_spreadsheet_error_is_not_taken_for_a_blank(tmp_path):
    table = pd.DataFrame({"subject": 1, "choice": ["A", "B"], "reward": [1, "#DIV/0!"]})
    table.to_excel(tmp_path / "x.xlsx", index=False)
    with pytest.raises(DataError, match="row 3: '#DIV/0!' is not a number"):
        read_trials(tmp_path / "x.xlsx")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    (tmp_path / "x.sav").touch()
    with pytest.raises(DataError, match=r"bayesrl\[spss\]"):
        read_trials(tmp_path / "x.sav")


def test_limits_on_size(read, tmp_path, monkeypatch):
    lines = "subject,choice,reward" + " / 1,A,1 / 1,B,0" * 10
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"0" * 10_000))
    monkeypatch.setattr(formats, "MAX_BYTES", 1000)
    with pytest.raises(DataError, match="1,000 bytes"):
        read_trials(tmp_path / "bomb.csv.gz")
    monkeypatch.setattr(limits, "MAX_ROWS", 19)
    with pytest.raises(DataError, match="more than 19 rows"):
        read(lines)


def test_two_stray_quotation_marks_swallow_no_rows(read):
    with pytest.raises(DataError, match="row 2 opens a quotation mark that takes in"):
        read('id,choice,reward,x / 1,A,1,"hi / 1,B,0,x / 1,A,1,5" wide / 1,B,1,x')
    assert len(read('id,choice,reward,x / 1,A,1,"well, / fine" / 1,B,1,x')) == 2


def test_trials_and_people_in_one_workbook(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"id": 1, "choice": [1, 2], "reward": 1}).to_excel(book, sheet_name="t")
        pd.DataFrame({"id": [1], "age": 30}).to_excel(book, sheet_name="q", index=False)
    assert read_trials(path, people={"path": str(path), "sheet": "q"}).table["age"].sum() == 60


def test_indented_json_in_a_text_file(read):
    text = '[ /   { "id": 1, "choice": "A", "reward": 1 }, /   { "id": 1, "choice": "B" } / ]'
    assert len(read(text, "data.txt")) == 2


def test_matlab_letters_and_loose_vectors(tmp_path):
    person, path = {"id": 1, "choice": "LRL", "reward": [0, 1, 1]}, tmp_path / "m.mat"
    for variables in ({"data": person}, person):
        savemat(path, variables)
        assert read_trials(path).table["choice"].tolist() == [*"LRL"]


def test_matlab_structs_that_could_be_misread(tmp_path):
    person, path = {"choice": [1, 2, 1], "reward": [0, 1, 1]}, tmp_path / "m.mat"
    savemat(path, {"data": [person, person]})
    assert "Each struct is one subject" in " ".join(read_trials(path).notes)
    for data, message in [
        ([person | {"subjName": x} for x in (2, 1)], 'columns.subject = "subjName"'),
        (person | {"rt": [400, 500]}, "differ in length"),
        ({name: [x, x] for name, x in person.items()}, "is a matrix"),
        (np.array([[(*person.values(),)] * 3] * 2, [(x, "O") for x in person]), r"size \(2, 3\)"),
    ]:
        savemat(path, {"data": data})
        with pytest.raises(DataError, match=message):
            read_trials(path)
