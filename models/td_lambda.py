"""Temporal-difference learning over states, with eligibility traces."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import of_chosen, where
from bayesrl.models.delta import ALPHA
from bayesrl.models.eligibility_trace import TRACE_DECAY

DISCOUNT = Parameter("discount", 0, 1, "weight of the next trial; 0 ends each trial", fixed=0)


@learning_rule(
    ALPHA,
    TRACE_DECAY,
    DISCOUNT,
    start=lambda p: {"q": p.initial_value, "eligibility": 0, "unpaid": 0, "paid": 0},
    scope={"unpaid": "learner", "paid": "learner"},
    without_feedback=True,
)
def td_lambda(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Carries rewards back to the earlier states and choices that led to them.

    This is SARSA(λ): a choice's error r + g · Q(next) − Q moves every option by alpha times its
    eligibility, which is 1 when chosen and then fades by g · trace_decay. Within a trial g is 1,
    and between trials it is discount, which "td_lambda+discount" fits. The part r − Q is learnt at
    once and the rest at the next choice. Forgone outcomes are ignored, and a last stage without
    feedback has no error of its own.

    Source: Rummery & Niranjan (1994); Sutton & Barto (2018), chapter 12, with replacing traces.
    """
    within = trial.stage > 1
    g = where(within, 1, p.discount)
    owed = g * of_chosen(state.q) * (within | state.paid) - within * state.unpaid
    q = state.q + p.alpha * state.eligibility * owed
    now = of_chosen(q)
    eligibility = where(trial.chosen, 1, g * p.trace_decay * state.eligibility)
    return {
        "q": q + p.alpha * eligibility * trial.feedback * (trial.reward - now),
        "eligibility": eligibility,
        "unpaid": (1 - trial.feedback) * now,
        "paid": trial.feedback,
    }
