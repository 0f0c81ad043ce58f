"""Refusals of choices that can be read but probably do not mean what they seem to."""

import re
from collections import defaultdict

import numpy as np

from bayesrl.data import cells
from bayesrl.data.choices import Choices
from bayesrl.data.columns import name_key
from bayesrl.data.mapping import Reader
from bayesrl.data.trials import listing
from bayesrl.errors import DataError

_NO_RESPONSE = re.compile(
    r"0|-\d+|9+|777|888|miss(ed)?|time(d?.?out)|too.?(slow|late)|no.?(resp(onse)?|choice|answer)|nr"
)
_THING = r"(?:stim(?:ulus)?|opt(?:ion)?|image|img|pic(?:ture)?|symbol|shape|cue|item|fractal)"
_SIDE = r"(?:left|right|top|bottom|[lr12])"
_OFFER_PART = re.compile(rf"({_THING}){_SIDE}|{_SIDE}({_THING})|left|right")
_OFFER = re.compile(rf"({_THING}|set)s?seen|({_THING})?pair(type|id)?|(choice|option)set|options")


def check_choices(reader: Reader, choices: Choices, reward: np.ndarray) -> None:
    """Refuse doubtful choices. A stated offer or list of options settles every doubt."""
    if choices.offered is None and not reader.layout.options:
        _unread_offers(reader, choices)
        if not reader.codes("choice"):
            _measurements(reader, choices)
            _missed_codes(reader, choices, reward)


def _measurements(reader: Reader, choices: Choices) -> None:
    """Refuse a column of mostly different numbers that a small file keeps below the limit."""
    options, name = choices.options, reader.roles["choice"][0]
    numeric = all(re.fullmatch(r"[-+.,\dEe]+", option) for option in options)
    numbered = set(options) <= set(map(str, range(2 * len(options))))
    if numeric and not numbered and len(options) > max(20, len(choices.chosen) / 10):
        raise DataError(
            f"{reader.rows}: column {name!r} has {len(options)} different numbers, like a reaction "
            "time. Name the right column with columns.choice, or list the options in options."
        )


def _missed_codes(reader: Reader, choices: Choices, reward: np.ndarray) -> None:
    chosen, n_options = choices.chosen, len(choices.options)
    for code, label in enumerate(chosen.categories):
        if n_options < 3 or not _NO_RESPONSE.fullmatch(label.casefold()):
            continue
        rows = chosen.codes == code
        paid = np.unique(reward[rows & ~np.isnan(reward)])
        number = int(label) if label.lstrip("-").isdecimal() else np.nan
        unpaid = len(paid) == 0 or (
            len(paid) == 1 and (paid[0] <= max(0, np.nanmin(reward)) or paid[0] == number)
        )
        # 9 beside 8 is an option like the rest, and so is 0 beside 1 unless it is rare.
        in_series = str(number + 1 if number <= 0 else number - 1) in chosen.categories
        rare = rows.sum() < (chosen.codes >= 0).sum() / n_options / 2
        if unpaid and (not in_series or (number <= 0 and (rare or len(paid) == 0))):
            reader.rows.refuse(
                rows,
                reader.roles["choice"][0],
                "is never rewarded and looks like a code for no response. If it is one, set "
                f'missed = ["{label}"]. If it is an option, list them all: '
                f"options = {choices.options}.".replace("'", '"'),
            )


def _unread_offers(reader: Reader, choices: Choices) -> None:
    """Refuse to take every option as offered while columns seem to say otherwise."""
    if "offered" in reader.layout.columns:
        return
    in_use = {name for names in reader.roles.values() for name in names}
    groups = defaultdict(list)
    for name in reader.rows.frame:
        if name in in_use:
            continue
        if part := _OFFER_PART.fullmatch(name_key(name)):
            groups[part[1] or part[2]].append(name)
        elif _OFFER.fullmatch(name_key(name)):
            groups[name].append(name)
    for key, names in groups.items():
        if len(names) == 1 and key != names[0]:
            continue
        shown = cells.relabel(
            lambda *xs: "|".join(xs) if all(xs) else "", *map(reader.labels, names)
        )
        sets = {frozenset(text.split("|")) for text in shown.categories}
        if len(shown.categories) < 2 or sets == {frozenset(choices.options)}:
            continue
        # A label that is the same on all of a person's trials, such as a dyad's, is not an offer.
        person = reader.labels(reader.roles["subject"][0]).codes
        if cells.n_distinct(person, shown.codes) == cells.n_distinct(person):
            continue
        stated = str(names if len(names) > 1 else repr(names[0])).replace("'", '"')
        raise DataError(
            f"{reader.rows}: the options on offer seem to change from trial to trial "
            f"({listing(names)}), and the choices ({listing(choices.options)}) may be screen "
            f"positions. If so, set columns.offered = {stated}, with codes.offered if they are "
            "coded, and with positions = [...] if a choice is a position. If every option was "
            'always on offer, set columns.offered = "".'
        )
