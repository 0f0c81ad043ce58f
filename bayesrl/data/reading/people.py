"""Who played each trial, and in which episode."""

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.reader import Reader
from bayesrl.data.trials import changes
from bayesrl.errors import DataError
from bayesrl.wording import listing

type Labels = dict[str, pd.Categorical]

_FILES = {"file", "filename", "datafile", "sourcefile"}
_STUDIES = {"study", "studyname", "studyid", "dataset", "expname", "experimentname", *_FILES}
_BETWEEN_PEOPLE = {"group", "grp", "cohort", "diagnosis", "site", "sample", *_STUDIES}
_CONDITIONS = {"condition", "cond", "treatment", "drug", *_BETWEEN_PEOPLE}


def read_labels(reader: Reader) -> Labels:
    """Read the subject, experiment, episode and phase columns, of which the first is required."""
    roles, labels = reader.roles, {}
    if reader.layout.blocks and "block" not in roles:
        raise DataError(f'{reader.rows} has no block column. Name it: columns.block = "...".')
    if reader.layout.blocks == "new_episode":
        roles["episode"] = list(dict.fromkeys([*roles.get("episode", []), *roles["block"]]))
        reader.note(f"Learning starts afresh with each {' and '.join(roles['episode'])}.")
    for role in ("subject", "experiment", "episode", "phase"):
        parts = [reader.labels(name, role) for name in roles.get(role, [])]
        if role in ("episode", "phase"):
            parts = [cells.relabel(cells.blank_if_missing, part) for part in parts]
        if role == "subject":
            for name, part in zip(roles[role], parts, strict=True):
                reader.rows.refuse(part.isna(), name, "is not an id. Fill it in, or drop the row.")
        if any(len(part.categories) for part in parts):
            column = cells.relabel(cells.joined, *parts) if parts[1:] else parts[0]
            labels[role] = column if role == "subject" else reader.one_case(column, role)
    for role in {"experiment", "episode"} & labels.keys():
        if (blank := labels[role].isna()).any():
            ids = labels["subject"].codes
            problem = f"leaves the {role} open for a subject who has one elsewhere. Fill it in."
            reader.rows.refuse(blank & np.isin(ids, ids[~blank]), roles[role][0], problem)
    return labels


def person_codes(labels: Labels) -> np.ndarray:
    """Return each row's person, numbered in order of first appearance."""
    columns = [labels[role].codes for role in ("experiment", "subject") if role in labels]
    codes = cells.joint(*columns) if columns[1:] else columns[0]
    found = pd.unique(codes[changes(codes)])
    if np.array_equal(found, np.arange(len(found))):  # as a file's own codes usually are
        return codes
    number = np.zeros(int(found.max()) + 1, np.int32)
    number[found] = np.arange(len(found))
    return number.take(codes)


def raw_codes(reader: Reader, *roles: str) -> np.ndarray:
    """Return a number for each row's combination of the columns that have these roles."""
    names = [name for role in roles for name in reader.roles.get(role, [])]
    return cells.joint(*(reader.labels(name).codes for name in names))


def settle_exp(reader: Reader) -> None:
    """Keep a column named exp as the experiment unless it varies within what is one person."""
    if not (name := reader.guessed("experiment", "exp")):
        return
    ids, exp = raw_codes(reader, "subject"), reader.labels(name).codes
    people, pairs = cells.n_distinct(ids), cells.n_distinct(ids, exp)
    together, whole = changes(ids).sum() == people, changes(ids, exp).sum() == pairs
    sources = reader.rows.source_index()
    by_file = cells.n_distinct(sources, exp) == cells.n_distinct(sources)
    stacked = not together and changes(exp).sum() == cells.n_distinct(exp)
    if pairs == people or by_file or stacked:
        return
    one_person = together and not whole
    if "trial" in reader.roles:
        place = raw_codes(reader, "subject", "episode", "phase", "block", "trial")
        if cells.n_distinct(place, exp) > cells.n_distinct(place):
            return  # only exp tells some trials apart
        one_person |= cells.n_distinct(raw_codes(reader, "subject", "trial")) == len(ids)
    if not one_person:
        raise DataError(
            f"{reader.rows}: column {name!r} changes within a subject. If it is the experiment, so "
            f'that these are different people, set columns.experiment = "{name}". If it is '
            'something else, such as experience, set columns.experiment = "".'
        )
    del reader.roles["experiment"]
    reader.note(f"Column {name!r} changes within a subject's trials, so it is not the experiment.")


def settle_ids(reader: Reader, labels: Labels, trial: np.ndarray | None) -> Labels:
    """Make each id in `labels` one person, or refuse.

    Returns the columns, other than blocks, across which one person's learning was said to continue.
    """
    _settle_case(reader, labels, trial)
    rows, answer = reader.rows, reader.layout.same_id
    continued: Labels = {}
    splits = {name: reader.labels(name) for name in rows.frame if name_key(name) in _CONDITIONS}
    if len(rows.sources) > 1:
        splits[""] = rows.file_labels()  # no column has this name
    for column, split in splits.items():
        name = column or "file"
        person = person_codes(labels)
        if not _splits_people(reader, labels | continued, column, split, trial):
            continue
        if answer is None:
            spans = pd.Series(split.codes).groupby(person).transform("nunique").to_numpy() > 1
            who = person == person[spans.argmax()]
            raise DataError(
                f"{rows}: subject {labels['subject'][who][0]} appears in more than one {name} "
                f"({listing(split[who].unique().tolist(), 4)}). If these are different people, set "
                'same_id = "different_people" or give each its own experiment. If they are one '
                'person, set same_id = "new_episode" if learning starts afresh, or "continue".'
            )
        reader.note(f"An id in more than one {name} is read as: {answer.replace('_', ' ')}.")
        if answer == "continue":
            continued[name] = split
        else:
            _divide(labels, "experiment" if answer == "different_people" else "episode", split)
    if trial is None:  # trial numbers would repeat, which `order` refuses
        _settle_returns(reader, labels, continued)
    return continued


def read_periods(reader: Reader, labels: Labels) -> Labels:
    """Return the columns with which trial numbers may restart, the outermost first."""
    periods = {name: labels[name] for name in labels if name not in ("subject", "experiment")}
    others = [*reader.roles.get("block", []), *reader.roles.get("state", [])]
    return periods | {name: reader.labels(name) for name in others}


def repeats(person: np.ndarray, periods: Labels, trial: np.ndarray) -> int:
    """Count the rows that nothing tells apart from an earlier one."""
    keys = [person, *(period.codes for period in periods.values()), trial]
    return len(trial) - cells.n_distinct(*keys)


def _divide(labels: Labels, role: str, split: pd.Categorical) -> None:
    parts = [split, labels[role]] if role in labels else [split]
    labels[role] = cells.relabel(cells.joined, *parts)


def _settle_returns(reader: Reader, labels: Labels, continued: Labels) -> None:
    """Decide about ids that come back after other people's rows, as when tables are stacked."""
    person, answer = person_codes(labels), reader.layout.same_id
    returns = _unexplained_returns(person, read_periods(reader, labels | continued))
    if not returns.any():
        return
    if answer not in ("continue", "new_episode"):
        # Where one table ends is not known for sure, so no setting can stand in for the column.
        reader.rows.refuse(
            returns,
            reader.roles["subject"][0],
            "is an id that comes back after other subjects' rows, as if tables were stacked. If "
            "these are different people, add an experiment column, or name it in "
            "columns.experiment. If they are one person, with rows in the order played, set "
            'same_id = "new_episode" if learning starts afresh, or "continue".',
        )
    reader.note(f"An id that comes back after others is read as: {str(answer).replace('_', ' ')}.")
    if answer == "new_episode":
        _divide(labels, "episode", cells.labels(pd.Series(returns).groupby(person).cumsum() + 1))


def _unexplained_returns(person: np.ndarray, periods: Labels) -> np.ndarray:
    """Mark the rows where a person comes back, but not to a new block, phase or episode."""
    returns = changes(person)
    who, lengths = person[returns], np.diff(np.flatnonzero(returns), append=len(person))
    # A row that stands alone among other people's is a sign of rows that are interleaved.
    stretches = np.bincount(who)
    stretches[who[lengths == 1]] = 0
    if stretches.max() < 2:
        return np.zeros_like(returns)
    place = cells.joint(person, *(period.codes for period in periods.values()))
    return returns & (stretches[person] > 1) & pd.Series(place).duplicated().to_numpy()


def _settle_case(reader: Reader, labels: Labels, trial: np.ndarray | None) -> None:
    """Decide whether S01 and s01 are one person. Trial numbers can tell."""
    ids = labels["subject"]
    merged = cells.stray_cases(ids)
    if not merged or reader.layout.match_case:
        return
    one = labels | {"subject": cells.renamed(ids, merged)}
    if reader.layout.match_case is None:
        if trial is None:
            reader.rows.refuse(
                cells.where(merged.__contains__, ids),
                reader.roles["subject"][0],
                "differs from another id only in case. Set match_case = false if they are one "
                "person, or match_case = true if they are two.",
            )
        else:
            periods = read_periods(reader, labels)
            as_one, as_two = (repeats(person_codes(x), periods, trial) for x in (one, labels))
            if as_one > as_two:
                reader.note(f"Ids that differ only in case are two people: {listing([*merged])}.")
                return
    reader.note_merged(merged, "the ids")
    labels.update(one)


def _splits_people(
    reader: Reader, labels: Labels, name: str, split: pd.Categorical, trial: np.ndarray | None
) -> bool:
    """Tell whether an id has several values of `split` in a way that suggests several people.

    `name` is the column that `split` came from, or blank for the files themselves.
    """
    person = person_codes(labels)
    pairs = cells.n_distinct(person, split.codes)
    if pairs == (people := int(person.max()) + 1):
        return False
    if name_key(name) in _FILES and pairs > len(person) / 5:
        return False  # a file for every trial or so is a stimulus
    periods = read_periods(reader, labels)
    if name and trial is not None:
        return repeats(person, periods | {name: split}, trial) < repeats(person, periods, trial)
    declared = [person, *(labels[key].codes for key in labels if key != "phase")]
    if reader.layout.blocks:
        declared += [periods[key].codes for key in reader.roles["block"]]
    if cells.n_distinct(*declared, split.codes) == cells.n_distinct(*declared):
        return False
    if not name:
        return True
    # With no trial numbers to go by: one stretch of rows for each value, and a sign of two people.
    apart = changes(person).sum() > people
    suspect = apart or name_key(name) in _BETWEEN_PEOPLE or reader.layout.same_id is not None
    return bool(suspect and changes(person, split.codes).sum() == pairs)
