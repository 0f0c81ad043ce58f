"""The Decay rule."""

from bayesrl import Names, Parameter, Value, learning_rule

DECAY = Parameter("decay", 0, 1, "share of a value kept from one trial to the next")


@learning_rule(DECAY, initial_value=0)
def decay(value: Value, trial: Names, p: Names) -> Value:
    """Learns each option's cumulative reward.

    Every option, offered or not, fades: V ← decay · V. The chosen one then gains the reward r.
    Forgone outcomes are ignored, and a trial without feedback changes nothing.

    Source: Erev & Roth (1998), as used by Worthy, Otto, Cornwall, Don & Davis (2018).
    """
    return p.decay * value + trial.chosen * trial.reward
