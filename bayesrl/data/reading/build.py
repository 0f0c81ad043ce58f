"""From raw rows to Trials, step by step."""

from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells, people
from bayesrl.data.reading.choice_guards import check_choices
from bayesrl.data.reading.choices import read_choices
from bayesrl.data.reading.covariates import read_covariates
from bayesrl.data.reading.episodes import settle_returning_episodes
from bayesrl.data.reading.forced import read_forced
from bayesrl.data.reading.layout import Layout
from bayesrl.data.reading.mapping import note_guesses, open_reader
from bayesrl.data.reading.order import play_order, settle_trial_id
from bayesrl.data.reading.reader import Reader
from bayesrl.data.reading.reward_guards import (
    check_blank_codes,
    check_losses,
    check_running_total,
    uncounted_losses,
)
from bayesrl.data.reading.rewards import read_rewards
from bayesrl.data.reading.rows import Rows
from bayesrl.data.reading.stages import as_two_rows, read_stage, settle_stages
from bayesrl.data.reading.states import find_state, read_state
from bayesrl.data.trials import OPTIONAL_ROLES, Trials
from bayesrl.wording import listing


def build_trials(rows: Rows, layout: Layout) -> Trials:
    """Read raw rows as the layout says, or refuse with the cause and the fix."""
    return trials_from_reader(open_reader(rows, layout))


def trials_from_reader(reader: Reader) -> Trials:
    """Read the trials, and take from `reader.roles` any role that the values do not bear out."""
    rows = reader.rows
    people.settle_exp(reader)
    settle_trial_id(reader)
    note_guesses(reader)
    while True:  # a second pass starts afresh without the subjects who never chose
        read_so_far = len(rows.notes)
        choices, labels, trial = read_choices(reader), people.read_labels(reader), _trial(reader)
        stage, rank = read_stage(reader), None if trial is None else _rank(trial)
        if stage is not None and rank is not None:
            rank = rank * int(stage.max()) + stage
        continued = people.settle_ids(reader, labels, rank)
        idle, names = _never_chose(labels, choices.chosen)
        if not names:
            break
        del rows.notes[read_so_far:]
        rows.leave_out(idle, f"of subjects with no usable choice: {listing(names, 30)}")
    rewards = read_rewards(reader, choices)
    check_choices(reader, choices, rewards["reward"])
    losses = uncounted_losses(reader, rewards["reward"], choices.chosen.codes >= 0)
    check_losses(reader, losses)
    table: dict[str, Any] = {role: _typed(reader, role, column) for role, column in labels.items()}
    if trial is not None:
        problem = "is not a trial number. Fill it in, or leave such rows out with keep or drop."
        rows.refuse(pd.isna(trial), reader.roles["trial"][0], problem)
        table["trial"] = trial
    if choices.offered is not None:
        table["offered"] = choices.offered
    table |= {"choice": choices.chosen, **rewards}
    if (forced := read_forced(reader, choices.chosen)) is not None:
        table["forced"] = forced.astype(np.int64)
    order = settle_returning_episodes(reader, labels, play_order(reader, labels, continued, rank))
    if "block" in reader.roles and "episode" not in labels:
        reader.note(
            f"Learning carries on across {listing(reader.roles['block'])}: such a column alone "
            'never resets it. Set blocks = "new_episode" if it should.'
        )
    if stage is not None:
        table["stage"] = stage
    frame = pd.DataFrame(table, index=rows.frame.index, copy=False).iloc[order]
    if state := find_state(reader, frame):
        frame["state"] = read_state(reader, state, frame)
    filled = {*frame, *(["stage"] if "first_choice" in reader.roles else [])}
    covariates = pd.DataFrame(read_covariates(reader, filled, losses), rows.frame.index, copy=False)
    frame = pd.concat([frame, covariates.iloc[order]], axis=1)
    unread = [name for name in OPTIONAL_ROLES if name not in filled]
    if "first_choice" in reader.roles:
        frame = as_two_rows(reader, frame)
    if "stage" in filled:
        frame = settle_stages(reader, frame)
    trials = Trials.from_table(frame, choices.options, unread, rows.notes)
    check_blank_codes(reader, trials)
    if "stage" not in filled:
        check_running_total(reader, trials)
    return trials


def _never_chose(labels: people.Labels, chosen: pd.Categorical) -> tuple[np.ndarray, list[str]]:
    """Return the rows and the names of the people who made no choice."""
    idle = chosen.codes < 0
    if idle.any():
        person = people.person_codes(labels)
        idle = ~np.isin(person, person[~idle], kind="table")
    if not idle.any():
        return idle, []
    columns = [labels[role][idle] for role in ("experiment", "subject") if role in labels]
    return idle, cells.relabel(cells.joined, *columns).unique().tolist()


def _trial(reader: Reader) -> np.ndarray | None:
    if "trial" not in reader.roles:
        return None
    trial = reader.numbers(reader.roles["trial"][0], "trial")
    return None if np.isnan(trial).all() else cells.whole(trial)


def _rank(trial: np.ndarray) -> np.ndarray:
    """Return small integers that sort as the trial numbers do."""
    small = trial.dtype.kind == "i" and 0 <= trial.min() <= trial.max() < 2**24
    return trial if small else pd.factorize(trial, sort=True)[0]


def _typed(reader: Reader, role: str, labels: pd.Categorical) -> pd.Categorical:
    """Turn labels that are all plain integers into integers, unless a DataFrame had text."""
    frame, names = reader.rows.frame, reader.roles.get(role, [])
    if not reader.rows.from_files and any(frame[name].dtype == "str" for name in names):
        return labels
    if labels.categories.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all():
        return labels.rename_categories(labels.categories.astype("int64[pyarrow]").astype(np.int64))
    return labels
