"""The trial loop with a density over response times: integrating it, and drawing from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numba.core import cgutils

from bayesrl.engine.timing import LEAST_MASS, NODE, TimeSteps, panel_logs, quadrature
from bayesrl.engine.trial_loop import TrialLoop
from bayesrl.engine.vector_maths import I32, I64
from bayesrl.modeling.expression import Expr, leaves, steps_without

_INTEGRALS = ("mass", "slope of mass")
# Halvings of a panel, which place a time to a millionth of it.
_HALVINGS = 20


class TimeLoop(TrialLoop):
    """Adds what a timed choice rule needs. Under any other rule it adds nothing."""

    @property
    def timing(self) -> TimeSteps:
        """The program's steps for times, where it has them."""
        assert self.program.timing is not None
        return self.program.timing

    def _any_row(self, *, timed: bool) -> bool:
        """Tell whether any scored row has a response time, or lacks one."""
        if self.program.timing is None:
            return not timed
        return not self.timing.is_timed.is_leaf("number", not timed)

    def _if_row(self, *, timed: bool) -> Any:
        if not self._any_row(timed=not timed):
            return nullcontext()
        (flag,) = self._evaluate([self.timing.is_timed])
        return self._if_first_lane(self.m.test(flag, "==", int(timed)))

    def _if_first_lane(self, test: Any) -> Any:
        return self.b.if_then(self.b.extract_element(test, I32(0)))

    @contextmanager
    def _weighing(self, roots: Sequence[Expr]) -> Iterator[None]:
        """Share these steps' common parts, after any integral that they read."""
        if wanted := [name for name in _INTEGRALS if ("trial", name) in leaves(roots)]:
            self._integrate(wanted)
        with self._sharing(roots):
            yield

    def _integrate(self, names: list[str]) -> None:
        b, m, (nodes, weights) = self.b, self.m, quadrature()
        integrands = (self.timing.integrand, self.timing.integrand_slope)
        steps = [integrands[_INTEGRALS.index(name)] for name in names]
        self.integrals = {name: m.array(self.dims.n_options + 1) for name in names}
        for _, option in self._each_offered():
            for array in self.integrals.values():
                b.store(m.vector(LEAST_MASS), b.gep(array, [option]))
        for i in self._each_node("nodes", nodes, steps):
            weight = self._constant("weights", weights, i)
            for _, option in self._each_offered():
                terms = self._evaluate(steps, option)
                for array, term in zip(self.integrals.values(), terms, strict=True):
                    place = b.gep(array, [option])
                    b.store(m.add(m.mul(term, weight), b.load(place)), place)

    def _each_node(self, name: str, nodes: np.ndarray, steps: Sequence[Expr]) -> Iterator[Any]:
        with self._sharing(steps_without(steps, NODE.op, NODE.key)):
            for i in self._repeat(len(nodes)):
                self.trial[NODE.key] = self._constant(name, nodes, i)
                with self._sharing(steps):
                    yield i

    def _repeat(self, count: int) -> Iterator[Any]:
        with cgutils.for_range(self.b, I64(count)) as loop:
            yield loop.index

    def _draw_time(self, uniform: Any, probability: Any) -> Any:
        """Give a time for each lane's choice, which had this probability."""
        m, timing = self.m, self.timing
        stray, longest = self._evaluate([timing.stray, timing.longest])
        share = m.div(stray, probability)
        self.trial[NODE.key] = m.exp(self._log_node(m.div(m.sub(uniform, share), m.sub(1, share))))
        contaminant = m.mul(longest, m.div(uniform, share))
        return m.select(m.test(uniform, "<", share), contaminant, self._evaluate([timing.time])[0])

    def _log_node(self, quantile: Any) -> Any:
        """Invert the chosen option's distribution, whose density is a parabola in each panel."""
        b, m, logs, steps = self.b, self.m, panel_logs(), [self.timing.own_integrand]
        heights, whole = m.array(len(logs)), m.variable(0)
        for i in self._each_node("panel_nodes", np.exp(logs), steps):
            b.store(self._evaluate(steps)[0], b.gep(heights, [i]))

        def panels() -> Iterator[tuple[Any, list[Any]]]:
            for k in self._repeat(len(logs) // 2):
                places = [b.add(b.add(k, k), I64(i)) for i in range(3)]
                low, _, high = (m.vector(self._constant("panel_logs", logs, i)) for i in places)
                width = m.sub(high, low)
                first, middle, last = (m.mul(b.load(b.gep(heights, [i])), width) for i in places)
                mass = m.mul(m.add(m.add(first, last), m.mul(middle, 4)), 1 / 6)
                yield mass, [low, width, first, last, mass]

        for mass, _ in panels():
            b.store(m.add(b.load(whole), mass), whole)
        left, kept = m.variable(m.mul(quantile, b.load(whole))), [m.variable(0) for _ in range(6)]
        for mass, panel in panels():
            reached = m.test(b.load(left), ">=", 0)
            for variable, value in zip(kept, [*panel, b.load(left)], strict=True):
                b.store(m.select(reached, value, b.load(variable)), variable)
            b.store(m.sub(b.load(left), mass), left)
        low, width, first, last, mass, target = map(b.load, kept)
        cubic = m.sub(m.add(first, last), m.mul(mass, 2))
        square = m.sub(m.sub(mass, first), cubic)
        x, step = m.variable(0.5), m.variable(0.25)
        for _ in self._repeat(_HALVINGS):
            now, size = b.load(x), b.load(step)
            below = m.mul(m.add(m.mul(m.add(m.mul(cubic, now), square), now), first), now)
            b.store(m.select(m.test(below, "<", target), m.add(now, size), m.sub(now, size)), x)
            b.store(m.mul(size, 0.5), step)
        # Adding zero times the whole lets a NaN through.
        return m.add(m.add(low, m.mul(width, b.load(x))), m.mul(b.load(whole), 0))

    def _read(self, node: Expr, option: Any) -> Any:
        if node.op == "trial" and node.key in _INTEGRALS:
            return self.b.load(self.b.gep(self.integrals[node.key], [option]))
        return super()._read(node, option)
