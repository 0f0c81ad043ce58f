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
        shown = cells.relabel(
            lambda *xs: "|".join(xs) if all(xs) else "", *map(table.labels, names)
        )
        sets = [frozenset(text.split("|")) for text in shown.categories if text]
        # A label that is the same on all of a person's trials, such as a dyad's, is not an offer.
        if sets[1:] and set(sets) != {frozenset(options)} and cells.varies(shown, table.person):
            yield names


def _by_value(table: Table, options: set[str]) -> Iterator[list[str]]:
    """Yield a column, or two, of any name that lists a few options or stands for a few."""
    rows = table.sample()
    if len(options) < 3 or len(rows) < _FEWEST_CHOICES:
        return
    chosen, factors = (
        table.mapped["choice"][rows],
        table.factors(rows, table.roles.get("block", [])),
    )
    # A copy of the choice would make an offer of any other column.
    listed = {
        name: labels
        for name, labels in factors.items()
        if all(_options_in(text, options) for text in labels.categories)
        if cells.where(str.__ne__, labels, chosen).any()
    }
    single = [name for name, labels in listed.items() if options >= set(labels.categories)]
    for names in [*([name] for name in listed), *map(list, combinations(single, 2))]:
        found = set(zip(chosen, *map(listed.get, names), strict=True))
        offers = [
            (x, set().union(*(_options_in(t, options) for t in texts))) for x, *texts in found
        ]
        if all(len(s) > 1 and x in s for x, s in offers) and any(s != options for _, s in offers):
            yield names
    if "state" not in table.roles:  # a state has its own options
        person = table.person[rows]
        yield from ([name] for name, x in factors.items() if _codes_offers(x, chosen, person))


def _options_in(text: str, options: set[str]) -> set[str]:
    """Return the options of a cell such as A|B, A vs B or AB, or none if it holds anything else."""
    words = set(re.split(r"[\W_]+", text)) - {"", "v", "vs", "or"}
    readings = [{text}, set(text.split("|")), words, set(text)]
    return next((parts for parts in readings if parts <= options), set())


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
