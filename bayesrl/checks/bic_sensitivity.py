"""How far a comparison by BIC depends on the starting value and on the phases fitted."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesrl.arguments import by_name
from bayesrl.checks.choice_shares import phase_labels
from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.trials import Trials
from bayesrl.engine.kernel import resolve
from bayesrl.errors import BayesrlWarning, ModelError
from bayesrl.inference.mle import fit_mle
from bayesrl.modeling.model import Model, middle_reward
from bayesrl.modeling.registry import ModelLike, get_model

AS_FITTED, ALL_PHASES = "as fitted", "all"
# BICs this close are a tie: the optimiser promises no more.
TIE = 2e-3
_SPECIFICATION = ["phases", "start"]


@dataclass(frozen=True, eq=False, repr=False)
class BicSensitivity:
    """Per-subject BIC under other specifications. Print it for the verdict.

    Attributes
    ----------
    table : DataFrame
        A row a specification and model, the one as fitted first: the ``phases`` fitted, the
        ``start`` and ``model``; its ``mean_bic`` over ``n_subjects``; ``bic_diff``, how far that
        is above the mean of `best`; and ``n_best``, the subjects for whom it is lowest by more
        than 0.002.
    subjects : DataFrame
        Each subject's BIC, by specification and model.
    best : str
        The model with the lowest mean BIC, as fitted.
    left_out : tuple of str
        Starting values at which a model could not be fitted.
    """

    table: pd.DataFrame
    subjects: pd.DataFrame
    best: str
    left_out: tuple[str, ...] = ()

    @property
    def margins(self) -> pd.Series:
        """By specification, how far the closest rival's mean BIC is above that of `best`."""
        rivals = self.table[self.table["model"] != self.best]
        return rivals.groupby(_SPECIFICATION, sort=False)["bic_diff"].min()

    @property
    def robust(self) -> bool:
        """Whether no other model has a lower mean BIC than `best` under any specification."""
        return bool((self.margins > -TIE).all())

    @property
    def verdict(self) -> str:
        """The result in a sentence or two."""
        failed = f" A model could not be fitted with a start of {' or '.join(self.left_out)}."
        return self._finding() + failed * bool(self.left_out)

    def _finding(self) -> str:
        margins = self.margins
        if margins.empty:
            return "With one model there is no BIC verdict to vary."
        lead = f"By mean BIC {self.best} leads by {margins.iloc[0]:.1f} a subject"
        if len(margins) == 1:
            return f"{lead}. There is no starting value or phase to vary."
        if self.robust:
            return (
                f"{lead}. It leads under all {len(margins)} choices of starting value and phases, "
                f"by {margins.min():.1f} to {margins.max():.1f}."
            )
        phases, start = margins.idxmin()
        rows = self.table[(self.table["phases"] == phases) & (self.table["start"] == start)]
        changes = [f"a starting value of {start}"] * (start != AS_FITTED)
        changes += [f"only {phases} fitted"] * (phases != ALL_PHASES)
        return (
            f"{lead}, but that depends on the specification. With {' and '.join(changes)}, "
            f"{rows['model'][rows['bic_diff'].idxmin()]} leads it by {-margins.min():.1f}."
        )

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.table.round(2).to_string(index=False)}"


def bic_sensitivity(
    trials: TrialSource,
    models: Sequence[ModelLike] | Mapping[str, ModelLike],
    *,
    starts: Sequence[float] | None = None,
    bic: pd.DataFrame | None = None,
    cores: int | None = None,
) -> BicSensitivity:
    """Refit each subject by maximum likelihood with other starting values and fewer phases.

    Later phases are left off the end, since what is learned in a phase depends on those before.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    models : list or dict of str, Rule or Model
    starts : sequence of float, optional
        Starting values to try, in units of reward. By default 0 and the middle of the rewards, or
        the lowest reward if the middle is 0. They apply to the averaging rules. A rule that states
        its own start, as a cumulative one does, or that fits it, keeps it.
    bic : DataFrame, optional
        Each subject's BIC from `fit_mle`, a column a model, to save fitting those again.
    cores : int, optional
        All by default.

    Returns
    -------
    BicSensitivity
    """
    trials = read_trials(trials)
    named = by_name(models, lambda model: resolve(get_model(model), trials), lambda m: m.name)
    variants = {AS_FITTED: named}
    for start in _default_starts(trials) if starts is None else starts:
        changed = {name: _starting_at(model, start) for name, model in named.items()}
        if any(changed[name] is not model for name, model in named.items()):
            variants[f"{start:g}"] = changed
    found, left_out = {}, []
    for phases, kept in _first_phases(trials):
        known = {}
        if bic is not None and kept is trials:
            known = {model: bic[name] for name, model in named.items()}
        for label, each in variants.items():
            try:
                known |= {m: _bic(kept, cores, m) for m in each.values() if m not in known}
                found[phases, label] = pd.DataFrame({name: known[each[name]] for name in each})
            except ModelError:
                if not found:
                    raise
                left_out.append(label)
    best = found[ALL_PHASES, AS_FITTED].mean().idxmin()
    summaries = {key: _summarise(scores, best) for key, scores in found.items()}
    table = pd.concat(summaries, names=[*_SPECIFICATION, "model"]).reset_index()
    return BicSensitivity(
        table,
        pd.concat(found, names=[*_SPECIFICATION, "subject"]),
        str(best),
        tuple(dict.fromkeys(left_out)),
    )


def _bic(trials: Trials, cores: int | None, model: Model) -> pd.Series:
    # A parameter that only the later phases inform is no news here.
    with warnings.catch_warnings(action="ignore", category=BayesrlWarning):
        return fit_mle(trials, model, cores=cores)["bic"]


def _default_starts(trials: Trials) -> list[float]:
    rewards = trials.reward if trials.outcomes is None else trials.outcomes.ravel()
    return [0.0, middle_reward(rewards) or float(np.nanmin(rewards, initial=0))]


def start_is_varied(model: Model) -> bool:
    """Tell whether a model averages rewards from a start that it neither states nor fits."""
    averaging = model.uses_initial_value and model.rule.initial_value is None
    return averaging and model.initial_value != "fit"


def _starting_at(model: Model, start: float) -> Model:
    if not start_is_varied(model) or model.initial_value == start:
        return model
    return replace(model, initial_value=start)


def _first_phases(trials: Trials) -> Iterator[tuple[str, Trials]]:
    """Give all the trials, those of the first phase, and those of the first half of the phases."""
    yield ALL_PHASES, trials
    rank, names = pd.factorize(phase_labels(trials))
    reached = pd.Series(rank).groupby(np.cumsum(trials.new_episode)).cummax().to_numpy()
    for last in sorted({0, (len(names) - 1) // 2} - {len(names) - 1}):
        first, final = (names[i] or "the unlabelled phase" for i in (0, last))
        label = f"{first} to {final}" if last else first
        yield f"phase {label}" if label == ALL_PHASES else label, trials.select(reached <= last)


def wins(scores: pd.DataFrame) -> pd.Series:
    """Count the rows in which each column is highest, with no other tied."""
    top = scores.ge(scores.max(axis=1) - TIE, axis=0)
    return top[top.sum(axis=1) == 1].sum()


def _summarise(bic: pd.DataFrame, best: str) -> pd.DataFrame:
    mean, n_best = bic.mean(), wins(-bic)
    columns = {"mean_bic": mean, "bic_diff": mean - mean[best], "n_best": n_best}
    return pd.DataFrame(columns).assign(n_subjects=len(bic))
