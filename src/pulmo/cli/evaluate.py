"""pulmo evaluate"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pulmo.cli.terminal import progress, say
from pulmo.cli.train import CacheOption, CtOption, EachFileOption, OutcomeOption, read_scans
from pulmo.errors import InputError
from pulmo.writing import write_files

if TYPE_CHECKING:
    from pulmo.evaluate.scoring import ScoredModel


def evaluate(
    source: Annotated[Path, Argument(help="Labelled scans or a table, as for `pulmo train`; or masks to score.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the evaluation.")],
    model: Annotated[
        Path | None, Option(metavar="FILE", help="The model to score. [default: the bundled diagnosis]")
    ] = None,
    each_file: EachFileOption = False,
    cache: CacheOption = None,
    outcome: OutcomeOption = None,
    ct: CtOption = None,
    reference: Annotated[Path | None, Option(metavar="PATH", help="The true masks: a file or a folder.")] = None,
    labels: Annotated[str, Option(metavar="1,2", help="Masks: the values that count, in those scored.")] = "",
    reference_labels: Annotated[str, Option(metavar="1,2", help="Masks: and in the true ones.")] = "",
) -> None:
    """Score a model on new labelled cases, or masks against reference masks."""
    from pulmo.evaluate import files, summary

    files.require_free(out, "masks" if reference else "score", source)
    if (reference and model) or (not reference and (labels or reference_labels)):
        remedy = "Give --reference and its labels to score masks, or neither to score a model"
        raise InputError(source, "options for masks and for a model are mixed", remedy)
    with progress(log_every_s=5) as show:
        if reference:
            from pulmo.evaluate.masks import score_masks

            evaluation = score_masks(source, reference, _values(labels), _values(reference_labels), show)
            write_files(out, files.mask_files(evaluation))
            lines = list(summary.mask_summary(evaluation))
        else:
            scored = _score_model(source, model, out, cache, outcome, each_file, ct, show)
            write_files(out, files.model_files(scored))
            lines = [*summary.summary(scored.evaluation), *summary.findings(scored.evaluation)]
    for line in lines:
        say(line)
    say(f"Evaluation: {out / files.PAGE}")


def _score_model(
    source: Path,
    file: Path | None,
    out: Path,
    cache: Path | None,
    outcome: str | None,
    each_file: bool,
    ct: Path | None,
    show: Callable[[str], object],
) -> "ScoredModel":
    from pulmo.clinical.features import KIND
    from pulmo.datasets.tables import table_dataset_for
    from pulmo.evaluate import scoring
    from pulmo.learn.model import Model

    if file and (model := Model.load(file)).kind == KIND:
        if source.is_dir():
            raise InputError(file, "it was trained on a patient table, not on scans", "Give it such a table")
        data = table_dataset_for(model, source, outcome, ct)
    else:
        from pulmo.diagnose.classifier import load_classifier

        model = load_classifier(file)
        data = read_scans(source, out, cache, outcome, each_file, show, partial(scoring.model_classes, model), model)
    show("Scoring")
    return scoring.score_model(data, model)


def _values(text: str) -> list[int]:
    try:
        return [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(text, "it is no list of label values", "Give whole numbers, as in 1,2,3") from None
