"""Refusals of rewards that can be read but are probably not what people were shown."""

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import PAYING, SPELLINGS, name_key
from bayesrl.data.reading.table import RawTable

_LOSSES = {*SPELLINGS["loss"][0], *SPELLINGS["loss"][1], "punishment", "punishments", "punish"}
_BLANK_CODES = [sign * (10**digits - 1) for digits in range(2, 7) for sign in (1, -1)]
_FEWEST_ROWS = 5  # fewer may match a pattern by luck


def check_own_outcome(table: RawTable, reward: np.ndarray, own: np.ndarray) -> None:
    """Refuse a reward that differs from the chosen option's outcome, unless 0 fills that place."""
    differs = (np.abs(reward - own) > 1e-6 * np.abs(own)) & np.nan_to_num(own).any()
    option, outcome = table.mapped["choice"][differs.argmax()], own[differs.argmax()]
    problem = (
        f"contradicts the outcome of {outcome:g} for the chosen option, {option}. Match columns of "
        f'outcomes with the right options. If one is no outcome, set columns.reward_{option} = "".'
    )
    table.refuse(differs, table.columns(*PAYING)[0], problem)


def uncounted_losses(table: RawTable) -> list[str]:
    """Return the columns of losses that the reward may leave out; refuse unless that is stated."""
    found, reward, made = [], table.mapped["reward"], table.mapped["choice"] != ""
    gains = [name for name in table.frame if name_key(name) in SPELLINGS["gain"][0]]
    for name in (name for name in table.frame if name_key(name) in _LOSSES):
        loss = np.abs(np.nan_to_num(table.numbers(name)))
        lost = made & (loss > 0)
        nets = [np.nan_to_num(table.numbers(gain)) - loss for gain in gains]
        summed = any(np.allclose(net[lost], reward[lost]) for net in nets)
        negative = (reward[lost] < 0).any() and name in table.roles.get("loss", [name])
        # A 1 beside each of the worst outcomes says nothing that the reward does not.
        flag = np.array_equal(lost, made & (reward == np.nanmin(reward))) and loss.max() == 1
        # A value that is the same on all of a person's trials is a condition or a trait.
        varies = cells.varies(pd.factorize(loss)[0], table.person)
        if lost.any() and varies and not (summed or negative or flag):
            found.append(name)
    unread = [name for name in found if name in table.unread]
    gain = table.columns("reward", "gain")
    if unread and gain and not table.layout.columns.keys() & {"reward", "loss"}:
        raise table.error(
            f"column {unread[0]!r} seems to hold losses that {gain[0]!r} leaves out. To subtract "
            f'them, set columns.gain = "{gain[0]}" and columns.loss = "{unread[0]}". If they are '
            'not to be subtracted, set columns.loss = "".'
        )
    return found


def check_blank_codes(table: RawTable) -> None:
    """Refuse a shown reward such as -999 that dwarfs all the others."""
    role, reward = "reward" if "reward" in table.roles else "gain", table.mapped["reward"]
    shown = (table.mapped["choice"] != "") & (table.mapped.get("feedback", 1) != 0)
    coded = shown & np.isin(reward, _BLANK_CODES)
    others = np.fmax.reduce(np.abs(reward[shown & ~coded]), initial=0)
    for code in [int(x) for x in np.unique(reward[coded]) if 0 < others < abs(x) / 10]:
        problem = (
            "is far beyond the other rewards and may be a code for a missing one. If it is, set "
            f'codes.{role} = {{ "{code}" = "" }}. If it was paid, give it the code {code}.'
        )
        for name in [] if str(code) in table.codes(role) else table.columns(role):
            table.refuse(coded & (table.numbers(name) == code), name, problem)


def mirrors_outcome(shown: np.ndarray, reward: np.ndarray) -> bool:
    """Tell whether a feedback column parts the good outcomes from the bad."""
    seen, hidden = reward[shown], reward[~shown]
    if len(hidden) < _FEWEST_ROWS:
        return False
    if np.array_equal(shown, reward > 0):
        return True
    if len(seen) < _FEWEST_ROWS or (hidden.min() <= seen.max() and seen.min() <= hidden.max()):
        return False
    placeholder = np.ptp(hidden) == 0 and np.ptp(seen) > 0 and not 0 < hidden[0] < seen.min()
    return not placeholder


def check_running_total(table: RawTable) -> None:
    """Refuse a reward, found by its name alone, that adds up over the trials."""
    if "reward" not in table.roles or "reward" in table.layout.columns or "stage" in table.roles:
        return
    name = table.roles["reward"][0]
    flags = [x for x in table.frame if name_key(x) in SPELLINGS["reward"][1] and x != name]
    if not flags and name_key(name) != "points":
        return
    step = np.where(table.new_episode, np.nan, np.diff(table.mapped["reward"], prepend=np.nan))
    rising = name_key(name) == "points" and (step > 0).sum() >= 10 and not (step < 0).any()
    fix = "give columns.reward a column of each trial's own outcome" if rising else ""
    # A total rises on a win that follows a win, which the win's own amount does only by chance.
    for flag in flags:
        won = table.numbers(flag) > 0
        again = (won == np.roll(won, 1)) & ~np.isnan(step)
        wins, others = step[again & won] > 0, step[again & ~won] <= 0
        if min(len(wins), len(others)) >= _FEWEST_ROWS and min(wins.mean(), others.mean()) >= 0.9:
            fix = f'set columns.reward = "{flag}"'
    if fix:
        raise table.error(
            f"column {name!r} looks like a running total. If it is one, {fix}. If it is each "
            f'trial\'s own reward, set columns.reward = "{name}".'
        )
