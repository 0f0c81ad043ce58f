"""What recovery, planning and calibration share: their settings, replicates and accounting."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesrl.arguments import by_name, checked_count
from bayesrl.engine.evaluation import fittable
from bayesrl.errors import BayesrlError, BayesrlWarning, ConvergenceWarning
from bayesrl.inference.fitting import sample
from bayesrl.inference.hierarchy import Draws, Hierarchy, Structure
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.settings import Sampling
from bayesrl.jobs import Failure, Job, Record, Runner, Store
from bayesrl.modeling.registry import ModelLike
from bayesrl.progress import is_watched, progress
from bayesrl.studies.scenario import Scenario, configured
from bayesrl.wording import count

type Origins = ModelLike | Fit | Sequence[ModelLike | Fit] | Mapping[str, ModelLike | Fit]

# Fixed, where a fit's is drawn, so that the same command resumes.
DEFAULT_SEED = 1
MAX_JOBS = 100_000
CONVERGED, UNCONVERGED, FAILED = "converged", "not converged", "failed"


@dataclass(frozen=True, eq=False)
class Replicate:
    """Simulating a study and analysing it. A subclass says what is kept of the analysis."""

    scenario: Scenario
    sampling: Sampling

    def __call__(self, number: int, cores: int) -> Record:
        """Do one replicate, whose random numbers depend on the seed and its number alone."""
        rng = np.random.default_rng([self.sampling.seed, number])
        hierarchy, truth = self.scenario.simulate(rng)
        settings = replace(self.sampling, seed=int(rng.integers(2**62)), cores=cores)
        fits = [sample(candidate, settings) for candidate in self.candidates(hierarchy)]
        table = self.measure(fits, truth, rng)
        problems = [f"{fit.model.name}: {fit.convergence}" for fit in fits if not fit.converged]
        columns = {str(name): np.array(table[name].tolist()) for name in table}
        return columns | {"problem": np.array(" ".join(problems))}

    def candidates(self, hierarchy: Hierarchy) -> list[Hierarchy]:
        """Give what is fitted to a hierarchy's simulated trials."""
        return [hierarchy]

    def measure(self, fits: list[Fit], truth: Draws, rng: np.random.Generator) -> pd.DataFrame:
        """Give the rows that are kept."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Replicated:
    """The results of many simulated studies.

    Attributes
    ----------
    table : DataFrame
        What each replicate found, those that did not converge included.
    runs : DataFrame
        A row a replicate, with its ``status`` (converged, not converged or failed) and ``problem``.
    scenarios : dict of str to Scenario
        What each model simulated.
    sampling : Sampling
        With the seed.
    """

    table: pd.DataFrame
    runs: pd.DataFrame
    scenarios: dict[str, Scenario]
    sampling: Sampling

    @property
    def tally(self) -> str:
        """How many replicates converged, did not converge and failed, in a sentence."""
        counts = self.runs["status"].value_counts()
        return (
            f"Of {count(len(self.runs), 'simulated study', 'simulated studies')}, "
            f"{counts.get(CONVERGED, 0):,} converged, "
            f"{counts.get(UNCONVERGED, 0):,} did not converge (they are included) and "
            f"{counts.get(FAILED, 0):,} failed."
        )

    def summary(self) -> pd.DataFrame:
        """Give the main table."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{self.tally}\n{self.summary().round(3).to_string()}"


@dataclass(frozen=True)
class Setup:
    """A study's keywords, checked and sorted by what they govern."""

    scenarios: dict[str, Scenario]
    sampling: Sampling
    runner: Runner
    show: bool

    @classmethod
    def of(cls, design: Any, models: Origins, settings: Mapping[str, Any]) -> Self:
        """Read the keywords that `recover_parameters` documents."""
        given = {key: value for key, value in settings.items() if value is not None}
        take = given.pop
        structure = Structure(
            **{f.name: take(f.name) for f in fields(Structure) if f.name in given}
        )
        size, task = take("n_subjects", None), take("task", None)
        made = by_name(models, lambda m: Scenario.of(design, m, size, task), lambda s: s.model.name)
        scenarios = configured(made, structure, take("group", {}))
        store = Store(Path(take("store")).expanduser()) if "store" in given else None
        scheduler, show = take("scheduler", None), take("progressbar", is_watched())
        sampling = Sampling.from_keywords(**{"seed": DEFAULT_SEED} | given)
        runner = Runner(sampling.cores, scheduler, store)
        return cls(scenarios, replace(sampling, cores=None), runner, show)

    def run[R: Replicated](
        self, kind: type[R], cases: Sequence[tuple[dict[str, Any], Replicate]], replicates: int
    ) -> R:
        """Replicate each case. Its labels become columns of the result."""
        if checked_count("replicates", replicates) * len(cases) > MAX_JOBS:
            raise BayesrlError(f"That is more than {MAX_JOBS:,} simulated studies. Ask for fewer.")
        for _, work in cases:
            # Whatever would stop every replicate is said once, and now.
            hierarchy = work.scenario.simulate(np.random.default_rng(self.sampling.seed))[0]
            fittable(hierarchy.trials, hierarchy.model)
        order = [(labels, Job(work, n)) for n in range(replicates) for labels, work in cases]
        done = iter(range(1, len(order) + 1))
        with progress("Simulated studies", self.show) as report:
            report("waiting for the first", 0, len(order))
            outcomes = self.runner.run(
                [job for _, job in order], lambda *_: report("fitting", next(done), len(order))
            )
        runs, tables = [], []
        for (labels, job), outcome in zip(order, outcomes, strict=True):
            labels = labels | {"replicate": job.number}
            if isinstance(outcome, Failure):
                runs.append(labels | {"status": FAILED, "problem": outcome.message})
                continue
            problem = str(outcome.pop("problem"))
            runs.append(
                labels | {"status": UNCONVERGED if problem else CONVERGED, "problem": problem}
            )
            tables.append(pd.DataFrame(labels | outcome | {"converged": not problem}))
        if not tables:
            raise BayesrlError(f"Every replicate failed. The first: {runs[0]['problem']}")
        table = pd.concat(tables, ignore_index=True)
        result = kind(table, pd.DataFrame(runs), self.scenarios, self.sampling)
        if any(run["problem"] for run in runs):
            category = BayesrlWarning if len(tables) < len(runs) else ConvergenceWarning
            warnings.warn(f"{result.tally} See the table of runs.", category, stacklevel=3)
        return result

    def require_free_parameters(self) -> None:
        """Refuse a model that has nothing to estimate."""
        for name, scenario in self.scenarios.items():
            if not scenario.model.free:
                raise BayesrlError(f"{name} has no free parameter to estimate. Leave it out.")
