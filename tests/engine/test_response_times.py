"""The diffusion and the race against high-precision oracles, on every route through the engine."""

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.integrate import cumulative_simpson, quad
from scipy.stats import kstest

import bayesrl
from bayesrl import Parameter
from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.scan import scan_log_likelihood
from bayesrl.engine.slopes import bind_slopes, choice_slopes
from bayesrl.maths import log, log_wiener, total, where
from tests import timed_oracles as oracles

SWITCHES = {"start_bias": 0.1, "saturation": 0.4, "threshold_trend": -0.2, "threshold_value": 0.3}
COMMON = {"alpha": 0.3, "drift": 2.5, "threshold": 1.4, "non_decision": 0.25, "contamination": 0.05}
COMMON |= {"stickiness": 0.5, "habit_rate": 1, "side_bias": -0.3, **SWITCHES}
VALUES = {"ddm": COMMON, "lba": COMMON | {"baseline": 1.5, "start_range": 0.7}}
OFFERS = {"ddm": ["A|B", "C|A", "B|C"], "lba": ["A|B", "C|A|B", "B|C"]}
every_rule = pytest.mark.parametrize("rule", VALUES)


def everything(rule, **settings):
    name = "+".join(["delta", rule, "perseveration", "side_bias", *SWITCHES])
    return bayesrl.get_model(name, initial_value=0.5, reward_scale=1, **settings)


def awkward(rule, n=14):
    rng = np.random.default_rng(1)
    offered = rng.choice(OFFERS[rule], n)
    table = pd.DataFrame({"subject": 1, "offered": offered, "reward": rng.integers(0, 2, n) * 1.0})
    table["choice"] = [rng.choice(offer.split("|")) for offer in offered]
    table["rt"] = [0.02, np.nan, 0.26, 4.0, *0.3 + rng.gamma(2, 0.3, n - 4)]
    table.loc[5, ["choice", "reward", "rt"]] = [None, np.nan, -1]
    return table


def plain_density(rule, p, q, habit, count, offer, option, time):
    """One option's density by the manual's formulas, without contaminants."""
    order = [option, *(x for x in offer if x != option)]
    value = np.array([q[x] for x in order])
    first = np.array([x == offer[0] for x in order])
    bias = p["stickiness"] * np.array([x == habit for x in order]) + p["side_bias"] * first
    a = p["threshold"] * (count / 10) ** p["threshold_trend"]
    a *= np.exp(p["threshold_value"] * value.sum())
    head, t = np.where(first, 1, -1) * p["start_bias"], time - p["non_decision"]
    lead = value - (value[1] if rule == "ddm" else value.mean())
    drift = np.tanh(p["saturation"] * p["drift"] * lead) / p["saturation"]
    if t <= 0:
        return 0.0
    if rule == "ddm":
        return oracles.wiener_density(t, drift[0] + (bias[0] - bias[1]) / a, a, 0.5 + head[0])
    speeds = p["baseline"] + drift + bias - bias.mean()
    return np.exp(oracles.log_race(t, speeds, a * (1 - 2 * head), p["start_range"]))


def integral(density, low, high):
    """Adaptively, over the log of the time since ``low``."""
    ends = np.log([0.01, high - low])
    return quad(lambda x: density(low + np.exp(x)) * np.exp(x), *ends, epsabs=1e-7)[0]


def plain_loop(rule, table, p, deadline=None):
    q, habit, scores, c = dict.fromkeys("ABC", 0.5), None, [], p["contamination"]
    for count, row in enumerate(table.itertuples(), start=1):
        if pd.isna(row.choice):
            scores.append(0)
            continue
        offer = row.offered.split("|")

        def of(option, given=(rule, p, q, habit, count, offer)):
            return lambda time: plain_density(*given, option, time)

        end = deadline or {"ddm": 25, "lba": 1e7}[rule]
        whole = sum(integral(of(x), p["non_decision"], end) for x in offer) if deadline else 1
        if np.isnan(row.rt):
            own, stray = integral(of(row.choice), p["non_decision"], end), 1
        else:
            own, stray = of(row.choice)(row.rt), 1 / (deadline or table["rt"].max())
        scores.append(np.log((1 - c) * own / whole + c * stray / len(offer)))
        q[row.choice] += p["alpha"] * (row.reward - q[row.choice])
        habit = row.choice
    return np.array(scores)


def prepared(rule, table, **settings):
    likelihood = Likelihood(bayesrl.Trials.from_table(table), everything(rule, **settings))
    return likelihood, np.array([[VALUES[rule][p.name] for p in likelihood.model.free]], float)


@every_rule
@pytest.mark.parametrize("deadline", [None, 1.5])
def test_the_compiled_likelihood_its_slopes_and_the_scan(rule, deadline):
    table = awkward(rule) if deadline is None else awkward(rule)[:3]
    likelihood, point = prepared(rule, table, deadline=deadline, time_unit="s")
    expected, n = plain_loop(rule, table, VALUES[rule], deadline), point.shape[1]
    np.testing.assert_allclose(likelihood.pointwise(0, point)[:, 0], expected, atol=1e-6)
    assert likelihood.total(0, point)[0] == pytest.approx(expected.sum(), abs=1e-6)

    scored, steps = likelihood.trials.scored, 1e-6 * np.eye(n)
    values, slopes = choice_slopes(*bind_slopes(likelihood, n), scored, point)
    up, down = (likelihood.pointwise(0, point + sign * steps) for sign in (1, -1))
    np.testing.assert_allclose(values, expected[scored], atol=1e-6)
    np.testing.assert_allclose(slopes, (up - down)[scored] / 2e-6, rtol=1e-5, atol=1e-6)

    inputs = [pt.vector() for _ in range(n)]
    with pytensor.config.change_flags(mode=pytensor.compile.Mode(linker="py", optimizer=None)):
        scan = pytensor.function(inputs, scan_log_likelihood(likelihood, inputs))
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(scan(*point.T)[:, 0], expected, atol=1e-6)


def fixed_values(offer, choice, times):
    """Trials on which A is worth 1, and the others 0."""
    columns = {"subject": 1, "offered": offer, "choice": choice, "reward": 0.0, "rt": times}
    return bayesrl.Trials.from_table(pd.DataFrame(columns))


@bayesrl.learning_rule(start=lambda p, trial: trial.action("A"))
def steady(value, trial, p):
    return value


def clean(rule, **settings):
    settings = {"fixed": {"contamination": 0}, "time_unit": "s", "reward_scale": 1} | settings
    return bayesrl.get_model(steady, choice_rule=rule, **settings)


def test_the_diffusion_is_accurate_from_a_millisecond_to_half_a_minute():
    waits, rng = np.geomspace(1e-3, 30, 25), np.random.default_rng(2)
    model = clean("ddm", fixed={"contamination": 0, "start_bias": None})
    points = rng.uniform([0, 0.5, 0.1, -0.45], [8, 5, 0.1, 0.45], (12, 4))
    for choice, sign in (("A", 1), ("B", -1)):
        likelihood = Likelihood(fixed_values("A|B", choice, 0.1 + waits), model)
        expected = [
            [oracles.log_wiener(t, sign * v, a, 0.5 + sign * z) for v, a, _, z in points]
            for t in waits
        ]
        np.testing.assert_allclose(likelihood.pointwise(0, points), expected, rtol=0, atol=1e-8)
        np.testing.assert_allclose(likelihood.total(0, points), np.sum(expected, 0), rtol=1e-11)


def test_the_race_is_accurate_from_a_millisecond_to_half_a_minute():
    waits, rng = np.geomspace(1e-3, 30, 15), np.random.default_rng(3)
    points = rng.uniform([0, 0.2, 0.2, 0.05, 0.1], [8, 5, 3, 3, 0.1], (8, 5))
    for choice, values in (("A", [2, -1, -1]), ("B", [-1, 2, -1])):
        found = Likelihood(fixed_values("A|B|C", choice, 0.1 + waits), clean("lba"))
        expected = [
            [
                oracles.log_race(t, v0 + v * np.array(values) / 3, [gap] * 3, spread)
                for v, v0, gap, spread, _ in points
            ]
            for t in waits
        ]
        np.testing.assert_allclose(found.pointwise(0, points), expected, rtol=1e-13, atol=1e-7)


@pytest.mark.parametrize("one_step", [False, True])
@pytest.mark.parametrize(
    ("rule", "offer", "deadline"),
    [("ddm", "A|B", None), ("ddm", "A|B", 0.8), ("lba", "A|B|C", None)],
)
def test_simulated_choices_and_times_follow_the_density(rule, offer, deadline, one_step):
    model = clean(rule, fixed={"start_bias": -0.15}, deadline=deadline, longest_time=3)
    values, n = {p.name: VALUES[rule][p.name] for p in model.free} | {"drift": 1}, 10_000
    design, point = fixed_values(offer, "A", np.full(n, 0.5)), np.array([[*values.values()]])
    if one_step:
        likelihood, rng = Likelihood(design, model), np.random.default_rng(1)
        choice, shares = likelihood.drawn_choices(0, point, rng)
        choice, times = choice[:, 0], likelihood.drawn_times(0, point, choice, shares, rng)[:, 0]
    else:
        task = bayesrl.Task(dict.fromkeys("ABC", 0.5), [bayesrl.Phase("all", 1)])
        played = bayesrl.simulate(design, model, values, task=task, seed=1)
        choice, times = played.choice, played.table["rt"].to_numpy()
    grid = np.geomspace(1e-6, deadline or 1e5, 20_001).clip(0, deadline)
    below, places = 0, np.empty(n)
    for i, option in enumerate(offer.split("|")):
        density = Likelihood(fixed_values(offer, option, grid), model).pointwise(0, point)[:, 0]
        mass = cumulative_simpson(np.exp(density), x=grid, initial=0)
        places[choice == i] = below + np.interp(times[choice == i], grid, mass)
        below += mass[-1]
    assert below == pytest.approx(1, abs=2e-4)
    assert kstest(places, "uniform").pvalue > 0.001


@every_rule
def test_a_drawn_time_is_the_quantile_of_its_random_number(rule):
    class Even:
        def random(self, shape):
            return quantiles[:, None]

    model, quantiles = clean(rule), np.linspace(0.001, 0.999, 200)
    grid = 0.25 + np.geomspace(1e-4, 1e6, 40_001)
    for drift in (0.1, 3, 12):
        values = VALUES[rule] | {"drift": drift}
        point = np.array([[values[p.name] for p in model.free]], float)
        likelihood = Likelihood(fixed_values("A|B", "A", np.ones(200)), model)
        shares, made = likelihood.probabilities(0, point), np.zeros((200, 1), int)
        times = likelihood.drawn_times(0, point, made, shares, Even())[:, 0]
        density = Likelihood(fixed_values("A|B", "A", grid), model).pointwise(0, point)[:, 0]
        mass = cumulative_simpson(np.exp(density), x=grid, initial=0)
        assert mass[-1] == pytest.approx(shares[0, 0, 0], abs=1e-6)
        np.testing.assert_allclose(np.interp(times, grid, mass / mass[-1]), quantiles, atol=1e-4)


@every_rule
def test_it_combines_with_every_learning_rule(rule):
    for name in bayesrl.list_models():
        model = bayesrl.get_model(f"{name}+{rule}")
        assert {"threshold", "non_decision"} <= {p.name for p in model.free}
    played = bayesrl.simulate("two_step", f"two_step+{rule}", n_subjects=1, seed=1)
    assert np.isfinite(bayesrl.log_likelihood(played, played.model, played.parameters)).all()
    assert {"drift", f"{rule}_drift"} <= {p.name for p in bayesrl.get_model(f"kalman+{rule}").free}


def test_a_users_own_race_of_exponentials():
    @bayesrl.timed_choice_rule(
        Parameter("rate", 0, None),
        earliest=lambda *_: 0,
        typical=lambda value, trial, p: 1 / p.rate,
    )
    def poisson(value, trial, p):
        rate = p.rate * (1 + value)
        return log(rate) - trial.time * total(rate, trial.offered)

    model = bayesrl.get_model(steady, choice_rule=poisson, reward_scale=1)
    trials = fixed_values("A|B", ["A", "B", "A"], [0.5, 0.25, np.nan])
    expected = np.log(4) - 3 + np.log(2) - 1.5 + np.log(2 / 3)
    assert bayesrl.log_likelihood(trials, model, {"rate": 2}).item() == pytest.approx(expected)
    with pytest.raises(bayesrl.ModelError, match="which poisson would ignore"):
        bayesrl.get_model(model, perseveration=True)


@pytest.mark.parametrize("code", [0, 1.5])
def test_a_withheld_response_has_no_time_however_it_is_written(code):
    model = bayesrl.get_model("go_nogo+ddm", fixed={"drift": 1})
    played = bayesrl.simulate("go_nogo", model, n_subjects=2, seed=1)
    table, given = played.to_frame(), (played.model, played.parameters)
    blank, coded = (
        table.assign(rt=table["rt"].mask(table["choice"] == "nogo", x)) for x in (np.nan, code)
    )
    assert bayesrl.log_likelihood(coded, *given).equals(bayesrl.log_likelihood(blank, *given))
    again = bayesrl.simulate(coded, *given, task="go_nogo", seed=2).table
    assert again["rt"].isna().equals(again["choice"] == "nogo")


def test_one_time_for_two_stages_is_refused():
    played = bayesrl.simulate("two_step", "two_step+ddm", n_subjects=1, seed=1)
    same = played.with_columns(rt=played.table["rt"].to_numpy()[::2].repeat(2))
    with pytest.raises(bayesrl.DataError, match="rt1 and rt2"):
        bayesrl.log_likelihood(same, played.model, played.parameters)


def test_a_timed_rule_must_read_the_time():
    parts = dict.fromkeys(["earliest", "typical"], lambda *_: 1)
    with pytest.raises(bayesrl.ModelError, match=r"never uses trial\.time"):
        bayesrl.timed_choice_rule(**parts)(lambda value, trial, p: log_wiener(1, value, 1))
    with pytest.raises(bayesrl.ModelError, match="only the parameters"):
        bayesrl.timed_choice_rule(**parts, lapse=lambda value, *_: where(value, 0.1, 0))(
            lambda value, trial, p: -trial.time
        )


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t.drop(columns="rt"), {}, "these trials have none"),
        (lambda t: t.drop(columns="rt"), {"time_unit": "s"}, "these trials have none"),
        (lambda t: t.assign(rt=t["rt"].mask(t.index == 3, -0.2)), {}, r"row 4 .*'-0.2'.*blank"),
        (lambda t: t.assign(rt=t["rt"].astype(object).mask(t.index == 3, "slow")), {}, "'slow'"),
        (lambda t: t.assign(rt=t["rt"] * 50), {}, "unit is not evident.*time_unit"),
        (lambda t: t.assign(rt=0.0), {"time_unit": "s"}, "these trials have none"),
        (lambda t: t, {"deadline": 3}, "row 4 .*past the deadline of 3 s"),
        (lambda t: t, {"deadline": 3000}, "must be in seconds"),
        (lambda t: t.assign(offered="A|B|C"), {}, "between two options"),
        (lambda t: t.rename(columns={"rt": "RT (ms)"}).assign(latency=1), {}, "could each be"),
        (
            lambda t: pd.concat([t, t.assign(subject=2, rt=t["rt"] * 1000)]),
            {},
            "seconds for subject 1, and in milliseconds for subject 2",
        ),
    ],
)
def test_times_that_cannot_be_used_are_refused(change, settings, message):
    trials = bayesrl.Trials.from_table(change(awkward("ddm")))
    with pytest.raises(bayesrl.BayesrlError, match=message):
        bayesrl.log_likelihood(trials, everything("ddm", **settings), VALUES["ddm"])


@pytest.mark.parametrize(("column", "factor"), [("RT", 1), ("rt", 1000), ("Reaction time", 1000)])
def test_the_unit_and_the_spelling_change_nothing(column, factor):
    table = awkward("ddm")
    expected = plain_loop("ddm", table, VALUES["ddm"]).sum()
    table[column] = table.pop("rt") * factor
    found = bayesrl.log_likelihood(table, everything("ddm"), VALUES["ddm"])
    assert found.item() == pytest.approx(expected, abs=1e-6)
