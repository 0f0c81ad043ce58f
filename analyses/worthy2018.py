"""Reproduce Worthy, Otto, Cornwall, Don & Davis (2018), then fit and check both models.

python analyses/worthy2018.py FOLDER [--out DIR]

FOLDER holds exp1.csv, exp2.csv and exp3.csv; worthy2018.toml says where they are published. Only
the grids are simulated. Everything else needs the authors' data.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayesrl

CREDIT = "Data: Worthy, Otto, Cornwall, Don & Davis (2018)"
RATES, CONSISTENCIES = np.linspace(0, 1, 21), np.linspace(0, 5, 21)
GRIDS: dict[str, tuple[str | bayesrl.Model, str]] = {
    "Delta (start 0.5)": ("delta", "alpha"),
    "Delta (start 0)": (bayesrl.get_model("delta", initial_value=0), "alpha"),
    "Decay": ("decay", "decay"),
}


def simulate_grids(runs: int = 10_000) -> dict[str, pd.DataFrame]:
    """Give P(C) on a CA trial straight after training, by c and each model's rate."""
    # Ten times the published runs, since the extremes of a noisy grid overstate its range.
    abcd = bayesrl.get_task("abcd")
    task = bayesrl.Task(abcd.options, [abcd.phases[0], bayesrl.Phase("test", {"C|A": 1})])
    grids = {}
    for name, (model, rate) in GRIDS.items():
        values = {rate: RATES, "c": CONSISTENCIES}
        table = bayesrl.simulate_grid(task, model, values, phases="test", runs=runs, seed=2018)
        chose_c = table.query("option == 'C'")
        grids[name] = chose_c.pivot(index="c", columns=rate, values="probability")
    return grids


def subject_table(trials: bayesrl.Trials) -> pd.DataFrame:
    """Give each person's experiment, share of each pair's first option, and ΔBIC."""
    shares = bayesrl.choice_shares(trials)
    shares["pair"] = shares["first"] + shares["second"]
    table = shares.pivot(index="subject", columns="pair", values="share").loc[trials.subjects]
    delta, decay = (bayesrl.fit_mle(trials, model)["bic"] for model in ("delta", "decay"))
    experiment = trials.table["experiment"].to_numpy()[trials.bounds[:-1]]
    return table.assign(experiment=experiment, delta_bic=delta - decay)


def results(people: pd.DataFrame, ratios: dict[str, float]) -> pd.Series:
    """Give the published statistics for some people."""
    gap, ca = people["delta_bic"], people["CA"]
    # Rounding must not decide for people whom both models fit as random.
    n_decay = int((gap > 1e-6).sum())
    found = {f"{p} mean": people[p].mean() for p in ("AB", "CD", *ratios)}
    found |= {f"{p} BF .5": bayesrl.ttest_bf(people[p], mu=0.5).bf10 for p in ("AB", "CD", "CA")}
    found |= {f"{p} BF ratio": bayesrl.ttest_bf(people[p], mu=r).bf10 for p, r in ratios.items()}
    found |= {
        "AB BF CD": bayesrl.ttest_bf(people["AB"] - people["CD"]).bf10,
        "CA median": ca.median(),
        "people": len(people),
        "Decay better": n_decay,
        "Decay better BF": bayesrl.binomial_bf(n_decay, len(people)).bf10,
        "mean ΔBIC": gap.mean(),
        "mean ΔBIC BF": bayesrl.bic_bf(gap.mean(), 0).bf10,
        "r": gap.corr(ca),
        "r BF": bayesrl.correlation_bf(gap, ca).bf10,
    }
    return pd.Series(found)


def reward_ratios(task: bayesrl.Task) -> dict[str, float]:
    """Give p1 / (p1 + p2) for each test pair."""
    p = task.expected_rewards()
    return {a + b: p[a] / (p[a] + p[b]) for a, b in ("CA", "CB", "AD", "BD")}


def against_published(r: pd.Series, grids: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Set the pooled results beside the poster's."""
    span = [f"{100 * g.min(axis=None):.1f} to {g.max(axis=None):.1%}" for g in grids.values()]

    def show(*names: str, form: str = ".3g") -> str:
        return ", ".join(format(r[name], form) for name in names)

    better = f"{r['Decay better']:.0f} of {r['people']:.0f}, BF10 {r['Decay better BF']:,.0f}"
    rows = [
        ("Simulated P(C), Delta", "50% to about 75%", f"{span[0]}; from 0, {span[1]}"),
        ("Simulated P(C), Decay", "15% to about 55%", span[2]),
        ("BF10 AB, CD against .5", "about 1e13, 1e12", show("AB BF .5", "CD BF .5", form=".1e")),
        ("BF10 AB against CD", ".097", show("AB BF CD")),
        ("C on CA: mean, median", ".43, .40", show("CA mean", "CA median", form=".4f")),
        ("BF10 CA against ratio, .5", "347, 3.96", show("CA BF ratio", "CA BF .5")),
        ("BF10 CB against ratio", "426,603", show("CB BF ratio", form=",.0f")),
        ("BF10 AD, BD against ratio", "consistent with it", show("AD BF ratio", "BD BF ratio")),
        ("Better fitted by Decay", "72.9%, BF10 195,511", better),
        ("Mean ΔBIC", "22.51 (BF 77,000)", f"{r['mean ΔBIC']:.2f} (BF {r['mean ΔBIC BF']:,.0f})"),
        ("r(ΔBIC, C choices)", "-.28, BF10 19.2", f"{r['r']:.2f}, BF10 {r['r BF']:.0f}"),
    ]
    return pd.DataFrame(rows, columns=["result", "published", "recomputed"]).set_index("result")


def draw_grids(grids: dict[str, pd.DataFrame]) -> Figure:
    """Draw the simulations as heat maps."""
    figure = Figure((11, 3.6), layout="constrained")
    for axes, (name, grid) in zip(figure.subplots(1, 3), grids.items(), strict=True):
        mesh = axes.pcolormesh(grid.columns, grid.index, grid, cmap="PuOr", vmin=0.1, vmax=0.9)
        axes.set(title=name, xlabel=grid.columns.name, ylabel="c")
    figure.colorbar(mesh, ax=figure.axes, label="P(C) on CA")
    figure.suptitle("Simulated: the chance of choosing C over A after training")
    return figure


def draw_people(samples: dict[str, pd.DataFrame], ratios: dict[str, float]) -> Figure:
    """Draw choice shares, ΔBIC by subject, and ΔBIC against C choices, a column a sample."""
    figure, rng = Figure((13, 9), layout="constrained"), np.random.default_rng(0)
    panels = figure.subplots(3, len(samples), sharey="row", squeeze=False)
    marks = {"AB": 0.5, "CD": 0.5, **ratios}
    for (shares, bars, scatter), (name, people) in zip(panels.T, samples.items(), strict=True):
        for x, (pair, mark) in enumerate(marks.items()):
            share = people[pair]
            shares.plot(x + rng.uniform(-0.2, 0.2, len(share)), share, ".", color="0.75")
            shares.hlines(mark, x - 0.4, x + 0.4, "#D55E00", zorder=3)
            shares.errorbar(x, share.mean(), 1.96 * share.sem(), fmt="ok", ms=4, zorder=4)
        shares.set_xticks(range(len(marks)), marks)
        shares.set(title=f"{name} (n = {len(people)})", xlabel="Training (AB, CD) and test pairs")
        gap = people["delta_bic"].sort_values()
        bars.bar(range(1, len(gap) + 1), gap, 1, color=np.where(gap > 0, "#E69F00", "#0072B2"))
        bars.set_xlabel("People, in order")
        scatter.plot(people["CA"], people["delta_bic"], ".", color="0.3")
        scatter.axhline(0, color="0.7", lw=1)
        scatter.set(xlabel="Share of C on CA", xlim=(-0.03, 1.03))
        scatter.text(
            0.6, 0.92, f"r = {gap.corr(people['CA']):.2f}", ha="right", transform=scatter.transAxes
        )
    panels[0, 0].set_ylabel("Share of the first option\n(line: chance, or the reward ratio)")
    for axes in panels[1:, 0]:
        axes.set_ylabel("BIC Delta − BIC Decay\n(above 0: Decay fits better)")
    figure.suptitle(CREDIT)
    return figure


def predicted_shares(checks: dict[str, bayesrl.PredictiveCheck]) -> pd.DataFrame:
    """Give observed and freely simulated choice shares, pooled and by experiment."""
    table = pd.concat({name: check.table for name, check in checks.items()}, names=["model", None])
    shares = table.query("statistic == 'choice share' and level != 'subject'").reset_index("model")
    return shares.set_index(["unit", "offered", "model"])[
        ["observed", "predicted", "lower", "upper"]
    ]


def draw_predictions(shares: pd.DataFrame) -> Figure:
    """Draw each model's predicted shares beside the observed ones."""
    figure = Figure((13, 3.6), layout="constrained")
    units = shares.index.unique("unit")
    for axes, unit in zip(figure.subplots(1, len(units), sharey=True), units, strict=True):
        rows = shares.xs(unit)
        for shift, (model, colour) in zip(
            (-0.2, 0.2), [("delta", "#0072B2"), ("decay", "#E69F00")], strict=True
        ):
            own = rows.xs(model, level="model")
            x, errors = np.arange(len(own)), abs(own[["lower", "upper"]].T - own["predicted"])
            axes.errorbar(x + shift, own["predicted"], errors, fmt="s", ms=4, c=colour, label=model)
        axes.plot(x, own["observed"], "ok", label="observed")
        axes.set_xticks(x, own.index.str.replace("|", ""))
        axes.set_title("Pooled" if unit == "all" else f"Experiment {unit}")
    figure.axes[0].set_ylabel("Share of the first option")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.suptitle(f"Free simulation from the fits, with 95% intervals. {CREDIT}")
    return figure


def main(folder: Path, out: Path) -> None:
    """Run every analysis, and save its tables and figures."""
    study = bayesrl.read_study(Path(__file__).with_suffix(".toml"), folder)
    trials, task = study.trials, bayesrl.get_task(Path(__file__).with_suffix(".toml"))
    out.mkdir(parents=True, exist_ok=True)

    def show(name: str, table: pd.DataFrame) -> None:
        table.to_csv(out / f"{name}.csv")
        print(f"\n{name.replace('_', ' ').capitalize()}")
        print(table.to_string(float_format="{:.4g}".format))

    grids, people, ratios = simulate_grids(), subject_table(trials), reward_ratios(task)
    samples = {f"Experiment {e}": part for e, part in people.groupby("experiment")}
    samples["Pooled"] = people
    found = pd.DataFrame({name: results(part, ratios) for name, part in samples.items()})
    show("results_by_experiment", found)
    sensitivity = bayesrl.bic_sensitivity(trials, ["delta", "decay"])
    show("sensitivity", sensitivity.table.set_index(["phases", "start", "model"]))

    fits = {name: bayesrl.fit(trials, name, seed=2018) for name in ("delta", "decay")}
    checks = {
        name: bayesrl.predictive_check(fit, task=task, draws=1000) for name, fit in fits.items()
    }
    show("group_parameters", pd.concat({name: fit.summary() for name, fit in fits.items()}))
    show("comparison", bayesrl.compare(fits)[["elpd", "se", "elpd_diff", "dse"]])
    shares = predicted_shares(checks)
    show("free_simulation_of_c_on_ca", shares.xs("C|A", level="offered"))
    transfer = bayesrl.generalisation(trials, list(fits), {"phase": "training"}, seed=2018)
    show("generalisation", transfer.table)
    print("", sensitivity.verdict, transfer.verdict, sep="\n")
    for name, fit in fits.items():
        print(checks[name].verdict, bayesrl.prior_sensitivity(fit).verdict, sep="\n")

    draw_grids(grids).savefig(out / "simulated_grids.png", dpi=120)
    draw_people(samples, ratios).savefig(out / "people.png", dpi=120)
    draw_predictions(shares).savefig(out / "predictions.png", dpi=120)
    show("published_against_recomputed", against_published(found["Pooled"], grids))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path("results/worthy2018"))
    try:
        main(**vars(parser.parse_args()))
    except bayesrl.BayesrlError as error:
        parser.exit(1, f"{error}\n")
