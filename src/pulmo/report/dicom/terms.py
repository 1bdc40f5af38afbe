"""The coded terms that the SEG and the measurement report share."""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from pulmo.scan.types import Label, Lesion, Side

OWN_SCHEME = "99PULMO"

_SIDES = {Side.RIGHT: codes.SCT.Right, Side.LEFT: codes.SCT.Left}
_LESIONS = {
    Lesion.GROUND_GLASS: codes.DCM.GroundGlassOpacity,
    Lesion.CONSOLIDATION: Code("RID43255", "RADLEX", "Consolidation"),
    Lesion.CRAZY_PAVING: Code("RID43256", "RADLEX", "Crazy-paving pattern"),
    Lesion.PLEURAL_EFFUSION: codes.SCT.PleuralEffusion,
}


def own(value: str, meaning: str) -> Code:
    """For what the standard has no code for."""
    return Code(value, OWN_SCHEME, meaning)


def name(label: Label) -> str:
    return f"{label.words} lung".capitalize() if isinstance(label, Side) else label.words.capitalize()


def category(label: Label) -> Code:
    return codes.SCT.AnatomicalStructure if isinstance(label, Side) else codes.SCT.MorphologicallyAbnormalStructure


def kind(label: Label) -> Code:
    return _LESIONS[label] if isinstance(label, Lesion) else codes.SCT.Lung


def site(label: Label) -> Code:
    return codes.SCT.Pleura if label is Lesion.PLEURAL_EFFUSION else codes.SCT.Lung


def laterality(label: Label) -> Code | None:
    return _SIDES[label] if isinstance(label, Side) else None
