import json
import os
import shutil
import subprocess
import sys
from subprocess import PIPE

import pytest

from bayesrl import BayesrlError
from bayesrl.workflow.folder import MANIFEST, ResultsFolder

FIRST = {"report.html": "1", "tables/a.csv": "1", "fits/old.nc": "1"}
SECOND = {"report.html": "2", "tables/a.csv": "2", "fits/new.nc": "2"}


def write(path, files):
    ResultsFolder(path).check(["report.html"])
    with ResultsFolder(path).rewriting() as draft:
        return [draft.write(name, text) for name, text in files.items()]


def contents(path):
    files = (p for p in path.rglob("*") if p.is_file() and p.name != MANIFEST)
    return {p.relative_to(path).as_posix(): p.read_text() for p in files}


def test_a_rerun_removes_stale_results_and_nothing_else(tmp_path):
    write(tmp_path, FIRST | {"simulated.csv": "data"})
    mine = {"notes.txt": "mine", "tables/mine.csv": "mine", "fits/mine.nc": "mine"}
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    write(tmp_path, SECOND)
    assert contents(tmp_path) == SECOND | mine | {"simulated.csv": "data"}


def test_a_users_report_is_refused_and_a_users_table_is_stepped_around(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/a.csv").write_text("mine")
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(BayesrlError, match=r"report\.html is in the way"):
        write(tmp_path, FIRST)
    (tmp_path / "report.html").unlink()
    for _ in range(2):
        assert "tables/a-2.csv" in write(tmp_path, FIRST)
    assert contents(tmp_path) == FIRST | {"tables/a.csv": "mine", "tables/a-2.csv": "1"}


def test_a_result_that_the_user_edited_is_theirs(tmp_path):
    write(tmp_path, FIRST)
    (tmp_path / "fits/old.nc").write_text("edited")
    with pytest.raises(BayesrlError, match=r"old\.nc was changed"):
        write(tmp_path, SECOND)
    assert contents(tmp_path) == FIRST | {"fits/old.nc": "edited"}


def test_a_failure_while_writing_changes_nothing(tmp_path):
    write(tmp_path, FIRST)
    folder = ResultsFolder(tmp_path)
    with pytest.raises(BayesrlError, match="No space"), folder.rewriting() as new:
        new.write("report.html", "2")
        raise OSError(28, "No space left on device")
    assert contents(tmp_path) == FIRST


@pytest.mark.parametrize("step", range(6))
@pytest.mark.parametrize("after", [False, True])
def test_an_interrupt_at_any_move_restores_the_earlier_results(tmp_path, monkeypatch, step, after):
    write(tmp_path, FIRST)
    move, calls = shutil.move, iter(range(100))

    def interrupted(source, target):
        now = next(calls) == step
        if after or not now:
            move(source, target)
        if now:
            raise KeyboardInterrupt

    monkeypatch.setattr(shutil, "move", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, SECOND)
    assert contents(tmp_path) == FIRST
    write(tmp_path, SECOND)
    assert contents(tmp_path) == SECOND


def test_the_manifest_cannot_reach_outside_its_folder(tmp_path):
    out = tmp_path / "out"
    write(out, FIRST)
    (tmp_path / "outside").write_text("1")
    checksum = json.loads((out / MANIFEST).read_text())[0][1]
    listed = [[name, checksum] for name in (*FIRST, "../outside", "tables/../../outside")]
    (out / MANIFEST).write_text(json.dumps(listed))
    write(out, SECOND)
    assert (tmp_path / "outside").exists()
    (out / MANIFEST).write_text("[1")
    with pytest.raises(BayesrlError, match="damaged"):
        write(out, SECOND)


def test_a_file_where_a_folder_should_be(tmp_path):
    (tmp_path / "tables").write_text("")
    for out in (tmp_path, tmp_path / "tables" / "below"):
        with pytest.raises(BayesrlError, match="not a folder"):
            ResultsFolder(out).check([])


def test_a_read_only_folder(tmp_path):
    tmp_path.chmod(0o500)
    if os.access(tmp_path, os.W_OK):
        pytest.skip("this user can write to a read-only folder")
    with pytest.raises(BayesrlError, match="Cannot write"):
        ResultsFolder(tmp_path / "out").check([])


def test_a_second_run_is_refused_while_the_first_lives_and_clears_up_once_it_is_killed(tmp_path):
    code = (
        "import sys, pathlib; from bayesrl.workflow.folder import ResultsFolder\n"
        "with ResultsFolder(pathlib.Path(sys.argv[1])).rewriting() as draft:\n"
        "    print(draft.write('report.html', 'half'), flush=True); sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], stdin=PIPE, stdout=PIPE) as first:
        assert first.stdout.readline()
        with pytest.raises(BayesrlError, match="Another run"):
            write(tmp_path, SECOND)
        first.kill()
    write(tmp_path, SECOND)
    assert contents(tmp_path) == SECOND
