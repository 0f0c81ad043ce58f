"""The order in which each person's trials were played."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.limits import MAX_TRIALS_PER_SUBJECT
from bayesrl.data.reading import cells
from bayesrl.data.reading.people import Periods, read_periods
from bayesrl.data.reading.table import RawTable
from bayesrl.data.trials import changes
from bayesrl.wording import listing, natural_key

_TRAINING = "train|learn|acqui"
_TEST = "(post.?)?test|transfer|generali|extinct|probe"
# Blocks may alternate between a few kinds. A label that comes back more often than this, or for
# fewer trials at a time, is more likely a condition that is interleaved with the others.
_MOST_STRETCHES, _FEWEST_TRIALS = 4, 5


def map_trial(table: RawTable) -> None:
    """Map the trial numbers, if any, and a rank that sorts as they and then the stages do."""
    for name in table.columns("trial"):
        if not np.isnan(trial := table.numbers(name, "trial", True)).all():
            stage = [table.mapped["stage"]] if "stage" in table.mapped else []
            rank = cells.joint(pd.factorize(trial, sort=True)[0], *stage)
            table.mapped |= {"trial": trial, "rank": rank}


def sort_rows(table: RawTable, continued: list[str]) -> None:
    """Put the rows subject by subject, each in the order played."""
    person, trial = pd.factorize(table.person)[0], table.mapped.pop("rank", None)
    if (sizes := np.bincount(person)).max() > MAX_TRIALS_PER_SUBJECT:
        raise table.error(
            f"subject {table.mapped['subject'][person == sizes.argmax()][0]} has {sizes.max():,} "
            f"trials, and the limit is {MAX_TRIALS_PER_SUBJECT:,}. Is columns.subject right?"
        )
    order = np.argsort(person.astype(np.min_scalar_type(len(sizes))), kind="stable")
    if trial is not None:
        problem = "is not a trial number. Fill it in, or leave such rows out with keep or drop."
        table.refuse(np.isnan(table.mapped["trial"]), table.roles["trial"][0], problem)
        table.mapped["trial"] = cells.whole(table.mapped["trial"])
        back = ~changes(person[order]) & (np.diff(trial[order], prepend=0) <= 0)
        if back.any():
            periods = _restarts(table, person, read_periods(table, continued), trial)
            if not periods or not _stands(table, periods, order, back):
                ranks = [_ranked(table, name, period) for name, period in periods.items()]
                table.notes.append(f"The rows were sorted by {listing([*periods, 'trial'])}.")
                order = np.argsort(cells.joint(person, *ranks, trial))
    if (order[1:] < order[:-1]).any():
        table.take(order)
    if "episode" in table.mapped:
        _settle_returning_episodes(table)
    elif "block" in table.roles:
        table.notes.append(
            f"Learning carries on across {listing(table.roles['block'])}: such a column alone "
            'never resets it. Set blocks = "new_episode" if it should.'
        )


def _restarts(table: RawTable, person: np.ndarray, periods: Periods, trial: np.ndarray) -> Periods:
    """Return the fewest periods that explain why a person's trial numbers repeat, or refuse."""
    name, blocks = table.roles["trial"][0], table.columns("block")
    if cells.n_distinct(place := cells.joint(person, *periods.values(), trial)) < len(place):
        problem = (
            "is a trial that this subject already has. If two people share the id, set "
            "columns.experiment to what tells them apart. If trial numbers restart, set "
            'columns.block to what they restart with. To go by row order, set columns.trial = "".'
        )
        table.refuse(pd.Series(place).duplicated().to_numpy(), name, problem)
    for key in dict.fromkeys([*table.columns("state"), "phase", *blocks, *periods]):
        fewer = {other: period for other, period in periods.items() if other != key}
        if key in periods and cells.n_distinct(person, *fewer.values(), trial) == len(trial):
            periods = fewer
    open_question = "episode" not in table.mapped and table.layout.blocks is None
    if open_question and (restarting := [key for key in periods if key in blocks]):
        raise table.error(
            f"the trial numbers in column {name!r} restart with each {' and '.join(restarting)}. "
            'Does learning restart too? If so, set blocks = "new_episode". If it carries on, set '
            'blocks = "continue".'
        )
    return periods


def _stands(table: RawTable, periods: Periods, order: np.ndarray, back: np.ndarray) -> bool:
    """Tell whether each period's rows are together and in order, so that their order stands."""
    person = table.person[order]
    start = changes(key := cells.joint(person, *(period[order] for period in periods.values())))
    if (back & ~start).any() or start.sum() > cells.n_distinct(key):
        return False
    for name in [name for name in periods if name != "episode"]:  # their order changes nothing
        listed = pd.Series(periods[name][order[start]], person[start], "str").str.lower()
        test, training = (listed[listed.str.match(kind)] for kind in (_TEST, _TRAINING))
        firsts = listed[listed.isin([*test, *training])][training.index].groupby(level=0).first()
        if len(test) and len(firsts) and test.min() < training.min() and firsts.isin(test).all():
            raise table.error(
                f"{name} {test.min()!r} is listed before {training.min()!r}, as if sorted by name. "
                'Sort the rows as they were played. If they already are, set columns.trial = "".'
            )
        found = listing(periods[name][order[start & (person == person[0])]].unique().tolist(), 6)
        table.notes.append(f"Trial numbers restart with each {name}, in the rows' order: {found}.")
    return True


def _ranked(table: RawTable, name: str, period: cells.Labels) -> cells.Labels:
    """Order labels by their numbers: run1 and run2 or 1_train and 2_test, but not test1."""
    parts = [re.split(r"(\d+)", label.casefold()) for label in period.categories if label]
    numbered = all(len(part) > 1 and part[0] == parts[0][0] for part in parts)
    same_words = all(part[::2] == parts[0][::2] for part in parts)
    if name == "episode" or (numbered and (same_words or len({x[1] for x in parts}) == len(parts))):
        return period.reorder_categories(sorted(period.categories, key=natural_key))
    codes = ', or number them as in codes.phase = { a = "1 a" }' if name == "phase" else ""
    raise table.error(
        f"the rows are not in order and trial numbers restart with each {name}, so which {name} "
        f"came first is unknown. Sort the rows as they were played{codes}."
    )


def _settle_returning_episodes(table: RawTable) -> None:
    """Decide whether a label that comes back is a fresh start, or one problem taken up again."""
    key = cells.joint(table.person, table.mapped["episode"])
    starts, n_labels = np.flatnonzero(changes(key)), cells.n_distinct(key)
    if len(starts) == n_labels:
        return
    answer, name = table.layout.episodes, listing(table.roles.get("episode", ["the episode"]))
    if answer == "continue":
        table.notes.append(f"Each value of {name} is learnt apart, and carries on when it is back.")
        table.take(np.argsort(pd.factorize(key)[0], kind="stable"))
        return
    again_and_again = np.bincount(key[starts]).max() > 2
    brief = again_and_again and np.median(np.diff(starts, append=len(key))) < _FEWEST_TRIALS
    if answer is None and (brief or len(starts) > _MOST_STRETCHES * n_labels):
        raise table.error(
            f"the values of {name} keep coming back, which would make {len(starts):,} episodes of "
            f"{len(key):,} trials. If each value is a problem that carries on when it comes back, "
            'set episodes = "continue". If learning starts afresh at every switch, set episodes = '
            '"new_episode". If it never does, set columns.episode = "".'
        )
    table.notes.append(f"Learning starts afresh whenever {name} changes, also to an earlier value.")
