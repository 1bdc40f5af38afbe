"""The measured figures. docs/measurements.md defines each; what an input can't support is None."""

from pulmo.labels import Lesion
from pulmo.record import Record, Rounded


class Amount(Record):
    percent: Rounded | None  # of the region's lung; None where the region has none
    volume_ml: Rounded | None


class RegionFigures(Amount):
    """The opacities within one part of the lungs."""

    lung_ml: Rounded | None
    by_class: dict[str, Amount]


class Involvement(RegionFigures):
    percent: Rounded
    above_noise: bool
    by_side: dict[str, RegionFigures]
    by_zone: dict[str, RegionFigures] | None
    peripheral_percent: Rounded | None
    posterior_percent: Rounded | None
    basal_percent: Rounded | None
    lesion_count: int | None
    mean_hu: Rounded | None


class Lungs(Record):
    volume_ml: Rounded | None
    right_ml: Rounded | None
    left_ml: Rounded | None
    mean_hu: Rounded | None
    emphysema_percent: Rounded | None
    emphysema_denoised_percent: Rounded | None


class Pleural(Amount):
    """It lies outside the lung; `percent` is its size relative to the lung."""

    percent: Rounded
    by_side: dict[str, Amount]


class Severity(Record):
    grade: str | None
    zone_score: int | None
    zone_scores: dict[str, int] | None
    noise_floor_percent: float


class Measurements(Record):
    lungs: Lungs
    involvement: Involvement
    effusion: Pleural | None  # None from an engine that can't see it
    severity: Severity

    @property
    def by_class(self) -> dict[str, Amount | None]:
        """The whole amount of each class that is measured, by the key of its label."""
        return {**self.involvement.by_class, Lesion.PLEURAL_EFFUSION.key: self.effusion}
