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
    return seconds, fit.draws.group


def lowest_ess(group: np.ndarray) -> float:
    """Take ArviZ's bulk ESS of the slowest group mean or standard deviation."""
    return float(az.ess(az.from_dict({"posterior": {"group": group}}))["group"].min())


def run(data_dir: Path) -> Rows:
    """Give each sampler's median seed, and then the whole command against PyMC's Decay fit."""
    trials, elapsed = real(data_dir), {}
    pairs = Pairs.of(trials)
    peers = {name: partial(peer, pairs, draws=DRAWS) for name, peer in samplers().items()}
    for rule in START:
        with_bayesrl(trials, rule, 0)
        rates = {}
        for name, sampler in ({"bayesrl": partial(with_bayesrl, trials)} | peers).items():
            runs: list[tuple[float, float]] = []
            while len(runs) < SEEDS and sum(run[0] for run in runs) < SECONDS_A_PEER:
                seconds, group = sampler(rule=rule, seed=len(runs) + 1)
                runs.append((seconds, lowest_ess(group)))
            runs.sort(key=lambda run: run[1] / run[0])
            elapsed[name, rule], ess = runs[len(runs) // 2]
            rates[name] = ess / elapsed[name, rule]
            spread = ", ".join(f"{run[1] / run[0]:,.1f}" for run in runs)
            ratio = f"{rates['bayesrl'] / rates[name]:,.0f}× the ESS a second"
            yield _row(f"{rule}, {name}", elapsed[name, rule], ratio, f"{ess:,.0f}", spread)

    whole = partial(command, "compare", STUDY, "--data-dir", data_dir, "--seed", 1, "--out", "out")
    for state, cost in zip(("cold", "warm"), cold_and_warm(whole), strict=True):
        share = f"1/{elapsed['PyMC', 'decay'] / cost.seconds:.1f} of PyMC's Decay fit"
        yield _row(f"whole command, {state}", cost.seconds, share)


def _row(job: str, seconds: float, ratio: str, ess: str = "", rates: str = "") -> dict[str, object]:
    timing = {"job": job, "seconds": f"{seconds:.2f}", "lowest group ESS": ess}
    return timing | {"ESS a second, by seed": rates, "bayesrl has": ratio}
