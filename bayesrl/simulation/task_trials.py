"""Designs: the sequences of offers on which a model is played."""

import numpy as np
import pandas as pd

from bayesrl.data.limits import check_rows
from bayesrl.data.trials import Trials
from bayesrl.errors import DataError
from bayesrl.simulation.task import Task
from bayesrl.wording import listing


def task_design(task: Task, n_subjects: int, rng: np.random.Generator) -> Trials:
    """Lay out a task's trials for each subject, with stand-ins for choices and rewards."""
    check_rows(n_subjects * task.n_trials * task.n_stages)
    offers = list(dict.fromkeys(offer for phase in task.phases for offer in task.offers(phase)))
    orders = []
    for counts in map(task.offers, task.phases):
        order = np.repeat([offers.index(offer) for offer in counts], list(counts.values()))
        orders.append(rng.permuted(np.tile(order, (n_subjects, 1)), axis=1))
    offer = np.hstack(orders).ravel()
    phase_of = np.tile(_phase_by_position(task), n_subjects)

    def by_phase(name: str) -> np.ndarray:
        return np.array([getattr(phase, name) for phase in task.phases])

    def labelled(labels: list[str], index: np.ndarray) -> pd.Categorical:
        return pd.Categorical(labels).take(index)

    by_label = dict(zip(task.labels, task.pairs, strict=True))
    pairs = [[by_label[label] for label in labels] for labels in offers]
    table = pd.DataFrame(
        {
            "subject": np.repeat(np.arange(n_subjects) + 1, task.n_trials),
            "trial": np.tile(np.arange(task.n_trials) + 1, n_subjects),
            "phase": labelled([phase.name for phase in task.phases], phase_of),
            "offered": labelled(["|".join(pair.action for pair in own) for own in pairs], offer),
            "choice": labelled([own[0].action for own in pairs], offer),
            "reward": np.where(by_phase("feedback")[phase_of], 0.0, np.nan),
        }
    )
    if task.states:
        table.insert(3, "state", labelled([own[0].state for own in pairs], offer))
        if len(set(sizes := [len(task.offers(phase)) for phase in task.phases])) > 1:
            table["set_size"] = np.array(sizes)[phase_of]
    if (restarts := by_phase("new_episode")[1:]).any():
        table["episode"] = np.cumsum([True, *restarts])[phase_of]
    if by_phase("forgone").any():
        for action in dict.fromkeys(pair.action for pair in task.pairs):
            on_offer = np.array([any(pair.action == action for pair in own) for own in pairs])
            shown = by_phase("forgone")[phase_of] & on_offer[offer]
            table[f"reward_{action}"] = np.where(shown, 0.0, np.nan)
    return Trials.from_table(
        _with_second_stage(task, table) if task.transitions else table, task.pairs
    )


def _with_second_stage(task: Task, first: pd.DataFrame) -> pd.DataFrame:
    """Follow each row with one in the state that its stand-in choice usually leads to."""
    usual = {action: max(own, key=own.__getitem__) for action, own in task.transitions.items()}
    state = first["choice"].astype(str).map(usual)
    offered = state.map({name: "|".join(own) for name, own in task.states.items()})
    second = first.assign(
        stage=2, state=state, offered=offered, choice=offered.str.split("|").str[0]
    )
    both = pd.concat([first.assign(stage=1, reward=np.nan), second])
    return both.sort_index(kind="stable").reset_index(drop=True)


def phase_of_rows(task: Task, trials: Trials) -> np.ndarray:
    """Find the phase of the task whose payoffs hold on each row of some trials."""
    if missing := [label for label in trials.options if label not in task.labels]:
        raise DataError(
            f"The task does not say what option {listing(missing)} pays; its options are "
            f"{listing(task.labels)}. Use the same labels in the task as in the data."
        )
    payoffs = [task.payoffs(phase) for phase in task.phases]
    if all(other == payoffs[0] for other in payoffs):
        return np.zeros(len(trials), np.int64)
    names = pd.Index([phase.name for phase in task.phases])
    if "phase" in trials.table and names.is_unique:
        found = names.get_indexer(trials.table["phase"].astype(str))
        if found.min() >= 0:
            return found
    if (np.diff(trials.bounds) != task.n_trials * task.n_stages).any():
        raise DataError(
            "The task's payoffs change between phases, but the data do not say when. Give them a "
            f"phase column with the task's names ({listing(list(names))}), or {task.n_trials} "
            "trials for each subject."
        )
    return np.tile(_phase_by_position(task).repeat(task.n_stages), trials.n_subjects)


def repeat_subjects(trials: Trials, index: np.ndarray) -> tuple[Trials, np.ndarray]:
    """Give new subjects 1, 2, ... the trials of subjects ``index``; also give the rows taken."""
    lengths = np.diff(trials.bounds)[index]
    check_rows(int(lengths.sum()))
    rows = np.arange(lengths.sum()) + np.repeat(
        trials.bounds[index + 1] - lengths.cumsum(), lengths
    )
    table = trials.to_frame().iloc[rows].reset_index(drop=True)
    table["subject"] = np.repeat(np.arange(len(index)) + 1, lengths)
    return Trials.from_table(table, trials.pairs, trials.covariates), rows


def _phase_by_position(task: Task) -> np.ndarray:
    lengths = [sum(task.offers(phase).values()) for phase in task.phases]
    return np.repeat(np.arange(len(lengths)), lengths)
