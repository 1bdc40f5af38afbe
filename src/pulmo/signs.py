"""The table of signs. The search, the diagnosis, the reports and the reader's entries all read it.

Each sign's detector is in `measure/signs/detectors`, which a patient table's reader is spared from importing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pulmo.labels import Lesion

Basis = Literal["validated on labelled patients", "rule-based", "entered by the reader"]


class Evidence(NamedTuple):
    """What stands behind an engine's answer; or, without a basis, the reason why it gives none."""

    basis: Basis | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Definition:
    name: str
    synonyms: str = ""  # other headers of its column in a patient table, separated by |
    covid: Literal["for", "against"] | None = None  # AIMDP's two groups of signs
    urgent: bool = False
    from_masks: bool = False  # decided by the segmentation, and so part of the description of the opacities
    coarsest_mm: tuple[float, float] | None = None  # the thickest slice and the widest pixel that still show it
    needs_hu: bool = False
    size: Literal["across", "long", "wide"] | None = None  # how its size is given; by default as a volume
    continuous: bool = False  # must show in two neighbouring slices, as a chance arrangement of vessels does not
    mimicked_by: tuple[str, ...] = ()  # where one of these is found at the same place, that one wins
    label: Lesion | None = None  # what its outline becomes in the masks
    evidence: Evidence = Evidence("rule-based")  # noqa: RUF009 (it can't change)
    by_engine: Mapping[str, Evidence] = field(default_factory=dict)  # where an engine's evidence differs


_VALIDATED = {"cnn": Evidence("validated on labelled patients")}

# Keys are stored in users' results and models, so they never change.
SIGNS = {
    "ground_glass": Definition(
        "Ground glass", "ggo|ground glass opacity|ground glass opacities", "for", from_masks=True, by_engine=_VALIDATED
    ),
    "consolidation": Definition("Consolidation", covid="for", from_masks=True, by_engine=_VALIDATED),
    "pleural_effusion": Definition(
        "Pleural effusion",
        "effusion",
        "against",
        from_masks=True,
        by_engine=_VALIDATED | {"hopfield": Evidence(reason="The Hopfield engine looks only inside the lungs.")},
    ),
    "crazy_paving": Definition(
        "Crazy paving",
        covid="for",
        coarsest_mm=(5, 1.4),
        continuous=True,
        mimicked_by=("honeycombing",),
        label=Lesion.CRAZY_PAVING,
    ),
    "peripheral": Definition("Peripheral opacities", covid="for", from_masks=True),
    "bilateral": Definition("Bilateral opacities", covid="for", from_masks=True),
    "multifocal": Definition("Multifocal opacities", from_masks=True),
    "septal_thickening": Definition(
        "Septal thickening", "interlobular septal thickening", coarsest_mm=(3, 1.4), continuous=True
    ),
    "fibrous_stripes": Definition(
        "Fibrous stripes",
        "fibrous stripe",
        coarsest_mm=(8, 1.5),
        size="long",
        continuous=True,
        mimicked_by=("honeycombing", "septal_thickening", "crazy_paving", "cavity"),
    ),
    "honeycombing": Definition("Honeycombing", coarsest_mm=(3, 1.4), continuous=True),
    "air_bronchogram": Definition("Air bronchogram", "air bronchograms", coarsest_mm=(6, 1.5), size="long"),
    "vessel_thickening": Definition("Vessel thickening", "vascular thickening", coarsest_mm=(6, 1.5), size="wide"),
    "cavity": Definition(
        "Cavity", "cavities|cavitation", "against", coarsest_mm=(8, 2), size="across", mimicked_by=("honeycombing",)
    ),
    "nodule_or_mass": Definition(
        "Nodule or mass",
        "nodule|nodules|lung nodule|lung mass",
        "against",
        coarsest_mm=(8, 2),
        mimicked_by=("honeycombing", "cavity", "air_bronchogram"),
    ),
    "emphysema": Definition("Emphysema", coarsest_mm=(10, 2), needs_hu=True),
    "pneumothorax": Definition("Pneumothorax", covid="against", urgent=True, coarsest_mm=(15, 3)),
    "lymph_nodes": Definition(
        "Enlarged lymph nodes",
        "lymphadenopathy|enlarged lymph nodes|large lymph nodes",
        "against",
        evidence=Evidence(reason="Pulmo does not examine the mediastinum."),
    ),
    "embolism": Definition(
        "Pulmonary embolism",
        "pulmonary embolism",
        urgent=True,
        evidence=Evidence(reason="It needs CT angiography, which Pulmo does not read."),
    ),
    "oedema": Definition(
        "Pulmonary oedema",
        "edema|pulmonary oedema|pulmonary edema",
        evidence=Evidence(reason="Pulmo cannot tell it from other causes of ground glass and thickened septa."),
    ),
    "asthma": Definition(
        "Asthma", evidence=Evidence(reason="It is diagnosed from symptoms and lung function, not from CT.")
    ),
}
