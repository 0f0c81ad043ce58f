"""The data that the benchmarks run on."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

import bayesrl

STUDY = Path(__file__).parents[1] / "worthy2018.toml"


def real(data_dir: Path, n_subjects: int = 133) -> bayesrl.Trials:
    """Give the published study's people: an even sample of them, or copies under new ids."""
    trials = bayesrl.read_trials(STUDY, data_dir=data_dir)
    if n_subjects == trials.n_subjects:
        return trials
    table = trials.to_frame()
    picks = np.arange(n_subjects) * trials.n_subjects // n_subjects
    copies = [table.iloc[trials.rows(s)].assign(subject=new) for new, s in enumerate(picks)]
    return bayesrl.read_trials(pd.concat(copies))


def simulated(lengths: list[int]) -> bayesrl.Trials:
    """Simulate varied Decay learners on the training pairs, with this many trials each."""
    pairs = bayesrl.Phase("training", {"A|B": max(lengths), "C|D": max(lengths)})
    task = bayesrl.Task(bayesrl.get_task("abcd").options, [pairs])
    z = np.random.default_rng(0).normal([1.0, -1.3], [0.7, 0.4], (len(lengths), 2))
    values = {"decay": ndtr(z[:, 0]), "c": 5 * ndtr(z[:, 1])}
    table = bayesrl.simulate(task, "decay", values, seed=0).to_frame()
    people = table.groupby("subject", sort=False)
    return bayesrl.read_trials(table[people.cumcount() < np.take(lengths, people.ngroup())])


def as_csv(trials: bayesrl.Trials, folder: str) -> Path:
    """Save trials for the command line."""
    path = Path(folder, "trials.csv")
    trials.to_frame().to_csv(path, index=False)
    return path
