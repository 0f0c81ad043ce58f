"""Settings that map a lab's layout onto the trial table, and the refusals that ask for them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bayesrl.data.read import read_trials
from bayesrl.errors import DataError

CLEAN = "subject,offered,choice,reward / 1,A|B,B,5 / 1,C|A,C,-2 / 1,A|B,, / 1,B|C,C,0"
SIDES = {"offered": ["l", "r"]}


@pytest.mark.parametrize(
    ("lines", "settings"),
    [
        (
            "who,pair,key,won / 1,1,2,5 / 1,2,3,-2 / 1,1,0,x / 1,3,3,0",
            {
                "columns": {"subject": "who", "offered": 2, "choice": "KEY", "reward": "won"},
                "codes": {
                    "choice": {1: "A", 2: "B", 3: "C"},
                    "offered": {1: "A|B", 2: "C|A", 3: "B|C"},
                },
                "missed": 0,
            },
        ),
        ("id,l,r,choice,reward / 1,A,B,B,5 / 1,C,A,C,-2 / 1,A,B,, / 1,B,C,C,0", {"columns": SIDES}),
        (
            "id,l,r,choice,reward / 1,A,B,j,5 / 1,C,A,F,-2 / 1,A,B,None, / 1,B,C,j,0",
            {"columns": SIDES, "positions": ["f", "j"]},
        ),
        (
            "id,l,r,ok,reward / 1,A,B,False,5 / 1,C,A,True,-2 / 1,A,B,, / 1,B,C,False,0",
            {"columns": SIDES | {"choice": "ok"}, "positions": [1, 0]},
        ),
        ("id,offered,choice,gain,loss / 1,A|B,B,5, / 1,C|A,C,1,3 / 1,A|B,,, / 1,B|C,C,2,2", {}),
        ("id,offered,choice,gain,loss / 1,A|B,B,5,0 / 1,C|A,C,1,-3 / 1,A|B,,, / 1,B|C,C,0,0", {}),
        (
            "id,offered,choice,reward / 1,A|B,B,win / 1,C|A,C,-2 / 1,A|B,,-99 / 1,B|C,C,0",
            {"codes": {"reward": {"win": 5, -99: ""}}},
        ),
        (
            "id,kind,rt,offered,choice,reward / 1,text,9,,space, / 1,Task,1,A|B,B,5"
            " / 2,task,1,A|B,A,1 / 1,task,2,C|A,C,-2 / 1,task,0.01,A|B,A,1 / 1,task,,A|B,,"
            " / 1,task,3,B|C,C,0 / 1,task,4,B|C,B,1",
            {
                "keep": {"kind": "task"},
                "drop": {"subject": [2], "rt": {"max": 0.1}},
                "drop_where": [{"offered": "B|C", "choice": "B"}],
            },
        ),
    ],
)
def test_layouts_give_the_clean_trials(read, lines, settings):
    trials = read(lines, **settings)
    assert trials.fingerprint == read(CLEAN).fingerprint
    assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint


@pytest.mark.parametrize(
    ("lines", "columns"),
    [
        ("reward,reward_A,Reward_b,reward_C / 1,A,B,A,1,,2, / 1,C,A,A,4,,,3", {}),
        ("reward,other / 1,A,B,A,1,2 / 1,C,A,A,4,3", {"forgone": "other"}),
        ("x,y / 1,A,B,A,1,2 / 1,C,A,A,3,4", {"outcomes": ["x", "y"]}),
    ],
)
def test_forgone_outcomes(read, lines, columns):
    trials = read("id,l,r,choice," + lines, columns=SIDES | columns)
    assert_array_equal(trials.outcomes, [[1, 2, np.nan], [4, np.nan, 3]])
    assert trials.reward.tolist() == [1, 4]
    assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint


def test_forgone_outcomes_of_several_options(read):
    lines = "id,choice,outcome,x,y / 1,A,1,2,3 / 1,B,5,4,6 / 1,C,9,7,8"
    trials = read(lines, columns={"forgone": ["x", "y"]})
    assert_array_equal(trials.outcomes, np.arange(1, 10).reshape(3, 3))
    for columns in ({"forgone": "x"}, {"outcomes": ["outcome", "x", "y"]}):
        with pytest.raises(DataError, match=r"columns\.forgone a column for each other option"):
            read(lines, columns=columns)


def test_forgone_outcomes_can_be_hidden_and_rewards_multiplied(read):
    lines = "id,phase,stake,choice,reward,other / 1,full,5,A,1,2 / 1,partial,-1,B,3,4"
    columns = {"forgone": "other", "multiplier": "stake"}
    trials = read(lines, columns=columns, no_forgone={"phase": "partial"})
    assert_array_equal(trials.outcomes, [[5, 10], [np.nan, -3]])
    assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint
    with pytest.raises(DataError, match="row 3: a blank leaves a reward without its multiplier"):
        read(lines.replace("-1", ""), columns=columns)


def test_a_choice_can_be_a_position_in_one_phase_only(read):
    lines = "id,phase,offered,choice,reward / 1,a,C|A,1,1 / 1,a,B|C,3,0 / 1,b,C|A,1,1 / 1,b,A|B,0,0"
    settings = {"positions": [1, 0], "positions_where": {"phase": "b"}}
    trials = read(lines, codes={"choice": {1: "A", 2: "B", 3: "C"}}, **settings)
    assert trials.table["choice"].tolist() == list("ACCB")


@pytest.mark.parametrize(("paid", "options"), [((0, 1), (".", "x", "z")), (("", ""), ("x", "z"))])
def test_a_full_stop_is_a_key_where_it_is_paid(read, paid, options):
    assert (
        read("id,choice,reward / 1,z,1 / 1,x,0 / 1,.,{} / 1,.,{}".format(*paid)).options == options
    )


def test_what_is_left_out_is_noted(read):
    trials = read(
        "subject,phase,choice,reward / 1,practice,A,1 / 1,main,A,1 / 1,test,B,1"
        " / 2,main,, / Total,,7,3",
        drop={"phase": ["practice", "practise"]},
        no_feedback={"phase": "test"},
    )
    assert trials.subjects.tolist() == [1]
    assert_array_equal(trials.reward, [1, np.nan])
    for phrase in [
        "1 row where phase is practice",
        "practise, which no row",
        "no usable choice: 2",
        "1 row of totals",
    ]:
        assert phrase in " ".join(trials.notes)


def test_covariates_are_kept(read):
    table = read(
        "subject,choice,reward,age,drug,group / 1,A,1,30,none,Ctl / 1,B,0,NA,none,ctl"
        " / 1,B,0,2.5,NA,Ctl"
    ).table
    assert_array_equal(table["age"], [30, np.nan, 2.5])
    assert table["drug"].fillna("?").tolist() == ["none", "none", "?"]
    assert table["group"].tolist() == ["Ctl"] * 3


BLOCKS = "subject,block,trial,choice,reward / 1,1,1,A,1 / 1,1,2,B,0 / 1,2,1,B,2 / 1,2,2,A,3"
GROUPS = "subject,condition,trial,choice,reward / 1,x,1,A,1 / 1,x,2,B,0 / 1,y,1,B,2 / 1,y,2,A,3"
RARE = "subject,choice,reward" + " / 1,1,1 / 1,2,0 / 1,2,1" * 4 + " / 1,{},0"
SCREEN = "subject,stim_left,stim_right,choice,reward / 1,A,B,left,1 / 1,C,A,right,0"
MIRROR = "subject,choice,reward,feedback" + " / 1,A,1,1 / 1,B,0,0" * 5


@pytest.mark.parametrize(
    ("lines", "message", "answer", "result"),
    [
        (
            BLOCKS,
            "Does learning restart",
            {"blocks": "new_episode"},
            lambda t: t.new_episode.sum() == 2,
        ),
        (BLOCKS, 'blocks = "continue"', {"blocks": "continue"}, lambda t: t.new_episode.sum() == 1),
        (
            GROUPS,
            "more than one condition",
            {"same_id": "different_people"},
            lambda t: list(t.subjects) == ["x/1", "y/1"],
        ),
        (
            GROUPS,
            "new_episode",
            {"same_id": "new_episode"},
            lambda t: list(t.new_episode) == [1, 0, 1, 0],
        ),
        (GROUPS, "continue", {"same_id": "continue"}, lambda t: list(t.reward) == [1, 0, 2, 3]),
        (
            "subject,condition,choice,reward / 1,x,A,1 / 2,x,B,0 / 1,y,B,2 / 2,y,A,3",
            "subject 1 appears",
            {"columns": {"subject": ["condition", "subject"]}},
            lambda t: t.n_subjects == 4,
        ),
        (
            BLOCKS.replace("block", "z"),
            "row 4.*already has",
            {"columns": {"trial": ""}},
            lambda t: len(t) == 4,
        ),
        (
            "subject,choice,reward,outcome / 1,A,1,5 / 1,B,0,6",
            "'reward' and 'outcome' could each",
            {"columns": {"reward": "outcome"}},
            lambda t: list(t.reward) == [5, 6],
        ),
        *[
            (
                RARE.format(code),
                f"row 14: '{code}' is never rewarded",
                {"missed": code},
                lambda t: t.choice[-1] == -1,
            )
            for code in (0, -1, 999, "timeout")
        ],
        (RARE.format(0), "list them all", {"options": [0, 1, 2]}, lambda t: t.choice[-1] == 0),
        (
            SCREEN,
            "screen positions",
            {"columns": {"offered": ["stim_left", "stim_right"]}, "positions": ["left", "right"]},
            lambda t: list(t.choice) == [0, 0],
        ),
        (
            SCREEN,
            "always on offer",
            {"columns": {"offered": ""}},
            lambda t: t.options == ("left", "right"),
        ),
        (
            "subject,offered,choice,reward / 1,1|2,1,1 / 1,3|4,2,0",
            r"column 'choice', row 3: '2' was not on offer \(3\|4\).*positions",
            {"positions": [1, 2]},
            lambda t: list(t.choice) == [0, 3],
        ),
        (MIRROR, "may be the outcome", {"columns": {"feedback": ""}}, lambda t: t.reward[1] == 0),
        (
            "subject,choice,reward / s1,A,1 / S1,B,0",
            "only in case",
            {"match_case": False},
            lambda t: t.n_subjects == 1,
        ),
        (
            "subject,choice,reward / 1,A,1",
            "only one option",
            {"options": ["A", "B"]},
            lambda t: t.n_options == 2,
        ),
    ],
)
def test_ambiguity_is_refused_until_settled(settled, read, lines, message, answer, result):
    assert result(settled(read, lines, message, answer))


@pytest.mark.parametrize(
    "columns",
    [
        {"choice": [0, 1, 2] * 4, "reward": [0, 1, 1] * 4},
        {"choice": [0] + [1] * 11},
        {"choice": [-1, 1] * 6},
        {"choice": ["C"] + ["A", "B"] * 5 + ["A"]},
        {"choice": [0] + [1, 2] * 5 + [1], "offered": "0|1|2"},
        {"choice": ["-", "+"] * 6, "offered": "+|-"},
        {"choice": ["a", "A"] * 6, "offered": "a|A"},
        {"block": np.repeat([1, 2, 3], 4)},
        {"block": np.repeat([1, 2, 3], 4), "episode": 1, "trial": [1, 2, 3, 4] * 3},
        {"episode": np.repeat(["z", "y"], 6), "trial": [*range(6)] * 2},
        {"phase": np.repeat(["training", "test"], 6), "trial": [*range(6)] * 2},
        {"condition": np.repeat(["x", "y"], 6)},
        {"condition": ["x", "y"] * 6, "trial": range(12)},
        {"group": np.repeat(["x", "y"], 6), "episode": np.repeat([1, 2], 6)},
        {"response": ["f", "j"] * 6, "outcome": ["lose", "win"] * 6, "id": range(12)},
        {"stim_left": ["A", "B"] * 6, "stim_right": ["B", "A"] * 6},
    ],
)
def test_sound_tables_are_read_as_they_stand(columns):
    table = pd.DataFrame({"subject": 1, "choice": ["A", "B"] * 6, "reward": [0, 1] * 6} | columns)
    trials = read_trials(table)
    assert [trials.options[i] for i in trials.choice] == table["choice"].astype(str).tolist()
    assert trials.reward.tolist() == table["reward"].tolist()


def test_shuffled_blocks_are_put_in_order():
    table = pd.DataFrame(
        {"subject": 1, "block": np.repeat(range(1, 12), 3), "trial": [1, 2, 3] * 11}
    )
    table = table.assign(choice=table.index % 2, reward=table.index)
    for rows in (table.sample(frac=1, random_state=0), table.sort_values(["trial", "block"])):
        assert read_trials(rows, blocks="continue").reward.tolist() == list(range(33))
    with pytest.raises(DataError, match="which phase came first"):
        read_trials(table.assign(phase=["abcdefghijkl"[b] for b in table.pop("block")])[::-1])


def test_trial_numbers_tell_whether_ids_in_two_cases_are_one(read):
    lines = "subject,trial,choice,reward / s1,1,A,1 / S1,{},B,0 / S1,3,B,0"
    assert read(lines.format(2)).subjects.tolist() == ["S1"]
    assert read(lines.format(1)).subjects.tolist() == ["s1", "S1"]


@pytest.mark.parametrize(
    ("lines", "settings", "message"),
    [
        ("subject,choice,pay / 1,A,1", {}, "data.csv has no reward column.*'pay'"),
        (CLEAN, {"columns": {"reward": "rewrd"}}, "no column 'rewrd'. Did you mean 'reward'"),
        (CLEAN, {"columns": {"chioce": "choice"}}, "Did you mean 'choice'"),
        (CLEAN, {"mised": [0]}, "Did you mean 'missed'"),
        (CLEAN, {"blocks": "yes"}, "blocks: Input should be"),
        (CLEAN, {"blocks": "continue"}, "no block column"),
        (CLEAN, {"codes": {"choice": {"B": "B"}}}, "row 3.*not among the codes"),
        (CLEAN, {"keep": {"subject": "__import__('os')"}}, "no row is left"),
        (CLEAN + " / ,A|B,A,1", {}, "row 6: a blank is not an id"),
        *[(f"{CLEAN} / {x},A|B,A,1", {}, f"'{x}' is not an id") for x in ("NaN", "n/a", "#REF!")],
        (CLEAN, {"columns": {"reward": "zzz"}}, "The columns are: subject, offered"),
        (BLOCKS + " / 1,2,,A,1", {}, "row 6: a blank is not a trial number"),
        ("id,episode,choice,reward / 1,1,A,1 / 1,,B,0", {}, "row 3: a blank leaves the episode"),
        ("id,choice,gain,loss / 1,A,1,-1 / 1,B,0,1", {}, "row 3: '1' is positive"),
    ],
)
def test_mistakes_are_named(read, lines, settings, message):
    with pytest.raises(DataError, match=message):
        read(lines, **settings)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (np.arange(30_000) / 7, "more than 500 options"),
        (np.arange(100) * 7 + 300, "like a reaction time"),
        (np.arange(100_001) % 2, "the limit is 100,000"),
    ],
)
def test_limits(choice, message):
    with pytest.raises(DataError, match=message):
        read_trials(pd.DataFrame({"subject": 1, "choice": choice, "reward": 1}))


def test_an_id_mistyped_on_one_row_is_named(read):
    clean = "subject,choice,reward" + "".join(f" / {x},A,1 / {x},B,0" * 6 for x in (1, 2))
    assert "very few" not in " ".join(read(clean).notes)
    assert "check their ids: 22." in " ".join(read(f"{clean} / 22,A,1").notes)
