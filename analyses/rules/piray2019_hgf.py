"""The hierarchical Gaussian filter as Piray & Daw (2020) fitted it."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import exp, maximum, minimum, of_chosen, sigmoid, where

# The authors have no bounds, and one person's stored fit passes those of the library's hgf.
LEAST_PRECISION, LARGEST_LOG = 1e-6, 30


@learning_rule(
    Parameter("omega", -10, 2, "log of the steady part of volatility"),
    Parameter("kappa", 0, 1, "how far the third level moves volatility"),
    Parameter("nu", 0, 1, "variance of the third level's change per trial"),
    start={"m2": 0, "s2": 0.1, "m3": 1, "s3": 1},
    scope={"s2": "learner", "m3": "learner", "s3": "learner"},
    value=lambda state, trial, p: sigmoid(state.m2),
    initial_value="offer",
    needs="two_options",
)
def piray2019_hgf(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learn which of two options wins, and how volatile that is (Mathys et al. 2011)."""
    belief = of_chosen(sigmoid(state.m2))
    drift = exp(minimum(p.omega + p.kappa * state.m3, LARGEST_LOG))
    spread = state.s2 + drift
    s2 = 1 / (1 / spread + belief * (1 - belief))
    step = s2 * ((trial.reward > p.initial_value) - belief)
    share, surprise = drift / spread, (s2 + step**2) / spread - 1
    gained = p.kappa**2 / 2 * share * (share + (2 * share - 1) * surprise)
    s3 = 1 / maximum(1 / (state.s3 + p.nu) + gained, LEAST_PRECISION)
    m3 = state.m3 + p.kappa / 2 * s3 * share * surprise
    return {"m2": state.m2 + where(trial.chosen, step, -step), "s2": s2, "m3": m3, "s3": s3}
