"""The trial loop in which the model makes the choices, each lane its own."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from bayesrl.engine.program import Program
from bayesrl.engine.trial_loop import Layout, TrialLoop
from bayesrl.engine.vector_maths import I32, I64
from bayesrl.modeling.expression import Expr, leaf

# Each trial waits for the one before, so only more lanes keep the processor busy.
PLAYERS = 32
# A trial's fields. The last two come again, in turn, for each position in the offer.
UNIFORM, THRESHOLD, CHOSEN, OUTCOME, PROBABILITY = range(5)


class SimulationLoop(TrialLoop):
    """Emits a kernel that reads and writes ``out[trial, field, lane]``, a trial each ``stride``.

    It reads a uniform random number and what each offered option would pay. It writes their
    probabilities and the position chosen. A missed trial is passed over. Where the probabilities
    are not wanted, a threshold of log((1 - u) / u), rather than 0, may spare working them out.
    """

    def __init__(self, builder: ir.IRBuilder, program: Program, layout: Layout) -> None:
        super().__init__(builder, program, layout, "simulate", PLAYERS)
        self.lapses = not program.log_probability.is_leaf("trial", "log_share")

    def _score_choice(self) -> None:
        b, m = self.b, self.m
        self._write_probabilities()
        left = self._variable(b.load(self._field(UNIFORM), align=8))
        position, choice, reward = (self._variable(0) for _ in range(3))
        traces = [self._variable(0) for _ in self.program.traces]
        # Each option takes over if those before it left some of the random number.
        with cgutils.for_range(b, self.n_offered) as loop:
            option, reached = self._offered(loop.index), m.test(b.load(left), ">=", 0)
            taken = [loop.index, option, b.load(self._field(OUTCOME, loop.index), align=8)]
            taken += [b.load(self._slot(option, i)) for i in range(len(traces))]
            for variable, value in zip([position, choice, reward, *traces], taken, strict=True):
                b.store(m.select(reached, value, b.load(variable)), variable)
            share = b.load(self._field(PROBABILITY, loop.index), align=8)
            b.store(m.sub(b.load(left), share), left)
        self.choice = b.load(choice)
        self.chosen_state = dict(zip(self.program.traces, map(b.load, traces), strict=True))
        self.trial["reward"] = m.select(self.trial["feedback"], b.load(reward), 0)
        b.store(b.load(position), self._field(CHOSEN), align=8)

    def _write_probabilities(self) -> None:
        b, m = self.b, self.m
        if self.layout.n_offered == 2 and not self.program.greedy:
            self._write_pair()
            return
        highest, divisor = self._normalise()
        with cgutils.for_range(b, self.n_offered) as loop:
            weight = m.exp(self._log_weight(self._offered(loop.index), highest))
            self._write_probability(loop.index, m.div(weight, divisor))

    def _write_pair(self) -> None:
        """Score a softmax over two options, which needs one exp or none."""
        b, m = self.b, self.m
        gap = m.sub(*(self._logit(self._offered(I64(i))) for i in (1, 0)))
        threshold = b.load(self._field(THRESHOLD), align=8)
        first = self._variable(m.select(m.test(gap, "<", threshold), 1, 0))
        wanted = b.extract_element(m.test(threshold, "==", 0), I32(0))
        with b.if_then(cgutils.true_bit if self.lapses else wanted):
            b.store(m.div(1, m.add(1, m.exp(gap))), first)
        self._write_probability(I64(0), b.load(first))
        self._write_probability(I64(1), m.sub(1, b.load(first)))

    def _write_probability(self, position: Any, share: Any) -> None:
        if self.lapses:
            self.trial["log_share"] = self.m.log(share)
            share = self.m.exp(self._evaluate([self.program.log_probability])[0])
        self.b.store(share, self._field(PROBABILITY, position), align=8)

    def _update(self) -> None:
        program, m = self.program, self.m
        chosen = self._evaluate(program.chosen)
        others_stay = all(
            new.is_leaf("trace", name)
            for name, new in zip(program.traces, program.unchosen, strict=True)
        )
        with self._each_offered() if others_stay else self._each_option() as option:
            picked = m.test(self.choice, "==", option)
            pairs = zip(chosen, self._evaluate(program.unchosen, option), strict=True)
            self._store_state(option, [m.select(picked, *pair) for pair in pairs])

    def _read(self, node: Expr, option: Any) -> Any:
        b, m = self.b, self.m
        if node.op == "chosen_trace":
            return self.chosen_state[node.key]
        if not node.is_leaf("trial", "outcome"):
            return super()._read(node, option)
        # An offered option's outcome is drawn; any other's is as recorded.
        outcome = self._variable(super()._read(node, option))
        shown = super()._read(leaf("trial", "shown"), option)
        with cgutils.for_range(b, self.n_offered) as loop:
            drawn = m.mul(shown, b.load(self._field(OUTCOME, loop.index), align=8))
            offered = b.icmp_signed("==", self._offered(loop.index), option)
            b.store(m.select(offered, drawn, b.load(outcome)), outcome)
        return b.load(outcome)

    def _field(self, field: int, position: Any = None) -> Any:
        b = self.b
        index = I64(field) if position is None else b.add(I64(field), b.mul(position, I64(2)))
        offset = b.add(b.mul(self.t, self.stride), b.mul(index, I64(PLAYERS)))
        return b.bitcast(b.gep(self.out, [offset]), self.m.type.as_pointer())
