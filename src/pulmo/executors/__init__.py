"""Runs jobs in warm worker processes, on this machine or on a Dask cluster, behind one interface.

A job is a module-level function and its arguments. Wherever it runs, it has a process to itself, so that a crash
or a hang costs that job alone.
"""

from pulmo.executors.cluster import ClusterExecutor
from pulmo.executors.interface import TIME_LIMIT_S, Executor, JobLost, JobTooSlow, Prepare
from pulmo.executors.local import LocalExecutor

__all__ = ["TIME_LIMIT_S", "Executor", "JobLost", "JobTooSlow", "open_executor"]


def open_executor(
    scheduler: str | None = None,
    *,
    workers: int = 1,
    threads: int = 1,
    time_limit_s: float = TIME_LIMIT_S,
    prepare: Prepare = int,
) -> Executor:
    """Local workers of `threads` threads each, or the cluster at `scheduler`, which gives a job one thread.

    `prepare` runs in every new process before its first job.
    """
    if scheduler:
        return ClusterExecutor(scheduler, time_limit_s, prepare)
    return LocalExecutor(workers, threads, time_limit_s, prepare)
