"""Settling the roles that the columns' names suggest against the rows themselves."""

import re

import numpy as np

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import find_roles, name_key, rival_error
from bayesrl.data.reading.filters import filter_rows
from bayesrl.data.reading.layout import Layout
from bayesrl.data.reading.reader import Reader
from bayesrl.data.reading.rows import Rows
from bayesrl.errors import DataError
from bayesrl.wording import listing


def open_reader(rows: Rows, layout: Layout) -> Reader:
    """Give the columns their roles, and leave out the rows that are not trials."""
    reader = Reader(rows, layout, find_roles(list(rows.frame), layout, str(rows)))
    roles = reader.roles
    if "subject" not in roles and len(rows.sources) > 1:
        rows.frame["subject"], roles["subject"] = rows.file_labels(), ["subject"]
        reader.note("Each file is one subject, who is named after it.")
    else:
        _require(reader, "subject")
    _require(reader, "choice")
    _require(
        reader, next((r for r in ("reward", "gain", "loss", "outcomes") if r in roles), "reward")
    )
    for role in ("offered", "episode"):
        if role in roles and role in layout.columns:
            _require(reader, role)
    filter_rows(reader)
    if "reward" not in layout.columns and len(roles.get("reward", [])) > 1:
        _choose_reward(reader)
    return reader


def note_guesses(reader: Reader) -> None:
    """Note the columns that got a role under another name than the role's own."""
    guessed = [
        f"{names[0]!r} as the {role}"
        for role, names in reader.roles.items()
        if role not in ("block", *reader.layout.columns) and name_key(names[0]) != role
    ]
    if guessed:
        reader.note(f"Read column {listing(guessed)}.")


def _require(reader: Reader, role: str) -> None:
    for source in reader.rows.sources:
        if role in reader.roles and set(reader.roles[role]) <= set(source.columns):
            continue
        by_name = ', or take it from the file name as in "{subject}.csv"' if source.path else ""
        fix = f'Name it, as in columns.{role} = "..."{by_name if role == "subject" else ""}.'
        if source.columns[:1] == ["column_1"] and "column_2" in source.columns:
            fix = 'Name the columns in order, as in header = ["subject", "choice", "reward"].'
        raise DataError(
            f"{source} has no {role} column. Its columns are "
            f"{listing([repr(name[:40]) for name in source.columns], 30)}. {fix}"
        )


def _choose_reward(reader: Reader) -> None:
    """Of several columns with a reward's name, take the one that holds numbers."""
    rows, found = reader.rows, reader.roles["reward"]
    values = {name: cells.numbers(rows.frame[name], rows.marks, truth=True)[0] for name in found}
    numeric = [name for name in found if not np.isnan(values[name]).all()]
    same = all(np.array_equal(values[name], values[numeric[0]], equal_nan=True) for name in numeric)
    if not numeric or not same or (name_key(numeric[0]) != "reward" and numeric != found):
        raise rival_error(str(rows), "reward", found)
    reader.roles["reward"] = numeric[:1]


def probabilistic_selection(reader: Reader) -> None:
    """Recognise hBayesDM's layout: type 12 offers 1 and 2, and choice 1 is the first of them."""
    layout, names = reader.layout, [name for name in reader.rows.frame if name_key(name) == "type"]
    if len(names) != 1 or "offered" in {*reader.roles, *layout.columns} or layout.options:
        return
    pairs = set(reader.labels(names[0]).categories)
    choices = set(map(cells.match_key, reader.labels(reader.roles["choice"][0]).categories))
    choices -= {*cells.MISSING_OR_LEVEL, *map(cells.match_key, layout.missed)}
    coded = pairs and all(re.fullmatch(r"([1-6])(?!\1)[1-6]", pair) for pair in pairs)
    if coded and choices <= {"0", "1"} and "choice" not in layout.codes:
        reader.roles["offered"] = names
        codes = layout.codes | {"offered": {pair: "|".join(pair) for pair in pairs}}
        reader.layout = layout.model_copy(update={"codes": codes, "positions": ["1", "0"]})
        reader.note(
            "Read as hBayesDM's probabilistic selection layout: type 12 offers options 1 and 2, "
            "and choice 1 is the first of them and 0 the second."
        )
