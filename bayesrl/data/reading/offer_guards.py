"""Refusing to take every option as offered while a column says otherwise."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.layout import as_toml
from bayesrl.data.reading.table import Table
from bayesrl.stats.dependence import depends_on
from bayesrl.wording import listing

_THING = r"(?:stim(?:ulus)?|opt(?:ion)?|image|img|pic(?:ture)?|symbol|shape|cue|item|fractal)"
_SIDE = r"(?:left|right|top|bottom|[lr12])"
_OFFER_PART = re.compile(rf"({_THING}){_SIDE}|{_SIDE}({_THING})|left|right")
_OFFER = re.compile(rf"({_THING}|set)s?seen|({_THING})?pair(type|id)?|(choice|option)set|options")
_FEWEST_CHOICES = 20  # with fewer, a column could list the choice by chance
_CHANCE = 1e-6


def check_offers(table: Table, options: list[str]) -> None:
    """Refuse columns that seem to hold the offer, by their names or by their values."""
    if "offered" in {*table.mapped, *table.layout.columns} or table.layout.options:
        return
    for names in chain(_by_name(table, options), _by_value(table, set(options))):
        raise table.error(
            f"{listing(names)} seems to list the options on offer in each trial. If so, set "
            f"columns.offered = {as_toml(names if names[1:] else names[0])}, with codes.offered "
            f'unless offers are written like "A|B", and with positions if the choices '
            f"({listing(options)}) are screen positions. If every option was always on offer, set "
            'columns.offered = "".'
        )


def _by_name(table: Table, options: list[str]) -> Iterator[list[str]]:
    """Yield columns such as pair, or stim_left and stim_right, whose options change."""
    groups = defaultdict(list)
    for name in table.unread:
        if part := _OFFER_PART.fullmatch(name_key(name)):
            groups[part[1] or part[2]].append(name)
        elif _OFFER.fullmatch(name_key(name)):
            groups[name].append(name)
    for names in (names for key, names in groups.items() if names[1:] or key == names[0]):
        columns = map(table.labels, names)
        shown = cells.relabel(lambda *parts: "|".join(parts) if all(parts) else "", *columns)
        sets = [frozenset(text.split("|")) for text in shown.categories if text]
        # A label that is the same on all of a person's trials, such as a dyad's, is not an offer.
        if sets[1:] and set(sets) != {frozenset(options)} and cells.varies(shown, table.person):
            yield names


def _by_value(table: Table, options: set[str]) -> Iterator[list[str]]:
    """Yield a column, or two, of any name that lists a few options or stands for a few."""
    if len(options) < 3:
        return
    rows, factors = table.factors("block")
    chosen = table.mapped["choice"][rows]
    # A copy of the choice would make an offer of any other column.
    others = [name for name, x in factors.items() if cells.where(str.__ne__, x, chosen).any()]
    single = [name for name in others if options >= set(factors[name].categories)]
    for names in [*([name] for name in others), *map(list, combinations(single, 2))]:
        rows_met = set(zip(chosen, *map(factors.get, names), strict=True))
        offers = [(row[0], _options_in("|".join(row[1:]), options)) for row in rows_met]
        among = len(rows) >= _FEWEST_CHOICES and all(len(s) > 1 and x in s for x, s in offers)
        if among and any(offer != options for _, offer in offers):
            yield names
    if "state" not in table.roles:  # a state has its own options
        person = table.person[rows]
        yield from ([name] for name, x in factors.items() if _codes_offers(x, chosen, person))


def _options_in(text: str, options: set[str]) -> set[str]:
    """Return the options of a cell such as A|B, A vs B or AB, or none if it has anything else."""
    words = set(re.split(r"[\W_]+", text)) - {"", "v", "vs", "or"}
    return next((x for x in (set(text.split("|")), words, set(text)) if x <= options), set())


def _codes_offers(levels: cells.Labels, chosen: cells.Labels, person: np.ndarray) -> bool:
    """Tell whether each value of a column goes with a few of the options, and never the rest."""
    counts = pd.crosstab(levels.codes, chosen.codes).to_numpy()
    seen, sizes = counts > 0, counts.sum(axis=1)
    confined = (seen @ counts.sum(axis=0) / sizes.sum()) ** sizes < _CHANCE
    if seen.sum(axis=1).min() < 2 or sizes[confined].sum() <= sizes.sum() / 2:
        return False
    # A column that sorts the choices, such as a good deck, differs by person. A design does not.
    commonest = levels.codes == np.bincount(levels.codes).argmax()
    return cells.varies(levels, person) and not depends_on(1.0 * commonest, 0 * person, person)
