"""Figures of which model does best."""

import numpy as np
from matplotlib.figure import Figure

from bayesrl.analysis.findings import Analysis, Fits
from bayesrl.comparison.by_person import Split
from bayesrl.errors import BayesrlError
from bayesrl.reporting.figures import style
from bayesrl.wording import people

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
    scores = {("Predicted from the group", "elpd difference"): analysis.subject_elpd[pair]}
    if analysis.has_bic and pair[1] not in analysis.alike_by_bic:
        scores["Fitted alone", "BIC difference"] = -analysis.bic[pair]
    figure, panels = style.panels(len(scores), 2, 2.3)
    for axes, ((title, measure), table) in zip(panels, scores.items(), strict=True):
        lead = np.sort(table[pair[0]] - table[pair[1]])[::-1]
        split = Split.of(table, *pair)
        for name, bars, n in zip(pair, (lead.clip(0), lead.clip(None, 0)), split, strict=False):
            # Matplotlib leaves out a label that starts with _, so a space comes first.
            text = f" {style.label(name, 28)} better: {people(n)}"
            edges = np.arange(len(lead) + 1)
            axes.stairs(bars, edges, fill=True, color=looks[name].colour, label=text)
        if split.tied:
            axes.plot([], [], color=style.GREY, linewidth=0.8, label=f" tied: {people(split.tied)}")
        axes.legend(loc="upper right", handlelength=1, handletextpad=0.2, borderaxespad=0)
        low, high = axes.get_ylim()
        # Keep the counts clear of the bars.
        axes.set_ylim(low, max(high, low + (max(lead[len(lead) // 4], 0) - low) / 0.68))
        axes.axhline(0, color=style.GREY, linewidth=0.8)
        axes.set(title=title, ylabel=measure, xlabel="People, in order", xticks=[])
    return figure
