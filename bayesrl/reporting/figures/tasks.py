"""The figures that readers expect of particular tasks."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesrl.checks.predictive.check import PredictiveCheck
from bayesrl.checks.predictive.splits import ALL
from bayesrl.checks.predictive.statistics import ACCURACY, ACCURACY_CURVE, STAYS
from bayesrl.errors import BayesrlError
from bayesrl.reporting.figures import style
from bayesrl.reporting.figures.predictive import Checks, gather, rows_of

MAX_CONDITIONS = 8


@style.styled
def plot_staying(checks: Checks) -> Figure:
    """Draw how often a first choice is repeated, by the last trial's reward and transition.

    Parameters
    ----------
    checks : Fit or PredictiveCheck, or a list or dict of either
        Of a two-step task. As in `plot_predictive`.

    Returns
    -------
    Figure
    """
    named, looks = gather(checks)
    tables = {name: rows_of(c, ALL, STAYS).set_index("statistic") for name, c in named.items()}
    if next(iter(tables.values())).empty:
        raise BayesrlError("Staying by transition needs two stages, the second with two states.")
    figure, (axes,) = style.panels(1, 1, 2.6)
    _bars(axes, tables, looks)
    names = next(iter(tables.values())).index.str.removeprefix("stay after ")
    axes.set_xticks(range(len(names)), [name.replace(", ", "\n") for name in names])
    values = pd.concat(tables)[["observed", "lower", "upper"]].to_numpy()
    # Bars rise from chance, as is usual for this figure.
    axes.set_ylim(min(0.5, values.min() - 0.03), min(1, values.max() + 0.03))
    axes.set_ylabel("Share of first choices repeated")
    style.legend(figure, {"observed": style.Look(style.PALE, "s")} | looks)
    return figure


@style.styled
def plot_accuracy(checks: Checks, by: str = ALL) -> Figure:
    """Draw how often the best option is chosen: in all, and by how often its state has come up.

    Parameters
    ----------
    checks : Fit or PredictiveCheck, or a list or dict of either
        Of a task with states. As in `plot_predictive`.
    by : str, optional
        A column that the checks were split by, such as ``"state"`` or ``"set_size"``. Its first
        eight values are drawn.

    Returns
    -------
    Figure
    """
    named, looks = gather(checks)
    tables = {name: rows_of(c, by, [ACCURACY]).set_index("unit") for name, c in named.items()}
    units = next(iter(tables.values())).index[:MAX_CONDITIONS]
    if units.empty:
        raise BayesrlError(f"These checks have no accuracy by {by!r}.")
    figure, (means, *curves) = style.panels(2 + len(named), 3, 2.2, sharey=True)
    _bars(means, {name: table.reindex(units) for name, table in tables.items()}, looks)
    means.set_xticks(range(len(units)), [style.label(unit, 36 // len(units)) for unit in units])
    means.set(xlabel="" if by == ALL else style.label(by), title="all trials")
    colours = dict(
        zip(units, mpl.colormaps["viridis"](np.linspace(0, 0.85, len(units))), strict=True)
    )
    _curves(curves[0], next(iter(named.values())), by, colours, "observed")
    curves[0].set_title("observed")
    for axes, (name, check) in zip(curves[1:], named.items(), strict=True):
        _curves(axes, check, by, colours, "predicted")
        axes.set_title(style.label(name, 24))
    if by != ALL:
        curves[0].legend(
            fontsize=7.5, ncols=2, columnspacing=0.8, handlelength=1, loc="lower right"
        )
    figure.supylabel("Share of best choices")
    style.legend(figure, {"observed": style.Look(style.PALE, "s")} | looks)
    return figure


def _bars(axes: Axes, tables: dict[str, pd.DataFrame], looks: dict[str, style.Look]) -> None:
    first = next(iter(tables.values()))
    places = np.arange(len(first))
    axes.bar(places, first["observed"], 0.75, color=style.PALE)
    for i, (name, table) in enumerate(tables.items()):
        x, own = (
            places + (i - (len(tables) - 1) / 2) * 0.6 / len(tables),
            table.reindex(first.index),
        )
        axes.vlines(x, own["lower"], own["upper"], color=looks[name].colour, linewidth=1.8)
        axes.plot(x, own["predicted"], **looks[name].point(4))
    axes.set_ylim(0, 1.02)


def _curves(
    axes: Axes, check: PredictiveCheck, by: str, colours: dict[str, np.ndarray], column: str
) -> None:
    rows = rows_of(check, by, [ACCURACY_CURVE])
    for unit, colour in colours.items():
        own = rows[rows["unit"] == unit]
        axes.plot(own["trial"], own[column], color=colour, lw=1.3, label=style.label(unit, 12, 1))
        if column == "predicted":
            axes.fill_between(
                own["trial"], own["lower"], own["upper"], color=colour, alpha=0.2, lw=0
            )
    axes.set_xlabel("Presentation")
    axes.locator_params(axis="x", nbins=5, integer=True)
