"""Write the simulated lab file of docs/first-analysis.md, and that page's figures.

python analyses/worked_example.py
"""

import re
from contextlib import chdir
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import ndtr

import bayesrl

DOCS = Path(__file__).resolve().parents[1] / "docs"
PEOPLE, TRIALS_A_BLOCK = 30, 30
# The truth: the learning rate's median in each group, and everyone's inverse temperature.
ALPHA, C = {"control": 0.5, "patient": 0.2}, 1.6


def lab_file() -> pd.DataFrame:
    """Simulate Delta learners, and spell their trials as a lab's program might."""
    rng, group = np.random.default_rng(1), np.resize(list(ALPHA), PEOPLE)
    centre = bayesrl.Parameter("alpha").to_link(pd.Series(group).map(ALPHA).to_numpy())
    truth = {"alpha": ndtr(rng.normal(centre, 0.3)), "c": rng.normal(C, 0.25, PEOPLE)}
    task = bayesrl.get_task("reversal", trials=TRIALS_A_BLOCK)
    played = bayesrl.simulate(task, "delta", truth, seed=1).to_frame()
    late = rng.random(len(played)) < 0.02
    return pd.DataFrame(
        {
            "id": played["subject"],
            "group": group[played["subject"] - 1],
            "phase": played["phase"],
            "key": played["choice"].map({"A": "f", "B": "j"}).mask(late, "timeout"),
            "points": (10 * played["reward"]).mask(late).astype("Int64"),
            "simulated_by": "delta",
        }
    )


def main() -> None:
    """Write the file, run the page's code, and keep the figures that it saves."""
    lab_file().to_csv(DOCS / "example" / "simulated_lab.csv", index=False)
    page = (DOCS / "first-analysis.md").read_text(encoding="utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        copytree(DOCS / "example", "docs/example")
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)), {})
        for figure in (DOCS / "example" / name for name in re.findall(r"example/(\w+\.svg)", page)):
            figure.write_bytes(Path("results/figures", figure.name).read_bytes())


if __name__ == "__main__":
    main()
