"""File names for users' labels."""

import re
from collections.abc import Iterable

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
