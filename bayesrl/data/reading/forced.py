"""Which choices were made for the person."""

import re

import numpy as np

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.table import Table

_NAME = re.compile("(is)?forced|forced(trial|choice)")
_HINT = re.compile(".*(forced|instructed).*|(is)?free(choice|trial)?")
_FORCED = {"1", "yes", "y", "forced", "instructed"}
_FREE = {"0", "no", "n", "free", *cells.MISSING_OR_LEVEL}


def map_forced(table: Table) -> None:
    """Map the forced trials, if a column holds flags or the option that was forced."""
    if "forced" not in table.layout.columns:
        _find_forced(table)
    for name in table.roles.get("forced", []):
        labels = cells.relabel(cells.match_key, table.labels(name, "forced"))
        forced, chosen = ~labels.isin(_FREE), table.mapped["choice"]
        if not set(labels.categories) <= _FORCED | _FREE:
            table.refuse(
                forced & cells.where(lambda x, y: y and x != cells.match_key(y), labels, chosen),
                name,
                "is neither 1, 0 nor the option that was chosen. If the column marks forced trials, "
                'translate its values to 1 and 0 in codes.forced. If not, set columns.forced = "".',
            )
        table.mapped["forced"] = forced.astype(np.int64)
        table.notes.append(
            f"The {forced.sum():,} trials that column {name!r} marks as forced teach the model, and "
            "are not scored."
        )


def _find_forced(table: Table) -> None:
    factors = table.factors(table.sample(), table.roles.get("phase", []))
    for name in sorted(table.frame, key=lambda name: not _NAME.fullmatch(name_key(name))):
        words = set(map(cells.match_key, factors[name].categories)) if name in factors else set()
        plain = _NAME.fullmatch(name_key(name)) or words == {"forced", "free"}
        hinted = _HINT.fullmatch(name_key(name)) and words and words <= _FORCED | _FREE
        hinted = hinted or any(_HINT.fullmatch(name_key(word)) for word in words - {"free"})
        # A value that never changes within a person is their group, or a count of trials.
        if (plain or hinted) and cells.varies(table.labels(name), table.person):
            if not plain:
                raise table.error(
                    f"column {name!r} seems to tell forced trials from free ones. If so, set "
                    f'columns.forced = "{name}", with codes.forced unless 1 is forced and 0 is '
                    'free. If not, set columns.forced = "".'
                )
            table.roles["forced"] = [name]
            return
