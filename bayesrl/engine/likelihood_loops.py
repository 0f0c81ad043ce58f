"""The trial loops that follow a person's own choices, one for each kind of output."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from bayesrl.engine.choice_loop import ChoiceLoop
from bayesrl.engine.vector_maths import I64, RoughMaths, VectorMaths
from bayesrl.modeling.expression import Expr, leaf
from bayesrl.modeling.maths import total

# With lapses, a probability below this takes its own logarithm; the rest are multiplied together.
_SMALLEST_FACTOR = 1e-9
# A block keeps about this many gaps at most, so that they stay in the fastest cache.
_MOST_GAPS = 256
# Densities between that smallest factor and its reciprocal: this many have a normal product.
_MOST_DENSITIES = 32


class _ScoringLoop(ChoiceLoop):
    def _at_free_choice(self) -> None:
        for timed, score in ((True, self._score_with_time), (False, self._score_alone)):
            if self._any_row(timed=timed):
                with self._if_row(timed=timed):
                    score()

    def _score_with_time(self) -> None:
        """Act on a free choice that has a response time."""

    def _score_alone(self) -> None:
        """Act on any other free choice."""

    def _log_probability(self, gap: Any, divisor: Any) -> Any:
        self.trial["log_share"] = self.m.sub(gap, self.m.log_of_normal(divisor))
        return self._evaluate([self.program.log_probability])[0]

    def _write(self, value: Any, field: Any = None, n_fields: int = 1) -> None:
        """Write to the lanes at ``out + (trial * n_fields + field) * stride``."""
        b = self.b
        row = b.add(b.mul(self.t, I64(n_fields)), I64(0) if field is None else field)
        b.store(value, self._lanes(self.out, b.mul(row, self.stride)), align=8)


class TotalLoop(_ScoringLoop):
    """Writes the log-likelihood, once, at ``out``.

    Trials go in blocks. A first pass learns and keeps the gaps, and a second turns them into
    weights: in one pass the processor would wait on each trial's long chain of steps. One
    logarithm serves the block: that of the product of the softmax denominators or, with lapses,
    of the probabilities.
    """

    precision: type[VectorMaths] = VectorMaths

    def _walk(self, first: Any, stop: Any) -> None:
        b, m = self.b, self.m
        self.weights = self.precision(b, m.width)
        self.factors = m if self.program.lapses else self.weights
        self.direct = m.variable(1)
        size = self._block_size()
        self.gaps, self.own_gaps = (
            self.weights.array(size * self.dims.most_offered),
            m.array(size),
        )
        self.total = m.variable(0)
        for block in self._range(b.udiv(b.add(stop, I64(size - 1)), I64(size))):
            self.start = b.mul(block, I64(size))
            end = b.add(self.start, I64(size))
            end = b.select(b.icmp_signed("<", end, stop), end, stop)
            super()._walk(self.start, end)
            self._score_block(end)
        b.store(b.load(self.total), self._lanes(self.out, I64(0)), align=8)

    def _block_size(self) -> int:
        """Count the trials whose product cannot leave the range of normal numbers."""
        # A denominator is at most the number of options on offer.
        most = max(2, self.dims.most_offered)
        step = -math.log2(_SMALLEST_FACTOR) if self.program.lapses else math.log2(most)
        size = min(int(self.factors.highest_exponent / step), _MOST_GAPS // most)
        return max(
            1, min(size, _MOST_DENSITIES) if self.program.timing or self._by_weights else size
        )

    def _kept(self) -> tuple[Any, Any]:
        """Point to this trial's array of gaps, and to the chosen option's gap."""
        b = self.b
        row = b.sub(self.t, self.start)
        gaps = b.gep(self.gaps, [b.mul(row, I64(self.dims.most_offered))])
        return gaps, b.gep(self.own_gaps, [row])

    def _score_with_time(self) -> None:
        b, m, timing = self.b, self.m, self.timing
        with self._weighing([timing.density]):
            (density,) = self._evaluate([timing.density])
            large = m.test(density, ">", 1 / _SMALLEST_FACTOR)
            self._multiply(
                density,
                b.or_(large, m.test(density, "<", _SMALLEST_FACTOR)),
                lambda: self._evaluate([timing.log_density])[0],
            )

    @property
    def _by_weights(self) -> bool:
        """Whether the choice rule gives weights, which need no logarithm to be compared."""
        return self.program.logit.op == "log"

    def _score_weights(self) -> None:
        b, m = self.b, self.m
        own, whole, least = m.variable(0), m.variable(0), m.variable(0)
        with self._weighing([self.program.logit]):
            for _, option in self._each_offered():
                (weight,) = self._evaluate(self.program.logit.args, option)
                b.store(
                    b.select(b.icmp_signed("==", option, self.choice), weight, b.load(own)), own
                )
                b.store(m.add(b.load(whole), weight), whole)
                b.store(m.select(m.test(weight, "<", 0), weight, b.load(least)), least)
            probability = self._with_lapses(m.div(b.load(own), b.load(whole)))
            usual = b.and_(
                m.test(probability, ">", _SMALLEST_FACTOR), m.test(b.load(least), "==", 0)
            )
            self._multiply(
                probability,
                b.not_(usual),
                lambda: self._log_probability(*self._contest(self.choice)[1:]),
            )

    def _multiply(self, value: Any, extreme: Any, logarithm: Callable[[], Any]) -> None:
        factor = self._factor(value, extreme, logarithm)
        self.b.store(self.m.mul(self.b.load(self.direct), factor), self.direct)

    def _score_alone(self) -> None:
        if self._by_weights:
            self._score_weights()
        else:
            self._keep_gaps()

    def _keep_gaps(self) -> None:
        gaps, own = self._kept()
        with self._weighing([self.program.logit]):
            gap = self._rank(self.choice, gaps, self.weights)[1]
        if self.program.lapses:
            self.b.store(gap, own)
        else:
            self._accumulate(gap)

    def _score_block(self, end: Any) -> None:
        b, m, product = self.b, self.m, self.factors.variable(1)
        if self._any_row(timed=True) or self._by_weights:
            self._accumulate(m.log_of_normal(b.load(self.direct)))
            b.store(m.vector(1), self.direct)
        if self._by_weights or not self._any_row(timed=False):
            return
        for t in self._range(end, self.start):
            self._go_to(t)
            with self._if_chosen(), self._if_free(), self._if_row(timed=False):
                gaps, own = self._kept()
                factor = self._divisor(gaps, self.weights)
                if self.program.lapses:
                    factor = self._factor_with_lapses(b.load(own), factor)
                b.store(self.factors.mul(b.load(product), factor), product)
        log = m.log_of_normal(m.convert(b.load(product)))
        self._accumulate(log if self.program.lapses else b.fneg(log))

    def _factor_with_lapses(self, gap: Any, divisor: Any) -> Any:
        m, weights = self.m, self.weights
        share = weights.div(self._weight(weights.convert(gap), weights), divisor)
        probability = self._with_lapses(m.convert(share))
        tiny = m.test(probability, "<", _SMALLEST_FACTOR)
        return self._factor(
            probability, tiny, lambda: self._log_probability(gap, m.convert(divisor))
        )

    def _factor(self, value: Any, extreme: Any, logarithm: Callable[[], Any]) -> Any:
        """Give a product's next factor; in lanes where it is extreme, add its logarithm instead."""
        b, m = self.b, self.m
        factor, lanes = m.variable(value), ir.IntType(m.width)
        with b.if_then(b.icmp_unsigned("!=", b.bitcast(extreme, lanes), lanes(0)), likely=False):
            self._accumulate(m.select(extreme, logarithm(), 0))
            b.store(m.select(extreme, 1, value), factor)
        return b.load(factor)

    def _accumulate(self, term: Any) -> None:
        self.b.store(self.m.add(self.b.load(self.total), term), self.total)


class RoughTotalLoop(TotalLoop):
    """Writes the log-likelihood to about 1e-6 a trial: the softmax's weights are single floats."""

    precision = RoughMaths


class PointwiseLoop(_ScoringLoop):
    """Writes each choice's log probability, and nothing on a missed or forced trial."""

    def _score_with_time(self) -> None:
        with self._weighing([self.timing.log_density]):
            self._write(self._evaluate([self.timing.log_density])[0])

    def _score_alone(self) -> None:
        with self._weighing([self.program.logit]):
            self._write(self._log_probability(*self._contest(self.choice)[1:]))


class ProbabilityLoop(_ScoringLoop):
    """Writes the probability of each position in the offer, where a free choice was made.

    Offers differ in size, so here ``out`` is [position, trial, lane].
    """

    def _walk(self, first: Any, stop: Any) -> None:
        self.n_trials = stop
        super()._walk(first, stop)

    def _at_free_choice(self) -> None:
        for position, _, probability in self._each_probability():
            self._write(probability, self.b.mul(position, self.n_trials))


class DrawnTimeLoop(ChoiceLoop):
    """Draws times for other choices than those made, after the person's real history.

    ``out`` is [trial, field, lane]: an option, its probability, and a uniform random number, which
    the time replaces.
    """

    every_option = True

    def _at_free_choice(self) -> None:
        b, made = self.b, self.choice
        rows = (b.add(b.mul(self.t, I64(3)), I64(i)) for i in range(3))
        places = [self._lanes(self.out, b.mul(row, self.stride)) for row in rows]
        self.choice, probability, uniform = (b.load(place, align=8) for place in places)
        b.store(self._draw_time(uniform, probability), places[2], align=8)
        self.choice = made

    def _read(self, node: Expr, option: Any) -> Any:
        if node.op == "chosen_variable" and self.choice.type != I64:
            return self._reduce(total(leaf("variable", node.key), leaf("trial", "chosen")))
        return super()._read(node, option)


class LatentLoop(_ScoringLoop):
    """Writes each option's value, each offered option's probability, and the prediction error."""

    every_option = True

    def _before_choice(self) -> None:
        n = self.dims.n_options
        with self._sharing([self.program.value]):
            for option in self._each_option():
                self._write(self._evaluate([self.program.value], option)[0], option, 2 * n + 1)
        for _, option, probability in self._each_probability():
            self._write(probability, self.b.add(option, I64(n)), 2 * n + 1)

    def _at_choice(self) -> None:
        n = self.dims.n_options
        self._write(self._evaluate([self.program.error])[0], I64(2 * n), 2 * n + 1)
