"""Answers C-ECHO and C-STORE from the listed senders."""

import logging
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv6Address, ip_address
from socketserver import BaseServer
from typing import Any

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import AllStoragePresentationContexts, VerificationPresentationContexts, build_context, evt
from pynetdicom.events import Event
from pynetdicom.transport import ThreadedAssociationServer

from pulmo.errors import InputError
from pulmo.scan.dicom.codecs import is_available
from pulmo.scan.limits import MAX_VOXELS
from pulmo.worklist.intake import receive_instance
from pulmo.worklist.node.entity import application_entity, configure_socket
from pulmo.worklist.node.settings import Sender, Settings
from pulmo.worklist.store import NoRoomError, Store

CT_CLASSES = uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage
MAX_OBJECT_BYTES = 2 * MAX_VOXELS + 2**26  # the largest scan as one file
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000

_MAX_ASSOCIATIONS = 16
_STORAGE_CLASSES = {each.abstract_syntax for each in AllStoragePresentationContexts}
_UNKNOWN_CALLER, _UNKNOWN_CALLED = 3, 7  # reasons for rejecting an association, PS3.8 table 9-21
_LOSSY = uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K
# In the order of preference, so that a sender is never asked to compress, least of all with loss.
_SYNTAXES: list[str] = [
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian),
    *(uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian),
    *sorted(filter(is_available, uid.AllTransferSyntaxes), key=lambda syntax: syntax in _LOSSY),
]
_log = logging.getLogger(__name__)


@contextmanager
def listening(settings: Settings, store: Store) -> Iterator[int]:
    """Yields the port."""
    entity = application_entity(settings)
    entity.maximum_associations = _MAX_ASSOCIATIONS
    # `_check_caller` is stricter. These hold even if it fails, since pynetdicom goes on after a handler's error.
    entity.require_called_aet, entity.require_calling_aet = True, [each.ae_title for each in settings.senders]
    entity.supported_contexts = [
        *VerificationPresentationContexts,
        *(build_context(each, _SYNTAXES) for each in CT_CLASSES),
    ]
    handlers: list[Any] = [
        (evt.EVT_REQUESTED, _check_caller, [settings]),
        (evt.EVT_PDU_RECV, _limit_size),
        (evt.EVT_C_STORE, _store, [store]),
    ]
    try:
        address = settings.host, settings.port
        server = entity.make_server(address, evt_handlers=handlers, server_class=_Server, settings=settings)
    except OSError as error:
        cause = f"the DICOM node can't listen there ({error.strerror})"
        raise InputError(f"{settings.host} port {settings.port}", cause, "Set another host or port") from None
    threading.Thread(target=server.serve_forever, args=(0.1,), name="pulmo-node", daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        BaseServer.shutdown(server)  # pynetdicom's `shutdown` works only for servers from `start_server`
        server.server_close()
        entity.shutdown()


class _Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, *arguments: Any, settings: Settings, **options: Any) -> None:
        tls = settings.tls_for(settings)
        self._settings, self._tls = settings, tls and tls.context(ssl.Purpose.CLIENT_AUTH)
        super().__init__(*arguments, **options)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Nothing that an unlisted machine sends is even read."""
        if not (is_listed := bool(_senders_at(client_address[0], self._settings))):
            _log.warning("DICOM: turned away %s, which is no listed sender's address", client_address[0])
        return is_listed

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Does the TLS handshake in the connection's thread. In the accepting one, a silent peer would block all."""
        try:
            configure_socket(request, self._settings)
            secured = self._tls.wrap_socket(request, server_side=True) if self._tls else request
        except OSError as error:
            _log.warning("DICOM: no secure link with %s: %s", client_address[0], error)
        else:
            super().finish_request(secured, client_address)

    def service_actions(self) -> None:
        """pynetdicom collects garbage here every few seconds, which would stall the web pages."""


def _senders_at(host: str, settings: Settings) -> list[Sender]:
    address = ip_address(host)
    plain = isinstance(address, IPv6Address) and address.ipv4_mapped
    return [each for each in settings.senders if (plain or address) in each.host]


def _check_caller(event: Event, settings: Settings) -> None:
    """Rejects a title that is not listed for the caller's address. From a listed one, accepts any storage class."""
    association, host = event.assoc, event.assoc.requestor.address
    request: Any = association.requestor.primitive
    caller, called = request.calling_ae_title, request.called_ae_title
    is_listed = any(each.ae_title == caller for each in _senders_at(host, settings))
    if not is_listed or called != settings.ae_title:
        problem = f"it asked for {called!r}" if is_listed else "that title is not listed for that address"
        _log.warning("DICOM: rejected %r at %s: %s", caller, host, problem)
        association.acse.send_reject(1, 1, _UNKNOWN_CALLED if is_listed else _UNKNOWN_CALLER)
        association.kill()
        return
    # Many senders give up on a study at the first object that is refused, such as the dose report.
    others: dict[str, list[str]] = {}
    for context in request.presentation_context_definition_list:
        if context.abstract_syntax in _STORAGE_CLASSES and context.abstract_syntax not in CT_CLASSES:
            others.setdefault(context.abstract_syntax, []).extend(context.transfer_syntax)
    association.acceptor.supported_contexts += [build_context(*each) for each in others.items()]


def _limit_size(event: Event) -> None:
    """Aborts an object that grows too large, since it is held in memory until it is complete."""
    message = event.assoc.dimse.message
    if message and message.data_set and message.data_set.tell() > MAX_OBJECT_BYTES:
        _log.warning("DICOM: %s sent an object of over %d bytes", event.assoc.requestor.ae_title, MAX_OBJECT_BYTES)
        event.assoc.abort(block=False)


def _store(event: Event, store: Store) -> int | Dataset:
    if event.context.abstract_syntax not in CT_CLASSES:
        return SUCCESS
    sender = event.assoc.requestor.ae_title
    try:
        receive_instance(store, event.encoded_dataset(), sender)
    except NoRoomError:
        return _refusal(OUT_OF_RESOURCES, "The disk is full", sender)
    except InputError:
        return _refusal(CANNOT_UNDERSTAND, "The image is damaged, or has no study or instance UID", sender)
    except Exception:  # a sender tries again after "out of resources"
        _log.exception("DICOM: an image could not be stored")
        return _refusal(OUT_OF_RESOURCES, "The image could not be stored", sender)
    return SUCCESS


def _refusal(status: int, comment: str, sender: str) -> Dataset:
    _log.warning("DICOM: refused an image from %s. %s.", sender, comment)
    answer = Dataset()
    answer.Status, answer.ErrorComment = status, comment
    return answer
