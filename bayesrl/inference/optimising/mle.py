"""Maximum-likelihood fits: subject by subject, or jointly where parameters are shared."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.read import read_trials
from bayesrl.errors import BayesrlWarning
from bayesrl.inference.fitting import prepare
from bayesrl.inference.hierarchy import Structure
from bayesrl.inference.optimising.inputs import Inputs
from bayesrl.inference.optimising.search import (
    Penalty,
    Problem,
    costs_at,
    nearest_bound,
    polish,
    search,
    search_plan,
    spread_angles,
    values_at,
)
from bayesrl.jit import available_cores, thread_map
from bayesrl.modeling.registry import ModelLike, get_model
from bayesrl.progress import OnProgress, quiet, substep
from bayesrl.wording import listing

_SHARED_STARTS = 3
_MAX_ROUNDS = 10
# A smaller fall in cost is the optimiser's rounding; a smaller share of a range is its end.
_NO_GAIN, _ON_BOUND = 1e-6, 1e-9
# The descents in a batch of subjects: fewer are not worth a thread, and more outgrow the cache.
_FEWEST_DESCENTS, _MOST_DESCENTS = 500, 4000


def fit_mle(
    trials: Any,
    model: ModelLike,
    *,
    formulas: Mapping[str, str] | None = None,
    cores: int | None = None,
) -> pd.DataFrame:
    """Find each subject's best-fitting parameters within their ranges.

    A shared parameter takes the one value that is best for all subjects together. It is penalised
    once, with BIC's n the number of everyone's choices, and each subject carries an equal part of
    that penalty, so the ``aic`` and ``bic`` columns add up to those of the joint fit.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    model : str, Rule or Model
    formulas : dict of str to str, optional
        As in `fit`. Each subject gets their own effect of every within-subject term. A term that
        varies between subjects is fitted for a shared parameter only.
    cores : int, optional
        All by default.

    Returns
    -------
    DataFrame
        A row a subject: the parameters; ``nll``, the negative log-likelihood; ``aic``; ``bic``,
        whose n is ``n_choices``, the free choices made; and ``on_bound``, true where an
        estimate is at an end of its range. ``attrs["model"]`` states the settings used. A
        parameter with a formula is given at the average condition, and in as many conditions as
        it has coefficients, under names such as ``alpha[cond=hi]``.
    """
    structure = Structure({} if formulas is None else formulas)
    hierarchy = prepare(read_trials(trials), get_model(model), structure)
    for design in hierarchy.designs:
        unfitted = [":".join(term) for term in design.terms if term not in design.within_terms]
        if unfitted and not design.parameter.shared:
            warnings.warn(
                f"Each subject is fitted alone, so {listing(unfitted)} changes nothing about "
                f"{design.parameter.name}. To test a difference between subjects, use fit.",
                BayesrlWarning,
                stacklevel=2,
            )
    return maximise(Inputs.of(hierarchy), cores)


def maximise(inputs: Inputs, cores: int | None) -> pd.DataFrame:
    """Give the table of `fit_mle`."""
    subjects = _Subjects(inputs, cores)
    with substep(inputs.model.name) as report:
        report("shared parameters", 0, 0)
        shared = _best_shared(subjects) if len(subjects.joint.moving) else np.empty(0)
        angles, nll = subjects.search(shared, report)
    if inputs.anchors and len(subjects.own):
        # An effect may be 0, so the fit without any is a start that cannot be beaten by chance.
        plain = inputs.shares_for(maximise(replace(inputs, anchors={}), cores))[subjects.own]
        nested, cost = subjects.descend(shared, np.arcsin(np.sqrt(plain)))
        better = cost < nll - _NO_GAIN
        angles, nll = np.where(better, nested, angles), np.where(better, cost, nll)
    values = values_at(subjects.problem(shared), angles)
    table, n_own = inputs.estimates(values)
    n_choices, part = inputs.trials.n_choices, len(shared) / len(table)
    penalty = n_own * np.log(np.maximum(n_choices, 1)) + part * np.log(n_choices.sum() or 1)
    on_bound = np.zeros(len(table), bool)
    for p in (p for p in inputs.model.free if p.link == "probit"):
        share = (table.filter(regex=rf"^{p.name}(\[|$)").to_numpy() - p.lower) / (p.upper - p.lower)
        on_bound |= (np.minimum(share, 1 - share) < _ON_BOUND).any(axis=1)
    is_open = [p.link != "probit" for p in inputs.owners]
    on_bound |= (np.minimum(values, 1 - values)[is_open] < _ON_BOUND).any(axis=0)
    table = table.assign(
        nll=nll,
        aic=2 * nll + 2 * (n_own + part),
        bic=2 * nll + penalty,
        n_choices=n_choices,
        on_bound=on_bound,
    )
    table.attrs["model"] = str(inputs.model)
    return table


def best_inputs(inputs: Inputs, penalty: Penalty, cores: int | None) -> np.ndarray:
    """Give the [input, subject] that do best with a penalty, where no parameter is shared."""
    subjects, shared = _Subjects(inputs, cores), np.empty(0)
    subjects.joint = subjects.joint._replace(penalty=penalty)
    return values_at(subjects.problem(shared), subjects.search(shared)[0])


class _Subjects:
    """Every subject's search for their own inputs, given the angles of the shared ones."""

    def __init__(self, inputs: Inputs, cores: int | None) -> None:
        likelihood, (lower, upper) = inputs.likelihood(), inputs.ranges
        shared = np.array([p.shared for p in inputs.owners], dtype=bool)
        self.joint = Problem(likelihood.bind(), lower, np.flatnonzero(shared), lower, upper)
        self.own, self.everyone = np.flatnonzero(~shared), np.arange(likelihood.trials.n_subjects)
        self.smooth, self.cores = not likelihood.program.greedy, cores or available_cores()

    def problem(self, shared: np.ndarray) -> Problem:
        return self.joint._replace(held=values_at(self.joint, shared), moving=self.own)

    def search(
        self, shared: np.ndarray, report: OnProgress = quiet
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the best angles anywhere, [parameter, subject], and their costs."""
        problem, count = self.problem(shared), len(self.everyone)
        if not len(self.own):
            angles = np.empty((0, count))
            return angles, costs_at(problem, self.everyone, angles)
        plan = search_plan(len(self.own), self.smooth)
        descents = count * (plan.n_basins + plan.pins.shape[1])
        n_batches = max(
            math.ceil(descents / _MOST_DESCENTS), min(self.cores, descents // _FEWEST_DESCENTS)
        )
        batches = np.array_split(self.everyone, min(n_batches, count))

        def search_batch(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            report("maximum likelihood", batch[0], count)
            return search(problem, batch, plan)

        found = thread_map(search_batch, batches, self.cores)
        angles, nll = map(np.hstack, zip(*found, strict=True))
        return angles, nll

    def nearby_cost(self, shared: np.ndarray, angles: np.ndarray) -> float:
        """Give the total cost when each subject stays in the basin of their angles."""
        if not len(self.own):
            return self.search(shared)[1].sum()
        return self.descend(shared, angles)[1].sum()

    def descend(self, shared: np.ndarray, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the bottom of the basin that each subject's angles are in, and its cost."""
        # A descent cannot leave a bound that it starts exactly on, where every slope is zero.
        starts = angles + 1e-3 * (np.abs(np.sin(2 * angles)) < 1e-3)
        return polish(self.problem(shared), self.everyone, starts)


def _best_shared(subjects: _Subjects) -> np.ndarray:
    """Survey the profile likelihood of the shared parameters, and climb it from the best points."""
    n = len(subjects.joint.moving)
    cheap = not len(subjects.own)
    count = n * (128 if cheap else 24) * (1 if subjects.smooth else 4)
    survey = spread_angles(count, n, subjects.smooth)
    costs = [subjects.search(point)[1].sum() for point in survey]
    climbs = [_climb(subjects, survey[start]) for start in np.argsort(costs)[:_SHARED_STARTS]]
    lowest, best = min(climbs, key=lambda climb: climb[0])
    for d in range(n):
        on_bound = best.copy()
        on_bound[d] = nearest_bound(best[d])
        if subjects.search(on_bound)[1].sum() < lowest + _NO_GAIN:
            best = on_bound
    return best


def _climb(subjects: _Subjects, shared: np.ndarray) -> tuple[float, np.ndarray]:
    """Move the shared angles, then let subjects change basin, until neither helps."""
    # SciPy's optimisers are slow to import, and only a joint fit needs them.
    from scipy.optimize import minimize

    angles, costs = subjects.search(shared)
    steps = 0.05 * np.eye(len(shared) + 1, len(shared), -1)
    for _ in range(_MAX_ROUNDS):
        options = {"initial_simplex": shared + steps, "xatol": 1e-5, "fatol": 1e-5}
        moved = minimize(subjects.nearby_cost, shared, (angles,), "Nelder-Mead", options=options).x
        new_angles, new_costs = subjects.search(moved)
        if not new_costs.sum() < costs.sum() - 1e-5:
            break
        shared, angles, costs = moved, new_angles, new_costs
    return costs.sum(), shared
