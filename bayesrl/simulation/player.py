"""Playing a model on a design: it makes its own choices and learns from its own rewards."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesrl.data.midpoints import offer_midpoints
from bayesrl.data.trials import Trials
from bayesrl.engine.calls import BoundLoop, run, run_all
from bayesrl.engine.evaluation import NAN_ADVICE
from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.program import settings_of
from bayesrl.errors import ModelError
from bayesrl.jit import compiled
from bayesrl.modeling.rule import BY_OFFER
from bayesrl.simulation.loop import (
    CHOSEN,
    OUTCOME,
    PLAYERS,
    PROBABILITY,
    THRESHOLD,
    UNIFORM,
    SimulationLoop,
    count_fields,
)
from bayesrl.simulation.rewards import RewardSource


class Noise(NamedTuple):
    """All that is random in some runs: [trial, run] and [trial, position in the offer, run]."""

    uniform: np.ndarray
    outcomes: np.ndarray

    def rows(self, rows: slice) -> "Noise":
        """Keep some trials."""
        return Noise(self.uniform[rows], self.outcomes[rows])


class Player:
    """A model made ready to choose for itself on its trials' offers.

    Attributes
    ----------
    offered : ndarray
        [row, position in the offer], padded with -1.
    shown : ndarray or None
        [row, option]: whether its outcome is shown when it is not chosen.
    """

    def __init__(self, likelihood: Likelihood, rewards: RewardSource) -> None:
        trials = likelihood.trials
        self.offered = trials.offered_options
        if likelihood.model.initial_value == BY_OFFER and rewards.kind == "task":
            # The trials' own rewards may be stand-ins.
            paid = rewards.draw(np.random.default_rng(0), slice(None), 1)[..., 0]
            paid[self.offered < 0] = np.nan
            likelihood = likelihood.with_midpoints(offer_midpoints(trials, paid))
        self.likelihood, self.rewards = likelihood, rewards
        self.scale = float(settings_of(likelihood.model)["reward_scale"])
        self.bound, self.shown = likelihood.bind(SimulationLoop), None
        if trials.outcomes is not None:
            rows = np.arange(len(trials))
            self.shown = ~np.isnan(trials.outcomes)
            # What the person chose would have been shown anyway if another offered option was.
            self.shown[rows, trials.choice] = False
            others = self.shown[rows[:, None], self.offered] & (self.offered >= 0)
            self.shown[rows, trials.choice] = others.any(axis=1)
            if likelihood.dims.outcomes:
                reals = likelihood.reals.copy()
                reals[:, -trials.n_options :] = self.shown
                self.bound = self.bound._replace(reals=reals)

    def noise(self, rng: np.random.Generator, rows: slice, runs: int) -> Noise:
        """Draw independent runs of whole subjects' rows."""
        outcomes = self.rewards.draw(rng, rows, runs)
        return Noise(rng.random((len(outcomes), runs)), outcomes)

    def play(self, subject: int, points: np.ndarray, noise: Noise) -> tuple[np.ndarray, np.ndarray]:
        """Play one run of the noise at each of ``points[run, input]``.

        Returns
        -------
        choice, reward : ndarray
            [trial, run]: -1 on a missed trial, and NaN without feedback.
        """
        trials, runs = self.likelihood.trials, len(points)
        assert noise.uniform.shape[1] == runs
        rows, points = trials.rows(subject), self._checked(subject, points, noise)
        fields = self._fields(noise, -(-runs // PLAYERS) * PLAYERS)
        run_all(self.bound, subject, points[None], fields[None], PLAYERS)
        if np.isnan(fields[:, PROBABILITY, :runs]).any():
            raise self.not_a_number()
        # Indices into flattened arrays are the fastest.
        offered = self.offered[rows]
        place = fields[:, CHOSEN, :runs].astype(np.intp)
        place += np.arange(0, offered.size, offered.shape[1])[:, None]
        choice, reward = offered.take(place), noise.outcomes.take(place * runs + np.arange(runs))
        choice[trials.choice[rows] < 0], reward[np.isnan(trials.reward[rows])] = -1, np.nan
        return choice, reward

    def tally(
        self, subject: int, points: np.ndarray, noise: Noise, cell: np.ndarray, sums: np.ndarray
    ) -> None:
        """Play one run at every point, adding probabilities to ``sums[cell[trial], position]``.

        A trial whose cell is -1 is not counted. The last axis of ``sums`` holds the points, and
        room for a whole number of `PLAYERS`.
        """
        assert sums.shape[2] % PLAYERS == 0 and sums.shape[2] >= len(points)
        points = self._checked(subject, points, noise)
        fields, u = self._fields(noise, PLAYERS), noise.uniform[:, :1]
        fields[..., 1:] = fields[..., :1]
        with np.errstate(divide="ignore"):
            fields[:, THRESHOLD] = np.where(cell[:, None] < 0, np.log((1 - u) / u), 0)
        _tally(self.bound, subject, points, fields, cell, sums)

    def not_a_number(self) -> ModelError:
        """Explain that the rule gave NaN."""
        name = self.likelihood.model.name
        return ModelError(f"{name} gives NaN (not a number) in simulation. {NAN_ADVICE}")

    def _fields(self, noise: Noise, lanes: int) -> np.ndarray:
        """Lay out the noise for the loop, a run a lane."""
        n_trials, runs = noise.uniform.shape
        fields = np.zeros((n_trials, count_fields(self.likelihood.dims), lanes))
        fields[:, UNIFORM, :runs] = noise.uniform
        np.divide(noise.outcomes, self.scale, out=fields[:, OUTCOME::2, :runs])
        return fields

    def _checked(self, subject: int, points: np.ndarray, noise: Noise) -> np.ndarray:
        # The loop checks nothing itself.
        inputs = [key for op, key in self.likelihood.program.leaves if op == "input"]
        assert max(inputs, default=-1) < points.shape[1]
        assert noise.outcomes.shape[:2] == self.offered[self.likelihood.trials.rows(subject)].shape
        return np.array(points, dtype=float, order="C")


@compiled
def _tally(
    likelihood: BoundLoop,
    subject: int,
    points: np.ndarray,
    fields: np.ndarray,
    cell: np.ndarray,
    sums: np.ndarray,
) -> None:
    lanes = np.empty((points.shape[1], PLAYERS))
    for first in range(0, len(points), PLAYERS):
        for lane in range(PLAYERS):
            for i in range(points.shape[1]):
                lanes[i, lane] = points[min(first + lane, len(points) - 1), i]
        run(likelihood, subject, lanes, fields, PLAYERS)
        for t in range(len(fields)):
            for position in range(sums.shape[1] if cell[t] >= 0 else 0):
                source, target = (
                    fields[t, PROBABILITY + 2 * position],
                    sums[cell[t], position, first:],
                )
                for lane in range(PLAYERS):
                    target[lane] += source[lane]


def play_once(player: Player, points: np.ndarray, rng: np.random.Generator) -> Trials:
    """Play each subject's trials at their own row of ``points``."""
    trials = player.likelihood.trials
    noise = player.noise(rng, slice(None), 1)
    played = [
        player.play(s, point[None], noise.rows(trials.rows(s))) for s, point in enumerate(points)
    ]
    choice, reward = (np.concatenate(part)[:, 0] for part in zip(*played, strict=True))
    columns = {"choice": pd.Categorical.from_codes(choice, trials.options), "reward": reward}
    if trials.outcomes is not None:
        outcomes = trials.outcomes.copy()
        row, position = np.nonzero(player.offered >= 0)
        outcomes[row, player.offered[row, position]] = noise.outcomes[row, position, 0]
        outcomes[~np.asarray(player.shown)] = np.nan
        outcomes[np.arange(len(trials)), choice] = reward
        columns |= {
            f"reward_{x}": column for x, column in zip(trials.options, outcomes.T, strict=True)
        }
    return trials.with_columns(**columns)
