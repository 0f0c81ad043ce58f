"""How far the group posterior depends on the prior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesrl.inference.hierarchy.population import correlation_shapes, log_priors, population_of
from bayesrl.inference.results.fit import Fit
from bayesrl.stats.elpd import good_k, smooth_log_weights
from bayesrl.wording import listing

POWERS = (0.5, 2.0)
# A mean that moves by this many posterior SDs, or an SD that changes by this factor, is sensitive.
MAX_SHIFT, MAX_SD_RATIO = 0.3, 1.15
_COLUMNS = [
    *("quantity", "power", "mean", "sd"),
    *("shift", "sd_ratio", "sensitive", "pareto_k", "reliable"),
]


@dataclass(frozen=True, eq=False, repr=False)
class PriorSensitivity:
    """The group posterior under a weaker and a stronger prior. Print it for the verdict.

    Attributes
    ----------
    model : str
    table : DataFrame
        A row a group-level ``quantity`` and ``power`` of the prior: the posterior ``mean`` and
        ``sd`` under it; the ``shift`` of the mean, in SDs of the fit's posterior; the ``sd_ratio``
        to that posterior; whether either is ``sensitive``; and the importance weights'
        ``pareto_k``, with whether it is low enough for the row to be ``reliable``.
    """

    model: str
    table: pd.DataFrame

    @property
    def robust(self) -> bool:
        """Whether no quantity is sensitive, and every row can be trusted."""
        return bool(self.table["reliable"].all() and not self.table["sensitive"].any())

    @property
    def verdict(self) -> str:
        """The result in a sentence or two."""
        table = self.table
        if table.empty:
            return f"{self.model} has no free parameter, and so no prior."
        moved = (
            f"Halving or doubling the weight of the prior moves the group-level estimates of "
            f"{self.model} by at most {table['shift'].abs().max():.2f} posterior SD"
        )
        if sensitive := list(table["quantity"][table["sensitive"]].unique()):
            return f"{moved}. The mean or width of {listing(sensitive, 6)} depends on the prior."
        if not self.robust:
            return f"{moved}, but the draws cannot show that reliably. Refit with other priors."
        return f"{moved}, so they rest on the data."

    def __repr__(self) -> str:
        return self.verdict


def prior_sensitivity(fit: Fit) -> PriorSensitivity:
    """Raise the group-level prior to a power, and see how the posterior moves, without refitting.

    The draws are reweighted by Pareto-smoothed importance sampling (Kallioinen, Paananen, Bürkner
    & Vehtari 2024). A power of 0.5 makes a normal prior √2 times as wide, and 2 as much narrower.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    PriorSensitivity
    """
    terms, group = fit.hierarchy.terms, np.ascontiguousarray(fit.sampled()[0])
    if not terms:
        return PriorSensitivity(fit.model.name, pd.DataFrame(columns=_COLUMNS))
    population, shapes = population_of(fit.hierarchy), iter(correlation_shapes(fit.hierarchy))
    density, values = log_priors(population, group), group.copy()
    # The power applies to the prior as stated, not to the sampler's change of variables.
    for column, term in zip(values.T, terms, strict=True):
        if term.kind == "scale":
            density -= column
            column[:] = np.exp(column)
        elif term.kind == "correlation":
            density += 2 * (next(shapes) - term.prior.args[0] + 1) * np.log(np.cosh(column))
            column[:] = np.tanh(column)
        elif term.scaled_by is not None:
            # Partially pooled experiments, like subjects, are a level below the prior.
            log_width = group[:, term.scaled_by]
            density += log_width + (column / np.exp(log_width)) ** 2 / 2
    parts, centre, width = [], values.mean(axis=0), values.std(axis=0)
    for power in POWERS:
        log_weights, k = smooth_log_weights((power - 1) * density)
        weights = np.exp(log_weights)
        mean = weights @ values
        sd = np.sqrt(weights @ (values - mean) ** 2)
        shift, ratio = (mean - centre) / width, sd / width
        sensitive = (abs(shift) > MAX_SHIFT) | (np.maximum(ratio, 1 / ratio) > MAX_SD_RATIO)
        names, reliable = [term.name for term in terms], k <= good_k(len(group))
        columns = (names, power, mean, sd, shift, ratio, sensitive, k, reliable)
        parts.append(pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True))))
    table = pd.concat(parts).sort_index(kind="stable", ignore_index=True)
    return PriorSensitivity(fit.model.name, table)
