"""The one door from a user's data to Trials."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from bayesrl.data.reading.build import build_trials
from bayesrl.data.reading.layout import FileEntry, Layout
from bayesrl.data.reading.sources import table_from_files, table_from_frame
from bayesrl.data.study import read_study
from bayesrl.data.trials import Trials
from bayesrl.errors import DataError

type Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
type TrialSource = Trials | pd.DataFrame | Paths


def read_trials(
    source: TrialSource, *, data_dir: str | Path | None = None, **settings: Any
) -> Trials:
    """Read people's choices and rewards.

    Parameters
    ----------
    source : DataFrame, path, list of paths, or Trials
        A path is a data file, a folder, a pattern such as ``"data/*.csv"`` or
        ``"data/{group}_{subject}.csv"``, or a study file (``.toml``). Trials are returned as they
        are.
    data_dir : str or Path, optional
        The folder that relative data paths start from.
    **settings
        Any setting of a study file's [data] table (see docs/study-files.md). The common ones:

        columns : dict
            The column of each role, as in ``{"subject": "id", "offered": ["left", "right"]}``.
        codes : dict
            What a role's values stand for, as in ``{"choice": {1: "A", 2: "B"}}``.
        options : list
            Every option, including any that no one chose.
        positions : list
            The choice's values for the first, second, ... offered option.
        missed : list
            The choice's values that mean no response.
        people : path
            A file of covariates with a row a person, which is joined by id.
        keep, drop : dict
            Row filters, as in ``drop={"phase": "practice", "subject": [3, 17]}``.
        same_id : {"different_people", "new_episode", "continue"}
            What one id in two files or conditions means.
        blocks : {"new_episode", "continue"}
            Whether learning starts afresh with each block.
        episodes : {"new_episode", "continue"}
            Whether it does when an episode's label comes back.

    Returns
    -------
    Trials
        Its `notes` say what was understood and what was left out.

    Raises
    ------
    DataError
        If the data are damaged or ambiguous. The message names the cause and the fix.
    """
    if isinstance(source, Trials):
        if settings:
            raise DataError(f"Trials are already read, so {', '.join(settings)} cannot apply.")
        return source
    layout, folder = Layout.parse(settings, "Data settings"), Path(data_dir or "").expanduser()
    if isinstance(source, pd.DataFrame):
        return build_trials(table_from_frame(source, layout), folder)
    entries = file_entries(source)
    if studies := [entry.path for entry in entries if entry.path.lower().endswith(".toml")]:
        if len(entries) > 1:
            raise DataError(f"Give the study file {studies[0]} alone, and list the data in it.")
        return read_study(studies[0], data_dir, **settings).trials
    return build_trials(table_from_files(entries, folder, layout), folder)


def file_entries(source: Paths) -> list[FileEntry]:
    """Turn a path, or several, into a study file's list of files."""
    listed = isinstance(source, Iterable) and not isinstance(source, str | dict)
    paths: list[Any] = list(source) if listed else [source]  # type: ignore[arg-type]
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise DataError(
                f"Trials cannot be read from a {type(path).__name__}. Give one DataFrame, or paths."
            )
    return [FileEntry(path=os.fspath(path)) for path in paths]
