"""Refusals of choices that can be read but probably do not mean what they seem to."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.layout import as_toml
from bayesrl.data.reading.table import Table

_NO_RESPONSE = re.compile(
    r"0|-\d+|9+|777|888|miss(ed)?|time(d?.?out)|too.?(slow|late)|no.?(resp(onse)?|choice|answer)|nr"
)
_SLIP = 50  # how many times rarer than the average option a slip is


def check_choices(table: Table, options: list[str]) -> None:
    """Refuse doubtful choices. A stated offer, or options or codes, settle every doubt."""
    if "offered" in table.mapped or table.layout.options or table.codes("choice"):
        return
    name, chosen, reward = table.roles["choice"][0], table.mapped["choice"], table.mapped["reward"]
    numeric = all(re.fullmatch(r"[-+.,\dEe]+", option) for option in options)
    numbered = set(options) <= set(map(str, range(2 * len(options))))
    if numeric and not numbered and len(options) > max(20, len(chosen) / 10):
        raise table.error(
            f"column {name!r} has {len(options)} different numbers, like a reaction time. Name the "
            "right column with columns.choice, or list the options in options."
        )
    if len(counts := cells.tally(chosen)) < 3:
        return
    otherwise = f"If it is an option, list them all: options = {as_toml(options)}."
    made = chosen != ""
    blanks = cells.tally(chosen[np.isnan(reward)])
    for label, n in counts.items():
        rare = n < counts.mean() / 2
        # Whatever its label, a choice that alone has no outcome was hardly a choice.
        alone = blanks[label] == n >= 3 and blanks.sum() - n <= 0.05 * (counts.sum() - n)
        sign = "is never rewarded" if rare and alone else ""
        if not sign and _NO_RESPONSE.fullmatch(label.casefold()):
            sign = _sign_of_code(label, chosen[made], reward[made], rare)
        if sign:
            fix = f"If it does, set missed = {as_toml([label])}. {otherwise}"
            table.refuse(chosen == label, name, f"{sign} and may mean no response. {fix}")
    # A stray label would be an option on every trial of every subject.
    integers = counts.index.astype("str").str.fullmatch(cells.INTEGER)
    odd = ~integers & (counts[integers].sum() > 0.9 * counts.sum())
    slips = chosen.isin(counts.index[odd | (counts < counts.mean() / _SLIP)])
    fix = f"Correct it, or list it in missed if it means no response. {otherwise}"
    table.refuse(slips, name, f"is hardly ever chosen, and may be a slip. {fix}")


def _sign_of_code(label: str, chosen: cells.Labels, reward: np.ndarray, rare: bool) -> str:
    """Say what sets a label such as 0, -1 or 999 apart from the options, if anything does."""
    others = [x for x in chosen.categories if x not in ("", label)]
    series = sorted(int(x) for x in others if re.fullmatch(cells.INTEGER, x))
    number = int(label) if label.lstrip("-").isdecimal() else np.nan
    adjacent = (number + 1 if number <= 0 else number - 1) in series
    known = ~np.isnan(reward)
    paid, rest = reward[known & (chosen == label)], known & (chosen != label)
    nothing = max(0, reward[known].min(initial=np.inf))
    if len(paid) and (np.ptp(paid) or (paid[0] > nothing and paid[0] != number)):
        # A task may choose at random for someone who is too slow, and record the outcome.
        apart = (rare and number < 0) if adjacent else (np.diff(series) == 1).all()
        return "stands apart from the other choices" if apart else ""
    if adjacent and number > 0:  # 9 beside 8 is an option like the rest
        return ""
    if adjacent and len(paid) and not rare:
        # Options may be numbered from 0 or -1. But where every other one pays now this and now
        # that, one that never varies is no accident.
        varied = pd.Series(reward[rest]).groupby(chosen.codes[rest]).nunique().min() > 1
        likeliest = pd.Series(reward[rest] == paid[0]).groupby(chosen.codes[rest]).mean().max()
        if not ((varied or number < 0) and likeliest ** len(paid) < (0.5 if number else 0.01)):
            return ""
    return "is never rewarded"
