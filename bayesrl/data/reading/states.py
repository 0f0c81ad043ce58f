"""Which column, if any, says what the person was shown, so that each state has its own values."""

import numpy as np
import pandas as pd

from bayesrl.data.limits import MAX_OPTIONS
from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.reader import Reader
from bayesrl.data.trials import changes
from bayesrl.errors import DataError
from bayesrl.stats.dependence import codes_of, depends_on

_STEMS = ("cue", "stimulus", "stim", "context", "state")
_NAMES = [stem + end for stem in _STEMS for end in ("", "id", "name", "type", "number")]
# States come mixed. A column that holds for longer than this may be a hidden cause, or a mood.
_LONGEST_MEAN_RUN = 4
_TRIALS_A_STATE = 10
# A state with less than this share of the usual number of rows may be a misspelling.
_RARE = 0.05


def find_state(reader: Reader, table: pd.DataFrame) -> str | None:
    """Name the column of states, given the trial table in the order of play."""
    if "state" in reader.roles or "state" in reader.layout.columns:
        return next(iter(reader.roles.get("state", [])), None)
    names = [x for x in reader.rows.frame if name_key(x) in _NAMES and x not in reader.in_use]
    for name in sorted(names, key=lambda name: name_key(name) != "state"):
        named = name_key(name) == "state"
        if ("stage" in reader.roles and named) or _is_state(reader, table, name, named):
            reader.roles["state"] = [name]
            reader.note(
                f"Column {name!r} is read as the state: each of its values has its own values of "
                'the options. Set columns.state = "" if it is something else.'
            )
            return name
    return None


def read_state(reader: Reader, name: str, table: pd.DataFrame) -> pd.Series:
    """Read the states of the table's rows. Only a missed trial, or a first stage, may lack one."""
    labels = reader.one_case(
        cells.relabel(cells.blank_if_missing, reader.labels(name, "state")), name
    )
    state = pd.Series(labels, reader.rows.frame.index)[table.index]
    needed = table["choice"].notna() & (table["stage"] > 1 if "stage" in reader.roles else True)
    lacking = reader.rows.frame.index.isin(table.index[needed & state.isna()])
    advice = 'Fill it in, or set columns.state = "" if the column is something else.'
    reader.rows.refuse(lacking, name, f"leaves the state of a choice open. {advice}")
    if "state" not in reader.layout.columns and (counts := cells.counts(labels)).any():
        reader.rows.refuse(
            cells.among(counts < _RARE * counts.mean(), labels),
            name,
            "is hardly ever the state, and may be a slip. Correct it, or if it is a state set "
            f'columns.state = "{name}".',
        )
    return state


def _is_state(reader: Reader, table: pd.DataFrame, name: str, named: bool) -> bool:
    rows = table[table["choice"].notna()]
    labels = cells.relabel(cells.blank_if_missing, reader.labels(name))
    levels = pd.Series(labels.codes, reader.rows.frame.index)[rows.index].to_numpy(np.int64)
    # A few blanks must not hide a state. They are refused once it is found.
    if (filled := levels >= 0).mean() <= 0.5:
        return False
    rows, levels = rows[filled], levels[filled]
    people = [rows[role] for role in ("experiment", "subject", "episode") if role in rows]
    episode, choice = np.cumsum(changes(*people)), pd.factorize(rows["choice"])[0]
    measured = labels.categories.str.fullmatch(r"-?\d*[.,]\d+").any()
    pools = codes_of(episode, choice, pd.factorize(rows.get("offered", choice))[0])
    # A column that follows from the offer or the choice tells nothing more about what was shown.
    if measured or cells.n_distinct(pools, levels) == pools.max() + 1:
        return False
    shown = rows["reward"].notna().to_numpy()
    reward = rows["reward"].to_numpy()[shown]
    if (
        cells.n_distinct(levels[shown], pd.factorize(reward)[0]) == len(np.unique(levels[shown]))
        and not named
    ):
        return False  # it names the outcome
    decides = depends_on(reward, pools[shown], levels[shown])
    mixed = changes(episode, levels).sum() * _LONGEST_MEAN_RUN > len(levels)
    if decides and not mixed:
        raise DataError(
            f"{reader.rows}: what the options pay depends on column {name!r}. If people were shown "
            f'it, and learnt about each of its values apart, set columns.state = "{name}". If it '
            'was hidden from them, as in a reversal, set columns.state = "".'
        )
    if decides or not mixed or len(labels.categories) > MAX_OPTIONS:
        return decides
    # Reversals hide the dependence over a whole episode, but not over a stretch of it.
    stretch = np.arange(len(rows)) // (_TRIALS_A_STATE * len(labels.categories))
    local = codes_of(episode, stretch, pd.factorize(rows.get("offered", episode))[0])
    return (
        named
        or depends_on(reward, codes_of(local, choice)[shown], levels[shown])
        or depends_on((choice == choice[0]).astype(float), local, levels)
    )
