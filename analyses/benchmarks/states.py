"""Processor time for models with states and stages, beside NumPyro where it is installed."""

from pathlib import Path

from analyses.benchmarks import models
from analyses.benchmarks.measure import Rows

CASES: list[models.Case] = [
    ("gonogo_guitartmasip2012", "go_nogo", {}, True),
    ("twostep_kool2016", "two_step", {}, True),
]


def run(data_dir: Path) -> Rows:
    """Time them as the other models are timed."""
    return models.run(data_dir, CASES)
