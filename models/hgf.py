"""The three-level hierarchical Gaussian filter for wins and losses."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import exp, maximum, minimum, of_chosen, sigmoid, where
from bayesrl.models._binary import for_offered, was_right

# The published updates can make a precision negative, or a step overflow. These bound them.
LEAST_PRECISION, LARGEST_LOG = 1e-6, 30
START = {"s2": 0.1, "m3": 1, "s3": 1, "old": 0}


@learning_rule(
    Parameter("omega", -10, 2, "log of the steady part of volatility"),
    Parameter("kappa", 0, 2, "how far the third level moves volatility"),
    Parameter("nu", 0, 1, "variance of the third level's change per trial"),
    Parameter("prior_mean", None, None, "first log odds of a state's second option", fixed=0),
    Parameter("lag", 0, 1, "1 to choose by the belief of one trial before", fixed=0),
    start=lambda p, trial: {"m2": (2 * trial.action_index - 1) * p.prior_mean} | START,
    value=lambda state, trial, p: sigmoid(where(p.lag, state.old, state.m2)),
    error=lambda state, trial, p: was_right(trial, p) - sigmoid(state.m2),
    initial_value="offer",
    needs="two_options",
)
def hgf(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns which of two options wins, and how volatile that is.

    The value is sigmoid(m2), the belief that this option is right. m2 is assumed to drift with the
    variance exp(omega + kappa · m3), and m3 with the variance nu. Each moves by its own uncertainty
    times the error of the level below. A win is a reward above the starting value. Forgone outcomes
    are ignored, and a trial without feedback changes nothing.

    Source: Mathys, Daunizeau, Friston & Stephan (2011).
    """
    m2, s2, m3, s3 = (of_chosen(state[name]) for name in ("m2", "s2", "m3", "s3"))
    belief, drift = sigmoid(m2), exp(minimum(p.omega + p.kappa * m3, LARGEST_LOG))
    spread = s2 + drift
    s2 = 1 / (1 / spread + belief * (1 - belief))
    step = s2 * (of_chosen(was_right(trial, p)) - belief)
    share, surprise = drift / spread, (s2 + step**2) / spread - 1
    gained = p.kappa**2 / 2 * share * (share + (2 * share - 1) * surprise)
    s3 = 1 / maximum(1 / (s3 + p.nu) + gained, LEAST_PRECISION)
    m2, m3 = state.m2 + where(trial.chosen, step, -step), m3 + p.kappa / 2 * s3 * share * surprise
    old = where(p.lag, state.m2, state.old)
    return for_offered(state, trial, {"m2": m2, "s2": s2, "m3": m3, "s3": s3, "old": old})
