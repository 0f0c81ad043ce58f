"""The format of a fit: its DataTree, and the netCDF file that holds it."""

import io
import json
import platform
import warnings
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import xarray as xr

from bayesrl.data.storage import trials_from_dataset, trials_to_dataset
from bayesrl.data.trials import Trials
from bayesrl.errors import BayesrlError, BayesrlWarning
from bayesrl.files import replacing
from bayesrl.inference.hierarchy import Draws, Hierarchy, Structure, build_hierarchy
from bayesrl.inference.results.posterior import name_draws
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.storage import model_from_dict, model_to_dict

# Format 2 adds forced trials, and settings that a reader of format 1 would not know.
FORMAT_VERSION = 2
_TRIALS = "constant_data"
_SAMPLED = "unconstrained_posterior"
_SAMPLED_DIMS = {
    "group": ("chain", "draw", "term"),
    "effects": ("chain", "draw", "subject", "effect"),
}


def draws_to_tree(
    hierarchy: Hierarchy, settings: Sampling, draws: Draws, rounds: int
) -> xr.DataTree:
    """Label a sampler's draws, and record how they were made."""
    posterior = name_draws(hierarchy, draws)
    sampled = {name: (dims, getattr(draws, name)) for name, dims in _SAMPLED_DIMS.items()}
    coords = {dim: posterior[dim] for dim in ("chain", "draw", "subject")}
    coords["term"] = xr.DataArray(np.array([t.name for t in hierarchy.terms], str), dims="term")
    names = np.array([effect.name for effect in hierarchy.effects], str)
    coords["effect"] = xr.DataArray(names, dims="effect")
    groups = {"posterior": posterior, _SAMPLED: xr.Dataset(sampled, coords)}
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
    return idata


def tree_to_draws(idata: xr.DataTree) -> Draws:
    """Give back the draws that `draws_to_tree` took."""
    sampled, stats = idata.children[_SAMPLED].dataset, idata.children.get("sample_stats")
    return Draws(
        sampled["group"].values,
        sampled["effects"].values,
        None if stats is None else stats.to_dataset(),
    )


@cache
def _versions() -> dict[str, str]:
    names = ("bayesrl", "pymc", "pytensor", "nutpie", "arviz", "numba", "numpy", "scipy", "pandas")
    return {"python": platform.python_version()} | {name: version(name) for name in names}


def write_fit(idata: xr.DataTree, trials: Trials, path: Path) -> None:
    """Write the draws, with the trials as their constant data."""
    import h5netcdf

    tree = idata.copy()
    tree[_TRIALS] = xr.DataTree(trials_to_dataset(trials))
    # Built in memory, because HDF5 does not recover cleanly from a full disk.
    content = io.BytesIO()
    # Node by node, because `to_netcdf` spends a second on importing Dask where that is installed.
    with h5netcdf.File(content, "w") as file:
        for node in tree.subtree:
            # Checksums, so that a damaged file is refused instead of giving other numbers.
            encoding = {
                name: {"fletcher32": True}
                for name, variable in node.data_vars.items()
                if variable.dtype.kind in "if" and variable.ndim and variable.size
            }
            store = xr.backends.H5NetCDFStore(file, node.path, mode="w")
            node.to_dataset(inherit=False).dump_to_store(store, encoding=encoding)
    with replacing(path) as draft:
        draft.write_bytes(content.getbuffer())


def read_fit(path: Path) -> tuple[xr.DataTree, Hierarchy, Sampling]:
    """Read and check what `write_fit` wrote."""
    if not path.is_file():
        raise BayesrlError(f"There is no saved fit {path}.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
        if (found := int(tree.attrs["format_version"])) <= FORMAT_VERSION:
            return _unpack(tree)
    except Exception as error:
        raise BayesrlError(
            f"{path} is damaged, was edited, or is not a fit saved by bayesrl "
            f"({type(error).__name__}: {error}). Restore it from a copy, or fit the model again."
        ) from None
    raise BayesrlError(
        f"{path} has format {found}, and this bayesrl reads up to format {FORMAT_VERSION}. "
        "Upgrade bayesrl."
    )


def _unpack(tree: xr.DataTree) -> tuple[xr.DataTree, Hierarchy, Sampling]:
    trials = trials_from_dataset(tree[_TRIALS].to_dataset())
    # Format 1 wrote a Gamma prior's rate without its name, and always meant a rate.
    with warnings.catch_warnings(action="ignore", category=BayesrlWarning):
        model = model_from_dict(json.loads(tree.attrs["model"]))
    hierarchy = build_hierarchy(trials, model, Structure(**json.loads(tree.attrs["structure"])))
    sampled = tree.children[_SAMPLED].dataset
    # The names spell out the levels and their coding, so draws cannot take on another meaning.
    stored = [list(sampled[dim].to_numpy()) for dim in ("term", "effect")]
    rebuilt = [[entry.name for entry in part] for part in (hierarchy.terms, hierarchy.effects)]
    if stored != rebuilt or sampled.sizes["subject"] != trials.n_subjects:
        raise ValueError("the draws do not match the model")
    settings = Sampling.from_keywords(**json.loads(tree.attrs["sampling"]))
    _check_unedited(tree, hierarchy)
    return tree.drop_nodes(_TRIALS), hierarchy, settings


def _check_unedited(tree: xr.DataTree, hierarchy: Hierarchy) -> None:
    """Refuse named draws that are no longer the sampler's, since results read both."""
    sampled, stored = tree.children[_SAMPLED].dataset, tree.children["posterior"].dataset
    if any(sampled[name].dims != dims for name, dims in _SAMPLED_DIMS.items()):
        raise ValueError("the draws' dimensions were changed")
    Sampling.from_keywords(chains=sampled.sizes["chain"], draws=sampled.sizes["draw"])
    for name, expected in name_draws(hierarchy, tree_to_draws(tree)).data_vars.items():
        found = stored.get(name)
        same = found is not None and found.sizes == expected.sizes and found.dims == expected.dims
        if found is None or not (same and np.allclose(found, expected)):
            raise ValueError(f"{name} in the posterior was changed or removed")
        found.attrs.update(expected.attrs)
    for name, added in stored.data_vars.items():
        if added.dims[:2] != ("chain", "draw") or added.dtype.kind != "f":
            raise ValueError(f"{name} was added to the posterior, and is not draws of a number")
    if json.loads(tree.attrs["versions"]).keys() < _versions().keys() or tree.attrs["rounds"] < 1:
        raise ValueError("its record of how it was made was changed")
