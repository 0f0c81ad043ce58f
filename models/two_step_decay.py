"""The two-step model with the Decay rule as its habit."""

from bayesrl import Names, Value, learning_rule
from bayesrl.maths import where
from bayesrl.models._stages import CHOOSING, hybrid
from bayesrl.models.decay import DECAY, decay
from bayesrl.models.delta import ALPHA, delta


@learning_rule(
    ALPHA,
    DECAY,
    *CHOOSING,
    start={"q": 0, "last": 0},
    value=hybrid,
    without_feedback=True,
    choice_rule="softmax_plain",
    needs="two_steps",
)
def two_step_decay(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Mixes a model-based plan with a habit of cumulative reward.

    It chooses as two_step does, and second choices follow the Delta rule. After the reward, both
    first choices fade, Q1 ← decay · Q1, and the one that was made gains it. Forgone outcomes are
    ignored, and a trial without feedback moves no value.

    Source: the formulation is ours, after Daw et al. (2011) and Worthy et al. (2018).
    """
    habit = decay(state.q, trial.replace(chosen=state.last), p)
    learnt = where(trial.option_stage == 1, habit, delta(state.q, trial, p))
    return {
        "q": where(trial.feedback, learnt, state.q),
        "last": where(trial.stage == 1, trial.chosen, state.last),
    }
