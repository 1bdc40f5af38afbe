"""pulmo predict"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pulmo.cli.terminal import say
from pulmo.errors import InputError
from pulmo.writing import require_writable, write_file

if TYPE_CHECKING:
    from pulmo.clinical.patients import Patients
    from pulmo.clinical.predictions import Table
    from pulmo.learn.model import Model

MAX_PROBLEMS_SHOWN = 10
_COUNTED = {
    "p_covid_blood": "COVID-19 from blood",
    "p_death": "risk of death",
    "four_c_score": "4C score",
    "p_clearance_none": "viral clearance",
}


def predict(
    table: Annotated[Path, Argument(help="CSV, TSV, xlsx or JSON, with a row for each patient.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="The table of predictions.")],
    model: Annotated[Path | None, Option(metavar="FILE", help="From `pulmo recalibrate` or `pulmo train`.")] = None,
    ct: Annotated[
        Path | None, Option(metavar="DIR", help="Results of `pulmo analyze`, for a model that reads them.")
    ] = None,
) -> None:
    """Estimate COVID-19 from blood, the risk of death and viral clearance for a table of patients."""
    from pulmo.clinical import death, features
    from pulmo.clinical.patients import read_patients
    from pulmo.learn.model import Model, bundled
    from pulmo.tables.writing import as_csv

    require_new_file(out, table, model)
    if out.suffix.lower() in (".xlsx", ".xls", ".json", ".tsv", ".pulmo"):
        raise InputError(out, "predictions are written as CSV", "Give a name that ends in .csv")
    chosen = Model.load(model) if model else bundled(death.MODEL)
    if chosen.kind not in (death.KIND, features.KIND):
        raise InputError(
            model, "it is no model of a patient table", "Give one from `pulmo recalibrate` or `pulmo train TABLE`"
        )
    if ct and not any(name.startswith("ct_") for name in chosen.features):
        raise InputError(ct, "the model reads no CT measurements", "Leave out --ct")
    patients = read_patients(table, lenient=chosen.kind == features.KIND)
    predictions, lines = _bundled(patients, chosen) if chosen.kind == death.KIND else _own(patients, chosen, ct)
    write_file(out, as_csv(predictions))
    show_reading_notes(patients)
    for line in [*lines, "Research software: no figure here is a reason to withhold or delay care.", f"Written: {out}"]:
        say(line)


def require_new_file(out: Path, *inputs: Path | None) -> None:
    require_writable(out.parent)
    if out.exists() and any(each and each.exists() and out.samefile(each) for each in inputs):
        raise InputError(out, "it is an input, which would be overwritten", "Give another output path")


def show_reading_notes(patients: "Patients") -> None:
    """What the reader left out."""
    problems = [text for texts in patients.problems_by_row().values() for text in texts]
    shown = [f"{text}. No estimate that reads it is given." for text in problems[:MAX_PROBLEMS_SHOWN]]
    more = [f"There are {len(problems) - len(shown):,} more such values."] if len(problems) > len(shown) else []
    for line in [*patients.notes, *shown, *more]:
        say(f"Note: {line}", to_stderr=True)


def _bundled(patients: "Patients", model: "Model") -> tuple["Table", list[str]]:
    from pulmo.clinical.predictions import bundled_predictions

    predictions = bundled_predictions(patients, model)
    counts = [f"{label} {len(patients) - list(predictions[name]).count(''):,}" for name, label in _COUNTED.items()]
    unknown = patients.unknown_columns
    return predictions, [
        f"Rows read: {len(patients):,}. With a number: {', '.join(counts)}.",
        *([f"Columns not known, and not used: {_first_few(unknown)}."] if unknown else []),
        f"The risk of death takes all rows as {model.notes['population']}.",
    ]


def _own(patients: "Patients", model: "Model", ct: Path | None) -> tuple["Table", list[str]]:
    from pulmo.clinical.predictions import own_predictions
    from pulmo.datasets.measurements import ct_features

    predictions, lacking = own_predictions(patients, model, ct_features(ct, patients.ids) if ct else {})
    outcome = model.notes.get("outcome", "its outcome")
    stage = f", {model.notes['stage']}" if "stage" in model.notes else ""
    observed = "Its treatments were not randomised, so it can't compare regimens."
    return predictions, [
        f"Rows read: {len(patients):,}. With a number: {list(predictions['reason']).count(''):,}.",
        *([f"Columns that the table lacks, and that count as missing: {_first_few(lacking)}."] if lacking else []),
        f"The model predicts '{outcome}'{stage}, for patients like those it learned from.",
        *([observed] if model.notes.get("observed_treatments") else []),
    ]


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
