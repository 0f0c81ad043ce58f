"""Settling the roles that the columns' names suggest against the rows themselves."""

import numpy as np

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import find_roles, name_key, rival_error
from bayesrl.data.reading.filters import filter_rows
from bayesrl.data.reading.hbayesdm import hbayesdm_layout
from bayesrl.data.reading.layout import Layout
from bayesrl.data.reading.reader import Reader
from bayesrl.data.reading.rows import Rows
from bayesrl.data.reading.stages import find_two_choices
from bayesrl.errors import DataError
from bayesrl.wording import listing


def open_reader(rows: Rows, layout: Layout) -> Reader:
    """Give the columns their roles, and leave out the rows that are not trials."""
    layout = hbayesdm_layout(rows, layout)
    roles = find_roles(list(rows.frame), layout, str(rows))
    roles |= find_two_choices(list(rows.frame), roles)
    reader = Reader(rows, layout, roles)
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
        if role not in ("block", "first_choice", *reader.layout.columns)
        and name_key(names[0]) != role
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
