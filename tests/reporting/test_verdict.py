"""What the page says when the answer is not a plain win. No figure is drawn here."""

import pytest
from scipy import stats

import bayesrl
from bayesrl.analysis.findings import Analysis
from bayesrl.reporting.page import Code, Items, Table
from bayesrl.reporting.sections.diagnostics import convergence_alerts, diagnostics

TASK = bayesrl.get_task("bandit", trials=40)


def table_of(report, name):
    (table,) = (b for b in report.page.blocks if isinstance(b, Table) and b.name == name)
    return table.data


def learners(n):
    return bayesrl.simulate(TASK, "delta", {"alpha": 0.3, "c": 1.5}, n_subjects=n, seed=0)


@pytest.fixture(scope="module")
def twins():
    return bayesrl.analyse(learners(6), ["delta", {"model": "delta", "name": "twin"}], seed=0)


def test_no_clear_winner(twins):
    assert "no clear winner" in twins.page.headline
    assert "only 6 people" in repr(twins)
    assert twins.path is None


def test_bic_draws_no_conclusion_between_models_that_are_the_same_by_person(twins):
    page = twins.page.to_html()
    assert "BIC by person cannot tell" in page
    assert "better BIC" not in page and "By mean BIC" not in page
    assert "log_bf_mean" not in table_of(twins, "bic")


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
    report = bayesrl.analyse(trials, "decay", train={"phase": "training"}, seed=0, quick=True)
    assert "Fitted only where phase is training" in repr(report)
    assert "no comparison" in report.page.headline
    assert report.comparison.attrs["unit"] == "trial"
    assert set(table_of(report, "ttests")["note"]) == {"fewer than two people"}
    own = [float(report.fits["decay"].posterior[name].mean()) for name in ("decay", "c")]
    assert table_of(report, "parameters")["mean"].tolist() == pytest.approx(own)


def test_a_fit_that_did_not_converge_is_named_and_no_winner_is():
    with pytest.warns(bayesrl.ConvergenceWarning):
        report = bayesrl.analyse(learners(4), ["delta", "random"], draws=20, max_rounds=1, seed=0)
    (alert,) = (alert for alert in report.page.alerts if "Not converged" in alert)
    assert "delta" in alert
    assert report.fits["delta"].convergence.failures[0] in alert
    assert report.page.headline.startswith("No verdict")


def test_many_failed_fits_share_one_alert():
    with pytest.warns(bayesrl.ConvergenceWarning):
        fit = bayesrl.fit(learners(2), "delta", draws=20, max_rounds=1, seed=0)
    analysis = Analysis(dict.fromkeys("abc", fit))
    (alert,) = convergence_alerts(analysis)
    assert "a, b and c" in alert
    (details,) = (block for block in diagnostics(analysis).blocks if isinstance(block, Items))
    assert [fit.convergence.failures[0] in item for item in details.items] == [True] * 3


def test_the_real_study(worthy):
    report = bayesrl.analyse(worthy, task="abcd", seed=1)
    bic, varied = table_of(report, "bic"), table_of(report, "sensitivity")
    assert varied["start"].tolist() == ["0.5 (main analysis)", "0"] * 2
    assert varied[["n_leader", "n_rival", "n_tied"]].sum(axis=1).tolist() == [133] * 4
    assert report.page.headline.endswith("best, but delta with perseveration beats it.")
    assert table_of(report, "habit")["elpd_diff"][3] == pytest.approx(1018, abs=3)
    assert "better BIC for 97" in report.page.to_html()
    assert bic["mean_delta_bic"][1] == pytest.approx(20.72, abs=0.005)
    assert "starting value of 0 and only training" in " ".join(report.page.cautions)
    assert len(report.page.to_html().encode()) < 5e6


def test_a_leads_interval_is_students_t_over_people():
    trials = bayesrl.simulate("bandit", "delta", {"alpha": 0.3, "c": 2}, n_subjects=8, seed=1)
    report = bayesrl.analyse(trials, ["delta", "random"], seed=1, quick=True)
    delta, random = (bayesrl.elpd(fit)["loo"] for fit in report.fits.values())
    low, high = stats.ttest_rel(delta, random).confidence_interval()
    assert report.comparison.loc["random", "margin"] == pytest.approx(
        8 * (high - low) / 2, rel=0.01
    )
