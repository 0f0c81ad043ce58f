"""Design planning: the chance of the right answer, by the numbers of subjects and trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesrl.arguments import checked_count
from bayesrl.errors import BayesrlError
from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.results.fit import Fit
from bayesrl.simulation.task import Task
from bayesrl.stats.intervals import INTERVAL, interval
from bayesrl.studies.model_recovery import CRITERIA, Comparing, win_shares
from bayesrl.studies.replication import (
    FAILED,
    UNCONVERGED,
    Origins,
    Replicate,
    Replicated,
    Setup,
)
from bayesrl.studies.scenario import GroupDifference, Scenario

_CELL = ["model", "subjects", "trials"]


@dataclass(frozen=True, eq=False, repr=False)
class DesignPlan(Replicated):
    """Simulated studies of several sizes. Made by `plan_design`."""

    @property
    def effect(self) -> GroupDifference | None:
        """The stated effect, or None if the aim is to pick the true model."""
        return next(iter(self.scenarios.values())).effect

    def summary(self) -> pd.DataFrame:
        """Give the chance of success at each size.

        Returns
        -------
        DataFrame
            By criterion ("loo" and "bic", or "interval" for an effect), true model, subjects and
            trials: the ``chance`` with its 95% Wilson interval ``lower`` and ``upper``, and the
            counts of ``replicates``, ``unconverged`` and ``failed``. A failed one is no success.
        """
        status = self.runs.set_index(_CELL)["status"]
        flags = {
            "replicates": True,
            "unconverged": status == UNCONVERGED,
            "failed": status == FAILED,
        }
        counts = pd.DataFrame(flags).groupby(_CELL, sort=False).sum()
        n, z, parts = counts["replicates"], ndtri((1 + INTERVAL) / 2), {}
        for criterion, successes in self._successes().items():
            chance = successes.groupby(_CELL).sum().reindex(counts.index, fill_value=0) / n
            centre = (n * chance + z**2 / 2) / (n + z**2)
            half = z * np.sqrt(n * chance * (1 - chance) + z**2 / 4) / (n + z**2)
            ends = {"lower": (centre - half).clip(0), "upper": (centre + half).clip(upper=1)}
            parts[criterion] = pd.DataFrame({"chance": chance, **ends}).join(counts)
        return pd.concat(parts, names=["criterion"])

    def _successes(self) -> dict[str, pd.Series]:
        if self.effect:
            return {"interval": self.table.set_index(_CELL)["detected"]}
        scored = [name for name in CRITERIA if self.table[name].notna().any()]
        shares = {name: win_shares(self.table, name, [*_CELL, "replicate"]) for name in scored}
        return {
            name: table.apply(lambda row: row[row.name[0]], axis=1)
            for name, table in shares.items()
        }


class _Detecting(Replicate):
    def measure(self, fits: list[Fit], truth: Draws, rng: np.random.Generator) -> pd.DataFrame:
        assert self.scenario.effect
        name, first, second = self.scenario.effect
        difference = fits[0].posterior[f"effect_{name}"].values
        lower, upper = interval(difference)
        detected = (lower > 0 and second >= first) or (upper < 0 and second <= first)
        return pd.DataFrame({"lower": [lower], "upper": [upper], "detected": [detected]})


def plan_design(
    design: Any,
    models: Origins,
    *,
    subjects: Sequence[int],
    trials: Sequence[int] | None = None,
    effect: Mapping[str, tuple[float, float]] | None = None,
    replicates: int = 20,
    **settings: Any,
) -> DesignPlan:
    """Find the chance of picking the true model, or of detecting an effect, at several sizes.

    Parameters
    ----------
    design, models, **settings
        As in `recover_parameters`.
    subjects : list of int
        Numbers of subjects in all.
    trials : list of int, optional
        Numbers of trials a subject; by default the design's own. A task's phases and offers keep
        their proportions. Trials can only be cut short.
    effect : dict, optional
        One parameter's median in each of two equal groups, as in ``{"alpha": (0.2, 0.4)}``. It is
        detected if the 95% interval of the difference lies on the true side of zero; equal medians
        give the rate of false alarms. Without an effect, two or more models are compared.
    replicates : int
        For each model and size.

    Returns
    -------
    DesignPlan
    """
    if "n_subjects" in settings:
        raise BayesrlError("A plan takes its sizes from subjects=[...]. Leave out n_subjects.")
    setup = Setup.of(design, models, settings)
    if effect is not None:
        stated = {name: _with_effect(s, effect) for name, s in setup.scenarios.items()}
        setup = replace(setup, scenarios=stated)
    own = next(iter(setup.scenarios.values())).n_trials
    counts = _sizes("subjects", subjects, 2 if effect is None else 4)
    cases: list[tuple[dict[str, Any], Replicate]] = []
    for count, length in product(counts, _sizes("trials", own if trials is None else trials, 2)):
        sized = {name: _resized(s, count, length) for name, s in setup.scenarios.items()}
        for name, s in sized.items():
            work = _Detecting(s, setup.sampling) if effect else Comparing(s, setup.sampling, sized)
            cases.append(({"model": name, "subjects": count, "trials": length}, work))
    return setup.run(DesignPlan, cases, replicates)


def _sizes(name: str, sizes: Any, lowest: int) -> list[int]:
    if not np.size(sizes):
        raise BayesrlError(f"Give some numbers of {name}, as in {name}=[20, 40].")
    return sorted({checked_count(name, size, lowest) for size in np.ravel(sizes).tolist()})


def _with_effect(scenario: Scenario, effect: Any) -> Scenario:
    if not isinstance(effect, Mapping) or [np.shape(v) for v in effect.values()] != [(2,)]:
        raise BayesrlError("State one effect as two groups' medians, as in {'alpha': (0.2, 0.4)}.")
    ((name, medians),) = effect.items()
    structure = scenario.structure
    if name in structure.formulas or structure.experiments != "pooled":
        raise BayesrlError(f"A stated effect must be all that {name} depends on.")
    if name in [p.name for p in scenario.model.shares]:
        raise BayesrlError("A plan cannot be made for a difference in a mixture's shares.")
    return replace(scenario, effect=GroupDifference(name, *medians))


def _resized(scenario: Scenario, n_subjects: int, n_trials: int) -> Scenario:
    design, scenario = scenario.design, replace(scenario, n_subjects=n_subjects)
    if isinstance(design, Task):
        task = _stretched(design, n_trials)
        return replace(scenario, design=task, task=task)
    if n_trials > scenario.n_trials:
        raise BayesrlError(
            f"These data have at most {scenario.n_trials} trials a subject. To plan for "
            f"{n_trials}, give a task as the design."
        )
    trial = np.cumsum(design.stage == 1)
    position = trial - trial[design.bounds[design.subject_index]]
    return replace(scenario, design=design.select(position < n_trials))


def _stretched(task: Task, n_trials: int) -> Task:
    counts = np.array([n for phase in task.phases for n in task.offers(phase).values()])
    # Rounding the running total keeps the sum exact.
    scaled = np.diff(np.rint(counts.cumsum() * n_trials / task.n_trials), prepend=0).astype(int)
    if not scaled.all():
        raise BayesrlError(f"{n_trials} trials are too few for every phase and offer of the task.")
    left = iter(scaled.tolist())
    phases = [
        replace(phase, trials={"|".join(offer): next(left) for offer in task.offers(phase)})
        for phase in task.phases
    ]
    return replace(task, phases=phases)
