"""Every library model as a plain loop over whole lists, sharing no code with the package."""

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd

LOOPS = {}


def loop(cls):
    LOOPS[cls.name] = cls
    return cls


def utility(r, p):
    return 0 if r == 0 else r**p.shape if r > 0 else -p.loss_aversion * (-r) ** p.shape


@loop
class Random:
    name = "random"

    def __init__(self, n, start, p):
        self.v, self.start, self.p = np.full(n, float(start)), start, p
        self.pull, self.history = np.zeros(n), []

    def logits(self, offered):
        return (3 ** getattr(self.p, "c", 0) - 1) * self.v + self.pull

    def choose(self, j):
        """Runs after every choice."""

    def learn(self, j, r, offered, shown):
        """Runs after that, if there was feedback. `shown` maps options to outcomes."""


@loop
class Delta(Random):
    name = "delta"

    def learn(self, j, r, offered, shown):
        self.v[j] = (1 - self.p.alpha) * self.v[j] + self.p.alpha * r


@loop
class SampleAverage(Random):
    name = "sample_average"

    def learn(self, j, r, offered, shown):
        self.history.append((j, r))
        self.v[j] = np.mean([x for i, x in self.history if i == j])


@loop
class Asymmetric(Random):
    name = "delta_asymmetric"

    def learn(self, j, r, offered, shown):
        error = r - self.v[j]
        self.v[j] += self.p.alpha_gain * max(error, 0) + self.p.alpha_loss * min(error, 0)


@loop
class Forgetting(Delta):
    name = "delta_forgetting"

    def learn(self, j, *rest):
        others = np.arange(len(self.v)) != j
        self.v[others] = self.start + (1 - self.p.forgetting) * (self.v[others] - self.start)
        super().learn(j, *rest)


@loop
class Perseveration(Delta):
    name = "delta_perseveration"

    def choose(self, j):
        self.pull *= 1 - self.p.habit_rate
        self.pull[j] += self.p.habit_rate * self.p.stickiness


@loop
class Counterfactual(Random):
    name = "delta_counterfactual"

    def learn(self, j, r, offered, shown):
        for i, x in shown.items():
            self.v[i] += (self.p.alpha if i == j else self.p.alpha_forgone) * (x - self.v[i])


@loop
class Decay(Random):
    name = "decay"

    def learn(self, j, r, offered, shown):
        self.v *= self.p.decay
        self.v[j] += r


@loop
class DecayChoice(Random):
    name = "decay_choice"

    def choose(self, j):
        self.v *= self.p.decay
        self.v[j] += 1


@loop
class Categorical(Decay):
    name = "decay_categorical"

    def learn(self, j, r, *rest):
        super().learn(j, np.sign(round(r - np.mean([self.start, *self.history]), 10)), *rest)
        self.history.append(r)


@loop
class Kalman(Random):
    """In the usual form, with a noise variance that must make no difference."""

    name, noise = "kalman", 7.0

    def __init__(self, n, start, p):
        super().__init__(n, start, p)
        self.variance = np.full(n, self.noise * p.prior_sd**2)

    def logits(self, offered):
        bonus = getattr(self.p, "bonus", 0) * np.sqrt(self.variance / self.noise)
        return (3**self.p.c - 1) * (self.v + bonus)

    def learn(self, j, r, offered, shown):
        for i, x in shown.items():
            total = self.variance[i] + self.noise
            self.v[i] = (self.noise * self.v[i] + self.variance[i] * x) / total
            self.variance[i] *= self.noise / total
        self.variance += self.noise * self.p.drift**2


@loop
class DecayKalman(Kalman):
    name = "decay_kalman"

    def learn(self, j, r, offered, shown):
        super().learn(j, r, offered, dict.fromkeys(range(len(self.v)), 0))
        self.v[j] += r


@loop
class PvlDelta(Delta):
    name = "pvl_delta"

    def __init__(self, n, start, p):
        super().__init__(n, utility(start, p), p)

    def learn(self, j, r, *rest):
        super().learn(j, utility(r, self.p), *rest)


@loop
class PvlDecay(Decay):
    name = "pvl_decay"

    def learn(self, j, r, *rest):
        super().learn(j, utility(r, self.p), *rest)


@loop
class Vpp(PvlDelta):
    name = "vpp"

    def learn(self, j, r, *rest):
        super().learn(j, r, *rest)
        self.pull *= self.p.persistence
        self.pull[j] += self.p.stay_gain if r >= 0 else self.p.stay_loss


@loop
class Orl(Random):
    name = "orl"

    def __init__(self, n, start, p):
        super().__init__(n, start, p)
        self.frequency, self.recent = np.zeros((2, n))

    def learn(self, j, r, offered, shown):
        p = self.p
        own, other = (p.alpha_reward, p.alpha_punishment)[:: 1 if r >= 0 else -1]
        self.v[j] += own * (r - self.v[j])
        self.frequency[j] += own * (np.sign(r) - self.frequency[j])
        for i in set(offered) - {j}:
            self.frequency[i] += other * (-np.sign(r) / (len(offered) - 1) - self.frequency[i])
        self.recent[j] = 1
        self.recent /= 1 + (3**p.k - 1)
        self.pull = p.beta_frequency * self.frequency + p.beta_perseverance * self.recent


@loop
class Eligibility(Random):
    name = "eligibility_trace"

    def choose(self, j):
        self.history.insert(0, j)

    def learn(self, j, r, offered, shown):
        error = r - self.v[j]
        for i in set(self.history):
            self.v[i] += self.p.alpha * self.p.trace_decay ** self.history.index(i) * error


@loop
class Instances(Random):
    """The exact sum over everything remembered."""

    name = "instance_based"

    def learn(self, j, r, offered, shown):
        self.history.insert(0, shown)
        memory = [*self.history, dict.fromkeys(range(len(self.v)), self.start)]
        for i in range(len(self.v)):
            ages, outcomes = np.array([(a, m[i]) for a, m in enumerate(memory, 1) if i in m]).T
            self.v[i] = np.average(outcomes, weights=ages**-self.p.recency)


@loop
class WinStayLoseShift(Random):
    name, last, stay = "win_stay_lose_shift", None, None

    def logits(self, offered):
        if self.last not in offered or len(offered) == 1:
            return np.zeros(len(self.v))
        shares = np.full(len(self.v), (1 - self.stay) / (len(offered) - 1))
        shares[self.last] = self.stay
        return np.log(shares)

    def choose(self, j):
        self.last = None

    def learn(self, j, r, offered, shown):
        self.last, self.stay = j, self.p.win_stay if r > self.start else 1 - self.p.lose_shift


def log_probabilities(name, rows, options, start, scale, parameters):
    """Each of one subject's choices' log probability, with 0 for a missed trial."""
    episode, found = None, []
    for row in rows.to_dict("records"):
        if row["episode"] != episode:
            episode = row["episode"]
            learner = LOOPS[name](len(options), start / scale, SimpleNamespace(**parameters))
        if pd.isna(row["choice"]):
            found.append(0)
            continue
        j, offered = options.index(row["choice"]), [*map(options.index, row["offered"].split("|"))]
        logits = learner.logits(offered)
        found.append(logits[j] - np.logaddexp.reduce(logits[offered]))
        learner.choose(j)
        if row["feedback"] and not math.isnan(row["reward"]):
            outcomes = {i: row[f"reward_{x}"] for i, x in enumerate(options)} | {j: row["reward"]}
            shown = {i: x / scale for i, x in outcomes.items() if not math.isnan(x)}
            learner.learn(j, shown[j], offered, shown)
    return np.array(found)
