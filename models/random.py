"""Random choice: the baseline that every model should beat."""

from bayesrl import Names, Value, learning_rule


@learning_rule(start=0, error=lambda *_: 0, choice_rule="softmax_plain")
def random(value: Value, trial: Names, p: Names) -> Value:
    """Chooses evenly among the offered options.

    Each of n offered options has probability 1 / n. Nothing is learned from any outcome, obtained
    or forgone, so feedback makes no difference.
    """
    return value
