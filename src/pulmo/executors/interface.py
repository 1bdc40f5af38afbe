"""What every executor offers, and how a job can be lost."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Self, TypeVar

Answer = TypeVar("Answer")
Prepare = Callable[[], object]

TIME_LIMIT_S = 600.0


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
