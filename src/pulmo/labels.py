"""The table of mask labels. Segmentation, measurements, reports, the viewer and DICOM all read it."""

from enum import Enum, IntEnum, auto


class Role(Enum):
    LUNG = auto()  # a part of the lungs
    OPACITY = auto()  # disease within the lung, which counts toward the involvement
    PLEURAL = auto()  # between lung and chest wall, and no part of the lung


class Label(IntEnum):
    """A mask value. Values are stored in users' files, so they never change."""

    role: Role
    colour: str
    code: tuple[str, ...]  # for DICOM: value, scheme and meaning

    def __new__(cls, value: int, role: Role = Role.LUNG, colour: str = "", code: tuple[str, ...] = ()) -> "Label":
        member = int.__new__(cls, value)
        member._value_, member.role, member.colour, member.code = value, role, colour, code
        return member

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def words(self) -> str:
        return self.key.replace("_", " ")

    @property
    def rgb(self) -> tuple[int, ...]:
        return tuple(bytes.fromhex(self.colour[1:]))

    @classmethod
    def table(cls) -> dict[int, dict[str, str]]:
        return {label.value: {"name": label.key, "colour": label.colour} for label in cls}


class Side(Label):
    RIGHT = 1, Role.LUNG, "#4fb286", ("24028007", "SCT", "Right")
    LEFT = 2, Role.LUNG, "#7fd1b9", ("7771000", "SCT", "Left")


class Lesion(Label):
    GROUND_GLASS = 1, Role.OPACITY, "#f5c518", ("112120", "DCM", "Ground glass opacity")
    CONSOLIDATION = 2, Role.OPACITY, "#f0503c", ("RID43255", "RADLEX", "Consolidation")
    CRAZY_PAVING = 3, Role.OPACITY, "#d070f0", ("RID43256", "RADLEX", "Crazy-paving pattern")
    PLEURAL_EFFUSION = 4, Role.PLEURAL, "#3b9cff", ("60046008", "SCT", "Pleural effusion")


MAPS: dict[str, type[Label]] = {"lungs": Side, "lesions": Lesion}  # a segmentation's label maps, by name
OPACITIES = tuple(label for label in Lesion if label.role is Role.OPACITY)
