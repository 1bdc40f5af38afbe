"""Workers on a Dask cluster. Dask is an extra, so it is imported only when asked for."""

import math
import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from pulmo.errors import InputError
from pulmo.executors.interface import Answer, Executor, JobLost, Prepare
from pulmo.executors.worker import Worker, failure, unwrapped

_RECOUNT_S = 2


class ClusterExecutor(Executor):
    """Dask moves the job of a worker that dies to another. TLS comes from Dask's own configuration."""

    def __init__(self, address: str, time_limit_s: float, prepare: Prepare) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler", "it needs Dask distributed", "Install pulmo[cluster]") from None
        try:
            _greet(address)
            self._client = Client(address, set_as_default=False)
        except Exception as error:  # whatever else listens there may say anything
            cause = f"no Dask scheduler answers there ({str(error).rstrip('.') or 'timed out'})"
            raise InputError(
                address, cause, "Check the address, such as tls://host:8786, and Dask's TLS settings"
            ) from None
        self._address, self._settings = address, (time_limit_s, prepare)
        self._running: set[Any] = set()  # Dask drops a job that nothing refers to
        self._threads, self._counted_at = 0, -math.inf

    def __str__(self) -> str:
        count = self._count_threads()
        return f"{self._address}, " + (f"{count:,} at once" if count else "which has no workers yet: waiting for one")

    @property
    def capacity(self) -> int:
        return max(1, self._count_threads())

    def _count_threads(self) -> int:
        """Follows the workers as they join and leave."""
        if time.monotonic() - self._counted_at > _RECOUNT_S:
            with suppress(Exception):  # if the scheduler is gone, the jobs will say so
                self._threads = sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
        return self._threads

    def submit(self, work: Callable[..., Answer], /, *args: Any) -> Future[Answer]:
        future: Future[Answer] = Future()
        future.set_running_or_notify_cancel()
        try:
            task = self._client.submit(_run_on_cluster, pickle.dumps((work, args)), *self._settings, pure=False)
        except Exception as error:
            if self._client.status == "running":
                raise
            future.set_exception(self._translated(error))
            return future
        self._running.add(task)
        task.add_done_callback(lambda _: self._settle(task, future))
        return future

    def _settle(self, task: Any, future: Future[Any]) -> None:
        try:
            reply = task.result()
        except BaseException as error:  # a cancelled task raises no `Exception`
            reply = failure(self._translated(error))
        self._running.discard(task)
        try:
            future.set_result(unwrapped(reply))
        except Exception as error:
            future.set_exception(error)

    def _translated(self, error: BaseException) -> Exception:
        from distributed import KilledWorker

        if isinstance(error, KilledWorker):
            return JobLost("every cluster worker that took it died")
        return ConnectionError(f"{self._address}: the cluster is gone or can't run Pulmo ({error!r:.200})")

    def close(self) -> None:
        self._client.close()


def _greet(address: str) -> None:
    """Dask's client would wait for ever on a port that is open and silent."""
    import asyncio

    import dask
    from distributed import Security
    from distributed.comm import connect

    async def greet() -> None:
        await (await connect(address, **Security().get_connection_args("client"))).close()

    patience_s = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    asyncio.run(asyncio.wait_for(greet(), 1.1 * patience_s))


_own = threading.local()


def _run_on_cluster(job: bytes, time_limit_s: float, prepare: Prepare) -> bytes:
    """Each thread of a Dask worker attends one process of ours. Errors go back as data, so Dask logs no paths."""
    if not hasattr(_own, "worker"):
        _own.worker = Worker(1, prepare)
    return _own.worker.run(job, time_limit_s)
