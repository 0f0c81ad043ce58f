"""The Decay rule without rewards: a control for how often an option was chosen."""

from bayesrl import Names, Value, learning_rule
from bayesrl.models.decay import DECAY, decay


@learning_rule(DECAY, start=0, error=lambda *_: 0, without_feedback=True)
def decay_choice(value: Value, trial: Names, p: Names) -> Value:
    """Counts recent choices and ignores rewards.

    Every option fades, V ← decay · V, and the chosen one then gains 1. No outcome is read, so a
    choice without feedback counts like any other, and there is no prediction error.

    Source: the formulation is ours. It is the Decay rule (Erev & Roth 1998) with every reward 1.
    """
    return decay(value, trial.replace(reward=1), p)
