"""The figure of observed against predicted response times."""

import numpy as np
from matplotlib.figure import Figure

from bayesrl.checks.predictive.splits import ALL
from bayesrl.checks.predictive.times import KINDS, QUANTILES, TIME_CURVE, quantile_name
from bayesrl.errors import BayesrlError
from bayesrl.reporting.figures import style
from bayesrl.reporting.figures.predictive import Checks, draw_curve, gather, rows_of


@style.styled
def plot_times(checks: Checks) -> Figure:
    """Draw quantiles of response time for better and worse choices, and how times change.

    Parameters
    ----------
    checks : Fit or PredictiveCheck, or a list or dict of either
        As in `plot_predictive`. Models of choices alone are passed over.

    Returns
    -------
    Figure
        Where it is not known which option is the better, all choices share one panel.
    """
    named, looks = gather(checks, timed=True)
    curves = {name: rows_of(check, ALL, [TIME_CURVE]) for name, check in named.items()}
    if not (curves := {name: rows for name, rows in curves.items() if len(rows)}):
        raise BayesrlError("None of these models has response times. Add +ddm or +lba to one.")
    tables = {name: named[name].overall.set_index("statistic") for name in curves}
    first = next(iter(tables.values()))
    kinds = [kind for kind in KINDS if quantile_name(QUANTILES[0], kind) in first.index]
    kinds = kinds[1:] or kinds
    figure, (*panels, course) = style.panels(len(kinds) + 1, 3, 2.4)
    places = np.arange(len(QUANTILES))
    for axes, kind in zip(panels, kinds, strict=True):
        names = [quantile_name(q, kind) for q in QUANTILES]
        for i, (name, table) in enumerate(tables.items()):
            own, x = table.loc[names], places + (i - (len(tables) - 1) / 2) * 0.6 / len(tables)
            axes.vlines(x, own["lower"], own["upper"], color=looks[name].colour, linewidth=1.8)
            axes.plot(x, own["predicted"], **looks[name].point(4))
        axes.hlines(first.loc[names, "observed"], places - 0.4, places + 0.4, color=style.INK)
        axes.set_xticks(places, [f"{q:.0%}" for q in QUANTILES])
        axes.set(title=f"{kind} choices", xlabel="Quantile")
    limits = [axes.get_ylim() for axes in panels]
    for axes in panels:
        axes.set_ylim(np.min(limits), np.max(limits))
    panels[0].set_ylabel("Seconds")
    for name, rows in curves.items():
        draw_curve(course, rows, "predicted", looks[name])
        ends = (rows[column] for column in ("trial", "lower", "upper"))
        course.fill_between(*ends, color=looks[name].colour, alpha=0.2, linewidth=0)
    draw_curve(course, rows, "observed", style.OBSERVED)
    course.set(title="median time", xlabel="First trial of the block")
    style.legend(figure, {"observed": style.Look(style.INK, "_")} | {x: looks[x] for x in curves})
    return figure
