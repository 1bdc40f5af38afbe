"""A pool of workers on this machine."""

import pickle
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import LifoQueue
from typing import Any

from pulmo.executors.interface import Answer, Executor, Prepare
from pulmo.executors.worker import Worker, unwrapped


class LocalExecutor(Executor):
    def __init__(self, workers: int, threads: int, time_limit_s: float, prepare: Prepare) -> None:
        self._time_limit_s = time_limit_s
        self._workers = [Worker(threads, prepare) for _ in range(workers)]
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._attendants = ThreadPoolExecutor(workers, thread_name_prefix="pulmo-worker")

    @property
    def capacity(self) -> int:
        return len(self._workers)

    def submit(self, work: Callable[..., Answer], /, *args: Any) -> Future[Answer]:
        return self._attendants.submit(self._run, pickle.dumps((work, args)))

    def _run(self, job: bytes) -> Any:
        worker = self._idle.get()
        try:
            return unwrapped(worker.run(job, self._time_limit_s))
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self._attendants.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.retire()
        self._attendants.shutdown()
        for worker in self._workers:
            worker.reap()
