import arviz as az
import numpy as np
import pytest
from scipy.special import logsumexp

import bayesrl
from tests.oracles import loop_log_probabilities, simulated_delta_learners

RNG = np.random.default_rng(0)
TABLE = simulated_delta_learners(RNG, RNG.uniform(0.3, 0.8, 12), RNG.uniform(1, 2, 12), 80)
RULES = ("delta", "decay")


@pytest.fixture(scope="module")
def fits():
    return {rule: bayesrl.fit(TABLE, rule, seed=1) for rule in RULES}


def test_trial_scores_match_arviz_on_a_plain_loops_likelihood(fits):
    draws = fits["delta"].posterior.sel(subject=2).isel(draw=slice(None, None, 2))
    alpha, c = draws["alpha"].values, draws["c"].values
    rows = TABLE[TABLE["subject"] == 2]
    log_lik = loop_log_probabilities(rows, "delta", alpha, c, 0.5, 1, "AB")
    ours = bayesrl.elpd(fits["delta"], "trial").loc[rows.index]
    # ArviZ cannot score the first choice, which is 1/2 under every draw.
    idata = az.from_dict(
        {"posterior": {"c": c}, "log_likelihood": {"y": log_lik[1:].transpose(1, 2, 0)}}
    )
    theirs = az.loo(idata, pointwise=True, reff=1.0)
    np.testing.assert_allclose(ours["loo"], [np.log(0.5), *theirs.elpd_i.values], atol=1e-7)
    waic = logsumexp(log_lik, axis=(1, 2), b=1 / alpha.size) - log_lik.var(axis=(1, 2), ddof=1)
    np.testing.assert_allclose(ours["waic"], waic, atol=1e-8)


@pytest.mark.parametrize("unit", ["subject", "trial"])
def test_the_true_model_wins_with_a_paired_standard_error(fits, unit):
    table = bayesrl.compare(fits, unit=unit)
    gaps = bayesrl.elpd(fits["decay"], unit)["loo"] - bayesrl.elpd(fits["delta"], unit)["loo"]
    assert list(table.index) == ["delta", "decay"]
    assert list(table["elpd_diff"]) == pytest.approx([0, gaps.sum()])
    assert list(table["dse"]) == pytest.approx([0, np.sqrt(len(gaps) * gaps.var())])


def test_a_shared_parameter_is_scored_like_one_with_no_spread():
    shared = bayesrl.get_model("delta", shared=["c"])
    tight = bayesrl.get_model("delta", priors={"sigma_c": "HalfNormal(0.001)"})
    a, b = (bayesrl.elpd(bayesrl.fit(TABLE, model, seed=1))["loo"] for model in (shared, tight))
    np.testing.assert_allclose(a, b, atol=0.2)


def test_the_same_choices_are_comparable_and_others_are_refused(fits):
    recoded = bayesrl.fit(TABLE.assign(reward=2 * TABLE["reward"] - 1), "delta", seed=1)
    both = {"a": fits["delta"], "b": recoded}
    assert bayesrl.compare(both)["elpd_diff"].abs().max() < 1  # rewards are rescaled
    with pytest.raises(bayesrl.BayesrlError, match="differ in rewards"):
        bayesrl.plot_comparison(both)
    changed = recoded.trials.with_choices(np.roll(recoded.trials.choice, 1), recoded.trials.reward)
    with pytest.raises(bayesrl.BayesrlError, match="different data"):
        bayesrl.compare({"a": fits["delta"], "b": bayesrl.fit(changed, "delta", seed=1)})


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(reward=100 * table["reward"]),
        lambda table: table.assign(choice=table["choice"].map({"A": "right", "B": "left"})),
        lambda table: table.sort_values("subject", ascending=False, kind="stable"),
    ],
    ids=["rewards times 100", "options renamed", "subjects reordered"],
)
def test_units_names_and_order_change_no_conclusion(fits, change):
    table = change(TABLE)
    others = {rule: bayesrl.fit(table, rule, seed=2) for rule in RULES}
    for rule in RULES:
        before, after = (bayesrl.fit_mle(data, rule)["bic"].sort_index() for data in (TABLE, table))
        np.testing.assert_allclose(after, before, rtol=0, atol=1e-5)
        for summary in (bayesrl.Fit.summary, bayesrl.Fit.subject_summary):
            old, new = summary(fits[rule]), summary(others[rule])
            error = np.hypot(*(t["sd"] / np.sqrt(t["ess_bulk"].fillna(400)) for t in (old, new)))
            assert ((new["mean"] - old["mean"]).abs() / error < 4).all()
    old, new = bayesrl.compare(fits), bayesrl.compare(others)
    assert list(new.index) == list(old.index)
    np.testing.assert_allclose(new["elpd"], old["elpd"], atol=0.5)
