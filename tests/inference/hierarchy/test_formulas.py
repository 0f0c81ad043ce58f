"""Formulas, how columns are read, and the designs that are refused."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesrl
from bayesrl.engine.likelihood import resolve
from bayesrl.inference.hierarchy import build_hierarchy
from bayesrl.inference.hierarchy.formulas import Structure, parse_formula
from bayesrl.inference.hierarchy.predictors import read_predictor

SUBJECT, ROW = np.repeat(np.arange(12), 6), np.arange(72)
TABLE = pd.DataFrame(
    {
        "subject": [f"s{s}" for s in SUBJECT],
        "choice": np.resize(["A", "B"], 72),
        "reward": ROW % 3 // 2,
        "group": np.array(["control", "patient"])[SUBJECT % 2],
        "site": SUBJECT % 3 + 1,
        "age": 20.0 + SUBJECT**2,
        "drug": np.resize(["off", "low", "high"], 72),
    }
)


def build(formula, table=TABLE, priors=None, **structure):
    trials = bayesrl.Trials.from_table(table)
    model = resolve(bayesrl.get_model("delta", priors=priors or {}), trials)
    return build_hierarchy(trials, model, Structure({"c": formula}, **structure))


def changed(column, rows, value):
    return TABLE.assign(**{column: TABLE[column].astype(object).mask(rows, value).infer_objects()})


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("1", ""),
        ("~ a + b", "a b"),
        ("c ~ a*b + d", "a b d a:b"),
        ("b:a + a + b", "a b b:a"),
        ("a*b*d - a:b:d", "a b d a:b a:d b:d"),
        ("(a + b) * C(`in`)", "a b in a:in b:in"),
        ("`x-(1)` + scale(größe) + q.1", "x-(1) größe q.1"),
    ],
)
def test_terms(text, terms):
    assert [":".join(term) for term in parse_formula("c", text).terms] == terms.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a - 1", "drops the intercept"),
        ("0 + a", "drops the intercept"),
        ("a + a:b", r"has a:b without b.*Write a \* b"),
        ("a / b", "without b"),
        ("age^2", "For a square"),
        ("a + (1 | subject)", "Subjects always get their own"),
        ("alpha ~ a", "right-hand side"),
        ("log(age)", "Compute it as a column"),
        ("a + C(a):b", "in two ways"),
        ("reaction time", "back-ticks"),
        ("a + (b", "cannot be read"),
        ("`a", "cannot be read"),
        ("*".join("abcdefghi"), "the limit is 8"),
        ("a+" * 300, "over 500 characters"),
    ],
)
def test_refused_formulas(text, message):
    with pytest.raises(bayesrl.ModelError, match=message):
        parse_formula("c", text)


@pytest.mark.parametrize("text", ["{open('x', 'w')}", "C(open('x', 'w'))", "open('x', 'w')"])
def test_nothing_in_a_formula_is_run(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(bayesrl.ModelError, match="only column names"):
        build(text)
    assert not list(tmp_path.iterdir())


@given(st.text("ab01+-*:/()`~. C", max_size=12))
def test_any_text_is_parsed_or_explained(text):
    try:
        assert all(parse_formula("c", text).terms)
    except bayesrl.ModelError as error:
        assert "The formula for c" in str(error)


@pytest.mark.parametrize(
    ("values", "call", "levels"),
    [
        ([1, 2, 3], "", ("1", "2", "3")),
        ([1.0, 2.0, 3.0], "", ("1", "2", "3")),
        ([1, 2, 3], "scale", ()),
        ([50, -0.5], "", ("-0.5", "50")),
        ([0, 10, 20], "", ()),
        ([100, 10, 20], "C", ("10", "20", "100")),
        (range(1, 7), "", ()),
        ([True, False], "", ("False", "True")),
        (["day 10", "day 2"], "", ("day 2", "day 10")),
    ],
)
def test_how_a_column_is_read(values, call, levels):
    trials = bayesrl.Trials.from_table(TABLE.assign(x=np.resize(values, 12)[SUBJECT]))
    predictor = read_predictor(trials, "x", call)
    assert predictor.levels == levels
    assert ("a factor" if levels else "a number") in str(predictor)
    assert "between subjects" in str(predictor)


def test_experiment_is_always_a_factor():
    design = build("experiment", TABLE.assign(experiment=2001 + SUBJECT // 2)).design_of("c")
    assert len(design.predictors["experiment"].levels) == 6


def prior_covariance(hierarchy):
    """Of the group's probit c over all trials, under standard normal coefficients."""
    own = [(i, hierarchy.effects[i].covariate) for i in hierarchy.effects_of("c")]
    rows = sum(
        hierarchy.design[SUBJECT, i] * (1 if k is None else hierarchy.covariates[:, [k]])
        for i, k in own
    )
    return rows @ rows.T


@given(st.permutations(["off", "low", "high"]), st.permutations([1, 2, 3]), st.integers(-200, 200))
def test_the_prior_ignores_units_and_the_order_of_levels(drugs, sites, power):
    other = TABLE.assign(
        drug=pd.Categorical(TABLE["drug"], drugs),
        site=pd.Categorical(TABLE["site"], sites),
        age=(7 - TABLE["age"]) * 10.0**power,
    )
    formula = "site * drug + age * drug"
    expected = prior_covariance(build(formula))
    np.testing.assert_allclose(prior_covariance(build(formula, other)), expected, atol=1e-9)
    by_level = build(formula, other, correlated=True)
    np.testing.assert_allclose(prior_covariance(by_level), expected, atol=1e-9)


def test_every_difference_has_the_priors_width():
    contrasts = list(build("site * drug").design_of("c").contrasts())
    whole = [c for c in contrasts if c.kind != "level" and " at " not in c.label]
    assert len(whole) == 3 + 3 + 9
    np.testing.assert_allclose([np.linalg.norm(c.row) for c in whole], 1)


def test_a_blank_or_odd_value_on_a_missed_trial_changes_nothing():
    missed = np.isin(ROW, [0, 8])
    table = changed("choice", missed, None)
    holes = table.assign(
        age=table["age"].mask(missed),
        group=table["group"].mask(missed, "patient"),
        drug=table["drug"].mask(missed, "timeout"),
    )
    whole, found = (build("group + age + drug", t) for t in (table, holes))
    np.testing.assert_array_equal(found.design, whole.design)
    np.testing.assert_array_equal(found.covariates[~missed], whole.covariates[~missed])


@pytest.mark.parametrize(
    ("formula", "table", "message"),
    [
        ("grup", TABLE, "no column 'grup'. Did you mean 'group'"),
        ("choice", TABLE, "cannot use choice"),
        ("age", changed("age", SUBJECT % 7 == 3, np.nan), "age is blank.* subjects s3, s10"),
        ("age", changed("age", ROW == 7, np.inf), "age is blank or infinite.* subject s1\\."),
        ("drug", changed("drug", ROW == 7, " "), "drug is blank.* subject s1\\."),
        ("age", changed("age", SUBJECT == 4, "3o"), "age holds numbers.*'3o' for subject s4"),
        ("group", changed("group", SUBJECT == 5, "patinet"), "'patinet' for subject s5"),
        ("group", changed("group", SUBJECT < 3, "Control "), "subjects s0, s1, s2.*'control'"),
        ("scale(group)", TABLE, "group holds str"),
        ("day", TABLE.assign(day=pd.to_datetime(SUBJECT, unit="D")), "day holds datetime"),
        ("x", TABLE.assign(x=4.5), "x is 4.5 for every subject"),
        ("x", TABLE.assign(x=pd.Categorical(TABLE["drug"], ["off", "low", "high", "y"])), "is 'y'"),
        ("C(x)", TABLE.assign(x=ROW), "x has 72 levels"),
        ("age + x", TABLE.assign(x=12 * TABLE["age"]), "of x on c .* that of age.* subjects s0"),
        ("group + x", TABLE.assign(x=SUBJECT % 4), "of x on c .* that of group"),
        ("group * site", changed("site", SUBJECT % 6 == 5, 1), "group=patient, site=3.* s1, s3"),
        ("C(age)", TABLE, "age would give each of subjects s0"),
    ],
)
def test_refused_columns(formula, table, message):
    with pytest.raises(bayesrl.DataError, match=message):
        build(formula, table)


def test_rare_levels_that_are_not_slips_are_kept():
    for labels in (["female", "male"], ["session 1", "session 2"]):
        table = TABLE.assign(x=np.array(labels)[(SUBJECT == 0).astype(int)])
        assert build("x", table).design_of("c").predictors["x"].levels == tuple(labels)
    slip = changed("group", SUBJECT == 5, "patinet")
    assert len(build("C(group)", slip).design_of("c").predictors["group"].levels) == 3


def test_a_group_that_changes_within_one_subject_is_queried():
    # Warnings are errors in the tests, so nothing is sampled.
    with pytest.raises(bayesrl.BayesrlWarning, match="group changes within subject s0 and no"):
        bayesrl.fit(changed("group", ROW == 2, "patient"), "delta", formulas={"c": "group"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"formulas": "c ~ group"}, "formulas by parameter"),
        ({"formulas": {"alfa": "group"}}, "none named 'alfa'. Did you mean 'alpha'"),
        ({"experiments": "seperate"}, "Did you mean 'separate'"),
        ({"experiments": "partial"}, "needs a column named experiment"),
        ({"correlated": "no"}, "True or False"),
    ],
)
def test_refused_settings(settings, message):
    with pytest.raises(bayesrl.BayesrlError, match=message):
        bayesrl.fit(TABLE, "delta", **settings)


def test_refused_priors_and_sizes():
    for prior in ("Normal(1, 1)", "Cauchy(0, 1)"):
        with pytest.raises(bayesrl.ModelError, match=r"Use Normal\(0, sigma\)"):
            build("group", priors={"effect_c": prior})
    with pytest.raises(bayesrl.ModelError, match="already gives c a mean"):
        build("experiment", TABLE.assign(experiment=SUBJECT // 6), experiments="partial")
    table = TABLE.assign(x=ROW % 14, y=ROW % 11)
    with pytest.raises(bayesrl.ModelError, match="153 coefficients"):
        build("C(x) * C(y)", table)
    with pytest.raises(bayesrl.ModelError, match="the limit is 12 with correlated"):
        build("C(x)", table, correlated=True)


def test_a_term_means_the_same_however_the_formula_is_ordered():
    expected = prior_covariance(build("group * site * drug"))
    for order in itertools.permutations(["group", "site", "drug"]):
        np.testing.assert_allclose(prior_covariance(build("*".join(order))), expected, atol=1e-9)
