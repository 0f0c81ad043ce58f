"""Response times: their column, their unit, and the times that are refused."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from bayesrl.data.trials import Trials
from bayesrl.errors import DataError
from bayesrl.wording import listing

type TimeUnit = Literal["s", "ms"]

PER_SECOND = {"s": 1, "ms": 1000}
_BLANK = "leave such times blank to score their choices alone"
# The medians that show each unit.
_EVIDENT: dict[TimeUnit, tuple[float, float]] = {"s": (0.05, 20.0), "ms": (100.0, 20_000.0)}
# No person gives this many responses in just the same time.
_TOO_REGULAR = 10
_NAME = re.compile(r"(rt|reactiontime|responsetime|latency)(s|secs?|seconds|ms|msecs?)?")
_THOUSANDS = r"[1-9]\d{0,2}[.,]\d{3}"


def time_names(names: Iterable[object]) -> list[str]:
    """Keep the names that response times usually have."""
    return [str(x) for x in names if _NAME.fullmatch(re.sub(r"[\W_]", "", str(x).lower()))]


def time_column(trials: Trials) -> str | None:
    """Name the column that holds response times, if there is one."""
    if "rt" in trials.table:
        return "rt"
    if len(found := time_names(trials.table)) > 1:
        raise DataError(
            f"The columns {listing(found)} could each be the response time. Say which, as in "
            f'columns.rt = "{found[0]}".'
        )
    return found[0] if found else None


def recorded_times(trials: Trials) -> np.ndarray:
    """Give each scored choice's time in the file's unit; NaN if it is blank, or not scored."""
    if (name := time_column(trials)) is None:
        return np.full(len(trials), np.nan)
    column = trials.table[name]
    if column.dtype.kind not in "iuf" and (text := column.astype("str")).str.isdecimal().any():
        unclear = trials.scored & text.str.fullmatch(_THOUSANDS).to_numpy(bool)
        fix = 'Read the file with decimal = "." or decimal = ","'
        _refuse(trials, unclear, "could be a fraction or thousands", fix)
    numbers = column if column.dtype.kind in "iuf" else column.astype(object)
    times = pd.to_numeric(numbers, errors="coerce").to_numpy(float, na_value=np.nan)
    bad = trials.scored & column.notna().to_numpy() & ~((times >= 0) & (times < np.inf))
    _refuse(trials, bad, "is no response time", f"Correct it, or {_BLANK}")
    return _measured(trials, np.where(trials.scored, times, np.nan))


def check_has_times(trials: Trials, model: str) -> None:
    """Refuse trials without any response time."""
    if np.isnan(recorded_times(trials)).all():
        raise DataError(
            f"{model} models response times, and these trials have none. Name their column rt, "
            'or say which it is, as in columns.rt = "key_resp.rt".'
        )


def evident_unit(trials: Trials) -> TimeUnit:
    """Tell seconds from milliseconds by the median times, or else ask."""
    times, name = pd.Series(recorded_times(trials)), time_column(trials)
    ask = 'State the model\'s time_unit as "s" or "ms" (--time-unit).'
    median, own = times.median(), times.groupby(trials.subject_index).median()
    shown = {unit: own.between(*ends) for unit, ends in _EVIDENT.items()}
    if shown["s"].any() and shown["ms"].any():
        first, second = (trials.subjects[marked.argmax()] for marked in shown.values())
        raise DataError(
            f"{name} seems to be in seconds for subject {first}, and in milliseconds for subject "
            f"{second}. Convert one to the other. If the times are right as they are: {ask}"
        )
    for unit, (low, high) in _EVIDENT.items():
        if low <= median <= high:
            return unit
    raise DataError(f"The median of {name} is {median:g}, so its unit is not evident. {ask}")


def times_in_seconds(trials: Trials, unit: str, deadline: float | None) -> np.ndarray:
    """Give `recorded_times` in seconds, and refuse any that cannot be true."""
    times = recorded_times(trials) / PER_SECOND[unit]
    if deadline is not None:
        problem = f"is past the deadline of {deadline:g} s"
        _refuse(trials, times > deadline, problem, f"Raise the deadline, or {_BLANK}")
    later = ~np.isnan(times) & (trials.stage > 1)
    if later.sum() > 1 and (times == np.roll(times, 1))[later].all():
        fix = "Give each stage its own, as in the columns rt1 and rt2, and no column rt"
        _refuse(trials, later, "is the time of the first stage too", fix)
    return times


def _measured(trials: Trials, times: np.ndarray) -> np.ndarray:
    """Blank what software writes for no key press: 0, or one time on all an action's trials."""
    times = np.where(times == 0, np.nan, times)
    actions = pd.Series(times).groupby(action_of(trials)[trials.choice])
    alike = (actions.transform("nunique") == 1) & (actions.transform("count") >= _TOO_REGULAR)
    return np.where(alike & (actions.nunique() > 1).any(), np.nan, times)


def action_of(trials: Trials) -> np.ndarray:
    """Give each option's index into the actions."""
    return pd.Index(trials.actions).get_indexer([pair.action for pair in trials.pairs])


def longest_times(trials: Trials, times: np.ndarray) -> np.ndarray:
    """Give each row its subject's longest time, or NaN if they have none."""
    return np.fmax.reduceat(times, trials.bounds[:-1])[trials.subject_index]


def without_times(trials: Trials) -> Trials:
    """Copy with every time blank, so that a model scores the choices alone."""
    return trials.with_columns(rt=np.full(len(trials), np.nan))


def _refuse(trials: Trials, bad: np.ndarray, problem: str, fix: str) -> None:
    if bad.any():
        row, name = int(bad.argmax()), time_column(trials)
        others = f" There are {bad.sum():,} such rows." if bad.sum() > 1 else ""
        raise DataError(
            f"On row {trials.table.index[row] + 1} of the data (subject "
            f"{trials.subjects[trials.subject_index[row]]}), {name} is "
            f"{str(trials.table[name].iloc[row])!r}, which {problem}.{others} {fix}."
        )
