"""Larger library models as a practised NumPyro user would write them.

Each is non-centred, with bayesrl's ranges and priors, in NumPyro's default single precision. Arrays
have subjects on their last axis, which XLA vectorises over.
"""

import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from numpyro import distributions

from bayesrl import Model, Parameter, Prior, Trials
from bayesrl.inference.hierarchy import Hierarchy

CHAINS = 4
numpyro.set_host_device_count(CHAINS)
type Likelihood = Callable[[dict[str, Any]], Any]


def _utility(reward: Any, p: dict[str, Any]) -> Any:
    size = jnp.where(reward == 0, 1, abs(reward)) ** p["shape"]
    return size * jnp.where(reward < 0, -p["loss_aversion"], reward > 0)


def _scan(step: Any, start: Any, *columns: Any) -> Any:
    """Give the state before each trial."""
    return jax.lax.scan(lambda state, row: (step(state, *row), state), start, columns)[1]


def logits(rule: str, p: dict[str, Any], data: dict[str, Any], start: float) -> Any:
    """Give [trial, option, subject], for parameters by subject or [trial, 1, subject]."""
    taught, reward, feedback = data["chosen"] * data["feedback"], data["reward"], data["feedback"]
    zero, theta = jnp.zeros(taught.shape[1:]), 3 ** p["c"] - 1

    def delta(rate: Any, target: Any) -> Any:
        return _scan(lambda v, step, x: v + step * (x - v), zero + start, rate, target)

    if rule == "decay":
        kept = 1 - feedback * (1 - p["decay"])
        return theta * _scan(lambda v, k, r: k * v + r, zero, kept, taught * reward)
    if rule == "delta_forgetting":
        rate = taught * p["alpha"] + (feedback - taught) * p["forgetting"]
        return theta * delta(rate, start + taught * (reward - start))
    if rule == "pvl_delta":
        return theta * delta(taught * p["alpha"], _utility(reward, p))
    if rule == "vpp":
        stay = taught * jnp.where(reward < 0, p["stay_loss"], p["stay_gain"])
        pull = _scan(lambda v, x: p["persistence"] * v + x, zero, stay)
        return theta * delta(taught * p["alpha"], _utility(reward, p)) + pull
    assert rule == "orl"
    own = jnp.where(reward < 0, p["alpha_punishment"], p["alpha_reward"])
    opposite = p["alpha_punishment"] + p["alpha_reward"] - own
    target = jnp.sign(reward) * (taught - (1 - taught) / (len(zero) - 1))
    frequency = delta(taught * own + (1 - taught) * opposite, target)
    fading = 3 ** -p["k"]
    recency = _scan(lambda v, x: jnp.maximum(v, x) * fading, zero, taught)
    habits = p["beta_frequency"] * frequency + p["beta_perseverance"] * recency
    return theta * delta(taught * own, reward) + habits


def _by_subject(trials: Trials, columns: dict[str, np.ndarray], stages: int = 1) -> dict[str, Any]:
    """Lay [trial, any] out as [trial, any, subject]; shorter subjects end in blanks."""
    subject = trials.subject_index[::stages]
    position = np.arange(len(subject)) - trials.bounds[subject] // stages
    data = {}
    for name, column in columns.items():
        table = np.zeros((position.max() + 1, column.shape[1], trials.n_subjects))
        table[position, :, subject] = column
        data[name] = jnp.asarray(table)
    return data


def _bandit(hierarchy: Hierarchy) -> Likelihood:
    trials, spec = hierarchy.trials, hierarchy.model
    options = np.arange(trials.n_options)
    columns = {
        "chosen": trials.choice[:, None] == options,
        "closed": ~np.array([np.isin(options, offer) for offer in trials.offered_sets])[
            trials.offered_set
        ],
        "reward": _rewards(trials, spec),
        "feedback": ~np.isnan(trials.reward)[:, None],
    }
    data, start = _by_subject(trials, columns), spec.initial_value / spec.reward_scale

    def likelihood(p: dict[str, Any]) -> Any:
        offered = jnp.where(data["closed"], -1e30, logits(spec.rule.name, p, data, start))
        return (jax.nn.log_softmax(offered, axis=1) * data["chosen"]).sum(axis=(0, 1))

    return likelihood


def _two_step(hierarchy: Hierarchy) -> Likelihood:
    trials = hierarchy.trials
    # Options 0 and 1 are the first stage's, and each second state has two of the other four.
    columns = {
        "first": trials.choice[::2, None] == np.arange(2),
        "second": trials.choice[1::2, None] == np.arange(2, 6),
        "reward": _rewards(trials, hierarchy.model)[1::2],
    }
    first, second, reward = _by_subject(trials, columns, stages=2).values()
    side, sides = first[:, 0] - first[:, 1], second[:, ::2] - second[:, 1::2]
    # The last first choice needs no parameter, so it is found once, outside the gradient.
    last = _scan(lambda old, new: jnp.where(new == 0, old, new), jnp.zeros(side.shape[1]), side)

    def likelihood(p: dict[str, Any]) -> Any:
        def step(state: Any, one: Any, two: Any, r: Any) -> Any:
            q1, q2 = state
            reached = (two * q2).sum(axis=0)
            target = reached + p["trace_decay"] * (r - reached)
            return q1 + p["alpha"] * one * (target - q1), q2 + p["alpha"] * two * (r - q2)

        start = jnp.zeros(first.shape[1:]), jnp.zeros(second.shape[1:])
        q1, q2 = _scan(step, start, first, second, reward)
        best = jnp.maximum(q2[:, ::2], q2[:, 1::2])
        plan = (2 * p["common"] - 1) * (best[:, 0] - best[:, 1])
        mixed = p["w"] * plan + (1 - p["w"]) * (q1[:, 0] - q1[:, 1])
        early = side * (p["beta1"] * mixed + p["stickiness"] * last)
        late = p["beta2"] * (sides * (q2[:, ::2] - q2[:, 1::2])).sum(axis=1)
        return (abs(side) * (jax.nn.log_sigmoid(early) + jax.nn.log_sigmoid(late))).sum(axis=0)

    return likelihood


def _go_nogo(hierarchy: Hierarchy) -> Likelihood:
    trials = hierarchy.trials
    went = np.array([pair.action == "go" for pair in trials.pairs])[trials.choice]
    # States are learnt apart, so they run side by side and the scan is as short as one of them.
    subject, state = trials.subject_index, trials.state_index[trials.choice]
    visit = pd.Series(state).groupby([subject, state]).cumcount()
    table = np.zeros((3, visit.max() + 1, state.max() + 1, trials.n_subjects))
    table[:, visit, state, subject] = went, ~went, _rewards(trials, hierarchy.model)[:, 0]
    go, nogo, reward = jnp.asarray(table)
    taught = jnp.stack([go, nogo, go + nogo], axis=1)

    def likelihood(p: dict[str, Any]) -> Any:
        def step(values: Any, mask: Any, r: Any) -> Any:
            return values + p["alpha"] * mask * (r - values)

        q_go, q_nogo, v = _scan(step, jnp.zeros(taught.shape[1:]), taught, reward).swapaxes(0, 1)
        pull = p["rho"] * (q_go - q_nogo + p["pavlovian"] * v) + p["go_bias"]
        chance = (1 - p["lapse"]) * jax.nn.sigmoid((go - nogo) * pull) + p["lapse"] / 2
        return ((go + nogo) * jnp.log(chance)).sum(axis=(0, 1))

    return likelihood


def _diffusion(hierarchy: Hierarchy) -> Likelihood:
    """Delta with a diffusion from midway, for episodes that each learn about a few options."""
    trials, spec = hierarchy.trials, hierarchy.model
    # Episodes are learnt apart, so they run side by side and the scan is as short as one of them.
    subject, episode = trials.subject_index, np.cumsum(trials.new_episode)
    episode -= episode[trials.bounds[subject]]
    place = pd.Series(episode).groupby([subject, episode]).cumcount()
    chosen = trials.choice[:, None] == np.arange(trials.n_options)
    offered = (trials.offered_options[..., None] == np.arange(trials.n_options)).any(axis=1)
    times = hierarchy.likelihood().times
    longest = pd.Series(times).groupby(subject).max().to_numpy()

    def laid_out(column: np.ndarray) -> Any:
        table = np.zeros((place.max() + 1, column.shape[1], episode.max() + 1, trials.n_subjects))
        table[place, :, episode, subject] = column
        return jnp.asarray(table)

    taught, reward = (
        laid_out(chosen & ~np.isnan(trials.reward)[:, None]),
        laid_out(_rewards(trials, spec)),
    )
    contrast, rt = laid_out(2 * chosen - offered), laid_out(times[:, None])[:, 0]
    start = jnp.full(taught.shape[1:], spec.initial_value / spec.reward_scale)

    def likelihood(p: dict[str, Any]) -> Any:
        values = _scan(lambda v, x, r: v + p["alpha"] * x * (r - v), start, taught, reward)
        drift, a = p["drift"] * (values * contrast).sum(axis=1), p["threshold"]
        begun = rt > p["non_decision"]
        t = jnp.where(begun, rt - p["non_decision"], 1)
        u = t / a**2
        # From midway both series have the form 1 − 3q + 5q³, which is exact in single precision.
        short = u < 1 / (2 * np.pi)
        q = jnp.exp(jnp.where(short, -1 / u, -4 * np.pi**2 * u))
        lead = jnp.where(short, -1 / (8 * u), -(np.pi**2) / 2 * u) + drift * (a - drift * t) / 2
        factor = jnp.where(short, 0.5 / jnp.sqrt(2 * np.pi * u) / u, np.pi) / a**2
        density = begun * factor * (1 - 3 * q + 5 * q**3) * jnp.exp(lead)
        mixed = (1 - p["contamination"]) * density + p["contamination"] / (2 * longest)
        return ((rt > 0) * jnp.log(mixed)).sum(axis=(0, 1))

    return likelihood


def _rewards(trials: Trials, model: Model) -> np.ndarray:
    return np.nan_to_num(trials.reward)[:, None] / model.reward_scale


def likelihood_of(hierarchy: Hierarchy) -> Likelihood:
    """Give the function from parameters to each subject's log-likelihood."""
    if hierarchy.model.timed:
        return _diffusion(hierarchy)
    own = {"two_step": _two_step, "go_nogo": _go_nogo}
    return own.get(hierarchy.model.rule.name, _bandit)(hierarchy)


def from_link(parameter: Parameter, z: Any) -> Any:
    """Map the scale on which subjects are normal onto a parameter's range."""
    if parameter.link == "probit":
        return parameter.from_unit(jax.scipy.special.ndtr(z))
    return parameter.lower + jnp.exp(z) if parameter.link == "log" else z


def sample(hierarchy: Hierarchy, draws: int, seed: int) -> tuple[float, np.ndarray]:
    """Give processor seconds without compiling, and the group means [chain, draw, effect]."""
    likelihood, effects, spec = likelihood_of(hierarchy), hierarchy.effects, hierarchy.model
    data = _by_subject(hierarchy.trials, {"covariates": hierarchy.covariates})
    # The library's group means have normal priors, and its SDs half-normal ones.
    widths = {q.name: Prior.parse(q.sigma).args for q in spec.free}
    spreads = jnp.array([widths[e.parameter] if e.covariate is None else (1,) for e in effects])
    normal = {q.name: Prior.parse(q.mu).args for q in spec.free}
    priors = jnp.array([normal[e.parameter] if e.covariate is None else (0, 1) for e in effects])
    shape = [len(effects), hierarchy.trials.n_subjects]

    def model() -> None:
        mu = numpyro.sample("mu", distributions.Normal(priors[:, :1], priors[:, 1:]))
        sigma = numpyro.sample("sigma", distributions.HalfNormal(spreads))
        z = mu + sigma * numpyro.sample("z", distributions.Normal().expand(shape))
        p = {q.name: q.fixed for q in spec.parameters}
        for q in spec.free:
            own = sum(
                z[i] if e.covariate is None else z[i] * data["covariates"][:, [e.covariate]]
                for i, e in enumerate(effects)
                if e.parameter == q.name
            )
            p[q.name] = from_link(q, own)
        numpyro.factor("choices", likelihood(p).sum())

    def run(length: int) -> tuple[float, np.ndarray]:
        sizes = {"num_warmup": length, "num_samples": length, "num_chains": CHAINS}
        chains = numpyro.infer.MCMC(numpyro.infer.NUTS(model), **sizes, progress_bar=False)
        began = time.process_time()
        chains.run(jax.random.key(seed))
        means = np.asarray(chains.get_samples(group_by_chain=True)["mu"])[..., 0]
        return time.process_time() - began, means

    # Once JAX has started, a run of one draw is nearly all compiling, which a real run repeats.
    run(1)
    compiling, (seconds, means) = run(1)[0], run(draws)
    return seconds - compiling, means
