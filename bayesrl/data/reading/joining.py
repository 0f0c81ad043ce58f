"""Joining a table of people's covariates to their trials, by id."""

from pathlib import Path

import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import ID_NAMES, find_column, name_key, usual_role
from bayesrl.data.reading.covariates import covariate
from bayesrl.data.reading.layout import FileEntry, Layout, People
from bayesrl.data.reading.paths import bids_columns
from bayesrl.data.reading.sources import table_from_files
from bayesrl.data.reading.table import FILE, Table
from bayesrl.wording import listing


def join_people(table: Table, folder: Path) -> None:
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
    ours, theirs = (cells.relabel(_loosely if loose else str, x) for x in (ours, theirs))
    index, needed = pd.Index(theirs, dtype="str"), theirs.isin(ours.categories) & (theirs != "")
    problem = "is an id that an earlier row has. Give each person one row."
    people.refuse(needed & index.duplicated(), next(iter(keys.values())), problem)
    if not needed.any():
        raise people.error(
            f"none of its ids ({listing(list(theirs.categories), 3)}) is a subject's "
            f"({listing(list(ours.categories), 3)}). Name its column of ids in people.id."
        )
    people.take(needed.nonzero()[0])
    rows = index[needed].get_indexer(ours.categories)
    taken = set(map(name_key, table.frame))
    for name in [name for name in people.frame if name not in keys.values()]:
        values = pd.api.extensions.take(covariate(people, name), rows[ours.codes], allow_fill=True)
        table.add(f"people_{name}" if name_key(name) in taken else name, values)
    table.notes += [f"Covariates are joined from {people.sources[0].path.name}.", *people.notes]
    if absent := list(filter(None, ours.categories[rows < 0])):
        table.notes.append(f"It has no row for {listing(absent, 30)}, whose covariates are blank.")


def _participants(path: Path | None) -> People | None:
    folders = path.resolve().parents if path and bids_columns(path) else []
    found = [x.parent / "participants.tsv" for x in folders if x.name.startswith("sub-")][:1]
    return next((People(path=str(file)) for file in found if file.is_file()), None)


def _loosely(label: str) -> str:
    return "/".join(
        x.removeprefix("sub-").lstrip("0") or x[-1:] for x in label.casefold().split("/")
    )


def _keys(table: Table, people: Table, stated: str | None) -> dict[str, str]:
    """Match each column that tells people apart with its like in the table of people."""
    names, subject = list(people.frame), table.roles["subject"]
    keys = {
        ours: theirs
        for ours in [*subject, *table.roles.get("experiment", [])]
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
