"""Tiny studies for archives, and the table of a batch."""

import csv
from functools import cache

from PIL import Image

from harness.builders import dicom_series, windowed, write_nifti
from pulmo.scan.phantom import PNEUMONIA, make_phantom


@cache
def tiny(lesions=4):
    return make_phantom(PNEUMONIA[:lesions], slices=10, size_px=96)[0]


def nifti(path, lesions=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_nifti(path, tiny(lesions).hu, tiny(lesions).affine)


def slices(patient="P1", study="1.2.3", **tags):
    return dicom_series(tiny(), PatientID=patient, StudyInstanceUID=study, **tags)


def pictures(folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.fromarray(windowed(tiny().axial[5])).save(folder / name)


def table(out):
    """The rows by study, in their order."""
    with (out / "cohort.csv").open(newline="", encoding="utf-8") as stream:
        return {row["study"]: row for row in csv.DictReader(stream)}


def finished(out):
    """When each result was written."""
    return {file.parent.name: file.stat().st_mtime_ns for file in out.glob("studies/*/result.json")}
