"""`fit_mle` beside ten starts of SciPy on a NumPy loop."""

from pathlib import Path

import numpy as np

import bayesrl
from analyses.benchmarks.measure import Rows, timed
from analyses.benchmarks.peers import START, Pairs, with_scipy
from analyses.benchmarks.studies import real


def run(data_dir: Path) -> Rows:
    """Give the times, SciPy's on one core, and how the optima differ."""
    trials = real(data_dir)
    for rule in START:
        ours = bayesrl.fit_mle(trials, rule)["nll"].to_numpy()
        every, one = (
            np.median([timed(bayesrl.fit_mle, trials, rule, cores=cores)[0] for _ in range(5)])
            for cores in (None, 1)
        )
        seconds, theirs = timed(with_scipy, Pairs.of(trials), rule)
        yield {
            "model": rule,
            "bayesrl": f"{every:.3f} s",
            "SciPy": f"{seconds:.1f} s",
            "ratio": f"{seconds / every:.0f}",
            "ratio on one core": f"{seconds / one:.0f}",
            "most that bayesrl is worse": f"{(ours - theirs).max():.0e}",
            "people for whom it is better by 0.01": (ours < theirs - 0.01).sum(),
        }
