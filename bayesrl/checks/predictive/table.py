"""Observed against predicted statistics, for everyone, for groups and for each subject."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import batched, chain, pairwise

import numpy as np
import pandas as pd

from bayesrl.checks.predictive.replicates import FreePlay, OneStep
from bayesrl.checks.predictive.splits import By, Groups, splits
from bayesrl.checks.predictive.statistics import KEYS, Behaviour, Play, group_sums, ratio
from bayesrl.data.trials import Trials, changes
from bayesrl.jit import thread_map
from bayesrl.stats.intervals import INTERVAL

type Statistics = Mapping[str, Callable[[pd.DataFrame], float]]

_RESULTS = ["observed", "predicted", "lower", "upper", "z", "misfit"]
# Subjects are measured together up to about this many choices, of all runs. Fewer would leave the
# time to Python, and more would not stay in the processor's cache.
_CHOICES_A_BATCH = 2**17
# Batches whose results are in memory at one time.
_BATCHES = 64


class _Pool:
    """Averages subjects' entries within each unit of one grouping."""

    def __init__(self, behaviour: Behaviour, labels: pd.Series, runs: int) -> None:
        codes, self.labels = pd.factorize(labels, sort=True)
        self.behaviour, n_cells = behaviour, len(behaviour.cells)
        keys = codes[behaviour.subject] * n_cells + behaviour.cell
        keys, self.index = np.unique(keys, return_inverse=True)
        # Subjects without a label make up unit -1.
        self.unit, self.cell = np.divmod(keys, n_cells)
        self.sums, self.counts = np.zeros((2, len(keys), runs))

    def add(self, subjects: range, values: np.ndarray, defined: np.ndarray) -> None:
        found, index = np.unique(self.index[self.behaviour.entries(subjects)], return_inverse=True)
        self.sums[found] += group_sums(index, values, len(found))
        self.counts[found] += group_sums(index, defined, len(found))


class PredictiveTable:
    """Measures each subject's real and replicated choices, and averages over subjects."""

    def __init__(
        self,
        trials: Trials,
        statistics: Statistics,
        by: By,
        expected: np.ndarray | None,
        times: np.ndarray | None = None,
    ) -> None:
        self.trials, self.statistics, self.timed = trials, statistics, times is not None
        self.times = np.full(len(trials), np.nan) if times is None else times
        behaviour = partial(
            Behaviour, trials, statistics, expected, timed=trials.scored if self.timed else None
        )
        groups, within = splits(trials, by)
        # Each part of the rows, with the ways in which its subjects are grouped. The first is all.
        self.parts: list[tuple[Behaviour, np.ndarray | None, Groups]]
        self.parts = [(behaviour(), None, groups)]
        for name, values in within.items():
            for value, rows in values.items():
                everyone = {name: pd.Series(value, range(trials.n_subjects))}
                self.parts.append((behaviour(rows), rows, everyone))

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
        trials, whole, runs = self.trials, self.parts[0][0], 1 + len(effects)
        # Every part has the same cells.
        judged = ~whole.cells["statistic"].isin(unjudged).to_numpy()

        made = trials.choice.astype(np.int16)

        def measure(subjects: range) -> tuple[list[np.ndarray], np.ndarray]:
            plays = [
                source.replicate(s, effects[:, s], np.random.default_rng([seed, s]))
                for s in subjects
            ]
            play = Play(*map(np.concatenate, zip(*plays, strict=True)))
            rows = slice(*trials.bounds[[subjects.start, subjects.stop]])
            real = Play(*(x[rows, None] for x in (made, trials.reward, self.times)))
            pairs = [(real, real), (play, play if isinstance(source, FreePlay) else real)]
            values = [
                np.hstack([self._measure(behaviour, counted, subjects, *pair) for pair in pairs])
                for behaviour, counted, _ in self.parts
            ]
            entries = whole.entries(subjects)
            return values, _summarise(
                values[0], whole.subject[entries], judged[whole.cell[entries]]
            )

        pools = [
            {level: _Pool(behaviour, labels, runs) for level, labels in groups.items()}
            for behaviour, _, groups in self.parts
        ]
        firsts = np.flatnonzero(changes(trials.bounds[:-1] * runs // _CHOICES_A_BATCH)).tolist()
        batches = [range(*ends) for ends in pairwise([*firsts, trials.n_subjects])]
        own = np.empty((len(whole.cell), len(_RESULTS)))
        for some in batched(batches, _BATCHES):
            for subjects, (parts, summary) in zip(
                some, thread_map(measure, some, cores), strict=True
            ):
                own[whole.entries(subjects)] = summary
                for values, by_level in zip(parts, pools, strict=True):
                    # Whoever has no observed value is left out of the prediction too.
                    defined = ~np.isnan(values) & ~np.isnan(values[:, :1])
                    terms = np.where(defined, values, 0), defined.astype(float)
                    for pool in by_level.values():
                        pool.add(subjects, *terms)
        tables = []
        for level, pool in chain(*(by_level.items() for by_level in pools)):
            results = _summarise(ratio(pool.sums, pool.counts), pool.unit, judged[pool.cell])
            rows = self._rows(level, pool.labels[pool.unit], pool.cell, results, pool.counts[:, 0])
            tables.append(rows[pool.unit >= 0])
        units = trials.subjects.astype("str")[whole.subject]
        tables.append(self._rows("subject", units, whole.cell, own, 1))
        table = pd.concat(tables).dropna(subset=["observed", "predicted"], ignore_index=True)
        return table.astype({"misfit": bool, "n_subjects": int})

    def _rows(
        self, level: str, unit: object, cells: np.ndarray, results: np.ndarray, n: object
    ) -> pd.DataFrame:
        keys = {key: self.parts[0][0].cells[key].array.take(cells) for key in KEYS}
        columns = dict(zip(_RESULTS, results.T, strict=True))
        return pd.DataFrame({"level": level, "unit": unit, **keys, **columns, "n_subjects": n})

    def _measure(
        self,
        behaviour: Behaviour,
        counted: np.ndarray | None,
        subjects: range,
        play: Play,
        history: Play,
    ) -> np.ndarray:
        trials, bounds = self.trials, behaviour.bounds
        values = behaviour.measure(subjects, play, history)
        for s in subjects if self.statistics else ():
            rows = np.arange(*trials.bounds[s : s + 2])
            if len(rows := rows if counted is None else rows[counted[rows]]):
                # A user's statistics are each subject's last entries.
                end = bounds[s + 1] - bounds[subjects.start]
                own = Play(*(part[rows - trials.bounds[subjects.start]] for part in play))
                values[end - len(self.statistics) : end] = self._own_statistics(rows, own)
        return values

    def _own_statistics(self, rows: np.ndarray, play: Play) -> np.ndarray:
        trials, table, own = self.trials, self.trials.table.iloc[rows], []
        labels = {"choice": pd.Categorical([pair.action for pair in trials.pairs], trials.actions)}
        if trials.stage.max() > 1:
            labels["state"] = pd.Categorical([pair.state for pair in trials.pairs])
        for choice, reward, time in zip(*(part.T for part in play), strict=True):
            changed = {name: x.take(choice, allow_fill=True) for name, x in labels.items()}
            changed |= {"rt": time} if self.timed else {}
            run = table.assign(**changed, reward=reward)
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
