import shlex
import subprocess
import sys

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import bayesrl
from bayesrl.workflow import run as running

# Runs the command, and then names the heavy libraries that it loaded.
WATCHED = """
import atexit, runpy, sys
atexit.register(lambda: print(sorted({"pymc", "arviz", "numba", "dask"} & set(sys.modules))))
runpy.run_module("bayesrl", run_name="__main__")
"""


def in_new_process(*words, cwd):
    command = [sys.executable, "-W", "error", "-c", WATCHED, *words]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout


def page_of(folder):
    return BeautifulSoup((folder / "report.html").read_text(encoding="utf-8"), "html.parser")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run(run, tmp_path):
    (tmp_path / "my data.csv").write_text(
        "who,key,reward\n" + "".join(f"{s},{k},{k % 2}\n" for s in "abc" for k in (1, 2, 1, 1, 9))
    )
    return run


MINE = "'my data.csv' --column subject=who --column choice=key --missed 9"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder / "bayesrl-demo", in_new_process("demo", cwd=folder)


def test_the_demo_finds_its_model_and_says_everywhere_that_it_is_simulated(demo):
    out, printed = demo
    assert "The decay model predicts the simulated choices best" in printed
    assert "report.html" in printed
    assert printed.splitlines()[-1] == "['numba']"
    assert "simulated" in page_of(out).find(role="alert").text
    for path in [*out.glob("tables/*"), *out.glob("figures/*"), *out.glob("*.csv")]:
        assert "simulated" in path.read_text(encoding="utf-8").lower(), path.name


def test_the_demo_raises_no_false_alarm(demo):
    assert "A habit does not explain the lead" in " ".join(demo[1].split())
    assert "Caution" not in demo[1]


def test_report_rebuilds_the_same_page_from_the_fits(demo, run):
    out, before = demo[0], snapshot(demo[0])
    (out / "report.html").unlink()
    run(shlex.join(["report", str(out)]))
    assert snapshot(out).keys() == before.keys()
    assert [p.name for p, was in before.items() if p.read_bytes() != was and p.name[0] != "."] == []


@pytest.mark.parametrize("words", [["--help"], ["check", "simulated_trials.csv"]])
def test_help_and_check_stay_light(demo, words):
    assert in_new_process(*words, cwd=demo[0]).splitlines()[-1] == "[]"


def test_compare_beside_the_data_then_interrupted(run, tmp_path, monkeypatch):
    data = snapshot(tmp_path)
    line = (
        f"compare {MINE} --models delta --title 'a; $(b) [red]' --draws 20 --max-rounds 1 --out ."
    )
    printed = run(line)
    fit = bayesrl.load_fit("fits/delta.nc")
    for text in (printed, page_of(tmp_path).find(role="alert").text):
        assert "Do not rely on the fit of delta" in text
        assert fit.convergence.failures[0] in text
    rerun = shlex.split(page_of(tmp_path).pre.text)
    assert rerun == ["bayesrl", *shlex.split(line), "--seed", str(fit.settings.seed)]
    before = snapshot(tmp_path)
    assert data.items() <= before.items()

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(running, "fit_many", interrupt)
    run(line, code=130)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare nothing.csv --out o", "nothing.csv"),
        (f"compare {MINE} --out o --models delta,dekay", "Did you mean 'decay'"),
        (f"compare {MINE} --out o --models ,", "empty"),
        (f"compare {MINE} --out o --fix c=x", "needs a number"),
        (f"compare {MINE} --out o --formula c", "Write it like"),
        (f"compare {MINE} --out o --train phase=a", "No column 'phase'"),
        (f"compare {MINE} --out o --seed -1", "0 or more"),
        (f"compare {MINE} --out 'my data.csv/o'", "not a folder"),
        (f"check {MINE} --keep '\x1b[2J=1'", r"\x1b[2J"),
        ("report .", "--out"),
        ("report 'my data.csv' --out o", "not a fit"),
        ("simulate abcd delta --out 'my data.csv'", "exists already"),
        ("simulate abcd delta --set alpha=0.3 --out s.csv", "needs a value for c"),
    ],
)
def test_mistakes_get_a_message_before_any_fitting(run, tmp_path, monkeypatch, line, message):
    monkeypatch.delattr(running, "fit_many")
    printed = run(line, code=1)
    assert message in printed
    assert "\x1b" not in printed
    assert [path.name for path in tmp_path.iterdir()] == ["my data.csv"]


def test_check_writes_a_study_file_that_reads_the_same(run):
    printed = run(f"check {MINE} --code choice:1=[red],2=B --drop subject=c --write-study s.toml")
    assert "[red] (6), B (2)" in printed
    assert run("check s.toml") in printed
    assert "exists already" in run(f"check {MINE} --write-study s.toml", code=1)


def test_check_joins_people_and_takes_tests_on_rows(run, tmp_path):
    (tmp_path / "raw").mkdir()
    rows = "id,phase,offered,choice,reward,x\n1,a,A|B,B,1,2\n1,b,A|B,left,0,3\n"
    (tmp_path / "raw/t.csv").write_text(rows)
    (tmp_path / "raw/q.csv").write_text("id,anxiety\n1,30\n")
    flags = "--people q.csv --column forgone=x --no-forgone phase=a"
    flags += " --positions left,right --positions-where phase=b"
    printed = run(f"check t.csv --data-dir raw {flags} --write-study s.toml")
    assert "A (1), B (1)" in printed and "anxiety" in printed
    assert bayesrl.describe("s.toml").n_forgone == 1


def test_simulate_writes_trials_that_read_back(run):
    run("simulate abcd delta --set alpha=0.1,0.5 --set c=1 --subjects 2 --seed 3 --out s.csv")
    values = {"alpha": [0.1, 0.1, 0.5, 0.5], "c": 1}
    expected = bayesrl.simulate("abcd", "delta", values, seed=3)
    assert bayesrl.read_trials("s.csv").fingerprint == expected.fingerprint
    assert pd.read_csv("s_parameters.csv")["alpha"].tolist() == values["alpha"]


def test_simulated_labels_are_not_formulas_and_still_read_back(run, tmp_path):
    (tmp_path / "task.toml").write_text("""
        [task]
        options = { "=1+1" = 0.8, "'=1+1" = 0.5, "-1" = 0.4, "@a, b" = 0.2 }
        phases = [{ name = "+one", trials = { "=1+1|'=1+1" = 9, "-1|@a, b" = 9 } }]
    """)
    run("simulate task.toml random --subjects 2 --seed 3 --out s.csv")
    cells = pd.read_csv("s.csv", header=None, dtype=str).stack()
    assert set(cells[cells.str.match("[-+=@]")]) == {"-1"}
    expected = bayesrl.simulate("task.toml", "random", n_subjects=2, seed=3)
    read = bayesrl.read_trials("s.csv")
    assert read.fingerprint == expected.fingerprint
    assert set(read.table["phase"]) == {"+one"}


def test_models(run):
    listed = run("models")
    assert all(name in listed for name in bayesrl.list_models())
    assert "fixed at 0.2" in run("models delta+epsilon_greedy --fix epsilon=0.2")
