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
from bayesrl.inference.small_matrices import copy
from bayesrl.jit import compiled
from bayesrl.stats.spacing import even_points

_DIFFERENCE = 1e-5
_MAX_STEPS = 300
_STEP_SIZES = (4.0, 2.0, 1.0, 0.5, 0.2, 0.04, 4e-3, 1e-4)


class Plan(NamedTuple):
    """Where to look; the same for every subject, so that their order does not matter."""

    survey: np.ndarray  # [point, parameter]
    neighbours: np.ndarray  # [point, neighbour]
    n_basins: int
    pins: np.ndarray  # [start, parameter]
    kicks: np.ndarray  # [round, lane, parameter]
    n_early_kicks: int  # the rounds that every basin gets, where slopes cannot guide a descent


class Problem(NamedTuple):
    """One subject's likelihood, and the inputs to search over; the others stay as in ``held``."""

    kernel: Bound
    subject: int
    held: np.ndarray
    moving: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def spread_angles(count: int, n: int, smooth: bool) -> np.ndarray:
    """Give [point, parameter] over the whole range, densest towards the bounds.

    A nearly random chooser's optimum is often a sliver in a corner. Where the likelihood has
    steps, some points lie exactly on a bound: options can tie there and nowhere near it.
    """
    even = even_points(count, n) * math.pi / 2
    angles = even - 0.2 * np.sin(4 * even)
    return angles if smooth else np.clip(1.01 * angles - 0.01 * math.pi / 4, 0, math.pi / 2)


@cache
def search_plan(n: int, smooth: bool) -> Plan:
    """Lay out a search over ``n`` parameters. A likelihood with steps gets a far denser one."""
    count = 1024 * n * (1 if smooth else 3 * n)
    even = even_points(count, n)
    neighbours = np.ascontiguousarray(KDTree(even).query(even, k=2 * n + 1)[1][:, 1:])
    rng = np.random.default_rng(0)
    pins = rng.permuted(np.tile(np.arange(n) < n // 2, (3 * n * (n - 1), 1)), axis=1)
    shape = (16 * n * (1 if smooth else 8 * n), LANES)
    sizes = np.exp(rng.uniform(math.log(2e-3), 0, (*shape, 1)))
    kicks = sizes * rng.normal(size=(*shape, n)) * (rng.random((*shape, n)) < 0.6)
    early = 0 if smooth else 12 * n**2
    return Plan(spread_angles(count, n, smooth), neighbours, 3 * n + 4, pins, kicks, early)


@compiled
def values_at(problem: Problem, angles: np.ndarray) -> np.ndarray:
    """Give all the inputs at ``angles[point, moving input]``, as [point, input]."""
    values = _around(problem.held, len(angles))
    for d, i in enumerate(problem.moving):
        low, high = problem.lower[i], problem.upper[i]
        for point in range(len(angles)):
            values[point, i] = min(low + (high - low) * math.sin(angles[point, d]) ** 2, high)
    return values


@compiled
def costs_at(problem: Problem, angles: np.ndarray) -> np.ndarray:
    """Give the negative log-likelihood at each point; NaN counts as impossible."""
    values, cost = values_at(problem, angles), np.empty(len(angles))
    inputs, outputs = np.empty((len(problem.held), LANES)), np.empty(LANES)
    for first in range(0, len(angles), LANES):
        for i in range(len(inputs)):
            for lane in range(LANES):
                inputs[i, lane] = values[min(first + lane, len(angles) - 1), i]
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
def _gradient(problem: Problem, x: np.ndarray, here: float, bend: np.ndarray) -> np.ndarray:
    """Give the cost's slopes at ``x``, where it is ``here``, and put its curvatures in ``bend``."""
    points, gradient = _around(x, 2 * len(x)), np.zeros(len(x))
    for d in range(len(x)):
        points[2 * d, d] += _DIFFERENCE
        points[2 * d + 1, d] -= _DIFFERENCE
    cost = costs_at(problem, points)
    for d in range(len(x)):
        slope = (cost[2 * d] - cost[2 * d + 1]) / (2 * _DIFFERENCE)
        gradient[d] = slope if math.isfinite(slope) else 0.0
        second = (cost[2 * d] + cost[2 * d + 1] - 2 * here) / _DIFFERENCE**2
        bend[d] = abs(second) if math.isfinite(second) else 0.0
    return gradient


@compiled
def _take_best(problem: Problem, points: np.ndarray, x: np.ndarray, cost: float) -> float:
    """Move ``x`` to the best of the points, if that is an advance, and give its cost."""
    for point, value in enumerate(costs_at(problem, points)):
        if value < cost:
            cost = value
            copy(points[point], x)
    return cost


@compiled
def polish(problem: Problem, x: np.ndarray) -> float:
    """Move ``x`` to the bottom of its basin, and give its cost."""
    cost = costs_at(problem, _around(x, 1))[0]
    return _descend(problem, x, cost, 1e-8, np.zeros(len(x), np.bool_))


@compiled
def _descend(
    problem: Problem, x: np.ndarray, cost: float, tolerance: float, pinned: np.ndarray
) -> float:
    """Move ``x`` by BFGS, trying 8 step sizes at once, until a step gains too little."""
    n, bend, stalls = len(x), np.empty(len(x)), 0
    gradient = _gradient(problem, x, cost, bend)
    inverse, fresh = np.zeros((n, n)), True
    for _ in range(_MAX_STEPS):
        if fresh:
            inverse = np.zeros((n, n))
            for d in range(n):
                # Newton's step, kept short. BFGS never moves what starts with a zero here.
                scale = bend[d] + 10 * abs(gradient[d]) + 1e-3
                inverse[d, d] = 0.0 if pinned[d] else 1 / scale
        points, step, before = _around(x, LANES), x.copy(), cost
        for d in range(n):
            for lane in range(LANES):
                points[lane, d] -= _STEP_SIZES[lane] * _dot(inverse[d], gradient)
        cost = _take_best(problem, points, x, cost)
        # A stall may only mean that the curvature estimate has gone stale, so try afresh once.
        fresh = not before - cost > tolerance
        stalls = stalls + 1 if fresh else 0
        if stalls == 2:
            break
        change, gradient = gradient, _gradient(problem, x, cost, bend)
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
def _fresh_start(problem: Problem, x: np.ndarray, pinned: np.ndarray) -> float:
    """Let the other parameters settle around the pinned ones, and then release those too.

    A plain descent from a poor start mostly slides to the plateau of random choice.
    """
    cost = _descend(problem, x, costs_at(problem, _around(x, 1))[0], 1e-2, pinned)
    return _descend(problem, x, cost, 1e-5, np.zeros(len(x), np.bool_))


@compiled
def _kick(problem: Problem, x: np.ndarray, cost: float, rounds: np.ndarray) -> float:
    """Try random steps from ``x``, descending from any that is an advance."""
    for kicks in rounds:
        points = _around(x, LANES)
        for lane in range(LANES):
            for d in range(len(x)):
                points[lane, d] += kicks[lane, d]
        kicked = _take_best(problem, points, x, cost)
        cost = polish(problem, x) if kicked < cost - 1e-6 else kicked
    return cost


@compiled
def search(problem: Problem, plan: Plan) -> tuple[np.ndarray, float]:
    """Give the best angles and their negative log-likelihood.

    It descends from the best survey points that beat all their neighbours, one for each basin
    (Törn & Viitanen 1994), and from others whatever their cost, since a narrow basin has poor
    surroundings. It then kicks the winner about in case a better basin is close by.
    """
    costs = costs_at(problem, plan.survey)
    basins = costs.copy()
    for point in range(len(costs)):
        for neighbour in plan.neighbours[point]:
            if costs[neighbour] < costs[point]:
                basins[point] = math.inf
    best, lowest = plan.survey[0].copy(), math.inf
    for _ in range(plan.n_basins):
        start = np.argmin(basins)
        if basins[start] == math.inf:
            break
        basins[start] = math.inf
        x = plan.survey[start].copy()
        cost = _kick(problem, x, polish(problem, x), plan.kicks[: plan.n_early_kicks])
        if cost < lowest:
            best, lowest = x, cost
    for point in range(len(plan.pins)):
        x = plan.survey[point].copy()
        if _fresh_start(problem, x, plan.pins[point]) < lowest + 0.01:
            cost = polish(problem, x)
            if cost < lowest:
                best, lowest = x, cost
    lowest = _kick(problem, best, lowest, plan.kicks)
    # A descent only nears a bound, so step onto any that is as good.
    for d in range(len(best)):
        points = _around(best, 1)
        points[0, d] = round(best[d] / (math.pi / 2)) * math.pi / 2
        cost = costs_at(problem, points)[0]
        if cost < lowest + 1e-7:
            best, lowest = points[0], cost
    return best, lowest
