"""pulmo analyze"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import pulmo
from pulmo.cli.terminal import progress, say
from pulmo.errors import InputError
from pulmo.writing import require_writable

if TYPE_CHECKING:
    from pulmo import Analysis, Scan

EngineOption = Annotated[str, Option(metavar="cnn|hopfield", help="What finds the lungs and lesions.")]
ModelOption = Annotated[Path | None, Option(metavar="FILE", help="A classifier from `pulmo train`.")]
PatternsOption = Annotated[Path | None, Option(metavar="DIR", help="Example images for the Hopfield engine.")]
PriorOption = Annotated[list[str] | None, Option(metavar="CLASS=SHARE", help="As covid19=0.05; others share the rest.")]


def analyze(
    study: Annotated[Path, Argument(help="A DICOM folder, zip or file; NIfTI; NRRD; or one patient's pictures.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report, result and masks.")],
    series: Annotated[str | None, Option(metavar="ID", help="A DICOM series number or UID.")] = None,
    patient_id: Annotated[str | None, Option(metavar="ID", help="Shown in place of the scan's own.")] = None,
    engine: EngineOption = "cnn",
    clinical: Annotated[Path | None, Option(metavar="TABLE", help="The patient's labs, swab and signs.")] = None,
    model: ModelOption = None,
    patterns: PatternsOption = None,
    prior: PriorOption = None,
    dicom: Annotated[bool, Option("--dicom", help="Also write the results as DICOM objects, for a PACS.")] = False,
) -> None:
    """Measure and classify the lung lesions in a chest CT, and write a report."""
    method = {"engine": engine, "model": model, "patterns": patterns, "prior": parse_prior(prior)}
    analyze_into(out, study, dicom=dicom, series=series, patient_id=patient_id, clinical=clinical, **method)


def parse_prior(texts: list[str] | None) -> dict[str, float]:
    try:
        pairs = (each.split("=") for text in texts or () for each in text.split(","))
        return {name.strip(): float(share) for name, share in pairs}
    except ValueError:
        raise InputError("--prior", "it is not a list of CLASS=SHARE", "Write it as covid19=0.05,other=0.3") from None


def analyze_into(out: Path, study: "Path | Scan", *, dicom: bool = False, **options: Any) -> "Analysis":
    """Analyse, save, and print the summary."""
    require_writable(out)
    with progress() as show:
        if dicom:
            from pulmo.report.dicom.filing import require_dicom

            show("Reading")
            study = pulmo.read_scan(study, options.get("series")) if isinstance(study, Path) else study
            require_dicom(study)
        analysis = pulmo.analyze(study, progress=show, **options)
        show("Writing the report")
        kept = pulmo.save(analysis, out, dicom=dicom)

    from pulmo.report.files import DICOM_FOLDER
    from pulmo.report.wording import summary

    for line in summary(analysis.result):
        say(line)
    for name in kept:
        say(f"A file in the way, which Pulmo didn't write or which was edited since, is kept as {out / name}")
    if dicom:
        say(f"DICOM objects: {out / DICOM_FOLDER}")
    say(f"Report: {out / 'report.html'}")
    return analysis
