"""Study files: which files make up a study, and how to read them."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayesrl.data.trials import Trials


@dataclass(frozen=True)
class Study:
    """A study's trials, and what its file says about analysing them."""

    trials: Trials
    title: str
    source: str
    task: dict[str, Any] | None
    models: list[str | dict[str, Any]]
    fit: dict[str, Any]


def read_study(path: str | Path, data_dir: str | Path | None = None) -> Study:
    """Read a study file and its data."""
    spec = tomllib.loads(Path(path).read_text())
    data = spec["data"]
    before, after = data["files"].split("{experiment}")
    raw = pd.concat(
        [
            pd.read_csv(file).assign(experiment=int(file.name[len(before) : -len(after)]))
            for file in sorted(Path(data_dir or Path(path).parent).glob(f"{before}*{after}"))
        ],
        ignore_index=True,
    )
    for name, value in data["drop"].items():
        raw = raw[raw[name] != value]
    table = raw.drop(columns=list(data["columns"].values())).assign(feedback=1)
    for role, name in data["columns"].items():
        table[role] = raw[name] if role == "reward" else raw[name].astype(int)
    for role, codes in data["codes"].items():
        table[role] = table[role].astype(str).map(codes)
    for rule in data["no_feedback"]:
        table.loc[(table[list(rule)] == pd.Series(rule)).all(axis=1), "feedback"] = 0
    trials = Trials.from_table(table)
    return Study(trials, spec["title"], spec["source"], spec.get("task"), spec["models"], {})
