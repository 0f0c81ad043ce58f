"""The learner of Fontanesi, Gluth, Spektor & Rieskamp (2019), for use with +ddm+saturation."""

from bayesrl import Names, Value, learning_rule
from bayesrl.maths import mean, where
from bayesrl.models.delta import ALPHA, delta


def carried(value: Value, trial: Names, p: Names) -> Value:
    """Give a block's new options the mean value of the last block's."""
    return where(trial.column("trial_block") == 1, mean(value), value)


@learning_rule(ALPHA, value=carried, initial_value=27.5, choice_rule="ddm")
def fontanesi2019(value: Value, trial: Names, p: Names) -> Value:
    """Learns from both outcomes at one rate. A person's blocks must be read as one episode."""
    seen = trial.replace(chosen=trial.shown, reward=trial.outcome)
    return delta(carried(value, trial, p), seen, p)
