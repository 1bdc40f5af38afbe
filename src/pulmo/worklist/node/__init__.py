"""The DICOM node: takes CT images from listed senders, and sends each result to the listed destinations."""

from collections.abc import Iterator
from contextlib import contextmanager

from pulmo.worklist.node.listener import listening
from pulmo.worklist.node.sender import delivering
from pulmo.worklist.node.settings import Settings, read_settings
from pulmo.worklist.store import Store

__all__ = ["Settings", "read_settings", "running"]


@contextmanager
def running(settings: Settings, store: Store) -> Iterator[str]:
    """Yields one line that describes the node."""
    store.destinations = tuple(each.ae_title for each in settings.destinations)
    with listening(settings, store) as port, delivering(settings, store):
        senders = ", ".join(dict.fromkeys(each.ae_title for each in settings.senders))
        link = "over TLS" if settings.tls_for(settings) else "unencrypted"
        yield (
            f"DICOM node {settings.ae_title} listens on {settings.host} port {port}, {link}, for {senders}. "
            f"Results go to {', '.join(store.destinations) or 'the worklist only'}."
        )
