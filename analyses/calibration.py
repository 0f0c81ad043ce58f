"""Simulation-based calibration of the default sampler.

python analyses/calibration.py OUT CASES [--replicates N] [--cores N] [--scheduler URL]

CASES is small or realistic, for bandits; two_step or go_nogo, for that model on its own task; or
ddm or lba, for Delta with response times; or mixture, for Delta and guessing.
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


def two_step(**settings: Any) -> Calibration:
    """Calibrate the hybrid model with 20 subjects × 125 trials of two choices."""
    task = bayesrl.get_task("two_step", trials=125)
    return bayesrl.calibrate(task, {"Two-step": "two_step"}, n_subjects=20, **settings)


def go_nogo(**settings: Any) -> Calibration:
    """Calibrate the go/no-go model with 20 subjects × 240 trials."""
    return bayesrl.calibrate("go_nogo", {"Go/no-go": "go_nogo"}, n_subjects=20, **settings)


def ddm(**settings: Any) -> Calibration:
    """Calibrate Delta with a diffusion, with 10 subjects × 80 trials."""
    task = bayesrl.get_task("reversal", trials=40, reversals=1)
    return bayesrl.calibrate(
        task, {"Delta with a diffusion": "delta+ddm"}, n_subjects=10, **settings
    )


def lba(**settings: Any) -> Calibration:
    """Calibrate Delta with a race of three options, with 4 subjects × 30 trials."""
    task = bayesrl.Task({"A": 0.8, "B": 0.5, "C": 0.2}, [bayesrl.Phase("all", 30)])
    settings |= {"n_subjects": SUBJECTS, "draws": DRAWS, "max_rounds": 1}
    return bayesrl.calibrate(task, {"Delta with a race": "delta+lba"}, **settings)


def mixture(**settings: Any) -> Calibration:
    """Calibrate a mixture of Delta and guessing, with 12 subjects × 60 trials."""
    task = bayesrl.get_task("reversal", trials=30, reversals=1)
    return bayesrl.calibrate(task, {"Delta or guessing": "delta|random"}, n_subjects=12, **settings)


def main() -> None:
    """Run one set of cases."""
    cases = {run.__name__: run for run in (small, realistic, two_step, go_nogo, ddm, lba, mixture)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("cases", choices=cases)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--scheduler")
    settings = vars(parser.parse_args())
    out = settings.pop("out")
    study = cases[settings.pop("cases")](store=out / "replicates", **settings)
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
