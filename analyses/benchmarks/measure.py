"""Clocks for a call and for a whole process."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

type Rows = Iterator[dict[str, object]]


class Cost(NamedTuple):
    """Elapsed seconds, and the peak resident memory of a process and its children."""

    seconds: float
    gigabytes: float


def timed[T](call: Callable[..., T], *arguments: object, **keywords: object) -> tuple[float, T]:
    """Give a call's elapsed seconds and its result."""
    began = time.perf_counter()
    result = call(*arguments, **keywords)
    return time.perf_counter() - began, result


def in_process(arguments: list[object], cache: str | None = None) -> tuple[Cost, str]:
    """Run Python in an empty folder, with Numba's cache in ``cache``; also give what it printed."""
    clone = str(Path(__file__).parents[2])
    environment = os.environ | {"PYTHONPATH": clone} | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    command = [sys.executable, *map(str, arguments)]
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        began, peak = time.perf_counter(), 0
        child = psutil.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=subprocess.STDOUT
        )
        while child.poll() is None:
            with suppress(psutil.Error):
                family = [child, *child.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.05)
        seconds, printed = time.perf_counter() - began, log.read_text()
    if child.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{printed}")
    return Cost(seconds, peak / 1e9), printed


def command(*arguments: object, cache: str | None = None) -> Cost:
    """Time a bayesrl command, start-up included."""
    return in_process(["-m", "bayesrl", *arguments], cache)[0]


def cold_and_warm(job: Callable[..., Cost]) -> tuple[Cost, Cost]:
    """Run ``job(cache=...)`` with an empty compile cache, and then with what that left."""
    with TemporaryDirectory() as cache:
        return job(cache=cache), job(cache=cache)
