"""Turning the words of a command into values, and back."""

import inspect
import shlex
import sys
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any

import mslex
import typer

from bayesrl.errors import BayesrlError


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass, whose fields become its flags."""
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in declared.items() if is_dataclass(p.annotation)
    }
    flat = [p for name, p in declared.items() if name not in groups]
    flat += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]

    @wraps(command)
    def wrapper(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in flat]
    wrapper.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in flat}
    return wrapper


def rerun_command(context: typer.Context, seed: int) -> str:
    """Give the command as it was typed, safely quoted, with the seed that it used."""
    words = list(context.obj)
    if context.params.get("seed") is None:
        at = words.index("--") if "--" in words else len(words)
        words[at:at] = ["--seed", str(seed)]
    return (mslex.join if sys.platform == "win32" else shlex.join)(["bayesrl", *words])


def split(texts: str | Iterable[str] | None) -> list[str]:
    """Split values at commas."""
    listed = [texts] if isinstance(texts, str) else texts or []
    return [part.strip() for text in listed for part in text.split(",") if part.strip()]


def pairs(texts: Iterable[str] | None, flag: str, example: str) -> dict[str, str]:
    """Read the values of a flag that is given as NAME=VALUE."""
    found: dict[str, str] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise BayesrlError(f"Cannot read {flag} {text!r}. Write it like {flag} {example}.")
        if name in found:
            raise BayesrlError(f"{flag} names {name} twice. Give it once.")
        found[name] = value
    return found


def lists(texts: Iterable[str] | None, flag: str, example: str) -> dict[str, list[str]]:
    """Read the values of a flag that is given as NAME=A,B."""
    return {name: split(value) for name, value in pairs(texts, flag, example).items()}


def number(text: str, flag: str) -> float:
    """Read a number in a flag's value."""
    try:
        return float(text)
    except ValueError:
        raise BayesrlError(f"{flag} needs a number, not {text!r}.") from None
