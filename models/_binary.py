"""What the models share that ask which of two options is the right one."""

from collections.abc import Mapping

from bayesrl import Names, Value
from bayesrl.maths import where


def was_right(trial: Names, p: Names) -> Value:
    """Give 1 for the chosen option after a win, and for the other after a loss; otherwise 0."""
    return trial.chosen == (trial.reward > p.initial_value)


def for_offered(state: Names, trial: Names, new: Mapping[str, Value]) -> dict[str, Value]:
    """Change the state variables of the offered options alone."""
    return {name: where(trial.offered, value, state[name]) for name, value in new.items()}
