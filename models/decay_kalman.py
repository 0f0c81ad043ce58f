"""The Decay rule with a Kalman gain in place of its fixed rate."""

from bayesrl import Names, Value, learning_rule
from bayesrl.models.decay import decay
from bayesrl.models.kalman import DRIFT, PRIOR_SD


@learning_rule(
    DRIFT,
    PRIOR_SD,
    start=lambda p: {"total": p.initial_value, "variance": p.prior_sd**2},
    initial_value=0,
)
def decay_kalman(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns cumulative rewards, which fade faster the less sure it is of them.

    Every trial shows what every option brought in: the reward, or nothing. So all share one
    variance S, which starts at prior_sd², and one gain K = S / (S + 1). Every option fades,
    V ← (1 − K) · V, the chosen one gains the reward, and S ← (1 − K) · S + drift². Once K settles
    this is the Decay rule. Forgone outcomes are ignored, and a trial without feedback changes
    nothing.

    Source: Worthy, Otto, Cornwall, Don & Davis (2018) sketch the idea, after Gershman (2015); the
    formulation is ours.
    """
    kept = 1 / (state.variance + 1)
    return {
        "total": decay(state.total, trial, p.replace(decay=kept)),
        "variance": kept * state.variance + p.drift**2,
    }
