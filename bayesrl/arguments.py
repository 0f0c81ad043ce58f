"""Checks on the counts, seeds, names and lists of models that many functions take."""

import secrets
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Integral
from typing import Any

from bayesrl.errors import BayesrlError
from bayesrl.wording import suggest


def checked_count(name: str, count: Any, lowest: int = 1) -> int:
    """Refuse a count that is not a whole number, or is too small."""
    if not isinstance(count, Integral) or int(count) < lowest:
        raise BayesrlError(f"{name} must be a whole number, {lowest} or more, not {count!r}.")
    return int(count)


def checked_seed(seed: int | None) -> int:
    """Refuse a seed that is not a whole number, and draw one where there is none."""
    return secrets.randbits(31) if seed is None else checked_count("seed", seed, lowest=0)


def refuse_unknown(
    given: Iterable[str],
    known: Collection[str],
    problem: str,
    error: type[Exception] = BayesrlError,
) -> None:
    """Refuse the first name that is not known, after the words ``problem``, and suggest another."""
    if unknown := [name for name in given if name not in known]:
        raise error(f"{problem} {unknown[0]!r}. {suggest(unknown[0], known)}")


def by_name[T](models: Any, make: Callable[[Any], T], name: Callable[[T], str]) -> dict[str, T]:
    """Make something of one model, a list or a dict of them, and refuse two of one name."""
    if isinstance(models, Mapping):
        named = {key: make(model) for key, model in models.items()}
    else:
        models = models if isinstance(models, list | tuple) else [models]
        named = {name(made): made for made in map(make, models)}
    if not named or len(named) < len(models):
        raise BayesrlError("Give one or more models, each with its own name, or a dict of them.")
    return named
