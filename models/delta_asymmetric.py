"""The Delta rule with one rate for good news and another for bad."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import where
from bayesrl.models.delta import delta

ALPHA_GAIN = Parameter("alpha_gain", 0, 1, "learning rate when a reward is better than expected")
ALPHA_LOSS = Parameter("alpha_loss", 0, 1, "learning rate when a reward is worse than expected")


@learning_rule(ALPHA_GAIN, ALPHA_LOSS)
def delta_asymmetric(value: Value, trial: Names, p: Names) -> Value:
    """Learns at different rates from positive and negative prediction errors.

    The chosen option moves by V ← V + alpha · (r − V), where alpha is alpha_gain if r > V and
    otherwise alpha_loss. The error's sign decides, not the reward's, so any coding of rewards
    works. Forgone outcomes are ignored, and a trial without feedback changes nothing.

    Source: Frank, Moustafa, Haughey, Curran & Hutchison (2007); Niv, Edlund, Dayan & O'Doherty
    (2012).
    """
    alpha = where(trial.reward > value, p.alpha_gain, p.alpha_loss)
    return delta(value, trial, p.replace(alpha=alpha))
