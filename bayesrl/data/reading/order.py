"""The order in which each person's trials were played."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.limits import MAX_TRIALS_PER_SUBJECT
from bayesrl.data.reading import cells
from bayesrl.data.reading.people import Labels, person_codes, raw_codes, read_periods, repeats
from bayesrl.data.reading.reader import Reader
from bayesrl.data.trials import changes
from bayesrl.errors import DataError
from bayesrl.wording import listing, natural_key

_TRAINING = re.compile(r"train|learn|acqui", re.IGNORECASE)
_TEST = re.compile(r"(post.?)?test|transfer|generali|extinct|probe", re.IGNORECASE)


def settle_trial_id(reader: Reader) -> None:
    """Keep a column named trial_id as the trial number only if it counts the rows upwards."""
    if not (name := reader.guessed("trial", "trialid")):
        return
    values, bad = cells.numbers(reader.rows.frame[name], reader.rows.marks)
    if not (bad | np.isnan(values)).any():
        person = raw_codes(reader, "experiment", "subject")
        step = pd.Series(values).groupby(person).diff().to_numpy()
        back = step <= 0
        if (values[back] == values.min()).all() and back.sum() * 2 <= (step > 0).sum():
            return
        place = raw_codes(reader, "experiment", "subject", "episode", "phase", "block", "trial")
        if cells.n_distinct(place) == len(place):
            raise DataError(
                f"{reader.rows}: the rows are not in the order of column {name!r}. If it is the "
                f'order of play, set columns.trial = "{name}". If it numbers items, and the rows '
                'are as they were played, set columns.trial = "".'
            )
    del reader.roles["trial"]
    reader.note(f"Column {name!r} does not count the trials, so they are in the order of the rows.")


def play_order(
    reader: Reader, labels: Labels, continued: Labels, trial: np.ndarray | None
) -> np.ndarray | slice:
    """Return the rows subject by subject, each in the order played."""
    person = person_codes(labels)
    together = (person[1:] >= person[:-1]).all()
    _check_sizes(labels, person)
    if not together and trial is not None and len(direct := _placed(person, trial)) == len(trial):
        if ((direct[1:] < direct[:-1]) & ~changes(person.take(direct))[1:]).any():
            reader.note("The rows were sorted by trial.")
        return direct
    # NumPy sorts 16-bit integers in linear time.
    small = person.astype(np.min_scalar_type(person.max()))
    order = slice(None) if together else np.argsort(small, kind="stable")
    if trial is None:
        return order
    first = changes(person[order])
    listed = trial[order]
    back = ~first & np.append(False, listed[1:] <= listed[:-1])
    if not back.any():
        return order
    periods = _restarts(reader, labels, read_periods(reader, continued | labels), trial)
    keys = [person, *(period.codes for period in periods.values())]
    start = changes(*(key[order] for key in keys))
    whole = periods and start.sum() == cells.n_distinct(*(key[order][start] for key in keys))
    if whole and not (back & ~start).any():
        # Each period is whole and in order, so the file's order of periods stands.
        for name, period in periods.items():
            if name != "episode":  # the order of episodes changes nothing
                _check_listed_order(reader, name, period[order][start], person[order][start])
        return order
    ranks = []
    for name, period in periods.items():
        if name != "episode" and not _is_numbered(period.categories):
            raise DataError(
                f"{reader.rows}: the rows are not in order and trial numbers restart with each "
                f"{name}, so which {name} came first is unknown. Sort the rows as they were played"
                + (
                    ', or number the phases, as in codes.phase = { a = "1 a" }.'
                    if name == "phase"
                    else "."
                )
            )
        ranks.append(period.reorder_categories(sorted(period.categories, key=natural_key)).codes)
    reader.note(f"The rows were sorted by {listing([*periods, 'trial'])}.")
    return _placed(person, *ranks, trial)


def _check_sizes(labels: Labels, person: np.ndarray) -> None:
    if (sizes := np.bincount(person)).max() > MAX_TRIALS_PER_SUBJECT:
        raise DataError(
            f"Subject {labels['subject'][person == sizes.argmax()][0]} has {sizes.max():,} trials, "
            f"and the limit is {MAX_TRIALS_PER_SUBJECT:,}. Is columns.subject the right column?"
        )


def _placed(*keys: np.ndarray) -> np.ndarray:
    """Sort rows in linear time by putting each in its place. Of rows that tie, one is kept."""
    place = cells.joint(*keys)
    slots = np.full(place.max() + 1, -1, np.int32)
    slots[place] = np.arange(len(place), dtype=np.int32)
    return slots[slots >= 0].astype(np.intp)


def _restarts(reader: Reader, labels: Labels, periods: Labels, trial: np.ndarray) -> Labels:
    """Return the fewest periods that explain why a person's trial numbers repeat, or refuse."""
    name = reader.roles["trial"][0]
    person = person_codes(labels)
    if repeats(person, periods, trial):
        keys = cells.joint(person, *(period.codes for period in periods.values()), trial)
        reader.rows.refuse(
            pd.Series(keys).duplicated().to_numpy(),
            name,
            "is a trial that this subject already has. If two people share the id, set "
            "columns.experiment to what tells them apart. If trial numbers restart, set "
            'columns.block to what they restart with. To go by row order, set columns.trial = "".',
        )
    blocks = reader.roles.get("block", [])
    for key in sorted(
        periods,
        key=lambda key: (
            key not in reader.roles.get("state", []),
            key != "phase",
            key not in blocks,
        ),
    ):
        fewer = {other: period for other, period in periods.items() if other != key}
        periods = periods if repeats(person, fewer, trial) else fewer
    open_question = "episode" not in labels and reader.layout.blocks is None
    if open_question and (restarting := [key for key in periods if key in blocks]):
        raise DataError(
            f"{reader.rows}: the trial numbers in column {name!r} restart with each "
            f"{' and '.join(restarting)}. Does learning restart too? If so, set "
            'blocks = "new_episode". If it carries on, set blocks = "continue".'
        )
    return periods


def _is_numbered(labels: pd.Index) -> bool:
    """Tell whether numbers order the labels: run1 and run2 or 1_train and 2_test, not test1."""
    parts = [re.split(r"(\d+)", label.casefold()) for label in labels]
    if any(len(part) == 1 or part[0] != parts[0][0] for part in parts):
        return False
    same_words = all(part[::2] == parts[0][::2] for part in parts)
    return same_words or len({part[1] for part in parts}) == len(parts)


def _check_listed_order(reader: Reader, name: str, period: pd.Categorical, who: np.ndarray) -> None:
    """Refuse periods that were evidently sorted by name, given each stretch's period and person."""
    test, training = ([*filter(kind.match, period.categories)] for kind in (_TEST, _TRAINING))
    if test and training and min(map(str.casefold, test)) < min(map(str.casefold, training)):
        either = period.isin(test + training)
        trained = np.isin(who, who[period.isin(training)])
        first = (
            pd.Series(period.isin(test)[either & trained]).groupby(who[either & trained]).first()
        )
        if first.all():
            raise DataError(
                f"{reader.rows}: {name} {test[0]!r} is listed before {training[0]!r}, as if the "
                "rows were sorted by name. Sort them as they were played. If they already are, set "
                'columns.trial = "".'
            )
    found = listing(period[who == who[0]].unique().tolist(), 6)
    reader.note(f"Trial numbers restart with each {name}, taken in the rows' order: {found}.")
