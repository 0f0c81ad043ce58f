"""Which choices were made for the person."""

import re

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.table import RawTable

_NAME = re.compile("(is)?forced|forced(trial|choice)")
_HINT = re.compile(".*(forced|instructed).*|(is)?free(choice|trial)?")
_FORCED = {"1", "yes", "y", "forced", "instructed"}
_FREE = {"0", "no", "n", "free", *cells.MISSING_OR_LEVEL}


def map_forced(table: RawTable) -> None:
    """Map the forced trials, if a column holds flags or the option that was forced."""
    if "forced" not in table.layout.columns:
        _find_forced(table)
    for name in table.columns("forced"):
        labels = cells.relabel(cells.match_key, table.labels(name, "forced"))
        forced, chosen = ~labels.isin(_FREE), table.mapped["choice"]
        if not set(labels.categories) <= _FORCED | _FREE:
            other = cells.where(lambda x, y: y and x != cells.match_key(y), labels, chosen)
            fix = 'Translate it to 1 or 0 in codes.forced, or set columns.forced = "".'
            table.refuse(forced & other, name, f"is neither 1, 0 nor the chosen option. {fix}")
        table.mapped["forced"] = forced.astype(int)
        marked = f"The {forced.sum():,} trials that column {name!r} marks as forced"
        table.notes.append(f"{marked} teach the model, and are not scored.")


def _find_forced(table: RawTable) -> None:
    factors = table.factors[1]
    for name in sorted(table.frame, key=lambda name: not _NAME.fullmatch(name_key(name))):
        words = set(map(cells.match_key, factors[name].categories)) if name in factors else set()
        plain = _NAME.fullmatch(name_key(name)) or words == {"forced", "free"}
        flags = words and words <= _FORCED | _FREE and _HINT.fullmatch(name_key(name))
        hinted = flags or any(re.match("forced(?!.?choice)|instructed", word) for word in words)
        # A value that never changes within a person is their group, or a count of trials.
        if (plain or hinted) and cells.varies(table.labels(name), table.person):
            if not plain:
                sign = f"column {name!r} seems to tell forced trials from free ones"
                raise table.doubt("forced", name, sign, "it does (codes.forced can make them 1)")
            table.roles["forced"] = [name]
            return
