"""Finding the files that a path, a folder or a pattern names."""

import glob
import os
import re
from pathlib import Path
from typing import Any

from bayesrl.data.reading.formats import EXTENSIONS
from bayesrl.errors import DataError
from bayesrl.wording import listing, natural_key

_FIELD = r"\{(\w+)\}"
_WILDCARDS = {r"\*\*/": "(?:.*/)?", r"\*": "[^/]*?", r"\?": "[^/]"}
_ASIDE = (".", "~$", "readme", "license", "licence")
_BIDS_ENTITIES = {"sub": "subject", "ses": "session", "run": "run"}
_FIRST_SESSIONS = ("pre", "base", "before")


def bids_columns(path: Path) -> dict[str, str]:
    """Return the subject, session and run that a BIDS file's name gives; none for other files."""
    if not re.fullmatch(r"sub-.+_(events|beh)\.tsv(\.gz)?", path.name):
        return {}
    return {
        _BIDS_ENTITIES[k]: x for k, x in re.findall(r"(?<![^_])(sub|ses|run)-([^_]+)", path.name)
    }


def expand(pattern: str, folder: Path) -> dict[Path, dict[str, str]]:
    """Return the files that a path, folder or pattern names, each with its {fields}."""
    path, text = folder / Path(pattern).expanduser(), Path(pattern).expanduser().as_posix()
    found: dict[Path, dict[str, str]] = {}
    if os.path.exists(path):  # noqa: PTH110 (unlike Path.exists, it accepts any text)
        found = {file: {} for file in (_files_in(path) if path.is_dir() else [path])}
    else:
        parts, wild = re.split(_FIELD, text), re.sub(rf"\*?{_FIELD}\*?", "*", text)
        regex = "([^/]+?)".join(map(re.escape, parts[::2])) if parts[1:] else ".*"
        regex = re.sub(r"\\\*\\\*/|\\\*|\\\?", lambda match: _WILDCARDS[match[0]], regex)
        for name in glob.glob(wild, root_dir=folder, recursive=True):  # noqa: PTH207 (if absolute)
            if match := re.fullmatch(regex, Path(name).as_posix()):
                found[folder / name] = dict(zip(parts[1::2], match.groups(), strict=True))
    if not (files := sorted(filter(Path.is_file, found), key=_order)):
        raise DataError(
            f"No data file was found at {path}. Check the path. Those in a study file start from "
            "its own folder, or from the data folder (--data-dir) if one is given."
        )
    return {file: found[file] for file in files}


def _order(path: Path) -> list[Any]:
    """Sort files by name, but BIDS files first by person, session and run."""
    found = bids_columns(path)
    subject, session, run = (found.get(name, "") for name in _BIDS_ENTITIES.values())
    later = not session.lower().startswith(_FIRST_SESSIONS)
    return [natural_key(subject), later, *map(natural_key, (session, run, str(path)))]


def _files_in(folder: Path) -> list[Path]:
    """List a BIDS folder's behavioural files, or any other folder's own data files."""
    bids = list(filter(bids_columns, folder.glob("sub-*/**/*")))
    tasks = sorted({task for path in bids for task in re.findall(r"task-[^_]+", path.name)})
    if len(tasks) > 1:
        one = f"{folder.as_posix()}/sub-*/**/*{tasks[0]}_*.tsv"
        raise DataError(f'{folder} holds several tasks ({listing(tasks)}). Give one, as "{one}".')
    own = [x for x in folder.iterdir() if not x.name.lower().startswith(_ASIDE)]
    return bids or [path for path in own if path.suffix.lower() in EXTENSIONS]
