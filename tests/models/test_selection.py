import numpy as np
import pytest

import bayesrl
from tests.oracles import simulated_delta_learners


def test_more_than_two_fits_get_random_effects_model_selection():
    table = simulated_delta_learners(np.random.default_rng(0), [0.4] * 8, [1.8] * 8, 150)
    models = {
        "random": "random",
        "right": bayesrl.get_model("delta", fixed={"alpha": 0.4}),
        "wrong": bayesrl.get_model("delta", fixed={"alpha": 1, "c": 3}),
    }
    fits = {name: bayesrl.fit(table, model, seed=1) for name, model in models.items()}
    result = bayesrl.compare(fits)
    # Every subject clearly follows one model, so the shares are Dirichlet(9, 1, 1).
    assert result.index[0] == "right"
    assert list(result["frequency"]) == pytest.approx([9 / 11, 1 / 11, 1 / 11], abs=1e-3)
    exceedance, risk = 1 - 2 * 2.0**-9 + 3.0**-9, 1 / (1 + 3**8 / 45)
    protected = result["protected_exceedance"]
    assert protected["right"] == pytest.approx((1 - risk) * exceedance + risk / 3, abs=1e-4)
    assert protected.sum() == pytest.approx(1)
    assert "frequency" not in bayesrl.compare(fits, unit="trial")
    assert "frequency" not in bayesrl.compare([fits["random"], fits["right"]])
