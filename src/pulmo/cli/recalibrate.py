"""pulmo recalibrate"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pulmo.cli.predict import require_new_file, show_reading_notes
from pulmo.cli.terminal import say


def recalibrate(
    table: Annotated[Path, Argument(help="Your adults admitted with COVID-19: admission values, and who died.")],
    out: Annotated[Path, Option(metavar="FILE.pulmo", help="The model, for `pulmo predict --model`.")],
    outcome: Annotated[str, Option(metavar="COLUMN", help="The column that says who died.")] = "death",
) -> None:
    """Fit the level of the risk of death to your own hospital's outcomes."""
    from pulmo.clinical import recalibration
    from pulmo.clinical.patients import read_patients

    require_new_file(out, table)
    patients = read_patients(table)
    done = recalibration.recalibrate(patients, outcome)
    done.model.save(out)
    show_reading_notes(patients)
    intercept, slope = done.model.notes["calibration"]["line"]
    say(f"{done.patients:,} of {len(patients):,} rows have an outcome and enough values for a risk.")
    say(f"Deaths: {done.deaths:,}, where the bundled model expected {done.expected_before:,.1f}.")
    say(f"New log-odds: {slope:.2f} x the old {intercept:+.2f}.")
    briers = f"{done.brier_before:.4f} before, {done.brier_after:.4f} after"
    say(f"Brier score (lower is better): {briers}, cross-validated.")
    say(f"Written: {out}")
