"""Which choices were made for the person."""

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.people import raw_codes
from bayesrl.data.reading.reader import Reader

_NAMES = ("forced", "isforced", "forcedtrial", "forcedchoice")
_KINDS = ("trialtype", "choicetype", "type", "condition", "cond", "phase")
_FORCED = {"1", "yes", "y", "forced", "instructed"}
_FREE = {"0", "no", "n", "free", *cells.MISSING_OR_LEVEL}


def read_forced(reader: Reader, chosen: pd.Categorical) -> np.ndarray | None:
    """Mark the forced trials, if a column holds flags or the option that was forced."""
    if "forced" in reader.layout.columns:
        return next((_flags(reader, name, chosen) for name in reader.roles.get("forced", [])), None)
    for name in reader.rows.frame:
        key = name_key(name)
        if key in _NAMES or (key in _KINDS and _words(reader, name) == {"forced", "free"}):
            person, column = raw_codes(reader, "experiment", "subject"), reader.labels(name)
            # A value that never changes within a person is their group, or a count of trials.
            if cells.n_distinct(person, column.codes) > cells.n_distinct(person):
                forced = _flags(reader, name, chosen)
                reader.roles["forced"] = [name]
                reader.note(
                    f"The {forced.sum():,} trials that column {name!r} marks as forced teach the "
                    "model, and are not scored."
                )
                return forced
    return None


def _words(reader: Reader, name: str) -> set[str]:
    return set(map(cells.match_key, reader.labels(name).categories))


def _flags(reader: Reader, name: str, chosen: pd.Categorical) -> np.ndarray:
    labels = cells.relabel(cells.match_key, reader.labels(name, "forced"))
    marked = cells.where(lambda label: label not in _FREE, labels)
    if not set(labels.categories) <= _FORCED | _FREE:
        same = cells.relabel(lambda a, b: "yes" if a == cells.match_key(b) else "", labels, chosen)
        reader.rows.refuse(
            marked & same.isna() & ~chosen.isna(),
            name,
            "is neither 1, 0 nor the option that was chosen. If the column marks forced trials, "
            'translate its values to 1 and 0 in codes.forced. If not, set columns.forced = "".',
        )
    return marked
