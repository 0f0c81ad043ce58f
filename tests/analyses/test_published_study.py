"""The published study, the tutorial and the benchmark, through their own scripts."""

import numpy as np
import pytest

import bayesrl
from analyses import tutorial, worthy2018
from analyses.benchmarks import simulation


@pytest.fixture(scope="module")
def grids():
    return worthy2018.simulate_grids()


def test_the_simulated_ranges(grids):
    # The targets are extremes of 441 means of 1,000 binary choices, which noise pushes outwards.
    # Repeat that procedure on the precise grids: each target must be one that it could give,
    # allowing for their own standard error of at most .005.
    rng, targets = np.random.default_rng(0), [(0.500, 0.786), (0.488, 0.726), (0.151, 0.509)]
    for grid, (low, high) in zip(grids.values(), targets, strict=True):
        p = grid.to_numpy().ravel()
        noisy = rng.normal(p, np.sqrt(p * (1 - p) / 1000) * (p != 0.5), (2000, p.size))
        for target, extremes in ((low, noisy.min(axis=1)), (high, noisy.max(axis=1))):
            assert abs(target - extremes.mean()) <= 3 * np.hypot(extremes.std(), 0.005)
    assert all((grid.loc[0] == 0.5).all() for grid in grids.values())


@pytest.mark.parametrize("model", ["delta", "decay"])
def test_the_grid_agrees_with_plain_numpy(model):
    ours = simulation.with_bayesrl(model, 4000)
    # Four standard errors of the difference, were each run a coin toss.
    np.testing.assert_allclose(ours, simulation.with_numpy(model, 1000), atol=0.07)


def test_the_recomputed_column(worthy, grids, shared):
    ratios = worthy2018.reward_ratios(bayesrl.get_task("abcd"))
    found = worthy2018.results(worthy2018.subject_table(worthy), ratios)
    table = worthy2018.against_published(found, grids)["recomputed"]
    assert table.tolist()[2:-3] == [
        "1.5e+14, 4.0e+12",
        "0.0965",
        "0.4286, 0.4000",
        "413, 4.53",
        "537,538",
        "0.405, 0.117",
    ]
    assert table["Better fitted by Decay"] == "97 of 133, BF10 195,511"
    assert found[["mean ΔBIC", "r"]].round(2).tolist() == [20.72, -0.35]


def test_the_specification_table(worthy, shared, request, tmp_path):
    def decay_always(value, trial, p):
        return p.decay * value + trial.chosen * trial.reward

    always = bayesrl.learning_rule(
        bayesrl.Parameter("decay"), initial_value=0, without_feedback=True
    )
    text = (request.config.rootpath / "analyses" / "worthy2018.toml").read_text()
    text = text.replace("drop = { optSeen = 7 }", "").replace(
        '6 = "B|D"', '6 = "B|D", 7 = "A|B|C|D"'
    )
    (tmp_path / "all.toml").write_text(text.replace('6 = "test"', '6 = "test", 7 = "test"'))
    everything = bayesrl.read_trials(tmp_path / "all.toml", data_dir=shared / "data" / "worthy2018")
    first = bayesrl.bic_sensitivity(worthy, ["delta", "decay"])
    assert not first.robust and "starting value of 0 and only training" in first.verdict
    rows = [
        (first.subjects.loc["all"], [20.72, 4.40], [97, 85]),
        (first.subjects.loc["training"], [8.99, -0.76], [63, 48]),
        (
            bayesrl.bic_sensitivity(everything, ["delta", "decay"]).subjects.loc["all"],
            [28.49, 8.58],
            [97, 86],
        ),
        (
            bayesrl.bic_sensitivity(
                worthy, {"delta": "delta", "decay": always(decay_always)}
            ).subjects.loc["all"],
            [22.06, 5.73],
            [100, 89],
        ),
    ]
    for bic, means, counts in rows:
        gaps = (bic["delta"] - bic["decay"]).unstack("start")[["as fitted", "0"]]
        np.testing.assert_allclose(gaps.mean(), means, atol=0.0051)
        # Where both models fit as random choice they tie, and rounding decides a bare count.
        assert ((gaps > 1e-6).sum() <= counts).all() and ((gaps > -1e-6).sum() >= counts).all()


def test_free_simulation_puts_the_models_either_side_of_chance_on_ca(worthy):
    fits = {name: bayesrl.fit(worthy, name, seed=1) for name in ("delta", "decay")}
    checks = {name: bayesrl.predictive_check(fit, task="abcd") for name, fit in fits.items()}
    shares = worthy2018.predicted_shares(checks).sort_index().loc["all", "C|A"]
    assert shares["observed"].round(2).tolist() == [0.43, 0.43]
    assert shares.loc["delta", "lower"] > 0.5 > shares.loc["decay", "upper"]


def test_the_study_needs_the_real_data(tmp_path):
    with pytest.raises(bayesrl.DataError):
        worthy2018.main(tmp_path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_tutorials_identities():
    table = tutorial.learning()
    np.testing.assert_allclose(table["delta"], table["weighted sum"], rtol=1e-12)
    np.testing.assert_allclose(table["sample_average"], table["running mean"], rtol=1e-12)


def test_greedy_agents_lock_in_and_the_others_do_not():
    greedy, *others = (~chose[:, 50:].any(axis=1) for chose in tutorial.lock_in(4000, 100).values())
    # The first win comes from the worse machine with probability .5 / (.9 + .5).
    assert greedy.mean() == pytest.approx(5 / 14, abs=0.025)
    assert all(stuck.mean() < 0.02 for stuck in others)
