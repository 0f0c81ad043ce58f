"""Time the published grid (441 cells × 1,000 runs × 150 trials) against vectorised NumPy.

python analyses/benchmark_simulation.py [--runs N] [--repeats N]

Both sides give every cell the same runs of offers and rewards. NumPy works on cells and runs at
once, in the block size that suits it best, and keeps only the final probability.
Times are CPU seconds, so bayesrl gets no credit for using more cores.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np

import bayesrl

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


def seconds(function: Callable[[], object], repeats: int) -> float:
    """Give the shortest of some timings."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def main(runs: int, repeats: int) -> None:
    """Print the times, their ratio, the peak memory and how far the two answers differ."""
    for model in ("delta", "decay"):
        gap = abs(with_bayesrl(model, runs) - with_numpy(model, runs)).max()
        ours = seconds(partial(with_bayesrl, model, runs), repeats)
        theirs = min(seconds(partial(with_numpy, model, runs, n), repeats) for n in (20, 50, 200))
        tracemalloc.start()
        with_bayesrl(model, runs)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"{model}: bayesrl {ours:.3f} s and {peak:.0f} MB, NumPy {theirs:.3f} s, "
            f"ratio {ours / theirs:.2f}; largest difference in P(C) {gap:.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    main(**vars(parser.parse_args()))
