"""Trials with several choices: a row a choice with a stage, or a row a trial with two choices."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.choice_guards import check_choices
from bayesrl.data.reading.choices import read_choices
from bayesrl.data.reading.columns import Roles, name_key
from bayesrl.data.reading.reader import Reader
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


def read_stage(reader: Reader) -> np.ndarray | None:
    """Read the stage, unless that column is something else, such as practice and the main task."""
    frame, stated = reader.rows.frame, "stage" in reader.layout.columns
    names = (
        reader.roles.get("stage", []) if stated else [x for x in frame if name_key(x) == "stage"]
    )
    if not names or names[0] in reader.in_use - {*reader.roles.get("stage", [])}:
        return None
    stage = reader.numbers(names[0], "stage", needed=stated)
    numbered = np.isin(stage, np.arange(1, MAX_STAGES + 1))
    if not stated and not (
        numbered.all()
        and len(stage) > 2
        and changes(stage).mean() > _ALTERNATING
        and stage.min() == 1
    ):
        return None
    reader.rows.refuse(~numbered, names[0], f"is not a stage. Number them from 1 to {MAX_STAGES}.")
    reader.roles["stage"] = names[:1]
    return stage.astype(np.int64)


def as_two_rows(reader: Reader, table: pd.DataFrame) -> pd.DataFrame:
    """Turn each row of the trial table into one for its first choice and one for its second."""
    roles = {role: names for role, names in reader.roles.items() if role != "offered"}
    early = replace(reader, roles=roles | {"choice": roles["first_choice"]})
    choices, reward = read_choices(early), table["reward"].reindex(reader.rows.frame.index)
    check_choices(early, choices, reward.to_numpy())
    chosen = pd.Series(choices.chosen, reader.rows.frame.index)[table.index]
    first = table.assign(stage=1, state=START, choice=chosen, reward=np.nan)
    first = first.drop(columns=[x for x in first if x == "offered" or str(x).startswith("reward_")])
    second, keys = table.assign(stage=2), {name_key(str(name)): name for name in table}
    if "left1" in keys and len(choices.options) == 2:
        left = cells.labels(table[keys["left1"]])
        sides = {a: f"{a}|{b}" for a, b in (choices.options, choices.options[::-1])}
        if set(left.categories) <= sides.keys():
            first["offered"] = cells.relabel(lambda label: sides.get(label, ""), left)
    if keys.keys() >= {"rt1", "rt2"} and "rt" not in keys:
        first["rt"], second["rt"] = table[keys["rt1"]], table[keys["rt2"]]
    text = dict.fromkeys(("state", "choice", "offered"), "str")
    parts = [part.astype({k: v for k, v in text.items() if k in part}) for part in (second, first)]
    reader.note("Each row holds two choices, and is read as two stages.")
    return pd.concat(parts).iloc[np.arange(2 * len(table)).reshape(2, -1)[::-1].T.ravel()]


def settle_stages(reader: Reader, table: pd.DataFrame) -> pd.DataFrame:
    """Check the stages' order, make unfinished trials missed, and keep rewards for last stages."""
    stage = table["stage"].to_numpy()
    first = changes(
        *(table[name] for name in ("experiment", "subject", "episode") if name in table)
    )
    if (stray := (stage > 1) & (first | (stage != np.roll(stage, 1) + 1))).any():
        reader.rows.refuse(
            reader.rows.frame.index.isin(table.index[stray]),
            reader.roles["stage"][0],
            "does not follow the stage before it. Give each trial's rows in order, from stage 1.",
        )
    trial, last = np.cumsum(stage == 1) - 1, np.append(stage[1:] == 1, True)
    reward = table["reward"].to_numpy()
    cut_short = (
        last & (stage < stage.max()) & ~(reward == reward) | table["choice"].isna().to_numpy()
    )
    unfinished = (np.bincount(trial, cut_short) > 0)[trial]
    if n := len(np.unique(trial[unfinished & table["choice"].notna().to_numpy()])):
        reader.note(f"Read as missed: {count(n, 'trial')} without a choice at some stage.")
    early, final = np.nan_to_num(reward[~last]), np.nan_to_num(reward[last][trial][~last])
    # A 0, or a copy of the trial's reward, only fills the cell.
    filler = ~last if not early.any() or np.array_equal(early, final) else False
    choice = table["choice"].mask(unfinished)
    return table.assign(choice=choice, reward=np.where(unfinished | filler, np.nan, reward))
