"""Two other labs' models of response times give what those labs' fits gave."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesrl

RULES = Path(__file__).parents[2] / "analyses" / "rules"


@pytest.fixture
def fontanesi(shared):
    table = pd.read_csv(shared / "data/fontanesi2019/trials.csv")
    table["trial_block"], table["trial"] = table["trial"], table.groupby("subject").cumcount() + 1
    columns = {"offered": ["better", "worse"], "outcomes": ["outcome_better", "outcome_worse"]}
    trials = bayesrl.read_trials(table, columns=columns, blocks="continue")
    model = f"{RULES / 'fontanesi2019.py'}+saturation"
    return trials, bayesrl.get_model(model, reward_scale=1, fixed={"contamination": 0})


def test_the_diffusion_is_the_reference_loop(shared, fontanesi, monkeypatch):
    monkeypatch.syspath_prepend(shared / "reference/loops")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    loop = runpy.run_path(str(shared / "reference/loops/rlddm_fontanesi2019.py"))
    people = loop["subjects"]("fontanesi2019").values()
    expected = [loop["pointwise"](rows, 0.06, 0.1, 7, 1.9, 0.4).sum() for rows in people]
    ours = {"alpha": 0.06, "drift": 0.1 * 7 / 4, "saturation": 2 / 7}
    found = bayesrl.log_likelihood(*fontanesi, ours | {"threshold": 1.9, "non_decision": 0.4})
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_one_persons_posterior_is_the_stored_one(shared, fontanesi):
    trials, model = fontanesi
    fit = bayesrl.fit(trials.select(trials.table["subject"] == 10), model, seed=1)
    stored = pd.read_csv(shared / "reference/rlddm_fontanesi2019.csv", index_col="statistic")
    for ours, theirs in {"threshold": "threshold", "non_decision": "ndt"}.items():
        mean, sd = stored.loc[["posterior mean", "posterior sd"], theirs]
        assert fit.posterior[ours].mean() == pytest.approx(mean, abs=0.25 * sd)
        assert fit.posterior[ours].std() == pytest.approx(sd, rel=0.1)


def test_a_users_race_gives_the_stored_log_likelihoods(shared):
    path = shared / "data/rlwm_lba_mcdougle2021/trials.csv"
    trials = bayesrl.read_trials(path, blocks="new_episode")
    names = {"alpha_neg": "loss_rate", "phi": "forgetting", "C": "capacity", "A": "start_range"}
    stored = pd.read_csv(shared / "reference/rlwm_lba_mcdougle2021.csv", index_col="subject")
    stored = stored.assign(gap=stored["bound"] - stored["A"]).rename(columns=names)
    model = bayesrl.get_model(
        RULES / "mcdougle2021.py", choice_rule=RULES / "mcdougle2021_race.py", fixed={"beta": 50}
    )
    # Their densities are for each millisecond.
    found = bayesrl.log_likelihood(trials, model, stored) - trials.n_choices * np.log(1000)
    np.testing.assert_allclose(found, stored["loglik"], rtol=0, atol=1e-6)
