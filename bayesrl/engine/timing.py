"""A timed choice rule's part of a program, and the times at which its density is integrated.

Times are the earliest plus the typical one times a *node*. Nodes are evenly spaced in the inverse
sinh of their logarithm, in which the trapezoid rule converges exponentially (Takahasi & Mori 1974).
"""

from typing import NamedTuple

import numpy as np

from bayesrl.modeling.choice import MASS, TIME, ChoiceRule
from bayesrl.modeling.expression import Expr, as_expr, for_option, leaf, substitute
from bayesrl.modeling.maths import exp, log, maximum, of_chosen, total, where

NODE = leaf("trial", "node")
# A row's response time, whether it has one, and the longest time of a contaminant.
RECORDED, IS_TIMED, LONGEST = (leaf("fact", (name,)) for name in ("time", "is_timed", "longest"))
# An integral is at least this, so that the options always have some probability to share.
LEAST_MASS = 1e-300
# These reach from a thousandth of the typical time to 20,000 times it, for a race's long tail.
_ENDS, _DENSEST = (-3.3, 3.7), 0.5
_NODES, _PANELS = 48, 48
_LEAST_SECONDS = 1e-9


def quadrature() -> tuple[np.ndarray, np.ndarray]:
    """Give the nodes and weights for an integral over log nodes."""
    x, step = np.linspace(*_ENDS, _NODES, retstep=True)
    return np.exp(_DENSEST * np.sinh(x)), _DENSEST * np.cosh(x) * step


def panel_logs() -> np.ndarray:
    """Give the log nodes at the edges and middles of the panels in which times are drawn."""
    edges = _DENSEST * np.sinh(np.linspace(*_ENDS, _PANELS + 1))
    return np.interp(np.arange(2 * _PANELS + 1) / 2, np.arange(_PANELS + 1), edges)


class TimeSteps(NamedTuple):
    """The steps that a timed choice rule adds.

    Attributes
    ----------
    is_timed : Expr
        Whether this row has a response time.
    density, log_density : Expr
        Of the choice that was made and its time, contaminants included.
    time : Expr
        The time at a node.
    integrand, own_integrand : Expr
        An option's density over log nodes, and the chosen one's.
    stray, longest : Expr
        The probability of choosing any one option as a contaminant, and its longest time.
    integrand_slope, log_density_slope : Expr
        Zero until the program is differentiated.
    """

    is_timed: Expr
    density: Expr
    log_density: Expr
    time: Expr
    integrand: Expr
    own_integrand: Expr
    stray: Expr
    longest: Expr
    integrand_slope: Expr = as_expr(0)
    log_density_slope: Expr = as_expr(0)


def time_steps(choice: ChoiceRule, deadline: float | None) -> TimeSteps:
    """Lay out a timed rule, whose value and bias are already those of its model."""
    assert choice.timing is not None
    (log_density, earliest, typical), lapse = choice.timing, choice.lapse
    wait = typical * NODE
    # With a deadline, the nodes crowd towards it and never pass it.
    room = 2 * maximum(deadline - earliest, _LEAST_SECONDS) if deadline else None
    squeeze = 1 if room is None else 1 / (1 + wait / room)
    time = earliest + wait * (squeeze * (1 + squeeze) / 2)
    integrand = _exp_of(_at(log_density, time)) * (wait * squeeze**3)

    own = of_chosen(_at(log_density, RECORDED))
    if deadline:
        own = own - log(total(MASS, leaf("trial", "offered")))
    stray = lapse * (1 / leaf("trial", "n_offered"))
    floor = stray * ((LONGEST >= RECORDED) * (1 / LONGEST))
    density = (1 - lapse) * _exp_of(own) + floor
    exact = where(floor == 0, log(1 - lapse) + own, log(where(floor == 0, 1, density)))
    (offered,) = for_option([integrand], {("trial", "offered"): 1})
    return TimeSteps(IS_TIMED, density, exact, time, offered, of_chosen(integrand), stray, LONGEST)


def _at(log_density: Expr, time: Expr) -> Expr:
    return substitute([log_density], {(TIME.op, TIME.key): time})[0]


def _exp_of(x: Expr) -> Expr:
    """Take exp(x), without first taking the logarithms that it would undo."""
    factor, exponent = _split(x)
    return factor * exp(exponent)


def _split(x: Expr) -> tuple[Expr, Expr]:
    if x.op == "log":
        return x.args[0], as_expr(0)
    if x.op not in ("add", "sub"):
        return as_expr(1), x
    (a, first), (b, second) = map(_split, x.args)
    return (a * b, first + second) if x.op == "add" else (a / b, first - second)
