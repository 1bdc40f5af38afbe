"""Runs jobs in warm worker processes, on this machine or on a Dask cluster, behind one interface.

A job is a module-level function and its arguments. Wherever it runs, it has a process to itself, so that a crash
or a hang costs that job alone.
"""

import math
import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue, SimpleQueue
from typing import IO, Any, Self, TypeVar, cast

from pulmo.errors import InputError

Answer = TypeVar("Answer")
Prepare = Callable[[], object]

TIME_LIMIT_S = 600.0
_RECOUNT_S = 2
_THREAD_SETTINGS = ("PULMO_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


class JobLost(RuntimeError):
    """The job's process crashed, was killed or passed the time limit. The message is a clause for the user."""


class JobTooSlow(JobLost):
    pass


class Executor(ABC):
    @property
    @abstractmethod
    def capacity(self) -> int:
        """How many jobs can run at once, and at least 1."""

    @abstractmethod
    def submit(self, work: Callable[..., Answer], /, *args: Any) -> Future[Answer]:
        """The future holds what `work` returned or raised, `JobLost`, or `ConnectionError` if the cluster is gone."""

    @abstractmethod
    def close(self) -> None:
        """Stop at once. Unfinished jobs are cancelled or lost."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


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


class LocalExecutor(Executor):
    def __init__(self, workers: int, threads: int, time_limit_s: float, prepare: Prepare) -> None:
        self._time_limit_s = time_limit_s
        self._workers = [_Worker(threads, prepare) for _ in range(workers)]
        self._idle: LifoQueue[_Worker] = LifoQueue()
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
            return _unwrapped(worker.run(job, self._time_limit_s))
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self._attendants.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.retire()
        self._attendants.shutdown()
        for worker in self._workers:
            worker.reap()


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
            reply = _failure(self._translated(error))
        self._running.discard(task)
        try:
            future.set_result(_unwrapped(reply))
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
        _own.worker = _Worker(1, prepare)
    return _own.worker.run(job, time_limit_s)


class _Worker:
    """One process, replaced when it dies. Jobs go in through its stdin, and replies come out of its stdout."""

    def __init__(self, threads: int, prepare: Prepare) -> None:
        self._settings = dict.fromkeys(_THREAD_SETTINGS, str(threads)) | {"PYTHONPATH": os.pathsep.join(sys.path)}
        self._prepare = pickle.dumps((prepare, ()))
        self._replacing, self._is_retired = threading.Lock(), False
        self._start()

    def _start(self) -> None:
        # A session of its own keeps Ctrl-C from it: the parent decides what stops.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as worker; worker._serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | self._settings,
            start_new_session=True,
        )
        self._is_prepared = False
        with suppress(OSError):
            _send(self._prepare, self._process.stdin)

    def run(self, job: bytes, time_limit_s: float) -> bytes:
        if self._process.poll() is not None:
            self._replace()
        try:
            if not self._is_prepared:
                self._reply(None, TIME_LIMIT_S)  # if preparing failed, the job will meet the same error
                self._is_prepared = True
            return self._reply(job, time_limit_s)
        except JobLost as loss:
            self._replace()
            return _failure(loss)

    def _reply(self, job: bytes | None, time_limit_s: float) -> bytes:
        process, is_late = self._process, threading.Event()

        def give_up() -> None:
            is_late.set()
            process.kill()

        alarm = threading.Timer(time_limit_s, give_up)
        alarm.daemon = True
        alarm.start()
        try:
            if job:
                _send(job, process.stdin)
            return pickle.load(cast(IO[bytes], process.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            if is_late.is_set():
                raise JobTooSlow(f"it took more than {time_limit_s:g} s and was stopped") from None
            raise JobLost("its process crashed or was killed, perhaps for want of memory") from None
        finally:
            alarm.cancel()
            alarm.join()
            if is_late.is_set():  # even if the reply came first, the next job must find it dead
                process.wait()

    def _replace(self) -> None:
        with self._replacing:
            self.reap()
            if not self._is_retired:
                self._start()

    def retire(self) -> None:
        with self._replacing:
            self._is_retired = True
            self._process.kill()

    def reap(self) -> None:
        with suppress(OSError), self._process as process:
            process.kill()


def _send(message: bytes, stream: IO[bytes] | None) -> None:
    assert stream
    pickle.dump(message, stream)
    stream.flush()


def _failure(error: BaseException) -> bytes:
    try:
        pickle.loads(reply := pickle.dumps((None, error)))
    except Exception:  # some libraries' errors can't be rebuilt from their arguments
        return _failure(RuntimeError(f"{type(error).__name__}: {error}"))
    return reply


def _unwrapped(reply: bytes) -> Any:
    answer, error = pickle.loads(reply)
    if error is not None:
        raise error
    return answer


def _serve() -> None:
    """The worker process. Its stdin closes when the parent ends in any way, and then it ends too, in mid-job."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a job prints must not mix with the replies
    jobs: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            _send(_perform(jobs.get()), replies)


def _perform(job: bytes) -> bytes:
    try:
        work, args = pickle.loads(job)
        return pickle.dumps((work(*args), None))
    except Exception as error:
        error.add_note("".join(traceback.format_tb(error.__traceback__)))
        return _failure(error)
