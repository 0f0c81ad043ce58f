"""Prospect Valence Learning with the Decay rule."""

from bayesrl import Names, Value, learning_rule
from bayesrl.models._utility import LOSS_AVERSION, SHAPE, starting_utility, utility, utility_error
from bayesrl.models.decay import DECAY, decay


@learning_rule(
    DECAY, SHAPE, LOSS_AVERSION, start=starting_utility, error=utility_error, initial_value=0
)
def pvl_decay(value: Value, trial: Names, p: Names) -> Value:
    """Learns each option's cumulative utility, weighing losses against gains.

    A reward r has the utility u = r^shape, or −loss_aversion · |r|^shape if it is negative. Every
    option fades, V ← decay · V, and the chosen one then gains u. It needs gains and losses of
    several sizes. Forgone outcomes are ignored, and a trial without feedback changes nothing.

    Source: Ahn, Busemeyer, Wagenmakers & Stout (2008).
    """
    return decay(value, trial.replace(reward=utility(trial.reward, p)), p)
