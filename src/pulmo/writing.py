"""Writes outputs so that a failed or interrupted run loses nothing."""

import os
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from pulmo.errors import InputError
from pulmo.threads import threaded


def require_writable(folder: Path) -> None:
    """Refuse an output folder before any work is spent on filling it."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise InputError(nearest, "it is a file, where an output folder is needed", "Give another output path")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(nearest, "there is no permission to write there", "Give another output path")


def write_file(path: Path, content: bytes) -> None:
    write_files(path.parent, {path.name: content})


def write_files(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Write, or for None remove, all of these files in their order; or leave every one as it was."""
    for parent in {(folder / name).parent for name in files}:
        require_writable(parent)
    if occupied := next((folder / name for name in files if (folder / name).is_dir()), None):
        raise InputError(occupied, "it is a folder, where a file must be written", "Give another output path")
    with ExitStack() as undo:
        _make_folder(folder, undo)
        staging = undo.enter_context(tempfile.TemporaryDirectory(prefix=".pulmo-", dir=folder))
        staged = {Path(staging, f"new-{n}"): content for n, content in enumerate(files.values()) if content is not None}
        threaded(lambda path: path.write_bytes(staged[path]), staged)
        threaded(sync, staged)
        with ExitStack() as undo_moves:
            for number, (name, content) in enumerate(files.items()):
                target, new, old = folder / name, Path(staging, f"new-{number}"), Path(staging, f"old-{number}")
                if os.path.lexists(target):
                    undo_moves.callback(target.replace(old).replace, target)
                if content is not None:
                    _make_folder(target.parent, undo_moves)
                    undo_moves.callback(new.replace(target).unlink)
            undo_moves.pop_all()


def _make_folder(folder: Path, undo: ExitStack) -> None:
    """Make what is missing of a path, and on the way out remove what has stayed empty."""
    for each in reversed([folder, *folder.parents]):
        if not each.exists():
            each.mkdir(exist_ok=True)
            undo.callback(_remove_if_empty, each)


def _remove_if_empty(folder: Path) -> None:
    if not any(folder.iterdir()):
        folder.rmdir()


def sync(path: Path) -> None:
    """Forces a file, or a folder's list of names, onto the disk. Windows has no such call for folders."""
    if os.name == "posix" or path.is_file():
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def lock(file: Path, rival: InputError, wait_s: float = 0) -> sqlite3.Connection:
    """Holds until it is closed or the process ends, or raises `rival`. SQLite's lock works on every system."""
    held = sqlite3.connect(file, timeout=wait_s, isolation_level=None, check_same_thread=False)
    try:
        held.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        held.close()
        raise rival from None
    return held
