"""Predictive checks: whether a model can produce the behaviour that it was fitted to."""

from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from bayesrl.arguments import checked_count, checked_seed, refuse_unknown
from bayesrl.checks.predictive.replicates import FreePlay, OneStep
from bayesrl.checks.predictive.splits import ALL, By
from bayesrl.checks.predictive.statistics import (
    ACCURACY,
    ACCURACY_CURVE,
    CURVE,
    LOSE_SHIFT,
    REWARD_CURVE,
    SHARE,
    WIN_STAY,
)
from bayesrl.checks.predictive.table import PredictiveTable, Statistics
from bayesrl.checks.predictive.times import TIME_CURVE, mean_outcomes
from bayesrl.data.read import TrialSource, read_trials
from bayesrl.engine.likelihood import resolve
from bayesrl.errors import BayesrlError
from bayesrl.inference.hierarchy import Hierarchy, build_hierarchy
from bayesrl.inference.results.fit import Fit
from bayesrl.modeling.registry import ModelLike, get_model
from bayesrl.simulation.populations import draw_effects, draw_groups
from bayesrl.simulation.rewards import (
    NoRewardSourceError,
    has_shared_schedule,
    reward_source,
)
from bayesrl.simulation.task_library import TaskLike, get_task

type Method = Literal["free", "one_step"]

_FEWEST_DRAWS = 40
# In SDs. Each condition is one more chance of a false alarm, so a miss there must be this far out.
_CLEAR_IN_A_CONDITION = 3.5


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck:
    """Observed against predicted behaviour. Print it for the verdict.

    Attributes
    ----------
    model : str
    source : {"posterior", "prior"}
    method : {"free", "one_step"}
        What was done, which is one step ahead where no rewards could be simulated.
    rewards : {"task", "recorded", "resampled"} or None
        Where a free simulation's rewards came from.
    description : str
        The method in words, with the reason if it is not the one asked for.
    table : DataFrame
        - ``level`` ("all", a grouping column, or "subject") and ``unit``, its label.
        - ``statistic``: "choice share", "choice curve", "reward curve", "win-stay", "lose-shift",
          "accuracy", "accuracy curve", a rate of staying, a quantile of time in seconds, "median
          time curve", or your own; with its ``phase``, ``offered`` set and ``option``, where it has
          them, and the ``trial`` of the episode (for accuracy, the presentation of the state) at
          which a curve's block starts.
        - ``observed`` and ``predicted``, each a mean over ``n_subjects``; ``lower`` and ``upper``,
          the 95% predictive interval; ``z``, the gap in SDs.
        - ``misfit``: the gap is beyond chance, allowing for all the statistics of this unit. Never
          set on the reward curve of people who shared a schedule of rewards.
    calibration : DataFrame or None
        One step ahead only. A row a tenth of the probability scale: the mean ``predicted``
        probability, the ``observed`` share of its ``n`` offers that were taken, and ``lower`` and
        ``upper``, between which that share would fall 95 times in 100.
    seed : int
    """

    model: str
    source: str
    method: Method
    rewards: str | None
    description: str
    table: pd.DataFrame
    calibration: pd.DataFrame | None
    seed: int

    @property
    def overall(self) -> pd.DataFrame:
        """The rows of `table` for all subjects together."""
        return self.table[self.table["level"] == ALL].drop(columns=["level", "unit"])

    @property
    def judged(self) -> pd.DataFrame:
        """The rows that decide: all subjects' together, and each condition's accuracy."""
        level, statistic = self.table["level"], self.table["statistic"]
        rows = self.table[(level == ALL) | ((level != "subject") & (statistic == ACCURACY))]
        clear = rows["z"].abs() > _CLEAR_IN_A_CONDITION
        return rows.assign(misfit=rows["misfit"].where(rows["level"] == ALL, clear))

    @property
    def passed(self) -> bool:
        """Whether none of the `judged` rows is a misfit."""
        return not self.judged["misfit"].any()

    @property
    def verdict(self) -> str:
        """The result in a sentence or two."""
        rows = self.judged
        how = "In free simulation" if self.method == "free" else "One step ahead"
        who = self.model if self.source == "posterior" else f"the prior of {self.model}"
        if self.passed:
            return f"{how}, {who} is consistent with all {len(rows)} summaries of behaviour."
        missed = rows[rows["misfit"]]
        worst = missed.loc[missed["z"].abs().idxmax()]
        return (
            f"{how}, {who} misses {len(missed)} of {len(rows)} summaries of behaviour. The "
            f"clearest miss is {describe_statistic(worst)}: observed {worst['observed']:.2f}, "
            f"predicted {worst['predicted']:.2f} (95% interval {worst['lower']:.2f} to "
            f"{worst['upper']:.2f})."
        )

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.description}"


def describe_statistic(row: pd.Series) -> str:
    """Name a row of a check's table in words."""
    share = f"the share of {row['option']} on {row['offered']}"
    share += f" in {row['phase']}" if row["phase"] else ""
    block = f"in the block from trial {row['trial']}"
    names = {SHARE: share, CURVE: f"{share}, {block}", REWARD_CURVE: f"the mean reward {block}"}
    names[TIME_CURVE] = f"the median time {block}"
    names[ACCURACY_CURVE] = f"accuracy from a state's presentation {row['trial']}"
    names |= {rate: f"the {rate} rate" for rate in (WIN_STAY, LOSE_SHIFT)}
    where = "" if row.get("level", ALL) == ALL else f" at {row['level']} {row['unit']}"
    return names.get(row["statistic"], row["statistic"]) + where


@dataclass(frozen=True)
class _Request:
    task: TaskLike | None = None
    method: Method = "free"
    statistics: Statistics | None = None
    by: By = None
    draws: int = 200
    seed: int | None = None

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        refuse_unknown(options, [f.name for f in fields(cls)], "A predictive check has no option")
        return cls(**options)

    def __post_init__(self) -> None:
        checked_count("draws", self.draws, _FEWEST_DRAWS)
        if self.method not in ("free", "one_step"):
            raise BayesrlError(f"method must be 'free' or 'one_step', not {self.method!r}.")


def predictive_check(fit: Fit, **options: Any) -> PredictiveCheck:
    """Compare people's behaviour with what their fitted model does (Palminteri et al. 2017).

    Parameters
    ----------
    fit : Fit
    **options
        task : Task, str or Path
            What the options pay. Without it, rewards are the outcomes recorded for every option,
            or else are resampled from each option's observed rewards. If those drift, the check
            says so and is made one step ahead.
        method : {"free", "one_step"}
            By default the model makes its own choices on each person's offers and learns from its
            own rewards. One step ahead, it makes each choice after the person's real history,
            which is an easier test.
        statistics : dict of str to callable
            More statistics. Each takes one subject's trial table and gives a number. In a
            replicate only ``choice``, ``reward``, a later stage's ``state`` and a timed model's
            ``rt``, in seconds, change; one step ahead, ``reward`` is blank.
        by : str or list of str
            Columns to split by, between subjects or within them; by default ``experiment`` and
            ``group``, if present. A task with states is also split by set size, or a few states.
        draws : int
            Replicates of the whole study; 200 by default.
        seed : int
            By default the fit's.

    Returns
    -------
    PredictiveCheck
    """
    request = _Request.of(options)
    seed = checked_seed(fit.settings.seed if request.seed is None else request.seed)
    effects = fit.assigned(request.draws)
    effects = effects[np.arange(request.draws) % len(effects)]
    return _check(fit.hierarchy, effects, "posterior", request, seed, fit.settings.cores)


def prior_predictive_check(
    trials: TrialSource, model: ModelLike | Fit, **options: Any
) -> PredictiveCheck:
    """Compare people's behaviour with what a model's priors allow, before any fitting.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    model : str, Rule, Model or Fit
        A fit of these trials brings its priors on covariates' effects too.
    **options
        As in `predictive_check`. By default a seed is drawn, and recorded.

    Returns
    -------
    PredictiveCheck
    """
    request, trials = _Request.of(options), read_trials(trials)
    if isinstance(model, Fit):
        hierarchy = build_hierarchy(trials, model.model, model.hierarchy.structure)
    else:
        hierarchy = build_hierarchy(trials, resolve(get_model(model), trials))
    seed = checked_seed(request.seed)
    # Subjects' streams are [seed, subject], and this must be none of them.
    rng = np.random.default_rng(seed).spawn(1)[0]
    effects = draw_effects(hierarchy, draw_groups(hierarchy, request.draws, rng), rng)
    return _check(hierarchy, effects, "prior", request, seed, None)


def _check(
    hierarchy: Hierarchy,
    effects: np.ndarray,
    source: str,
    request: _Request,
    seed: int,
    cores: int | None,
) -> PredictiveCheck:
    trials, likelihood, rewards, reason = hierarchy.trials, hierarchy.likelihood(), None, ""
    # One step ahead, the rewards serve only to say which option is the best.
    if request.method == "free" or len(trials.states) > 1 or hierarchy.model.timed:
        try:
            rewards = reward_source(
                trials, None if request.task is None else get_task(request.task)
            )
        except NoRewardSourceError as error:
            reason = (
                f" Free simulation was not possible. {error}" if request.method == "free" else ""
            )
    name, expected = hierarchy.model.name, None if rewards is None else rewards.expected
    if hierarchy.model.timed and expected is None and len(trials.states) == 1:
        expected = mean_outcomes(trials)
    table = PredictiveTable(
        trials, request.statistics or {}, request.by, expected, likelihood.times
    )
    if rewards is not None and request.method == "free":
        shared = has_shared_schedule(trials, rewards)
        rows = table.fill(
            FreePlay(likelihood, rewards), effects, seed, cores, [REWARD_CURVE] if shared else []
        )
        description = (
            "The model made its own choices on each person's offers and learned from its own "
            f"rewards, which came from {rewards.description}."
        )
        if shared:
            description += (
                " People shared a schedule of rewards, whose runs of luck no model could predict, "
                "so the reward curve is not counted against it."
            )
        return PredictiveCheck(name, source, "free", rewards.kind, description, rows, None, seed)
    steps = OneStep(likelihood)
    rows = table.fill(steps, effects, seed, cores)
    description = f"The model made each choice after the person's real history.{reason}"
    return PredictiveCheck(
        name, source, "one_step", None, description, rows, steps.calibration(), seed
    )
