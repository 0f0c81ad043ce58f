"""Time the same replicates on one Dask worker and on two.

python analyses/benchmark_workers.py [--replicates N]

The scheduler and its single-threaded worker processes listen on this machine's loopback address.
Every worker has compiled the model before the clock starts. Each size is timed twice, in turn.
"""

import argparse
import time
from functools import partial

from distributed import Client, LocalCluster

import bayesrl

# One stated group, so that replicates cost about the same and the last holds nobody up.
GROUP = {"alpha": 0.3, "sigma_alpha": 0.5, "c": 1.5, "sigma_c": 0.3}
recover = partial(
    bayesrl.recover_parameters, "bandit", "delta", n_subjects=10, group=GROUP, progressbar=False
)


def warm_up() -> None:
    """Import and compile."""
    recover(replicates=1, cores=1)


def main() -> None:
    """Print each size's throughput."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=40)
    replicates = parser.parse_args().replicates
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    seconds, tables = {1: 0.0, 2: 0.0}, []
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **local) as one,
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as two,
        Client(one) as first,
        Client(two) as second,
    ):
        warm_up()
        for client in (first, second):
            client.run(warm_up)
        for count, client in [(1, first), (2, second)] * 2:
            began = time.perf_counter()
            tables.append(recover(replicates=replicates, scheduler=client).table)
            seconds[count] += time.perf_counter() - began
    assert all(table.equals(tables[0]) for table in tables), "The results differ."
    print("| workers | replicates a second | against one |\n|--:|--:|--:|")
    for count, taken in seconds.items():
        print(f"| {count} | {2 * replicates / taken:.2f} | {seconds[1] / taken:.2f} |")


if __name__ == "__main__":
    main()
