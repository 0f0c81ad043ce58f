"""The loop over one subject's trials, written out for a particular program.

Each lane of a vector holds another set of parameter values for the same subject. The choice, the
offer and the reward are then plain scalars: only the offered options are scored, only the options
that a rule changes are touched, and subjects with unequal trial counts need no padding.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from bayesrl.engine import dimensions as column
from bayesrl.engine.dimensions import Dimensions
from bayesrl.engine.program import SETTINGS, Program, Updates, is_constant
from bayesrl.engine.slots import UNMET
from bayesrl.engine.vector_maths import F64, I32, I64, VectorMaths
from bayesrl.modeling.expression import (
    REDUCTIONS,
    Expr,
    common_steps,
    evaluate,
    for_option,
    nodes,
    reductions,
)

LANES = 8
# A loop over options is written out in full up to this many numbers of state. Longer code would
# take more time to compile than it saves.
_MOST_UNROLLED = 16 * LANES
# Where options have attributes, code written out for each one sheds much of its work.
_MOST_WITH_ATTRIBUTES = 64 * LANES


class TrialLoop:
    """Emits ``loop(n_trials, codes, offers, reals, settings, inputs, out, stride)``.

    ``inputs`` is [input, lane]. This class walks the trials and learns from them; a subclass says
    what to do at each choice, and what goes to ``out``. An option is known by its slot.
    """

    # Whether options out of play need states of their own, and rewards are the recorded ones.
    every_option, known_rewards = False, True

    def __init__(
        self, builder: ir.IRBuilder, program: Program, dims: Dimensions, lanes: int = LANES
    ) -> None:
        self.b, self.program, self.dims = builder, program, dims
        self.m = VectorMaths(builder, lanes)
        self.state = self.m.array((dims.n_options + dims.shared_slots) * len(program.variables))
        self.tables = [
            [self.m.array(size) for _ in steps]
            for steps, size in zip(program.tables, dims.table_sizes, strict=True)
        ]
        self.hoisted: dict[Expr, Any] = {}
        self.common: dict[Expr, Any] = {}
        self.trial: dict[str, Any] = {}
        stages = range(1, dims.n_stages + 1)
        self.whole, self.by_stage = (
            program,
            [program.given({("trial", "stage"): s}) for s in stages],
        )

    def emit(self, arguments: Sequence[Any]) -> None:
        """Write the whole loop, given its arguments as 64-bit integers."""
        n_trials, *addresses, self.stride = arguments
        self.all_codes, self.offers, self.all_reals, self.settings, self.inputs, self.out = (
            self.b.inttoptr(address, kind.as_pointer())
            for address, kind in zip(addresses, (I32, I32, F64, F64, F64, F64), strict=True)
        )
        self._hoist()
        self._fill_tables()
        self._walk(I64(0), n_trials)

    def _hoist(self) -> None:
        """Work out before the loop whatever depends on the parameters alone."""
        for node in nodes(step for program in self.by_stage for step in program.with_tables):
            if is_constant(node):
                self.hoisted[node] = self.m.vector(self._read(node, None))
            elif (
                node.op not in REDUCTIONS
                and node.args
                and all(x in self.hoisted for x in node.args)
            ):
                self.hoisted[node] = self.m.operate(node.op, *map(self.hoisted.get, node.args))

    def _fill_tables(self) -> None:
        b = self.b
        for table, steps in enumerate(self.program.tables):
            self._go_to(I64(0))
            for entry in self._range(self._table_code(table, column.N_ENTRIES)):
                self._go_to(entry)
                self._go_to(self._table_code(table, column.EXAMPLE))
                for array, value in zip(self.tables[table], self._evaluate(steps), strict=True):
                    b.store(value, b.gep(array, [entry]))

    def _walk(self, first: Any, stop: Any) -> None:
        for t in self._range(stop, first):
            self._go_to(t)
            self._start_options()
            for stage, program in enumerate(self.by_stage, start=1):
                self.program = program
                with self._if_stage(stage):
                    self._play()
            self.program = self.whole

    def _play(self) -> None:
        self._before_choice()
        with self._if_chosen():
            self.trial["feedback"] = self._flag(column.FEEDBACK)
            with self._if_free():
                self._at_free_choice()
            self._at_choice()
            self._learn()

    def _if_stage(self, stage: int) -> Any:
        if len(self.by_stage) == 1:
            return nullcontext()
        self._go_to(self.t)
        return self.b.if_then(self.b.icmp_signed("==", self._code(column.STAGE), I64(stage)))

    def _go_to(self, t: Any) -> None:
        b, dims = self.b, self.dims
        self.t = t
        self.codes = b.gep(self.all_codes, [b.mul(t, I64(dims.n_codes))])
        self.reals = b.gep(self.all_reals, [b.mul(t, I64(dims.n_reals))])
        self.choice = self._code(column.CHOICE)
        self.n_offered = I64(dims.n_offered) if dims.n_offered else self._code(column.N_OFFERED)

    def _if_chosen(self) -> Any:
        return self.b.if_then(self.b.icmp_signed(">=", self.choice, I64(0)), likely=True)

    def _if_free(self) -> Any:
        if not self.dims.forced:
            return nullcontext()
        return self.b.if_then(self.b.not_(self._flag(column.FORCED)))

    def _start_options(self) -> None:
        b, shared, t = self.b, self.dims.shared_slots, self.t
        with b.if_then(self._flag(column.NEW_EPISODE), likely=False):
            if self.program.start_varies:
                self._start_from_first_offers()
            else:
                start = self._evaluate(self.program.start)
                for option in [I64(UNMET)] if shared else self._each_option():
                    self._store_state(option, start)
        self._go_to(t)
        if shared:
            # The slots of options that come into play are listed after the offer.
            for i in self._range(self._code(column.N_ARRIVING)):
                self._store_state(self._offered(b.add(self.n_offered, i)), self._state(I64(UNMET)))

    def _start_from_first_offers(self) -> None:
        b, t, listed = self.b, self.t, self._code(column.START_ROWS)
        for option in self._each_option():
            self._go_to(b.add(t, b.sext(b.load(b.gep(self.offers, [b.add(listed, option)])), I64)))
            self._store_state(option, self._evaluate(self.program.start, option))

    def _before_choice(self) -> None:
        """Act on every trial, missed or not."""

    def _at_free_choice(self) -> None:
        """Act on a choice that was not forced."""

    def _at_choice(self) -> None:
        """Act on any choice, before learning from it."""

    def _learn(self) -> None:
        with self.b.if_else(self.trial["feedback"], likely=True) as branches:
            # With the feedback known in each branch, a trial without any often costs nothing.
            for branch, feedback in zip(branches, (1, 0), strict=True):
                with branch:
                    self._update(self.program.updates(feedback))

    def _update(self, updates: Updates) -> None:
        """Change the state variables of the chosen option and of the others."""
        chosen, unchosen, offered_only = updates
        # Whatever is read of other options is taken before any of them changes.
        with self._sharing([*chosen.values(), *unchosen.values()]):
            learnt = self._evaluate_variables(chosen)
            if unchosen:
                rivals = (option for _, option in self._each_rival(self.choice))
                for option in rivals if offered_only else self._each_option():
                    self._store_variables(option, self._evaluate_variables(unchosen, option))
        self._store_variables(self.choice, learnt)

    @contextmanager
    def _sharing(self, roots: Sequence[Expr]) -> Iterator[None]:
        """Work out once, for the code within, the steps that are the same for every option."""
        before, steps = self.common, common_steps(roots)
        self.common = before | dict(zip(steps, self._evaluate(steps), strict=True))
        yield
        self.common = before

    def _evaluate(self, roots: Sequence[Expr], option: Any = None) -> list[Any]:
        def read(node: Expr) -> Any:
            return self.m.vector(self._read(node, option))

        roots, before = self._as_known(roots, option), self.common
        for node in reductions(roots, self.hoisted | before):
            self.common = self.common | {node: self._reduce(node)}
        known, self.common = self.hoisted | self.common, before
        return evaluate(roots, read, self.m.operate, known)

    def _as_known(self, roots: Sequence[Expr], option: Any) -> Sequence[Expr]:
        """Simplify by an option's attributes, where the code is written out for that option."""
        if not (self.dims.attributes and isinstance(option, ir.Constant)):
            return roots
        numbers = enumerate(self.dims.attributes)
        return for_option(roots, {("attribute", i): own[option.constant] for i, own in numbers})

    def _reduce(self, node: Expr) -> Any:
        """Add up, multiply or take the largest, over the options that meet a condition."""
        b, m, (quantity, condition) = self.b, self.m, node.args
        nothing, combine = {
            "sum": (0, m.add),
            "product": (1, m.mul),
            "max": (-math.inf, m.maximum),
        }[node.op]
        result, steps = m.variable(nothing), [quantity, condition]
        if condition.is_leaf("trial", "chosen") and self.choice.type == I64:
            return self._evaluate([quantity], self.choice)[0]
        options = self._each_option()
        if condition.is_leaf("trial", "offered") or condition.is_leaf("trial", "chosen"):
            options = (option for _, option in self._each_offered())
            steps = for_option(steps, {("trial", "offered"): 1})
        with self._sharing(steps):
            for option in options:
                if not self._as_known(steps, option)[1].is_leaf("number", 0):
                    value, counts = self._evaluate(steps, option)
                    term = m.operate("where", counts, value, m.vector(nothing))
                    b.store(combine(term, b.load(result)), result)
        return m.select(m.test(b.load(result), "==", -math.inf), 0, b.load(result))

    def _evaluate_variables(self, variables: dict[int, Expr], option: Any = None) -> dict[int, Any]:
        return dict(zip(variables, self._evaluate(list(variables.values()), option), strict=True))

    def _read(self, node: Expr, option: Any) -> Any:
        b, dims = self.b, self.dims
        match node.op, node.key:
            case "number", number:
                return number
            case "setting", name:
                return b.load(b.gep(self.settings, [I64(SETTINGS.index(name))]))
            case "input", index:
                return b.load(self._lanes(self.inputs, I64(index * self.m.width)), align=8)
            case "covariate", index:
                return self._real(I64(1 + index))
            case "entry", (table, step):
                entry = self._table_code(table, column.ENTRY)
                return b.load(b.gep(self.tables[table][step], [entry]))
            case ((("variable" | "chosen_variable") as kind), name):
                owner = option if kind == "variable" else self.choice
                return b.load(self._variable(owner, self.program.variables.index(name)))
            case "attribute", index:
                return self._constant(f"attribute{index}", dims.attributes[index], option)
            case "trial", "stage":
                return self._code(column.STAGE)
            case "trial", "gain":
                return self._real(I64(1 + (dims.gain or 0)))
            case "trial", "chosen":
                return self.m.operate("eq", self.choice, option)
            case "trial", "n_options":
                return dims.n_options
            case "trial", "n_offered":
                return dims.n_offered or self.n_offered
            case "trial", "reward":
                return self._real(I64(0))
            case "trial", ("outcome" | "shown") as name:
                place = b.add(option, I64(dims.first_outcome))
                shown = self._real(b.add(place, I64(dims.n_options)))
                return shown if name == "shown" else b.fmul(shown, self._real(place))
            case "trial", "offered":
                return 1 if dims.all_offered else self._is_offered(option)
        return self.trial[node.key]

    def _constant(self, name: str, numbers: Any, index: Any) -> Any:
        """Look up one of some numbers that are compiled in."""
        b, array = self.b, ir.Constant(ir.ArrayType(F64, len(numbers)), list(map(float, numbers)))
        table = b.module.globals.get(name) or cgutils.global_constant(b, name, array)
        return b.load(b.gep(table, [I64(0), index]))

    def _is_offered(self, option: Any) -> Any:
        b = self.b
        found = cgutils.alloca_once_value(b, cgutils.false_bit)
        for _, offered in self._each_offered():
            b.store(b.or_(b.load(found), b.icmp_signed("==", offered, option)), found)
        return b.load(found)

    def _logit(self, option: Any) -> Any:
        return self._evaluate([self.program.logit], option)[0]

    def _with_lapses(self, share: Any) -> Any:
        self.trial["share"] = share
        return self._evaluate([self.program.probability])[0]

    def _variable(self, option: Any, variable: int) -> Any:
        first = self.b.mul(option, I64(len(self.program.variables)))
        return self.b.gep(self.state, [self.b.add(first, I64(variable))])

    def _state(self, option: Any) -> list[Any]:
        return [self.b.load(self._variable(option, i)) for i in range(len(self.program.variables))]

    def _store_state(self, option: Any, values: Sequence[Any]) -> None:
        self._store_variables(option, dict(enumerate(values)))

    def _store_variables(self, option: Any, values: dict[int, Any]) -> None:
        for variable, value in values.items():
            self.b.store(value, self._variable(option, variable))

    def _lanes(self, array: Any, index: Any) -> Any:
        return self.b.bitcast(self.b.gep(array, [index]), self.m.type.as_pointer())

    def _code(self, place: int) -> Any:
        return self.b.sext(self.b.load(self.b.gep(self.codes, [I64(place)])), I64)

    def _table_code(self, table: int, place: int) -> Any:
        return self._code(column.N_CODES + table * column.N_TABLE_CODES + place)

    def _flag(self, place: int) -> Any:
        return self.b.icmp_signed("!=", self._code(place), I64(0))

    def _real(self, place: Any) -> Any:
        return self.b.load(self.b.gep(self.reals, [place]))

    def _offered(self, position: Any) -> Any:
        index = self.b.add(self._code(column.OFFER_START), position)
        return self.b.sext(self.b.load(self.b.gep(self.offers, [index])), I64)

    def _range(self, stop: Any, first: Any = None) -> Iterator[Any]:
        """Emit a loop around the caller's ``for`` body, or repeat the body if the loop is short."""
        first = I64(0) if first is None else first
        size = len(self.program.variables) * self.m.width
        most = _MOST_WITH_ATTRIBUTES if self.dims.attributes else _MOST_UNROLLED
        if isinstance(stop, ir.Constant) and stop.constant * size <= most:
            yield from map(I64, range(first.constant, stop.constant))
        else:
            with cgutils.for_range(self.b, stop, start=first) as loop:
                yield loop.index

    def _each_option(self) -> Iterator[Any]:
        shared = self.dims.shared_slots
        return self._range(self._code(column.N_SLOTS) if shared else I64(self.dims.n_options))

    def _each_offered(self) -> Iterator[tuple[Any, Any]]:
        """Go through the offer's positions, each with its option."""
        for position in self._range(self.n_offered):
            yield position, self._offered(position)

    def _each_rival(self, option: Any) -> Iterator[tuple[Any, Any]]:
        """Go through the rest of the offer, from 1, with no branch for the processor to guess."""
        b = self.b
        offered = (lambda position: position) if self.dims.all_offered else self._offered
        first = offered(I64(0))
        for position in self._range(self.n_offered, I64(1)):
            other = offered(position)
            if self.dims.n_offered == 2:
                yield position, b.xor(b.xor(first, other), option)
            else:
                rival = b.select(b.icmp_signed("==", other, option), first, other)
                rival.set_metadata("unpredictable", b.module.add_metadata([]))
                yield position, rival
