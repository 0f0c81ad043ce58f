"""Simulated subjects, from stated parameters, a grid, the prior or a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesrl.arguments import checked_seed
from bayesrl.data.trials import Trials
from bayesrl.engine.evaluation import parameter_table
from bayesrl.engine.mixed import MixedLikelihood, likelihood_of
from bayesrl.errors import BayesrlError
from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.results.posterior import name_draws
from bayesrl.modeling.mixture import AnyModel
from bayesrl.modeling.registry import ModelLike
from bayesrl.simulation.player import play_once
from bayesrl.simulation.populations import draw_effects, draw_groups
from bayesrl.simulation.preparation import Preparation
from bayesrl.simulation.rewards import RewardSource, reward_source
from bayesrl.simulation.task_library import TaskLike
from bayesrl.wording import series

type Parameters = Mapping[str, Any] | pd.DataFrame | Literal["prior", "posterior", "group"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Trials):
    """Simulated `Trials`, with the truth behind them. Made by `simulate`.

    Attributes
    ----------
    model : Model
        With the reward scale and starting value that were used. Fit this to recover `parameters`.
    parameters : DataFrame
        Each subject's true values, on the parameters' own scale. Under a mixture, ``component``
        names the model that they followed, and its share is 1.
    group : Series
        The true group level, named as in a fit's posterior. Empty for stated parameters.
    seed : int
    """

    model: AnyModel
    parameters: pd.DataFrame
    seed: int
    group: pd.Series


def simulate(
    design: TaskLike | Trials | pd.DataFrame,
    model: ModelLike | Fit,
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
    parameters = _checked_source(parameters, model, n_subjects)
    given_trials = isinstance(design, Trials | pd.DataFrame)
    if isinstance(parameters, str):
        prepared = Preparation.lay_out(design, model, n_subjects, task, rng)
        if isinstance(model, Fit) and parameters == "posterior" and not given_trials:
            prepared = prepared.relabelled(model.trials.subjects)
        hierarchy = prepared.hierarchy()
        draw = _draw_truth(hierarchy, model, parameters, rng)
        likelihood, points = hierarchy.likelihood(), draw.effects[0, 0]
        values, group = _name_truth(hierarchy, draw)
    else:
        # Values labelled by subject belong to those subjects of the trials, however many there are.
        by_label = given_trials and n_subjects is None and _names_subjects(parameters)
        if n_subjects is None and not by_label:
            n_subjects = _count_values(parameters)
        prepared = Preparation.lay_out(design, model, n_subjects, task, rng)
        likelihood, subjects = (
            likelihood_of(prepared.trials, prepared.model),
            prepared.trials.subjects,
        )
        stated = parameters if by_label else _by_subject(parameters, prepared.trials)
        points = parameter_table(likelihood.model, stated, subjects)
        if isinstance(likelihood, MixedLikelihood):
            points = likelihood.assigned(points, likelihood.log_shares(points), rng)
        values = pd.DataFrame(points, subjects, [p.name for p in likelihood.model.free])
        group = pd.Series(dtype=float)
    if isinstance(likelihood, MixedLikelihood):
        names = np.array([part.name for part in likelihood.model.components])
        values["component"] = names[points[:, likelihood.weights].argmax(axis=1)]
    rewards = reward_source(prepared.trials, prepared.task, prepared.origin)
    played = play_once(likelihood, rewards, points, rng)
    state = {f.name: getattr(played, f.name) for f in fields(Trials)}
    state["notes"] = _notes(likelihood.model, rewards, seed)
    return Simulation(**state, model=likelihood.model, parameters=values, seed=seed, group=group)


def _checked_source(parameters: Any, model: Any, n_subjects: int | None) -> Parameters:
    """Fill in the default source of parameters, and refuse one that the model cannot give."""
    if isinstance(parameters, Mapping | pd.DataFrame):
        return parameters
    allowed = ("prior", "posterior", "group") if isinstance(model, Fit) else ("prior",)
    if parameters is None:
        own = "posterior" if n_subjects is None else "group"
        parameters = own if isinstance(model, Fit) else "prior"
    if not (isinstance(parameters, str) and parameters in allowed):
        raise BayesrlError(
            "parameters must be a dict of values, a DataFrame or 'prior'. With a fit in place of "
            "the model it can also be 'posterior' or 'group'."
        )
    if parameters == "posterior" and n_subjects is not None:
        raise BayesrlError("A fit's own subjects are fixed in number. Use 'group' for new ones.")
    return parameters


def _names_subjects(parameters: Any) -> bool:
    columns = (parameters[name] for name in parameters)
    return any(isinstance(v, pd.Series) and v.index.name == "subject" for v in columns)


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
        groups, effects = fit.sampled()[0], fit.assigned()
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


def _notes(model: AnyModel, rewards: RewardSource, seed: int) -> tuple[str, ...]:
    scales = series([*dict.fromkeys(f"{part.reward_scale:g}" for part in model.components)])
    starts = series([*dict.fromkeys(part.initial_value_text for part in model.components)])
    return (
        f"These trials are simulated, by the model {model.name} with seed {seed}.",
        f"Rewards came from {rewards.description}, and the model divided them by "
        f"{scales}. Starting value: {starts}. The true "
        "parameters are in these units, so a fit that is to recover them needs the same settings.",
    )
