"""Recorded arithmetic.

A learning rule is called once, on placeholders that record what is done to them. The record is
plain data: the scan and the compiled loops are built from it, and a saved fit carries it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NoReturn

from bayesrl.errors import ModelError

# These take a quantity and a condition, both of one option, and combine all that meet it.
REDUCTIONS = ("sum", "max", "product")
ARITY = {
    **dict.fromkeys(["exp", "log", "sqrt", "abs", "ndtr", "mills"], 1),
    **dict.fromkeys(["add", "sub", "mul", "div", "pow", "lt", "le", "eq"], 2),
    **dict.fromkeys(REDUCTIONS, 2),
    "where": 3,
}

_FORMAT_1 = {"trace": "variable", "chosen_trace": "chosen_variable"}
NOT_NUMPY = "NumPy's functions cannot take a rule's values. Use those in bayesrl.maths."

type Value = Expr | float
type Leaf = tuple[str, Any]


def _binary(op: str, *, swap: bool = False) -> Callable[[Expr, Any], Expr]:
    return lambda a, b: apply(op, b, a) if swap else apply(op, a, b)


class Expr:
    """A quantity inside a learning rule. Comparisons give 1 for true and 0 for false."""

    __slots__ = ("args", "key", "op")
    # Makes NumPy scalars defer to the operators below.
    __array_ufunc__ = None

    def __init__(self, op: str, args: tuple[Expr, ...] = (), key: Any = None) -> None:
        self.op, self.args, self.key = op, args, key

    __add__, __radd__ = _binary("add"), _binary("add", swap=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swap=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", swap=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", swap=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", swap=True)
    __lt__, __gt__ = _binary("lt"), _binary("lt", swap=True)
    __le__, __ge__ = _binary("le"), _binary("le", swap=True)
    __and__ = __rand__ = __mul__
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return apply("eq", self, other)

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return ~(self == other)

    def __or__(self, other: Value) -> Expr:
        return ~(~self & ~as_expr(other))

    __ror__ = __or__

    def __invert__(self) -> Expr:
        return self == 0

    def __neg__(self) -> Expr:
        return -1 * self

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __bool__(self) -> NoReturn:
        raise ModelError(
            "A rule runs on every trial at once, so Python's if, and, or, not, min and max cannot "
            "look at its values. Use where(condition, a, b), &, |, ~, minimum or maximum from "
            "bayesrl.maths."
        )

    def __float__(self) -> NoReturn:
        raise ModelError(
            "A rule's values are not plain numbers, so the math module cannot take them. "
            "Use the functions in bayesrl.maths."
        )

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        # Otherwise np.mean(value) would quietly give back the one option's own value.
        raise ModelError(NOT_NUMPY)

    def __repr__(self) -> str:
        return "<number>"

    def is_leaf(self, op: str, key: Any) -> bool:
        """Tell whether this is exactly the given placeholder or number."""
        return self.op == op and self.key == key


def leaf(op: str, key: Any) -> Expr:
    """Make a placeholder."""
    return Expr(op, key=key)


def as_expr(value: Any) -> Expr:
    """Wrap a number; pass a recorded quantity through."""
    if isinstance(value, Expr):
        return value
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ModelError(f"A rule works on finite numbers, but it produced {value!r}.")
    return leaf("number", float(value))


def apply(op: str, *operands: Any) -> Expr:
    """Record one operation, dropping what zeros and ones make needless.

    This is how a compiled loop learns that a rule such as Delta leaves unchosen options alone.
    """
    args = tuple(as_expr(operand) for operand in operands)
    first, last = args[0], args[-1]
    if op == "where" and first.op == "number":
        return args[1] if first.key else args[2]
    if op == "where" and (
        args[1] is last or (not last.args and args[1].is_leaf(last.op, last.key))
    ):
        return last
    if op in _EXACT and first.op == last.op == "number":
        return as_expr(_EXACT[op](first.key, last.key))
    if op == "exp" and first.is_leaf("number", 0):
        return as_expr(1)
    if op in ("sum", "max") and (first.is_leaf("number", 0) or last.is_leaf("number", 0)):
        return as_expr(0)
    if op == "mul" and (first.is_leaf("number", 0) or last.is_leaf("number", 0)):
        return as_expr(0)
    if op in _NEUTRAL and last.is_leaf("number", _NEUTRAL[op]):
        return first
    if op in ("add", "mul") and first.is_leaf("number", _NEUTRAL[op]):
        return last
    return Expr(op, args)


_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1, "pow": 1}
_EXACT: dict[str, Callable[[float, float], float]] = {
    "add": float.__add__,
    "sub": float.__sub__,
    "mul": float.__mul__,
    "lt": float.__lt__,
    "le": float.__le__,
    "eq": float.__eq__,
}


def nodes(roots: Iterable[Expr], known: Iterable[Expr] = ()) -> list[Expr]:
    """List each quantity behind the roots once, operands first, stopping at the known ones."""
    seen = {id(node) for node in known}
    ordered = []
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            ordered.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            stack += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return ordered


def leaves(roots: Iterable[Expr]) -> set[Leaf]:
    """Find the placeholders that the roots depend on."""
    return {(node.op, node.key) for node in nodes(roots) if not node.args}


def evaluate[T](
    roots: Sequence[Expr],
    read: Callable[[Expr], T],
    operate: Callable[..., T],
    known: Mapping[Expr, T] | None = None,
) -> list[T]:
    """Replay the record: ``read`` gives each leaf and ``operate(op, *args)`` each operation."""
    values = {id(node): value for node, value in (known or {}).items()}
    for node in nodes(roots, known or ()):
        args = [values[id(arg)] for arg in node.args]
        values[id(node)] = operate(node.op, *args) if args else read(node)
    return [values[id(root)] for root in roots]


def substitute(roots: Sequence[Expr], replacements: Mapping[Leaf, Value]) -> list[Expr]:
    """Rebuild the roots with some placeholders replaced. Steps that read none stay themselves."""
    return _rewrite(roots, replacements, ())


def for_option(roots: Sequence[Expr], replacements: Mapping[Leaf, Value]) -> list[Expr]:
    """Substitute what holds of one option, and so leave alone the reductions over all options."""
    return _rewrite(roots, replacements, reductions(roots))


def _rewrite(
    roots: Sequence[Expr], replacements: Mapping[Leaf, Value], closed: Iterable[Expr]
) -> list[Expr]:
    new: dict[int, Expr] = {}
    for node in nodes(roots, closed):
        if not node.args and (node.op, node.key) in replacements:
            new[id(node)] = as_expr(replacements[node.op, node.key])
        elif any(id(arg) in new for arg in node.args):
            new[id(node)] = apply(node.op, *(new.get(id(arg), arg) for arg in node.args))
    return [new.get(id(root), root) for root in roots]


def reductions(roots: Iterable[Expr], known: Iterable[Expr] = ()) -> list[Expr]:
    """List the sums, products and maxima over options behind the roots, inner ones first."""
    return [node for node in nodes(roots, known) if node.op in REDUCTIONS]


def common_steps(roots: Sequence[Expr]) -> list[Expr]:
    """Find the largest steps behind the roots that are the same for every option."""
    own: set[int] = set()
    found: dict[int, Expr] = {}
    for node in nodes(roots, reductions(roots)):
        if _is_an_options_own(node) or any(id(arg) in own for arg in node.args):
            own.add(id(node))
            found |= {id(arg): arg for arg in node.args if id(arg) not in own}
    return [*found.values(), *(root for root in roots if id(root) not in own)]


def steps_without(roots: Sequence[Expr], op: str, key: Any) -> list[Expr]:
    """Find the largest steps behind the roots, and within their sums, that lack a placeholder."""
    reading: set[int] = set()
    found: dict[int, Expr] = {}
    for node in nodes(roots):
        if node.is_leaf(op, key) or any(id(arg) in reading for arg in node.args):
            reading.add(id(node))
            found |= {id(arg): arg for arg in node.args if id(arg) not in reading}
    return list(found.values())


def _is_an_options_own(node: Expr) -> bool:
    marks = ("chosen", "offered", "in_state", "shown", "outcome", "mass", "slope of mass")
    return node.op in ("variable", "trait", "attribute") or (
        node.op == "trial" and node.key in marks
    )


def encode(roots: Sequence[Expr]) -> dict[str, list[Any]]:
    """Write the roots as JSON data. Equal arithmetic gives equal data."""
    steps: dict[tuple[Any, ...], int] = {}

    def number(*step: Any) -> int:
        return steps.setdefault(step, len(steps))

    positions = evaluate(roots, lambda node: number(node.op, node.key), number)
    return {"steps": list(steps), "roots": positions}


def decode(data: Mapping[str, list[Any]]) -> list[Expr]:
    """Read what `encode` wrote, accepting nothing but known arithmetic."""
    built: list[Expr] = []
    for op, *rest in data["steps"]:
        if ARITY.get(op) == len(rest):
            built.append(Expr(op, tuple(built[position] for position in rest)))
        elif op == "number":
            built.append(as_expr(*rest))
        elif op in ("fact", "trait"):
            built.append(leaf(op, tuple(map(str, *rest))))
        elif (op := _FORMAT_1.get(op, op)) in ("parameter", "trial", "variable", "chosen_variable"):
            built.append(leaf(op, str(*rest)))
        else:
            raise ModelError(f"The stored rule has an unknown step {op!r}.")
    return [built[position] for position in data["roots"]]
