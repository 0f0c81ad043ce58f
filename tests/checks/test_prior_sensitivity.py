import numpy as np
import pytest

import bayesrl


def test_a_parameter_without_data_has_its_normal_prior_scaled_as_the_closed_form_says():
    trials = bayesrl.simulate("bandit", "random", n_subjects=2, seed=1)
    model = bayesrl.get_model("delta", fixed={"c": 0}, shared=["alpha"])
    with pytest.warns(bayesrl.BayesrlWarning):
        table = bayesrl.prior_sensitivity(bayesrl.fit(trials, model, seed=1)).table
    np.testing.assert_allclose(table["sd_ratio"], table["power"] ** -0.5, rtol=0.1)
    assert table["sensitive"].all()
