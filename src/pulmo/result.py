"""The content of `result.json`."""

from typing import Literal

from pydantic import Field

from pulmo.diagnose.labs import Clinical
from pulmo.diagnose.verdict import Diagnosis
from pulmo.measure.figures import Effusion, Measurements
from pulmo.measure.signs import Sign
from pulmo.record import Record, Rounded
from pulmo.scan.types import Lesion, Scan, Side, Source
from pulmo.segment.plausibility import Coverage

RESULT = "result.json"
NOTICE = "Research software, not a medical device. It is no reason to withhold or delay care."


class Versions(Record):
    pulmo: str
    engine: str
    models: dict[str, str]


class Grid(Record):
    """The scan as an axial stack: slices, rows, columns."""

    shape: tuple[int, int, int]
    spacing_mm: tuple[Rounded, Rounded, Rounded] | None
    slice_positions_mm: tuple[Rounded, ...] | None  # from the foot end, and only where they are uneven

    @classmethod
    def of(cls, scan: Scan) -> "Grid":
        spacing = scan.spacing
        return cls(
            shape=scan.axial.shape,
            spacing_mm=(spacing.slice_mm, spacing.row_mm, spacing.column_mm) if spacing else None,
            slice_positions_mm=tuple(spacing.positions_mm) if spacing and scan.steps_mm is not None else None,
        )


class Result(Measurements):
    schema_version: Literal[1] = 1
    effusion: Effusion | None  # type: ignore[assignment]  # None from an engine that can't see it
    signs: dict[str, Sign]
    diagnosis: Diagnosis
    clinical: Clinical | None
    patient_id: str | None
    approximate: bool
    coverage: Coverage
    warnings: tuple[str, ...]
    source: Source
    grid: Grid
    versions: Versions
    labels: dict[str, dict[int, dict[str, str]]] = Field(default={"lungs": Side.table(), "lesions": Lesion.table()})
    files: dict[str, str] = Field(default={})  # those written beside it, with their checksums
    notice: str = NOTICE
