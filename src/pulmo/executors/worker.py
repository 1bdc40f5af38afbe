"""One worker process: the parent's handle on it, and the loop that it runs."""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, cast

from pulmo.executors.interface import TIME_LIMIT_S, JobLost, JobTooSlow, Prepare

_THREAD_SETTINGS = ("PULMO_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


class Worker:
    """One process, replaced when it dies. Jobs go in through its stdin, and replies come out of its stdout."""

    def __init__(self, threads: int, prepare: Prepare) -> None:
        self._settings = dict.fromkeys(_THREAD_SETTINGS, str(threads)) | {"PYTHONPATH": os.pathsep.join(sys.path)}
        self._prepare = pickle.dumps((prepare, ()))
        self._replacing, self._is_closed = threading.Lock(), False
        self._start()

    def _start(self) -> None:
        # In a session of its own it doesn't get the terminal's Ctrl-C, so the parent decides what stops.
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
            return error_reply(loss)

    def _reply(self, job: bytes | None, time_limit_s: float) -> bytes:
        process, is_late = self._process, threading.Event()

        def give_up() -> None:
            is_late.set()
            process.kill()

        timer = threading.Timer(time_limit_s, give_up)
        timer.daemon = True
        timer.start()
        try:
            if job:
                _send(job, process.stdin)
            return pickle.load(cast(IO[bytes], process.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            if is_late.is_set():
                raise JobTooSlow(f"it took more than {time_limit_s:g} s and was stopped") from None
            raise JobLost("its process crashed or was killed, perhaps for want of memory") from None
        finally:
            timer.cancel()
            timer.join()
            if is_late.is_set():  # it was killed, even if its reply arrived; the next job must see that and replace it
                process.wait()

    def _replace(self) -> None:
        with self._replacing:
            self.reap()
            if not self._is_closed:
                self._start()

    def kill(self) -> None:
        """For good: it is not replaced."""
        with self._replacing:
            self._is_closed = True
            self._process.kill()

    def reap(self) -> None:
        """Ends the process, closes its pipes and waits for it."""
        with suppress(OSError), self._process as process:
            process.kill()


def _send(message: bytes, stream: IO[bytes] | None) -> None:
    assert stream
    pickle.dump(message, stream)
    stream.flush()


def error_reply(error: BaseException) -> bytes:
    try:
        pickle.loads(reply := pickle.dumps((None, error)))
    except Exception:  # some libraries' errors can't be rebuilt from their arguments
        return error_reply(RuntimeError(f"{type(error).__name__}: {error}"))
    return reply


def unpack_reply(reply: bytes) -> Any:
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
            _send(_run_job(jobs.get()), replies)


def _run_job(job: bytes) -> bytes:
    try:
        work, args = pickle.loads(job)
        return pickle.dumps((work(*args), None))
    except Exception as error:
        error.add_note("".join(traceback.format_tb(error.__traceback__)))
        return error_reply(error)
