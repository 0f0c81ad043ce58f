"""Figures of parameter estimates, and of their convergence."""

from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from bayesrl.analysis.findings import Analysis, Fits
from bayesrl.errors import BayesrlError
from bayesrl.inference.results.convergence import MAX_R_HAT, MIN_ESS
from bayesrl.modeling.mixture import personal
from bayesrl.reporting.figures import style


def _with_parameters(fits: Fits) -> Analysis:
    if not (analysis := Analysis.of(fits)).groups:
        raise BayesrlError("There is nothing to draw: no model has a free parameter.")
    return analysis


@style.styled
def plot_parameters(fits: Fits) -> Figure:
    """Draw each parameter's group value with its 95% interval, among the subjects' means.

    Parameters
    ----------
    fits : Fit, or list or dict of Fit

    Returns
    -------
    Figure
        A panel a parameter, with a row for each model that has it. A lone subject's own estimate
        takes the place of the group's.
    """
    analysis = _with_parameters(fits)
    looks, owners = style.looks(analysis.fits), defaultdict(list)
    for name, fit in analysis.fits.items():
        for p in personal(fit.model):
            owners[p.name].append(name)
    order = sorted(owners, key=lambda parameter: len(owners[parameter]))
    few = len(looks) <= 3
    across = len(order) if few and len(order) <= 3 else min(2, len(order))
    heights = [len(owners[order[i : i + across][-1]]) for i in range(0, len(order), across)]
    height = 0.6 + (0.36 if few else 0.22) * float(np.mean(heights))
    figure, panels = style.panels(len(order), across, height, height_ratios=heights)
    for axes, parameter in zip(panels, order, strict=True):
        for row, name in enumerate(owners[parameter]):
            look = looks[name]
            if analysis.trials.n_subjects > 1:
                style.strip(
                    axes, row, analysis.subjects[name].loc[parameter]["mean"].dropna(), look.colour
                )
                look = look._replace(colour=style.INK)
            typical = analysis.typical(name, parameter)
            style.interval(axes, row, typical[["mean", "lower", "upper"]], look)
        style.name_rows(axes, owners[parameter], wrap=22)
        axes.set_title(style.label(parameter))
    return figure


@style.styled
def plot_subjects(fits: Fits, model: str | None = None) -> Figure:
    """Draw each subject's posterior mean and 95% interval, for one model.

    Parameters
    ----------
    fits : Fit, or list or dict of Fit
    model : str, optional
        By default the one that predicts best.

    Returns
    -------
    Figure
    """
    analysis = Analysis.of(fits)
    name = analysis.pick(model)
    free, colour = personal(analysis.models[name]), style.looks(analysis.fits)[name].colour
    if not free:
        raise BayesrlError(f"There is nothing to draw: {name} has no free parameter.")
    figure, panels = style.panels(len(free), 3, 1.9)
    for axes, parameter in zip(panels, free, strict=True):
        table = (
            analysis.subjects[name].loc[parameter.name].dropna(subset="mean").sort_values("mean")
        )
        x, gap = np.arange(len(table)), np.full(len(table), np.nan)
        ends = np.column_stack([table["lower"], table["upper"], gap]).ravel()
        width = float(np.clip(130 / (len(table) or 1), 0.15, 1.5))
        axes.plot(x.repeat(3), ends, color=colour, alpha=0.4, linewidth=width)
        axes.plot(x, table["mean"], "o", color=colour, markersize=1 + 2 * width, markeredgewidth=0)
        axes.set(title=style.label(parameter.name), xticks=[], xlabel="People, in order")
    return figure


@style.styled
def plot_convergence(fits: Fits) -> Figure:
    """Draw every parameter's R-hat and effective sample size against the criteria.

    Parameters
    ----------
    fits : Fit, or list or dict of Fit

    Returns
    -------
    Figure
    """
    analysis = _with_parameters(fits)
    names, looks = list(analysis.groups), style.looks(analysis.fits)
    figure, (left, right) = style.panels(2, 2, 0.5 + 0.32 * len(names), sharey=True)
    for row, name in enumerate(names):
        table = analysis.fits[name].convergence.table
        ess = table[["ess_bulk", "ess_tail"]].min(axis=1)
        for axes, column in ((left, table["r_hat"]), (right, ess)):
            style.strip(axes, row, column.dropna(), looks[name].colour)
    low, high = left.get_xlim()[0], max(left.get_xlim()[1], MAX_R_HAT + 0.003)
    left.axvspan(MAX_R_HAT, high, color=style.PALE, alpha=0.4, linewidth=0, zorder=0)
    left.set(title="R-hat", xlim=(low, high))
    right.axvspan(0, MIN_ESS, color=style.PALE, alpha=0.4, linewidth=0, zorder=0)
    right.set(title="ESS (the lower of bulk and tail)", xlim=(0, None))
    style.name_rows(left, names)
    return figure
