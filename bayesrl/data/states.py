"""Options as (state, action) pairs, in tasks whose trials have states or stages."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesrl.wording import natural_key

# The state of a first stage that has only one.
START = "start"


class Pair(NamedTuple):
    """An action in a state. Without states, the state is blank."""

    stage: int
    state: str
    action: str


def sorted_pairs(pairs: Iterable[Pair]) -> tuple[Pair, ...]:
    """Put pairs in order of stage, and then naturally by state and action."""
    return tuple(sorted(set(pairs), key=lambda p: (p.stage, *map(natural_key, p[1:]))))


def option_labels(pairs: Sequence[Pair]) -> tuple[str, ...]:
    """Name each pair, as in "left: go", with its stage only where a state's name comes twice."""
    states = {pair[:2] for pair in pairs}
    by_stage = len({state for _, state in states}) < len(states)
    return tuple(
        f"{f'stage {stage}, ' if by_stage else ''}{state}: {action}" if state else action
        for stage, state, action in pairs
    )


def row_states(
    stage: np.ndarray, column: pd.Series | None
) -> tuple[np.ndarray, list[tuple[int, str]]]:
    """Give each row's index into a list of (stage, state), and that list. A blank state is ""."""
    codes, values = (np.full(len(stage), -1), []) if column is None else pd.factorize(column)
    labels = [*(str(value).removesuffix(".0").replace("|", "/") for value in values), ""]
    index, keys = pd.factorize(stage * len(labels) + codes % len(labels))
    states = [(int(key) // len(labels), labels[key % len(labels)]) for key in keys]
    if stage.max() > 1:
        lone_start = len({label for number, label in states if number == 1 and label}) <= 1
        unnamed = {n for n, _ in states} - {n for n, label in states if label}
        states = [
            (n, START if n == 1 and lone_start else f"stage {n}" if n in unnamed else label)
            for n, label in states
        ]
    return index, states


def pairs_met(
    states: Sequence[tuple[int, str]], met: Sequence[set[str]], actions: set[str], stated: bool
) -> tuple[Pair, ...]:
    """Give each state its actions, from those ``met`` in it, which offers may have ``stated``.

    Without offers a state has every action, unless states plainly have actions of their own.
    """
    own: dict[tuple[int, str], set[str]] = {}
    for state, labels in zip(states, met, strict=True):
        if state[1] or labels:
            own.setdefault(state, set()).update(labels)
    stages = {stage for stage, _ in own}
    for stage in () if stated else stages:
        here = [state for state in own if state[0] == stage]
        sets = {frozenset(own[state]) for state in here}
        union = set[str]().union(*sets)
        if len(sets) == 1 or min(map(len, sets)) < 2 or sum(map(len, sets)) > len(union):
            own |= dict.fromkeys(here, union if len(stages) > 1 and len(union) > 1 else actions)
    return sorted_pairs(Pair(*state, a) for state, labels in own.items() for a in labels or actions)
