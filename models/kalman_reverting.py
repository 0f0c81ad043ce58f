"""The Kalman filter for means that are drawn back to a centre."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.models.kalman import DRIFT, PRIOR_SD, kalman


@learning_rule(
    DRIFT,
    PRIOR_SD,
    Parameter("persistence", 0, 1, "share of a mean's distance from the centre that it keeps"),
    Parameter("centre", None, None, "the centre, above the starting value, in reward scales"),
    start=lambda p: {"mean": p.initial_value, "variance": p.prior_sd**2},
)
def kalman_reverting(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns each option's mean reward, and expects it to drift back to a centre.

    It learns as kalman does, from obtained and forgone outcomes. Every mean then keeps the share
    persistence of its distance from the centre, and every variance becomes
    persistence² · S + drift². A trial without feedback changes nothing.

    Source: Daw, O'Doherty, Dayan, Seymour & Dolan (2006).
    """
    learnt = kalman(state, trial, p.replace(drift=0))
    centre = p.initial_value + p.centre
    return {
        "mean": centre + p.persistence * (learnt["mean"] - centre),
        "variance": p.persistence**2 * learnt["variance"] + p.drift**2,
    }
