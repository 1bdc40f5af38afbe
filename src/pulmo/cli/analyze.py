"""pulmo analyze"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import pulmo
from pulmo.cli.terminal import progress, say
from pulmo.writing import require_writable

if TYPE_CHECKING:
    from pulmo import Analysis, Scan


def analyze(
    study: Annotated[Path, Argument(help="A DICOM folder, zip or file; NIfTI; NRRD; or one patient's pictures.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report, result and masks.")],
    series: Annotated[str | None, Option(metavar="ID", help="A DICOM series number or UID.")] = None,
    patient_id: Annotated[str | None, Option(metavar="ID", help="Shown in place of the scan's own.")] = None,
) -> None:
    """Measure the lung lesions in a chest CT and write a report."""
    analyze_into(out, study, series=series, patient_id=patient_id)


def analyze_into(out: Path, study: "Path | Scan", **options: Any) -> "Analysis":
    """Analyse, save, and print the summary."""
    require_writable(out)
    with progress() as show:
        analysis = pulmo.analyze(study, progress=show, **options)
        show("Writing the report")
        kept = pulmo.save(analysis, out)

    from pulmo.report.wording import summary

    for line in summary(analysis.result):
        say(line)
    for name in kept:
        say(f"A file in the way, which Pulmo didn't write or which was edited since, is kept as {out / name}")
    say(f"Report: {out / 'report.html'}")
    return analysis
