"""The report's own wording."""

from collections.abc import Sequence

from bayesrl.wording import count


def people(n: int) -> str:
    """Count people."""
    return count(n, "person", "people")


def series(items: Sequence[object], most: int | None = 6) -> str:
    """Write "a, b and c", counting any items past the first few."""
    words = [str(item) for item in items[:most]]
    if rest := len(items) - len(words):
        words.append(f"{rest:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
