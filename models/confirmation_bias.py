"""The Delta rule with one rate for news that confirms the choice, and one for the rest."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import where
from bayesrl.models.delta import delta


@learning_rule(
    Parameter("alpha_confirm", 0, 1, "learning rate when an outcome says the choice was right"),
    Parameter("alpha_disconfirm", 0, 1, "learning rate when it says the choice was wrong"),
)
def confirmation_bias(value: Value, trial: Names, p: Names) -> Value:
    """Learns more, or less, from outcomes that bear out its choice.

    Every option whose outcome x is shown moves by V ← V + rate · (x − V). The rate is alpha_confirm
    if x is above V for the chosen option, or not above it for a forgone one, and otherwise
    alpha_disconfirm. Without forgone outcomes this is delta_asymmetric. A trial without feedback
    changes nothing.

    Source: Palminteri, Lefebvre, Kilford & Blakemore (2017).
    """
    rate = where(trial.chosen == (trial.outcome > value), p.alpha_confirm, p.alpha_disconfirm)
    return delta(
        value, trial.replace(chosen=trial.shown, reward=trial.outcome), p.replace(alpha=rate)
    )
