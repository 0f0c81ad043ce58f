"""Trials with several choices: a row a choice with a stage, or a row a trial with two choices."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.choice_guards import check_choices
from bayesrl.data.reading.choices import list_options, map_choices
from bayesrl.data.reading.columns import Roles, name_key
from bayesrl.data.reading.table import RawTable
from bayesrl.data.states import START
from bayesrl.data.trials import changes
from bayesrl.wording import count

MAX_STAGES = 20
_TWO_CHOICES = [(f"{stem}1", f"{stem}2") for stem in ("choice", "action", "response")]
_TWO_CHOICES += [(f"{stem}1choice", f"{stem}2choice") for stem in ("stage", "step", "level")]
_TWO_CHOICES += [("firstchoice", "secondchoice")]
_SECOND_STATES = ("state2", "stage2state", "step2state", "secondstate", "state")
# A column called stage numbers a trial's choices if it changes on this share of the rows.
_ALTERNATING = 0.7


def find_two_choices(names: list[str], roles: Roles) -> Roles:
    """Give the roles of a row with two choices and the state between them, if it has no other."""
    keys = {name_key(name): name for name in names}
    states = roles.get("state") or [keys[key] for key in _SECOND_STATES if key in keys][:1]
    if "first_choice" in roles and states:
        return {"state": states}
    for first, second in _TWO_CHOICES if "choice" not in roles and states else ():
        if first in keys and second in keys:
            return {"first_choice": [keys[first]], "choice": [keys[second]], "state": states}
    return {}


def map_stage(table: RawTable) -> None:
    """Map the stage, unless that column is something else, such as practice and the main task."""
    stated = "stage" in table.layout.columns
    found = [name for name in table.unread if name_key(name) == "stage"]
    for name in table.columns("stage") if stated else found[:1]:
        stage = table.numbers(name, "stage", stated)
        numbered = np.isin(stage, np.arange(1, MAX_STAGES + 1))
        alternates = len(stage) > 2 and changes(stage).mean() > _ALTERNATING
        if stated or (numbered.all() and alternates and stage.min() == 1):
            table.refuse(~numbered, name, f"is not a stage. Number them from 1 to {MAX_STAGES}.")
            table.roles["stage"], table.mapped["stage"] = [name], stage.astype(np.int64)


def as_two_rows(table: RawTable, frame: pd.DataFrame) -> pd.DataFrame:
    """Turn each row of the trial table into one for its first choice and one for its second."""
    roles = table.roles | {"choice": table.roles["first_choice"], "offered": []}
    early = replace(table, roles=roles, mapped={"reward": table.mapped["reward"]})
    map_choices(early)
    check_choices(early, options := list_options(early))
    chosen = cells.unblanked(early.mapped["choice"])
    first = frame.assign(stage=1, state=START, choice=chosen, reward=np.nan)
    first = first.drop(columns=[x for x in first if x == "offered" or str(x).startswith("reward_")])
    second, keys = frame.assign(stage=2), {name_key(str(name)): name for name in frame}
    if "left1" in keys and len(options) == 2:
        left = cells.labels(frame[keys["left1"]])
        sides = {a: f"{a}|{b}" for a, b in (options, options[::-1])}
        if set(left.categories) <= {"", *sides}:
            first["offered"] = cells.unblanked(cells.renamed(left, sides))
    if keys.keys() >= {"rt1", "rt2"} and "rt" not in keys:
        first["rt"], second["rt"] = frame[keys["rt1"]], frame[keys["rt2"]]
    text = dict.fromkeys(("state", "choice", "offered"), "str")
    parts = [part.astype({k: v for k, v in text.items() if k in part}) for part in (second, first)]
    table.notes.append("Each row holds two choices, and is read as two stages.")
    return pd.concat(parts).iloc[np.arange(2 * len(frame)).reshape(2, -1)[::-1].T.ravel()]


def whole_trials(table: RawTable, frame: pd.DataFrame) -> pd.DataFrame:
    """Check the stages' order, make unfinished trials missed, and keep rewards for last stages."""
    stage, reward, missed = (x.to_numpy() for x in (frame.stage, frame.reward, frame.choice.isna()))
    for name in [] if "first_choice" in table.roles else table.columns("stage"):
        stray = (stage > 1) & (table.new_episode | (stage != np.roll(stage, 1) + 1))
        table.refuse(stray, name, "does not follow the stage before it. Give the rows in order.")
    trial, last = np.cumsum(stage == 1) - 1, np.append(stage[1:] == 1, True)
    cut_short = last & (stage < stage.max()) & np.isnan(reward)
    unfinished = (np.bincount(trial, cut_short | missed) > 0)[trial]
    if n := len(np.unique(trial[unfinished & ~missed])):
        table.notes.append(f"Read as missed: {count(n, 'trial')} without a choice at some stage.")
    early, final = np.nan_to_num(reward[~last]), np.nan_to_num(reward[last][trial][~last])
    # A 0, or a copy of the trial's reward, only fills the cell.
    filler = ~last if not early.any() or np.array_equal(early, final) else False
    choice = frame["choice"].mask(unfinished)
    return frame.assign(choice=choice, reward=np.where(unfinished | filler, np.nan, reward))
