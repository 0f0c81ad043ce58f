"""Giving the columns their roles, and settling by its values a role that a name only suggests."""

from pathlib import Path

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import PAYING, find_roles, name_key, rival_error
from bayesrl.data.reading.exports import Export, named
from bayesrl.data.reading.matlab import ELEMENT
from bayesrl.data.reading.responses import copy_times, find_choice
from bayesrl.data.reading.stages import find_two_choices
from bayesrl.data.reading.table import FILE, RawTable
from bayesrl.data.trials import changes
from bayesrl.errors import DataError
from bayesrl.wording import listing

_ID_LIKE = ".*(subj|partic).*|name|code|initials"


def assign_roles(table: RawTable, export: Export) -> None:
    """Find each role's columns by the settings, their usual names, or the export's own."""
    roles = table.roles = find_roles(list(table.frame), table.layout, str(table))
    roles |= find_two_choices(list(table.frame), roles)
    if "subject" not in roles:
        _name_subjects(table, export)
    responses = find_choice(table, export)
    stated = roles.keys() & table.layout.columns.keys() & {"offered", "episode"}
    for role in ("subject", "choice", next((x for x in PAYING if x in roles), "reward"), *stated):
        _require(table, role, export)
    copy_times(table, export, responses)


def _name_subjects(table: RawTable, export: Export) -> None:
    """Without a column of ids, take each MATLAB struct or each file for a person, if it is one."""
    pattern = "{subject}" + "".join(Path(table.sources[0].name).suffixes[-1:])
    by_file = f'If a file is one person, give the files as a pattern such as "{pattern}".'
    if ELEMENT in table.frame:
        if (ids := named(table, _ID_LIKE)) or table.sources[1:] or table.layout.people:
            raise table.error(
                f"a struct may be a person or a block, and no field is a usual id. {by_file} If "
                f'a struct is one, set columns.subject = "{[*ids, ELEMENT][0]}".'
            )
        table.roles["subject"] = [ELEMENT]
        table.notes.append(f"Each struct is one subject, numbered from 1. {by_file}")
    elif table.sources[1:] or (export.shares_responses and table.sources[0].path):
        for name in named(table, "trialindex|eventindex") if export.shares_responses else []:
            again = pd.Series(cells.joint(table.labels(FILE), table.labels(name))).duplicated()
            problem = (
                "comes twice, so the file may hold several people. Name their ids, as in "
                f'columns.subject = "{[*named(table, f"{_ID_LIKE}|runid"), "..."][0]}", or save '
                f"a file for each. {by_file}"
            )
            table.refuse(again.to_numpy() & (table.numbers(name) >= 0), name, problem)
        table.add("subject", table.labels(FILE))
        table.roles["subject"] = ["subject"]
        table.notes.append("Each file is one subject, who is named after it.")


def _require(table: RawTable, role: str, export: Export) -> None:
    for source in table.sources:
        if role in table.roles and set(table.roles[role]) <= set(source.columns):
            continue
        begun = set(table.columns("choice", *PAYING)) & set(source.columns)
        if role in table.roles and role != "subject" and export.choice and not begun:
            table.notes.append(f"{source.name} has no trials, as if it was broken off.")
            continue
        by_name = ', or take it from the file name as in "{subject}.csv"' if source.path else ""
        fix = f'Name it, as in columns.{role} = "..."{by_name if role == "subject" else ""}.'
        if source.columns[:1] == ["column_1"] and "column_2" in source.columns:
            fix = 'Name the columns in order, as in header = ["subject", "choice", "reward"].'
        raise DataError(
            f"{source.name} has no {role} column. Its columns are "
            f"{listing([repr(name[:40]) for name in source.columns], 30)}. {fix}"
        )


def settle_guesses(table: RawTable) -> None:
    """Check the doubtful roles against the rows that are trials, and note the guesses that hold."""
    if "reward" not in table.layout.columns and table.columns("reward")[1:]:
        _choose_reward(table, table.roles["reward"])
    for role, key, holds in [("experiment", "exp", _is_experiment), ("trial", "trialid", _counts)]:
        for name in [] if role in table.layout.columns else table.columns(role):
            if name_key(name) == key and not holds(table, name):
                del table.roles[role]
                table.notes.append(f"By its values, column {name!r} is not the {role}.")
    guessed = [
        f"{names[0]!r} as the {role}"
        for role, names in table.roles.items()
        if role not in ("block", "first_choice", *table.layout.columns, name_key(names[0]))
    ]
    if guessed:
        table.notes.append(f"Read column {listing(guessed)}.")


def _choose_reward(table: RawTable, found: list[str]) -> None:
    """Of several columns with a reward's name, take the one that holds numbers."""
    values = {name: table.numbers(name) for name in found}
    numeric = [name for name in found if not np.isnan(values[name]).all()]
    same = all(np.array_equal(values[name], values[numeric[0]], equal_nan=True) for name in numeric)
    if not numeric or not same or (name_key(numeric[0]) != "reward" and numeric != found):
        raise rival_error(str(table), "reward", found)
    table.roles["reward"] = numeric[:1]


def _is_experiment(table: RawTable, name: str) -> bool:
    """Tell whether a column named exp is the experiment, or varies within what is one person."""
    ids, exp = cells.joint(*table.labels_of("subject")), table.labels(name)
    together = changes(ids).sum() == cells.n_distinct(ids)
    stacked = not together and changes(exp).sum() == cells.n_distinct(exp)
    trial, periods = table.labels_of("trial"), table.labels_of("episode", "phase", "block")
    tells_trials_apart = trial and cells.varies(exp, ids, *periods, *trial)
    fixed = not cells.varies(exp, ids) or not cells.varies(exp, table.labels(FILE))
    if stacked or tells_trials_apart or fixed:
        return True
    mixed = together and changes(ids, exp).sum() > cells.n_distinct(ids, exp)
    if mixed or (trial and cells.n_distinct(ids, *trial) == len(ids)):
        return False
    sign = f"column {name!r} changes within a subject"
    raise table.doubt("experiment", name, sign, "it is the experiment, and they are two people")


def _counts(table: RawTable, name: str) -> bool:
    """Tell whether a column named trial_id counts the rows upwards, or numbers items."""
    values, person = table.numbers(name), cells.joint(*table.labels_of("experiment", "subject"))
    if np.isnan(values).any():
        return False
    step = pd.Series(values).groupby(person).diff().to_numpy()
    if (values[step <= 0] == values.min()).all() and (step <= 0).sum() * 2 <= (step > 0).sum():
        return True
    if cells.n_distinct(person, *table.labels_of("episode", "phase", "block", "trial")) < len(step):
        return False
    sign = f"the rows are not in the order of column {name!r}"
    raise table.doubt("trial", name, sign, "it is the order of play")
