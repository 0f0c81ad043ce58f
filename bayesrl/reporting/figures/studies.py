"""Figures of recovery, planning and calibration."""

import numpy as np
from matplotlib.figure import Figure

from bayesrl.errors import BayesrlError
from bayesrl.reporting.figures import style
from bayesrl.reporting.figures.style import GREY, INK, PALE, label, looks, panels, styled
from bayesrl.stats.uniformity import uniformity_band
from bayesrl.studies.calibration import LEVEL, RANKED_DRAWS, Calibration
from bayesrl.studies.model_recovery import CRITERIA, Level, ModelRecovery
from bayesrl.studies.planning import DesignPlan
from bayesrl.studies.recovery import METHODS, ParameterRecovery
from bayesrl.studies.replication import Replicated
from bayesrl.wording import suggest

NAMES = {"hierarchical": "Hierarchical", "mle": "Maximum likelihood", "loo": "LOO", "bic": "BIC"}
_MOST_DOTS = 1500


def _pick(study: Replicated, model: str | None) -> str:
    names = list(study.table["model"].unique())
    if model is not None and model not in names:
        raise BayesrlError(f"This study has no model {model!r}. {suggest(model, names)}")
    return names[0] if model is None else model


@styled
def plot_recovery(recovery: ParameterRecovery, model: str | None = None) -> Figure:
    """Plot subjects' estimates against their true values, by both methods.

    Parameters
    ----------
    recovery : ParameterRecovery
    model : str, optional
        The first by default.

    Returns
    -------
    Figure
    """
    model = _pick(recovery, model)
    table, summary = recovery.table, recovery.summary().sort_index()
    own = table[(table["model"] == model) & (table["level"] == "subject")]
    if own.empty:
        raise BayesrlError(f"{model} has no parameter that differs between subjects.")
    by_name = own.groupby("quantity", sort=False)
    parts = [(name, part, method) for name, part in by_name for method in METHODS]
    figure, axes = panels(len(parts), 2 if len(parts) == 6 else 4, 2.0)
    for panel, (name, part, method) in zip(axes, parts, strict=True):
        shown = part.iloc[:: -(-len(part) // _MOST_DOTS)]
        style.dots(panel, shown["true"], shown[method], looks(recovery.scenarios)[model].colour)
        ends = [part[["true", *METHODS]].min(axis=None), part[["true", *METHODS]].max(axis=None)]
        panel.plot(ends, ends, color=INK, linewidth=0.8)
        r = summary.loc[(model, "subject", name, method), "correlation"]
        panel.set(xlabel=f"True {label(name, 18)}", ylabel="Estimate")
        panel.set_title(f"{NAMES[method]}\nmedian r = {r:.2f}", size=8)
    return figure


@styled
def plot_trade_offs(recovery: ParameterRecovery, model: str | None = None) -> Figure:
    """Plot the errors of subjects' hierarchical estimates against each other, pair by pair.

    Parameters
    ----------
    recovery : ParameterRecovery
    model : str, optional
        The first by default.

    Returns
    -------
    Figure
    """
    model = _pick(recovery, model)
    pairs, table = recovery.trade_offs(), recovery.table
    pairs, own = pairs[pairs["model"] == model], table[table["model"] == model]
    if pairs.empty:
        raise BayesrlError(f"{model} has no two parameters that differ between subjects.")
    errors = (own["hierarchical"] - own["true"]).groupby(own["quantity"])
    figure, axes = panels(len(pairs), 3, 2.3)
    for panel, pair in zip(axes, pairs.itertuples(), strict=True):
        x, y = errors.get_group(pair.first), errors.get_group(pair.second)
        step = -(-len(x) // _MOST_DOTS)
        panel.axhline(0, color=PALE, linewidth=0.8)
        panel.axvline(0, color=PALE, linewidth=0.8)
        style.dots(panel, x.iloc[::step], y.iloc[::step], looks(recovery.scenarios)[model].colour)
        panel.set(xlabel=f"Error in {label(pair.first)}", ylabel=f"Error in {label(pair.second)}")
        panel.set(title=f"r = {pair.hierarchical:.2f}", box_aspect=1)
    return figure


@styled
def plot_confusion(recovery: ModelRecovery, level: Level = "study") -> Figure:
    """Plot the confusion and inversion matrices under LOO and BIC.

    Parameters
    ----------
    recovery : ModelRecovery
    level : {"study", "subject"}

    Returns
    -------
    Figure
    """
    names = [label(name, 18) for name in recovery.scenarios]
    kinds = {"P(best | true)": recovery.confusion, "P(true | best)": recovery.inversion}
    matrices = {
        f"{NAMES[criterion]}: {title}": matrix(criterion, level).to_numpy()
        for criterion in CRITERIA
        for title, matrix in kinds.items()
    }
    figure, axes = panels(4, 2, 1.3 + 0.3 * len(names))
    for panel, (title, values) in zip(axes, matrices.items(), strict=True):
        panel.pcolormesh(*[np.arange(len(names))] * 2, values, cmap="Blues", vmin=0, vmax=1)
        for (row, column), value in np.ndenumerate(values):
            text, colour = "–" if np.isnan(value) else f"{value:.2f}", "w" if value > 0.6 else INK
            size = min(9.5, 80 / len(names))
            panel.text(column, row, text, ha="center", va="center", color=colour, size=size)
        panel.set_xticks(range(len(names)), names, rotation=90 * (len("".join(names)) > 30))
        panel.set_yticks(range(len(names)), names)
        panel.set(title=title, xlabel="Best model", ylabel="True model")
        panel.invert_yaxis()
    return figure


@styled
def plot_plan(plan: DesignPlan) -> Figure:
    """Plot the chance of success against the number of subjects, with 95% intervals.

    Parameters
    ----------
    plan : DesignPlan

    Returns
    -------
    Figure
    """
    table = plan.summary().reset_index()
    lengths = looks(f"{n} trials" for n in table["trials"].unique())
    parts = table.groupby(["model", "criterion"], sort=False)
    figure, axes = panels(len(parts), len(plan.scenarios) if len(parts) < 7 else 3, 2.3)
    nudge = 0.012 * np.ptp(table["subjects"]) or 0.05
    for panel, ((model, criterion), part) in zip(axes, parts, strict=True):
        for i, (n, line) in enumerate(part.groupby("trials")):
            look, x = (
                lengths[f"{n} trials"],
                line["subjects"] + nudge * (i - (len(lengths) - 1) / 2),
            )
            panel.vlines(x, line["lower"], line["upper"], color=look.colour, alpha=0.5)
            panel.plot(x, line["chance"], marker=look.marker, color=look.colour)
        panel.set(xticks=part["subjects"].unique(), xlabel="Subjects", ylim=(-0.03, 1.03))
        panel.set_ylabel("Chance of detection" if plan.effect else "Chance that it wins")
        panel.set_title(label(model) + ("" if plan.effect else f" is true: {NAMES[criterion]}"))
    style.legend(figure, lengths)
    return figure


@styled
def plot_ranks(calibration: Calibration, model: str | None = None) -> Figure:
    """Plot how far the ranks' distribution function is from uniform, with the band that passes.

    Parameters
    ----------
    calibration : Calibration
    model : str, optional
        The first by default.

    Returns
    -------
    Figure
    """
    model, size = _pick(calibration, model), RANKED_DRAWS + 1
    parts = calibration.table[calibration.table["model"] == model].groupby("quantity", sort=False)
    n, share = parts.size().iloc[0], np.arange(1, size + 1) / size
    band = [edge / n - share for edge in uniformity_band(n, size, LEVEL / len(parts))]
    figure, axes = panels(len(parts), 4, 1.6, sharey=True)
    for panel, (name, part) in zip(axes, parts, strict=True):
        excess = np.bincount(part["rank"], minlength=size).cumsum() / n - share
        panel.fill_between(range(size), *band, color=PALE, alpha=0.6, linewidth=0)
        panel.axhline(0, color=GREY, linewidth=0.6)
        panel.plot(excess, color=looks(calibration.scenarios)[model].colour)
        lines = name.replace(", ", ",\n").replace("[", "\n[").split("\n")
        panel.set_title("\n".join(label(line, 22) for line in lines), size=8.5)
    figure.supxlabel("Rank of the true value")
    figure.supylabel("Share at or below it, minus uniform")
    return figure
