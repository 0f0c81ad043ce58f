"""Fits of choices and response times: dirty times, comparison, checks and the report."""

import numpy as np
import pytest
from scipy.special import logsumexp

import bayesrl

TASK = bayesrl.get_task("reversal", trials=40, reversals=2)
TRUTH = {"alpha": 0.3, "drift": 2.5, "threshold": 1.6, "non_decision": 0.4, "contamination": 0}


@pytest.fixture(scope="module")
def table():
    spread = np.exp(np.random.default_rng(1).normal(0, 0.15, (len(TRUTH), 12)))
    values = {name: x * own for (name, x), own in zip(TRUTH.items(), spread, strict=True)}
    return bayesrl.simulate(TASK, "delta+ddm", values, seed=1).to_frame()


@pytest.fixture(scope="module")
def fit(table):
    return bayesrl.fit(table, "delta+ddm", seed=1)


@pytest.fixture(scope="module")
def plain(table):
    return bayesrl.fit(table, "delta", seed=1)


def test_the_truth_is_recovered_and_the_fit_is_saved(fit, tmp_path):
    summary = bayesrl.load_fit(fit.save(tmp_path / "fit.nc")).summary()
    for name in [*TRUTH][:4]:
        row = summary.loc[f"group_{name}"]
        assert abs(row["mean"] - TRUTH[name]) < 3 * row["sd"]
    assert not fit.range_ends


def test_an_anticipation_and_a_pause_move_no_estimate(table, fit):
    dirty = table.copy()
    dirty.loc[[10, 130, 250, 260], "rt"] = [0.02, 60, 0.02, 60]
    moved = bayesrl.fit(dirty.assign(rt=dirty["rt"] * 1000), "delta+ddm", seed=1).subject_summary()
    before = fit.subject_summary().drop("contamination", level="parameter")
    assert ((moved["mean"] - before["mean"]).abs() / before["sd"]).max() < 0.5


def test_a_model_without_times_is_met_on_the_choices_alone(table, fit, plain):
    found = bayesrl.compare([fit, plain])
    assert set(found["scored"]) == {"choices alone"}
    assert bayesrl.compare([fit])["scored"].item() == "choices and times"
    # From midway a diffusion's choices are a softmax, so the prediction is a plain average.
    rng, rows = np.random.default_rng(1), table[table["subject"] == 1]
    others = bayesrl.fit(table[table["subject"] > 1], fit.model, seed=1).posterior
    p = {
        q.name: q.from_link(
            rng.normal(
                *(np.tile(others[f"{x}_{q.name}"].values.ravel(), 10) for x in ("mu", "sigma"))
            )
        )
        for q in fit.model.free
    }
    values, total = np.full((2, len(p["alpha"])), 0.5), 0
    for c, reward in zip(fit.trials.choice[: len(rows)], rows["reward"], strict=True):
        share = 1 / (1 + np.exp(p["drift"] * p["threshold"] * (values[1 - c] - values[c])))
        total += np.log(share + p["contamination"] * (0.5 - share))
        values[c] += p["alpha"] * (reward - values[c])
    expected = logsumexp(total) - np.log(len(total))
    assert bayesrl.elpd(fit, times=False)["loo"].iloc[0] == pytest.approx(expected, abs=0.15)
    by_trial = bayesrl.compare([fit, plain], "trial")["elpd"]
    assert abs(by_trial.diff().iloc[1]) < 15


def test_the_check_sees_whether_times_fit(table, fit):
    for method in ("free", "one_step"):
        check = bayesrl.predictive_check(fit, task=TASK, method=method)
        assert check.passed
    rows = check.overall.set_index("statistic")["observed"]
    better = (table["choice"] == "B") == table["trial"].between(41, 80)
    expected = table[better].groupby("subject")["rt"].quantile(0.9).mean()
    assert rows["the 90% quantile of time for better choices"] == pytest.approx(expected)
    slowing = table.assign(rt=table["rt"] + table["trial"] / 200)
    missed = bayesrl.predictive_check(bayesrl.fit(slowing, "delta+ddm", seed=1), task=TASK)
    assert "median time" in missed.verdict


def test_the_report_says_what_was_scored(fit, plain, tmp_path):
    report = bayesrl.write_report([fit, plain], tmp_path, task=TASK, quick=True)
    assert "predictions of the choices alone" in str(report)
    assert (tmp_path / "figures/times.svg").exists() and not (tmp_path / "tables/bic.csv").exists()
    with pytest.raises(bayesrl.BayesrlError, match="BIC cannot compare"):
        bayesrl.bic_sensitivity(fit.trials, [fit, plain])
