import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from bayesrl.data.describe import describe
from bayesrl.data.read import read_trials
from bayesrl.data.storage import trials_from_dataset, trials_to_dataset
from bayesrl.data.trials import Trials
from bayesrl.errors import DataError

nan = np.nan


@pytest.fixture
def table():
    return pd.DataFrame(
        [
            (9, 2, "o10|o2", "o2", 1.0, 1, "a", 5.0),
            (4, 1, "o2|o10", None, 3.0, 1, "a", 5.0),
            (9, 1, "o10|o2", "o10", 0.0, 1, "a", nan),
            (9, 3, None, "o1", 2.0, 0, "b", 5.0),
            (4, 2, "o1|o2", "o2", nan, 1, "a", 5.0),
            (9, 4, "o2|o1", "o1", -4.0, 1, "a", 6.0),
        ],
        columns=[
            "subject",
            "trial",
            "offered",
            "choice",
            "reward",
            "feedback",
            "episode",
            "reward_o10",
        ],
    )


def test_arrays_follow_the_trial_table(table):
    trials = read_trials(table)
    assert trials.subjects.tolist() == [9, 4]
    assert trials.options == ("o1", "o2", "o10")
    assert trials.table.index.tolist() == [2, 0, 3, 5, 1, 4]
    assert trials.offered_sets == ((2, 1), (0, 1, 2), (1, 0))
    assert_array_equal(trials.bounds, np.array([0, 4, 6], np.int64), strict=True)
    assert_array_equal(trials.choice, np.array([2, 1, 0, 0, -1, 1], np.int32), strict=True)
    assert_array_equal(trials.offered_set, np.array([0, 0, 1, 2, 0, 2], np.int32), strict=True)
    assert_array_equal(trials.reward, [0, 1, nan, -4, nan, nan])
    assert_array_equal(trials.new_episode, [1, 0, 1, 1, 1, 0])
    assert_array_equal(trials.n_choices, [4, 1])
    assert_array_equal(trials.subject_index, [0, 0, 0, 0, 1, 1])
    hidden = [nan] * 3
    assert_array_equal(
        trials.outcomes, [[nan, nan, 0], [nan, 1, 5], hidden, [-4, nan, 6], hidden, hidden]
    )
    assert read_trials(trials) is trials


def test_labels_gain_the_experiment_only_where_ids_repeat(table):
    apart = pd.concat(
        [table.assign(experiment=1), table.assign(experiment=2, subject=table.subject + 1)]
    )
    assert read_trials(apart).subjects.tolist() == [9, 4, 10, 5]
    trials = read_trials(pd.concat([table.assign(experiment=1), table.assign(experiment="x")]))
    assert trials.subjects.tolist() == ["1/9", "1/4", "x/9", "x/4"]
    second = trials.select(trials.table["experiment"] == "x")
    assert second.subjects.tolist() == ["x/9", "x/4"]
    assert read_trials(second.to_frame()).fingerprint == second.fingerprint


def test_a_dataframe_keeps_text_ids_and_is_not_changed(table):
    text = table.astype({"subject": "str"}).assign(site="1")
    before = text.copy()
    assert read_trials(text).subjects.tolist() == ["9", "4"]
    assert read_trials(text).table["site"].tolist() == ["1"] * 6
    pd.testing.assert_frame_equal(text, before)
    assert read_trials(table.set_index("subject")).fingerprint == read_trials(table).fingerprint


def test_select_keeps_options_and_episode_breaks(table):
    trials = read_trials(table)
    part = trials.select(np.array([1, 1, 0, 1, 0, 0], bool))
    assert (part.subjects.tolist(), part.options) == ([9], trials.options)
    assert_array_equal(part.new_episode, [1, 0, 1])
    assert read_trials(part.to_frame()).fingerprint == part.fingerprint
    with pytest.raises(DataError, match="True or False"):
        trials.select([0, 1])


@pytest.mark.parametrize(
    ("column", "value"),
    [("reward", 7), ("choice", "o10"), ("offered", "o2|o1"), ("episode", "z"), ("reward_o10", 1)],
)
def test_fingerprint_sees_what_the_likelihood_sees(table, column, value):
    table.loc[0, "reward_o10"] = 1.0 if column == "choice" else 5.0  # the chosen option's reward
    fingerprint = read_trials(table).fingerprint
    assert read_trials(table.assign(age=30)).fingerprint == fingerprint
    table.loc[0, column] = value
    assert read_trials(table).fingerprint != fingerprint


def test_choices_are_the_same_whatever_they_paid(table):
    table = table.drop(columns="reward_o10")
    trials = read_trials(table)
    assert trials.same_choices(read_trials(table.assign(reward=-table["reward"])))
    for other in (table.replace({"choice": {"o10": "o2"}}), table.assign(forced=table.index == 0)):
        assert not trials.same_choices(read_trials(other))


def test_from_table_checks_what_compiled_code_trusts():
    table = pd.DataFrame({"subject": [1, 2, 1], "choice": ["A", "B", "A"], "reward": 1.0})
    assert Trials.from_table(table[:2], options=["C"]).options == ("A", "B", "C")
    with pytest.raises(DataError, match="together"):
        Trials.from_table(table)
    with pytest.raises(DataError, match="not on offer"):
        Trials.from_table(table[:2].assign(offered="A|C"))


def test_netcdf_round_trip_is_exact(table, tmp_path):
    extras = {
        "a/b <é>": pd.array([1, None, 3, 4, 5, 6], "Int64"),
        "level": pd.Categorical([2, 1, 2, 1, 1, 1], [2, 1], ordered=True),
        "when": pd.date_range("2020-01-01", periods=6, tz="UTC"),
        "flag": [True, False] * 3,
        "mixed": [1, "x", None, 2.5, [1], {}],
    }
    table["subject"] = table["subject"].map({9: "007", 4: "<b>名</b>"})
    trials = read_trials(table.assign(**extras), drop={"trial": 99})
    trials_to_dataset(trials).to_netcdf(tmp_path / "t.nc", engine="h5netcdf")
    back = trials_from_dataset(xr.load_dataset(tmp_path / "t.nc", engine="h5netcdf"))
    pd.testing.assert_frame_equal(back.table, trials.table)
    pd.testing.assert_index_equal(back.subjects, trials.subjects)
    assert (back.fingerprint, back.offered_sets, back.notes) == (
        trials.fingerprint,
        trials.offered_sets,
        trials.notes,
    )
    assert "<b>名" not in trials._repr_html_()


@pytest.mark.parametrize("make", [read_trials, Trials.from_table])
@pytest.mark.parametrize(
    "column",
    [
        pd.cut([1, 2, 20, nan], [0, 2, 10, 20]),
        pd.qcut([1.0, 2, 3, 4], 2),
        pd.Categorical([1, "a", "1", None]),
        pd.Categorical([(1, 2), (3, 4)] * 2),
        pd.Categorical([True, False] * 2),
        pd.Categorical(pd.to_datetime(["2020", "2021"] * 2)),
        pd.Categorical(pd.period_range("2020", periods=4)),
        pd.arrays.SparseArray([0, 0, 1, 2]),
        pd.arrays.SparseArray(["a", nan, "b", "a"]),
        pd.interval_range(0, 4),
        pd.period_range("2020", periods=4),
        pd.date_range("2020", periods=4, tz="dateutil/Europe/Paris"),
        pd.to_timedelta([1, 2, 3, None], "s"),
        np.array([1j, 2, 3, 4]),
        np.arange(4, dtype=np.longdouble),
        np.arange(4, dtype=np.float16),
        np.arange(4, dtype=">i4"),
        np.array([b"\xff", b"a"] * 2),
        [b"\xff", {"a": 1}, [1, [2]], Decimal(1)],
        pd.array([[1], [2, 3], [4], None], pd.ArrowDtype(pa.list_(pa.int8()))),
        pd.array([{"a": 1}] * 4, pd.ArrowDtype(pa.struct({"a": pa.int8()}))),
        pd.array(list("abab"), pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        pd.array([1, 2, 3, None], "int8[pyarrow]"),
        pd.array(["a", "b", "c", None], "string"),
    ],
)
def test_a_column_of_any_dtype_survives_saving(make, column):
    table = pd.DataFrame({"subject": 1, "choice": list("ABAB"), "reward": 1.0, "x": column})
    trials = make(table)
    back = trials_from_dataset(trials_to_dataset(trials))
    pd.testing.assert_frame_equal(back.table, trials.table)
    assert_array_equal(back.table["x"].isna(), table["x"].isna())


def test_bins_keep_their_order(table):
    bins = read_trials(table.assign(x=pd.cut([1, 3, 11] * 2, [0, 2, 10, 20]))).table["x"]
    assert bins.cat.ordered
    assert bins.cat.categories.tolist() == ["(0, 2]", "(2, 10]", "(10, 20]"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("choice", 3),
        ("choice", -2),
        ("bounds", 1),
        ("new_episode", 0),
        ("arrow_table", 7),
    ],
)
def test_damaged_storage_is_refused(table, name, value):
    dataset = trials_to_dataset(read_trials(table)).copy(deep=True)
    dataset[name][0] = value
    with pytest.raises(DataError, match="cannot be read"):
        trials_from_dataset(dataset)


def test_description_counts(table):
    found = describe(read_trials(table.assign(block=1, age=3).drop(columns="episode")))
    assert (found.n_trials, found.n_missed, found.n_unshown, found.n_forgone) == (6, 1, 2, 2)
    assert found.choices == {"o1": 2, "o2": 2, "o10": 1}
    assert found.offers == {"o10|o2": 3, "o1|o2|o10": 1, "o2|o1": 2}
    assert found.covariates == ("block", "age")
    assert "6 (2 to 4 a subject)" in str(found)
    assert "never resets" in str(found)


def test_reading_imports_nothing_heavy():
    code = (
        "import sys, bayesrl.data.starter, bayesrl.data.describe;"
        "print(*{'pymc', 'numba', 'xarray', 'arviz'} & sys.modules.keys(), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ""
