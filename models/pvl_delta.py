"""Prospect Valence Learning with the Delta rule."""

from bayesrl import Names, Value, learning_rule
from bayesrl.models._utility import LOSS_AVERSION, SHAPE, starting_utility, utility, utility_error
from bayesrl.models.delta import ALPHA, delta


@learning_rule(
    ALPHA, SHAPE, LOSS_AVERSION, start=starting_utility, error=utility_error, initial_value=0
)
def pvl_delta(value: Value, trial: Names, p: Names) -> Value:
    """Learns each option's average utility, weighing losses against gains.

    A reward r has the utility u = r^shape, or −loss_aversion · |r|^shape if it is negative. The
    chosen option moves by V ← V + alpha · (u − V). It needs gains and losses of several sizes.
    Forgone outcomes are ignored, and a trial without feedback changes nothing.

    Source: Ahn, Busemeyer, Wagenmakers & Stout (2008).
    """
    return delta(value, trial.replace(reward=utility(trial.reward, p)), p)
