import numpy as np
import pytest

import bayesrl
from bayesrl.effects.arithmetic import parse_arithmetic


@pytest.fixture(scope="module")
def fit():
    table = bayesrl.simulate("bandit", "delta", {"alpha": 0.3, "c": 1.5}, n_subjects=10, seed=1)
    table = table.to_frame().assign(group=lambda t: np.where(t["subject"] % 2, "a", "b"))
    model = bayesrl.get_model("delta+side_bias", fixed={"side_bias": 0.25})
    return bayesrl.fit(table, model, formulas={"c": "group"}, seed=1)


def test_values_are_those_of_the_draws(fit):
    found = bayesrl.derive(
        fit,
        {
            "step": "alpha × (3^c − 1) + side_bias",
            "same": lambda alpha, c: alpha * (3**c - 1) + 0.25,
        },
    )
    posterior, (alpha, c) = fit.posterior, fit.model.free
    own = posterior["alpha"] * (3 ** posterior["c"] - 1) + 0.25
    np.testing.assert_allclose(found.subjects.loc["step", "mean"], own.mean(("chain", "draw")))
    np.testing.assert_allclose(found.group.loc["step"], found.group.loc["same"])
    rate = alpha.from_link(posterior["mu_alpha"])
    assert found.group.loc["step", "mean"] == pytest.approx(
        float((rate * (3 ** c.from_link(posterior["mu_c"]) - 1)).mean()) + 0.25
    )
    gap = (rate * 3 ** c.from_link(posterior["mu_c_by_level"])).diff("c_level").values
    row = found.contrasts.set_index(["quantity", "contrast"]).loc["step"].loc["group: b - a"]
    assert (row["mean"], row["upper"]) == pytest.approx((gap.mean(), np.quantile(gap, 0.975)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alpah + 1", "Did you mean 'alpha'"),
        ("2 * side_bias", "one that it fits"),
        ("log(alpha - 1)", "not one finite number"),
        *[
            (x, "cannot be read")
            for x in ("alpha.real", "open('x')", "alpha +", "exp(c, c)", "[c]")
        ],
    ],
)
def test_what_cannot_be_worked_out_is_refused(fit, text, message):
    with pytest.raises(bayesrl.ModelError, match=message):
        bayesrl.derive(fit, {"x": text})


def test_a_power_binds_as_it_does_on_paper():
    names, function = parse_arithmetic("-2^a - max(b, 1) / 4")
    assert names == ["a", "b"] and function(a=2, b=3) == -4.75
