"""How far the group posterior depends on the prior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.inference.results.fit import Fit
from bayesrl.modeling.parameters import MedianPrior
from bayesrl.stats.elpd import good_k
from bayesrl.stats.psis import smooth_log_weights, untied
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
    density, values = (
        stated_log_priors(fit.hierarchy, group).sum(axis=1),
        fit.hierarchy.unlogged(group),
    )
    correlations = [term.kind == "correlation" for term in terms]
    values[:, correlations] = np.tanh(values[:, correlations])
    if weights_of := [fit.hierarchy.terms_of(p.name, "coefficient") for p in fit.model.shares]:
        # The weights' common size is all prior, and no result depends on it.
        values[:, weights_of] -= values[:, weights_of].mean(axis=1, keepdims=True)
    parts, centre, width = [], values.mean(axis=0), values.std(axis=0)
    for power in POWERS:
        log_weights, k = smooth_log_weights(untied((power - 1) * density))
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


def stated_log_priors(hierarchy: Hierarchy, group: np.ndarray) -> np.ndarray:
    """Give each term's log prior at ``group[..., term]``, on the scale on which it was stated.

    Partially pooled experiments, like subjects, are a level below the prior, and get 0.
    """
    values, densities = hierarchy.unlogged(group), np.zeros_like(group)
    for j, term in enumerate(hierarchy.terms):
        x, prior = values[..., j], term.prior
        if term.kind == "correlation":
            # The matrix's determinant is the product of 1 - r² over its partial correlations.
            densities[..., j] = -2 * (prior.args[0] - 1) * np.log(np.cosh(x))
        elif isinstance(prior, MedianPrior):
            densities[..., j] = prior.cut.log_density(prior.parameter.from_link(x))
        elif term.scaled_by is None:
            densities[..., j] = prior.log_density(x)
    return densities
