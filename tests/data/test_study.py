"""Several files, study files and starter study files."""

import re
import tomllib
from pathlib import Path

import pytest

from bayesrl.data.read import read_trials
from bayesrl.data.starter import starter_study
from bayesrl.data.study import read_study
from bayesrl.errors import DataError

ONE = "subject,choice,reward\n1,A,1\n1,B,0\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")

    return write_files


def test_the_same_id_in_two_files_is_never_merged_unasked(write):
    write({"a.csv": ONE, "b.tsv": "Reward\tsubjID\tchoice\n2\t1\tB\n"})
    files = ["a.csv", "b.tsv"]
    with pytest.raises(DataError, match=r"subject 1 .*file \(a, b\).*different_people.*continue"):
        read_trials(files)
    assert read_trials(files, same_id="different_people").subjects.tolist() == ["a/1", "b/1"]
    assert read_trials(files, same_id="new_episode").new_episode.tolist() == [1, 0, 1]
    assert read_trials(files, same_id="continue").new_episode.tolist() == [1, 0, 0]
    with pytest.raises(DataError, match="listed twice"):
        read_trials(["a.csv", "*.csv"], same_id="continue")


def test_ids_and_groups_come_from_file_names(write):
    rows = "choice,reward\nA,1\nB,0\n"
    write({f"d [1]/{name}.csv": rows for name in ("pat_10", "pat_9", "ctl_007")})
    write({"d [1]/README.txt": "About", "d [1]/.hidden.csv": ""})
    assert read_trials("d [1]").subjects.tolist() == ["ctl_007", "pat_9", "pat_10"]
    assert read_trials("pat*.csv", data_dir="d [1]").subjects.tolist() == ["pat_9", "pat_10"]
    trials = read_trials("*/{group}_{subject}.csv")
    assert trials.subjects.tolist() == ["007", "9", "10"]
    assert trials.table["group"].tolist() == ["ctl"] * 2 + ["pat"] * 4
    assert read_trials("*/{subject}_{episode}.csv").new_episode.sum() == 3


def test_errors_name_the_file_among_several(write):
    write({"a.csv": ONE, "b.csv": ONE.replace("1,", "2,") + "2,A,x\n", "c.csv": "id,choice\n3,A\n"})
    with pytest.raises(DataError, match=r"^b.csv, column 'reward', row 4"):
        read_trials(["a.csv", "b.csv"])
    with pytest.raises(DataError, match=r"^c.csv has no"):
        read_trials(["a.csv", "c.csv"])
    with pytest.raises(DataError, match="No data file was found"):
        read_trials("z*.csv")


def test_a_study_file(write):
    study = """
        source = "Simulated"
        models = ["delta", { name = "decay" }]
        task = { anything = 1 }
        fit = { seed = 2 }
        [data]
        files = [
            { path = "a.csv", set = { experiment = 1 } },
            { path = "b.csv", set = { experiment = 2 }, rename = { pay = "reward" } },
        ]
        drop = { choice = "C" }
    """
    write({"s/my.toml": study, "d/a.csv": ONE + "1,C,1", "d/b.csv": ONE.replace("reward", "pay")})
    found = read_study("s/my.toml", "d")
    assert (found.title, found.source, found.trials.subjects.tolist()) == (
        "my",
        "Simulated",
        ["1/1", "2/1"],
    )
    assert (found.models, found.task, found.fit) == (
        ["delta", {"name": "decay"}],
        {"anything": 1},
        {"seed": 2},
    )
    assert len(read_trials("s/my.toml", data_dir="d", drop={"experiment": 2})) == 2
    with pytest.raises(DataError, match="--data-dir"):
        read_study("s/my.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("titel = 'x'", "Did you mean 'title'"),
        ("[data]\nfiles = 'a.csv'\ncolums = {}", "s.toml: data: 'colums'.*Did you mean 'columns'"),
        ("[data]\nfiles = [{ pth = 'a.csv' }]", "Did you mean 'path'"),
        ("[data]\nfiles = 'a.csv'\nkeep = { rt = { mn = 1 } }", "Did you mean 'min'"),
        ("[data]\nfiles = 'a.csv'\nmodels = 'delta'", "models is not a part of"),
        ("[data]\nfiles = 'a.csv'\n[data.columns]\nmissed = 0", "missed is a setting of its own"),
        ("[data]", "data.files: Field required"),
        ("format = 2\nnew = 1", "Upgrade"),
        ("title = ", "not valid TOML"),
        ("title = 'x'", "names no data"),
    ],
)
def test_mistakes_in_a_study_file(write, text, message):
    write({"s.toml": text, "a.csv": ONE})
    with pytest.raises(DataError, match=message):
        read_study("s.toml")


def test_paths_may_start_at_home(write, tmp_path, monkeypatch):
    write({"s.toml": "task = 'abcd'\n[data]\nfiles = 'a.csv'", "a.csv": ONE})
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert len(read_trials("~/s.toml")) == len(read_trials("~/a.csv")) == 2
    assert read_study("~/s.toml").task == "abcd"


def test_a_starter_reads_as_the_data_do(write):
    write({"d/a.csv": 'Subj,"key\n""x",outcome\n1,A,1\n1,B,0\n1,0,\n'})
    settings = {"columns": {"choice": 'key\n"x'}, "missed": [0], "keep": {"outcome": {"min": 0}}}
    write({"s/s.toml": starter_study("d/a.csv", "s", **settings)})
    assert read_trials("s/s.toml").fingerprint == read_trials("d/a.csv", **settings).fingerprint


def test_a_starter_names_what_to_settle_and_its_examples_are_valid(write):
    write({"a.csv": "subject,block,trial,choice,reward\n1,1,1,A,1\n1,2,1,B,0\n"})
    text = starter_study(["a.csv"])
    assert "To settle first" in text
    write({"s.toml": text.replace("# blocks =", "blocks =")})
    assert read_trials("s.toml").new_episode.all()
    assert "no_feedback" in tomllib.loads(re.sub(r"(?m)^# (\w+ = .*  #)", r"\1", text))["data"]
