"""Simulation-based calibration of the default sampler.

python analyses/calibration.py OUT {small,realistic} [--replicates N] [--cores N] [--scheduler URL]

It writes a report with rank plots to OUT and prints a Markdown table. Run it again to resume.
Small studies have the widest funnels and ridges; those of a realistic size have separate modes.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesrl
from bayesrl.studies.calibration import Calibration

SUBJECTS, DRAWS = 4, 400
TASK = bayesrl.get_task("reversal", trials=15, reversals=1)
SIMPLE = {"Delta": "delta", "ε-greedy Delta": "delta+epsilon_greedy"}


def with_ages() -> pd.DataFrame:
    """Give a design whose simulated subjects differ in age."""
    table = bayesrl.simulate(TASK, "random", n_subjects=SUBJECTS, seed=1).to_frame()
    return table.assign(age=np.linspace(20, 70, SUBJECTS)[table["subject"] - 1])


def small(**settings: Any) -> Calibration:
    """Calibrate five cases with 4 subjects × 30 trials."""
    settings |= {"n_subjects": SUBJECTS, "draws": DRAWS}
    models = SIMPLE | {"Decay": "decay", "Two rates and a lapse": "delta_asymmetric+softmax_lapse"}
    plain = bayesrl.calibrate(TASK, models, **settings)
    structured = bayesrl.calibrate(
        with_ages(),
        {"Delta, c ~ age, correlated": "delta"},
        task=TASK,
        formulas={"c": "age"},
        correlated=True,
        **settings,
    )
    return replace(
        plain,
        table=pd.concat([plain.table, structured.table]),
        runs=pd.concat([plain.runs, structured.runs]),
        scenarios=plain.scenarios | structured.scenarios,
    )


def realistic(**settings: Any) -> Calibration:
    """Calibrate three cases with 20 subjects × 160 trials."""
    models = SIMPLE | {"Six parameters": "delta_asymmetric+softmax_lapse+perseveration"}
    task = bayesrl.get_task("reversal", trials=40, reversals=3)
    return bayesrl.calibrate(task, models, n_subjects=20, **settings)


def main() -> None:
    """Run every case of one size."""
    sizes = {"small": small, "realistic": realistic}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("size", choices=sizes)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--scheduler")
    settings = vars(parser.parse_args())
    out = settings.pop("out")
    study = sizes[settings.pop("size")](store=out / "replicates", **settings)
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
