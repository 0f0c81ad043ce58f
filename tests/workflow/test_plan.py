import inspect
import shutil

import pytest

import bayesrl
from bayesrl import BayesrlError
from bayesrl.workflow.plan import make_plan
from bayesrl.workflow.source import open_source

DATA = '[data]\nfiles = "trials.csv"\n'


@pytest.fixture
def study(tmp_path):
    table = bayesrl.simulate("bandit", "delta", n_subjects=4, seed=0).to_frame()
    table.assign(group=table["subject"] % 2).to_csv(tmp_path / "trials.csv", index=False)
    shutil.copy(inspect.getfile(bayesrl.get_model("decay").rule.function), tmp_path / "mine.py")

    def source(text):
        (tmp_path / "study.toml").write_text(f"{text}\n{DATA}")
        return open_source(tmp_path / "study.toml")

    return source


def test_a_study_files_choices_hold_unless_overridden(study):
    source = study("""
        models = ["mine.py+epsilon_greedy", "delta", { model = "delta", name = "x", formulas = {} }]
        fit = { seed = 5, chains = 2, formulas = { c = "group" } }
        task = { name = "bandit" }
    """)
    plan = make_plan(source, fit={"seed": 6, "formulas": {"alpha": "group"}})
    assert (plan.sampling.seed, plan.sampling.chains, plan.about.task.name) == (6, 2, "bandit")
    assert {name: set(asked.formulas) for name, (_, asked) in plan.specifications.items()} == {
        "decay+epsilon_greedy": set(),
        "delta": {"alpha", "c"},
        "x": set(),
    }
    assert list(make_plan(source, ["decay"]).specifications) == ["decay"]


def test_a_parameters_setting_goes_to_the_models_that_have_it(study):
    settings = {"fixed": {"alpha": 0.2}, "shared": ["c"], "priors": {"mu_decay": "Normal(1, 2)"}}
    delta, decay = (
        model for model, _ in make_plan(study(""), None, {}, settings).specifications.values()
    )
    assert [(p.name, p.shared) for p in delta.free] == [("c", True)]
    assert str(decay.free[0].mu) == "Normal(1, 2)"
    with pytest.raises(BayesrlError, match="no parameter 'alfa'"):
        make_plan(study(""), None, {}, {"fixed": {"alfa": 0.2}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('models = ["delta", "delta"]', "Two models are named 'delta'"),
        ('models = ["delta", "decay+greedy"]', "epsilon_greedy"),
        ('models = [{ name = "delta" }]', "does not say which"),
        ('models = [{ model = "delta", name = 3 }]', "cannot have name"),
        ('models = [{ model = "delta", shared = 3 }]', "cannot have shared"),
        ('models = [{ model = "delta", start = 3 }]', "Unknown model setting"),
        ("fit = { formula = 1 }", "Did you mean 'formulas'"),
        ("fit = { formulas = 1 }", "Give formulas by parameter"),
        ("fit = { draws = 1.5 }", "whole number"),
        ('fit = { formulas = { q = "group" } }', "no model has"),
        ('fit = { formulas = { decay = "gruop" } }', "Did you mean 'group'"),
        ('task = { name = "abcd" }', "does not say what option"),
    ],
)
def test_mistakes_are_found_before_fitting(study, text, message):
    with pytest.raises(BayesrlError, match=message):
        make_plan(study(text))
