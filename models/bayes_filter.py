"""Bayesian inference of which of two options is now the better."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import where
from bayesrl.models._binary import for_offered, was_right


@learning_rule(
    Parameter("switch", 0, 0.5, "assumed chance of a reversal on each trial"),
    Parameter("reliability", 0.5, 0.999, "assumed chance that the better option wins"),
    start={"belief": 0.5},
    error=lambda state, trial, p: was_right(trial, p) - state.belief,
    initial_value="offer",
    needs="two_options",
)
def bayes_filter(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Infers a hidden state: which option is the better one now.

    The value is the belief B that this option is. A win with it, or a loss with the other,
    multiplies its odds by reliability / (1 − reliability), and the opposite divides them. A
    reversal may then follow: B ← B + switch · (1 − 2B). A win is a reward above the starting value.
    Forgone outcomes are ignored, and a trial without feedback changes nothing.

    Source: Hampton, Bossaerts & O'Doherty (2006).
    """
    chance = where(was_right(trial, p), p.reliability, 1 - p.reliability)
    joint = chance * state.belief
    belief = joint / (joint + (1 - chance) * (1 - state.belief))
    return for_offered(state, trial, {"belief": belief + p.switch * (1 - 2 * belief)})
