"""What the commands show in the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer


def say(text: str, *, to_stderr: bool = False) -> None:
    """Print one line. File names and tags in it stay text: control characters are not passed on."""
    typer.echo("".join(each if each.isprintable() else "?" for each in text), err=to_stderr)


@contextmanager
def progress() -> Iterator[Callable[[str], object]]:
    """Gives a function that names the current stage on a terminal. A pipe or log gets none of this."""
    if not sys.stderr.isatty():
        yield lambda stage: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield lambda stage: status.update(Text(stage))
