"""Comparing fits by how well they would predict a new subject or a new trial."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayesrl.data.response_times import times_in_seconds
from bayesrl.engine.facts import columns_read
from bayesrl.errors import BayesrlError, BayesrlWarning, ConvergenceWarning
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.results.new_subjects import NewSubjects
from bayesrl.jit import thread_map
from bayesrl.progress import substep
from bayesrl.stats.elpd import good_k, partial_elpd, pointwise_elpd
from bayesrl.stats.model_selection import group_model_selection

type Unit = Literal["subject", "trial"]

MAX_INTEGRATION_ERROR = 0.1
MAX_REFITS = 10
# With a larger error, a refit's draws hardly overlap the full fit's.
_USABLE_ERROR = 0.5
# Reweighting flatters those who influence the fit, by the fall in their score when they are left
# out: from the first of these if their Pareto k is above 1/2, and otherwise, as k is noisy, the
# second.
_MOST_INFLUENCE, _HEAVY_K = (0.5, 1.0), 0.5
# Choices without their times get fewer, as their probability may take an integral.
_TRIAL_DRAWS, _CHOICE_DRAWS = 2000, 200
_EQUAL_WEIGHTS = 1e-3
_scored: WeakKeyDictionary[Fit, dict[tuple[str, bool], pd.DataFrame]] = WeakKeyDictionary()


def elpd(fit: Fit, unit: Unit = "subject", *, times: bool = True) -> pd.DataFrame:
    """Score how well a fit predicts each subject or trial when that one is left out.

    Parameters
    ----------
    fit : Fit
    unit : {"subject", "trial"}
        See `compare`.
    times : bool
        For a model of response times: False scores the choices alone, with their times left out
        too.

    Returns
    -------
    DataFrame
        A row a subject, or a row a choice under its position in the input: ``loo`` (PSIS-LOO;
        Vehtari, Gelman & Gabry 2017), ``waic``, ``lppd`` (without leaving out), ``pareto_k``
        (0 where the importance weights are practically equal), ``refitted``,
        ``reliable`` and ``integration_error``. Up to 10 subjects who influence the fit too much to
        be reweighted are scored by fitting again without them.
    """
    if unit not in ("subject", "trial"):
        raise BayesrlError(f"unit must be 'subject' or 'trial', not {unit!r}.")
    scores = _scored.setdefault(fit, {})
    alone = fit.model.timed and not times
    if (unit, alone) not in scores:
        by_unit = subject_scores if unit == "subject" else _by_trial
        scores[unit, alone] = _choices_alone(fit, unit) if alone else by_unit(fit)
    return scores[unit, alone].copy()


def _choices_alone(fit: Fit, unit: Unit) -> pd.DataFrame:
    if unit == "subject":
        subjects = fit.new_subjects
        table, found = _judge(subjects.reweighted(), subjects.n_draws), subjects.choices_alone()
    else:
        whole, part = (x.likelihood() for x in (fit.hierarchy, fit.hierarchy.choices_alone()))
        effects = fit.assigned(_CHOICE_DRAWS)
        scores = thread_map(
            lambda s: partial_elpd(*(x.pointwise(s, effects[:, s]) for x in (whole, part))),
            range(fit.trials.n_subjects),
            fit.settings.cores,
        )
        table, found = elpd(fit, unit), tuple(np.hstack(scores)[:, fit.trials.scored])
    return table.assign(
        **dict(zip(("loo", "waic", "lppd", "integration_error"), found, strict=True))
    )


def share_times(fits: Collection[Fit]) -> bool:
    """Tell whether all the fits model the same response times, so that those can be scored."""
    if not all(fit.model.timed for fit in fits):
        return False
    units = [str(fit.model.components[0].time_unit) for fit in fits]
    times = [
        times_in_seconds(fit.trials, unit, None) for fit, unit in zip(fits, units, strict=True)
    ]
    return all(np.allclose(own, times[0], equal_nan=True) for own in times)


def subject_scores(fit: Fit, effort: int = 1) -> pd.DataFrame:
    """Give `elpd` by subject; see `NewSubjects` for ``effort``."""
    subjects = fit.new_subjects if effort == 1 else NewSubjects(fit, effort)
    table = _judge(subjects.reweighted(), subjects.n_draws)
    influence = table["lppd"] - table["loo"]
    doubtful = ~table["reliable"] | (
        influence > np.where(table["pareto_k"] > _HEAVY_K, *_MOST_INFLUENCE)
    )
    # A fit that did not converge has no score worth refining.
    for label in influence[doubtful & fit.converged].nlargest(MAX_REFITS).index:
        with substep("fitting again without one"):
            score, error = subjects.refitted(table.index.get_loc(label))
        columns = ["loo", "integration_error", "refitted", "reliable"]
        table.loc[label, columns] = [score, error, True, error <= _USABLE_ERROR]
    return table


def _by_trial(fit: Fit) -> pd.DataFrame:
    likelihood, effects = fit.hierarchy.likelihood(), fit.assigned(_TRIAL_DRAWS)
    scores = thread_map(
        lambda s: pointwise_elpd(np.ascontiguousarray(likelihood.pointwise(s, effects[:, s]))),
        range(fit.trials.n_subjects),
        fit.settings.cores,
    )
    columns = dict(zip(scores[0]._fields, np.hstack(scores), strict=True))
    table = pd.DataFrame(columns, fit.trials.table.index)[fit.trials.scored]
    return _judge(table.assign(integration_error=0.0), len(effects))


def _judge(table: pd.DataFrame, n_draws: int) -> pd.DataFrame:
    # k ignores scale, so it raises false alarms on near-certain choices, whose weights are equal
    # for every purpose. lppd - waic is the variance of the log weights.
    k = table["pareto_k"].mask(table["lppd"] - table["waic"] < _EQUAL_WEIGHTS, 0.0)
    return table.assign(pareto_k=k, refitted=False, reliable=k <= good_k(n_draws))


def compare(
    fits: Mapping[str, Fit] | Sequence[Fit], unit: Unit = "subject", *, times: bool = True
) -> pd.DataFrame:
    """Rank fits of the same choices by expected log predictive density (elpd).

    Parameters
    ----------
    fits : dict of str to Fit, or list of Fit
    unit : {"subject", "trial"}
        ``"subject"`` predicts a new person from the group alone, with their parameters integrated
        out. ``"trial"`` predicts one more choice of a person whose other choices are known.
    times : bool
        Response times are scored only if every fit models the same ones. False scores the choices
        alone even then.

    Returns
    -------
    DataFrame
        A row a fit, the best first.

        - ``elpd``, ``se``, ``p``: PSIS-LOO, its standard error and effective parameters.
        - ``elpd_diff``, ``dse``: the difference from the best, and its standard error.
        - ``elpd_waic``, ``se_waic``, ``p_waic``, ``waic_diff``, ``waic_dse``: the same by WAIC.
        - ``max_k``, ``n_high_k``: the highest Pareto k, and the count of scores that it leaves
          unreliable; see `elpd`.
        - ``integration_error``: the standard error that integration adds to ``elpd``.
        - ``converged``.
        - ``scored``, if any fit models response times: "choices and times", or "choices alone".
        - ``frequency``, ``protected_exceedance``, for more than two fits compared by subject: each
          model's expected share of the population, and the probability that it is the most common
          (Stephan et al. 2009; Rigoux et al. 2014), with each subject's score as their evidence.
          Near-identical models split their subjects, and the lead of one over the other is
          overstated: read that from ``elpd_diff``.

    Raises
    ------
    BayesrlError
        If the fits are of different choices. Their rewards may differ.
    """
    named = name_fits(fits)
    times = times and share_times(named.values())
    scores = {name: elpd(fit, unit, times=times) for name, fit in named.items()}
    if unit == "trial":
        # The same trials may have come from files with their rows in another order.
        scores = {name: score.reset_index(drop=True) for name, score in scores.items()}
    order = sorted(scores, key=lambda name: -scores[name]["loo"].sum())
    rows = [_row(scores[name], scores[order[0]]) for name in order]
    table = pd.DataFrame(rows, pd.Index(order, name="model"))
    table.insert(0, "rank", range(len(table)))
    table["converged"] = [named[name].converged for name in order]
    if any(fit.model.timed for fit in named.values()):
        table["scored"] = "choices and times" if times else "choices alone"
    if unit == "subject" and len(order) > 2:
        selection = group_model_selection(np.column_stack([scores[name]["loo"] for name in order]))
        table["frequency"] = selection.frequency
        table["protected_exceedance"] = selection.protected_exceedance
    table.attrs["unit"] = unit
    for name, score in scores.items():
        if not named[name].converged:
            warnings.warn(f"{name}: {named[name].convergence}", ConvergenceWarning, stacklevel=2)
        if (rough := (score["integration_error"] > MAX_INTEGRATION_ERROR).sum()) > 0:
            message = f"{name}: the integration error is above {MAX_INTEGRATION_ERROR} for {rough}"
            warnings.warn(f"{message} subjects; see bayesrl.elpd.", BayesrlWarning, stacklevel=2)
    return table


def name_fits(fits: Mapping[str, Fit] | Sequence[Fit]) -> dict[str, Fit]:
    """Key fits by name, and refuse any that cannot be compared."""
    listed = list(fits.values()) if isinstance(fits, Mapping) else fits
    if not (isinstance(listed, Sequence) and listed and all(isinstance(f, Fit) for f in listed)):
        raise BayesrlError("Give fits to compare, as in {'delta': fit_a, 'decay': fit_b}.")
    named = dict(fits) if isinstance(fits, Mapping) else {fit.model.name: fit for fit in fits}
    if len(named) < len(listed):
        raise BayesrlError("Two of the fits have the same model name. Give them as a dict.")
    first = next(iter(named))
    for name, fit in named.items():
        if not fit.trials.same_choices(named[first].trials):
            raise BayesrlError(
                f"{first} and {name} were fitted to different data, so their scores cannot be "
                "compared: the subjects, their choices or the trials that are scored differ. Fit "
                "both to the same choices, in the same order."
            )
    for column in {x for fit in named.values() for x in columns_read(fit.model, fit.trials)}:
        tables = [fit.trials.table for fit in named.values() if column in fit.trials.table]
        if len({tuple(table[column].astype("str").fillna("")) for table in tables}) > 1:
            raise BayesrlError(
                f"These fits differ in the column {column}, which a model reads, so their scores "
                "cannot be compared. Fit them to the same trials."
            )
    return named


def total_se(scores: pd.Series) -> float:
    """Give the standard error of a sum of pointwise scores; NaN for a single one."""
    return float(np.sqrt(len(scores)) * scores.std(ddof=1))


def _row(score: pd.DataFrame, best: pd.DataFrame) -> dict[str, float]:
    loo, waic = score["loo"], score["waic"]
    return {
        "elpd": loo.sum(),
        "se": total_se(loo),
        "p": (score["lppd"] - loo).sum(),
        "elpd_diff": (loo - best["loo"]).sum(),
        "dse": total_se(loo - best["loo"]),
        "elpd_waic": waic.sum(),
        "se_waic": total_se(waic),
        "p_waic": (score["lppd"] - waic).sum(),
        "waic_diff": (waic - best["waic"]).sum(),
        "waic_dse": total_se(waic - best["waic"]),
        "max_k": score["pareto_k"].max(),
        "n_high_k": (~score["reliable"]).sum(),
        "integration_error": np.sqrt((score["integration_error"] ** 2).sum()),
    }
