"""Working memory beside a slow learner, in the variants of github.com/AnneCollins/WMH."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import minimum, softmax, where
from bayesrl.models.rlwm import rlwm


def policy(state: Names, trial: Names, p: Names) -> Value:
    """Mix the two systems' choice probabilities. Both lean to the key that was pressed last."""
    sticky = p.stickiness * (trial.action_index == state.key)
    fast, slow = (softmax(p.beta * (values + sticky)) for values in (state.memory, state.q))
    return slow + p.rho * minimum(1, p.capacity / trial.n_states) * (fast - slow)


@learning_rule(
    *rlwm.parameters,
    Parameter("stickiness", -0.2, 0.2, "pull towards the last key, whatever the stimulus"),
    Parameter("slow_share", 0, 1, "share of loss_rate that the slow learner has", fixed=1),
    Parameter("error_value", 0, 1, "an error's worth to the slow learner; 1 is a habit", fixed=0),
    start={"q": 1 / 3, "memory": 1 / 3, "key": -1},
    scope={"key": "learner"},
    value=policy,
    choice_rule="matching_lapse",
)
def collins2012(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learn as rlwm does, but let the slow learner make something else of errors.

    Source: Collins & Frank (2012), as refitted in github.com/AnneCollins/WMH.
    """
    right = trial.reward > 0
    faded = state.memory + p.forgetting * (1 / 3 - state.memory)
    fast = trial.chosen * where(right, 1, p.loss_rate)
    slow = trial.chosen * p.alpha * where(right, 1, p.slow_share * p.loss_rate)
    return {
        "q": state.q + slow * (where(right, 1, p.error_value) - state.q),
        "memory": faded + fast * (trial.reward - faded),
        "key": trial.action_index,
    }
