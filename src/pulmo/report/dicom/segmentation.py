"""A mask as a DICOM SEG: binary, uncompressed, on the source's grid, each frame naming its source image."""

import highdicom as hd
import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes
from pydicom.valuerep import DS

import pulmo
from pulmo.labels import Label
from pulmo.report.dicom import terms
from pulmo.report.dicom.filing import Filing
from pulmo.scan.segmentation import LabelMap


def segmentation(name: str, mask: LabelMap, engine: str, filing: Filing) -> Dataset:
    """Segment numbers are the mask's values."""
    planes = mask.values.T
    if not planes.any():  # a SEG needs a frame; highdicom would write every one
        planes = planes[:1]
    images = _single_frames(filing, mask)[: len(planes)]
    result = hd.seg.Segmentation(
        images,
        planes,
        hd.seg.SegmentationTypeValues.BINARY,
        [_description(label, engine, filing) for label in mask.labels],
        content_label=name.upper(),
        content_description=f"Automatic outlines of the {name}, not checked by a person",
        **filing.arguments(name),
    )
    _refer_to_source(result, images, filing)
    return result


def _single_frames(filing: Filing, mask: LabelMap) -> list[Dataset]:
    """Any source as a classic series: highdicom can't take some of a file's frames, or frames of several files."""
    origin = filing.origin
    normal = np.cross(origin.directions[:3], origin.directions[3:])
    steps_mm = np.diff([normal @ each.position for each in origin.slices])
    step_mm = float(steps_mm.mean()) if len(steps_mm) else origin.thickness_mm or 1.0
    shared = filing.stand_in(uid.CTImageStorage, "")
    shared.FrameOfReferenceUID = filing.frame_of_reference_uid
    shared.Columns, shared.Rows, _ = mask.values.shape
    shared.ImageOrientationPatient = _decimals(*origin.directions)
    shared.PixelSpacing = _decimals(*origin.pixel_mm)
    [shared.SliceThickness] = _decimals(abs(origin.thickness_mm or step_mm))
    if mask.scan.steps_mm is None:  # measured, since scanners state it wrongly or with a sign
        [shared.SpacingBetweenSlices] = _decimals(round(step_mm, 6))
    if origin.header.get("LossyImageCompression") == "01":
        shared.LossyImageCompression = "01"
        for keyword in ("LossyImageCompressionRatio", "LossyImageCompressionMethod"):
            if origin.header.get(keyword):
                shared.add(origin.header[keyword])

    images = [Dataset({element.tag: element for element in shared}) for _ in origin.slices]
    for place, (image, source) in enumerate(zip(images, origin.slices, strict=True)):
        image.add_new("SOPInstanceUID", "UI", f"2.25.{place}")
        image.ImagePositionPatient = _decimals(*source.position)
    return images


def _refer_to_source(result: Dataset, images: list[Dataset], filing: Filing) -> None:
    """Turn the references to stand-ins into references to the real files and frames."""
    sources = {image.SOPInstanceUID: source for image, source in zip(images, filing.slices, strict=False)}
    items = (
        frame.DerivationImageSequence[0].SourceImageSequence[0] for frame in result.PerFrameFunctionalGroupsSequence
    )
    for item, source in [(item, sources[item.ReferencedSOPInstanceUID]) for item in items]:
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = source.sop_class, source.sop_instance
        if source.frame_number:
            item.ReferencedFrameNumber = source.frame_number
    result.SourceImageSequence = result.ReferencedSeriesSequence[0].ReferencedInstanceSequence = filing.references()


def _description(label: Label, engine: str, filing: Filing) -> hd.seg.SegmentDescription:
    description = hd.seg.SegmentDescription(
        segment_number=label.value,
        segment_label=terms.name(label),
        segmented_property_category=terms.category(label),
        segmented_property_type=terms.kind(label),
        algorithm_type=hd.seg.SegmentAlgorithmTypeValues.AUTOMATIC,
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            f"Pulmo {engine}", codes.DCM.ArtificialIntelligence, pulmo.__version__
        ),
        tracking_id=terms.name(label),
        tracking_uid=filing.uid(label.key),
        anatomic_regions=[terms.site(label)],
        display_color=hd.color.CIELabColor.from_rgb(*label.rgb),
    )
    if side := terms.laterality(label):
        modifier = hd.sr.CodedConcept.from_code(side)
        description.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [modifier]
    return description


def _decimals(*values: float) -> list:
    """Within the 16 characters of a decimal string."""
    return [DS(value, auto_format=True) for value in values]
