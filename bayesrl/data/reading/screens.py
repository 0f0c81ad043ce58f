"""Which rows are trials, in an export that also has rows for instructions, feedback and so on."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import PAYING, name_key
from bayesrl.data.reading.exports import Export, named
from bayesrl.data.reading.layout import Tests, as_toml
from bayesrl.data.reading.table import FILE, RawTable
from bayesrl.data.trials import changes

_MANY_PRESSES, _MOST_KINDS = 10, 50
_PRACTICE = re.compile(r"=.*practi[cs]e|practi[cs]e.*=(1|yes|y|running)$", re.IGNORECASE)


def filled(table: RawTable, names: list[str], role: str = "") -> np.ndarray:
    """Mark the rows that have a value in any of some columns."""
    blank = [cells.where(cells.is_missing, table.labels(name, role)) for name in names]
    return ~np.all(blank, axis=0)


def other_screens(table: RawTable, export: Export, kept: np.ndarray, stated: Tests) -> np.ndarray:
    """Mark the rows that are not trials, given those that are kept and the tests of `keep`."""
    tags = {name: _tag(table, name) for name in named(table, export.screens)}
    tags = {name: tag for name, tag in tags.items() if len(tag.categories) <= _MOST_KINDS}
    kind, ids = cells.joint(kept, *tags.values()), table.labels_of("subject")
    choice, rewards = table.columns("choice"), table.columns(*PAYING)
    response, paid = table.labels(choice[0], "choice").codes, filled(table, rewards)
    trials = answered = kept & filled(table, choice, "choice")
    said = [table.labels(x) for x, test in stated.items() if x in tags or isinstance(test, list)]
    said = [labels[trials] for labels in said if cells.varies(labels, *ids)]
    # The user has said which screens count if `keep` tells every kind from the others, unless one
    # button that never pays is still pressed again and again.
    presses = np.unique_counts(response[answered & ~paid]).counts
    goes_on = len(presses) == 1 and presses[0] >= _MANY_PRESSES
    if trials.any() and (not said or goes_on or cells.varies(kind[trials], *said)):
        doubtful = practice = np.zeros(len(kept), bool)
        for name, tag in [(name, tag) for name, tag in tags.items() if name not in stated]:
            marks = [x for x in tag.categories if _PRACTICE.search(f"{name}={cells.match_key(x)}")]
            practice = practice | tag.isin(marks)
        if export.shares_responses and choice[0] in named(table, export.choice):
            trials, doubtful = _choices(response, kind, answered, paid & answered)
        real = trials & ~practice
        likely = {name: tag[real if real.any() else answered] for name, tag in tags.items()}
        table.refuse(doubtful | trials & practice & real.any(), choice[0], _doubt(likely, rewards))
        # Missed trials are the lesser part of their kind; a fixation comes before every trial.
        blank = kept & ~answered
        kept = trials | blank & (np.bincount(kind, blank) < np.bincount(kind, trials))[kind]
    if trials.any() and not paid[trials].any():
        stretch = np.cumsum(kept | changes(table.labels(FILE), *ids))
        for name in rewards:
            table.add(name, table.frame[name].where(paid).groupby(stretch).transform("first"))
        table.notes.append("Each choice's reward is taken from a screen that follows it.")
    return ~kept


def _tag(table: RawTable, name: str) -> cells.Labels:
    """Read a column that tells rows' kinds apart. A loop's counter tells only that it runs."""
    labels = cells.relabel(cells.blank_if_missing, table.labels(name))
    counts = name_key(name).endswith("thisn")
    return cells.relabel(lambda label: label and "running", labels) if counts else labels


def _choices(
    response: np.ndarray, kind: np.ndarray, answered: np.ndarray, paid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the responses that may be choices, and the doubtful ones. Choices vary and are paid."""

    def varied(rows: np.ndarray) -> np.ndarray:
        answers = pd.Series(response).where(rows).groupby(kind).transform("nunique")
        return rows & (answers.to_numpy() > 1)

    if not varied(paid).any():  # only feedback is paid, so the keys of choices are not known
        return varied(answered), answered
    alike = answered & np.isin(response, response[paid])
    return varied(alike), (varied(alike) | alike & np.isin(kind, kind[paid])) & ~varied(paid)


def _doubt(likely: dict[str, cells.Labels], rewards: list[str]) -> str:
    keep = {name: tag.unique().tolist() for name, tag in likely.items()}
    keep = {name: {"min": 0} if x == ["running"] else x for name, x in keep.items()}
    return (
        "is a response on a screen that may be no trial, such as practice or a Continue button. "
        f"List the kinds of screen that are trials, as in keep = {as_toml(keep)}. If just those "
        f"with a reward are, set drop = {as_toml({rewards[0]: ''})}."
    )
