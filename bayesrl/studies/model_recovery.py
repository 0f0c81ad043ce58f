"""Model recovery: how often a comparison picks the model that simulated the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesrl.comparison.by_person import TIMED_AND_NOT
from bayesrl.comparison.loo import elpd
from bayesrl.errors import BayesrlError
from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.optimising.inputs import Inputs
from bayesrl.inference.optimising.mle import maximise
from bayesrl.inference.results.fit import Fit
from bayesrl.studies.replication import Origins, Replicate, Replicated, Setup
from bayesrl.studies.scenario import Scenario

type Criterion = Literal["loo", "bic"]
type Level = Literal["study", "subject"]

CRITERIA: tuple[Criterion, ...] = ("loo", "bic")
# Equivalent models differ by the optimiser's rounding alone.
_TIE = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class ModelRecovery(Replicated):
    """Every model's scores on every model's simulated data. Made by `recover_models`.

    Its ``table`` has a row for each simulating ``model``, replicate, ``fitted`` model and subject:
    the leave-subject-out ``loo``, whether that is ``reliable``, and the ``bic``.
    """

    def confusion(self, criterion: Criterion = "loo", level: Level = "study") -> pd.DataFrame:
        """Give the chance that each model wins, when each is true.

        Parameters
        ----------
        criterion : {"loo", "bic"}
        level : {"study", "subject"}
            Whether scores are summed over a study, or each subject is classified alone.

        Returns
        -------
        DataFrame
            A row a true model and a column a winner; rows add up to 1. Tied models share a win.
            A failed replicate has no winner, and is counted in ``runs``.
        """
        if criterion not in CRITERIA or level not in ("study", "subject"):
            raise BayesrlError("criterion is 'loo' or 'bic', and level is 'study' or 'subject'.")
        units = ["model", "replicate", *(["subject"] if level == "subject" else [])]
        shares = win_shares(self.table, criterion, units).groupby("model").mean()
        names = list(self.scenarios)
        return shares.reindex(index=names, columns=names).rename_axis(index="true", columns="best")

    def inversion(self, criterion: Criterion = "loo", level: Level = "study") -> pd.DataFrame:
        """Give the chance that each model is true, when each wins.

        Parameters
        ----------
        criterion, level
            As in `confusion`.

        Returns
        -------
        DataFrame
            Laid out as `confusion` is, but columns add up to 1, with the models equally likely
            beforehand. The column of a model that never won is NaN.
        """
        confusion = self.confusion(criterion, level)
        return confusion / confusion.sum()

    def summary(self) -> pd.DataFrame:
        """Give the confusion matrices of whole studies, one criterion above the other."""
        return pd.concat({name: self.confusion(name) for name in CRITERIA}, names=["criterion"])


def win_shares(table: pd.DataFrame, criterion: Criterion, units: list[str]) -> pd.DataFrame:
    """Give each fitted model's share of the win in each unit."""
    scores = table.groupby([*units, "fitted"])[criterion].sum(skipna=False).unstack()
    scores = -scores if criterion == "bic" else scores
    best = scores.ge(scores.max(axis=1) - _TIE, axis=0)
    return best.div(best.sum(axis=1), axis=0)


@dataclass(frozen=True, eq=False)
class Comparing(Replicate):
    """A replicate that scores every rival, the true model among them."""

    rivals: Mapping[str, Scenario]

    def __post_init__(self) -> None:
        if len(self.rivals) < 2:
            raise BayesrlError("Telling models apart needs two or more, as in ['delta', 'decay'].")
        if len({rival.model.timed for rival in self.rivals.values()}) > 1:
            raise BayesrlError(TIMED_AND_NOT)

    def candidates(self, hierarchy: Hierarchy) -> list[Hierarchy]:
        """Give each rival's hierarchy for the simulated trials."""
        return [rival.lay_out(hierarchy.trials) for rival in self.rivals.values()]

    def measure(self, fits: list[Fit], truth: Draws, rng: np.random.Generator) -> pd.DataFrame:
        """Score each subject under each rival."""
        # A mixture has no BIC, and without it the others' would settle nothing.
        mixed = any(fit.model.shares for fit in fits)
        parts = [
            elpd(fit)[["loo", "reliable"]].assign(
                bic=np.nan
                if mixed
                else maximise(Inputs.of(fit.hierarchy), fit.settings.cores)["bic"],
                fitted=name,
            )
            for name, fit in zip(self.rivals, fits, strict=True)
        ]
        return pd.concat(parts).reset_index().astype({"subject": str})


def recover_models(
    design: Any, models: Origins, *, replicates: int = 20, **settings: Any
) -> ModelRecovery:
    """Let each model simulate studies, and compare all the models on each.

    Parameters
    ----------
    design, models, replicates, **settings
        As in `recover_parameters`, with two or more models or fits.

    Returns
    -------
    ModelRecovery
        With the confusion and inversion matrices of Wilson & Collins (2019).
    """
    setup = Setup.of(design, models, settings)
    rivals = setup.scenarios
    cases = [({"model": name}, Comparing(s, setup.sampling, rivals)) for name, s in rivals.items()]
    return setup.run(ModelRecovery, cases, replicates)
