"""Whether groups of people behave differently, without any model."""

import itertools

import numpy as np
import pandas as pd

from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.trials import Trials
from bayesrl.effects.choice_shares import RESULTS, choice_shares, pair_name, ttest_row
from bayesrl.errors import DataError
from bayesrl.inference.hierarchy.predictors import read_predictor


def group_tests(trials: TrialSource, by: str = "group") -> pd.DataFrame:
    """Compare each two groups' behaviour with two-sample JZS t-tests (Rouder et al. 2009).

    The measures are each person's mean shown reward, how often they repeat their last choice when
    it is on offer again, and their share on each offered pair.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    by : str
        A column with one value for each subject.

    Returns
    -------
    DataFrame
        A row a test: ``measure``; ``group`` and ``other``, with their ``n`` and ``n_other`` people
        and their means, ``mean`` and ``mean_other``; the results of `ttest_bf`; and a ``note``
        saying why, where there is no test.
    """
    trials = read_trials(trials)
    factor = read_predictor(trials, by, "C")
    if factor.within:
        raise DataError(f"{by} changes within subjects, so it does not divide them into groups.")
    level = pd.Series(factor.values[trials.bounds[:-1]], trials.subjects)
    rows = []
    for measure, values in _measures(trials).items():
        groups = {factor.levels[i]: part for i, part in values.dropna().groupby(level)}
        for (name, one), (other, two) in itertools.combinations(groups.items(), 2):
            names = {"measure": measure, "group": name, "other": other}
            sizes = {"n_other": len(two), "mean_other": two.mean()}
            rows.append(names | sizes | ttest_row(one, two))
    columns = ["measure", "group", "other", "n", "n_other", "mean", "mean_other", *RESULTS, "note"]
    return pd.DataFrame(rows, columns=columns)


def _measures(trials: Trials) -> dict[str, pd.Series]:
    subject, last = trials.subjects[trials.subject_index], np.roll(trials.choice, 1)
    on_offer = (trials.offered_options == last[:, None]).any(axis=1) & (last >= 0)
    could_repeat = on_offer & ~trials.new_episode & trials.scored
    repeated = np.where(could_repeat, trials.choice == last, np.nan)
    shares = (
        choice_shares(trials).set_index("subject").groupby(["phase", "first", "second"], sort=False)
    )
    return {
        "mean reward": pd.Series(trials.summarised_reward).groupby(subject).mean(),
        "repeats last choice": pd.Series(repeated).groupby(subject).mean(),
        **{pair_name(*pair): share for pair, share in shares["share"]},
    }
