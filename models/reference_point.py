"""The Delta rule on outcomes relative to their context's usual value."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import mean, where
from bayesrl.models.delta import ALPHA, delta

ALPHA_CONTEXT = Parameter("alpha_context", 0, 1, "learning rate of the context")


@learning_rule(
    ALPHA,
    ALPHA_CONTEXT,
    start=lambda p: {"value": 0, "reference": p.initial_value},
    error=lambda state, trial, p: trial.reward - state.reference - state.value,
)
def reference_point(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns how much better each option is than is usual in its context.

    The offered options' reference R moves at the rate alpha_context towards the mean of their
    outcomes. One that is not shown counts as its own R + V, so this suits partial feedback and
    forgone outcomes alike. Each shown outcome x then moves its option by V ← V + alpha · (x − R −
    V), with R as it was. A trial without feedback changes nothing.

    Source: Palminteri, Khamassi, Joffily & Coricelli (2015), their relative model. The treatment of
    outcomes that are not shown is ours.
    """
    usual = mean(where(trial.shown, trial.outcome, state.reference + state.value), trial.offered)
    seen = trial.replace(chosen=trial.shown, reward=trial.outcome - state.reference)
    context = trial.replace(chosen=trial.offered, reward=usual)
    return {
        "value": delta(state.value, seen, p),
        "reference": delta(state.reference, context, p.replace(alpha=p.alpha_context)),
    }
