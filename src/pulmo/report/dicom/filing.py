"""The tags that put a result under the right patient and study, and the UIDs that it goes by."""

import hashlib
import re
import zlib
from datetime import datetime
from typing import Any

import numpy as np
from pydicom import config, uid
from pydicom.dataset import Dataset
from pydicom.valuerep import validate_value

import pulmo
from pulmo.analysis import Analysis
from pulmo.errors import InputError
from pulmo.report.dicom.text import plain
from pulmo.scan.dicom.origin import Origin, Slice
from pulmo.scan.types import Scan

_FIRST_SERIES_NUMBER = 9001
_SERIES = ("report", "images", "measurements", "lesions", "lungs")

# Every object must hold these, if only empty.
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_OPTIONAL = (
    *("SpecificCharacterSet", "StudyDescription", "PatientAge", "PatientSize", "PatientWeight"),
    *("IssuerOfPatientID", "IssuerOfPatientIDQualifiersSequence", "OtherPatientIDsSequence"),
    *("IssuerOfAccessionNumberSequence", "DeidentificationMethod", "DeidentificationMethodCodeSequence"),
)


def require_dicom(scan: Scan) -> Origin:
    if scan.origin is None:
        cause = "it is not DICOM, so there is no study for DICOM results to belong to"
        raise InputError(scan.name, cause, "Give the DICOM series, or leave out --dicom")
    return scan.origin


class Filing:
    """The same result of the same images always gets the same UIDs, so a PACS never holds it twice."""

    def __init__(self, analysis: Analysis) -> None:
        self.origin = origin = require_dicom(analysis.scan)
        self._tags, self._created = _patient_and_study(origin.header), datetime.now()

        # The source's UIDs are kept even where they are malformed: its images are filed under them.
        study, series, space = (
            str(origin.header.get(keyword) or "")
            for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
        )
        images = derived_uid(study, series, origin.slices, _checksum(analysis.scan.hu.T))
        self.study_uid = study or derived_uid(images, "study")
        self.series_uid = series or derived_uid(images, "series")
        self.frame_of_reference_uid = space or derived_uid(self.study_uid, self.series_uid, "frame of reference")
        self.slices = [_with_uids(each, images) for each in origin.slices]

        masks = _checksum(analysis.lungs.axial), _checksum(analysis.lesions.axial)
        self._result = derived_uid(images, masks, analysis.result.model_dump_json(exclude={"files"}))
        number = analysis.result.source.series.id if analysis.result.source.series else ""
        self._source = plain(f"series {number[:12]}, {len(origin.slices)} slices")

    def uid(self, *names: object) -> str:
        return derived_uid(self._result, *names)

    def arguments(self, series: str, number: int = 1) -> dict[str, Any]:
        """What every constructor of highdicom takes."""
        return {
            "series_instance_uid": self.uid(series),
            "series_number": _FIRST_SERIES_NUMBER + _SERIES.index(series),
            "series_description": f"Pulmo {series} (research), {self._source}"[:64],
            "series_date": self._created.date(),
            "series_time": self._created.time(),
            "sop_instance_uid": self.uid(series, number),
            "instance_number": number,
            "manufacturer": "Pulmo",
            "manufacturer_model_name": "Pulmo",
            "device_serial_number": "none",
            "software_versions": pulmo.__version__,
            "content_qualification": "RESEARCH",
            "transfer_syntax_uid": uid.ExplicitVRLittleEndian,
        }

    def stand_in(self, sop_class: str, sop_instance: str) -> Dataset:
        """A minimal source image to give highdicom, which refuses the missing and malformed tags of real ones."""
        image = dataset(**dict.fromkeys(_REQUIRED))
        image.SOPClassUID, image.SOPInstanceUID, image.Modality = sop_class, sop_instance, "CT"
        image.StudyInstanceUID, image.SeriesInstanceUID = self.study_uid, self.series_uid
        return image

    @property
    def instances(self) -> list[tuple[str, str]]:
        """The class and UID of each source file."""
        return list(dict.fromkeys((each.sop_class, each.sop_instance) for each in self.slices))

    def references(self) -> list[Dataset]:
        return [dataset(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=name) for kind, name in self.instances]

    def file(self, result: Dataset) -> None:
        """Gives an object the source's patient and study."""
        result.update(self._tags)


def dataset(**tags: object) -> Dataset:
    made = Dataset()
    made.update(tags)  # type: ignore[arg-type]
    return made


def derived_uid(*parts: object) -> str:
    return f"2.25.{int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:16])}"


def _checksum(array: np.ndarray) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(plane).data) for plane in array]


def _with_uids(image: Slice, images_uid: str) -> Slice:
    made_up = derived_uid(images_uid, "file" if image.frame_number else image.position)
    return image._replace(sop_class=image.sop_class or uid.CTImageStorage, sop_instance=image.sop_instance or made_up)


def _patient_and_study(header: Dataset) -> Dataset:
    values = {keyword: _valid_value(header, keyword) for keyword in (*_REQUIRED, *_OPTIONAL)}
    tags = dataset(**{keyword: value for keyword, value in values.items() if value or keyword in _REQUIRED})
    if values["DeidentificationMethod"] or values["DeidentificationMethodCodeSequence"]:  # else "YES" is not allowed
        tags.PatientIdentityRemoved = header.get("PatientIdentityRemoved")
    return tags


def _valid_value(header: Dataset, keyword: str) -> Any:
    """Names and ids stay as they are. A date, time, age, number or sex is put in DICOM's form, or else left out."""
    try:
        element = header[keyword]
        if keyword == "PatientSex":
            return {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O"}.get(str(element.value).upper())
        if element.value is None or element.VR not in ("DA", "TM", "AS", "DS"):
            return element.value
        text = re.sub({"DA": "[-./]", "TM": ":"}.get(element.VR, " "), "", str(element.value))
        validate_value(element.VR, text, config.RAISE)
    except (KeyError, ValueError):
        return None
    return text
