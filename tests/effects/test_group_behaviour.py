import itertools

import numpy as np
import pytest
from scipy import stats

import bayesrl


def test_group_tests_match_scipy_on_measures_from_a_plain_loop():
    table = bayesrl.simulate("abcd", "delta", n_subjects=7, seed=0).to_frame()
    table["group"] = np.where(table["subject"] <= 3, "a", "b")
    repeats, shares = [], []
    for _, rows in table.groupby("subject"):
        steps = itertools.pairwise(rows.itertuples())
        repeats.append(np.mean([a.choice == b.choice for a, b in steps if a.choice in b.offered]))
        shares.append((rows.query("offered == 'C|A'")["choice"] == "C").mean())
    rewards = table.groupby("subject")["reward"].mean().tolist()
    tests = bayesrl.group_tests(table).set_index("measure")
    measures = {"repeats last choice": repeats, "test: C over A": shares, "mean reward": rewards}
    for name, values in measures.items():
        assert tests["t"][name] == pytest.approx(stats.ttest_ind(values[:3], values[3:]).statistic)
    with pytest.raises(bayesrl.DataError, match="changes within subjects"):
        bayesrl.group_tests(table, "phase")
