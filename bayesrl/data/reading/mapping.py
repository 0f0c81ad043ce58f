"""Giving the columns their roles, and settling by its values a role that a name only suggests."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import PAYING, find_roles, name_key, rival_error
from bayesrl.data.reading.exports import Export, named
from bayesrl.data.reading.screens import filled
from bayesrl.data.reading.stages import find_two_choices
from bayesrl.data.reading.table import FILE, Table
from bayesrl.data.trials import changes
from bayesrl.errors import DataError
from bayesrl.wording import listing

# Without these words, the names of a component's response and of its time are the same.
_MEASURES = re.compile("keys$|clickedname$|rt$|time$|^response(time)?")


def assign_roles(table: Table, export: Export) -> None:
    """Find each role's columns by the settings, their usual names, or the export's own."""
    roles = table.roles = find_roles(list(table.frame), table.layout, str(table))
    roles |= find_two_choices(list(table.frame), roles)
    for role, pattern in (("subject", export.subject), ("choice", export.choice)):
        if role not in roles and (found := _on_trials(table, named(table, pattern))):
            if len(found) > 1:
                raise rival_error(str(table), role, found)
            roles[role] = found
    one_session = export.screens and table.sources[0].path
    if "subject" not in roles and (len(table.sources) > 1 or one_session):
        table.add("subject", table.labels(FILE))
        roles["subject"] = ["subject"]
        table.notes.append("Each file is one subject, who is named after it.")
    stated = [
        role for role in ("offered", "episode") if role in roles.keys() & table.layout.columns
    ]
    for role in ("subject", "choice", next((x for x in PAYING if x in roles), "reward"), *stated):
        _require(table, role)
    times, component = named(table, export.rt), _MEASURES.sub("", name_key(roles["choice"][0]))
    own = [name for name in times if _MEASURES.sub("", name_key(name)) == component]
    if len(times := own or _on_trials(table, times)) == 1 and not named(table, "rt"):
        first = cells.relabel(lambda x: cells.unlisted(x).split("|")[0], table.labels(times[0]))
        table.add("rt", cells.numbers(pd.Series(first), table.marks)[0])


def _on_trials(table: Table, names: list[str]) -> list[str]:
    """Of several columns, keep those that are filled on most of the rows that have a reward."""
    if len(names) < 2 or not (paid := filled(table, *PAYING)).any():
        return names
    blank = {name: cells.where(cells.is_missing, table.labels(name)) for name in names}
    return [name for name in names if blank[name][paid].mean() < 0.5] or names


def _require(table: Table, role: str) -> None:
    for source in table.sources:
        if role in table.roles and set(table.roles[role]) <= set(source.columns):
            continue
        by_name = ', or take it from the file name as in "{subject}.csv"' if source.path else ""
        fix = f'Name it, as in columns.{role} = "..."{by_name if role == "subject" else ""}.'
        if source.columns[:1] == ["column_1"] and "column_2" in source.columns:
            fix = 'Name the columns in order, as in header = ["subject", "choice", "reward"].'
        raise DataError(
            f"{source} has no {role} column. Its columns are "
            f"{listing([repr(name[:40]) for name in source.columns], 30)}. {fix}"
        )


def settle_guesses(table: Table) -> None:
    """Check the doubtful roles against the rows that are trials, and note the guesses that hold."""
    if "reward" not in table.layout.columns and len(table.roles.get("reward", [])) > 1:
        _choose_reward(table, table.roles["reward"])
    if name := table.guessed("experiment", "exp"):
        _settle_exp(table, name)
    if name := table.guessed("trial", "trialid"):
        _settle_trial_id(table, name)
    guessed = [
        f"{names[0]!r} as the {role}"
        for role, names in table.roles.items()
        if role not in ("block", "first_choice", *table.layout.columns, name_key(names[0]))
    ]
    if guessed:
        table.notes.append(f"Read column {listing(guessed)}.")


def _choose_reward(table: Table, found: list[str]) -> None:
    """Of several columns with a reward's name, take the one that holds numbers."""
    values = {name: table.numbers(name) for name in found}
    numeric = [name for name in found if not np.isnan(values[name]).all()]
    same = all(np.array_equal(values[name], values[numeric[0]], equal_nan=True) for name in numeric)
    if not numeric or not same or (name_key(numeric[0]) != "reward" and numeric != found):
        raise rival_error(str(table), "reward", found)
    table.roles["reward"] = numeric[:1]


def _settle_exp(table: Table, name: str) -> None:
    """Keep a column named exp as the experiment unless it varies within what is one person."""
    ids, exp = cells.joint(*table.labels_of("subject")), table.labels(name)
    together = changes(ids).sum() == cells.n_distinct(ids)
    stacked = not together and changes(exp).sum() == cells.n_distinct(exp)
    if stacked or not cells.varies(exp, ids) or not cells.varies(exp, table.labels(FILE)):
        return
    one_person = together and changes(ids, exp).sum() > cells.n_distinct(ids, exp)
    if "trial" in table.roles:
        if cells.varies(exp, ids, *table.labels_of("episode", "phase", "block", "trial")):
            return  # only exp tells some trials apart
        one_person |= cells.n_distinct(ids, *table.labels_of("trial")) == len(ids)
    if not one_person:
        raise table.error(
            f"column {name!r} changes within a subject. If it is the experiment, so that these are "
            f'different people, set columns.experiment = "{name}". If it is something else, such '
            'as experience, set columns.experiment = "".'
        )
    del table.roles["experiment"]
    table.notes.append(f"Column {name!r} changes within subjects, so it is not the experiment.")


def _settle_trial_id(table: Table, name: str) -> None:
    """Keep a column named trial_id as the trial number only if it counts the rows upwards."""
    values, person = table.numbers(name), cells.joint(*table.labels_of("experiment", "subject"))
    if not np.isnan(values).any():
        step = pd.Series(values).groupby(person).diff().to_numpy()
        back = step <= 0
        if (values[back] == values.min()).all() and back.sum() * 2 <= (step > 0).sum():
            return
        place = table.labels_of("episode", "phase", "block", "trial")
        if cells.n_distinct(person, *place) == len(person):
            raise table.error(
                f"the rows are not in the order of column {name!r}. If it is the order of play, "
                f'set columns.trial = "{name}". If it numbers items, and the rows are as they were '
                'played, set columns.trial = "".'
            )
    del table.roles["trial"]
    table.notes.append(
        f"Column {name!r} does not count the trials, so they are in the rows' order."
    )
