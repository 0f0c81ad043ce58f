"""`read_trials` beside `pandas.read_csv` with its defaults, on a million simulated rows."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import bayesrl
from analyses.benchmarks.measure import Rows, timed

SUBJECTS, TRIALS, REPEATS = 4000, 250, 7


def simulated_tables() -> dict[str, pd.DataFrame]:
    """Return random choices in several layouts."""
    rng, rows = np.random.default_rng(0), SUBJECTS * TRIALS
    pair, side = rng.integers(2, size=(2, rows))
    trial = np.tile(np.arange(TRIALS), SUBJECTS)
    bare = pd.DataFrame(
        {
            "subject": np.repeat(np.arange(SUBJECTS) + 1, TRIALS),
            "choice": side + 1,
            "reward": rng.integers(2, size=rows),
        }
    )
    typical = bare.assign(
        trial=trial + 1,
        offered=np.array(["A|B", "C|D"])[pair],
        choice=np.array(list("ABCD"))[2 * pair + side],
        rt=rng.lognormal(size=rows).round(3),
    )
    return {
        "3 integer columns": bare,
        "6 columns with offers and RT": typical,
        "text ids, episodes, continuous rewards": typical.assign(
            subject="s" + typical["subject"].astype(str),
            episode=trial // 10,
            trial=trial % 10,
            reward=rng.normal(size=rows),
        ),
        "6 columns, rows shuffled": typical.sample(frac=1, random_state=0),
    }


def run(data_dir: Path) -> Rows:
    """Give each layout's best time of several, with the two readers taking turns."""
    readers = (pd.read_csv, bayesrl.read_trials)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "simulated.csv"
        for name, table in simulated_tables().items():
            table.to_csv(path, index=False)
            runs = [[timed(read, path)[0] for read in readers] for _ in range(REPEATS)]
            peer, ours = np.min(runs, axis=0)
            times = {"read_csv": f"{peer:.3f} s", "read_trials": f"{ours:.3f} s"}
            yield {"file": name, **times, "ratio": f"{ours / peer:.2f}"}
