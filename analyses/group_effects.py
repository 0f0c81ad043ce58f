"""Check fits with groups, conditions and covariates against known truths and against NUTS.

python analyses/group_effects.py interaction|null|reliability [--replicates N]
python analyses/group_effects.py nuts
python analyses/group_effects.py real --data-dir FOLDER

FOLDER holds worthy2018/ and ahn2014_igt/. All other data are simulated.
"""

import argparse
import time
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr

import bayesrl

GROUPS = np.repeat(["control", "patient"], [18, 12])
PATIENT = np.where(GROUPS == "patient", 0.5, -0.5)
MU_C, INTERACTION, RELIABILITY = -0.4, 0.4, 0.7
STRUCTURES = {
    "group and age": {"formulas": {"c": "group + age"}},
    "group × visit": {"formulas": {"c": "group * visit"}},
    "separate experiments": {"experiments": "separate"},
    "partially pooled experiments": {"experiments": "partial"},
    "correlated, two visits": {"formulas": {"c": "visit"}, "correlated": True},
    "shared c, group × visit": {"formulas": {"c": "group * visit"}, "shared": "c"},
}


def simulate_visits(rng: np.random.Generator, probit_c: np.ndarray, trials: int) -> pd.DataFrame:
    """Simulate Delta learners on a two-armed bandit, with ``probit_c[visit, subject]``."""
    task = bayesrl.get_task("bandit", trials=trials)
    alpha = ndtr(rng.normal(-0.5, 0.4, probit_c.shape[1]))
    visits = [
        bayesrl.simulate(task, "delta", {"alpha": alpha, "c": c}, seed=int(rng.integers(2**31)))
        .to_frame()
        .drop(columns="trial")
        .assign(visit=visit, episode=visit)
        for visit, c in enumerate(5 * ndtr(probit_c), start=1)
    ]
    return pd.concat(visits, ignore_index=True)


def by_subject(table: pd.DataFrame, **columns: np.ndarray) -> pd.DataFrame:
    """Add columns that have one value a subject."""
    subject = pd.factorize(table["subject"])[0]
    return table.assign(**{name: values[subject] for name, values in columns.items()})


def estimate(fit: bayesrl.Fit, row: str, truth: float) -> dict[str, float]:
    """Score one row of a fit's summary against its true value."""
    found = fit.summary().loc[row]
    return {
        "truth": truth,
        "estimate": found["mean"],
        "posterior SD": found["sd"],
        "covered": found["lower"] < truth < found["upper"],
        "converged": fit.converged,
    }


def interaction(seed: int) -> dict[str, float]:
    """Estimate a change between visits that is larger in 12 patients than in 18 controls."""
    rng = np.random.default_rng([1, seed])
    average, change = rng.normal(MU_C - 0.2 * PATIENT, 0.3), rng.normal(INTERACTION * PATIENT, 0.2)
    table = simulate_visits(rng, average + np.outer([-0.5, 0.5], change), 100)
    formulas = {"c": "group * visit"}
    fit = bayesrl.fit(by_subject(table, group=GROUPS), "delta", formulas=formulas, seed=seed)
    return estimate(fit, "effect_c[(group: patient - control) × (visit: 2 - 1)]", INTERACTION)


def null(seed: int) -> dict[str, float]:
    """Estimate the difference between two groups that do not differ."""
    rng = np.random.default_rng([2, seed])
    table = simulate_visits(rng, rng.normal(MU_C, 0.3, (1, len(GROUPS))), 100)
    fit = bayesrl.fit(by_subject(table, group=GROUPS), "delta", formulas={"c": "group"}, seed=seed)
    return estimate(fit, "effect_c[group: patient - control]", 0.0)


def reliability(seed: int) -> dict[str, float]:
    """Estimate the correlation of c between two visits of 100 subjects."""
    rng = np.random.default_rng([3, seed])
    covariance = 0.4**2 * np.array([[1, RELIABILITY], [RELIABILITY, 1]])
    table = simulate_visits(rng, rng.multivariate_normal([MU_C] * 2, covariance, 100).T, 100)
    fit = bayesrl.fit(table, "delta", formulas={"c": "visit"}, correlated=True, seed=seed)
    separate = [bayesrl.fit_mle(rows, "delta")["c"] for _, rows in table.groupby("visit")]
    scores = estimate(fit, "correlation[c[visit=1] ~ c[visit=2]]", RELIABILITY)
    return scores | {"correlation of each visit's MLE": separate[0].corr(separate[1])}


def nuts() -> None:
    """Compare every posterior mean and SD under the two samplers, in Monte Carlo errors."""
    rng = np.random.default_rng(4)
    table = by_subject(
        simulate_visits(rng, rng.normal(MU_C, 0.3, 9) + rng.normal(0, 0.2, (2, 9)), 25),
        group=np.resize(["control", "patient"], 9),
        age=rng.uniform(20, 60, 9),
        experiment=np.repeat([1, 2, 3], 3),
    )
    for name, settings in STRUCTURES.items():
        model = bayesrl.get_model("delta", shared=settings.get("shared", ()))
        structure = {key: value for key, value in settings.items() if key != "shared"}
        fits = [
            bayesrl.fit(table, model, **structure, seed=1),
            bayesrl.fit(table, model, **structure, seed=1, sampler="nuts", max_rounds=1),
        ]
        ours, theirs = (az.summary(fit.idata, round_to="none") for fit in fits)
        print(f"{name}: {len(ours)} quantities. NUTS: {fits[1].convergence}")
        for moment in ("mean", "sd"):
            gap = (ours[moment] - theirs[moment]).abs()
            z = gap / np.hypot(ours[f"mcse_{moment}"], theirs[f"mcse_{moment}"])
            print(
                f"  {moment}: largest gap {(gap / theirs['sd']).max():.3f} SD, largest z "
                f"{z.max():.1f}, RMS z {np.sqrt((z**2).mean()):.2f}",
                flush=True,
            )


def real(folder: Path) -> None:
    """Time a mean for each experiment against the plain fit, and fit three groups' IGT choices."""
    here = Path(__file__).parent
    trials = bayesrl.read_trials(here / "worthy2018.toml", data_dir=folder / "worthy2018")
    for model in ("delta", "decay"):
        bayesrl.fit(trials, model, seed=0)  # compiles
        seconds = {"pooled": 0.0, "separate": 0.0}
        for seed in (1, 2, 3):
            for experiments in seconds:
                began = time.process_time()
                assert bayesrl.fit(trials, model, experiments=experiments, seed=seed).converged
                seconds[experiments] += time.process_time() - began
        print(f"{model}: {seconds['separate'] / seconds['pooled']:.2f} times the plain CPU time")
    trials = bayesrl.read_trials(here / "ahn2014_igt.toml", data_dir=folder / "ahn2014_igt")
    for name in ("delta", "decay", "pvl_delta"):
        formulas = {parameter.name: "group" for parameter in bayesrl.get_model(name).free}
        print(name, bayesrl.fit(trials, name, formulas=formulas, seed=1).convergence, flush=True)


def main() -> None:
    """Run one study and print its result."""
    studies = {study.__name__: study for study in (interaction, null, reliability)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("study", choices=[*studies, "nuts", "real"])
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--data-dir", type=Path, default=Path())
    options = parser.parse_args()
    if options.study == "nuts":
        nuts()
    elif options.study == "real":
        real(options.data_dir)
    else:
        table = pd.DataFrame(map(studies[options.study], range(options.replicates)), dtype=float)
        print(table.agg(["mean", "sem"]).T.round(3))
        test = stats.binomtest(int(table["covered"].sum()), len(table), 0.95)
        print(f"{test.k} of {test.n} intervals cover the truth; against 95%, p = {test.pvalue:.2f}")


if __name__ == "__main__":
    main()
