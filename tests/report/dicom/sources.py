"""One phantom as the kinds of DICOM that hospitals hold, and an analysis of it that doesn't depend on any weights."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
from pydicom import uid

from harness.builders import dicom_series, dicom_slice, write_dicom
from pulmo.labels import Lesion
from pulmo.measure.volumes import measure
from pulmo.report.dicom.filing import dataset
from pulmo.scan.phantom import PNEUMONIA, Patch, make_phantom
from pulmo.scan.reading import read_scan

CHEST, MASKS = make_phantom([*PNEUMONIA, Patch(Lesion.CRAZY_PAVING, (60, 40, 60), 30)], slices=30, size_px=192)
PIXEL_MM, STEP_MM = CHEST.spacing.row_mm, 10
TAGS = {
    "StudyDate": "20200401",
    "StudyTime": "101500",
    "StudyID": "7",
    "AccessionNumber": "A-77",
    "PatientSex": "F",
    "IssuerOfPatientID": "North",
    "FrameOfReferenceUID": "1.2.3.99",
    "SliceThickness": STEP_MM,
}


def plain(folder, **tags):
    return write_dicom(folder, dicom_series(CHEST, **TAGS | tags))


def feet_first_prone(folder):
    planes = enumerate(CHEST.axial[::-1, ::-1])
    options = {"pixel_mm": PIXEL_MM, "orientation": (1, 0, 0, 0, -1, 0), "SpacingBetweenSlices": -3, **TAGS}
    return write_dicom(folder, [dicom_slice(hu, (-190, 190, -n * STEP_MM), **options) for n, hu in planes])


def tilted(folder):
    options = {"pixel_mm": PIXEL_MM, "orientation": (1, 0, 0, 0, np.cos(0.3), -np.sin(0.3)), **TAGS}
    return write_dicom(folder, [dicom_slice(hu, (0, 0, n * STEP_MM), **options) for n, hu in enumerate(CHEST.axial)])


def rounded(folder):
    series = dicom_series(CHEST, **TAGS)
    for number, image in enumerate(series):
        image.ImagePositionPatient[2] = round(number * 10.03, 1)
        image.ImageOrientationPatient[1] = number % 2 * 1e-6
    return write_dicom(folder, series)


def enhanced(folder):
    """Two files, whose frames run from the head down and each state their own orientation."""
    files = []
    for numbers in (range(29, 11, -1), range(11, -1, -1)):
        image = dicom_slice(CHEST.axial[list(numbers)], (0, 0, 0), SOPClassUID=uid.EnhancedCTImageStorage, **TAGS)
        del image.ImagePositionPatient, image.ImageOrientationPatient, image.PixelSpacing
        measures = dataset(PixelSpacing=[round(PIXEL_MM, 6)] * 2)
        image.SharedFunctionalGroupsSequence = [dataset(PixelMeasuresSequence=[measures])]
        image.PerFrameFunctionalGroupsSequence = [
            dataset(
                PlanePositionSequence=[dataset(ImagePositionPatient=[0, 0, number * STEP_MM])],
                PlaneOrientationSequence=[dataset(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
            )
            for number in numbers
        ]
        files.append(image)
    return write_dicom(folder, files)


def compressed(folder):
    series = dicom_series(CHEST, **TAGS)
    for image in series:
        image.compress(uid.JPEGLSLossless, encoding_plugin="pyjpegls", generate_instance_uid=False)
    return write_dicom(folder, series)


def zipped(folder):
    return shutil.make_archive(folder, "zip", plain(folder))


def anonymised(folder):
    """Without a UID, a name or a date."""
    plain(folder)
    for path in folder.iterdir():
        image = pydicom.dcmread(path)
        for keyword in (*TAGS, "PatientName", "PatientID", "PatientBirthDate", "StudyInstanceUID", "SeriesInstanceUID"):
            delattr(image, keyword)
        del image.file_meta.MediaStorageSOPInstanceUID
        image.SOPInstanceUID = ""
        image.save_as(path)
    return folder


def analysed(source, analysis, masks=MASKS, **changes):
    """`analysis` with the scan at `source`, the true masks, and their figures."""
    scan = read_scan(source)
    figures = dict(measure(scan, masks))
    known = {"source": scan.source, "patient_id": scan.source.patient_id, "warnings": scan.warnings}
    result = analysis.result.model_copy(update=figures | known | changes)
    return replace(analysis, result=result, scan=scan, segmentation=masks)


def errors_in(program, *paths):
    """What dciodvfy finds in each file, and dcentvfy between them."""
    commands = [*([program("dciodvfy"), path] for path in paths), [program("dcentvfy"), *paths]]
    outputs = [subprocess.run(each, capture_output=True, text=True, errors="replace").stderr for each in commands]
    return [line for output in outputs for line in output.splitlines() if line.startswith(("Error", "Abort"))]
