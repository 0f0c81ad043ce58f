"""What the two-step models share: the plan, and its mixture with a habit."""

from bayesrl import Names, Parameter, Value
from bayesrl.maths import largest, where

CHOOSING = (
    Parameter("w", 0, 1, "weight of the plan against the habit"),
    Parameter("beta1", 0, 20, "inverse temperature at the first stage"),
    Parameter("beta2", 0, 20, "inverse temperature at the second stage"),
    Parameter("stickiness", None, None, "pull towards the last first choice, in log odds"),
    Parameter("common", 0, 1, "assumed chance of the usual transition", fixed=0.7),
)


def plan(q: Value, trial: Names, common: Value) -> Value:
    """Give a first choice the best value of each second state, weighted by its chance."""
    second = trial.option_stage == 2
    one, other = (largest(q, second & (trial.state_index == i)) for i in (0, 1))
    chance = where(trial.usual_state == 0, common, 1 - common)
    return chance * one + (1 - chance) * other


def hybrid(state: Names, trial: Names, p: Names) -> Value:
    """Give the log weight of an option, from its value ``q`` and whether it was the ``last``."""
    mixed = p.w * plan(state.q, trial, p.common) + (1 - p.w) * state.q
    return where(trial.stage == 1, p.beta1 * mixed + p.stickiness * state.last, p.beta2 * state.q)
