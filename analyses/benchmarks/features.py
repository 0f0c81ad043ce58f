"""Every feature through the API and the command line, cold and warm, each in a new process."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import bayesrl
from analyses.benchmarks.measure import Cost, Rows, cold_and_warm, command, in_process, timed
from analyses.benchmarks.studies import as_csv, real

SIZES, RULES = (10, 133, 1330), ("delta", "decay")
VALUES = {"decay": 0.9, "c": 0.5}
# Each takes the CSV file, its trials and their Decay fit.
CALLS: dict[str, Callable[[Path, bayesrl.Trials, bayesrl.Fit], object]] = {
    "read_trials": lambda path, trials, fit: bayesrl.read_trials(path),
    "log_likelihood": lambda path, trials, fit: bayesrl.log_likelihood(trials, "decay", VALUES),
    "fit_mle": lambda path, trials, fit: bayesrl.fit_mle(trials, "decay"),
    "fit": lambda path, trials, fit: bayesrl.fit(trials, "decay", seed=1),
    "elpd by subject": lambda path, trials, fit: bayesrl.elpd(fit),
    "elpd by trial": lambda path, trials, fit: bayesrl.elpd(fit, "trial"),
    "predictive_check": lambda path, trials, fit: bayesrl.predictive_check(fit, task="abcd"),
    "prior_sensitivity": lambda path, trials, fit: bayesrl.prior_sensitivity(fit),
    "bic_sensitivity": lambda path, trials, fit: bayesrl.bic_sensitivity(trials, RULES),
    "latents": lambda path, trials, fit: bayesrl.latents(fit),
    "choice_share_tests": lambda path, trials, fit: bayesrl.choice_share_tests(trials, "abcd"),
    "simulate": lambda path, trials, fit: bayesrl.simulate(trials, "decay", VALUES, seed=1),
    "Fit.save": lambda path, trials, fit: fit.save("fit.nc"),
}


def call(name: str, folder: str, cache: str) -> Cost:
    """Time one call, with the imports that it sets off; its inputs are loaded beforehand."""
    cost, printed = in_process(["-m", __name__, name, folder], cache)
    return cost._replace(seconds=float(printed.split()[-1]))


def jobs(trials: bayesrl.Trials, folder: str) -> dict[str, Callable[..., Cost]]:
    """Save the trials and their fits in a folder, and give the jobs that use them."""
    path, n = as_csv(trials, folder), trials.n_subjects
    fits = [Path(folder, f"{rule}.nc") for rule in RULES]
    for file in fits:
        bayesrl.fit(trials, file.stem, seed=1).save(file)
    seeded = ["--seed", 1, "--out", "out"]
    commands = {
        "check": [path],
        "compare": [path, "--task", "abcd", *seeded],
        "report": [*fits, "--task", "abcd", "--out", "out"],
        "simulate": ["abcd", "decay", "--subjects", n, "--seed", 1, "--out", "out.csv"],
        "recover": [fits[1], "--replicates", 2, *seeded],
    }
    return {name: partial(call, name, folder) for name in CALLS} | {
        f"bayesrl {name}": partial(command, name, *rest) for name, rest in commands.items()
    }


def run(data_dir: Path) -> Rows:
    """Give each feature's warm seconds, cold seconds and peak memory at each size."""
    with TemporaryDirectory() as root:
        sized = {}
        for n in SIZES:
            (folder := Path(root, str(n))).mkdir()
            sized[f"{n:,} people"] = jobs(real(data_dir, n), str(folder))
        for name in next(iter(sized.values())):
            row: dict[str, object] = {"warm s (cold s), peak GB": f"`{name}`"}
            for size, by_name in sized.items():
                cold, warm = cold_and_warm(by_name[name])
                peak = max(cold.gigabytes, warm.gigabytes)
                row[size] = f"{warm.seconds:.2f} ({cold.seconds:.1f}), {peak:.1f}"
            yield row


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    fit = bayesrl.load_fit(Path(folder, "decay.nc"))
    print(timed(CALLS[name], Path(folder, "trials.csv"), fit.trials, fit)[0])
