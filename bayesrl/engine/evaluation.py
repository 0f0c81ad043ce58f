"""The log-likelihood at stated parameter values."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.arguments import refuse_unknown
from bayesrl.data.read import read_trials
from bayesrl.data.response_times import check_has_times
from bayesrl.data.trials import Trials
from bayesrl.engine.likelihood import Likelihood, resolve
from bayesrl.engine.mixed import AnyLikelihood, likelihood_of
from bayesrl.errors import BayesrlWarning, ModelError
from bayesrl.modeling.mixture import AnyModel
from bayesrl.modeling.parameters import Parameter
from bayesrl.modeling.registry import ModelLike, get_model

NAN_ADVICE = "Look for 0 / 0, a log, root or power of a negative value, or a runaway value."


def log_likelihood(
    trials: Any, model: ModelLike, parameters: Mapping[str, Any] | pd.DataFrame
) -> pd.Series:
    """Give the log probability of each subject's choices, with their times if those are modelled.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    model : str, Rule or Model
    parameters : dict or DataFrame
        Each free parameter's value: one for everyone, or one a subject. A Series, or a table such
        as `fit_mle` returns, is matched to subjects by its labels.

    Returns
    -------
    Series
        One entry a subject.
    """
    likelihood = likelihood_of(read_trials(trials), get_model(model))
    if likelihood.model.timed:
        check_has_times(likelihood.trials, likelihood.model.name)
    subjects = likelihood.trials.subjects
    points = parameter_table(likelihood.model, parameters, subjects)
    totals = likelihood.totals(points[:, None])[:, 0]
    if np.isnan(totals).any():
        subject = int(np.isnan(totals).argmax())
        raise not_a_number(likelihood, subject, points[subject])
    return pd.Series(totals, index=subjects, name="log_likelihood")


def parameter_table(
    model: AnyModel, parameters: Mapping[str, Any] | pd.DataFrame, subjects: pd.Index
) -> np.ndarray:
    """Check a user's parameter values and lay them out as [subject, free parameter]."""
    names = [parameter.name for parameter in model.free]
    if not isinstance(parameters, Mapping | pd.Series | pd.DataFrame):
        raise ModelError(
            f"Give the parameters by name, in a dict with the keys {', '.join(names)}."
        )
    if not isinstance(parameters, pd.DataFrame):
        refuse_unknown(parameters.keys(), names, f"{model.name} has no free parameter", ModelError)
    table = np.empty((len(subjects), len(names)))
    for column, parameter in zip(table.T, model.free, strict=True):
        name = parameter.name
        if name not in parameters:
            raise ModelError(f"{model.name} needs a value for {name}; it has {', '.join(names)}.")
        values = parameters[name]
        try:
            column[:] = values.loc[subjects] if isinstance(values, pd.Series) else values
        except (KeyError, TypeError, ValueError):
            raise ModelError(
                f"{name} must be one number, or one for each of the {len(subjects)} subjects "
                "(a Series needs their labels as its index)."
            ) from None
        if len(outside := column[~((column >= parameter.lower) & (column <= parameter.upper))]):
            raise ModelError(
                f"{name} = {outside[0]:g} is outside its range {parameter.range_text}."
            )
    if model.shares and not table[:, -len(model.shares) :].any(axis=1).all():
        raise ModelError(f"The shares of {model.name} cannot all be 0.")
    return table


def fittable[M: AnyModel](trials: Trials, model: M) -> M:
    """Resolve a model; or refuse one that cannot be fitted, before time is spent on it."""
    model = resolve(model, trials)
    for part in model.components:
        _check(Likelihood(trials, part))
    return model


def _check(likelihood: Likelihood) -> None:
    model = likelihood.model
    if model.timed:
        check_has_times(likelihood.trials, model.name)
    if model.choice.greedy and not likelihood.program.lapses and not model.choice.parameters:
        raise ModelError(
            "A greedy choice rule gives probability 0 to any choice but the best, so it cannot be "
            "fitted. Use it to simulate, and fit epsilon_greedy."
        )
    probes = _probes(likelihood)
    totals = likelihood.totals(probes)
    if np.isnan(totals).any():
        subject, point = np.argwhere(np.isnan(totals))[0].tolist()
        raise not_a_number(likelihood, subject, probes[subject, point])
    if len(ruled_out := likelihood.trials.subjects[~np.isfinite(totals).any(axis=1)]):
        raise ModelError(
            f"{model.name} gives probability 0 to the choices of subject {ruled_out[0]}, "
            "whatever its parameters. Allow it lapses."
        )
    if idle := [p.name for p in idle_parameters(likelihood)]:
        warnings.warn(
            f"{model.name}: these trials say nothing about {' or '.join(idle)}, as no choice "
            "probability depends on it. Fix it, or use a model without it.",
            BayesrlWarning,
            stacklevel=4,
        )
    without, with_feedback = (likelihood.program.updates(feedback).chosen for feedback in (0, 1))
    if likelihood.trials.stage.max() > 1 and with_feedback and not without:
        warnings.warn(
            f"{model.name} learns only from a reward that follows at once, and so nothing about "
            "a first stage. Models for stages include two_step, td_lambda and decay_trace.",
            BayesrlWarning,
            stacklevel=4,
        )
    for parameter in without_their_rewards(model, likelihood.trials):
        if parameter.name not in idle:
            warnings.warn(f"{model.name}: {lacking_text(parameter)}", BayesrlWarning, stacklevel=4)


def without_their_rewards(model: AnyModel, trials: Trials) -> list[Parameter]:
    """Find the free parameters that are about gains or losses which these trials do not have."""
    outcomes = trials.followed_outcomes
    has = {None: True, "gains": (outcomes > 0).any(), "losses": (outcomes < 0).any()}
    return [parameter for parameter in model.free if not has[parameter.needs]]


def lacking_text(parameter: Parameter) -> str:
    """Say that the trials lack the rewards that a parameter is about."""
    side = "above" if parameter.needs == "gains" else "below"
    return (
        f"These trials have no {parameter.needs} (rewards {side} 0), so {parameter.name} is not "
        f"the {parameter.description or 'quantity that it is meant to be'}."
    )


def _probes(likelihood: Likelihood) -> np.ndarray:
    model, n_subjects = likelihood.model, likelihood.trials.n_subjects
    shape = (n_subjects, max(8, 512 // n_subjects), len(model.free))
    return model.from_links(np.random.default_rng(0).normal(0, 1.5, shape))


def idle_parameters(likelihood: Likelihood) -> list[Parameter]:
    """Find the free parameters on which no likelihood depends. They must be the inputs."""
    probes = _probes(likelihood)
    return [p for i, p in enumerate(likelihood.model.free) if not _matters(likelihood, probes, i)]


def _matters(likelihood: Likelihood, probes: np.ndarray, column: int) -> bool:
    """Tell whether changing one parameter alone ever changes a likelihood."""
    changed = probes.copy()
    changed[..., column] = probes[:, ::-1, column]
    return not np.allclose(
        likelihood.totals(probes), likelihood.totals(changed), rtol=1e-11, atol=1e-9
    )


def not_a_number(likelihood: AnyLikelihood, subject: int, point: np.ndarray) -> ModelError:
    """Explain where a rule first gave NaN."""
    model = likelihood.model
    trial = int(np.isnan(likelihood.pointwise(subject, point[None])).argmax()) + 1
    values = ", ".join(f"{p.name} = {x:.3g}" for p, x in zip(model.free, point, strict=True))
    first, *others = model.components
    code = first.rule.function.__code__ if first.rule.function and not others else None
    where = f"{code.co_filename}, line {code.co_firstlineno}: " if code else ""
    return ModelError(
        f"{where}{model.name} gives NaN (not a number) by trial {trial} of subject "
        f"{likelihood.trials.subjects[subject]}, at {values or 'its fixed values'}. "
        f"{NAN_ADVICE}"
    )
