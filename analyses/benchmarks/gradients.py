"""Processor time for a log density and its gradient in PyMC: compiled code against the scan."""

import time
from pathlib import Path

import numpy as np

import bayesrl
from analyses.benchmarks.measure import Rows
from analyses.benchmarks.models import IGT, WORTHY
from analyses.benchmarks.studies import STUDY

CALLS = 50


def run(data_dir: Path) -> Rows:
    """Time the whole hierarchical model at the same random points, after compiling."""
    for study, name in [(WORTHY, "decay"), (IGT, "orl")]:
        trials = bayesrl.read_trials(STUDY.with_stem(study), data_dir=data_dir.parent / study)
        seconds, gradients = [], []
        for scan in (True, False):
            model = bayesrl.pymc_model(trials, name, scan=scan)
            function = model.logp_dlogp_function(ravel_inputs=True)
            function.set_extra_values({})
            size = sum(map(np.size, model.initial_point().values()))
            points = np.random.default_rng(1).normal(0, 0.5, (CALLS, size))
            gradients.append(function(points[0])[1].copy())
            began = time.process_time()
            for point in points:
                function(point)
            seconds.append((time.process_time() - began) / CALLS)
        yield {
            "model": name,
            "scan, ms": f"{1000 * seconds[0]:.1f}",
            "compiled, ms": f"{1000 * seconds[1]:.2f}",
            "ratio": f"{seconds[0] / seconds[1]:.0f}×",
            "largest gap": f"{abs(gradients[0] - gradients[1]).max():.0e}",
        }
