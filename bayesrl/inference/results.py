"""A fit: its draws, summaries, and what is needed to carry on from it."""

import json
import platform
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from bayesrl.data.trials import Trials
from bayesrl.inference.convergence import Convergence, check_convergence, flatten
from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.settings import Sampling
from bayesrl.inference.storage import FORMAT_VERSION, read_fit, write_fit
from bayesrl.modeling.model import Model
from bayesrl.modeling.storage import model_to_dict

if TYPE_CHECKING:
    import pymc

INTERVAL = 0.95
_SAMPLED = ("group", "effects")


@cache
def _versions() -> dict[str, str]:
    names = ("bayesrl", "pymc", "pytensor", "nutpie", "arviz", "numba", "numpy", "scipy", "pandas")
    return {"python": platform.python_version()} | {name: version(name) for name in names}


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A model's posterior for some trials. Made by `fit` and `load_fit`.

    Attributes
    ----------
    idata : DataTree
        For ArviZ. ``posterior`` has each parameter by subject on its own scale, and the group level
        on the probit scale.
    hierarchy : Hierarchy
    settings : Sampling
        With the seed that was used.
    """

    idata: xr.DataTree
    hierarchy: Hierarchy
    settings: Sampling

    @classmethod
    def from_draws(
        cls, hierarchy: Hierarchy, settings: Sampling, draws: Draws, rounds: int
    ) -> Self:
        """Label a sampler's draws."""
        posterior = hierarchy.posterior(draws)
        sampled = {
            "group": (("chain", "draw", "term"), draws.group),
            "effects": (("chain", "draw", "subject", "effect"), draws.effects),
        }
        coords = {dim: posterior[dim] for dim in ("chain", "draw", "subject")}
        coords["term"] = xr.DataArray(np.array([t.name for t in hierarchy.terms], str), dims="term")
        names = np.array([effect.name for effect in hierarchy.effects], str)
        coords["effect"] = xr.DataArray(names, dims="effect")
        groups = {"posterior": posterior, "unconstrained_posterior": xr.Dataset(sampled, coords)}
        if draws.stats is not None:
            groups["sample_stats"] = draws.stats
        idata = xr.DataTree.from_dict(groups)
        idata.attrs = {
            "format_version": FORMAT_VERSION,
            "model": json.dumps(model_to_dict(hierarchy.model)),
            "sampling": json.dumps(asdict(settings) | {"cores": None}),
            "rounds": rounds,
            "versions": json.dumps(_versions()),
        }
        return cls(idata, hierarchy, settings)

    @property
    def trials(self) -> Trials:
        """The data."""
        return self.hierarchy.trials

    @property
    def model(self) -> Model:
        """The model, with the reward scale and starting value that were used."""
        return self.hierarchy.model

    @property
    def posterior(self) -> xr.Dataset:
        """The posterior group of `idata`."""
        return self.idata.children["posterior"].dataset

    @property
    def versions(self) -> dict[str, str]:
        """The versions of Python and the packages that made this fit."""
        return json.loads(self.idata.attrs["versions"])

    @cached_property
    def convergence(self) -> Convergence:
        """Every parameter's R-hat and effective sample sizes; print it for the verdict."""
        return check_convergence(self.idata, self.settings.cores)

    @property
    def converged(self) -> bool:
        """Whether every parameter has R-hat ≤ 1.01 and bulk and tail ESS ≥ 400."""
        return self.convergence.ok

    @cached_property
    def pymc_model(self) -> "pymc.Model":
        """The PyMC model whose posterior this is."""
        from bayesrl.inference.pymc_model import build_pymc_model

        return build_pymc_model(self.hierarchy)

    def sampled(self, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Give the draws as the sampler holds them, with chains joined.

        Parameters
        ----------
        most : int, optional
            Thin evenly to this many.

        Returns
        -------
        group, effects : ndarray
            [draw, term] and [draw, subject, effect]; ``hierarchy.kernel()`` takes the effects.
        """
        node = self.idata.children["unconstrained_posterior"].dataset
        count = node.sizes["chain"] * node.sizes["draw"]
        group, effects = (node[n].values.reshape(count, *node[n].shape[2:]) for n in _SAMPLED)
        if most is None or most >= count:
            return group, effects
        picks = np.arange(most) * count // most
        return group[picks], effects[picks]

    def summary(self) -> pd.DataFrame:
        """Summarise the group level.

        Returns
        -------
        DataFrame
            Mean, SD, 95% interval and diagnostics. ``group_<parameter>`` is the median subject's
            value on the parameter's own scale; the other rows are on the probit scale.
        """
        posterior = self.posterior
        natural = [
            self._describe(posterior[f"mu_{p.name}"].pipe(ndtr).pipe(p.from_unit)).set_axis(
                [f"group_{p.name}"]
            )
            for p in self.model.free
        ]
        probit = [
            self._describe(v) for v in posterior.data_vars.values() if "subject" not in v.dims
        ]
        return _stack([*natural, *probit]).rename_axis("quantity")

    def subject_summary(self) -> pd.DataFrame:
        """Summarise each subject's parameters, on their own scale.

        Returns
        -------
        DataFrame
            The columns of `summary`, by parameter and subject.
        """
        posterior, names = self.posterior, [p.name for p in self.model.free]
        table = _stack([self._describe(posterior[name]) for name in names])
        levels = [names, self.trials.subjects]
        return table.set_axis(pd.MultiIndex.from_product(levels, names=["parameter", "subject"]))

    def _describe(self, variable: xr.DataArray) -> pd.DataFrame:
        names, draws = flatten(variable)
        draws = np.ascontiguousarray(draws.reshape(-1, len(names)).T)
        lower, upper = np.quantile(draws, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=1)
        columns = (draws.mean(axis=1), draws.std(axis=1, ddof=1), lower, upper)
        table = pd.DataFrame(np.column_stack(columns), names, _COLUMNS[:4])
        return table.join(self.convergence.table)

    def save(self, path: str | Path) -> Path:
        """Write one netCDF file with the draws, data, model, settings, seed and versions.

        Parameters
        ----------
        path : str or Path
            A file already there is replaced only once the new one is whole.

        Returns
        -------
        Path
        """
        write_fit(self.idata, self.trials, Path(path))
        return Path(path)

    def __repr__(self) -> str:
        table = self.summary().round({"ess_bulk": 0, "ess_tail": 0}).round(3)
        heading = f"Fit of {self.trials.n_subjects:,} subjects, seed {self.settings.seed}"
        return f"{heading}\n{self.model}\n{self.convergence}\n{table if len(table) else ''}"


_COLUMNS = ["mean", "sd", "lower", "upper", "r_hat", "ess_bulk", "ess_tail"]


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables) if tables else pd.DataFrame(columns=_COLUMNS, dtype=float)


def load_fit(path: str | Path) -> Fit:
    """Open a saved fit. It needs no other file, and no code in it is run.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    Fit
    """
    return Fit(*read_fit(Path(path)))
