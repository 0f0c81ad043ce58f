"""What was offered and what was chosen."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from bayesrl.data.dtypes import as_text
from bayesrl.data.limits import MAX_OPTIONS
from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import PAYING
from bayesrl.data.reading.filters import rows_where
from bayesrl.data.reading.layout import as_toml
from bayesrl.data.reading.table import RawTable
from bayesrl.errors import DataError
from bayesrl.wording import count, listing, natural_key

_NO_RESPONSE = "If it means no response, list it in missed."


def map_choices(table: RawTable) -> None:
    """Map the choice, and the offer as labels joined by bars with a place for each column."""
    name, layout = table.roles["choice"][0], table.layout
    _check_count(table, table.frame[name].take(table.rows[:20_000]).nunique())
    table.check_codes("offered")

    def slots(*texts: str) -> str:
        parts = [cells.plain_number(x.strip()) for t in texts for x in cells.unlisted(t).split("|")]
        if len(texts) > 1 or len(parts) == 1:  # a whole cell can be missing, a part of one cannot
            parts = [x if x in layout.options or not cells.is_missing(x) else "" for x in parts]
        return "|".join(parts) if any(parts) else ""

    columns = table.labels_of("offered")
    if columns and any((offered := cells.relabel(slots, *columns)).categories):
        table.mapped["offered"] = offered
    stated, placed = _stated_options(table), np.full(len(table.rows), bool(layout.positions))
    if layout.positions_where:
        placed = rows_where(table, layout.positions_where, "A choice is a screen position")
    chosen = _responses(table, placed, {*stated, *_on_offer(table), *layout.positions})
    chosen = _from_positions(table, chosen, placed) if placed.any() else chosen
    if not any(chosen.categories):
        raise table.error(f"column {name!r} holds no choice. Is it the right one?")
    table.mapped["choice"] = chosen
    _merge_cases(table, stated)


def list_options(table: RawTable) -> list[str]:
    """List the options, and check that the choices and offers agree with them and each other."""
    name, chosen, stated = table.roles["choice"][0], table.mapped["choice"], _stated_options(table)
    options = {*stated, *chosen.categories, *_on_offer(table)} - {""}
    _check_count(table, len(options))
    problem = "has a bar, which separates offered options. Rename it in codes.choice."
    table.refuse(cells.where(lambda label: "|" in label, chosen), name, problem)
    problem = f"is not among the options ({listing(stated)})."
    if stated:
        table.refuse(~chosen.isin(["", *stated]), name, f"{problem} {_NO_RESPONSE}")
    if (offered := table.mapped.get("offered")) is not None:
        stray = cells.where(lambda x: stated and set(x.split("|")) - {"", *stated}, offered)
        table.refuse(stray, table.roles["offered"][0], f"names an option that {problem}")
        stray = cells.where(lambda x, s: x and s and x not in s.split("|"), chosen, offered)
        problem = (
            f"was not on offer ({offered[stray.argmax()]}). {_NO_RESPONSE} If choices are screen "
            'positions, list them in the order of the offer, as in positions = ["left", "right"]. '
            'If offers are coded, give each its "A|B" in codes.offered.'
        )
        table.refuse(stray, name, problem)
    elif not stated:
        options |= _unchosen(table, sorted(options, key=natural_key))
    if len(options) < 2:
        fix = 'List them all, as in options = ["A", "B"].'
        raise table.error(f"column {name!r} names only one option, {options.pop()!r}. {fix}")
    return sorted(options, key=natural_key)


def outcome_columns(table: RawTable, options: list[str]) -> dict[str, str]:
    """Return the columns named reward_<label> by their label, spelt as the option if it is one."""
    spellings = {cells.match_key(option): option for option in options}
    found: dict[str, str] = {}
    for name in table.unread:
        if match := re.fullmatch(r"reward[_ ](.+)", name, re.IGNORECASE):
            label = cells.plain_number(match[1])
            label = label if label in options else spellings.get(cells.match_key(label), label)
            found.setdefault(label, name)
    return found


def _stated_options(table: RawTable) -> list[str]:
    """Return the options that the settings list, or else the codes name if nothing else does."""
    stated = [cells.plain_number(as_text(option)) for option in table.layout.options]
    if any(not option or "|" in option for option in stated):
        raise DataError("An entry of options is blank or has a bar. Give each its own label.")
    if stated or "offered" in table.mapped:
        return stated
    return list(dict.fromkeys(filter(None, table.codes("choice").values())))


def _on_offer(table: RawTable) -> list[str]:
    offers = table.mapped["offered"].categories if "offered" in table.mapped else []
    return [option for offer in offers for option in offer.split("|")]


def _check_count(table: RawTable, n_options: int) -> None:
    if n_options > MAX_OPTIONS:
        raise table.error(
            f"column {table.roles['choice'][0]!r} names more than {MAX_OPTIONS} options, which is "
            "the limit. If it is not the choice (a reaction time?), name the right one with "
            "columns.choice. If options are new in each episode, use the same labels in every one."
        )


def _responses(table: RawTable, placed: np.ndarray, options: set[str]) -> cells.Labels:
    """Read the choice column, with a blank for each missed trial."""
    name, layout = table.roles["choice"][0], table.layout
    raw, labels = table.labels(name), table.labels(name, "choice")
    if layout.positions_where:  # the codes then name options, and do not apply to positions
        labels = cells.relabel(lambda x, spelt, here: spelt if here else x, labels, raw, placed)
    table.check_codes("choice", ~placed if layout.positions_where else True)
    several = cells.where(lambda label: "|" in cells.unlisted(label) and "|" not in label, labels)
    if several.any():
        table.notes.append(
            f"Read as missed: {count(several.sum(), 'row')} with several keys in {name!r}, such as "
            f"{raw[several][0]}. To count one of the keys, translate the lists in codes.choice."
        )
    codes = set(map(cells.match_key, layout.missed))
    missed = several | cells.where(lambda label: cells.match_key(label) in codes, raw)
    if missed.any():
        labels = cells.relabel(lambda label, blank: "" if blank else label, labels, missed)
    labels = cells.relabel(cells.unlisted, labels)
    blanks = [x for x in labels.categories if x and cells.is_missing(x) and x not in options]
    empty = [""] if (labels[~missed] == "").any() and "" not in codes else []
    blanks = [x for x in [*blanks, *empty] if not _is_key(table, labels, x, bool(options)) and x]
    if unusual := [x for x in blanks if cells.match_key(x) not in cells.MISSING]:
        table.notes.append(f"A choice of {listing(unusual)} is missed, unless listed in options.")
    return cells.relabel(lambda label: "" if label in blanks else cells.plain_number(label), labels)


def _is_key(table: RawTable, labels: cells.Labels, label: str, stated: bool) -> bool:
    """Tell whether a mark such as . is a key like others. Refuse a None that is paid as one."""
    others = [x for x in labels.categories if not cells.is_missing(x)]
    like_keys = not stated and all(len(x) == 1 and not x.isdigit() for x in [label, *others])
    withheld = (label.casefold() == "none" and not stated) or len(others) == 1
    if not like_keys and not withheld:
        return False
    paid = [table.numbers(x, role) for role in PAYING for x in table.columns(role)]
    varied = any(pd.Series(values[labels == label]).nunique() > 1 for values in paid)
    codes = table.layout.codes.get("choice") or {x: x for x in others}
    problem = (
        "has rewards that vary, as if not responding were an option. If it is, set codes.choice = "
        f"{as_toml(codes | {label: 'nogo'})}. If not, set missed = "
        f"{as_toml([label])}."
    )
    table.refuse((labels == label) & (varied and not like_keys), table.roles["choice"][0], problem)
    return varied


def _from_positions(table: RawTable, responses: cells.Labels, placed: np.ndarray) -> cells.Labels:
    """Turn "the first" or "the correct one" into the option that was there."""
    positions = table.layout.positions
    if "offered" not in table.mapped or not positions:
        raise DataError("Choices that are positions need both positions and columns.offered.")

    def option(label: str, offer: str, is_position: bool) -> str:
        places = dict(zip(map(cells.match_key, positions), offer.split("|"), strict=False))
        return places.get(cells.match_key(label), "") if is_position and label else label

    chosen = cells.relabel(option, responses, table.mapped["offered"], placed)
    problem = f"is not the position of an offered option ({listing(positions)}). {_NO_RESPONSE}"
    table.refuse((chosen == "") & (responses != ""), table.roles["choice"][0], problem)
    return chosen


def _merge_cases(table: RawTable, stated: list[str]) -> None:
    """Respell an option that is in a stray case, unless two such are ever listed together."""
    columns = {role: table.mapped[role] for role in ("choice", "offered") if role in table.mapped}
    sets = [(text.split("|"), n) for x in columns.values() for text, n in cells.tally(x).items()]
    counts: dict[str, float] = defaultdict(float)
    for options, n in [*sets, (stated, np.inf)]:
        if len(set(map(str.casefold, options))) < len(set(options)):
            return
        for option in options:
            counts[option] += n
    merged = table.stray_cases(counts, "the options")

    def respelt(text: str) -> str:
        return "|".join(merged.get(option, option) for option in text.split("|"))

    table.mapped |= {role: cells.relabel(respelt, column) for role, column in columns.items()}


def _unchosen(table: RawTable, chosen: list[str]) -> set[str]:
    """Return the options that only a column of outcomes names, as reward_3 beside 1 and 2."""
    columns, forms = outcome_columns(table, chosen), set(map(_form, chosen))
    extra = [  # only a label of the same form is an option: reward_total is none
        label
        for label in columns
        if label not in (*chosen, *table.layout.missed) and _form(label) in forms
        if not np.isnan(table.numbers(columns[label])).all()
    ]
    names = listing([columns[label] for label in extra])
    if extra and (lacking := [option for option in chosen if option not in columns]):
        raise table.error(
            f"{names} names an option that no one chose, while {listing(lacking)} has no such "
            "column. List every option in options. If the columns are numbered otherwise than the "
            f'choices, match them as in columns.reward_{lacking[0]} = "...".'
        )
    if extra:
        table.notes.append(f"No one chose {listing(extra)}, an option because of {names}.")
    return set(extra)


def _form(label: str) -> str:
    """Return what the labels of a series share, such as 1 and 12, or deck_A and deck_B."""
    return re.sub(r"\d+", "0", re.sub(r"(?<![A-Za-z])[A-Za-z]$|(?<=[a-z])[A-Z]$", "A", label))
