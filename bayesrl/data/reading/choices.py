"""What was offered and what was chosen."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesrl.data.dtypes import as_text
from bayesrl.data.limits import MAX_OPTIONS
from bayesrl.data.reading import cells
from bayesrl.data.reading.reader import Reader
from bayesrl.errors import DataError
from bayesrl.wording import listing, natural_key


@dataclass(frozen=True)
class Choices:
    """Each row's chosen option and offered set, as labels."""

    chosen: pd.Categorical
    offered: pd.Categorical | None  # labels joined by bars
    slots: pd.Categorical | None  # the same, with an empty place for each blank column
    options: list[str]


def read_choices(reader: Reader) -> Choices:
    """Read the choice and offered columns, and check that they agree."""
    name, layout = reader.roles["choice"][0], reader.layout
    _check_count(reader.rows.frame[name].iloc[:20_000], name)  # before any slow step
    stated = [cells.plain_number(as_text(option)) for option in layout.options]
    if any(not option or "|" in option for option in stated):
        raise DataError(
            "An entry of options is blank or has a bar. Give each option its own label."
        )
    slots = _offers(reader, stated)
    on_offer = [] if slots is None else [x for text in slots.categories for x in text.split("|")]
    if not (stated or layout.positions or on_offer):
        stated = list(dict.fromkeys(filter(None, reader.codes("choice").values())))
    chosen = _responses(reader, {*stated, *on_offer, *layout.positions})
    if layout.positions:
        chosen = _from_positions(reader, chosen, slots)
    if not len(chosen.categories):
        raise DataError(f"{reader.rows}: column {name!r} holds no choice. Is it the right one?")
    if merged := _case_variants(reader, chosen, slots, stated):
        reader.note_merged(merged, "the options")
        chosen = cells.renamed(chosen, merged)
        if slots is not None:
            slots = cells.relabel(lambda s: "|".join(merged.get(x, x) for x in s.split("|")), slots)
    offered = None
    if slots is not None:
        offered = cells.relabel(
            lambda s: "|".join(filter(None, dict.fromkeys(s.split("|")))), slots
        )
    named = {*stated, *chosen.categories, *(merged.get(x, x) for x in on_offer if x)}
    if not stated and offered is None:
        named |= _unchosen(reader, sorted(named, key=natural_key))
    choices = Choices(chosen, offered, slots, sorted(named, key=natural_key))
    _check(reader, choices, stated)
    return choices


def outcome_columns(reader: Reader, options: list[str]) -> dict[str, str]:
    """Return the columns named reward_<label> by their label, spelt as the option if it is one."""
    spellings = {cells.match_key(option): option for option in options}
    stated = {name for role in reader.layout.columns for name in reader.roles.get(role, [])}
    found: dict[str, str] = {}
    for name in reader.rows.frame:
        if (match := re.fullmatch(r"reward[_ ](.+)", name, re.IGNORECASE)) and name not in stated:
            label = cells.plain_number(match[1])
            if match[1] in options:
                found[match[1]] = name
            else:
                found.setdefault(spellings.get(cells.match_key(label), label), name)
    return found


def _unchosen(reader: Reader, chosen: list[str]) -> set[str]:
    """Return the options that only a column of outcomes names, as reward_3 beside 1 and 2."""
    columns, missed = outcome_columns(reader, chosen), reader.layout.missed
    # Only a label of the same form is an option: reward_total is none.
    forms = set(map(_form, chosen))
    extra = [
        label
        for label in columns
        if label not in (*chosen, *missed) and _form(label) in forms
        if not np.isnan(reader.numbers(columns[label], needed=False)).all()
    ]
    names = listing([columns[label] for label in extra])
    if extra and (lacking := [option for option in chosen if option not in columns]):
        raise DataError(
            f"{reader.rows}: {names} names an option that no one chose, while {listing(lacking)} "
            "has no such column. List every option in options. If the columns are numbered "
            f'otherwise than the choices, match them as in columns.reward_{lacking[0]} = "...".'
        )
    if extra:
        reader.note(f"No one chose {listing(extra)}, taken for an option because of {names}.")
    return set(extra)


def _form(label: str) -> str:
    """Return what the labels of a series share, such as 1 and 12, or deck_A and deck_B."""
    return re.sub(r"\d+", "0", re.sub(r"(?<![A-Za-z])[A-Za-z]$|(?<=[a-z])[A-Z]$", "A", label))


def _check_count(labels: pd.Series, name: str) -> None:
    """Refuse more options than the limit."""
    if np.count_nonzero(cells.counts(cells.distinct(labels))) > MAX_OPTIONS:
        raise DataError(
            f"Column {name!r} names more than {MAX_OPTIONS} options, which is the limit. If it is "
            "not the choice (a reaction time?), name the right one with columns.choice. If options "
            "are new in each episode, use the same labels in every episode."
        )


def _offers(reader: Reader, stated: list[str]) -> pd.Categorical | None:
    def tidy(*texts: str) -> str:
        parts = [cells.plain_number(x.strip()) for text in texts for x in text.split("|")]
        if len(texts) > 1 or len(parts) == 1:  # a whole cell can be missing, a part of one cannot
            parts = [x if x in stated or not _is_missing(x) else "" for x in parts]
        return "|".join(parts) if any(parts) else ""

    columns = [reader.labels(name, "offered") for name in reader.roles.get("offered", [])]
    slots = cells.relabel(tidy, *columns) if columns else None
    return slots if slots is not None and len(slots.categories) else None


def _is_missing(label: str) -> bool:
    return cells.match_key(label) in cells.MISSING_OR_LEVEL


def _responses(reader: Reader, options: set[str]) -> pd.Categorical:
    """Read the choice column, with a blank for each missed trial."""
    name, missed = reader.roles["choice"][0], set(map(cells.match_key, reader.layout.missed))
    raw, labels = cells.labels(reader.rows.frame[name]), reader.labels(name, "choice")
    coded_missed = cells.where(lambda label: cells.match_key(label) in missed, raw)
    spelt_missed = [x for x in labels.categories if _is_missing(x) and x not in options]
    if unusual := [x for x in spelt_missed if cells.match_key(x) not in cells.MISSING]:
        reader.note(f"A choice of {listing(unusual)} is a missed trial, unless listed in options.")
    if coded_missed.any():
        labels = cells.without_unused(pd.Series(labels).mask(coded_missed)).array
    return cells.relabel(lambda x: "" if x in spelt_missed else cells.plain_number(x), labels)


def _from_positions(
    reader: Reader, responses: pd.Categorical, slots: pd.Categorical | None
) -> pd.Categorical:
    """Turn "the first" or "the correct one" into the option that was there."""
    if slots is None:
        raise DataError("positions needs the options at those positions: set columns.offered.")
    place = {cells.match_key(code): i for i, code in enumerate(reader.layout.positions)}

    def option(response: str, text: str) -> str:
        return dict(enumerate(text.split("|"))).get(place.get(cells.match_key(response), -1), "")

    chosen = cells.relabel(option, responses, slots)
    reader.rows.refuse(
        chosen.isna() & ~responses.isna(),
        reader.roles["choice"][0],
        f"is not the position of an offered option (positions: {listing(reader.layout.positions)})."
        " If it means no response, list it in missed.",
    )
    return chosen


def _case_variants(
    reader: Reader, chosen: pd.Categorical, slots: pd.Categorical | None, stated: list[str]
) -> dict[str, str]:
    """Map each stray spelling of an option to its usual one."""
    on_offer = "" if slots is None else "|".join(slots.categories)
    spelt = {*stated, *chosen.categories, *on_offer.split("|")}
    if len({label.casefold() for label in spelt}) == len(spelt):
        return {}
    tally = Counter(dict(zip(chosen.categories, cells.counts(chosen), strict=True)))
    sets = [] if slots is None else list(zip(slots.categories, cells.counts(slots), strict=True))
    for text, count in sets:
        tally.update(dict.fromkeys(text.split("|"), count))
    together = [set(stated), *(set(text.split("|")) for text, _ in sets)]
    if reader.layout.match_case or any(len({x.casefold() for x in s}) < len(s) for s in together):
        return {}
    return cells.commonest_spellings({**tally, **dict.fromkeys(stated, np.inf)}.items())


def _check(reader: Reader, choices: Choices, stated: list[str]) -> None:
    rows, name, chosen = reader.rows, reader.roles["choice"][0], choices.chosen
    no_response = "If it means no response, list it in missed."
    _check_count(pd.Series(choices.options), name)
    rows.refuse(
        cells.where(lambda label: "|" in label, chosen),
        name,
        "has a bar, which separates offered options. Rename it in codes.choice.",
    )
    if stated:
        problem = f"is not among the options ({listing(stated)})."
        stray = cells.where(lambda label: label not in ("", *stated), chosen)
        rows.refuse(stray, name, f"{problem} {no_response}")
        if choices.offered is not None:
            stray = cells.where(lambda s: not {"", *stated} >= set(s.split("|")), choices.offered)
            rows.refuse(stray, reader.roles["offered"][0], f"names an option that {problem}")
    if choices.offered is not None:
        offers = [set(text.split("|")) for text in choices.offered.categories]
        absent = [[label not in offer for label in chosen.categories] for offer in offers]
        # The padding is for a blank, whose code is -1.
        pairs = (choices.offered.codes.astype(np.int32) + 1) * (len(absent[0]) + 1) + chosen.codes
        stray = np.pad(absent, (1, 0)).take(pairs + 1)
        if stray.any():
            rows.refuse(
                stray,
                name,
                f"was not on offer ({choices.offered[stray.argmax()]}). {no_response} If choices "
                "are screen positions, list them in the order of the offer, as in positions = "
                '["left", "right"]. If offers are coded, give each its "A|B" in codes.offered.',
            )
    if len(choices.options) < 2:
        raise DataError(
            f"{rows}: column {name!r} names only one option, {choices.options[0]!r}. List them "
            'all, as in options = ["A", "B"].'
        )
