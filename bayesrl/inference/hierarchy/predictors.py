"""A column of the trial table, checked and coded for use in a formula."""

import difflib
import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from bayesrl.data.trials import Trials
from bayesrl.errors import DataError
from bayesrl.wording import listing, natural_key, suggest

MAX_LEVELS = 40
# So few one-digit numbers are more often codes than amounts, and as a factor they are never wrong.
_MOST_CODES = 5
_NOT_PREDICTORS = {
    "subject": "Every subject already has their own value.",
    "choice": "It is what the model predicts.",
    "reward": "It follows the choice that the model predicts; use it in the learning rule.",
}


@dataclass(frozen=True, eq=False)
class Predictor:
    """A factor or a numeric covariate.

    Attributes
    ----------
    name : str
    values : ndarray
        By trial: an index into `levels`, or the number itself.
    varies : ndarray
        By subject: whether it changes over their trials.
    levels : tuple of str
        Empty for a numeric covariate.
    centre, spread : float
        A numeric covariate's mean and standard deviation.
    partial : bool
        Each level has its own coefficient, drawn from a population of levels.
    remark : str
        How to have it read otherwise.
    caution : str
        A warning, if the way it varies looks like a slip in the data.
    """

    name: str
    values: np.ndarray
    varies: np.ndarray
    levels: tuple[str, ...] = ()
    centre: float = 0.0
    spread: float = 1.0
    partial: bool = False
    remark: str = ""
    caution: str = ""

    @property
    def within(self) -> bool:
        """Whether it varies within any subject."""
        return bool(self.varies.any())

    @cached_property
    def labels(self) -> list[str]:
        """What each column of `code` measures."""
        levels = self.levels
        if not levels:
            return [f"{self.name}: per SD"]
        if self.partial:
            return [f"{self.name}={level}" for level in levels]
        earlier = [levels[0], *(f"mean of {levels[0]} to {level}" for level in levels[1:-1])]
        return [f"{self.name}: {a} - {b}" for a, b in zip(levels[1:], earlier, strict=True)]

    def code(self, values: np.ndarray) -> np.ndarray:
        """Give [value, column], on a scale where a prior treats all levels and units alike.

        A factor's columns are orthogonal and sum to zero, with every two levels at distance 1
        (Rouder, Morey, Speckman & Province 2012).
        """
        if not self.levels:
            return ((values - self.centre) / self.spread)[:, None]
        n = len(self.levels)
        return (np.eye(n) if self.partial else -helmert(n).T / np.sqrt(2))[values]

    def label_of(self, row: int) -> str:
        """Say what it is on one trial."""
        value = self.values[row]
        return f"{self.name}={self.levels[value] if self.levels else format(value, 'g')}"

    def __str__(self) -> str:
        kind = (
            f"a factor with levels {listing(self.levels)}"
            if self.levels
            else f"a number (mean {self.centre:.4g}, SD {self.spread:.4g})"
        )
        count = f"within {self.varies.sum()} of {len(self.varies)}" if self.within else "between"
        return f"{self.name} is read as {kind}, varying {count} subjects. {self.remark}".strip()


def read_predictor(trials: Trials, name: str, call: str = "") -> Predictor:
    """Read a column as a factor (``call="C"``), a number (``"scale"``), or by its values."""
    if name in _NOT_PREDICTORS:
        raise DataError(f"A formula cannot use {name}. {_NOT_PREDICTORS[name]}")
    if name not in trials.table:
        raise DataError(
            f"The data have no column {name!r}. {suggest(name, map(str, trials.table))}"
        )
    predictor = _read(trials, name, call)
    if 0 < predictor.varies.mean() < 0.25:
        who = name_subjects(trials, predictor.varies[trials.subject_index])
        caution = (
            f"{name} changes within {who} and no others, so it is fitted as a within-subject "
            "condition. If it should be constant for each subject, correct the data."
        )
        return replace(predictor, caution=caution)
    return predictor


def _read(trials: Trials, name: str, call: str) -> Predictor:
    column = trials.table[name]
    codes, distinct = _fill_missed(trials, name)
    starts = trials.bounds[:-1]
    varies = np.minimum.reduceat(codes, starts) < np.maximum.reduceat(codes, starts)
    numeric = column.dtype.kind in "iuf"
    if column.dtype.kind in "mMc" or (call == "scale" and not numeric):
        _check_text(trials, name, codes, list(map(str, distinct)))
        raise DataError(f"{name} holds {column.dtype} values. Convert it to numbers or to labels.")
    if len(distinct) < 2:
        raise DataError(
            f"{name} is {distinct[0]} for every subject and choice, so it can have no effect. "
            "Leave it out."
        )
    remark = ""
    if numeric and call != "C" and name != "experiment":
        like_codes = len(distinct) <= _MOST_CODES and distinct.isin(range(10)).all()
        if call == "scale" or not (len(distinct) == 2 or like_codes):
            return _covariate(trials, name, distinct.to_numpy(float)[codes], varies)
        remark = f"For a slope, write scale({name})."
    labels = [str(value).removesuffix(".0") if numeric else str(value) for value in distinct]
    if not (numeric or call or name == "experiment"):
        _check_text(trials, name, codes, labels)
    order = _level_order(column, distinct, labels)
    levels = tuple(labels[i] for i in order)
    return Predictor(name, np.argsort(order)[codes], varies, levels, remark=remark)


def counted(trials: Trials) -> np.ndarray:
    """Mark the trials that have a choice, and all trials of a subject who made none."""
    return (trials.choice >= 0) | (trials.n_choices == 0)[trials.subject_index]


def name_subjects(trials: Trials, rows: np.ndarray) -> str:
    """Name the subjects who have any of the marked rows."""
    subjects = trials.subjects[np.unique(trials.subject_index[rows])]
    return f"subject{('s' if len(subjects) > 1 else '')} {listing(list(subjects))}"


def _fill_missed(trials: Trials, name: str) -> tuple[np.ndarray, pd.Index]:
    """Factorise a column. A missed trial adds no level, and if blank takes a neighbour's."""
    column, needed = trials.table[name], counted(trials)
    distinct = pd.Index(column[needed].dropna().unique().tolist())
    distinct = distinct[[v not in (np.inf, -np.inf) and bool(str(v).strip()) for v in distinct]]
    codes = pd.Series(distinct.get_indexer(column.to_numpy(object))).where(lambda c: c >= 0)
    blank = codes.isna().to_numpy()
    # Nor does a missed trial alone make a column vary within a subject.
    changing = codes[needed].groupby(trials.subject_index[needed]).nunique().gt(1).any()
    codes = codes.where(needed | changing).groupby(trials.subject_index).ffill()
    codes = codes.groupby(trials.subject_index).bfill()
    if (blank := blank & (trials.choice >= 0) | codes.isna().to_numpy()).any():
        raise DataError(
            f"{name} is blank or infinite on {blank.sum():,} trials of "
            f"{name_subjects(trials, blank)}. Fill it in, or leave them out with trials.select."
        )
    return codes.to_numpy(np.int64), distinct


def _covariate(trials: Trials, name: str, values: np.ndarray, varies: np.ndarray) -> Predictor:
    sample = values[counted(trials)] if varies.any() else values[trials.bounds[:-1]]
    size = np.abs(sample).max()  # so that no square overflows or vanishes
    centre, spread = size * (sample / size).mean(), size * (sample / size).std(ddof=1)
    return Predictor(name, values, varies, centre=float(centre), spread=float(spread))


def _check_text(trials: Trials, name: str, codes: np.ndarray, labels: list[str]) -> None:
    """Refuse text that is probably a slip, and would otherwise become a level of its own."""
    is_number = pd.to_numeric(pd.Series(labels), errors="coerce").notna().to_numpy()
    if is_number.sum() > max(_MOST_CODES, len(labels) / 2) and not is_number.all():
        odd = [repr(label) for label, ok in zip(labels, is_number, strict=True) if not ok]
        raise DataError(
            f"{name} holds numbers, but also {listing(odd)} for "
            f"{name_subjects(trials, ~is_number[codes])}. Correct it, or write C({name}) if these "
            "are all labels."
        )
    if len(labels) > MAX_LEVELS:
        return
    holders = pd.Series(trials.subject_index).groupby(codes).nunique().to_numpy()
    plain = [label.strip().casefold() for label in labels]
    for i in np.argsort(holders):
        for j in np.flatnonzero(holders >= holders[i]):
            alike = difflib.SequenceMatcher(None, plain[i], plain[j]).ratio() > 0.82
            numbered = re.findall(r"\d+", plain[i]) != re.findall(r"\d+", plain[j])
            lone = holders[i] == 1 < holders[j] and alike and not numbered
            if i != j and (plain[i] == plain[j] or lone):
                raise DataError(
                    f"{name} is {labels[i]!r} for {name_subjects(trials, codes == i)}, which looks "
                    f"like a misspelling of {labels[j]!r}. Correct it, or write C({name}) if they "
                    "are different levels."
                )


def _level_order(column: pd.Series, distinct: pd.Index, labels: list[str]) -> list[int]:
    """Order levels as a categorical column declares them, and otherwise naturally."""
    name = column.name
    if len(labels) > MAX_LEVELS:
        raise DataError(
            f"{name} has {len(labels):,} levels ({listing(labels, 5)}); the limit for a factor is "
            f"{MAX_LEVELS}. Merge levels, or give it as numbers."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        order = distinct.get_indexer(column.cat.categories)
        if len(unused := column.cat.categories[order < 0]):
            raise DataError(
                f"No subject made a choice where {name} is {listing(list(map(repr, unused)))}. "
                "Check the labels, or drop the level with .cat.remove_unused_categories()."
            )
        return list(order)
    if column.dtype.kind in "iuf":
        return list(distinct.argsort())
    return sorted(range(len(labels)), key=lambda i: natural_key(labels[i]))
