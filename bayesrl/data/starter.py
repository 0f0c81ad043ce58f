"""A commented study file to start from."""

import os
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any

from bayesrl.data.read import Paths, file_entries
from bayesrl.data.reading import cells
from bayesrl.data.reading.build import build_trials
from bayesrl.data.reading.columns import find_roles
from bayesrl.data.reading.exports import find_export
from bayesrl.data.reading.layout import Layout, toml_pair
from bayesrl.data.reading.sources import table_from_files
from bayesrl.data.study import FORMAT
from bayesrl.errors import DataError
from bayesrl.wording import listing, printable

# Each setting's example, and what it is for.
type Examples = dict[str, tuple[Any, str]]
_DATA: Examples = {
    "same_id": ("different_people", 'one id in two files; or "new_episode", "continue"'),
    "blocks": ("new_episode", 'learning starts afresh with each block; or "continue"'),
    "missed": ([0, 999], "choices that mean no response"),
    "options": (["A", "B", "C"], "every option, including any that no one chose"),
    "positions": (["left", "right"], "choices that mean the first, second, ... offered option"),
    "keep": ({"trial_type": "choice"}, "only these rows are trials"),
    "drop": ({"phase": "practice", "subject": [3, 17]}, "rows to leave out"),
    "people": ("questionnaires.csv", "covariates with a row a person, joined by id"),
    "no_feedback": ([{"phase": "test"}], "rewards that were recorded but not shown"),
}
_COLUMNS: Examples = {
    "subject": ("id", "who chose"),
    "choice": ("response", "the chosen option"),
    "reward": ("points", "or give gain and loss"),
    "offered": (["left", "right"], 'one column, as in "A|B", or one for each position'),
    "trial": ("trial_number", "the order of play, if the rows are not in it"),
    "episode": ("game", "learning starts afresh when it changes"),
    "experiment": ("study", "ids belong to different people across its values"),
    "state": ("cue", "what was shown; each state has its own values of the options"),
    "forced": ("instructed", "1 where the choice was made for the person"),
    "phase": ("stage", "a label for summaries"),
}
_CODES: Examples = {
    "choice": ({"1": "A", "2": "B"}, "the option that each value stands for"),
    "offered": ({"1": "A|B", "2": "C|D"}, "the options that each value stands for"),
}


def starter_study(paths: Paths, folder: str | Path = ".", **settings: Any) -> str:
    """Write a study file for some data, with what is known filled in and the rest as comments.

    Parameters
    ----------
    paths : path or list of paths
        Data files, folders or patterns. Data that `read_trials` refuses are fine: the reason
        becomes a comment.
    folder : str or Path
        Where the study file will be saved. Its paths start from there.
    **settings
        Settings to write into it, as for `read_trials`.

    Returns
    -------
    str
        TOML text.
    """
    layout, entries = Layout.parse(settings, "Data settings"), file_entries(paths)
    files = [_relative(entry.path, folder) for entry in entries]
    data: dict[str, Any] = {"files": files} | layout.model_dump(exclude_defaults=True)
    columns, codes = data.pop("columns", {}), data.pop("codes", {})
    if layout.people and layout.people.path:
        data["people"]["path"] = _relative(layout.people.path, folder)
    remarks = ["Edit this file, then see what it gives with: bayesrl check FILE.toml"]
    try:
        table = table_from_files(entries, Path(), layout)
        remarks += ["", "The columns, with their first values:"]
        for name, column in table.frame.head(1000).items():
            values = [value[:20] for value in cells.labels(column).categories if value]
            remarks.append(f"  {name}: {listing(values, 6)}")
        roles = find_roles(list(table.frame), layout, str(table))
        if find_export(table).settings:  # it gives the roles, and would yield to stated ones
            roles = {}
        # Stating a role silences the doubts about it, so most wait until the data bear them out.
        found = {role: names[0] for role, names in roles.items() if len(names) == 1}
        columns = {role: found[role] for role in ("subject", "choice") if role in found} | columns
        build_trials(table, Path())
        columns = {role: found[role] for role in found if role in table.roles} | columns
    except DataError as error:
        remarks += ["", f"To settle first: {error}"]
    lines = [f"# {line}".rstrip() for remark in remarks for line in _wrapped(remark)]
    lines += ["", f"format = {FORMAT}", 'title = ""', 'source = ""  # credit for the data']
    lines += ['models = ["delta", "decay"]']
    for name, stated, examples in [
        ("data", data, _DATA),
        ("data.columns", columns, _COLUMNS),
        ("data.codes", codes, _CODES),
    ]:
        lines += ["", f"[{name}]", *(toml_pair(key, value) for key, value in stated.items())]
        lines += [
            f"# {toml_pair(key, example)}  # {purpose}"
            for key, (example, purpose) in examples.items()
            if key not in stated
        ]
    return "\n".join(lines) + "\n"


def _relative(path: str, folder: str | Path) -> str:
    with suppress(ValueError):  # Windows has no relative path to another drive
        return Path(os.path.relpath(Path(path).expanduser(), folder)).as_posix()
    return path


def _wrapped(remark: str) -> list[str]:
    """Keep a remark, which may quote the data, inside its comment."""
    return textwrap.wrap(printable(remark), 96) or [""]
