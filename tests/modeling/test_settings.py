"""Priors, parameters and a model's settings."""

import json
import pickle

import numpy as np
import pytest
from scipy.special import ndtr

import bayesrl
from bayesrl import Parameter, Prior
from bayesrl.engine.program import assemble
from bayesrl.modeling.priors import FAMILIES
from bayesrl.modeling.storage import model_from_dict, model_to_dict
from tests.oracles import simulated_delta_learners


@pytest.mark.parametrize("family", FAMILIES)
def test_a_prior_reads_back_from_its_text(family):
    prior = Prior(family, *(n / 3 for n in range(1, len(FAMILIES[family].arguments) + 1)))
    assert Prior.parse(str(prior)) == prior == Prior(family.lower(), **prior.arguments)


@pytest.mark.parametrize(
    "text",
    ["Normal(0)", "Normal(0, -1)", "Normal(nan, 1)", "Uniform(2, 1)", "Wald(1, 1)", "Normal", 3],
)
def test_a_bad_prior_is_refused(text):
    with pytest.raises(bayesrl.ModelError):
        Prior.parse(text)


@pytest.mark.parametrize(
    "arguments",
    [("two words",), ("mu_x",), ("nll",), ("x", 1, 1), ("x", -np.inf, 0), ("x", (0, 1))],
)
def test_a_bad_parameter_is_refused(arguments):
    with pytest.raises(bayesrl.ModelError):
        Parameter(*arguments)


@pytest.mark.parametrize(
    ("name", "settings", "advice"),
    [
        ("detla", {}, "Did you mean 'delta'"),
        ("_utility", {}, "Unknown model"),
        ("missing.py", {}, "no model file"),
        ("delta+greddy", {}, "Did you mean 'greedy'"),
        ("delta", {"fix": {}}, "Did you mean 'fixed'"),
        ("delta", {"fixed": {"alpah": 0.1}}, "Did you mean 'alpha'"),
        ("delta", {"fixed": {"alpha": 2}}, "outside its range"),
        ("delta", {"fixed": {"alpha": "low"}}, "at a number"),
        ("delta", {"shared": "beta"}, "no parameter 'beta'"),
        ("delta", {"ranges": {"c": (3, 1)}}, "lower first"),
        ("delta", {"priors": {"sigma_c": "Normal(0, 1)"}}, "standard deviation"),
        ("delta", {"reward_scale": 0}, "above 0"),
        ("delta", {"shared": True}, "must name parameters"),
        ("delta", {"perseveration": "no"}, "True or False"),
        ("delta", {"initial_value": [0, 1]}, "must be a number"),
        ("random", {"initial_value": "fit"}, "no starting value"),
    ],
)
def test_a_bad_setting_names_the_fix(name, settings, advice):
    with pytest.raises(bayesrl.ModelError, match=advice):
        bayesrl.get_model(name, **settings)


@pytest.mark.parametrize(
    ("rewards", "scale", "start", "cumulative_scale"),
    [
        ([0, 1, 1, np.nan], 1, 0.5, 1),
        ([-1, 1, 1], 1, 0, 1),
        ([-5, 0, 0, 5], 5, 0, 5),
        ([-10, 2, 2], 12, -4, 12),
        ([995, 1005], 10, 1000, 1000),
        ([0, 1] * 50 + [4, 1000, -500], 1, 0.5, 1),
        ([0] * 500 + [1], 1, 0.5, 1),
        ([0, 2, 3] * 9, 6 ** (1 / 3), 5 / 3, 6 ** (1 / 3)),
        ([np.nan], 1, 0, 1),
    ],
)
def test_the_scale_and_start_come_from_the_rewards(rewards, scale, start, cumulative_scale):
    delta, decay = (bayesrl.get_model(x).resolve(np.array(rewards)) for x in ("delta", "decay"))
    assert (delta.reward_scale, delta.initial_value) == pytest.approx((scale, start))
    assert (decay.reward_scale, decay.initial_value) == pytest.approx((cumulative_scale, 0))


def test_a_printed_model_says_what_its_priors_imply():
    model = bayesrl.get_model("delta+softmax_beta", priors={"mu_beta": "Normal(-1, 0.5)"})
    low, high = 50 * ndtr(-1 + 0.5 * np.array([-1.96, 1.96]))
    assert f"the group's median is {low:.1f} to {high:.1f}" in str(model)


def test_a_parameter_that_is_fixed_by_default_can_be_freed():
    assert "bonus" not in [p.name for p in bayesrl.get_model("kalman").free]
    for model in (
        bayesrl.get_model("kalman+bonus"),
        bayesrl.get_model("kalman", fixed={"bonus": None}),
    ):
        assert [p.name for p in model.free] == ["drift", "prior_sd", "bonus", "c"]


@pytest.mark.parametrize("name", bayesrl.list_models())
def test_a_model_survives_json_and_pickling(name):
    model = bayesrl.get_model(
        f"{name}+softmax_lapse",
        fixed={"lapse": np.int64(0)},
        shared="c",
        ranges={"c": np.array([1, 3])},
        priors={"mu_c": "StudentT(3, 0, 0.5)"},
    )
    stored = json.loads(json.dumps(model_to_dict(model)))
    for copy in (model_from_dict(stored), pickle.loads(pickle.dumps(model))):
        assert (str(copy), copy.parameters) == (str(model), model.parameters)
        assert copy.rule.max_trials == model.rule.max_trials
        assert assemble(copy, forgone=True) == assemble(model, forgone=True)


def test_stored_arithmetic_is_only_ever_arithmetic():
    stored = model_to_dict(bayesrl.get_model("delta"))
    stored["arithmetic"]["steps"][-1] = ["print", 0]
    with pytest.raises(bayesrl.ModelError, match="unknown step"):
        model_from_dict(stored)


def test_changed_settings_reach_every_summary():
    table = simulated_delta_learners(np.random.default_rng(0), [0.3] * 4, [1.5] * 4, 40)
    table["reward"] *= 10
    model = bayesrl.get_model(
        "delta_forgetting",
        fixed={"forgetting": 0.1},
        shared=["alpha"],
        ranges={"c": (1.2, 1.7)},
        initial_value="fit",
    )
    fit, mle = bayesrl.fit(table, model, seed=1), bayesrl.fit_mle(table, model)
    group, people = fit.summary(), fit.subject_summary()
    assert list(people.index.unique("parameter")) == ["alpha", "initial_value", "c"]
    assert list(mle.columns[:4]) == ["alpha", "initial_value", "c", "nll"]
    assert "sigma_alpha" not in group.index and not group.index.str.contains("forgetting").any()
    assert people.loc["alpha", "mean"].nunique() == mle["alpha"].nunique() == 1
    for name, (low, high) in {"c": (1.2, 1.7), "initial_value": (0, 10)}.items():
        expected = low + (high - low) * ndtr(fit.posterior[f"mu_{name}"].values).mean()
        assert group.loc[f"group_{name}", "mean"] == pytest.approx(expected)
        assert low <= people.loc[name, "lower"].min() <= people.loc[name, "upper"].max() <= high
        assert mle[name].between(low, high).all()
    for text in (str(fit), mle.attrs["model"]):
        for stated in ("fixed at 0.1", "shared by all", "c in [1.2, 1.7]", "value in [0, 10]"):
            assert stated in text
