"""What response times add to the study of Worthy et al. (2018).

python -m analyses.response_times DATA_DIR

It fits Delta and Decay with and without a diffusion, and prints Markdown tables: which rule wins on
what, and how wide each person's interval for the learning parameter is.
"""

import argparse
from pathlib import Path

import numpy as np

import bayesrl
from bayesrl.comparison.loo import total_se

STUDY = Path(__file__).with_name("worthy2018.toml")
LEARNING = {"delta": "alpha", "decay": "decay"}


def main() -> None:
    """Fit the four models, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--cores", type=int)
    args = parser.parse_args()
    trials = bayesrl.read_trials(STUDY, data_dir=args.data_dir)
    fits = {
        rule + added: bayesrl.fit(trials, rule + added, seed=1, cores=args.cores)
        for added in ("", "+ddm")
        for rule in LEARNING
    }
    print("| fitted to | scored on | Delta's elpd | Decay's lead | SE | people for Decay |")
    print("|---|---|--:|--:|--:|--:|")
    both = "choices and times"
    for added, times in (("", False), ("+ddm", True), ("+ddm", False)):
        delta, decay = (bayesrl.elpd(fits[rule + added], times=times)["loo"] for rule in LEARNING)
        lead = decay - delta
        print(
            f"| {both if added else 'choices'} | {both if times else 'choices'} | "
            f"{delta.sum():,.0f} | {lead.sum():,.0f} | {total_se(lead):,.0f} | {sum(lead > 0)} |"
        )
    print(
        "\n| model | converged | group | median width of a person's interval | on the link scale |"
    )
    print("|---|---|---|--:|--:|")
    for name, fit in fits.items():
        parameter = fit.hierarchy.design_of(LEARNING[fit.model.rule.name]).parameter
        ends = fit.subject_summary().loc[parameter.name, ["lower", "upper"]].to_numpy()
        widths = (np.median(np.diff(x)) for x in (ends, parameter.to_link(ends)))
        mean, lower, upper = fit.summary().loc[
            f"group_{parameter.name}", ["mean", "lower", "upper"]
        ]
        print(
            f"| {name} | {fit.converged} | {parameter.name} {mean:.2f} "
            f"({lower:.2f} to {upper:.2f}) | {' | '.join(f'{width:.2f}' for width in widths)} |"
        )


if __name__ == "__main__":
    main()
