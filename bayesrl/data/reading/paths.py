"""Finding the files that a path, a folder or a pattern names."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from bayesrl.data.reading.formats import EXTENSIONS
from bayesrl.errors import DataError
from bayesrl.wording import natural_key


def expand(pattern: str, folder: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield the files that a path, folder or pattern names, each with its {fields}."""
    path = folder / Path(pattern).expanduser()
    parts = re.split(r"\{(\w+)\}", Path(pattern).expanduser().as_posix())
    if os.path.isfile(path):  # noqa: PTH113 (unlike Path.is_file, it accepts any text)
        yield path, {}
        return
    if os.path.isdir(path):  # noqa: PTH112
        parts, names = [""], [str(file) for file in path.iterdir() if _is_data_file(file)]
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


def _is_data_file(path: Path) -> bool:
    """Tell whether a file in a folder is to be read."""
    aside = path.name.lower().startswith((".", "~$", "readme", "license", "licence"))
    return path.is_file() and not aside and path.suffix.lower() in EXTENSIONS
