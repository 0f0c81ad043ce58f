import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesrl
from bayesrl import Payoff, Phase, Task, Trials


def trials_of(rows, **columns):
    table = pd.DataFrame(rows, columns=["subject", "offered", "choice", "reward"])
    return Trials.from_table(table.assign(**columns))


ROWS = [
    *[(1, "B|A", "B", 1), (1, "A|B", "A", 3), (1, "B|A", None, None), (1, "A|B|C", "C", 0)],
    *[(2, "A|B", "B", 1), (2, "A|B", "B", 1)],
    *[(3, "A|B", "A", 3), (3, "A|B", "A", 3), (3, "A|B", "A", 3), (3, "A|B", "B", 1)],
]


def test_shares_follow_the_first_spelling_and_skip_missed_trials():
    shares = bayesrl.choice_shares(trials_of(ROWS))
    assert shares.drop(columns="phase").values.tolist() == [
        ["B", "A", 1, 2, 0.5],
        ["B", "A", 2, 2, 1.0],
        ["B", "A", 3, 4, 0.25],
    ]


@pytest.mark.parametrize(
    ("task", "ratio", "origin"),
    [(None, 0.25, "shown"), (Task({"A": 0.2, "B": 0.8, "C": 0}, [Phase("all", 4)]), 0.8, "task")],
)
def test_the_ratio_comes_from_the_task_or_else_the_data(task, ratio, origin):
    tests = bayesrl.choice_share_tests(trials_of(ROWS), task)
    expected = [stats.ttest_1samp([0.5, 1, 0.25], null).statistic for null in (0.5, ratio)]
    assert tests["t"].tolist() == pytest.approx(expected)
    assert origin in tests.attrs["rewards"]


@pytest.mark.parametrize(
    ("rewards", "payoff", "why"),
    [
        (-1, None, "negative"),
        (0, None, "both 0"),
        (1, Payoff(values=(5, -1)), "negative"),
        (1, Payoff(0.5, drift=0.1), "change"),
    ],
)
def test_an_undefined_ratio_says_why(rewards, payoff, why):
    task = payoff and Task(dict.fromkeys("ABC", payoff), [Phase("all", 4)])
    chance, ratio = bayesrl.choice_share_tests(trials_of(ROWS, reward=rewards), task).iloc
    assert np.isfinite(chance["t"])
    assert np.isnan(ratio["t"])
    assert why in ratio["note"]


def test_the_ratio_follows_a_reversal():
    task = bayesrl.get_task("reversal", trials=5, reversals=1)
    trials = bayesrl.simulate(task, "delta", n_subjects=4, seed=0)
    tests = bayesrl.choice_share_tests(trials, task).query("against == 'reward ratio'")
    assert tests["value"].tolist() == pytest.approx([0.8, 0.2])


def test_degenerate_shares_say_why_there_is_no_test():
    alone = bayesrl.choice_share_tests(trials_of(ROWS[:2]))
    alike = bayesrl.choice_share_tests(trials_of([(s, "A|B", "A", 1) for s in range(3)]))
    assert alone["note"][0] == "fewer than two people"
    assert alike["note"][0] == "the same for everyone"
    assert bayesrl.choice_share_tests(trials_of(ROWS[3:4])).empty


def test_the_published_tests(worthy, shared):
    tests = bayesrl.choice_share_tests(worthy, "abcd")
    tests["test"] = tests["first"] + tests["second"]
    tests.loc[tests["against"] == "C over D", "test"] += "-CD"
    for row in pd.read_csv(shared / "reference" / "worthy2018_ttests.csv").itertuples():
        (found,) = tests[(tests["test"] == row.test) & np.isclose(tests["value"], row.against)].iloc
        assert found[["mean", "t"]].tolist() == pytest.approx([row.mean, row.t], abs=1e-6)
        assert found["bf10"] == pytest.approx(row.bf10, rel=1e-4)
