"""The lowest group ESS a second, and the whole command, beside three NUTS samplers."""

from functools import partial
from pathlib import Path

import arviz as az
import numpy as np

import bayesrl
from analyses.benchmarks.measure import Rows, cold_and_warm, command, timed
from analyses.benchmarks.peers import START, Pairs, Sampled, samplers
from analyses.benchmarks.studies import STUDY, real

DRAWS, SEEDS = 1000, 5
# A peer's ESS swings from seed to seed, so it gets further seeds until it has used this long.
SECONDS_A_PEER = 180


def with_bayesrl(trials: bayesrl.Trials, rule: str, seed: int) -> Sampled:
    """Time the whole call, convergence checks included."""
    seconds, fit = timed(bayesrl.fit, trials, rule, seed=seed)
    assert fit.converged
    names = [f"{kind}_{p.name}" for kind in ("mu", "sigma") for p in fit.model.free]
    return seconds, np.dstack([fit.posterior[name] for name in names])


def lowest_ess(group: np.ndarray) -> float:
    """Take ArviZ's bulk ESS of the slowest group mean or standard deviation."""
    return float(az.ess(az.from_dict({"posterior": {"group": group}}))["group"].min())


def rate(run: Sampled) -> float:
    """Give the lowest group ESS a second."""
    return lowest_ess(run[1]) / run[0]


def run(data_dir: Path) -> Rows:
    """Give each sampler's median seed, and then the whole command against PyMC's Decay fit."""
    trials, medians = real(data_dir), {}
    pairs = Pairs.of(trials)
    peers = {name: partial(peer, pairs, draws=DRAWS) for name, peer in samplers().items()}
    for rule in START:
        with_bayesrl(trials, rule, 0)
        for name, sampler in ({"bayesrl": partial(with_bayesrl, trials)} | peers).items():
            runs: list[Sampled] = []
            while len(runs) < SEEDS and sum(seconds for seconds, _ in runs) < SECONDS_A_PEER:
                runs.append(sampler(rule=rule, seed=len(runs) + 1))
            runs.sort(key=rate)
            seconds, group = medians[name, rule] = runs[len(runs) // 2]
            ours = medians["bayesrl", rule]
            gap = abs(group.mean(axis=(0, 1)) - ours[1].mean(axis=(0, 1))) / ours[1].std((0, 1))
            yield _row(
                f"{rule}, {name}",
                f"{seconds:.2f}",
                f"{lowest_ess(group):,.0f}",
                ", ".join(f"{rate(run):,.1f}" for run in runs),
                f"{gap.max():.2f}",
                f"{rate(ours) / rate((seconds, group)):,.0f}×",
            )

    whole = partial(command, "compare", STUDY, "--data-dir", data_dir, "--seed", 1, "--out", "out")
    for state, cost in zip(("cold", "warm"), cold_and_warm(whole), strict=True):
        share = f"1/{medians['PyMC', 'decay'][0] / cost.seconds:.1f} of PyMC's Decay fit"
        yield _row(f"whole command, {state}", f"{cost.seconds:.1f}", "", "", "", share)


def _row(*cells: str) -> dict[str, object]:
    names = ["job", "seconds", "lowest group ESS", "ESS a second, by seed", "gap in SDs", "ratio"]
    return dict(zip(names, cells, strict=True))
