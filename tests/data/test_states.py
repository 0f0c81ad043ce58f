"""Reading states and stages, and leaving alone the columns that only look like them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bayesrl import DataError, Trials, read_trials
from bayesrl.data.states import Pair

N = 6 * 160


def bandit(cued=False, reversing=False):
    """Random choices by six people. A cue, and reversals, may decide which option pays more."""
    rng = np.random.default_rng(0)
    choice, cue = rng.integers(2, size=(2, N))
    best = (cue * cued + np.arange(N) // 40 * reversing) % 2
    return pd.DataFrame(
        {
            "subject": np.arange(N) // 160,
            "cue": np.array(["low", "high"])[cue],
            "response": np.array(["face", "house"])[choice],
            "reward": (rng.random(N) < np.where(choice == best, 0.8, 0.2)).astype(int),
        }
    )


@pytest.mark.parametrize("reversing", [False, True])
def test_a_cue_that_decides_what_pays_is_the_state(reversing):
    table = bandit(cued=True, reversing=reversing)
    trials = read_trials(table)
    assert trials.options == ("high: face", "high: house", "low: face", "low: house")
    assert [trials.options[i] for i in trials.choice] == list(table.cue + ": " + table.response)
    assert any("'cue' is read as the state" in note for note in trials.notes)
    assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint
    assert read_trials(table, columns={"state": ""}).options == ("face", "house")


@pytest.mark.parametrize(
    ("slip", "message"), [(None, "leaves the state of a choice open"), ("hihg", "hardly ever")]
)
def test_a_slip_in_one_cue_neither_hides_the_states_nor_adds_one(slip, message):
    table = bandit(cued=True)
    table.loc[7, "cue"] = slip
    with pytest.raises(DataError, match=message):
        read_trials(table)
    if slip:
        assert len(read_trials(table, columns={"state": "cue"}).states) == 3


def test_a_cue_that_people_follow_is_asked_about_whatever_its_name():
    table = bandit(cued=True).rename(columns={"cue": "colour"})
    assert read_trials(table).options == ("face", "house")
    right = (table["response"] == "house") == (table["colour"] == "high")
    table = table[right | (table.index % 3 == 0)]  # mostly the better choices
    with pytest.raises(DataError, match=r'set columns\.state = "colour"'):
        read_trials(table)
    assert read_trials(table.assign(colour=right)).options == ("face", "house")


def test_a_cue_that_comes_in_blocks_is_asked_about():
    table = bandit(reversing=True).assign(cue=np.arange(N) // 40 % 2)
    with pytest.raises(DataError, match=r'set columns\.state = "cue"'):
        read_trials(table)
    assert read_trials(table, columns={"state": "cue"}).n_options == 4


@pytest.mark.parametrize("reversing", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("stimulus", np.random.default_rng(1).integers(4, size=N)),
        ("stage", np.where(np.arange(N) % 160 < 10, "practice", "main")),
        ("stage", 1 + (np.arange(N) % 160 >= 10)),
        ("state", np.repeat(["calm", "anxious"], N // 2)),
        ("state", np.repeat([31, 45, 52, 38, 31, 60], 160)),
    ],
)
def test_a_column_that_only_has_such_a_name_is_a_covariate(name, values, reversing):
    plain = bandit(reversing=reversing).drop(columns="cue")
    trials = read_trials(plain.assign(**{name: values}))
    assert trials.fingerprint == read_trials(plain).fingerprint
    assert list(trials.table[name]) == list(values)
    assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint


WIDE = (
    "subject,choice1,state2,choice2,reward"
    " / 1,1,1,2,1 / 1,2,1,1,0 / 1,2,2,, / 1,2,2,2,1 / 1,1,2,1,0"
)


def test_a_row_with_two_choices_is_two_stages(read):
    trials = read(WIDE)
    assert trials.options == ("start: 1", "start: 2", "1: 1", "1: 2", "2: 1", "2: 2")
    assert list(trials.choice) == [0, 3, 1, 2, -1, -1, 1, 5, 0, 4]
    assert list(trials.stage) == [1, 2] * 5
    np.testing.assert_array_equal(trials.reward[1::2], [1, 0, np.nan, 1, 0])
    assert np.isnan(trials.reward[::2]).all()
    assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint


def test_a_row_a_choice_reads_as_the_same(read):
    long = (
        "subject,stage,state,choice,reward / 1,1,,1,0 / 1,2,1,2,1 / 1,1,,2,0 / 1,2,1,1,0 / 1,1,,2,0"
        " / 1,2,2,, / 1,1,,2,0 / 1,2,2,2,1 / 1,1,,1,0 / 1,2,2,1,0"
    )
    assert read(long).fingerprint == read(WIDE).fingerprint
    with pytest.raises(DataError, match="does not follow the stage before it"):
        read(long.replace("1,1,,2,0 / ", "", 1))


def test_a_choice_needs_its_state(read):
    with pytest.raises(DataError, match="leaves the state of a choice open"):
        read(WIDE.replace("1,2,1,1,0", "1,2,,1,0"))


@pytest.mark.parametrize(("state", "choice"), [("x", "c"), ("y", "a"), ("z", "a"), (None, "a")])
def test_a_choice_that_is_no_option_is_refused(state, choice):
    pairs = [Pair(1, "x", "a"), Pair(1, "x", "b"), Pair(1, "y", "b"), Pair(1, "y", "c")]
    table = pd.DataFrame(
        {"subject": 1, "state": ["x", state], "choice": ["a", choice], "reward": 1}
    )
    with pytest.raises(DataError, match="not on offer"):
        Trials.from_table(table, pairs)


def test_so_is_one_without_states():
    trials = Trials.from_table(pd.DataFrame({"subject": 1, "choice": list("ABC"), "reward": 1}))
    with pytest.raises(DataError, match="not on offer"):
        replace(trials, pairs=trials.pairs[:2]).validated()


def test_one_mistyped_second_state_is_refused_in_a_short_file():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.integers(1, 3, (40, 4)), columns=["choice1", "state2", "choice2", "reward"]
    )
    table.loc[7, "state2"] = 12
    with pytest.raises(DataError, match="may be a slip"):
        read_trials(table.assign(subject=1))
