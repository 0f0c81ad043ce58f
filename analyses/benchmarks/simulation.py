"""The published grid (441 cells × 1,000 runs × 150 trials) beside vectorised NumPy.

Both sides give every cell the same runs of offers and rewards. NumPy works on cells and runs at
once, in the block size that suits it best, and keeps only the final probability.
Times are CPU seconds, so bayesrl gets no credit for using more cores.
"""

import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import bayesrl
from analyses.benchmarks.measure import Rows

RUNS = 1000
RATES, CONSISTENCIES = np.linspace(0, 1, 21), np.linspace(0, 5, 21)
CHANCES = np.array([0.65, 0.35, 0.75, 0.25])


def with_numpy(model: str, runs: int, block: int = 50) -> np.ndarray:
    """Give each cell's P(C) on a CA trial after training."""
    rng, total = np.random.default_rng(0), np.zeros(441)
    rate, theta = RATES.repeat(21), np.tile(3**CONSISTENCIES - 1, 21)
    for start in range(0, runs, block):
        run = np.arange(min(block, runs - start))
        firsts = rng.permuted(np.tile(np.repeat([0, 2], [100, 50]), (len(run), 1)), axis=1).T
        pays = (rng.random((150, 4, len(run), 1)) < CHANCES[:, None, None]).astype(float)
        # Comparing with logistic noise makes a softmax choice with no exp at all.
        noise = rng.logistic(size=(150, len(run), 1))
        values = np.full((4, len(run), 441), 0.5 if model == "delta" else 0.0)
        for first, pay, threshold in zip(firsts, pays, noise, strict=True):
            a, b = values[first, run], values[first + 1, run]
            chose_a = theta * (a - b) > threshold
            if model == "delta":
                a += (pay[first, run] - a) * rate * chose_a
                b += (pay[first + 1, run] - b) * rate * ~chose_a
                values[first, run], values[first + 1, run] = a, b
            else:
                values *= rate
                values[first, run] += pay[first, run] * chose_a
                values[first + 1, run] += pay[first + 1, run] * ~chose_a
        total += (0.5 + 0.5 * np.tanh(theta * (values[2] - values[0]) / 2)).sum(axis=0)
    return total / runs


def with_bayesrl(model: str, runs: int) -> np.ndarray:
    """Give the same."""
    abcd = bayesrl.get_task("abcd")
    task = bayesrl.Task(abcd.options, [abcd.phases[0], bayesrl.Phase("test", {"C|A": 1})])
    values = {"alpha" if model == "delta" else "decay": RATES, "c": CONSISTENCIES}
    table = bayesrl.simulate_grid(task, model, values, phases="test", runs=runs, seed=0)
    return table.query("option == 'C'")["probability"].to_numpy()


def seconds(function: Callable[[], object]) -> float:
    """Give the shortest of three timings."""
    return min(timeit.repeat(function, timer=time.process_time, repeat=3, number=1))


def run(data_dir: Path) -> Rows:
    """Give the times, their ratio, the peak memory and how far the two answers differ."""
    for model in ("delta", "decay"):
        gap = abs(with_bayesrl(model, RUNS) - with_numpy(model, RUNS)).max()
        ours = seconds(partial(with_bayesrl, model, RUNS))
        theirs = min(seconds(partial(with_numpy, model, RUNS, n)) for n in (20, 50, 200))
        tracemalloc.start()
        with_bayesrl(model, RUNS)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        yield {
            "model": model,
            "bayesrl": f"{ours:.2f} s, {peak:.0f} MB",
            "NumPy": f"{theirs:.2f} s",
            "ratio": f"{theirs / ours:.1f}",
            "largest difference in P(C)": f"{gap:.3f}",
        }
