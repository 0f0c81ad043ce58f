"""The wording that messages and reports share, and keeping users' labels plain text."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import SupportsInt

# Control characters break XML and can drive a terminal; direction overrides reorder nearby text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(label: object) -> str:
    """Give a label as one line of text that shows what it holds and does nothing else."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(label))


def notebook_html(content: str) -> str:
    """Wrap HTML so that a notebook does not typeset a label between dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def count(n: SupportsInt, noun: str, plural: str = "") -> str:
    """Write "1 person" or "2,000 people"."""
    return f"{int(n):,} {noun if n == 1 else plural or noun + 's'}"


def listing(items: Sequence[object], most: int = 10) -> str:
    """Join the first few items with commas, and count the rest."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def suggest(word: str, known: Iterable[str], kind: str = "choices") -> str:
    """End an error message with the nearest known name, or else the known ones."""
    names = list(known)
    if close := difflib.get_close_matches(str(word), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"The {kind} are: {listing(names, 30) or 'none'}."


def natural_key(label: str) -> tuple[list[str | int], str]:
    """Sort text as people do: 2 before 10, and a before B."""
    parts = re.split(r"(\d{1,100})", label.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], label


def people(n: int) -> str:
    """Count people."""
    return count(n, "person", "people")


def series(items: Sequence[object], most: int | None = 6) -> str:
    """Write "a, b and c", counting any items past the first few."""
    words = [str(item) for item in items[:most]]
    if rest := len(items) - len(words):
        words.append(f"{rest:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
