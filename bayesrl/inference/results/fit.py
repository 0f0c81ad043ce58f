"""A fit: its draws, summaries, and what is needed to carry on from it."""

import html
import json
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayesrl.data.trials import Trials
from bayesrl.engine.evaluation import lacking_text, without_their_rewards
from bayesrl.inference.hierarchy import Draws, Hierarchy, Structure, describe_hierarchy
from bayesrl.inference.results.coded import with_coded, without_coded
from bayesrl.inference.results.convergence import Convergence, check_convergence
from bayesrl.inference.results.deferred import deferred
from bayesrl.inference.results.group_modes import describe_modes, mode_table
from bayesrl.inference.results.informed import find_uninformed
from bayesrl.inference.results.members import Members
from bayesrl.inference.results.new_subjects import NewSubjects, scored_draws
from bayesrl.inference.results.range_ends import describe_range_ends
from bayesrl.inference.results.storage import (
    draws_to_tree,
    read_fit,
    tree_to_draws,
    write_fit,
)
from bayesrl.inference.results.summaries import group_summary, subject_summary
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.mixture import AnyModel
from bayesrl.wording import notebook_html

if TYPE_CHECKING:
    import pymc


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A model's posterior for some trials. Made by `fit` and `load_fit`.

    Attributes
    ----------
    idata : DataTree
        For ArviZ. ``posterior`` has each parameter by subject on its own scale, and the group level
        on the link scale. ``log_likelihood`` is by subject, with their own parameters integrated
        out, and is worked out when it is first read. See also `to_arviz`.
    hierarchy : Hierarchy
    settings : Sampling
        With the seed that was used.
    """

    idata: xr.DataTree
    hierarchy: Hierarchy
    settings: Sampling

    def __post_init__(self) -> None:
        tree, posterior = self.idata, self.posterior
        tree["posterior"] = with_coded(posterior, self.hierarchy, self.draws)
        # PyMC's compute_log_likelihood replaces the whole group.
        if "subjects" not in tree.children.get("log_likelihood", ()):
            coords = {dim: posterior[dim].to_numpy() for dim in ("chain", "draw", "subject")}
            coords["draw"] = coords["draw"][scored_draws(self)]
            subjects = deferred(self._subject_log_likelihood, coords)
            tree["log_likelihood"] = xr.Dataset({"subjects": subjects})

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "pymc_model"}

    def _subject_log_likelihood(self) -> np.ndarray:
        values = self.new_subjects.log_likelihood.T
        return values.reshape(self.posterior.sizes["chain"], -1, self.trials.n_subjects)

    @cached_property
    def new_subjects(self) -> NewSubjects:
        """Each subject's likelihood given the group, which `elpd` and ``arviz.loo`` work from."""
        return NewSubjects(self)

    @classmethod
    def from_draws(
        cls, hierarchy: Hierarchy, settings: Sampling, draws: Draws, rounds: int
    ) -> Self:
        """Label a sampler's draws."""
        return cls(draws_to_tree(hierarchy, settings, draws, rounds), hierarchy, settings)

    @property
    def trials(self) -> Trials:
        """The data."""
        return self.hierarchy.trials

    @property
    def model(self) -> AnyModel:
        """The model, with the reward scale and starting value that were used."""
        return self.hierarchy.model

    @property
    def structure(self) -> Structure:
        """The `formulas`, `experiments` and `correlated` that `fit` was given."""
        return self.hierarchy.structure

    @cached_property
    def uninformed(self) -> list[str]:
        """The parameters that the data did not inform, whose estimates are not findings.

        Their posterior is about their prior, or they describe learning and choices are at chance,
        or they are about gains or losses that never occur, or hardly anyone follows their
        component.
        """
        return find_uninformed(
            self.hierarchy, *self.sampled(1000), self.membership.sum().to_numpy()
        )

    @cached_property
    def members(self) -> Members:
        """The component that each subject follows at each draw."""
        return Members(self.hierarchy, self.sampled()[1], self.settings)

    @property
    def membership(self) -> pd.DataFrame:
        """Each subject's probability of following each model of a `mixture`: a row a subject."""
        names = pd.Index([part.name for part in self.model.components], name="model")
        return pd.DataFrame(self.members.probability, self.trials.subjects, names)

    @cached_property
    def modes(self) -> pd.DataFrame:
        """A row for each separate mode of the group's posterior that holds 4% of it or more.

        The columns are its ``share`` of the draws, and its mean of each group quantity. Most fits
        have one row.
        """
        return mode_table(self.hierarchy, self.posterior, self.sampled()[0])

    @property
    def range_ends(self) -> list[str]:
        """A sentence for each group estimate that presses against an end of its range."""
        return describe_range_ends(self.model, self.posterior)

    @property
    def notes(self) -> list[str]:
        """The formulas and priors, how columns were read, and the reasons for caution."""
        notes = [*describe_hierarchy(self.hierarchy), *self.range_ends]
        notes += map(lacking_text, without_their_rewards(self.model, self.trials))
        # Chains that have not converged can lie apart without any valley between them.
        if self.converged and len(self.modes) > 1:
            notes.append(describe_modes(self.modes))
        if self.uninformed:
            notes.append(
                f"The data did not inform {', '.join(self.uninformed)}. Do not interpret "
                f"{'its' if len(self.uninformed) == 1 else 'their'} estimates."
            )
        return notes

    @property
    def posterior(self) -> xr.Dataset:
        """The posterior group of `idata`, without the variables that only PyMC needs."""
        return without_coded(self.idata.children["posterior"].to_dataset())

    @property
    def draws(self) -> Draws:
        """The draws as the sampler gave them."""
        return tree_to_draws(self.idata)

    @property
    def versions(self) -> dict[str, str]:
        """The versions of Python and the packages that made this fit."""
        return json.loads(self.idata.attrs["versions"])

    @cached_property
    def convergence(self) -> Convergence:
        """Every parameter's R-hat and effective sample sizes; print it for the verdict."""
        return check_convergence(self.posterior, self.draws.stats, self.settings.cores)

    @property
    def converged(self) -> bool:
        """Whether every parameter has R-hat ≤ 1.01 and bulk and tail ESS ≥ 400."""
        return self.convergence.ok

    @cached_property
    def pymc_model(self) -> "pymc.Model":
        """The PyMC model whose posterior this is; see `pymc_model`."""
        from bayesrl.inference.pymc.model import build_pymc_model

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
            [draw, term] and [draw, subject, effect]; ``hierarchy.likelihood()`` takes the effects.
        """
        draws = self.draws
        count = math.prod(draws.group.shape[:2])
        group, effects = (x.reshape(count, *x.shape[2:]) for x in (draws.group, draws.effects))
        return group[self._evenly(most)], effects[self._evenly(most)]

    def assigned(self, most: int | None = None) -> np.ndarray:
        """Give the effects of `sampled`, each subject assigned to a component of any mixture."""
        return self.members.assigned(self._evenly(most))

    def _evenly(self, most: int | None) -> np.ndarray | slice:
        count = math.prod(self.draws.group.shape[:2])
        return slice(None) if most is None or most >= count else np.arange(most) * count // most

    def summary(self) -> pd.DataFrame:
        """Summarise the group level.

        Returns
        -------
        DataFrame
            Mean, SD, 95% interval and diagnostics. ``group_<parameter>`` is the median subject's
            value on the parameter's own scale, overall and at each level of a factor. The other
            rows are on the link scale. ``uninformed`` marks the rows of `uninformed` parameters.
        """
        return group_summary(self.hierarchy, self.posterior, self.convergence, self.uninformed)

    def subject_summary(self) -> pd.DataFrame:
        """Summarise each subject's parameters, on their own scale.

        Returns
        -------
        DataFrame
            The columns of `summary`, by parameter and subject. In a mixture, an estimate is for
            the case that the subject follows its component, and blank where that is under 5%
            likely.
        """
        return subject_summary(self.hierarchy, self.posterior, self.convergence, self.members)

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
        write_fit(replace(self, idata=self.idata.copy()).idata, self.trials, path)
        return path

    def _rounded_summary(self) -> pd.DataFrame:
        return self.summary().round({"ess_bulk": 0, "ess_tail": 0}).round(3)

    def _repr_html_(self) -> str:
        about = "\n".join([str(self.model), *self.notes, str(self.convergence)])
        table = self._rounded_summary().to_html(border=0)
        return notebook_html(f"<b>{self._heading}</b><pre>{html.escape(about)}</pre>{table}")

    @property
    def _heading(self) -> str:
        return f"Fit of {self.trials.n_subjects:,} subjects, seed {self.settings.seed}"

    def __repr__(self) -> str:
        table = self._rounded_summary()
        body = table.drop(columns="uninformed").to_string(index_names=False) if len(table) else ""
        notes = "".join(f"{note}\n" for note in self.notes)
        return f"{self._heading}\n{self.model}\n{notes}{self.convergence}\n{body}"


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
