"""Processor time for a model of response times, beside NumPyro and Stan if they are installed."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import psutil

import bayesrl
from analyses.benchmarks import models, peers
from analyses.benchmarks.measure import Rows
from analyses.benchmarks.studies import STUDY
from bayesrl.engine.likelihood import Likelihood

NAME, MODEL = "fontanesi2019", "delta+ddm"


def run(data_dir: Path) -> Rows:
    """Time it as the other models are timed, and then one of Stan's four chains."""
    for row in models.run(data_dir, [(NAME, MODEL, {}, True)]):
        trials = bayesrl.read_trials(STUDY.with_stem(NAME), data_dir=data_dir.parent / NAME)
        yield row | {
            "Stan, one chain": f"{_stan(trials):,.0f}" if "Stan" in peers.samplers() else ""
        }


def _stan(trials: bayesrl.Trials) -> float:
    from cmdstanpy import CmdStanModel

    model = bayesrl.get_model(MODEL, reward_scale=np.nanmax(abs(trials.reward)))
    ours = Likelihood(trials, model)
    stated = {
        "N": trials.n_subjects,
        "T": len(trials),
        "bounds": trials.bounds,
        "fresh": trials.new_episode.astype(int),
        "chosen": trials.choice + 1,
        "other": trials.offered_options.sum(axis=1) - trials.choice + 1,
        "reward": ours.reals[:, 0],
        "rt": ours.times,
        "start": ours.settings[1] / ours.settings[0],
        "priors": [[*p.median_prior.args, *p.sigma.args] for p in model.free],
    }
    with tempfile.TemporaryDirectory() as folder:
        compiled = CmdStanModel(
            stan_file=shutil.copy(Path(__file__).with_name("diffusion.stan"), folder),
            stanc_options={"O1": True},
            cpp_options={"STAN_NO_RANGE_CHECKS": True},
        )
        began = psutil.Process().cpu_times().children_user
        compiled.sample(stated, chains=1, inits=0.5, seed=1, show_progress=False)
        return psutil.Process().cpu_times().children_user - began
