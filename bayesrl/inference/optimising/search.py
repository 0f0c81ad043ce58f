"""A global search for each subject's maximum likelihood.

It works on angles: a parameter is its range times sin²(angle). Every angle is then allowed, the
bounds are reachable, and the narrow optima that lie close to a bound are stretched out.

Many descents go in step, a column of an array each, so that NumPy is fast enough and there is next
to nothing to compile. No column affects another.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from bayesrl.engine.calls import BoundLoop, run
from bayesrl.engine.trial_loop import LANES
from bayesrl.jit import compiled_in_place

_DIFFERENCE = 1e-5
_MAX_STEPS = 300
# Starts with pinned parameters, which would otherwise grow with the square of their number.
_MOST_PINNED = 216
_STEP_SIZES = np.array([4.0, 2.0, 1.0, 0.5, 0.2, 0.04, 4e-3, 1e-4])


# From [input, ...] to what is added to their cost.
type Penalty = Callable[[np.ndarray], np.ndarray]


class SearchPlan(NamedTuple):
    """Where to look; the same for every subject, so that their order does not matter."""

    survey: np.ndarray  # [parameter, point]
    neighbours: np.ndarray  # [neighbour, point]
    n_basins: int
    pins: np.ndarray  # [parameter, start]
    kicks: np.ndarray  # [round, parameter, lane]
    n_early_kicks: int  # the rounds that every basin gets, where slopes cannot guide a descent


class Problem(NamedTuple):
    """A likelihood, and the inputs to search over; the others stay as in ``held``."""

    loop: BoundLoop
    held: np.ndarray
    moving: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    penalty: Penalty | None = None


def spread_angles(count: int, n: int, smooth: bool) -> np.ndarray:
    """Give [point, parameter] over the whole range, densest towards the bounds.

    A nearly random chooser's optimum is often a sliver in a corner. Where the likelihood has
    steps, some points lie exactly on a bound: options can tie there and nowhere near it.
    """
    even = qmc.Halton(n, rng=0).random(count) * math.pi / 2
    angles = even - 0.2 * np.sin(4 * even)
    return angles if smooth else np.clip(1.01 * angles - 0.01 * math.pi / 4, 0, math.pi / 2)


@cache
def search_plan(n: int, smooth: bool) -> SearchPlan:
    """Lay out a search over ``n`` parameters. A likelihood with steps gets a far denser one."""
    count = 1024 * n * (1 if smooth else 3 * n)
    even = qmc.Halton(n, rng=0).random(count)
    neighbours = np.ascontiguousarray(KDTree(even).query(even, k=2 * n + 1)[1][:, 1:].T)
    rng = np.random.default_rng(0)
    pins = rng.permuted(
        np.tile(np.arange(n) < n // 2, (min(3 * n * (n - 1), _MOST_PINNED), 1)), axis=1
    )
    shape = (16 * n * (1 if smooth else 8 * n), LANES)
    sizes = np.exp(rng.uniform(math.log(2e-3), 0, (*shape, 1)))
    kicks = sizes * rng.normal(size=(*shape, n)) * (rng.random((*shape, n)) < 0.6)
    early = 0 if smooth else 12 * n**2
    survey = spread_angles(count, n, smooth).T
    return SearchPlan(survey, neighbours, 3 * n + 4, pins.T, kicks.swapaxes(1, 2), early)


def values_at(problem: Problem, angles: np.ndarray) -> np.ndarray:
    """Give all the inputs at ``angles[moving input, ...]``, as [input, ...]."""
    values = np.multiply.outer(problem.held, np.ones(angles.shape[1:]))
    for i, angle in zip(problem.moving, angles, strict=True):
        low, high = problem.lower[i], problem.upper[i]
        values[i] = np.minimum(low + (high - low) * np.sin(angle) ** 2, high)
    return values


def costs_at(problem: Problem, subjects: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Give the negative log-likelihood at ``angles[moving input, column, ...]``."""
    return _costs(problem, subjects, values_at(problem, angles))


def _costs(problem: Problem, subjects: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Score each column of values on its subject; NaN counts as impossible."""
    owners = subjects.repeat(math.prod(values.shape[2:]))
    lanes, totals = np.ones((len(values), LANES)), np.empty(len(owners) + LANES)
    _run_points(problem.loop, owners, values.reshape(len(values), len(owners)), lanes, totals)
    costs = -totals[: len(owners)].reshape(values.shape[1:])
    return np.fmin(costs + problem.penalty(values) if problem.penalty else costs, np.inf)


@compiled_in_place
def _run_points(
    loop: BoundLoop, owners: np.ndarray, values: np.ndarray, lanes: np.ndarray, totals: np.ndarray
) -> None:
    """Run the loop whenever its lanes are full or the subject changes."""
    first = 0
    for point in range(len(owners)):
        lane = point - first
        for i in range(len(values)):
            lanes[i, lane] = values[i, point]
        if lane == LANES - 1 or point + 1 == len(owners) or owners[point + 1] != owners[point]:
            run(loop, owners[point], lanes, totals[first:], LANES)
            first = point + 1


def search(
    problem: Problem, subjects: np.ndarray, plan: SearchPlan
) -> tuple[np.ndarray, np.ndarray]:
    """Give the best angles, [parameter, subject], and their negative log-likelihoods.

    It descends from the best survey points that beat all their neighbours, one for each basin
    (Törn & Viitanen 1994), and from others whatever their cost, since a narrow basin has poor
    surroundings. It then kicks the winner about in case a better basin is close by.
    """
    owners, x = _basins(problem, subjects, plan)
    x, cost = _kick(problem, owners, *polish(problem, owners, x), plan.kicks[: plan.n_early_kicks])
    best, lowest = _best_of_each(owners, x, cost)

    # A plain descent from a poor start mostly slides to the plateau of random choice. So the other
    # parameters first settle around some pinned ones.
    n_starts = plan.pins.shape[1]
    owners, x = subjects.repeat(n_starts), np.tile(plan.survey[:, :n_starts], len(subjects))
    x, _ = polish(problem, owners, x, 1e-2, np.tile(plan.pins, len(subjects)))
    x, cost = polish(problem, owners, x, 1e-5)
    close = cost < lowest.repeat(n_starts) + 0.01
    x, cost = polish(problem, owners[close], x[:, close])
    best, lowest = _best_of_each(
        np.hstack([subjects, owners[close]]), np.hstack([best, x]), np.hstack([lowest, cost])
    )

    best, lowest = _kick(problem, subjects, best, lowest, plan.kicks)
    # A descent only nears a bound, so step onto any that is as good.
    for d in range(len(best)):
        x = best.copy()
        x[d] = nearest_bound(x[d])
        cost = costs_at(problem, subjects, x)
        as_good = cost < lowest + 1e-7
        best, lowest = np.where(as_good, x, best), np.where(as_good, cost, lowest)
    return best, lowest


def nearest_bound(angles: np.ndarray) -> np.ndarray:
    """Give the closest angles at which a parameter is at an end of its range."""
    return np.round(angles / (math.pi / 2)) * math.pi / 2


def _basins(
    problem: Problem, subjects: np.ndarray, plan: SearchPlan
) -> tuple[np.ndarray, np.ndarray]:
    """Give the subject and the angles of each basin's best survey point."""
    values, starts = values_at(problem, plan.survey[:, None]), []
    for subject in subjects[:, None]:
        costs = _costs(problem, subject, values)[0]
        lows = np.flatnonzero(costs <= costs[plan.neighbours].min(axis=0))
        starts.append(lows[np.argsort(costs[lows], kind="stable")[: plan.n_basins]])
    return subjects.repeat(list(map(len, starts))), plan.survey[:, np.concatenate(starts)]


def _best_of_each(
    owners: np.ndarray, x: np.ndarray, cost: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Keep each subject's lowest column, in rising order of subject."""
    order = np.lexsort((cost, owners))
    kept = order[np.unique(owners[order], return_index=True)[1]]
    return x[:, kept], cost[kept]


def _kick(
    problem: Problem, subjects: np.ndarray, x: np.ndarray, cost: np.ndarray, rounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Try random steps from ``x``, descending from any that is an advance."""
    for kicks in rounds:
        before = cost
        x, cost = _best_step(problem, subjects, x, cost, kicks[:, None])
        if (moved := cost < before - 1e-6).any():
            x[:, moved], cost[moved] = polish(problem, subjects[moved], x[:, moved])
    return x, cost


def _best_step(
    problem: Problem, subjects: np.ndarray, x: np.ndarray, cost: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take the best of ``steps[parameter, column, step]``, where that is an advance."""
    points = x[..., None] + steps
    costs = costs_at(problem, subjects, points)
    columns, best = np.arange(len(costs)), costs.argmin(axis=1)
    lowest = costs[columns, best]
    return np.where(lowest < cost, points[:, columns, best], x), np.minimum(lowest, cost)


@np.errstate(all="ignore")  # an impossible point has an infinite cost
def polish(
    problem: Problem,
    subjects: np.ndarray,
    x: np.ndarray,
    tolerance: float = 1e-8,
    pinned: np.ndarray | bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the bottom of each column's basin, and its cost.

    This is BFGS, trying 8 step sizes at once, until a step gains less than the tolerance.
    """
    cost, free = costs_at(problem, subjects, x), np.ones_like(x) - pinned
    bottom, lowest, columns = x.copy(), cost.copy(), np.arange(len(subjects))
    identity = np.eye(len(x))[..., None]
    gradient, bend = _slopes(problem, subjects, x, cost)
    inverse, stalled = np.zeros((len(x), *x.shape)), np.zeros(len(subjects), dtype=bool)
    for iteration in range(_MAX_STEPS):
        # Newton's step, kept short. BFGS never moves what starts with a zero here.
        newton = identity * free / (bend + 10 * abs(gradient) + 1e-3)
        inverse = np.where(stalled | (iteration == 0), newton, inverse)
        steps = -_dot(inverse, gradient)[..., None] * _STEP_SIZES
        start, before = x, cost
        x, cost = _best_step(problem, subjects, x, cost, steps)
        bottom[:, columns], lowest[columns] = x, cost
        # A stall may only mean that the curvature estimate has gone stale, so try afresh once.
        gained = before - cost > tolerance
        going, stalled = np.flatnonzero(gained | ~stalled), ~gained
        if not len(going):
            break
        if len(going) < len(columns):
            columns, subjects, cost, stalled = _take(going, columns, subjects, cost, stalled)
            start, x, free, gradient, inverse = _take(going, start, x, free, gradient, inverse)
        earlier, (gradient, bend) = gradient, _slopes(problem, subjects, x, cost)
        inverse = _updated(inverse, x - start, gradient - earlier)
    return bottom, lowest


def _take(columns: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    return [array.take(columns, axis=-1) for array in arrays]


def _slopes(
    problem: Problem, subjects: np.ndarray, x: np.ndarray, cost: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the cost's slope and the size of its curvature along each parameter."""
    n = len(x)
    steps = _DIFFERENCE * (np.eye(n, 2 * n) - np.eye(n, 2 * n, n))
    costs = costs_at(problem, subjects, x[..., None] + steps[:, None]).T
    slope = (costs[:n] - costs[n:]) / (2 * _DIFFERENCE)
    bend = abs(costs[:n] + costs[n:] - 2 * cost) / _DIFFERENCE**2
    return np.where(np.isfinite(slope), slope, 0.0), np.where(np.isfinite(bend), bend, 0.0)


def _updated(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Apply BFGS's update to the inverse Hessians, where the cost curves upwards."""
    curvature = _dot(step, change)
    pushed = _dot(inverse, change) / curvature
    weight = (1 + _dot(change, pushed)) / curvature
    update = step[:, None] * (weight * step - pushed) - pushed[:, None] * step
    return np.where(curvature > 0, inverse + update, inverse)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Multiply by the vectors ``b[parameter, column]``.

    NumPy's sums change their order, and so their rounding, with the number of columns.
    """
    total = a[..., 0, :] * b[0]
    for d in range(1, len(b)):
        total += a[..., d, :] * b[d]
    return total
