"""Which column, if any, says what the person was shown, so that each state has its own values."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.table import Table
from bayesrl.data.trials import changes
from bayesrl.stats.dependence import codes_of, depends_on, surprise

_NAME = re.compile("(cue|stimulus|stim|context|state)(id|name|type|number)?")
# States come mixed. A column that holds for longer than this may be a hidden cause, or a mood.
_LONGEST_MEAN_RUN = 4
_TRIALS_A_STATE = 10
# A state with less than this share of the usual number of rows may be a misspelling.
_RARE = 0.05


def map_state(table: Table) -> None:
    """Map the states. Only a missed trial, or a first stage, may lack one."""
    if "state" not in {*table.roles, *table.layout.columns}:
        _find_state(table)
    for name in table.roles.get("state", []):
        labels = cells.relabel(cells.blank_if_missing, table.labels(name, "state"))
        state = table.mapped["state"] = table.one_case(labels, name)
        needed = (table.mapped["choice"] != "") & (table.mapped.get("stage", 2) > 1)
        advice = 'Fill it in, or set columns.state = "" if the column is something else.'
        table.refuse(needed & (state == ""), name, f"leaves the state of a choice open. {advice}")
        if "state" not in table.layout.columns:
            counts = cells.tally(state)
            table.refuse(
                state.isin(counts.index[counts < _RARE * counts.mean()]),
                name,
                "is hardly ever the state, and may be a slip. Correct it, or if it is a state set "
                f'columns.state = "{name}".',
            )


def _find_state(table: Table) -> None:
    rows = table.sample()
    factors = table.factors(rows)
    for name in sorted(
        factors, key=lambda x: (name_key(x) != "state", not _NAME.fullmatch(name_key(x)))
    ):
        filled = factors[name] != ""
        staged = name_key(name) == "state" and "stage" in table.roles
        # A few blanks must not hide a state. They are refused once it is found.
        if staged or (
            filled.mean() > 0.5 and _is_state(table, name, rows[filled], factors[name][filled])
        ):
            table.roles["state"] = [name]
            table.notes.append(
                f"Column {name!r} is read as the state: each of its values has its own values of "
                'the options. Set columns.state = "" if it is something else.'
            )
            return


def _is_state(table: Table, name: str, rows: np.ndarray, labels: cells.Labels) -> bool:
    """Tell by the values on some rows whether a column is the state. Refuse one that may be."""
    levels, choice = labels.codes.astype(np.int64), table.mapped["choice"].codes[rows]
    episode, reward = (
        np.cumsum(table.new_episode[: rows[-1] + 1])[rows],
        table.mapped["reward"][rows],
    )
    offer = table.mapped["offered"].codes[rows] if "offered" in table.mapped else 0 * episode
    pools, shown, named = (
        codes_of(episode, choice, offer),
        ~np.isnan(reward),
        name_key(name) == "state",
    )
    # A column that follows from the offer or the choice tells nothing more about what was shown.
    if not cells.varies(levels, pools):
        return False
    if not named and not (
        shown.any() and cells.varies(pd.factorize(reward[shown])[0], levels[shown])
    ):
        return False  # it names the outcome
    mixed = changes(episode, levels).sum() * _LONGEST_MEAN_RUN > len(levels)
    # Reversals hide the dependence over a whole episode, but not over a stretch of it.
    local = codes_of(
        episode, offer, np.arange(len(rows)) // (_TRIALS_A_STATE * len(labels.categories))
    )
    first = (choice == choice[0]).astype(float)

    def parts(values: np.ndarray, pool: np.ndarray) -> bool:
        return depends_on(values, pool[shown], levels[shown])

    if _NAME.fullmatch(name_key(name)):
        decides = parts(reward[shown], pools)
        if mixed or not decides:
            tried = codes_of(local, choice)
            return mixed and (
                named or decides or parts(reward[shown], tried) or depends_on(first, local, levels)
            )
    else:
        # Many columns go with the reward. A cue changes which option pays, and people follow it.
        gaps = surprise(surprise(reward[shown], pools[shown]), codes_of(episode, levels)[shown])
        follows = mixed and depends_on(first, codes_of(local, np.roll(choice, 1)), levels)
        if not (follows and parts(gaps, pools)):
            return False
    raise table.error(
        f"what the options pay depends on column {name!r}. If people were shown it, and learnt "
        f'about each of its values apart, set columns.state = "{name}". If it was hidden from them, '
        'as in a reversal, or is something else, set columns.state = "".'
    )
