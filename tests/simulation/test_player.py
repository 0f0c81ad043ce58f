"""Simulation against the likelihood, and where its rewards come from."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import bayesrl
from bayesrl import Payoff, Phase, Task
from bayesrl.engine.likelihood import Likelihood
from bayesrl.modeling.choice_library import CHOICE_RULES
from bayesrl.simulation.player import Player
from bayesrl.simulation.rewards import (
    NoRewardSourceError,
    has_shared_schedule,
    reward_source,
)
from tests.oracles import irregular_table, passing_options_table, table_maker
from tests.simulation.playing import (
    assert_choices_follow_the_likelihood,
    paying_task,
    probabilities,
)

MIXED = Task(
    {"A": Payoff(values=(3, -2)), "B": Payoff(mean=1, sd=2), "C": 0.4},
    [
        Phase("one", {"A|B": 10, "C|A": 10, "A|B|C": 10}, forgone=True),
        Phase("blind", 5, feedback=False),
        Phase("two", {"B|C": 10, "A|B|C": 10}, new_episode=True),
    ],
)
VALUES = {"alpha": 0.3, "c": 1.5, "beta": 3, "lapse": 0.3, "epsilon": 0.3}


@pytest.mark.parametrize("rule", [x for x, r in CHOICE_RULES.items() if not r.timing])
@pytest.mark.parametrize("task", ["abcd", MIXED])
def test_choice_frequencies_agree_with_the_likelihoods_probabilities(rule, task):
    # Matching needs values above 0.
    model = bayesrl.get_model("rlwm" if rule == "matching_lapse" else "delta", choice_rule=rule)
    values = {p.name: VALUES.get(p.name, p.from_unit(0.3)) for p in model.free}
    played = bayesrl.simulate(task, model, values, n_subjects=300, seed=1)
    shares = probabilities(played)
    assert (shares[np.arange(len(played)), played.choice] > 0).all()
    for option, p in enumerate(shares.T):
        bins = (p * 5).astype(int)
        surplus = np.bincount(bins, (played.choice == option) - p)
        assert (abs(surplus) <= 4 * np.sqrt(np.bincount(bins, p * (1 - p) + 1e-15)) + 1e-9).all()


@pytest.mark.parametrize("name", [*bayesrl.list_models(), "delta+perseveration"])
def test_every_model_makes_exactly_the_choices_that_its_likelihood_implies(name):
    model = bayesrl.get_model(name, initial_value=0.3)
    points = model.from_links(
        ndtri(np.random.default_rng(0).uniform(0.2, 0.6, (4, len(model.free))))
    )
    values = {p.name: column for p, column in zip(model.free, points.T, strict=True)}
    if (maker := table_maker(name)) is irregular_table:
        design, task = bayesrl.simulate(MIXED, "random", n_subjects=4, seed=2), MIXED
    else:
        design = bayesrl.Trials.from_table(maker(np.random.default_rng(0), [60] * 4))
        task = paying_task(design)
    assert_choices_follow_the_likelihood(design, model, values, task)


@pytest.mark.parametrize("name", ["delta", "decay+softmax_lapse", "orl", "eligibility_trace"])
def test_so_do_models_whose_options_share_slots(name):
    design = bayesrl.Trials.from_table(passing_options_table(np.random.default_rng(0), [150, 90]))
    model = bayesrl.get_model(name)
    task = Task(dict.fromkeys(design.options, 0.5), [Phase("all", 150)])
    assert_choices_follow_the_likelihood(
        design, model, {p.name: p.from_unit(0.4) for p in model.free}, task
    )


def test_lanes_play_independently():
    design = bayesrl.simulate(MIXED, "random", n_subjects=1, seed=2)
    model = bayesrl.get_model("delta_counterfactual")
    player, rng = (
        Player(Likelihood(design, model), reward_source(design, MIXED)),
        np.random.default_rng(0),
    )
    points = model.from_links(ndtri(rng.random((40, len(model.free)))))
    noise = player.noise(rng, slice(None), 40)
    together = player.play(0, points, noise)
    for i in (0, 17, 39):
        alone = type(noise)(*(part[..., [i]].copy() for part in noise))
        for one, many in zip(player.play(0, points[[i]], alone), together, strict=True):
            np.testing.assert_array_equal(one[:, 0], many[:, i])


def learners(task, n=40):
    return bayesrl.simulate(task, "delta", {"alpha": 0.4, "c": 2}, n_subjects=n, seed=4)


def test_recorded_outcomes_are_replayed():
    task = Task({"A": Payoff(mean=0, drift=1), "B": 0.5}, [Phase("p", 30, forgone=True)])
    real = learners(task)
    again = bayesrl.simulate(real, "random", seed=1)
    assert "recorded" in again.notes[1] and (again.choice != real.choice).any()
    np.testing.assert_array_equal(again.reward, real.outcomes[np.arange(len(real)), again.choice])


@pytest.mark.parametrize("n", [1, 40, 500])
def test_steady_rewards_are_pooled_and_resampled(n):
    real = learners("abcd", n)
    again = bayesrl.simulate(real, "random", n_subjects=200, seed=1)
    assert "resampling" in again.notes[1] and "within" not in again.notes[1]
    means = [t.table.groupby("choice")["reward"].mean() for t in (real, again)]
    np.testing.assert_allclose(*means, atol=0.03)


def test_options_that_are_new_in_each_episode_are_resampled_within_it():
    payoff = Payoff(mean=0, sd=1, spread=10)
    real = learners(Task({"A": payoff, "B": payoff}, [Phase("p", 20, new_episode=True)] * 10))
    assert "within each subject and episode" in reward_source(real, None).description
    again = bayesrl.simulate(real, "random", seed=1).table
    keys = ["subject", "episode", "choice"]
    tried = again.merge(real.table[keys].drop_duplicates())
    assert len(tried.merge(real.table[[*keys, "reward"]])) == len(tried)


@pytest.mark.parametrize("task", ["reversal", "restless"])
@pytest.mark.parametrize("n", [10, 40])
def test_changing_rewards_are_not_resampled(task, n):
    with pytest.raises(NoRewardSourceError, match="change over time"):
        reward_source(bayesrl.read_trials(learners(task, n).to_frame().drop(columns="phase")), None)


@pytest.mark.parametrize(
    ("study", "folder", "words"),
    [
        ("worthy2018", "worthy2018", "observed rewards"),
        ("gershman2018", "gershman2018", "within each subject and episode"),
        ("fontanesi2019", "fontanesi2019", "recorded"),
    ],
)
def test_the_public_studies_get_the_right_source(shared, request, study, folder, words):
    path = request.config.rootpath / "analyses" / f"{study}.toml"
    trials = bayesrl.read_trials(path, data_dir=shared / "data" / folder)
    assert words in reward_source(trials, None).description
    assert ("within" in reward_source(trials, None).description) == ("within" in words)


def test_blocks_that_pay_differently_are_resampled_apart():
    again = bayesrl.simulate(learners("reversal"), "random", seed=1)
    assert "within each phase" in again.notes[1]
    means = again.table.query("choice == 'A'").groupby("phase")["reward"].mean()
    np.testing.assert_allclose(means, [0.8, 0.2, 0.8, 0.2], atol=0.1)


def stayers(pay, n=20, length=120, **settings):
    """People who mostly repeat a choice that won; ``pay`` gives the rest of each row."""
    rng, rows = np.random.default_rng(0), []
    for subject in range(n):
        past, choice = [], 0
        for _ in range(length):
            rows.append({"subject": subject, "choice": "AB"[choice], **pay(rng, past, choice)})
            past.append(choice)
            choice ^= rng.random() < (0.1 if rows[-1]["reward"] else 0.5)
    return bayesrl.read_trials(pd.DataFrame(rows), **settings)


def test_reversals_on_a_criterion_are_not_resampled():
    def pay(rng, past, choice):
        better = run = 0
        for earlier in past:
            run = run + 1 if earlier == better else 0
            better, run = (1 - better, 0) if run == 5 else (better, run)
        return {"reward": int(rng.random() < (0.8 if choice == better else 0.2))}

    with pytest.raises(NoRewardSourceError):
        reward_source(stayers(pay), None)


def test_an_interleaved_cue_is_named_and_a_record_of_the_outcome_is_not():
    def cued(rng, past, choice):
        cue = rng.integers(2)
        return {"cue": cue, "reward": int(rng.random() < (0.8 if choice == cue else 0.2))}

    def recorded(rng, past, choice):
        won = rng.random() < (0.7, 0.3)[choice]
        return {"sound": "ding" if won else "buzz", "reward": won * rng.integers(1, 4)}

    assert len(stayers(cued).states) == 2
    assert reward_source(stayers(cued), None).kind == "resampled"
    with pytest.raises(NoRewardSourceError, match="column cue"):
        reward_source(stayers(cued, columns={"state": ""}), None)
    assert reward_source(stayers(recorded), None).kind == "resampled"


@pytest.mark.parametrize("shared", [False, True])
def test_a_shared_schedule_is_noticed(shared):
    luck = np.random.default_rng(1).random((120, 2))

    def pay(rng, past, choice):
        return {"reward": int((luck[len(past), choice] if shared else rng.random()) < 0.6)}

    trials, task = stayers(pay), Task({"A": 0.6, "B": 0.6}, [Phase("all", 120)])
    assert has_shared_schedule(trials, reward_source(trials, task)) == shared
