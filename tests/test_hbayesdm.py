"""The calls in docs/hbayesdm.md, against plain loops of hBayesDM's equations on simulated data."""

import re
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import bayesrl
from tests.timed_oracles import wiener_density

PAGE = Path(__file__).parents[1] / "docs" / "hbayesdm.md"
SUBJECTS, TRIALS = 2, 60


@pytest.fixture(scope="module")
def models():
    text = PAGE.read_text("utf-8").partition("\n## Priors")[0]
    script, variables = "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M)), {}
    exec(script, variables)
    return variables["models"]


def simulated(task):
    """Random play, in the columns of hBayesDM's files."""
    rng, n = np.random.default_rng(1), SUBJECTS * TRIALS

    def any_of(*values):
        return rng.choice(values, n)

    two, four, binary = any_of(1, 2), any_of(1, 2, 3, 4), any_of(0, 1)
    trial = np.arange(n) % TRIALS + 1
    columns = {
        "signs": {"choice": two, "outcome": any_of(-1, 1)},
        "blocks": {"choice": two, "outcome": any_of(-1, 1), "block": (trial - 1) // 20},
        "points": {"choice": four, "outcome": rng.integers(20, 80, n)},
        "mixed": {"choice": four, "gain": binary, "loss": any_of(0, -1)},
        "igt": {"choice": four, "gain": any_of(50, 100), "loss": any_of(0, 0, -50, -250)},
        "pst": {"type": any_of(12, 34, 56), "choice": two - 1, "reward": binary},
        "pstRT": {
            "iter": (trial - 1) // 3 + 1,
            "cond": (trial - 1) % 3 + 1,
            "prob": 0.8,
            "choice": two,
            "RT": 0.3 + rng.gamma(2, 0.4, n),
            "feedback": binary,
        },
        "gng": {"cue": four, "keyPressed": binary, "outcome": any_of(-1, 0, 1)},
        "ts": {"level1_choice": two, "level2_choice": four, "reward": binary},
        "alt": {
            "choice": two,
            "outcome": binary,
            "bluePunish": rng.integers(1, 99, n),
            "orangePunish": rng.integers(1, 99, n),
        },
        "hgf": {"trialNum": trial, "u": binary, "y": np.where(trial % 17, two - 1, -1)},
    }[task]
    return pd.DataFrame({"subjID": np.arange(n) // TRIALS + 1, **columns})


# Each loop takes one person's rows and hBayesDM's parameters, and yields each choice's probability.


def net(row):
    return row.outcome if hasattr(row, "outcome") else row.gain - abs(row.loss)


def n_arms(rows):
    return max(row.choice for row in rows)


def delta(rows, p):
    q = np.zeros(n_arms(rows))
    for row in rows:
        c = row.choice - 1
        yield softmax(p.tau * q)[c]
        q[c] += p.A * (net(row) - q[c])


def kalman(rows, p):
    mean, variance = np.full(4, p.mu0), np.full(4, p.sigma0**2)
    for row in rows:
        c = row.choice - 1
        yield softmax(p.beta * mean)[c]
        gain = variance[c] / (variance[c] + 16)
        mean[c] += gain * (net(row) - mean[c])
        variance[c] *= 1 - gain
        mean, variance = p.lam * mean + (1 - p.lam) * p.theta, p.lam**2 * variance + p.sigmaD**2


def gains_and_losses(rows, p):
    good, bad = np.zeros(4), np.zeros(4)
    for row in rows:
        c = row.choice - 1
        yield (1 - p.xi) * softmax(good + bad)[c] + p.xi / 4
        own = (
            good[c] + p.Arew * (p.R * row.gain - good[c]),
            bad[c] + p.Apun * (-p.P * abs(row.loss) - bad[c]),
        )
        good, bad = good * (1 - getattr(p, "d", p.Arew)), bad * (1 - getattr(p, "d", p.Apun))
        good[c], bad[c] = own


def prospect(rows, p):
    value, pull = np.zeros(4), np.zeros(4)
    for row in rows:
        c, x = row.choice - 1, net(row) / 100
        yield softmax((3**p.cons - 1) * (p.w * value + (1 - p.w) * pull))[c]
        utility = x**p.alpha if x >= 0 else -p.lam * (-x) ** p.alpha
        if p.decays:
            value *= p.A
        value[c] += utility if p.decays else p.A * (utility - value[c])
        pull *= p.K
        pull[c] += p.epP if x >= 0 else p.epN


def orl(rows, p):
    value, frequency, recent = np.zeros((3, 4))
    for row in rows:
        c, x = row.choice - 1, net(row) / 100
        yield softmax(value + p.betaF * frequency + p.betaP * recent)[c]
        own, others = (p.Arew, p.Apun) if x >= 0 else (p.Apun, p.Arew)
        value[c] += own * (x - value[c])
        for deck in range(4):
            rate, target = (own, np.sign(x)) if deck == c else (others, -np.sign(x) / 3)
            frequency[deck] += rate * (target - frequency[deck])
        recent[c] = 1
        recent /= 3**p.K


def ewa(rows, p):
    q, n = np.zeros((2, 2))
    for row in rows:
        c = row.choice - 1
        yield softmax(p.beta * q)[c]
        q[c] = (p.phi * n[c] * q[c] + row.outcome) / (p.rho * n[c] + 1)
        n[c] = p.rho * n[c] + 1


def reward_or_punishment(rows, p):
    values = defaultdict(lambda: np.zeros(2))
    for row in rows:
        q, c = values[getattr(row, "block", 0)], row.choice - 1
        yield softmax(p.beta * q)[c]
        q[c] += (p.Arew if row.outcome > 0 else p.Apun) * (row.outcome - q[c])


def fictitious(rows, p):
    values = defaultdict(lambda: np.zeros(2))
    for row in rows:
        q, c = values[getattr(row, "block", 0)], row.choice - 1
        first = expit(p.beta * (q[0] - q[1] - p.alpha))
        yield (first, 1 - first)[c]
        eta = p.eta_pos if row.outcome >= q[c] else p.eta_neg
        q[c] += eta * (row.outcome - q[c])
        q[1 - c] += eta * (-row.outcome - q[1 - c])


def selection(rows, p):
    q = np.zeros(7)
    for row in rows:
        c, other = divmod(row.type, 10)[:: 1 if row.choice else -1]
        yield expit(p.beta * (q[c] - q[other]))
        q[c] += (p.alpha_pos if row.reward >= q[c] else p.alpha_neg) * (row.reward - q[c])


def diffusion(rows, p):
    q = np.full((4, 2), 0.5)
    for row in rows:
        pair, c = q[row.cond], row.choice - 1
        drift, a = p.v * (pair[0] - pair[1]) + p.d, p.a * (row.iter / 10) ** p.bp
        yield wiener_density(row.RT - p.tau, -drift if c else drift, a)
        pair[c] += (p.alpha_pos if row.feedback > pair[c] else p.alpha_neg) * (
            row.feedback - pair[c]
        )


def go_nogo(rows, p):
    q, v = np.zeros((5, 2)), np.zeros(5)
    for row in rows:
        s, went = row.cue, row.keyPressed
        go = (1 - p.xi) * expit(q[s, 1] - q[s, 0] + p.b + p.pi * v[s]) + p.xi / 2
        yield go if went else 1 - go
        felt = row.outcome * (p.rhoRew if row.outcome >= 0 else p.rhoPun)
        v[s] += p.ep * (felt - v[s])
        q[s, went] += p.ep * (felt - q[s, went])


def two_step(rows, p):
    first, second, last = np.zeros(2), np.zeros((2, 2)), np.zeros(2)
    for row in rows:
        c, (state, k) = row.level1_choice - 1, divmod(row.level2_choice - 1, 2)
        plan = np.array([[0.7, 0.3], [0.3, 0.7]]) @ second.max(axis=1)
        yield softmax(p.beta1 * (p.w * plan + (1 - p.w) * first) + p.pi * last)[c]
        first[c] += p.a1 * (second[state, k] - first[c])
        yield softmax(p.beta2 * second[state])[k]
        second[state, k] += p.a2 * (row.reward - second[state, k])
        first[c] += p.lam * p.a1 * (row.reward - second[state, k])
        last = np.eye(2)[c]


def stretched(chance, p):
    return np.clip(p.gamma * (chance - 0.5) + 0.5, 0, 1)


def alt_delta(rows, p):
    blue = 0.5
    for row in rows:
        loss = stretched(np.array([blue, 1 - blue]), p) * (row.bluePunish, row.orangePunish)
        yield softmax(-p.beta * loss)[row.choice - 1]
        blue += p.A * (row.outcome - blue)


def alt_gamma(rows, p):
    chance, loss = np.zeros((2, 2))
    for row in rows:
        c = row.choice - 1
        yield softmax(-p.beta * loss)[c]
        chance[c] += p.A * (row.outcome - chance[c])
        loss[c] = stretched(chance[c], p) * (row.bluePunish, row.orangePunish)[c]


def hgf(rows, p):
    m2, m3, v2, v3, earlier = 0.5, 1.0, 0.1, 1.0, None
    for row in (row for row in rows if row.y >= 0):
        belief, drift = expit(m2), np.exp(p.kappa * m3 + p.omega2)
        if (q := belief if p.input_first else earlier) is not None:
            one = q**p.zeta / (q**p.zeta + (1 - q) ** p.zeta)
            yield one if row.y else 1 - one
        h2, h3 = v2 + drift, v3 + np.exp(p.omega3)
        v2 = 1 / (1 / h2 + belief * (1 - belief))
        step = v2 * (row.u - belief)
        w, d = drift / h2, (v2 + step**2) / h2 - 1
        v3 = 1 / (1 / h3 + p.kappa**2 * w * (w + (2 * w - 1) * d) / 2)
        m2, m3, earlier = m2 + step, m3 + v3 * p.kappa * w * d / 2, belief


# A case is a task, a loop, hBayesDM's parameters and ours. Ours that a model fixes go unused.
CASES = {}


def add(names, task, loop, theirs, ours):
    CASES.update(dict.fromkeys(names.split(), (task, loop, theirs, ours)))


for name, task in {"bandit2arm_delta": "signs", "banditNarm_delta": "mixed"}.items():
    add(name, task, delta, {"A": 0.3, "tau": 2}, {"alpha": 0.3, "beta": 2})
for name, task in {"bandit4arm2": "points", "banditNarm": "mixed"}.items():
    add(
        f"{name}_kalman_filter",
        task,
        kalman,
        {"lam": 0.9, "theta": 45, "beta": 0.1, "mu0": 60.0, "sigma0": 6.0, "sigmaD": 3},
        {"persistence": 0.9, "centre": -15, "beta": 0.1, "initial_value": 60}
        | {"prior_sd": 1.5, "drift": 0.75},
    )
for name, changed in {
    "lapse": {},
    "4par": {"xi": 0},
    "2par_lapse": {"R": 1, "P": 1},
    "singleA_lapse": {"Apun": 0.3},
    "lapse_decay": {"d": 0.15},
}.items():
    add(
        f"bandit4arm_{name} banditNarm_{name}",
        "mixed",
        gains_and_losses,
        {"Arew": 0.3, "Apun": 0.5, "R": 4, "P": 3, "xi": 0.1} | changed,
        {"alpha_reward": 0.3, "alpha_punishment": 0.5, "reward": 4, "punishment": 3}
        | {"lapse": 0.1, "forgetting": 0.15},
    )
for name, w in {"pvl_delta": 1, "pvl_decay": 1, "vpp": 0.25}.items():
    add(
        f"igt_{name}",
        "igt",
        prospect,
        {"A": 0.3, "alpha": 0.6, "cons": 1, "lam": 1.5, "K": 0.4, "epP": 0.8, "epN": -0.6}
        | {"w": w, "decays": name == "pvl_decay"},
        {"alpha": 0.3, "decay": 0.3, "shape": 0.6, "c": np.log(2 * w + 1) / np.log(3)}
        | {"loss_aversion": 1.5, "persistence": 0.4, "stay_gain": 1.2, "stay_loss": -0.9},
    )
add(
    "igt_orl",
    "igt",
    orl,
    {"Arew": 0.3, "Apun": 0.1, "K": 0.5, "betaF": 1.5, "betaP": -1},
    {"alpha_reward": 0.3, "alpha_punishment": 0.1, "k": 0.5}
    | {"beta_frequency": 1.5, "beta_perseverance": -1},
)
add("prl_ewa", "signs", ewa, *[{"phi": 0.7, "rho": 0.4, "beta": 2}] * 2)
RATES = {"alpha": 0.3, "alpha_gain": 0.3, "alpha_loss": 0.6, "beta": 2}
for name, task in {"prl_rp": "signs", "prl_rp_multipleB": "blocks"}.items():
    add(name, task, reward_or_punishment, {"Arew": 0.3, "Apun": 0.6, "beta": 2}, RATES)
for end in ("", "_multipleB", "_woa", "_rp", "_rp_woa"):
    add(
        f"prl_fictitious{end}",
        "blocks" if end == "_multipleB" else "signs",
        fictitious,
        {"eta_pos": 0.3, "eta_neg": 0.6 if "rp" in end else 0.3, "beta": 2}
        | {"alpha": 0 if "woa" in end else 0.2},
        RATES | {"indecision": 0.2},
    )
for name, rate in {"pst_Q": 0.3, "pst_gainloss_Q": 0.6}.items():
    add(name, "pst", selection, {"alpha_pos": 0.3, "alpha_neg": rate, "beta": 2}, RATES)
for name, changed in {
    "rlddm1": {"alpha_neg": 0.3},
    "rlddm6": {"bp": -0.2},
    "ddm": {"v": 0, "d": 1},
}.items():
    theirs = {"a": 1.6, "v": 1.25, "d": 0, "alpha_pos": 0.3, "alpha_neg": 0.6}
    ours = {"threshold": 1.6, "drift": 1.25, "non_decision": 0.25, "threshold_trend": -0.2}
    theirs = theirs | {"bp": 0, "tau": 0.25} | changed
    add(f"pstRT_{name}", "pstRT", diffusion, theirs, RATES | ours | {"side_bias": 1.6})
for i, changed in enumerate([{"b": 0, "pi": 0}, {"pi": 0}, {}, {"rhoPun": 6}], start=1):
    add(
        f"gng_m{i}",
        "gng",
        go_nogo,
        {"xi": 0.1, "ep": 0.2, "b": 0.5, "pi": 0.4, "rhoRew": 4, "rhoPun": 4} | changed,
        {"lapse": 0.1, "alpha": 0.2, "go_bias": 0.5, "pavlovian": 0.4, "rho": 4}
        | {"loss_weight": 1.5},
    )
for n, changed in {7: {}, 6: {"lam": 1}, 4: {"lam": 1, "a2": 0.3, "beta2": 4}}.items():
    add(
        f"ts_par{n}",
        "ts",
        two_step,
        {"a1": 0.3, "a2": 0.5, "beta1": 4, "beta2": 2, "pi": 0.6, "w": 0.4, "lam": 0.7} | changed,
        {"alpha": 0.3, "alpha2": 0.5, "beta1": 4, "beta2": 2, "stickiness": 0.6, "w": 0.4}
        | {"trace_decay": 0.7},
    )
for loop in (alt_delta, alt_gamma):
    same = {"beta": 0.05, "gamma": 1.6}
    add(loop.__name__, "alt", loop, same | {"A": 0.3}, same | {"alpha": 0.3})
add(
    "hgf_ibrb hgf_ibrb_single",
    "hgf",
    hgf,
    {"kappa": 0.8, "omega2": -2.5, "omega3": -3, "zeta": 1.4, "input_first": False},
    {"kappa": 0.8, "omega": -2.5, "nu": np.exp(-3), "zeta": 1.4},
)


def gaps(model, task, loop, theirs, ours):
    """Give each person's log-likelihood under our model, less that from the loop."""
    table = simulated(task)
    trials = bayesrl.read_trials(table, **({"blocks": "new_episode"} if task == "blocks" else {}))
    found = bayesrl.log_likelihood(trials, model, {p.name: ours[p.name] for p in model.free})
    return found.to_numpy() - [
        np.log([*loop([*rows.itertuples()], SimpleNamespace(**theirs))]).sum()
        for _, rows in table.groupby("subjID")
    ]


def test_every_model_on_the_page_has_a_case(models):
    assert models.keys() == CASES.keys()


@pytest.mark.parametrize("name", CASES)
def test_a_call_gives_hbayesdms_probabilities(models, name):
    first_guess = np.log(0.5) if name.startswith("hgf") else 0
    assert gaps(models[name], *CASES[name]) == pytest.approx(first_guess, abs=1e-8)


def test_the_hgf_without_its_lag_is_input_first(models):
    task, loop, theirs, ours = CASES["hgf_ibrb"]
    model = bayesrl.get_model(models["hgf_ibrb"], fixed={"lag": 0})
    found = gaps(model, task, loop, theirs | {"input_first": True}, ours)
    assert found == pytest.approx(0, abs=1e-8)
