"""A benchmark without a theory: a regression on past choices and rewards at several scales."""

from itertools import product

import numpy as np
import pandas as pd

from bayesrl.data.trials import Trials
from bayesrl.engine.likelihood import Likelihood
from bayesrl.modeling.expression import Value
from bayesrl.modeling.maths import maximum, where
from bayesrl.modeling.parameters import Parameter
from bayesrl.modeling.registry import get_model
from bayesrl.modeling.rule import learning_rule
from bayesrl.modeling.trial import Names
from bayesrl.stats.logit import Choices, held_out_scores

# The weight of the latest event in each moving average: from the last alone to about fifty.
RATES = (1, 0.35, 0.1, 0.02)
# What is averaged: an option's outcomes when it has one; what it has earned on every trial;
# and whether it was chosen, on every trial of its state or only when it was on offer.
_OUTCOMES, _EARNINGS, _CHOICES, _CHOICES_ON_OFFER = _KINDS = range(4)


@learning_rule(
    Parameter("rate", 0, 1),
    Parameter("kind", 0, len(_KINDS)),
    start={"average": 0, "taken": 0},
    without_feedback=True,
    choice_rule="softmax_plain",
)
def _history(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    # A reward counts for the choices of all its trial's stages.
    taken = where(trial.stage == 1, trial.chosen, maximum(state.taken, trial.chosen))
    paid, outcome = taken * trial.feedback, where(taken, trial.reward, trial.outcome)
    gate, event = trial.offered, trial.chosen
    for kind, own_gate, own_event in [
        (_OUTCOMES, maximum(paid, trial.shown), outcome - p.initial_value),
        (_EARNINGS, trial.feedback, paid * (trial.reward - p.initial_value)),
        (_CHOICES, trial.in_state, trial.chosen),
    ]:
        gate, event = where(p.kind == kind, own_gate, gate), where(p.kind == kind, own_event, event)
    return {"average": state.average + p.rate * gate * (event - state.average), "taken": taken}


def benchmark_scores(trials: Trials, seed: int) -> pd.DataFrame:
    """Score each subject under the regression, as the ``loo`` of `elpd` does under a model."""
    likelihood, offered = Likelihood(trials, get_model(_history)), trials.offered_options
    points, people = np.array([*product(RATES, _KINDS)], float), []
    for s in range(trials.n_subjects):
        rows = np.flatnonzero(trials.scored[trials.rows(s)])
        averages, options = likelihood.latents(s, points), offered[trials.bounds[s] + rows].T
        chosen = trials.choice[trials.bounds[s] + rows]
        gaps = averages[rows, np.where(options < 0, chosen, options)] - averages[rows, chosen]
        people.append(Choices(gaps, np.where(options < 0, -np.inf, 0)))
    squares = sum((person.gaps**2).sum(axis=(0, 1)) for person in people)
    spread = np.sqrt(squares / (trials.n_offered[trials.scored] - 1).sum())
    for person in people:
        np.divide(person.gaps, spread, out=person.gaps, where=spread > 0)
    scores = held_out_scores(people, np.random.default_rng(seed))
    return pd.DataFrame({"loo": scores, "integration_error": 0.0}, trials.subjects)


def guessing_score(trials: Trials) -> float:
    """Give the log probability of all the free choices, if they are made at random."""
    return float(-np.log(trials.n_offered[trials.scored]).sum())
