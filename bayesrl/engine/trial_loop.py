"""The kernel's loop over one subject's trials, written out for a particular program.

Each lane of a vector holds another set of parameter values for the same subject. The choice, the
offer and the reward are then plain scalars: only the offered options are scored, only the options
that a rule changes are touched, and subjects with unequal trial counts need no padding.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from llvmlite import ir
from numba.core import cgutils

from bayesrl.engine.program import SETTINGS, Program
from bayesrl.engine.vector_maths import F64, I32, I64, VectorMaths
from bayesrl.modeling.choice import TIE_TOLERANCE
from bayesrl.modeling.expression import Expr, evaluate, nodes

LANES = 8
# The columns of a trial's row of integer codes.
CHOICE, NEW_EPISODE, FEEDBACK, OFFER_START, N_OFFERED = range(5)
N_CODES = 5
# A softmax denominator is at most the number of options, so this many multiply without overflow.
_TRIALS_PER_LOG = 64

type Output = Literal["total", "pointwise", "latents", "simulate"]


@dataclass(frozen=True)
class Layout:
    """The shape of the data that a kernel is compiled for.

    A trial's row of reals holds its reward and its covariates and then, if ``outcomes``, each
    option's outcome and whether each was shown.

    Attributes
    ----------
    n_options, n_covariates : int
    n_offered : int or None
        The size of every offer, where all have the same.
    outcomes : bool
    """

    n_options: int
    n_offered: int | None
    n_covariates: int
    outcomes: bool

    @property
    def first_outcome(self) -> int:
        """The column of the first option's outcome."""
        return 1 + self.n_covariates

    @property
    def n_reals(self) -> int:
        """The length of a row of reals."""
        return self.first_outcome + 2 * self.n_options * self.outcomes


class TrialLoop:
    """Emits ``kernel(n_trials, codes, offers, reals, settings, inputs, out, stride)``.

    ``inputs`` is [input, lane]. Field ``f`` of trial ``t`` is written to the lanes at
    ``out + (t * n_fields + f) * stride``, and missed trials write no log probability.

    ========= ==============================================================================
    total     the log-likelihood, once, at ``out``
    pointwise the log probability of the choice
    latents   each option's value, each offered option's probability, the prediction error
    simulate  see `SimulationLoop`
    ========= ==============================================================================
    """

    def __init__(
        self,
        builder: ir.IRBuilder,
        program: Program,
        layout: Layout,
        output: Output,
        lanes: int = LANES,
    ) -> None:
        self.b, self.program, self.layout, self.output = builder, program, layout, output
        self.m = VectorMaths(builder, lanes)
        self.state = cgutils.alloca_once(
            builder, self.m.type, size=layout.n_options * len(program.traces)
        )
        self.n_fields = 2 * layout.n_options + 1 if output == "latents" else 1
        self.hoisted: dict[Expr, Any] = {}
        self.trial: dict[str, Any] = {"n_options": layout.n_options}

    def emit(self, arguments: Sequence[Any]) -> None:
        """Write the whole kernel, given its arguments as 64-bit integers."""
        b, m = self.b, self.m
        n_trials, *addresses, self.stride = arguments
        codes, self.offers, reals, self.settings, self.inputs, self.out = (
            b.inttoptr(address, kind.as_pointer())
            for address, kind in zip(addresses, (I32, I32, F64, F64, F64, F64), strict=True)
        )
        self._hoist()
        self.total, self.product = self._variable(0), self._variable(1)
        with cgutils.for_range(b, n_trials) as loop:
            self.t = loop.index
            self.codes = b.gep(codes, [b.mul(self.t, I64(N_CODES))])
            self.reals = b.gep(reals, [b.mul(self.t, I64(self.layout.n_reals))])
            self._one_trial()
        if self.output == "total":
            self._flush()
            b.store(b.load(self.total), b.bitcast(self.out, m.type.as_pointer()), align=8)

    def _hoist(self) -> None:
        """Work out before the loop whatever depends on the parameters alone."""
        for node in nodes(self.program.expressions):
            if node.op in ("number", "input", "setting") or (
                node.args and all(arg in self.hoisted for arg in node.args)
            ):
                self.hoisted[node] = self._evaluate([node])[0]

    def _one_trial(self) -> None:
        b, program = self.b, self.program
        with b.if_then(self._flag(NEW_EPISODE), likely=False):
            start = self._evaluate(program.start)
            with self._each_option() as option:
                self._store_state(option, start)
        self.n_offered = (
            I64(self.layout.n_offered) if self.layout.n_offered else self._code(N_OFFERED)
        )
        self.trial |= {"n_offered": self.n_offered, "feedback": self._flag(FEEDBACK)}
        self.choice = self._code(CHOICE)
        if self.output == "latents":
            self._write_values()
        with b.if_then(b.icmp_signed(">=", self.choice, I64(0)), likely=True):
            self._score_choice()
            self._learn()
        if self.output == "total":
            due = b.icmp_signed("==", b.and_(self.t, I64(_TRIALS_PER_LOG - 1)), I64(0))
            with b.if_then(due, likely=False):
                self._flush()

    def _score_choice(self) -> None:
        b, m = self.b, self.m
        highest, divisor = self._normalise()
        self.trial["reward"] = self._real(I64(0))
        no_lapses = self.program.log_probability.is_leaf("trial", "log_share")
        if self.output == "total" and no_lapses:
            # Multiplying the denominators leaves one logarithm for many trials.
            self._accumulate(self._log_weight(self.choice, highest))
            b.store(m.mul(b.load(self.product), divisor), self.product)
        elif self.output == "total":
            self._accumulate(self._log_probability(self.choice, highest, divisor))
        elif self.output == "latents":
            self._write(I64(self.n_fields - 1), self._evaluate([self.program.error])[0])
        else:
            self._write(
                I64(self.n_fields - 1), self._log_probability(self.choice, highest, divisor)
            )

    def _normalise(self) -> tuple[Any, Any]:
        """Find the highest logit on offer, and the sum of the options' weights relative to it."""
        b, m = self.b, self.m
        highest, divisor = self._variable(self._logit(self._offered(I64(0)))), self._variable(1)
        with self._each_offered(first=1) as option:
            logit, top, total = self._logit(option), b.load(highest), b.load(divisor)
            higher = m.test(logit, ">", top)
            b.store(m.select(higher, logit, top), highest)
            if not self.program.greedy:
                # Rescaling the running sum at each new maximum saves one exp a trial.
                ratio = m.exp_of_negative(b.fneg(m.abs(m.sub(logit, top))))
                rescaled = m.add(m.mul(total, ratio), 1)
                b.store(m.select(higher, rescaled, m.add(total, ratio)), divisor)
        if self.program.greedy:
            b.store(m.vector(0), divisor)
            with self._each_offered() as option:
                best = m.select(self._ties(option, b.load(highest)), 1, 0)
                # Adding zero times the logit lets a NaN through, where a comparison hides it.
                b.store(m.add(b.load(divisor), m.add(best, m.mul(self._logit(option), 0))), divisor)
        return b.load(highest), b.load(divisor)

    def _ties(self, option: Any, highest: Any) -> Any:
        m = self.m
        return m.test(
            m.sub(highest, self._logit(option)), "<=", m.mul(m.abs(highest), TIE_TOLERANCE)
        )

    def _log_weight(self, option: Any, highest: Any) -> Any:
        if self.program.greedy:
            return self.m.select(self._ties(option, highest), 0, -math.inf)
        return self.m.sub(self._logit(option), highest)

    def _log_probability(self, option: Any, highest: Any, divisor: Any) -> Any:
        self.trial["log_share"] = self.m.sub(self._log_weight(option, highest), self.m.log(divisor))
        return self._evaluate([self.program.log_probability])[0]

    def _write_values(self) -> None:
        with self._each_option() as option:
            self._write(option, self._evaluate([self.program.value], option)[0])
        highest, divisor = self._normalise()
        with self._each_offered() as option:
            probability = self.m.exp(self._log_probability(option, highest, divisor))
            self._write(self.b.add(option, I64(self.layout.n_options)), probability)

    def _learn(self) -> None:
        with self.b.if_else(self.trial["feedback"], likely=True) as branches:
            # With the feedback known in each branch, a trial without any often costs nothing.
            for branch, feedback in zip(branches, (1, 0), strict=True):
                with branch:
                    self.trial["feedback"] = feedback
                    self._update()

    def _update(self) -> None:
        program = self.program
        chosen = self._evaluate(program.chosen)
        moved = [
            None if new.is_leaf("trace", name) else new
            for name, new in zip(program.traces, program.unchosen, strict=True)
        ]
        if changing := [new for new in moved if new is not None]:
            # The loop overwrites the chosen option too, so first take what the others read of it.
            reads = [node for node in nodes(changing) if node.op == "chosen_trace"]
            taken = dict(zip(reads, self._evaluate(reads), strict=True))
            with self._each_option() as option:
                values = iter(self._evaluate(changing, option, taken))
                self._store_state(option, [None if new is None else next(values) for new in moved])
        self._store_state(self.choice, chosen)

    def _evaluate(
        self, roots: Sequence[Expr], option: Any = None, known: dict[Expr, Any] | None = None
    ) -> list[Any]:
        def read(node: Expr) -> Any:
            return self.m.vector(self._read(node, option))

        return evaluate(roots, read, self.m.operate, self.hoisted | (known or {}))

    def _read(self, node: Expr, option: Any) -> Any:
        b, layout = self.b, self.layout
        match node.op, node.key:
            case "number", number:
                return number
            case "setting", name:
                return b.load(b.gep(self.settings, [I64(SETTINGS.index(name))]))
            case "input", index:
                lanes = b.gep(self.inputs, [I64(index * self.m.width)])
                return b.load(b.bitcast(lanes, self.m.type.as_pointer()), align=8)
            case "covariate", index:
                return self._real(I64(1 + index))
            case ((("trace" | "chosen_trace") as kind), name):
                owner = option if kind == "trace" else self.choice
                return b.load(self._slot(owner, self.program.traces.index(name)))
            case "trial", ("outcome" | "shown") as name:
                column = b.add(option, I64(layout.first_outcome))
                shown = self._real(b.add(column, I64(layout.n_options)))
                return shown if name == "shown" else b.fmul(shown, self._real(column))
            case "trial", "offered":
                found = cgutils.alloca_once_value(b, cgutils.false_bit)
                with self._each_offered() as offered:
                    b.store(b.or_(b.load(found), b.icmp_signed("==", offered, option)), found)
                return b.load(found)
        return self.trial[node.key]

    def _logit(self, option: Any) -> Any:
        return self._evaluate([self.program.logit], option)[0]

    def _accumulate(self, term: Any) -> None:
        self.b.store(self.m.add(self.b.load(self.total), term), self.total)

    def _flush(self) -> None:
        self._accumulate(self.b.fneg(self.m.log(self.b.load(self.product))))
        self.b.store(self.m.vector(1), self.product)

    def _write(self, field: Any, value: Any) -> None:
        b = self.b
        position = b.mul(b.add(b.mul(self.t, I64(self.n_fields)), field), self.stride)
        b.store(value, b.bitcast(b.gep(self.out, [position]), self.m.type.as_pointer()), align=8)

    def _slot(self, option: Any, trace: int) -> Any:
        first = self.b.mul(option, I64(len(self.program.traces)))
        return self.b.gep(self.state, [self.b.add(first, I64(trace))])

    def _store_state(self, option: Any, values: Sequence[Any]) -> None:
        for trace, value in enumerate(values):
            if value is not None:
                self.b.store(value, self._slot(option, trace))

    def _variable(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self.b, self.m.vector(value))

    def _code(self, column: int) -> Any:
        return self.b.sext(self.b.load(self.b.gep(self.codes, [I64(column)])), I64)

    def _flag(self, column: int) -> Any:
        return self.b.icmp_signed("!=", self._code(column), I64(0))

    def _real(self, column: Any) -> Any:
        return self.b.load(self.b.gep(self.reals, [column]))

    def _offered(self, position: Any) -> Any:
        index = self.b.add(self._code(OFFER_START), position)
        return self.b.sext(self.b.load(self.b.gep(self.offers, [index])), I64)

    @contextmanager
    def _each_option(self) -> Iterator[Any]:
        with cgutils.for_range(self.b, I64(self.layout.n_options)) as loop:
            yield loop.index

    @contextmanager
    def _each_offered(self, first: int = 0) -> Iterator[Any]:
        with cgutils.for_range(self.b, self.n_offered, start=I64(first)) as loop:
            yield self._offered(loop.index)
