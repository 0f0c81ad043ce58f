"""Parameter and model recovery for Delta against Decay, on the published ABCD design.

python analyses/worthy2018_recovery.py DATA_DIR OUT [--replicates N] [--subjects N]

Both models are fitted to the data of Worthy, Otto, Cornwall, Don & Davis (2018); see
worthy2018.toml for the files. Each fit then simulates studies of new subjects on the task's 250
trials. It writes a report to OUT and prints Markdown tables. Run it again to resume.
"""

import argparse
from pathlib import Path

import pandas as pd

import bayesrl

STUDY = Path(__file__).with_name("worthy2018.toml")


def show(table: pd.DataFrame) -> None:
    """Print a Markdown table."""
    cells = table.map(lambda x: x if isinstance(x, str) else "" if pd.isna(x) else f"{x:z.2f}")
    for row in [table.columns, ["---"] * table.shape[1], *cells.to_numpy()]:
        print(f"| {' | '.join(row)} |")
    print()


def main() -> None:
    """Fit, simulate and refit."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--replicates", type=int, default=20)
    parser.add_argument("--subjects", type=int, default=33, dest="n_subjects")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--scheduler")
    settings = vars(parser.parse_args())
    trials, out = bayesrl.read_trials(STUDY, data_dir=settings.pop("data_dir")), settings.pop("out")
    settings["store"] = out / "replicates"

    fits = [bayesrl.fit(trials, name, seed=1) for name in ("delta", "decay")]
    parameters = bayesrl.recover_parameters(STUDY, fits, **settings)
    models = bayesrl.recover_models(STUDY, fits, **settings)
    bayesrl.write_study([parameters, models], out)

    print(parameters.tally, end="\n\n")
    show(parameters.summary().xs("subject", level="level").reset_index())
    print(models.tally, end="\n\n")
    wins = {
        (f"each {level}", criterion.upper()): models.confusion(criterion, level)
        for level in ("study", "subject")
        for criterion in ("loo", "bic")
    }
    show(pd.concat(wins, names=["classifying", "by"]).add_suffix(" wins").reset_index())


if __name__ == "__main__":
    main()
