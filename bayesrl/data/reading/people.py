"""Who played each trial, and in which episode."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.table import FILE, RawTable
from bayesrl.data.trials import changes
from bayesrl.wording import listing

type Periods = dict[str, cells.Labels]

LABELS = ("subject", "experiment", "episode", "phase")
_FILES = {"file", "filename", "datafile", "sourcefile"}
_STUDIES = {"study", "studyname", "studyid", "dataset", "expname", "experimentname", *_FILES}
_BETWEEN_PEOPLE = {"group", "grp", "cohort", "diagnosis", "site", "sample", *_STUDIES}
_CONDITIONS = {"condition", "cond", "treatment", "drug", *_BETWEEN_PEOPLE}
# Spreadsheets' errors are no ids either. NA is, as it may be someone's initials.
_NO_ID = "|".join([*map(re.escape, cells.MISSING - {"na"}), "-?inf(inity)?|#[a-z/0]+[!?]"])
_BRIEF_SHARE = 0.1  # of the median person's rows
_ONE_PERSON = 'If they are one, set same_id = "new_episode" if learning restarts, or "continue".'


def map_labels(table: RawTable) -> None:
    """Map the subject, experiment, episode and phase columns, of which the first is required."""
    roles, mapped = table.roles, table.mapped
    if table.layout.blocks and "block" not in roles:
        raise table.error('there is no block column. Name it: columns.block = "...".')
    if table.layout.blocks == "new_episode":
        roles["episode"] = list(dict.fromkeys([*roles.get("episode", []), *roles["block"]]))
        table.notes.append(f"Learning starts afresh with each {' and '.join(roles['episode'])}.")
    for name in roles["subject"]:
        no_id = cells.where(
            re.compile(_NO_ID, re.IGNORECASE).fullmatch, table.labels(name, "subject")
        )
        table.refuse(no_id, name, "is not an id. Fill it in, or drop the row.")
    table.check_codes("phase")
    for role in LABELS:
        parts = table.labels_of(role)
        if role in ("episode", "phase"):
            parts = [cells.relabel(cells.blank_if_missing, part) for part in parts]
        if any(any(part.categories) for part in parts):
            column = cells.relabel(cells.joined, *parts)
            mapped[role] = column if role == "subject" else table.one_case(column, role)
    for role in {"experiment", "episode"} & mapped.keys():
        if (blank := mapped[role] == "").any():
            ids = mapped["subject"].codes
            problem = f"leaves the {role} open for a subject who has one elsewhere. Fill it in."
            table.refuse(blank & np.isin(ids, ids[~blank]), roles[role][0], problem)


def settle_ids(table: RawTable) -> list[str]:
    """Make each id one person, or refuse. Return the columns across which learning continues."""
    trial, answer, continued = table.mapped.get("rank"), table.layout.same_id, list[str]()
    _settle_case(table, trial)
    for column in [*(name for name in table.frame if name_key(name) in _CONDITIONS), FILE]:
        name, split = column or "file", table.labels(column)
        if len(split.categories) < 2 or not _splits_people(table, column, continued):
            continue
        if answer is None:
            person = table.person
            spans = pd.Series(split.codes).groupby(person).transform("nunique").to_numpy() > 1
            who = person == person[spans.argmax()]
            raise table.error(
                f"subject {table.mapped['subject'][who][0]} appears in more than one {name} "
                f"({listing(split[who].unique().tolist(), 4)}). If these are different people, set "
                f'same_id = "different_people" or give each its own experiment. {_ONE_PERSON}'
            )
        table.notes.append(f"An id in more than one {name} is read as: {answer.replace('_', ' ')}.")
        if answer == "continue":
            continued.append(column)
            order = listing(split[table.person == table.person[0]].unique().tolist(), 6)
            table.notes.append(f"The first subject's rows come in the order: {order}.")
        else:
            _divide(table, "experiment" if answer == "different_people" else "episode", split)
    if trial is None:  # trial numbers would repeat, which `order` refuses
        _settle_returns(table, continued)
    return continued


def leave_out_idle(table: RawTable) -> None:
    """Leave out the people who made no choice."""
    if (missed := table.mapped["choice"] == "").any():
        idle = ~np.isin(person := table.person, person[~missed], kind="table")
        table.leave_out(idle, f"of subjects with no usable choice: {_names(table, idle)}")


def note_brief(table: RawTable) -> None:
    """Name the people with very few rows, as a mistyped id looks like someone who quit."""
    rows = np.bincount(person := table.person)
    if (brief := rows[person] <= _BRIEF_SHARE * np.median(rows[rows > 0])).any():
        table.notes.append(
            f"These subjects have very few trials, so check their ids: {_names(table, brief)}."
        )


def read_periods(table: RawTable, continued: list[str]) -> Periods:
    """Return the columns with which trial numbers may restart, the outermost first."""
    periods = {name or "file": table.labels(name) for name in continued}
    periods |= {role: table.mapped[role] for role in ("episode", "phase") if role in table.mapped}
    return periods | {name: table.labels(name) for name in table.columns("block", "state")}


def _names(table: RawTable, rows: np.ndarray) -> str:
    ids = [table.mapped[x][rows] for x in ("experiment", "subject") if x in table.mapped]
    return listing(list(dict.fromkeys(map(cells.joined, *ids))), 30)


def _divide(table: RawTable, role: str, split: cells.Labels) -> None:
    parts = [split, table.mapped[role]] if role in table.mapped else [split]
    table.mapped[role] = cells.relabel(cells.joined, *parts)


def _settle_returns(table: RawTable, continued: list[str]) -> None:
    """Decide about ids that come back after other people's rows, but not to a new period."""
    person, answer = table.person, table.layout.same_id
    returns = changes(person)
    who, lengths = person[returns], np.diff(np.flatnonzero(returns), append=len(person))
    # A row that stands alone among other people's is a sign of rows that are interleaved.
    stretches = np.bincount(who)
    stretches[who[lengths == 1]] = 0
    if stretches.max() < 2:
        return
    place = pd.Series(cells.joint(person, *read_periods(table, continued).values()))
    returns &= (stretches[person] > 1) & place.duplicated().to_numpy()
    if answer not in ("continue", "new_episode"):
        # Where one table ends is not known for sure, so no setting can stand in for the column.
        problem = (
            "is an id that comes back after others, as if tables were stacked. If they are two, "
            f"add an experiment column, or name it in columns.experiment. {_ONE_PERSON}"
        )
        table.refuse(returns, table.roles["subject"][0], problem)
    elif returns.any():
        table.notes.append(f"An id that comes back is read as: {answer.replace('_', ' ')}.")
        if answer == "new_episode":
            _divide(table, "episode", cells.labels(pd.Series(returns).groupby(person).cumsum() + 1))


def _settle_case(table: RawTable, trial: np.ndarray | None) -> None:
    """Decide whether S01 and s01 are one person. Trial numbers can tell."""
    ids = table.mapped["subject"]
    if len((folded := cells.relabel(str.casefold, ids)).categories) == len(ids.categories):
        return
    place = [*table.labels_of("experiment"), *read_periods(table, []).values(), trial]
    if table.layout.match_case is None and trial is not None and cells.varies(ids, folded, *place):
        table.notes.append("Ids that differ only in case have the same trials, so are two people.")
        return
    table.mapped["subject"] = table.one_case(ids, "the ids")
    if table.layout.match_case is None and trial is None:
        stray = cells.where(str.__ne__, ids, table.mapped["subject"])
        fix = "Set match_case = false if they are one person, or match_case = true if they are two."
        table.refuse(stray, table.roles["subject"][0], f"differs from an id only in case. {fix}")


def _splits_people(table: RawTable, name: str, continued: list[str]) -> bool:
    """Tell whether an id has several values of a column in a way that suggests several people."""
    person, split, periods = table.person, table.labels(name), read_periods(table, continued)
    people, pairs = cells.n_distinct(person), cells.n_distinct(person, split)
    if pairs == people or (name_key(name) in _FILES and pairs > len(person) / 5):
        return False  # a file for every trial or so is a stimulus
    if name != FILE and "rank" in table.mapped:
        return cells.varies(split, person, *periods.values(), table.mapped["rank"])
    declared = ["episode", *(x or "file" for x in continued)]
    declared += table.roles["block"] if table.layout.blocks else []
    if not cells.varies(split, person, *(periods[key] for key in declared if key in periods)):
        return False
    # With no trial numbers to go by: one stretch of rows for each value, and a sign of two people.
    apart = changes(person).sum() > people
    suspect = apart or name_key(name) in _BETWEEN_PEOPLE or table.layout.same_id is not None
    return name == FILE or bool(suspect and changes(person, split).sum() == pairs)
