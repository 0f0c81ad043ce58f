"""The columns that are kept beside the trial table's own: the trials', and a table of people's."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import ID_NAMES, find_column, name_key, usual_role
from bayesrl.data.reading.layout import FileEntry, Layout, People
from bayesrl.data.reading.paths import bids_columns
from bayesrl.data.reading.sources import table_from_files
from bayesrl.data.reading.table import FILE, RawTable
from bayesrl.data.response_times import time_names
from bayesrl.data.trials import OPTIONAL_ROLES
from bayesrl.wording import listing

_MOST_LEVELS = 1000  # a column of text with more is free text, and is kept as it is


def read_covariates(table: RawTable, filled: set[str], losses: list[str]) -> dict[str, Any]:
    """Return the columns that the trial table's own do not replace."""
    replaced = set()
    for role, names in table.roles.items():
        copied = role in ("subject", "trial", "reward", "offered") or role.startswith("reward_")
        copied |= role == "choice" and not table.layout.positions
        copied |= role in (names[0], usual_role(names[0]))
        if role in filled and len(names) == 1 and copied:
            replaced.add(names[0])
    columns = {}
    for name in [name for name in table.frame if name not in replaced]:
        misread = name in losses or _would_take_a_role(table, name, filled)
        columns[f"original_{name}" if misread else name] = _covariate(table, name)
    return columns


def _would_take_a_role(table: RawTable, name: str, filled: set[str]) -> bool:
    """Tell whether a covariate would be misread if the trial table were read again."""
    role = usual_role(name)
    if role in (None, "gain", "loss"):
        is_role = name in OPTIONAL_ROLES or name.startswith("reward_")
        return is_role and name in {*filled, *table.layout.columns}
    return role == "reward" or role not in filled or name_key(name) == role


def _covariate(table: RawTable, name: str) -> Any:
    """Tidy a column of text, or turn it into numbers if the file did not keep its type."""
    column, from_files = table.raw(name), table.sources[0].path
    if column.dtype == object or (from_files and column.dtype in ("str", "category")):
        values, bad = cells.numbers(column, table.marks)
        if not bad.any() and not np.isnan(values).all():
            return cells.whole(values)
    elif column.dtype != "str":
        return column.array
    if column.nunique() > _MOST_LEVELS:
        return column.astype("str").array
    labels = table.one_case(cells.relabel(cells.blank_if_missing, table.labels(name)), name)
    return pd.Series(cells.unblanked(labels)).astype("str").array


def join_people(table: RawTable, folder: Path) -> None:
    """Add the columns of the stated table of people, or of a BIDS folder's own."""
    entry = table.layout.people or _participants(table.sources[0].path)
    if not entry or not entry.path:
        return
    layout = Layout(**entry.model_dump(exclude={"path", "id"}))
    people = table_from_files([FileEntry(path=entry.path)], folder, layout)
    keys = _keys(table, people, entry.id)
    ours = cells.relabel(cells.joined, *map(table.labels, keys))
    theirs = cells.relabel(cells.joined, *map(people.labels, keys.values()))
    # A spreadsheet turns 007 into 7, so ids are matched loosely unless that would confuse two.
    loose = all(len(set(map(_loosely, x.categories))) == len(x.categories) for x in (ours, theirs))
    ids, theirs = (cells.relabel(_loosely if loose else str, x) for x in (ours, theirs))
    index, needed = pd.Index(theirs, dtype="str"), theirs.isin(ids.categories) & (theirs != "")
    problem = "is an id that an earlier row has. Give each person one row."
    people.refuse(needed & index.duplicated(), next(iter(keys.values())), problem)
    if not needed.any():
        raise people.error(
            f"none of its ids ({listing(list(theirs.categories), 3)}) is a subject's "
            f"({listing(list(ours.categories), 3)}). Name its column of ids in people.id."
        )
    people.take(needed.nonzero()[0])
    rows = index[needed].get_indexer(ids.categories)
    taken = set(map(name_key, table.frame))
    for name in [name for name in people.frame if name not in keys.values()]:
        values = pd.api.extensions.take(_covariate(people, name), rows[ours.codes], allow_fill=True)
        clash = name_key(name) in taken or time_names([name])  # a person's mean is no trial's time
        table.add(f"people_{name}" if clash else name, values)
    table.notes += [f"Covariates are joined from {Path(entry.path).name}.", *people.notes]
    if absent := list(filter(None, ours.categories[rows < 0])):
        table.notes.append(f"It has no row for {listing(absent, 30)}, whose covariates are blank.")


def _participants(path: Path | None) -> People | None:
    folders = path.resolve().parents if path and bids_columns(path) else []
    found = [x.parent / "participants.tsv" for x in folders if x.name.startswith("sub-")][:1]
    return next((People(path=str(file)) for file in found if file.is_file()), None)


def _loosely(label: str) -> str:
    return re.sub(r"(?<![^/])(sub-)?0*(?=[^/])", "", label.casefold())


def _keys(table: RawTable, people: RawTable, stated: str | None) -> dict[str, str]:
    """Match each column that tells people apart with its like in the table of people."""
    names, subject = list(people.frame), table.roles["subject"]
    keys = {
        ours: theirs
        for ours in [*subject, *table.columns("experiment")]
        for theirs in names
        if (usual_role(ours) or name_key(ours)) == (usual_role(theirs) or name_key(theirs))
    }
    if stated or subject[-1] not in keys:
        usual = [name for key in ID_NAMES for name in names if name_key(name) == key]
        if not stated and not usual:
            raise people.error(f"name its column of ids in people.id. It has {listing(names, 30)}.")
        keys[subject[-1]] = find_column(names, stated or usual[0], str(people))
    apart = table.labels_of("subject", "experiment")
    apart += [table.labels(FILE)] if table.layout.same_id == "different_people" else []
    if cells.varies(cells.joint(*apart), *map(table.labels, keys)):
        raise people.error(
            "an id is not enough to tell which person a row is for. Give the trials and this table "
            "each an experiment column."
        )
    return keys
