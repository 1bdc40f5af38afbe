"""What every executor offers, and how a job can be lost."""

from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any, TypeVar

T = TypeVar("T")
Prepare = Callable[[], object]  # runs in each new worker process, before its first job

TIME_LIMIT_S = 600.0


class JobLost(RuntimeError):
    """The job's process crashed, was killed or passed the time limit. The message is a clause for the user."""


class JobTooSlow(JobLost):
    pass


class Executor(AbstractContextManager["Executor"]):
    @property
    @abstractmethod
    def capacity(self) -> int:
        """How many jobs can run at once, and at least 1."""

    @abstractmethod
    def submit(self, work: Callable[..., T], /, *args: Any) -> Future[T]:
        """The future holds what `work` returned or raised, `JobLost`, or `ConnectionError` if the cluster is gone."""

    @abstractmethod
    def close(self) -> None:
        """Stop at once. Unfinished jobs are cancelled or lost."""

    def __exit__(self, *_: object) -> None:
        self.close()
