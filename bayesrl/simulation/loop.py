"""The trial loop in which the model makes the choices, each lane its own."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from bayesrl.engine.choice_loop import ChoiceLoop
from bayesrl.engine.dimensions import FORCED, NEW_EPISODE, STAGE, Dimensions
from bayesrl.engine.program import SETTINGS, Program, Updates
from bayesrl.engine.vector_maths import I32, I64
from bayesrl.modeling.expression import Expr, leaf

# Each trial waits for the one before, so only more lanes keep the processor busy.
PLAYERS = 32
# A trial's fields. The last two come again, in turn, for each place; and gains follow them all.
UNIFORM, THRESHOLD, BRANCH, CHOSEN, TIME, OUTCOME, PROBABILITY = range(7)


def first_gain(n_places: int) -> int:
    """Give the field of the first place's gain."""
    return OUTCOME + 2 * n_places


def count_fields(dims: Dimensions, n_places: int) -> int:
    """Count a trial's fields."""
    return first_gain(n_places) + (0 if dims.gain is None else n_places)


class SimulationLoop(ChoiceLoop):
    """Emits a loop that reads and writes ``out[trial, field, lane]``, a field each ``stride``.

    It reads a uniform random number and what each offered option would pay. It writes their
    probabilities and the place chosen. A missed trial is passed over, and a forced one keeps its
    choice. Where the probabilities are not wanted, a threshold of log((1 - u) / u), rather than 0,
    may spare working them out. A second random number, if it is not 0, gives way to a response
    time.
    """

    known_rewards, lanes = False, PLAYERS

    def __init__(self, builder: ir.IRBuilder, program: Program, dims: Dimensions) -> None:
        super().__init__(builder, program, dims, self.lanes)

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
        position, choice, reward, gain = (m.variable(0) for _ in range(4))
        gains = first_gain(self.dims.n_contexts * self.dims.most_offered)
        variables = [m.variable(0) for _ in self.program.variables]
        # Each option takes over if those before it left some of the random number.
        for place, option in self._each_offered():
            reached = m.test(b.load(left), ">=", 0)
            if self.dims.forced:
                reached = b.select(self._flag(FORCED), self._is_given(option), reached)
            taken = [self._place(place), option, b.load(self._field(OUTCOME, place), align=8)]
            taken.append(
                0 if self.dims.gain is None else b.load(self._field(gains, place, 1), align=8)
            )
            taken += self._state(option)
            for variable, value in zip(
                [position, choice, reward, gain, *variables], taken, strict=True
            ):
                b.store(m.select(reached, value, b.load(variable)), variable)
            share = b.load(self._field(PROBABILITY, place), align=8)
            b.store(m.sub(b.load(left), share), left)
        self.choice = b.load(choice)
        self.chosen_state = dict(zip(self.program.variables, map(b.load, variables), strict=True))
        paid = {"reward": reward, "gain": gain}
        self.paid = {k: m.select(self.trial["feedback"], b.load(x), 0) for k, x in paid.items()}
        b.store(b.load(position), self._field(CHOSEN), align=8)
        if self.program.timing:
            self._add_time()

    def _add_time(self) -> None:
        b, m = self.b, self.m
        uniform, probability = b.load(self._field(TIME), align=8), m.variable(0)
        with self._if_first_lane(m.test(uniform, ">", 0)):
            for place, option in self._each_offered():
                share = b.load(self._field(PROBABILITY, place), align=8)
                picked = m.test(self.choice, "==", option)
                b.store(m.select(picked, share, b.load(probability)), probability)
            b.store(self._draw_time(uniform, b.load(probability)), self._field(TIME), align=8)

    def _is_given(self, option: Any) -> Any:
        """Tell whether this is the option that a forced trial takes."""
        return self.m.test(self.choice, "==", option)

    def _update(self, updates: Updates) -> None:
        m, (chosen, unchosen, offered_only) = self.m, updates
        others = {i: unchosen.get(i, leaf("variable", self.program.variables[i])) for i in chosen}
        offered = (option for _, option in self._each_offered())
        with self._sharing([*chosen.values(), *others.values()]):
            learnt = self._evaluate_variables(chosen)
            for option in offered if offered_only else self._each_option():
                picked = m.test(self.choice, "==", option)
                passed_over = self._evaluate_variables(others, option)
                new = {i: m.select(picked, learnt[i], passed_over[i]) for i in chosen}
                self._store_variables(option, new)

    def _read(self, node: Expr, option: Any) -> Any:
        b, m = self.b, self.m
        if node.op == "chosen_variable":
            return self.chosen_state[node.key]
        if node.op == "trial" and node.key in ("reward", "gain"):
            return self.paid[node.key]
        if node.is_leaf("trial", "shown"):
            # The record is of what is shown unasked. A player also sees their own choice's outcome.
            own = m.select(self.trial["feedback"], m.operate("eq", self.choice, option), 0)
            return m.maximum(own, m.vector(super()._read(node, option)))
        if not node.is_leaf("trial", "outcome"):
            return super()._read(node, option)
        # An offered option's outcome is drawn; any other's is as recorded.
        outcome = m.variable(super()._read(node, option))
        shown = self._read(leaf("trial", "shown"), option)
        for position, other in self._each_offered():
            drawn = m.mul(shown, b.load(self._field(OUTCOME, position), align=8))
            offered = b.icmp_signed("==", other, option)
            b.store(m.select(offered, drawn, b.load(outcome)), outcome)
        return b.load(outcome)

    def _place(self, position: Any) -> Any:
        return position

    def _field(self, field: int, position: Any = None, step: int = 2) -> Any:
        b, n_places = self.b, self.dims.n_contexts * self.dims.most_offered
        index = b.add(b.mul(self.t, I64(count_fields(self.dims, n_places))), I64(field))
        if position is not None:
            index = b.add(index, b.mul(self._place(position), I64(step)))
        return self._lanes(self.out, b.mul(index, self.stride))


class SoloLoop(SimulationLoop):
    """Plays one run, where idle lanes would cost more than the wait for each trial does."""

    lanes = 1


class ContingentLoop(SoloLoop):
    """Plays a task in which earlier choices decide the context, and with it the offer.

    Players then differ in their offers, so there is one lane. The packed `Automaton` follows the
    settings, and a trial's offers are listed context by context.
    """

    every_option = True

    def _walk(self, first: Any, stop: Any) -> None:
        self.where = cgutils.alloca_once_value(self.b, I64(0))
        super()._walk(first, stop)

    def _start_options(self) -> None:
        b = self.b
        b.store(b.select(self._flag(NEW_EPISODE), I64(0), b.load(self.where)), self.where)
        super()._start_options()

    def _learn(self) -> None:
        super()._learn()
        b, lane = self.b, I32(0)
        taken = (self.choice, b.load(self._field(BRANCH), align=8))
        option, branch = (b.fptosi(b.extract_element(x, lane), I64) for x in taken)
        b.store(
            self._of_state(b.add(b.add(I64(1), b.mul(option, self._packed(I64(0)))), branch)),
            self.where,
        )

    def _is_given(self, option: Any) -> Any:
        # A second stage may now be in another state. All have as many options, and are in order.
        b = self.b
        apart = b.sub(self.choice, option)
        later = b.icmp_signed(">", self._code(STAGE), I64(1))
        return self.m.test(b.select(later, b.srem(apart, self.n_offered), apart), "==", 0)

    def _place(self, position: Any) -> Any:
        return self.b.add(self.b.mul(self._of_state(I64(0)), I64(self.dims.most_offered)), position)

    def _offered(self, position: Any) -> Any:
        return super()._offered(self._place(position))

    def _of_state(self, entry: Any) -> Any:
        b = self.b
        size = b.add(I64(1), b.mul(I64(self.dims.n_options), self._packed(I64(0))))
        return self._packed(b.add(b.add(I64(1), b.mul(b.load(self.where), size)), entry))

    def _packed(self, index: Any) -> Any:
        b = self.b
        return b.fptosi(b.load(b.gep(self.settings, [b.add(index, I64(len(SETTINGS)))])), I64)
