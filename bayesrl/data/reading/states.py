"""Which column, if any, says what the person was shown, so that each state has its own values."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.table import RawTable
from bayesrl.data.trials import changes
from bayesrl.stats.dependence import codes_of, depends_on, surprise

_NAME = re.compile("(cue|stimulus|stim|context|state)(id|name|type|number)?")
# States come mixed. A column that holds for longer than this may be a hidden cause, or a mood.
_LONGEST_MEAN_RUN = 4
_TRIALS_A_STATE = 10
_RARE = 0.05  # a state with less than this share of the usual number of rows may be a slip


def map_state(table: RawTable) -> None:
    """Map the states. Only a missed trial, or a first stage, may lack one."""
    stated = "state" in table.layout.columns
    if not stated and "state" not in table.roles:
        _find_state(table)
    for name in table.columns("state"):
        labels = cells.relabel(cells.blank_if_missing, table.labels(name, "state"))
        state = table.mapped["state"] = table.one_case(labels, name)
        needed = (table.mapped["choice"] != "") & (table.mapped.get("stage", 2) > 1)
        fix = 'Fill it in, or set columns.state = "" if the column is something else.'
        table.refuse(needed & (state == ""), name, f"leaves the state of a choice open. {fix}")
        counts = pd.Series(cells.tally(state))
        lone = (counts == 1) & (counts.median() >= _TRIALS_A_STATE)
        rare = state.isin([] if stated else counts.index[lone | (counts < _RARE * counts.mean())])
        fix = f'Correct it, or if it is a state set columns.state = "{name}".'
        table.refuse(rare, name, f"is hardly ever the state, and may be a slip. {fix}")


def _find_state(table: RawTable) -> None:
    rows, factors = table.factors
    usual = sorted(table.unread, key=lambda name: not _NAME.fullmatch(name_key(name)))
    for name in sorted(usual, key=lambda name: name_key(name) != "state"):
        staged = name_key(name) == "state" and "stage" in table.roles
        if staged or (name in factors and _is_state(table, name, rows, factors[name])):
            table.roles["state"] = [name]
            table.notes.append(
                f"Column {name!r} is read as the state: each of its values has its own values of "
                'the options. Set columns.state = "" if it is something else.'
            )
            return


def _is_state(table: RawTable, name: str, rows: np.ndarray, labels: cells.Labels) -> bool:
    """Tell by the values on some rows whether a column is the state. Refuse one that may be."""
    # A few blanks must not hide a state. They are refused once it is found.
    if (filled := labels != "").mean() <= 0.5:
        return False
    rows, levels, mapped = rows[filled], labels.codes[filled].astype(np.int64), table.mapped
    episode, choice = np.cumsum(table.new_episode)[rows], mapped["choice"].codes[rows]
    offer = codes_of(episode, mapped["offered"].codes[rows] if "offered" in mapped else episode)
    pools, shown = codes_of(offer, choice), ~np.isnan(mapped["reward"][rows])
    reward, named = mapped["reward"][rows][shown], name_key(name) == "state"
    is_outcome = not shown.any() or not cells.varies(pd.factorize(reward)[0], levels[shown])
    # A column that follows from the offer or the choice tells nothing more about what was shown.
    if not cells.varies(levels, pools) or (is_outcome and not named):
        return False
    mixed = changes(episode, levels).sum() * _LONGEST_MEAN_RUN > len(levels)
    # Reversals hide the dependence over a whole episode, but not over a stretch of it.
    local = codes_of(offer, np.arange(len(rows)) // (_TRIALS_A_STATE * len(labels.categories)))
    tried, first = codes_of(local, choice), 1.0 * (choice == choice[0])
    if _NAME.fullmatch(name_key(name)):
        decides = depends_on(reward, pools[shown], levels[shown])
        if mixed or not decides:
            pays = decides or depends_on(reward, tried[shown], levels[shown])
            return bool(mixed and (named or pays or depends_on(first, local, levels)))
    else:
        # Many columns go with the reward. A cue owes nothing to this trial's result or the last's,
        # changes which option pays, and is followed.
        result = codes_of(choice, *(mapped["reward"][rows] > x for x in (0, reward.mean())))
        last, cue = np.roll(result, 1), 1.0 * (levels == levels[0])
        if not (mixed and cells.varies(levels, pools, result)) or depends_on(cue, 0 * last, last):
            return False
        gaps = surprise(surprise(reward, tried[shown]), codes_of(episode, levels)[shown])
        turns = surprise(first, codes_of(episode, last))
        if not (depends_on(gaps, tried[shown], levels[shown]) and depends_on(turns, local, levels)):
            return False
    sign = f"what the options pay depends on column {name!r}"
    raise table.doubt("state", name, sign, "people saw it and learnt about each value apart")
