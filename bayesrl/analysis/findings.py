"""Fits of the same trials, with the results that tables, figures and sentences share."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from bayesrl.arguments import refuse_unknown
from bayesrl.checks.bic_sensitivity import BicSensitivity, bic_sensitivity
from bayesrl.checks.predictive.check import PredictiveCheck, predictive_check
from bayesrl.comparison.by_person import alike_by_person
from bayesrl.comparison.generalisation import Generalisation, generalisation
from bayesrl.comparison.leads import Lead
from bayesrl.comparison.loo import Unit, compare, elpd, name_fits, share_times
from bayesrl.data.trials import Trials
from bayesrl.effects.derived import Derived, derive, quantities_of
from bayesrl.errors import BayesrlError, BayesrlWarning
from bayesrl.inference.fitting import fit as fit_model
from bayesrl.inference.optimising.inputs import Inputs
from bayesrl.inference.optimising.mle import maximise
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.mixture import AnyModel
from bayesrl.progress import substep
from bayesrl.simulation.task import Task

type Part = dict[str, list[str]]
type Fits = Analysis | Fit | Mapping[str, Fit] | Sequence[Fit]

REPLICATES = 200
REPORT_SETTINGS = ("title", "task", "train", "test", "by", "latents", "derived", "quick")
# More models than this cannot be told apart in one panel.
_LEADING = 4
# The column that marks a file of simulated trials.
SIMULATED_BY = "simulated_by"


@dataclass(frozen=True)
class About:
    """What a report says besides the fits. It is saved with them, so that it can be rebuilt.

    Attributes
    ----------
    title, source : str
        The heading, and credit for the data.
    command : str
        The command that made the fits.
    task : Task, optional
    train, test : dict of str to list of str, optional
        The parts of the study for a test of generalisation.
    by : list of str, optional
        The columns that predictive checks are split by, if not the usual ones.
    latents : bool
        Whether trial-wise latents are tabulated.
    derived : dict of str to str
        Functions of the parameters to tabulate.
    quick : bool
        Whether to leave out all that takes further fits, unless it was asked for.
    order : list of str
        The models as they were listed, which gives each its colour.
    """

    title: str = "Model comparison"
    source: str = ""
    command: str = ""
    task: Task | None = None
    train: Part | None = None
    test: Part | None = None
    by: Sequence[str] | None = None
    latents: bool = False
    derived: Mapping[str, str] = field(default_factory=dict)
    quick: bool = False
    order: Sequence[str] = ()

    def as_plain(self) -> dict[str, Any]:
        """Give it as dicts, lists, text and Python's own numbers."""
        return json.loads(json.dumps(asdict(self), default=lambda number: number.tolist()))


@dataclass(frozen=True, eq=False)
class Analysis:
    """Fits by name. Each result is worked out once, when it is first asked for."""

    fits: dict[str, Fit]
    about: About = field(default_factory=About)

    @classmethod
    def of(cls, fits: Fits) -> "Analysis":
        """Take one fit, a list or a dict, and refuse fits of different data."""
        if isinstance(fits, Analysis):
            return fits
        named = name_fits([fits] if isinstance(fits, Fit) else fits)
        if len({fit.trials.fingerprint for fit in named.values()}) > 1:
            raise BayesrlError(
                "These fits have the same choices but differ in rewards, offers or episodes, and a "
                "report or figure describes one set of trials. bayesrl.compare can rank them."
            )
        return cls(named)

    @property
    def trials(self) -> Trials:
        """The data that every fit shares."""
        return next(iter(self.fits.values())).trials

    @property
    def models(self) -> dict[str, AnyModel]:
        """Each fit's model."""
        return {name: fit.model for name, fit in self.fits.items()}

    @property
    def sampling(self) -> Sampling:
        """The first fit's settings, which any further fit uses too."""
        return next(iter(self.fits.values())).settings

    @property
    def simulated(self) -> bool:
        """Whether no person made these choices. A saved fit keeps a simulation's note."""
        noted = any(note.startswith("These trials are simulated") for note in self.trials.notes)
        return noted or SIMULATED_BY in self.trials.table

    @property
    def units(self) -> tuple[Unit, ...]:
        """What is predicted; the first decides. One person leaves no group to predict from."""
        return ("subject", "trial") if self.trials.n_subjects > 1 else ("trial",)

    @cached_property
    def scores_times(self) -> bool:
        """Whether response times are predicted too, which takes every model to have them."""
        return share_times(self.fits.values())

    def scores(self, model: str, unit: Unit = "subject") -> pd.DataFrame:
        """Give a fit's `elpd`, on what all the fits have in common."""
        return elpd(self.fits[model], unit, times=self.scores_times)

    @cached_property
    def comparisons(self) -> dict[Unit, pd.DataFrame]:
        """`compare`'s tables, with each difference's 95% ``margin`` and whether it is ``clear``."""
        return {unit: self._compare(unit) for unit in self.units}

    def _compare(self, unit: Unit) -> pd.DataFrame:
        with (
            substep(f"leaving out each {unit}"),
            # The report states these matters itself.
            warnings.catch_warnings(action="ignore", category=BayesrlWarning),
        ):
            table = compare(self.fits, unit)
        best, *others = (self.scores(name, unit) for name in table.index)
        leads = [Lead(0, 0), *(Lead.of(best, scores) for scores in others)]
        return table.assign(margin=[x.margin for x in leads], clear=[x.ahead for x in leads])

    @property
    def comparison(self) -> pd.DataFrame:
        """The comparison that decides."""
        return self.comparisons[self.units[0]]

    @property
    def ranking(self) -> list[str]:
        """The models, the best first."""
        return list(self.comparison.index)

    @property
    def leading(self) -> list[str]:
        """The few best models, which figures can overlay."""
        return self.ranking[:_LEADING] if len(self.fits) > 1 else list(self.fits)

    @property
    def best_with_parameters(self) -> str:
        """The best of the models that have free parameters."""
        return next(name for name in self.ranking if name in self.groups)

    def pick(self, model: str | None) -> str:
        """Check a model's name; None means the best."""
        if model is None:
            return self.leading[0]
        refuse_unknown([model], self.fits, "There is no fit named")
        return model

    @cached_property
    def subject_elpd(self) -> pd.DataFrame:
        """Each subject's leave-subject-out score, by model."""
        return pd.DataFrame({name: self.scores(name)["loo"] for name in self.fits})

    @cached_property
    def mle(self) -> dict[str, pd.DataFrame]:
        """The maximum-likelihood fits of each model that is no mixture."""
        fits = [(name, fit) for name, fit in self.fits.items() if not fit.model.shares]
        return {name: maximise(Inputs.of(f.hierarchy), f.settings.cores) for name, f in fits}

    @property
    def has_bic(self) -> bool:
        """Whether every model can be fitted to each person alone, and to the same data."""
        models = self.models.values()
        alike = self.scores_times or not any(model.timed for model in models)
        return alike and not any(model.shares for model in models)

    @cached_property
    def bic(self) -> pd.DataFrame:
        """Each subject's BIC, by model."""
        return pd.DataFrame({name: table["bic"] for name, table in self.mle.items()})

    @property
    def alike_by_bic(self) -> list[str]:
        """The models that BIC by person cannot tell from the best."""
        return alike_by_person(self.bic, self.ranking[0])

    @cached_property
    def predictive(self) -> dict[str, PredictiveCheck]:
        """Each model's check by free simulation, or one step ahead where that cannot be done."""
        return {name: self._check(name, task=self.about.task) for name in self.fits}

    @cached_property
    def one_step(self) -> dict[str, PredictiveCheck]:
        """The leading models' checks one step ahead."""
        return {name: self._check(name, method="one_step") for name in self.leading}

    def _check(self, name: str, **options: Any) -> PredictiveCheck:
        with substep(f"replaying the study under {name}"):
            check = predictive_check(self.fits[name], draws=REPLICATES, by=self.about.by, **options)
        # Each person's curves would be most of the memory, and no page shows them.
        kept = (check.table["level"] != "subject") | (check.table["trial"] == 0)
        return replace(check, model=name, table=check.table[kept])

    @cached_property
    def groups(self) -> dict[str, pd.DataFrame]:
        """The group summary of each model that has free parameters."""
        return {name: fit.summary() for name, fit in self.fits.items() if fit.model.free}

    @cached_property
    def subjects(self) -> dict[str, pd.DataFrame]:
        """The subject summary of each model that has free parameters."""
        return {name: fit.subject_summary() for name, fit in self.fits.items() if fit.model.free}

    def typical(self, model: str, parameter: str) -> pd.Series:
        """Summarise the median person's value, or the only person's, who says little of a group."""
        if self.trials.n_subjects == 1 and not self.models[model].shares:
            return self.subjects[model].loc[parameter].iloc[0]
        return self.groups[model].loc[f"group_{parameter}"]

    @cached_property
    def derived(self) -> dict[str, Derived]:
        """The derived quantities of each model that has their parameters."""
        asked = {name: quantities_of(self.about.derived, x) for name, x in self.models.items()}
        return {name: derive(self.fits[name], asked[name]) for name in self.ranking if asked[name]}

    @cached_property
    def specifications(self) -> BicSensitivity:
        """The comparison by BIC under other starting values and phases."""
        return bic_sensitivity(self.trials, self.fits, bic=self.bic, cores=self.sampling.cores)

    def generalised(self, train: Part) -> Generalisation:
        """Fit each model again to one part of the study, and score it on the rest."""
        return generalisation(self.trials, self.fits, train, self.about.test, **vars(self.sampling))

    def by_experiment(self, model: str) -> Fit:
        """Fit a model again with a mean for each experiment."""
        pooled = self.fits[model]
        settings = {"seed": pooled.settings.seed, "cores": pooled.settings.cores}
        asked: Any = vars(pooled.structure) | settings | {"experiments": "separate"}
        return fit_model(pooled.trials, pooled.model, **asked)
