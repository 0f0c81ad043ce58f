"""How far a comparison by BIC depends on the starting value and on the phases fitted."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesrl.comparison.by_person import TIE, TIMED_AND_NOT, alike_by_person, alike_text, wins
from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.trials import Trials
from bayesrl.engine.evaluation import fittable
from bayesrl.engine.likelihood import resolve
from bayesrl.errors import BayesrlWarning, ModelError
from bayesrl.inference.fitting import with_structures
from bayesrl.inference.hierarchy import build_hierarchy
from bayesrl.inference.optimising.inputs import Inputs
from bayesrl.inference.optimising.mle import maximise
from bayesrl.inference.results.fit import Fit
from bayesrl.modeling.model import Model
from bayesrl.modeling.registry import ModelLike
from bayesrl.stats.rewards import middle_reward, ordinary
from bayesrl.wording import listing

AS_FITTED, ALL_PHASES = "as fitted", "all"
_WORD = r"[^\W\d]{3}"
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
    def alike(self) -> list[str]:
        """The models that BIC by person cannot tell from `best`. No conclusion is about them."""
        first = self.subjects.index[0][:2]
        return alike_by_person(
            self.subjects[self.subjects.index.droplevel(2).isin([first])], self.best
        )

    @property
    def rivals(self) -> pd.DataFrame:
        """The rows of `table` for the models that BIC can tell from `best`."""
        return self.table[~self.table["model"].isin([self.best, *self.alike])]

    @property
    def margins(self) -> pd.Series:
        """By specification, how far the closest rival's mean BIC is above that of `best`."""
        return self.rivals.groupby(_SPECIFICATION, sort=False)["bic_diff"].min()

    @property
    def robust(self) -> bool:
        """Whether no other model has a lower mean BIC than `best` under any specification."""
        return bool((self.margins > -TIE).all())

    @property
    def verdict(self) -> str:
        """The result in a sentence or two."""
        failed = f" A model could not be fitted with a start of {' or '.join(self.left_out)}."
        if self.alike and self.margins.empty:
            return alike_text(self.best, self.alike)
        return self._finding() + failed * bool(self.left_out)

    def _finding(self) -> str:
        margins = self.margins
        if margins.empty:
            return "With one model there is no BIC verdict to vary."
        alike = f" (with {listing(self.alike)}, the same by person)" if self.alike else ""
        lead = f"By mean BIC {self.best}{alike} leads by {margins.iloc[0]:.1f} a subject"
        if len(margins) == 1:
            return f"{lead}. There is no starting value or phase to vary."
        if self.robust:
            every = "both" if len(margins) == 2 else f"all {len(margins)}"
            return (
                f"{lead}. It leads under {every} choices of starting value and phases, "
                f"by {margins.min():.1f} to {margins.max():.1f}."
            )
        phases, start = margins.idxmin()
        rows = self.rivals.query("phases == @phases and start == @start")
        changes = [f"a starting value of {start}"] if start != AS_FITTED else []
        if phases != ALL_PHASES:
            # A bare number or letter would not read as a phase.
            changes.append(f"only {'' if re.match(_WORD, phases) else 'phase '}{phases} fitted")
        return (
            f"{lead}, but that depends on the specification. With {' and '.join(changes)}, "
            f"{rows['model'][rows['bic_diff'].idxmin()]} leads it by {-margins.min():.1f}."
        )

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.table.round(2).to_string(index=False)}"


def bic_sensitivity(
    trials: TrialSource,
    models: Sequence[ModelLike | Fit] | Mapping[str, ModelLike | Fit],
    *,
    formulas: Mapping[str, str] | None = None,
    starts: Sequence[float] | None = None,
    bic: pd.DataFrame | None = None,
    cores: int | None = None,
) -> BicSensitivity:
    """Refit each subject by maximum likelihood with other starting values and fewer phases.

    Later phases are left off the end, since what is learned in a phase depends on those before.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    models : list or dict of str, Rule, Model or Fit
        A fit brings its own formulas.
    formulas : dict of str to str, optional
        As in `fit_mle`, for every other model that has the parameter.
    starts : sequence of float, optional
        Starting values to try, in units of reward. By default 0 and the middle of the rewards, or
        the lowest reward if the middle is 0. If 0 lies beyond the rewards, the nearest reward takes
        its place. They apply to the averaging rules. A rule that states its own start, as a
        cumulative one does, or that fits it, keeps it.
    bic : DataFrame, optional
        Each subject's BIC from `fit_mle`, a column a model, to save fitting those again.
    cores : int, optional
        All by default.

    Returns
    -------
    BicSensitivity
    """
    trials = read_trials(trials)
    named = {
        name: Inputs.of(build_hierarchy(trials, resolve(model, trials), structure))
        for name, (model, structure) in with_structures(models, formulas).items()
    }
    if len({inputs.model.timed for inputs in named.values()}) > 1:
        raise ModelError(TIMED_AND_NOT)
    variants = {AS_FITTED: named}
    for start in _default_starts(trials) if starts is None else starts:
        changed = {name: _starting_at(inputs, start) for name, inputs in named.items()}
        if any(changed[name] is not inputs for name, inputs in named.items()):
            variants[f"{start:g}"] = changed
    found, left_out = {}, []
    for phases, rows in _first_phases(trials):
        known = {}
        if bic is not None and phases == ALL_PHASES:
            known = {inputs: bic[name] for name, inputs in named.items()}
        for label, each in variants.items():
            try:
                known |= {x: _bic(x.select(rows), cores) for x in each.values() if x not in known}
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


def _bic(inputs: Inputs, cores: int | None) -> pd.Series:
    # A parameter that only the later phases inform is no news here.
    with warnings.catch_warnings(action="ignore", category=BayesrlWarning):
        fittable(inputs.trials, inputs.model)
    return maximise(inputs, cores)["bic"]


def _default_starts(trials: Trials) -> list[float]:
    rewards = trials.followed_outcomes.ravel()
    lowest, highest = ordinary(rewards)[[0, -1]].tolist()
    # A 0 that lies beyond the rewards is no start that anyone would have.
    return [min(max(0.0, lowest), highest), middle_reward(rewards) or lowest]


def start_is_varied(model: Model) -> bool:
    """Tell whether a model averages rewards from a start that it neither states nor fits."""
    averaging = model.uses_initial_value and model.rule.initial_value is None
    return averaging and model.initial_value != "fit"


def _starting_at(inputs: Inputs, start: float) -> Inputs:
    if not start_is_varied(inputs.model) or inputs.model.initial_value == start:
        return inputs
    return replace(inputs, model=replace(inputs.model, initial_value=start))


def _first_phases(trials: Trials) -> Iterator[tuple[str, np.ndarray]]:
    """Mark all the trials, those of the first phase, and those of the first half of the phases."""
    yield ALL_PHASES, np.ones(len(trials), bool)
    rank, names = pd.factorize(trials.phases)
    reached = pd.Series(rank).groupby(np.cumsum(trials.new_episode)).cummax().to_numpy()
    for last in sorted({0, (len(names) - 1) // 2} - {len(names) - 1}):
        first, final = (names[i] or "(blank)" for i in (0, last))
        label = f"{first} to {final}" if last else first
        yield f"phase {label}" if label == ALL_PHASES else label, reached <= last


def _summarise(bic: pd.DataFrame, best: str) -> pd.DataFrame:
    mean, n_best = bic.mean(), wins(-bic)
    columns = {"mean_bic": mean, "bic_diff": mean - mean[best], "n_best": n_best}
    return pd.DataFrame(columns).assign(n_subjects=len(bic))
