"""What a DICOM file says about each of its frames, and their pixels in HU."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset
from pydicom.pixels import as_pixel_options, get_decoder

from pulmo.errors import InputError, refusing_damage
from pulmo.scan.dicom import codecs
from pulmo.scan.files import File
from pulmo.scan.hounsfield import LOWEST_HU, as_hu
from pulmo.scan.limits import require_within_limits

_OTHER_MODALITIES = {
    **dict.fromkeys(("CR", "DX", "RG", "XA", "RF"), "an X-ray"),
    "MR": "an MR scan",
    "US": "an ultrasound",
    "PT": "a PET scan",
    "MG": "a mammogram",
}
_CT_REMEDY = "Give the axial series of a chest CT"


@dataclass(frozen=True, eq=False)
class Frame:
    """One CT slice. Directions and positions are in DICOM's LPS+ millimetres."""

    file: File
    index: int  # within its file
    header: Dataset
    pixels_offset: int  # where the header ends in the file
    position: NDArray[np.float64]
    directions: NDArray[np.float64]  # along a row, then down a column
    pixel_mm: tuple[float, ...]  # between rows, then between columns
    thickness_mm: float | None
    slope: float
    intercept: float
    acquisition: str

    @property
    def name(self) -> str:
        is_multi_frame = "PerFrameFunctionalGroupsSequence" in self.header
        return f"{self.file.name} frame {self.index + 1}" if is_multi_frame else self.file.name

    def text(self, keyword: str) -> str:
        value = self.header.get(keyword)
        return "" if value is None else str(value).strip()


def read_frames(file: File) -> list[Frame]:
    """The CT slices in a file, from its header. Raises `InputError`, saying what it is, if it has none."""
    with refusing_damage(file, "DICOM"):
        header, pixels_offset = _header(file)
        modality = header.get("Modality") or "CT"
        if modality in _OTHER_MODALITIES:
            raise InputError(file, f"it is {_OTHER_MODALITIES[modality]}, not a CT", _CT_REMEDY)
        if "LOCALIZER" in (header.get("ImageType") or ()):
            raise InputError(file, "it is a localizer (scout view), not a CT series", _CT_REMEDY)
        if modality != "CT" or "DirectoryRecordSequence" in header:
            raise InputError(file, "it is a report, index or other DICOM object, not a CT image", _CT_REMEDY)
        if not header.get("Rows") or not header.get("BitsAllocated"):
            raise ValueError("the header describes no image")
        if header.get("SamplesPerPixel", 1) != 1 or header.BitsAllocated == 8:
            raise InputError(file, "it is a colour or 8-bit screen capture, which has no HU", _CT_REMEDY)
        require_within_limits((int(header.get("NumberOfFrames") or 1), header.Rows, header.Columns), file)
        shared = header.get("SharedFunctionalGroupsSequence") or []
        per_frame = header.get("PerFrameFunctionalGroupsSequence")
        if per_frame:
            return [_frame(file, index, header, pixels_offset, [own, *shared]) for index, own in enumerate(per_frame)]
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise InputError(file, "its frames have no positions of their own", _CT_REMEDY)
        return [_frame(file, 0, header, pixels_offset, [])]


def decode(frames: list[Frame]) -> Iterator[NDArray[np.int16]]:
    """The HU of frames that share a file."""
    file, header = frames[0].file, frames[0].header
    with refusing_damage(file, "DICOM"):
        syntax = header.file_meta.TransferSyntaxUID
        if syntax.is_compressed and not codecs.is_available(syntax):
            raise InputError(file, f"its compression, {syntax.name}, is not supported", "Export it uncompressed")
        plugin = codecs.PLUGIN if syntax.is_compressed else ""
        padding = header.get("PixelPaddingValue")
        pixels = _pixel_data(frames[0])
        options = as_pixel_options(header, pixel_keyword="PixelData", pixel_vr=pixels.VR, decoding_plugin=plugin)
        for frame in frames:
            stored, _ = get_decoder(syntax).as_array(pixels.value or b"", index=frame.index, raw=True, **options)
            hu = as_hu(stored, frame.slope, frame.intercept)
            # Only padding above the HU range is replaced: a low value is air already, and a middle one may be tissue.
            if isinstance(padding, int) and padding * frame.slope + frame.intercept > 3071:
                hu[stored == padding] = LOWEST_HU
            yield hu


def _header(file: File) -> tuple[Dataset, int]:
    with file.open("rb") as stream:
        header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
        end = stream.tell()
    if "TransferSyntaxUID" not in header.file_meta:
        is_implicit = header.original_encoding[0]
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
    return header, end


def _pixel_data(frame: Frame) -> DataElement | RawDataElement:
    """Seeks past the header, since parsing it again would take as long as decoding the pixels."""
    with frame.file.open("rb") as stream:
        if frame.header.file_meta.TransferSyntaxUID.is_deflated:
            rest: Dataset = pydicom.dcmread(stream)
        else:
            stream.seek(frame.pixels_offset)
            is_implicit, is_little_endian = map(bool, frame.header.original_encoding)
            rest = read_dataset(cast(BinaryIO, stream), is_implicit, is_little_endian)
    if "PixelData" not in rest:
        raise ValueError("the pixels are missing")
    return rest.get_item("PixelData")


def _frame(file: File, index: int, header: Dataset, pixels_offset: int, groups: list[Dataset]) -> Frame:
    def lookup(macro: str, keyword: str) -> Any:
        """An enhanced image keeps in functional groups what a classic one has at its top level."""
        holders = [*(group[macro][0] for group in groups if group.get(macro)), header]
        return next((value for holder in holders if (value := holder.get(keyword)) not in (None, "")), None)

    position = lookup("PlanePositionSequence", "ImagePositionPatient")
    directions = lookup("PlaneOrientationSequence", "ImageOrientationPatient")
    pixel_mm = lookup("PixelMeasuresSequence", "PixelSpacing")
    if not (position and directions and pixel_mm):
        raise InputError(file, "it has no position, orientation or pixel spacing", _CT_REMEDY)
    return Frame(
        file,
        index,
        header,
        pixels_offset,
        np.array(position, float).reshape(3),
        np.array(directions, float).reshape(2, 3),
        (float(pixel_mm[0]), float(pixel_mm[1])),
        float(lookup("PixelMeasuresSequence", "SliceThickness") or 0) or None,
        float(lookup("PixelValueTransformationSequence", "RescaleSlope") or 1),
        float(lookup("PixelValueTransformationSequence", "RescaleIntercept") or 0),
        str(lookup("FrameContentSequence", "FrameAcquisitionNumber") or header.get("AcquisitionNumber")),
    )
