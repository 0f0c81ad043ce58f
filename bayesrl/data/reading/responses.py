"""Which of an export's columns of responses holds the choice, and which column its time."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import PAYING, rival_error
from bayesrl.data.reading.exports import ASIDE, EITHER, PRACTICE, Export, named
from bayesrl.data.reading.layout import as_toml
from bayesrl.data.reading.table import RawTable
from bayesrl.data.response_times import time_names

_MANY_PRESSES = 10  # a person's, which is more than instructions take
# How the name of a component's response turns into that of its time.
_TIMES = {".keys": ".rt", ".clicked_name": ".time", "response": "response_time"}
# Which of several times in a list goes with the choice is not recorded.
_ONE_TIME = {r"^\[([^,]*)\]$": r"\1", r".*(\[.*,|\|).*": ""}
_COMPONENT = r"\.(keys|clicked_name)$|^response(?!.*\.)"


def find_choice(table: RawTable, export: Export) -> list[str]:
    """Give the choice one column, and return the columns that it is made of."""
    names, found = table.columns("choice"), named(table, export.choice)
    if found and "choice" not in table.layout.columns and set(names) <= set(found):
        names = _likely(table, found, bool(names)) if found[1:] else found
        if names[1:] and _overlap(table, names).any():
            raise rival_error(str(table), "choice", names)
        if names[1:]:
            raise table.error(
                f"the columns {' and '.join(map(repr, names))} hold responses on different rows. "
                f"List those that hold choices, as in columns.choice = {as_toml(names)}."
            )
    if names[1:]:
        problem = "is one of two choices on its row. Name one column in columns.choice."
        table.refuse(_overlap(table, names), names[0], problem)
        table.add(EITHER.join(names), _either(table, names, names))
    if names:
        table.roles["choice"] = [EITHER.join(names)]
    return names


def _likely(table: RawTable, names: list[str], usual: bool) -> list[str]:
    """Keep the columns whose responses are paid, or are many and vary, and none twice."""
    paid, people = table.filled(table.columns(*PAYING)), cells.n_distinct(table.sitting)
    likely: dict[tuple[bytes | str, ...], str] = {}
    for name in sorted(names, key=lambda x: (bool(re.search(ASIDE, x.lower())), len(x))):
        rows, labels = table.filled([name]), table.labels(name)
        if rows.any() and not re.search(PRACTICE, name.lower()):
            varies = cells.varies(labels[rows], table.sitting[rows])
            pays = 2 * (rows & paid).sum() > rows.sum() > people and (varies or not usual)
            if pays or (varies and rows.sum() >= _MANY_PRESSES * people):
                likely.setdefault((labels.codes.tobytes(), *labels.categories), name)
    found = list(likely.values()) or table.columns("choice") or names
    # OpenSesame's response is the last of any screen, so a component's own is the better guess.
    return sorted(found, key=lambda x: x == "response")


def _overlap(table: RawTable, names: list[str]) -> np.ndarray:
    return np.sum([table.filled([name]) for name in names], axis=0) > 1


def _either(table: RawTable, responses: list[str], names: list[str]) -> pd.Series:
    """Take on each row the cell of the column that goes with the response given there."""
    merged, none = table.frame[names[0]], ~table.filled(responses)
    for response, name in zip(responses[1:], names[1:], strict=True):
        given = table.filled([response]) | none & (table.labels(response) != "")
        merged = merged.astype(object).mask(given, table.frame[name])
    return merged


def copy_times(table: RawTable, export: Export, responses: list[str]) -> None:
    """Copy to rt the stated response times, or an export's if they are surely the choices'."""
    if "rt" in table.layout.columns:
        times = responses = table.columns("rt")
    elif not export.screens or ("rt" in table.frame and not export.shares_responses):
        return
    elif export.shares_responses or not named(table, export.choice):
        times = ["rt"] if "rt" in table.frame else time_names(table.frame)
        times = responses = times if not times[1:] and _keyed_here(table, export) else []
    else:
        responses = _components(table, named(table, export.choice), responses)
        times = [re.sub(_COMPONENT, lambda x: _TIMES[x[0]], name) for name in responses]
    if times == ["rt"]:
        return
    certain = times and set(times) <= set(table.frame) - set(named(table, export.choice))
    values = _either(table, responses, times) if certain else None
    # The software's own column would otherwise be found by its name.
    hidden = ["rt"] if certain or not export.choice else ["rt", "response_time", "Reaction Time"]
    table.frame = table.frame.rename(columns={name: f"original_{name}" for name in hidden})
    if values is not None:
        table.add("rt", values.replace(_ONE_TIME, regex=True))


def _keyed_here(table: RawTable, export: Export) -> bool:
    """Tell whether choices were made on their own rows, and not just written down there later."""
    made, keys = table.filled(table.columns("choice")), named(table, export.choice)
    here, elsewhere = (
        any(len(table.labels(x)[rows & table.filled([x])].unique()) > 1 for x in keys)
        for rows in (made, ~made)
    )
    return here or not elsewhere


def _components(table: RawTable, found: list[str], responses: list[str]) -> list[str]:
    """Return the components that took the choices: their own, or the one that matches them."""
    made = table.filled(table.columns("choice"))
    if set(responses) <= set(found) or not made.any():
        return [name for name in responses if name in found]
    chosen = table.labels_of("choice")[0][made]
    keys = {name: table.labels(name)[made] for name in found}
    same = [
        x for x, y in keys.items() if not cells.varies(y, chosen) and not cells.varies(chosen, y)
    ]
    same = [name for name in same if name != "response"] or same
    return [] if same[1:] else same
