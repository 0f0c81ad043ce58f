"""Finding the files that a path, a folder or a pattern names."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from bayesrl.data.reading.formats import EXTENSIONS
from bayesrl.errors import DataError
from bayesrl.wording import listing, natural_key

_BIDS_FILE = re.compile(r"sub-[a-zA-Z0-9]+_(.+_)?(events|beh)\.tsv(\.gz)?")
_BIDS_ENTITIES = {"sub": "subject", "ses": "session", "run": "run"}


def bids_columns(path: Path) -> dict[str, str]:
    """Return the subject, session and run that a BIDS file's name gives; none for other files."""
    pairs = re.findall(r"([a-z]+)-([a-zA-Z0-9]+)_", path.name) if _is_bids_file(path) else []
    return {_BIDS_ENTITIES[key]: value for key, value in pairs if key in _BIDS_ENTITIES}


def expand(pattern: str, folder: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield the files that a path, folder or pattern names, each with its {fields}."""
    path = folder / Path(pattern).expanduser()
    parts = re.split(r"\{(\w+)\}", Path(pattern).expanduser().as_posix())
    if os.path.isfile(path):  # noqa: PTH113 (unlike Path.is_file, it accepts any text)
        yield path, {}
        return
    if os.path.isdir(path):  # noqa: PTH112
        parts, names = [""], list(map(str, _files_in(path)))
        folder = Path()
    else:
        wild = re.sub(r"\*?\0\*?", "*", "\0".join(parts[::2]))
        names = glob.glob(wild, root_dir=folder, recursive=True)  # noqa: PTH207 (may be absolute)
    wildcards = {r"\*\*/": "(?:.*/)?", r"\*": "[^/]*?", r"\?": "[^/]"}
    regex = "([^/]+?)".join(
        re.sub(r"\\\*\\\*/|\\\*|\\\?", lambda match: wildcards[match[0]], re.escape(part))
        for part in parts[::2]
    )
    found = False
    for name in sorted(names, key=natural_key):
        match = re.fullmatch(regex if parts[1:] else ".*", Path(name).as_posix())
        if match and (folder / name).is_file():
            found = True
            yield folder / name, dict(zip(parts[1::2], match.groups(), strict=True))
    if not found:
        raise DataError(
            f"No data file was found at {path}. Check the path. Those in a study file start from "
            "its own folder, or from the data folder (--data-dir) if one is given."
        )


def _files_in(folder: Path) -> list[Path]:
    """List a BIDS folder's behavioural files, or any other folder's own data files."""
    bids = list(filter(_is_bids_file, folder.glob("sub-*/**/*")))
    tasks = sorted({task for path in bids for task in re.findall(r"_task-[^_]+_", path.name)})
    if len(tasks) > 1:
        raise DataError(
            f"{folder} holds several tasks ({listing([task.strip('_') for task in tasks])}). Give "
            f'the files of one, as in "{folder.as_posix()}/sub-*/**/*{tasks[0]}*.tsv".'
        )
    return bids or [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in EXTENSIONS
        if not path.name.lower().startswith((".", "~$", "readme", "license", "licence"))
    ]


def _is_bids_file(path: Path) -> bool:
    return bool(_BIDS_FILE.fullmatch(path.name))
