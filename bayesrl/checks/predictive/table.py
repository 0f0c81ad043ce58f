"""Observed against predicted statistics, for everyone, for groups and for each subject."""

from collections.abc import Callable, Mapping, Sequence
from itertools import batched, pairwise

import numpy as np
import pandas as pd

from bayesrl.checks.predictive.replicates import FreePlay, OneStep
from bayesrl.checks.predictive.statistics import KEYS, Behaviour, Play, group_sums, ratio
from bayesrl.data.trials import Trials, changes
from bayesrl.errors import BayesrlError
from bayesrl.jit import thread_map
from bayesrl.stats.intervals import INTERVAL
from bayesrl.wording import listing

type Statistics = Mapping[str, Callable[[pd.DataFrame], float]]

ALL = "all"
_RESULTS = ["observed", "predicted", "lower", "upper", "z", "misfit"]
# Subjects are measured together up to about this many choices, of all runs. Fewer would leave the
# time to Python, and more would not stay in the processor's cache.
_CHOICES_A_BATCH = 2**17
# Batches whose results are in memory at one time.
_BATCHES = 64


def subject_groups(trials: Trials, by: str | Sequence[str] | None) -> dict[str, pd.Series]:
    """Give each subject's label under each way of grouping them."""
    table, groups = trials.table, {ALL: pd.Series(ALL, range(trials.n_subjects))}
    for name in ("experiment", "group") if by is None else [by] if isinstance(by, str) else by:
        n_values = table[name].groupby(trials.subject_index).nunique() if name in table else None
        if n_values is not None and n_values.max() == 1 and name not in (ALL, "subject"):
            if by is not None or table[name].nunique() > 1:
                groups[name] = table[name].groupby(trials.subject_index).first().astype("str")
        elif by is not None:
            raise BayesrlError(
                f"by={name!r} must name a column with one value for each subject. The columns are "
                f"{listing(list(table.columns), 30)}."
            )
    return groups


class _Pool:
    """Averages subjects' entries within each unit of one grouping."""

    def __init__(self, behaviour: Behaviour, labels: pd.Series, runs: int) -> None:
        codes, self.labels = pd.factorize(labels, sort=True)
        n_cells = len(behaviour.cells)
        keys = codes[behaviour.subject] * n_cells + behaviour.cell
        keys, self.index = np.unique(keys, return_inverse=True)
        # Subjects without a label make up unit -1.
        self.unit, self.cell = np.divmod(keys, n_cells)
        self.sums, self.counts = np.zeros((2, len(keys), runs))

    def add(self, entries: slice, values: np.ndarray, defined: np.ndarray) -> None:
        found, index = np.unique(self.index[entries], return_inverse=True)
        self.sums[found] += group_sums(index, values, len(found))
        self.counts[found] += group_sums(index, defined, len(found))


class PredictiveTable:
    """Measures each subject's real and replicated choices, and averages over subjects."""

    def __init__(
        self, trials: Trials, statistics: Statistics, groups: dict[str, pd.Series]
    ) -> None:
        self.trials, self.statistics, self.groups = trials, statistics, groups
        self.behaviour = Behaviour(trials, statistics)

    def fill(
        self,
        source: FreePlay | OneStep,
        effects: np.ndarray,
        seed: int,
        cores: int | None,
        unjudged: Sequence[str] = (),
    ) -> pd.DataFrame:
        """Replicate every subject at ``effects[draw, subject]``, and give the table.

        The ``unjudged`` statistics are tabulated, and are never a misfit.
        """
        judged = ~self.behaviour.cells["statistic"].isin(unjudged).to_numpy()
        trials, behaviour, runs = self.trials, self.behaviour, 1 + len(effects)

        def measure(subjects: range) -> tuple[slice, np.ndarray, np.ndarray]:
            plays = [
                source.replicate(s, effects[:, s], np.random.default_rng([seed, s]))
                for s in subjects
            ]
            play = Play(*map(np.concatenate, zip(*plays, strict=True)))
            rows = slice(*trials.bounds[[subjects.start, subjects.stop]])
            real = Play(trials.choice[rows, None].astype(np.int16), trials.reward[rows, None])
            history = play if isinstance(source, FreePlay) else real
            observed = self._measure(subjects, real, real)
            values = np.hstack([observed, self._measure(subjects, play, history)])
            entries = slice(*behaviour.bounds[[subjects.start, subjects.stop]])
            return (
                entries,
                values,
                _summarise(values, behaviour.subject[entries], judged[behaviour.cell[entries]]),
            )

        pools = {level: _Pool(behaviour, labels, runs) for level, labels in self.groups.items()}
        firsts = np.flatnonzero(changes(trials.bounds[:-1] * runs // _CHOICES_A_BATCH)).tolist()
        batches = [range(*ends) for ends in pairwise([*firsts, trials.n_subjects])]
        own = np.empty((len(behaviour.cell), len(_RESULTS)))
        for some in batched(batches, _BATCHES):
            for entries, values, summary in thread_map(measure, some, cores):
                own[entries] = summary
                # Whoever has no observed value is left out of the prediction too.
                defined = ~np.isnan(values) & ~np.isnan(values[:, :1])
                terms = np.where(defined, values, 0), defined.astype(float)
                for pool in pools.values():
                    pool.add(entries, *terms)
        parts = []
        for level, pool in pools.items():
            results = _summarise(ratio(pool.sums, pool.counts), pool.unit, judged[pool.cell])
            rows = self._rows(level, pool.labels[pool.unit], pool.cell, results, pool.counts[:, 0])
            parts.append(rows[pool.unit >= 0])
        units = trials.subjects.astype("str")[behaviour.subject]
        parts.append(self._rows("subject", units, behaviour.cell, own, 1))
        table = pd.concat(parts).dropna(subset=["observed", "predicted"], ignore_index=True)
        return table.astype({"misfit": bool, "n_subjects": int})

    def _rows(
        self, level: str, unit: object, cells: np.ndarray, results: np.ndarray, n: object
    ) -> pd.DataFrame:
        keys = {key: self.behaviour.cells[key].array.take(cells) for key in KEYS}
        columns = dict(zip(_RESULTS, results.T, strict=True))
        return pd.DataFrame({"level": level, "unit": unit, **keys, **columns, "n_subjects": n})

    def _measure(self, subjects: range, play: Play, history: Play) -> np.ndarray:
        trials, bounds = self.trials, self.behaviour.bounds
        values = self.behaviour.measure(subjects, play, history)
        for s in subjects if self.statistics else ():
            start, stop = trials.bounds[s : s + 2] - trials.bounds[subjects.start]
            # A user's statistics are each subject's last entries.
            end = bounds[s + 1] - bounds[subjects.start]
            own = Play(play.choice[start:stop], play.reward[start:stop])
            values[end - len(self.statistics) : end] = self._own_statistics(s, own)
        return values

    def _own_statistics(self, subject: int, play: Play) -> np.ndarray:
        table = self.trials.table.iloc[self.trials.rows(subject)]
        dtype, own = pd.CategoricalDtype(self.trials.options), []
        for choice, reward in zip(play.choice.T, play.reward.T, strict=True):
            run = table.assign(choice=pd.Categorical.from_codes(choice, dtype=dtype), reward=reward)
            own.append([float(function(run)) for function in self.statistics.values()])
        return np.transpose(own)


def _summarise(values: np.ndarray, unit: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """Give `_RESULTS` for [statistic, run], whose first run is the observed one.

    A statistic is a misfit if it is further out, in SDs, than the furthest of its unit's statistics
    is in 95% of the replicates. So many statistics raise no more false alarms than one.
    """
    undefined, ordered = np.isnan(values), np.sort(values[:, 1:], axis=1)
    n = ordered.shape[1] - undefined[:, 1:].sum(axis=1)
    predicted = ratio(np.nansum(ordered, axis=1), n)
    tail = np.maximum((n + 1) * (1 - INTERVAL) / 2, 1).astype(int) - 1
    lower, upper = (ordered[np.arange(len(n)), i] for i in (tail, n - 1 - tail))
    z = values - predicted[:, None]
    z[undefined], z[n == 0] = 0, 0
    # The observed run counts like a replicate, so a statistic that barely varies cannot explode.
    z /= (np.sqrt((z**2).sum(axis=1) / (n + 1)) + 1e-9)[:, None]
    firsts, distance = changes(unit), abs(z) * judged[:, None]
    furthest = np.sort(np.maximum.reduceat(distance[:, 1:], np.flatnonzero(firsts)), axis=1)
    limit = furthest[np.cumsum(firsts) - 1, int(INTERVAL * furthest.shape[1])]
    return np.column_stack([values[:, 0], predicted, lower, upper, z[:, 0], distance[:, 0] > limit])
