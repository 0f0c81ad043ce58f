"""Forced trials, and pairs that differ in what they pay, against plain loops."""

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.special import log_expit, ndtr

import bayesrl
from bayesrl.engine.scan import scan_log_likelihood
from bayesrl.inference.fitting import prepare
from bayesrl.inference.hierarchy import Structure, build_hierarchy
from tests.oracles import loop_log_probabilities, simulated_delta_learners

LEARNERS = simulated_delta_learners(np.random.default_rng(0), [0.4] * 6, [1.5] * 6, 100)
FORCED = LEARNERS.assign(forced=np.arange(600) % 10 < 4)


def by_scan(likelihood, point):
    inputs = [pt.vector() for _ in point]
    with pytensor.config.change_flags(mode=pytensor.compile.Mode(linker="py", optimizer=None)):
        function = pytensor.function(inputs, scan_log_likelihood(likelihood, inputs).sum())
    return function(*np.array(point)[:, None])


@pytest.mark.parametrize(
    "model", ["delta", bayesrl.get_model("delta+softmax_lapse", fixed={"lapse": 1e-14})]
)
def test_a_forced_trial_teaches_and_is_not_scored(model):
    rows = FORCED[:100]
    each = loop_log_probabilities(rows, "delta", ndtr(0.2), 5 * ndtr(-0.5), 0.5, 1, "AB")
    likelihood = prepare(
        bayesrl.read_trials(rows), bayesrl.get_model(model), Structure()
    ).likelihood()
    point, expected = np.array([[0.2, -0.5]]), each * ~rows["forced"]
    np.testing.assert_allclose(likelihood.pointwise(0, point)[:, 0], expected, atol=1e-9)
    assert likelihood.total(0, point)[0] == pytest.approx(expected.sum())
    assert by_scan(likelihood, point[0]) == pytest.approx(expected.sum())


def test_forced_trials_and_offers_of_one_option_count_nowhere(tmp_path):
    single = LEARNERS.assign(offered=LEARNERS["choice"].where(FORCED["forced"], "A|B"))
    free = LEARNERS[~FORCED["forced"]]
    for table in (FORCED, single):
        report = bayesrl.analyse(table, "delta", seed=1, quick=True)
        fit = bayesrl.load_fit(report.fits["delta"].save(tmp_path / "fit.nc"))
        assert "guessing gives 0.500" in repr(report) and "360 choices" in report.page.subtitle
        assert bayesrl.fit_mle(table, "delta")["n_choices"].tolist() == [60] * 6
        assert bayesrl.elpd(fit, "trial").index.equals(free.index)
        shares = (free["choice"] == "A").groupby(free["subject"]).mean()
        np.testing.assert_allclose(bayesrl.choice_shares(table)["share"], shares)
        rows = bayesrl.predictive_check(fit).overall.query("statistic == 'choice share'")
        assert rows["observed"].tolist() == [pytest.approx(shares.mean())]
        again = bayesrl.simulate(fit.trials, "random", seed=1)
        assert (again.choice == fit.trials.choice)[FORCED["forced"]].all()
        assert bayesrl.latents(fit)["prediction_error_mean"].notna().all()


def gain_and_loss_pairs(length):
    rng = np.random.default_rng(1)
    valence = rng.choice(["gain", "loss"], length)
    letter = np.char.upper(valence.astype("U1"))
    return pd.DataFrame(
        {
            "subject": 1,
            "episode": np.arange(length) // (length // 2),
            "valence": valence,
            "offered": [f"{x}1|{x}2" for x in letter],
            "choice": [f"{x}{rng.integers(1, 3)}" for x in letter],
            "reward": rng.integers(2, size=length) - (valence == "loss"),
        }
    )


@pytest.mark.parametrize("by_formula", [False, True])
def test_each_pair_has_its_own_start_and_returns_to_it(by_formula):
    table = gain_and_loss_pairs(40)
    fixed = {"alpha": 0.4, "forgetting": 0.2, "c": 1}
    start = "fit" if by_formula else "offer"
    model = bayesrl.get_model("delta_forgetting", fixed=fixed, initial_value=start)
    structure = Structure({"initial_value": "valence"} if by_formula else {})
    trials = bayesrl.read_trials(table)
    likelihood = build_hierarchy(trials, model.resolve(trials.reward), structure).likelihood()
    point = [0.3, -1.0] if by_formula else []
    gain, loss = 2 * ndtr([0.8, -0.2]) - 1 if by_formula else (0.5, -0.5)
    starts, expected = {"G1": gain, "G2": gain, "L1": loss, "L2": loss}, 0
    for _, rows in table.groupby("episode"):
        values = dict(starts)
        for offered, choice, reward in rows[["offered", "choice", "reward"]].to_numpy():
            (other,) = set(offered.split("|")) - {choice}
            expected += log_expit(2 * (values[choice] - values[other]))
            for x, value in values.items():
                values[x] += 0.4 * (reward - value) if x == choice else 0.2 * (starts[x] - value)
    assert likelihood.total(0, np.array([point]))[0] == pytest.approx(expected)
    if by_formula:
        assert by_scan(likelihood, point) == pytest.approx(expected)


@pytest.mark.parametrize("blocked", [False, True])
def test_a_win_is_judged_within_its_pair(blocked):
    table = gain_and_loss_pairs(120)
    won = table["reward"] + (table["valence"] == "loss")
    stakes = table.assign(reward=won * np.where(table["valence"] == "loss", 10, 1))
    tables = [table.assign(reward=won), table, stakes]
    if blocked:  # the same two labels, in an episode of gains and one of losses
        tables = [t.sort_values("valence", kind="stable") for t in tables]
        tables = [
            t.assign(episode=t["valence"], offered="1|2", choice=t["choice"].str[1]) for t in tables
        ]
    values = {"win_stay": 0.9, "lose_shift": 0.7}
    found = [bayesrl.log_likelihood(t, "win_stay_lose_shift", values).iloc[0] for t in tables]
    np.testing.assert_allclose(found, found[0])
    checks = [bayesrl.prior_predictive_check(t, "random", seed=1).overall for t in tables]
    rates = [check.query("statistic in ['win-stay', 'lose-shift']")["observed"] for check in checks]
    np.testing.assert_allclose(rates, [rates[0]] * 3)


def test_a_task_tells_a_simulated_player_what_a_win_is():
    loses = bayesrl.Payoff(values=(0, -1))
    blocks = [bayesrl.Phase("gain", {"A|B": 50}), bayesrl.Phase("loss", {"C|D": 50})]
    task = bayesrl.Task({"A": 0.5, "B": 0.5, "C": loses, "D": loses}, blocks)
    played = bayesrl.simulate(
        task, "win_stay_lose_shift", {"win_stay": 1, "lose_shift": 1}, n_subjects=1, seed=1
    )
    np.testing.assert_array_equal(np.diff(played.choice[50:]) == 0, played.reward[50:-1] == 0)
