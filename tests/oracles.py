"""Plain, slow versions of what the package computes, sharing no code with it."""

import math
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logsumexp

FIRST = {"delta": "alpha", "decay": "decay"}
START = {"delta": 0.5, "decay": 0.0}


def loop_log_probabilities(rows, rule, rate, c, start, scale, options):
    """Each choice's log probability for one subject; rate and c may be arrays."""
    theta, episode, values, found = 3.0**c - 1, object(), {}, []
    for row in rows.to_dict("records"):
        if row.get("episode") != episode:
            episode, values = row.get("episode"), dict.fromkeys(options, start / scale + 0 * rate)
        if pd.isna(row["choice"]):
            continue
        offered = row["offered"].split("|") if "offered" in row else options
        logits = np.array(np.broadcast_arrays(*(theta * values[option] for option in offered)))
        found.append(theta * values[row["choice"]] - np.logaddexp.reduce(logits))
        if pd.isna(row["reward"]) or row.get("feedback") == 0:
            continue
        reward, choice = row["reward"] / scale, row["choice"]
        if rule == "delta":
            values[choice] = values[choice] + rate * (reward - values[choice])
        else:
            values = {option: rate * value for option, value in values.items()}
            values[choice] = values[choice] + reward
    return np.array(found)


def irregular_table(rng, lengths, n_options=4):
    """Random choices with missed trials, hidden and blank rewards, any offers, and episodes."""
    options, rows = list("ABCDEFGH"[:n_options]), []
    for subject, length in enumerate(lengths):
        episode = 0
        for trial in range(length):
            episode += rng.random() < 3 / length
            offered = rng.permutation(options)[: rng.integers(1, n_options + 1)]
            missed = trial > 0 and rng.random() < 0.1
            rows.append(
                {
                    "subject": f"s{subject}",
                    "episode": episode,
                    "offered": "|".join(offered),
                    "choice": None if missed else str(rng.choice(offered)),
                    "reward": math.nan if missed or rng.random() < 0.1 else rng.normal(2, 5),
                    "feedback": int(rng.random() > 0.1),
                }
            )
    return pd.DataFrame(rows)


def passing_options_table(rng, lengths, n_options=60):
    """The same with many options, each offered for a while and now and then again later."""
    table = irregular_table(rng, lengths)
    for i, trial in enumerate(table.groupby("subject").cumcount()):
        first = rng.integers(n_options) if rng.random() < 0.03 else trial // 3
        labels = {x: f"o{(first + j) % n_options}" for j, x in enumerate("ABCD")}
        for name in ("offered", "choice"):
            if pd.notna(text := table.at[i, name]):
                table.at[i, name] = "|".join(labels[x] for x in text.split("|"))
    return table


def pairs_table(rng, lengths):
    """The same with two fixed pairs of options, on either side, and a stake for each."""
    table = irregular_table(rng, lengths)
    offered = rng.choice(["A|B", "B|A", "C|D", "D|C"], len(table))
    choice = table["choice"].mask(table["choice"].notna(), [offer[0] for offer in offered])
    stakes = {f"stake_{x}": rng.random(len(table)) for x in "ABCD"}
    sides = [offer if rng.random() < 0.5 else offer[::-1] for offer in offered]
    return table.assign(offered=sides, choice=choice, **stakes)


def states_table(rng, lengths):
    """The same with three states, in each of which one can go or not."""
    table = irregular_table(rng, lengths)
    choice = table["choice"].mask(table["choice"].notna(), rng.choice(["go", "nogo"], len(table)))
    return table.assign(offered="go|nogo", choice=choice, state=rng.choice(list("xyz"), len(table)))


def two_step_table(rng, lengths):
    """The same with two rows a trial. A usually leads to state x, and B to y."""
    table = irregular_table(rng, [-(-length // 2) for length in lengths]).assign(offered="A|B")
    one, two = rng.choice(["A", "B"], (2, len(table)))
    made, usual = table["choice"].notna(), rng.random(len(table)) < 0.7
    first = table.assign(stage=1, state="start", choice=table["choice"].mask(made, one))
    second = table.assign(stage=2, choice=table["choice"].mask(made, two))
    second["state"] = np.where((one == "A") == usual, "x", "y")
    both = pd.concat([first.assign(reward=math.nan), second])
    return both.sort_index(kind="stable").reset_index(drop=True)


def table_maker(name):
    """The kind of table that a library model is for."""
    name = name.partition("+")[0]
    if name.startswith(("two_step", "td_lambda", "decay_trace")):
        return two_step_table
    if name in ("aversive", "bayes_filter", "hgf", "volatile_kalman"):
        return pairs_table
    return states_table if name in ("go_nogo", "rlwm") else irregular_table


def simulated_delta_learners(rng, alphas, cs, n_trials):
    """Delta learners on two options that pay 1 with probability .7 and .3."""
    return simulated_learners(rng, "delta", alphas, cs, n_trials)


def _learn(rule, values, choice, reward, rate):
    if rule == "decay":
        values = [rate * value for value in values]
    values[choice] = values[choice] + (
        reward if rule == "decay" else rate * (reward - values[choice])
    )
    return values


def simulated_learners(rng, rule, rates, cs, n_trials):
    """Delta or Decay learners on those options. With a c of 0 they guess."""
    rows = []
    for subject, (rate, c) in enumerate(zip(rates, cs, strict=True)):
        values = [START[rule]] * 2
        for _ in range(n_trials):
            choice = int(rng.random() < expit((3**c - 1) * (values[1] - values[0])))
            reward = float(rng.random() < (0.7, 0.3)[choice])
            values = _learn(rule, values, choice, reward, rate)
            rows.append((subject + 1, "AB"[choice], reward))
    return pd.DataFrame(rows, columns=["subject", "choice", "reward"])


def _likelihood_grid(rows, rule, rate, c):
    """One subject's likelihood, [rate, c], on options A and B."""
    values, theta, total = [START[rule] + 0 * rate] * 2, (3**c - 1).astype(np.float32), 0.0
    for choice, reward in zip((rows["choice"] == "B").astype(int), rows["reward"], strict=True):
        x = np.outer((values[1 - choice] - values[choice]).astype(np.float32), theta)
        total -= (np.maximum(x, 0) + np.log(1 + np.exp(-np.minimum(abs(x), 30)))).astype(float)
        values = _learn(rule, values, choice, reward, rate)
    return np.exp(np.maximum(total, -400))


def _spaced(x, density, cells):
    """Edges and middles of cells that are narrow where the density is high, and vary smoothly."""
    share = np.cumsum(gaussian_filter1d((density / density.max()) ** 0.2, 20) + 0.02)
    return np.interp(np.linspace(share[0], share[-1], 2 * cells + 1), share, x)


class Quadrature:
    """The exact posterior of hierarchical Delta or Decay on 0/1 rewards, from grids at both levels.

    Priors are frozen SciPy distributions by name. Coarse passes find where the group's posterior
    lies, and each next pass has its narrowest cells there, whatever the number of modes.
    """

    def __init__(self, table, priors=None, rule="delta", cells=40):
        self.edges = np.concatenate([[-np.inf], np.linspace(-5, 5, 301), [np.inf]])
        z = np.clip((self.edges[1:] + self.edges[:-1]) / 2, -5.2, 5.2)
        self.rate = FIRST[rule]
        self.natural = {self.rate: stats.norm.cdf(z), "c": 5 * stats.norm.cdf(z)}
        self.likelihood = [
            _likelihood_grid(rows, rule, *self.natural.values())
            for _, rows in table.groupby("subject", sort=False)
        ]
        self.priors = {f"mu_{name}": stats.norm() for name in self.natural}
        self.priors |= {f"sigma_{name}": stats.halfnorm() for name in self.natural} | (priors or {})
        fine = {
            x: np.linspace(*prior.ppf([1e-6, 1 - 1e-6]), 4001) for x, prior in self.priors.items()
        }
        density = {name: prior.pdf(fine[name]) for name, prior in self.priors.items()}
        for count in (24, 24, cells):
            bounds = {name: _spaced(fine[name], density[name], count) for name in fine}
            self._cover(bounds)
            for name, own in bounds.items():
                margin = self._margin(name).reshape(count, count).sum(axis=int("sigma" in name))
                density[name] = np.interp(fine[name], own[1::2], margin / np.diff(own[::2]))

    def _cover(self, bounds):
        """Integrate over cells, whose edges and middles alternate in ``bounds``."""
        self.group, self.mass, log_prior = {}, [], []
        for name in self.natural:
            mu, sigma = f"mu_{name}", f"sigma_{name}"
            means, sds = (x.ravel() for x in np.meshgrid(bounds[mu][1::2], bounds[sigma][1::2]))
            area = np.outer(np.diff(bounds[sigma][::2]), np.diff(bounds[mu][::2])).ravel()
            self.group |= {mu: means, sigma: sds}
            self.mass.append(np.diff(stats.norm.cdf(self.edges, means[:, None], sds[:, None])))
            self.mass[-1][self.mass[-1] < 1e-60] = 0  # subnormal products are slow
            log_prior.append(
                self.priors[mu].logpdf(means) + self.priors[sigma].logpdf(sds) + np.log(area)
            )
        self.marginal = [self.mass[0] @ x @ self.mass[1].T + 1e-300 for x in self.likelihood]
        log_joint = np.add.outer(*log_prior) + sum(map(np.log, self.marginal))
        self.weight = np.exp(log_joint - logsumexp(log_joint))

    def _margin(self, name):
        return self.weight.sum(axis=int(name.endswith(self.rate)))

    @cached_property
    def _subjects(self):
        pairs = zip(self.likelihood, self.marginal, strict=True)
        return np.array([self.mass[0].T @ (self.weight / m) @ self.mass[1] * x for x, m in pairs])

    def moment(self, name, power=1):
        """A group quantity's posterior moment, or a parameter's for each subject."""
        if name in self.group:
            return self._margin(name) @ self.group[name] ** power
        return self._subjects.sum(axis=2 if name == self.rate else 1) @ self.natural[name] ** power

    def leave_one_out(self):
        """Each subject's log probability given the others."""
        return np.array([-np.log((self.weight / marginal).sum()) for marginal in self.marginal])

    def leave_one_out_error(self, effective_draws):
        """The Monte Carlo error of estimating that by reweighting posterior draws."""
        scaled = [np.maximum(m / m.max(), 1e-100) for m in self.marginal]
        moments = [[(self.weight / m**k).sum() for k in (1, 2)] for m in scaled]
        first, second = np.transpose(moments)
        return np.sqrt((second / first**2 - 1) / effective_draws)

    def waic(self):
        """Each subject's WAIC score, with their own parameters integrated out."""
        means = [
            [(self.weight * x).sum() for x in (m, np.log(m), np.log(m) ** 2)] for m in self.marginal
        ]
        likelihood, log, square = np.transpose(means)
        return np.log(likelihood) - (square - log**2)
