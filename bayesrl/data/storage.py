"""Trials as an xarray Dataset, so that a saved fit carries its data."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from bayesrl.data.trials import Trials
from bayesrl.errors import DataError


def trials_to_dataset(trials: Trials) -> xr.Dataset:
    """Return the trials in a form that netCDF holds exactly.

    What the likelihood sees is stored as plain arrays. The table goes in as the bytes of an Arrow
    stream, because netCDF cannot hold every column name or dtype.
    """
    table, sink = pa.Table.from_pandas(trials.table), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    labels = {
        "subjects": trials.subjects.tolist(),
        "options": trials.options,
        "menus": trials.menus,
        "notes": trials.notes,
    }
    dataset = xr.Dataset(
        {
            "bounds": ("bound", trials.bounds),
            "choice": ("row", trials.choice),
            "reward": ("row", trials.reward),
            "menu": ("row", trials.menu),
            "new_episode": ("row", trials.new_episode.astype(np.int8)),
            "arrow_table": ("byte", np.frombuffer(sink.getvalue(), np.uint8)),
        },
        attrs={"labels": json.dumps(labels)},
    )
    if trials.outcomes is not None:
        dataset["outcomes"] = (("row", "option"), trials.outcomes)
    if trials.forced is not None:
        dataset["forced"] = ("row", trials.forced.astype(np.int8))
    return dataset


def trials_from_dataset(dataset: xr.Dataset) -> Trials:
    """Rebuild what `trials_to_dataset` stored, checking every index and running no code."""

    def array(name: str, dtype: type) -> np.ndarray:
        return dataset[name].to_numpy().astype(dtype, order="C", casting="same_kind")

    try:
        labels = json.loads(dataset.attrs["labels"])
        table = pa.ipc.open_stream(array("arrow_table", np.uint8).tobytes()).read_all()
        table.validate(full=True)
        return Trials(
            table=table.to_pandas(),
            subjects=pd.Index(labels["subjects"], name="subject"),
            options=tuple(labels["options"]),
            bounds=array("bounds", np.int64),
            choice=array("choice", np.int32),
            reward=array("reward", np.float64),
            menus=tuple(tuple(map(int, menu)) for menu in labels["menus"]),
            menu=array("menu", np.int32),
            new_episode=array("new_episode", np.int8) != 0,
            outcomes=array("outcomes", np.float64) if "outcomes" in dataset else None,
            notes=tuple(labels["notes"]),
            forced=array("forced", np.int8) != 0 if "forced" in dataset else None,
        ).validated()
    except (KeyError, TypeError, ValueError, OSError, pa.ArrowException) as error:
        raise DataError(f"The saved trials cannot be read ({error}). Run the fit again.") from error
