"""Streams an upload into the private scratch folder. The framework's own parser would spool it to a shared one."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool

from pulmo.errors import InputError
from pulmo.scan.limits import MAX_FILES
from pulmo.worklist.store import Store
from pulmo.worklist.uploads import Part, TooLargeError


async def receive(request: Request, store: Store, folder: Path, name: str, limit_bytes: int) -> list[Part]:
    """The files of a multipart form, or else the whole body as one file called `name`."""
    declared_bytes = int(request.headers.get("content-length", 0))
    if declared_bytes > limit_bytes:
        raise TooLargeError(limit_bytes)
    store.require_room(declared_bytes)
    kind, options = parse_options_header(request.headers.get("content-type"))
    files, size_bytes = _UploadedFiles(folder, limit_bytes), 0
    try:
        is_form, boundary = kind == b"multipart/form-data", options.get(b"boundary", b"")
        write = files.multipart_parser(boundary).write if is_form else files.single_file_writer(name)
        async for chunk in request.stream():
            if (size_bytes := size_bytes + len(chunk)) > limit_bytes:
                raise TooLargeError(limit_bytes)
            store.require_room(len(chunk))
            await run_in_threadpool(write, chunk)
    except FormParserError:
        files.is_complete = False
    finally:
        files.close()
    if not files.is_complete:
        raise InputError("The upload", "it is cut short or is not a multipart form", "Send it again")
    return files.parts


class _UploadedFiles:
    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self.parts: list[Part] = []
        self.is_complete = False
        self._folder, self._limit_bytes = folder, limit_bytes
        self._file: BinaryIO | None = None
        self._headers = bytearray()

    def single_file_writer(self, name: str) -> Callable[[bytes], object]:
        self.is_complete = True
        return self._open(name).write

    def multipart_parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_value": lambda data, start, end: self._headers.extend(data[start:end]),
                "on_header_end": lambda: self._headers.extend(b"\n"),
                "on_headers_finished": self._begin_part,
                "on_part_data": self._write,
                "on_part_end": self.close,
                "on_end": lambda: setattr(self, "is_complete", True),
            },
        )

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def _begin_part(self) -> None:
        values = bytes(self._headers).splitlines()
        self._headers.clear()
        names = [name for value in values if (name := parse_options_header(value)[1].get(b"filename"))]
        if not names:
            raise InputError("The upload", "it has a field that is no file", "Put patient_id in the query instead")
        self._open(names[0].decode(errors="replace"))

    def _write(self, data: bytes, start: int, end: int) -> None:
        assert self._file
        self._file.write(memoryview(data)[start:end])

    def _open(self, name: str) -> BinaryIO:
        if len(self.parts) == MAX_FILES:
            raise TooLargeError(self._limit_bytes)
        self.parts.append(Part(PurePosixPath(name.replace("\\", "/")), self._folder / f"part-{len(self.parts)}"))
        self._file = self.parts[-1].path.open("wb")
        return self._file
