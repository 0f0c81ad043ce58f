"""Who played each trial, in which episode, and in what order."""

import numpy as np
import pandas as pd

from bayesrl.data import cells
from bayesrl.data.columns import name_key
from bayesrl.data.limits import MAX_TRIALS_PER_SUBJECT
from bayesrl.data.mapping import Reader
from bayesrl.data.trials import changes, listing, natural_key
from bayesrl.errors import DataError

type Labels = dict[str, pd.Categorical]

_BETWEEN_PEOPLE = {"group", "grp", "cohort", "diagnosis", "site", "sample", "study"}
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
    starts = np.flatnonzero(changes(*columns))
    codes = pd.factorize(cells.joint(*(column[starts] for column in columns)))[0]
    return np.repeat(codes.astype(np.int32), np.diff(starts, append=len(columns[0])))


def settle_ids(reader: Reader, labels: Labels, trial: np.ndarray | None) -> Labels:
    """Make each id in `labels` one person, or refuse.

    Returns the columns, other than blocks, across which one person's learning was said to continue.
    """
    _settle_case(reader, labels, trial)
    rows, answer = reader.rows, reader.layout.same_id
    continued: Labels = {}
    splits = {name: reader.labels(name) for name in rows.frame if name_key(name) in _CONDITIONS}
    if len(rows.sources) > 1:
        splits["file"] = rows.file_labels()
    for name, split in splits.items():
        person = person_codes(labels)
        if not _splits_people(reader, labels | continued, name, split, trial):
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
            role = "experiment" if answer == "different_people" else "episode"
            parts = [split, labels[role]] if role in labels else [split]
            labels[role] = cells.relabel(cells.joined, *parts)
    return continued


def _stages(reader: Reader, labels: Labels) -> Labels:
    """Return the columns with which trial numbers may restart, the outermost first."""
    stages = {name: labels[name] for name in labels if name not in ("subject", "experiment")}
    return stages | {name: reader.labels(name) for name in reader.roles.get("block", [])}


def _repeats(person: np.ndarray, stages: Labels, trial: np.ndarray) -> int:
    """Count the rows that nothing tells apart from an earlier one."""
    keys = [person, *(stage.codes for stage in stages.values()), trial]
    return len(trial) - cells.n_distinct(*keys)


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
            stages = _stages(reader, labels)
            as_one, as_two = (_repeats(person_codes(x), stages, trial) for x in (one, labels))
            if as_one > as_two:
                reader.note(f"Ids that differ only in case are two people: {listing([*merged])}.")
                return
    reader.note_merged(merged, "the ids")
    labels.update(one)


def _splits_people(
    reader: Reader, labels: Labels, name: str, split: pd.Categorical, trial: np.ndarray | None
) -> bool:
    """Tell whether an id has several values of `split` in a way that suggests several people."""
    person = person_codes(labels)
    pairs = cells.n_distinct(person, split.codes)
    if pairs == person.max() + 1:
        return False
    stages = _stages(reader, labels)
    if name != "file" and trial is not None:
        return _repeats(person, stages | {name: split}, trial) < _repeats(person, stages, trial)
    declared = [person, *(labels[key].codes for key in labels if key != "phase")]
    if reader.layout.blocks:
        declared += [stages[key].codes for key in reader.roles["block"]]
    if cells.n_distinct(*declared, split.codes) == cells.n_distinct(*declared):
        return False
    if name == "file":
        return True
    # With no trial numbers to go by: one stretch of rows for each value, and a sign of two people.
    apart = changes(person).sum() > person.max() + 1
    suspect = apart or name_key(name) in _BETWEEN_PEOPLE or reader.layout.same_id is not None
    return bool(suspect and changes(person, split.codes).sum() == pairs)


def play_order(
    reader: Reader, labels: Labels, continued: Labels, trial: np.ndarray | None
) -> np.ndarray | slice:
    """Return the rows subject by subject, each in the order played."""
    person = person_codes(labels)
    together = (person[1:] >= person[:-1]).all()
    # NumPy sorts 16-bit integers in linear time.
    small = person.astype(np.min_scalar_type(person.max()))
    order = slice(None) if together else np.argsort(small, kind="stable")
    first = changes(person[order])
    if (sizes := np.diff(np.flatnonzero(first), append=len(first))).max() > MAX_TRIALS_PER_SUBJECT:
        raise DataError(
            f"Subject {labels['subject'][person == sizes.argmax()][0]} has {sizes.max():,} trials, "
            f"and the limit is {MAX_TRIALS_PER_SUBJECT:,}. Is columns.subject the right column?"
        )
    if trial is None:
        return order
    listed = trial[order]
    back = ~first & np.append(False, listed[1:] <= listed[:-1])
    if not back.any():
        return order
    stages = _restarts(reader, labels, _stages(reader, continued | labels), trial)
    keys = [person, *(stage.codes for stage in stages.values())]
    start = changes(*(key[order] for key in keys))
    whole = stages and start.sum() == cells.n_distinct(*(key[order][start] for key in keys))
    if whole and not (back & ~start).any():
        return order  # each stage is whole and in order, so the file's order of stages stands
    ranks = []
    for name, stage in stages.items():
        if name != "episode" and not stage.categories.str.contains(r"\d").all():
            raise DataError(
                f"{reader.rows}: the rows are not in order and trial numbers restart with each "
                f"{name}, so which {name} came first is unknown. Sort the rows as they were played."
            )
        ranks.append(stage.reorder_categories(sorted(stage.categories, key=natural_key)).codes)
    reader.note(f"The rows were sorted by {listing([*stages, 'trial'])}.")
    place = cells.joint(person, *ranks, trial)  # no two are equal, so placing the rows sorts them
    slots = np.full(place.max() + 1, -1)
    slots[place] = np.arange(len(place))
    return slots[slots >= 0]


def _restarts(reader: Reader, labels: Labels, stages: Labels, trial: np.ndarray) -> Labels:
    """Return the fewest stages that explain why a person's trial numbers repeat, or refuse."""
    name = reader.roles["trial"][0]
    person = person_codes(labels)
    if _repeats(person, stages, trial):
        keys = cells.joint(person, *(stage.codes for stage in stages.values()), trial)
        reader.rows.refuse(
            pd.Series(keys).duplicated().to_numpy(),
            name,
            "is a trial that this subject already has. If two people share the id, set "
            "columns.experiment to what tells them apart. If trial numbers restart, set "
            'columns.block to what they restart with. To go by row order, set columns.trial = "".',
        )
    blocks = reader.roles.get("block", [])
    for key in sorted(stages, key=lambda key: (key != "phase", key not in blocks)):
        fewer = {other: stage for other, stage in stages.items() if other != key}
        stages = stages if _repeats(person, fewer, trial) else fewer
    open_question = "episode" not in labels and reader.layout.blocks is None
    if open_question and (restarting := [key for key in stages if key in blocks]):
        raise DataError(
            f"{reader.rows}: the trial numbers in column {name!r} restart with each "
            f"{' and '.join(restarting)}. Does learning restart too? If so, set "
            'blocks = "new_episode". If it carries on, set blocks = "continue".'
        )
    return stages
