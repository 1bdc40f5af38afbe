"""Connects again after a cluster is lost: Dask's own client gives up for good, but a server must keep working."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from pulmo.errors import InputError
from pulmo.executors.interface import Executor, T


class Reconnecting(Executor):
    """After a job has met a `ConnectionError`, the next one gets a new connection if there is one to be had."""

    def __init__(self, connect: Callable[[], Executor]) -> None:
        self._connect, self._current = connect, connect()
        self._lost: Executor | None = None

    def __str__(self) -> str:
        return str(self._current)

    @property
    def capacity(self) -> int:
        return self._current.capacity

    def submit(self, work: Callable[..., T], /, *args: Any) -> Future[T]:
        if self._lost is self._current:
            with suppress(InputError):
                old, self._current = self._current, self._connect()
                old.close()

        def mark_if_lost(done: Future[T], used: Executor = self._current) -> None:
            if not done.cancelled() and isinstance(done.exception(), ConnectionError):
                self._lost = used

        future = self._current.submit(work, *args)
        future.add_done_callback(mark_if_lost)
        return future

    def close(self) -> None:
        self._current.close()
