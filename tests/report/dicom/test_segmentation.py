import highdicom
import nibabel
import numpy as np
import pydicom
import pytest

import pulmo
from harness.builders import dicom_series, write_dicom
from harness.masks import mapped, relabelled
from pulmo.report.files import DICOM_FOLDER
from pulmo.scan.dicom.frames import decode, read_frames
from pulmo.scan.geometry import LPS_TO_RAS
from tests.report.dicom import sources
from tests.report.dicom.sources import CHEST, MASKS, TAGS, analysed, errors_in

KINDS = ("plain", "feet_first_prone", "tilted", "rounded", "enhanced", "compressed", "zipped", "anonymised")


def frames_of(seg):
    planes = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    return zip(seg.PerFrameFunctionalGroupsSequence, planes, strict=True)


def on_grid_of(nifti, seg):
    """The SEG painted onto the NIfTI's grid by patient coordinates alone."""
    shared = seg.SharedFunctionalGroupsSequence[0]
    across, down = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    row_mm, column_mm = shared.PixelMeasuresSequence[0].PixelSpacing
    painted = np.zeros(nifti.shape, np.uint8)
    for frame, plane in frames_of(seg):
        rows, columns = np.nonzero(plane)
        corner = np.array(frame.PlanePositionSequence[0].ImagePositionPatient)
        lps = corner + np.outer(columns * column_mm, across) + np.outer(rows * row_mm, down)
        voxels = nibabel.affines.apply_affine(np.linalg.inv(nifti.affine) @ LPS_TO_RAS, lps)
        assert np.abs(voxels - voxels.round()).max(initial=0) < 0.02
        painted[*voxels.round().astype(int).T] += frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber
    return painted


def saved(out, analysis):
    """Each SEG with its NIfTI mask."""
    pulmo.save(analysis, out, dicom=True)
    return [
        (pydicom.dcmread(out / DICOM_FOLDER / f"{name}.dcm"), nibabel.load(out / f"{name}.nii.gz"))
        for name in ("lungs", "lesions")
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_the_seg_is_valid_and_equals_the_nifti_masks(tmp_path, analysis, program, kind):
    source = getattr(sources, kind)(tmp_path / "in")
    for seg, nifti in saved(tmp_path / "out", analysed(source, analysis)):
        assert (seg.SegmentationType, seg.file_meta.TransferSyntaxUID.is_compressed) == ("BINARY", False)
        assert (seg.Columns, seg.Rows) == nifti.shape[:2]
        assert np.asarray(nifti.dataobj).max() >= 2
        assert np.array_equal(on_grid_of(nifti, seg), nifti.dataobj)
    objects = sorted((tmp_path / "out" / DICOM_FOLDER).iterdir())
    assert errors_in(program, objects[1], *objects[-4:]) == []


@pytest.mark.parametrize("kind", ["feet_first_prone", "enhanced"])
def test_each_frame_names_the_image_that_it_lies_on(tmp_path, analysis, kind):
    source = getattr(sources, kind)(tmp_path / "in")
    images = {(each.text("SOPInstanceUID"), each.index + 1): each for f in source.iterdir() for each in read_frames(f)}
    _, (lesions, _) = saved(tmp_path / "out", analysed(source, analysis))
    consolidation_hu = []
    for frame, plane in frames_of(lesions):
        [reference] = frame.DerivationImageSequence[0].SourceImageSequence
        assert ("ReferencedFrameNumber" in reference) == (kind == "enhanced")
        image = images[reference.ReferencedSOPInstanceUID, reference.get("ReferencedFrameNumber", 1)]
        assert reference.ReferencedSOPClassUID == image.header.SOPClassUID
        assert frame.PlanePositionSequence[0].ImagePositionPatient == image.position.tolist()
        if frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber == 2:
            consolidation_hu += next(decode([image]))[plane > 0].tolist()
    assert np.median(consolidation_hu) == np.median(CHEST.axial[MASKS.lesions == 2])
    listed = [each.ReferencedSOPInstanceUID for each in lesions.ReferencedSeriesSequence[0].ReferencedInstanceSequence]
    assert sorted(listed) == sorted({name for name, _ in images})
    assert lesions.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices == sources.STEP_MM


def test_a_gap_and_frames_that_end_within_a_byte(tmp_path, analysis, program):
    kept = np.s_[np.arange(30) != 14, :191, :189]
    series = [each for number, each in enumerate(dicom_series(CHEST, **TAGS)) if number != 14]
    for image in series:
        image.set_pixel_data(image.pixel_array[kept[1:]], "MONOCHROME2", 16, generate_instance_uid=False)
    masks = mapped(MASKS, lambda each: np.ascontiguousarray(each[kept]))
    pulmo.save(analysed(write_dicom(tmp_path / "in", series), analysis, masks), tmp_path, dicom=True)
    for name, mask in masks.maps.items():
        seg = highdicom.seg.segread(path := tmp_path / DICOM_FOLDER / f"{name}.dcm")
        read = seg.get_pixels_by_source_instance([each.SOPInstanceUID for each in series], combine_segments=True)
        assert np.array_equal(read, mask)
        assert "SpacingBetweenSlices" not in seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        assert errors_in(program, path) == []


def test_clear_lungs_give_a_small_empty_seg_with_named_and_coloured_segments(tmp_path, analysis, program):
    clear = analysed(sources.plain(tmp_path / "in"), analysis, relabelled(MASKS, np.s_[:], lesions=0))
    (lungs, _), (lesions, _) = saved(tmp_path, clear)
    assert lesions.NumberOfFrames == 4
    assert not lesions.pixel_array.any()
    assert errors_in(program, lesions.filename, tmp_path / DICOM_FOLDER / "measurements.dcm") == []
    labels = [each.SegmentLabel for each in (*lungs.SegmentSequence, *lesions.SegmentSequence)]
    assert labels == ["Right lung", "Left lung", "Ground glass", "Consolidation", "Crazy paving", "Pleural effusion"]
    colour = highdicom.color.CIELabColor.from_dicom_value(lesions.SegmentSequence[1].RecommendedDisplayCIELabValue)
    assert colour.to_rgb() == pytest.approx((0xF0, 0x50, 0x3C), abs=1)


def test_a_real_anonymised_study(tmp_path, data, program):
    """Its study and series UIDs are malformed. They are kept, and are all that dciodvfy objects to."""
    analysis = pulmo.analyze(data / "studies/covid-siemens-dicom")
    for seg, nifti in saved(tmp_path, analysis):
        assert np.array_equal(on_grid_of(nifti, seg), nifti.dataobj)
    header = analysis.scan.origin.header
    own = header.StudyInstanceUID, header.SeriesInstanceUID, "contains invalid data values"
    errors = errors_in(program, *sorted((tmp_path / DICOM_FOLDER).iterdir())[-5:])
    assert [line for line in errors if not any(each in line for each in own)] == []
