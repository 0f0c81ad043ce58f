"""Reproduce four studies' stored fits: each person's log-likelihood, and a maximum no lower.

python -m analyses.published_fits FOLDER [STUDY ...] [--no-mle] [--people N] [--cores N]

FOLDER holds data/STUDY/trials.csv, and reference/STUDY.csv with the authors' parameters and
log-likelihood for each person and model. The study files credit the authors. The exit status is 1
unless every error is within 1e-8 and no maximum is lower than the stored fit.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

import bayesrl
from bayesrl import Model, get_model

HERE = Path(__file__).parent
TOLERANCE = 1e-8
# An optimiser stops short of the maximum by about this much.
MLE_TOLERANCE = 1e-4
# The authors' names for parameters, where ours differ.
NAMES = {
    "twostep_kool2016": {
        "lam": "trace_decay",
        "stick": "stickiness",
        "side_stick": "side_stickiness",
    },
    "rlwm_collins2012": {
        "stick": "stickiness",
        "forget": "forgetting",
        "loss_rate_wm": "loss_rate",
    },
    "volatility_piray2019": {"lam": "volatility_rate", "v0": "volatility"},
}


def kool(variant: str) -> Model:
    """Give one of the 12 two-step models, such as model_free+stick."""
    base, *added = variant.split("+")
    # A pure planner's first-stage habit, and so its trace, has no effect.
    fixed = {"hybrid": {}, "model_free": {"w": 0}, "model_based": {"w": 1, "trace_decay": 0}}[base]
    pulls = {"stick": "stickiness", "side": "side_stickiness"}
    fixed |= {name: 0 for short, name in pulls.items() if short not in added}
    ranges = {"beta": (0, 20)} | dict.fromkeys(pulls.values(), (-20, 20))
    return get_model(HERE / "rules/kool2016.py", fixed=fixed, ranges=ranges)


def guitart_masip(variant: str) -> Model:
    """Give the library's go/no-go model, within the bounds that the stored fits reach."""
    return get_model(variant, ranges={"rho": (0, 50), "go_bias": (0, 5), "pavlovian": (0, 5)})


def collins(variant: str) -> Model:
    """Give one of six mixtures, which are named for what each system learns from errors."""
    fixed = {
        "WM0 RL0 0": {"loss_rate": 0},
        "WM RL0 0": {"slow_share": 0},
        "WM1 RL0 0": {"loss_rate": 1, "slow_share": 0},
        "WM1 RL1 0": {"loss_rate": 1},
        "WM=RL 0": {},
        "freq WM=RL 0": {"error_value": 1},
    }[variant]
    ranges = {"capacity": (2, 5), "stickiness": (-1, 1)}
    return get_model(HERE / "rules/collins2012.py", fixed=fixed, ranges=ranges)


def piray(variant: str) -> Model:
    """Give one of three learners, with the paper's choice rule."""
    learner = {
        "vkf": get_model("volatile_kalman"),
        "hgf": get_model("hgf", ranges={"kappa": (0, 1)}),
        "rl": get_model("delta", initial_value=0),
    }[variant]
    return get_model(learner, choice_rule=HERE / "rules/piray2019.py")


MODELS: dict[str, Callable[[str], Model]] = {
    "twostep_kool2016": kool,
    "gonogo_guitartmasip2012": guitart_masip,
    "rlwm_collins2012": collins,
    "volatility_piray2019": piray,
}


def stored_fits(folder: Path, study: str) -> Iterator[tuple[str, Model, pd.DataFrame]]:
    """Give each variant's name, its model, and the authors' fits with a row a person."""
    table = pd.read_csv(folder / "reference" / f"{study}.csv", index_col="subject")
    table = table.rename(columns=NAMES.get(study, {}))
    if "model" not in table:
        table["model"] = "go_nogo"
    for variant, fits in table.groupby("model", sort=False):
        model = MODELS[study](variant)
        yield variant, model, fits[[*(p.name for p in model.free), "loglik"]]


def read(folder: Path, study: str, people: int | None = None) -> bayesrl.Trials:
    """Read a study through its study file: everyone, or the first few people."""
    few = {"keep": {"subject": {"max": people}}} if people else {}
    return bayesrl.read_study(HERE / f"{study}.toml", folder / "data" / study, **few).trials


def largest_error(trials: bayesrl.Trials, model: Model, fits: pd.DataFrame) -> float:
    """Give the largest difference from a person's stored log-likelihood, at their parameters."""
    fits = fits.loc[trials.subjects]
    ours = bayesrl.log_likelihood(trials, model, fits.drop(columns="loglik"))
    return (ours - fits["loglik"]).abs().max(skipna=False)


def main() -> None:
    """Print a Markdown table with a row a variant. A gain is our maximum less the stored fit."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", choices=MODELS)
    parser.add_argument("--no-mle", action="store_true")
    parser.add_argument("--people", type=int)
    parser.add_argument("--cores", type=int)
    args, passed = parser.parse_args(), True
    columns = ["study", "model", "people", "largest error"]
    columns += [] if args.no_mle else ["people worse", "least gain", "median gain", "most gain"]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for study in args.studies or MODELS:
        trials = read(args.folder, study, args.people)
        for variant, model, fits in stored_fits(args.folder, study):
            error = largest_error(trials, model, fits)
            cells = [study, variant, trials.n_subjects, f"{error:.0e}"]
            passed &= error <= TOLERANCE
            if not args.no_mle:
                best = -bayesrl.fit_mle(trials, model, cores=args.cores)["nll"]
                gain = best - fits.loc[trials.subjects, "loglik"]
                worse = (~(gain >= -MLE_TOLERANCE)).sum()
                cells += [worse, *(f"{x:.2g}" for x in gain.quantile([0, 0.5, 1]))]
                passed &= not worse
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
