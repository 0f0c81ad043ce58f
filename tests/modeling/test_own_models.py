"""A user's own rule, from a file or a notebook."""

import os
import pickle

import numpy as np
import pytest

import bayesrl
from tests.oracles import simulated_delta_learners

TABLE = simulated_delta_learners(np.random.default_rng(0), [0.3, 0.5, 0.6], [1, 1.5, 2], 50)
SOURCE = """\
import math
import numpy as np
from bayesrl import Parameter, learning_rule
from bayesrl.maths import log

{decorator}
def mine({arguments}):
    {body}
"""
DELTA = "return value + p.alpha * trial.chosen * (trial.reward - value)"
POINT = {"alpha": 0.3, "c": 1}


def source(body=DELTA, decorator='@learning_rule(Parameter("alpha"))', arguments="value, trial, p"):
    return SOURCE.format(body=body, decorator=decorator, arguments=arguments)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my rule.py"


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("return p.alpha if trial.chosen else value", "Use where"),
        ("return max(value, p.alpha)", "maximum"),
        ("return p.alpha * (0 < value < 1)", "Use where"),
        ("return value + p.alpah", "Did you mean 'alpha'"),
        ("return p.alpha * trial.rewards", "Did you mean 'reward'"),
        ("return p.alpha * trial.replace(rewrd=1).reward", "Did you mean 'reward'"),
        ("return p.alpha * np.exp(value)", "bayesrl.maths"),
        ("return p.alpha * np.mean(value)", "bayesrl.maths"),
        ("return p.alpha * math.exp(value)", "bayesrl.maths"),
        ("return p.alpha * value[trial.chosen]", "one option at a time"),
        ("return p.alpha * math.nan", "finite numbers"),
        ("p.alpha = 1", "cannot be assigned"),
        ("return value + alpha", "NameError"),
        ("return value + (", "SyntaxError"),
    ],
)
def test_a_mistake_shows_the_users_line_and_the_fix(path, body, advice):
    path.write_text(source(body))
    with pytest.raises(bayesrl.ModelError, match=advice) as caught:
        bayesrl.get_model(path)
    message, line = str(caught.value).split("\n")
    assert message.startswith(f"{path}, line 8: ") and len(message) - len(str(path)) < 220
    assert line.strip() == body


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"body": "value + p.alpha"}, "line 6: The function returns nothing"),
        ({"body": "return value"}, "line 6: mine never uses its parameter 'alpha'"),
        ({"body": "return {'valeu': p.alpha}"}, "line 6: .*Did you mean 'value'"),
        ({"body": "return p.alpha * log(value - 1)"}, "line 6: mine gives NaN .* trial 2 of"),
        ({"arguments": "value, reward"}, "line 6: A rule takes three arguments"),
        ({"decorator": "@learning_rule(start={})"}, "line 6: start needs at least one variable"),
        ({"decorator": "@learning_rule(initial_value='fit')"}, "line 6: .*is a number"),
        ({"decorator": ""}, "decorated with @learning_rule"),
        ({"decorator": "@learning_rule"}, "line 6: Write @learning_rule"),
        ({"decorator": "@learning_rule('alpha')"}, "line 6: Write @learning_rule"),
    ],
)
def test_a_mistake_in_the_whole_rule_points_at_its_start(path, change, advice):
    path.write_text(source(**change))
    with pytest.raises(bayesrl.ModelError, match=advice) as caught:
        bayesrl.fit(TABLE, path)
    assert str(caught.value).startswith(str(path))


def test_a_misspelt_parameter_handed_to_another_rule_is_refused(path):
    body = "return delta(value, trial, p.replace(alpah=p.alpha / 2))"
    path.write_text("from bayesrl.models.delta import delta\n" + source(body))
    with pytest.raises(bayesrl.ModelError, match=r"line 9: delta has no parameter 'alpah'"):
        bayesrl.get_model(path)


def test_a_rule_that_treats_all_options_alike_is_noticed(path):
    path.write_text(source(DELTA.replace("trial.chosen * ", "")))
    with pytest.warns(bayesrl.BayesrlWarning, match="nothing about alpha or c"):
        bayesrl.fit_mle(TABLE, path)


def test_a_rule_needs_no_file():
    cell = {}
    exec(source(), cell)
    expected = bayesrl.log_likelihood(TABLE, "delta", POINT)
    for rule in (cell["mine"], pickle.loads(pickle.dumps(bayesrl.get_model(cell["mine"])))):
        assert bayesrl.log_likelihood(TABLE, rule, POINT).equals(expected)
    with pytest.raises(bayesrl.ModelError, match=r"line 8: p\.alpah"):
        exec(source("return p.alpah"), cell)


def test_an_edit_takes_effect_even_with_the_same_size_and_time(path):
    for factor in (1, 2, 3):
        path.write_text(source(DELTA.replace("p.alpha", f"{factor} * p.alpha")))
        os.utime(path, (1e9, 1e9))
        expected = bayesrl.log_likelihood(TABLE, "delta", POINT | {"alpha": 0.3 * factor})
        np.testing.assert_allclose(bayesrl.log_likelihood(TABLE, path, POINT), expected)


def test_a_file_may_import_other_rules_but_must_pick_among_its_own(path):
    text = "from bayesrl.models.decay import decay\n" + source()
    path.write_text(text)
    assert bayesrl.get_model(f"{path}+epsilon_greedy").name == "mine+epsilon_greedy"
    text += source().replace("mine", "other")
    path.write_text(text)
    with pytest.raises(bayesrl.ModelError, match="defines 2 learning rules"):
        bayesrl.get_model(path)
    path.write_text(text + "model = other")
    assert bayesrl.get_model(path).name == "other"


def test_a_saved_fit_outlives_the_file(path, tmp_path):
    path.write_text(source())
    fit = bayesrl.fit(TABLE, path, seed=1)
    fit.save(tmp_path / "fit.nc")
    path.unlink()
    loaded = bayesrl.load_fit(tmp_path / "fit.nc")
    assert loaded.summary().equals(fit.summary())
    assert bayesrl.elpd(loaded, "trial").equals(bayesrl.elpd(fit, "trial"))
    assert bayesrl.simulate(TABLE, loaded, seed=1).n_subjects == 3
