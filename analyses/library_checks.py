"""Check every library model on real data, which takes too long for the tests.

python analyses/library_checks.py sampler FOLDER [--models A,B] [--subjects N] [--longer K]
python analyses/library_checks.py mle FOLDER [--models A,B] [--subjects N] [--starts N]

sampler  The default fit must converge, subjects included, and each subject's leave-subject-out
         score must be within 0.1 of that from K times the draws and integration effort.
mle      fit_mle must be no more than 0.01 worse than the best of many SciPy searches.

FOLDER holds worthy2018/, ahn2014_igt/ and fontanesi2019/; the study files beside this one say where
each is published. Models that do not suit these tasks are left out. The exit status is 1 if any
model fails.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import bayesrl
from bayesrl.comparison.loo import subject_scores
from bayesrl.engine.evaluation import fittable
from bayesrl.engine.likelihood import Likelihood

# Every other model runs on worthy2018.
STUDIES = {
    **dict.fromkeys(["pvl_delta", "pvl_decay", "vpp", "orl", "sensitivity"], "ahn2014_igt"),
    "delta_counterfactual": "fontanesi2019",
}
VARIANTS = {
    "sampler": ["kalman+bonus"],
    "mle": ["kalman+bonus", "delta+softmax_lapse", "delta+epsilon_greedy", "decay+epsilon_greedy"],
}


def sample_of(trials: bayesrl.Trials, count: int | None) -> bayesrl.Trials:
    """Keep a random sample of the subjects, or all of them."""
    kept = np.random.default_rng(0).permutation(trials.n_subjects)[:count]
    return trials.select(np.isin(trials.subject_index, kept))


def suits(trials: bayesrl.Trials, name: str) -> bool:
    """Tell whether a model runs on the trials and they bear on all its parameters, or say why."""
    model = bayesrl.get_model(name)
    try:
        with warnings.catch_warnings(action="error", category=bayesrl.BayesrlWarning):
            fittable(trials, model)
    except (bayesrl.BayesrlWarning, bayesrl.BayesrlError) as reason:
        print(f"Left out {name}. {reason}")
        return False
    return True


def check_sampler(trials: bayesrl.Trials, name: str, longer: int) -> dict[str, float]:
    """Fit with the defaults, and score against a longer fit with another seed."""
    began = time.perf_counter()
    fit = bayesrl.fit(trials, name, seed=1)
    seconds, scores, table = time.perf_counter() - began, bayesrl.elpd(fit), fit.convergence.table
    row = {
        "seconds": seconds,
        "r_hat": table["r_hat"].max(),
        "ess": table[["ess_bulk", "ess_tail"]].min(axis=None),
        "integration_error": scores["integration_error"].max(),
    }
    if not longer:
        return row | {"passed": fit.converged}
    long_fit = bayesrl.fit(trials, name, seed=2, draws=longer * fit.settings.draws)
    gap = (scores["loo"] - subject_scores(long_fit, effort=longer)["loo"]).abs().max()
    return row | {"gap": gap, "passed": fit.converged and long_fit.converged and gap <= 0.1}


def scipy_minimum(likelihood: Likelihood, subject: int, starts: int) -> float:
    """Give the lowest negative log-likelihood that SciPy finds from uniform random starts."""
    bounds = np.array([(p.lower, p.upper) for p in likelihood.model.free])
    steps = 1e-7 * np.eye(len(bounds))

    def cost(x: np.ndarray) -> float:
        return min(-likelihood.total(subject, x[None])[0], 1e10)

    def cost_and_slope(x: np.ndarray) -> tuple[float, np.ndarray]:
        up, down = np.minimum(x + steps, bounds[:, 1]), np.maximum(x - steps, bounds[:, 0])
        costs = np.minimum(-likelihood.total(subject, np.vstack([x, up, down])), 1e10)
        return costs[0], np.subtract(*costs[1:].reshape(2, -1)) / (up - down).diagonal()

    def descend(x: np.ndarray) -> float:
        if likelihood.program.greedy:  # Its likelihood is made of steps, so slopes are no guide.
            return minimize(cost, x, method="Nelder-Mead", bounds=bounds).fun
        return minimize(cost_and_slope, x, jac=True, method="L-BFGS-B", bounds=bounds).fun

    rng = np.random.default_rng(subject)
    return min(map(descend, rng.uniform(*bounds.T, (starts, len(bounds)))))


def check_mle(trials: bayesrl.Trials, model: bayesrl.Model, starts: int) -> dict[str, float]:
    """Compare each subject's minimum with SciPy's; a positive excess means that ours is worse."""
    likelihood = Likelihood(trials, model)
    theirs = [scipy_minimum(likelihood, subject, starts) for subject in range(trials.n_subjects)]
    excess = bayesrl.fit_mle(trials, model)["nll"] - theirs
    return {"worst": excess.max(), "best": excess.min(), "passed": excess.max() <= 0.01}


def main(options: argparse.Namespace) -> bool:
    """Run one check on each model, printing as it goes."""
    every = [*bayesrl.list_models(), *VARIANTS[options.check]]
    rows = {}
    for name in options.models.split(",") if options.models else every:
        study = STUDIES.get(name, "worthy2018")
        study_file = Path(__file__).with_name(f"{study}.toml")
        trials = bayesrl.read_trials(study_file, data_dir=options.folder / study)
        if not suits(trials, name):
            continue
        if options.check == "sampler":
            row = check_sampler(sample_of(trials, options.subjects), name, options.longer)
        elif (model := Likelihood(trials, bayesrl.get_model(name)).model).free:
            row = check_mle(sample_of(trials, options.subjects or 10), model, options.starts)
        else:
            continue
        rows[name] = {"study": study, **row}
        print(name, *(f"{key}={float(value):.4g}" for key, value in row.items()), flush=True)
    if not rows:
        raise bayesrl.BayesrlError("There is no model to check.")
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.round(4).to_string())
    return bool(table["passed"].all())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("check", choices=VARIANTS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", help="names joined by commas; by default the whole library")
    parser.add_argument("--subjects", type=int, help="by default all for sampler and 10 for mle")
    parser.add_argument("--longer", type=int, default=8, help="0 checks convergence alone")
    parser.add_argument("--starts", type=int, default=200)
    try:
        parser.exit(0 if main(parser.parse_args()) else 1)
    except bayesrl.BayesrlError as error:
        parser.exit(1, f"{error}\n")
