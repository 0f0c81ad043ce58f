"""The Delta rule with forgetting."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import where
from bayesrl.models.delta import ALPHA, delta

FORGETTING = Parameter("forgetting", 0, 1, "rate at which unchosen values return to the start")


@learning_rule(ALPHA, FORGETTING)
def delta_forgetting(value: Value, trial: Names, p: Names) -> Value:
    """Learns average rewards, and forgets those of options that are not chosen.

    The chosen option follows the Delta rule. Every other one, offered or not, drifts back to the
    starting value V0: V ← V + forgetting · (V0 − V). Forgone outcomes are ignored, and a trial
    without feedback changes nothing.

    Source: Ito & Doya (2009), where values fade to 0; Toyama, Katahira & Ohira (2017), where they
    fade to a default value.
    """
    faded = value + p.forgetting * (p.initial_value - value)
    return where(trial.chosen, delta(value, trial, p), faded)
