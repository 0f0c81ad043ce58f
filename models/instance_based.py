"""Instance-based learning, with its power law built from a bank of exponential traces."""

import math

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import exp

RECENCY = Parameter("recency", 0, 3, "exponent of forgetting; 0 weighs all outcomes alike")

# age^-d is proportional to the integral of s^d exp(-s age) over log s, which an even grid in log s
# approximates. The grid's spacing limits the exponent, and its slowest rate the age.
RATIO = math.exp(-0.7)
RATES = [9 * RATIO**k for k in range(20)]


def bank(p: Names) -> list[tuple[Value, Value]]:
    """Give each trace's weight, and the share of it that is kept from trial to trial."""
    step = RATIO**p.recency
    # One last trace stands for all the slower ones, with their total weight and their mean rate.
    rest = RATES[-1] * RATIO * (1 - step) / (1 - RATIO * step)
    traces = [((1 - step) * step**k, math.exp(-rate)) for k, rate in enumerate(RATES)]
    return [*traces, (step ** len(RATES), exp(-rest))]


def start(p: Names) -> dict[str, Value]:
    """Remember the starting value as one outcome, seen just before the first trial."""
    traces: dict[str, Value] = {}
    for k, (_, kept) in enumerate(bank(p)):
        traces |= {f"sum{k}": kept * p.initial_value, f"count{k}": kept}
    return traces


def blend(state: Names, trial: Names, p: Names) -> Value:
    """Average the remembered outcomes."""
    weights = [weight for weight, _ in bank(p)]
    total = sum(weight * state[f"sum{k}"] for k, weight in enumerate(weights))
    return total / sum(weight * state[f"count{k}"] for k, weight in enumerate(weights))


@learning_rule(
    RECENCY,
    start=start,
    value=blend,
    error=lambda state, trial, p: trial.reward - blend(state, trial, p),
    max_trials=10_000,
)
def instance_based(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Blends an option's remembered outcomes, which fade by a power law.

    The value is Σ w · x / Σ w over every outcome x shown for the option, obtained or forgone, with
    w = age^−recency. The latest trial has age 1, and the starting value is remembered as an outcome
    from just before the first. A trial without feedback changes nothing and ages nothing. For
    recency up to 3, values are within 0.001 of that sum, as a share of the rewards' range.

    Source: Gonzalez & Dutt (2011). The formulation is ours in that their activation noise is left
    to the choice rule and their blending temperature is 1.
    """
    traces = {}
    for k, (_, kept) in enumerate(bank(p)):
        traces[f"sum{k}"] = kept * (state[f"sum{k}"] + trial.outcome)
        traces[f"count{k}"] = kept * (state[f"count{k}"] + trial.shown)
    return traces
