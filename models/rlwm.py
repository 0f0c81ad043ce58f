"""Reinforcement learning with working memory."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import minimum, softmax, where
from bayesrl.models.delta import ALPHA, delta


def policy(state: Names, trial: Names, p: Names) -> Value:
    """Mix the two systems' choice probabilities."""
    weight = p.rho * minimum(1, p.capacity / trial.n_states)
    return weight * softmax(p.beta * state.memory) + (1 - weight) * softmax(p.beta * state.q)


@learning_rule(
    ALPHA,
    Parameter("rho", 0, 1, "reliance on working memory"),
    Parameter("capacity", 1, 6, "states that working memory holds"),
    Parameter("forgetting", 0, 1, "rate at which working memory returns to its start"),
    Parameter("loss_rate", 0, 1, "share of each rate that applies to a disappointment"),
    Parameter("beta", 0, 100, "inverse temperature of both systems", fixed=25),
    start=lambda p, trial: dict.fromkeys(["q", "memory", "blank"], 1 / trial.n_offered),
    value=policy,
    initial_value=0,
    choice_rule="matching_lapse",
)
def rlwm(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Mixes a slow learner with a fast, fading memory that holds only a few states.

    Values Q and memories M start at 1 / actions. Every M fades back to that at the rate forgetting.
    The chosen Q then moves towards the reward at the rate alpha, and its M at the rate 1; both
    rates are times loss_rate unless the reward is above 0. Each gives a softmax, and memory's has
    the weight rho · min(1, capacity / states in the episode). Forgone outcomes are ignored, and a
    trial without feedback changes nothing.

    Source: Collins & Frank (2012), with one bias against learning from errors in both systems.
    """
    rate = where(trial.reward > 0, 1, p.loss_rate)
    faded = state.memory + p.forgetting * (state.blank - state.memory)
    return {
        "q": delta(state.q, trial, p.replace(alpha=rate * p.alpha)),
        "memory": delta(faded, trial, p.replace(alpha=rate)),
    }
