import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import bayesrl
from bayesrl import maths
from bayesrl.engine.likelihood import Likelihood
from bayesrl.modeling.expression import apply

ONE_TRIAL = pd.DataFrame({"subject": [1], "choice": ["A"], "reward": [1], "offered": ["A|B"]})
SPREAD = np.geomspace(1e-310, 1e300, 4001)


def in_likelihood(function, x):
    """Read a function back as the starting value of a rule."""
    rule = bayesrl.learning_rule(
        bayesrl.Parameter("x"), start=lambda p: function(p.x), choice_rule="softmax_plain"
    )(lambda value, trial, p: value)
    return Likelihood(bayesrl.read_trials(ONE_TRIAL), bayesrl.get_model(rule)).latents(
        0, x[:, None]
    )[0, 0]


@pytest.mark.parametrize(
    ("ours", "theirs", "x", "tolerance"),
    [
        (maths.exp, np.exp, np.append(np.linspace(-707, 708, 9001), [-np.inf, np.inf, 800]), 1e-15),
        (maths.log, np.log, np.concatenate([SPREAD, np.linspace(-1, 3, 401), [np.inf]]), 1e-15),
        (lambda x: x**0.37, lambda x: x**0.37, np.linspace(-1, 50, 511), 1e-14),
        (lambda x: x**-3, lambda x: x**-3.0, np.linspace(-2, 2, 40), 1e-15),
        (lambda x: 0**x, lambda x: 0**x, np.array([0, 0.5, 2]), 0),
        (lambda x: apply("ndtr", x), ndtr, np.linspace(-8, 40, 9601), 1e-13),
        (lambda x: apply("ndtr", x), ndtr, np.linspace(-37, -8, 601), 1e-12),
    ],
)
def test_functions_match_numpy_and_keep_nan(ours, theirs, x, tolerance):
    x = np.append(x, np.nan)
    with np.errstate(all="ignore"):
        expected = theirs(x)
    np.testing.assert_allclose(in_likelihood(ours, x), expected, rtol=tolerance, atol=0)
