"""The figure of who follows which model."""

import numpy as np
from matplotlib.figure import Figure

from bayesrl.errors import BayesrlError
from bayesrl.inference.results.fit import Fit
from bayesrl.reporting.figures import style


@style.styled
def plot_membership(fit: Fit) -> Figure:
    """Draw a mixture's shares, and each subject's probability of following each of its models.

    Parameters
    ----------
    fit : Fit
        Of a `mixture`.

    Returns
    -------
    Figure
    """
    if not (isinstance(fit, Fit) and fit.model.shares):
        raise BayesrlError("This figure needs the fit of a mixture.")
    table, summary = fit.membership, fit.summary()
    looks = style.looks(table)
    figure, (shares, people) = style.panels(2, 2, 1.9, width_ratios=[1, 2.2])
    for row, (p, look) in enumerate(zip(fit.model.shares, looks.values(), strict=True)):
        style.interval(
            shares, row, summary.loc[f"group_{p.name}", ["mean", "lower", "upper"]], look
        )
    style.name_rows(shares, table, wrap=18)
    shares.set(title="Share of the population", xlim=(0, 1))
    values = table.to_numpy()
    tops = values[np.lexsort((-values.max(axis=1), values.argmax(axis=1)))].cumsum(axis=1)
    for top, look in reversed([*zip(tops.T, looks.values(), strict=True)]):
        people.stairs(top, fill=True, color=look.colour)
    people.set(title="Each person's probabilities", xlabel="People, in order", xticks=[])
    people.set(xlim=(0, len(values)), ylim=(0, 1))
    return figure
