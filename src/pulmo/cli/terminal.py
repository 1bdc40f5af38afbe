"""What the commands show in the terminal."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer


def say(text: str, *, to_stderr: bool = False) -> None:
    """Print one line. File names and tags in it stay text: control characters are not passed on."""
    typer.echo("".join(each if each.isprintable() else "?" for each in text), err=to_stderr)


@contextmanager
def progress(log_every_s: float = math.inf) -> Iterator[Callable[[str], object]]:
    """Gives a function that names the current stage on a terminal. A pipe or log gets a line only now and then."""
    last = time.monotonic()

    def log(stage: str) -> None:
        nonlocal last
        if time.monotonic() - last > log_every_s:
            last = time.monotonic()
            say(stage, to_stderr=True)

    if not sys.stderr.isatty():
        yield log
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield lambda stage: status.update(Text(stage))
