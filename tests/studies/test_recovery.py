from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

import bayesrl
from bayesrl.inference.hierarchy import Structure
from bayesrl.inference.optimising.mle import maximise
from bayesrl.studies import planning, recovery
from bayesrl.studies.scenario import GroupDifference, Scenario

pytestmark = pytest.mark.filterwarnings("ignore::bayesrl.ConvergenceWarning")

TASK = bayesrl.get_task("reversal", trials=30)
QUICK = {"draws": 100, "chains": 2, "max_rounds": 1, "cores": 1}
SHARP = {"alpha": 0.4, "sigma_alpha": 0.8, "c": 1.8, "sigma_c": 0.1}


@pytest.fixture(scope="module")
def recovered():
    return bayesrl.recover_parameters(
        TASK, "delta", replicates=4, n_subjects=10, group=SHARP, **QUICK
    )


def test_parameters_are_recovered_where_choices_are_informative(recovered):
    table, summary = recovered.table, recovered.summary().loc["delta"]
    assert table.query("quantity == 'mu_alpha'")["true"].tolist() == [ndtri(0.4)] * 4
    alpha = table.query("quantity == 'alpha'")
    by_study = [np.corrcoef(s["true"], s["mle"])[0, 1] for _, s in alpha.groupby("replicate")]
    assert summary.loc["subject", "alpha", "mle"]["correlation"] == np.median(by_study)
    found = summary.loc["subject", "alpha", "hierarchical"]
    assert found["correlation"] > 0.8 and found["coverage"] > 0.8 and abs(found["bias"]) < 0.05
    errors = [s["mle"] - s["true"] for s in (alpha, table.query("quantity == 'c'"))]
    assert recovered.trade_offs()["mle"].item() == pytest.approx(np.corrcoef(*errors)[0, 1])


def test_failed_and_unconverged_replicates_are_counted_and_shown(monkeypatch, tmp_path):
    calls = iter([False, True, False])

    def sometimes(*arguments, **settings):
        if next(calls):
            raise MemoryError("<b>no room</b>")
        return maximise(*arguments, **settings)

    monkeypatch.setattr(recovery, "maximise", sometimes)
    with pytest.warns(bayesrl.BayesrlWarning, match="2 did not converge .* and 1 failed"):
        study = bayesrl.recover_parameters(TASK, "delta", replicates=3, n_subjects=3, **QUICK)
    assert study.runs["status"].tolist() == ["not converged", "failed", "not converged"]
    assert set(study.table["replicate"]) == {0, 2}
    assert "1 failed" in bayesrl.write_study(study, tmp_path).alerts[0]
    assert "MemoryError: &lt;b&gt;no room" in (tmp_path / "report.html").read_text("utf-8")


def test_a_fit_gives_new_subjects_from_its_own_groups():
    table = bayesrl.simulate(TASK, "delta", n_subjects=6, seed=1).to_frame()
    table["arm"] = np.where(table["subject"] > 3, "b", "a")
    fit = bayesrl.fit(table, "delta", formulas={"c": "arm"}, seed=1, **QUICK)
    study = bayesrl.recover_parameters(
        fit.trials, fit, replicates=2, n_subjects=4, task=TASK, **QUICK
    )
    effects = study.table.query("quantity.str.startswith('effect_c')")["true"]
    drawn = fit.posterior["effect_c"].values.ravel()
    assert len(effects) == 2 and all(np.isclose(drawn, x, 1e-12).any() for x in effects)


def test_models_are_recovered_and_equivalent_ones_share_their_wins():
    models = {"delta": "delta", "twin": "delta", "random": "random"}
    study = bayesrl.recover_models(TASK, models, replicates=1, n_subjects=4, group=SHARP, **QUICK)
    expected = [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]
    np.testing.assert_allclose(study.confusion("bic"), expected)
    np.testing.assert_allclose(study.confusion("loo").iloc[:2], expected[:2])

    winners = [("a", 0, "a"), ("a", 1, "b"), ("b", 0, "b"), ("b", 1, "b")]
    rows = [(true, n, m, "1", float(m == best)) for true, n, best in winners for m in "ab"]
    table = pd.DataFrame(rows, columns=["model", "replicate", "fitted", "subject", "loo"])
    made_up = replace(study, table=table, scenarios=dict.fromkeys("ab"))
    np.testing.assert_allclose(made_up.confusion(), [[0.5, 0.5], [0, 1]])
    np.testing.assert_allclose(made_up.inversion(), [[1, 1 / 3], [0, 2 / 3]])


def test_a_stated_effect_is_what_is_simulated():
    scenario = Scenario.of(TASK, "delta", 4, None)
    scenario = replace(scenario, stated={"sigma_c": 1e-9}, effect=GroupDifference("c", 1.0, 3.0))
    _, truth = scenario.simulate(np.random.default_rng(0))
    np.testing.assert_allclose(5 * ndtr(truth.effects[0, 0, :, 1]), [1, 3, 1, 3])


def test_a_stated_spread_holds_in_every_condition_of_a_correlated_study():
    table = bayesrl.simulate(TASK, "random", n_subjects=4, seed=1).to_frame()
    scenario = Scenario.of(table.assign(visit=table["trial"] > 60), "delta", None, TASK)
    structure = Structure({"c": "visit"}, correlated=True)
    scenario = replace(scenario, structure=structure, stated={"sigma_c": 0.25})
    hierarchy, truth = scenario.simulate(np.random.default_rng(0))
    assert np.exp(truth.group[0, 0, hierarchy.terms_of("c", "scale")]).tolist() == [0.25, 0.25]


def test_a_large_effect_is_detected_with_enough_data():
    settings = {"effect": {"c": (0.2, 2.0)}, "group": SHARP, "replicates": 3} | QUICK
    plan = bayesrl.plan_design(TASK, "delta", subjects=[10], trials=[4, 120], **settings)
    short, long = (row for _, row in plan.summary().iterrows())
    assert short["chance"] < long["chance"] == 1
    assert (long["lower"], long["upper"]) == pytest.approx((0.4385, 1), abs=1e-4)  # Wilson, 3 of 3


def test_a_resized_task_keeps_its_proportions():
    task = planning._stretched(bayesrl.get_task("abcd"), 50)
    assert [list(phase.trials.values()) for phase in task.phases] == [[20, 10], [5] * 4]


@pytest.mark.parametrize(
    ("run", "settings", "message"),
    [
        (bayesrl.recover_parameters, {"group": {"alpah": 0.3}}, "Did you mean 'alpha'"),
        (bayesrl.recover_parameters, {"group": {"alpha": 1}}, "not at an end"),
        (bayesrl.recover_parameters, {"replicates": 10**9}, "Ask for fewer"),
        (bayesrl.recover_models, {}, "two or more"),
        (bayesrl.plan_design, {"subjects": [8], "effect": {"c": 1}}, "two groups' medians"),
        (bayesrl.plan_design, {"subjects": [8], "effect": {"x": (1, 2)}}, "none named"),
        (bayesrl.plan_design, {"subjects": [8], "trials": [2]}, "too few"),
    ],
)
def test_mistakes_are_refused_before_any_fit(run, settings, message):
    with pytest.raises(bayesrl.BayesrlError, match=message):
        run(TASK, "delta", **settings)
