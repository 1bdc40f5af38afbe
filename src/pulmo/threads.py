"""Spreads work that releases the GIL (decoding, the network, OpenCV) over the processor's cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def thread_count() -> int:
    """`PULMO_THREADS`, or the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(os.environ.get("PULMO_THREADS", min(cores, 8)))


def threaded(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(work, items))
