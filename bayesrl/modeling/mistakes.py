"""Explaining a mistake in a user's model file."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bayesrl.errors import ModelError
from bayesrl.modeling.expression import NOT_NUMPY, Expr


@contextmanager
def pointing_into(filename: str, first_line: int | None = None) -> Iterator[None]:
    """Turn any failure into a short message that shows the user's own line."""
    try:
        yield
    except Exception as error:
        if getattr(error, "located", False):
            raise ModelError(str(error)) from None
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
        where, line = f"{filename}, line {first_line}" if first_line else filename, ""
        if isinstance(error, SyntaxError):
            where, line = f"{filename}, line {error.lineno}", (error.text or "").strip()
        elif frames:
            where, line = f"{filename}, line {frames[-1].lineno}", frames[-1].line or ""
        located = ModelError(f"{where}: {_cause(error)}" + (f"\n    {line}" if line else ""))
        located.located = True  # type: ignore[attr-defined]
        raise located from None


@contextmanager
def recording(function: Callable[..., Any]) -> Iterator[None]:
    """Refuse a rule's function unless it takes three arguments, and locate its mistakes."""
    with pointing_into(function.__code__.co_filename, function.__code__.co_firstlineno):
        try:
            inspect.signature(function).bind("state", "trial", "p")
        except TypeError:
            raise ModelError("A rule takes three arguments: (value, trial, p).") from None
        yield


def _cause(error: Exception) -> str:
    if isinstance(error, ModelError):
        return str(error)
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg}"
    if isinstance(error, TypeError | AttributeError) and Expr.__name__ in str(error):
        if "ufunc" in str(error):
            return NOT_NUMPY
        return (
            "A rule sees one option at a time, and its values take only + - * / **, comparisons, "
            "abs and the functions in bayesrl.maths. For the chosen option's, use of_chosen(x)."
        )
    return f"{type(error).__name__}: {error}"
