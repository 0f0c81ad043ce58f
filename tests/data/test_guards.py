"""Tables that could be misread are refused until settled, and their sound neighbours are read."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bayesrl.data.read import read_trials
from bayesrl.data.starter import starter_study
from bayesrl.errors import DataError

rng, N = np.random.default_rng(0), 300
SUBJECT, TRIAL = np.divmod(np.arange(N), 100)
WON, SIDE, PAIR, LOST = rng.integers(2, size=(4, N))
FOUR, ITEM = 2 * PAIR + SIDE + 1, np.concatenate([rng.permutation(100) for _ in range(3)])
LETTER, LATE = np.array(list(" ABCD")), TRIAL >= 50
BASE = pd.DataFrame({"subject": SUBJECT, "choice": SIDE + 1, "reward": WON})
TOTAL = BASE.groupby("subject")["reward"].cumsum() * 10


def table(**columns):
    """Return simulated choices with some columns replaced, or removed by None."""
    return BASE.assign(**columns).dropna(axis=1, how="all")


def coded(code, share, choice, reward):
    """Return a table with a code as the choice, and a fixed reward, on a share of the trials."""
    rows = 100 * share > TRIAL
    return table(choice=np.where(rows, code, choice), reward=np.where(rows, reward, WON))


def rewards(expected):
    return lambda trials: np.array_equal(trials.reward, expected, equal_nan=True)


def missed(share):
    return lambda trials: (trials.choice < 0).sum() == round(share * N)


def stacked(name):
    return pd.concat([table(**{name: "a"}), table(**{name: "b"})])


def columns(**roles):
    return {"columns": roles}


PHASES = table(phase=np.where(LATE, "test", "training"), trial=TRIAL % 50)
BY_NAME = PHASES.sort_values(["subject", "phase", "trial"])
NUMBERED = PHASES.assign(phase=np.where(LATE, "test1", "train1")).sample(frac=1, random_state=0)
REFUSED = [
    *[
        (table(**{name: sign * 250 * LOST}), f"'{name}' seems to hold losses", answer, result)
        for name, sign in [("loss", -1), ("Punishment", 1), ("penalty", 1)]
        for answer, result in [
            (columns(gain="reward", loss=name), rewards(WON - 250 * LOST)),
            (columns(loss=""), rewards(WON)),
        ]
    ],
    *[
        (
            table(reward=None, points=points, **{flag: WON}),
            f'running total.*columns.reward = "{flag}"',
            columns(reward=flag),
            rewards(WON),
        )
        for flag in ("feedback", "win", "rewarded")
        for points in (TOTAL, 2 * TOTAL - 10 * TRIAL)
    ],
    (table(reward=None, points=TOTAL), "running total", columns(reward="points"), rewards(TOTAL)),
    *[
        (table(reward=x, feedback=WON), "may be the outcome", columns(feedback=""), rewards(x))
        for x in (10 * WON + 1, WON - 1, 10 * WON + 1 + LOST, 1 - WON)
    ],
    (table(trial_id=ITEM), "order of column 'trial_id'", columns(trial=""), rewards(WON)),
    (
        table(trial_id=TRIAL).iloc[100 * SUBJECT + ITEM],
        'columns.trial = "trial_id"',
        columns(trial="trial_id"),
        rewards(WON),
    ),
    (
        NUMBERED.sort_values("subject"),
        "which phase came first.*codes.phase",
        {"codes": {"phase": {"train1": "1 train", "test1": "2 test"}}},
        rewards(WON),
    ),
    (BY_NAME, "'test' is listed before", columns(trial=""), rewards(BY_NAME["reward"])),
    (coded(-1, 0.2, SIDE, 0), "'-1' is never rewarded", {"missed": -1}, missed(0.2)),
    (coded(-99, 0.05, SIDE, -99), "'-99' is never rewarded", {"missed": -99}, missed(0.05)),
    (coded(0, 0.11, FOUR, 0), "'0' is never rewarded", {"missed": 0}, missed(0.11)),
    (coded(3, 0.02, SIDE + 1, np.nan), "'3' is never rewarded", {"missed": 3}, missed(0.02)),
    *[
        (coded(code, 0.05, usual, WON), "stands apart", {"missed": code}, missed(0.05))
        for code, usual in [(-1, FOUR), (-1, FOUR - 1), (99, FOUR), ("timeout", LETTER[FOUR])]
    ],
    (
        table(reward_1=0.7, reward_2=0.3),
        "row 0 .*contradicts the outcome",
        columns(reward_1="", reward_2=""),
        lambda trials: trials.outcomes is None,
    ),
    *[
        (
            table(choice=FOUR, **{name: codes}),
            f"{name} seems to list the options",
            columns(offered=name) | {"codes": {"offered": {0: "1|2", 1: "3|4"}}},
            lambda trials: len(trials.offered_sets) == 2,
        )
        for name, codes in [("zz", PAIR), ("block", PAIR)]
    ],
    *[
        (
            table(**{name: np.where(TRIAL < 4, yes, no)}),
            "tell forced trials from free",
            columns(forced=name) | {"codes": {"forced": {yes: 1, no: 0}}},
            lambda trials: trials.forced.sum() == 12,
        )
        for name, yes, no in [("instructed", 1, 0), ("free", 0, 1), ("zz", "forced left", "own")]
    ],
    (
        table(choice=SIDE, reward_1=WON, reward_2=WON),
        "reward_2 names an option that no one chose",
        columns(reward_0="reward_1", reward_1="reward_2"),
        lambda trials: trials.options == ("0", "1") and np.isfinite(trials.outcomes).all(),
    ),
    *[
        (
            stacked(name),
            f"more than one {name} ",
            {"same_id": "different_people"},
            lambda trials: trials.n_subjects == 6,
        )
        for name in ("dataset", "expName", "experiment_name", "file", "filename")
    ],
    *[
        (pd.concat([rows, rows]), "row 0 .*comes back.*add an experiment column", answer, result)
        for rows in (BASE, table(block=LATE), PHASES.drop(columns="trial"))
        for answer, result in [
            ({"same_id": "continue"}, lambda trials: trials.new_episode.sum() == 3),
            ({"same_id": "new_episode"}, lambda trials: trials.new_episode[::100].all()),
        ]
    ],
    *[
        (
            table(choice=np.where(np.arange(N) < n, slip, usual.astype(str))),
            "hardly ever chosen",
            {"missed": slip},
            missed(n / N),
        )
        for slip, n, usual in [("#REF!", 9, FOUR), ("01", 9, FOUR), ("Aa", 1, LETTER[SIDE + 1])]
    ],
    (table(exp=TRIAL // 40), "changes within", columns(experiment=""), lambda t: t.n_subjects == 3),
    *[
        (
            table(reward=np.where(TRIAL < 3, code, WON)),
            f"'{code}' is far beyond",
            {"codes": {"reward": {code: ""}}},
            rewards(np.where(TRIAL < 3, np.nan, WON)),
        )
        for code in (-999, 999)
    ],
    *[
        (
            table(choice=LETTER[FOUR], cond=np.array(offers)[PAIR]),
            "cond seems to list the options",
            columns(offered="cond")
            | {"codes": {"offered": dict(zip(offers, ["A|B", "C|D"], strict=True))}},
            lambda trials: trials.offered_sets in (((0, 1), (2, 3)), ((2, 3), (0, 1))),
        )
        for offers in (["A|B", "C|D"], ["AB", "CD"], ["A vs B", "C vs D"])
    ],
    (
        table(choice=FOUR, good=2 * PAIR + 1, bad=2 * PAIR + 2),
        r'columns.offered = \["good", "bad"\]',
        columns(offered=["good", "bad"]),
        lambda trials: len(trials.offered_sets) == 2,
    ),
]


@pytest.mark.parametrize(("rows", "message", "answer", "result"), REFUSED)
def test_cautions_are_refused_until_settled(settled, rows, message, answer, result):
    assert result(settled(read_trials, rows, message, answer))


@pytest.mark.parametrize(
    "rows",
    [
        table(loss=0),
        table(punishment=SUBJECT % 2),
        table(lose=1 - WON),
        table(reward=100 * WON - 250 * LOST, loss=250 * LOST),
        table(reward=100 - 25 * LOST, gain=100, loss=25 * LOST),
        table(reward=10 * WON, win=WON),
        table(reward=10 * WON + rng.normal(size=N), rewarded=WON),
        table(reward=999 * WON),
        table(reward=np.where(TRIAL == 0, 999, 500 * WON)),
        table(trial_id=TRIAL),
        table(trial_id=FOUR),
        table(trial_id=LETTER[FOUR]),
        table(trial_id=ITEM, trial_index=TRIAL),
        table(trial_id=ITEM, trial_nr=TRIAL),
        PHASES,
        PHASES.assign(phase=np.where(LATE, "training", "pretest")),
        PHASES.assign(phase=np.where(LATE ^ (SUBJECT == 1), "training", "test")),
        table(choice=FOUR - 1),
        table(choice=FOUR - 2),
        table(choice=np.array([-10, 0, 10, 20])[FOUR - 1]),
        table(choice=np.where(TRIAL < 20 + 30 * SUBJECT, SIDE + 1, SIDE + 3)).eval(
            "good = choice > 2"
        ),
        table(reward_1=SIDE, reward_2=1 - SIDE),
        table(n_forced=TRIAL // 30, kind=np.where(LATE, "forced choice", "other")),
        table(choice=np.where(LATE, FOUR, SIDE + 1), reward=np.where(LATE, np.nan, WON)),
        table(file=ITEM),
        table(dataset="a", filename=SUBJECT),
        table(exp=FOUR),
        table(exp=TRIAL // 40, trial=TRIAL),
        table(choice=FOUR, previous=np.roll(FOUR, 1), best=1, copy=FOUR, other=FOUR % 4 + 1),
        table(choice=FOUR, move=10 * np.roll(FOUR, 1) + FOUR, layout="1|2|3|4"),
    ],
)
def test_sound_neighbours_are_read_as_they_stand(rows):
    trials = read_trials(rows)
    assert trials.n_subjects == 3
    assert [trials.options[i] for i in trials.choice] == rows["choice"].astype(str).tolist()
    assert_array_equal(trials.reward, rows["reward"])


@pytest.mark.parametrize("by", ["position", "block", "phase", "episode"])
def test_ids_may_come_back_with_each_trial_or_stage(by):
    rows = table(**{by: TRIAL if by == "position" else TRIAL // 25})[30:]
    mixed = read_trials(rows.sort_values([by, "subject"]))
    assert_array_equal(mixed.table.sort_values("subject", kind="stable")["reward"], rows["reward"])


def test_stacked_tables_are_not_divided_by_guesswork():
    with pytest.raises(DataError, match="add an experiment column"):
        read_trials(pd.concat([BASE, BASE]), same_id="different_people")
    assert read_trials(stacked("wave"), columns={"experiment": "wave"}).n_subjects == 6


@pytest.mark.parametrize("placeholder", [-999, -1, 0, 999])
def test_a_placeholder_for_unshown_rewards_is_no_outcome(placeholder):
    rows = table(reward=np.where(LATE, placeholder, WON), feedback=~LATE)
    assert_array_equal(read_trials(rows).reward, np.where(LATE, np.nan, WON))


def test_a_penalty_is_taken_from_a_gain():
    trials = read_trials(table(reward=None, gain=100, penalty=250 * LOST))
    assert_array_equal(trials.reward, 100 - 250 * LOST)


def test_the_order_of_phases_is_noted_or_follows_their_numbers():
    assert "rows' order: training, test." in " ".join(read_trials(PHASES).notes)
    for first, second in [("1_train", "2_test"), ("run 9", "run 10")]:
        rows = PHASES.assign(phase=np.where(LATE, second, first)).iloc[100 * SUBJECT + ITEM]
        assert_array_equal(read_trials(rows).reward, WON)


def test_exp_is_the_experiment_where_tables_are_stacked():
    numbered = stacked("exp").assign(trial=np.tile(TRIAL, 2)).sample(frac=1, random_state=0)
    assert read_trials(stacked("exp")).n_subjects == read_trials(numbered).n_subjects == 6


@pytest.mark.parametrize("spelling", ["reward_{}", "reward_{}.0", "Reward {}"])
def test_outcome_columns_name_options_that_no_one_chose(spelling):
    expected = np.tile([10, 20, 30], (N, 1))
    expected[np.arange(N), SIDE] = WON
    outcomes = {spelling.format(option): expected[:, option - 1] for option in (1, 2, 3)}
    trials = read_trials(table(choice=SIDE + 1.0, reward_total=7, **outcomes))
    assert trials.options == ("1", "2", "3")
    assert_array_equal(trials.outcomes, expected)
    assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint


def test_a_starter_study_keeps_a_known_layout(tmp_path):
    table(reward=None, outcome=WON, bluePunish=5, orangePunish=7).to_csv(tmp_path / "a.csv")
    (tmp_path / "s.toml").write_text(starter_study(tmp_path / "a.csv", tmp_path))
    assert_array_equal(read_trials(tmp_path / "s.toml").reward, -WON)


@pytest.mark.parametrize(
    "rows", [table(loss=250 * LOST), table(trial_id=ITEM), table(exp=TRIAL // 40)]
)
def test_a_starter_study_does_not_silence_a_caution(rows, tmp_path):
    rows.to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "s.toml").write_text(starter_study(tmp_path / "a.csv", tmp_path))
    with pytest.raises(DataError, match="set columns"):
        read_trials(tmp_path / "s.toml")
