"""Builds inputs as scanners and other programs write them, and runs the command line."""

import subprocess
import sys

import nibabel
import numpy as np

from pulmo.scan.dicom.synthetic import ct_image, ct_series


def dicom_slice(hu, position, *, pixel_mm=1.0, **options):
    return ct_image(hu, position, pixel_mm, **_tags(**options))


def dicom_series(scan, **options):
    return ct_series(scan, **_tags(**options))


def _tags(orientation=(1, 0, 0, 0, 1, 0), slope=1, intercept=-1024, **tags):
    return {
        "ImageOrientationPatient": [round(float(each), 6) for each in orientation],
        "RescaleSlope": slope,
        "RescaleIntercept": intercept,
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": f"1.2.3.{tags.get('SeriesNumber', 2)}",
        "SeriesNumber": 2,
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "PatientID": "P1",
        "PatientName": "Testname^Testgiven",
        "PatientBirthDate": "19510723",
    } | tags


def write_dicom(folder, datasets, prefix="IM"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, dataset in enumerate(datasets):
        dataset.save_as(folder / f"{prefix}{number:04}", enforce_file_format=True)
    return folder


def write_nifti(path, values, affine):
    nibabel.save(nibabel.Nifti1Image(values, affine), path)
    return path


def windowed(hu, level=-600, width=1500):
    return np.rint(((hu - level) / width + 0.5).clip(0, 1) * 255).astype(np.uint8)


def pulmo(*arguments, before=(), **options):
    command = [*before, sys.executable, "-m", "pulmo", *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
