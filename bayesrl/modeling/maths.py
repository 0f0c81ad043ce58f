"""Functions for use inside a learning rule; also importable as ``bayesrl.maths``."""

from bayesrl.modeling.expression import (
    Expr,
    Leaf,
    Value,
    apply,
    as_expr,
    for_option,
    leaf,
    leaves,
)

__all__ = ["exp", "log", "maximum", "minimum", "normal_cdf", "sigmoid", "sign", "sqrt", "where"]
__all__ += ["largest", "mean", "of_chosen", "product", "smallest", "softmax", "total"]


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


def normal_cdf(x: Value) -> Expr:
    """Apply the standard normal distribution function."""
    return apply("ndtr", x)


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


def total(x: Value, over: Value = 1) -> Expr:
    """Add up ``x`` over the options for which a condition holds, such as ``trial.offered``."""
    return apply("sum", x, over)


def product(x: Value, over: Value = 1) -> Expr:
    """Multiply a positive ``x`` over the options for which a condition holds, from 1."""
    return apply("product", x, over)


def mean(x: Value, over: Value = 1) -> Expr:
    """Average ``x`` over the options for which a condition holds; 0 if there are none."""
    return total(x, over) / maximum(total(1, over), 1)


def largest(x: Value, over: Value = 1) -> Expr:
    """Give the largest ``x`` of the options for which a condition holds; 0 if there are none."""
    return apply("max", x, over)


def smallest(x: Value, over: Value = 1) -> Expr:
    """Give the smallest ``x`` of the options for which a condition holds; 0 if there are none."""
    return -largest(-x, over)


def softmax(x: Value, over: Value | None = None) -> Expr:
    """Give this option's share of exp(``x``) among some options, by default those on offer."""
    over = leaf("trial", "offered") if over is None else over
    weight = exp(where(over, x - largest(x, over), 0))
    return where(over, weight * (1 / total(weight, over)), 0)


def of_chosen(x: Value) -> Expr:
    """Give every option the value that ``x`` has for the chosen option.

    ``of_chosen(trial.reward - value)`` is the chosen option's prediction error.
    """
    x = as_expr(x)
    view: dict[Leaf, Value] = {("trial", name): 1 for name in ("chosen", "offered", "in_state")}
    view["trial", "shown"] = leaf("trial", "feedback")
    view["trial", "outcome"] = leaf("trial", "reward")
    for op, key in leaves([x]):
        if op == "variable":
            view[op, key] = leaf("chosen_variable", key)
        elif op == "trait":
            view[op, key] = total(leaf(op, key), leaf("trial", "chosen"))
    return for_option([x], view)[0]
