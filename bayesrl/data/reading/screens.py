"""Which rows are trials, in an export that also has rows for instructions, feedback and so on."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import PAYING, name_key
from bayesrl.data.reading.exports import Export, named
from bayesrl.data.reading.layout import as_toml, toml_pair
from bayesrl.data.reading.table import FILE, Table
from bayesrl.data.trials import changes

_PRACTICE = re.compile("practi[cs]e", re.IGNORECASE)
_COUNTER = "thisn"  # such a column counts a loop's rows, and tells only which loop is running


def filled(table: Table, *roles: str) -> np.ndarray:
    """Mark the rows that have a value in any column with one of these roles."""
    blank = [cells.where(cells.is_missing, labels) for labels in table.labels_of(*roles)]
    return ~np.all([np.ones(len(table.frame), bool), *blank], axis=0)


def other_screens(table: Table, export: Export, kept: np.ndarray, stated: list[str]) -> np.ndarray:
    """Mark the rows that are not trials, given those that are kept and the columns in `keep`."""
    tags = {name: _tag(table, name) for name in named(table, export.screens)}
    kind, trials = cells.joint(kept, *tags.values()), kept & filled(table, "choice")
    if not trials.any():
        return ~kept
    # The user has said which screens count if `keep` tells every kind from the others.
    subjects = table.labels_of("subject")
    said = [x[trials] for x in map(table.labels, stated) if cells.varies(x, *subjects)]
    if not said or cells.varies(kind[trials], *said):
        if export.shares_responses and table.roles["choice"][0] in named(table, export.choice):
            trials = _choices_among(table, trials, kind, tags)
        for name in [name for name in tags if name not in stated]:
            _check_practice(table, name, tags[name], trials)
        # Missed trials are the lesser part of their kind; a fixation comes before every trial.
        blank = kept & ~filled(table, "choice")
        kept = trials | blank & (np.bincount(kind, blank) < np.bincount(kind, trials))[kind]
    if not filled(table, *PAYING)[trials].any():
        _take_later_rewards(table, kept)
    return ~kept


def _tag(table: Table, name: str) -> cells.Labels:
    labels = cells.relabel(cells.blank_if_missing, table.labels(name))
    counts = name_key(name).endswith(_COUNTER)
    return cells.relabel(lambda label: label and name, labels) if counts else labels


def _choices_among(
    table: Table, answered: np.ndarray, kind: np.ndarray, tags: dict[str, cells.Labels]
) -> np.ndarray:
    """Tell choices, which are paid and vary, from other responses. Refuse what may be either."""
    response, paid = table.labels_of("choice")[0].codes, answered & filled(table, *PAYING)
    alike = answered & np.isin(response, response[paid if paid.any() else answered])
    answers = pd.Series(response).where(alike).groupby(kind).transform("nunique").to_numpy()
    likely = alike & ((answers > 1) | np.isin(kind, kind[paid]))
    doubtful = likely & ~(paid & (answers > 1)) if likely.any() else answered
    if doubtful.any():
        shown = likely & (answers > 1) if (answers[likely] > 1).any() else answered
        keep = {name: tag[shown].unique().tolist()[:10] for name, tag in tags.items()}
        rewards = next(table.roles[role][0] for role in PAYING if role in table.roles)
        drop = f"If only screens with a reward are, set drop = {as_toml({rewards: ''})}. "
        table.refuse(
            doubtful,
            table.roles["choice"][0],
            f"is a response that may or may not be a choice. {drop if (paid & shown).any() else ''}"
            f"To say which kinds of screen are choices, list them, as in keep = {as_toml(keep)}.",
        )
    return likely


def _check_practice(table: Table, name: str, tag: cells.Labels, trials: np.ndarray) -> None:
    flags = ("1", "yes", "y") if _PRACTICE.search(name) else ()
    practice = trials & cells.where(
        lambda x: _PRACTICE.search(x) or cells.match_key(x) in flags, tag
    )
    if practice.any() and (trials & ~practice).any():
        values = table.labels(name)
        test = {"min": 0} if name_key(name).endswith(_COUNTER) else values[practice][0]
        table.refuse(
            practice,
            name,
            f"marks practice. To leave it out, set drop = {{ {toml_pair(name, test)} }}. To fit it "
            f"too, set keep = {as_toml({name: values[trials].unique().tolist()})}.",
        )


def _take_later_rewards(table: Table, trials: np.ndarray) -> None:
    """Give each trial the first reward that a later screen records, before the next trial."""
    stretch = np.cumsum(trials | changes(table.labels(FILE), *table.labels_of("subject")))
    for name in [name for role in PAYING for name in table.roles.get(role, [])]:
        values = table.frame[name].mask(cells.where(cells.is_missing, table.labels(name)))
        table.add(name, values.groupby(stretch).transform("first"))
    table.notes.append("Each choice's reward is taken from a screen that follows it.")
