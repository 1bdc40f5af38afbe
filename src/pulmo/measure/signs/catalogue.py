"""The signs, and what each needs of a scan."""

from pulmo.measure.signs.chest import Chest

NAMES = {
    "ground_glass": "Ground glass",
    "consolidation": "Consolidation",
    "pleural_effusion": "Pleural effusion",
    "bilateral": "Bilateral opacities",
    "peripheral": "Peripheral opacities",
    "multifocal": "Multifocal opacities",
    "crazy_paving": "Crazy paving",
    "septal_thickening": "Septal thickening",
    "fibrous_stripes": "Fibrous stripes",
    "honeycombing": "Honeycombing",
    "air_bronchogram": "Air bronchogram",
    "vessel_thickening": "Vessel thickening",
    "cavity": "Cavity",
    "nodule_or_mass": "Nodule or mass",
    "emphysema": "Emphysema",
    "pneumothorax": "Pneumothorax",
    "lymph_nodes": "Enlarged lymph nodes",
    "embolism": "Pulmonary embolism",
    "oedema": "Pulmonary oedema",
    "asthma": "Asthma",
}
URGENT = ("pneumothorax", "embolism")
VALIDATED = ("ground_glass", "consolidation", "pleural_effusion")

_BEYOND_THE_PROGRAM = {
    "lymph_nodes": "Pulmo does not examine the mediastinum.",
    "embolism": "It needs CT angiography, which Pulmo does not read.",
    "oedema": "Pulmo cannot tell it from other causes of ground glass and thickened septa.",
    "asthma": "It is diagnosed from symptoms and lung function, not from CT.",
}
# The thickest slice and the largest pixel, in millimetres, that still show a sign.
_COARSEST_MM = {
    "crazy_paving": (5, 1.4),
    "septal_thickening": (3, 1.4),
    "honeycombing": (3, 1.4),
    "air_bronchogram": (6, 1.5),
    "vessel_thickening": (6, 1.5),
    "fibrous_stripes": (8, 1.5),
    "cavity": (8, 2),
    "nodule_or_mass": (8, 2),
    "emphysema": (10, 2),
    "pneumothorax": (15, 3),
}
_ROUNDING = 1.02


def not_assessed(chest: Chest) -> dict[str, str]:
    """The signs that this scan can't answer, each with the reason."""
    spacing = chest.scan.spacing
    pixel_mm = float(chest.pixel_mm.max(axis=1).min())
    reasons = dict(_BEYOND_THE_PROGRAM)
    for key, (thickest_mm, largest_mm) in _COARSEST_MM.items():
        if spacing and spacing.slice_mm > thickest_mm * _ROUNDING:
            reasons[key] = f"The slices are {spacing.slice_mm:.2g} mm apart; it needs {thickest_mm} mm or less."
        elif pixel_mm > largest_mm * _ROUNDING:
            reasons[key] = f"The pixels are about {pixel_mm:.2g} mm wide; it needs {largest_mm} mm or less."
    if not spacing:
        reasons["emphysema"] = "It is defined by density in HU, which pictures do not have."
    return reasons
