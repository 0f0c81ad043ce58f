"""Arithmetic that is written as text. Study files hold it, so it is never run as Python."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesrl.errors import ModelError

_MOST_CHARACTERS = 500
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, np.ufunc] = {"exp": np.exp, "log": np.log, "sqrt": np.sqrt, "abs": np.abs}
_FUNCTIONS |= {"min": np.minimum, "max": np.maximum}
_AS_TYPESET = str.maketrans({"−": "-", "×": "*", "·": "*", "^": "**"})


def parse_arithmetic(text: str) -> tuple[list[str], Callable[..., Any]]:
    """Give the names that some arithmetic reads, and a function that takes them as keywords."""
    names: list[str] = []
    refusal = ModelError(
        f"{text[:_MOST_CHARACTERS]!r} cannot be read. Use up to {_MOST_CHARACTERS} characters of "
        f"parameters, numbers, + - * / ^, brackets and the functions {', '.join(_FUNCTIONS)}."
    )

    def built(node: ast.expr) -> Callable[[Mapping[str, Any]], Any]:
        match node:
            case ast.Name(id=name):
                names.append(name)
                return lambda values: values[name]
            case ast.Constant(value=int() | float() as number):
                constant = float(number)
                return lambda values: constant
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                function, operands = _OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                function, operands = _OPERATORS[type(op)], [operand]
            case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]) if name in _FUNCTIONS:
                function = _FUNCTIONS[name]
            case _:
                raise refusal
        if len(operands) != function.nin:
            raise refusal
        parts = list(map(built, operands))
        return lambda values: function(*(part(values) for part in parts))

    if len(text) > _MOST_CHARACTERS:
        raise refusal
    try:
        whole = built(ast.parse(text.translate(_AS_TYPESET).strip(), mode="eval").body)
    except (SyntaxError, OverflowError, RecursionError):
        raise refusal from None
    return list(dict.fromkeys(names)), lambda **values: whole(values)
