"""What `pulmo train` writes: a model and its evaluation, for each stage of a table."""

from pathlib import Path

from pulmo.evaluate import files
from pulmo.evaluate.scoring import ScoredModel
from pulmo.learn.archive import FILE_NAME as MODEL
from pulmo.writing import write_files

AFTER_CYCLE = "after-cycle/"  # the folder of a table's second model
FOLDERS = ("", AFTER_CYCLE)
NAMES = [folder + name for folder in FOLDERS for name in (MODEL, *files.NAMES)]


def save_training(out: Path, stages: list[ScoredModel]) -> None:
    """Also removes a second model that an earlier run left there."""
    folders = dict(zip(FOLDERS, stages, strict=False))
    contents: dict[str, bytes | None] = {name: None for name in NAMES if name.startswith(AFTER_CYCLE)}
    for folder, scored in folders.items():
        up = "../" if folder else ""
        links = [(up + other + files.PAGE, each) for other, each in folders.items() if len(stages) > 1]
        written = files.model_files(scored, links) | {MODEL: scored.model.to_bytes()}
        contents |= {folder + name: content for name, content in written.items()}
    write_files(out, contents)
