"""Finished jobs on disk, each under a hash of everything that decided its result."""

import hashlib
import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.trials import Trials
from bayesrl.errors import BayesrlError
from bayesrl.files import replacing
from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.modeling.model import Model
from bayesrl.modeling.storage import model_to_dict

type Record = dict[str, np.ndarray]

MAX_UNUSED_BYTES = 500_000_000
_BLOCK_BYTES = 4096
_OWN_NAME = re.compile(r"bayesrl-[0-9a-f]{64}\.npz")
_NOT_COMPUTING = {"reporting", "cli"}
_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "pymc", "nutpie")


@cache
def code_key() -> str:
    """Hash the package's code that computes, and the versions of the libraries under it."""
    root = Path(__file__).parents[1]
    files = [p for p in root.rglob("*.py") if p.relative_to(root).parts[0] not in _NOT_COMPUTING]
    sources = sorted(path.read_text(encoding="utf-8") for path in files)
    return content_key(sources, [version(name) for name in _LIBRARIES])


def content_key(*values: Any) -> str:
    """Hash values by what they hold, so that every process and machine agrees."""
    return hashlib.sha256(json.dumps(values, default=_content).encode()).hexdigest()


def _content(value: Any) -> Any:
    match value:
        case Model():
            return model_to_dict(value)
        case Hierarchy():
            return [value.trials, value.model, value.structure]
        case Trials():
            return [
                value.fingerprint,
                value.offered_sets,
                [value.table[name] for name in value.table],
            ]
        case pd.Series():
            levels = list(map(str, getattr(value.dtype, "categories", ())))
            cells = pd.util.hash_pandas_object(value, index=False).to_numpy()
            return [str(value.name), str(value.dtype), levels, cells]
        case np.ndarray():
            return [value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()]
        case np.generic():
            return value.item()
    if not is_dataclass(value):
        raise TypeError(f"A {type(value).__name__} has no content key.")
    return [type(value).__name__, [getattr(value, f.name) for f in fields(value) if f.compare]]


@dataclass(frozen=True)
class Store:
    """A folder of results as plain arrays. It touches only files named as it names them."""

    path: Path

    def read(self, key: str) -> Record | None:
        """Give a result, or None if there is none."""
        return self._load(file) if (file := self._file(key)).exists() else None

    def newest(self) -> Record | None:
        """Give the result that was written last."""
        return next(map(self._load, self._files()), None)

    def write(self, key: str, record: Record) -> None:
        """Add a result, whole or not at all."""
        arrays: Any = record | {"key": np.array(key)}
        with replacing(self._file(key)) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def trim(self, in_use: Collection[str]) -> None:
        """Remove the oldest results of other runs, once those take up too much room."""
        kept, room = set(map(self._file, in_use)), MAX_UNUSED_BYTES
        for file in self._files():
            if file not in kept and (room := room - file.stat().st_size - _BLOCK_BYTES) < 0:
                file.unlink(missing_ok=True)

    def clear(self) -> None:
        """Remove every result, and the folder if that leaves it empty."""
        with suppress(OSError):
            for file in self._files():
                file.unlink()
            self.path.rmdir()

    def _file(self, key: str) -> Path:
        return self.path / f"bayesrl-{key}.npz"

    def _files(self) -> list[Path]:
        own = (file for file in self.path.glob("*.npz") if _OWN_NAME.fullmatch(file.name))
        return sorted(own, key=lambda file: -file.stat().st_mtime_ns)

    def _load(self, file: Path) -> Record:
        try:
            # The archive's checksums are verified as it is read.
            with file.open("rb") as opened, np.load(opened, allow_pickle=False) as archive:
                record = dict(archive)
            # The key is written last, so it also shows that no array is missing.
            if self._file(str(record.pop("key"))) != file:
                raise ValueError("it holds another job's result")
        except Exception as error:
            raise BayesrlError(
                f"The saved result {file} is damaged ({type(error).__name__}: {error}). Delete "
                "that file and run this again: the other results are kept."
            ) from None
        return record
