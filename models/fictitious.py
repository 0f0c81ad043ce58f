"""The Delta rule with a fictitious update of the option not taken."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import of_chosen, where
from bayesrl.models.delta import ALPHA, delta

ALPHA_LOSS = Parameter("alpha_loss", 0, 1, "learning rate after a disappointment", fixed=0)
ASYMMETRIC = Parameter("asymmetric", 0, 1, "1 to use alpha_loss, and 0 to use alpha", fixed=0)


@learning_rule(
    ALPHA,
    ALPHA_LOSS,
    ASYMMETRIC,
    Parameter("indecision", None, None, "value by which the first option must lead", fixed=0),
    value=lambda value, trial, p: value - p.indecision * (trial.action_index == 0),
)
def fictitious(value: Value, trial: Names, p: Names) -> Value:
    """Takes a win with one option as a loss with the others.

    The chosen option moves towards the reward r, and the other offered ones towards its mirror
    image about the starting value, 2 · V0 − r, all at the rate alpha. With asymmetric fixed at 1, a
    reward below the chosen value has the rate alpha_loss instead. Forgone outcomes are ignored, and
    a trial without feedback changes nothing.

    Source: Gläscher, Hampton & O'Doherty (2009).
    """
    disappointed = p.asymmetric * of_chosen(trial.reward < value)
    target = where(trial.chosen, trial.reward, 2 * p.initial_value - trial.reward)
    rate = where(disappointed, p.alpha_loss, p.alpha)
    return delta(value, trial.replace(chosen=trial.offered, reward=target), p.replace(alpha=rate))
