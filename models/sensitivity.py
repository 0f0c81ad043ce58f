"""Separate learning about rewards and punishments, each with its own sensitivity."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import where


@learning_rule(
    Parameter("alpha_reward", 0, 1, "learning rate for gains", needs="gains"),
    Parameter("alpha_punishment", 0, 1, "learning rate for losses"),
    Parameter("reward", 0, 30, "sensitivity to gains", needs="gains"),
    Parameter("punishment", 0, 30, "sensitivity to losses"),
    Parameter("one_rate", 0, 1, "1 to use alpha_reward for losses too", fixed=0),
    Parameter("forgetting", -1, 1, "rate at which unchosen values fade; -1 is their own", fixed=-1),
    start={"gains": 0, "losses": 0},
    value=lambda state, trial, p: state.gains - state.losses,
    error=lambda s, trial, p: (
        p.reward * trial.gain - p.punishment * trial.loss - s.gains + s.losses
    ),
    initial_value=0,
    choice_rule="softmax_plain_lapse",
)
def sensitivity(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns each option's gains and its losses apart, and weighs them differently.

    The chosen option's G moves towards reward · gain at the rate alpha_reward, and its L towards
    punishment · loss at the rate alpha_punishment. The others' fade to 0 at the same rates, or at
    the rate forgetting. The value is G − L. A gain and a loss on one trial are kept apart where the
    data have columns for them. Forgone outcomes are ignored, and a trial without feedback changes
    nothing.

    Source: Seymour, Daw, Roiser, Dayan & Dolan (2012); Aylward et al. (2019).
    """
    for_losses = where(p.one_rate, p.alpha_reward, p.alpha_punishment)
    parts = {
        "gains": (p.alpha_reward, p.reward * trial.gain),
        "losses": (for_losses, p.punishment * trial.loss),
    }
    new = {}
    for name, (rate, target) in parts.items():
        rate = where(trial.chosen | (p.forgetting < 0), rate, p.forgetting)
        new[name] = state[name] + rate * (trial.chosen * target - state[name])
    return new
