"""Spread independent NumPy or JAX work, which releases the interpreter lock, over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """`[work(job) for job in jobs]`. An error or Ctrl-C cancels the jobs that have not started."""
    if len(jobs) < 2 or cores() < 2:
        return [work(job) for job in jobs]
    pool = ThreadPoolExecutor(min(cores(), len(jobs)))
    try:
        return list(pool.map(work, jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
