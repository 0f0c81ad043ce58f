"""Writing files so that a failure harms nothing that was there."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayesrl.errors import BayesrlError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path, which takes the place of ``path`` once it is written whole."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BayesrlError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file there is unharmed."
        ) from None


def check_new(path: Path) -> None:
    """Refuse a name that is taken."""
    if os.path.lexists(path):
        raise BayesrlError(f"{path} exists already. Remove it, or choose another name.")


def create(path: Path, text: str) -> None:
    """Write a new text file, whole or not at all."""
    check_new(path)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
