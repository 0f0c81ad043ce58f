"""The same replicates on one Dask worker and on two.

The scheduler and its single-threaded worker processes listen on this machine's loopback address.
Every worker has compiled the model before the clock starts. Each size is timed twice, in turn.
"""

from functools import partial
from pathlib import Path

from distributed import Client, LocalCluster

import bayesrl
from analyses.benchmarks.measure import Rows, timed

REPLICATES = 40
# One stated group, so that replicates cost about the same and the last holds nobody up.
GROUP = {"alpha": 0.3, "sigma_alpha": 0.5, "c": 1.5, "sigma_c": 0.3}
recover = partial(
    bayesrl.recover_parameters, "bandit", "delta", n_subjects=10, group=GROUP, progressbar=False
)


def warm_up() -> None:
    """Import and compile."""
    recover(replicates=1, cores=1)


def run(data_dir: Path) -> Rows:
    """Give each size's throughput."""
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
            taken, study = timed(recover, replicates=REPLICATES, scheduler=client)
            seconds[count] += taken
            tables.append(study.table)
    assert all(table.equals(tables[0]) for table in tables), "The results differ."
    for count, taken in seconds.items():
        rate, gain = 2 * REPLICATES / taken, seconds[1] / taken
        yield {"workers": count, "replicates a second": f"{rate:.2f}", "against one": f"{gain:.2f}"}
