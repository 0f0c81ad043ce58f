"""The Kalman filter, with an optional exploration bonus."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import sqrt
from bayesrl.models.delta import delta

# Choices depend only on ratios of the variances, so the outcome noise is their unit.
DRIFT = Parameter("drift", 0, 3, "assumed SD of a mean's change per trial, over the noise SD")
PRIOR_SD = Parameter("prior_sd", 0, 3, "SD of the first belief about a mean, over the noise SD")
BONUS = Parameter("bonus", -1, 1, "value added per unit of uncertainty", fixed=0)


@learning_rule(
    DRIFT,
    PRIOR_SD,
    BONUS,
    start=lambda p: {"mean": p.initial_value, "variance": p.prior_sd**2},
    value=lambda state, trial, p: state.mean + p.bonus * sqrt(state.variance),
)
def kalman(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns each option's mean reward, faster the less sure it is of it.

    An option has a mean M and a variance S, which starts at prior_sd². When its outcome x is
    shown, obtained or forgone, the gain is K = S / (S + 1), M ← M + K · (x − M) and
    S ← (1 − K) · S. Every option's S then grows by drift². A trial without feedback changes
    nothing. The value is M + bonus · √S; the bonus is 0 unless freed, as in "kalman+bonus".

    Source: Daw, O'Doherty, Dayan, Seymour & Dolan (2006), without their pull to a central value.
    """
    gain = state.variance / (state.variance + 1)
    seen = trial.replace(chosen=trial.shown, reward=trial.outcome)
    return {
        "mean": delta(state.mean, seen, p.replace(alpha=gain)),
        "variance": (1 - trial.shown * gain) * state.variance + p.drift**2,
    }
