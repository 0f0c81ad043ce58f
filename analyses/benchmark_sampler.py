"""Effective samples per second: `bayesrl.fit` beside a plain PyMC scan model under nutpie.

    python analyses/benchmark_sampler.py DATA_DIR
    python analyses/benchmark_sampler.py DATA_DIR --models kalman --draws 300

DATA_DIR holds the files of Worthy et al. (2018). Run nothing else meanwhile. Delta and Decay face a
hand-written, centred scan. Any other model faces nutpie on its own `fit.pymc_model`.
"""

import argparse
import time
from pathlib import Path

import arviz as az
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr

import bayesrl
from bayesrl.jit import available_cores

STUDY = Path(__file__).with_name("worthy2018.toml")


def plain_model(trials: bayesrl.Trials, rule: str) -> pm.Model:
    """Write the model as a practised PyMC user would, using that every offer is a pair."""
    n = trials.n_subjects
    chosen = np.eye(4)[trials.choice]
    offered = np.array([np.isin(range(4), menu) for menu in trials.menus])[trials.menu]
    contrast = 2 * chosen - offered
    shown = ~np.isnan(trials.reward)
    columns = (chosen * shown[:, None], np.nan_to_num(trials.reward), shown.astype(float), contrast)
    taught, reward, feedback, contrast = (
        np.ascontiguousarray(x.reshape(n, len(trials) // n, -1).swapaxes(0, 1)) for x in columns
    )

    def step(*arguments: pt.TensorVariable) -> pt.TensorVariable:
        taught, reward, feedback, value, rate = arguments
        if rule == "delta":
            return value + rate * taught * (reward - value)
        return value * (1 - feedback * (1 - rate)) + taught * reward

    with pm.Model() as model:
        z = [
            pm.Normal(f"z_{p}", pm.Normal(f"mu_{p}"), pm.HalfNormal(f"sigma_{p}"), shape=n)
            for p in ("rate", "c")
        ]
        rate, c = pm.math.invprobit(z[0]), 5 * pm.math.invprobit(z[1])
        start = pt.as_tensor(np.full((n, 4), 0.5 if rule == "delta" else 0.0))
        values = pytensor.scan(
            step,
            sequences=[pt.as_tensor(x[:-1]) for x in (taught, reward, feedback)],
            outputs_info=[start],
            non_sequences=[rate[:, None]],
            return_updates=False,
        )
        gap = (pt.concatenate([start[None], values]) * contrast).sum(axis=2)
        pm.Potential("choices", -pt.softplus(-(3**c - 1) * gap).sum())
    return model


def lowest_group_ess(idata: xr.DataTree) -> float:
    """Take ArviZ's bulk ESS of the slowest group mean or standard deviation."""
    names = [str(name) for name in idata["posterior"].data_vars]
    group = [name for name in names if name.startswith(("mu_", "sigma_")) and "__" not in name]
    return float(az.ess(idata["posterior"].dataset[group]).to_dataarray().min())


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir")
    parser.add_argument("--models", default="delta,decay")
    parser.add_argument("--draws", type=int, default=1000, help="nutpie's tuning and kept draws")
    parser.add_argument("--chains", type=int, default=4, help="nutpie's chains")
    parser.add_argument(
        "--repeats", type=int, default=5, help="seeds for bayesrl; the median counts"
    )
    args = parser.parse_args()
    trials = bayesrl.read_trials(STUDY, data_dir=args.data_dir)
    bayesrl.fit(bayesrl.simulate("abcd", "delta", {"alpha": 0.3, "c": 1}, n_subjects=3), "delta")

    print(
        "| model | bayesrl | lowest group ESS | nutpie | lowest group ESS | ESS/s ratio (range) |"
    )
    print("|---|---|---|---|---|---|")
    for name in args.models.split(","):
        runs = []
        for seed in range(args.repeats):
            began = time.perf_counter()
            fit = bayesrl.fit(trials, name, seed=seed)
            runs.append((time.perf_counter() - began, lowest_group_ess(fit.idata)))
        runs.sort(key=lambda run: run[1] / run[0])

        # Compiling is left out of nutpie's time, which is kinder than a warm cache.
        model = plain_model(trials, name) if name in ("delta", "decay") else fit.pymc_model
        compiled = nutpie.compile_pymc_model(model)
        sizes = {"draws": args.draws, "tune": args.draws, "chains": args.chains}
        began = time.perf_counter()
        trace = nutpie.sample(
            compiled, **sizes, cores=available_cores(), seed=0, progress_bar=False
        )
        seconds, ess = time.perf_counter() - began, lowest_group_ess(trace)

        ratios = [run[1] / run[0] / (ess / seconds) for run in runs]
        middle = (len(runs) - 1) // 2
        print(
            f"| {name} | {runs[middle][0]:.2f} s | {runs[middle][1]:,.0f} | {seconds:.0f} s | "
            f"{ess:,.0f} | {ratios[middle]:,.0f}× ({ratios[0]:,.0f} to {ratios[-1]:,.0f}) |",
            flush=True,
        )


if __name__ == "__main__":
    main()
