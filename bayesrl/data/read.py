"""From a table, files or a study file to Trials."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.study import read_study
from bayesrl.data.trials import Trials


def read_trials(source: Any, *, data_dir: str | Path | None = None) -> Trials:
    """Read a trial table or a study file."""
    if isinstance(source, Trials):
        return source
    if not isinstance(source, pd.DataFrame):
        if Path(source).suffix == ".toml":
            return read_study(source, data_dir).trials
        source = pd.read_csv(source)
    table = source.reset_index(drop=True)
    person = table.groupby(
        [c for c in ("experiment", "subject") if c in table], sort=False
    ).ngroup()
    return Trials.from_table(table.iloc[np.argsort(person.to_numpy(), kind="stable")])
