"""From raw rows to Trials, step by step."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data import cells, people
from bayesrl.data.choices import read_choices
from bayesrl.data.columns import name_key, usual_role
from bayesrl.data.guards import check_choices
from bayesrl.data.layout import Layout
from bayesrl.data.mapping import Reader, open_reader
from bayesrl.data.rewards import read_rewards
from bayesrl.data.rows import Rows
from bayesrl.data.trials import Trials, changes, listing

_MOST_LEVELS = 1000  # a column of text with more is free text, and is kept as it is


def build_trials(rows: Rows, layout: Layout) -> Trials:
    """Read raw rows as the layout says, or refuse with the cause and the fix."""
    reader = open_reader(rows, layout)
    while True:  # a second pass starts afresh without the subjects who never chose
        read_so_far = len(rows.notes)
        choices, labels, trial = read_choices(reader), people.read_labels(reader), _trial(reader)
        rank = None if trial is None else _rank(trial)
        continued = people.settle_ids(reader, labels, rank)
        person = people.person_codes(labels)
        starts = np.flatnonzero(changes(person))
        idle = np.ones(person.max() + 1, bool)
        idle[person[starts[np.maximum.reduceat(choices.chosen.codes, starts) >= 0]]] = False
        if not idle.any():
            break
        del rows.notes[read_so_far:]
        columns = [labels[role] for role in ("experiment", "subject") if role in labels]
        names = cells.relabel(cells.joined, *columns)[idle[person]].unique().tolist()
        rows.leave_out(idle[person], f"of subjects with no usable choice: {listing(names, 30)}")
    rewards = read_rewards(reader, choices)
    check_choices(reader, choices, rewards["reward"])
    table: dict[str, Any] = {role: _typed(reader, role, column) for role, column in labels.items()}
    if trial is not None:
        problem = "is not a trial number. Fill it in, or leave such rows out with keep or drop."
        rows.refuse(pd.isna(trial), reader.roles["trial"][0], problem)
        table["trial"] = trial
    if choices.offered is not None:
        table["offered"] = choices.offered
    table |= {"choice": choices.chosen, **rewards}
    order = people.play_order(reader, labels, continued, rank)
    if "block" in reader.roles and "episode" not in labels:
        reader.note(
            f"Learning carries on across {listing(reader.roles['block'])}: such a column alone "
            'never resets it. Set blocks = "new_episode" if it should.'
        )
    table |= _covariates(reader, set(table))
    frame = pd.DataFrame(table, index=rows.frame.index, copy=False).iloc[order]
    return replace(Trials.from_table(frame, choices.options), notes=tuple(rows.notes))


def _trial(reader: Reader) -> np.ndarray | None:
    if "trial" not in reader.roles:
        return None
    trial = reader.numbers(reader.roles["trial"][0], "trial")
    return None if np.isnan(trial).all() else _whole(trial)


def _rank(trial: np.ndarray) -> np.ndarray:
    """Return small integers that sort as the trial numbers do."""
    small = trial.dtype.kind == "i" and 0 <= trial.min() <= trial.max() < 2**24
    return trial if small else pd.factorize(trial, sort=True)[0]


def _whole(values: np.ndarray) -> np.ndarray:
    """Return numbers as integers if they all are."""
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return whole if (whole == values).all() else values


def _typed(reader: Reader, role: str, labels: pd.Categorical) -> pd.Categorical:
    """Turn labels that are all plain integers into integers, unless a DataFrame had text."""
    frame, names = reader.rows.frame, reader.roles.get(role, [])
    if not reader.rows.from_files and any(frame[name].dtype == "str" for name in names):
        return labels
    if labels.categories.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all():
        return labels.rename_categories(labels.categories.astype("int64[pyarrow]").astype(np.int64))
    return labels


def _covariates(reader: Reader, filled: set[str]) -> dict[str, Any]:
    """Return the columns that the trial table's own do not replace."""
    replaced = set()
    for role, names in reader.roles.items():
        copied = role in ("subject", "trial", "reward", "offered") or role.startswith("reward_")
        copied |= role == "choice" and not reader.layout.positions
        if role in filled and len(names) == 1 and (copied or usual_role(names[0]) == role):
            replaced.add(names[0])
    columns = {}
    for name in reader.rows.frame:
        usual = usual_role(name)
        # Under its own name, such a column would take a role when the table is read again.
        clashes = usual not in (None, "gain", "loss") and (
            usual == "reward" or usual not in filled or name_key(name) == usual
        )
        if name not in replaced:
            renamed = clashes or (
                name.startswith("reward_") and name in {*filled, *reader.layout.columns}
            )
            columns[f"original_{name}" if renamed else name] = _covariate(reader, name)
    return columns


def _covariate(reader: Reader, name: str) -> Any:
    column = reader.rows.frame[name]
    is_text = column.dtype in (object, "str") or (
        reader.rows.from_files and column.dtype == "category"
    )
    if not is_text:
        return column
    values, bad = cells.numbers(column, reader.rows.marks)
    if not bad.any() and not np.isnan(values).all():
        return _whole(values)
    found = cells.distinct(column)
    if len(found.categories) <= _MOST_LEVELS:
        found = cells.relabel(cells.blank_if_missing, cells.labels(pd.Series(found)))
        found = reader.one_case(found, name)
    return found.categories.astype("str").array.take(found.codes, allow_fill=True)
