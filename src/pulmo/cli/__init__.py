"""The `pulmo` command. Each module is one command, and imports what it needs only when it runs."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

import pulmo
from pulmo.cli.analyze import analyze
from pulmo.cli.batch import batch
from pulmo.cli.compare import compare
from pulmo.cli.demo import demo
from pulmo.cli.evaluate import evaluate
from pulmo.cli.predict import predict
from pulmo.cli.recalibrate import recalibrate
from pulmo.cli.serve import serve
from pulmo.cli.terminal import say
from pulmo.cli.train import train
from pulmo.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _command in (demo, analyze, batch, compare, predict, recalibrate, train, evaluate, serve):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"pulmo {pulmo.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Finds and measures lung lesions on chest CT. Research software, not a medical device."""


def _tune_process() -> None:
    """Pulmo spreads its own work over the cores, and makes little garbage. Together these save a tenth of a run."""
    for variable in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main() -> None:
    """Exits with 0 when done, 2 when the input is refused, and 1 for anything else."""
    _tune_process()
    try:
        app(prog_name="pulmo")
    except (InputError, OSError) as error:
        say(f"pulmo: {error}", to_stderr=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
