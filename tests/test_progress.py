import re
from contextlib import contextmanager
from threading import Semaphore

import pytest

import bayesrl
from bayesrl import progress as module
from bayesrl.cli import main
from bayesrl.progress import always_watched, is_watched, progress, substep


@pytest.fixture(autouse=True)
def piped(monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")


@pytest.fixture
def slow(monkeypatch):
    """Replace the clock: a line falls due whenever a step reports."""
    actions, report = [], module._Step.report

    @contextmanager
    def now_and_then(action):
        actions.append(action)
        yield
        actions.pop()

    def report_and_tick(*arguments):
        report(*arguments)
        for action in actions:
            action()

    monkeypatch.setattr(module, "_now_and_then", now_and_then)
    monkeypatch.setattr(module._Step, "report", report_and_tick)


def lines(capsys):
    return re.sub(r" \([\d,]+ s\)", "", capsys.readouterr().err).splitlines()


def test_a_line_names_every_step_under_way_without_control_codes(slow, capsys):
    with always_watched(), progress("Fitting", is_watched()) as outer:
        with substep("\x1b[2Jdelta") as inner:
            inner("sampling", 1, 4)
        outer("saving", 0, 0)
    first, second = lines(capsys)
    assert first.startswith("  Fitting > ") and first.endswith("delta: sampling, 25%")
    assert first.isprintable() and second == "  Fitting: saving"


def test_quick_work_prints_nothing(monkeypatch, capsys):
    monkeypatch.setattr(module, "_PAUSES", (3600,))
    with always_watched(), progress("Fitting", True) as report:
        report("sampling", 1, 2)
    assert not lines(capsys)


def test_the_timer_acts_again_and_again_while_the_work_reports_nothing(monkeypatch):
    monkeypatch.setattr(module, "_PAUSES", (0, 0.001))
    acted = Semaphore(0)
    with module._now_and_then(acted.release):
        assert all(acted.acquire(timeout=60) for _ in range(4))


def test_a_screen_gets_a_bar(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress("[red]delta", is_watched()) as report:
        report("sampling", 1, 4)
    assert "[red]delta: sampling, 25%" in capsys.readouterr().err


def test_a_piped_command_names_its_slow_steps_and_a_script_stays_silent(slow, capsys, tmp_path):
    trials = bayesrl.simulate("bandit", "delta", {"alpha": 0.3, "c": 1}, n_subjects=4, seed=1)
    trials.to_frame().to_csv(data := tmp_path / "data.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "compare",
                str(data),
                "--models",
                "delta",
                "--out",
                str(tmp_path / "a"),
                "--seed=1",
                "--quick",
            ]
        )
    printed = "\n".join(lines(capsys))
    for name in ("Fitting > delta: sampling", "Checking: predictive", "maximum lik", "Writing: "):
        assert name in printed
    assert "\x1b" not in printed and "\r" not in printed

    bayesrl.analyse(trials, "delta", out=tmp_path / "b", seed=1, quick=True)
    assert not any(capsys.readouterr())
