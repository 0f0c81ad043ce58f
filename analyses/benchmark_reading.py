"""Time read_trials beside pandas.read_csv with its defaults, on a million simulated rows.

Run: uv run python analyses/benchmark_reading.py
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from bayesrl.data.read import read_trials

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


def seconds(read: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """Return the elapsed time of one call, and its processor time over all threads."""
    start, work = time.perf_counter(), time.process_time()
    read(path)
    return time.perf_counter() - start, time.process_time() - work


def main() -> None:
    """Print each layout's best time of several, with the two readers taking turns."""
    print(f"{'':40} {'clock':10} {'read_csv':>9} {'read_trials':>12} {'ratio':>6}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "simulated.csv"
        for name, table in simulated_tables().items():
            table.to_csv(path, index=False)
            runs = [[seconds(f, path) for f in (pd.read_csv, read_trials)] for _ in range(REPEATS)]
            for clock, (peer, ours) in zip(
                ("elapsed", "processor"), np.min(runs, 0).T, strict=True
            ):
                print(f"{name:40} {clock:10} {peer:8.3f}s {ours:11.3f}s {ours / peer:6.2f}")


if __name__ == "__main__":
    main()
