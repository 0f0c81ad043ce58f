"""Avoiding losses whose sizes are shown before the choice."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import maximum, minimum, where
from bayesrl.models.delta import ALPHA

GAMMA = Parameter("gamma", 0, 10, "how sharply the chance of a loss counts against its size")


def expected_loss(chance: Value, trial: Names, p: Names) -> Value:
    """Weigh this option's stake by a chance that gamma stretches about one half."""
    return minimum(maximum(p.gamma * (chance - 0.5) + 0.5, 0), 1) * trial.option_column("stake")


@learning_rule(
    ALPHA,
    GAMMA,
    start={"chance": 0.5},
    value=lambda state, trial, p: -expected_loss(state.chance, trial, p),
    error=lambda state, trial, p: (trial.reward < 0) - state.chance,
    needs="two_options",
)
def aversive(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns which of two options is likely to be punished, and weighs that against their stakes.

    The chosen option's chance P of a loss moves at the rate alpha towards 1 after a reward below 0,
    and otherwise towards 0; the other's moves the opposite way. The value is −stake times
    gamma · (P − ½) + ½, kept between 0 and 1, with stakes from the columns stake_<option>. Forgone
    outcomes are ignored, and a trial without feedback changes nothing.

    Source: Browning, Behrens, Jocham, O'Reilly & Bishop (2015).
    """
    punished = trial.chosen == (trial.reward < 0)
    return {"chance": state.chance + where(trial.offered, p.alpha, 0) * (punished - state.chance)}
