"""Figures of observed against predicted behaviour."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesrl.analysis.findings import Analysis, Fits
from bayesrl.checks.predictive.check import PredictiveCheck
from bayesrl.checks.predictive.splits import ALL
from bayesrl.checks.predictive.statistics import CURVE, LOSE_SHIFT, REWARD_CURVE, SHARE, WIN_STAY
from bayesrl.errors import BayesrlError
from bayesrl.reporting.figures import style

type Checks = Fits | PredictiveCheck | Sequence[PredictiveCheck] | Mapping[str, PredictiveCheck]

MAX_ROWS, MAX_CURVES, MAX_GROUPS, MAX_POINTS = 14, 8, 4, 1000
# More bands than this blend into one colour.
MAX_BANDS = 2
KEYS = ["statistic", "phase", "offered", "option"]
RATES = (SHARE, WIN_STAY, LOSE_SHIFT)


def gather(
    checks: Any, one_step: bool = False, timed: bool = False
) -> tuple[dict[str, PredictiveCheck], dict[str, style.Look]]:
    """Take checks as they are, or check the fits that predict best; and give each its look."""
    listed = [checks] if isinstance(checks, PredictiveCheck) else checks
    if isinstance(listed, list | tuple) and all(isinstance(c, PredictiveCheck) for c in listed):
        listed = {check.model: check for check in listed}
        if isinstance(checks, Sequence) and len(listed) < len(checks):
            raise BayesrlError("Two of the checks have the same model name. Give them as a dict.")
    if isinstance(listed, Mapping) and isinstance(next(iter(listed.values()), 0), PredictiveCheck):
        return dict(listed), style.looks(listed)
    analysis = Analysis.of(checks)
    found = analysis.one_step if one_step else analysis.predictive
    looks = style.looks(analysis.fits)
    names = analysis.leading
    if timed:
        names = [name for name in analysis.ranking if analysis.models[name].timed][: len(names)]
    return {name: found[name] for name in names}, {name: looks[name] for name in names}


def rows_of(check: PredictiveCheck, level: str, statistics: Sequence[str]) -> pd.DataFrame:
    """Give a check's rows of one level and some statistics."""
    table = check.table
    return table[(table["level"] == level) & table["statistic"].isin(statistics)]


def rate_name(statistic: str, phase: str, offered: str, option: str) -> str:
    """Name a row of a check briefly."""
    if not option:
        return statistic
    labels, (state, separator, action) = offered.split("|"), option.rpartition(": ")
    if not (separator and all(label.startswith(state + separator) for label in labels)):
        state, separator, action = "", "", option
    actions = [label.removeprefix(state + separator) for label in labels]
    others = [label for label in actions if label != action]
    choice = (
        f"{action} over {others[0]}" if len(others) == 1 else f"{action} from {'|'.join(actions)}"
    )
    choice += f" in state {state}" if separator else ""
    return f"{phase}: {choice}" if phase else choice


def _short_rate_names(keys: Sequence[tuple[str, str, str, str]]) -> list[str]:
    """Name some rows with their options shortened, each by itself."""
    short = style.short_names(label for key in keys for label in key[2].split("|"))
    return [
        rate_name(
            statistic,
            phase,
            "|".join(map(short.__getitem__, offered.split("|"))),
            short.get(option, ""),
        )
        for statistic, phase, offered, option in keys
    ]


@style.styled
def plot_predictive(checks: Checks, by: str = ALL) -> Figure:
    """Draw observed choice shares, win-stay and lose-shift beside their 95% predictive intervals.

    Parameters
    ----------
    checks : Fit or PredictiveCheck, or a list or dict of either
        Of fits, the four that predict best are checked. Give checks to state a task or a method.
    by : str, optional
        A column that the checks were split by, such as ``"experiment"``, or ``"subject"``. Its
        first four values get a panel each.

    Returns
    -------
    Figure
    """
    named, looks = gather(checks)
    tables = {name: rows_of(check, by, RATES) for name, check in named.items()}
    if (first := next(iter(tables.values()))).empty:
        raise BayesrlError(f"These checks are not grouped by {by!r}.")
    keys = pd.MultiIndex.from_frame(first[KEYS].drop_duplicates().head(MAX_ROWS))
    units, rows = first["unit"].unique()[:MAX_GROUPS], np.arange(len(keys))
    height = 0.4 + len(keys) * (0.2 + 0.07 * len(named))
    figure, panels = style.panels(len(units), MAX_GROUPS, height, sharex=True, sharey=True)
    offsets = (np.arange(len(named)) - (len(named) - 1) / 2) * 0.7 / len(named)
    for axes, unit in zip(panels, units, strict=True):
        for offset, (name, table) in zip(offsets, tables.items(), strict=True):
            own, look = table[table["unit"] == unit].set_index(KEYS).reindex(keys), looks[name]
            axes.hlines(rows + offset, own["lower"], own["upper"], color=look.colour, linewidth=1.8)
            axes.plot(own["predicted"], rows + offset, **look.point(4))
        axes.vlines(own["observed"], rows - 0.4, rows + 0.4, color=style.INK, linewidth=1.8)
        axes.set_yticks(rows[1:] - 0.5, minor=True)
        axes.grid(axis="y", which="minor", color=style.PALE, linewidth=0.5)
        axes.tick_params(axis="y", which="both", length=0)
        axes.set_title("" if by == ALL else style.label(f"{by} {unit}", 60 // len(units)))
    style.name_rows(panels[0], _short_rate_names(list(keys)), wrap=32)
    figure.supxlabel("Share of choices")
    style.legend(figure, {"observed": style.Look(style.INK, "|")} | looks)
    return figure


@style.styled
def plot_learning_curves(checks: Checks) -> Figure:
    """Draw observed and predicted learning curves, with 95% predictive bands.

    Parameters
    ----------
    checks : Fit or PredictiveCheck, or a list or dict of either
        As in `plot_predictive`.

    Returns
    -------
    Figure
        A panel for the mean reward, and one for each of the first eight offered sets and options.
        Of more than two models, only the first has its band drawn.
    """
    named, looks = gather(checks)
    curves = {
        name: dict(iter(rows_of(check, ALL, (CURVE, REWARD_CURVE)).groupby(KEYS, sort=False)))
        for name, check in named.items()
    }
    first = next(iter(curves.values()))
    keys = [key for key in first if key[0] == CURVE][:MAX_CURVES]
    keys += [key for key in first if key[0] == REWARD_CURVE]
    if not keys:
        raise BayesrlError("These checks have no learning curves.")
    figure, panels = style.panels(len(keys), 4 if len(keys) in (7, 8) else 3, 1.7)
    for axes, key, rate in zip(panels, keys, _short_rate_names(keys), strict=True):
        for place, (name, own) in enumerate(curves.items()):
            if key in own:
                draw_curve(axes, own[key], "predicted", looks[name])
                if place == 0 or len(curves) <= MAX_BANDS:
                    ends = (own[key][column] for column in ("trial", "lower", "upper"))
                    axes.fill_between(*ends, color=looks[name].colour, alpha=0.2, linewidth=0)
        draw_curve(axes, first[key], "observed", style.OBSERVED)
        title = rate if key[0] == CURVE else "mean reward"
        axes.set_title(style.label(title, 22), fontweight="normal")
        axes.locator_params(axis="x", nbins=4, integer=True)
    if shares := [axes for axes, key in zip(panels, keys, strict=True) if key[0] == CURVE]:
        limits = [axes.get_ylim() for axes in shares]
        for axes in shares:
            axes.set_ylim(np.min(limits), np.max(limits))
    figure.supxlabel("First trial of the block")
    style.legend(figure, {"observed": style.OBSERVED} | looks)
    return figure


def draw_curve(axes: Axes, rows: pd.DataFrame, column: str, look: style.Look) -> None:
    """Draw one column of a curve's rows."""
    axes.plot(rows["trial"], rows[column], f"{look.marker}-", color=look.colour, ms=3.2, lw=1.1)


@style.styled
def plot_subject_predictions(checks: Checks) -> Figure:
    """Draw each subject's observed choice shares against those predicted for them.

    Parameters
    ----------
    checks : Fit or PredictiveCheck, or a list or dict of either
        As in `plot_predictive`.

    Returns
    -------
    Figure
        A panel a model, with an even sample of the points if there are over 1,000.
    """
    named, looks = gather(checks)
    figure, panels = _squares(len(named), "Predicted share", "Observed share")
    for axes, (name, check) in zip(panels, named.items(), strict=True):
        rows = rows_of(check, "subject", [SHARE])
        rows = rows.sample(min(len(rows), MAX_POINTS), random_state=0)
        style.dots(axes, rows["predicted"], rows["observed"], looks[name].colour)
        axes.set_title(style.label(name, 20))
    return figure


@style.styled
def plot_calibration(checks: Checks) -> Figure:
    """Draw how often an option was chosen against the probability given it one step ahead.

    Parameters
    ----------
    checks : Fit or PredictiveCheck, or a list or dict of either
        Checks must have been made with ``method="one_step"``.

    Returns
    -------
    Figure
    """
    named, looks = gather(checks, one_step=True)
    figure, panels = _squares(len(named), "Predicted probability", "Share chosen")
    for axes, (name, check) in zip(panels, named.items(), strict=True):
        if (rows := check.calibration) is None:
            raise BayesrlError("Calibration needs a check made with method='one_step'.")
        look = looks[name]
        axes.vlines(rows["predicted"], rows["lower"], rows["upper"], color=style.PALE, linewidth=5)
        axes.plot(rows["predicted"], rows["observed"], **look.point(4))
        axes.set_title(style.label(name, 20))
    return figure


def _squares(n: int, x: str, y: str) -> tuple[Figure, list[Axes]]:
    figure, panels = style.panels(n, 4, 2.3 if n < 4 else 1.8, sharex=True, sharey=True)
    for axes in panels:
        axes.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8, linestyle="--")
        axes.set(
            xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel=x, xticks=[0, 0.5, 1], yticks=[0, 0.5, 1]
        )
    panels[0].set_ylabel(y)
    return figure, panels
