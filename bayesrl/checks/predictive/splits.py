"""The columns by which a check is split: between subjects, or within them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesrl.data.reading.columns import name_key
from bayesrl.data.trials import Trials
from bayesrl.errors import BayesrlError
from bayesrl.wording import listing, natural_key

ALL = "all"
# A column that varies within subjects may have this many values.
MAX_WITHIN = 24
# Up to this many states are conditions, which are checked one by one unasked.
_FEW_STATES = 8
# What a simulated choice changes cannot say beforehand where it counts.
_FOLLOW_THE_CHOICE = ("choice", "reward", "gain", "loss")

type By = str | Sequence[str] | None
# By column: each subject's label, and each value's rows.
type Groups = dict[str, pd.Series]
type Within = dict[str, dict[str, np.ndarray]]


def condition_column(trials: Trials) -> str | None:
    """Name the column that holds the conditions of a task with states, if there is one."""
    if len(trials.states) == 1 or trials.stage.max() > 1:
        return None
    for name in trials.table:
        if name_key(str(name)) == "setsize" and 1 < trials.table[name].nunique() <= MAX_WITHIN:
            return str(name)
    return "state" if len(trials.states) <= _FEW_STATES else None


def splits(trials: Trials, by: By) -> tuple[Groups, Within]:
    """Sort the columns that were asked for, or the usual ones, by whether subjects keep to one."""
    table, groups, within = trials.table, {ALL: pd.Series(ALL, range(trials.n_subjects))}, {}
    usual = [
        name for name in ("experiment", "group") if name in table and table[name].nunique() > 1
    ]
    asked = usual if by is None else [by] if isinstance(by, str) else list(by)
    condition = condition_column(trials)
    for name in dict.fromkeys([*asked, *([condition] if condition else [])]):
        if name not in table or name in (ALL, "subject", *_FOLLOW_THE_CHOICE):
            others = [x for x in table if x not in ("subject", *_FOLLOW_THE_CHOICE)]
            raise BayesrlError(f"A check cannot be split by {name!r}. Use {listing(others, 30)}.")
        if table[name].groupby(trials.subject_index).nunique(dropna=by is None).max() == 1:
            groups[name] = table[name].groupby(trials.subject_index).first().astype("str")
        elif by is not None or name == condition:
            within[name] = _rows_by_value(trials, name)
    return groups, within


def _rows_by_value(trials: Trials, name: str) -> dict[str, np.ndarray]:
    if name in ("state", "stage") and trials.stage.max() > 1:
        raise BayesrlError(f"A check counts each trial's first choice, so {name} cannot split it.")
    codes, values = pd.factorize(trials.table[name])
    if len(values) > MAX_WITHIN:
        raise BayesrlError(
            f"A check can be split by up to {MAX_WITHIN} values within subjects, but {name!r} has "
            f"{len(values):,}. Put them into bins."
        )
    labels = {str(value).removesuffix(".0"): i for i, value in enumerate(values)}
    return {label: codes == labels[label] for label in sorted(labels, key=natural_key)}
