"""Figures of which model does best."""

import numpy as np
from matplotlib.figure import Figure

from bayesrl.checks.bic_sensitivity import wins
from bayesrl.errors import BayesrlError
from bayesrl.reporting.analysis import Analysis, Fits
from bayesrl.reporting.figures import style
from bayesrl.reporting.text import people

_TITLES = {"subject": "A new person", "trial": "One more choice by a known person"}


@style.styled
def plot_comparison(fits: Fits) -> Figure:
    """Draw each model's elpd difference from the best, with its 95% interval.

    Parameters
    ----------
    fits : list or dict of Fit
        Fits of the same trials. A model's colour follows from its place among them.

    Returns
    -------
    Figure
    """
    analysis = Analysis.of(fits)
    names, looks = analysis.ranking, style.looks(analysis.fits)
    figure, panels = style.panels(len(analysis.units), 2, 0.6 + 0.28 * len(names), sharey=True)
    for axes, (unit, table) in zip(panels, analysis.comparisons.items(), strict=True):
        axes.axvline(0, color=style.PALE, linewidth=1)
        for row, name in enumerate(names):
            difference, margin = table.loc[name, ["elpd_diff", "margin"]]
            ends = (difference - margin, difference + margin)
            style.interval(axes, row, (difference, *ends), looks[name])
        axes.set(title=_TITLES[unit], xlabel="elpd difference from the best")
    style.name_rows(panels[0], names)
    return figure


@style.styled
def plot_subject_evidence(fits: Fits) -> Figure:
    """Draw how far each person favours the best model over the next, by elpd and by BIC.

    Parameters
    ----------
    fits : list or dict of Fit
        Two or more fits of the same trials.

    Returns
    -------
    Figure
    """
    analysis = Analysis.of(fits)
    if len(analysis.fits) < 2:
        raise BayesrlError("This figure compares two models. Give two or more fits.")
    pair, looks = analysis.ranking[:2], style.looks(analysis.fits)
    scores = {
        ("Predicted from the group", "elpd difference"): analysis.subject_elpd[pair],
        ("Fitted alone", "BIC difference"): -analysis.bic[pair],
    }
    figure, panels = style.panels(2, 2, 2.3)
    for axes, ((title, measure), table) in zip(panels, scores.items(), strict=True):
        lead = np.sort(table[pair[0]] - table[pair[1]])[::-1]
        for place, (name, bars) in enumerate(
            zip(pair, (lead.clip(0), lead.clip(None, 0)), strict=True)
        ):
            colour = looks[name].colour
            axes.stairs(bars, np.arange(len(lead) + 1), fill=True, color=colour)
            text = f"{style.label(name, 24)} better: {people(wins(table)[name])}"
            axes.text(
                0.98, 0.92 - 0.1 * place, text, color=colour, ha="right", transform=axes.transAxes
            )
        low, high = axes.get_ylim()
        # Keep the counts clear of the bars.
        axes.set_ylim(low, max(high, low + (max(lead[len(lead) // 4], 0) - low) / 0.75))
        axes.axhline(0, color=style.GREY, linewidth=0.8)
        axes.set(title=title, ylabel=measure, xlabel="People, in order", xticks=[])
    return figure
