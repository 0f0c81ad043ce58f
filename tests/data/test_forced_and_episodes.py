import numpy as np
import pandas as pd
import pytest

from bayesrl import DataError, read_trials

TABLE = pd.DataFrame({"subject": [1] * 3 + [2] * 3, "choice": list("ABAABB"), "reward": [1, 0] * 3})
FORCED = [True, False, False, True, True, False]


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("forced", 1, 0),
        ("Forced", "TRUE", "FALSE"),
        ("is_forced", "yes", None),
        ("trial_type", "Forced", "free"),
    ],
)
def test_forced_trials_are_read_however_they_are_spelt(name, yes, no):
    trials = read_trials(TABLE.assign(**{name: [yes if x else no for x in FORCED]}))
    assert trials.forced.tolist() == FORCED and trials.n_choices.tolist() == [2, 1]
    assert (
        read_trials(trials.to_frame()).fingerprint
        == trials.fingerprint
        != read_trials(TABLE).fingerprint
    )


def test_the_column_may_name_the_forced_option_and_nothing_else():
    named = TABLE["choice"].where(FORCED)
    assert read_trials(TABLE.assign(forced=named)).forced.tolist() == FORCED
    with pytest.raises(DataError, match=r"codes\.forced"):
        read_trials(TABLE.assign(forced=named.replace("B", "maybe")))


def test_a_group_called_forced_stays_a_covariate():
    trials = read_trials(TABLE.assign(forced=TABLE["subject"] - 1))
    assert trials.forced is None and trials.table["forced"].tolist() == [0, 0, 0, 1, 1, 1]
    unread = read_trials(TABLE.assign(forced=FORCED), columns={"forced": ""})
    assert unread.forced is None and read_trials(unread.to_frame()).forced is None


def labelled(episodes):
    return pd.DataFrame(
        {
            "subject": 1,
            "episode": episodes,
            "choice": np.resize(["A", "B", "B"], len(episodes)),
            "reward": 1,
        }
    )


def test_an_episode_label_that_keeps_coming_back_needs_a_word():
    table = labelled(np.random.default_rng(0).choice(["gain", "loss"], 60))
    with pytest.raises(DataError, match="keep coming back"):
        read_trials(table)
    apart, afresh = (read_trials(table, episodes=x) for x in ("continue", "new_episode"))
    assert apart.new_episode.sum() == 2
    assert all(rows.index.is_monotonic_increasing for _, rows in apart.table.groupby("episode"))
    assert afresh.new_episode.tolist() == (table["episode"] != table["episode"].shift()).tolist()
    for trials in (apart, afresh):
        assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint


def test_long_blocks_that_alternate_are_new_episodes():
    assert read_trials(labelled(np.repeat(["gain", "loss"] * 3, 20))).new_episode.sum() == 6
