"""Refusals of choices that can be read but probably do not mean what they seem to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.layout import as_toml
from bayesrl.data.reading.table import RawTable
from bayesrl.data.trials import changes
from bayesrl.stats.dependence import depends_on
from bayesrl.wording import listing

_NO_RESPONSE = re.compile(
    r"0|-\d+|9+|777|888|miss(ed)?|time(d?.?out)|too.?(slow|late)|no.?(resp(onse)?|choice|answer)|nr"
)
_SLIP = 50  # how many times rarer than the average option a slip is
_THING = r"(?:stim(?:ulus)?|opt(?:ion)?|image|img|pic(?:ture)?|symbol|shape|cue|item|fractal)"
_SIDE = r"(?:left|right|top|bottom|[lr12])"
_OFFER_PART = re.compile(rf"({_THING}){_SIDE}|{_SIDE}({_THING})|left|right")
_OFFER = re.compile(rf"({_THING}|set)s?seen|({_THING})?pair(type|id)?|(choice|option)set|options")
_FEWEST_CHOICES = 20  # with fewer, a column could list the choice by chance
_CHANCE, _SAMPLE = 1e-6, 500


def check_choices(table: RawTable, options: list[str]) -> None:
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
    if len(counts := pd.Series(cells.tally(chosen))) < 3:
        return
    otherwise = f"If it is an option, list them all: options = {as_toml(options)}."
    made = chosen != ""
    blanks = cells.tally(chosen[np.isnan(reward)])
    for label, n in counts.items():
        rare = n < counts.mean() / 2
        # Whatever its label, a choice that alone has no outcome was hardly a choice.
        alone = blanks[label] == n >= 3 and sum(blanks.values()) - n <= 0.05 * (counts.sum() - n)
        sign = "is never rewarded" if rare and alone else ""
        if not sign and _NO_RESPONSE.fullmatch(label.casefold()):
            sign = _sign_of_code(label, chosen[made], reward[made], rare)
        if sign:
            fix = f"If it does, set missed = {as_toml([label])}. {otherwise}"
            table.refuse(chosen == label, name, f"{sign} and may mean no response. {fix}")
    # A stray label would be an option on every trial of every subject.
    integers = counts.index.str.fullmatch(cells.INTEGER)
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
        in_series = (np.diff(series) == 1).all() and not (series and number == 0)
        apart = (rare and number < 0) if adjacent else in_series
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


def check_offers(table: RawTable, options: list[str]) -> None:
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


def _by_name(table: RawTable, options: list[str]) -> Iterator[list[str]]:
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


def _by_value(table: RawTable, options: set[str]) -> Iterator[list[str]]:
    """Yield a column, or two, of any name that lists a few options or stands for a few."""
    if len(options) < 3:
        return
    rows, factors = table.factors
    chosen = table.mapped["choice"][rows]
    few = np.random.default_rng(0).permutation(len(rows))[:_SAMPLE]
    made, lists = chosen[few].tolist(), {name: x[few].tolist() for name, x in factors.items()}
    # A copy of the choice would make an offer of any other column.
    single = [name for name, x in lists.items() if options >= set(x) and x != made]
    for names in [*([name] for name in lists), *map(list, combinations(single, 2))]:
        texts = ["|".join(row) for row in zip(*(lists[name] for name in names), strict=True)]
        offers = ((x, _options_in(text, options)) for x, text in zip(made, texts, strict=True))
        among = len(rows) >= _FEWEST_CHOICES and all(len(s) > 1 and x in s for x, s in offers)
        if among and any(_options_in(text, options) != options for text in texts):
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
    counts = np.zeros((len(levels.categories), len(chosen.categories)))
    np.add.at(counts, (levels.codes, chosen.codes), 1)
    seen, sizes = counts > 0, counts.sum(axis=1)
    confined = (seen @ counts.sum(axis=0) / sizes.sum()) ** sizes < _CHANCE
    if seen.sum(axis=1).min() < 2 or sizes[confined].sum() <= sizes.sum() / 2:
        return False
    # A column that sorts the choices, such as a good deck, differs by person and tends to stay. A
    # design is the same for everyone, and comes in whole blocks or in no order.
    runs, chance = np.diff(np.flatnonzero(changes(levels))), ((sizes / sizes.sum()) ** 2).sum()
    stays = 1 - changes(levels).mean() > chance + sizes.sum() ** -0.5 and (runs == 1).any()
    by_person = depends_on(1.0 * (levels == levels[0]), 0 * person, person)
    sorts = by_person or (stays and not cells.varies(levels, chosen))
    return cells.varies(levels, person) and not sorts
