"""What a practised user would write instead of bayesrl, for Delta and Decay on offers of two.

Every sampler gets the centred form of bayesrl's default hierarchy, which is faster on these data
than the non-centred form, and its own default NUTS. Its compile time is left out.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

import bayesrl
from bayesrl.jit import available_cores

CHAINS = 4
START = {"delta": 0.5, "decay": 0.0}
# The seconds spent sampling, and the group means and SDs as [chain, draw, term].
type Sampled = tuple[float, np.ndarray]


class Pairs(NamedTuple):
    """Trials as [trial, subject] arrays."""

    chosen: np.ndarray
    other: np.ndarray
    reward: np.ndarray
    feedback: np.ndarray

    @classmethod
    def of(cls, trials: bayesrl.Trials) -> "Pairs":
        """Lay out equally long subjects who missed no trial."""
        other = np.array(trials.offered_sets)[trials.offered_set].sum(axis=1) - trials.choice
        columns = (trials.choice, other, np.nan_to_num(trials.reward), ~np.isnan(trials.reward))
        return cls(*(x.reshape(trials.n_subjects, -1).T.copy() for x in columns))

    def by_subject(self) -> list[list[tuple[int, int, float, bool]]]:
        """Give each subject's trials as plain numbers, which a Python loop reads fastest."""
        columns = (column.T.tolist() for column in self)
        return [list(zip(*own, strict=True)) for own in zip(*columns, strict=True)]

    def masks(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Give what `learn` takes on each trial, and the weights that make the value gap."""
        chosen, feedback = np.eye(4)[self.chosen], self.feedback[..., None].astype(float)
        return [chosen * feedback, self.reward[..., None], feedback], chosen - np.eye(4)[self.other]


def learn(rule: str, taught: Any, reward: Any, feedback: Any, value: Any, rate: Any) -> Any:
    """Update every subject's values at once."""
    if rule == "delta":
        return value + rate * taught * (reward - value)
    return value * (1 - feedback * (1 - rate)) + taught * reward


def with_pymc(data: Pairs, rule: str, draws: int, seed: int) -> Sampled:
    """Run a PyMC scan model under nutpie."""
    import nutpie
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    (sequences, contrast), n = data.masks(), data.chosen.shape[1]
    with pm.Model() as model:
        z = [
            pm.Normal(f"z_{p}", pm.Normal(f"mu_{p}"), pm.HalfNormal(f"sigma_{p}"), shape=n)
            for p in ("rate", "c")
        ]
        rate, c = pm.math.invprobit(z[0]), 5 * pm.math.invprobit(z[1])
        start = pt.as_tensor(np.full((n, 4), START[rule]))
        values = pytensor.scan(
            lambda *arguments: learn(rule, *arguments),
            sequences=[pt.as_tensor(x[:-1]) for x in sequences],
            outputs_info=[start],
            non_sequences=[rate[:, None]],
            return_updates=False,
        )
        gap = (pt.concatenate([start[None], values]) * contrast).sum(axis=2)
        pm.Potential("choices", -pt.softplus(-(3**c - 1) * gap).sum())
    compiled = nutpie.compile_pymc_model(model)
    sizes = {"draws": draws, "tune": draws, "chains": CHAINS, "cores": available_cores()}
    began = time.perf_counter()
    posterior = nutpie.sample(compiled, **sizes, seed=seed, progress_bar=False)["posterior"]
    names = ("mu_rate", "mu_c", "sigma_rate", "sigma_c")
    return time.perf_counter() - began, np.dstack([posterior[name] for name in names])


def with_stan(data: Pairs, rule: str, draws: int, seed: int) -> Sampled:
    """Run the same model in CmdStan, optimised and without range checks."""
    from cmdstanpy import CmdStanModel

    n_trials, n_subjects = data.chosen.shape
    stated = {
        "N": n_subjects,
        "T": n_trials,
        "chosen": data.chosen.T + 1,
        "other": data.other.T + 1,
        "reward": data.reward.T,
        "feedback": data.feedback.T.astype(int),
        "decays": int(rule == "decay"),
        "start": START[rule],
    }
    with tempfile.TemporaryDirectory() as folder:
        model = CmdStanModel(
            stan_file=shutil.copy(Path(__file__).with_name("peer.stan"), folder),
            stanc_options={"O1": True},
            cpp_options={"STAN_NO_RANGE_CHECKS": True},
        )
        sizes = {"iter_warmup": draws, "iter_sampling": draws, "parallel_chains": available_cores()}
        began = time.perf_counter()
        fit = model.sample(stated, chains=CHAINS, **sizes, seed=seed, show_progress=False)
        seconds = time.perf_counter() - began
        group = np.hstack([fit.stan_variable("mu"), fit.stan_variable("sigma")])
    return seconds, group.reshape(CHAINS, draws, -1)


def with_numpyro(data: Pairs, rule: str, draws: int, seed: int) -> Sampled:
    """Run the same model in NumPyro, in its default single precision, with parallel chains."""
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions

    numpyro.set_host_device_count(CHAINS)
    (sequences, contrast), n = data.masks(), data.chosen.shape[1]
    # With subjects on the last axis, XLA vectorises over them.
    columns = [jnp.asarray(x.swapaxes(1, 2)) for x in (contrast, *sequences)]

    def model() -> None:
        mu = numpyro.sample("mu", distributions.Normal().expand([2, 1]))
        sigma = numpyro.sample("sigma", distributions.HalfNormal().expand([2, 1]))
        z = numpyro.sample("z", distributions.Normal(mu, sigma).expand([2, n]))
        rate, c = jax.scipy.special.ndtr(z[0]), 5 * jax.scipy.special.ndtr(z[1])

        def step(value: Any, trial: list[Any]) -> tuple[Any, Any]:
            return learn(rule, *trial[1:], value, rate), value

        values = jax.lax.scan(step, jnp.full((4, n), START[rule]), columns)[1]
        gap = (values * columns[0]).sum(axis=1)
        numpyro.factor("choices", jax.nn.log_sigmoid((3**c - 1) * gap).sum())

    def run(length: int) -> Sampled:
        sizes = {"num_warmup": length, "num_samples": length, "num_chains": CHAINS}
        chains = numpyro.infer.MCMC(numpyro.infer.NUTS(model), **sizes, progress_bar=False)
        began = time.perf_counter()
        chains.run(jax.random.key(seed))
        found = chains.get_samples(group_by_chain=True)
        group = np.concatenate([found["mu"], found["sigma"]], axis=2)[..., 0]
        return time.perf_counter() - began, group

    # Once JAX has started, a run of one draw is nearly all compiling, which a real run repeats.
    run(1)
    compiling, (seconds, group) = run(1)[0], run(draws)
    return seconds - compiling, group


def samplers() -> dict[str, Callable[[Pairs, str, int, int], Sampled]]:
    """Give the peers that are installed, by name."""
    stan = {"Stan": with_stan} if find_spec("cmdstanpy") and "CMDSTAN" in os.environ else {}
    return {"PyMC": with_pymc} | stan | ({"NumPyro": with_numpyro} if find_spec("numpyro") else {})


def loop_cost(x: np.ndarray, rule: str, trials: list[tuple[int, int, float, bool]]) -> float:
    """Give one subject's negative log-likelihood at a rate and a consistency."""
    rate, value, gaps = float(x[0]), np.full(4, START[rule]), []
    for chosen, other, reward, feedback in trials:
        gaps.append(value[other] - value[chosen])
        if feedback and rule == "delta":
            value[chosen] += rate * (reward - value[chosen])
        elif feedback:
            value *= rate
            value[chosen] += reward
    return np.logaddexp(0, (3 ** x[1] - 1) * np.array(gaps)).sum()


def with_scipy(data: Pairs, rule: str, starts: int = 10) -> np.ndarray:
    """Give each subject's lowest cost from random starts of L-BFGS-B."""
    rng, bounds, lowest = np.random.default_rng(0), [(0, 1), (0, 5)], []
    for trials in data.by_subject():
        points = rng.uniform(0, [1, 5], (starts, 2))
        found = [minimize(loop_cost, x, (rule, trials), bounds=bounds).fun for x in points]
        lowest.append(min(found))
    return np.array(lowest)
