"""Observed against predicted statistics, for everyone, for groups and for each subject."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from bayesrl.checks.predictive.replicates import FreePlay, OneStep, observed_play
from bayesrl.checks.predictive.statistics import KEYS, Behaviour, Play
from bayesrl.data.trials import Trials
from bayesrl.errors import BayesrlError
from bayesrl.jit import thread_map
from bayesrl.stats.intervals import INTERVAL
from bayesrl.wording import listing

type Statistics = Mapping[str, Callable[[pd.DataFrame], float]]

ALL = "all"
_RESULTS = ["observed", "predicted", "lower", "upper", "z", "misfit"]
# Subjects whose replicates are in memory at one time.
_BATCH = 64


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


class PredictiveTable:
    """Measures each subject's real and replicated choices, and averages over subjects."""

    def __init__(
        self, trials: Trials, statistics: Statistics, groups: dict[str, pd.Series]
    ) -> None:
        self.trials, self.statistics, self.behaviour = trials, statistics, Behaviour(trials)
        own = pd.DataFrame([(name, "", "", "", 0) for name in statistics], columns=KEYS)
        self.cells = pd.concat([self.behaviour.cells, own][: 1 + len(own)], ignore_index=True)
        self.groups = {level: pd.factorize(labels, sort=True) for level, labels in groups.items()}

    def fill(
        self, source: FreePlay | OneStep, effects: np.ndarray, seed: int, cores: int | None
    ) -> pd.DataFrame:
        """Replicate every subject at ``effects[draw, subject]``, and give the table."""

        def measure(s: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            replicates = source.replicate(s, effects[:, s], np.random.default_rng([seed, s]))
            real = observed_play(self.trials, s)
            cells, observed = self._measure(s, real, real)
            values = np.hstack([observed, self._measure(s, *replicates)[1]])
            return cells, values, _summarise(values)

        totals = {
            level: np.zeros((2, len(labels), len(self.cells), 1 + len(effects)))
            for level, (_, labels) in self.groups.items()
        }
        own, subjects = [], range(self.trials.n_subjects)
        for first in subjects[::_BATCH]:
            found = thread_map(measure, subjects[first : first + _BATCH], cores)
            for s, (cells, values, summary) in enumerate(found, start=first):
                # Whoever has no observed value is left out of the prediction too.
                defined = ~np.isnan(values) & ~np.isnan(values[:, :1])
                for level, (codes, _) in self.groups.items():
                    if codes[s] >= 0:
                        totals[level][0, codes[s], cells] += np.where(defined, values, 0)
                        totals[level][1, codes[s], cells] += defined
                own.append((cells, summary))
        parts = [
            self._rows(level, label, np.arange(len(self.cells)), _average(*total), total[1, :, 0])
            for level, (_, labels) in self.groups.items()
            for label, total in zip(labels, totals[level].swapaxes(0, 1), strict=True)
        ]
        units = self.trials.subjects.astype("str").repeat([len(cells) for cells, _ in own])
        cells, summaries = map(np.concatenate, zip(*own, strict=True))
        parts.append(self._rows("subject", units, cells, summaries, 1))
        table = pd.concat(parts).dropna(subset=["observed", "predicted"], ignore_index=True)
        return table.astype({"misfit": bool, "n_subjects": int})

    def _rows(
        self, level: str, unit: object, cells: np.ndarray, results: np.ndarray, n: object
    ) -> pd.DataFrame:
        keys = {key: self.cells[key].array.take(cells) for key in KEYS}
        columns = dict(zip(_RESULTS, results.T, strict=True))
        return pd.DataFrame({"level": level, "unit": unit, **keys, **columns, "n_subjects": n})

    def _measure(self, s: int, play: Play, history: Play) -> tuple[np.ndarray, np.ndarray]:
        cells, values = self.behaviour.measure(s, play, history)
        if not self.statistics:
            return cells, values
        trials = self.trials
        table = trials.table.iloc[trials.rows(s)]
        dtype, own = pd.CategoricalDtype(trials.options), []
        for choice, reward in zip(play.choice.T, play.reward.T, strict=True):
            run = table.assign(choice=pd.Categorical.from_codes(choice, dtype=dtype), reward=reward)
            own.append([float(function(run)) for function in self.statistics.values()])
        extra = np.arange(len(self.behaviour.cells), len(self.cells))
        return np.append(cells, extra), np.vstack([values, np.transpose(own)])


def _average(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return _summarise(sums / np.where(counts > 0, counts, np.nan))


def _summarise(values: np.ndarray) -> np.ndarray:
    """Give `_RESULTS` for [statistic, run], whose first run is the observed one.

    A statistic is a misfit if it is further out, in SDs, than the furthest of all the statistics
    is in 95% of the replicates. So many statistics raise no more false alarms than one.
    """
    defined, ordered = ~np.isnan(values), np.sort(values[:, 1:], axis=1)
    n = defined[:, 1:].sum(axis=1)
    predicted = np.nansum(ordered, axis=1) / np.where(n > 0, n, np.nan)
    tail = np.maximum((n + 1) * (1 - INTERVAL) / 2, 1).astype(int) - 1
    lower, upper = (ordered[np.arange(len(n)), i] for i in (tail, n - 1 - tail))
    deviation = np.where(defined, values - predicted[:, None], 0)
    deviation[n == 0] = 0
    # The observed run counts like a replicate, so a statistic that barely varies cannot explode.
    z = deviation / (np.sqrt((deviation**2).sum(axis=1) / (n + 1)) + 1e-9)[:, None]
    furthest = np.sort(abs(z[:, 1:]).max(axis=0))
    misfit = abs(z[:, 0]) > furthest[int(INTERVAL * len(furthest))]
    return np.column_stack([values[:, 0], predicted, lower, upper, z[:, 0], misfit])
