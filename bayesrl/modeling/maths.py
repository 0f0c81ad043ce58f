"""Functions for use inside a learning rule; also importable as ``bayesrl.maths``."""

from bayesrl.modeling.expression import (
    Expr,
    Leaf,
    Value,
    apply,
    as_expr,
    leaf,
    leaves,
    substitute,
)

__all__ = ["exp", "log", "maximum", "minimum", "of_chosen", "sigmoid", "sign", "sqrt", "where"]


def where(condition: Value, if_true: Value, if_false: Value) -> Expr:
    """Take ``if_true`` where the condition is not zero, and otherwise ``if_false``."""
    return apply("where", condition, if_true, if_false)


def exp(x: Value) -> Expr:
    """Raise e to the power ``x``."""
    return apply("exp", x)


def log(x: Value) -> Expr:
    """Take the natural logarithm."""
    return apply("log", x)


def sqrt(x: Value) -> Expr:
    """Take the square root."""
    return apply("sqrt", x)


def minimum(a: Value, b: Value) -> Expr:
    """Take the smaller of two values."""
    return where(a < b, a, b)


def maximum(a: Value, b: Value) -> Expr:
    """Take the larger of two values."""
    return where(a > b, a, b)


def sign(x: Value) -> Expr:
    """Give 1 above zero, -1 below it and 0 at it."""
    return as_expr((x > 0) - (x < 0))


def sigmoid(x: Value) -> Expr:
    """Apply the logistic function 1 / (1 + exp(-x))."""
    return 1 / (1 + exp(-x))


def of_chosen(x: Value) -> Expr:
    """Give every option the value that ``x`` has for the chosen option.

    ``of_chosen(trial.reward - value)`` is the chosen option's prediction error.
    """
    x = as_expr(x)
    view: dict[Leaf, Value] = {
        ("trial", "chosen"): 1,
        ("trial", "offered"): 1,
        ("trial", "shown"): leaf("trial", "feedback"),
        ("trial", "outcome"): leaf("trial", "reward"),
    }
    view |= {(op, key): leaf("chosen_variable", key) for op, key in leaves([x]) if op == "variable"}
    return substitute([x], view)[0]
