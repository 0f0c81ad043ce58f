"""The report's own wording, and file names for users' labels."""

import re
from collections.abc import Iterable, Sequence

from bayesrl.wording import count

_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def file_stems(labels: Iterable[str]) -> dict[str, str]:
    """Give each label a file name that is valid, and distinct, on every system."""
    stems: dict[str, str] = {}
    for label in labels:
        base = stem = re.sub(r"[^a-z0-9_+]+", "-", label.lower())[:60].strip("-+") or "model"
        number = 1
        while stem in stems.values() or _DEVICES.fullmatch(stem):
            number += 1
            stem = f"{base}-{number}"
        stems[label] = stem
    return stems


def fit_files(models: Iterable[str]) -> dict[str, str]:
    """Name each model's saved fit, within the folder of results."""
    return {model: f"fits/{stem}.nc" for model, stem in file_stems(models).items()}


def people(n: int) -> str:
    """Count people."""
    return count(n, "person", "people")


def series(items: Sequence[object], most: int = 6) -> str:
    """Write "a, b and c", counting any items past the first few."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
