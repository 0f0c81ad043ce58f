"""Refusals of choices that can be read but probably do not mean what they seem to."""

import re
from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.choices import Choices
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.layout import as_toml
from bayesrl.data.reading.reader import Reader
from bayesrl.errors import DataError
from bayesrl.wording import listing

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
        if "offered" not in reader.layout.columns:
            _unread_offers(reader, choices)
            _listed_offers(reader, choices)
        if not reader.codes("choice"):
            _measurements(reader, choices)
            _missed_codes(reader, choices, reward)
            _slips(reader, choices)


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
    chosen = choices.chosen
    if len(chosen.categories) < 3:
        return
    blank = np.isnan(reward) & (chosen.codes >= 0)
    n_blank, n_made = cells.counts(chosen[blank]), np.count_nonzero(chosen.codes >= 0)
    for code, label in enumerate(chosen.categories):
        named = _NO_RESPONSE.fullmatch(label.casefold())
        if not named and n_blank[code] < 3:
            continue
        rows = chosen.codes == code
        count = np.count_nonzero(rows)
        rare = bool(count < n_made / len(chosen.categories) / 2)
        # Whatever its label, a choice that alone has no outcome was hardly a choice.
        alone = n_blank[code] == count >= 3 and n_blank.sum() - count <= 0.05 * (n_made - count)
        if (rare and alone) or (named and _is_unpaid_code(chosen, code, reward, rare)):
            reader.rows.refuse(
                rows,
                reader.roles["choice"][0],
                "is never rewarded and looks like a code for no response. If it is one, set "
                f"missed = {as_toml([label])}. If it is an option, list them all: "
                f"options = {as_toml(choices.options)}.",
            )


def _is_unpaid_code(chosen: pd.Categorical, code: int, reward: np.ndarray, rare: bool) -> bool:
    """Tell whether a label such as 0, -1 or 999 pays nothing and stands out from the options."""
    label, known = chosen.categories[code], ~np.isnan(reward) & (chosen.codes >= 0)
    paid = reward[known & (chosen.codes == code)]
    number = int(label) if label.lstrip("-").isdecimal() else np.nan
    if len(paid) and (np.ptp(paid) or (paid[0] > max(0, np.nanmin(reward)) and paid[0] != number)):
        return False
    if str(number + 1 if number <= 0 else number - 1) not in chosen.categories:
        return True
    if number > 0:  # 9 beside 8 is an option like the rest
        return False
    if rare or not len(paid):
        return True
    # Options may be numbered from 0 or -1. But where every other one pays now this and now that,
    # one that never varies is no accident.
    others = known & (chosen.codes != code)
    by_option = pd.Series(reward[others]).groupby(chosen.codes[others])
    likeliest = pd.Series(reward[others] == paid[0]).groupby(chosen.codes[others]).mean().max()
    varied = (by_option.min() < by_option.max()).all() or number < 0
    return bool(varied and likeliest ** len(paid) < (0.01 if number == 0 else 0.5))


def _slips(reader: Reader, choices: Choices) -> None:
    """Refuse a stray label, which would be an option on every trial of every subject."""
    chosen = choices.chosen
    if len(chosen.categories) < 3:
        return
    counts = cells.counts(chosen)
    numbered = np.asarray(chosen.categories.str.fullmatch(r"0|-?[1-9][0-9]*"))
    odd_one_out = ~numbered & (counts[numbered].sum() > 0.9 * counts.sum())
    reader.rows.refuse(
        cells.among(odd_one_out | (counts < counts.mean() / 50), chosen),
        reader.roles["choice"][0],
        "is hardly ever chosen, and may be a slip. Correct it, or list it in missed if it means no "
        f"response. If it is an option, list them all: options = {as_toml(choices.options)}.",
    )


def _unread_offers(reader: Reader, choices: Choices) -> None:
    """Refuse to take every option as offered while columns seem to say otherwise."""
    groups = defaultdict(list)
    for name in reader.rows.frame:
        if name in reader.in_use:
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
        stated = _as_setting(names)
        raise DataError(
            f"{reader.rows}: the options on offer seem to change from trial to trial "
            f"({listing(names)}), and the choices ({listing(choices.options)}) may be screen "
            f"positions. If so, set columns.offered = {stated}, with codes.offered if they are "
            "coded, and with positions = [...] if a choice is a position. If every option was "
            'always on offer, set columns.offered = "".'
        )


def _listed_offers(reader: Reader, choices: Choices) -> None:
    """Refuse a column of any name, or two, that lists a few options with the choice among them."""
    made = np.flatnonzero(choices.chosen.codes >= 0)
    if len(choices.options) < 3 or len(made) < 20:  # else a column could do so by chance
        return
    sample = np.random.default_rng(0).choice(made, min(len(made), 500), replace=False)
    chosen, options, listed = choices.chosen[sample].tolist(), set(choices.options), {}
    for name in reader.rows.frame:
        if name not in reader.in_use:
            labels = cells.labels(cells.without_unused(reader.rows.frame[name].iloc[sample]))
            sets = [_options_in(text, options) for text in labels.categories]
            if all(sets) and not labels.isna().any():
                listed[name] = [sets[code] for code in labels.codes]
    # A copy of the choice would make an offer of any other column.
    single = [x for x, sets in listed.items() if max(map(len, sets)) == 1]
    single = [x for x in single if listed[x] != [{choice} for choice in chosen]]
    for names in [*([name] for name in listed), *map(list, combinations(single, 2))]:
        offers = [set().union(*parts) for parts in zip(*map(listed.get, names), strict=True)]
        among = all(len(s) > 1 and choice in s for choice, s in zip(chosen, offers, strict=True))
        if among and any(offer != options for offer in offers):
            raise DataError(
                f"{reader.rows}: {listing(names)} seems to list the options on offer in each "
                f"trial. If so, set columns.offered = {_as_setting(names)}, with codes.offered "
                'unless they are written like "A|B". If every option was always on offer, set '
                'columns.offered = "".'
            )


def _options_in(text: str, options: set[str]) -> set[str]:
    """Return the options of a cell such as A|B, A vs B or AB, or none if it holds anything else."""
    words = set(re.split(r"[\W_]+", text)) - {"", "v", "vs", "or"}
    readings = [{text}, set(text.split("|")), words, set(text)]
    return next((parts for parts in readings if parts <= options), set())


def _as_setting(names: list[str]) -> str:
    return as_toml(names if names[1:] else names[0])
