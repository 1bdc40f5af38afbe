"""What the receiving and the sending side share: pynetdicom, set up so that nothing waits forever."""

import socket

from pynetdicom import AE, _config

from pulmo.worklist.node.settings import Settings

PDU_BYTES = 2**20

_config.LOG_HANDLER_LEVEL = "none"  # else it describes every PDU, whether or not anything logs it


def application_entity(settings: Settings) -> AE:
    entity = AE(settings.ae_title)
    entity.maximum_pdu_size = PDU_BYTES
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = settings.timeout_s
    entity.network_timeout = 2 * settings.timeout_s  # between messages: a scanner pauses to reconstruct
    return entity


def configure_socket(connection: socket.socket, settings: Settings) -> None:
    connection.settimeout(settings.timeout_s)  # pynetdicom's own timers don't see a peer that stalls within a PDU
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each image waits 40 ms for an ACK
