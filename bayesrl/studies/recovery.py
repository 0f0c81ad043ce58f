"""Parameter recovery: how well fits find the values that simulated the data."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.optimising.inputs import Inputs
from bayesrl.inference.optimising.mle import maximise
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.results.posterior import flatten, group_values, group_variables, name_draws
from bayesrl.stats.intervals import interval
from bayesrl.studies.replication import Origins, Replicate, Replicated, Setup

METHODS = ("hierarchical", "mle")


@dataclass(frozen=True, eq=False, repr=False)
class ParameterRecovery(Replicated):
    """True and estimated parameters. Made by `recover_parameters`.

    Its ``table`` has a row for each subject's parameter, on its own scale, and for each group
    quantity, on the probit scale: ``true``, the posterior mean ``hierarchical`` with its 95%
    interval ``lower`` and ``upper``, and ``mle``. A mixture has no ``mle``; its subjects have rows
    for their true component, unless they were all but ruled out of it, and its shares are on their
    own scale.
    """

    def summary(self) -> pd.DataFrame:
        """Score the estimates.

        Returns
        -------
        DataFrame
            By model, level, quantity and method.

            - ``correlation`` of true and estimated values. For subjects it is the median of the
              studies' own correlations: pooling studies would inflate it with the differences
              between their groups. For the group it is across studies.
            - ``bias``, ``rmse``: the mean and the root mean square of estimate minus truth.
            - ``coverage``: the share of 95% intervals that hold the truth.
        """
        rows = {}
        for key, part in self.table.groupby(["model", "level", "quantity"], sort=False):
            by_subject = key[1] == "subject"
            for method in METHODS if by_subject else METHODS[:1]:
                studies = [s for _, s in part.groupby("replicate")] if by_subject else [part]
                found = pd.Series([_correlation(s["true"], s[method]) for s in studies]).dropna()
                error = part[method] - part["true"]
                covered = part["true"].between(part["lower"], part["upper"]).mean()
                rows[*key, method] = {
                    "correlation": found.median(),
                    "bias": error.mean(),
                    "rmse": np.sqrt((error**2).mean()),
                    "coverage": np.nan if method == "mle" else covered,
                }
        table = pd.DataFrame.from_dict(rows, "index")
        return table.rename_axis(["model", "level", "quantity", "method"])

    def trade_offs(self) -> pd.DataFrame:
        """Find parameters whose errors go together, because one can stand in for the other.

        Returns
        -------
        DataFrame
            A row a pair of a model's parameters: the correlation of subjects' errors by method.
        """
        rows = []
        for model, part in self.table.query("level == 'subject'").groupby("model", sort=False):
            wide = part.pivot(index=["replicate", "subject"], columns="quantity")
            errors = [wide[method] - wide["true"] for method in METHODS]
            for a, b in combinations(part["quantity"].unique(), 2):
                rows.append([model, a, b, *(_correlation(error[a], error[b]) for error in errors)])
        return pd.DataFrame(rows, columns=["model", "first", "second", *METHODS])


def _correlation(x: pd.Series, y: pd.Series) -> float:
    return float(np.corrcoef(x, y)[0, 1]) if min(x.nunique(), y.nunique()) > 1 else np.nan


class _Estimating(Replicate):
    def measure(self, fits: list[Fit], truth: Draws, rng: np.random.Generator) -> pd.DataFrame:
        (fit,) = fits
        model, true, found = fit.model, name_draws(fit.hierarchy, truth), fit.subject_summary()
        mle = None if model.shares else maximise(Inputs.of(fit.hierarchy), 1)
        parts = []
        for p in (p for p in model.free if not p.shared):
            own = found.loc[p.name].rename(columns={"mean": "hierarchical"})
            labels = {"level": "subject", "quantity": p.name, "subject": own.index.astype(str)}
            labels |= {
                "mle": np.nan if mle is None else mle[p.name],
                "true": true[p.name].values.ravel(),
            }
            table = pd.DataFrame(labels, own.index).join(own[["hierarchical", "lower", "upper"]])
            if model.shares:
                # A subject has true values under their own component alone.
                share = model.shares[model.components.index(model.origins[p.name].model)]
                table = table[true[share.name].values.ravel() == 1].dropna(subset="hierarchical")
            parts.append(table)
        for variable in group_variables(fit.posterior):
            pair = [variable, true[variable.name]]
            if (name := variable.attrs.get("parameter")) in [p.name for p in model.shares]:
                if not str(variable.name).startswith(f"mu_{name}"):
                    continue
                pair = [
                    group_values(fit.hierarchy, x, x[variable.name]) for x in (fit.posterior, true)
                ]
            entries, draws = flatten(pair[0])
            lower, upper = interval(draws, (0, 1))
            labels = {"level": "group", "quantity": entries, "subject": "", "mle": np.nan}
            values = {"true": pair[1].values.ravel(), "hierarchical": draws.mean((0, 1))}
            parts.append(pd.DataFrame(labels | values | {"lower": lower, "upper": upper}))
        return pd.concat(parts)


def recover_parameters(
    design: Any, models: Origins, *, replicates: int = 20, **settings: Any
) -> ParameterRecovery:
    """Simulate studies, and refit each hierarchically and by maximum likelihood.

    Parameters
    ----------
    design : Task, str, Path, Trials or DataFrame
        A task, or trials whose offers, feedback and covariates are kept; see `simulate`.
    models : model or Fit, or a list or dict of them
        A model's group is drawn from its prior, and a fit's from its posterior. Either way the
        subjects are new, and the same model with the same settings is refitted.
    replicates : int
        The studies that each model simulates.
    **settings
        Keywords of `fit`, such as ``formulas`` or ``draws``, and these.

        n_subjects : int
            By default as many as the trials or the fit have, or else 30.
        task : Task, str or Path
            What the options pay, when the design is trials.
        group : dict of str to float
            Values that every replicate's group has, as in ``{"alpha": 0.3, "sigma_alpha": 0.5}``:
            the median subject's parameter on its own scale, and the SD on the probit scale.
        seed : int
            1 by default. It alone decides the results, wherever they are computed.
        store : str or Path
            A folder that keeps each finished replicate. The same call then resumes from it.
        cores : int
            Of this machine; all by default.
        scheduler : str or distributed.Client
            Run on a Dask cluster instead.

    Returns
    -------
    ParameterRecovery

    References
    ----------
    Wilson & Collins (2019). Ten simple rules for the computational modeling of behavioral data.
    eLife 8, e49547.
    """
    setup = Setup.of(design, models, settings)
    setup.require_free_parameters()
    cases = [({"model": n}, _Estimating(s, setup.sampling)) for n, s in setup.scenarios.items()]
    return setup.run(ParameterRecovery, cases, replicates)
