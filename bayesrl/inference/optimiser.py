"""A compiled global search for one subject's maximum likelihood.

It works on angles: a parameter is its range times sin²(angle). Every angle is then allowed, the
bounds are reachable, and the narrow optima that lie close to a bound are stretched out.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bayesrl.engine.kernel import Bound, run
from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.population import copy
from bayesrl.jit import compiled
from bayesrl.stats.spacing import even_points

_DIFFERENCE = 1e-6
_TOLERANCE = 1e-8
_MAX_STEPS = 300
_STEP_SIZES = (4.0, 2.0, 1.0, 0.5, 0.2, 0.04, 4e-3, 1e-4)


class Plan(NamedTuple):
    """Where to look; the same for every subject, so that their order does not matter."""

    survey: np.ndarray  # [point, parameter]
    neighbours: np.ndarray  # [point, neighbour]
    n_starts: int
    kicks: np.ndarray  # [round, lane, parameter]


class Problem(NamedTuple):
    """One subject's likelihood, and the ranges to search."""

    kernel: Bound
    subject: int
    lower: np.ndarray
    upper: np.ndarray


@cache
def search_plan(n: int, smooth: bool) -> Plan:
    """Lay out a search over ``n`` parameters. A likelihood with steps gets a far denser one."""
    even = even_points(512 * n**2 * (1 if smooth else 8), n) * math.pi / 2
    neighbours = KDTree(even).query(even, k=2 * n + 1)[1][:, 1:]
    # Denser still towards the bounds: a nearly random chooser's optimum is a sliver in a corner.
    survey = even - 0.2 * np.sin(4 * even)
    rng = np.random.default_rng(0)
    shape = (16 * n * (1 if smooth else 16), LANES)
    sizes = np.exp(rng.uniform(math.log(2e-3), 0, (*shape, 1)))
    kicks = sizes * rng.normal(size=(*shape, n)) * (rng.random((*shape, n)) < 0.6)
    return Plan(survey, np.ascontiguousarray(neighbours), 2 * n**2 + 2, kicks)


@compiled
def values_at(problem: Problem, angles: np.ndarray) -> np.ndarray:
    """Give the parameter values at ``angles[point, parameter]``, as [parameter, point]."""
    values = np.empty((angles.shape[1], len(angles)))
    for d in range(len(values)):
        low, high = problem.lower[d], problem.upper[d]
        for point in range(len(angles)):
            values[d, point] = min(low + (high - low) * math.sin(angles[point, d]) ** 2, high)
    return values


@compiled
def _cost(problem: Problem, angles: np.ndarray) -> np.ndarray:
    """Give the negative log-likelihood at each point; NaN counts as impossible."""
    values, cost = values_at(problem, angles), np.empty(len(angles))
    inputs, outputs = np.empty((len(values), LANES)), np.empty(LANES)
    for first in range(0, len(angles), LANES):
        for d in range(len(values)):
            for lane in range(LANES):
                inputs[d, lane] = values[d, min(first + lane, len(angles) - 1)]
        run(problem.kernel, problem.subject, inputs, outputs, LANES)
        for lane in range(min(LANES, len(angles) - first)):
            cost[first + lane] = math.inf if math.isnan(outputs[lane]) else -outputs[lane]
    return cost


@compiled
def _around(x: np.ndarray, count: int) -> np.ndarray:
    points = np.empty((count, len(x)))
    for point in points:
        copy(x, point)
    return points


@compiled
def _gradient(problem: Problem, x: np.ndarray) -> np.ndarray:
    points, gradient = _around(x, 2 * len(x)), np.zeros(len(x))
    for d in range(len(x)):
        points[2 * d, d] += _DIFFERENCE
        points[2 * d + 1, d] -= _DIFFERENCE
    cost = _cost(problem, points)
    for d in range(len(x)):
        slope = (cost[2 * d] - cost[2 * d + 1]) / (2 * _DIFFERENCE)
        gradient[d] = slope if math.isfinite(slope) else 0.0
    return gradient


@compiled
def _take_best(problem: Problem, points: np.ndarray, x: np.ndarray, cost: float) -> float:
    """Move ``x`` to the best of the points, if that is an advance, and give its cost."""
    for point, value in enumerate(_cost(problem, points)):
        if value < cost:
            cost = value
            copy(points[point], x)
    return cost


@compiled
def descend(problem: Problem, x: np.ndarray, cost: float) -> float:
    """Move ``x`` to a local minimum by BFGS, trying 8 step sizes at once, and give its cost."""
    n, gradient, stalls = len(x), _gradient(problem, x), 0
    inverse, fresh = np.zeros((n, n)), True
    for _ in range(_MAX_STEPS):
        if fresh:
            inverse = np.zeros((n, n))
            for d in range(n):
                inverse[d, d] = 0.02 / (math.sqrt(_dot(gradient, gradient)) + 1e-12)
        points, step, before = _around(x, LANES), x.copy(), cost
        for d in range(n):
            for lane in range(LANES):
                points[lane, d] -= _STEP_SIZES[lane] * _dot(inverse[d], gradient)
        cost = _take_best(problem, points, x, cost)
        # A stall may only mean that the curvature estimate has gone stale, so try afresh once.
        fresh = not before - cost > _TOLERANCE
        stalls = stalls + 1 if fresh else 0
        if stalls == 2:
            break
        change, gradient = gradient, _gradient(problem, x)
        for d in range(n):
            step[d], change[d] = x[d] - step[d], gradient[d] - change[d]
        _update(inverse, step, change)
    return cost


@compiled
def _update(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
    curvature = _dot(step, change)
    if curvature > 0:
        pushed = np.empty(len(step))
        for d in range(len(step)):
            pushed[d] = _dot(inverse[d], change) / curvature
        weight = (1 + _dot(change, pushed)) / curvature
        for d in range(len(step)):
            for k in range(len(step)):
                inverse[d, k] += step[d] * (weight * step[k] - pushed[k]) - pushed[d] * step[k]


@compiled
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def search(problem: Problem, plan: Plan) -> tuple[np.ndarray, float]:
    """Give the best angles and their negative log-likelihood.

    It descends from the best survey points that beat all their neighbours, one for each basin
    (Törn & Viitanen 1994), then kicks the winner about in case a better basin is close by.
    """
    costs = _cost(problem, plan.survey)
    basins = costs.copy()
    for point in range(len(costs)):
        for neighbour in plan.neighbours[point]:
            if costs[neighbour] < costs[point]:
                basins[point] = math.inf
    best, lowest = plan.survey[0].copy(), math.inf
    for _ in range(plan.n_starts):
        start = np.argmin(basins)
        if basins[start] == math.inf:
            break
        basins[start] = math.inf
        x = plan.survey[start].copy()
        cost = descend(problem, x, costs[start])
        if cost < lowest:
            best, lowest = x, cost
    for kicks in plan.kicks:
        points = _around(best, LANES)
        for lane in range(LANES):
            for d in range(len(best)):
                points[lane, d] += kicks[lane, d]
        cost = _take_best(problem, points, best, lowest)
        lowest = descend(problem, best, cost) if cost < lowest - 1e-6 else cost
    # A descent only nears a bound, so step onto any that is as good.
    for d in range(len(best)):
        points = _around(best, 1)
        points[0, d] = round(best[d] / (math.pi / 2)) * math.pi / 2
        cost = _cost(problem, points)[0]
        if cost < lowest + 1e-7:
            best, lowest = points[0], cost
    return best, lowest
