"""Running chains side by side."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.hierarchy.population import empty_normal
from bayesrl.inference.sampler.iterate import iterate
from bayesrl.inference.sampler.jumps import Mode, jump, precise_blocks
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.state import Chain, Effort, Geometry, Tally
from bayesrl.inference.sampler.surrogates import Surrogates
from bayesrl.inference.sampler.tether import UNIT
from bayesrl.inference.sampler.tuning import lengths, pool_sizes
from bayesrl.jit import thread_map

type Advance = Callable[[int, int], None]

# The leapfrog step and the spacing of transport moves before they adapt, in posterior SDs.
_FIRST_STEP, _FIRST_SPACING = 0.6, 0.5
# A spacing follows a change in its direction's unit by no more than this factor.
_MOST_RESCALING = 4.0
_FIRST_STRETCH, _SECONDS_BETWEEN_REPORTS = 8, 0.25


@dataclass(frozen=True, eq=False)
class Tuning:
    """Everything that is constant during a window of draws.

    Attributes
    ----------
    surrogates : Surrogates
    points_a_draw : ndarray
        [subject]: how many of the proposal's points are worth one posterior draw.
    geometry : Geometry
    effort : Effort
    modes : list of Mode
        Chains jump between them if there are several.
    """

    surrogates: Surrogates
    points_a_draw: np.ndarray
    geometry: Geometry
    effort: Effort
    modes: Sequence[Mode] = ()

    @cached_property
    def blocks(self) -> np.ndarray:
        """The size of each subject's pool."""
        return pool_sizes(self.points_a_draw)

    @cached_property
    def jump_blocks(self) -> np.ndarray:
        """The size of each subject's pool in a jump."""
        return precise_blocks(self.points_a_draw)

    @property
    def jump_cost(self) -> float:
        """The work of a jump, in fillings of the pools."""
        return float(2 * self.jump_blocks.sum() / self.blocks.sum())

    @cached_property
    def jump_rate(self) -> float:
        """Jumps tried a draw. While tuning, few must do, as most modes turn out not to matter."""
        cheap = min(1.0, self.blocks.sum() / self.jump_blocks.sum()) if self.effort.adapting else 1
        return max(self.effort.pace, 1) * cheap


class Walker:
    """A chain with its own random stream, so that no draw depends on how many run at once."""

    def __init__(
        self, target: Target, group: np.ndarray, effects: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.target, self.rng = target, rng
        self.group, self.effects = group.copy(), effects.copy()
        self.step = np.array([_FIRST_STEP])
        self._geometry: Geometry | None = None

    def prepare(self, tuning: Tuning) -> None:
        """Start a window with empty pools. The tally goes on for as long as the geometry does."""
        target, units = self.target, lengths(tuning.geometry)
        spacing = np.full(len(units), _FIRST_SPACING)
        if self._geometry is not None:
            rescaling = lengths(self._geometry) / units
            spacing = self.chain.spacing * rescaling.clip(1 / _MOST_RESCALING, _MOST_RESCALING)
        if tuning.geometry is not self._geometry:
            self.tally = Tally(*np.zeros((2, 1)), *np.zeros((3, len(units))))
        normal = empty_normal(target.population)
        self.tuning, self._geometry = tuning, tuning.geometry
        self.chain: Chain = Chain(
            self.group,
            self.effects,
            self.step,
            spacing,
            # Enough that the first draw fills the pools, however it rounds.
            credit=np.array([max(1 - tuning.effort.pace, 0) + 1e-9]),
            held=np.zeros(target.n_subjects, np.int64),
            longest=np.zeros(target.n_subjects, np.int64),
            pools=target.pools(tuning.blocks),
            tether=np.zeros((UNIT + 1, len(self.group))),
            normal=normal,
            pull=np.zeros((len(normal.mean), target.n_varying)),
            shares=np.zeros((len(normal.mean), len(target.population.weights))),
            masses=np.zeros((target.n_subjects, len(target.population.weights))),
        )

    def advance(self, group: np.ndarray, effects: np.ndarray) -> None:
        """Fill these arrays with the next draws."""
        target, tuning, chain = self.target, self.tuning, self.chain
        fixed = (target.loop, target.population, tuning.surrogates, tuning.geometry, tuning.effort)
        if len(tuning.modes) < 2:
            iterate(*fixed, chain, self.tally, (group, effects), self.rng)
            return
        for draw in range(len(group)):
            for _ in range(int(tuning.jump_rate + self.rng.random())):
                jump(target, tuning.surrogates, tuning.jump_blocks, tuning.modes, chain, self.rng)
            one = slice(draw, draw + 1)
            iterate(*fixed, chain, self.tally, (group[one], effects[one]), self.rng)


def run(
    walkers: Sequence[Walker], tunings: Sequence[Tuning], length: int, advance: Advance
) -> Draws:
    """Give a window of draws from each walker, under that walker's tuning."""
    first, shape = walkers[0], (len(walkers), length)
    window = Draws(np.empty(shape + first.group.shape), np.empty(shape + first.effects.shape))
    for walker, tuning in zip(walkers, tunings, strict=True):
        walker.prepare(tuning)

    def step(part: slice, c: int) -> None:
        walkers[c].advance(window.group[c, part], window.effects[c, part])

    # Short stretches keep the progress bar and Ctrl-C responsive; they do not affect the draws.
    done, stretch = 0, _FIRST_STRETCH
    while done < length:
        advance(done, length)
        began = time.perf_counter()
        thread_map(partial(step, slice(done, done + stretch)), range(shape[0]), first.target.cores)
        done += stretch
        stretch = max(1, int(stretch * _SECONDS_BETWEEN_REPORTS / (time.perf_counter() - began)))
    return window
