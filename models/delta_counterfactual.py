"""The Delta rule, learning also from what other options would have paid."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import where
from bayesrl.models.delta import ALPHA, delta

ALPHA_FORGONE = Parameter("alpha_forgone", 0, 1, "learning rate for forgone outcomes")


@learning_rule(ALPHA, ALPHA_FORGONE)
def delta_counterfactual(value: Value, trial: Names, p: Names) -> Value:
    """Learns from obtained and forgone outcomes, each at its own rate.

    Every option whose outcome x is shown moves by V ← V + rate · (x − V). The rate is alpha for
    the chosen option and alpha_forgone for the others, which needs data with forgone outcomes.
    A trial without feedback changes nothing.

    Source: Palminteri, Khamassi, Joffily & Coricelli (2015), their absolute model.
    """
    seen = trial.replace(chosen=trial.shown, reward=trial.outcome)
    return delta(value, seen, p.replace(alpha=where(trial.chosen, p.alpha, p.alpha_forgone)))
