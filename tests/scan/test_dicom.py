import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom import Dataset, uid
from pydicom.fileset import FileSet

from harness.builders import dicom_series, dicom_slice, write_dicom
from pulmo import InputError, Scan, read_scan
from pulmo.scan.geometry import LPS_TO_RAS


@pytest.fixture
def series(chest):
    return dicom_series(chest)


def same_pixels(scan, chest):
    return np.array_equal(scan.axial, chest.axial.clip(-1024))


def test_slices_are_ordered_by_position_not_by_name_or_number(tmp_path, chest, series):
    shuffled = [series[index] for index in np.random.default_rng(0).permutation(len(series))]
    for number, dataset in enumerate(shuffled):
        dataset.InstanceNumber = number
    scan = read_scan(write_dicom(tmp_path / "a" / "b", shuffled).parent)
    assert same_pixels(scan, chest)
    assert (scan.source.patient_id, scan.warnings) == ("P1", ())


@pytest.mark.parametrize(("across", "down"), [(-1, 1), (-1, -1), (1, -1)], ids=["feet first", "prone", "both"])
def test_sides_come_from_patient_coordinates(tmp_path, chest, across, down):
    series = [
        dicom_slice(plane[::down, ::across], (0, 0, 10 * z), orientation=(across, 0, 0, 0, down, 0))
        for z, plane in enumerate(chest.axial)
    ]
    assert same_pixels(read_scan(write_dicom(tmp_path, series)), chest)


def test_a_zip_and_a_dicomdir_read_as_their_folder_does(tmp_path, chest):
    series = dicom_series(chest, StudyDate="20200401", StudyTime="1200", StudyID="1", AccessionNumber="1")
    disc = FileSet()
    for dataset in series:
        disc.add(dataset)
    disc.write(tmp_path / "disc")
    assert same_pixels(read_scan(tmp_path / "disc" / "DICOMDIR"), chest)
    assert same_pixels(read_scan(shutil.make_archive(tmp_path / "study", "zip", tmp_path / "disc")), chest)


def test_an_enhanced_multi_frame_file(tmp_path, chest):
    def group(**macros):
        outer = Dataset()
        for macro, tags in macros.items():
            inner = Dataset()
            inner.update(tags)
            setattr(outer, macro, [inner])
        return outer

    dataset = dicom_slice(chest.axial, (0, 0, 0), SOPClassUID=uid.EnhancedCTImageStorage)
    del dataset.ImagePositionPatient, dataset.PixelSpacing, dataset.RescaleIntercept
    dataset.SharedFunctionalGroupsSequence = [
        group(
            PixelMeasuresSequence={"PixelSpacing": [2, 3]},
            PixelValueTransformationSequence={"RescaleIntercept": -1024, "RescaleSlope": 1},
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        group(PlanePositionSequence={"ImagePositionPatient": [0, 0, 10 * z]}) for z in range(len(chest.axial))
    ]
    scan = read_scan(write_dicom(tmp_path, [dataset]))
    assert same_pixels(scan, chest)
    assert (scan.spacing.slice_mm, scan.spacing.row_mm, scan.spacing.column_mm) == pytest.approx((10, 2, 3))


def test_each_slice_has_its_own_slope_and_intercept(tmp_path):
    hu = np.array([[-1000, -500], [40, 600]])
    rescales = [(1, -1024), (2, -1000), (0.5, 0)]
    series = [dicom_slice(hu, (0, 0, z), slope=slope, intercept=at) for z, (slope, at) in enumerate(rescales)]
    assert (read_scan(write_dicom(tmp_path, series)).axial == hu).all()


@pytest.mark.parametrize(("stored", "kind"), [(-2000, np.int16), (-3024, np.int16), (63536, np.uint16)])
def test_padding_is_air(tmp_path, stored, kind):
    dataset = dicom_slice(np.zeros((2, 2)), (0, 0, 0))
    dataset.set_pixel_data(np.array([[stored, 1024], [1024, 1024]], kind), "MONOCHROME2", 16)
    assert read_scan(write_dicom(tmp_path, [dataset])).axial[0, 0].tolist() == [-1024, 0]


def test_the_chest_series_is_chosen_by_its_pixels_among_other_things(tmp_path, chest):
    head = Scan(np.where(np.repeat(chest.hu, 2, axis=2) > -990, 30, -1000), chest.affine @ np.diag([1, 1, 0.2, 1]))
    write_dicom(tmp_path, dicom_series(chest, SeriesNumber=3, SeriesDescription="HEAD"), "A")
    write_dicom(tmp_path, dicom_series(head, SeriesNumber=4, SeriesDescription="CHEST"), "B")
    scout = dicom_slice(chest.axial[9], (0, 0, 0), SeriesNumber=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_dicom(tmp_path, [scout, dicom_slice(chest.axial[0], (0, 0, 0), SeriesNumber=501, Modality="SR")], "C")
    (tmp_path / "notes.txt").write_text("stray")
    source = read_scan(tmp_path).source
    assert (source.series.id, source.chosen_because) == ("3", "it shows the lungs")
    assert [other.id for other in source.other_series] == ["4"]
    assert read_scan(tmp_path, series=4).source.series.description == "CHEST"
    with pytest.raises(InputError, match=r"no CT series is called 9.*3 \(patient P1"):
        read_scan(tmp_path, series=9)


@pytest.mark.parametrize("other", [{"PatientID": "P2"}, {"PatientName": "Other^Test"}])
def test_two_patients_are_never_mixed(tmp_path, chest, series, other):
    write_dicom(tmp_path, series, "A")
    write_dicom(tmp_path, dicom_series(chest, SeriesNumber=7, **other), "B")
    with pytest.raises(InputError, match="2 patients") as refusal:
        read_scan(tmp_path)
    assert "Test" not in str(refusal.value)
    assert read_scan(tmp_path, series=7).source.other_series == ()


def test_copies_are_dropped_and_acquisitions_split(tmp_path, chest):
    first = dicom_series(chest, AcquisitionNumber=1)
    write_dicom(tmp_path, first, "A")
    assert same_pixels(read_scan(write_dicom(tmp_path, first[:5], "COPY")), chest)
    scan = read_scan(write_dicom(tmp_path, dicom_series(chest, AcquisitionNumber=2), "B"))
    assert same_pixels(scan, chest)
    assert {scan.source.series.id, scan.source.other_series[0].id} == {"2-1", "2-2"}


def test_rounded_positions_are_even(tmp_path):
    series = [dicom_slice(np.zeros((2, 2)), (0, 0, round(0.625 * z, 1))) for z in range(41)]
    scan = read_scan(write_dicom(tmp_path, series))
    assert (scan.warnings, scan.spacing.slice_mm) == ((), pytest.approx(0.625))


def test_a_missing_slice_is_named_and_keeps_the_volume(tmp_path, chest, series):
    (write_dicom(tmp_path, series) / "IM0012").unlink()
    scan = read_scan(tmp_path)
    assert "20 mm lies between IM0011 and IM0013" in scan.warnings[0]
    assert scan.spacing.voxel_ml.sum() == pytest.approx(chest.spacing.voxel_ml.sum(), rel=1e-4)


def test_a_wide_gap_is_refused(tmp_path, series):
    with pytest.raises(InputError, match="missing between IM0009 and IM0010"):
        read_scan(write_dicom(tmp_path, series[:10] + series[17:]))


@pytest.mark.parametrize("length", [0, 100, 400, 20_000])
def test_a_truncated_slice_is_never_silent(tmp_path, series, length):
    file = write_dicom(tmp_path, series) / "IM0012"
    file.write_bytes(file.read_bytes()[:length])
    assert "between IM0011 and IM0013" in " ".join(read_scan(tmp_path).warnings)
    with pytest.raises(InputError, match="IM0012"):
        read_scan(file)


def test_the_size_limit_is_checked_before_decoding(tmp_path, series):
    for dataset in series:
        dataset.Rows = dataset.Columns = 9000
    with pytest.raises(InputError, match="pass the limit"):
        read_scan(write_dicom(tmp_path, series))


@pytest.mark.parametrize(("modality", "cause"), [("MR", "an MR scan"), ("DX", "an X-ray"), ("SR", "not a CT image")])
def test_other_modalities_are_refused(tmp_path, modality, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(write_dicom(tmp_path, [dicom_slice(np.zeros((2, 2)), (0, 0, 0), Modality=modality)]))


def test_every_transfer_syntax_decodes(data):
    slices = {path.name: read_scan(path).hu for path in (data / "formats" / "transfer-syntaxes").iterdir()}
    lossy = {name for name in slices if any(code in name for code in (".4.51", ".4.81", ".4.91"))}
    exact = slices[min(slices.keys() - lossy)]
    assert len(slices) > 8
    for name, hu in slices.items():
        assert np.abs(hu - exact).mean() <= (10 if name in lossy else 0), name


def test_a_tilted_gantry_puts_every_slice_at_its_own_position(data):
    folder = data / "formats" / "gantry-tilt"
    scan = read_scan(folder)
    stated = [pydicom.dcmread(path).ImagePositionPatient for path in folder.iterdir()]
    corners = [(LPS_TO_RAS @ scan.affine @ (0, 0, z, 1))[:3] for z in range(scan.hu.shape[2])]
    assert np.allclose(sorted(corners, key=lambda each: each[2]), sorted(stated, key=lambda each: each[2]), atol=0.02)
    assert abs(scan.affine[:3, 1] @ scan.affine[:3, 2]) > 0.01


def test_a_real_study_agrees_with_itk(data):
    folder = data / "studies" / "covid-siemens-dicom"
    theirs = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    ours = read_scan(folder)
    assert np.array_equal(ours.hu.T, SimpleITK.GetArrayFromImage(theirs).clip(-1024))
    place = theirs.TransformIndexToPhysicalPoint((300, 200, 100))
    assert (LPS_TO_RAS @ ours.affine @ (300, 200, 100, 1))[:3] == pytest.approx(place, abs=0.01)
