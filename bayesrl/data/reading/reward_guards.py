"""Refusals of rewards that can be read but are probably not what people were shown."""

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import SPELLINGS, name_key
from bayesrl.data.reading.people import raw_codes
from bayesrl.data.reading.reader import Reader
from bayesrl.data.trials import Trials
from bayesrl.errors import DataError

_LOSSES = {*SPELLINGS["loss"][0], *SPELLINGS["loss"][1], "punishment", "punishments", "punish"}
_BLANK_CODES = [sign * (10**digits - 1) for digits in range(2, 7) for sign in (1, -1)]


def uncounted_losses(reader: Reader, reward: np.ndarray, made: np.ndarray) -> list[str]:
    """Return the columns of losses of which it is not evident that the reward includes them."""
    found, frame = [], reader.rows.frame
    for name in (name for name in frame if name_key(name) in _LOSSES):
        loss = np.abs(np.nan_to_num(reader.numbers(name, needed=False)))
        lost = made & (loss > 0)
        gains = [x for x in frame if name_key(x) in SPELLINGS["gain"][0]]
        nets = [np.nan_to_num(reader.numbers(gain, needed=False)) - loss for gain in gains]
        summed = any(np.allclose(net[lost], reward[lost]) for net in nets)
        negative = (reward[lost] < 0).any() and name in reader.roles.get("loss", [name])
        # A 1 beside each of the worst outcomes says nothing that the reward does not.
        worst = made & (reward == np.nanmin(reward))
        flag = np.array_equal(lost, worst) and (loss[lost] == 1).all()
        if not lost.any() or summed or negative or flag:
            continue
        # A value that is the same on all of a person's trials is a condition or a trait.
        person = raw_codes(reader, "experiment", "subject")
        if cells.n_distinct(person, pd.factorize(loss)[0]) > cells.n_distinct(person):
            found.append(name)
    return found


def check_losses(reader: Reader, uncounted: list[str]) -> None:
    """Refuse to pass over losses, unless the settings say what the reward is made of."""
    roles = reader.roles
    unread = [name for name in uncounted if name not in reader.in_use]
    gain = roles.get("reward") or roles.get("gain")
    if unread and gain and not reader.layout.columns.keys() & {"reward", "loss"}:
        raise DataError(
            f"{reader.rows}: column {unread[0]!r} seems to hold losses that {gain[0]!r} leaves "
            f'out. To subtract them, set columns.gain = "{gain[0]}" and columns.loss = '
            f'"{unread[0]}". If they are not to be subtracted, set columns.loss = "".'
        )


def check_blank_codes(reader: Reader, trials: Trials) -> None:
    """Refuse a shown reward such as -999 that dwarfs all the others."""
    role = "reward" if "reward" in reader.roles else "gain"
    extremes = np.fmin.reduce(trials.reward), np.fmax.reduce(trials.reward)
    for code in (int(x) for x in extremes if x in _BLANK_CODES):
        others = np.fmax.reduce(
            np.abs(trials.reward[~np.isin(trials.reward, _BLANK_CODES)]), initial=0
        )
        if not 0 < others < abs(code) / 10 or str(code) in reader.codes(role):
            continue
        rows = reader.rows.frame.index.isin(trials.table.index[trials.reward == code])
        for name in reader.roles.get(role, []):
            reader.rows.refuse(
                rows & (reader.numbers(name, needed=False) == code),
                name,
                "is far beyond the other rewards and looks like a code for a missing one. If it "
                f'is, set codes.{role} = {{ "{code}" = "" }}. If it was paid, set '
                f'codes.{role} = {{ "{code}" = {code} }}.',
            )


def mirrors_outcome(shown: np.ndarray, reward: np.ndarray) -> bool:
    """Tell whether a feedback column parts the good outcomes from the bad."""
    seen, hidden = reward[shown], reward[~shown]
    if len(hidden) < 5:  # a few rows may match by luck
        return False
    if np.array_equal(shown, reward > 0):
        return True
    if not len(seen) or (hidden.min() <= seen.max() and seen.min() <= hidden.max()):
        return False
    placeholder = np.ptp(hidden) == 0 and np.ptp(seen) > 0 and not 0 < hidden[0] < seen.min()
    return len(seen) >= 5 and not placeholder


def check_running_total(reader: Reader, trials: Trials) -> None:
    """Refuse a reward, found by its name alone, that adds up over the trials."""
    if "reward" in reader.layout.columns or "reward" not in reader.roles:
        return
    name, frame = reader.roles["reward"][0], reader.rows.frame
    flags = [x for x in frame if name_key(x) in SPELLINGS["reward"][1] and x != name]
    if not flags and name_key(name) != "points":
        return
    step = np.diff(trials.table["reward"].to_numpy(), prepend=np.nan)
    step[trials.new_episode] = np.nan
    # A total rises on a win that follows a win, which the win's own amount does only by chance.
    for flag in flags:
        won = pd.Series(reader.numbers(flag, needed=False) > 0, frame.index)[
            trials.table.index
        ].to_numpy()
        again = (won == np.roll(won, 1)) & ~np.isnan(step)
        wins, others = step[again & won] > 0, step[again & ~won] <= 0
        if min(len(wins), len(others)) >= 5 and min(wins.mean(), others.mean()) >= 0.9:
            raise _total_error(reader, name, f'set columns.reward = "{flag}"')
    if name_key(name) == "points" and (step > 0).sum() >= 10 and not (step < 0).any():
        raise _total_error(reader, name, "give columns.reward a column of each trial's own outcome")


def _total_error(reader: Reader, name: str, fix: str) -> DataError:
    return DataError(
        f"{reader.rows}: column {name!r} looks like a running total. If it is one, {fix}. If it is "
        f'each trial\'s own reward, set columns.reward = "{name}".'
    )
