"""The Delta rule."""

from bayesrl import Names, Parameter, Value, learning_rule

ALPHA = Parameter("alpha", 0, 1, "learning rate")


@learning_rule(ALPHA)
def delta(value: Value, trial: Names, p: Names) -> Value:
    """Learns each option's average reward.

    The chosen option moves towards the reward r: V ← V + alpha · (r − V). The others stay.
    Forgone outcomes are ignored, and a trial without feedback changes nothing.

    Source: Rescorla & Wagner (1972), as used by Worthy, Otto, Cornwall, Don & Davis (2018).
    """
    return value + p.alpha * trial.chosen * (trial.reward - value)
