"""How time grows with subjects, with trials, and with one very long subject."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import bayesrl
from analyses.benchmarks.measure import Rows, command, timed
from analyses.benchmarks.studies import as_csv, real, simulated

JOBS = ("fit", "fit_mle", "whole command")


def costs(trials: bayesrl.Trials) -> tuple[np.ndarray, float]:
    """Give the warm seconds of each job, the calls' as medians of three; and the command's GB."""
    fits = [timed(bayesrl.fit, trials, "decay", seed=seed)[0] for seed in range(3)]
    searches = [timed(bayesrl.fit_mle, trials, "decay")[0] for _ in range(3)]
    with TemporaryDirectory() as folder:
        whole = command("compare", as_csv(trials, folder), "--seed", 1, "--out", "out")
    return np.array([np.median(fits), np.median(searches), whole.seconds]), whole.gigabytes


def run(data_dir: Path) -> Rows:
    """Give each job's times before and after each change."""
    costs(simulated([20] * 3))
    changes = {
        "133 people to ten copies of each": (real(data_dir), real(data_dir, 1330)),
        "250 to 2,500 trials, simulated": (simulated([250] * 133), simulated([2500] * 133)),
        "200 × 125 to 200 × 100 + 5,000, simulated": (
            simulated([125] * 200),
            simulated([100] * 200 + [5000]),
        ),
    }
    for change, studies in changes.items():
        (before, _), (after, gigabytes) = map(costs, studies)
        cells = (f"{a:.2f} to {b:.2f} s, {b / a:.1f}×" for a, b in zip(before, after, strict=True))
        yield {"change": change, **dict(zip(JOBS, cells, strict=True)), "GB": f"{gigabytes:.2f}"}
