"""The node's settings file: who may send, where results go, and how the links are secured."""

import ssl
import tomllib
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from pulmo.errors import InputError, refusing_damage

Kind = Literal["report", "images", "segmentations", "measurements"]
LOOPBACK = "127.0.0.1"


def _ae_title(text: str) -> str:
    if not (0 < len(text) <= 16 and text.isascii() and text.isprintable()) or "\\" in text:
        raise ValueError("an AE title is 1 to 16 ASCII characters, without a backslash")
    return text


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    """A relative path counts from the settings file's folder."""
    path = Path((info.context or {}).get("folder", ""), path.expanduser())
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


AeTitle = Annotated[str, AfterValidator(_ae_title)]
File = Annotated[Path, AfterValidator(_existing_file)]
Network = Annotated[IPvAnyNetwork, BeforeValidator(lambda host: LOOPBACK if host == "localhost" else str(host))]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True, validate_default=True)


class Tls(_Section):
    """Both ends of a link show a certificate that one of `authorities` signed."""

    certificate: File
    key: File
    authorities: File

    def context(self, purpose: ssl.Purpose) -> ssl.SSLContext:
        context = ssl.create_default_context(purpose, cafile=self.authorities)
        context.load_cert_chain(self.certificate, self.key, password="")  # else it would ask at the terminal
        context.verify_mode = ssl.CERT_REQUIRED
        return context

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        try:
            self.context(ssl.Purpose.CLIENT_AUTH)
        except OSError as error:
            raise ValueError(f"they must be PEM files, with a key that fits and has no password ({error})") from None
        return self


class Sender(_Section):
    ae_title: AeTitle
    host: Network = Field(default=LOOPBACK)  # type: ignore[assignment]


class Endpoint(_Section):
    ae_title: AeTitle
    host: str = Field(min_length=1)
    port: int = Field(ge=1, le=65535)
    unencrypted: bool = False

    @property
    def is_local(self) -> bool:
        with suppress(ValueError):
            return ip_address(self.host).is_loopback
        return self.host == "localhost"


class Destination(Endpoint):
    send: tuple[Kind, ...] = Field(default=get_args(Kind), min_length=1)


class Settings(Endpoint):
    version: Literal[1] = 1
    ae_title: AeTitle = "PULMO"
    host: str = Field(default=LOOPBACK, min_length=1)
    port: int = Field(default=11112, ge=0, le=65535)  # 0 takes any free one
    timeout_s: float = Field(default=30, gt=0, le=3600)
    senders: tuple[Sender, ...] = Field(min_length=1)
    destinations: tuple[Destination, ...] = ()
    tls: Tls | None = None

    def tls_for(self, endpoint: Endpoint) -> Tls | None:
        return None if endpoint.unencrypted else self.tls

    @model_validator(mode="after")
    def _check_endpoints(self) -> Self:
        endpoints: list[Endpoint] = [self, *self.destinations]
        for each in endpoints:
            if not (each.is_local or each.unencrypted or self.tls):
                choices = "add [tls], or say unencrypted = true beside that host if the network is trusted"
                raise ValueError(f"{each.ae_title} at {each.host} would carry patient data in the clear: {choices}")
        titles = [each.ae_title for each in self.destinations]
        if twice := next((each for each in titles if titles.count(each) > 1), None):
            raise ValueError(f"two destinations have the AE title {twice}")
        return self


def read_settings(path: Path) -> Settings:
    if not path.is_file():
        raise InputError(path, "there is no such file", "Give --dicom the node's settings file")
    with refusing_damage(path, "TOML"):
        table = tomllib.loads(path.read_text("utf-8-sig"))
    try:
        return Settings.model_validate(table, context={"folder": path.parent})
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")  # a typo explains the rest
        place = " ".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
        problem = _PROBLEMS.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise InputError(path, f"{place}: {problem}" if place else problem, "Correct the file") from None


_PROBLEMS = {
    "extra_forbidden": "there is no such setting",
    "missing": "it is missing",
    "too_short": "at least one is needed",
    "ip_any_network": "it must be an IP address, or a network such as 10.1.2.0/24",
}
