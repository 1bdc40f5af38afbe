"""pulmo train"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pulmo.cli.terminal import progress, say
from pulmo.errors import InputError
from pulmo.writing import require_writable

if TYPE_CHECKING:
    from pulmo.datasets.dataset import Dataset
    from pulmo.learn.model import Model

CACHE = "cache"

SourceArgument = Annotated[
    Path, Argument(help="CLASS/PATIENT/... folders; a manifest with path, class and patient; or a patient table.")
]
OutcomeOption = Annotated[str | None, Option(metavar="COLUMN", help="The column of a table that holds the classes.")]
EachFileOption = Annotated[
    bool, Option("--each-file", help="Scans: every picture or volume in a patient's folder is a case.")
]
CacheOption = Annotated[Path | None, Option(metavar="DIR", help="Scans: where features are kept. [default: OUT/cache]")]
CtOption = Annotated[
    Path | None, Option(metavar="DIR", help="Table: add the measurements in these results, by patient id.")
]


def _columns(text: str) -> object:
    return Option(metavar="COLUMN", help=f"Table: {text} Repeat it for more; * stands for any text.")


def train(
    source: SourceArgument,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the model and its evaluation.")],
    method: Annotated[str, Option(metavar="NAME", help="auto, aimdp, pso-svm, logistic, boosting, or A+B.")] = "auto",
    folds: Annotated[int, Option(min=2, max=50, metavar="N", help="Folds of the evaluation, by patient.")] = 10,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, metavar="N", help="Seeds the folds and the swarms.")] = 0,
    compare: Annotated[bool, Option(help="Score the other methods on the same folds too.")] = True,
    each_file: EachFileOption = False,
    cache: CacheOption = None,
    outcome: OutcomeOption = None,
    event: Annotated[str | None, Option(metavar="VALUE", help="Table: the outcome to give the chance of.")] = None,
    only: Annotated[list[str] | None, _columns("use this column, and none that isn't named.")] = None,
    ignore: Annotated[list[str] | None, _columns("leave this column out.")] = None,
    keep: Annotated[list[str] | None, _columns("use this column although it looks like a leak.")] = None,
    after_cycle: Annotated[list[str] | None, _columns("this column is known only after the first cycle.")] = None,
    treatment: Annotated[list[str] | None, _columns("this column is a treatment.")] = None,
    randomised: Annotated[bool, Option("--randomised", help="Table: treatment was allotted by chance.")] = False,
    ct: CtOption = None,
) -> None:
    """Train a model on your own scans or patient table, and evaluate it."""
    from pulmo.datasets.cases import is_manifest
    from pulmo.datasets.tables import TableOptions, table_datasets
    from pulmo.evaluate.files import PAGE, require_free
    from pulmo.evaluate.summary import findings, summary
    from pulmo.train import files, training

    training.require_method(method)
    require_free(out, "train", source, files.NAMES)
    options = TableOptions(
        outcome or "", event, only or (), ignore or (), keep or (), after_cycle or (), treatment or (), randomised, ct
    )
    with progress(log_every_s=5) as show:
        if outcome and not source.is_dir() and not is_manifest(source):
            stages = table_datasets(source, options)
        elif options != TableOptions(outcome or "") or (outcome and source.is_dir()):
            remedy = "Give a patient table and --outcome, or leave those options out"
            raise InputError(source, "it is read as scans, and options for a table were given", remedy)
        else:
            stages = {"": read_scans(source, out, cache, outcome, each_file, show, training.require_classes)}
        runs = {stage: training.train(data, method, folds, seed, compare, show) for stage, data in stages.items()}
        files.save_training(out, list(runs.values()))

    for stage, run in runs.items():
        heading = [f"{stage.capitalize()}:"] if stage else []
        for line in (*heading, *summary(run.evaluation)):
            say(line)
    for line in dict.fromkeys(line for run in runs.values() for line in findings(run.evaluation)):
        say(line)
    for stage, folder in zip(runs, files.FOLDERS, strict=False):
        say(f"Model{' for ' if stage else ''}{stage}: {out / folder / files.MODEL}")
    say(f"Evaluation: {out / PAGE}")


def read_scans(
    source: Path,
    out: Path,
    cache: Path | None,
    label_column: str | None,
    each_file: bool,
    show: Callable[[str], object],
    check: Callable[[Path, list[str]], object],
    model: "Model | None" = None,
) -> "Dataset":
    """`check` sees the cases' classes before any time is spent on the scans."""
    from pulmo.datasets.cases import find_cases
    from pulmo.datasets.scans import scan_dataset

    cache = cache or out / CACHE
    require_writable(cache)
    listing = find_cases(source, label_column=label_column, each_file=each_file, avoid=[out, cache])
    check(source, [case.label for case in listing.cases])
    return scan_dataset(source, listing, cache, show, model)
