"""The coded terms that the SEG and the measurement report share."""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from pulmo.labels import Label, Role, Side

OWN_SCHEME = "99PULMO"


def own(value: str, meaning: str) -> Code:
    """For what the standard has no code for."""
    return Code(value, OWN_SCHEME, meaning)


def name(label: Label) -> str:
    return f"{label.words} lung".capitalize() if isinstance(label, Side) else label.words.capitalize()


def category(label: Label) -> Code:
    return codes.SCT.AnatomicalStructure if label.role is Role.LUNG else codes.SCT.MorphologicallyAbnormalStructure


def kind(label: Label) -> Code:
    return codes.SCT.Lung if isinstance(label, Side) else Code(*label.code)


def site(label: Label) -> Code:
    return codes.SCT.Pleura if label.role is Role.PLEURAL else codes.SCT.Lung


def laterality(label: Label) -> Code | None:
    return Code(*label.code) if isinstance(label, Side) else None
