"""Finding a trial table's options, and each row's state, choice and offer among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesrl.data.limits import MAX_OPTIONS
from bayesrl.data.states import Pair, pairs_met, row_states, sorted_pairs
from bayesrl.errors import DataError

NOT_ON_OFFER = "A choice was not on offer. Use read_trials to find the row."

type OfferedSets = tuple[tuple[int, ...], ...]


class Offers(NamedTuple):
    """Distinct offers, as indices into the options, and each row's index into them."""

    sets: OfferedSets
    rows: NDArray[np.int32]

    def merged(self) -> "Offers":
        """Make one of the offers that differ only in order, which is then the first met."""
        found: dict[frozenset[int], tuple[int, tuple[int, ...]]] = {}
        index = [found.setdefault(frozenset(x), (len(found), x))[0] for x in self.sets]
        sets = tuple(offer for _, offer in found.values())
        return Offers(sets, np.array(index, np.int32).take(self.rows))

    def padded(self) -> NDArray[np.int16]:
        """Give the options by row and position, padded with -1."""
        padded = np.full((len(self.sets), max(map(len, self.sets))), -1, np.int16)
        for row, offer in zip(padded, self.sets, strict=True):
            row[: len(offer)] = offer
        return padded[self.rows]


def find_pairs(
    table: pd.DataFrame, named: Sequence[str], stage: np.ndarray, column: pd.Series | None
) -> tuple[Pair, ...]:
    """Give a table's options: its actions and the ``named`` ones, in the states of ``column``."""
    (chosen, spelt), (offered, texts) = (_distinct(table, name) for name in ("choice", "offered"))
    actions = {*named, *spelt, *(label for text in texts for label in text.split("|"))}
    if column is None and stage.max(initial=1) == 1:
        return sorted_pairs(Pair(1, "", action) for action in actions)
    state, states = row_states(stage, column)
    met: list[set[str]] = [set() for _ in states]
    kinds = pd.DataFrame({0: state, 1: chosen, 2: offered}).drop_duplicates()
    for index, choice, offer in kinds.to_numpy().tolist():
        if offer >= 0 and (states[index][1] or choice >= 0):
            met[index].update(texts[offer].split("|"))
        elif choice >= 0:
            met[index].add(spelt[choice])
    pairs = pairs_met(states, met, actions, stated=bool(offered.min() >= 0))
    if len(pairs) > MAX_OPTIONS:
        raise DataError(
            f"The states and their actions make {len(pairs):,} options, and the limit is "
            f"{MAX_OPTIONS}. If states are new in each episode, use the same labels in every one."
        )
    return pairs


def distinct_states(pairs: Sequence[Pair]) -> list[tuple[int, str]]:
    """List each stage and state's label once."""
    return list(dict.fromkeys(pair[:2] for pair in pairs))


def find_states(
    table: pd.DataFrame, pairs: Sequence[Pair], stage: np.ndarray, column: pd.Series | None
) -> NDArray[np.int64]:
    """Give each row's index into `distinct_states`. A missed trial may take its stage's first."""
    known = {state: i for i, state in enumerate(distinct_states(pairs))}
    if len(known) == 1:
        return np.zeros(len(table), np.int64)
    index, met = row_states(stage, column)
    if np.array([state not in known for state in met])[index[_made(table)]].any():
        raise DataError(NOT_ON_OFFER)
    first = {number: i for (number, _), i in reversed(known.items())}
    return np.array([known.get(state, first.get(state[0], 0)) for state in met])[index]


def find_choices(
    table: pd.DataFrame, pairs: Sequence[Pair], state: np.ndarray
) -> NDArray[np.int32]:
    """Give each row's index into the pairs, or -1 on a missed trial."""
    codes, spelt = _distinct(table, "choice")
    options = _options_of(pairs, spelt)
    found = options[0].take(codes) if len(options) == 1 else options[state, codes]
    if (_made(table) & (found < 0)).any():
        raise DataError(NOT_ON_OFFER)
    return found


def find_offers(table: pd.DataFrame, pairs: Sequence[Pair], state: np.ndarray) -> Offers:
    """Give the offers as they are spelt in each state. A blank offers all of the state's."""
    codes, texts = _distinct(table, "offered")
    rows, keys = pd.factorize(state * (len(texts) + 1) + codes + 1)
    place = {x: i for i, x in enumerate(dict.fromkeys(pair.action for pair in pairs))}
    options, sets = _options_of(pairs, list(place)), []
    for index, code in (divmod(key, len(texts) + 1) for key in keys.tolist()):
        labels = texts[code - 1].split("|") if code else []
        own = options[index, [place.get(label, -1) for label in labels]]
        # A missed trial's offer need not suit the state that stands in for its blank.
        if not code or own.min() < 0:
            own = np.sort(options[index][options[index] >= 0])
        sets.append(tuple(own.tolist()))
    return Offers(tuple(sets), rows.astype(np.int32))


def offers_in_states(offers: Offers, pairs: Sequence[Pair], state: np.ndarray) -> pd.Categorical:
    """Spell each row's offer for another state, whose i-th action takes the place of the i-th."""
    states = distinct_states(pairs)
    rows, keys = pd.factorize(offers.rows.astype(np.int64) * len(states) + state)
    texts = []
    for offer, index in (divmod(key, len(states)) for key in keys.tolist()):
        old = offers.sets[offer]
        new = [i for i, pair in enumerate(pairs) if pair[:2] == states[index]]
        if old[0] in new:
            new = list(old)
        elif len(new) == len(old):
            new = [new[sorted(old).index(i)] for i in old]
        texts.append("|".join(pairs[i].action for i in new))
    return pd.Categorical(texts).take(rows)


def _options_of(pairs: Sequence[Pair], actions: Sequence[str]) -> NDArray[np.int32]:
    """Give [state, action] as indices into the pairs or -1, with a last, blank action."""
    states = {state: i for i, state in enumerate(distinct_states(pairs))}
    place = {action: i for i, action in enumerate(actions)}
    found = np.full((len(states), len(actions) + 1), -1, np.int32)
    for option, pair in enumerate(pairs):
        if pair.action in place:
            found[states[pair[:2]], place[pair.action]] = option
    return found


def _made(table: pd.DataFrame) -> NDArray[np.bool_]:
    return _distinct(table, "choice")[0] >= 0


def _distinct(table: pd.DataFrame, name: str) -> tuple[np.ndarray, list[str]]:
    """Return a column's codes (-1 where blank or absent) and its distinct values."""
    if name not in table:
        return np.full(len(table), -1, np.int8), []
    return table[name].array.codes, table[name].cat.categories.tolist()
