"""Win-stay, lose-shift: a baseline that remembers one trial."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import log, maximum

# Keeps the log odds finite when a probability is exactly 0 or 1.
TINY = 1e-12


def logit(probability: Value) -> Value:
    """Give a probability's log odds."""
    return log((probability + TINY) / (1 - probability + TINY))


def log_odds(state: Names, trial: Names, p: Names) -> Value:
    """Give the values from which a plain softmax makes the stated probabilities."""
    rivals = log(maximum(trial.n_offered - 1, 1))
    return state.won * (rivals + logit(p.win_stay)) + state.lost * (rivals - logit(p.lose_shift))


@learning_rule(
    Parameter("win_stay", 0, 1, "probability of repeating a choice that won"),
    Parameter("lose_shift", 0, 1, "probability of leaving a choice that lost"),
    start={"won": 0, "lost": 0},
    value=log_odds,
    error=lambda state, trial, p: trial.reward - p.initial_value,
    initial_value="offer",
    without_feedback=True,
    choice_rule="softmax_plain",
)
def win_stay_lose_shift(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Repeats the last choice after a win and leaves it after a loss.

    A reward above the starting value is a win. By default that is the middle of what the offered
    set pays, so an avoided loss is a win. The last choice is then repeated with probability
    win_stay, and otherwise with 1 − lose_shift; the other offered options share the rest evenly.
    The choice is random when the last one had no feedback or is not on offer. Forgone outcomes
    are ignored.

    Source: the two probabilities are as in Worthy, Hawthorne & Otto (2013). What counts as a win,
    and the treatment of changing offers, are our formulation.
    """
    seen, won = trial.chosen * trial.feedback, trial.reward > p.initial_value
    return {"won": seen * won, "lost": seen * (1 - won)}
