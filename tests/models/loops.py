"""Every library model as a plain loop over whole lists, sharing no code with the package."""

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

LOOPS = {}


def loop(cls):
    LOOPS[cls.name] = cls
    return cls


def utility(r, p):
    return 0 if r == 0 else r**p.shape if r > 0 else -p.loss_aversion * (-r) ** p.shape


@loop
class Random:
    """A learner also has the current `row`, its `episode`, and `options` (state, action)."""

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


@loop
class Confirmation(Random):
    name = "confirmation_bias"

    def learn(self, j, r, offered, shown):
        for i, x in shown.items():
            error = x - self.v[i]
            confirms = error > 0 if i == j else error < 0
            self.v[i] += (self.p.alpha_confirm if confirms else self.p.alpha_disconfirm) * error


@loop
class Ewa(Random):
    name = "ewa"

    def learn(self, j, r, offered, shown):
        before = sum(self.p.rho**k for k in range(self.history.count(j)))
        self.v[j] = (self.v[j] * self.p.phi * before + r) / (before * self.p.rho + 1)
        self.history.append(j)


@loop
class Fictitious(Random):
    name = "fictitious"

    def logits(self, offered):
        self.pull[0] = -(3**self.p.c - 1) * self.p.indecision
        return super().logits(offered)

    def learn(self, j, r, offered, shown):
        rate = self.p.alpha_loss if self.p.asymmetric and r < self.v[j] else self.p.alpha
        for i in offered:
            self.v[i] += rate * ((r if i == j else self.start - (r - self.start)) - self.v[i])


@loop
class RevertingKalman(Kalman):
    name = "kalman_reverting"

    def learn(self, *trial):
        super().learn(*trial)
        keep, diffusion = self.p.persistence, self.noise * self.p.drift**2
        self.v = keep * self.v + (1 - keep) * (self.start + self.p.centre)
        self.variance = keep**2 * (self.variance - diffusion) + diffusion


@loop
class ReferencePoint(Random):
    name = "reference_point"

    def __init__(self, n, start, p):
        super().__init__(n, 0, p)
        self.reference = np.full(n, start)

    def learn(self, j, r, offered, shown):
        usual = np.mean([shown.get(i, self.reference[i] + self.v[i]) for i in offered])
        for i, x in shown.items():
            self.v[i] += self.p.alpha * (x - self.reference[i] - self.v[i])
        self.reference[offered] += self.p.alpha_context * (usual - self.reference[offered])


@loop
class RangeAdaptation(Random):
    name = "range_adaptation"

    def __init__(self, n, start, p):
        super().__init__(n, 0, p)
        self.low, self.high = np.full((2, n), start)

    def learn(self, j, r, offered, shown):
        for i, x in shown.items():
            relative = (x - self.low[i]) / (self.high[i] - self.low[i] + 1)
            self.v[i] += self.p.alpha * (relative - self.v[i])
        least, most = min(shown.values()), max(shown.values())
        for i in offered:
            if most > self.high[i]:
                self.high[i] += self.p.alpha_context * (most - self.high[i])
            if least < self.low[i]:
                self.low[i] += self.p.alpha_context * (least - self.low[i])


@loop
class Sensitivity(Random):
    name = "sensitivity"

    def __init__(self, n, start, p):
        super().__init__(n, start, p)
        self.gains, self.losses = np.zeros((2, n))

    def logits(self, offered):
        return self.gains - self.losses

    def learn(self, j, r, offered, shown):
        p = self.p
        self.gains *= 1 - p.alpha_reward
        self.losses *= 1 - p.alpha_punishment
        self.gains[j] += p.alpha_reward * p.reward * max(r, 0)
        self.losses[j] += p.alpha_punishment * p.punishment * max(-r, 0)


class Binary(Random):
    """One belief for each pair of options (0, 1), (2, 3), ..., about the second of the two."""

    def __init__(self, n, start, p):
        super().__init__(n, start, p)
        self.beliefs = [self.prior() for _ in range(n // 2)]

    def logits(self, offered):
        self.v = np.ravel([self.values(*belief) for belief in self.beliefs])
        return super().logits(offered)

    def learn(self, j, r, offered, shown):
        second_was_right = j % 2 if r > self.start else 1 - j % 2
        self.beliefs[j // 2] = self.update(second_was_right, *self.beliefs[j // 2])


@loop
class BayesFilter(Binary):
    name = "bayes_filter"

    def prior(self):
        return 0.5, 0.5

    def values(self, *belief):
        return belief

    def update(self, u, *belief):
        right, switch = self.p.reliability, self.p.switch
        joint = np.multiply(belief, [1 - right, right] if u else [right, 1 - right])
        return np.array([[1 - switch, switch], [switch, 1 - switch]]) @ joint / joint.sum()


@loop
class VolatileKalman(Binary):
    """Equations 14 to 19 of Piray & Daw (2020)."""

    name = "volatile_kalman"

    def prior(self):
        return 0, self.p.noise, self.p.volatility

    def values(self, m, w, v):
        return 0, m

    def update(self, u, m, w, v):
        k = (w + v) / (w + v + self.p.noise)
        new_m, new_w = m + math.sqrt(w + v) * (u - expit(m)), (1 - k) * (w + v)
        change = (new_m - m) ** 2 + w + new_w - 2 * (1 - k) * w
        return new_m, new_w, v + self.p.volatility_rate * (change - v)


@loop
class Hgf(Binary):
    """Equations 22 to 34 of Mathys et al. (2011), with the model's two bounds."""

    name = "hgf"

    def prior(self):
        return self.p.prior_mean, 0.1, 1, 1

    def values(self, mu2, *rest):
        return expit(-mu2), expit(mu2)

    def update(self, u, mu2, sigma2, mu3, sigma3):
        kappa, predicted = self.p.kappa, expit(mu2)
        step = math.exp(min(kappa * mu3 + self.p.omega, 30))
        new_sigma2 = 1 / (1 / (sigma2 + step) + predicted * (1 - predicted))
        new_mu2 = mu2 + new_sigma2 * (u - predicted)
        w2, r2 = step / (step + sigma2), (step - sigma2) / (step + sigma2)
        delta2 = (new_sigma2 + (new_mu2 - mu2) ** 2) / (sigma2 + step) - 1
        pi3 = max(1 / (sigma3 + self.p.nu) + kappa**2 / 2 * w2 * (w2 + r2 * delta2), 1e-6)
        return new_mu2, new_sigma2, mu3 + kappa / 2 * w2 * delta2 / pi3, 1 / pi3


@loop
class Aversive(Random):
    name = "aversive"

    def __init__(self, n, start, p):
        super().__init__(n, start, p)
        self.chance = np.full(n, 0.5)

    def logits(self, offered):
        stakes = [self.row[f"stake_{action}"] for _, action in self.options]
        self.v = -np.clip(self.p.gamma * (self.chance - 0.5) + 0.5, 0, 1) * stakes
        return super().logits(offered)

    def learn(self, j, r, offered, shown):
        self.chance[j] += self.p.alpha * ((r < 0) - self.chance[j])
        self.chance[j ^ 1] = 1 - self.chance[j]


@loop
class GoNogo(Random):
    name = "go_nogo"

    def __init__(self, n, start, p):
        super().__init__(n, 0, p)
        self.of_state = {}

    def logits(self, offered):
        pull = self.p.go_bias + self.p.pavlovian * self.of_state.get(self.row["state"], 0)
        return self.v + [pull if action == "go" else 0 for _, action in self.options]

    def learn(self, j, r, offered, shown):
        felt = self.p.rho * r * (self.p.loss_weight if r < 0 else 1)
        old = self.of_state.get(self.row["state"], 0)
        self.of_state[self.row["state"]] = old + self.p.alpha * (felt - old)
        self.v[j] += self.p.alpha * (felt - self.v[j])


@loop
class Rlwm(Random):
    name = "rlwm"

    def __init__(self, n, start, p):
        super().__init__(n, 1 / 2, p)
        self.memory = self.v.copy()

    def logits(self, offered):
        p, shares = self.p, np.ones(len(self.v))
        weight = p.rho * min(1, p.capacity / self.episode["state"].nunique())
        slow, fast = (softmax(p.beta * values[offered]) for values in (self.v, self.memory))
        shares[offered] = (1 - weight) * slow + weight * fast
        return np.log(shares)

    def learn(self, j, r, offered, shown):
        rate = 1 if r > 0 else self.p.loss_rate
        self.memory += self.p.forgetting * (1 / 2 - self.memory)
        self.memory[j] += rate * (r - self.memory[j])
        self.v[j] += rate * self.p.alpha * (r - self.v[j])


@loop
class TwoStep(Random):
    """Options 0 and 1 are the first stage's, and then come two for each second state."""

    name, first = "two_step", None

    def __init__(self, n, start, p):
        super().__init__(n, 0, p)

    def logits(self, offered):
        p, logits = self.p, self.p.beta2 * self.v
        plan = np.array([[0.7, 0.3], [0.3, 0.7]]) @ self.v[2:].reshape(2, 2).max(axis=1)
        logits[:2] = p.beta1 * (p.w * plan + (1 - p.w) * self.v[:2])
        if self.first is not None:
            logits[self.first] += p.stickiness
        return logits

    def choose(self, j):
        if j < 2:
            self.first = j

    def learn(self, j, r, offered, shown):
        errors = self.v[j] - self.v[self.first], r - self.v[j]
        self.v[self.first] += self.p.alpha * (errors[0] + self.p.trace_decay * errors[1])
        self.v[j] += self.p.alpha * errors[1]


LOOPS["two_step_model_based"] = LOOPS["two_step_model_free"] = TwoStep


@loop
class TwoStepDecay(TwoStep):
    name = "two_step_decay"

    def learn(self, j, r, offered, shown):
        self.v[:2] *= self.p.decay
        self.v[self.first] += r
        self.v[j] += self.p.alpha * (r - self.v[j])


@loop
class Sarsa(Random):
    """SARSA(λ) where each trial is an episode of its own."""

    name = "td_lambda"

    def _spread(self, error):
        for age, i in enumerate(self.history):
            self.v[i] += self.p.alpha * self.p.trace_decay**age * error

    def choose(self, j):
        if self.row["stage"] == 1:
            self.history = []
        else:
            self._spread(self.v[j] - self.v[self.history[0]])
        self.history.insert(0, j)

    def learn(self, j, r, offered, shown):
        self._spread(r - self.v[j])


@loop
class DecayTrace(Eligibility):
    name = "decay_trace"

    def learn(self, j, r, offered, shown):
        self.v *= self.p.decay
        for i in set(self.history):
            self.v[i] += self.p.trace_decay ** self.history.index(i) * r


def options_of(table):
    """Each (state, action), in the order of their names."""
    rows = table.to_dict("records")
    return sorted({(row.get("state", ""), x) for row in rows for x in row["offered"].split("|")})


def log_probabilities(learner_class, rows, options, start, scale, parameters):
    """Each of one subject's choices' log probability, with 0 for a missed trial."""
    found, lapse = [], parameters.get("lapse", 0)
    for _, episode in rows.groupby("episode"):
        learner = learner_class(len(options), start / scale, SimpleNamespace(**parameters))
        learner.options, learner.episode = options, episode
        for row in episode.to_dict("records"):
            if pd.isna(row["choice"]):
                found.append(0)
                continue
            learner.row, state = row, row.get("state", "")
            here = {action: i for i, (own, action) in enumerate(options) if own == state}
            j, offered = here[row["choice"]], [here[x] for x in row["offered"].split("|")]
            logits = learner.logits(offered)
            own = logits[j] - np.logaddexp.reduce(logits[offered])
            found.append(np.log((1 - lapse) * np.exp(own) + lapse / len(offered)) if lapse else own)
            learner.choose(j)
            if row["feedback"] and not math.isnan(row["reward"]):
                outcomes = {i: row.get(f"reward_{x}", math.nan) for x, i in here.items()}
                outcomes[j] = row["reward"]
                shown = {i: x / scale for i, x in outcomes.items() if not math.isnan(x)}
                learner.learn(j, shown[j], offered, shown)
    return np.array(found)
