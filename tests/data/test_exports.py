"""Simulated sessions, written as experiment software writes them, give the trials they hold."""

import ast
import json
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bayesrl import DataError, read_trials
from bayesrl.data.response_times import recorded_times, time_column

HTML = '\n  <div style="float: left; width: 9em"><p>Press F, or J</p></div>' * 3


def session(seed=0, keys=("f", "j")):
    """Give 20 trials' keys, rewards and times, of which one trial is missed."""
    rng = np.random.default_rng(seed)
    trials = [(keys[i % 2], int(rng.integers(2)), 400 + i) for i in range(19)] + [(None,) * 3]
    return [trials[i] for i in rng.permutation(20)]


def assert_holds(trials, played):
    assert [[*trials.options, None][i] for i in trials.choice] == [
        key if key is None else str(key) for key, _, _ in played
    ]
    assert_array_equal(trials.reward, np.array([x for _, x, _ in played], float))
    assert_array_equal(trials.table["rt"], np.array([x for _, _, x in played], float))


def jspsych(played, go_on, tagged=True, paid_on=("choice",), task="choice"):
    rows = [{"response": go_on, "rt": 900, "stimulus": "<p>Welcome, all</p>"}]
    for key, reward, rt in played:
        for name, response in [("fixation", None), ("choice", key), ("feedback", go_on)]:
            row = {"response": response, "rt": rt, "stimulus": HTML}
            row |= {"task": task if name == "choice" else name} if tagged else {}
            rows.append(row | ({"reward": reward} if name in paid_on else {}))
    return [*rows, {"response": {"Q0": "fine"}, "trial_type": "survey-text"}]


def save(rows, path):
    rows = [
        {"trial_type": "html-response", "trial_index": i, "time_elapsed": 700 * i} | row
        for i, row in enumerate(rows)
    ]
    if path.suffix == ".csv":
        spelt = [
            {k: x if isinstance(x, str) else json.dumps(x) for k, x in r.items()} for r in rows
        ]
        pd.DataFrame(spelt).to_csv(path, index=False, quoting=1)
    else:
        path.write_text(json.dumps(rows))
    return path


def as_told(source, setting, message="may be no trial"):
    """Read data that are refused, with the setting that the message gives."""
    with pytest.raises(DataError, match=message) as refusal:
        read_trials(source)
    line = re.search(rf'{setting} = (\{{.*?\}}(?=\.)|\[.*?\]|".*?")', str(refusal.value))[0]
    return read_trials(source, **tomllib.loads(line))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


@settings(max_examples=10)
@given(
    name=st.sampled_from(["p1.csv", "p1.json", "p1.txt"]),
    seed=st.integers(0, 99),
    keys=st.sampled_from([(0, 1, 0), ("f", "j", " "), ("f", "j", None), ("f", "j", "f")]),
)
def test_only_the_choice_screens_of_jspsych_are_trials(folder, name, seed, keys):
    played = session(seed, keys)
    trials = read_trials(save(jspsych(played, keys[2]), folder / name))
    assert_holds(trials, played)
    assert trials.subjects.tolist() == ["p1"]
    assert read_trials(trials.to_frame()).fingerprint == trials.fingerprint


@pytest.mark.parametrize("name", ["p1.csv", "p1.json"])
@pytest.mark.parametrize("paid_on", [("feedback",), ("choice", "feedback")])
def test_a_reward_on_the_feedback_screen_belongs_to_the_choice(folder, name, paid_on):
    played = session(keys=(0, 1))
    assert_holds(as_told(save(jspsych(played, 0, paid_on=paid_on), folder / name), "keep"), played)


def test_untagged_screens_are_told_apart_only_where_that_is_safe(folder):
    answered = [trial for trial in session(keys=(0, 1)) if trial[0] is not None]
    assert_holds(read_trials(save(jspsych(answered, " ", False), folder / "a.csv")), answered)
    path = save(jspsych(answered, 0, False), folder / "a.csv")
    assert_holds(as_told(path, "drop"), answered)
    with pytest.raises(DataError, match="may be no trial"):
        read_trials(path, keep={"subject": "a", "trial_type": "html-response", "rt": {"min": 0}})


def test_practice_and_unpaid_choices_are_neither_lost_nor_counted_unasked(folder):
    played, main = session(), jspsych(session(), " ")
    practice = save(jspsych(session(1), " ", task="practice") + main, folder / "a.json")
    assert_holds(as_told(practice, "keep"), played)
    assert len(read_trials(practice, keep={"task": ["practice", "choice"]})) == 40
    test = save(main + jspsych(played, " ", paid_on=(), task="test"), folder / "a.json")
    assert_holds(as_told(test, "keep"), played + [(key, None, rt) for key, _, rt in played])


def test_the_space_bar_is_a_key(folder):
    played = session(keys=(" ", "j"))
    trials = read_trials(save(jspsych(played, None), folder / "a.csv"))
    assert (trials.options, trials.n_choices.tolist()) == (("j", "space"), [19])


@pytest.mark.parametrize("cell", ['["A","B"]', "['A', 'B']", '[ "A", "B" ]'])
def test_a_list_in_a_cell_is_an_offer(cell):
    table = pd.DataFrame({"id": 1, "offered": [cell, "[1, 2]"], "choice": ["B", "1"], "reward": 1})
    assert read_trials(table).offer_labels == ["|".join(ast.literal_eval(cell.strip())), "1|2"]


def psychopy(played, loop="trials"):
    rows = [{"intro.keys": "space", "intro.rt": 3}]
    for i, (key, reward, rt) in enumerate(played):
        keys = {"pick.keys": str(key and [key]), "pick.rt": rt and [rt], "next.rt": 1}
        rows.append({f"{loop}.thisN": i, "reward": reward} | keys)
    return pd.DataFrame(rows).assign(participant="007", expName="bandit")


def test_psychopy(tmp_path):
    played, path = session(), tmp_path / "a.csv"
    psychopy(played).to_csv(path, index=False, encoding="utf-8-sig")
    assert_holds(read_trials(path), played)
    pd.concat([psychopy(session(1), "practice"), psychopy(played)]).to_csv(path, index=False)
    assert_holds(as_told(path, "keep"), played)


def test_several_keys_are_no_option():
    table = psychopy(session())
    table.loc[1:2, "pick.keys"] = "['f', 'j']"
    trials = read_trials(table)
    assert (trials.options, trials.choice[:2].tolist()) == (("f", "j"), [-1, -1])
    assert "2 rows with several keys" in " ".join(trials.notes)
    codes = {"choice": {"f": "F", "j": "J", "['f', 'j']": "J"}}
    assert read_trials(table, codes=codes).choice[:2].tolist() == [1, 1]
    with pytest.raises(DataError, match=r"'pick\.keys' and 'rate\.keys' could each be the choice"):
        read_trials(table.assign(**{"rate.keys": "1"}))


@pytest.mark.parametrize("column", ["Zone Type", "Response Type"])
def test_gorilla(tmp_path, column):
    played, rows = session(), [("BEGIN TASK", "", "", "", "")]
    for i, (key, reward, rt) in enumerate(played, 1):
        rows += [(i, "fixation", "", 500, ""), (i, "response", key, rt, reward)]
        rows += [(i, "continue", "Next", 300, reward)]
    names = ["Trial Number", column, "Response", "Reaction Time", "reward"]
    table = pd.DataFrame(rows, columns=names).assign(**{"Participant Private ID": 901})
    (tmp_path / "a.csv").write_text(table.to_csv(index_label="Event Index") + "END OF FILE\n")
    assert_holds(as_told(tmp_path / "a.csv", "keep"), played)
    table.loc[table[column] == "continue", "reward"] = ""
    (tmp_path / "a.csv").write_text(table.to_csv(index_label="Event Index") + "END OF FILE\n")
    assert_holds(read_trials(tmp_path / "a.csv"), played)


def test_opensesame():
    played = session()
    table = pd.DataFrame(played, columns=["response", "reward", "response_time"])
    table = table.fillna({"response": "None"}).assign(subject_nr=3, response_time_rating=1)
    assert_holds(read_trials(table.assign(practice="no")), played)
    both = pd.concat([table[:5].assign(practice="yes"), table.assign(practice="no")])
    assert_holds(as_told(both, "keep"), played)


def write_bids(root, *names):
    rows = [
        x
        for key, r, rt in session()
        for x in [("choice", key, None, rt), ("outcome", None, r, None)]
    ]
    table = pd.DataFrame(rows, columns=["trial_type", "response", "reward", "response_time"])
    for name in names:
        (folder := root / name.split("_")[0] / "func").mkdir(parents=True, exist_ok=True)
        events = table.assign(onset=table.index * 2.5, duration=1)
        events.to_csv(folder / f"{name}_events.tsv", sep="\t", index=False, na_rep="n/a")


def test_bids(tmp_path):
    write_bids(tmp_path, *(f"sub-0{i}_task-a_run-{run}" for i in (1, 2) for run in (2, 10)))
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-02\tn/a\nsub-01\t31\n")
    trials = read_trials(tmp_path)
    assert_holds(trials, session() * 4)
    assert (trials.subjects.tolist(), trials.new_episode.sum()) == (["01", "02"], 2)
    assert_array_equal(
        trials.table[["run", "age"]][::20], [[2, 31], [10, 31], [2, np.nan], [10, np.nan]]
    )
    assert read_trials(tmp_path, blocks="new_episode").new_episode.sum() == 4
    assert "age" not in read_trials(tmp_path, people="").table
    write_bids(tmp_path, "sub-01_task-b")
    with pytest.raises(DataError, match="several tasks") as refusal:
        read_trials(tmp_path)
    assert read_trials(str(refusal.value).split('"')[1]).fingerprint == trials.fingerprint


def test_bids_sessions_are_not_joined_unasked(tmp_path, settled):
    write_bids(tmp_path, "sub-01_ses-pre_task-a", "sub-01_ses-post_task-a")
    trials = settled(read_trials, tmp_path, "more than one file", {"same_id": "new_episode"})
    assert trials.table["session"][trials.new_episode].tolist() == ["pre", "post"]


def test_any_column_can_be_the_response_time(read):
    table = read("id,choice,reward,rt,t / 1,A,1,9,0.5 / 1,B,0,8,", columns={"rt": "t"}).table
    assert_array_equal(table[["rt", "original_rt"]], [[0.5, 9], [np.nan, 8]])


def screens(played, *kinds):
    """Give each trial a row for each kind, which is a function of its key and reward."""
    return [{"rt": rt} | kind(key, reward) for key, reward, rt in played for kind in kinds]


def choice(key, reward):
    return {"task": "choice", "response": key, "reward": reward}


def unpaid(key, reward):
    return choice(key, None)


def feedback(key, reward):
    return {"task": "feedback", "reward": reward}


@pytest.mark.parametrize(
    "kinds",
    [
        [lambda k, r: choice(k, r) | {"choice": k}, lambda k, r: feedback(k, r) | {"choice": k}],
        [lambda k, r: unpaid(k, r) | {"choice": k}, lambda k, r: feedback(k, r) | {"choice": k}],
        [choice, lambda k, r: {"task": "mood", "response": str(k).upper(), "reward": r}],
        [unpaid, lambda k, r: feedback(k, r) | {"response": "enter" if r else " "}],
        [unpaid, lambda k, r: {"task": "rating", "response": "fj"[bool(r)]}, feedback],
    ],
)
def test_a_second_screen_of_a_trial_is_no_second_choice(folder, kinds):
    assert_holds(as_told(save(screens(session(), *kinds), folder / "a.json"), "keep"), session())


@pytest.mark.parametrize("tag", ["block", "blockName", "condition", "trial_id"])
def test_practice_is_found_in_any_column_of_periods(folder, tag):
    rows = [row | {tag: "practice"} for row in screens(session(1), unpaid, feedback)]
    rows += [row | {tag: "main"} for row in screens(session(), unpaid, feedback)]
    assert_holds(as_told(save(rows, folder / "a.json"), "keep"), session())


def test_choices_on_other_keys_are_not_lost(folder):
    test = screens(session(1, "dk"), lambda key, _: {"task": "test", "response": key})
    trials = as_told(save(screens(session(), choice) + test, folder / "a.json"), "keep")
    assert (len(trials), trials.options) == (40, ("d", "f", "j", "k"))


def test_a_reward_on_another_row_goes_to_its_own_choice(folder):
    played, path = session(), folder / "a.json"
    assert_holds(read_trials(save(screens(played, unpaid, feedback), path)), played)
    early = save(screens(played, lambda _, r: {"task": "cue", "reward": r}, unpaid), path)
    with pytest.raises(DataError, match='reward_from = "previous"'):
        read_trials(early)
    assert_holds(read_trials(early, reward_from="previous"), played)
    made = [trial for trial in played if trial[0]]
    kinds = [lambda k, _: choice(k, 0), lambda k, r: feedback(k, r) | {"reward_f": r}]
    assert_holds(trials := read_trials(save(screens(made, *kinds), path)), made)
    assert_array_equal(trials.table["reward_f"], trials.reward)
    played = [("f", None, 400), ("j", 1, 90), ("j", 0, 400), ("f", 1, 400)]
    trials = read_trials(save(screens(played, unpaid, feedback), path), keep={"rt": {"min": 200}})
    assert_holds(trials, played[:1] + played[2:])


@pytest.mark.parametrize("keep", [{}, {"trial_type": "html-response"}])
def test_the_stimulus_tells_untagged_screens_apart(folder, keep):
    kinds = (
        lambda k, r: {"stimulus": "+"},
        lambda k, r: {"stimulus": "pick", "response": k},
        lambda k, r: {"stimulus": "result", "reward": r},
    )
    rows = [{"stimulus": "Welcome", "response": " "}, *screens(session(), *kinds)]
    if keep:  # it does not tell the Welcome screen from a choice
        rows.insert(0, {"trial_type": "preload"})
    trials = read_trials(save(rows, folder / "a.json"), keep=keep)
    assert_holds(trials, session())
    assert "no choice: 'space'" in " ".join(trials.notes)


def test_a_total_is_no_reward_and_a_well_learnt_cue_no_continue_button(folder):
    played, path = [*session(), ("f", None, 400)], folder / "a.json"
    rows = [*screens(played, unpaid, feedback), {"task": "end", "reward": 25}]
    assert_holds(read_trials(save(rows, path)), played)
    easy = [("f", 1, 400)] * 10
    save(screens(played, choice) + screens(easy, lambda k, r: choice(k, r) | {"task": "a"}), path)
    with pytest.raises(DataError, match="well-learnt cue or a Continue"):
        read_trials(path)
    assert_holds(read_trials(path, keep={"task": ["choice", "a"]}), played + easy)


def test_several_people_in_one_jspsych_file(folder):
    rows = screens(session(), choice)
    rows = [row | {"run_id": run, "trial_index": i} for run in "ab" for i, row in enumerate(rows)]
    trials = as_told(save(rows, folder / "a.json"), "columns.subject", "several people")
    assert trials.subjects.tolist() == ["a", "b"]


def test_a_second_component_of_psychopy():
    second = psychopy(session(1), "more").rename(columns=lambda x: x.replace("pick", "pick_2"))
    table = pd.concat([psychopy(session()), second])
    assert_holds(as_told(table, "columns.choice", "different rows"), session() + session(1))


def test_psychopy_s_short_names_copies_and_broken_off_files(tmp_path):
    table = pd.concat([psychopy(session(1), "prac"), psychopy(session())])
    table.assign(**{"trials.pick.keys": table["pick.keys"]}).to_csv(tmp_path / "a.csv", index=False)
    psychopy([]).assign(participant=8).to_csv(tmp_path / "b.csv", index=False)
    assert_holds(trials := as_told(tmp_path, "keep"), session())
    assert "b.csv has no trials" in " ".join(trials.notes)


def test_opensesame_s_response_may_be_a_later_screen_s():
    table = pd.DataFrame(session(), columns=["response_pick", "reward", "response_time_pick"])
    table = table.assign(subject_nr=3, response=table.index % 5, response_time=222)
    assert_holds(as_told(table, "columns.choice", "could each be"), session())
    table = table.rename(columns={"response_pick": "choice"})
    assert time_column(read_trials(table)) is None


def test_only_the_choice_s_own_time_is_copied(folder):
    table = psychopy(session())
    table.loc[1, "pick.rt"] = "[0.1, 0.6]"
    assert np.isnan(read_trials(table).table["rt"].iloc[0])
    table = table.rename(columns={"pick.keys": "choice"}).drop(columns="pick.rt")
    assert time_column(read_trials(table.assign(**{"next.keys": "space"}))) is None
    rows = screens(session(), unpaid, lambda k, r: feedback(k, r) | {"choice": k})
    assert time_column(read_trials(save(rows, folder / "a.json"))) is None


def test_times_that_may_have_thousands(read):
    text = "id;choice;reward;rt / 1;A;1;669 / 1;B;0;1.464"
    with pytest.raises(DataError, match="fraction or thousands"):
        recorded_times(read(text))
    assert recorded_times(read(text, decimal=",")).tolist() == [669, 1464]


def test_gorilla_s_timeouts_are_missed_trials():
    rows = []
    for key, reward, rt in session():
        rows += [("pick", "keyboard" if key else "timelimit", key, rt, reward)]
        rows += [("result", "timelimit", None, 900, None)]
    names = ["Screen Name", "Zone Type", "Response", "Reaction Time", "reward"]
    table = pd.DataFrame(rows, columns=names).assign(**{"Participant Private ID": 1})
    assert_holds(read_trials(table.rename_axis("Event Index")), session())


def test_a_plain_table_with_onsets_keeps_its_missed_trials():
    table = pd.DataFrame({"id": 1, "choice": ["A", "B", None, None, None], "reward": 1})
    table = table.assign(onset=range(5), duration=1)
    assert len(read_trials(table)) == len(read_trials(table.assign(trial_type="gain"))) == 5


def test_bids_goes_by_onset_and_run(tmp_path):
    for name, options in [("beh/sub-1_run-2", "CD"), ("func/sub-1_run-1", "AB")]:
        (path := tmp_path / f"sub-1/{name}_events.tsv").parent.mkdir(parents=True)
        table = pd.DataFrame({"onset": [10, 9], "duration": 1, "choice": [*options], "reward": 1})
        table.to_csv(path, sep="\t", index=False)
    assert read_trials(tmp_path).table["choice"].tolist() == [*"BADC"]


def test_a_paid_none_may_be_a_choice_to_withhold():
    table = pd.DataFrame({"id": 1, "choice": ["f", "j", "None", "None"], "reward": [1, 0, 1, 0]})
    assert as_told(table, "codes.choice", "rewards that vary").options == ("f", "j", "nogo")
    assert as_told(table, "missed", "rewards that vary").options == ("f", "j")
