"""A fit: its draws, summaries, and what is needed to carry on from it."""

import html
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
from bayesrl.inference.formulas import Structure
from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.informed import find_uninformed
from bayesrl.inference.layout import describe_layout
from bayesrl.inference.posterior import group_variables, name_draws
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
        posterior = name_draws(hierarchy, draws)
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
            "structure": json.dumps(asdict(hierarchy.structure)),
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
    def structure(self) -> Structure:
        """The `formulas`, `experiments` and `correlated` that `fit` was given."""
        return self.hierarchy.structure

    @cached_property
    def uninformed(self) -> list[str]:
        """The parameters that the data did not inform, whose estimates are not findings.

        Their posterior is about their prior, or they describe learning and choices are at chance.
        """
        return find_uninformed(self.hierarchy, *self.sampled(1000))

    @property
    def notes(self) -> list[str]:
        """The formulas and their priors, how each column was read, and what was not informed."""
        notes = describe_layout(self.hierarchy)
        if self.uninformed:
            notes.append(
                f"The data did not inform {', '.join(self.uninformed)}. Do not interpret "
                f"{'its' if len(self.uninformed) == 1 else 'their'} estimates."
            )
        return notes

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
            value on the parameter's own scale, overall and at each level of a factor. The other
            rows are on the probit scale. ``uninformed`` marks the rows of `uninformed` parameters.
        """
        natural, probit = [], []
        for variable in group_variables(self.posterior):
            name = variable.attrs.get("parameter")
            table = self._describe(variable).assign(uninformed=name in self.uninformed)
            if variable.name != f"mu_{name}_by_level":
                probit.append(table)
            if variable.name in (f"mu_{name}", f"mu_{name}_by_level"):
                parameter = self.hierarchy.design_of(str(name)).parameter
                values = self._describe(parameter.from_unit(ndtr(variable)))
                labels = table.index.str.replace(str(variable.name), f"group_{name}", n=1)
                natural.append(values.assign(uninformed=table["uninformed"]).set_axis(labels))
        table = _stack([*natural, *probit]).reindex(columns=[*_COLUMNS, "uninformed"])
        return table.rename_axis("quantity")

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
        path = Path(path).expanduser()
        write_fit(self.idata, self.trials, path)
        return path

    def _repr_html_(self) -> str:
        about = "\n".join([str(self.model), *self.notes, str(self.convergence)])
        table = self.summary().round({"ess_bulk": 0, "ess_tail": 0}).round(3).to_html(border=0)
        return f"<div><b>{self._heading}</b><pre>{html.escape(about)}</pre>{table}</div>"

    @property
    def _heading(self) -> str:
        return f"Fit of {self.trials.n_subjects:,} subjects, seed {self.settings.seed}"

    def __repr__(self) -> str:
        table = self.summary().round({"ess_bulk": 0, "ess_tail": 0}).round(3)
        body = table.drop(columns="uninformed").to_string(index_names=False) if len(table) else ""
        notes = "".join(f"{note}\n" for note in self.notes)
        return f"{self._heading}\n{self.model}\n{notes}{self.convergence}\n{body}"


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
    return Fit(*read_fit(Path(path).expanduser()))
