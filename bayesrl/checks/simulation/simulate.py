"""Simulated subjects, from stated parameters, a grid, the prior or a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesrl.checks.simulation.populations import draw_effects, draw_groups
from bayesrl.data.read import read_trials
from bayesrl.data.task import Task
from bayesrl.data.task_design import repeat_subjects, task_design
from bayesrl.data.task_library import TaskLike, get_task
from bayesrl.data.trials import Trials
from bayesrl.engine.kernel import Kernel, resolve
from bayesrl.engine.likelihood import parameter_table
from bayesrl.engine.simulation import Player
from bayesrl.engine.simulation_rewards import TaskRewards, reward_source
from bayesrl.errors import BayesrlError
from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.layout import build_hierarchy
from bayesrl.inference.posterior import name_draws
from bayesrl.inference.results import Fit
from bayesrl.modeling.model import Model
from bayesrl.modeling.registry import ModelLike, get_model

type Parameters = Mapping[str, Any] | pd.DataFrame | Literal["prior", "posterior", "group"]

DEFAULT_SUBJECTS = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Trials):
    """Simulated `Trials`, with the truth behind them. Made by `simulate`.

    Attributes
    ----------
    model : Model
        With the reward scale and starting value that were used. Fit this to recover `parameters`.
    parameters : DataFrame
        Each subject's true values, on the parameters' own scale.
    group : Series
        The true group level, named as in a fit's posterior. Empty for stated parameters.
    draw : Draws or None
        The same truth as a sampler holds it, for one chain and one draw.
    seed : int
    """

    model: Model
    parameters: pd.DataFrame
    seed: int
    group: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    draw: Draws | None = None


def simulate(
    design: TaskLike | Trials | pd.DataFrame,
    model: ModelLike | Fit | Hierarchy,
    parameters: Parameters | None = None,
    *,
    n_subjects: int | None = None,
    task: TaskLike | None = None,
    seed: int | None = None,
) -> Simulation:
    """Let a model play a task, making its own choices and learning from its own rewards.

    Parameters
    ----------
    design : Task, str, Path, Trials or DataFrame
        A task, its name or its study file; or trials, whose offers, episodes, feedback, missed
        trials and covariates are kept.
    model : str, Rule, Model or Fit
    parameters : dict, DataFrame or {"prior", "posterior", "group"}, optional
        - A dict: each free parameter's value, one for everyone or one a subject.
        - A DataFrame: a row a subject, such as `parameter_grid` or `fit_mle` gives.
        - ``"prior"``: one group drawn from the prior. The default for a model.
        - ``"posterior"``: a fit's own subjects at one of its draws. The default for a fit.
        - ``"group"``: new subjects from one draw of a fit's group. The default for a fit when
          `n_subjects` is given.
    n_subjects : int, optional
        By default as many as the parameters, the trials or the fit have, or else 30. Trials are
        dealt out in turn to any other number of subjects.
    task : Task, str or Path, optional
        What the options of `design` pay, when that is trials. Without it, rewards are the outcomes
        recorded for every option, or else are resampled from each option's observed rewards.
    seed : int, optional
        By default one is drawn, and recorded.

    Returns
    -------
    Simulation
        Trials that `fit` accepts. The true values are in ``.parameters``, and ``.to_frame()`` is
        the trial table.
    """
    seed = checked_seed(seed)
    rng = np.random.default_rng(seed)
    origin = model.hierarchy if isinstance(model, Fit) else model
    if parameters is None:
        own = "posterior" if n_subjects is None else "group"
        parameters = own if isinstance(model, Fit) else "prior"
    _check_source(parameters, model)
    source = parameters if isinstance(parameters, str) else "stated"
    given_trials = isinstance(design, Trials | pd.DataFrame)
    if source == "posterior" and n_subjects is not None:
        raise BayesrlError("A fit's own subjects are fixed in number. Use 'group' for new ones.")
    # Values labelled by subject belong to those subjects of the trials, however many there are.
    by_label = given_trials and n_subjects is None and _names_subjects(parameters)
    if n_subjects is None and not isinstance(parameters, str) and not by_label:
        n_subjects = _count_values(parameters)
    stage = _Stage.lay_out(design, origin, n_subjects, task, rng)
    if isinstance(model, Fit) and source == "posterior" and not given_trials:
        stage = replace(stage, trials=_relabelled(stage.trials, model.trials.subjects))
    trials, truth = stage.trials, {}
    if isinstance(parameters, str):
        hierarchy = stage.hierarchy(origin)
        draw = _draw_truth(hierarchy, model, parameters, rng)
        kernel, points = hierarchy.kernel(), draw.effects[0, 0]
        values, group = _name_truth(hierarchy, draw)
        truth = {"group": group, "draw": draw}
    else:
        kernel = Kernel(trials, stage.model)
        stated = parameters if by_label else _by_subject(parameters, trials)
        points = parameter_table(kernel.model, stated, trials.subjects)
        values = pd.DataFrame(points, trials.subjects, [p.name for p in kernel.model.free])
    player = Player(kernel, reward_source(trials, stage.task))
    played = play_once(player, points, rng)
    state = {f.name: getattr(played, f.name) for f in fields(Trials)}
    state["notes"] = _notes(kernel.model, player, seed)
    return Simulation(**state, **truth, model=kernel.model, parameters=values, seed=seed)


def checked_seed(seed: int | None) -> int:
    """Refuse a seed that is not a whole number, and draw one where there is none."""
    if seed is None:
        return int(np.random.default_rng().integers(2**31))
    return checked_count("seed", seed, lowest=0)


def checked_count(name: str, count: int, lowest: int = 1) -> int:
    """Refuse a count that is not a whole number, or is too small."""
    if not isinstance(count, Integral) or count < lowest:
        raise BayesrlError(f"{name} must be a whole number, {lowest} or more, not {count!r}.")
    return int(count)


def resolve_for_task(model: Model, task: Task) -> Model:
    """State the reward scale and starting value from the task alone, whatever is then chosen."""
    rng = np.random.default_rng(0)
    trials = task_design(task, -(-2000 // task.n_trials), rng)
    source = TaskRewards(task, trials)
    rewards = source.draw(rng, slice(None), 1)[source.index >= 0]
    possible = [payoff.outcomes[0] for payoff in source.payoffs]
    return model.resolve(np.concatenate([rewards.ravel(), *possible]))


@dataclass(frozen=True)
class _Stage:
    """The trials to play, the task that pays, and the resolved model."""

    trials: Trials
    task: Task | None
    model: Model
    rows: np.ndarray | None  # where the trials are a hierarchy's own: the row of it behind each

    @classmethod
    def lay_out(
        cls, design: Any, origin: Any, count: int | None, task: Any, rng: np.random.Generator
    ) -> "_Stage":
        fitted = origin.trials if isinstance(origin, Hierarchy) else None
        model = get_model(origin if fitted is None else origin.model)
        count = None if count is None else checked_count("n_subjects", count)
        if not isinstance(design, Trials | pd.DataFrame):
            if task is not None:
                raise BayesrlError("The design is a task already. Give task only with trials.")
            task = get_task(design)
            count = count or (DEFAULT_SUBJECTS if fitted is None else fitted.n_subjects)
            return cls(task_design(task, count, rng), task, resolve_for_task(model, task), None)
        trials = read_trials(design)
        model, rows = resolve(model, trials), np.arange(len(trials))
        own = fitted is not None and fitted.fingerprint == trials.fingerprint
        if count not in (None, trials.n_subjects):
            trials, rows = repeat_subjects(trials, np.arange(count) % trials.n_subjects)
        return cls(trials, None if task is None else get_task(task), model, rows if own else None)

    def hierarchy(self, origin: Any) -> Hierarchy:
        """Carry a hierarchy's covariates over to these trials."""
        trials = self.trials
        if not isinstance(origin, Hierarchy):
            return build_hierarchy(trials, self.model)
        if self.rows is not None:
            design = origin.design[origin.trials.subject_index[self.rows[trials.bounds[:-1]]]]
            covariates = origin.covariates[self.rows]
        elif origin.covariates.size or (origin.design != origin.design[0]).any():
            raise BayesrlError(
                "This fit's parameters depend on covariates of its own trials. Give fit.trials as "
                "the design, with task= for other rewards or n_subjects= for more subjects."
            )
        else:
            design = origin.design[np.zeros(trials.n_subjects, int)]
            covariates = np.empty((len(trials), 0))
        return replace(origin, trials=trials, design=design, covariates=covariates)


def _check_source(parameters: Any, model: Any) -> None:
    allowed = ("prior", "posterior", "group") if isinstance(model, Fit) else ("prior",)
    if not isinstance(parameters, Mapping | pd.DataFrame) and not (
        isinstance(parameters, str) and parameters in allowed
    ):
        raise BayesrlError(
            "parameters must be a dict of values, a DataFrame or 'prior'. With a fit in place of "
            "the model it can also be 'posterior' or 'group'."
        )


def _names_subjects(parameters: Any) -> bool:
    columns = [] if isinstance(parameters, str) else [parameters[name] for name in parameters]
    return any(isinstance(v, pd.Series) and v.index.name == "subject" for v in columns)


def _relabelled(trials: Trials, subjects: pd.Index) -> Trials:
    table = trials.table.assign(subject=subjects[trials.subject_index])
    return replace(trials, table=table, subjects=subjects)


def _count_values(parameters: Mapping[str, Any] | pd.DataFrame) -> int | None:
    if isinstance(parameters, pd.DataFrame):
        return len(parameters)
    return max((len(v) for v in parameters.values() if np.ndim(v)), default=None)


def _by_subject(parameters: Any, trials: Trials) -> Any:
    """Match labelled values by their labels where those are the subjects', otherwise by order."""

    def relabelled(values: Any) -> Any:
        labelled = isinstance(values, pd.Series | pd.DataFrame) and len(values) == trials.n_subjects
        foreign = labelled and not trials.subjects.isin(values.index).all()
        return values.set_axis(trials.subjects) if foreign else values

    if isinstance(parameters, pd.DataFrame):
        return relabelled(parameters)
    return {name: relabelled(values) for name, values in parameters.items()}


def _draw_truth(hierarchy: Hierarchy, fit: Any, source: str, rng: np.random.Generator) -> Draws:
    if source == "prior":
        group = draw_groups(hierarchy, 1, rng)
    else:
        groups, effects = fit.sampled()
        pick = rng.integers(len(groups), size=1)
        group = groups[pick]
        if source == "posterior":
            found = fit.trials.subjects.get_indexer(hierarchy.trials.subjects)
            if found.min() < 0:
                stranger = hierarchy.trials.subjects[found.argmin()]
                raise BayesrlError(f"The fit has no subject {stranger}. Use 'group' for new ones.")
            return Draws(group[None], effects[pick][None, :, found])
    return Draws(group[None], draw_effects(hierarchy, group, rng)[None])


def _name_truth(hierarchy: Hierarchy, draw: Draws) -> tuple[pd.DataFrame, pd.Series]:
    own: dict[Any, Any] = {}
    group: dict[Any, Any] = {}
    for name, variable in name_draws(hierarchy, draw).isel(chain=0, draw=0).data_vars.items():
        parts = {name: variable}
        for dim in set(variable.dims) - {"subject"}:
            parts = {f"{name}[{x}]": variable.sel({dim: x}) for x in variable[dim].values}
        for label, part in parts.items():
            (own if part.dims else group)[label] = part.values
    return pd.DataFrame(own, hierarchy.trials.subjects), pd.Series(group, dtype=float)


def play_once(player: Player, points: np.ndarray, rng: np.random.Generator) -> Trials:
    """Play each subject's trials at their own row of ``points``."""
    trials = player.kernel.trials
    noise = player.noise(rng, slice(None), 1)
    played = [
        player.play(s, point[None], noise.rows(player.rows(s))) for s, point in enumerate(points)
    ]
    choice, reward = (np.concatenate(part)[:, 0] for part in zip(*played, strict=True))
    columns = {"choice": pd.Categorical.from_codes(choice, trials.options), "reward": reward}
    outcomes = None
    if trials.outcomes is not None:
        outcomes = trials.outcomes.copy()
        row, position = np.nonzero(player.offered >= 0)
        outcomes[row, player.offered[row, position]] = noise.outcomes[row, position, 0]
        outcomes[~np.asarray(player.shown)] = np.nan
        outcomes[np.arange(len(trials)), choice] = reward
        columns |= {
            f"reward_{x}": column for x, column in zip(trials.options, outcomes.T, strict=True)
        }
    table = trials.table.assign(**columns)
    return replace(
        trials, table=table, choice=choice.astype(np.int32), reward=reward, outcomes=outcomes
    )


def _notes(model: Model, player: Player, seed: int) -> tuple[str, ...]:
    return (
        f"These trials are simulated, by the model {model.name} with seed {seed}.",
        f"Rewards came from {player.rewards.description}, and the model divided them by "
        f"{model.reward_scale:g}. Starting value: {model.initial_value_text}. The true "
        "parameters are in these units, so a fit that is to recover them needs the same settings.",
    )
