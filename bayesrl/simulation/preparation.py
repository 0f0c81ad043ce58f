"""What a simulation is played on: a task or real trials, and the model made ready for them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesrl.arguments import checked_count
from bayesrl.data.read import read_trials
from bayesrl.data.response_times import recorded_times
from bayesrl.data.trials import Trials
from bayesrl.engine.facts import USUAL_LONGEST
from bayesrl.engine.likelihood import resolve
from bayesrl.errors import BayesrlError
from bayesrl.inference.hierarchy import Hierarchy, build_hierarchy
from bayesrl.inference.results.fit import Fit
from bayesrl.modeling.mixture import AnyModel
from bayesrl.modeling.model import Model
from bayesrl.modeling.registry import ModelLike, get_model
from bayesrl.simulation.rewards import CopiedFrom, TaskRewards
from bayesrl.simulation.task import Task
from bayesrl.simulation.task_library import TaskLike, get_task
from bayesrl.simulation.task_trials import repeat_subjects, task_design

DEFAULT_SUBJECTS = 30
# Enough for a reward that comes once in a thousand trials to be seen.
_TRIALS_FOR_A_SCALE = 10_000


def read_design(
    design: TaskLike | Trials | pd.DataFrame, task: TaskLike | None, model: ModelLike | Fit
) -> tuple[Task | Trials, Task | None, AnyModel]:
    """Give a user's design, the task that pays, and the model resolved for the design."""
    model = model.model if isinstance(model, Fit) else get_model(model)
    if isinstance(design, Trials | pd.DataFrame):
        trials = read_trials(design)
        if model.timed and np.isnan(recorded_times(trials)).all():
            model = model.mapped(_without_real_times)
        return trials, None if task is None else get_task(task), resolve(model, trials)
    if task is not None:
        raise BayesrlError("The design is a task already. Give task only with trials.")
    task = get_task(design)
    return task, task, resolve_for_task(model, task)


def resolve_for_task(model: AnyModel, task: Task) -> AnyModel:
    """State the reward scale and starting value from the task alone, whatever is then chosen."""
    rng = np.random.default_rng(0)
    trials = task_design(task, -(-_TRIALS_FOR_A_SCALE // task.n_trials), rng)
    source = TaskRewards(task, trials)
    paid = source.draw(rng, slice(None), 1)[..., 0]
    return resolve(
        model.mapped(_without_real_times) if model.timed else model,
        trials,
        np.where((source.index >= 0) & (trials.stage == task.n_stages)[:, None], paid, np.nan),
    )


def _without_real_times(model: Model) -> Model:
    """State what a timed model would otherwise take from the data."""
    longest = model.longest_time or USUAL_LONGEST
    return replace(model, time_unit=model.time_unit or "s", longest_time=longest)


def usual_subjects(design: Task | Trials, model: ModelLike | Fit) -> int:
    """Count the subjects to simulate, where the user has not said."""
    if isinstance(design, Trials):
        return design.n_subjects
    return model.trials.n_subjects if isinstance(model, Fit) else DEFAULT_SUBJECTS


@dataclass(frozen=True)
class Preparation:
    """The trials to play, the task that pays, and the resolved model.

    Attributes
    ----------
    fitted : Hierarchy or None
        That of the fit which is simulated from.
    rows : ndarray or None
        Where the trials are that fit's own, the row of it behind each.
    origin : tuple or None
        The real trials that these are copied from, and the row behind each.
    """

    trials: Trials
    task: Task | None
    model: AnyModel
    fitted: Hierarchy | None
    rows: np.ndarray | None = None
    origin: CopiedFrom | None = None

    @classmethod
    def lay_out(
        cls, design: Any, origin: Any, count: int | None, task: Any, rng: np.random.Generator
    ) -> Self:
        """Take the arguments of `simulate`."""
        design, task, model = read_design(design, task, origin)
        count = checked_count(
            "n_subjects", usual_subjects(design, origin) if count is None else count
        )
        fitted = origin.hierarchy if isinstance(origin, Fit) else None
        if isinstance(design, Task):
            return cls(task_design(design, count, rng), task, model, fitted)
        trials, rows = design, np.arange(len(design))
        if count != design.n_subjects:
            trials, rows = repeat_subjects(design, np.arange(count) % design.n_subjects)
        own = rows if fitted and _is_own(fitted, design) else None
        return cls(trials, task, model, fitted, own, (design, rows))

    def relabelled(self, subjects: pd.Index) -> Self:
        """Give the subjects these labels."""
        table = self.trials.table.assign(subject=subjects[self.trials.subject_index])
        return replace(self, trials=replace(self.trials, table=table, subjects=subjects))

    def hierarchy(self) -> Hierarchy:
        """Give the model's plain hierarchy, or carry a fit's over to these trials."""
        trials, fitted = self.trials, self.fitted
        if fitted is None:
            return build_hierarchy(trials, self.model)
        if self.rows is not None:
            design = fitted.design[fitted.trials.subject_index[self.rows[trials.bounds[:-1]]]]
            covariates = fitted.covariates[self.rows]
        elif fitted.covariates.size or (fitted.design != fitted.design[0]).any():
            raise BayesrlError(
                "This fit's parameters depend on covariates of its own trials. Give fit.trials as "
                "the design, with task= for other rewards or n_subjects= for more subjects."
            )
        else:
            design = fitted.design[np.zeros(trials.n_subjects, int)]
            covariates = np.empty((len(trials), 0))
        return replace(fitted, trials=trials, design=design, covariates=covariates)


def _is_own(fitted: Hierarchy, trials: Trials) -> bool:
    """Tell whether these are the fitted trials, with no column of a formula changed."""
    used = {name for design in fitted.designs for name in design.predictors} & set(trials.table)
    return fitted.trials.fingerprint == trials.fingerprint and all(
        np.array_equal(
            *(t.table[name].to_numpy(object, na_value=None) for t in (fitted.trials, trials))
        )
        for name in used
    )
