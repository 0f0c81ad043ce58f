"""Whether a posterior's draws can be trusted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from bayesrl.inference.results.posterior import flatten
from bayesrl.stats.diagnostics import diagnose
from bayesrl.wording import listing

MAX_R_HAT = 1.01
MIN_ESS = 400


@dataclass(frozen=True, eq=False, repr=False)
class Convergence:
    """R-hat and effective sample sizes of every parameter, as ArviZ computes them.

    Attributes
    ----------
    table : DataFrame
        ``r_hat``, ``ess_bulk`` and ``ess_tail``, by names such as ``mu_c`` and ``alpha[7]``.
    divergences : int
        NUTS's divergent transitions.
    """

    table: pd.DataFrame
    divergences: int = 0

    @property
    def failures(self) -> list[str]:
        """The parameters that miss a criterion, the worst first."""
        table = self.table.sort_values("r_hat", ascending=False, na_position="first")
        ess = table[["ess_bulk", "ess_tail"]].min(axis=1, skipna=False)
        return list(table.index[~((table["r_hat"] <= MAX_R_HAT) & (ess >= MIN_ESS))])

    @property
    def ok(self) -> bool:
        """Whether every parameter meets the criteria and no transition diverged."""
        return not (self.failures or self.divergences)

    def __repr__(self) -> str:
        table, failures = self.table, self.failures
        if table.empty:
            return "Nothing to sample: the model has no free parameters."
        worst = (
            f"highest R-hat {table['r_hat'].max():.3f}, lowest bulk ESS "
            f"{table['ess_bulk'].min():,.0f}, lowest tail ESS {table['ess_tail'].min():,.0f}"
        )
        if self.ok:
            return f"Converged on all {len(table):,} parameters ({worst})."
        problems = [f"{self.divergences} transitions diverged"] if self.divergences else []
        if failures:
            problems.append(
                f"{len(failures):,} of {len(table):,} parameters miss R-hat ≤ {MAX_R_HAT} or "
                f"ESS ≥ {MIN_ESS}: {listing(failures)}"
            )
        return f"Not converged: {'; '.join(problems)} ({worst})."


def check_convergence(
    posterior: xr.Dataset, stats: xr.Dataset | None, cores: int | None = None
) -> Convergence:
    """Diagnose every variable in the posterior."""
    names, columns = [], [np.empty((3, 0))]
    for variable in posterior.data_vars.values():
        entries, draws = flatten(variable)
        names += entries
        found = diagnose(draws, cores)
        columns.append(np.array([found.r_hat, found.ess_bulk, found.ess_tail]))
    table = pd.DataFrame(np.hstack(columns).T, names, ["r_hat", "ess_bulk", "ess_tail"])
    diverging = 0 if stats is None else stats["diverging"]
    return Convergence(table, int(np.sum(diverging)))
