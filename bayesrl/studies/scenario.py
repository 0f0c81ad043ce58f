"""A study that can be simulated again and again, with the truth behind each replicate."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesrl.arguments import checked_count, refuse_unknown
from bayesrl.data.trials import Trials
from bayesrl.errors import BayesrlError
from bayesrl.inference.hierarchy import Draws, Hierarchy, Structure, build_hierarchy
from bayesrl.inference.results.fit import Fit
from bayesrl.modeling.mixture import AnyModel
from bayesrl.modeling.parameters import Parameter, is_number
from bayesrl.modeling.registry import ModelLike
from bayesrl.simulation.player import play_once
from bayesrl.simulation.populations import draw_effects, draw_groups
from bayesrl.simulation.preparation import read_design, usual_subjects
from bayesrl.simulation.rewards import CopiedFrom, reward_source
from bayesrl.simulation.task import Task
from bayesrl.simulation.task_trials import repeat_subjects, task_design

# The column that divides the subjects of a stated effect.
ARM = "simulated_group"


class GroupDifference(NamedTuple):
    """A parameter's median in each of two equal groups of subjects, on its own scale."""

    parameter: str
    first: float
    second: float


@dataclass(frozen=True, eq=False)
class Scenario:
    """A design, a resolved model, and where the group's true values come from.

    Attributes
    ----------
    design : Task or Trials
    task : Task or None
        What the options pay.
    model : Model
    structure : Structure
    n_subjects : int
    posterior : ndarray or None
        A fit's group draws, [draw, term]; without them, the prior.
    terms : tuple of str
        The names of those draws' terms.
    stated : dict of str to float
        Group values that hold in every replicate.
    effect : GroupDifference or None
    """

    design: Task | Trials
    task: Task | None
    model: AnyModel
    structure: Structure
    n_subjects: int
    posterior: np.ndarray | None = None
    terms: tuple[str, ...] = ()
    stated: Mapping[str, float] = field(default_factory=dict)
    effect: GroupDifference | None = None

    @classmethod
    def of(cls, design: Any, origin: ModelLike | Fit, n_subjects: int | None, task: Any) -> Self:
        """Take a user's design, and a model or a fit."""
        design, task, model = read_design(design, task, origin)
        count = usual_subjects(design, origin) if n_subjects is None else n_subjects
        count = checked_count("n_subjects", count, lowest=2)
        if not isinstance(origin, Fit):
            return cls(design, task, model, Structure(), count)
        terms = tuple(term.name for term in origin.hierarchy.terms)
        return cls(design, task, model, origin.structure, count, origin.sampled(1000)[0], terms)

    @property
    def n_trials(self) -> int:
        """The most trials that a subject has."""
        design = self.design
        if isinstance(design, Task):
            return design.n_trials
        return int(np.add.reduceat(design.stage == 1, design.bounds[:-1], dtype=int).max())

    @property
    def description(self) -> str:
        """Where the true values come from, in a sentence."""
        source = "its prior" if self.posterior is None else "the posterior of its fit"
        stated = ", ".join(f"{name} = {value:g}" for name, value in self.stated.items())
        return (
            f"Each study simulated by {self.model.name} has new subjects, from a group drawn from "
            f"{source}{(f', with {stated}' if stated else '')}."
        )

    def simulate(self, rng: np.random.Generator) -> tuple[Hierarchy, Draws]:
        """Give the very hierarchy that made some simulated trials, holding them, and the truth."""
        trials, origin = self._trials(rng)
        hierarchy = self.lay_out(trials)
        group = self._group(hierarchy, rng)
        effects = draw_effects(hierarchy, group[None], rng)
        rewards = reward_source(trials, self.task, origin)
        played = play_once(hierarchy.likelihood(), rewards, effects[0], rng)
        return replace(hierarchy, trials=played), Draws(group[None, None], effects[None])

    def lay_out(self, trials: Trials) -> Hierarchy:
        """Give this model's hierarchy for some trials."""
        formulas = dict(self.structure.formulas)
        if self.effect:
            formulas[self.effect.parameter] = ARM
        return build_hierarchy(trials, self.model, replace(self.structure, formulas=formulas))

    def _trials(self, rng: np.random.Generator) -> tuple[Trials, CopiedFrom | None]:
        trials, count, origin = self.design, self.n_subjects, None
        if isinstance(trials, Task):
            trials = task_design(trials, count, rng)
        elif count != trials.n_subjects:
            # Evenly through the file, so that its groups and experiments keep their shares.
            copy, rows = repeat_subjects(trials, np.arange(count) * trials.n_subjects // count)
            trials, origin = copy, (trials, rows)
        if self.effect:
            arms = np.array(["first", "second"])[trials.subject_index % 2]
            trials = trials.with_columns(**{ARM: arms})
        return trials, origin

    def _group(self, hierarchy: Hierarchy, rng: np.random.Generator) -> np.ndarray:
        names = [term.name for term in hierarchy.terms]
        group = draw_groups(hierarchy, 1, rng)[0]
        if self.posterior is not None:
            if set(self.terms) != {name for name in names if ARM not in name}:
                raise BayesrlError(
                    f"The fit of {self.model.name} has other groups or conditions than this "
                    "design. Give the fit's own trials as the design, with enough subjects."
                )
            group[[names.index(name) for name in self.terms]] = rng.choice(self.posterior)
        for name, value in self.stated.items():
            if name.startswith("sigma_"):
                if not (is_number(value) and value > 0):
                    raise BayesrlError(f"{name} must be a number above 0, not {value!r}.")
                # Where subjects have a value for each condition, each has an SD of this name.
                group[[other.partition("[")[0] == name for other in names]] = np.log(value)
            else:
                probit = _probit(hierarchy.design_of(name).parameter, value)
                group[names.index(f"mu_{name}")] = probit
        if self.effect:
            design = hierarchy.design_of(self.effect.parameter)
            rows = [c.row for c in design.contrasts() if c.kind == "level"]
            medians = [_probit(design.parameter, value) for value in self.effect[1:]]
            own = hierarchy.terms_of(self.effect.parameter, "coefficient")
            group[own] = np.linalg.solve(rows, medians)
        return group


def _probit(parameter: Parameter, value: float) -> float:
    if not (is_number(value) and parameter.lower < value < parameter.upper):
        raise BayesrlError(
            f"A group's {parameter.name} must be inside {parameter.range_text}, and not at an "
            f"end; got {value!r}."
        )
    return float(parameter.to_link(value))


def configured(
    scenarios: Mapping[str, Scenario], structure: Structure, group: Mapping[str, float]
) -> dict[str, Scenario]:
    """Give each scenario the formulas and stated values of the parameters that its model has."""
    free = {name: [p.name for p in s.model.free] for name, s in scenarios.items()}
    spreads = {
        name: [f"sigma_{p.name}" for p in s.model.free if not p.shared]
        for name, s in scenarios.items()
    }
    parameters = list(dict.fromkeys(p for own in free.values() for p in own))
    statable = parameters + list(dict.fromkeys(p for own in spreads.values() for p in own))
    structure.check_owned(s.model for s in scenarios.values())
    refuse_unknown(group, statable, "No model has a free parameter")
    result = {}
    for name, scenario in scenarios.items():
        if scenario.posterior is None:
            scenario = replace(scenario, structure=structure.for_model(scenario.model))
        elif structure != Structure():
            raise BayesrlError("A fit brings its own formulas, experiments and correlations.")
        stated = {key: value for key, value in group.items() if key in free[name] + spreads[name]}
        if len({p.name in stated for p in scenario.model.shares}) > 1:
            raise BayesrlError(f"State the share of every model in {name}, or of none.")
        result[name] = replace(scenario, stated=stated)
    return result
