"""Maximum likelihood and BIC for the model that was asked for, formulas included."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtr

import bayesrl


def play(rates, theta, choices=None, rewards=None, rng=None):
    """Give a Delta learner's cost on some trials, or with ``rng`` the trials that it plays."""
    values, cost, rows = [0.5, 0.5], 0.0, []
    for t, rate in enumerate(rates):
        choice = int(rng.random() < expit(theta * (values[1] - values[0]))) if rng else choices[t]
        reward = int(rng.random() < (0.75, 0.25)[choice ^ (t // 25 % 2)]) if rng else rewards[t]
        cost -= log_expit(theta * (values[choice] - values[1 - choice]))
        values[choice] += rate * (reward - values[choice])
        rows.append((choice, reward))
    return pd.DataFrame(rows, columns=["choice", "reward"]) if rng else cost


@pytest.fixture(scope="module")
def table():
    rng, parts = np.random.default_rng(0), []
    for subject in range(4):
        cond = rng.choice(["hi", "lo"], 200)
        rows = play(np.where(cond == "hi", 0.6, 0.15), 5, rng=rng)
        parts.append(rows.assign(subject=subject, cond=cond, time=range(200), group=subject % 2))
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("formula", ["cond", "time", "cond + time"])
def test_the_optimum_is_scipys_and_every_coefficient_is_paid_for(table, formula):
    found = bayesrl.fit_mle(table, "delta", formulas={"alpha": formula})
    for subject, rows in table.groupby("subject"):
        columns = {"cond": (rows["cond"] == "hi") - 0.5, "time": rows["time"] / 199 - 0.5}
        design = np.column_stack([np.ones(200), *(columns[x] for x in formula.split(" + "))])
        data = rows["choice"].tolist(), rows["reward"].tolist()
        best = minimize(
            lambda x, d=design, data=data: play(ndtr(d @ x[1:]), 3 ** x[0] - 1, *data),
            [1.5, *np.zeros(design.shape[1])],
        )
        assert found.loc[subject, "nll"] == pytest.approx(best.fun, abs=2e-3)
        assert found.loc[subject, "bic"] == pytest.approx(
            2 * best.fun + len(best.x) * np.log(200), abs=5e-3
        )
        assert found.loc[subject, "alpha"] == pytest.approx(ndtr(best.x[1]), abs=0.01)
        if formula == "cond":
            assert found.loc[subject, "alpha[cond=hi]"] == pytest.approx(
                ndtr(best.x[1] + best.x[2] / 2), abs=0.01
            )


def test_a_condition_that_a_subject_never_met_is_blank_and_free(table):
    table = table.assign(cond=table["cond"].mask(table["subject"] == 0, "hi"))
    found = bayesrl.fit_mle(table, "delta", formulas={"alpha": "cond"}).loc[0]
    plain = bayesrl.fit_mle(table, "delta").loc[0]
    assert np.isnan(found["alpha[cond=lo]"])
    assert (found["bic"], found["alpha[cond=hi]"]) == pytest.approx(
        (plain["bic"], plain["alpha"]), abs=2e-3
    )


def test_a_between_subject_term_is_fitted_only_for_a_shared_parameter(table):
    with pytest.warns(bayesrl.BayesrlWarning, match="group changes nothing"):
        bayesrl.fit_mle(table, "delta", formulas={"alpha": "group"})
    model = bayesrl.get_model("delta", shared=["alpha"], fixed={"c": 1.5})
    found = bayesrl.fit_mle(table, model, formulas={"alpha": "group"})
    for group, rows in table.groupby("group"):
        apart = bayesrl.fit_mle(rows, model)["alpha"]
        np.testing.assert_allclose(
            found.loc[apart.index, ["alpha", f"alpha[group={group}]"]], apart.iloc[0], atol=2e-3
        )


def test_the_report_scores_the_formula_everywhere(table):
    table = table.assign(phase=np.where(table["time"] < 120, 1, 2))
    models = ["delta", {"model": "delta", "name": "by_cond", "formulas": {"alpha": "cond"}}]
    report = bayesrl.analyse(table, models, train={"phase": 1}, seed=1, quick=True)
    expected = bayesrl.fit_mle(table, "delta", formulas={"alpha": "cond"})["bic"]
    np.testing.assert_allclose(report.analysis.bic["by_cond"], expected)
    assert "tied" not in repr(report) and "on the test choices by_cond is better" in repr(report)
    varied = bayesrl.bic_sensitivity(table, report.fits).subjects.loc["1", "as fitted", :]
    early = bayesrl.fit_mle(table[table["phase"] == 1], "delta", formulas={"alpha": "cond"})
    np.testing.assert_allclose(varied["by_cond"], early["bic"], atol=2e-3)
