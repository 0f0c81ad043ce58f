"""Study files: which files make up a study, how to read them, and what to do with them."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bayesrl.data.reading.build import build_trials
from bayesrl.data.reading.layout import FileEntry, Layout, Settings, Several, as_entry
from bayesrl.data.reading.sources import table_from_files
from bayesrl.data.reading.text import decode
from bayesrl.data.trials import Trials
from bayesrl.errors import DataError

FORMAT = 1


@dataclass(frozen=True)
class Study:
    """A study's trials, and what its file says about analysing them.

    Attributes
    ----------
    trials : Trials
    title : str
        The file's name, if it states no title.
    source : str
        Credit for the data.
    task, models, fit, derived
        These parts of the file as written. The code that uses them checks them.
    """

    trials: Trials
    title: str
    source: str
    task: str | dict[str, Any] | None
    models: list[str | dict[str, Any]]
    fit: dict[str, Any]
    derived: dict[str, str] = field(default_factory=dict)


class _Data(Layout):
    files: Several[Annotated[FileEntry, BeforeValidator(as_entry)]]


class StudyFile(Settings):
    """The contents of a study file. Only `read_study` needs it to have data."""

    format: int = FORMAT
    title: str = ""
    source: str = ""
    data: _Data | None = None
    task: str | dict[str, Any] | None = None
    models: Several[str | dict[str, Any]] = Field(default_factory=list)
    fit: dict[str, Any] = Field(default_factory=dict)
    derived: dict[str, str] = Field(default_factory=dict)


def read_study_file(path: str | Path, **settings: Any) -> StudyFile:
    """Read and check a study file, but not its data. `settings` override its [data] table."""
    try:
        spec = tomllib.loads(decode(Path(path).expanduser().read_bytes()))
    except OSError as error:
        raise DataError(f"The study file {path} cannot be read: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise DataError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, a path has / "
            "between its folders, and true and false are in lower case."
        ) from None
    if str(spec.get("format", FORMAT)) != str(FORMAT):
        raise DataError(
            f"{path} has format {spec['format']!r}, and this version of bayesrl reads format "
            f"{FORMAT}. Upgrade bayesrl."
        )
    if isinstance(data := spec.get("data"), dict):
        if low := [key for key in data if key in StudyFile.model_fields]:
            raise DataError(f"{path}: {low[0]} is not a part of [data]. Move it above that line.")
        for key, value in settings.items():
            both_tables = isinstance(value, dict) and isinstance(data.get(key), dict)
            data[key] = data[key] | value if both_tables else value
    return StudyFile.parse(spec, str(path))


def read_study(path: str | Path, data_dir: str | Path | None = None, **settings: Any) -> Study:
    """Read a study file and its data.

    Parameters
    ----------
    path : str or Path
        A TOML file, as described in docs/study-files.md.
    data_dir : str or Path, optional
        The folder that its paths start from. By default, its own.
    **settings
        Settings that override those of its [data] table.

    Returns
    -------
    Study
    """
    spec = read_study_file(path, **settings)
    if spec.data is None:
        raise DataError(f'{path} names no data. Add a [data] table with files = "...".')
    folder = Path(data_dir or Path(path).parent).expanduser()
    trials = build_trials(table_from_files(spec.data.files, folder, spec.data), folder)
    title = spec.title or Path(path).stem
    return Study(trials, title, spec.source, spec.task, spec.models, spec.fit, spec.derived)
