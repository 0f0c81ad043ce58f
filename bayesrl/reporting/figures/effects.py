"""Figures of differences between groups, conditions and experiments."""

import pandas as pd
from matplotlib.figure import Figure

from bayesrl.analysis.findings import Analysis, Fits
from bayesrl.effects.contrasts import contrasts
from bayesrl.errors import BayesrlError
from bayesrl.reporting.figures import style

MAX_ROWS = 12


def plot_contrasts(fits: Fits, model: str | None = None) -> Figure:
    """Draw a forest plot of each level's value, and of differences, interactions and slopes.

    Parameters
    ----------
    fits : Fit, or list or dict of Fit
    model : str, optional
        A fit made with ``formulas`` or ``experiments``; by default the one that predicts best.

    Returns
    -------
    Figure
        A row of panels a parameter, each with its first 12 entries.
    """
    analysis = Analysis.of(fits)
    name = analysis.pick(model)
    if (table := contrasts(analysis.fits[name], bayes_factors=False)).empty:
        raise BayesrlError(f"{name} was fitted with no formula, so it has no contrasts to draw.")
    return draw_contrasts(table, style.looks(analysis.fits)[name])


@style.styled
def draw_contrasts(table: pd.DataFrame, look: style.Look) -> Figure:
    """Draw the table of `contrasts`."""
    is_level = table["kind"] == "level"
    sides = [rows for rows in (table[is_level], table[~is_level]) if len(rows)]
    grid = {
        parameter: [rows[rows["parameter"] == parameter].head(MAX_ROWS) for rows in sides]
        for parameter in table["parameter"].unique()
    }
    heights = [max(map(len, row)) + 0.2 for row in grid.values()]
    height = 0.55 + 0.28 * sum(heights) / len(heights)
    figure, panels = style.panels(len(grid) * len(sides), len(sides), height, height_ratios=heights)
    cells = [(parameter, rows) for parameter, row in grid.items() for rows in row]
    for axes, (parameter, rows) in zip(panels, cells, strict=True):
        if rows.empty:
            axes.set_axis_off()
            continue
        levels = rows["kind"].iloc[0] == "level"
        if not levels:
            axes.axvline(0, color=style.GREY, linewidth=0.8, linestyle="--")
        for row, values in enumerate(rows[["mean", "lower", "upper"]].to_numpy()):
            style.interval(axes, row, values, look)
        style.name_rows(axes, rows["contrast"], wrap=26)
        axes.locator_params(axis="x", nbins=4)
        axes.set_title(f"{style.label(parameter, 18)}: {'values' if levels else 'effects'}")
    return figure
