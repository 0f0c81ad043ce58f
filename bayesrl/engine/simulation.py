"""Playing a model on a design: it makes its own choices and learns from its own rewards."""

from typing import NamedTuple

import numpy as np

from bayesrl.data.midpoints import offer_midpoints
from bayesrl.data.task_design import offered_options
from bayesrl.engine.calls import Bound, run, run_all
from bayesrl.engine.kernel import Kernel
from bayesrl.engine.program import settings_of
from bayesrl.engine.simulation_loop import (
    CHOSEN,
    OUTCOME,
    PLAYERS,
    PROBABILITY,
    THRESHOLD,
    UNIFORM,
    count_fields,
)
from bayesrl.engine.simulation_rewards import RewardSource
from bayesrl.errors import ModelError
from bayesrl.jit import compiled
from bayesrl.modeling.rule import BY_OFFER


class Noise(NamedTuple):
    """All that is random in some runs: [trial, run] and [trial, position in the offer, run]."""

    uniform: np.ndarray
    outcomes: np.ndarray

    def rows(self, rows: slice) -> "Noise":
        """Keep some trials."""
        return Noise(self.uniform[rows], self.outcomes[rows])


class Player:
    """A kernel made ready to choose for itself on its trials' offers.

    Attributes
    ----------
    offered : ndarray
        [row, position in the offer], padded with -1.
    shown : ndarray or None
        [row, option]: whether its outcome is shown when it is not chosen.
    """

    def __init__(self, kernel: Kernel, rewards: RewardSource) -> None:
        trials = kernel.trials
        self.offered = offered_options(trials)
        if kernel.model.initial_value == BY_OFFER and rewards.kind == "task":
            # The trials' own rewards may be stand-ins.
            paid = rewards.draw(np.random.default_rng(0), slice(None), 1)[..., 0]
            paid[self.offered < 0] = np.nan
            kernel = kernel.with_midpoints(offer_midpoints(trials, paid))
        self.kernel, self.rewards = kernel, rewards
        self.scale = float(settings_of(kernel.model)["reward_scale"])
        self.bound, self.shown = kernel.bind("simulate"), None
        if trials.outcomes is not None:
            rows = np.arange(len(trials))
            self.shown = ~np.isnan(trials.outcomes)
            # What the person chose would have been shown anyway if another offer was.
            self.shown[rows, trials.choice] = False
            others = self.shown[rows[:, None], self.offered] & (self.offered >= 0)
            self.shown[rows, trials.choice] = others.any(axis=1)
            if kernel.layout.outcomes:
                reals = kernel.reals.copy()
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
        trials, runs = self.kernel.trials, len(points)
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
        return ModelError(
            f"{self.kernel.model.name} gives NaN (not a number) in simulation. Look for 0 / 0, a "
            "log, root or power of a negative value, or a value that grows without limit."
        )

    def _fields(self, noise: Noise, lanes: int) -> np.ndarray:
        """Lay out the noise for the kernel, a run a lane."""
        n_trials, runs = noise.uniform.shape
        fields = np.zeros((n_trials, count_fields(self.kernel.layout), lanes))
        fields[:, UNIFORM, :runs] = noise.uniform
        np.divide(noise.outcomes, self.scale, out=fields[:, OUTCOME::2, :runs])
        return fields

    def _checked(self, subject: int, points: np.ndarray, noise: Noise) -> np.ndarray:
        # The kernel checks nothing itself.
        inputs = [key for op, key in self.kernel.program.leaves if op == "input"]
        assert max(inputs, default=-1) < points.shape[1]
        assert noise.outcomes.shape[:2] == self.offered[self.kernel.trials.rows(subject)].shape
        return np.array(points, dtype=float, order="C")


@compiled
def _tally(
    kernel: Bound,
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
        run(kernel, subject, lanes, fields, PLAYERS)
        for t in range(len(fields)):
            for position in range(sums.shape[1] if cell[t] >= 0 else 0):
                source, target = (
                    fields[t, PROBABILITY + 2 * position],
                    sums[cell[t], position, first:],
                )
                for lane in range(PLAYERS):
                    target[lane] += source[lane]
