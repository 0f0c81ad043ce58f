"""Playing a model on any of the oracles' tables, and checking its choices."""

import numpy as np

import bayesrl
from bayesrl import Payoff, Phase, Task
from bayesrl.engine.likelihood import Likelihood
from bayesrl.simulation.player import Player
from bayesrl.simulation.rewards import reward_source

PAYOFFS = [Payoff(values=(3, -2)), Payoff(mean=1, sd=2), Payoff(0.4), Payoff(values=(0, -1))]


def paying_task(trials):
    """Give each of the trials' options a payoff. A usually leads to state x, and B to y."""
    states, staged = {}, trials.stage.max() > 1
    for i, (stage, state, action) in enumerate(trials.pairs):
        if stage == trials.stage.max():
            states.setdefault(state, {})[action] = PAYOFFS[i % len(PAYOFFS)]
    if "" in states:
        return Task(states[""], [Phase("all", 1)])
    transitions = {"A": {"x": 0.7, "y": 0.3}, "B": {"x": 0.3, "y": 0.7}} if staged else {}
    return Task(phases=[Phase("all", 1)], states=states, transitions=transitions)


def probabilities(played):
    """[row, option] by the likelihood, on the simulated history."""
    likelihood, n = Likelihood(played, played.model), played.n_options
    points = played.parameters.to_numpy()
    found = [likelihood.latents(s, points[s : s + 1]) for s in range(played.n_subjects)]
    return np.nan_to_num(np.concatenate(found)[:, n : 2 * n, 0])


def assert_choices_follow_the_likelihood(design, model, values, task):
    played = bayesrl.simulate(design, model, values, task=task, seed=3)
    # The same seed gives the random numbers again; a choice is where each falls among the shares.
    player = Player(Likelihood(design, model), reward_source(design, task))
    uniform = player.noise(np.random.default_rng(3), slice(None), 1).uniform
    offered = played.offered_options
    shares = np.take_along_axis(probabilities(played), offered, axis=1) * (offered >= 0)
    position = (uniform >= shares.cumsum(axis=1)).sum(axis=1)
    expected = np.where(design.choice < 0, -1, offered[np.arange(len(played)), position])
    np.testing.assert_array_equal(played.choice, expected)
    return played
