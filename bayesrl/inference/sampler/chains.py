"""Running the chains side by side: starting points, tuning windows, and rounds of draws."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.population import population_of, set_normal
from bayesrl.inference.sampler.effort import rebalance
from bayesrl.inference.sampler.iterate import iterate
from bayesrl.inference.sampler.state import Chain, new_chain, new_queue, new_scratch
from bayesrl.inference.sampler.tuning import Tuner, first_tuning
from bayesrl.inference.settings import Sampling
from bayesrl.jit import thread_map
from bayesrl.progress import Report

# Draws in each tuning window: finding modes; shaping proposals; sharing out effort, which ends
# early once the group mixes well.
_EXPLORE, _SHAPE, _BALANCE = 16, (16, 30), (60, 100, 100, 100, 100)
_SECONDS_BETWEEN_REPORTS = 0.25


class Chains:
    """The default sampler's chains.

    Each has its own random stream, and they meet only between windows, to tune on their pooled
    draws. So the result does not depend on how many run at once.
    """

    def __init__(self, hierarchy: Hierarchy, settings: Sampling, report: Report) -> None:
        self.hierarchy, self.cores, self.report = hierarchy, settings.cores, report
        self.lengths = settings.lengths
        self.kernel = hierarchy.kernel()
        self.bound = self.kernel.bind()
        self.population = population_of(hierarchy)
        shared, *self.streams = np.random.default_rng(settings.seed).spawn(settings.chains + 1)
        self.tuning = first_tuning(hierarchy, shared)
        self.chains = [self._start(stream) for stream in self.streams]
        self.queues = [new_queue(self.population) for _ in self.chains]

    def rounds(self) -> Iterator[Draws]:
        """Tune, then give each round's draws. Each also tunes the next, which works harder."""
        window = self._run(_EXPLORE, "tuning")
        for length in _SHAPE:
            self._retune(window, None)
            window = self._run(length, "tuning")
        self._retune(window, None)
        for number, length in enumerate(_BALANCE):
            self._retune(self._run(length, "tuning"), boost=0.0)
            if number and self.tuning.settled:
                break
        for number, length in enumerate(self.lengths):
            if number:
                self._retune(window, boost=1.4)
            label = f"sampling, round {number + 1}" if number else "sampling"
            window = self._run(length, label, adapting=False)
            yield window

    def _start(self, rng: np.random.Generator) -> Chain:
        """Start the group over-dispersed, within its priors' bulk, and subjects at its mean."""
        terms, population = self.hierarchy.terms, self.population
        group = np.zeros(len(terms))
        for j, term in enumerate(terms):
            if term.kind != "correlation":
                low, high = (0.7, 2.0) if term.kind == "scale" else (-1.0, 1.0)
                lowest, highest = np.quantile(term.prior.draw(rng, 200), [0.02, 0.98])
                if low < lowest or high > highest:
                    width = min(high - low, highest - lowest)
                    low = np.clip(low, lowest, highest - width)
                    high = low + width
                value = rng.uniform(low, high)
                group[j] = np.log(value) if term.kind == "scale" else value
        chain = new_chain(population, group, len(self.tuning.moves.rate))
        set_normal(population, group, chain.normal)
        chain.effects[:] = chain.normal.mean[population.stratum]
        chain.log_likelihood[:] = self.kernel.totals(chain.effects[:, None], self.cores)[:, 0]
        return chain

    def _retune(self, window: Draws, boost: float | None) -> None:
        if boost is None:
            # The first half of an early window is still on its way to the posterior.
            half = window.group.shape[1] // 2
            window = Draws(window.group[:, half:], window.effects[:, half:])
        tuner = Tuner(self.hierarchy, self.kernel, self.population, window, self.cores)
        old = self.tuning
        if boost is None:
            self.tuning = tuner.reshape()
        else:
            self.tuning = rebalance(tuner, old, self.chains, self.queues, boost)
        lengths = [np.linalg.norm(t.moves.shift, axis=1) for t in (old, self.tuning)]
        for chain, queue in zip(self.chains, self.queues, strict=True):
            chain.spacing[:] *= np.clip(lengths[0] / lengths[1], 0.3, 3)
            chain.subject_tally[:], chain.move_tally[:], queue.tally[:] = 0, 0, 0

    def _run(self, length: int, label: str, adapting: bool = True) -> Draws:
        first = self.chains[0]
        shape = (len(self.chains), length)
        window = Draws(np.empty(shape + first.group.shape), np.empty(shape + first.effects.shape))
        tuned, schedule = (self.tuning.proposals, self.tuning.moves), (self.tuning.thin, adapting)

        def advance(part: slice, c: int) -> None:
            draws = (window.group[c, part], window.effects[c, part])
            state = (self.chains[c], self.queues[c], new_scratch(self.population))
            iterate(self.bound, self.population, tuned, schedule, state, draws, self.streams[c])

        # Short stretches keep the progress bar and Ctrl-C responsive; they do not affect the draws.
        done, stretch = 0, 2
        while done < length:
            self.report(label, done, length)
            began = time.perf_counter()
            thread_map(partial(advance, slice(done, done + stretch)), range(shape[0]), self.cores)
            done += stretch
            growth = _SECONDS_BETWEEN_REPORTS / (time.perf_counter() - began)
            stretch = max(1, int(stretch * min(growth, 50)))
        return window
