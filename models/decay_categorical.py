"""The Decay rule on the signs of prediction errors."""

from bayesrl import Names, Value, learning_rule
from bayesrl.maths import sign, where
from bayesrl.models.decay import DECAY, decay

# An error this small is rounding: the reward was just as expected.
TIE = 1e-9


@learning_rule(
    DECAY,
    start=lambda p: {"tally": 0, "average": p.initial_value, "count": 1},
    error=lambda state, trial, p: trial.reward - state.average,
)
def decay_categorical(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Counts how often an option did better than expected, against how often it did worse.

    The expectation is the mean of all rewards so far, from any option, with the starting value
    counted as one. Every tally fades, V ← decay · V, and the chosen option's then gains 1 if the
    reward was above that mean and loses 1 if it was below. Forgone outcomes are ignored, and a
    trial without feedback changes nothing.

    Source: Worthy, Otto, Cornwall, Don & Davis (2018) sketch the idea; the formulation is ours.
    """
    error = trial.reward - state.average
    category = where(abs(error) > TIE, sign(error), 0)
    return {
        "tally": decay(state.tally, trial.replace(reward=category), p),
        "average": state.average + error / (state.count + 1),
        "count": state.count + 1,
    }
