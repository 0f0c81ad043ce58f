"""The Delta rule with eligibility traces."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import of_chosen, where
from bayesrl.models.delta import ALPHA

TRACE_DECAY = Parameter("trace_decay", 0, 1, "share of eligibility kept from trial to trial")


@learning_rule(
    ALPHA,
    TRACE_DECAY,
    start=lambda p: {"value": p.initial_value, "eligibility": 0},
    without_feedback=True,
)
def eligibility_trace(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Shares the credit for a reward among recent choices.

    The chosen option's eligibility E is set to 1, and the others' fade: E ← trace_decay · E. Every
    option then moves by V ← V + alpha · E · (r − V of the chosen option). Forgone outcomes are
    ignored. A choice without feedback moves no value, but becomes eligible for later rewards.

    Source: Bogacz, McClure, Li, Cohen & Montague (2007) apply eligibility traces to such choices.
    These are the replacing traces of Singh & Sutton (1996); traces that add up can make values
    grow without limit.
    """
    eligibility = where(trial.chosen, 1, p.trace_decay * state.eligibility)
    error = trial.feedback * of_chosen(trial.reward - state.value)
    return {"value": state.value + p.alpha * eligibility * error, "eligibility": eligibility}
