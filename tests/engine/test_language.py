"""Each part of the model language against a plain loop, in every place where a rule runs."""

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.special import softmax

import bayesrl
from bayesrl import Parameter, choice_rule, learning_rule, maths
from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.scan import scan_log_likelihood
from bayesrl.inference.hierarchy import build_hierarchy
from bayesrl.models.delta import ALPHA, delta
from tests.models.loops import Delta, log_probabilities, options_of
from tests.oracles import irregular_table, passing_options_table
from tests.simulation.playing import assert_choices_follow_the_likelihood, paying_task

START, SCALE = 1.0, 4.0
WEIGHT = Parameter("weight", None, None)


def rich_table():
    """Two states with three actions, offered in any number and order, and columns of every kind."""
    rng = np.random.default_rng(0)
    table = irregular_table(rng, [16, 1, 13], n_options=3)
    n, shown = len(table), table["reward"].notna()
    gain, loss = rng.integers(5, size=(2, n))
    table = table.assign(
        state=rng.choice(["x", "y"], n),
        mood=rng.normal(size=n),
        light=rng.choice(["Red", "green"], n),
        gain=np.where(shown, gain, np.nan),
        loss=np.where(shown, -loss, np.nan),
        reward=np.where(shown, gain - loss, np.nan),
    )
    for action in "ABC":
        table[f"stake_{action}"] = rng.random(n)
        table[f"reward_{action}"] = np.where(rng.random(n) < 0.4, rng.normal(0, 3, n), np.nan)
    return table


TABLE = rich_table()
TRIALS = bayesrl.Trials.from_table(TABLE)


@learning_rule(
    ALPHA,
    WEIGHT,
    start={"q": 0, "here": 0.2, "anywhere": 0.1},
    scope={"here": "state", "anywhere": "learner"},
    value=lambda s, trial, p: s.q * (1 + p.weight * s.here + s.anywhere),
)
def scopes(s, trial, p):
    return {
        "q": delta(s.q, trial, p),
        "here": 0.9 * s.here + trial.chosen * (trial.reward - s.q),
        "anywhere": s.anywhere + p.alpha * (s.q - s.anywhere),
    }


class Scopes(Delta):
    def __init__(self, n, start, p):
        super().__init__(n, 0, p)
        self.here, self.anywhere = {"x": 0.2, "y": 0.2}, 0.1

    def logits(self, offered):
        factor = 1 + self.p.weight * self.here[self.row["state"]] + self.anywhere
        return super().logits(offered) * factor

    def learn(self, j, r, *rest):
        self.here = {state: 0.9 * value for state, value in self.here.items()}
        self.here[self.row["state"]] += r - self.v[j]
        self.anywhere += self.p.alpha * (self.v[j] - self.anywhere)
        super().learn(j, r, *rest)


def pull(value, trial, p):
    own = trial.action("B") * trial.column("mood") + trial.state("y") * trial.position
    lit = trial.has("light", "red") * trial.option_column("stake")
    return p.weight * (own + lit) + trial.by_position(0.3, -0.4)


@learning_rule(
    ALPHA,
    WEIGHT,
    start=lambda p, trial: p.weight * trial.action("C") + trial.option_column("stake"),
    bias=pull,
)
def columns(value, trial, p):
    rate = p.alpha / (1 + maths.of_chosen(trial.position + trial.action("A")))
    target = trial.reward * trial.option_column("stake")
    return value + rate * trial.offered * (trial.chosen * target - value)


class Columns(Delta):
    def __init__(self, n, start, p):
        super().__init__(n, np.nan, p)

    def logits(self, offered):
        row, p = self.row, self.p
        for position, i in enumerate(offered):
            state, action = self.options[i]
            stake = row[f"stake_{action}"]
            if np.isnan(self.v[i]):
                self.v[i] = stake + (p.weight if action == "C" else 0)
            own = row["mood"] * (action == "B") + position * (state == "y")
            self.pull[i] = p.weight * (own + stake * (row["light"] == "Red"))
            self.pull[i] += [0.3 + p.side_bias, -0.4, 0][position]
        return super().logits(offered)

    def learn(self, j, r, offered, shown):
        action = self.row["choice"]
        rate = self.p.alpha / (1 + offered.index(j) + (action == "A"))
        self.v[offered] *= 1 - rate
        self.v[j] += rate * r * self.row[f"stake_{action}"]


@learning_rule(
    ALPHA,
    WEIGHT,
    value=lambda v, trial, p: (
        maths.softmax(p.weight * v)
        + maths.softmax(v, trial.in_state) * maths.total(v)
        + v * maths.largest(v, trial.offered)
    ),
)
def reductions(value, trial, p):
    seen = maths.mean(trial.outcome, trial.shown) + maths.smallest(trial.outcome, trial.shown)
    others = maths.largest(value, trial.offered & ~trial.chosen) + maths.smallest(value) / 2
    spread = maths.mean(abs(value - maths.mean(value)), trial.in_state)
    moved = value + p.alpha * trial.chosen * (seen - others / 3 - value)
    return moved - trial.in_state * spread / 10 + maths.total(trial.shown, trial.offered) / 50


class Reductions(Delta):
    def here(self):
        return [i for i, (state, _) in enumerate(self.options) if state == self.row["state"]]

    def logits(self, offered):
        v, values = self.v, self.v * self.v[offered].max()
        values[offered] += softmax(self.p.weight * v[offered])
        values[self.here()] += softmax(v[self.here()]) * v.sum()
        return (3**self.p.c - 1) * values

    def learn(self, j, r, offered, shown):
        v, outcomes = self.v.copy(), list(shown.values())
        others = max((v[i] for i in offered if i != j), default=0) + v.min() / 2
        self.v[j] += self.p.alpha * (np.mean(outcomes) + min(outcomes) - others / 3 - v[j])
        self.v[self.here()] -= abs(v - v.mean())[self.here()].mean() / 10
        self.v += len(shown.keys() & offered) / 50


@learning_rule(ALPHA, Parameter("aversion", 0, None))
def gains(value, trial, p):
    return delta(value, trial.replace(reward=trial.gain - p.aversion * trial.loss), p)


@choice_rule(Parameter("power", 0, None))
def luce(value, trial, p):
    return (1 + value**2 + trial.action("A")) ** p.power


class Gains(Delta):
    def logits(self, offered):
        return self.p.power * np.log(1 + self.v**2 + [x == "A" for _, x in self.options])

    def learn(self, j, r, *rest):
        super().learn(j, (self.row["gain"] + self.p.aversion * self.row["loss"]) / SCALE, *rest)


CASES = {
    "scopes": (scopes, {}, Scopes),
    "columns": (columns, {"side_bias": True}, Columns),
    "reductions": (reductions, {}, Reductions),
    "gains": (gains, {"choice_rule": luce}, Gains),
}
every_case = pytest.mark.parametrize("case", CASES)


def set_up(case):
    """Give the model, and a row of its parameters for each subject."""
    rule, settings, _ = CASES[case]
    model = bayesrl.get_model(rule, initial_value=START, reward_scale=SCALE, **settings)
    shares = np.random.default_rng(1).uniform(0.1, 0.4, (len(model.free), TRIALS.n_subjects))
    values = {p.name: p.from_unit(share) for p, share in zip(model.free, shares, strict=True)}
    return model, pd.DataFrame(values)


def by_loop(case, values, table=TABLE):
    return [
        log_probabilities(CASES[case][2], rows, options_of(TABLE), START, SCALE, point)
        for (_, rows), point in zip(
            table.groupby("subject"), values.to_dict("records"), strict=True
        )
    ]


@every_case
def test_the_compiled_likelihood_and_latents(case):
    model, values = set_up(case)
    likelihood = Likelihood(TRIALS, model)
    for s, expected in enumerate(by_loop(case, values)):
        point, choice = values.to_numpy()[[s]], TRIALS.choice[TRIALS.rows(s)]
        assert likelihood.total(s, point)[0] == pytest.approx(expected.sum(), abs=1e-10)
        shares = likelihood.latents(s, point)[np.arange(len(choice)), 6 + choice, 0]
        np.testing.assert_allclose(np.log(shares[choice >= 0]), expected[choice >= 0], atol=1e-10)


@every_case
def test_the_scan_and_its_gradient(case):
    model, values = set_up(case)
    inputs = [pt.vector() for _ in values]
    with pytensor.config.change_flags(mode=pytensor.compile.Mode(linker="py", optimizer=None)):
        totals = scan_log_likelihood(Likelihood(TRIALS, model), inputs).sum(axis=0)
        function = pytensor.function(inputs, [totals, *pt.grad(totals.sum(), inputs)])
        found, *slopes = function(*values.to_numpy().T)

    def expected(values):
        return np.array([own.sum() for own in by_loop(case, values)])

    np.testing.assert_allclose(found, expected(values), rtol=0, atol=1e-10)
    for slope, step in zip(slopes, 1e-6 * np.eye(len(inputs)), strict=True):
        difference = (expected(values + step) - expected(values - step)) / 2e-6
        np.testing.assert_allclose(slope, difference, rtol=1e-5, atol=1e-6)


@every_case
def test_simulation(case):
    model, values = set_up(case)
    design = bayesrl.Trials.from_table(
        pd.concat([TABLE] * 10).sort_values("subject", kind="stable")
    )
    played = assert_choices_follow_the_likelihood(design, model, values, paying_task(TRIALS))
    np.testing.assert_array_equal(played.placed_options, design.placed_options)
    assert played.gain is not None


def test_without_their_columns_gain_and_loss_are_the_two_sides_of_the_reward():
    model, values = set_up("gains")
    trials = bayesrl.Trials.from_table(TABLE.drop(columns=["gain", "loss"]))
    sides = TABLE.assign(gain=TABLE["reward"].clip(lower=0), loss=TABLE["reward"].clip(upper=0))
    found = bayesrl.log_likelihood(trials, model, values.set_axis(trials.subjects))
    np.testing.assert_allclose(
        found, [x.sum() for x in by_loop("gains", values, sides)], atol=1e-10
    )


def test_a_missed_trials_blank_is_not_counted_among_the_states():
    rows = [(1, "x", "A"), (1, "y", "B"), (2, "y", "A"), (2, None, None), (2, "y", "B")]
    table = pd.DataFrame(rows, columns=["episode", "state", "choice"]).assign(subject=1, reward=0)
    rule = learning_rule(value=lambda v, trial, p: trial.n_states)(lambda v, trial, p: v)
    likelihood = Likelihood(bayesrl.Trials.from_table(table), bayesrl.get_model(rule))
    assert list(likelihood.latents(0, np.ones((1, 1)))[:, 0, 0]) == [2, 2, 1, 1, 1]


def test_a_sum_over_all_options_counts_those_out_of_play():
    @learning_rule(ALPHA, without_feedback=True)
    def centred(value, trial, p):
        others = maths.total(value, trial.feedback) / trial.n_options
        seen = trial.replace(chosen=trial.chosen * trial.feedback, reward=trial.reward - others)
        return delta(value, seen, p)

    class Centred(Delta):
        def learn(self, j, r, *rest):
            super().learn(j, r - self.v.mean(), *rest)

    table, point = passing_options_table(np.random.default_rng(0), [150]), {"alpha": 0.4, "c": 1}
    model = bayesrl.get_model(centred, initial_value=START, reward_scale=SCALE)
    expected = log_probabilities(Centred, table, options_of(table), START, SCALE, point).sum()
    found = bayesrl.log_likelihood(bayesrl.Trials.from_table(table), model, point)
    assert found.iloc[0] == pytest.approx(expected, abs=1e-9)


def test_a_choice_rule_may_give_log_weights():
    @choice_rule(Parameter("beta", 0, None), log_weight=True)
    def boltzmann(value, trial, p):
        return p.beta * value

    own = bayesrl.get_model("delta", choice_rule=boltzmann)
    found = bayesrl.log_likelihood(TRIALS, own, {"alpha": 0.3, "beta": 2})
    expected = bayesrl.log_likelihood(TRIALS, "delta", {"alpha": 0.3, "c": 1})
    np.testing.assert_allclose(found, expected, rtol=1e-12)


OWN_FILE = """
from bayesrl import Parameter, choice_rule, learning_rule
from bayesrl.maths import mean

@learning_rule(
    Parameter("weight", None, None),
    start=lambda p, trial: {"q": trial.action("C"), "here": 0},
    scope={"here": "state"},
    value=lambda s, trial, p: s.q - s.here + mean(s.q, trial.offered),
    bias=lambda s, trial, p: p.weight * trial.has("light", "red") * trial.option_column("stake"),
)
def mine(s, trial, p):
    return {"q": s.q + trial.chosen * (trial.reward - s.q) / 2, "here": trial.gain}

@choice_rule(Parameter("power", 0, None))
def luce(value, trial, p):
    return (1 + value**2) ** p.power
"""


def test_a_saved_fit_opens_without_the_files_of_its_rules(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(OWN_FILE)
    fit = bayesrl.fit(TRIALS, bayesrl.get_model(path, choice_rule=path, side_bias=True), seed=1)
    fit.save(tmp_path / "fit.nc")
    path.unlink()
    loaded = bayesrl.load_fit(tmp_path / "fit.nc")
    assert loaded.model.rule.function is None and str(loaded.model) == str(fit.model)
    assert (loaded.trials.pairs, loaded.trials.fingerprint) == (TRIALS.pairs, TRIALS.fingerprint)
    pd.testing.assert_frame_equal(bayesrl.latents(loaded, 20), bayesrl.latents(fit, 20))
    # The group's median is its mean on the link's scale, mapped back.
    posterior, summary = loaded.posterior, loaded.summary()["mean"]
    assert summary["group_power"] == pytest.approx(np.exp(posterior["mu_power"].values).mean())
    assert summary["group_weight"] == pytest.approx(posterior["mu_weight"].values.mean())


def test_the_sampled_likelihood_applies_each_link():
    model = bayesrl.get_model(set_up("gains")[0], ranges={"aversion": (1, None)}, side_bias=True)
    z = np.array([[0.0, -0.5, -1.5, 0.4]])
    natural = np.array([[0.5, 1 + np.exp(-0.5), -1.5, np.exp(0.4)]])
    found = build_hierarchy(TRIALS, model).likelihood().total(0, z)
    np.testing.assert_allclose(found, Likelihood(TRIALS, model).total(0, natural), rtol=1e-12)
    np.testing.assert_allclose(model.from_links(z), natural)


def biased(bias):
    return learning_rule(ALPHA, bias=lambda value, trial, p: bias(trial))(delta.function)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: biased(lambda t: t.column("mod")), "missing column 'mod'. Did you mean 'mood'"),
        (lambda: biased(lambda t: t.column("light")), r'on row 1 .* trial.has\("light"'),
        (lambda: biased(lambda t: t.column("reward")), "stale in a simulation. Use trial.reward"),
        (lambda: biased(lambda t: t.column("reward_A")), "stale in a simulation"),
        (lambda: biased(lambda t: t.option_column("reward")), "Use trial.outcome"),
        (lambda: biased(lambda t: t.has("light", "blue")), "column light for the value 'blue'"),
        (lambda: biased(lambda t: t.has("light")), r'as in trial.has\("valence", "gain"\)'),
        (lambda: biased(lambda t: t.option_column("price")), "missing column 'price_"),
        (lambda: biased(lambda t: t.action("go")), "needs the action 'go'"),
        (lambda: biased(lambda t: t.state("z")), "needs the state 'z'"),
        (lambda: biased(lambda t: t.chosen), "trial.chosen does not exist"),
        (lambda: biased(lambda t: maths.of_chosen(t.position)), "come before the choice"),
        (lambda: learning_rule(ALPHA, scope={"value": "stat"})(delta.function), "mean 'state'"),
        (lambda: learning_rule(ALPHA, scope={"v": "state"})(delta.function), "variable 'v'"),
        (lambda: learning_rule(start=lambda p: maths.total(1))(lambda v, t, p: v), "combine"),
        (lambda: choice_rule(WEIGHT)(lambda v, t, p: v), "never uses its parameter 'weight'"),
        (lambda: choice_rule()(lambda v, t, p: maths.of_chosen(v)), "before the choice"),
        (lambda: choice_rule()(lambda v: v), "takes three arguments"),
        (lambda: "hgf", "between two options, but these offer 3"),
        (lambda: "two_step", "needs two stages"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(bayesrl.BayesrlError, match=message):
        Likelihood(TRIALS, bayesrl.get_model(make()))
