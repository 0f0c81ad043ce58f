"""The trial loop in which the model makes the choices, each lane its own."""

from typing import Any

from llvmlite import ir

from bayesrl.engine.choice_loop import ChoiceLoop
from bayesrl.engine.layout import FORCED, Layout
from bayesrl.engine.program import Program
from bayesrl.engine.vector_maths import I32, I64
from bayesrl.modeling.expression import Expr, leaf

# Each trial waits for the one before, so only more lanes keep the processor busy.
PLAYERS = 32
# A trial's fields. The last two come again, in turn, for each position in the offer.
UNIFORM, THRESHOLD, CHOSEN, OUTCOME, PROBABILITY = range(5)


def count_fields(layout: Layout) -> int:
    """Count a trial's fields."""
    return OUTCOME + 2 * layout.most_offered


class SimulationLoop(ChoiceLoop):
    """Emits a kernel that reads and writes ``out[trial, field, lane]``, a field each ``stride``.

    It reads a uniform random number and what each offered option would pay. It writes their
    probabilities and the position chosen. A missed trial is passed over, and a forced one keeps its
    choice. Where the probabilities are not wanted, a threshold of log((1 - u) / u), rather than 0,
    may spare working them out.
    """

    def __init__(self, builder: ir.IRBuilder, program: Program, layout: Layout) -> None:
        super().__init__(builder, program, layout, PLAYERS)

    def _at_choice(self) -> None:
        b, m = self.b, self.m
        if self.layout.n_offered == 2 and not self.program.greedy:
            self._write_pair()
        else:
            for place, _, probability in self._each_probability():
                b.store(probability, self._field(PROBABILITY, place), align=8)
        left = m.variable(b.load(self._field(UNIFORM), align=8))
        position, choice, reward = (m.variable(0) for _ in range(3))
        traces = [m.variable(0) for _ in self.program.traces]
        # Each option takes over if those before it left some of the random number.
        for place, option in self._each_offered():
            reached = m.test(b.load(left), ">=", 0)
            if self.layout.forced:
                given = m.test(self.choice, "==", option)
                reached = b.select(self._flag(FORCED), given, reached)
            taken = [place, option, b.load(self._field(OUTCOME, place), align=8)]
            taken += self._state(option)
            for variable, value in zip([position, choice, reward, *traces], taken, strict=True):
                b.store(m.select(reached, value, b.load(variable)), variable)
            share = b.load(self._field(PROBABILITY, place), align=8)
            b.store(m.sub(b.load(left), share), left)
        self.choice = b.load(choice)
        self.chosen_state = dict(zip(self.program.traces, map(b.load, traces), strict=True))
        self.reward = m.select(self.trial["feedback"], b.load(reward), 0)
        b.store(b.load(position), self._field(CHOSEN), align=8)

    def _write_pair(self) -> None:
        """Score a softmax over two options, which needs one exp or none."""
        b, m = self.b, self.m
        gap = m.sub(*(self._logit(self._offered(I64(i))) for i in (1, 0)))
        threshold = b.load(self._field(THRESHOLD), align=8)
        first = m.variable(m.select(m.test(gap, "<", threshold), 1, 0))
        wanted = b.extract_element(m.test(threshold, "==", 0), I32(0))
        with b.if_then(b.or_(wanted, wanted.type(self.program.lapses))):
            b.store(m.div(1, m.add(1, m.exp(gap))), first)
        for position, share in enumerate([b.load(first), m.sub(1, b.load(first))]):
            b.store(self._with_lapses(share), self._field(PROBABILITY, I64(position)), align=8)

    def _update(self, chosen: dict[int, Expr], unchosen: dict[int, Expr]) -> None:
        m, learnt = self.m, self._evaluate_traces(chosen)
        others = {i: unchosen.get(i, leaf("trace", self.program.traces[i])) for i in chosen}
        offered = (option for _, option in self._each_offered())
        for option in self._each_option() if unchosen else offered:
            picked = m.test(self.choice, "==", option)
            passed_over = self._evaluate_traces(others, option)
            new = {i: m.select(picked, learnt[i], passed_over[i]) for i in chosen}
            self._store_traces(option, new)

    def _read(self, node: Expr, option: Any) -> Any:
        b, m = self.b, self.m
        if node.op == "chosen_trace":
            return self.chosen_state[node.key]
        if node.is_leaf("trial", "reward"):
            return self.reward
        if not node.is_leaf("trial", "outcome"):
            return super()._read(node, option)
        # An offered option's outcome is drawn; any other's is as recorded.
        outcome = m.variable(super()._read(node, option))
        shown = super()._read(leaf("trial", "shown"), option)
        for position, other in self._each_offered():
            drawn = m.mul(shown, b.load(self._field(OUTCOME, position), align=8))
            offered = b.icmp_signed("==", other, option)
            b.store(m.select(offered, drawn, b.load(outcome)), outcome)
        return b.load(outcome)

    def _field(self, field: int, position: Any = None) -> Any:
        b = self.b
        index = I64(field) if position is None else b.add(I64(field), b.mul(position, I64(2)))
        first = b.mul(self.t, I64(count_fields(self.layout)))
        offset = b.mul(b.add(first, index), self.stride)
        return self._lanes(self.out, offset)
