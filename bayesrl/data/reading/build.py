"""From a raw table to Trials: rows selected, columns mapped, rows sorted, and checks."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells, order, people, reward_guards, stages
from bayesrl.data.reading.choice_guards import check_choices, check_offers
from bayesrl.data.reading.choices import list_options, map_choices
from bayesrl.data.reading.covariates import join_people, read_covariates
from bayesrl.data.reading.exports import apply_export, find_export
from bayesrl.data.reading.filters import select_rows
from bayesrl.data.reading.forced import map_forced
from bayesrl.data.reading.mapping import assign_roles, settle_guesses
from bayesrl.data.reading.rewards import map_rewards
from bayesrl.data.reading.states import map_state
from bayesrl.data.reading.table import RawTable
from bayesrl.data.trials import OPTIONAL_ROLES, Trials

_FIRST = (*people.LABELS, "trial", "offered", "choice", "reward")


def build_trials(table: RawTable, folder: Path) -> Trials:
    """Read a table as its settings say, or refuse with the cause and the fix."""
    export = find_export(table)
    apply_export(table, export)
    assign_roles(table, export)
    join_people(table, folder)
    select_rows(table, export)
    settle_guesses(table)

    map_choices(table)
    people.map_labels(table)
    stages.map_stage(table)
    order.map_trial(table)
    continued = people.settle_ids(table)
    people.leave_out_idle(table)
    people.note_brief(table)
    options = list_options(table)
    map_rewards(table, options)

    order.sort_rows(table, continued)
    map_forced(table)
    map_state(table)

    check_offers(table, options)
    check_choices(table, options)
    reward_guards.check_blank_codes(table)
    reward_guards.check_running_total(table)
    return _trials(table, options, reward_guards.uncounted_losses(table))


def _trials(table: RawTable, options: list[str], losses: list[str]) -> Trials:
    names = dict.fromkeys([*(name for name in _FIRST if name in table.mapped), *table.mapped])
    filled = {*names, *(["stage"] if "first_choice" in table.roles else [])}
    columns = {name: _finished(table, name) for name in names}
    columns |= read_covariates(table, filled, losses)
    frame = pd.DataFrame(columns, table.frame.index[table.rows], copy=False)
    frame = stages.as_two_rows(table, frame) if "first_choice" in table.roles else frame
    frame = stages.whole_trials(table, frame) if "stage" in filled else frame
    unread = [name for name in OPTIONAL_ROLES if name not in filled]
    return Trials.from_table(frame, options, unread, list(dict.fromkeys(table.notes)))


def _finished(table: RawTable, role: str) -> Any:
    """Give labels the trial table's form: blanks missing, and ids integers if they all are."""
    column = table.mapped[role]
    if not isinstance(column, pd.Categorical):
        return column
    if role == "offered":
        gapless = {x: dict.fromkeys(filter(None, x.split("|"))) for x in column.categories}
        column = cells.relabel(lambda offer: "|".join(gapless[offer]), column)
    column, raw = cells.unblanked(column), table.frame[table.columns(role)]
    text = not table.sources[0].path and (raw.dtypes == "str").any()  # a DataFrame keeps its type
    if role in people.LABELS and not text and column.categories.str.fullmatch(cells.INTEGER).all():
        return column.rename_categories(column.categories.astype(np.int64))
    return column
