"""The exact slopes of each choice's log probability, by differentiating a program forwards.

Every state variable gets a second one, its slope along one direction in the parameters. Each lane
of the compiled loop follows another direction, so one pass gives as many slopes as it has lanes.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayesrl.engine.calls import BoundLoop, run
from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.likelihood_loops import PointwiseLoop
from bayesrl.engine.program import Program
from bayesrl.engine.vector_maths import I32, I64, VectorMaths
from bayesrl.errors import ModelError
from bayesrl.jit import compiled
from bayesrl.modeling.expression import Expr, Value, apply, as_expr, leaf, nodes
from bayesrl.modeling.maths import exp, log, maximum, where
from bayesrl.modeling.mixture import AnyModel

_SLOPE_OF = "slope of "


def check_gradient(model: AnyModel) -> None:
    """Refuse a model whose likelihood has no useful gradient."""
    if greedy := [part.choice.name for part in model.components if part.choice.greedy]:
        raise ModelError(
            f"NUTS follows the gradient, and under {greedy[0]} the likelihood is "
            "flat in the learning parameters. Use the default sampler."
        )


def differentiate(program: Program, n_inputs: int) -> Program:
    """Add slopes along the direction that ``n_inputs`` more inputs give.

    In the result, ``value`` is the slope of the logit, and ``error`` that of the log probability.
    """
    slopes: dict[int, Expr] = {}
    for node in nodes(program.expressions):
        own = [slopes[id(arg)] for arg in node.args]
        if not node.args:
            slope = _of_placeholder(node, n_inputs)
        else:
            slope = 0 if all(x.is_leaf("number", 0) for x in own) else _of_step(node, *own)
        slopes[id(node)] = as_expr(slope)

    def doubled(steps: list[Expr]) -> list[Expr]:
        return [*steps, *(slopes[id(step)] for step in steps)]

    if timing := program.timing:
        timing = timing._replace(
            integrand_slope=slopes[id(timing.integrand)],
            log_density_slope=slopes[id(timing.log_density)],
        )
    return replace(
        program,
        timing=timing,
        variables=(*program.variables, *(_SLOPE_OF + name for name in program.variables)),
        start=doubled(program.start),
        chosen=doubled(program.chosen),
        unchosen=doubled(program.unchosen),
        value=slopes[id(program.logit)],
        error=slopes[id(program.log_probability)],
    )


def _of_placeholder(node: Expr, n_inputs: int) -> Value:
    if node.op == "input":
        return leaf("input", n_inputs + node.key)
    from_the_loop = node.op == "trial" and node.key in ("log_share", "mass")
    if node.op in ("variable", "chosen_variable") or from_the_loop:
        return leaf(node.op, _SLOPE_OF + node.key)
    return 0


def _of_step(node: Expr, da: Expr, db: Value = 0, dc: Value = 0) -> Value:
    a, b = node.args[0], node.args[-1]
    match node.op:
        case "add" | "sub":
            return apply(node.op, da, db)
        case "mul":
            return da * b + a * db
        case "div":
            return (da - node * db) / b
        case "pow":
            return _along(da, b * a ** (b - 1)) + db * where(a == 0, 0, node * log(a))
        case "where":
            return where(a, db, dc)
        case "sum":
            return apply("sum", da, b)
        case "product":
            return node * apply("sum", da / a, b)
        case "max":
            tied = where(b, a == node, 0)
            return apply("sum", da, tied) / maximum(apply("sum", 1, tied), 1)
    factors: dict[str, Value] = {
        "exp": node,
        "log": 1 / a,
        "sqrt": 0.5 / node,
        "mills": a * node - 1,
        "abs": (a > 0) - (a < 0),
        "ndtr": exp(-0.5 * a * a) / math.sqrt(2 * math.pi),
    }
    return _along(da, factors.get(node.op, 0))


def _along(slope: Expr, factor: Value) -> Value:
    """Multiply, so that what does not move has no slope even where the factor is infinite."""
    return where(slope == 0, 0, slope * factor)


class SlopeLoop(PointwiseLoop):
    """Writes each choice's log probability and then its slope, for a differentiated program."""

    lanes = 8

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments, lanes=self.lanes)  # type: ignore[misc]

    def _score_with_time(self) -> None:
        steps = [self.timing.log_density, self.timing.log_density_slope]
        with self._weighing(steps):
            self._write_both(steps)

    def _write_both(self, steps: list[Expr]) -> None:
        for field, value in enumerate(self._evaluate(steps)):
            self._write(value, I64(field), 2)

    def _score_alone(self) -> None:
        b, m, steps = self.b, self.m, [self.program.logit, self.program.value]
        # Every lane has the same logits, so the softmax is worked out on one.
        one = VectorMaths(b, 1)
        logits, leads = one.array(self.dims.most_offered), m.array(self.dims.most_offered)
        with self._weighing(steps):
            logit, own_slope = self._evaluate(steps, self.choice)
            own = one.vector(_first(b, logit))
            highest = one.variable(own)
            for position, rival in self._each_rival(self.choice):
                logit, slope = self._evaluate(steps, rival)
                b.store(logit := one.vector(_first(b, logit)), b.gep(logits, [position]))
                b.store(one.maximum(logit, b.load(highest)), highest)
                b.store(m.sub(own_slope, slope), b.gep(leads, [position]))
        gap = one.sub(own, b.load(highest))
        divisor, lead = one.variable(one.exp_of_negative(gap)), m.variable(0)
        for position in self._range(self.n_offered, I64(1)):
            weight = one.exp_of_negative(
                one.sub(b.load(b.gep(logits, [position])), b.load(highest))
            )
            b.store(one.add(weight, b.load(divisor)), divisor)
            b.store(
                m.add(m.mul(_first(b, weight), b.load(b.gep(leads, [position]))), b.load(lead)),
                lead,
            )
        self.trial["log_share"] = _first(b, one.sub(gap, one.log_of_normal(b.load(divisor))))
        self.trial[_SLOPE_OF + "log_share"] = m.mul(
            b.load(lead), _first(b, one.div(1, b.load(divisor)))
        )
        self._write_both([self.program.log_probability, self.program.error])


def _first(builder: Any, vector: Any) -> Any:
    return builder.extract_element(vector, I32(0))


class _NarrowSlopeLoop(SlopeLoop):
    lanes = 4


def bind_slopes(likelihood: Likelihood, n_inputs: int) -> tuple[BoundLoop, int]:
    """Compile the loop for `choice_slopes`, and give its lanes."""
    loop = _NarrowSlopeLoop if n_inputs <= _NarrowSlopeLoop.lanes else SlopeLoop
    slopes = likelihood.with_program(differentiate(likelihood.program, n_inputs))
    return slopes.bind(loop), loop.lanes


@compiled
def choice_slopes(
    loop: BoundLoop, lanes: int, scored: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each scored choice's log probability and [choice, input], at ``points[subject]``."""
    n, bounds, count = points.shape[1], loop.bounds, scored.sum()
    values, slopes = np.empty(count), np.empty((count, n))
    inputs, out = np.empty((2 * n, lanes)), np.empty((np.diff(bounds).max(), 2, lanes))
    for first in range(0, max(n, 1), lanes):
        choice = 0
        for subject in range(len(points)):
            for i in range(n):
                for lane in range(lanes):
                    inputs[i, lane], inputs[n + i, lane] = points[subject, i], i == first + lane
            run(loop, subject, inputs, out, lanes)
            for t in range(bounds[subject + 1] - bounds[subject]):
                if scored[bounds[subject] + t]:
                    values[choice] = out[t, 0, 0]
                    for lane in range(min(lanes, n - first)):
                        slopes[choice, first + lane] = out[t, 1, lane]
                    choice += 1
    return values, slopes
