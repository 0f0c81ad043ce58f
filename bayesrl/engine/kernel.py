"""The kernel: compiling it for a model, and running it on trials."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from threading import Lock
from typing import Literal

import numpy as np

from bayesrl.data.midpoints import has_separate_stakes, offer_midpoints
from bayesrl.data.trials import Trials
from bayesrl.engine import likelihood_loops as loops
from bayesrl.engine.calls import Bound, run, run_all
from bayesrl.engine.layout import Layout
from bayesrl.engine.machine_code import MachineCode
from bayesrl.engine.packing import Packed, pack
from bayesrl.engine.program import SETTINGS, Program, assemble, settings_of
from bayesrl.engine.simulation_loop import SimulationLoop
from bayesrl.engine.trial_loop import LANES, TrialLoop
from bayesrl.errors import ModelError
from bayesrl.jit import thread_map
from bayesrl.modeling.expression import Expr, leaf
from bayesrl.modeling.model import Model
from bayesrl.modeling.rule import BY_OFFER

__all__ = ["Bound", "Kernel", "resolve", "run"]

# The state lives on a thread's stack, at 64 bytes a trace.
MAX_STATE = 8192
_COMPILING = Lock()

type Output = Literal["total", "rough_total", "pointwise", "probabilities", "latents", "simulate"]

_LOOPS: dict[Output, type[TrialLoop]] = {
    "total": loops.TotalLoop,
    "rough_total": loops.RoughTotalLoop,
    "pointwise": loops.PointwiseLoop,
    "probabilities": loops.ProbabilityLoop,
    "latents": loops.LatentLoop,
    "simulate": SimulationLoop,
}


# Callers hold bare addresses, so nothing is ever evicted.
@cache
def _compile(program: Program, layout: Layout, output: Output) -> MachineCode:
    """Compile in memory, keyed by the arithmetic itself, so that no stale copy can exist."""
    return MachineCode(lambda b, arguments: _LOOPS[output](b, program, layout).emit(arguments))


class Kernel:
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
        self.covariates = np.empty((len(trials), 0)) if covariates is None else covariates
        self.with_midpoints = partial(Kernel, trials, self.model, links, self.covariates)
        start = None
        if self.model.initial_value == BY_OFFER:
            start = leaf("covariate", self.covariates.shape[1])
            midpoints = offer_midpoints(trials) if midpoints is None else midpoints
            self.covariates = np.column_stack([self.covariates, midpoints])
        forgone = trials.outcomes is not None
        self.program = assemble(self.model, links, forgone=forgone, start_value=start)
        if len(self.program.traces) * trials.n_options > MAX_STATE:
            raise ModelError(
                f"{model.name} keeps {len(self.program.traces)} traces for each of "
                f"{trials.n_options} options; the limit is {MAX_STATE} in all. If options are new "
                "in each episode, reuse their labels."
            )
        if (limit := model.rule.max_trials) and (longest := _longest_episode(trials)) > limit:
            raise ModelError(
                f"{model.name} is accurate for up to {limit:,} choices in an episode, but one "
                f"has {longest:,}. Fit fewer trials, or mark where learning starts afresh."
            )
        sizes = set(map(len, trials.menus))
        self.layout = Layout(
            n_options=trials.n_options,
            most_offered=max(sizes),
            n_offered=sizes.pop() if len(sizes) == 1 else None,
            n_covariates=self.covariates.shape[1],
            outcomes=self.program.uses_forgone,
            forced=trials.forced is not None and bool(trials.forced.any()),
        )
        settings = settings_of(self.model)
        self.settings = np.array([settings[name] for name in SETTINGS], dtype=float)
        scale = settings["reward_scale"]
        columns = [trials.reward / scale, self.covariates]
        if self.layout.outcomes:
            assert trials.outcomes is not None
            columns += [trials.outcomes / scale, ~np.isnan(trials.outcomes)]
        self.reals = np.ascontiguousarray(np.nan_to_num(np.column_stack(columns)))
        self._bounds = np.array(trials.bounds, dtype=np.int64)
        self._packed: dict[tuple[bool, bool], Packed] = {}

    def bind(self, output: Output = "total") -> Bound:
        """Compile the kernel that gives this output, and attach the data."""
        needs = every_option, known_rewards = output == "latents", output != "simulate"
        with _COMPILING:
            if needs not in self._packed:
                self._packed[needs] = pack(
                    self.trials,
                    self.program,
                    self.layout,
                    self.reals,
                    every_option=every_option,
                    known_rewards=known_rewards,
                )
            program, layout, codes, offers = self._packed[needs]
            address = _compile(program, layout, output).address
        return Bound(address, self._bounds, codes, offers, self.reals, self.settings)

    def total(self, subject: int, points: np.ndarray) -> np.ndarray:
        """Give a subject's log-likelihood at each of ``points[point, input]``."""
        return self._run("total", subject, points, (), np.nan)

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
        """Give each choice's log probability, [trial, point]; 0 where none is scored."""
        return self._run("pointwise", subject, points, (self._length(subject),), 0.0)

    def probabilities(self, subject: int, points: np.ndarray) -> np.ndarray:
        """Give [position in the offer, trial, point]; 0 beyond it, or if missed or forced."""
        widest = int(self.trials.n_offered[self.trials.rows(subject)].max())
        return self._run("probabilities", subject, points, (widest, self._length(subject)), 0.0)

    def latents(self, subject: int, points: np.ndarray) -> np.ndarray:
        """Give [trial, field, point]: values, probabilities and then the prediction error.

        Values and probabilities, one an option, are those before the choice. An option that is
        not offered has NaN for its probability; the error means nothing without feedback.
        """
        shape = (self._length(subject), 2 * self.trials.n_options + 1)
        return self._run("latents", subject, points, shape, np.nan)

    def _length(self, subject: int) -> int:
        return int(self._bounds[subject + 1] - self._bounds[subject])

    def _run(
        self, output: Output, subject: int, points: np.ndarray, shape: tuple[int, ...], fill: float
    ) -> np.ndarray:
        assert 0 <= subject < self.trials.n_subjects
        out = self._room(points, shape, fill)
        run_all(self.bind(output), int(subject), points[None], out[None], LANES)
        return out[..., : len(points)]

    def _room(self, points: np.ndarray, shape: tuple[int, ...], fill: float) -> np.ndarray:
        """Check the points, and make room for whole vectors of results: the kernel does neither."""
        inputs = [key for op, key in self.program.leaves if op == "input"]
        assert max(inputs, default=-1) < points.shape[-1]
        return np.full((*shape, -(-points.shape[-2] // LANES) * LANES), fill)


def _longest_episode(trials: Trials) -> int:
    return int(np.bincount(np.cumsum(trials.new_episode), trials.choice >= 0).max())


def resolve(model: Model, trials: Trials, outcomes: np.ndarray | None = None) -> Model:
    """State a model's reward scale and starting value, from the trials' ``outcomes[row, any]``.

    By default those are the shown outcomes that a choice follows.
    """
    if model.is_resolved:
        return model
    outcomes = trials.followed_outcomes if outcomes is None else outcomes
    unstated = model.initial_value is None and model.rule.initial_value is None
    if unstated and model.uses_initial_value and has_separate_stakes(trials, outcomes):
        model = replace(model, initial_value=BY_OFFER)
    return model.resolve(outcomes.ravel())
