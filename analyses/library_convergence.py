"""Fit every library model with the defaults to each public data set that suits it.

python analyses/library_convergence.py FOLDER [--studies A,B]

FOLDER holds a folder for each study; the study files beside this one say where each is published.
The exit status is 1 if any fit does not converge.
"""

import argparse
import time
import warnings
from pathlib import Path

from library_checks import suits

import bayesrl

STUDIES = ("gershman2018", "fontanesi2019", "ahn2014_igt", "worthy2018")
VARIANTS = ("kalman+bonus", "delta+epsilon_greedy", "decay+epsilon_greedy", "delta+softmax_lapse")


def main() -> None:
    """Print a line for each fit."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--studies", default=",".join(STUDIES))
    args, failures = parser.parse_args(), 0
    warnings.simplefilter("ignore", bayesrl.BayesrlWarning)
    for study in args.studies.split(","):
        study_file = Path(__file__).with_name(f"{study}.toml")
        trials = bayesrl.read_trials(study_file, data_dir=args.folder / study)
        for model in [*bayesrl.list_models(), *VARIANTS]:
            if suits(trials, model):
                began = time.process_time()
                fit = bayesrl.fit(trials, model, seed=1)
                failures += not fit.converged
                seconds = time.process_time() - began
                print(f"{study}, {model}: {seconds:.1f} s. {fit.convergence}", flush=True)
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
