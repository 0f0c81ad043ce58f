"""Finding what, beyond the option chosen, the observed rewards depend on.

Each test asks whether something known before a reward predicts it, so people's choosing by earlier
rewards is no bias.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtri

from bayesrl.data.reading.columns import usual_role
from bayesrl.data.trials import Trials, changes
from bayesrl.stats.dependence import codes_of, surprise

# Rewards count as dependent when a correlation is both beyond chance and large enough to matter.
_MIN_CORRELATION = 0.05
# Missing a drift gives a wrong check, and a false alarm only a weaker one, so its bar is lower.
_Z_DIFFERS, _Z_DRIFTS = 3.5, 2.33
_RECENT = 3
# The same two bars for a factor's levels: a p value, and the share of variance explained.
_P_LEVELS, _MIN_EXPLAINED = 2e-4, 0.01
# Runs of one choice are told apart up to this length; and a pool is large from this size.
_LONGEST_RUN, _FEWEST_IN_POOL = 12, 20
_MOST_LEVELS = 20
# A column records the outcome if its levels tell good from bad this well, whatever the option.
_RECORDS = 0.8
# A column is part of the design if it holds for this many trials at a time, and this share of its
# changes fall where an episode starts or where most people have one.
_SHORTEST_BLOCK, _SCHEDULED = 8, 0.9


def differs_and_drifts(reward: np.ndarray, pool: np.ndarray, own: np.ndarray) -> tuple[bool, bool]:
    """Test whether a pool's rewards differ between its ``own`` parts, and drift within one."""
    order = np.argsort(own, kind="stable")
    surprises, own = surprise(reward, pool)[order], own[order]
    rows, total = np.arange(len(own)), np.cumsum(surprises) - surprises
    count = rows - np.maximum.accumulate(np.where(changes(own), rows, 0))
    before, recent = (
        (total - total[rows - n]) / n.clip(1) for n in (count, count.clip(max=_RECENT))
    )
    # Under drift the last few rewards say more than the mean of all before.
    news = np.where(count > _RECENT, recent - before, 0)
    drifts = all(_predicts(news, y, _Z_DRIFTS) for y in (surprises - before, surprises))
    return _predicts(before * np.sqrt(count), surprises, _Z_DIFFERS), drifts


def follows_choices(trials: Trials, shown: np.ndarray, pool: np.ndarray) -> bool:
    """Test whether a reward depends on how often its option was just chosen, as at a criterion."""
    made = np.flatnonzero(trials.choice >= 0)
    context = codes_of(np.cumsum(trials.new_episode), trials.offered_set)[made]
    made = made[np.argsort(context, kind="stable")]
    starts, place = changes(np.sort(context), trials.choice[made]), np.arange(len(made))
    run = np.zeros(len(trials), np.int64)
    run[made] = place - np.maximum.accumulate(np.where(starts, place, 0))
    large = in_large_pool(pool)
    levels = run[shown].clip(max=_LONGEST_RUN)
    return _explains(levels[large], surprise(trials.reward[shown], pool)[large], known=1)


def in_large_pool(pool: np.ndarray) -> np.ndarray:
    """Mark the rewards whose pool's mean owes little to the luck that led to choosing again."""
    return np.bincount(pool)[pool] >= _FEWEST_IN_POOL


def conditions(trials: Trials) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Give each column that could be a condition, its levels, and whether it was surely planned.

    Any other could have followed from the choices, as "correct" does.
    """
    yield "offered set", trials.offered_set.astype(np.int64), True
    position = np.arange(len(trials)) - trials.bounds[trials.subject_index]
    present, context = (
        np.bincount(position),
        codes_of(np.cumsum(trials.new_episode), trials.offered_set),
    )
    for name, column in trials.table.items():
        role = usual_role(str(name).removeprefix("original_"))
        if role not in (None, "experiment", "phase") or str(name).startswith("reward_"):
            continue
        levels, labels = pd.factorize(column)
        if 1 < len(labels) <= _MOST_LEVELS:
            at = position[changes(levels) & ~trials.new_episode]
            common = np.bincount(at, minlength=len(present))[at] > present[at] / 2
            lasting = len(at) * _SHORTEST_BLOCK <= len(trials)
            # So is one that is fixed for each offer of an episode, such as the right answer.
            fixed = codes_of(context, levels).max() == context.max()
            yield str(name), levels, fixed or (lasting and common.sum() >= _SCHEDULED * len(at))


def splits_pools(reward: np.ndarray, pool: np.ndarray, levels: np.ndarray) -> bool:
    """Test whether the pools' rewards differ between the levels of a condition."""
    return _explains(codes_of(pool, levels), surprise(reward, pool), known=len(np.unique(pool)))


def records_reward(reward: np.ndarray, pool: np.ndarray, levels: np.ndarray) -> bool:
    """Tell whether a column says how the trial turned out, as "won" or "loss" does."""
    side, levels = np.sign(surprise(reward, pool)), codes_of(levels)
    tells_side = abs(np.bincount(levels, side)).sum() >= _RECORDS * abs(side).sum()
    # Its levels may also be bands of the reward, or each stand for one amount.
    in_bands = changes(levels[np.argsort(reward, kind="stable")]).sum() == levels.max() + 1
    return tells_side or in_bands or not surprise(reward, levels).any()


def shares_schedule(trials: Trials, expected: np.ndarray) -> bool:
    """Test whether people who chose an option on the same trial had the same luck with it."""
    shown = ~np.isnan(trials.summarised_reward)
    position = np.arange(len(trials)) - trials.bounds[trials.subject_index]
    cell = codes_of(position, trials.choice)[shown]
    luck = pd.Series((trials.reward - expected)[shown])
    earlier = luck.groupby(cell)
    others = (earlier.cumsum() - luck) / np.sqrt(earlier.cumcount().clip(lower=1))
    return _predicts(others.to_numpy(), luck.to_numpy(), _Z_DIFFERS)


def _predicts(x: np.ndarray, y: np.ndarray, z: float) -> bool:
    total = x @ y
    beyond_chance = total > z * np.linalg.norm(x * y)
    return bool(beyond_chance and total > _MIN_CORRELATION * np.linalg.norm(x) * np.linalg.norm(y))


def _explains(cells: np.ndarray, surprises: np.ndarray, known: int) -> bool:
    """Test whether the surprises' means differ by cell, beyond ``known`` means already taken."""
    sums, squares, counts = (np.bincount(cells, x) for x in (surprises, surprises**2, None))
    freedom, total = np.count_nonzero(counts) - known, squares.sum()
    if freedom < 1 or not total:
        return False
    # Each cell is judged by its own scatter, as stakes may differ.
    statistic = (sums[squares > 0] ** 2 / squares[squares > 0]).sum()
    explained = (sums**2 / counts.clip(1)).sum() / total - freedom / len(cells)
    return bool(statistic > chdtri(freedom, _P_LEVELS) and explained > _MIN_EXPLAINED)
