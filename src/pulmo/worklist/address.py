"""Where the server listens, and under which names. Any address but loopback needs TLS."""

import ipaddress
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pulmo.errors import InputError

_LOCAL_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 8000
    url: str | None = None  # as users type it
    certificate: Path | None = None
    key: Path | None = None
    proxy: str | None = None  # the address of a reverse proxy that ends TLS

    def __post_init__(self) -> None:
        if not (self.is_secure or _is_loopback(self.host)):
            remedy = "Add --tls-cert and --tls-key, or declare a proxy that ends TLS with --proxy"
            raise InputError(f"--host {self.host}", "passwords and images would cross the network in the clear", remedy)
        if self.certificate or self.key:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate or "", self.key, lambda: "")
            except OSError as error:
                cause = f"they are not a certificate and its key ({error.strerror})"
                raise InputError("--tls-cert and --tls-key", cause, "Give two unencrypted PEM files") from None
        if self.proxy and _ip_address(self.proxy) is None:
            raise InputError(
                f"--proxy {self.proxy}", "it is not an IP address", "Give the proxy's own, such as 127.0.0.1"
            )
        if self.url is None and (self.proxy or getattr(_ip_address(self.host), "is_unspecified", not self.host)):
            raise InputError("--url", "the server must know its public name", "Add --url https://pulmo.example.org")
        if self.url is not None:
            parts = urlsplit(self.url)
            if not (self.is_secure and parts.scheme == "https" and parts.hostname and parts.path in ("", "/")):
                remedy = "Give one such as https://pulmo.example.org, with --tls-cert or --proxy"
                raise InputError(f"--url {self.url}", "it must be the root of a site that has TLS", remedy)

    @property
    def is_secure(self) -> bool:
        return bool(self.certificate or self.proxy)

    @property
    def names(self) -> frozenset[str]:
        """What a request's Host may be."""
        return _LOCAL_NAMES | {(urlsplit(self.url).hostname or "") if self.url else self.host.lower()}

    @property
    def link(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return self.url.rstrip("/") if self.url else f"http{'s' * self.is_secure}://{host}:{self.port}"

    def listen(self) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = f"Pulmo can't listen there ({(error.strerror or '').partition(' (')[0].lower()})"
            raise InputError(f"{self.host} port {self.port}", cause, "Choose another --port or --host") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small reply waits 40 ms
        return listener


def _ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    return host.lower() == "localhost" or getattr(_ip_address(host), "is_loopback", False)
