"""Builds inputs as scanners and other programs write them, and runs the command line."""

import subprocess
import sys

import nibabel
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

AXIAL = (1, 0, 0, 0, 1, 0)


def dicom_slice(hu, position, *, pixel_mm=1.0, orientation=AXIAL, slope=1, intercept=-1024, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.update(
        {
            "SOPClassUID": uid.CTImageStorage,
            "SOPInstanceUID": uid.generate_uid(),
            "StudyInstanceUID": "1.2.3",
            "SeriesInstanceUID": f"1.2.3.{tags.get('SeriesNumber', 2)}",
            "SeriesNumber": 2,
            "Modality": "CT",
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "PatientID": "P1",
            "PatientName": "Testname^Testgiven",
            "PatientBirthDate": "19510723",
            "ImagePositionPatient": [round(float(each), 4) for each in position],
            "ImageOrientationPatient": [round(float(each), 6) for each in orientation],
            "PixelSpacing": [round(pixel_mm, 6)] * 2,
            "RescaleSlope": slope,
            "RescaleIntercept": intercept,
        }
        | tags
    )
    stored = np.rint((hu - intercept) / slope).astype(np.int16)
    dataset.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
    return dataset


def dicom_series(scan, **tags):
    """A supine, head-first series of the scan, from the feet up."""
    spacing = scan.spacing
    return [
        dicom_slice(plane, (0, 0, z), pixel_mm=spacing.row_mm, InstanceNumber=number, **tags)
        for number, (plane, z) in enumerate(zip(scan.axial, spacing.positions_mm, strict=True), 1)
    ]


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
