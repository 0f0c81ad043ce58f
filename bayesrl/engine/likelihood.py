"""A model's compiled likelihood on some trials."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial
from threading import Lock
from typing import cast

import numpy as np

from bayesrl.data.midpoints import has_separate_stakes, offer_midpoints
from bayesrl.data.response_times import action_of, check_has_times, evident_unit
from bayesrl.data.trials import Trials
from bayesrl.engine import likelihood_loops as loops
from bayesrl.engine.calls import BoundLoop, run_all
from bayesrl.engine.dimensions import Dimensions
from bayesrl.engine.facts import Facts
from bayesrl.engine.machine_code import MachineCode
from bayesrl.engine.packing import Packed, pack
from bayesrl.engine.program import SETTINGS, Program, assemble, settings_of
from bayesrl.engine.trial_loop import LANES, TrialLoop
from bayesrl.errors import ModelError
from bayesrl.jit import thread_map
from bayesrl.modeling.expression import Expr
from bayesrl.modeling.mixture import AnyModel
from bayesrl.modeling.model import Model
from bayesrl.modeling.rule import BY_OFFER, INITIAL_VALUE

# The state lives on a thread's stack, at 64 bytes a variable.
MAX_STATE = 8192
_COMPILING = Lock()


# Callers hold bare addresses, so nothing is ever evicted.
@cache
def _compile(program: Program, dims: Dimensions, loop: Callable[..., TrialLoop]) -> MachineCode:
    """Compile in memory, keyed by the arithmetic itself, so that no stale copy can exist."""
    return MachineCode(lambda b, arguments: loop(b, program, dims).emit(arguments))


class Likelihood:
    """A model made ready to run on trials, at many parameter values a call.

    Parameters
    ----------
    trials : Trials
    model : Model
        Settings that depend on the data are resolved here.
    links : dict of str to Expr, optional
        See `assemble`. By default the inputs are the free parameters on their own scale.
    covariates : ndarray, optional
        [trial, covariate], for the links to read.
    midpoints : ndarray, optional
        Each trial's starting value, where that goes by offer. By default, from the trials' rewards.
    """

    def __init__(
        self,
        trials: Trials,
        model: Model,
        links: Mapping[str, Expr] | None = None,
        covariates: np.ndarray | None = None,
        midpoints: np.ndarray | None = None,
    ) -> None:
        self.trials, self.model = trials, resolve(model, trials)
        covariates = np.empty((len(trials), 0)) if covariates is None else covariates
        self.with_midpoints = partial(Likelihood, trials, self.model, links, covariates)
        facts, links = Facts(self.model, trials, covariates), dict(links or {})
        if self.model.initial_value == BY_OFFER:
            midpoints = offer_midpoints(trials) if midpoints is None else midpoints
            links[INITIAL_VALUE] = facts.covariate(midpoints)
        self.covariates, self.times = facts.covariates, facts.times
        forgone = trials.outcomes is not None
        self.program = assemble(self.model, links, facts.meanings, forgone=forgone)
        if len(self.program.variables) * trials.n_options > MAX_STATE:
            raise ModelError(
                f"{model.name} keeps {len(self.program.variables)} variables for each of "
                f"{trials.n_options} options; the limit is {MAX_STATE} in all. If options are new "
                "in each episode, reuse their labels."
            )
        if (limit := model.rule.max_trials) and (longest := _longest_episode(trials)) > limit:
            raise ModelError(
                f"{model.name} is accurate for up to {limit:,} choices in an episode, but one "
                f"has {longest:,}. Fit fewer trials, or mark where learning starts afresh."
            )
        sizes = set(map(len, trials.offered_sets))
        self.dims = Dimensions(
            n_options=trials.n_options,
            most_offered=max(sizes),
            n_offered=sizes.pop() if len(sizes) == 1 else None,
            n_covariates=self.covariates.shape[1],
            outcomes=self.program.uses_forgone,
            forced=trials.forced is not None and bool(trials.forced.any()),
            n_stages=int(trials.stage.max()) if ("trial", "stage") in self.program.leaves else 1,
            attributes=tuple(facts.attributes),
            gain=facts.gain,
        )
        settings = settings_of(self.model)
        self.settings = np.array([settings[name] for name in SETTINGS], dtype=float)
        scale = settings["reward_scale"]
        columns = [trials.reward / scale, self.covariates]
        if self.dims.outcomes:
            assert trials.outcomes is not None
            columns += [trials.outcomes / scale, ~np.isnan(trials.outcomes)]
        self.reals = np.ascontiguousarray(np.nan_to_num(np.column_stack(columns)))
        self._bounds, self._lengths = np.array(trials.bounds, np.int64), np.diff(trials.bounds)
        self._packed: dict[tuple[bool, bool], Packed] = {}

    def with_program(self, program: Program) -> "Likelihood":
        """Copy with other arithmetic, which reads the same data."""
        other = copy(self)
        other.program, other._packed = program, {}
        return other

    def bind(self, loop: type[TrialLoop] = loops.TotalLoop, n_contexts: int = 1) -> BoundLoop:
        """Compile a loop for this model, and attach the data. See `Dimensions` for contexts."""
        needs = every_option, known_rewards = loop.every_option, loop.known_rewards
        with _COMPILING:
            if needs not in self._packed:
                self._packed[needs] = pack(
                    self.trials,
                    self.program,
                    self.dims,
                    self.reals,
                    every_option=every_option,
                    known_rewards=known_rewards,
                )
            program, dims, codes, offers = self._packed[needs]
            dims = replace(dims, n_contexts=n_contexts)
            address = _compile(program, dims, loop).address  # type: ignore[arg-type]
        return BoundLoop(address, self._bounds, codes, offers, self.reals, self.settings)

    def total(self, subject: int, points: np.ndarray) -> np.ndarray:
        """Give a subject's log-likelihood at each of ``points[point, input]``."""
        return self._run(loops.TotalLoop, subject, points, (), np.nan)

    def totals(self, points: np.ndarray, cores: int | None = None) -> np.ndarray:
        """Give each subject's log-likelihood at their own ``points[subject, point, input]``."""
        assert len(points) == self.trials.n_subjects
        bound, out = self.bind(), self._room(points, (len(points),), np.nan)
        size = max(1, 2**12 // points.shape[1])
        thread_map(
            lambda s: run_all(bound, s, points[s : s + size], out[s : s + size], LANES),
            range(0, len(points), size),
            cores,
        )
        return out[:, : points.shape[1]]

    def pointwise(self, subject: int, points: np.ndarray) -> np.ndarray:
        """Give each choice's log probability, with any time: [trial, point]; 0 if not scored."""
        return self._run(loops.PointwiseLoop, subject, points, (self._lengths[subject],), 0.0)

    def probabilities(self, subject: int, points: np.ndarray) -> np.ndarray:
        """Give [position in the offer, trial, point]; 0 beyond it, or if missed or forced."""
        widest = int(self.trials.n_offered[self.trials.rows(subject)].max())
        return self._run(
            loops.ProbabilityLoop, subject, points, (widest, self._lengths[subject]), 0.0
        )

    def drawn_choices(
        self, subject: int, points: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Make each free choice after the real history: [trial, point], and the `probabilities`."""
        trials, shares = self.trials, self.probabilities(subject, points)
        rows, left = trials.rows(subject), rng.random(shares.shape[1:])
        choice = np.full(left.shape, -1, np.int16)
        # Each option takes over if those before it left some of the random number.
        for option, share in zip(self._offered[rows].T[..., None], shares, strict=False):
            choice += (option - choice) * ((left >= 0) & (option >= 0))
            left -= share
        unscored = ~trials.scored[rows]
        choice[unscored] = trials.choice[rows][unscored, None]
        return choice, shares

    def drawn_times(
        self,
        subject: int,
        points: np.ndarray,
        choice: np.ndarray,
        shares: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Give [trial, point] in seconds, for what `drawn_choices` gave."""
        offered, n = self._offered[self.trials.rows(subject)].T[: len(shares)], len(points)
        out = self._room(points, (len(choice), 3), 0.5)
        out[:, 0, :n], out[:, 2, :n] = choice, rng.random(choice.shape)
        out[:, 1, :n] = (shares * (offered[..., None] == choice)).sum(axis=0)
        run_all(self.bind(loops.DrawnTimeLoop), int(subject), points[None], out[None], LANES)
        timed = self.timed_rows[self.trials.rows(subject), None] & ~self.withheld[choice]
        return np.where(timed, out[:, 2, :n], np.nan)

    @cached_property
    def withheld(self) -> np.ndarray:
        """The options that never have a time where others do, as not going never has."""
        trials, action = self.trials, action_of(self.trials)
        timed = np.zeros(len(trials), bool) if self.times is None else ~np.isnan(self.times)
        made, with_times = (
            np.isin(action, action[trials.choice[x]]) for x in (trials.scored, timed)
        )
        return made & ~with_times & timed.any()

    @cached_property
    def timed_rows(self) -> np.ndarray:
        """The free choices for which a time is simulated: all but those whose own was lost."""
        if self.times is None:
            return np.zeros(len(self.trials), bool)
        blank = np.isnan(self.times)
        return self.trials.scored & (~blank | blank.all() | self.withheld[self.trials.choice])

    @cached_property
    def _offered(self) -> np.ndarray:
        return self.trials.offered_options

    def latents(self, subject: int, points: np.ndarray) -> np.ndarray:
        """Give [trial, field, point]: values, probabilities and then the prediction error.

        Values and probabilities, one an option, are those before the choice. An option that is
        not offered has NaN for its probability; the error means nothing without feedback.
        """
        shape = (self._lengths[subject], 2 * self.trials.n_options + 1)
        return self._run(loops.LatentLoop, subject, points, shape, np.nan)

    def _run(
        self,
        loop: type[TrialLoop],
        subject: int,
        points: np.ndarray,
        shape: tuple[int, ...],
        fill: float,
    ) -> np.ndarray:
        assert 0 <= subject < self.trials.n_subjects
        out = self._room(points, shape, fill)
        run_all(self.bind(loop), int(subject), points[None], out[None], LANES)
        return out[..., : len(points)]

    def _room(self, points: np.ndarray, shape: tuple[int, ...], fill: float) -> np.ndarray:
        """Check the points, and make room for whole vectors of results: the loop does neither."""
        inputs = [key for op, key in self.program.leaves if op == "input"]
        assert max(inputs, default=-1) < points.shape[-1]
        return np.full((*shape, -(-points.shape[-2] // LANES) * LANES), fill)


def _longest_episode(trials: Trials) -> int:
    return int(np.bincount(np.cumsum(trials.new_episode), trials.choice >= 0).max())


def resolve[M: AnyModel](model: M, trials: Trials, outcomes: np.ndarray | None = None) -> M:
    """State a model's unit of time, reward scale and starting value.

    By default ``outcomes[row, any]`` are the shown outcomes that a choice follows.
    """
    return cast(M, model.mapped(lambda part: _resolved(part, trials, outcomes)))


def _resolved(model: Model, trials: Trials, outcomes: np.ndarray | None) -> Model:
    if model.is_resolved:
        return model
    if model.timed and model.time_unit is None:
        check_has_times(trials, model.name)
        model = replace(model, time_unit=evident_unit(trials))
    outcomes = trials.followed_outcomes if outcomes is None else outcomes
    unstated = model.initial_value is None and model.rule.initial_value is None
    if unstated and model.uses_initial_value and has_separate_stakes(trials, outcomes):
        model = replace(model, initial_value=BY_OFFER)
    return model.resolve(outcomes.ravel())
