"""The volatile Kalman filter for wins and losses."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import of_chosen, sigmoid, sqrt, where
from bayesrl.models._binary import for_offered, was_right


@learning_rule(
    Parameter("volatility_rate", 0, 1, "how fast the estimate of volatility changes"),
    Parameter("volatility", 0, 10, "its first estimate"),
    Parameter("noise", 0, None, "assumed variance of an outcome"),
    start=lambda p: {"mean": 0, "variance": p.noise, "volatility": p.volatility},
    value=lambda state, trial, p: state.mean / 2,
    error=lambda state, trial, p: was_right(trial, p) - sigmoid(state.mean),
    initial_value="offer",
    needs="two_options",
)
def volatile_kalman(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns which of two options wins, faster when that seems to be changing.

    M is the log odds that this option is right, and the two values differ by it. With S the
    variance plus the volatility V and K = S / (S + noise), M moves by D = √S · (right −
    sigmoid(M)), V by volatility_rate · (D² + K · (variance − V)), and the variance becomes (1 − K)
    · S. A win is a reward above the starting value. Forgone outcomes are ignored, and a trial
    without feedback changes nothing.

    Source: Piray & Daw (2020), the binary filter.
    """
    variance, volatility = of_chosen(state.variance), of_chosen(state.volatility)
    spread = variance + volatility
    step = sqrt(spread) * of_chosen(was_right(trial, p) - sigmoid(state.mean))
    gain = spread / (spread + p.noise)
    new = {
        "mean": state.mean + where(trial.chosen, step, -step),
        "variance": (1 - gain) * spread,
        "volatility": volatility + p.volatility_rate * (step**2 + gain * (variance - volatility)),
    }
    return for_offered(state, trial, new)
