"""Go/no-go learning with a go bias and a Pavlovian bias."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import where
from bayesrl.models.delta import ALPHA, delta


def felt(trial: Names, p: Names) -> Value:
    """Scale the reward by the person's sensitivity to it."""
    return p.rho * where(trial.reward < 0, p.loss_weight, 1) * trial.reward


@learning_rule(
    ALPHA,
    Parameter("rho", 0, None, "sensitivity to outcomes", mu="Normal(2, 1)"),
    Parameter("go_bias", None, None, "pull towards going, in log odds"),
    Parameter("pavlovian", None, None, "pull towards going for each unit of a state's value"),
    Parameter("loss_weight", 0, None, "sensitivity to a loss over that to a gain", fixed=1),
    start={"q": 0, "v": 0},
    scope={"v": "state"},
    bias=lambda s, trial, p: trial.action("go") * (p.go_bias + p.pavlovian * s.v),
    error=lambda s, trial, p: felt(trial, p) - s.q,
    initial_value=0,
    choice_rule="softmax_plain_lapse",
)
def go_nogo(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns whether to go in each state, and is drawn to go where rewards are expected.

    The chosen action's value Q and the state's own value V move towards rho · r at the rate alpha.
    The log odds of going are Q(go) − Q(nogo) + go_bias + pavlovian · V. Forgone outcomes are
    ignored, and a trial without feedback changes nothing. One action must be called go.

    Source: Guitart-Masip, Huys, Fuentemilla, Dayan, Duzel & Dolan (2012).
    """
    outcome = trial.replace(reward=felt(trial, p))
    return {"q": delta(state.q, outcome, p), "v": delta(state.v, outcome, p)}
