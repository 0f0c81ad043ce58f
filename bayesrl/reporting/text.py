"""The report's own wording."""

from collections.abc import Sequence

from bayesrl.wording import count


def people(n: int) -> str:
    """Count people."""
    return count(n, "person", "people")


def series(items: Sequence[object], most: int = 6) -> str:
    """Write "a, b and c", counting any items past the first few."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
