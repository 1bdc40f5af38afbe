"""Stores objects on a destination, all through one association."""

import logging
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pydicom
from pydicom import uid
from pynetdicom import AE, build_context, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, STORAGE_SERVICE_CLASS_STATUS

from pulmo.worklist.node.entity import PDU_BYTES, configure_socket
from pulmo.worklist.node.settings import Destination, Kind, Settings

_CLASSES: dict[Kind, uid.UID] = {
    "report": uid.EncapsulatedPDFStorage,
    "images": uid.SecondaryCaptureImageStorage,
    "segmentations": uid.SegmentationStorage,
    "measurements": uid.EnhancedSRStorage,
}
_KINDS = {sop_class: kind for kind, sop_class in _CLASSES.items()}
_SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_DUPLICATE_INSTANCE = 0x0111
_log = logging.getLogger(__name__)


class NotSentError(Exception):
    """The message is a sentence for the reader."""


class UnreachableError(NotSentError):
    """No result would get through just now."""


def send(entity: AE, settings: Settings, destination: Destination, files: Sequence[Path], stored: set[str]) -> None:
    """`stored` holds the UIDs that the destination has acknowledged, and grows. Those are not sent again.

    A kind of object that the destination doesn't support is left out, and one that fails holds up no other.
    """
    problems = {}
    with _associated(entity, settings, destination) as association:
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        if left_out := [kind for kind in destination.send if _CLASSES[kind] not in accepted]:
            _log.warning("DICOM: %s takes no %s, so it gets the rest", destination.ae_title, " or ".join(left_out))
        for number, dataset in enumerate(map(pydicom.dcmread, files), 1):
            if dataset.SOPClassUID not in accepted or dataset.SOPInstanceUID in stored:
                continue
            status = association.send_c_store(dataset, number).get("Status") if association.is_established else None
            if status is None:
                raise NotSentError(f"{destination.ae_title} broke off, or stopped answering.")
            category, meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", ""))
            if category in (STATUS_SUCCESS, STATUS_WARNING) or status == _DUPLICATE_INSTANCE:
                stored.add(dataset.SOPInstanceUID)
            else:
                problems[_KINDS[dataset.SOPClassUID]] = f"status {status:04X} {meaning}".strip()
    if problems:
        refused = " and ".join(f"the {kind} ({why})" for kind, why in problems.items())
        raise NotSentError(f"{destination.ae_title} did not store {refused}.")


@contextmanager
def _associated(entity: AE, settings: Settings, destination: Destination) -> Iterator[Association]:
    def opened(event: Event) -> None:
        configure_socket(event.assoc.dul.socket.socket, settings)  # type: ignore[arg-type, union-attr]

    tls, name = settings.tls_for(destination), f"{destination.ae_title} at {destination.host} port {destination.port}"
    try:
        association = entity.associate(
            destination.host,
            destination.port,
            [build_context(_CLASSES[kind], list(_SYNTAXES)) for kind in destination.send],
            destination.ae_title,
            PDU_BYTES,
            tls_args=(tls.context(ssl.Purpose.SERVER_AUTH), destination.host) if tls else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, opened)],
        )
    except OSError as error:
        raise UnreachableError(f"{name} can't be reached ({error.strerror}).") from None
    if association.is_rejected:
        raise UnreachableError(f"{name} rejected the connection. Check that it knows {settings.ae_title}.")
    if not association.is_established:
        if association.rejected_contexts:
            raise UnreachableError(f"{name} takes no {' or '.join(destination.send)}.")
        raise UnreachableError(f"{name} doesn't answer{', or a certificate is not trusted' if tls else ''}.")
    try:
        yield association
    finally:
        association.release()
