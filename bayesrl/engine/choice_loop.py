"""The trial loop with a choice rule: comparing the offered options' logits."""

import math
from collections.abc import Iterator
from typing import Any

from bayesrl.engine.time_loop import TimeLoop
from bayesrl.engine.vector_maths import I32, I64, VectorMaths
from bayesrl.modeling.choice import TIE_TOLERANCE


class ChoiceLoop(TimeLoop):
    """Adds the softmax and the greedy choice.

    An option's *gap* is the log of its weight, relative to the best on offer. The best has weight
    1, so only the others' gaps are kept, which saves one exp a trial.
    """

    def _rank(self, option: Any, gaps: Any, weights: VectorMaths) -> tuple[Any, Any]:
        """Fill the array ``gaps``, and give the highest logit and this offered option's gap."""
        b, m = self.b, self.m
        own, beaten = self._logit(option), m.array(self.dims.most_offered)
        highest = m.variable(own)
        for position, rival in self._each_rival(option):
            logit, top = self._logit(rival), b.load(highest)
            # A NaN stays in one or the other.
            b.store(m.select(m.test(top, "<", logit), top, logit), b.gep(beaten, [position]))
            b.store(m.maximum(logit, top), highest)
        top = b.load(highest)
        for position in self._range(self.n_offered, I64(1)):
            gap = self._gap(b.load(b.gep(beaten, [position])), top)
            b.store(weights.convert(gap), b.gep(gaps, [position]))
        return top, self._gap(own, top)

    def _divisor(self, gaps: Any, weights: VectorMaths) -> Any:
        """Sum the weights of the whole offer."""
        b, total = self.b, weights.variable(1)
        for position in self._range(self.n_offered, I64(1)):
            weight = self._weight(b.load(b.gep(gaps, [position])), weights)
            b.store(weights.add(weight, b.load(total)), total)
        return b.load(total)

    def _contest(self, option: Any) -> tuple[Any, Any, Any]:
        """Give the highest logit, this offered option's gap, and the sum of the weights."""
        gaps = self.m.array(self.dims.most_offered)
        return *self._rank(option, gaps, self.m), self._divisor(gaps, self.m)

    def _gap(self, logit: Any, highest: Any) -> Any:
        m = self.m
        gap = m.sub(logit, highest)
        if not self.program.greedy:
            return gap
        ties = m.test(gap, ">=", m.mul(m.abs(highest), -TIE_TOLERANCE))
        # Adding zero times the gap lets a NaN through, where a comparison hides it.
        return m.add(m.select(ties, 0, -math.inf), m.mul(gap, 0))

    def _weight(self, gap: Any, weights: VectorMaths, *, exact: bool = False) -> Any:
        """Turn a gap into a weight. Unless ``exact``, the very smallest come out too large."""
        if self.program.greedy:
            return weights.maximum(0, weights.add(gap, 1))
        return weights.exp(gap) if exact else weights.exp_of_negative(gap)

    def _each_probability(self) -> Iterator[tuple[Any, Any, Any]]:
        """Go through the offer's positions, each with its option and that one's probability."""
        with self._weighing([self.program.logit]):
            highest, _, divisor = self._contest(self._offered(I64(0)))
            for position, option in self._each_offered():
                weight = self._weight(self._gap(self._logit(option), highest), self.m, exact=True)
                yield position, option, self._with_lapses(self.m.div(weight, divisor))

    def _pair_probabilities(self, threshold: Any) -> list[Any]:
        """Score two options with one exp; or, given a threshold for their gap, just decide."""
        b, m = self.b, self.m
        with self._weighing([self.program.logit]):
            gap = m.sub(*(self._logit(self._offered(I64(i))) for i in (1, 0)))
        first = m.variable(m.select(m.test(gap, "<", threshold), 1, 0))
        wanted = b.extract_element(m.test(threshold, "==", 0), I32(0))
        with b.if_then(b.or_(wanted, wanted.type(self.program.lapses))):
            b.store(m.div(1, m.add(1, self._weight(gap, m, exact=True))), first)
        return [self._with_lapses(share) for share in (b.load(first), m.sub(1, b.load(first)))]
