"""What every model in the library must do. A new one needs a loop, and a table that suits it."""

import itertools
import math
from functools import cache

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.special import log_expit

import bayesrl
from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.scan import scan_log_likelihood
from bayesrl.engine.slopes import bind_slopes, choice_slopes
from bayesrl.modeling.choice_library import CHOICE_RULES
from tests.models.loops import LOOPS, log_probabilities, options_of
from tests.oracles import irregular_table, table_maker
from tests.simulation.playing import paying_task

MODELS = bayesrl.list_models()
FREED = ["kalman+bonus", "go_nogo+loss_weight", "fictitious+indecision"]
every_model = pytest.mark.parametrize("name", MODELS)
UNCOMPILED = pytensor.compile.Mode(linker="py", optimizer=None)

# A pays 1 while B would have paid -1; B pays -0.25; then A is chosen over B.
WORKED_TRIALS = pd.DataFrame(
    {
        "subject": 1,
        "offered": ["A|B|C", "A|B|C", "A|B"],
        "choice": ["A", "B", "A"],
        "reward": [1, -0.25, 0],
        "reward_B": [-1, np.nan, np.nan],
    }
)
UTILITY = {"shape": 0.5, "loss_aversion": 2}  # so that -0.25 is worth -1
# The parameters, and that last choice's log odds, with θ = 2 and values starting at 0.
WORKED = {
    "decay": ({"decay": 0.5}, 2 * (0.5 + 0.25)),
    "decay_categorical": ({"decay": 0.5}, 2 * (0.5 + 1)),
    "decay_choice": ({"decay": 0.5}, 2 * (0.5 - 1)),
    "decay_kalman": ({"drift": 1, "prior_sd": 1}, 2 * (0.4 + 0.25)),
    "delta": ({"alpha": 0.5}, 2 * (0.5 + 0.125)),
    "delta_asymmetric": ({"alpha_gain": 0.5, "alpha_loss": 0.2}, 2 * (0.5 + 0.05)),
    "delta_counterfactual": ({"alpha": 0.5, "alpha_forgone": 0.2}, 2 * (0.5 + 0.225)),
    "delta_forgetting": ({"alpha": 0.5, "forgetting": 0.2}, 2 * (0.4 + 0.125)),
    "delta_perseveration": (
        {"alpha": 0.5, "stickiness": 3, "habit_rate": 0.5},
        2 * (0.5 + 0.125) + 3 * (0.25 - 0.5),
    ),
    "eligibility_trace": ({"alpha": 0.5, "trace_decay": 0.5}, 2 * (0.4375 + 0.125)),
    "instance_based": ({"recency": 1}, 2 * (3 / 5 + 9 / 22)),
    "kalman": ({"drift": 1, "prior_sd": 1}, 2 * (0.5 + 0.35)),
    "orl": (
        {"alpha_reward": 0.4, "alpha_punishment": 0.2, "k": 1}
        | {"beta_frequency": 3, "beta_perseverance": 0.9},
        2 * (0.4 + 0.05) + 3 * (0.44 + 0.28) + 0.9 * (1 / 9 - 1 / 3),
    ),
    "pvl_decay": ({"decay": 0.5, **UTILITY}, 2 * (0.5 + 1)),
    "pvl_delta": ({"alpha": 0.5, **UTILITY}, 2 * (0.5 + 0.5)),
    "random": ({}, 0),
    "sample_average": ({}, 2 * (1 + 0.25)),
    "vpp": (
        {"alpha": 0.5, **UTILITY, "stay_gain": 1, "stay_loss": -0.3, "persistence": 0.5},
        2 * (0.5 + 0.5) + (0.5 + 0.3),
    ),
    "win_stay_lose_shift": ({"win_stay": 0.9, "lose_shift": 0.8}, math.log(0.8 / 0.2)),
}


def awkward_table(lengths, seed=0, maker=irregular_table):
    """An irregular table with some forgone outcomes, and rewards of which some are exactly 0."""
    rng = np.random.default_rng(seed)
    table = maker(rng, lengths)
    table["reward"] = table["reward"].round()
    for option in "" if "state" in table else "ABCD":
        forgone = rng.normal(2, 5, len(table))
        table[f"reward_{option}"] = np.where(rng.random(len(table)) < 0.4, forgone, np.nan)
    return table


@cache
def _data(maker):
    table = awkward_table([60, 1, 35, 70], maker=maker)
    return table, bayesrl.Trials.from_table(table)


def data_for(name):
    return _data(table_maker(name))


def random_points(model, count, low=0.02, high=0.98):
    shares = np.random.default_rng(1).uniform(low, high, (len(model.free), count))
    points = [p.from_unit(share) for p, share in zip(model.free, shares, strict=True)]
    return np.reshape(points, (-1, count)).T


def named(model, points):
    return dict(zip((p.name for p in model.free), points.T, strict=True))


@pytest.mark.parametrize("name", WORKED)
def test_a_hand_worked_case(name):
    parameters, log_odds = WORKED[name]
    likelihood = Likelihood(
        bayesrl.Trials.from_table(WORKED_TRIALS),
        bayesrl.get_model(name, initial_value=0, reward_scale=1),
    )
    point = np.array([[({"c": 1} | parameters)[p.name] for p in likelihood.model.free]])
    tolerance = 1e-4 if name == "instance_based" else 1e-10
    assert likelihood.pointwise(0, point)[2, 0] == pytest.approx(log_expit(log_odds), abs=tolerance)


@pytest.mark.parametrize("name", [*MODELS, *FREED])
def test_the_likelihood_equals_a_plain_loop(name):
    (table, trials), learner = data_for(name), LOOPS[name.split("+")[0]]
    likelihood = Likelihood(trials, bayesrl.get_model(name, initial_value=-1.5, reward_scale=12))
    fixed = {p.name: p.fixed for p in likelihood.model.parameters}
    points = random_points(likelihood.model, 5)
    for subject, (_, rows) in enumerate(table.groupby("subject")):
        found = likelihood.pointwise(subject, points)
        np.testing.assert_allclose(likelihood.total(subject, points), found.sum(axis=0), atol=1e-9)
        for point, ours in zip(points, found.T, strict=True):
            p = fixed | named(likelihood.model, point)
            expected = log_probabilities(learner, rows, options_of(table), -1.5, 12, p)
            # The bank of traces promises each value to within 0.001.
            tolerance = 2e-3 * (3 ** p["c"] - 1) if name == "instance_based" else 1e-9
            np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", [*MODELS, "kalman+bonus"])
def test_the_scan_equals_the_likelihood_and_has_its_slope(name):
    trials = bayesrl.Trials.from_table(awkward_table([10, 7, 1, 10], 3, table_maker(name)))
    assert (trials.reward == 0).any() and (trials.choice < 0).any()
    likelihood = Likelihood(trials, bayesrl.get_model(name))
    points = random_points(likelihood.model, 4)
    inputs = [pt.vector() for _ in likelihood.model.free]
    # Building the gradient of a scan over dozens of traces takes too long for a test.
    varied = inputs if len(likelihood.program.variables) < 10 else []
    with pytensor.config.change_flags(mode=UNCOMPILED):
        totals = scan_log_likelihood(likelihood, inputs).sum(axis=0)
        outputs = [totals, *(pt.grad(totals.sum(), varied) if varied else [])]
        found, *slopes = pytensor.function(inputs, outputs)(*points.T)

    def by_likelihood(points):
        return np.array([likelihood.total(s, point[None])[0] for s, point in enumerate(points)])

    np.testing.assert_allclose(found, by_likelihood(points), rtol=0, atol=1e-9)
    by_choice = choice_slopes(*bind_slopes(likelihood, len(inputs)), trials.scored, points.copy())
    members = trials.subject_index[trials.scored] == np.arange(4)[:, None]
    value, gradient = (members @ part for part in by_choice)
    np.testing.assert_allclose(value, found, rtol=0, atol=1e-8)
    for slope, own in zip(slopes, gradient.T, strict=False):
        np.testing.assert_allclose(own, slope, rtol=0, atol=1e-8)
    for slope, step in zip(gradient.T, 1e-6 * np.eye(len(inputs)), strict=True):
        difference = (by_likelihood(points + step) - by_likelihood(points - step)) / 2e-6
        np.testing.assert_allclose(slope, difference, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", [*MODELS, "kalman+bonus"])
def test_every_corner_of_the_ranges_gives_a_finite_likelihood(name):
    likelihood = Likelihood(data_for(name)[1], bayesrl.get_model(name))
    # An open range has no end, so there a point far out in the prior stands for it.
    ends = [
        (p.lower, p.upper) if p.link == "probit" else p.from_link(np.array([-5.0, 5.0]))
        for p in likelihood.model.free
    ]
    corners = np.array(list(itertools.product(*ends)))
    assert np.isfinite(likelihood.total(0, corners)).all()


@every_model
def test_the_unit_of_reward_makes_no_difference(name):
    table, trials = data_for(name)
    model, cents = bayesrl.get_model(name), table.copy()
    cents[cents.filter(like="reward").columns] *= 100
    parameters = named(model, random_points(model, 4))
    found = bayesrl.log_likelihood(bayesrl.Trials.from_table(cents), model, parameters)
    np.testing.assert_allclose(found, bayesrl.log_likelihood(trials, model, parameters), rtol=1e-9)


@every_model
def test_choice_rules_and_perseveration_compose_with_it(name):
    own, trials = {p.name for p in bayesrl.get_model(name).rule.parameters}, data_for(name)[1]
    # Matching needs values above 0, and no two parameters may share a name.
    rules = [x for x, rule in CHOICE_RULES.items() if not own & {p.name for p in rule.parameters}]
    rules = [x for x in rules if x != "matching_lapse" and not CHOICE_RULES[x].timing]
    text = f"{name}+{rules[MODELS.index(name) % len(rules)]}"
    likelihood = Likelihood(trials, bayesrl.get_model(text, perseveration="stickiness" not in own))
    latents = likelihood.latents(0, random_points(likelihood.model, 3))
    probabilities = latents[:, trials.n_options : -1]
    np.testing.assert_allclose(np.nansum(probabilities, axis=1), 1, rtol=1e-12)


def simulated(model, points, length):
    table = awkward_table([length], 5, table_maker(model.name))
    design, values = bayesrl.Trials.from_table(table), named(model, points)
    task = paying_task(design) if "stage" in table else None
    return bayesrl.simulate(design, model, values, n_subjects=len(points), task=task, seed=2)


@pytest.mark.parametrize("name", WORKED)
def test_simulated_choices_have_the_likelihoods_probabilities(name):
    model = bayesrl.get_model(name)
    points = random_points(model, 150, 0.2, 0.6)
    trials = simulated(model, points, 80)
    likelihood = Likelihood(trials, trials.model)
    shares = np.vstack([likelihood.latents(s, p[None])[:, 4:8, 0] for s, p in enumerate(points)])
    played = trials.choice >= 0
    shares, chosen = np.nan_to_num(shares[played]), np.eye(4)[trials.choice[played]]
    # If choices are drawn from these shares, each score's sum has mean 0 and a known variance.
    for score in (shares, np.roll(chosen, 1, axis=0), np.arange(4) == 0):
        mean, square = (shares * score).sum(axis=1), (shares * score**2).sum(axis=1)
        surplus = ((chosen * score).sum(axis=1) - mean).sum()
        assert abs(surplus) <= 4 * math.sqrt(max((square - mean**2).sum(), 1e-9))


@pytest.mark.parametrize("name", [*WORKED, "hgf"])
def test_it_fits_with_defaults(name):
    model = bayesrl.get_model(name)
    trials = simulated(model, random_points(model, 3, 0.3, 0.6), 30)
    fit = bayesrl.fit(trials, name, seed=1)
    assert fit.converged
    assert all(f"group_{p.name}" in fit.summary().index for p in model.free)
    truth = bayesrl.log_likelihood(trials, trials.model, trials.parameters)
    assert (bayesrl.fit_mle(trials, trials.model)["nll"] <= 1e-6 - truth).all()


@every_model
def test_its_description_covers_forgone_outcomes_and_missing_feedback(name):
    model = bayesrl.get_model(name)
    assert model.name == name
    assert "feedback" in model.description
    assert "forgone" in model.description.lower() or name == "decay_choice"
    assert all(parameter.description for parameter in model.parameters)
