"""A pool of workers on this machine."""

import pickle
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import LifoQueue
from typing import Any

from pulmo.executors.interface import Executor, Prepare, T
from pulmo.executors.worker import Worker, unpack_reply


class LocalExecutor(Executor):
    def __init__(self, workers: int, threads: int, time_limit_s: float, prepare: Prepare) -> None:
        self._time_limit_s = time_limit_s
        self._workers = [Worker(threads, prepare) for _ in range(workers)]
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="pulmo-worker")

    @property
    def capacity(self) -> int:
        return len(self._workers)

    def submit(self, work: Callable[..., T], /, *args: Any) -> Future[T]:
        return self._threads.submit(self._run, pickle.dumps((work, args)))

    def _run(self, job: bytes) -> Any:
        worker = self._idle.get()
        try:
            return unpack_reply(worker.run(job, self._time_limit_s))
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()
        for worker in self._workers:
            worker.reap()
