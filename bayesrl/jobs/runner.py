"""Running many jobs, so that none that finished is ever done twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bayesrl.jit import available_cores
from bayesrl.jobs.store import Store, code_key, content_key
from bayesrl.jobs.workers import (
    Failure,
    Job,
    Outcome,
    run_here,
    run_in_processes,
    run_on_dask,
)


@dataclass(frozen=True)
class Runner:
    """Where jobs run and where their results are kept. Neither affects a result.

    Attributes
    ----------
    cores : int, optional
        Of this machine; all by default.
    scheduler : str or distributed.Client, optional
    store : Store, optional
    width : int
        The cores that one job can keep busy.
    """

    cores: int | None = None
    scheduler: Any = None
    store: Store | None = None
    width: int = 1

    def processes(self, n_jobs: int) -> int:
        """Count the processes that this machine would give some jobs."""
        return max(1, min(n_jobs, (self.cores or available_cores()) // self.width))

    def run(self, jobs: Sequence[Job], finished: Callable[[int, bool], None]) -> list[Outcome]:
        """Give each job's result or failure, in order.

        ``finished(index, resumed)`` is called as each comes in. A failure is not stored, so the
        next run tries that job again.
        """
        outcomes: dict[int, Outcome] = {}
        keys = _keys(jobs) if self.store else []
        if self.store:
            self.store.trim(keys)
            for index, key in enumerate(keys):
                if (record := self.store.read(key)) is not None:
                    outcomes[index] = record
                    finished(index, True)

        def deliver(index: int, outcome: Outcome) -> None:
            if self.store and not isinstance(outcome, Failure):
                self.store.write(keys[index], outcome)
            outcomes[index] = outcome
            finished(index, False)

        left = {index: job for index, job in enumerate(jobs) if index not in outcomes}
        cores, count = self.cores or available_cores(), self.processes(len(left))
        if left and self.scheduler is not None:
            run_on_dask(left, deliver, self.scheduler)
        elif count > 1:
            run_in_processes(left, deliver, count, cores // count)
        else:
            run_here(left, deliver, cores)
        return [outcomes[index] for index in range(len(jobs))]


def _keys(jobs: Sequence[Job]) -> list[str]:
    distinct = {id(job.work): job.work for job in jobs}
    hashed = {identity: content_key(work) for identity, work in distinct.items()}
    return [content_key(code_key(), hashed[id(job.work)], job.number) for job in jobs]
