"""The hybrid of planning and habit for the two-step task."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import of_chosen, where
from bayesrl.models._stages import CHOOSING, hybrid
from bayesrl.models.delta import ALPHA, delta


@learning_rule(
    ALPHA,
    Parameter("trace_decay", 0, 1, "share of the reward's error that reaches the first choice"),
    *CHOOSING,
    Parameter("alpha2", 0, 1, "learning rate at the second stage, if two_rates is 1", fixed=0),
    Parameter("two_rates", 0, 1, "1 to use alpha2, and 0 to use alpha at both stages", fixed=0),
    Parameter("one_beta", 0, 1, "1 to use beta1 at both stages", fixed=0),
    Parameter("late_error", 0, 1, "1 to carry back only the error left after Q2 moves", fixed=0),
    start={"q": 0, "last": 0},
    value=lambda s, t, p: hybrid(s, t, p.replace(beta2=where(p.one_beta, p.beta1, p.beta2))),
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
    reached, rate = of_chosen(state.q), where(p.two_rates, p.alpha2, p.alpha)
    carried = p.trace_decay * (1 - p.late_error * rate) * (trial.reward - reached)
    back = p.alpha * state.last * (reached + carried - state.q)
    return {
        "q": where(trial.feedback, delta(state.q, trial, p.replace(alpha=rate)) + back, state.q),
        "last": where(trial.stage == 1, trial.chosen, state.last),
    }
