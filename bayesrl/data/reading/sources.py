"""A DataFrame, or some files stacked, as one table."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bayesrl.data.limits import check_rows
from bayesrl.data.reading.columns import find_column, name_key, usual_role
from bayesrl.data.reading.formats import read_file, tidy
from bayesrl.data.reading.layout import FileEntry, Layout
from bayesrl.data.reading.paths import bids_columns, expand
from bayesrl.data.reading.table import FILE, RawTable, SourceFile
from bayesrl.errors import DataError


def table_from_frame(frame: pd.DataFrame, layout: Layout) -> RawTable:
    """Take the rows of a DataFrame, and any named levels of its index as columns."""
    check_rows(len(frame))
    row_names = frame.index
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    frame = tidy(frame.reset_index(drop=True), frame.columns)
    if frame.empty:
        raise DataError("The table has no rows.")
    return _table(frame, [SourceFile("The table", None, row_names, list(frame))], layout, ".,")


def table_from_files(entries: Sequence[FileEntry], folder: Path, layout: Layout) -> RawTable:
    """Read files and stack their rows, matching columns by name."""
    frames: list[pd.DataFrame] = []
    sources: dict[Path, SourceFile] = {}
    spellings: dict[str, str] = {}
    people = layout.people and (folder / Path(layout.people.path).expanduser()).resolve()
    total = 0
    for entry in entries:
        for path, captured in (found := expand(entry.path, folder)).items():
            if path.resolve() == people and (
                len(found) > 1 or len(entries) > 1
            ):  # else another sheet
                continue
            if path.resolve() in sources:
                raise DataError(f"{path} is listed twice. List each file once.")
            frame = read_file(path, layout)
            if frame.empty:
                raise DataError(f"{path} has no rows of data. Export it again, or leave it out.")
            check_rows(total := total + len(frame))
            old = [find_column(list(frame), name, str(path)) for name in entry.rename]
            frame = frame.rename(columns=dict(zip(old, entry.rename.values(), strict=True)))
            own = {usual_role(name) or name_key(name) for name in frame}
            if "_events." in path.name and "onset" in frame and "run" not in own:  # in any order
                onsets = pd.to_numeric(frame["onset"], errors="coerce").ffill().fillna(-np.inf)
                frame = frame.iloc[np.argsort(onsets.to_numpy(), kind="stable")]
            entities = {key: x for key, x in bids_columns(path).items() if key not in own}
            for name, value in (entities | captured | entry.set).items():
                alike = {old: f"original_{old}" for old in frame if name_key(old) == name_key(name)}
                frame = frame.rename(columns=alike).assign(**{name: value})
            frames.append(frame.set_axis(_shared_names(list(frame), spellings), axis=1))
            sources[path.resolve()] = SourceFile(str(path), path, frame.index, list(frames[-1]))
    if not frames:
        raise DataError("No data file was given.")
    marks = max(frame.attrs.pop("marks", ".,") for frame in frames)
    return _table(pd.concat(frames, ignore_index=True), list(sources.values()), layout, marks)


def _table(frame: pd.DataFrame, sources: list[SourceFile], layout: Layout, marks: str) -> RawTable:
    """Start a table, with each file named by its folder too if the name alone is not enough."""
    paths = [(source.path or Path("table")).resolve() for source in sources]
    names = [re.sub(r"(\.\w+\.(gz|bz2|xz|zst|zip)|\.\w+)$", "", path.name) for path in paths]
    if len(set(names)) < len(names):
        common = os.path.commonpath(paths)
        names = [path.relative_to(common).as_posix() for path in paths]
    if layout.same_id is None and all(map(bids_columns, paths)):  # runs are blocks of one sitting
        names = [re.sub(r"_run-\d+", "", name) for name in names]
    files = pd.Categorical(names).repeat([len(x.row_names) for x in sources])[frame.index]
    rows = np.arange(len(frame))
    return RawTable(frame, sources, layout, layout.decimal or marks, rows, {FILE: files})


def _shared_names(names: list[str], spellings: dict[str, str]) -> list[str]:
    """Spell a file's column names as earlier files did, unless that would merge two of them."""
    meanings = [usual_role(name) or name_key(name) for name in names]
    shared = [
        spellings.setdefault(meaning, name) if meanings.count(meaning) == 1 else name
        for name, meaning in zip(names, meanings, strict=True)
    ]
    return shared if len(set(shared)) == len(shared) else names
