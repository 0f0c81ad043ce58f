"""Tasks with states and stages, and tasks that respond to choices."""

import numpy as np
import pandas as pd
import pytest

import bayesrl
from bayesrl import History, Phase, Task, get_task, simulate
from tests.oracles import two_step_table
from tests.simulation.playing import paying_task

DELTA = {"alpha": 0.4, "c": 1.5}
TWO_STEP = {"alpha": 0.6, "trace_decay": 1, "beta1": 6, "beta2": 4, "stickiness": 0}
GO_NOGO = {"alpha": 0.3, "rho": 4, "go_bias": 0.5, "pavlovian": 0.5, "lapse": 0.05}


def assert_rate(events, chance):
    assert abs(np.mean(events) - chance) <= 4 * np.sqrt(chance * (1 - chance) / len(events))


def by_trial(played):
    """One row a two-step trial."""
    first, second = (played.to_frame().iloc[i::2].reset_index(drop=True) for i in (0, 1))
    assert set(first["stage"]) == {1} and first["reward"].isna().all()
    return second.assign(first=first["choice"])


def staying(w):
    """Each subject's main effect of reward on staying, and its interaction with the transition."""
    # With even, steady chances, a reward says nothing about the trials before it.
    even = Task(
        phases=[Phase("all", 300)],
        states={state: {"1": 0.5, "2": 0.5} for state in "12"},
        transitions=get_task("two_step").transitions,
    )
    rows = by_trial(simulate(even, "two_step", TWO_STEP | {"w": w}, n_subjects=60, seed=1))
    following = rows.groupby("subject")["first"].shift(-1)
    rows = rows.assign(stay=following == rows["first"], common=rows["first"] == rows["state"])
    stay = rows[following.notna()].pivot_table("stay", "subject", ["common", "reward"])
    common, rare = (stay[x][1.0] - stay[x][0.0] for x in (True, False))
    return (common + rare) / 2, (common - rare) / 2


@pytest.mark.parametrize(("w", "shown"), [(0, 0), (1, 1)])
def test_a_habit_stays_after_reward_and_a_plan_also_heeds_the_transition(w, shown):
    effects = staying(w)
    assert effects[shown].mean() > 0.1
    assert abs(effects[1 - shown].mean()) < 4 * effects[1 - shown].sem()


def test_the_second_state_follows_the_simulated_first_choice():
    task = Task(
        phases=[Phase("all", 200)],
        states={"x": {"a": 0.9, "b": 0.1}, "y": {"c": 0.3, "d": 0.6}},
        transitions={"L": {"x": 0.2, "y": 0.8}, "R": {"x": 1}},
    )
    played = simulate(task, "two_step", TWO_STEP | {"w": 0.5}, n_subjects=20, seed=1)
    replayed = simulate(played, "random", task=task, seed=2)
    for trials in (played, replayed):
        rows = by_trial(trials)
        assert (rows["offered"] == rows["state"].map({"x": "a|b", "y": "c|d"})).all()
        for action, chance in {"L": 0.2, "R": 1}.items():
            assert_rate(rows["state"][rows["first"] == action] == "x", chance)
        for action, chance in (task.states["x"] | task.states["y"]).items():
            assert_rate(rows["reward"][rows["choice"] == action], chance)
    assert_rate(by_trial(replayed)["first"] == "L", 0.5)


def test_a_second_stage_keeps_its_sides_and_forced_choices_in_another_state():
    rng = np.random.default_rng(0)
    table = two_step_table(rng, [400])
    table["offered"] = rng.choice(["A|B", "B|A"], len(table))
    table["forced"] = (rng.random(len(table)) < 0.3).astype(int)
    design = bayesrl.Trials.from_table(table)
    played = simulate(
        design, "random+side_bias", {"side_bias": 40}, task=paying_task(design), seed=1
    )
    rows, made = played.to_frame(), table["choice"].notna()
    assert (rows["state"] != table["state"]).sum() > 20
    assert list(rows["offered"]) == list(table["offered"])
    expected = table["choice"].where(table["forced"] == 1, table["offered"].str[0])
    assert list(rows["choice"][made]) == list(expected[made])


def test_go_nogo_pays_by_state_and_action():
    rows = simulate("go_nogo", "go_nogo", GO_NOGO, n_subjects=20, seed=1).to_frame()
    assert set(rows.groupby(["subject", "state"]).size()) == {60}
    for (state, action), reward in rows.groupby(["state", "choice"])["reward"]:
        right, aim = state.split(" to ")
        better = 1 if aim == "win" else 0
        assert set(reward) == {better, better - 1}
        assert_rate(reward == better, 0.8 if action == right else 0.2)
    accuracy = (rows["choice"] == rows["state"].str.split().str[0]).groupby(rows["state"]).mean()
    assert accuracy["go to win"] > accuracy["go to avoid"]
    assert accuracy["nogo to avoid"] > accuracy["nogo to win"]


def test_larger_sets_are_learnt_more_slowly():
    values = {"alpha": 0.02, "rho": 1, "capacity": 2, "forgetting": 0.1, "loss_rate": 1, "lapse": 0}
    rows = simulate("set_size", "rlwm", values, n_subjects=20, seed=1).to_frame()
    assert (
        rows.groupby(["subject", "episode"])["state"].transform("nunique") == rows["set_size"]
    ).all()
    right = (rows["state"].astype(int) - 1) % 3 + 1
    assert (rows["reward"] == (rows["choice"].astype(int) == right)).all()
    accuracy = rows.groupby("set_size")["reward"].mean()
    assert accuracy[2] > accuracy[4] > accuracy[6]


def test_payoffs_swap_after_a_run_of_right_choices():
    phases = [Phase("one", 60), Phase("two", 60, new_episode=True)]
    task = Task({"A": 0.0, "B": 1.0}, phases, reverse_after=3)
    rows, swaps = simulate(task, "delta", DELTA, n_subjects=5, seed=1).to_frame(), 0
    for _, own in rows.groupby(["subject", "episode"]):
        best, run = "B", 0
        for choice, reward in zip(own["choice"], own["reward"], strict=True):
            assert reward == (choice == best)
            run = run + 1 if choice == best else 0
            if run == 3:
                best, run, swaps = "A" if best == "B" else "B", 0, swaps + 1
    assert swaps > 30


@pytest.mark.parametrize("forgone", [False, True])
def test_recent_choices_raise_every_reward(forgone):
    options = {"A": bayesrl.Payoff(mean=4), "B": bayesrl.Payoff(values=(1,))}
    task = Task(options, [Phase("all", 80, forgone=forgone)], history=History("B", 2, window=3))
    rows = simulate(task, "delta", DELTA | {"c": 0.3}, n_subjects=4, seed=1).to_frame()
    is_b = (rows["choice"] == "B").groupby(rows["subject"])
    raised = 2 * sum(is_b.shift(lag, fill_value=False).astype(int) for lag in (1, 2, 3))
    assert raised.nunique() == 4
    np.testing.assert_array_equal(rows["reward"], rows["choice"].map({"A": 4, "B": 1}) + raised)
    if forgone:
        np.testing.assert_array_equal(rows[["reward_A", "reward_B"]], np.c_[4 + raised, 1 + raised])


PHASES = 'phases = [{ name = "all", trials = 30 }]\n'
STATED = {
    'name = "two_step"\ncommon = 0.8': get_task("two_step", common=0.8),
    PHASES
    + "states = { x = { go = 0.8, nogo = 0.2 }, y = { go = 0.1, nogo = { mean = 2 } } }": Task(
        phases=[Phase("all", 30)],
        states={"x": {"go": 0.8, "nogo": 0.2}, "y": {"go": 0.1, "nogo": bayesrl.Payoff(mean=2)}},
    ),
    PHASES + "states = { x = { a = 1, b = 0 }, y = { a = 0, b = 1 } }\n"
    "transitions = { L = { x = 0.7, y = 0.3 }, R = { y = 1 } }": Task(
        phases=[Phase("all", 30)],
        states={"x": {"a": 1, "b": 0}, "y": {"a": 0, "b": 1}},
        transitions={"L": {"x": 0.7, "y": 0.3}, "R": {"y": 1}},
    ),
    PHASES + "options = { A = 0.8, B = 0.2 }\nreverse_after = 2": Task(
        {"A": 0.8, "B": 0.2}, [Phase("all", 30)], reverse_after=2
    ),
    PHASES + 'options = { A = 0.4, B = 0.2 }\nhistory = { option = "B", gain = 0.05 }': Task(
        {"A": 0.4, "B": 0.2}, [Phase("all", 30)], history=History("B", 0.05)
    ),
}


@pytest.mark.parametrize("text", STATED, ids=["named", "states", "stages", "criterion", "history"])
def test_a_study_file_states_the_same_task(text, tmp_path):
    (tmp_path / "study.toml").write_text(f"[task]\n{text}\n")
    found, expected = (
        simulate(task, "delta", DELTA, n_subjects=2, seed=1)
        for task in (tmp_path / "study.toml", STATED[text])
    )
    assert found.fingerprint == expected.fingerprint


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"transitions": {"L": {"z": 1}}}, "unknown state 'z'"),
        ({"transitions": {"L": {"x": 0.7}}}, "add up to 1"),
        ({"options": {"A": 1, "B": 0}}, "but not both"),
        ({"reverse_after": 3}, "only one of"),
        ({"states": {}, "options": {"A": 1, "B": 1}, "reverse_after": 3}, "two unequal options"),
        ({"states": {}, "options": {"A": 1, "B": 0}, "history": History("C", 1)}, "names 'C'"),
    ],
)
def test_a_faulty_contingency_is_refused(settings, message):
    with pytest.raises(bayesrl.DataError, match=message):
        Task(**{"phases": [Phase("all", 5)], "states": {"x": {"a": 1, "b": 0}}} | settings)


WHOLE = {
    "go_nogo": (GO_NOGO, ["lapse", "alpha", "rho"], "go_bias"),
    "two_step": (TWO_STEP | {"w": 0.5}, ["alpha", "trace_decay", "beta1", "beta2"], "stickiness"),
}


def partly_fixed(name):
    values, fixed, _ = WHOLE[name]
    return bayesrl.get_model(name, fixed={key: values[key] for key in fixed})


@pytest.mark.parametrize("name", WHOLE)
def test_formulas_comparison_latents_and_saving_work_with_states(name, tmp_path):
    (values, _, varied), model = WHOLE[name], partly_fixed(name)
    truth = {p.name: values[p.name] for p in model.free} | {varied: [-1] * 4 + [1] * 4}
    played = simulate(name, model, truth, seed=1)
    trials = bayesrl.read_trials(played.to_frame().assign(high=played.subject_index // 4))
    assert (trials.pairs, trials.fingerprint) == (played.pairs, played.fingerprint)
    best = bayesrl.fit_mle(trials, model)
    assert (best["nll"] <= 1e-6 - bayesrl.log_likelihood(trials, model, truth)).all()

    fit = bayesrl.fit(trials, model, formulas={varied: "high"}, seed=1)
    effect = fit.summary().filter(like=f"effect_{varied}", axis=0).iloc[0]
    assert fit.converged and effect["lower"] > 0
    fit.save(tmp_path / "fit.nc")
    loaded = bayesrl.load_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.trials.to_frame(), trials.to_frame())
    assert loaded.trials.pairs == trials.pairs

    guessing = bayesrl.fit(trials, "random", seed=1)
    assert bayesrl.compare({name: loaded, "random": guessing}, unit="trial").index[0] == name
    latents = bayesrl.latents(loaded, 50)
    shares = latents.filter(regex="^probability_.*_mean")
    assert set(shares.notna().sum(axis=1)) == {2}
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_array_equal(latents["prediction_error_mean"].isna(), np.isnan(trials.reward))


@pytest.mark.parametrize("name", WHOLE)
def test_parameters_are_recovered_with_states(name):
    varied = WHOLE[name][2]
    settings = {"n_subjects": 10, "group": {f"sigma_{varied}": 1}, "cores": 1}
    found = bayesrl.recover_parameters(name, partly_fixed(name), replicates=1, **settings)
    assert (found.summary().sort_index().loc[name, "subject", varied]["correlation"] > 0.8).all()
