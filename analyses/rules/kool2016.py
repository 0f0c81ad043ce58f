"""The two-step model of Kool, Cushman & Gershman (2016)."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import largest, of_chosen, sign, total, where


def value(state: Names, trial: Names, p: Names) -> Value:
    """Give an option's value; a first choice's includes the plan and both kinds of stickiness."""
    best = [largest(state.q, (trial.option_stage == 2) & (trial.state_index == i)) for i in (0, 1)]
    to_first = 0.5 + 0.2 * sign(state.votes) * (1 - 2 * trial.action_index)
    plan = to_first * best[0] + (1 - to_first) * best[1]
    sticky = p.stickiness * state.last + p.side_stickiness * (trial.position == state.side)
    return where(trial.stage == 1, p.w * plan + (1 - p.w) * state.q + sticky, state.q)


@learning_rule(
    Parameter("alpha", 0, 1, "learning rate"),
    Parameter("trace_decay", 0, 1, "share of the reward's error that reaches the first choice"),
    Parameter("w", 0, 1, "weight of the plan against the habit"),
    Parameter("stickiness", None, None, "pull to the last first choice", mu="Normal(0, 0.5)"),
    Parameter("side_stickiness", None, None, "pull to the side it was on", mu="Normal(0, 0.5)"),
    start={"q": 0, "last": 0, "side": -1, "votes": 0},
    scope={"side": "learner", "votes": "learner"},
    value=value,
    without_feedback=True,
    choice_rule="softmax_beta",
    needs="two_steps",
)
def kool2016(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Mix a habit with a plan that takes the transitions to be whichever way most have gone."""
    first, error = trial.stage == 1, of_chosen(trial.reward - state.q)
    back = state.last * (of_chosen(state.q) - state.q + p.trace_decay * error)
    straight = total(state.last * (trial.action_index == of_chosen(trial.state_index)))
    return {
        "q": state.q + p.alpha * trial.feedback * (trial.chosen * error + back),
        "last": where(first, trial.chosen, state.last),
        "side": where(first, trial.position, state.side),
        "votes": state.votes + where(first, 0, 2 * straight - 1),
    }
