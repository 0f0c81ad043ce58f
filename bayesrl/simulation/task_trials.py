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
    check_rows(n_subjects * task.n_trials)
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

    table = pd.DataFrame(
        {
            "subject": np.repeat(np.arange(n_subjects) + 1, task.n_trials),
            "trial": np.tile(np.arange(task.n_trials) + 1, n_subjects),
            "phase": labelled([phase.name for phase in task.phases], phase_of),
            "offered": labelled(["|".join(m) for m in offers], offer),
            "choice": labelled([m[0] for m in offers], offer),
            "reward": np.where(by_phase("feedback")[phase_of], 0.0, np.nan),
        }
    )
    if (restarts := by_phase("new_episode")[1:]).any():
        table["episode"] = np.cumsum([True, *restarts])[phase_of]
    if by_phase("forgone").any():
        for label in task.labels:
            shown = by_phase("forgone")[phase_of] & np.array([label in m for m in offers])[offer]
            table[f"reward_{label}"] = np.where(shown, 0.0, np.nan)
    return Trials.from_table(table, task.labels)


def phase_of_rows(task: Task, trials: Trials) -> np.ndarray:
    """Find the phase of the task whose payoffs hold on each row of some trials."""
    if missing := [label for label in trials.options if label not in task.options]:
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
    if (np.diff(trials.bounds) != task.n_trials).any():
        raise DataError(
            "The task's payoffs change between phases, but the data do not say when. Give them a "
            f"phase column with the task's names ({listing(list(names))}), or {task.n_trials} "
            "trials for each subject."
        )
    return np.tile(_phase_by_position(task), trials.n_subjects)


def repeat_subjects(trials: Trials, index: np.ndarray) -> tuple[Trials, np.ndarray]:
    """Give new subjects 1, 2, ... the trials of subjects ``index``; also give the rows taken."""
    lengths = np.diff(trials.bounds)[index]
    check_rows(int(lengths.sum()))
    rows = np.arange(lengths.sum()) + np.repeat(
        trials.bounds[index + 1] - lengths.cumsum(), lengths
    )
    table = trials.to_frame().iloc[rows].reset_index(drop=True)
    table["subject"] = np.repeat(np.arange(len(index)) + 1, lengths)
    # Offers keep their order, by which simulated rewards are laid out.
    table["offered"] = pd.Categorical(trials.offer_labels).take(trials.offered_set[rows])
    return Trials.from_table(table, trials.options, trials.covariates), rows


def _phase_by_position(task: Task) -> np.ndarray:
    lengths = [sum(task.offers(phase).values()) for phase in task.phases]
    return np.repeat(np.arange(len(lengths)), lengths)
