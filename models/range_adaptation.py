"""The Delta rule on outcomes relative to their context's range."""

from bayesrl import Names, Value, learning_rule
from bayesrl.maths import largest, maximum, minimum, smallest
from bayesrl.models.delta import ALPHA, delta
from bayesrl.models.reference_point import ALPHA_CONTEXT


def relative(outcome: Value, state: Names) -> Value:
    """Place an outcome in the learnt range, which counts as one reward scale wider than it is."""
    return (outcome - state.low) / (state.high - state.low + 1)


@learning_rule(
    ALPHA,
    ALPHA_CONTEXT,
    start=lambda p: {"value": 0, "low": p.initial_value, "high": p.initial_value},
    error=lambda state, trial, p: relative(trial.reward, state) - state.value,
    initial_value=0,
)
def range_adaptation(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns where each option's outcomes lie within the range of its context.

    Each shown outcome x, obtained or forgone, moves its option at the rate alpha towards
    (x − low) / (high − low + 1). The offered options' high then moves at the rate alpha_context
    towards the largest outcome shown, if that is above it, and their low likewise. A trial without
    feedback changes nothing.

    Source: Bavard, Rustichini & Palminteri (2021).
    """
    seen = trial.replace(chosen=trial.shown, reward=relative(trial.outcome, state))
    rate = p.alpha_context * trial.offered
    return {
        "value": delta(state.value, seen, p),
        "low": state.low + rate * minimum(smallest(trial.outcome, trial.shown) - state.low, 0),
        "high": state.high + rate * maximum(largest(trial.outcome, trial.shown) - state.high, 0),
    }
