"""The Outcome-Representation Learning model."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import maximum, sign, where
from bayesrl.models.delta import delta


@learning_rule(
    Parameter("alpha_reward", 0, 1, "learning rate after a gain", needs="gains"),
    Parameter("alpha_punishment", 0, 1, "learning rate after a loss", needs="losses"),
    Parameter("k", 0, 5, "how fast perseverance fades"),
    Parameter("beta_frequency", -10, 10, "weight of how often an option wins, in log odds"),
    Parameter("beta_perseverance", -20, 20, "weight of having chosen it lately, in log odds"),
    start=lambda p: {"value": p.initial_value, "frequency": 0, "recency": 0},
    bias=lambda s, trial, p: p.beta_frequency * s.frequency + p.beta_perseverance * s.recency,
    initial_value=0,
)
def orl(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns how much and how often each option wins, and perseveres.

    The chosen option's value V moves towards the reward r and its frequency F towards sign(r), at
    the rate alpha_reward if r ≥ 0 and otherwise alpha_punishment. For the C other options on
    offer, F moves towards −sign(r) / C at the opposite rate. The chosen option's perseverance P is
    set to 1, and then every P is divided by 3^k. The softmax compares
    θ · V + beta_frequency · F + beta_perseverance · P. Forgone outcomes are ignored, and a trial
    without feedback changes nothing.

    The published model has θ = 1, which ties it to one unit of reward; here θ is fitted. For that
    model, use choice_rule="softmax_plain" and, on the Iowa Gambling Task, reward_scale=100.

    Source: Haines, Vassileva & Ahn (2018).
    """
    lost, valence = trial.reward < 0, sign(trial.reward)
    own = where(lost, p.alpha_punishment, p.alpha_reward)
    opposite = where(lost, p.alpha_reward, p.alpha_punishment)
    target = where(trial.chosen, valence, -valence / maximum(trial.n_offered - 1, 1))
    rate = where(trial.chosen, own, trial.offered * opposite)
    return {
        "value": delta(state.value, trial, p.replace(alpha=own)),
        "frequency": state.frequency + rate * (target - state.frequency),
        "recency": where(trial.chosen, 1, state.recency) * 3**-p.k,
    }
