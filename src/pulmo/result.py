"""The content of `result.json`."""

from typing import Any, Literal

from pydantic import Field, model_validator

from pulmo.diagnose.assessment import Assessment
from pulmo.diagnose.verdict import Diagnosis
from pulmo.labels import MAPS
from pulmo.measure.figures import Measurements
from pulmo.record import Record, Rounded
from pulmo.scan.segmentation import Coverage
from pulmo.scan.types import Scan, Source
from pulmo.segment.plausibility import FEWEST_PICTURES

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


class Result(Assessment, Measurements):
    schema_version: Literal[1] = 1
    patient_id: str | None
    approximate: bool
    coverage: Coverage
    warnings: tuple[str, ...]
    source: Source
    grid: Grid
    versions: Versions
    labels: dict[str, dict[int, dict[str, str]]] = Field(default={name: each.table() for name, each in MAPS.items()})
    files: dict[str, str] = Field(default={})  # those written beside it, with their checksums
    notice: str = NOTICE

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, stored: Any) -> Any:
        """Results of 0.1.0 have no likelihoods, and don't say whether their images were sufficient."""
        if not isinstance(stored, dict) or "likelihoods" in stored:
            return stored
        try:
            diagnosis, coverage = Diagnosis.model_validate(stored["diagnosis"]), dict(stored["coverage"])
            weights = {name: diagnosis.probabilities[name] / share for name, share in diagnosis.prior.items()}
            by_class = {name: weight / sum(weights.values()) for name, weight in weights.items()}
            is_many = stored["approximate"] and stored["grid"]["shape"][0] >= FEWEST_PICTURES
            was_short = "too little" in (diagnosis.withheld_because or "")  # as when some pictures show no lung
            coverage["sufficient"] = coverage["complete"] or (is_many and not was_short)
        except (LookupError, TypeError, ZeroDivisionError) as error:
            raise ValueError("it is not a whole result") from error
        likelihoods = {"by_class": by_class, "factors": {diagnosis.likeliest: diagnosis.factors}}
        return stored | {"likelihoods": likelihoods, "coverage": coverage}
