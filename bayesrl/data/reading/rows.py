"""The raw rows of all the files, each of which knows where it came from."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from bayesrl.data.limits import check_rows
from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import find_column, name_key, usual_role
from bayesrl.data.reading.formats import read_file, tidy
from bayesrl.data.reading.layout import FileEntry, Layout
from bayesrl.data.reading.paths import expand
from bayesrl.errors import DataError
from bayesrl.wording import count, listing


@dataclass(frozen=True)
class SourceFile:
    """One file, or a DataFrame if `path` is None."""

    path: Path | None
    row_names: pd.Index
    columns: list[str]

    def __str__(self) -> str:
        return str(self.path or "The table")


@dataclass
class Rows:
    """Raw cells, indexed by position in the input, with notes on what was done to them."""

    frame: pd.DataFrame
    sources: list[SourceFile]
    marks: str = ".,"  # the decimal marks that numbers may have, the usual one first
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return listing(self.sources, 3)

    @property
    def from_files(self) -> bool:
        """Whether the cells came from files, which do not keep a column's type."""
        return self.sources[0].path is not None

    def source_index(self) -> np.ndarray:
        """Return each row's index into `sources`."""
        sizes = [len(source.row_names) for source in self.sources]
        return np.repeat(np.arange(len(sizes)), sizes)[self.frame.index]

    def file_labels(self) -> pd.Categorical:
        """Return the name of each row's file, with its folder if the name alone is not enough."""
        paths = [source.path or Path() for source in self.sources]
        names = [re.sub(r"(\.\w+\.(gz|bz2|xz|zst|zip)|\.\w+)$", "", path.name) for path in paths]
        if len(set(names)) < len(names):
            common = os.path.commonpath([path.resolve() for path in paths])
            names = [path.resolve().relative_to(common).as_posix() for path in paths]
        return pd.Categorical.from_codes(self.source_index(), names)

    def leave_out(self, mask: np.ndarray, reason: str) -> None:
        """Remove some rows, and note why."""
        if mask.all():
            raise DataError(f"{self}: no row is left after leaving out those {reason}.")
        if mask.any():
            self.notes.append(f"Left out {count(mask.sum(), 'row')} {reason}.")
            self.frame = _pruned(self.frame[~mask])

    def refuse(self, mask: np.ndarray, column: str, problem: str) -> None:
        """Raise an error about the first marked row, if any. The message starts with its cell."""
        if not mask.any():
            return
        at = int(mask.argmax())
        index = self.source_index()[at]
        source = self.sources[index]
        before = sum(len(earlier.row_names) for earlier in self.sources[:index])
        row = source.row_names[self.frame.index[at] - before]
        more = f" (and {count(mask.sum() - 1, 'more row')})" if mask.sum() > 1 else ""
        value = cells.labels(self.frame[column].iloc[at : at + 1].astype(object))[0]
        cell = "a blank" if pd.isna(value) else repr(value[:60])
        raise DataError(f"{source}, column {column!r}, row {row}{more}: {cell} {problem}")


def _pruned(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: cells.without_unused(frame[name]) for name in frame}, copy=False)


def rows_from_frame(frame: pd.DataFrame, layout: Layout) -> Rows:
    """Take the rows of a DataFrame, and any named levels of its index as columns."""
    check_rows(len(frame))
    source_rows = frame.index
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    frame = tidy(frame.reset_index(drop=True), frame.columns)
    if frame.empty:
        raise DataError("The table has no rows.")
    return Rows(
        _pruned(frame), [SourceFile(None, source_rows, list(frame))], layout.decimal or ".,"
    )


def rows_from_files(entries: Sequence[FileEntry], folder: Path, layout: Layout) -> Rows:
    """Read files and stack their rows, matching columns by name."""
    frames: list[pd.DataFrame] = []
    sources: dict[Path, SourceFile] = {}
    spellings: dict[str, str] = {}
    total = 0
    for entry in entries:
        for path, captured in expand(entry.path, folder):
            if path.resolve() in sources:
                raise DataError(f"{path} is listed twice. List each file once.")
            frame = read_file(path, layout)
            if frame.empty:
                raise DataError(f"{path} has no rows of data. Export it again, or leave it out.")
            check_rows(total := total + len(frame))
            names = list(frame)
            renamed = {find_column(names, old, str(path)): new for old, new in entry.rename.items()}
            frame = frame.rename(columns=renamed)
            for name, value in (captured | entry.set).items():
                own = {old: f"original_{old}" for old in frame if name_key(old) == name_key(name)}
                frame = frame.rename(columns=own)
                frame[name] = pd.Categorical.from_codes(np.zeros(len(frame), np.int8), [value])
            frames.append(frame.set_axis(_shared_names(list(frame), spellings), axis=1))
            sources[path.resolve()] = SourceFile(path, frame.index, list(frames[-1]))
    if not frames:
        raise DataError("No data file was given.")
    marks = {frame.attrs.get("marks", ".,") for frame in frames}
    stacked = pd.concat(frames, ignore_index=True)
    stacked.attrs = {}
    return Rows(stacked, list(sources.values()), layout.decimal or max(marks))


def _shared_names(names: list[str], spellings: dict[str, str]) -> list[str]:
    """Spell a file's column names as earlier files did, unless that would merge two of them."""
    meanings = [usual_role(name) or name_key(name) for name in names]
    shared = [
        spellings.setdefault(meaning, name) if meanings.count(meaning) == 1 else name
        for name, meaning in zip(names, meanings, strict=True)
    ]
    return shared if len(set(shared)) == len(shared) else names
