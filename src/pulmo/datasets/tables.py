"""A hospital's own table as datasets: what is known before treatment, and what is known after its first cycle."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from pulmo.clinical.features import KIND, feature_name, features, named_features
from pulmo.clinical.headers import header_key, meaning
from pulmo.clinical.patients import Patients, read_patients
from pulmo.datasets import leaks
from pulmo.datasets.dataset import Columns, Dataset, Remark
from pulmo.datasets.duplicates import linked, sharing
from pulmo.datasets.measurements import ct_features
from pulmo.datasets.outcomes import OutcomeColumn, read_outcome
from pulmo.errors import InputError
from pulmo.learn.model import Model
from pulmo.tables import cells

BEFORE, AFTER = "before treatment", "after the first cycle"
MAX_ROWS = 200_000
_READ_AS = {"sex": "male", "bun": "urea", "hs_crp": "crp"}

_NOT_RANDOMISED = (
    "Treatment was not randomised, and the sickest patients get the most. So it enters only the model for after the "
    "first cycle, as a sign of how ill the patient was judged to be, and its effect is not shown. That model can't "
    "compare regimens, and is no reason to withhold one."
)
_NO_DATES = (
    "A table has no dates. Check that every column used was known when the model is meant to be used: one "
    "recorded later, such as an organ failure during the stay, makes these scores too high."
)


@dataclass(frozen=True)
class TableOptions:
    """Columns are named by header, in any case; `*` stands for any text."""

    outcome: str
    event: str | None = None
    only: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()  # although they look like leaks
    after_cycle: Sequence[str] = ()
    treatment: Sequence[str] = ()
    randomised: bool = False
    ct: Path | None = None


def table_datasets(path: Path, options: TableOptions) -> dict[str, Dataset]:
    """By stage. There is a second dataset if any column belongs to after the first cycle."""
    started, table = time.perf_counter(), read_patients(path, lenient=True)
    outcome = read_outcome(table.grid, options.outcome, options.event)
    found = features(table) | (ct_features(options.ct, table.ids) if options.ct else {})
    whole = _dataset(table, outcome, found, named_features(table, found)[1])
    columns = _Columns(table, whole.features)
    unused = [header for header in table.other if not columns.of_header(header)]

    offered = columns.named(options.only) if options.only else set(columns.features)
    offered -= columns.named(options.ignore) | columns.of_header(table.grid.header[outcome.index])
    later = columns.named(options.after_cycle) | set(filter(leaks.is_after_cycle, offered))
    treatments = columns.named(options.treatment) | columns.of_regimen() | set(filter(leaks.is_treatment, offered))
    declared = columns.named([*options.after_cycle, *options.treatment])
    flagged = {}
    for name in sorted(offered - columns.named(options.keep)):
        values = [whole.features[feature] for feature in columns.features[name]]
        by_name = None if name in declared else leaks.leak_in_name(name, columns.features[name])
        if reason := by_name or leaks.leak_in_values(values, whole.labels):
            flagged[name] = Remark(name=name, text=f"{reason}.")
    offered -= set(flagged)
    observed = set() if options.randomised else treatments & offered
    later = (later & offered) | observed

    stages = {BEFORE: offered - later} | ({AFTER: offered} if later else {})
    if not stages[BEFORE]:
        because = f": {', '.join(flagged)} looked like leaks" if flagged else ""
        raise InputError(path, f"no column is left that is known before treatment{because}", "Add some, or use --keep")
    notes = {"outcome": table.grid.header[outcome.index], "event": outcome.event, "randomised": options.randomised}
    remarks = [f"Used only after the first cycle: {', '.join(sorted(later))}."] if later else []
    remarks += [f"Not used, being dates, free text or too rare words: {', '.join(unused)}."] if unused else []
    datasets = {}
    for stage, names in stages.items():
        hidden = columns.features_of(observed & names)
        used = {feature: whole.features[feature] for feature in columns.features_of(names)}
        datasets[stage] = replace(
            whole,
            features=used,
            shortcuts=_shortcuts(used),
            unexplained=frozenset(hidden),
            flagged=tuple(flagged.values()),
            cautions=(_NO_DATES, *remarks, *([_NOT_RANDOMISED] if observed else []), *whole.cautions),
            notes=notes | {"stage": stage, "observed_treatments": hidden},
            reading_s=time.perf_counter() - started,
        )
    return datasets


def table_dataset_for(model: Model, path: Path, outcome_column: str | None = None, ct: Path | None = None) -> Dataset:
    """A new table, read as the model's own was."""
    started, table = time.perf_counter(), read_patients(path, lenient=True)
    outcome = read_outcome(table.grid, outcome_column or str(model.notes.get("outcome", "outcome")))
    event = model.notes.get("event") if model.notes.get("event") in model.classes else None
    if f"not {event}" in model.classes:
        labels = np.where(np.isin(outcome.labels, ["", str(event)]), outcome.labels, f"not {event}")
        outcome = replace(outcome, labels=labels)
    found, problems = named_features(table, model.features)
    found |= ct_features(ct, table.ids) if ct else {}
    lacking = list(dict.fromkeys(name.partition("=")[0] for name in model.features if name not in found))
    if not set(found) & set(model.features):
        raise InputError(path, "it has none of the model's columns", f"Give a table with {', '.join(lacking[:8])}")
    data = _dataset(table, replace(outcome, event=event), found, problems)
    caution = [f"The table lacks these columns, which count as missing: {', '.join(lacking)}."] if lacking else []
    return replace(
        data,
        shortcuts=_shortcuts(data.features),
        unexplained=frozenset(model.notes.get("observed_treatments", ())),
        cautions=(*caution, *data.cautions),
        reading_s=time.perf_counter() - started,
    )


class _Columns:
    """The table's usable columns, each with its features: one number, or an indicator for each word."""

    def __init__(self, table: Patients, found: Columns) -> None:
        self.table = table
        self.features: dict[str, list[str]] = defaultdict(list)
        for feature in found:
            self.features[feature.partition("=")[0]].append(feature)

    def features_of(self, names: set[str]) -> list[str]:
        return [feature for name, features in self.features.items() if name in names for feature in features]

    def of_header(self, header: str) -> set[str]:
        names = {feature_name(header), f"{feature_name(header)} (as given)"}
        if header not in self.table.other and (known := meaning(header)):
            names = {_READ_AS.get(known.name, known.name), known.name.removesuffix("_percent")}
        return names & set(self.features)

    def of_regimen(self) -> set[str]:
        headers = [header for header in self.table.other if (known := meaning(header)) and known.name == "regimen"]
        return {name for header in headers for name in self.of_header(header)}

    def named(self, patterns: Sequence[str]) -> set[str]:
        spellings = {name: {name} for name in self.features}
        spellings |= {header: self.of_header(header) for header in self.table.grid.header}
        names = set()
        for pattern in patterns:
            squashed = "*".join(map(header_key, pattern.split("*")))
            matches = [spelling for spelling in spellings if fnmatchcase(header_key(spelling), squashed)]
            if not matches:
                raise InputError(self.table.grid.source, f"it has no column '{pattern}'", "Check the spelling")
            names |= {name for spelling in matches for name in spellings[spelling]}
        return names


def _dataset(table: Patients, outcome: OutcomeColumn, found: Columns, problems: dict[int, str]) -> Dataset:
    if len(table) > MAX_ROWS:
        raise InputError(table.grid.source, f"it has {len(table):,} rows", f"Give at most {MAX_ROWS:,}")
    rows = np.flatnonzero(outcome.labels != "")
    if not len(rows):
        raise InputError(table.grid.source, "its outcome column is empty", "Give a table with outcomes")
    names = [patient or f"row {number}" for patient, number in zip(table.ids, table.grid.row_numbers, strict=True)]
    unknown = [Remark(name=names[row], text="It has no outcome.") for row in np.flatnonzero(outcome.labels == "")]
    names, found = [names[row] for row in rows], {name: values[rows] for name, values in found.items()}
    ids = [cells.word_or_empty(table.ids[row]) for row in rows]
    same_id = sharing(ids)
    copies = [(a, b) for a, b in sharing(_fingerprints(found, len(rows))) if not ids[a] or ids[a] != ids[b]]

    cautions = list(table.notes)
    if not any(ids):
        cautions.append("The table has no patient ids, so each row was taken to be a patient.")
    if same_id:
        cautions.append(f"Rows that repeat a patient id ({len(same_id)}) were kept in that patient's fold.")
    if problems:
        examples = "; ".join(problems[row] for row in sorted(problems)[:5])
        cautions.append(f"Values that count as missing, in {len(problems)} of the rows: {examples}.")
    return Dataset(
        source=Path(table.grid.source).name,
        kind=KIND,
        names=names,
        labels=outcome.labels[rows],
        patients=(patients := linked(len(rows), [*same_id, *copies])),
        groups=patients,
        features=found,
        event=outcome.event,
        is_risk=True,
        left_out=tuple(unknown),
        duplicates=tuple(
            Remark(name=f"{names[a]} and {names[b]}", text="They have the same values.") for a, b in copies
        ),
        cautions=tuple(cautions),
    )


def _fingerprints(found: Columns, n_rows: int) -> list[bytes | None]:
    """Each row's values as bytes; None if they are common enough for two patients to share by chance."""
    codes, rarity_bits = np.zeros((n_rows, len(found)), dtype=np.int32), np.zeros(n_rows)
    for index, values in enumerate(found.values()):
        _, codes[:, index], counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(counts) > 12:  # columns of few values often correlate, which would overstate how rare a row is
            rarity_bits -= np.log2(counts[codes[:, index]] / n_rows)
    enough = 2 * np.log2(n_rows) + 7  # a chance match among all pairs of rows is then rarer than 1 in 128
    return [row.tobytes() if bits > enough else None for row, bits in zip(codes, rarity_bits, strict=True)]


def _shortcuts(used: Columns) -> dict[str, Columns]:
    return {"which cells are blank": {name: np.isnan(values).astype(float) for name, values in used.items()}}
