"""Figures of what people did."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesrl.data.read import TrialSource, read_trials
from bayesrl.effects.choice_shares import RATIO, choice_share_tests, choice_shares, pair_name
from bayesrl.errors import BayesrlError
from bayesrl.reporting.figures import style
from bayesrl.stats import intervals

MAX_PAIRS = 16
_PAIR = ["phase", "first", "second"]


def plot_choice_shares(trials: TrialSource, task: Any = None) -> Figure:
    """Draw each person's share of the first option on each pair, beside the reward ratio.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    task : Task, optional
        As in `choice_share_tests`.

    Returns
    -------
    Figure
        Of the 16 pairs offered most often, if there are more.
    """
    trials = read_trials(trials)
    if (shares := choice_shares(trials)).empty:
        raise BayesrlError("No trial offered just two options, so there are no pairs to draw.")
    return draw_choice_shares(shares, choice_share_tests(trials, task))


@style.styled
def draw_choice_shares(shares: pd.DataFrame, tests: pd.DataFrame) -> Figure:
    """Draw the tables of `choice_shares` and `choice_share_tests`."""
    by_pair = shares.groupby(_PAIR, sort=False)
    commonest = set(by_pair["n_choices"].sum().nlargest(MAX_PAIRS).index)
    pairs = {pair: rows["share"] for pair, rows in by_pair if pair in commonest}
    ratios = tests[tests["against"] == RATIO].set_index(_PAIR)["value"].to_dict()
    figure, (axes,) = style.panels(1, 1, 0.4 + 0.38 * len(pairs))
    axes.axvline(0.5, color=style.GREY, linewidth=0.8, linestyle="--")
    for row, (pair, share) in enumerate(pairs.items()):
        style.strip(axes, row, share, style.GREY)
        axes.plot([ratios[pair]] * 2, [row - 0.38, row + 0.38], color=style.INK, linewidth=1.5)
        margin = intervals.margin(share.sem(), len(share))
        ends = np.clip(share.mean() + np.array([0, -margin, margin]), 0, 1)
        style.interval(axes, row, ends, style.OBSERVED)
    short = style.short_names(option for pair in pairs for option in pair[1:])
    style.name_rows(axes, (pair_name(phase, short[a], short[b]) for phase, a, b in pairs), wrap=40)
    axes.set(xlim=(-0.02, 1.02), xlabel="Share of choices (the dashed line is chance)")
    return figure
