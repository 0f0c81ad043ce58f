"""Avoiding losses whose sizes are shown before the choice."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import maximum, minimum, where
from bayesrl.models.delta import ALPHA

GAMMA = Parameter("gamma", 0, 10, "how sharply the chance of a loss counts against its size")


def expected_loss(chance: Value, trial: Names, p: Names) -> Value:
    """Weigh this option's stake by a chance that gamma stretches about one half."""
    return minimum(maximum(p.gamma * (chance - 0.5) + 0.5, 0), 1) * trial.option_column("stake")


def punished(trial: Names, p: Names) -> Value:
    """Give 1 if the outcome says that this option was the punished one."""
    return where(p.of_first, trial.action_index == 0, trial.chosen) == (trial.reward < 0)


@learning_rule(
    ALPHA,
    GAMMA,
    Parameter("of_first", 0, 1, "1 if outcomes are the first option's, chosen or not", fixed=0),
    Parameter("recalled", 0, 1, "1 to learn each option apart, and use its last stake", fixed=0),
    start=lambda p: {"chance": where(p.recalled, 0, 0.5), "loss": 0},
    value=lambda s, trial, p: -where(p.recalled, s.loss, expected_loss(s.chance, trial, p)),
    error=lambda state, trial, p: punished(trial, p) - state.chance,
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
    rate = p.alpha * where(p.recalled, trial.chosen, trial.offered)
    chance = state.chance + rate * (punished(trial, p) - state.chance)
    loss = where(p.recalled * trial.chosen, expected_loss(chance, trial, p), state.loss)
    return {"chance": chance, "loss": loss}
