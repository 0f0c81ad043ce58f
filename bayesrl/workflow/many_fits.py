"""Fitting several models as jobs, which can be resumed or sent to a cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr

from bayesrl.errors import BayesrlError
from bayesrl.inference.fitting import sample, vetted
from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.settings import Sampling
from bayesrl.jobs import Failure, Job, Record, Runner, Store
from bayesrl.progress import has_screen, is_watched, progress

_STAT = "stat_"


@dataclass(frozen=True, eq=False)
class _Fitting:
    hierarchy: Hierarchy
    settings: Sampling
    show: bool = field(compare=False)

    def __call__(self, number: int, cores: int) -> Record:
        fit = sample(self.hierarchy, replace(self.settings, cores=cores), self.show)
        draws = fit.draws
        return {
            "group": draws.group,
            "effects": draws.effects,
            **{f"{_STAT}{name}": variable.values for name, variable in (draws.stats or {}).items()},
            "rounds": np.array(fit.idata.attrs["rounds"]),
            "seed": np.array(str(self.settings.seed)),
        }


def fit_many(
    hierarchies: Mapping[str, Hierarchy],
    settings: Sampling,
    runner: Runner,
    announce: Callable[[str], None],
) -> dict[str, Fit]:
    """Give the fits that `fit` would, by name."""
    names, runner = list(hierarchies), replace(runner, width=settings.chains)
    here = runner.scheduler is None and runner.processes(len(names)) == 1
    # nutpie draws a bar of its own, which needs a screen and cannot share it.
    own_bar = here and settings.sampler == "nuts" and has_screen()
    show = own_bar if settings.sampler == "nuts" else here and is_watched()
    jobs = [Job(_Fitting(h, replace(settings, cores=None), show)) for h in hierarchies.values()]
    done = []

    def finished(index: int, resumed: bool) -> None:
        done.append(index)
        state = "resumed" if resumed else "finished"
        announce(f"  {names[index]}: {state} ({len(done)} of {len(names)})")

    announce(f"Fitting {', '.join(names)}")
    with progress("Fitting", is_watched() and not own_bar):
        outcomes = runner.run(jobs, finished)
    fits = {}
    for name, outcome in zip(names, outcomes, strict=True):
        if isinstance(outcome, Failure):
            raise BayesrlError(f"The fit of {name} failed. {outcome.message}")
        fits[name] = vetted(_rebuilt(hierarchies[name], settings, outcome))
    return fits


def unfinished_seed(store: Store) -> int | None:
    """Give the seed of the last fit that an interrupted run left in a store."""
    record = store.newest() or {}
    return int(str(record["seed"])) if "seed" in record else None


def _rebuilt(hierarchy: Hierarchy, settings: Sampling, record: Record) -> Fit:
    stats = {
        name.removeprefix(_STAT): (("chain", "draw"), values)
        for name, values in record.items()
        if name.startswith(_STAT)
    }
    draws = Draws(record["group"], record["effects"], xr.Dataset(stats) if stats else None)
    return Fit.from_draws(hierarchy, settings, draws, int(record["rounds"]))
