"""Trials as an xarray Dataset, so that a saved fit carries its data."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from bayesrl.data.states import Pair
from bayesrl.data.trials import OPTIONAL_ROLES, Trials
from bayesrl.errors import DataError


def trials_to_dataset(trials: Trials) -> xr.Dataset:
    """Return the trials in a form that netCDF holds exactly.

    The table goes in as the bytes of an Arrow stream, because netCDF cannot hold every column name
    or dtype. The choices and rewards that were fitted are also plain arrays.
    """
    table, sink = pa.Table.from_pandas(trials.table), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    labels = {
        "subjects": trials.subjects.tolist(),
        "options": trials.options,
        "pairs": trials.pairs,
        "covariates": trials.covariates,
        "notes": trials.notes,
    }
    return xr.Dataset(
        {
            "bounds": ("bound", trials.bounds),
            "choice": ("row", trials.choice),
            "reward": ("row", trials.reward),
            "new_episode": ("row", trials.new_episode.astype(np.int8)),
            "arrow_table": ("byte", np.frombuffer(sink.getvalue(), np.uint8)),
        },
        attrs={"labels": json.dumps(labels)},
    )


def trials_from_dataset(dataset: xr.Dataset) -> Trials:
    """Rebuild what `trials_to_dataset` stored, checking every index and running no code."""

    def array(name: str, dtype: type) -> np.ndarray:
        return dataset[name].to_numpy().astype(dtype, order="C", casting="same_kind")

    try:
        labels = json.loads(dataset.attrs["labels"])
        table = pa.ipc.open_stream(array("arrow_table", np.uint8).tobytes()).read_all()
        table.validate(full=True)
        trials = Trials(
            table=table.to_pandas(),
            subjects=pd.Index(labels["subjects"], name="subject"),
            pairs=tuple(
                Pair(*x) for x in labels.get("pairs") or [(1, "", x) for x in labels["options"]]
            ),
            bounds=array("bounds", np.int64),
            new_episode=array("new_episode", np.int8) != 0,
            notes=tuple(labels["notes"]),
            covariates=tuple(labels.get("covariates", OPTIONAL_ROLES)),
        )
        choice, reward = array("choice", np.int32), array("reward", np.float64)
        # A user may have changed the table in place between fitting and saving.
        if (choice != trials.choice).any() or not np.array_equal(reward, trials.reward, True):
            pd.Categorical.from_codes(choice, trials.options)  # refuses an index out of range
            trials = trials.with_choices(choice, reward)
        return trials.validated()
    except (KeyError, TypeError, ValueError, OSError, pa.ArrowException) as error:
        raise DataError(f"The saved trials cannot be read ({error}). Run the fit again.") from error
