"""Saving with each fit what its report said of the study, and opening such fits again."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayesrl.analysis.findings import About, Analysis
from bayesrl.errors import BayesrlError
from bayesrl.inference.results.fit import Fit, load_fit
from bayesrl.simulation.task_library import get_task


def stamp(fit: Fit, name: str, about: About) -> Fit:
    """Copy a fit, adding its name in the report and the report's record."""
    idata = fit.idata.copy()
    idata.attrs = idata.attrs | {"report": json.dumps(about.as_plain()), "report_name": name}
    return replace(fit, idata=idata)


def open_fits(fits: Any) -> tuple[Analysis, dict[str, Path]]:
    """Take fits or their paths; give their analysis, and the file of each that came from one."""
    listed = [fits] if isinstance(fits, str | os.PathLike) else fits
    paths: dict[str, Path] = {}
    if isinstance(listed, list | tuple) and all(isinstance(p, str | os.PathLike) for p in listed):
        fits = {}
        for path in dict.fromkeys(file for entry in listed for file in _files(Path(entry))):
            fit = load_fit(path)
            name = fit.idata.attrs.get("report_name", fit.model.name)
            if name in fits:
                name = f"{name} ({len(fits) + 1})"
            fits[name], paths[name] = fit, path
    if isinstance(fits, Analysis):
        return fits, paths
    named = Analysis.of(fits).fits
    records = [_about(fit) for fit in named.values()]
    about = next((record for record in records if record.order), records[0])
    if all(record == about for record in records) and set(about.order) == set(named):
        return Analysis({name: named[name] for name in about.order}, about), paths
    # No one command made these fits.
    return Analysis(named, replace(about, command="")), paths


def _about(fit: Fit) -> About:
    try:
        record = json.loads(fit.idata.attrs.get("report", "{}"))
        task = record.pop("task", None)
        return About(**record, task=task and get_task(task))
    except (AttributeError, TypeError, json.JSONDecodeError):
        raise BayesrlError(
            f"The attribute 'report' of the saved fit of {fit.model.name} was edited and cannot be "
            "read. Restore the file from a copy, or delete that attribute."
        ) from None


def _files(path: Path) -> list[Path]:
    path = path.expanduser().resolve()
    if not path.is_dir():
        return [path]
    if found := sorted(path.glob("fits/*.nc")) or sorted(path.glob("*.nc")):
        return [file.resolve() for file in found]
    raise BayesrlError(f"{path} holds no saved fits (.nc files). `bayesrl compare` makes them.")
