"""Processor time for larger models and designs, beside NumPyro where it is installed."""

import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import bayesrl
from analyses.benchmarks.measure import Rows
from analyses.benchmarks.studies import STUDY

DRAWS, SEEDS = 1000, range(1, 6)
WORTHY, IGT = "worthy2018", "ahn2014_igt"
# Each case's study, model and formulas, and whether NumPyro fits it too.
type Case = tuple[str, str, dict[str, str], bool]
CASES: list[Case] = [
    (WORTHY, "decay", {}, False),
    (WORTHY, "delta+epsilon_greedy", {}, False),
    (WORTHY, "decay", {"c": "phase"}, True),
    (WORTHY, "delta_forgetting", {}, True),
    (WORTHY, "delta|decay|random", {}, False),
    (IGT, "pvl_delta", {}, True),
    (IGT, "orl", {}, True),
    (IGT, "vpp", {}, True),
]


def run(data_dir: Path, cases: list[Case] = CASES) -> Rows:
    """Give five seeds of each fit, and one of NumPyro's. Each study's folder is beside this one."""
    for study, name, formulas, has_peer in cases:
        trials = bayesrl.read_trials(STUDY.with_stem(study), data_dir=data_dir.parent / study)
        seconds, model = [], bayesrl.get_model(name, reward_scale=np.nanmax(abs(trials.reward)))
        for seed in SEEDS:
            began = time.process_time()
            fit = bayesrl.fit(trials, model, formulas=formulas, seed=seed)
            seconds.append(time.process_time() - began)
            assert fit.converged
        began, _ = time.process_time(), bayesrl.elpd(fit)
        row: dict[str, object] = {
            "fit": " ".join([name, *(f"{key} ~ {text}" for key, text in formulas.items())]),
            "seconds, by seed": ", ".join(f"{x:.1f}" for x in sorted(seconds)),
            "LOO": f"{time.process_time() - began:.1f}",
        }
        peer = _beside_numpyro(fit, np.median(seconds)) if has_peer and find_spec("numpyro") else ""
        yield row | dict(zip(["NumPyro", "ratio", "gap in SDs"], peer or [""] * 3, strict=True))


def _beside_numpyro(fit: bayesrl.Fit, seconds: float) -> list[str]:
    from analyses.benchmarks.numpyro_models import sample

    theirs, means = sample(fit.hierarchy, DRAWS, 1)
    ours = fit.sampled()[0][:, : means.shape[2]]
    gap = abs(means.mean(axis=(0, 1)) - ours.mean(axis=0)) / ours.std(axis=0)
    return [f"{theirs:,.0f}", f"{theirs / seconds:,.0f}×", f"{gap.max():.2f}"]
