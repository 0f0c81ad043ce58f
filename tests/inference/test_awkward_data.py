"""Data that labs really have must fit, from a file, and give finite results."""

import numpy as np
import pandas as pd
import pytest

import bayesrl


def awkward(low, high):
    """5% blanks, 1 to 200 trials, a one-option chooser, an unpicked option, no usable choice."""
    rng, rows = np.random.default_rng(0), []
    for subject, length in enumerate([1, 10, 97, 200, 50, 5], start=1):
        for trial in range(length):
            choice = "A" if subject == 5 else rng.choice(["A", "B"], p=[0.7, 0.3])
            missed = subject == 6 or (trial > 0 and rng.random() < 0.05)
            reward = high if rng.random() < (0.7 if choice == "A" else 0.3) else low
            rows.append((subject, "A|B|C", *((None, None) if missed else (choice, reward))))
    return pd.DataFrame(rows, columns=["subject", "offered", "choice", "reward"])


@pytest.mark.parametrize("rule", ["delta", "decay"])
@pytest.mark.parametrize("rewards", [(0, 1), (-1, 1), (0.05, 0.25), (-2500, 4000)])
def test_awkward_files_fit(rule, rewards, tmp_path):
    awkward(*rewards).to_csv(tmp_path / "lab.csv", index=False)
    trials = bayesrl.read_trials(tmp_path / "lab.csv")
    assert list(trials.subjects) == [1, 2, 3, 4, 5]
    assert any("6" in note for note in trials.notes)
    fit = bayesrl.fit(trials, rule, seed=1)
    assert fit.converged
    assert np.isfinite(fit.subject_summary()).all(axis=None)
    assert np.isfinite(bayesrl.fit_mle(trials, rule).astype(float)).all(axis=None)
    assert np.isfinite(bayesrl.elpd(fit)[["loo", "waic"]]).all(axis=None)
