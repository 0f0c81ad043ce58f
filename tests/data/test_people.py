"""A table with a row a person is joined to the trials by id."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bayesrl import DataError, read_trials, starter_study

TRIALS = pd.DataFrame({"subject": ["007", "s2", "S3"] * 2, "choice": list("AAABBB"), "reward": 1})


@pytest.fixture(scope="module")
def join(tmp_path_factory):
    path = tmp_path_factory.mktemp("people") / "people.csv"

    def read(lines, trials=TRIALS, entry=None, **settings):
        path.write_text(lines.replace(" / ", "\n"))
        return read_trials(trials, people={"path": str(path)} | (entry or {}), **settings)

    return read


@settings(max_examples=5)
@given(rows=st.permutations(["7;1,5;x", "S2;2;y", "s3;NA;x", "other;9;z", ";;"]))
def test_each_person_gets_their_own_row(join, rows):
    trials = join(" / ".join(["Participant;score;group", *rows]))
    assert_array_equal(trials.table["score"], np.repeat([1.5, 2, np.nan], 2))
    assert trials.table["group"].tolist() == list("xxyyxx")
    assert trials.fingerprint == read_trials(TRIALS).fingerprint


def test_its_columns_filter_rows_and_take_no_role(join):
    trials = join("id,group,reward,phase / 007,a,5,x / s2,b,6,y", drop={"group": "b"})
    assert trials.subjects.tolist() == ["007", "S3"]
    assert trials.reward.tolist() == [1] * 4
    assert_array_equal(trials.table["people_reward"], [5, 5, np.nan, np.nan])
    assert "no row for S3" in " ".join(trials.notes)


def test_ids_that_differ_only_in_zeros_stay_apart(join):
    trials = TRIALS.replace({"s2": "7"})
    assert_array_equal(join("id,x / 7,1", trials).table["x"][::2], [np.nan, 1, np.nan])


def test_ids_that_repeat_need_the_experiment(join):
    both = pd.concat([TRIALS.assign(experiment=1), TRIALS.assign(experiment=2)])
    with pytest.raises(DataError, match="an id is not enough"):
        join("id,x / 007,1", both)
    trials = join("id,exp,x / 007,2,5 / 007,1,4", both)
    assert trials.table["x"].dropna().tolist() == [4, 4, 5, 5]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("id,x / s2,1 / s2,2", "people.csv, column 'id', row 3: 's2' is an id that an earlier"),
        ("id,x / a,1", r"none of its ids \(a\)"),
        ("code,x / s2,1", "people.id"),
    ],
)
def test_mistakes_are_named(join, lines, message):
    with pytest.raises(DataError, match=message):
        join(lines)
    assert join("code,x / s2,1", entry={"id": "code"}).table["x"].sum() == 2


def test_it_may_lie_among_the_data_and_goes_into_a_starter(tmp_path):
    TRIALS.to_csv(tmp_path / "trials.csv", index=False)
    (tmp_path / "q.csv").write_text("id,x\ns2,1\n")
    (study := tmp_path / "studies").mkdir()
    (study / "s.toml").write_text(starter_study(tmp_path, study, people=tmp_path / "q.csv"))
    assert read_trials(study / "s.toml").table["x"].sum() == 2


def test_a_person_s_mean_time_is_no_trial_s(join):
    assert "rt" not in join("id,rt / s2,400").table
