"""Simulation-based calibration: whether the sampler draws from the posterior that it should."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.errors import BayesrlError
from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.results.fit import Fit
from bayesrl.stats.uniformity import uniformity_p
from bayesrl.studies.replication import FAILED, Origins, Replicate, Replicated, Setup

# A converged fit has 400 effective draws or more, so this many are close to independent.
RANKED_DRAWS = 99
LEVEL = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Replicated):
    """The ranks of true values among posterior draws. Made by `calibrate`.

    Its ``table`` has each replicate's ``rank``, from 0 to 99, of each ``quantity``.
    """

    def summary(self) -> pd.DataFrame:
        """Test each quantity's ranks for uniformity.

        Returns
        -------
        DataFrame
            By model and quantity: the number of ``ranks``, the exact ``p``, ``p_adjusted``, which
            is p times the model's number of quantities, and whether that is above 0.01
            (``uniform``). A correct sampler fails a model's test at most once in 100 runs.
        """
        ranks = self.table.groupby(["model", "quantity"], sort=False)["rank"]
        p = ranks.apply(lambda own: uniformity_p(own.to_numpy(), RANKED_DRAWS + 1))
        adjusted = (p * p.groupby("model").transform("size")).clip(upper=1)
        columns = {"ranks": ranks.size(), "p": p, "p_adjusted": adjusted}
        return pd.DataFrame(columns | {"uniform": adjusted > LEVEL})

    @property
    def passed(self) -> bool:
        """Whether every quantity's ranks are uniform, and no replicate failed."""
        return bool(self.summary()["uniform"].all() and (self.runs["status"] != FAILED).all())


class _Ranking(Replicate):
    def measure(self, fits: list[Fit], truth: Draws, rng: np.random.Generator) -> pd.DataFrame:
        (fit,) = fits
        hierarchy, likelihood = fit.hierarchy, fit.hierarchy.likelihood()
        drawn = fit.sampled(RANKED_DRAWS)[0], fit.assigned(RANKED_DRAWS)
        # Row 0 is the truth.
        group, effects = (
            np.concatenate([true[0], own])
            for true, own in zip((truth.group, truth.effects), drawn, strict=True)
        )
        scores = likelihood.totals(effects.swapaxes(0, 1), fit.settings.cores)
        # Subjects of one study have dependent ranks, so one of them stands for all.
        values = {term.name: group[:, j] for j, term in enumerate(hierarchy.terms)}
        for i, effect in enumerate(hierarchy.effects[: hierarchy.n_varying]):
            values[f"{effect.name}, first subject"] = effects[:, 0, i]
        for p, i in zip(hierarchy.model.shares, hierarchy.share_effects, strict=True):
            average = np.eye(1, len(hierarchy.terms_of(p.name, "coefficient")))
            values[p.name] = hierarchy.in_cells(p, group, average)[:, 0]
            values[f"subjects counted in {p.name}"] = (effects[..., i] == 0).sum(axis=1)
        values["log-likelihood, first subject"] = scores[0]
        values["log-likelihood, all subjects"] = scores.sum(axis=0)
        # Ties, as on a plateau of the likelihood, are broken at random.
        ranks = [(x[1:] < x[0]).sum() + rng.integers((x == x[0]).sum()) for x in values.values()]
        return pd.DataFrame({"quantity": list(values), "rank": ranks})


def calibrate(
    design: Any, models: Origins, *, replicates: int = 200, **settings: Any
) -> Calibration:
    """Check the sampler on studies simulated from the very prior that is then fitted.

    If the posterior is right, the truth's rank among its draws is uniform (Talts et al. 2018).
    Ranks of the log-likelihood also expose a sampler that ignores data (Modrák et al. 2023).

    Parameters
    ----------
    design, models, replicates, **settings
        As in `recover_parameters`, but with neither fits nor a stated ``group``.

    Returns
    -------
    Calibration
    """
    setup = Setup.of(design, models, settings)
    setup.require_free_parameters()
    if any(s.posterior is not None or s.stated for s in setup.scenarios.values()):
        raise BayesrlError("Calibration draws from the prior. Give models, with no stated group.")
    if setup.sampling.chains * setup.sampling.draws <= RANKED_DRAWS:
        raise BayesrlError(f"Calibration needs more than {RANKED_DRAWS} draws in all. Raise draws.")
    cases = [({"model": name}, _Ranking(s, setup.sampling)) for name, s in setup.scenarios.items()]
    return setup.run(Calibration, cases, replicates)
