"""Simulation-based calibration of the default sampler, on five cases.

python analyses/calibration.py OUT [--replicates N] [--cores N] [--scheduler ADDRESS]

It writes a report with rank plots to OUT and prints a Markdown table. Run it again to resume.
The studies are small on purpose: little data leaves the funnels and ridges that are hardest to
sample.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import bayesrl

SUBJECTS, DRAWS = 4, 400
TASK = bayesrl.get_task("reversal", trials=15, reversals=1)


def with_ages() -> pd.DataFrame:
    """Give a design whose simulated subjects differ in age."""
    table = bayesrl.simulate(TASK, "random", n_subjects=SUBJECTS, seed=1).to_frame()
    return table.assign(age=np.linspace(20, 70, SUBJECTS)[table["subject"] - 1])


def main() -> None:
    """Run every case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--replicates", type=int, default=500)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--scheduler")
    settings = vars(parser.parse_args())
    out = settings.pop("out")
    settings |= {"n_subjects": SUBJECTS, "draws": DRAWS, "store": out / "replicates"}

    models = {
        "Delta": "delta",
        "Decay": "decay",
        "ε-greedy Delta": "delta+epsilon_greedy",
        "Two rates and a lapse": "delta_asymmetric+softmax_lapse",
    }
    plain = bayesrl.calibrate(TASK, models, **settings)
    structured = bayesrl.calibrate(
        with_ages(),
        {"Delta, c ~ age, correlated": "delta"},
        task=TASK,
        formulas={"c": "age"},
        correlated=True,
        **settings,
    )
    study = replace(
        plain,
        table=pd.concat([plain.table, structured.table]),
        runs=pd.concat([plain.runs, structured.runs]),
        scenarios=plain.scenarios | structured.scenarios,
    )
    bayesrl.write_study(study, out)

    print(
        "| case | replicates | not converged | failed | quantities | lowest adjusted p | passes |"
    )
    print("|---|--:|--:|--:|--:|--:|---|")
    for case, tests in study.summary().groupby("model", sort=False):
        status = study.runs.loc[study.runs["model"] == case, "status"]
        counts = [len(status), sum(status == "not converged"), sum(status == "failed"), len(tests)]
        verdict = "yes" if tests["uniform"].all() and not counts[2] else "**no**"
        cells = [case, *counts, f"{tests['p_adjusted'].min():.3f}", verdict]
        print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
