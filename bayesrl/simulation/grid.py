"""What a model predicts across a grid of its parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.arguments import checked_count, checked_seed
from bayesrl.data.limits import MAX_ROWS
from bayesrl.engine.evaluation import parameter_table
from bayesrl.engine.likelihood import Likelihood
from bayesrl.errors import BayesrlError
from bayesrl.jit import available_cores, thread_map
from bayesrl.modeling.mixture import single
from bayesrl.modeling.model import Model
from bayesrl.modeling.registry import ModelLike, get_model
from bayesrl.simulation.contingencies import automaton_of
from bayesrl.simulation.loop import PLAYERS
from bayesrl.simulation.player import Player
from bayesrl.simulation.preparation import resolve_for_task
from bayesrl.simulation.rewards import TaskRewards
from bayesrl.simulation.task import Task
from bayesrl.simulation.task_library import TaskLike, get_task
from bayesrl.simulation.task_trials import task_design
from bayesrl.wording import listing

# Runs are laid out about this many trials at a time, so memory does not grow with their number.
_BATCH_ROWS = 40_000


def parameter_grid(values: Mapping[str, Any], repeats: int = 1) -> pd.DataFrame:
    """List every combination of some parameter values, for `simulate`.

    Parameters
    ----------
    values : dict of str to float or sequence of float
    repeats : int
        How many subjects have each combination.

    Returns
    -------
    DataFrame
        A row a subject.
    """
    axes = [np.ravel(listed) for listed in values.values()]
    size = np.prod([len(axis) for axis in axes], dtype=float) * checked_count("repeats", repeats)
    if not 0 < size <= MAX_ROWS:
        raise BayesrlError(f"A grid needs from 1 to {MAX_ROWS:,} rows; this has {size:,.0f}.")
    columns = (mesh.ravel().repeat(repeats) for mesh in np.meshgrid(*axes, indexing="ij"))
    return pd.DataFrame(dict(zip(values, columns, strict=True)), pd.RangeIndex(int(size)))


def simulate_grid(
    task: TaskLike,
    model: ModelLike,
    values: Mapping[str, Any],
    *,
    phases: str | Sequence[str] | None = None,
    runs: int = 1000,
    seed: int | None = None,
) -> pd.DataFrame:
    """Play a task many times at each combination of parameters, keeping only average choices.

    It averages the model's probabilities rather than its choices, and every cell plays the same
    runs of offers and rewards. Both reduce the noise, and neither changes what is expected.

    Parameters
    ----------
    task : Task, str or Path
    model : str, Rule or Model
    values : dict of str to float or sequence of float
        The values of each free parameter.
    phases : str or list of str, optional
        The phases to report; by default all. Every phase is played.
    runs : int
        A cell.
    seed : int, optional
        By default one is drawn, and recorded in ``attrs["seed"]``.

    Returns
    -------
    DataFrame
        A row a cell, ``phase``, ``offered`` set and ``option``, with the mean ``probability`` of
        choosing it. ``attrs["model"]`` states the settings used.
    """
    task, seed, runs = get_task(task), checked_seed(seed), checked_count("runs", runs)
    model, grid = single(resolve_for_task(get_model(model), task), "grid"), parameter_grid(values)
    points = parameter_table(model, dict(grid.items()), grid.index)
    if automaton_of(task, task.pairs):
        raise BayesrlError(
            "Cells of a grid share their offers and rewards, which in this task follow from the "
            "choices. Use simulate with a parameter_grid."
        )
    counts: dict[tuple[str, str], int] = {}
    names = [phase.name for phase in task.phases]
    wanted = names if phases is None else [phases] if isinstance(phases, str) else phases
    if not wanted or not set(wanted) <= set(names):
        raise BayesrlError(f"phases must name some of the task's: {listing(names)}.")
    for phase in (phase for phase in task.phases if phase.name in wanted):
        for offer, count in task.offers(phase).items():
            key = phase.name, "|".join(offer)
            counts[key] = counts.get(key, 0) + count
    sets = pd.MultiIndex.from_tuples(counts)

    def play(first: int) -> np.ndarray:
        rng = np.random.default_rng([seed, first])
        return _total_probabilities(task, model, points, sets, min(size, runs - first), rng)

    size, cores = -(-_BATCH_ROWS // task.n_trials), available_cores()
    firsts, total = range(0, runs, size), np.zeros(())
    for i in range(0, len(firsts), cores):
        total = sum(thread_map(play, firsts[i : i + cores]), total)
    rows = [(*key, option) for key in counts for option in key[1].split("|")]
    keys = pd.DataFrame(rows, columns=["phase", "offered", "option"])
    mean = np.array([total[sets.get_loc(row[:2]), task.labels.index(row[2])] for row in rows])
    mean /= runs * np.array([counts[row[:2]] for row in rows])[:, None]
    table = grid.merge(keys, how="cross").assign(probability=mean.T.ravel())
    table.attrs = {"model": str(model), "seed": seed}
    return table


def _total_probabilities(
    task: Task,
    model: Model,
    points: np.ndarray,
    sets: pd.MultiIndex,
    runs: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Add up choice probabilities over some runs: [phase and offered set, option, point]."""
    trials = task_design(task, runs, rng)
    player = Player(Likelihood(trials, model), TaskRewards(task, trials))
    offers = pd.Categorical(trials.offer_labels).take(trials.offered_set)
    cell = sets.get_indexer(pd.MultiIndex.from_arrays([trials.table["phase"], offers]))
    noise = player.noise(rng, slice(None), 1)
    sums = np.zeros((len(sets), player.offered.shape[1], -(-len(points) // PLAYERS) * PLAYERS))
    for run in range(runs):
        rows = trials.rows(run)
        player.tally(run, points, noise.rows(rows), cell[rows], sums)
    if np.isnan(sums).any():
        raise player.not_a_number()
    # The padding of a small offer lands on a spare last option.
    total = np.zeros((len(sets), trials.n_options + 1, len(points)))
    offered = player.offered[np.unique(cell, return_index=True)[1][-len(sets) :]]
    total[np.arange(len(sets))[:, None], offered] = sums[..., : len(points)]
    return total
