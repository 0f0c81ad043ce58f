"""What the page says when the answer is not a plain win. No figure is drawn here."""

import pytest

import bayesrl
from bayesrl.reporting.page import Code, Table

TASK = bayesrl.get_task("bandit", trials=40)


def learners(n):
    return bayesrl.simulate(TASK, "delta", {"alpha": 0.3, "c": 1.5}, n_subjects=n, seed=0)


@pytest.fixture(scope="module")
def twins():
    return bayesrl.analyse(learners(6), ["delta", {"model": "delta", "name": "twin"}], seed=0)


def test_no_clear_winner(twins):
    assert "no clear winner" in twins.page.headline
    assert "only 6 people" in repr(twins)
    assert twins.path is None


def test_the_python_rerun_gives_the_same_draws(twins, tmp_path, monkeypatch):
    for name, fit in twins.fits.items():
        fit.save(tmp_path / "fits" / f"{name}.nc")
    (code,) = (block.text for block in twins.page.blocks if isinstance(block, Code))
    rerun = {}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bayesrl, "write_report", lambda fits, out, title: rerun.update(fits))
    exec(code, {})
    assert rerun["twin"].posterior.equals(twins.fits["twin"].posterior)


def test_one_person_and_one_model():
    trials = bayesrl.simulate("abcd", "decay", {"decay": 0.9, "c": 0.5}, n_subjects=1, seed=0)
    report = bayesrl.analyse(trials, "decay", train={"phase": "training"}, seed=0)
    assert "Fitted only where phase is training" in repr(report)
    assert "no comparison" in report.page.headline
    assert report.comparison.attrs["unit"] == "trial"
    (tests,) = (b for b in report.page.blocks if isinstance(b, Table) and b.name == "ttests")
    assert set(tests.data["note"]) == {"fewer than two people"}


def test_a_fit_that_did_not_converge_is_named_and_no_winner_is():
    with pytest.warns(bayesrl.ConvergenceWarning):
        report = bayesrl.analyse(learners(4), ["delta", "random"], draws=20, max_rounds=1, seed=0)
    (alert,) = (alert for alert in report.page.alerts if "Not converged" in alert)
    assert "delta" in alert
    assert report.fits["delta"].convergence.failures[0] in alert
    assert report.page.headline.startswith("No verdict")


def test_the_real_study(worthy):
    report = bayesrl.analyse(worthy, task="abcd", seed=1)
    (bic,) = (b.data for b in report.page.blocks if isinstance(b, Table) and b.name == "bic")
    assert report.page.headline == "The decay model predicts the choices best."
    assert "better BIC for 97" in repr(report)
    assert bic["mean_delta_bic"][1] == pytest.approx(20.72, abs=0.005)
    assert "starting value of 0 and only training" in " ".join(report.page.doubts)
    assert len(report.page.to_html().encode()) < 5e6
