"""The Decay rule over states, with eligibility traces."""

from bayesrl import Names, Value, learning_rule
from bayesrl.maths import where
from bayesrl.models.decay import DECAY, decay
from bayesrl.models.eligibility_trace import TRACE_DECAY


@learning_rule(
    DECAY,
    TRACE_DECAY,
    start=lambda p: {"total": p.initial_value, "eligibility": 0},
    initial_value=0,
    without_feedback=True,
)
def decay_trace(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns cumulative rewards, and shares each among the recent states and choices.

    The chosen option's eligibility E is set to 1, and the others' fade: E ← trace_decay · E. After
    a reward r, every option in every state moves by V ← decay · V + E · r. Forgone outcomes are
    ignored. A choice without feedback moves no value, but becomes eligible for later rewards.

    Source: Worthy, Otto, Cornwall, Don & Davis (2018) name the idea; the formulation is ours.
    """
    eligibility = where(trial.chosen, 1, p.trace_decay * state.eligibility)
    learnt = decay(state.total, trial.replace(chosen=eligibility), p)
    return {"total": where(trial.feedback, learnt, state.total), "eligibility": eligibility}
