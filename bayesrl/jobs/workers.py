"""Where jobs run: in this process, in processes of its own, or on Dask."""

import logging
import os
import pickle
import signal
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import as_completed
from contextlib import ExitStack
from typing import Any, NamedTuple, Protocol

from threadpoolctl import threadpool_limits

from bayesrl.errors import BayesrlError
from bayesrl.jobs.store import Record, code_key

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}


class Work(Protocol):
    """A dataclass whose fields, with a job's number, decide that job's result."""

    def __call__(self, number: int, cores: int) -> Record:
        """Do one job."""


class Job(NamedTuple):
    """One numbered piece of some work."""

    work: Work
    number: int = 0


class Failure(NamedTuple):
    """Why a job has no result."""

    message: str


type Outcome = Record | Failure
type Deliver = Callable[[int, Outcome], None]


def run_here(jobs: Mapping[int, Job], deliver: Deliver, cores: int) -> None:
    """Do the jobs one after another."""
    with threadpool_limits(1):
        for index, job in jobs.items():
            deliver(index, _attempt(job, cores))


def run_in_processes(jobs: Mapping[int, Job], deliver: Deliver, count: int, cores: int) -> None:
    """Do the jobs in ``count`` processes of ``cores`` cores each, and leave none behind."""
    # Unlike multiprocessing, loky does not run the user's script again in every worker.
    import loky

    packed = _packed(jobs)
    pool = loky.ProcessPoolExecutor(
        count, initializer=_follow_parent, initargs=(os.getpid(),), env=_ONE_THREAD
    )
    try:
        futures = {
            pool.submit(_perform, packed[id(job.work)], code_key(), job.number, cores): index
            for index, job in jobs.items()
        }
        for future in as_completed(futures):
            deliver(futures.pop(future), future.result())
    except loky.BrokenProcessPool as error:
        raise BayesrlError(
            "A worker process died, most likely for lack of memory. Run this again with fewer "
            "cores; results that were saved are kept."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def run_on_dask(jobs: Mapping[int, Job], deliver: Deliver, scheduler: Any) -> None:
    """Do the jobs on a cluster, given as its client or its scheduler's address."""
    try:
        import distributed
    except ImportError:
        raise BayesrlError(
            "A cluster needs the extra bayesrl[cluster]. In your clone of bayesrl, run: "
            'uv sync --extra cluster, or pip install ".[cluster]"'
        ) from None

    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            # Our own client would log a traceback for each failure that is explained below.
            log = logging.getLogger("distributed.client")
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
            try:
                client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
            except (OSError, ValueError, TypeError) as error:
                raise BayesrlError(
                    f"Cannot connect to a Dask scheduler at {scheduler} ({error}). Start one as "
                    "docs/recovery-and-clusters.md shows, and give the address that it prints."
                ) from None
        try:
            # As tasks, unlike scattered data, these outlive the worker that holds them.
            sent = {k: client.submit(bytes, blob, pure=False) for k, blob in _packed(jobs).items()}
            futures = {
                client.submit(
                    _perform, sent[id(job.work)], code_key(), job.number, 1, pure=False
                ): i
                for i, job in jobs.items()
            }
            stack.callback(lambda: [future.release() for future in (*futures, *sent.values())])
            for future in distributed.as_completed(futures, loop=client.loop):
                try:
                    outcome = future.result()
                except distributed.KilledWorker:
                    outcome = Failure("Every worker that tried it died, most likely out of memory.")
                deliver(futures.pop(future), outcome)
        except BayesrlError:
            raise
        except Exception as error:  # jobs catch their own, and Dask's have no common base
            raise BayesrlError(
                f"The cluster was lost ({type(error).__name__}). Run this again; results "
                "that were saved are kept."
            ) from None


def _packed(jobs: Mapping[int, Job]) -> dict[int, bytes]:
    distinct = {id(job.work): job.work for job in jobs.values()}
    return {identity: pickle.dumps(work) for identity, work in distinct.items()}


def _perform(work: bytes, code: str, number: int, cores: int) -> Outcome:
    if code != code_key():
        raise BayesrlError(
            "A worker has another version of bayesrl, NumPy, SciPy, pandas, Numba, PyMC or nutpie "
            "than this program has. Install the same versions everywhere, and restart both."
        )
    return _attempt(Job(pickle.loads(work), number), cores)


def _attempt(job: Job, cores: int) -> Outcome:
    try:
        return job.work(job.number, cores)
    except BayesrlError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and stop when it does, even if it is killed outright."""
    import psutil

    def wait() -> None:
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
