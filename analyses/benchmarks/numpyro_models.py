"""Larger library models as a practised NumPyro user would write them.

Each is non-centred, with bayesrl's ranges and priors, in NumPyro's default single precision. Arrays
have subjects on their last axis, which XLA vectorises over.
"""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions

from bayesrl.inference.hierarchy import Hierarchy

CHAINS = 4
numpyro.set_host_device_count(CHAINS)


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


def padded(hierarchy: Hierarchy) -> dict[str, Any]:
    """Lay the trials out as [trial, option or 1, subject]; shorter subjects end in blanks."""
    trials = hierarchy.trials
    position = np.arange(len(trials)) - trials.bounds[trials.subject_index]
    options = np.arange(trials.n_options)
    columns = {
        "chosen": trials.choice[:, None] == options,
        "closed": ~np.array([np.isin(options, offer) for offer in trials.offered_sets])[
            trials.offered_set
        ],
        "reward": np.nan_to_num(trials.reward)[:, None] / hierarchy.model.reward_scale,
        "feedback": ~np.isnan(trials.reward)[:, None],
        "covariates": hierarchy.covariates,
    }
    data = {}
    for name, column in columns.items():
        table = np.zeros((position.max() + 1, column.shape[1], trials.n_subjects))
        table[position, :, trials.subject_index] = column
        data[name] = jnp.asarray(table)
    return data


def sample(hierarchy: Hierarchy, draws: int, seed: int) -> tuple[float, np.ndarray]:
    """Give processor seconds without compiling, and the group means [chain, draw, effect]."""
    data, effects, spec = padded(hierarchy), hierarchy.effects, hierarchy.model
    shape = [len(effects), hierarchy.trials.n_subjects]

    def model() -> None:
        mu = numpyro.sample("mu", distributions.Normal().expand([shape[0], 1]))
        sigma = numpyro.sample("sigma", distributions.HalfNormal().expand([shape[0], 1]))
        z = mu + sigma * numpyro.sample("z", distributions.Normal().expand(shape))
        p = {q.name: q.fixed for q in spec.parameters}
        for q in spec.free:
            own = sum(
                z[i] if e.covariate is None else z[i] * data["covariates"][:, [e.covariate]]
                for i, e in enumerate(effects)
                if e.parameter == q.name
            )
            p[q.name] = q.from_unit(jax.scipy.special.ndtr(own))
        start = spec.initial_value / spec.reward_scale
        offered = jnp.where(data["closed"], -1e30, logits(spec.rule.name, p, data, start))
        numpyro.factor("choices", (jax.nn.log_softmax(offered, axis=1) * data["chosen"]).sum())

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
