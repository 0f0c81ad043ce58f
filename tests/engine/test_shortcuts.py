"""The likelihood's tables, shared slots, products and rough total, against plain loops."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import bayesrl
from bayesrl import maths
from bayesrl.engine.calls import run_all
from bayesrl.engine.dimensions import N_CODES, N_SLOTS
from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.likelihood_loops import RoughTotalLoop, TotalLoop
from bayesrl.engine.trial_loop import LANES
from bayesrl.modeling.expression import leaf
from bayesrl.simulation.loop import SimulationLoop
from bayesrl.simulation.player import Player
from bayesrl.simulation.rewards import reward_source
from tests.models.loops import LOOPS, log_probabilities, options_of
from tests.oracles import irregular_table, loop_log_probabilities, passing_options_table


def likelihood_of(table, name, *links):
    model = bayesrl.get_model(name, initial_value=1, reward_scale=12)
    return Likelihood(bayesrl.Trials.from_table(table), model, *links)


def rough_total(likelihood, points, subject=0):
    out = np.empty((1, -(-len(points) // LANES) * LANES))
    run_all(likelihood.bind(RoughTotalLoop), subject, points[None], out, LANES)
    return out[0, : len(points)]


def assert_equals_the_plain_loop(table, name):
    likelihood = likelihood_of(table, name)
    options, names = options_of(table), [p.name for p in likelihood.model.free]
    points = likelihood.model.from_links(ndtri(np.random.default_rng(1).random((3, len(names)))))
    for s, (_, rows) in enumerate(table.groupby("subject")):
        named = (dict(zip(names, point, strict=True)) for point in points)
        loops = [log_probabilities(LOOPS[name], rows, options, 1, 12, p) for p in named]
        expected = np.transpose(loops)
        total = expected.sum(axis=0)
        np.testing.assert_allclose(likelihood.pointwise(s, points), expected, rtol=0, atol=1e-9)
        np.testing.assert_allclose(likelihood.total(s, points), total, rtol=0, atol=1e-8)
        found = rough_total(likelihood, points, s)
        np.testing.assert_allclose(found, total, rtol=0, atol=1e-6 * len(rows))
    return likelihood


def count_tables(likelihood, output=TotalLoop):
    return (likelihood.bind(output).codes.shape[1] - N_CODES) // 3


@pytest.mark.parametrize(("decimals", "n_tables"), [(0, 1), (9, 0)])
@pytest.mark.parametrize("name", ["pvl_delta", "vpp"])
def test_a_power_of_the_reward_is_tabled_where_rewards_repeat(name, decimals, n_tables):
    table = irregular_table(np.random.default_rng(0), [200, 1, 90]).round({"reward": decimals})
    table = table.dropna(subset="reward")
    assert count_tables(assert_equals_the_plain_loop(table, name)) == n_tables


@pytest.mark.parametrize(("n_levels", "n_tables"), [(3, 1), (10**9, 0)])
def test_a_parameter_may_change_with_a_covariate(n_levels, n_tables):
    rng = np.random.default_rng(0)
    table = irregular_table(rng, [60, 80]).dropna(subset="choice")
    x = rng.integers(n_levels, size=(len(table), 1)) / n_levels
    links = {"alpha": leaf("input", 0), "c": leaf("input", 1) * leaf("covariate", 0)}
    likelihood, point = likelihood_of(table, "delta", links, x), np.array([[0.3, 4]])
    assert count_tables(likelihood) == count_tables(likelihood, SimulationLoop) == n_tables
    rows = likelihood.trials.rows(1)
    # Learning does not depend on c, so each trial can be read from a run at that trial's c.
    runs = loop_log_probabilities(table[rows], "delta", 0.3, 4 * x[rows, 0], 1, 12, "ABCD")
    np.testing.assert_allclose(likelihood.pointwise(1, point)[:, 0], runs.diagonal(), atol=1e-12)
    assert likelihood.total(1, point)[0] == pytest.approx(runs.trace(), abs=1e-10)


def test_simulation_reads_tables_too():
    design = bayesrl.simulate("abcd", "random", n_subjects=1, seed=1)
    second_half = (np.arange(len(design)) >= 100)[:, None]
    links = {"alpha": leaf("input", 0), "c": 5 * leaf("covariate", 0)}
    model = bayesrl.get_model("delta")
    player = Player(Likelihood(design, model, links, second_half), reward_source(design, None))
    noise = player.noise(np.random.default_rng(0), slice(None), 20)
    choice = player.play(0, np.full((20, 1), 0.2), noise)[0]
    by_chance = choice == np.where(noise.uniform < 0.5, *player.offered.T[..., None])
    assert by_chance[:100].all() and not by_chance[100:].all()


@pytest.mark.parametrize("name", ["delta", "decay", "kalman", "orl", "eligibility_trace"])
def test_options_out_of_play_share_slots(name):
    table = passing_options_table(np.random.default_rng(0), [200, 1, 70])
    likelihood = assert_equals_the_plain_loop(table, name)
    assert 0 < likelihood.bind().codes[:, N_SLOTS].max() < likelihood.trials.n_options / 2


def test_pairs_met_one_after_another_need_three_slots():
    pair = np.arange(1000) // 4
    offered, choice = [f"a{i}|b{i}" for i in pair], [f"a{i}" for i in pair]
    table = pd.DataFrame({"subject": 1, "offered": offered, "choice": choice, "reward": 1.0})
    assert (likelihood_of(table, "decay").bind().codes[:, N_SLOTS] == 3).all()


def steady_table(n_options, length=700):
    """Every option is always on offer, and rewards reach a hundred times the scale."""
    rng, options = np.random.default_rng(0), [f"o{i}" for i in range(n_options)]
    reward = rng.normal(0, 12, length) * rng.choice([1, 100], length, p=[0.98, 0.02])
    choice = rng.choice(options, length)
    return pd.DataFrame({"subject": 1, "episode": 0, "choice": choice, "reward": reward}), options


@pytest.mark.parametrize("n_options", [2, 3, 4, 40])
def test_the_rough_total_holds_from_even_odds_to_extreme_logits(n_options):
    table, options = steady_table(n_options)
    rates, cs = (x.ravel() for x in np.meshgrid([0, 0.1, 0.9, 1], [0, 1e-30, 0.3, 1, 3, 5]))
    expected = loop_log_probabilities(table, "decay", rates, cs, 1, 12, options).sum(axis=0)
    likelihood, points = likelihood_of(table, "decay"), np.column_stack([rates, cs])
    np.testing.assert_allclose(likelihood.total(0, points), expected, rtol=1e-12)
    np.testing.assert_allclose(rough_total(likelihood, points), expected, rtol=0, atol=7e-4)


@pytest.mark.parametrize("rule", ["softmax_lapse", "epsilon_greedy"])
@pytest.mark.parametrize("n_options", [2, 4])
def test_products_of_lapsed_probabilities_do_not_underflow(rule, n_options):
    table, options = steady_table(n_options)
    lapses = np.array([0, 1e-290, 1e-200, 1e-12, 5e-9, 1e-4, 0.3, 1, np.nan])
    # A greedy choice is a softmax at a vast inverse temperature.
    c = 5 if rule == "softmax_lapse" else 30
    shares = loop_log_probabilities(table, "delta", 0.5, c, 1, 12, options)[:, None]
    if rule == "epsilon_greedy":
        shares = np.where(shares < -100, -np.inf, -np.log(np.exp(-shares.clip(-100)).round()))
    with np.errstate(all="ignore"):
        mixed = np.logaddexp(np.log1p(-lapses) + shares, np.log(lapses / n_options))
    likelihood = likelihood_of(table, f"delta+{rule}")
    values = {"alpha": 0.5, "c": c, "lapse": lapses, "epsilon": lapses}
    points = np.column_stack(np.broadcast_arrays(*(values[p.name] for p in likelihood.model.free)))
    np.testing.assert_allclose(likelihood.total(0, points), mixed.sum(axis=0), rtol=1e-12)
    np.testing.assert_allclose(
        rough_total(likelihood, points), mixed.sum(axis=0), rtol=0, atol=7e-4
    )


@pytest.mark.parametrize("rule", ["softmax", "softmax_lapse", "epsilon_greedy"])
@pytest.mark.parametrize("last", "ABC")
def test_one_options_nan_reaches_every_total(rule, last):
    broken = bayesrl.learning_rule(start=0)(
        lambda value, trial, p: maths.where(trial.chosen, maths.log(trial.reward), value)
    )
    table = pd.DataFrame({"subject": 1, "offered": "A|B|C", "choice": ["B", last], "reward": -1})
    likelihood = Likelihood(
        bayesrl.Trials.from_table(table), bayesrl.get_model(broken, choice_rule=rule)
    )
    points = np.full((1, len(likelihood.model.free)), 0.5)
    assert np.isnan([likelihood.total(0, points), rough_total(likelihood, points)]).all()
