import pandas as pd
import pytest

from bayesrl.inference.results.convergence import Convergence


@pytest.mark.parametrize(
    ("r_hat", "bulk", "tail", "ok"),
    [(1.01, 400, 400, True), (1.011, 900, 900, False), (1, 399, 900, False), (1, 900, 399, False)],
)
def test_the_criteria_are_those_that_the_manual_states(r_hat, bulk, tail, ok):
    table = pd.DataFrame({"r_hat": r_hat, "ess_bulk": bulk, "ess_tail": tail}, ["mu_c"])
    assert Convergence(table).ok == ok
