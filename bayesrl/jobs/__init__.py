"""Work that can be resumed, and shared among processes or a cluster."""

from bayesrl.jobs.runner import Runner
from bayesrl.jobs.store import Record, Store
from bayesrl.jobs.workers import Failure, Job

__all__ = ["Failure", "Job", "Record", "Runner", "Store"]
