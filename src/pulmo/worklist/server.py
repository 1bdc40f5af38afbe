"""Starts the parts of the server in order, and stops them in reverse."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import uvicorn

from pulmo.executors import open_executor
from pulmo.threads import thread_count
from pulmo.worklist.accounts import new_setup_token
from pulmo.worklist.address import Address
from pulmo.worklist.dispatcher import Dispatcher
from pulmo.worklist.store import Store
from pulmo.worklist.web.app import make_app
from pulmo.worklist.work import warm_up


@dataclass(frozen=True)
class Settings:
    """The options of `pulmo serve`."""

    data: Path
    demo: bool
    setup_link: bool
    dicom: Path | None
    quiet_s: float
    workers: int
    scheduler: str | None
    time_limit_s: float
    upload_limit_mb: float
    reserve_mb: float


def run(address: Address, settings: Settings, say: Callable[[str], object]) -> None:
    """Returns after Ctrl-C or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if settings.dicom:
            from pulmo.worklist import node

            node_settings = node.read_settings(settings.dicom)
        listener = stack.enter_context(address.listen())
        address = replace(address, port=listener.getsockname()[1])
        store = stack.enter_context(Store(settings.data, quiet_s=settings.quiet_s, reserve_mb=settings.reserve_mb))
        pool: dict = {"workers": settings.workers, "threads": thread_count(), "time_limit_s": settings.time_limit_s}
        executor = stack.enter_context(open_executor(settings.scheduler, prepare=warm_up, **pool))
        if settings.scheduler:
            say(f"Analysing on {executor}.")
        if settings.dicom:
            say(stack.enter_context(node.running(node_settings, store)))
        stack.enter_context(Dispatcher(store, executor))
        if settings.demo:
            stack.enter_context(_adding_demo_studies(store))
        config = uvicorn.Config(
            make_app(store, address, round(settings.upload_limit_mb * 2**20)),
            ssl_certfile=address.certificate,
            ssl_keyfile=address.key,
            proxy_headers=bool(address.proxy),
            forwarded_allow_ips=address.proxy or [],
            access_log=False,  # URLs hold search terms, such as names
            log_level="warning",
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=5,
        )
        if token := new_setup_token(store, settings.setup_link):
            say(f"Create the administrator's account with this one-time link: {address.link}/setup?token={token}")
        say(f"Pulmo is at {address.link}, with its data in {store.folder}. Ctrl-C stops it.")
        uvicorn.Server(config).run([listener])


@contextmanager
def _adding_demo_studies(store: Store) -> Iterator[None]:
    from pulmo.worklist.demo import fill

    stopping = threading.Event()
    thread = threading.Thread(target=lambda: any(stopping.is_set() for _ in fill(store)))
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
