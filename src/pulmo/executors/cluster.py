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
from pulmo.executors.interface import Executor, JobLost, Prepare, T
from pulmo.executors.worker import Worker, error_reply, unpack_reply

_RECOUNT_INTERVAL_S = 2


class ClusterExecutor(Executor):
    """Dask moves the job of a worker that dies to another. TLS comes from Dask's own configuration."""

    def __init__(self, address: str, time_limit_s: float, prepare: Prepare) -> None:
        self._address, self._settings = address, (time_limit_s, prepare)
        self._client = _connect(address)
        self._lost_client: Any = None
        self._running: set[Any] = set()  # Dask drops a job that nothing refers to
        self._threads, self._counted_at = 0, -math.inf

    def __str__(self) -> str:
        count = self._count_threads()
        return f"{self._address}, " + (f"{count:,} at once" if count else "which has no workers yet: waiting for one")

    @property
    def capacity(self) -> int:
        return max(1, self._count_threads())

    def _count_threads(self) -> int:
        """Asks again every few seconds, since workers join and leave."""
        if time.monotonic() - self._counted_at > _RECOUNT_INTERVAL_S:
            with suppress(Exception):  # if the scheduler is gone, the jobs will say so
                self._threads = sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
        return self._threads

    def submit(self, work: Callable[..., T], /, *args: Any) -> Future[T]:
        """Dask's client gives up for good on a lost cluster, so the job after such a loss tries a new one."""
        if self._client is self._lost_client:
            with suppress(InputError):
                old, self._client = self._client, _connect(self._address)
                old.close()
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        try:
            task = self._client.submit(_run_on_cluster, pickle.dumps((work, args)), *self._settings, pure=False)
        except Exception as error:
            if self._client.status == "running":
                raise
            future.set_exception(self._as_own_error(error, self._client))
            return future
        self._running.add(task)
        task.add_done_callback(lambda _: self._pass_on_result(task, future))
        return future

    def _pass_on_result(self, task: Any, future: Future[Any]) -> None:
        try:
            reply = task.result()
        except BaseException as error:  # a cancelled task raises no `Exception`
            reply = error_reply(self._as_own_error(error, task.client))
        self._running.discard(task)
        try:
            future.set_result(unpack_reply(reply))
        except Exception as error:
            future.set_exception(error)

    def _as_own_error(self, error: BaseException, client: Any) -> Exception:
        from distributed import KilledWorker

        if isinstance(error, KilledWorker):
            return JobLost("every cluster worker that took it died")
        self._lost_client = client
        return ConnectionError(f"{self._address}: the cluster is gone or can't run Pulmo ({error!r:.200})")

    def close(self) -> None:
        self._client.close()


def _connect(address: str) -> Any:
    try:
        import asyncio

        import dask
        from distributed import Client, Security, comm
    except ImportError:
        raise InputError("--scheduler", "it needs Dask distributed", "Install pulmo[cluster]") from None

    async def connect_once() -> None:  # Dask's client would wait for ever on a port that is open and silent
        await (await comm.connect(address, **Security().get_connection_args("client"))).close()

    try:
        timeout_s = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        asyncio.run(asyncio.wait_for(connect_once(), 1.1 * timeout_s))
        return Client(address, set_as_default=False)
    except Exception as error:  # whatever else listens there may say anything
        cause = f"no Dask scheduler answers there ({str(error).rstrip('.') or 'timed out'})"
        remedy = "Check the address, such as tls://host:8786, and Dask's TLS settings"
        raise InputError(address, cause, remedy) from None


_thread_state = threading.local()


def _run_on_cluster(job: bytes, time_limit_s: float, prepare: Prepare) -> bytes:
    """Each Dask thread runs its jobs in a `Worker` of its own. Errors go back as data, so Dask logs no paths."""
    if not hasattr(_thread_state, "worker"):
        _thread_state.worker = Worker(1, prepare)
    return _thread_state.worker.run(job, time_limit_s)
