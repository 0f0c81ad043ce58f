"""The trial loop in which the model makes the choices, each lane its own."""

from typing import Any

from llvmlite import ir

from bayesrl.engine.choice_loop import ChoiceLoop
from bayesrl.engine.dimensions import FORCED, Dimensions
from bayesrl.engine.program import Program
from bayesrl.engine.vector_maths import I64
from bayesrl.modeling.expression import Expr, leaf

# Each trial waits for the one before, so only more lanes keep the processor busy.
PLAYERS = 32
# A trial's fields. The last two come again, in turn, for each position in the offer.
UNIFORM, THRESHOLD, CHOSEN, OUTCOME, PROBABILITY = range(5)


def count_fields(dims: Dimensions) -> int:
    """Count a trial's fields."""
    return OUTCOME + 2 * dims.most_offered


class SimulationLoop(ChoiceLoop):
    """Emits a loop that reads and writes ``out[trial, field, lane]``, a field each ``stride``.

    It reads a uniform random number and what each offered option would pay. It writes their
    probabilities and the position chosen. A missed trial is passed over, and a forced one keeps its
    choice. Where the probabilities are not wanted, a threshold of log((1 - u) / u), rather than 0,
    may spare working them out.
    """

    known_rewards = False

    def __init__(self, builder: ir.IRBuilder, program: Program, dims: Dimensions) -> None:
        super().__init__(builder, program, dims, PLAYERS)

    def _at_choice(self) -> None:
        b, m = self.b, self.m
        if self.dims.n_offered == 2 and not self.program.greedy:
            pair = self._pair_probabilities(b.load(self._field(THRESHOLD), align=8))
            for position, probability in enumerate(pair):
                b.store(probability, self._field(PROBABILITY, I64(position)), align=8)
        else:
            for place, _, probability in self._each_probability():
                b.store(probability, self._field(PROBABILITY, place), align=8)
        left = m.variable(b.load(self._field(UNIFORM), align=8))
        position, choice, reward = (m.variable(0) for _ in range(3))
        variables = [m.variable(0) for _ in self.program.variables]
        # Each option takes over if those before it left some of the random number.
        for place, option in self._each_offered():
            reached = m.test(b.load(left), ">=", 0)
            if self.dims.forced:
                given = m.test(self.choice, "==", option)
                reached = b.select(self._flag(FORCED), given, reached)
            taken = [place, option, b.load(self._field(OUTCOME, place), align=8)]
            taken += self._state(option)
            for variable, value in zip([position, choice, reward, *variables], taken, strict=True):
                b.store(m.select(reached, value, b.load(variable)), variable)
            share = b.load(self._field(PROBABILITY, place), align=8)
            b.store(m.sub(b.load(left), share), left)
        self.choice = b.load(choice)
        self.chosen_state = dict(zip(self.program.variables, map(b.load, variables), strict=True))
        self.reward = m.select(self.trial["feedback"], b.load(reward), 0)
        b.store(b.load(position), self._field(CHOSEN), align=8)

    def _update(self, chosen: dict[int, Expr], unchosen: dict[int, Expr]) -> None:
        m, learnt = self.m, self._evaluate_variables(chosen)
        others = {i: unchosen.get(i, leaf("variable", self.program.variables[i])) for i in chosen}
        offered = (option for _, option in self._each_offered())
        for option in self._each_option() if unchosen else offered:
            picked = m.test(self.choice, "==", option)
            passed_over = self._evaluate_variables(others, option)
            new = {i: m.select(picked, learnt[i], passed_over[i]) for i in chosen}
            self._store_variables(option, new)

    def _read(self, node: Expr, option: Any) -> Any:
        b, m = self.b, self.m
        if node.op == "chosen_variable":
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
        first = b.mul(self.t, I64(count_fields(self.dims)))
        offset = b.mul(b.add(first, index), self.stride)
        return self._lanes(self.out, offset)
