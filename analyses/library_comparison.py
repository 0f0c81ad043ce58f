"""Compare the whole library on the three experiments of Worthy et al. (2018).

python analyses/library_comparison.py FOLDER [--out DIR] [--models A,B] [--subjects N]

It asks whether Decay's advantage over Delta survives two controls: Delta with perseveration, and a
Decay rule that counts choices and ignores rewards. FOLDER holds exp1.csv, exp2.csv and exp3.csv;
worthy2018.toml says where they are published.
"""

import argparse
from pathlib import Path

import pandas as pd
from library_checks import sample_of, suits

import bayesrl
from bayesrl.comparison.loo import total_se

QUESTIONS = {
    ("decay", "delta"): "Decay's advantage over Delta",
    ("decay", "delta_perseveration"): "With perseveration added to Delta, Decay's advantage",
    ("decay", "decay_choice"): "Against counting choices alone, Decay's advantage",
    ("decay+perseveration", "delta_perseveration"): "With perseveration in both, Decay's advantage",
}
CONTROLS = {"delta_perseveration": "perseveration", "decay_choice": "choice-count"}
CLEAR = 1.96
COLUMNS = ["elpd", "elpd_diff", "dse", "frequency", "protected_exceedance", "n_high_k", "converged"]


def contrasts(scores: pd.DataFrame, experiment: pd.Series) -> pd.DataFrame:
    """Add up paired differences in subjects' scores, over everyone and within each experiment."""
    by_experiment = scores.groupby(experiment.to_numpy())
    samples = {"all": scores} | {f"experiment {label}": rows for label, rows in by_experiment}
    rows = {}
    for first, second in (pair for pair in QUESTIONS if set(pair) <= set(scores)):
        for label, sample in samples.items():
            gaps = sample[first] - sample[second]
            rows[first, second, label] = gaps.sum(), total_se(gaps), (gaps > 0).sum(), len(gaps)
    index = pd.MultiIndex.from_tuples(rows, names=["model", "against", "sample"])
    return pd.DataFrame(rows.values(), index, ["difference", "se", "ahead", "subjects"])


def conclusions(differences: pd.DataFrame) -> list[str]:
    """Say what the differences show. One is clear when its 95% interval excludes 0."""
    lines, overall = [], []
    for pair, row in differences.xs("all", level="sample").iterrows():
        z = row["difference"] / row["se"]
        verdict = "is clear" if z > CLEAR else "is reversed" if z < -CLEAR else "is not clear"
        lines.append(
            f"{QUESTIONS[pair]} {verdict}: elpd {row['difference']:+.1f} (SE {row['se']:.1f}), "
            f"ahead for {row['ahead']:.0f} of {row['subjects']:.0f} people."
        )
        if pair[0] == "decay" and pair[1] in CONTROLS:
            outcome = "survives" if z > CLEAR else "does not survive"
            overall.append(f"Decay's advantage {outcome} the {CONTROLS[pair[1]]} control.")
    return lines + overall


def main(folder: Path, out: Path, models: str | None, subjects: int | None) -> None:
    """Fit every model that suits, and write the ranking, the contrasts and the conclusion."""
    study = Path(__file__).with_name("worthy2018.toml")
    trials = sample_of(bayesrl.read_trials(study, data_dir=folder), subjects)
    names = models.split(",") if models else [*bayesrl.list_models(), "decay+perseveration"]
    names = [name for name in dict.fromkeys(["delta", "decay", *names]) if suits(trials, name)]
    fits = {name: bayesrl.fit(trials, name, seed=2018) for name in names}
    ranking = bayesrl.compare(fits)
    scores = pd.DataFrame({name: bayesrl.elpd(fit)["loo"] for name, fit in fits.items()})
    differences = contrasts(scores, trials.table["experiment"].iloc[trials.bounds[:-1]])

    lines = [f"{ranking.index[0]} predicts new people best.", *conclusions(differences)]
    if failed := list(ranking.index[~ranking["converged"]]):
        lines.insert(0, f"Do not rely on results for {', '.join(failed)}: not converged.")
    lines.append("Data: Worthy, Otto, Cornwall, Don & Davis (2018).")
    out.mkdir(parents=True, exist_ok=True)
    ranking.to_csv(out / "ranking.csv")
    differences.to_csv(out / "contrasts.csv")
    (out / "conclusion.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(
        ranking.filter(COLUMNS).round(3).to_string(), differences.round(1).to_string(), sep="\n\n"
    )
    print("", *lines, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path("results/library"))
    parser.add_argument("--models", help="rivals to Delta and Decay, joined by commas; default all")
    parser.add_argument("--subjects", type=int, help="a random sample, for a quick trial")
    try:
        main(**vars(parser.parse_args()))
    except bayesrl.BayesrlError as error:
        parser.exit(1, f"{error}\n")
