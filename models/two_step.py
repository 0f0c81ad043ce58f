"""The hybrid of planning and habit for the two-step task."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import of_chosen, where
from bayesrl.models._stages import CHOOSING, hybrid
from bayesrl.models.delta import ALPHA, delta


@learning_rule(
    ALPHA,
    Parameter("trace_decay", 0, 1, "share of the reward's error that reaches the first choice"),
    *CHOOSING,
    start={"q": 0, "last": 0},
    value=hybrid,
    without_feedback=True,
    choice_rule="softmax_plain",
    needs="two_steps",
)
def two_step(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Mixes a model-based plan with a model-free habit.

    A first choice's plan is Σ P(state) · max Q2(state), where choice i usually leads to state i.
    Its log odds are beta1 · (w · plan + (1 − w) · Q1) + stickiness · (chosen last), and a second
    choice's are beta2 · Q2. After the reward r, Q1 moves at the rate alpha towards Q2 + trace_decay
    · (r − Q2), and Q2 towards r. Forgone outcomes are ignored, and a trial without feedback moves
    no value.

    Source: Daw, Gershman, Seymour, Dayan & Dolan (2011), with one learning rate.
    """
    reached = of_chosen(state.q)
    back = state.last * (reached + p.trace_decay * (trial.reward - reached) - state.q)
    return {
        "q": where(trial.feedback, delta(state.q, trial, p) + p.alpha * back, state.q),
        "last": where(trial.stage == 1, trial.chosen, state.last),
    }
