"""The Value-Plus-Perseveration model."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import where
from bayesrl.models._utility import starting_utility, utility_error
from bayesrl.models.decay import decay
from bayesrl.models.pvl_delta import pvl_delta


@learning_rule(
    *pvl_delta.parameters,
    Parameter("stay_gain", -5, 5, "pull towards an option after a gain, in log odds"),
    Parameter(
        "stay_loss", -5, 5, "pull towards an option after a loss, in log odds", needs="losses"
    ),
    Parameter("persistence", 0, 1, "share of the pull kept from one trial to the next"),
    start=lambda p: {"value": starting_utility(p), "pull": 0},
    bias=lambda state, trial, p: state.pull,
    error=lambda state, trial, p: utility_error(state.value, trial, p),
    initial_value=0,
)
def vpp(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns average utilities, and stays or switches after gains and losses.

    Values V follow pvl_delta. Every option's pull fades, P ← persistence · P, and the chosen one's
    then gains stay_gain if r ≥ 0 and otherwise stay_loss. The softmax compares θ · V + P. Forgone
    outcomes are ignored, and a trial without feedback changes nothing.

    The paper compares θ' · (w · V + (1 − w) · P), with steps ε. No data can tell w apart from θ'
    and ε, so their products are fitted: θ = θ' · w and stay = θ' · (1 − w) · ε.

    Source: Worthy, Pang & Byrne (2013).
    """
    step = where(trial.reward < 0, p.stay_loss, p.stay_gain)
    return {
        "value": pvl_delta(state.value, trial, p),
        "pull": decay(state.pull, trial.replace(reward=step), p.replace(decay=p.persistence)),
    }
