"""Playing a model on a design: it makes its own choices and learns from its own rewards."""

from typing import NamedTuple

import numpy as np

from bayesrl.data.midpoints import offer_midpoints
from bayesrl.data.response_times import PER_SECOND, time_column
from bayesrl.data.trials import Trials
from bayesrl.engine.calls import BoundLoop, run, run_all
from bayesrl.engine.dimensions import OFFER_START
from bayesrl.engine.evaluation import NAN_ADVICE
from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.mixed import AnyLikelihood, MixedLikelihood
from bayesrl.engine.program import settings_of
from bayesrl.errors import ModelError
from bayesrl.jit import compiled
from bayesrl.modeling.rule import BY_OFFER
from bayesrl.simulation.contingencies import Automaton
from bayesrl.simulation.loop import (
    BRANCH,
    CHOSEN,
    OUTCOME,
    PLAYERS,
    PROBABILITY,
    THRESHOLD,
    TIME,
    UNIFORM,
    ContingentLoop,
    SimulationLoop,
    SoloLoop,
    count_fields,
    first_gain,
)
from bayesrl.simulation.rewards import RewardSource


class Noise(NamedTuple):
    """All that is random in some runs.

    Attributes
    ----------
    uniform, branch, timing : ndarray
        [trial, run]: what decides the choice, an automaton's next state, and the response time.
        The last is 0 where no time is wanted.
    outcomes, gains : ndarray
        [trial, place, run]. Where no gains are kept apart from the rewards, they have no places.
    """

    uniform: np.ndarray
    branch: np.ndarray
    timing: np.ndarray
    outcomes: np.ndarray
    gains: np.ndarray

    def rows(self, rows: slice) -> "Noise":
        """Keep some trials."""
        return Noise(*(part[rows] for part in self))

    def runs(self, runs: np.ndarray) -> "Noise":
        """Keep some runs."""
        return Noise(*(part.take(runs, axis=-1) for part in self))


class Played(NamedTuple):
    """Some runs, [trial, run]: the option or -1, the reward and seconds or NaN, and the place."""

    choice: np.ndarray
    reward: np.ndarray
    time: np.ndarray
    place: np.ndarray


class Player:
    """A model made ready to choose for itself on its trials' offers.

    ``solo`` says that it will play one run at a time.

    Attributes
    ----------
    shown : ndarray or None
        [row, option]: whether its outcome is shown when it is not chosen.
    """

    def __init__(self, likelihood: Likelihood, rewards: RewardSource, solo: bool = False) -> None:
        trials = likelihood.trials
        self.offered, automaton = rewards.offered, rewards.automaton
        if likelihood.model.initial_value == BY_OFFER and rewards.kind == "task":
            # The trials' own rewards may be stand-ins.
            paid = rewards.draw(np.random.default_rng(0), slice(None), 1)[..., 0]
            paid[(self.offered < 0) | np.isnan(trials.reward[:, None])] = np.nan
            likelihood = likelihood.with_midpoints(offer_midpoints(trials, paid))
        self.likelihood, self.rewards = likelihood, rewards
        self.scale = float(settings_of(likelihood.model)["reward_scale"])
        loop = SoloLoop if automaton or (solo and likelihood.model.timed) else SimulationLoop
        self.lanes, self.shown = loop.lanes, None
        self.bound = self._contingent(automaton) if automaton else likelihood.bind(loop)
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

    def _contingent(self, automaton: Automaton) -> BoundLoop:
        bound = self.likelihood.bind(ContingentLoop, automaton.n_contexts)
        codes = bound.codes.copy()
        codes[:, OFFER_START] = len(bound.offers) + self.offered.shape[1] * np.arange(len(codes))
        offers = np.append(bound.offers, self.offered).astype(np.int32)
        return bound._replace(
            codes=codes, offers=offers, settings=np.append(bound.settings, automaton.packed())
        )

    def noise(self, rng: np.random.Generator, rows: slice, runs: int) -> Noise:
        """Draw independent runs of whole subjects' rows."""
        if self.likelihood.trials.gain is None:
            outcomes = self.rewards.draw(rng, rows, runs)
            gains = outcomes[:, :0]
        else:
            outcomes, gains = self.rewards.draw_with_gains(rng, rows, runs)
        uniform, automaton = rng.random((len(outcomes), runs)), self.rewards.automaton
        branch = (
            rng.integers(automaton.following.shape[2], size=uniform.shape)
            if automaton
            else np.broadcast_to(0, uniform.shape)
        )
        timed = self.likelihood.timed_rows[rows, None]
        timing = timed * (1 - rng.random(uniform.shape)) if timed.any() else 0
        return Noise(uniform, branch, np.broadcast_to(timing, uniform.shape), outcomes, gains)

    def play(self, subject: int, points: np.ndarray, noise: Noise) -> Played:
        """Play one run of the noise at each of ``points[run, input]``."""
        trials, runs = self.likelihood.trials, len(points)
        assert noise.uniform.shape[1] == runs
        rows, points = trials.rows(subject), self._checked(subject, points, noise)
        fields = self._fields(noise, -(-runs // self.lanes) * self.lanes)
        run_all(self.bound, subject, points[None], fields[None], self.lanes)
        offered = self.offered[rows]
        if np.isnan(fields[:, PROBABILITY : first_gain(offered.shape[1]) : 2, :runs]).any():
            raise self.not_a_number()
        # Indices into flattened arrays are the fastest.
        place = fields[:, CHOSEN, :runs].astype(np.intp)
        flat = place + np.arange(0, offered.size, offered.shape[1])[:, None]
        choice, reward = offered.take(flat), noise.outcomes.take(flat * runs + np.arange(runs))
        choice[trials.choice[rows] < 0], reward[np.isnan(trials.reward[rows])] = -1, np.nan
        time = np.broadcast_to(np.nan, choice.shape)
        if self.likelihood.model.timed:
            timed = (noise.timing > 0) & ~self.likelihood.withheld[choice]
            time = np.where(timed, fields[:, TIME, :runs], np.nan)
        return Played(choice, reward, time, place)

    def tally(
        self, subject: int, points: np.ndarray, noise: Noise, cell: np.ndarray, sums: np.ndarray
    ) -> None:
        """Play one run at every point, adding probabilities to ``sums[cell[trial], position]``.

        A trial whose cell is -1 is not counted. The last axis of ``sums`` holds the points, and
        room for a whole number of `PLAYERS`.
        """
        assert (
            self.lanes == PLAYERS and sums.shape[2] % PLAYERS == 0 and sums.shape[2] >= len(points)
        )
        points = self._checked(subject, points, noise)
        fields, u = self._fields(noise, PLAYERS), noise.uniform[:, :1]
        fields[..., 1:], fields[:, TIME] = fields[..., :1], 0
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
        dims, n_places = self.likelihood.dims, self.offered.shape[1]
        fields, gains = (
            np.zeros((n_trials, count_fields(dims, n_places), lanes)),
            first_gain(n_places),
        )
        fields[:, UNIFORM, :runs], fields[:, BRANCH, :runs] = noise.uniform, noise.branch
        if self.likelihood.model.timed:
            fields[:, TIME, :runs] = noise.timing
        np.divide(noise.outcomes, self.scale, out=fields[:, OUTCOME:gains:2, :runs])
        if dims.gain is not None:
            np.divide(noise.gains, self.scale, out=fields[:, gains:, :runs])
        return fields

    def _checked(self, subject: int, points: np.ndarray, noise: Noise) -> np.ndarray:
        # The loop checks nothing itself.
        inputs = [key for op, key in self.likelihood.program.leaves if op == "input"]
        assert max(inputs, default=-1) < points.shape[1]
        assert noise.outcomes.shape[:2] == self.offered[self.likelihood.trials.rows(subject)].shape
        return np.array(points, dtype=float, order="C")


@compiled
def _tally(
    loop: BoundLoop,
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
        run(loop, subject, lanes, fields, PLAYERS)
        for t in range(len(fields)):
            for position in range(sums.shape[1] if cell[t] >= 0 else 0):
                source, target = (
                    fields[t, PROBABILITY + 2 * position],
                    sums[cell[t], position, first:],
                )
                for lane in range(PLAYERS):
                    target[lane] += source[lane]


class MixedPlayer:
    """A `Player` for a mixture, whose points are each assigned to a component."""

    def __init__(self, likelihood: MixedLikelihood, rewards: RewardSource, solo: bool) -> None:
        self.likelihood, self.rewards = likelihood, rewards
        self.parts = [Player(part, rewards, solo) for part in likelihood.parts]
        self.offered, self.shown, self.noise = (
            rewards.offered,
            self.parts[0].shown,
            self.parts[0].noise,
        )

    def play(self, subject: int, points: np.ndarray, noise: Noise) -> Played:
        """Play one run of the noise at each of ``points[run, input]``."""
        return Played(
            *self.likelihood.by_component(
                points, lambda k, i: self.parts[k].play(subject, points[i], noise.runs(i))
            )
        )


def player_of(
    likelihood: AnyLikelihood, rewards: RewardSource, solo: bool = False
) -> Player | MixedPlayer:
    """Make a model or a mixture ready to choose for itself."""
    if isinstance(likelihood, MixedLikelihood):
        return MixedPlayer(likelihood, rewards, solo)
    return Player(likelihood, rewards, solo)


def play_once(
    likelihood: AnyLikelihood, rewards: RewardSource, points: np.ndarray, rng: np.random.Generator
) -> Trials:
    """Play each subject's trials at their own row of ``points``."""
    trials, player = likelihood.trials, player_of(likelihood, rewards, solo=True)
    noise = player.noise(rng, slice(None), 1)
    played = [
        player.play(s, point[None], noise.rows(trials.rows(s))) for s, point in enumerate(points)
    ]
    choice, reward, time, place = (np.concatenate(part)[:, 0] for part in zip(*played, strict=True))
    rows, columns = np.arange(len(trials)), dict[str, np.ndarray]()
    if (model := player.likelihood.model.components[0]).timed:
        columns[time_column(trials) or "rt"] = time * PER_SECOND[str(model.time_unit)]
    if trials.gain is not None:
        gain = np.where(np.isnan(reward), np.nan, noise.gains[rows, place, 0])
        columns |= {"gain": gain, "loss": reward - gain}
    if trials.outcomes is not None:
        outcomes, width = trials.outcomes.copy(), trials.n_offered.max()
        in_context = np.arange(player.offered.shape[1]) // width == place[:, None] // width
        row, position = np.nonzero((player.offered >= 0) & in_context)
        outcomes[row, player.offered[row, position]] = noise.outcomes[row, position, 0]
        outcomes[~np.asarray(player.shown)] = np.nan
        outcomes[rows, choice] = reward
        for action in trials.actions:
            own = [pair.action == action for pair in trials.pairs]
            columns[f"reward_{action}"] = np.fmax.reduce(outcomes[:, own], axis=1)
    return trials.with_choices(choice, reward).with_columns(**columns)
