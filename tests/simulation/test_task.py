from pathlib import Path

import numpy as np
import pytest

import bayesrl
from bayesrl import DataError, Payoff, Phase, Task, get_task


def rewards(payoff, trials=50, n=400, episodes=1):
    """[subject, trial] of a task whose one offered option has this payoff."""
    phases = [Phase("p", {"A": trials}, new_episode=True)] * episodes
    task = Task({"A": payoff, "B": 0.5}, phases)
    return bayesrl.simulate(task, "random", n_subjects=n, seed=1).reward.reshape(n, -1)


def test_each_kind_of_payoff_has_its_stated_distribution():
    assert rewards(0.65).mean() == pytest.approx(0.65, abs=0.012)
    gamble = rewards(Payoff(values=(100, -1150), p=(0.9, 0.1)))
    assert set(gamble.flat) == {100, -1150}
    assert (gamble < 0).mean() == pytest.approx(0.1, abs=0.008)
    gaussian = rewards(Payoff(mean=3, sd=2))
    assert (gaussian.mean(), gaussian.std()) == pytest.approx((3, 2), abs=0.05)


def test_a_drifting_mean_is_an_autoregression_that_restarts_with_each_episode():
    walk = rewards(Payoff(mean=5, drift=2, pull=0.1), episodes=2) - 5
    assert not walk[:, [0, 50]].any()
    steps = walk[:, 1:50] - 0.9 * walk[:, :49]
    assert steps.std() == pytest.approx(2, rel=0.02)
    assert abs(np.corrcoef(steps.ravel(), walk[:, :49].ravel())[0, 1]) < 0.03
    assert rewards(Payoff(mean=0, spread=3)).std() == pytest.approx(3, rel=0.12)


def test_a_drifting_chance_is_reflected_and_so_ends_up_even():
    late = rewards(Payoff(0.95, drift=0.3))[:, 20:]
    assert late.mean() == pytest.approx(0.5, abs=0.03)


def test_offers_are_counted_exactly_and_shuffled_for_each_subject():
    table = bayesrl.simulate(get_task("abcd", test_feedback=False), "random", seed=1).table
    counts = table.groupby(["subject", "phase", "offered"], observed=True).size()
    assert counts[7]["training"].to_dict() == {"A|B": 100, "C|D": 50}
    assert counts[7]["test"].tolist() == [25] * 4
    assert table.groupby("subject")["offered"].agg(lambda x: hash(tuple(x))).is_unique
    assert table["reward"].isna().equals(table["phase"] == "test")


def test_a_reversal_swaps_the_rewards():
    table = bayesrl.simulate("reversal", "random", n_subjects=100, seed=1).table
    paid = table.groupby(["phase", "choice"])["reward"].mean().unstack()
    np.testing.assert_allclose(paid, [[0.8, 0.2], [0.2, 0.8]] * 2, atol=0.035)
    assert get_task("reversal").expected_rewards("block 2")["B"] == 0.8


def test_a_study_file_states_the_same_task_as_python(tmp_path):
    study, abcd = get_task(Path(__file__).parents[2] / "analyses/worthy2018.toml"), get_task("abcd")
    assert (study.options, study.phases) == (abcd.options, abcd.phases)
    path = tmp_path / "study.toml"
    path.write_text(
        "[task]\noptions = {A = {values = [1, -2], p = [0.5, 0.5]}, B = {mean = 1, sd = 2}}\n"
        "phases = [{name = 'one', trials = 5, options = {A = 0.3}}]"
    )
    assert get_task(path).expected_rewards().tolist() == [-0.5, 1]
    assert get_task({"name": "bandit", "p": [0.1, 0.2, 0.3]}).labels == ("1", "2", "3")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Payoff(65), "between 0 and 1"),
        (lambda: Payoff(float("nan")), "finite"),
        (lambda: Payoff(values=(1, 2), p=(0.5, 0.6)), "add up to 1"),
        (lambda: Payoff(values=(1, 2), p=0.5), "one chance"),
        (lambda: Payoff(0.5, mean=1), "needs p"),
        (lambda: Phase("p", 0), "above 0"),
        (lambda: Task({"A": 0.5, "B": 0.5}, [Phase("p", {"A|C": 3})]), "A|C"),
        (lambda: Task({"A": 0.5, "B": 0.5}, [Phase("p", 10**9)]), "at most"),
        (lambda: get_task("abdc"), "abcd"),
        (lambda: get_task("bandit", arms=3), "trials=100"),
        (lambda: get_task({"name": "abdc"}), "Did you mean 'abcd'"),
        (lambda: get_task({"name": "abcd", "test_feedback": "false"}), "without quotes"),
        (lambda: get_task({"options": {"A": 1, "B": 0}}), "task: .* a list of phases"),
        (lambda: get_task({"options": {"A": 1, "B": 0}, "phase": []}), "task.phase: there is no"),
        (lambda: get_task({"options": {"A": {"men": 1}, "B": 0}, "phases": []}), "options.A"),
        (lambda: bayesrl.simulate("abcd", "delta", n_subjects=10**9), "limit"),
    ],
)
def test_a_faulty_task_is_refused_with_the_cause(make, message):
    with pytest.raises(DataError, match=message):
        make()
